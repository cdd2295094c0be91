"""Voxelisation of a mesh."""

import numpy as np

from ..arrays import Flags, Floats, Ints

_CELLS = 60_000  # sets the resolution: the bounding box has up to eight times as many cells
_MOST_ALONG = 160  # cells along the longest side
_OFF_GRID = np.array([0.4871, 0.5137, 0.5029])  # so that no ray runs exactly along an edge of a regular mesh


def inside_points(vertices: Floats, triangles: Ints) -> tuple[Floats, float]:
    """The centres (N, 3) of the cells inside a mesh, and their width.

    Rays along each axis give a winding number, so overlapping shells count once. Two axes out of three must agree,
    which tolerates holes.
    """
    corners = vertices[triangles]
    if not len(corners) or not np.ptp(corners, axis=(0, 1)).all():
        return np.zeros((0, 3)), 0.0
    low, extent = corners.min((0, 1)), np.ptp(corners, axis=(0, 1))
    cell = float(max(extent.max() / _MOST_ALONG, (extent.prod() / _CELLS) ** (1 / 3) / 2))
    shape = np.ceil(extent / cell).astype(int) + 1
    corners = (corners - low) / cell - _OFF_GRID
    votes = np.zeros(shape, int)
    for axis in range(3):
        order = np.roll(np.arange(3), 2 - axis)
        votes += _inside_along_z(corners[..., order], shape[order]).transpose(np.argsort(order))
    return low + (np.argwhere(votes >= 2) + _OFF_GRID) * cell, cell


def _inside_along_z(corners: Floats, shape: Ints) -> Flags:
    first = np.ceil(corners.min(1)[:, :2]).astype(int)
    spans = np.floor(corners.max(1)[:, :2]).astype(int) - first + 1
    counts = spans.prod(1)
    triangle = np.repeat(np.arange(len(corners)), counts)
    within = np.arange(len(triangle)) - np.repeat(counts.cumsum() - counts, counts)
    rays = first[triangle] + np.column_stack(np.divmod(within, spans[triangle, 1]))
    x, y = np.moveaxis(corners[triangle, :, :2] - rays[:, None], -1, 0)
    areas = np.roll(x, -1, 1) * np.roll(y, -2, 1) - np.roll(y, -1, 1) * np.roll(x, -2, 1)
    hit = (areas > 0).all(1) | (areas < 0).all(1)
    areas, rays = areas[hit], rays[hit]
    depth = (areas * corners[triangle[hit], :, 2]).sum(1) / areas.sum(1)
    crossings = np.zeros(shape, int)
    np.add.at(crossings, (rays[:, 0], rays[:, 1], np.ceil(depth).astype(int)), np.sign(areas[:, 0]).astype(int))
    before = crossings.cumsum(2)
    return (before != 0) & (before != before[..., -1:])
