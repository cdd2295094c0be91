"""Rotation operations that are complex-analytic, for differentiation by complex steps.

Those in `rotations` are faster, but use `abs` and `arctan2` and so take real input only. The Euler conversions here
work on matrices, as Blender's constraints do.
"""

import numpy as np

from ..arrays import Floats, apply, cross, dot, norm, transposed, unit
from . import rotations

_POLAR_ROUNDS = 30
_POLAR_STEP = 1e-6  # the error after a step is its square, so single-precision input needs only one
_NEXT, _LAST, _EYE = np.array([1, 2, 0]), np.array([2, 0, 1]), np.eye(3)
_EPSILON = 1e-16  # keeps a square root smooth at zero; it is far above a complex step and far below round-off


def polar(matrices: Floats) -> Floats:
    """The rotations (..., 3, 3) of the polar decomposition, by Newton's iteration. Mirrored input is negated first."""
    turn = matrices[..., :3, :3]
    for _ in range(_POLAR_ROUNDS):
        cofactors = cross(turn.take(_NEXT, -2), turn.take(_LAST, -2))
        determinant = dot(turn[..., :1, :], cofactors[..., :1, :])[..., None]
        scale = np.cbrt(determinant.real)
        before = turn / scale
        turn = (before + cofactors * (scale / determinant)) / 2
        if np.abs(turn.real - before.real).max(initial=0) < _POLAR_STEP:
            break
    return turn


def split(matrices: Floats) -> tuple[Floats, Floats]:
    """Splits matrices into unit columns (..., 3, 3) and scales (..., 3), which are negative if they mirror."""
    linear = matrices[..., :3, :3]
    size = norm(transposed(linear)) * np.where(rotations.even_scale(linear.real) < 0, -1, 1)[..., None]
    return linear / size[..., None, :], size


def unsheared(linear: Floats) -> tuple[Floats, Floats]:
    """Removes shear as Blender does: orthonormal axes and scales that keep the Y axis and the volume."""
    x, y, z = np.moveaxis(linear, -1, 0)
    along = unit(y)
    x, z = (axis - along * dot(axis, along)[..., None] for axis in (x, z))
    between, across = unit(unit(x) + unit(z)), unit(unit(x) - unit(z))
    shrink = (1 - dot(unit(x), unit(z)) ** 2) ** 0.25
    turn = np.stack([(between + across) * 0.5**0.5, along, (between - across) * 0.5**0.5], -1)
    return turn, np.stack([norm(x) * shrink, norm(y), norm(z) * shrink], -1)


def upright(matrices: Floats) -> Floats:
    """The rotations (..., 3, 3) of matrices, orthogonalised so that the Y axis keeps its direction."""
    return split(unsheared(matrices[..., :3, :3])[0])[0]


def part_of_turn(turns: Floats, share: Floats) -> Floats:
    """Slerp from the identity to the rotations `turns` (..., F, 3, 3), by the factors `share` (F,)."""
    cosine = (turns.trace(0, -2, -1)[..., None, None] - 1) / 2
    if cosine.real.min(initial=1) > -0.9:  # Rodrigues' formula. Near half a turn the antisymmetric part loses the axis
        skew = (turns - transposed(turns)) / 2
        square = skew @ skew
        sine = np.sqrt(_EPSILON - square.trace(0, -2, -1)[..., None, None] / 2)
        half = np.arctan(sine / (1 + cosine)) * share[:, None, None]
        ratio = np.sin(half) / sine
        return _EYE + 2 * ratio * (np.cos(half) * skew + ratio * square)
    quaternions = rotations.from_matrix(turns)
    quaternions = np.where(quaternions[..., :1].real < 0, -quaternions, quaternions)
    cosine, axis = quaternions[..., :1], quaternions[..., 1:]
    sine = np.sqrt(dot(axis, axis) + _EPSILON)[..., None]
    half = 2 * np.arctan(sine / (1 + cosine)) * share[:, None]
    return rotations.to_matrix(np.concatenate([np.cos(half), axis * (np.sin(half) / sine)], -1))


def shortest_turn(start: Floats, end: Floats) -> Floats:
    """The shortest-arc rotations (..., 3, 3) between unit vectors. Opposite vectors give the identity."""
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
    # The imaginary part is an angular velocity. The inverse of the Euler axes maps it to the angles' rates.
    axes, outer = np.empty((*angles.shape, 3)), np.eye(3)
    for axis in map("XYZ".index, order[::-1]):
        axes[..., axis] = outer[..., axis]
        outer = outer @ _about(axis, angles[..., axis])
    spin = rotations.unskew(turns.imag @ transposed(turns.real))
    stepped: Floats = angles.astype(turns.dtype)
    stepped.imag[:] = apply(np.linalg.pinv(axes), spin)
    return stepped
