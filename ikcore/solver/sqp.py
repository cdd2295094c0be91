"""The default solver: Levenberg-Marquardt where all goals can be met, and SQP level by level where they cannot."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Flags, Floats, norm
from ..optimize.term import Priority
from ..options import Sqp
from .batch import FrameBatch
from .levenberg_marquardt import null_space_descent, solve_lm
from .priority_sqp import solve_priority_sqp
from .starts import bent, centred, restarted


def solve(batch: FrameBatch, start: Floats, cold: bool) -> Floats:
    """The best parameters (n, N). A cold solve may try other starts; a warm one stays on the branch of `start`."""
    answers, met = solve_nearby(batch, start)
    stuck = ~met & ~blocked(batch, answers, met)
    if stuck.any():
        answers[stuck] = escape(batch[stuck], answers[stuck], (bent, restarted, centred) if cold else (bent,))
    comfortable = batch.model.problem.comfort is not None
    if cold or comfortable:
        answers = null_space_descent(batch, answers, batch.preferred, rounds=40 if comfortable else 3)
    return answers


def solve_nearby(batch: FrameBatch, start: Floats, drift: Floats | None = None) -> tuple[Floats, Flags]:
    """The local optimum (n, N) near `start`, and which frames (n,) it meets. See `solve_lm` for `drift`."""
    answers, met = solve_lm_past_saddle(batch, start, drift)
    if not met.all():
        rest, stalled = batch[~met], answers[~met]
        # Levenberg-Marquardt ignores priorities, so where it stalled far off it has pulled the pins away.
        close = norm(rest.violation(stalled))[:, None] < Sqp.NEAR
        ranked = solve_by_priority(rest, np.where(close, stalled, start[~met]))
        answers[~met] = np.where(rest.improves(stalled, ranked)[:, None], stalled, ranked) if batch.expired else ranked
        met[~met] = rest.is_met(rest.violation(answers[~met]))
    return answers, met


def blocked(batch: FrameBatch, parameters: Floats, met: Flags) -> Flags:
    """Which frames (n,) are not `met` only because of collision."""
    found = np.zeros(len(batch), bool)
    if batch.model.collision:
        found[~met] = solve_lm(batch[~met].only(batch.model.priority != Priority.COLLISION), parameters[~met])[1]
    return found


def escape(batch: FrameBatch, stuck: Floats, starts: Sequence[Callable[[FrameBatch, Floats], Floats]]) -> Floats:
    """Tries other starts in turn to leave a local minimum. Frames that miss only a pole are left alone."""
    answers = stuck.copy()
    for find_start in starts:
        missed = np.flatnonzero(batch.misses(answers)[:, : Priority.POLE].max(1) > batch.negligible)
        if not len(missed) or batch.expired:
            break
        start = find_start(batch[missed], answers[missed])
        moved = (start != answers[missed]).any(1)
        if moved.any():
            part, rows = batch[missed[moved]], missed[moved]
            candidates = solve_by_priority(part, start[moved])
            better = part.improves(candidates, answers[rows], by=0.002)
            if better.any():
                answers[rows[better]] = null_space_descent(
                    part[better], candidates[better], stuck[rows[better]], rounds=2
                )
    return answers


def solve_lm_past_saddle(batch: FrameBatch, start: Floats, drift: Floats | None = None) -> tuple[Floats, Flags]:
    """`solve_lm`, with one retry from a bent pose, since a straight chain is a saddle point."""
    answers, met = solve_lm(batch, start, drift)
    if not met.all() and not batch.expired:
        stalled = np.flatnonzero(~met)
        trial, arrived = solve_lm(batch[stalled], bent(batch[stalled], answers[stalled]))
        if arrived.any():  # undoes the bend wherever it was not needed
            rows = stalled[arrived]
            answers[rows], met[rows] = null_space_descent(batch[rows], trial[arrived], start[rows], rounds=2), True
    return answers, met


def solve_by_priority(batch: FrameBatch, start: Floats) -> Floats:
    """The lexicographic optimum (n, N) near `start`: each level is solved in turn, and then held."""
    answers, priorities = start.copy(), batch.priorities
    for priority in priorities:
        part = batch.only(batch.model.priority <= priority)
        met = part.is_met(part.violation(answers))
        if priority != priorities[-1] and not met.all():
            trial, met = solve_lm_past_saddle(
                part.hold_residuals(answers, batch.model.priority < priority).unhurried(), answers
            )
            answers[met] = trial[met]
        if not met.all():
            answers[~met] = solve_priority_sqp(part[~met], answers[~met], priority)
    return answers
