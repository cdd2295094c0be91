"""Explains a missed goal, by solving again with one restriction at a time removed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..figure import range_shapes
from ..figure.joints import FREE, LOCKED, SWING_TWIST, Axes, Axis, Joint, ranges
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from ..goals.base import Goal
from . import sqp
from .batch import FrameBatch
from .fading import with_blended_targets
from .model import Model
from .problem import Problem
from .result import MET_DISTANCE, Result
from .stops import Stops

_MOST_NAMED = 3
_MOST_TRIED = 8  # other goals that are tried one by one


def why_missed(result: Result, goal: int, frame: int = 0) -> str:
    """One or two sentences on why a goal is missed on a frame, or "" if it is met. Costs a few solves of one frame.

    Args:
        result: Of any solver.
        goal: The goal's place in the problem.
        frame: The row of the result.
    """
    if result.misses[goal].met[frame]:
        return ""
    problem, asked = result.problem, result.problem.goals[goal]
    if not problem.chain(asked):
        return "No bone may move for it. Unlock a bone above it, or set a floating bone."
    trial = _Trial(problem, asked, frame, result.pose)
    if trial.meets():
        if Result(problem, result.pose, (), result._offsets).misses[goal].met[frame]:
            return "A constraint, a driver or NLA blending moves the bone after the solve."
        return "It is within reach, but Soft Reach or the frames around hold the bone back."
    if problem.collision and _Trial(replace(problem, collision=None), asked, frame, result.pose).meets():
        return "The body, the floor or an obstacle is in the way."
    if trial.with_joints(_without_ranges).meets():
        return _limits_that_bind(problem, [asked, *trial.rivals], result.pose[frame])
    if asked.chain_length and trial.with_goal(replace(asked, chain_length=0)).meets():
        return "Out of reach of its chain. Raise Chain, or set it to 0."
    if trial.rivals and trial.meets([]):
        return _conflict(asked, trial.culprits())
    if trial.with_joints(_without_locks).meets([]) and not trial.with_joints(_without_ranges).meets([]):
        return "A locked axis is in the way."
    return "Out of reach."


class _Trial:
    """One frame of a problem, solved again from its answer with something changed."""

    def __init__(self, problem: Problem, goal: Goal, frame: int, start: Pose) -> None:
        self.problem, self.goal, self.frame, self.start = problem, goal, frame, start
        present = [other for other in problem.goals if other.presence[frame % len(other.presence)] > 0]
        self.others = [other for other in present if other is not goal and problem.chain(other)]
        chain, movers = problem.chain(goal), problem.movers(goal)
        involved = (other for other in self.others if chain & problem.movers(other) or movers & problem.chain(other))
        self.rivals = [other for other in involved if other.priority <= goal.priority]

    def with_goal(self, goal: Goal) -> "_Trial":
        goals = [goal if each is self.goal else each for each in self.problem.goals]
        return _Trial(replace(self.problem, goals=goals), goal, self.frame, self.start)

    def with_joints(self, change: Callable[[Joint], Joint]) -> "_Trial":
        skeleton = Skeleton(replace(bone, joint=change(bone.joint)) for bone in self.problem.skeleton.bones)
        return _Trial(replace(self.problem, skeleton=skeleton), self.goal, self.frame, self.start)

    def meets(self, others: Sequence[Goal] | None = None) -> bool:
        """Whether the goal can be met along with `others`, by default all."""
        model = Model(self.problem, [self.goal, *(self.others if others is None else others)], np.array([self.frame]))
        start = model.coordinates.of_pose(self.start[self.frame])

        def solved(batch: FrameBatch) -> Floats:
            return sqp.solve_nearby(batch, batch.legal(start))[0]

        batch = with_blended_targets(FrameBatch.of(model), solved)
        return bool(np.abs(batch.violation(solved(Stops().applied(batch)))[0, model.spans[0]]).max() <= MET_DISTANCE)

    def culprits(self) -> list[Goal]:
        """The rivals that each alone keep the goal from being met, or else a few that do so together."""
        if len(self.rivals) == 1 or len(self.rivals) > _MOST_TRIED:
            return self.rivals
        if alone := [rival for rival in self.rivals if not self.meets([rival])]:
            return alone
        needed = self.rivals
        for rival in self.rivals:
            rest = [each for each in needed if each is not rival]
            needed = needed if self.meets(rest) else rest
        return needed


def _conflict(goal: Goal, culprits: list[Goal]) -> str:
    names, many = _listed([f'"{each.label}"' for each in culprits]), len(culprits) > 1
    if not all(each.pin for each in culprits):
        return f"It pulls against {names}. Make it a pin, or raise its weight."
    if goal.pin:
        return f"It conflicts with the pin{'s' * many} {names}."
    return f"Out of reach while {names} {'are' if many else 'is'} pinned."


def _limits_that_bind(problem: Problem, goals: list[Goal], pose: Pose) -> str:
    """Names the joints with no room left, goal by goal and from the end of each chain."""
    chains = map(problem.chain, goals)
    bones = (bone for chain in chains for bone in problem.skeleton.needed_for(chain)[::-1] if bone in chain)
    stops = {bone: _ways_stopped(problem.joint(bone), pose.rotation[0, bone], pose.location[0, bone]) for bone in bones}
    found = [f'"{problem.skeleton.names[bone]}" ({", ".join(ways)})' for bone, ways in stops.items() if ways]
    if not found:
        return "Joint limits are in the way."
    return f"Stopped by the limit{'s' * (len(found) > 1)} of {_listed(found)}."


def _ways_stopped(joint: Joint, rotation: Floats, location: Floats) -> list[str]:
    words = ("swing", "twist", "swing") if joint.order == SWING_TWIST else ("X", "Y", "Z")
    if sum(axis is not None for axis in joint.turn) == 1:
        words = ("bend", words[1], "bend")
    ways = [word for word, stopped in zip(words, range_shapes.at_ends(joint, rotation), strict=True) if stopped]
    if np.isclose(location, ranges(joint.slide), rtol=1e-4, atol=1e-7).any():
        ways.append("slide")
    if joint.also is not None:
        ways += _ways_stopped(joint.also, rotation, location)
    return list(dict.fromkeys(ways))


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _without_ranges(joint: Joint) -> Joint:
    return replace(joint, turn=_opened(joint.turn), slide=_opened(joint.slide), also=None)


def _without_locks(joint: Joint) -> Joint:
    return joint if joint.turn == LOCKED else replace(_without_ranges(joint), turn=(FREE, FREE, FREE))


def _opened(axes: Axes) -> Axes:
    x, y, z = (axis and Axis(stiffness=axis.stiffness) for axis in axes)
    return x, y, z
