"""The discrete choices of a solve: the member of each any-of goal, and the side on which a Keep Out is passed.

Taking the nearest option at each step gets stuck behind obstacles, and flickers between options that are about equally
near. So the choices are made first, by dynamic programming over the frames of a solve without these goals.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from ..arrays import Floats, Ints, dot, norm, unit
from ..figure.effectors import EffectorPose, effector_poses
from ..figure.scales import GOAL_LEVER, world_size
from ..goals import AnyOfGoal, Goal, KeepOutGoal
from ..goals.hull import DIRECTIONS
from ..steps import Steps, run, single
from .problem import Problem
from .result import Result

Solve = Callable[[Problem], Result]

_MISS = 100  # how much worse it is to miss a member by some length than to move by it
_PATIENCE = 12  # a change of member must save its jump's length on this many frames
_DETOUR_FRAMES = 6  # about how long a detour takes to build up
_MOST_FACES = 64  # of those that the motion comes nearest to, besides the even directions


def settled(problem: Problem, solve: Solve, along_path: bool = False) -> Problem:
    """The problem with every choice made. `solve` is called on problems that have no open choice."""
    return run(settled_steps(problem, single(solve), along_path))


def settled_steps(
    problem: Problem, solve: Callable[[Problem], Steps[Result]], along_path: bool = False
) -> Steps[Problem]:
    """`settled` as a generator, for a solver that is one."""
    goals = list(problem.goals)
    waiting = [number for number, goal in enumerate(goals) if _is_open(goal) and goal.presence.any()]
    if not waiting:
        return problem
    problem = replace(problem, source=problem.source_pose.spread(problem.frames))

    def attempt(*trial: Goal) -> Steps[Result]:
        return solve(replace(problem, goals=[goal for n, goal in enumerate(goals) if n not in waiting] + [*trial]))

    while waiting:
        without_goal, goal = (yield from attempt()), goals[waiting[0]]
        if isinstance(goal, AnyOfGoal):
            trials = []
            for number in range(len(goal.members)):
                trials += [(yield from attempt(replace(goal, chosen=np.array([number]))))]
            goals[waiting[0]] = _with_members(goal, without_goal, trials, along_path)
        elif isinstance(goal, KeepOutGoal):
            goals[waiting[0]] = _with_sides(goal, without_goal, along_path)
        waiting.pop(0)
    return replace(problem, goals=goals)


def viterbi(costs: Floats, moves: Callable[[int], Floats]) -> Ints:
    """Viterbi's algorithm: the sequence of states (F,) with the least total cost.

    Args:
        costs: (F, S), of being in each state.
        moves: Gives the cost (S, S) of going from each state before a frame to each state on it.
    """
    total, came_from = costs[0], np.zeros(costs.shape, int)
    for frame in range(1, len(costs)):
        ways = total[:, None] + moves(frame)
        came_from[frame], total = ways.argmin(0), ways.min(0) + costs[frame]
    route = np.full(len(costs), total.argmin())
    for frame in range(len(costs) - 1, 0, -1):
        route[frame - 1] = came_from[frame, route[frame]]
    return route


def _is_open(goal: Goal) -> bool:
    if isinstance(goal, AnyOfGoal):
        return goal.chosen is None
    return isinstance(goal, KeepOutGoal) and goal.sides is None


def _poses(goal: Goal, result: Result) -> EffectorPose:
    return goal.seen(effector_poses(result.world, result.problem.skeleton, goal.reads))


def _with_members(group: AnyOfGoal, without_goal: Result, trials: list[Result], along_path: bool) -> Goal:
    """Given a solve for each member, chooses by how far it moves the effectors and what it leaves missed."""
    frames, lever = np.arange(len(without_goal.world)), _lever(without_goal)

    def places(result: Result) -> Floats:
        points, axes = (part.reshape(len(frames), -1) for part in _poses(group, result))
        turns = np.repeat([effector.turns for effector in group.reads], 9)
        return np.hstack([points, lever * axes * turns])

    moved = np.stack([places(trial) - places(without_goal) for trial in trials], 1)
    costs = norm(moved)
    for number, trial in enumerate(trials):
        *others, _ = trial.misses
        offset = trial._offsets.get(trial.problem.goals[-1])
        distance, angle = group.member_misses(_poses(group, trial), frames, offset)[number]
        misses = [(group.pin, distance + lever * angle), *((m.pin, m.distance + lever * m.angle) for m in others)]
        costs[:, number] += sum(_MISS ** (1 + pin) * miss for pin, miss in misses)
    costs += group.barred(frames).T
    if not along_path:
        return replace(group, chosen=costs.argmin(1))
    return replace(group, chosen=viterbi(costs, lambda at: _PATIENCE * norm(moved[at, :, None] - moved[at])))


def _lever(result: Result) -> float:
    """The length in the world that counts as much as one radian."""
    return GOAL_LEVER * world_size(result.problem.skeleton, result.world[0, 0])


def _with_sides(goal: KeepOutGoal, without_goal: Result, along_path: bool) -> Goal:
    """Chooses the nearest face on each frame, or a smooth way round where the motion passes through the hull."""
    frames = np.arange(len(without_goal.world))
    points = goal.in_target_frame(_poses(goal, without_goal), frames)
    sides, heights = goal.nearest_faces(points, frames)
    depths = (heights - dot(sides, points)) * (goal.presence > 0)
    # A change of face makes the point jump sideways, which shows only if the jump exceeds the point's own motion.
    throws = np.minimum(depths[1:], depths[:-1]) * norm(np.diff(sides, axis=0))
    jumps = np.append(throws > norm(np.diff(points, axis=0)), False)
    if along_path and jumps.any():
        passage = scipy.ndimage.binary_propagation(jumps, mask=depths > 0)
        near = scipy.ndimage.binary_dilation(passage, iterations=4 * _DETOUR_FRAMES) & (goal.presence > 0)
        for (span,) in scipy.ndimage.find_objects(scipy.ndimage.label(near)[0]):
            sides[span] = _detour(goal, points[span], sides[span], frames[span])
    return goal.on_sides(sides)


def _detour(goal: KeepOutGoal, points: Floats, nearest: Floats, frames: Ints) -> Floats:
    """Normals (F, 3) of half-spaces that displace the points (F, 3) little and smoothly."""
    faces = np.unique(nearest, axis=0)
    ways = np.vstack([faces[:: len(faces) // _MOST_FACES + 1], DIRECTIONS])
    depths = (goal.heights_along(np.broadcast_to(ways, (len(frames), *ways.shape)), frames) - points @ ways.T).clip(0)
    cosines = ways @ ways.T
    # Turning costs a little even where nothing is pushed, so that neighbouring normals can be averaged.
    turning = 1e-2 * depths.min(1).max() ** 2 * (1 - cosines)

    def moves(frame: int) -> Floats:
        before, after = depths[frame - 1, :, None], depths[frame]
        return _DETOUR_FRAMES**2 * (before**2 + after**2 - 2 * before * after * cosines) + turning

    route = ways[viterbi(depths**2, moves)]
    return unit(scipy.ndimage.gaussian_filter1d(route, _DETOUR_FRAMES / 4, axis=0, mode="nearest") + 1e-9 * route)
