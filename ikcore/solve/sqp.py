"""The default solver: all rows at once where they can be met, and rank by rank where they cannot."""

from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Flags, Floats, norm
from ..goals.base import Rank
from .compromise import compromise
from .newton import meet, relax
from .starts import bent, centred, restarted
from .task import Task

_CLOSE = 0.01


def solve(task: Task, start: Floats, cold: bool) -> Floats:
    """The best parameters (n, N). A cold solve may look anywhere; a warm one stays on the branch of `start`."""
    answers, met = solve_nearby(task, start)
    if not met.all():
        answers[~met] = escape(task[~met], answers[~met], (bent, restarted, centred) if cold else (bent,))
    comfortable = task.model.problem.comfort is not None
    if cold or comfortable:
        answers = relax(task, answers, task.preferred, rounds=40 if comfortable else 3)
    return answers


def solve_nearby(task: Task, start: Floats, drift: Floats | None = None) -> tuple[Floats, Flags]:
    """The best parameters (n, N) near `start`, and which frames (n,) they meet. See `meet` for `drift`."""
    answers, met = _reach(task, start, drift)
    if not met.all():
        rest, stalled = task[~met], answers[~met]
        # Unless it came close, trying for all at once has dragged the pins away and wrenched the joints.
        close = norm(rest.violation(stalled))[:, None] < _CLOSE
        ranked = rank_by_rank(rest, np.where(close, stalled, start[~met]))
        answers[~met] = np.where(rest.improves(stalled, ranked)[:, None], stalled, ranked) if task.expired else ranked
        met[~met] = rest.is_met(rest.violation(answers[~met]))
    return answers, met


def escape(task: Task, stuck: Floats, starts: Sequence[Callable[[Task, Floats], Floats]]) -> Floats:
    """Tries to better a compromise from other starts, in turn. A missed pole alone is no reason to."""
    answers = stuck.copy()
    for find_start in starts:
        missed = np.flatnonzero(task.misses(answers)[:, : Rank.POLE].max(1) > task.negligible)
        if not len(missed) or task.expired:
            break
        start = find_start(task[missed], answers[missed])
        moved = (start != answers[missed]).any(1)
        if moved.any():
            part, rows = task[missed[moved]], missed[moved]
            candidates = rank_by_rank(part, start[moved])
            better = part.improves(candidates, answers[rows], by=0.002)
            if better.any():
                answers[rows[better]] = relax(part[better], candidates[better], stuck[rows[better]], rounds=2)
    return answers


def _reach(task: Task, start: Floats, drift: Floats | None = None) -> tuple[Floats, Flags]:
    """Like `meet`, with a way out of the saddle that a straight chain is."""
    answers, met = meet(task, start, drift)
    if not met.all() and not task.expired:
        stalled = np.flatnonzero(~met)
        trial, arrived = meet(task[stalled], bent(task[stalled], answers[stalled]))
        if arrived.any():  # most joints had no need to bend
            rows = stalled[arrived]
            answers[rows], met[rows] = relax(task[rows], trial[arrived], start[rows], rounds=2), True
    return answers, met


def rank_by_rank(task: Task, start: Floats) -> Floats:
    """The best parameters (n, N) near `start`, for a task that cannot be met as a whole."""
    answers, ranks = start.copy(), task.ranks
    for rank in ranks:
        part = task.only(task.model.rank <= rank)
        met = part.is_met(part.violation(answers))
        if rank != ranks[-1] and not met.all():
            trial, met = _reach(part.settling_for(answers, task.model.rank < rank).unhurried(), answers)
            answers[met] = trial[met]
        if not met.all():
            answers[~met] = compromise(part[~met], answers[~met], rank)
    return answers
