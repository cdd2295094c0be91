"""Ground made of meshes, which may move. Z is up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import TINY, UP, Flags, Floats, Ints, apply, norm, transformed, transposed, unit
from ..errors import SolverError
from .triangles import TriangleGrid

REACH = 0.3
"""The `reach` that suits a figure, as a share of its height: a little over its knee."""
_STEEPEST = np.cos(np.radians(50))  # a steeper face is a wall, and has no normal to stand along
_SUNK = 0.2  # of the reach: a raised point that is further under a face has not sunk into it
_POINTS_AT_ONCE = 2048
_AT_REST = 1e-6  # the round-off of a matrix in single precision

_Hits = tuple[Ints, Floats, Floats, Ints]


class Mesh(NamedTuple):
    """A rigid part of a `Terrain`.

    Attributes:
        vertices: (V, 3), in its own space.
        triangles: (T, 3), indices of vertices, wound either way.
        matrices: Its world matrix (4, 4), or one for each frame (F, 4, 4).
    """

    vertices: ArrayLike
    triangles: ArrayLike
    matrices: ArrayLike = np.eye(4)


class Probe(NamedTuple):
    """The ground under some points (...): its world Z (...), its normals (..., 3), and which part (...) it is."""

    levels: Floats
    normals: Floats
    parts: Ints


class Terrain:
    """A `Surface` made of meshes. Beyond their outline it goes on level.

    Args:
        meshes: One or more.
        reach: The ground of a point is the highest face that is at most this far above it, or else the lowest. A
            higher face is a ceiling or a bridge. About a third of the figure's height suits.

    Attributes:
        motions: (parts, F, 4, 4), each part's motion since the first frame. All meshes that stand still are one part.
            F is 1 if nothing moves.

    Raises:
        SolverError: There is no triangle, an index is out of range, or a value is not a number.
    """

    def __init__(self, meshes: Sequence[Mesh], reach: float) -> None:
        placed = [_placed(mesh) for mesh in meshes if np.size(mesh.triangles)]
        if not placed:
            raise SolverError("The ground has no faces. Give it some.")
        frames = max(len(motion) for *_, motion in placed)
        if any(len(motion) not in (1, frames) for *_, motion in placed):
            raise SolverError(f"Each mesh of the ground must have one matrix, or {frames} like the others.")
        parts = [each for each in placed if len(each[2]) > 1]
        if still := [each for each in placed if len(each[2]) == 1]:
            starts = np.cumsum([0, *(len(each[0]) for each in still[:-1])]).tolist()
            triangles = np.concatenate([each[1] + start for each, start in zip(still, starts, strict=True)])
            parts.insert(0, (np.concatenate([each[0] for each in still]), triangles, np.eye(4)[None]))
        self.reach = reach
        self._grids = [TriangleGrid(vertices, triangles) for vertices, triangles, _ in parts]
        self.motions: Floats = np.array([np.broadcast_to(motion, (frames, 4, 4)) for *_, motion in parts])
        self._inverses = np.linalg.inv(self.motions)

    @property
    def moves(self) -> bool:
        """Whether any part moves."""
        return self.motions.shape[1] > 1

    def under(self, points: Floats, frames: Ints | None = None) -> tuple[Floats, Floats]:
        """See `Surface`. A height is measured along the normal. The points may be those of some `frames` only.

        The points of a frame are one body. What is out of reach of the lowest, and clear above another, is a ceiling.
        """
        probes, heights = points.copy(), points[..., 2]
        lowest = heights.min(1, keepdims=True, initial=np.inf)
        probes[..., 2] = np.maximum(heights - (1 - _SUNK) * self.reach, lowest)
        levels, normals, _ = self.probe(probes, (np.arange(len(points)) if frames is None else frames)[:, None])
        return (points[..., 2] - levels) * normals[..., 2], normals

    def velocities(self, points: Floats) -> Floats:
        """How far (F - 1, P, 3) the ground under world points (F, P, 3) moves from each frame to the next."""
        if not self.moves:
            return np.zeros_like(points[1:])
        rows = np.arange(len(points) - 1)[:, None]
        parts = self.probe(points[:-1], rows).parts
        return transformed(self.motion(parts, rows, rows + 1), points[:-1]) - points[:-1]

    def motion(self, parts: Ints | int, start: Ints | int, end: Ints | int) -> Floats:
        """The motions (..., 4, 4) of parts from one frame to another. Before and after the clip, they stand still."""
        last = self.motions.shape[1] - 1
        motion: Floats = self.motions[parts, np.clip(end, 0, last)] @ self._inverses[parts, np.clip(start, 0, last)]
        return motion

    def probe(self, points: Floats, frames: Ints | int = 0) -> Probe:
        """The ground under world points (..., 3), each on one of `frames`, which broadcast to (...)."""
        shape, flat = points.shape[:-1], points.reshape(-1, 3)
        rows = np.broadcast_to(frames, shape).ravel().clip(0, self.motions.shape[1] - 1)
        levels, normals, parts = np.empty(len(flat)), np.empty(flat.shape), np.empty(len(flat), int)
        for start in range(0, len(flat), _POINTS_AT_ONCE):
            some = slice(start, start + _POINTS_AT_ONCE)
            levels[some], normals[some], parts[some] = self._probe(flat[some], rows[some])
        return Probe(levels.reshape(shape), normals.reshape(points.shape), parts.reshape(shape))

    def crossed(self, starts: Floats, ends: Floats, frames: Ints) -> Flags:
        """Whether (N,) each segment between two world points (N, 3) passes through a face, on its frame (N,)."""
        inverses = self._inverses[:, frames.clip(0, self.motions.shape[1] - 1)]
        parts = zip(self._grids, inverses, strict=True)
        return np.logical_or.reduce(
            [grid.crossed(transformed(back, starts), transformed(back, ends)) for grid, back in parts]
        )

    def _probe(self, points: Floats, rows: Ints) -> Probe:
        hits = [self._hits(part, points, rows) for part in range(len(self._grids))]
        beside = np.setdiff1d(np.arange(len(points)), np.concatenate([hit[0] for hit in hits]))
        if beside.size:
            hits += self._hits_beside(points, rows, beside)
        which, levels, normals, parts = map(np.concatenate, zip(*hits, strict=True))
        above = levels - points[which, 2] - self.reach
        order = np.lexsort((np.abs(above), above > 0, which))
        best = order[np.searchsorted(which[order], np.arange(len(points)))]
        return Probe(levels[best], np.where(normals[best, 2:] < _STEEPEST, UP, normals[best]), parts[best])

    def _hits(self, part: int, points: Floats, rows: Ints) -> _Hits:
        """Each face of a part over or under a point: the point's index, the Z, the normal and the part."""
        back = self._inverses[part, rows]
        local = transformed(back, points)
        which, levels, normals = self._grids[part].columns(local)
        rises, normals = (levels - local[which, 2]) * normals[:, 2], apply(transposed(back[which, :3, :3]), normals)
        levels = points[which, 2] + rises / (normals[:, 2] + TINY)
        return which, levels, unit(normals) * np.sign(normals[:, 2:]), np.full(len(which), part)

    def _hits_beside(self, points: Floats, rows: Ints, beside: Ints) -> list[_Hits]:
        """The hits of the points `beside` every part, taken at the nearest point of any outline."""
        points, rows = points[beside], rows[beside]
        parts = zip(self._grids, self.motions[:, rows], self._inverses[:, rows], strict=True)
        edges = np.array(
            [transformed(forth, grid.nearest_on_outline(transformed(back, points))) for grid, forth, back in parts]
        )
        nearest = norm((edges - points)[..., :2]).argmin(0)
        edge = edges[nearest, np.arange(len(points))]
        hits: list[_Hits] = [(np.arange(len(points)), edge[:, 2], edge, nearest)]
        hits += [self._hits(part, edge, rows) for part in range(len(self._grids))]
        return [(beside[which], levels, np.tile(UP, (len(which), 1)), part) for which, levels, _, part in hits]


