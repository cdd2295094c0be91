"""Takes an any-of goal from one member's target to the next along a smooth path."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, affine, norm, smoothstep
from ..figure.scales import world_size
from ..goals import AnyOfGoal, Goal, PoseGoal, PositionGoal
from ..options import Admm
from ..solver.problem import Problem


def with_smooth_changeovers(problem: Problem) -> Problem:
    """The problem with the targets blended about each change between two members that hold the same point.

    The goal is missed on the way, so pins are left alone. Members on different bones need no blend: one arrives before
    the other leaves.
    """
    speed = Admm.MIN_SPEED * world_size(problem.skeleton, problem.source_pose.placement)
    goals = [_blended(goal, speed) if isinstance(goal, AnyOfGoal) and not goal.pin else goal for goal in problem.goals]
    return problem if goals == list(problem.goals) else replace(problem, goals=goals)


def _blended(group: AnyOfGoal, speed: float) -> Goal:
    chosen = np.zeros(1, int) if group.chosen is None else group.chosen
    frames, shift = np.arange(len(chosen)), np.zeros((len(chosen), 3))
    for last in np.flatnonzero(np.diff(chosen)):
        old, new = (group.members[number] for number in chosen[last : last + 2])
        if _holds_point(old) and _holds_point(new) and _point(old) == _point(new):
            before, after = (goal.target_points[last % len(goal.target_points)] for goal in (old, new))
            # A smoothstep peaks at one and a half times its mean speed.
            share = (0.5 + (frames - last - 0.5) / (1 + 1.5 * norm(after - before) / speed)).clip(0, 1)
            shift += np.outer(smoothstep(share) - (frames > last), after - before)
    if not shift.any():
        return group
    return replace(group, members=[_shifted(goal, shift) if _holds_point(goal) else goal for goal in group.members])


def _holds_point(goal: Goal) -> bool:
    return isinstance(goal, PositionGoal | PoseGoal)


def _point(goal: Goal) -> tuple[object, ...]:
    return goal.bone, goal.effectors[0].offset, goal.relative_to


def _shifted(goal: Goal, shift: Floats) -> Goal:
    return replace(goal, target=affine(goal.target_rotations, goal.target_points + shift))
