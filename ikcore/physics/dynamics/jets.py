"""Quantities that carry their first two derivatives.

A jet is an array whose first axis holds a value, its rate and its acceleration. A `Linear` is a value with its
derivative by the jets of the channels that an optimiser may change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Flags, Floats, Ints


def product(multiply: Callable[[Floats, Floats], Floats], a: Floats, b: Floats) -> Floats:
    """The jet of any product that is linear in each factor."""
    return np.stack(
        [
            multiply(a[0], b[0]),
            multiply(a[1], b[0]) + multiply(a[0], b[1]),
            multiply(a[2], b[0]) + 2 * multiply(a[1], b[1]) + multiply(a[0], b[2]),
        ]
    )


def chained(value: Floats, first: Floats, second: Floats, inner: Floats) -> Floats:
    """The jet of a function of `inner`, from the function's value and derivatives there."""
    return np.stack([value, first * inner[1], second * inner[1] ** 2 + first * inner[2]])


def inverse(matrices: Floats) -> Floats:
    """The jet of the inverse of a jet of matrices."""
    value = np.linalg.inv(matrices[0])
    rate = -value @ matrices[1] @ value
    return np.stack([value, rate, -(value @ matrices[2] + 2 * rate @ matrices[1]) @ value])


def still(value: Floats) -> Floats:
    """The jet of something that does not change."""
    return np.stack([value, np.zeros_like(value), np.zeros_like(value)])


@dataclass(frozen=True, eq=False)
class Linear:
    """A quantity at T moments, and how it changes with K channels at the same moment.

    Attributes:
        value: (T, ...).
        slope: (T, ..., 3, K), by each channel's value, rate and acceleration. None if it was not asked for.
    """

    value: Floats
    slope: Floats | None = None

    def map(self, linear: Callable[[Floats], Floats], plus: Floats | float = 0.0) -> "Linear":
        """Applies a linear function, which must work along the last axes and broadcast over any before the first."""
        if self.slope is None:
            return Linear(linear(self.value) + plus)
        slope = linear(np.moveaxis(self.slope, (-2, -1), (0, 1)))
        return Linear(linear(self.value) + plus, np.moveaxis(slope, (0, 1), (-2, -1)))

    def scaled(self, factor: Floats | Flags | float, plus: Floats | float = 0.0) -> "Linear":
        """`factor * self + plus`, for constants that broadcast to the value's shape."""
        slope = None if self.slope is None else self.slope * np.asarray(factor)[..., None, None]
        return Linear(self.value * factor + plus, slope)

    def at(self, moments: Ints) -> "Linear":
        """The quantity at some of its moments."""
        return Linear(self.value[moments], None if self.slope is None else self.slope[moments])

    def __getitem__(self, entries: Flags | Ints) -> "Linear":
        """Some entries of a quantity (T, r)."""
        return Linear(self.value[:, entries], None if self.slope is None else self.slope[:, entries])

    def __add__(self, other: "Linear") -> "Linear":
        slopes = [slope for slope in (self.slope, other.slope) if slope is not None]
        value = self.value + other.value
        total = sum(slopes[1:], slopes[0]) if slopes else None
        return Linear(value, None if total is None else np.broadcast_to(total, value.shape + total.shape[-2:]))

    def times(self, multiply: Callable[[Floats, Floats], Floats], other: "Linear") -> "Linear":
        """Any product that is linear in each factor, and broadcasts as `map` requires."""
        first = self.map(lambda own: multiply(own, other.value))
        return Linear(first.value, (first + other.map(lambda theirs: multiply(self.value, theirs))).slope)


def joined(parts: Sequence[Linear]) -> Linear:
    """Quantities (T, r) side by side."""
    value = np.concatenate([part.value for part in parts], 1)
    width = next((part.slope.shape[-2:] for part in parts if part.slope is not None), None)
    if width is None:
        return Linear(value)
    slopes = [np.zeros(part.value.shape + width) if part.slope is None else part.slope for part in parts]
    return Linear(value, np.concatenate(slopes, 1))
