"""Blended targets: at influence w, a goal's residual is held at (1 - w) times its value without the goal.

Where fades overlap, that value is found for the goal of highest influence first. Each goal of higher influence then
counts by how far it is ahead, so nothing jumps when a fade begins, ends or overtakes another.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..goals.base import Goal
from ..optimize.term import Priority
from ..steps import Steps, run, single
from .batch import FrameBatch


def with_blended_targets(batch: FrameBatch, solver: Callable[[FrameBatch], Floats]) -> FrameBatch:
    """The batch of a whole model, with absent goals inactive and the residual offsets of fading goals set."""
    return run(blend_steps(batch, single(solver)))


def blend_steps(batch: FrameBatch, solver: Callable[[FrameBatch], Steps[Floats]]) -> Steps[FrameBatch]:
    """`with_blended_targets` as a generator, for a solver that is one."""
    model = batch.model
    influence = np.ones(batch.offset.shape)
    influence[:, : model.goal_rows] = model.presence()[:, model.goal_of_row]
    influence[:, model.priority == Priority.COST] = 1  # a preference fades by its weight
    without_goal, level = np.zeros_like(influence), np.ones((len(batch), 1))
    while (level := np.where(influence < level, influence, 0).max(1, keepdims=True)).any():
        rows = np.flatnonzero(level)
        ahead = ((influence[rows] - level[rows]) / (1 - level[rows])).clip(0)
        part = replace(
            batch[rows], deadline=(time.perf_counter() + batch.deadline) / 2
        )  # leaves time for the real solve
        violation = part.violation((yield from solver(_at_influence(part, ahead, without_goal[rows]))))
        without_goal[rows] += violation * (influence[rows] == level[rows])
    return _at_influence(batch, influence, without_goal)


def record_offsets(offsets: dict[Goal, Floats], batch: FrameBatch) -> None:
    """Stores each fading goal's residual offset in the goal's own units, for `Result` to measure from."""
    model = batch.model
    blended = batch.offset - model.collision.stopped[batch.frames] if model.collision else batch.offset
    for goal, rows in zip(model.goals, model.spans, strict=True):
        if blended[:, rows].any():
            offset = offsets.setdefault(goal, np.zeros((model.problem.frames, len(goal.rows))))
            offset[model.frames[batch.frames]] = blended[:, rows] / model.scale[rows]


def _at_influence(batch: FrameBatch, influence: Floats, without_goal: Floats) -> FrameBatch:
    return replace(batch, active=batch.active & (influence > 0), offset=(1 - influence) * without_goal)
