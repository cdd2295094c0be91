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
from .task import Task


def faded(task: Task, solver: Callable[[Task], Floats]) -> Task:
    """A whole model's task, with absent goals inactive and fading goals' marks in place."""
    model = task.model
    influence = np.ones(task.shift.shape)
    influence[:, : model.goal_rows] = model.presence()[:, model.goal_of_row]
    unaided, level = np.zeros_like(influence), np.ones((len(task), 1))
    while (level := np.where(influence < level, influence, 0).max(1, keepdims=True)).any():
        rows = np.flatnonzero(level)
        ahead = ((influence[rows] - level[rows]) / (1 - level[rows])).clip(0)
        part = replace(task[rows], deadline=(time.perf_counter() + task.deadline) / 2)  # leaves time for the real solve
        violation = part.violation(solver(_at_influence(part, ahead, unaided[rows])))
        unaided[rows] += violation * (influence[rows] == level[rows])
    return _at_influence(task, influence, unaided)


def record_marks(shifts: dict[Goal, Floats], task: Task) -> None:
    """Notes each fading goal's residual at its marks, in its own units, so that a result can measure from there."""
    model = task.model
    for goal, rows in zip(model.goals, model.spans, strict=True):
        if task.shift[:, rows].any():
            shift = shifts.setdefault(goal, np.zeros((model.problem.frames, len(goal.rows))))
            shift[model.frames[task.frames]] = task.shift[:, rows] / model.scale[rows]


def _at_influence(task: Task, influence: Floats, unaided: Floats) -> Task:
    return replace(task, active=task.active & (influence > 0), shift=(1 - influence) * unaided)
