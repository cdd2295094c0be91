"""Convex bodies, as the half-spaces that bound them."""

from functools import cached_property

import numpy as np
import scipy

from ..arrays import Floats, norm

_DIRECTION_COUNT = 128  # directions in which a hull's corners are bevelled, and in which a detour may lead


def _even_directions(count: int) -> Floats:
    """A Fibonacci spiral over the sphere."""
    height, turn = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height], 1)


DIRECTIONS = _even_directions(_DIRECTION_COUNT)


def face_normals(points: Floats) -> Floats:
    """The distinct outward normals (P, D) of the convex hull of points (V, D), which must not be flat."""
    normals = scipy.spatial.ConvexHull(points - points.mean(0)).equations[:, :-1]
    return normals[np.unique(normals.round(6) + 0.0, axis=0, return_index=True)[1]]


class Hull:
    """The convex hull of points (V, 3), grown by a margin. A flat one needs a margin.

    Attributes:
        normals, heights: (P, 3) and (P,). A point p is inside where `normals @ p < heights` throughout.
    """

    def __init__(self, points: Floats, margin: float) -> None:
        self._centre, self._margin = points.mean(0), margin
        if self.is_flat(points):  # thickened to get face normals; the heights still come from the points
            points_around = (points[:, None] + 1e-3 * margin * np.vstack([np.eye(3), -np.eye(3)])).reshape(-1, 3)
            self._points, faces = points, face_normals(points_around)
        else:
            self._points = points[scipy.spatial.ConvexHull(points - self._centre).vertices]
            faces = face_normals(self._points)
        self.normals = np.vstack([faces, DIRECTIONS])
        self.heights = _heights(self._points, self.normals) + margin

    @staticmethod
    def is_flat(points: Floats) -> bool:
        """Whether points (V, 3) are coplanar, and so enclose no volume."""
        spread = points - points.mean(0)
        return bool(np.linalg.matrix_rank(spread, 1e-6 * norm(spread.ravel())) < 3)

    def heights_along(self, directions: Floats) -> Floats:
        """The support function (n,) of the hull with its margin, in unit directions (n, 3)."""
        return _heights(self._corners, directions)

    @cached_property
    def _corners(self) -> Floats:
        if not self._margin:
            return self._points
        halves = np.column_stack([self.normals, self.normals @ self._centre - self.heights])
        corners: Floats = scipy.spatial.HalfspaceIntersection(halves, np.zeros(3), qhull_options="QJ").intersections
        return corners + self._centre


def _heights(points: Floats, directions: Floats) -> Floats:
    batches = np.array_split(directions, len(directions) * len(points) // 2**22 + 1)  # bounds the memory
    return np.concatenate([(batch @ points.T).max(1) for batch in batches])
