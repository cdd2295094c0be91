"""What turns a classic method into a solver: ranks, pins, comfort, the deadline, and when to stop.

A method only knows how to go downhill within constraints. Each rank in turn is its cost, and then becomes a constraint.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ...arrays import Floats
from ...goals.base import Rank
from ..newton import meet
from ..starts import bent
from ..task import Task
from .stage import Point, Stage

Descent = Callable[[Point], Iterator[Point]]
"""A method: yields the points that follow a start, until it finds no way on."""

MOST_STEPS = 1000
_PATIENCE = 10  # steps in a row that may together gain next to nothing
_NEXT_TO_NOTHING = 3e-4  # of the miss


def solve(descent: Descent, task: Task, start: Floats, cold: bool) -> Floats:
    """The best parameters (n, N) that a method finds near `start`, cold or not. The frames share the time evenly."""
    answers = start.copy()
    for frame in range(len(task) if start.size else 0):
        now, rows = time.perf_counter(), slice(frame, frame + 1)
        share = replace(task[rows], deadline=now + (task.deadline - now) / (len(task) - frame))
        answers[rows] = _solve_frame(descent, share, start[rows])
    return answers


def _solve_frame(descent: Descent, task: Task, parameters: Floats) -> Floats:
    for rank in task.ranks:
        part = task if rank > Rank.LIMIT else replace(task, deadline=np.inf)
        stage = Stage(part, parameters, rank)
        parameters = _lowest(descent, _feasible(stage, parameters, rank), rank).parameters
    if task.model.problem.comfort is not None:
        parameters = _descend(descent, Stage(task, parameters, None).at(parameters))[0].parameters
    return parameters


def _feasible(stage: Stage, parameters: Floats, rank: Rank) -> Point:
    """Where a stage starts: projected onto the limits and pins if that works, however little time is left."""
    point = stage.at(parameters)
    if point.met or rank > Rank.PIN:
        return point
    projected, met = meet(replace(stage.task.only(stage.task.model.rank <= rank), deadline=np.inf), parameters)
    return stage.at(projected) if met[0] else point


def _lowest(descent: Descent, start: Point, rank: Rank) -> Point:
    """Descends, and on stalling tries again from a bent pose: a straight chain is a saddle, with no way downhill."""
    stage, (best, stalled) = start.stage, _descend(descent, start)
    if not stalled or rank > Rank.WEIGHTED:
        return best
    fresh = stage.restored(bent(stage.task.only(stage.task.model.rank <= rank), best.parameters))
    other = _descend(descent, fresh)[0] if fresh else best
    return other if other.met or other.miss < best.miss - stage.task.negligible else best


def _descend(descent: Descent, start: Point) -> tuple[Point, bool]:
    """The best point on a method's way, and whether it stalled short of the marks with time and steps to spare."""
    task = start.stage.task
    if start.met or task.expired:
        return start, False
    best, steps = start.stage.restored(start.parameters) or start, 0
    misses = deque([best.miss], _PATIENCE + 1)
    for point in islice(descent(best), MOST_STEPS):
        best, steps = point if point.cost < best.cost else best, steps + 1
        misses.append(best.miss)
        if best.met or task.expired or (steps >= _PATIENCE and misses[0] < (1 + _NEXT_TO_NOTHING) * best.miss):
            break
    return best, not (best.met or task.expired or steps == MOST_STEPS)
