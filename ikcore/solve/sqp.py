"""The default solver: all rows at once where they can be met, and rank by rank where they cannot."""

import numpy as np

from ..arrays import Flags, Floats, norm
from ..goals.base import Rank
from .compromise import compromise
from .newton import meet, relax
from .task import Task

_RESTART_BUDGET = 1600  # restarts times parameters: many for a robot arm, a few for a whole figure
_RESTART_SEED = 0


def solve(task: Task, start: Floats, cold: bool) -> Floats:
    """The best parameters (n, N). A cold solve may look anywhere; a warm one stays on the branch of `start`."""
    answers, met = solve_nearby(task, start)
    if not met.all():
        answers[~met] = escape(task[~met], answers[~met], far=cold)
    comfortable = task.model.problem.comfort is not None
    if cold or comfortable:
        answers = relax(task, answers, task.preferred, rounds=30 if comfortable else 4)
    return answers


def solve_nearby(task: Task, start: Floats, drift: Floats | None = None) -> tuple[Floats, Flags]:
    """The best parameters (n, N) near `start`, and which frames (n,) they meet. See `meet` for `drift`."""
    answers, met = _reach(task, start, drift)
    if not met.all():
        answers[~met] = _rank_by_rank(task[~met], start[~met])
    return answers, met


def escape(task: Task, stuck: Floats, far: bool) -> Floats:
    """Tries to better a compromise: from a bent pose and, if `far`, from random ones."""
    answers = stuck.copy()
    for find_start in (_bent, _restarted)[: 1 + far]:
        missed = np.flatnonzero(task.misses(answers)[:, : Rank.POLE].max(1) > 4 * task.tolerance)
        if not len(missed) or task.expired:
            break
        start = find_start(task[missed], answers[missed])
        moved = (start != answers[missed]).any(1)
        if moved.any():
            part, rows = task[missed[moved]], missed[moved]
            candidates = _rank_by_rank(part, start[moved])
            better = part.improves(candidates, answers[rows], by=0.002)
            answers[rows[better]] = candidates[better]
    return answers


def _reach(task: Task, start: Floats, drift: Floats | None = None) -> tuple[Floats, Flags]:
    """Like `meet`, with a way out of the saddle that a straight chain is."""
    answers, met = meet(task, start, drift)
    for axis in (0, 2):
        stalled = np.flatnonzero(~met)
        if not len(stalled) or task.expired:
            break
        part = task[stalled]
        trial, arrived = meet(part, _bent(part, answers[stalled], axis))
        if arrived.any():  # most joints had no need to bend
            rows = stalled[arrived]
            answers[rows], met[rows] = relax(part[arrived], trial[arrived], start[rows], rounds=3), True
    return answers, met


def _rank_by_rank(task: Task, start: Floats) -> Floats:
    answers = start.copy()
    for rank in task.ranks:
        part = task.only(task.model.rank <= rank)
        if rank == task.ranks[0] or len(part.ranks) < len(task.ranks) or rank == Rank.POLE:
            trial, met = _reach(part.settling_for(answers, task.model.rank < rank), answers)
            answers[met] = trial[met]
        else:
            met = np.zeros(len(task), bool)
        if not met.all():
            answers[~met] = compromise(part[~met], answers[~met], rank)
    return answers


def _bent(task: Task, parameters: Floats, axis: int = 0) -> Floats:
    """Every joint turned towards the middle of its range or, where that gives no direction, about one axis."""
    coordinates = task.model.coordinates
    # A straight chain shortens by the square of its bend.
    amount = np.minimum(3 * np.sqrt(norm(task.violation(parameters))), 0.5)[:, None]
    inward = task.middle(parameters) - parameters
    bend = np.where(np.abs(inward) > 0.02, inward.clip(-amount, amount), amount * (coordinates.axis == axis))
    return task.advanced(parameters, bend * ~coordinates.sliding * coordinates.mobility.clip(None, 1))


def _restarted(task: Task, stuck: Floats) -> Floats:
    """For each frame, where the best of many random poses leads, if that looks better than where it is stuck."""
    first_missed = (task.misses(stuck) > 4 * task.tolerance).argmax(1)
    task = task.only(task.model.rank <= first_missed[:, None])
    best, pending = stuck.copy(), np.arange(len(task))
    least = 0.8 * norm(task.violation(meet(task, stuck)[0]))
    random, count = np.random.default_rng(_RESTART_SEED), 8
    while len(pending) and count * stuck.shape[1] <= max(_RESTART_BUDGET, 8 * stuck.shape[1]) and not task.expired:
        tries = task[np.repeat(pending, count)]
        # Every frame draws the same numbers, so that its answer does not depend on the frames beside it.
        shares = np.tile(random.random((count, stuck.shape[1])), (len(pending), 1))
        low, high = np.maximum(tries.low, -np.pi), np.minimum(tries.high, np.pi)
        ends, met = meet(tries, tries.legal((low + shares * (high - low)) * ~task.model.coordinates.sliding))
        misses = np.where(met, 0, norm(tries.violation(ends)))
        order = (misses + 1e-9 * norm(ends)).reshape(-1, count)  # of those that arrive, the nearest to the source
        winners = order.argmin(1) + count * np.arange(len(pending))
        better = misses[winners] < least[pending]
        best[pending[better]], least[pending[better]] = ends[winners[better]], misses[winners[better]]
        pending, count = pending[~met[winners]], 2 * count
    return best
