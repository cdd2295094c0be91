"""Says where a goal keeps a bake from joining the untouched animation, or its own start, without a jump."""

import numpy as np

from ..core import ikcore
from ..scene.rig.rotation_modes import Floats
from ..scene.rig.sampling import Frames

JUMP = 1e-3  # of the figure's size
SAME_TURN = np.radians(0.1)


def join_warnings(result: ikcore.Result, source: Floats, frames: Frames, join: tuple[bool, bool]) -> list[str]:
    """Names the goals that, on an end frame that is joined, hold a bone away from the `source` (F, B, 4, 4)."""
    untouched, size = result.measured_on(source), _size(result)
    warnings = []
    for row, side, joined in zip((0, -1), ("before", "after"), join, strict=True):
        away = [miss for miss in untouched.misses if miss.distance[row] + size / 4 * miss.angle[row] > JUMP * size]
        if joined and away:
            warnings.append(
                f"The motion jumps {side} frame {frames[row]}, because the animation there does not meet "
                f"{_named(away)}. Fade the goal in and out, or bake a longer range."
            )
    return warnings


def loop_warnings(result: ikcore.Result) -> list[str]:
    """Names the goals that ask for another pose at the end of a loop than at its start."""
    if result.problem.frames < 4:
        return []
    seam, beside = _turns_at_seam(result)
    jumping, problem = set(np.flatnonzero(seam > 2 * beside + SAME_TURN).tolist()), result.problem
    causes = [miss for goal, miss in zip(problem.goals, result.misses, strict=True) if problem.chain(goal) & jumping]
    if not causes:
        return []
    return [f"The loop jumps at its seam, because {_named(causes)} must hold. Make each goal end where it starts."]


def ends_on_its_start(result: ikcore.Result) -> bool:
    """Whether a loop's last frame is its first one again."""
    return result.problem.frames >= 4 and bool(_turns_at_seam(result)[0].max() <= SAME_TURN)


def _turns_at_seam(result: ikcore.Result) -> tuple[Floats, Floats]:
    """How far (B,) each bone turns from the last frame to the first, and in the faster of the steps beside those."""
    problem, rotations = result.problem, ikcore.figure.rotations
    turns = ikcore.arrays.unit(result.pose.rotation[[-2, -1, 0, 1]])
    steps = ikcore.arrays.norm(rotations.to_vector(rotations.multiply(rotations.inverse(turns[:-1]), turns[1:])))
    meant = ikcore.arrays.norm(np.diff(problem.source_pose.rotation[[-1, 0]], axis=0)[0]) > SAME_TURN
    carries = problem.skeleton.parents < 0
    if problem.floating:
        carries[list(problem.skeleton.lineage(problem.skeleton.index(problem.floating)))] = True
    return steps[1] * ~(meant & carries), np.maximum(steps[0], steps[2])  # a cycle may turn a corner


def _size(result: ikcore.Result) -> float:
    return float(result.problem.skeleton.size * abs(np.linalg.det(result.pose.placement[0, :3, :3])) ** (1 / 3))


def _named(misses: list[ikcore.Miss]) -> str:
    return " and ".join(f'{"pin" if miss.pin else "goal"} "{miss.goal}"' for miss in misses)
