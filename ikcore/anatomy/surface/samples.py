"""Points on the skin of each part of a body, without the props and capes among its meshes."""

import numpy as np
import scipy

from ...arrays import Flags, Floats, Ints, cross, norm, unit
from ...figure.capsules import nearest_spheres
from ...figure.skin import Skin
from ..shape import NONE
from .parts import Part

_SAMPLES = 12_000
_MOST_VERTICES = 20_000  # of a denser mesh, so many are used
_WELD = 1e-4  # of the height; importers split a mesh along its seams
_WORN = 0.025  # of the height; a loose piece that lies this close to the body is clothing or hair
_LAYERS = 2  # of pieces that are worn on one another, as the joints of a doll's finger are
_STRAY = 1.8  # times the median distance of a limb's skin from its bone
_SURROUNDS = 0.75  # of the most directions that any piece covers


def sample_triangles(corners: Floats, count: int) -> tuple[Ints, Floats]:
    """Evenly spread points on triangles (T, 3, 3): each one's triangle (N,) and barycentric coordinates (N, 3)."""
    areas = np.cumsum(norm(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])))
    steps = np.arange(count) + 0.5
    shares = steps[:, None] * (0.7548776662, 0.5698402910) % 1  # Roberts' low-discrepancy sequence
    shares = np.where(shares.sum(1, keepdims=True) > 1, 1 - shares, shares)
    return np.searchsorted(areas, steps * areas[-1] / count), np.column_stack([shares, 1 - shares.sum(1)])


def skin_of_parts(skin: Skin, vertices: Floats, parts: list[Part], owners: Ints, height: float) -> list[Floats]:
    """Points (N, 3) on each part's skin: vertices, and points between them, since a game mesh has few.

    Args:
        skin: The meshes.
        vertices: (V, 3), its vertices in the standing pose.
        parts: The body's parts.
        owners: (B,), each bone's part, or `NONE`.
        height: The body's height.
    """
    triangles, shares = sample_triangles(vertices[skin.triangles], _SAMPLES)
    used = np.unique(skin.triangles)
    used = used[:: 1 + len(used) // _MOST_VERTICES]
    corners = np.concatenate([skin.triangles[triangles], np.repeat(used[:, None], 3, 1)])
    shares = np.concatenate([shares, np.full((len(used), 3), 1 / 3)])[..., None]
    points, columns = (shares * vertices[corners]).sum(1), len(parts) + 1
    cells = np.arange(len(points))[:, None, None] * columns + owners[skin.bones[corners]] + 1
    weights = np.bincount(cells.ravel(), (shares * skin.weights[corners]).ravel(), len(points) * columns)
    part_of = weights.reshape(-1, columns).argmax(1) - 1
    pieces = _pieces(vertices, skin.triangles, _WELD * height)[corners[:, 0]]
    kept = _is_body(points, part_of, pieces, parts, _WORN * height)
    points, part_of = points[kept], _without_strays(points[kept], part_of[kept], parts)
    return [points[part_of == index] for index in range(len(parts))]


def _without_strays(points: Floats, part_of: Ints, parts: list[Part]) -> Ints:
    """Gives the trunk the skin of the flank that an upper arm or a thigh pulls at, which is far from that bone."""
    gaps = nearest_spheres(points, np.array([part.line for part in parts]), np.zeros((len(parts), 2)))[0]
    trunk = np.flatnonzero([part.kind == "trunk" for part in parts])
    for index, part in enumerate(parts):
        if part.kind == "upper" and len(trunk) and (own := part_of == index).any():
            is_stray = own & (gaps[:, index] > _STRAY * np.median(gaps[own, index]))
            part_of = np.where(is_stray, trunk[gaps[:, trunk].argmin(1)], part_of)
    return part_of


def _pieces(vertices: Floats, triangles: Ints, weld: float) -> Ints:
    """The connected component (V,) of each vertex."""
    welded = np.unique((vertices / weld).round().astype(np.int64), axis=0, return_inverse=True)[1].ravel()
    starts, stops = welded[triangles[:, :2]].ravel(), welded[triangles[:, 1:]].ravel()
    edges = scipy.sparse.coo_array((np.ones(len(starts)), (starts, stops)), (len(vertices), len(vertices)))
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1][welded]


def _is_body(points: Floats, part_of: Ints, pieces: Ints, parts: list[Part], worn: float) -> Flags:
    """Which points lie on the pieces that surround the bones, or on pieces that are worn close to those."""
    count = pieces.max() + 1
    spans = np.bincount(np.unique(pieces * (len(parts) + 1) + part_of + 1) // (len(parts) + 1), minlength=count)
    is_main = np.zeros(count, bool)
    for index, part in enumerate(parts):
        own = np.bincount(pieces[part_of == index], minlength=count)
        if own.any():
            rows = np.flatnonzero(own[pieces])
            cells = (1.5 * unit(points[rows] - part.line.mean(0))).round().clip(-1, 1).astype(int) @ (9, 3, 1) + 13
            directions = np.bincount(np.unique(pieces[rows] * 27 + cells) // 27, minlength=count)
            around = np.flatnonzero(directions >= _SURROUNDS * directions.max())
            is_main[max(around, key=lambda piece: (spans[piece], directions[piece]))] = True
    for _ in range(_LAYERS):
        is_far, loose = np.zeros(len(points)), ~is_main[pieces]
        if loose.any() and not loose.all():
            gaps = scipy.spatial.KDTree(points[~loose]).query(points[loose], distance_upper_bound=worn)[0]
            is_far[loose] = gaps > worn
        is_main = np.bincount(pieces, is_far, count) <= 0.2 * np.bincount(pieces, minlength=count)
    return is_main[pieces] & (part_of != NONE)
