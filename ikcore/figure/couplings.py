"""Joint couplings: shared parameters, and constraints on functions of joint angles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from ..arrays import Floats
from ..errors import SkeletonError

Differentiable = Callable[[Floats], tuple[Floats, Floats]]
"""A function that returns its value and its Jacobian."""
Angle = tuple[str, str]
"""A bone's name and "X", "Y" or "Z": one of the three angles of its joint."""


@dataclass(frozen=True, eq=False)
class Group:
    """Bones that bend together, like a spine: on each axis, one parameter turns them all from the source pose.

    Attributes:
        shares: Each bone's share of the turn. Only the ratios matter, and a negative share turns the other way.
        axes: The axes that are shared. The others stay free.
    """

    shares: Mapping[str, float]
    axes: str = "XYZ"

    def __post_init__(self) -> None:
        if not set(self.axes) <= set("XYZ") or not all(map(isfinite, self.shares.values())):
            raise SkeletonError(f"The group of {_listed(self.bones)} needs finite shares, and axes among X, Y and Z.")

    @property
    def bones(self) -> tuple[str, ...]:
        """The coupled bones."""
        return tuple(self.shares)


@dataclass(frozen=True, eq=False)
class Relation:
    """Keeps a function of some joint angles within a range, as strictly as a joint limit.

    Attributes:
        angles: The n angles that it reads.
        function: From those angles (F, n), in radians, to the value (F,) and its derivative (F, n).
        low, high: The range of the value; equal for an equation.
        from_source: Measure the angles from the source pose instead of from rest, so that one joint follows
            another's correction and leaves the animation alone.
    """

    angles: Sequence[Angle]
    function: Differentiable
    low: float = 0.0
    high: float = 0.0
    from_source: bool = False

    def __post_init__(self) -> None:
        if not self.angles or any(axis not in ("X", "Y", "Z") for _, axis in self.angles):
            raise SkeletonError(f'The relation of {_listed(self.bones)} needs angles such as ("knee", "X").')
        if not self.low <= self.high:
            raise SkeletonError(f"The relation of {_listed(self.bones)} must have its minimum below its maximum.")

    @classmethod
    def linear(
        cls, factors: Mapping[Angle, float], low: float = 0.0, high: float = 0.0, from_source: bool = False
    ) -> "Relation":
        """Keeps the sum of each angle times its factor within a range."""
        row = np.array(list(factors.values()), float)
        if not np.isfinite(row).all():
            raise SkeletonError(f"The relation of {_listed([bone for bone, _ in factors])} needs finite factors.")
        return cls(tuple(factors), lambda at: (at @ row, np.broadcast_to(row, at.shape)), low, high, from_source)

    def evaluate(self, angles: Floats, source: Floats) -> tuple[Floats, Floats]:
        """The value and its derivative at angles (F, n) from rest, given those of the source pose."""
        return self.function(angles - source if self.from_source else angles)

    @property
    def bones(self) -> tuple[str, ...]:
        """The coupled bones."""
        return tuple(dict.fromkeys(bone for bone, _ in self.angles))


def _listed(bones: Sequence[str]) -> str:
    return ", ".join(f'"{bone}"' for bone in bones) or "no bone"
