"""Signed distances of tapered capsules, with the points that are nearest.

A sphere is (x, y, z, radius). A capsule (..., 2, 4) is the union of the spheres on the line between its two ends, so a
distance is the least of a convex function over one share in [0, 1] for each capsule. By the envelope theorem, its
derivative is that of the two nearest spheres.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Floats, apply, cross, dot, norm

CUTS = 12
"""The most steps in the search along a capsule for its nearest point to a hull."""


class Contact(NamedTuple):
    """Where N pairs of shapes are nearest.

    Attributes:
        distance: (N,), negative if they overlap.
        normal: (N, 3), its derivative by the first shape's nearest point.
        shares: (N, 2), how far along each shape that point is.
    """

    distance: Floats
    normal: Floats
    shares: Floats


def between(capsules: Floats, shares: Floats) -> Floats:
    """The spheres (..., 4) at some shares (...) of capsules (..., 2, 4)."""
    return capsules[..., 0, :] + shares[..., None] * (capsules[..., 1, :] - capsules[..., 0, :])


def heights(planes: Floats, spheres: Floats) -> Floats:
    """The signed distances (...) of spheres (..., 4) from planes (..., 4)."""
    return dot(planes[..., :3], spheres[..., :3]) + planes[..., 3] - spheres[..., 3]


def nearest_share(capsules: Floats, points: Floats) -> Floats:
    """The share (...) of each capsule's sphere whose surface is nearest to a point (..., 3)."""
    way, offset = capsules[..., 1, :] - capsules[..., 0, :], points - capsules[..., 0, :3]
    square, growth, along = dot(way[..., :3], way[..., :3]) + TINY, way[..., 3], dot(offset, way[..., :3])
    aside = np.maximum(dot(offset, offset) * square - along**2, 0)
    shares = (along + growth * np.sqrt(aside / np.maximum(square - growth**2, TINY))) / square
    return np.where(growth**2 < square, shares.clip(0, 1), growth > 0)


def capsule_contacts(first: Floats, second: Floats) -> Contact:
    """The contacts of capsules (N, 2, 4) with capsules (N, 2, 4).

    As for line segments: the optimum on the two infinite cones is clamped, and each share is then made best in turn.
    """
    one, other, offset = first[:, 1] - first[:, 0], second[:, 1] - second[:, 0], (first - second)[:, 0, :3]
    u, v, du, dv = one[:, :3], other[:, :3], one[:, 3], other[:, 3]
    uu, uv, vv, across = dot(u, u), dot(u, v), dot(v, v), cross(u, v)
    area = dot(across, across) + TINY
    tilt = (vv * du**2 + 2 * uv * du * dv + uu * dv**2) / area  # the squared sine between the normal and `across`
    length = (np.abs(dot(offset, across)) / np.sqrt(area) + 1e-6 * norm(offset)) / np.sqrt(np.maximum(1 - tilt, 1e-24))
    s = ((uv * (dot(offset, v) + length * dv) - vv * (dot(offset, u) - length * du)) / area).clip(0, 1)
    t = nearest_share(second, between(first, s)[:, :3])
    there = between(second, t)
    s = nearest_share(first, there[:, :3])
    here = between(first, s)
    gap = (here - there)[:, :3]
    length = norm(gap)
    return Contact(length - here[:, 3] - there[:, 3], gap / (length[:, None] + TINY), np.stack([s, t], 1))


def hull_contacts(capsules: Floats, planes: Floats) -> Contact:
    """The contacts of capsules (N, 2, 4) with convex hulls, each given by its planes (N, K, 4).

    Along a capsule, the height over each plane is a line. The lowest point of their upper envelope is found by cutting
    planes: a falling line and a rising one are intersected, and the line that is highest there replaces one of them.
    """
    start, end = (apply(planes[..., :3], capsules[:, n, :3]) + planes[..., 3] - capsules[:, n, 3:] for n in range(2))
    rows, slopes = np.arange(len(capsules)), end - start
    left, right = start.argmax(1), end.argmax(1)
    at_start, at_end = slopes[rows, left] >= 0, slopes[rows, right] <= 0
    inside = ~(at_start | at_end)
    left = np.where(at_start | inside, left, right)
    right = np.where(inside, right, left)
    for cut in range(CUTS + 1):
        spread = slopes[rows, right] - slopes[rows, left] + TINY
        share = np.where(inside, (start[rows, left] - start[rows, right]) / spread, ~at_start)
        highest = (start + share[:, None] * slopes).argmax(1)
        is_new, falls = inside & (highest != left) & (highest != right), slopes[rows, highest] < 0
        if cut == CUTS or not is_new.any():
            break
        left, right = np.where(is_new & falls, highest, left), np.where(is_new & ~falls, highest, right)
    weight = (inside * slopes[rows, right] / spread)[:, None]
    normal = weight * planes[rows, left, :3] + (1 - weight) * planes[rows, right, :3]
    return Contact(start[rows, left] + share * slopes[rows, left], normal, np.stack([share, 0 * share], 1))
