"""Queries on a triangle mesh: vertical rays, crossing segments, and the nearest point of its outline. Z is up."""

from functools import cached_property

import numpy as np
import scipy

from ..arrays import TINY, Flags, Floats, Ints, cross, dot, norm, ranges, unit

_BITS = 20  # of a grid coordinate
_FINEST = 6  # the level of the smallest cells
_ON_EDGE = 1e-7  # in barycentric coordinates
_AXIS_SAMPLES, _OUTLINE_SAMPLES, _NEAREST_EDGES = 2000, 20_000, 4


class TriangleGrid:
    """A hierarchical grid over the plan view of a mesh, with vertices (V, 3) and triangles (T, 3).

    Each triangle is filed once, in the level whose cells are just wider and longer than it is. So building the grid is
    one sort, and a query reads a few cells of each level however large or uneven the mesh is.
    """

    def __init__(self, vertices: Floats, triangles: Ints) -> None:
        self._vertices, self._corners = vertices, np.ascontiguousarray(triangles.T, np.intp)
        self._axes = _main_axes(vertices[triangles[:: len(triangles) // _AXIS_SAMPLES + 1]])
        plan = self._axes @ vertices[:, :2].T
        self._origin = plan.min(1, keepdims=True)
        self._scale = (2**_BITS - 1) / max(float(np.ptp(plan, axis=1).max()), TINY)
        grid = ((plan - self._origin) * self._scale).astype(np.int32)
        a, b, c = (grid.take(corner, 1) for corner in self._corners)
        self._low, self._high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        levels = np.frexp((self._high - self._low).astype(np.float32))[1].clip(_FINEST)
        self._levels = np.array(divmod(np.flatnonzero(np.bincount(levels[0] << 5 | levels[1])), 32))
        keys = _key(levels, *(self._low >> levels))
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def columns(self, points: Floats) -> tuple[Ints, Floats, Floats]:
        """Every hit of the vertical lines through points (N, 3): its point (H,), its Z (H,) and its normal (H, 3).

        The normals point up, whichever way the faces are wound.
        """
        which, triangles = self._near(points, points)
        a, b, c = self._vertices[self._corners[:, triangles]] - points[which]
        areas = np.array([_area(b, c), _area(c, a), _area(a, b)])
        whole = areas.sum(0)
        weights = areas / np.where(whole == 0, np.nan, whole)
        hit = (weights > -_ON_EDGE).all(0)
        levels = (weights * [a[:, 2], b[:, 2], c[:, 2]]).sum(0) + points[which, 2]
        return which[hit], levels[hit], unit(cross((b - a)[hit], (c - a)[hit])) * np.sign(whole[hit, None])

    def crossed(self, starts: Floats, ends: Floats) -> Flags:
        """Whether (N,) each segment between two points (N, 3) passes through a triangle."""
        which, triangles = self._near(starts, ends)
        a, b, c = self._vertices[self._corners[:, triangles]] - starts[which]
        way, normals = (ends - starts)[which], cross(b - a, c - a)
        sides = np.array([dot(cross(*pair), way) for pair in ((a, b), (b, c), (c, a))])
        within = (sides >= 0).all(0) | (sides <= 0).all(0)
        return np.isin(np.arange(len(starts)), which[within & (dot(a, normals) * dot(a - way, normals) < 0)])

    def nearest_on_outline(self, points: Floats) -> Floats:
        """The points (N, 3) of the mesh that are nearest, in the plan view, to points (N, 3) beside it."""
        ends, tree, edges = self._outline
        start, end = ends[:, edges[tree.query(points[:, :2], _NEAREST_EDGES)[1]]]
        way, away = (end - start)[..., :2], (points[:, None] - start)[..., :2]
        shares = (dot(away, way) / (dot(way, way) + TINY)).clip(0, 1)[..., None]
        nearest: Floats = (start + shares * (end - start))[np.arange(len(points)), norm(away - shares * way).argmin(1)]
        return nearest

    @cached_property
    def _outline(self) -> tuple[Floats, "scipy.spatial.KDTree", Ints]:
        """The ends (2, E, 3) of some edges that include the outline, a tree of points along them, and each one's edge.

        Round an inner vertex, the anticlockwise edges that leave it cancel those that arrive.
        """
        corners, count = self._corners, len(self._vertices)
        x, y = ((each - each[0]).astype(np.float32).take(corners) for each in self._vertices.T[:2])
        turn = np.sign((x[1] - x[0]) * (y[2] - y[0]) - (y[1] - y[0]) * (x[2] - x[0]))
        balance = np.sum(
            [np.bincount(corners[n], turn * (corners[n - 2] - corners[n - 1]), count) for n in range(3)], 0
        )
        on = ((balance != 0) | (not balance.any())).take(corners)
        ends = self._vertices[np.concatenate([corners[:, on[n] & on[n - 1]][[n, n - 1]] for n in range(3)], 1)]
        lengths = norm((ends[1] - ends[0])[:, :2])
        counts = (lengths * _OUTLINE_SAMPLES / (lengths.sum() + TINY)).astype(int) + 1 + (len(lengths) < _NEAREST_EDGES)
        edges, places = ranges(0 * counts, counts)
        samples = ends[0, edges] + ((places + 0.5) / counts[edges])[:, None] * (ends[1, edges] - ends[0, edges])
        return ends, scipy.spatial.KDTree(samples[:, :2]), edges

    def _near(self, starts: Floats, ends: Floats) -> tuple[Ints, Ints]:
        """The pairs of a segment and a triangle whose bounding boxes overlap in the plan view."""
        grid = np.array([(self._axes @ each[:, :2].T - self._origin) * self._scale for each in (starts, ends)])
        low, high = (each.clip(0, 2**_BITS - 1).astype(np.int64) for each in (grid.min(0) - 1, grid.max(0) + 1))
        which = np.arange(len(starts)).repeat(self._levels.shape[1])
        levels = np.tile(self._levels, len(starts))
        first, last = ((low[:, which] >> levels) - 1).clip(0), high[:, which] >> levels
        query, column = ranges(first[0], last[0] + 1)
        bounds = [_key(levels[:, query], column, row[query]) for row in (first[1], last[1] + 1)]
        strip, places = ranges(*np.searchsorted(self._keys, bounds))
        which, triangles = which[query[strip]], self._order[places]
        overlap = ((self._low[:, triangles] <= high[:, which]) & (self._high[:, triangles] >= low[:, which])).all(0)
        return which[overlap], triangles[overlap]


def _main_axes(corners: Floats) -> Floats:
    """The horizontal axes (2, 2) along which triangles (n, 3, 3) mostly lie, so that long thin ones get tight boxes."""
    edges = (corners - corners[:, [1, 2, 0]]) @ np.array([1, 1j, 0])
    angle = np.angle((edges**4 / (np.abs(edges) ** 2 + TINY)).sum()) / 4
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _key(levels: Ints, column: Ints, row: Ints) -> Ints:
    """One number for a cell, in the order of its level (2, n), its column and its row."""
    return (levels[0] << 5 | levels[1]).astype(np.int64) << 2 * _BITS | column.astype(np.int64) << _BITS | row


def _area(a: Floats, b: Floats) -> Floats:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