def _placed(mesh: Mesh) -> tuple[Floats, Ints, Floats]:
    """A mesh's world vertices on the first frame, its triangles, and its motion (F, 4, 4), with F = 1 at rest."""
    vertices, triangles = np.asarray(mesh.vertices, float).reshape(-1, 3), np.asarray(mesh.triangles).reshape(-1, 3)
    matrices = np.asarray(mesh.matrices, float).reshape(-1, 4, 4)
    if not (np.isfinite(vertices).all() and np.isfinite(matrices).all()):
        raise SolverError("A vertex or the transform of the ground is not a number. Correct it.")
    if triangles.min() < 0 or triangles.max() >= len(vertices):
        raise SolverError(f"A triangle of the ground names a vertex that it lacks. Give 0 to {len(vertices) - 1}.")
    first = matrices[0]
    rests = np.abs(matrices - first).max() <= _AT_REST * np.abs(first).max()
    flattened = (np.linalg.det(matrices) == 0).any()  # such as a plane scaled to zero along its normal
    if flattened and not rests:
        raise SolverError("A moving part of the ground is scaled to zero. Give it a scale above zero on every axis.")
    motion = np.eye(4)[None] if rests else matrices @ np.linalg.inv(first)
    return vertices @ first[:3, :3].T + first[:3, 3], triangles, motion
