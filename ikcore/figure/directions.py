"""Directions as swing angles from an axis."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import TINY, Floats, affine, cross, norm, unit

BEHIND = 1e-3  # the log map is singular at -Z, so within this angle of it the result is taken along X


def basis_along(axis: str | ArrayLike) -> Floats | None:
    """A rotation (3, 3) whose last column is "X", "-Y" and so on, or a direction; None if `axis` is neither."""
    if isinstance(axis, str):
        letter = axis.removeprefix("-")
        direction = np.array([letter == name for name in "XYZ"]) * (1.0 if letter == axis else -1.0)
    else:
        direction = np.asarray(axis, float)
    if direction.shape != (3,) or not 0 < norm(direction) < np.inf:
        return None
    last = unit(direction)
    second = unit(cross(last, np.eye(3)[np.abs(last).argmin()]))
    return np.stack([cross(second, last), second, last], 1)


def lean(vectors: Floats) -> tuple[Floats, Floats]:
    """The sphere's log map at Z: for vectors (F, 3), their angle from Z times their unit direction in the XY plane.

    Returns:
        The values (F, 2), which are zero for a zero vector, and their Jacobian (F, 2, 3).
    """
    side, ahead = vectors[:, :2], vectors[:, 2]
    side = np.where((norm(side) < -BEHIND * ahead)[:, None], np.outer(ahead, [-BEHIND, 0]), side)
    radius, way = norm(side), unit(side)
    angle, square = np.arctan2(radius, ahead), radius**2 + ahead**2 + TINY
    along = ahead / square
    around = np.where(angle > 1e-8, angle / (radius + TINY), along)
    by_side = around[:, None, None] * np.eye(2) + (along - around)[:, None, None] * way[:, :, None] * way[:, None]
    return angle[:, None] * way, np.concatenate([by_side, (-side / square[:, None])[..., None]], 2)


def plane(points: Floats, normals: Floats) -> Floats:
    """Targets (F, 4, 4) whose XY planes pass through `points` (F, 3), with the unit `normals` (F, 3) as Z."""
    x = unit(cross(normals, np.eye(3)[np.abs(normals).argmin(-1)]))
    return affine(np.stack([x, cross(normals, x), normals], -1), points)
