"""A skinned mesh as arrays, and linear blend skinning."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Flags, Floats, Ints, apply
from .skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Skin:
    """V vertices, each of which follows up to K bones.

    Attributes:
        vertices: (V, 3), at rest, in the skeleton's space.
        triangles: (T, 3), indices of vertices.
        bones: (V, K), indices of the skeleton's bones, the strongest first.
        weights: (V, K). Each row sums to 1.
    """

    vertices: Floats
    triangles: Ints
    bones: Ints
    weights: Floats

    def __len__(self) -> int:
        return len(self.vertices)

    def posed(self, skeleton: Skeleton, world: Floats) -> Floats:
        """The vertices (..., V, 3), given the bones' world matrices (..., B, 4, 4)."""
        moves = (world @ np.linalg.inv(skeleton.rest))[..., :3, :]
        points = np.column_stack([self.vertices, np.ones(len(self))])
        posed = np.zeros((*world.shape[:-3], len(self), 3))
        for bones, weights in zip(self.bones.T, self.weights.T, strict=True):
            posed += weights[:, None] * apply(moves[..., bones, :, :], points)
        return posed

    def only(self, kept: Flags) -> "Skin":
        """The vertices that are `kept` (V,), with the triangles between them."""
        triangles = (np.cumsum(kept) - 1)[self.triangles[kept[self.triangles].all(1)]]
        return Skin(self.vertices[kept], triangles, self.bones[kept], self.weights[kept])
