"""Backtracking line search with the Armijo condition."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

_SUFFICIENT_DECREASE = 1e-4  # Armijo's constant c
_MAX_HALVINGS, _MAX_INTERPOLATIONS = 20, 30


class Trial(NamedTuple, Generic[T]):
    """A trial step s: its length, the point x + s, the cost there, and the first-order change in cost, g' s."""

    length: float
    point: T
    cost: float
    predicted: float


def armijo(cost: float, trials: Iterable[Trial[T]]) -> Trial[T] | None:
    """The first trial with sufficient decrease from `cost`, f(x + s) < f(x) + c g' s, or None if there is none."""
    return next((trial for trial in trials if trial.cost < cost + _SUFFICIENT_DECREASE * min(trial.predicted, 0)), None)


def halvings(longest: float = 1.0) -> list[float]:
    """Step lengths for backtracking, each half of the one before."""
    return [longest / 2**times for times in range(_MAX_HALVINGS)]


def interpolated(function: Callable[[float], float], cost: float, slope: float, length: float) -> Iterator[Trial[None]]:
    """Backtracking by quadratic interpolation: each length minimises the parabola through the trial before it.

    Args:
        function: The cost as a function of the step length.
        cost: Its value at zero.
        slope: Its derivative at zero. There are no trials unless this is negative.
        length: The first step length.
    """
    for _ in range(_MAX_INTERPOLATIONS if slope < 0 else 0):
        yield (trial := Trial(length, None, function(length), slope * length))
        length *= np.clip(-trial.predicted / (2 * (trial.cost - cost - trial.predicted)), 0.01, 0.5)
