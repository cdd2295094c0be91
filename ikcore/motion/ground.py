"""The ground: the height and the normal under a point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Floats, cross, dot, unit
from .contacts import Spot


class Surface(Protocol):
    """A ground of any shape, which may move."""

    def under(self, points: Floats) -> tuple[Floats, Floats]:
        """For world points (F, P, 3), their heights (F, P) over the ground and its unit normals (F, P, 3) there."""


@dataclass(frozen=True, eq=False)
class Plane:
    """The XY plane of the world matrices `matrices` (F, 4, 4), or of one matrix (1, 4, 4) for every frame."""

    matrices: Floats

    def under(self, points: Floats) -> tuple[Floats, Floats]:
        """See `Surface`."""
        normals = unit(cross(self.matrices[:, None, :3, 0], self.matrices[:, None, :3, 1]))
        return dot(points - self.matrices[:, None, :3, 3], normals), np.broadcast_to(normals, points.shape)


@dataclass(frozen=True, eq=False)
class Ground:
    """What contacts stand on.

    Attributes:
        velocity: (3,), how far it moves in a frame.
        floor: A `Surface`, or matrices (F, 4, 4) whose XY plane is one. Soles stay above it, and planted ones on it.
        soles: The spots that stand on the floor, each at its `clearance`.
    """

    velocity: Sequence[float] | Floats = (0.0, 0.0, 0.0)
    floor: Floats | Surface | None = None
    soles: Sequence[Spot] = ()

    @property
    def surface(self) -> Surface | None:
        """The floor as a `Surface`, if there is one."""
        if self.floor is None or hasattr(self.floor, "under"):
            return self.floor
        return Plane(np.asarray(self.floor))
