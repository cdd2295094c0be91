"""Cubic B-splines on an interval, with evenly spaced knots."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from ...arrays import Floats, Ints

Curve = Callable[[Floats, int], Floats]
"""From times (T,) and the order of a derivative, to that derivative (T, ...)."""


@dataclass(frozen=True)
class Spline:
    """A clamped cubic B-spline basis: `spans + 3` functions over the times 0 to `duration`.

    The end knots are repeated, so the first coefficient alone gives the value at the start, and the first two the rate.
    """

    spans: int
    duration: float = 1.0

    @property
    def count(self) -> int:
        """How many functions there are."""
        return self.spans + 3

    @cached_property
    def knots(self) -> Floats:
        """The times (spans + 1,) at which one cubic ends and the next begins."""
        return np.linspace(0, self.duration, self.spans + 1)

    def curve(self, coefficients: Floats) -> Curve:
        """The spline that has these coefficients (count, ...)."""
        curve: Curve = scipy.interpolate.BSpline(np.pad(self.knots, 3, "edge"), coefficients, 3)
        return curve

    def weights(self, times: Floats) -> tuple[Ints, Floats]:
        """The indices (T, 4) of the basis functions that are nonzero at each time, and their jets (3, T, 4)."""
        first = (np.searchsorted(self.knots, times + 1e-8 * self.duration, "right") - 1).clip(0, self.spans - 1)
        nonzero = first[:, None] + np.arange(4)
        combs = self.curve(np.eye(4)[np.arange(self.count) % 4])  # every fourth function, summed: these never overlap
        return nonzero, np.stack([np.take_along_axis(combs(times, order), nonzero % 4, 1) for order in range(3)])

    def fit(self, function: Curve) -> Floats:
        """The coefficients (count, ...) of the least-squares fit to a function.

        The value and the rate at both ends are exact.
        """
        dense = np.linspace(0, self.duration, 3 * self.spans + 1)
        fitted = scipy.interpolate.make_lsq_spline(dense, function(dense, 0), np.pad(self.knots, 3, "edge")).c.copy()
        reach = self.duration / self.spans / 3
        fitted[[0, -1]] = function(self.knots[[0, -1]], 0)
        start_rate, end_rate = function(self.knots[[0, -1]], 1)
        fitted[1], fitted[-2] = fitted[0] + reach * start_rate, fitted[-1] - reach * end_rate
        return fitted

    def gram(self) -> Floats:
        """The Gram matrix (count, count): the integrals of the products of the basis functions."""
        points, weights = np.polynomial.legendre.leggauss(4)
        half = self.duration / self.spans / 2
        values = self.curve(np.eye(self.count))((self.knots[:-1, None] + half * (points + 1)).ravel(), 0)
        return values.T @ (values * np.tile(half * weights, self.spans)[:, None])
