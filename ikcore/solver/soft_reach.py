"""Soft reach: a limb slows into full extension instead of snapping straight.

Near full extension a knee's angle goes with the square root of the length left over, so its speed has no bound. The
cure is to aim a little short. How near the edge of its reach a target lies is found by solving for a target one margin
further out, which works alike for a leg and for a whole body that stretches from its pins.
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
from ..goals import Goal, PoseGoal, PositionGoal
from .follower import Follower
from .problem import Problem
from .result import Result

MAX_SOFTNESS = 0.25
_EASE = 4  # with this power the knee's speed falls in a straight line, to zero at three margins beyond reach

Solver = Callable[[Problem], Result]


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

    def part(first: float, share: float) -> Solver:
        options = {"progress": lambda done: progress(first + share * done)} if progress else {}
        return lambda asked: solver(asked, **options)

    reaches = _reaches(problem, softness)
    return _softened(problem, reaches, part(0, 0.5), part(0.5, 0.5)) if reaches else part(0, 1)(problem)


class SoftFollower:
    """A `Follower` with soft reach. See `solve_softly` for `softness`."""

    def __init__(self, problem: Problem, softness: float, start: Pose | None = None) -> None:
        self._problem, self._reaches = problem, _reaches(problem, softness)
        self._follower = Follower(problem, start=start)
        self._probe = Follower(problem, start=start, relax=0) if self._reaches else None

    def follow(self, targets: Sequence[ArrayLike | None], seconds: float = np.inf) -> Result:
        """See `Follower.follow`."""
        if self._probe is None:
            return self._follower.follow(targets, seconds)

        def by(follower: Follower) -> Solver:
            return lambda asked: follower.follow([goal.target for goal in asked.goals], seconds / 2)

        self._problem = self._problem.with_targets(targets)
        return _softened(self._problem, self._reaches, by(self._probe), by(self._follower))


class _Reach(NamedTuple):
    """From where (F, 3) a goal's chain stretches, and the margin (F,) in which it slows."""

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


def _softened(problem: Problem, reaches: dict[int, _Reach], probe: Solver, solver: Solver) -> Result:
    goals = problem.goals
    outward = {number: unit(goals[number].target_points - reach.anchor) for number, reach in reaches.items()}

    def shifted(distances: dict[int, Floats]) -> Problem:
        moved = {number: _moved(goals[number], outward[number] * far[:, None]) for number, far in distances.items()}
        return replace(problem, goals=[moved.get(number, goal) for number, goal in enumerate(goals)])

    probed, lags = probe(shifted({number: reach.margin for number, reach in reaches.items()})), {}
    for number, reach in reaches.items():
        goal = probed.problem.goals[number]
        reached = effector_poses(probed.world, problem.skeleton, goal.effectors).points[:, 0]
        depth = dot(goal.target_points - reached, outward[number]).clip(0, probed.misses[number].distance)
        slack = reach.margin * (1 - depth / (_EASE * reach.margin)).clip(0) ** _EASE
        lags[number] = reach.margin - depth - slack
    result = solver(shifted(lags))
    original = dict(zip(result.problem.goals, goals, strict=True))
    return replace(result, problem=problem, _shifts={original[goal]: at for goal, at in result._shifts.items()})


def _moved(goal: Goal, by: Floats) -> Goal:
    points = goal.target_points + by
    return replace(goal, target=affine(goal.target_rotations, points) if goal.turns else points)
