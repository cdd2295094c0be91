"""Operations on rotation matrices that carry a complex step through, which those of `rotations` do not."""

import numpy as np

from ..arrays import Floats, apply, cross, dot, norm, transposed, unit
from . import rotations

_POLAR_ROUNDS = 30
_NO_TURN = 1e-16  # keeps a square root smooth at zero, far above a complex step and far below round-off


def polar(matrices: Floats) -> Floats:
    """The rotations (..., 3, 3) nearest to matrices, by Newton's iteration. A mirrored matrix is negated first."""
    turn = matrices[..., :3, :3]
    turn = turn / rotations.even_scale(turn.real)[..., None, None]
    for _ in range(_POLAR_ROUNDS):
        cofactors = cross(turn.take([1, 2, 0], -2), turn.take([2, 0, 1], -2))
        before, turn = turn, (turn + cofactors / dot(turn[..., :1, :], cofactors[..., :1, :])[..., None]) / 2
        if np.abs(turn.real - before.real).max(initial=0) < 1e-9:
            break
    return turn


def split(matrices: Floats) -> tuple[Floats, Floats]:
    """Unit axes (..., 3, 3) and their lengths (..., 3), which are negative in a mirrored matrix."""
    linear = matrices[..., :3, :3]
    size = norm(transposed(linear)) * np.where(rotations.even_scale(linear.real) < 0, -1, 1)[..., None]
    return linear / size[..., None, :], size


def unsheared(linear: Floats) -> tuple[Floats, Floats]:
    """Perpendicular unit axes and their lengths, which keep the Y axis and the volume of `linear`."""
    x, y, z = np.moveaxis(linear, -1, 0)
    along = unit(y)
    x, z = (axis - along * dot(axis, along)[..., None] for axis in (x, z))
    between, across = unit(unit(x) + unit(z)), unit(unit(x) - unit(z))
    shrink = (1 - dot(unit(x), unit(z)) ** 2) ** 0.25
    turn = np.stack([(between + across) * 0.5**0.5, along, (between - across) * 0.5**0.5], -1)
    return turn, np.stack([norm(x) * shrink, norm(y), norm(z) * shrink], -1)


def upright(matrices: Floats) -> Floats:
    """The rotations (..., 3, 3) that keep the Y axis of matrices."""
    return split(unsheared(matrices[..., :3, :3])[0])[0]


def part_of_turn(turns: Floats, share: Floats) -> Floats:
    """Rotations (..., F, 3, 3) about the same axes as `turns`, by a `share` (F,) of their angles."""
    quaternions = rotations.from_matrix(turns)
    quaternions = np.where(quaternions[..., :1].real < 0, -quaternions, quaternions)
    cosine, axis = quaternions[..., :1], quaternions[..., 1:]
    sine = np.sqrt(dot(axis, axis) + _NO_TURN)[..., None]
    half = 2 * np.arctan(sine / (1 + cosine)) * share[:, None]
    return rotations.to_matrix(np.concatenate([np.cos(half), axis * (np.sin(half) / sine)], -1))


def shortest_turn(start: Floats, end: Floats) -> Floats:
    """The smallest rotations (..., 3, 3) from one unit vector to another; none between opposite ones."""
    return rotations.to_matrix(unit(np.concatenate([1 + 1e-12 + dot(start, end)[..., None], cross(start, end)], -1)))


def from_euler(angles: Floats, order: str) -> Floats:
    """Rotation matrices (..., 3, 3) of Euler angles (..., 3)."""
    first, second, third = (_about(axis, angles[..., axis]) for axis in map("XYZ".index, order))
    return third @ second @ first


def _about(axis: int, angles: Floats) -> Floats:
    turn, angles = rotations.skew(np.eye(3)[axis]), angles[..., None, None]
    return np.eye(3) + np.sin(angles) * turn + (1 - np.cos(angles)) * (turn @ turn)


def nearer_euler(angles: Floats, order: str, near: Floats | float, weights: Floats | float = 1.0) -> Floats:
    """Of all Euler angles (..., 3) that give the same rotations, those nearest to `near`."""
    first, second = (rotations.wrapped(each, near) for each in (angles, rotations.other_euler(angles, order)))
    far, other_far = ((np.abs(each - near) * weights).sum(-1, keepdims=True) for each in (first, second))
    return np.where(other_far < far, second, first)


def to_euler(turns: Floats, order: str, near: Floats | float = 0.0) -> Floats:
    """The Euler angles (..., 3) of rotation matrices that lie nearest to `near`."""
    angles = nearer_euler(rotations.to_euler(rotations.from_matrix(turns.real), order), order, near)
    if not np.iscomplexobj(turns):
        return angles
    # The step is a small turn, which the angles share by the axes about which each of them turns.
    axes, outer = np.empty((*angles.shape, 3)), np.eye(3)
    for axis in map("XYZ".index, order[::-1]):
        axes[..., axis] = outer[..., axis]
        outer = outer @ _about(axis, angles[..., axis])
    spin = rotations.unskew(turns.imag @ transposed(turns.real))
    stepped: Floats = angles.astype(turns.dtype)
    stepped.imag[:] = apply(np.linalg.pinv(axes), spin)
    return stepped
