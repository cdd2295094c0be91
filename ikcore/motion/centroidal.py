"""Centroidal dynamics: the wrench that a motion needs from the ground, and the wrenches that its supports can give.

Z is up. Lengths are in heights of the figure, forces in its weight, and torques in their product.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..anatomy.body import ARM, Body
from ..arrays import TINY, UP, Flags, Floats, affine, cross, norm, runs, transposed, unit
from ..figure import rotations
from ..figure.masses import Masses
from ..figure.skeleton import Skeleton

PERSON_SECONDS = 0.428
"""sqrt(height / g) for a person, to whose size times refer."""
SIDES = 12
"""Of the polygons that stand for the area of support and for the friction cone."""
_PROP = 0.07  # a joint this near to the ground may bear the body
_LEANING, _LEANING_SECONDS = 0.1, 0.7  # a body that is this far off its feet for so long rests on something


@dataclass(frozen=True, eq=False)
class Momenta:
    """The centre of mass and the angular momentum of a motion, by finite differences between its T samples.

    Attributes:
        world: (T, B, 4, 4), the bones' matrices in world units.
        masses: Of the bones.
        height: The figure's, in world units.
        step: The seconds between two samples.
        gravity: (3,), in world units per second squared.
    """

    world: Floats
    masses: Masses
    height: float
    step: float
    gravity: Floats

    @cached_property
    def centre(self) -> Floats:
        """The centre of mass (T, 3)."""
        return self.masses.centre_of_mass(self.world) / self.height

    @cached_property
    def centred(self) -> Floats:
        """The matrices (T, B, 4, 4) from each bone to world axes at the centre of mass."""
        return affine(np.tile(np.eye(3) / self.height, (len(self.world), 1, 1)), -self.centre)[:, None] @ self.world

    @cached_property
    def products(self) -> Floats:
        """Each bone's integral (T - 1, B, 4, 4) of r s' dm / m, for centred places r and s on consecutive samples."""
        return self.centred[:-1] @ (self.masses.moments / self.masses.total) @ transposed(self.centred[1:])

    @property
    def per_difference(self) -> float:
        """The force that a second difference of one height takes."""
        return self.height / (self.step**2 * float(norm(self.gravity)))

    def wrenches(self) -> Floats:
        """The force, and the torque about the centre of mass (T - 2, 6), that each inner sample needs."""
        force = self.per_difference * np.diff(self.centre, 2, axis=0) - unit(self.gravity)
        swept = -2 * rotations.unskew(self.products.sum(1)[:, :3, :3])
        return np.hstack([force, self.per_difference * np.diff(swept, axis=0)])


class SupportCone:
    """The contact wrench cone on each of T samples: no pull, no slip, and the centre of pressure within the supports.

    Supports at different levels are projected from the centre of mass on to the level of the lowest.

    Args:
        points: (T, P, 3), the corners of all that may bear.
        bearing: (T, P), those that do.
        centre: (T, 3), the centre of mass.
        friction: The Coulomb coefficient.
        margin: By how much the area of support is widened: one number, or (T,).

    Attributes:
        origin: (T, 3), the middle of that area.
        faces: (T, R, 6). A wrench about the origin can be given if its products with all are zero or less. The first
            `SIDES` are for tipping, the last two for twisting, and those between for forces.
    """

    def __init__(self, points: Floats, bearing: Flags, centre: Floats, friction: float, margin: float | Floats) -> None:
        bearing = bearing | ~bearing.any(1, keepdims=True)  # in the air the cone is not used
        level = np.where(bearing, points[..., 2], np.inf).min(1, keepdims=True)
        rays = points - centre[:, None]
        stretch = ((level - centre[:, 2:]) / np.minimum(rays[..., 2], -TINY)).clip(1, 2)
        flat, shares = centre[:, None, :2] + stretch[..., None] * rays[..., :2], bearing / bearing.sum(1, keepdims=True)
        middle = np.einsum("tp,tpk->tk", shares, flat)
        self.origin, arms = np.hstack([middle, level]), (flat - middle[:, None]) * bearing[..., None]
        # The sides start from the area's long axis, so that they lie along the line between two feet.
        long_axis = np.angle(((arms[..., 0] + 1j * arms[..., 1]) ** 2).sum(1)) / 2
        angles = long_axis[:, None] + 2 * np.pi * np.arange(SIDES) / SIDES
        outward = np.stack([np.cos(angles), np.sin(angles), 0 * angles], -1)
        extents = (outward[..., :2] @ transposed(arms)).max(2, keepdims=True) + np.reshape(margin, (-1, 1, 1))
        tipping = np.concatenate([-extents * UP, cross(outward, UP)], 2)
        slipping = np.concatenate([outward - friction * UP, 0 * outward], 2)
        twisting = np.zeros((len(points), 2, 6))
        twisting[..., 2], twisting[..., 5] = -friction * extents.max(1), (1, -1)
        self.faces = np.concatenate([tipping, slipping, twisting], 1)

    def about(self, centre: Floats) -> Floats:
        """The faces (T, R, 6) for wrenches whose torque is taken about `centre` (T, 3)."""
        torques = self.faces[..., 3:]
        return np.concatenate([self.faces[..., :3] + cross(torques, (centre - self.origin)[:, None]), torques], 2)

    def outside(self, centre: Floats) -> Floats:
        """How far (T,) a plumb line from `centre` (T, 3) falls outside the area of support; negative inside it."""
        distances: Floats = self.about(centre)[:, :SIDES, 2].max(1)
        return distances

    def leaning(self, centre: Floats, standing: Flags, frame_rate: float) -> Flags:
        """Where (T,) a `standing` body must rest on something else, such as a seat or a wall, or else would fall."""
        outside = self.outside(centre) * standing
        leaning = np.zeros(len(centre), bool)
        for first, last in runs(outside > 0):
            far = runs(outside[first : last + 1] > _LEANING)
            leaning[first : last + 1] = any(end + 1 - start >= _LEANING_SECONDS * frame_rate for start, end in far)
        return leaning


def propped(skeleton: Skeleton, body: Body, world: Floats, ground: Floats, height: float) -> Flags:
    """The frames (F,) on which the trunk, head, an elbow, a hand or a knee is at the world height `ground` (F,)."""
    ends = [limb.end for limb in body.limbs if limb.kind == ARM]
    names = [body.pelvis, body.head, *ends, *(name for limb in body.limbs for name in (limb.upper, limb.lower))]
    joints = [skeleton.index(name) for name in names if name]
    levels = world[:, joints, 2, 3] - ground[:, None]
    low: Flags = (levels < _PROP * height).max(1)
    return low
