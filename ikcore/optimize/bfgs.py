"""The thesis's optimiser: BFGS in a basis of the caller's choice, which may grow as section 5.4 describes."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy

from ..arrays import Flags, Floats
from .rows import Evaluate, cost, gradient

Oracle = Callable[[Floats, Flags], Flags]
"""From the unknowns and the functions in use, to the functions to use from now on."""

_PATIENCE = 10  # iterations over which progress is judged
_ORACLE_SHARE = 1e-2  # the gain over those below which the present resolution counts as exhausted


def descend(
    evaluate: Evaluate, start: Floats, basis: Floats, used: Flags, tolerance: float, oracle: Oracle | None = None
) -> Iterator[Floats]:
    """Yields better and better unknowns, until several steps together gain less than the share `tolerance`.

    Args:
        evaluate: The cost.
        start: (n,), the coefficients of N functions for each of K channels, function by function.
        basis: (K, N, N), for each channel the functions by which it may change, as columns of coefficients.
        used: (K, N), which of them to use at first.
        tolerance: See above.
        oracle: Asked for more functions whenever progress slows.
    """
    chosen = np.flatnonzero(used)

    def slope(unknowns: Floats) -> Floats:
        plain = gradient(evaluate(unknowns, True), len(start)).reshape(-1, len(basis))
        return np.einsum("kij,ik->kj", basis, plain).ravel()

    def change(amounts: Floats) -> Floats:
        return np.einsum("kij,kj->ik", basis, np.bincount(chosen, amounts, used.size).reshape(used.shape)).ravel()

    unknowns, slopes = start, slope(start)
    inverse: Floats = np.eye(len(chosen))
    costs = [cost(evaluate(start, False))]
    while True:
        direction = -inverse @ slopes[chosen]
        share, lowest = _line_search(
            evaluate, unknowns, change(direction), costs[-1], float(direction @ slopes[chosen])
        )
        if share > 0:
            unknowns, before = unknowns + share * change(direction), slopes
            slopes = slope(unknowns)
            _update(inverse, share * direction, (slopes - before)[chosen])
            yield unknowns
        costs.append(lowest)
        gain = 0.0 if not share else costs[-_PATIENCE] - lowest if len(costs) >= _PATIENCE else np.inf
        wanted = oracle(unknowns, used) if oracle and gain < _ORACLE_SHARE * abs(lowest) else used
        added = np.flatnonzero(wanted & ~used)
        if len(added):
            chosen, costs = np.append(chosen, added), costs[-1:]
            used, inverse = used | wanted, _grown(inverse, len(added))
        elif gain <= tolerance * abs(lowest):
            return


def _line_search(evaluate: Evaluate, start: Floats, step: Floats, before: float, rate: float) -> tuple[float, float]:
    """A share of `step` that lowers the cost enough, and that cost. The share is 0 if there is none."""
    share = min(1.0, 0.5 / (np.abs(step).max(initial=0) + 1e-300))  # never more than half a radian
    for _ in range(30 if rate < 0 else 0):
        after = cost(evaluate(start + share * step, False))
        if after <= before + 1e-4 * share * rate:
            return share, after
        share *= np.clip(-rate * share / (2 * (after - before - rate * share)), 0.01, 0.5)  # the parabola's low point
    return 0.0, before


def _update(inverse: Floats, step: Floats, turn: Floats) -> None:
    curvature = step @ turn
    if curvature > 1e-12 * np.linalg.norm(step) * np.linalg.norm(turn):
        image = inverse @ turn
        half = np.outer(step * (1 + turn @ image / curvature) / 2 - image, step / curvature)
        inverse += half + half.T


def _grown(inverse: Floats, more: int) -> Floats:
    return scipy.linalg.block_diag(inverse, np.eye(more))
