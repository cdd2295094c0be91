"""The BFGS update, and BFGS descent in a basis that may grow (section 5.4 of Liu's thesis)."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy

from ..arrays import Flags, Floats
from .line_search import armijo, interpolated
from .rows import Evaluate, cost, gradient

Refine = Callable[[Floats, Flags], Flags]
"""From the unknowns and the basis functions in use, to the basis functions to add."""

_PATIENCE = 10  # iterations over which the decrease in cost is measured
_REFINE_BELOW = 1e-2  # the relative decrease below which the basis is refined
_MAX_STEP = 0.5  # in any one unknown, which is about radians


def update_hessian(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update of a Hessian B (N, N), with Powell's damping to keep it positive definite.

    B + y y' / (s' y) - B s s' B / (s' B s), for a step s and the `change` y of the gradient over it.
    """
    expected = hessian @ step
    predicted, curvature = step @ expected, step @ change
    if not predicted > 0:
        return hessian
    if curvature < 0.2 * predicted:
        change = expected + 0.8 * predicted / (predicted - curvature) * (change - expected)
    return hessian + np.outer(change, change / (step @ change)) - np.outer(expected, expected / predicted)


def update_inverse(inverse: Floats, step: Floats, change: Floats, min_cosine: float = 1e-8) -> Floats:
    """The same update, undamped, of an inverse Hessian (N, N). It is skipped unless s' y > min_cosine |s| |y|."""
    curvature = step @ change
    if not curvature > min_cosine * np.linalg.norm(step) * np.linalg.norm(change):
        return inverse
    expected = inverse @ change
    half = np.outer(step / curvature, (1 + change @ expected / curvature) / 2 * step - expected)
    return inverse + half + half.T


def descend(
    evaluate: Evaluate, start: Floats, basis: Floats, used: Flags, tolerance: float, refine: Refine | None = None
) -> Iterator[Floats]:
    """Yields the iterates of BFGS with an Armijo line search.

    Args:
        evaluate: The cost.
        start: (n,), the coefficients of N functions for each of K channels, function by function.
        basis: (K, N, N), each channel's basis functions, as columns of coefficients.
        used: (K, N), which of them to use at first.
        tolerance: The relative decrease in cost, over ten iterations, at which to stop.
        refine: Asked for more basis functions whenever convergence slows.
    """
    chosen = np.flatnonzero(used)

    def gradient_in_basis(unknowns: Floats) -> Floats:
        by_unknowns = gradient(evaluate(unknowns, True), len(start)).reshape(-1, len(basis))
        return np.einsum("kij,ik->kj", basis, by_unknowns).ravel()

    def cost_along(origin: Floats, step: Floats, length: float) -> float:
        return cost(evaluate(origin + length * step, False))

    unknowns, current = start, gradient_in_basis(start)
    inverse: Floats = np.eye(len(chosen))
    costs = [cost(evaluate(start, False))]
    while True:
        direction = -inverse @ current[chosen]
        step = np.einsum("kij,kj->ik", basis, np.bincount(chosen, direction, used.size).reshape(used.shape)).ravel()
        longest = min(1.0, _MAX_STEP / (np.abs(step).max(initial=0) + 1e-300))
        slope = float(direction @ current[chosen])
        if trial := armijo(costs[-1], interpolated(partial(cost_along, unknowns, step), costs[-1], slope, longest)):
            unknowns, previous = unknowns + trial.length * step, current
            current = gradient_in_basis(unknowns)
            inverse = update_inverse(inverse, trial.length * direction, (current - previous)[chosen], 1e-12)
            yield unknowns
        costs.append(trial.cost if trial else costs[-1])
        decrease = 0.0 if not trial else costs[-_PATIENCE] - costs[-1] if len(costs) >= _PATIENCE else np.inf
        wanted = refine(unknowns, used) if refine and decrease < _REFINE_BELOW * abs(costs[-1]) else used
        if len(added := np.flatnonzero(wanted & ~used)):
            chosen, costs = np.append(chosen, added), costs[-1:]
            used, inverse = used | wanted, scipy.linalg.block_diag(inverse, np.eye(len(added)))
        elif decrease <= tolerance * abs(costs[-1]):
            return
