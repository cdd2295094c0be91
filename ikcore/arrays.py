"""Array types, the operations that numpy makes slow on small arrays, and a few that it lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

TINY = 1e-30
"""Added to a denominator, so that 0 / 0 gives 0."""

UP = np.array([0.0, 0.0, 1.0])
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def dot(a: Floats, b: Floats) -> Floats:
    """Dot products along the last axis."""
    products: Floats = np.einsum("...i,...i->...", a, b)
    return products


def norm(a: Floats) -> Floats:
    """Lengths along the last axis."""
    return np.sqrt(dot(a, a))


def unit(a: Floats) -> Floats:
    """Vectors scaled to length one along the last axis; zero stays zero."""
    return a / (norm(a)[..., None] + TINY)


def cross(a: Floats, b: Floats) -> Floats:
    """Cross products along the last axis, at a fifth of `np.cross`'s overhead."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix (..., m, n) times its vector (..., n)."""
    return (matrices @ vectors[..., None])[..., 0]


def transposed(matrices: Floats) -> Floats:
    """Each matrix with its last two axes swapped."""
    return matrices.swapaxes(-1, -2)


def at_frames(values: NDArray[Any], frames: Ints | slice) -> NDArray[Any]:
    """Indexes the frame axis. An array with a single row applies to every frame, and is returned as it is."""
    return values if len(values) == 1 else values[frames]


def affine(linear: Floats | None = None, translation: Floats | None = None) -> Floats:
    """Matrices (..., 4, 4) from linear parts (..., 3, 3) and translations (..., 3)."""
    linear = np.eye(3) if linear is None else linear
    translation = np.zeros(3) if translation is None else translation
    shape = np.broadcast_shapes(linear.shape[:-2], translation.shape[:-1])
    matrices = np.zeros((*shape, 4, 4), np.result_type(linear, translation, float))
    matrices[..., :3, :3], matrices[..., :3, 3], matrices[..., 3, 3] = linear, translation, 1
    return matrices


def ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """The concatenation of `range(start, stop)` for each pair: each item's pair, and its value."""
    counts = stops - starts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (stops - counts.cumsum())[owners]


def transformed(matrices: Floats, points: Floats) -> Floats:
    """Points (F, ..., 3) under matrices (F, 4, 4). The matrices' axes go with the first of the points' axes."""
    matrices = matrices.reshape(*matrices.shape[:-2], *[1] * (points.ndim + 1 - matrices.ndim), 4, 4)
    return apply(matrices[..., :3, :3], points) + matrices[..., :3, 3]


def smoothstep(values: Floats | float, start: float = 0.0, end: float = 1.0) -> Floats:
    """Rises from 0 at `start` to 1 at `end`, with no slope at either."""
    ramp: Floats = np.minimum(np.maximum((values - start) / (end - start), 0), 1)
    return ramp * ramp * (3 - 2 * ramp)


def runs(flags: Flags) -> list[tuple[int, int]]:
    """The first and last row of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True))
