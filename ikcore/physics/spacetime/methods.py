"""The methods that search a spacetime problem for its optimum."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from ...arrays import Flags, Floats
from ...optimize import bfgs, gauss_newton
from ...optimize.rows import Evaluate, Rows, cost, violation
from ...steps import Steps
from .augmented import AugmentedLagrangian, Weighted
from .terms import MAX_GOAL_PENALTY
from .wavelets import Wavelets
from .window import Spacetime

GAUSS_NEWTON, SPLINES, WAVELETS, ADAPTIVE = METHODS = ("GAUSS_NEWTON", "SPLINES", "WAVELETS", "ADAPTIVE")
"""Banded Gauss-Newton; and BFGS on B-splines, on all wavelets, or on wavelets that are added as they are needed."""

_FIRST_PENALTY, _PENALTY_GROWTH, _STAGES = 2.0, 8.0, 6
_MET = 5e-5  # the dimensionless constraint violation: 0.1 mm on a person
_TOLERANCE = 3e-3  # a descent's stopping tolerance
_BFGS_STEPS = 10  # for each step that Gauss-Newton is allowed
_ROUNDS = 3  # of `iterations` steps, for Gauss-Newton
_LOCK = 1e3  # the penalty weight that holds the locked wavelet levels
_DETAIL = 1e-3  # radians; a wavelet of larger amplitude is refined


def optimum(
    spacetime: Spacetime, method: str, locked: int, iterations: int, progress: Callable[[float], bool | None] | None
) -> Steps[Floats]:
    """The best unknowns, or the latest once `progress` returns True."""
    if method != GAUSS_NEWTON:
        return (yield from _by_penalties(spacetime, method, locked, iterations, progress))
    search = AugmentedLagrangian(_locking(spacetime, locked), spacetime.free, spacetime.penalty_scale, _MET)
    latest, step = spacetime.start, 0
    for iterate in search.iterates(latest) if iterations > 0 else ():
        latest, step = (latest, step) if iterate is None else (iterate, step + 1)
        yield (share := 1 - 0.8**step)
        if iterate is not None and ((progress and progress(share)) or step == _ROUNDS * iterations):
            break
    return latest


def _by_penalties(
    spacetime: Spacetime, method: str, locked: int, iterations: int, progress: Callable[[float], bool | None] | None
) -> Steps[Floats]:
    """The thesis's penalty method. The weight grows until the constraints hold.

    If they are infeasible, more weight would only distort the motion, so the last result that halved the violation is
    kept.
    """
    unknowns, penalty_weight, missed = spacetime.start, _FIRST_PENALTY * spacetime.penalty_scale, np.inf
    budget = iterations * _BFGS_STEPS
    least = _PENALTY_GROWTH * MAX_GOAL_PENALTY * spacetime.penalty_scale * bool(spacetime.setting.problem.goals)
    for stage in range(_STAGES):
        latest, step = unknowns, 0
        for iterate in descent(spacetime, unknowns, penalty_weight, method, locked) if budget > 0 else ():
            latest, step = (latest, step) if iterate is None else (iterate, step + 1)
            yield (share := 1 - 0.6 ** (stage + step / (step + budget / 8)))
            if iterate is not None and progress and progress(share):
                return latest
            if step == budget:
                break
        miss = violation(spacetime.rows(latest, False, 1.0))
        objective_dominates = (penalty_weight * miss) ** 2 < 10 * abs(_objective(spacetime, latest))
        if miss > missed / 2 and miss > _MET and not objective_dominates:
            break
        unknowns, missed, penalty_weight = latest, miss, penalty_weight * _PENALTY_GROWTH
        if miss < _MET and penalty_weight > least:
            break
    return unknowns


def _objective(spacetime: Spacetime, unknowns: Floats) -> float:
    return cost([rows for rows in spacetime.rows(unknowns, False, 1.0) if not rows.hard])


def descent(
    spacetime: Spacetime, start: Floats, penalty: float, method: str, locked: int = 0, tolerance: float = _TOLERANCE
) -> Iterator[Floats | None]:
    """Yields the iterates at one penalty weight, and None at pauses. The `locked` coarsest levels stay fixed."""
    evaluate: Evaluate = partial(spacetime.lazy_rows, penalty_weight=penalty)
    if method == GAUSS_NEWTON:
        locking = _locking(spacetime, locked)
        return gauss_newton.descend(lambda x, jacobian: locking(x, jacobian, penalty), start, spacetime.free, tolerance)
    count, channels, moving = spacetime.spline.count, len(spacetime.units), len(spacetime.body.free)
    if method == SPLINES and not locked:
        used = spacetime.free.reshape(count, channels).T
        return bfgs.descend(evaluate, start, np.broadcast_to(np.eye(count), (channels, count, count)), used, tolerance)
    wavelets = Wavelets(spacetime.spline.spans)
    basis = np.tile(wavelets.synthesis, (channels, 1, 1))
    hold_ends = spacetime.window.hold_ends
    basis[:moving] = wavelets.holding_ends(locked) if hold_ends else basis[0] * (wavelets.level >= locked)
    usable = np.abs(basis).sum(1) > 0
    if method != ADAPTIVE:
        return bfgs.descend(evaluate, start, basis, usable, tolerance)

    def refine(unknowns: Floats, used: Flags) -> Flags:
        heights = np.abs(wavelets.analysis @ unknowns.reshape(count, channels)).T * np.abs(wavelets.synthesis).max(0)
        return usable & ((used & (heights > _DETAIL)) @ wavelets.children)

    return bfgs.descend(evaluate, start, basis, usable & (wavelets.level <= max(locked, 1)), tolerance, refine)


def _locking(spacetime: Spacetime, locked: int) -> Weighted:
    if not locked:
        return spacetime.lazy_rows
    wavelets = Wavelets(spacetime.spline.spans)
    coarse = (wavelets.analysis * np.abs(wavelets.synthesis).max(0)[:, None])[wavelets.level < locked]
    lock = _LOCK * np.kron(coarse, np.eye(len(spacetime.body.free), len(spacetime.units)))[None]
    return lambda x, jacobian, weight: chain(
        spacetime.lazy_rows(x, jacobian, weight), [Rows(lock @ (x - spacetime.start), lock, None)]
    )
