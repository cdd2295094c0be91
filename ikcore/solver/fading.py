"""Where the marks of fading goals lie.

A fading goal's mark lies between its target and where the effector would be without it. Where fades overlap, that
place is found from the strongest goal down, with each stronger one counted by how far it is ahead. So nothing jumps
when a fade begins, ends or overtakes another.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..goals.base import Goal
from .batch import FrameBatch


def faded(batch: FrameBatch, solver: Callable[[FrameBatch], Floats]) -> FrameBatch:
    """A whole model's task, with absent goals inactive and fading goals' marks in place."""
    model = batch.model
    influence = np.ones(batch.shift.shape)
    influence[:, : model.goal_rows] = model.presence()[:, model.goal_of_row]
    unaided, level = np.zeros_like(influence), np.ones((len(batch), 1))
    while (level := np.where(influence < level, influence, 0).max(1, keepdims=True)).any():
        rows = np.flatnonzero(level)
        ahead = ((influence[rows] - level[rows]) / (1 - level[rows])).clip(0)
        part = replace(
            batch[rows], deadline=(time.perf_counter() + batch.deadline) / 2
        )  # leaves time for the real solve
        violation = part.violation(solver(_at_influence(part, ahead, unaided[rows])))
        unaided[rows] += violation * (influence[rows] == level[rows])
    return _at_influence(batch, influence, unaided)


def record_marks(shifts: dict[Goal, Floats], batch: FrameBatch) -> None:
    """Notes each fading goal's residual at its marks, in its own units, so that a result can measure from there."""
    model = batch.model
    for goal, rows in zip(model.goals, model.spans, strict=True):
        if batch.shift[:, rows].any():
            shift = shifts.setdefault(goal, np.zeros((model.problem.frames, len(goal.rows))))
            shift[model.frames[batch.frames]] = batch.shift[:, rows] / model.scale[rows]


def _at_influence(batch: FrameBatch, influence: Floats, unaided: Floats) -> FrameBatch:
    return replace(batch, active=batch.active & (influence > 0), shift=(1 - influence) * unaided)
