"""Continuity warnings: goals that make a bake jump at the ends of its range, or where its loop repeats."""

import numpy as np

from ..core import Floats, ikcore
from ..scene.rig.sampling import Frames

JUMP = 1e-3  # the smallest jump that is reported, as a fraction of the figure's size
ANGLE_TOLERANCE = np.radians(0.1)


def join_warnings(result: ikcore.Result, source: Floats, frames: Frames, join: tuple[bool, bool]) -> list[str]:
    """Warns of goals that pull the pose away from the source on the first or last frame.

    Args:
        result: The bake.
        source: The source's world matrices (F, B, 4, 4).
        frames: (F,).
        join: Whether the animation continues before the range, and after it.
    """
    scales = ikcore.figure.scales
    untouched, size = result.measured_on(source), scales.world_size(result.problem.skeleton, result.pose.placement[0])
    warnings, lever = [], scales.GOAL_LEVER
    for row, side, joined in zip((0, -1), ("before", "after"), join, strict=True):
        unmet = [miss for miss in untouched.misses if miss.distance[row] / size + lever * miss.angle[row] > JUMP]
        if joined and unmet:
            warnings.append(
                f"The motion jumps {side} frame {frames[row]}, because the animation there does not meet "
                f"{_named(unmet)}. Fade the goal in and out, or bake a longer range."
            )
    return warnings


def loop_warnings(result: ikcore.Result) -> list[str]:
    """Warns of goals that require different poses at the end of a loop and at its start."""
    if result.problem.frames < 4:
        return []
    wrap, adjacent = _angles_at_wrap(result)
    jumping, problem = set(np.flatnonzero(wrap > 2 * adjacent + ANGLE_TOLERANCE).tolist()), result.problem
    causes = [miss for goal, miss in zip(problem.goals, result.misses, strict=True) if problem.chain(goal) & jumping]
    if not causes:
        return []
    return [f"The loop jumps where it repeats, because of {_named(causes)}. Make each goal end where it starts."]


def ends_on_its_start(result: ikcore.Result) -> bool:
    """Whether a loop's last frame repeats the pose of its first."""
    return result.problem.frames >= 4 and bool(_angles_at_wrap(result)[0].max() <= ANGLE_TOLERANCE)


def _angles_at_wrap(result: ikcore.Result) -> tuple[Floats, Floats]:
    """Each bone's rotation angle (B,) from the last frame to the first, and the largest of the steps beside it."""
    problem, rotations = result.problem, ikcore.figure.rotations
    quaternions = ikcore.arrays.unit(result.pose.rotation[[-3, -2, -1, 0, 1, 2]])
    steps = ikcore.arrays.norm(rotations.difference(quaternions[:-1], quaternions[1:]))
    turns_in_source = ikcore.arrays.norm(np.diff(problem.source_pose.rotation[[-1, 0]], axis=0)[0]) > ANGLE_TOLERANCE
    is_root = problem.skeleton.parents < 0
    if problem.floating:
        is_root[list(problem.skeleton.lineage(problem.skeleton.index(problem.floating)))] = True
    free_to_turn = turns_in_source & is_root  # the root may turn from one cycle to the next
    return steps[2] * ~free_to_turn, np.delete(steps, 2, 0).max(0)


def _named(misses: list[ikcore.Miss]) -> str:
    return " and ".join(f'{"pin" if miss.pin else "goal"} "{miss.goal}"' for miss in misses)
