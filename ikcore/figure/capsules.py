"""Tapered capsules that bones carry: a body's shape, for collision."""

from dataclasses import dataclass

import numpy as np

from ..arrays import TINY, Floats, Ints, apply, dot, norm
from .skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Capsules:
    """C tapered capsules. Each is the convex hull of two spheres, and is a sphere if they coincide.

    Attributes:
        bones: The name of the bone that carries each.
        ends: (C, 2, 3), the spheres' centres in that bone's frame.
        radii: (C, 2), in the skeleton's units.
    """

    bones: tuple[str, ...]
    ends: Floats
    radii: Floats

    def __len__(self) -> int:
        return len(self.bones)

    def indices(self, skeleton: Skeleton) -> Ints:
        """Each capsule's bone (C,) in a skeleton. Raises a `SkeletonError` if it lacks one."""
        return np.array([skeleton.index(bone) for bone in self.bones], int)

    def placed(self, matrices: Floats) -> tuple[Floats, Floats]:
        """The ends (..., C, 2, 3) and radii (..., C, 2), given the matrix (..., C, 4, 4) of each capsule's bone.

        A radius grows with its bone's mean scale.
        """
        linear = matrices[..., :3, :3]
        ends = apply(linear[..., None, :, :], self.ends) + matrices[..., None, :3, 3]
        return ends, self.radii * np.cbrt(np.abs(np.linalg.det(linear)))[..., None]


def nearest_spheres(points: Floats, ends: Floats, radii: Floats) -> tuple[Floats, Floats, Floats]:
    """Signed distances from points (N, 3) to capsules with `ends` (C, 2, 3) and `radii` (C, 2).

    The distance is the least of |p - c(t)| - r(t) for t in [0, 1], where c and r run linearly from end to end.

    Returns:
        The distances (N, C), negative inside; the t (N, C) that gives each; and the offsets p - c(t), (N, C, 3).
    """
    axes, offsets = ends[:, 1] - ends[:, 0], points[:, None] - ends[:, 0]
    lengths, growth = norm(axes) + TINY, radii[:, 1] - radii[:, 0]
    along = dot(offsets, axes) / lengths
    aside = np.sqrt(np.maximum(dot(offsets, offsets) - along**2, 0))
    slope = growth / np.sqrt(np.maximum(lengths**2 - growth**2, TINY))
    shares = np.where(np.abs(growth) < lengths, ((along + aside * slope) / lengths).clip(0, 1), growth > 0)
    offsets = offsets - shares[..., None] * axes
    return norm(offsets) - radii[:, 0] - shares * growth, shares, offsets
