"""Jets: quantities with their first two time derivatives.

A jet is an array whose first axis holds a value, its rate and its acceleration. A `Linear` is a value with its
Jacobian with respect to the jets of the free channels: forward-mode automatic differentiation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Flags, Floats, Ints


def product(multiply: Callable[[Floats, Floats], Floats], a: Floats, b: Floats) -> Floats:
    """The jet of a bilinear product, by Leibniz's rule."""
    rate = multiply(a[1], b[0]) + multiply(a[0], b[1])
    acceleration = multiply(a[2], b[0]) + 2 * multiply(a[1], b[1]) + multiply(a[0], b[2])
    return np.stack([multiply(a[0], b[0]), rate, acceleration])


def chained(value: Floats, first: Floats, second: Floats, inner: Floats) -> Floats:
    """The jet of f(`inner`) by the chain rule, from the value and the first two derivatives of f."""
    return np.stack([value, first * inner[1], second * inner[1] ** 2 + first * inner[2]])


def inverse(matrices: Floats) -> Floats:
    """The jet of the inverse of a jet of matrices."""
    value = np.linalg.inv(matrices[0])
    rate = -value @ matrices[1] @ value
    return np.stack([value, rate, -(value @ matrices[2] + 2 * rate @ matrices[1]) @ value])


def still(value: Floats) -> Floats:
    """The jet of a constant."""
    return np.stack([value, np.zeros_like(value), np.zeros_like(value)])


@dataclass(frozen=True, eq=False)
class Linear:
    """A linearised quantity: its value at T samples, and its Jacobian for K channels at the same sample.

    Attributes:
        value: (T, ...).
        jacobian: (T, ..., 3, K), with respect to each channel's value, rate and acceleration. None if not computed.
    """

    value: Floats
    jacobian: Floats | None = None

    @property
    def slope(self) -> Floats | None:
        """An alias of `jacobian`, which scripts written against release 1.0.0 use."""
        return self.jacobian

    def map(self, linear: Callable[[Floats], Floats], plus: Floats | float = 0.0) -> "Linear":
        """Applies a linear function, which must work along the last axes and broadcast over any before the first."""
        if self.jacobian is None:
            return Linear(linear(self.value) + plus)
        jacobian = linear(np.moveaxis(self.jacobian, (-2, -1), (0, 1)))
        return Linear(linear(self.value) + plus, np.moveaxis(jacobian, (0, 1), (-2, -1)))

    def scaled(self, factor: Floats | Flags | float, plus: Floats | float = 0.0) -> "Linear":
        """`factor * self + plus`, for constants that broadcast to the value's shape."""
        jacobian = None if self.jacobian is None else self.jacobian * np.asarray(factor)[..., None, None]
        return Linear(self.value * factor + plus, jacobian)

    def at(self, samples: Ints) -> "Linear":
        """The quantity at some of its samples."""
        return Linear(self.value[samples], None if self.jacobian is None else self.jacobian[samples])

    def __getitem__(self, entries: Flags | Ints) -> "Linear":
        """Some entries of a quantity (T, r)."""
        return Linear(self.value[:, entries], None if self.jacobian is None else self.jacobian[:, entries])

    def __add__(self, other: "Linear") -> "Linear":
        jacobians = [jacobian for jacobian in (self.jacobian, other.jacobian) if jacobian is not None]
        value = self.value + other.value
        total = sum(jacobians[1:], jacobians[0]) if jacobians else None
        return Linear(value, None if total is None else np.broadcast_to(total, value.shape + total.shape[-2:]))

    def times(self, multiply: Callable[[Floats, Floats], Floats], other: "Linear") -> "Linear":
        """A bilinear product, which must broadcast as `map` requires."""
        first = self.map(lambda own: multiply(own, other.value))
        return Linear(first.value, (first + other.map(lambda theirs: multiply(self.value, theirs))).jacobian)


def joined(parts: Sequence[Linear]) -> Linear:
    """Concatenates quantities (T, r) along their second axis."""
    value = np.concatenate([part.value for part in parts], 1)
    width = next((part.jacobian.shape[-2:] for part in parts if part.jacobian is not None), None)
    if width is None:
        return Linear(value)
    jacobians = [np.zeros(part.value.shape + width) if part.jacobian is None else part.jacobian for part in parts]
    return Linear(value, np.concatenate(jacobians, 1))
