"""Whittaker smoothers of the second order, along the first axis. A straight line passes unchanged."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from ..arrays import Floats

FIRM = 1e8
"""A weight that holds a value."""
_MOST_ROUNDS = 50


def smoothed(values: NDArray[Any], width: float, weights: Floats | float = 1.0) -> NDArray[Any]:
    """Minimises Σ weights (x - values)² + width⁴ (second differences of x)².

    That halves a wave whose period is 2π `width` frames. The values (F, ...) may be complex.
    """
    count = len(values)
    if count < 3:
        return values.copy()
    stencil, band = np.array([1.0, -2.0, 1.0]), np.zeros((3, count))
    for lag in range(3):
        band[lag, : count - lag] = width**4 * np.convolve(np.ones(count - 2), stencil[lag:] * stencil[: 3 - lag])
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
