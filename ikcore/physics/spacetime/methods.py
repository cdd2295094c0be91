"""The ways to descend on a spacetime problem, and the stiffening of its constraints."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...arrays import Flags, Floats
from ...optimize import bfgs, gauss_newton
from ...optimize.rows import Evaluate, Rows, cost, violation
from ...steps import Steps
from .wavelets import Wavelets
from .window import STIFFEST_GOAL, Spacetime

GAUSS_NEWTON, SPLINES, WAVELETS, ADAPTIVE = METHODS = ("GAUSS_NEWTON", "SPLINES", "WAVELETS", "ADAPTIVE")
"""Banded Gauss-Newton; and BFGS on B-splines, on all wavelets, or on wavelets that are added as they are needed."""

_FIRST_STIFFNESS, _STIFFENING, _STAGES = 2.0, 8.0, 6
_MET = 5e-5  # the constraints' miss as a pure number: 0.1 mm on a person
_TOLERANCE = 3e-3
_BFGS_STEPS = 10  # for each step that Gauss-Newton is allowed
_LOCK = 1e3
_DETAIL = 1e-3  # radians; a wavelet taller than this is refined


def optimum(
    spacetime: Spacetime, method: str, locked: int, iterations: int, progress: Callable[[float], bool | None] | None
) -> Steps[Floats]:
    """The best unknowns, or the latest once `progress` returns True.

    Constraints are penalties that are stiffened until they hold. If they cannot, more stiffness would only contort
    the figure, so the last result that gained by it is kept.
    """
    unknowns, stiffness, missed = spacetime.start, _FIRST_STIFFNESS * spacetime.yardstick, np.inf
    budget = iterations * (1 if method == GAUSS_NEWTON else _BFGS_STEPS)
    least = _STIFFENING * STIFFEST_GOAL * spacetime.yardstick * bool(spacetime.setting.problem.goals)
    for stage in range(_STAGES):
        latest, step = unknowns, 0
        for iterate in descent(spacetime, unknowns, stiffness, method, locked) if budget > 0 else ():
            latest, step = (latest, step) if iterate is None else (iterate, step + 1)
            yield (share := 1 - 0.6 ** (stage + step / (step + budget / 8)))
            if iterate is not None and progress and progress(share):
                return latest
            if step == budget:
                break
        miss = violation(spacetime.rows(latest, False, 1.0))
        feeble = (stiffness * miss) ** 2 < 10 * abs(_objective(spacetime, latest))  # the objective still has its way
        if miss > missed / 2 and miss > _MET and not feeble:
            break
        unknowns, missed, stiffness = latest, miss, stiffness * _STIFFENING
        if miss < _MET and stiffness > least:
            break
    return unknowns


def _objective(spacetime: Spacetime, unknowns: Floats) -> float:
    return cost([rows for rows in spacetime.rows(unknowns, False, 1.0) if not rows.hard])


def descent(
    spacetime: Spacetime, start: Floats, stiffness: float, method: str, locked: int = 0, tolerance: float = _TOLERANCE
) -> Iterator[Floats | None]:
    """Yields ever better unknowns at one stiffness, keeping the `locked` coarsest levels of the first guess."""
    evaluate: Evaluate = partial(spacetime.rows, stiffness=stiffness)
    if method == GAUSS_NEWTON:
        return gauss_newton.descend(_locking(evaluate, spacetime, locked), start, spacetime.free, tolerance)
    count, channels, moving = spacetime.spline.count, len(spacetime.units), len(spacetime.body.free)
    if method == SPLINES and not locked:
        used = spacetime.free.reshape(count, channels).T
        return bfgs.descend(evaluate, start, np.broadcast_to(np.eye(count), (channels, count, count)), used, tolerance)
    wavelets = Wavelets(spacetime.spline.spans)
    basis = np.tile(wavelets.synthesis, (channels, 1, 1))
    basis[:moving] = (
        wavelets.holding_ends(locked) if spacetime.window.hold_ends else basis[0] * (wavelets.level >= locked)
    )
    usable = np.abs(basis).sum(1) > 0
    if method != ADAPTIVE:
        return bfgs.descend(evaluate, start, basis, usable, tolerance)

    def oracle(unknowns: Floats, used: Flags) -> Flags:
        heights = np.abs(wavelets.analysis @ unknowns.reshape(count, channels)).T * np.abs(wavelets.synthesis).max(0)
        return usable & ((used & (heights > _DETAIL)) @ wavelets.children)

    return bfgs.descend(evaluate, start, basis, usable & (wavelets.level <= max(locked, 1)), tolerance, oracle)


def _locking(evaluate: Evaluate, spacetime: Spacetime, locked: int) -> Evaluate:
    if not locked:
        return evaluate
    wavelets = Wavelets(spacetime.spline.spans)
    coarse = (wavelets.analysis * np.abs(wavelets.synthesis).max(0)[:, None])[wavelets.level < locked]
    lock = _LOCK * np.kron(coarse, np.eye(len(spacetime.body.free), len(spacetime.units)))[None]
    return lambda unknowns, slopes: [*evaluate(unknowns, slopes), Rows(lock @ (unknowns - spacetime.start), lock, None)]
