"""Convex obstacles, as the planes that bound them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, cross, norm
from ..errors import SolverError
from ..goals.hull import DIRECTIONS

BOX_PLANES = 6
_FACES = 64
PLANES = BOX_PLANES + _FACES + len(DIRECTIONS)


@dataclass(frozen=True, eq=False)
class Obstacle:
    """The convex hull of some points, which may move. Give a concave shape as several.

    Attributes:
        points: (V, 3), in its own space. They may be flat, as a wall is.
        matrices: Its world matrix (4, 4), or one for each frame (F, 4, 4).
        name: For messages.

    Raises:
        SolverError: An array has the wrong shape or is not finite, or the scale is zero on some frames only.
    """

    points: ArrayLike
    matrices: ArrayLike = field(default_factory=lambda: np.eye(4))
    name: str = "Obstacle"

    def __post_init__(self) -> None:
        points, matrices = np.asarray(self.points, float), np.asarray(self.matrices, float)
        if points.shape[1:] != (3,) or not points.size or not np.isfinite(points).all():
            raise SolverError(f'The points of obstacle "{self.name}" must be finite numbers of shape (V, 3).')
        if matrices.shape[-2:] != (4, 4) or not matrices.size or not np.isfinite(matrices).all():
            raise SolverError(f'The matrices of obstacle "{self.name}" must be finite numbers of shape (F, 4, 4).')
        if len(self._matrices) > 1 and not np.linalg.det(self._matrices).all():
            raise SolverError(f'Obstacle "{self.name}" moves and is scaled to zero. Give it some scale on every axis.')

    @cached_property
    def planes(self) -> Floats:
        """(`PLANES`, 4), on the first frame. The distance of a point p is at least the largest `planes @ (p, 1)`.

        The bounding box comes first. The largest faces follow, and then planes that bevel the edges and corners.
        """
        first = self._matrices[0]
        points = np.asarray(self.points, float) @ first[:3, :3].T + first[:3, 3]
        normals = np.vstack([np.eye(3), -np.eye(3), np.resize(_largest_faces(points), (_FACES, 3)), DIRECTIONS])
        return np.column_stack([normals, [-(points @ normal).max() for normal in normals]])

    @cached_property
    def pullbacks(self) -> Floats:
        """(F, 4, 4), from a world point on each frame to the space of `planes`, with F = 1 at rest.

        Each is multiplied by the obstacle's least growth since the first frame, which keeps distances in world units.
        """
        if len(self._matrices) == 1:
            return np.eye(4)[None]
        inverses = self._matrices[0] @ np.linalg.inv(self._matrices)
        pullbacks: Floats = inverses / np.linalg.norm(inverses[:, :3, :3], 2, (1, 2))[:, None, None]
        return pullbacks

    @cached_property
    def _matrices(self) -> Floats:
        matrices = np.asarray(self.matrices, float).reshape(-1, 4, 4)
        return matrices[:1] if (matrices == matrices[0]).all() else matrices


def loose_parts(vertices: Floats, triangles: Ints) -> list[Floats]:
    """The vertices of each connected part of a mesh. Vertices that coincide, as along a seam, count as one."""
    points, merged = np.unique(vertices, axis=0, return_inverse=True)
    corners = merged.ravel()[triangles]
    edges = corners.ravel(), np.roll(corners, 1, 1).ravel()
    graph = scipy.sparse.coo_matrix((np.ones(corners.size), edges), (len(points), len(points)))
    used = np.unique(corners)
    part_of = scipy.sparse.csgraph.connected_components(graph, directed=False)[1][used]
    order = np.argsort(part_of, kind="stable")
    return np.split(points[used[order]], np.flatnonzero(np.diff(part_of[order])) + 1)


def _largest_faces(points: Floats) -> Floats:
    """The outward normals (n, 3) of the hull's faces, the largest first. A flat hull is thickened to have some."""
    spread = points - points.mean(0)
    axes = np.linalg.eigh(spread.T @ spread)[1].T
    extents = np.ptp(spread @ axes.T, axis=0)
    thickness = 1e-4 * (extents.max() or 1.0)
    for axis in axes[extents < thickness]:
        spread = np.concatenate([spread - thickness * axis, spread + thickness * axis])
    hull = scipy.spatial.ConvexHull(spread)
    a, b, c = spread[hull.simplices.T]
    normals = hull.equations[:, :3]
    _, firsts, face_of = np.unique(normals.round(4) + 0.0, axis=0, return_index=True, return_inverse=True)
    largest: Floats = normals[firsts[np.argsort(-np.bincount(face_of.ravel(), norm(cross(b - a, c - a))))]]
    return largest
