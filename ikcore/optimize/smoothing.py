"""Whittaker smoothers, along the first axis."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from ..arrays import Floats

FIRM = 1e8
"""A weight that holds a value."""
_MOST_ROUNDS = 50


def smoothed(values: NDArray[Any], width: float, weights: Floats | float = 1.0, order: int = 2) -> NDArray[Any]:
    """Minimises Σ weights (x - values)² + (width^order times the differences of x of that order)².

    That halves a wave whose period is 2π `width` frames, and passes a polynomial of a lower order unchanged.
    The values (F, ...) may be complex.
    """
    count = len(values)
    if count <= order:
        return values.copy()
    stencil, band = np.diff(np.eye(order + 1), order)[:, 0], np.zeros((order + 1, count))
    for lag in range(order + 1):
        band[lag, : count - lag] = np.convolve(np.ones(count - order), stencil[lag:] * stencil[: order + 1 - lag])
    band *= width ** (2 * order)
    band[0] += weights
    changes = (values - values[0]).reshape(count, -1) * np.reshape(weights, (-1, 1))
    result: NDArray[Any] = values[0] + scipy.linalg.solveh_banded(band, changes, lower=True).reshape(values.shape)
    return result


def smoothed_above(floor: Floats, values: Floats, width: float, weights: Floats | float = 1.0) -> Floats:
    """`smoothed` subject to x ≥ floor (F,), by an active set of stiff penalties."""
    active, stiffness = np.zeros(len(values), bool), 1e3 * (1 + width**4)
    for _ in range(_MOST_ROUNDS):
        penalties = stiffness * active
        mean = (weights * values + penalties * np.where(active, floor, 0)) / (weights + penalties)
        result = smoothed(mean, width, weights + penalties)
        if (active == (result < floor)).all():
            break
        active = result < floor
    return np.maximum(result, floor)
