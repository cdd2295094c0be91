"""Soft reach (soft IK): a limb slows into full extension instead of snapping straight.

Near full extension a knee's angle grows with the square root of the remaining length, so its speed is unbounded.
The target is therefore pulled in a little. Its distance from the edge of reach is found by solving for a target one
margin further out, which works alike for a leg and for a whole body that stretches from its pins.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, affine, dot, norm, unit
from ..errors import SolverError
from ..figure.effectors import effector_poses
from ..figure.joints import LOCKED
from ..figure.pose import Pose
from ..goals import PoseGoal, PositionGoal
from ..steps import Steps, run, stage
from .follower import Follower
from .problem import Problem
from .result import Result

MAX_SOFTNESS = 0.25
_EASE = 4  # with this power the knee's speed falls in a straight line, to zero at three margins beyond reach


def solve_softly(
    solver: Callable[..., Result], problem: Problem, softness: float, progress: Callable[[float], object] | None = None
) -> Result:
    """Solves so that weighted position and pose goals ease into the end of their reach. Pins stay exact.

    Args:
        solver: Such as `solve` or `solve_clip`. It is called twice, or once if there is nothing to soften.
        problem: What is asked. The result's misses are measured from these targets.
        softness: The share of a chain's length, short of full reach, at which it starts to lag. Raise it if a knee
            still pops; the goal is then missed sooner.
        progress: Is handed on to a solver that takes it.
    """

    def steps(asked: Problem) -> Steps[Result]:
        yield from ()
        first = next(firsts)
        return solver(asked, **({"progress": lambda done: progress(first + share * done)} if progress else {}))

    firsts, share = iter((0.0, 0.5)), 0.5 if _reaches(problem, softness) else 1.0
    return run(soft_steps(steps, problem, softness))


def soft_steps(solver: Callable[[Problem], Steps[Result]], problem: Problem, softness: float) -> Steps[Result]:
    """`solve_softly` as a generator, for a solver that is one."""
    reaches = _reaches(problem, softness)
    if not reaches:
        return (yield from solver(problem))
    probed = yield from stage(solver(_probe(problem, reaches)), 0, 0.5)
    return measured_from(problem, (yield from stage(solver(_softened(problem, reaches, probed)), 0.5, 1)))


class SoftFollower:
    """A `Follower` with soft reach. See `solve_softly` for `softness`."""

    def __init__(self, problem: Problem, softness: float, start: Pose | None = None) -> None:
        self._problem, self._reaches = problem, _reaches(problem, softness)
        self._follower = Follower(problem, start=start)
        self._probe = Follower(replace(problem, preferences=()), start=start, relax=0) if self._reaches else None

    def prefer(self, targets: Sequence[ArrayLike | None]) -> None:
        """See `Follower.prefer`."""
        self._follower.prefer(targets)

    def follow(self, targets: Sequence[ArrayLike | None], seconds: float = np.inf) -> Result:
        """See `Follower.follow`."""
        if self._probe is None:
            return self._follower.follow(targets, seconds)
        problem = self._problem = self._problem.with_targets(targets)
        probed = self._probe.follow([goal.target for goal in _probe(problem, self._reaches).goals], seconds / 2)
        softened = _softened(problem, self._reaches, probed)
        return measured_from(problem, self._follower.follow([goal.target for goal in softened.goals], seconds / 2))


class _Reach(NamedTuple):
    """The point (F, 3) from which a goal's chain stretches, and the margin (F,) within which it slows."""

    anchor: Floats
    margin: Floats


def _reaches(problem: Problem, softness: float) -> dict[int, _Reach]:
    """By the goal's place in the problem."""
    if not 0 <= softness <= MAX_SOFTNESS:
        raise SolverError(f"The softness is {softness}. Give a share of the limb's length from 0 to {MAX_SOFTNESS}.")
    if not softness:
        return {}
    skeleton, reaches = problem.skeleton, {}
    world = skeleton.world(problem.source_pose)
    for number, goal in enumerate(problem.goals):
        if goal.pin or goal.relative_to is not None or not isinstance(goal, PositionGoal | PoseGoal):
            continue
        chain = problem.chain(goal)
        bones = [bone for bone in skeleton.needed_for(chain) if bone in chain]
        joints = np.concatenate(
            [world[:, bones][..., :3, 3], effector_poses(world, skeleton, goal.effectors).points], 1
        )
        length, anchor = norm(np.diff(joints, axis=1)).sum(1), joints[:, 0]
        if any(problem.joint(bone).slide != LOCKED for bone in chain):
            pins = [pin.effectors[0] for pin in problem.goals if pin.pin and chain & problem.movers(pin)]
            if pins:
                anchor = effector_poses(world, skeleton, pins).points.mean(1)
                length = np.maximum(length, norm(joints[:, -1] - anchor))
        if length.all():
            reaches[number] = _Reach(anchor, softness * length)
    return reaches


def _probe(problem: Problem, reaches: dict[int, _Reach]) -> Problem:
    """The problem with each softened target one margin further out."""
    return _moved_outward(problem, reaches, {number: reach.margin for number, reach in reaches.items()})


def _softened(problem: Problem, reaches: dict[int, _Reach], probed: Result) -> Problem:
    """The problem with each target pulled in by its lag, given the result of `_probe`."""
    lags = {}
    for number, reach in reaches.items():
        goal, outward = probed.problem.goals[number], unit(problem.goals[number].target_points - reach.anchor)
        reached = effector_poses(probed.world, problem.skeleton, goal.effectors).points[:, 0]
        depth = dot(goal.target_points - reached, outward).clip(0, probed.misses[number].distance)
        slack = reach.margin * (1 - depth / (_EASE * reach.margin)).clip(0) ** _EASE
        lags[number] = reach.margin - depth - slack
    return _moved_outward(problem, reaches, lags)


def _moved_outward(problem: Problem, reaches: dict[int, _Reach], distances: dict[int, Floats]) -> Problem:
    goals = list(problem.goals)
    for number, distance in distances.items():
        goal = goals[number]
        points = goal.target_points + unit(goal.target_points - reaches[number].anchor) * distance[:, None]
        goals[number] = replace(goal, target=affine(goal.target_rotations, points) if goal.turns else points)
    return replace(problem, goals=goals)


def measured_from(problem: Problem, result: Result) -> Result:
    """The result of a stand-in, such as one with softened targets, with its misses measured on the real problem."""
    original = dict(zip(result.problem.goals, problem.goals, strict=True))
    return replace(result, problem=problem, _offsets={original[goal]: at for goal, at in result._offsets.items()})
