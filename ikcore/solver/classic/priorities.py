"""The driver of the classic methods: priority levels, the posture cost, the deadline and the stopping rules.

A method only descends within constraints. Each priority level in turn is its cost, and then becomes a constraint.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ...arrays import Floats
from ...optimize.term import Priority
from ..batch import FrameBatch
from ..levenberg_marquardt import solve_lm
from ..starts import bent
from .stage import Point, Stage

Descent = Callable[[Point], Iterator[Point]]
"""A method: yields the iterates from a start, until it finds no descent step."""

MOST_STEPS = 1000
_PATIENCE = 10  # steps over which the decrease is measured
_STALL_DECREASE = 3e-4  # the relative decrease in the miss below which a method has stalled


def solve(descent: Descent, batch: FrameBatch, start: Floats, cold: bool) -> Floats:
    """The parameters (n, N) that a method reaches from `start`, frame by frame. The frames share the time evenly."""
    answers = start.copy()
    for frame in range(len(batch) if start.size else 0):
        now, rows = time.perf_counter(), slice(frame, frame + 1)
        share = replace(batch[rows], deadline=now + (batch.deadline - now) / (len(batch) - frame))
        answers[rows] = _solve_frame(descent, share, start[rows])
    return answers


def _solve_frame(descent: Descent, batch: FrameBatch, parameters: Floats) -> Floats:
    for priority in batch.priorities:
        part = batch if priority > Priority.LIMIT else replace(batch, deadline=np.inf)
        stage = Stage(part, parameters, priority)
        parameters = _descend_with_restart(descent, _feasible(stage, parameters, priority), priority).parameters
    if batch.model.problem.comfort is not None:
        parameters = _descend(descent, Stage(batch, parameters, None).at(parameters))[0].parameters
    return parameters


def _feasible(stage: Stage, parameters: Floats, priority: Priority) -> Point:
    """A stage's first point: projected onto the limits and pins if that succeeds, even past the deadline."""
    point = stage.at(parameters)
    if point.met or priority > Priority.PIN:
        return point
    projected, met = solve_lm(
        replace(stage.batch.only(stage.batch.model.priority <= priority), deadline=np.inf), parameters
    )
    return stage.at(projected) if met[0] else point


def _descend_with_restart(descent: Descent, start: Point, priority: Priority) -> Point:
    """Descends, and on a stall restarts once from a bent pose, since a straight chain is a saddle point."""
    stage, (best, stalled) = start.stage, _descend(descent, start)
    if not stalled or priority > Priority.WEIGHTED:
        return best
    fresh = stage.restored(bent(stage.batch.only(stage.batch.model.priority <= priority), best.parameters))
    other = _descend(descent, fresh)[0] if fresh else best
    return other if other.met or other.miss < best.miss - stage.batch.negligible else best


def _descend(descent: Descent, start: Point) -> tuple[Point, bool]:
    """The iterate of least cost, and whether the method stalled: it ended unmet, with time and steps left."""
    batch = start.stage.batch
    if start.met or batch.expired:
        return start, False
    best, steps = start.stage.restored(start.parameters) or start, 0
    misses = deque([best.miss], _PATIENCE + 1)
    for point in islice(descent(best), MOST_STEPS):
        best, steps = point if point.cost < best.cost else best, steps + 1
        misses.append(best.miss)
        if best.met or batch.expired or (steps >= _PATIENCE and misses[0] < (1 + _STALL_DECREASE) * best.miss):
            break
    batch.model.log.iterations += steps
    batch.model.log.out_of_iterations |= steps == MOST_STEPS
    return best, not (best.met or batch.expired or steps == MOST_STEPS)
