"""Converts between quaternions and the channels of Blender's rotation modes, continuously from frame to frame."""

from math import tau

import numpy as np

from ...core import Flags, Floats, ikcore

rotations = ikcore.figure.rotations

NO_AXIS = 1e-6  # the sine of half an angle below which the axis of a rotation is noise
GIMBAL_LOCK = 1e-5  # the cosine of the middle Euler angle below which the outer two axes coincide


def to_quaternions(values: Floats, mode: str) -> Floats:
    """Unit quaternions (..., 4) of channel values (..., 3 or 4), degenerate ones read as Blender reads them."""
    if mode in rotations.EULER_ORDERS:
        return rotations.from_euler(values, mode)
    if mode == "AXIS_ANGLE":
        return rotations.from_vector(values[..., :1] * _unit(values[..., 1:], (0, 0, 0)))
    return _unit(values, (0, 1, 0, 0))


def from_quaternions(quaternions: Floats, mode: str, near: Floats) -> Floats:
    """Continuous channel values (F, 3 or 4) of unit quaternions (F, 4), which start nearest to `near`."""
    quaternions = same_side(quaternions)
    if mode in rotations.EULER_ORDERS:
        values = _eulers(quaternions, mode, near)
    else:
        values = _axis_angles(quaternions, near) if mode == "AXIS_ANGLE" else quaternions
    sign, shift = nearest_equivalent(values[0], mode, near)
    return sign * values + shift


def nearest_equivalent(value: Floats, mode: str, near: Floats, may_negate: bool = True) -> tuple[Floats, Floats]:
    """The sign and shift for which `sign * value + shift` is the equivalent rotation nearest to `near`.

    They preserve every other rotation too, so they can be applied to whole curves.
    """
    sign, shift = np.ones_like(value), np.zeros_like(value)
    if mode == "QUATERNION":
        return (-sign if may_negate and value @ near < 0 else sign), shift
    if mode == "AXIS_ANGLE":
        sign = -sign if may_negate and value[1:] @ near[1:] < 0 else sign
        shift[0] = tau * np.round((near[0] - sign[0] * value[0]) / tau)
        return sign, shift
    options = [(sign, shift)]
    if may_negate:
        options.append((np.array([-1.0 if axis == mode[1] else 1.0 for axis in "XYZ"]), shift + np.pi))
    options = [(s, base + tau * np.round((near - s * value - base) / tau)) for s, base in options]
    return min(options, key=lambda option: np.abs(option[0] * value + option[1] - near).sum())


def _unit(vectors: Floats, fallback: tuple[float, ...]) -> Floats:
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(length > 0, vectors / np.where(length > 0, length, 1), fallback)


def same_side(vectors: Floats) -> Floats:
    """Negates rows so that consecutive ones have a non-negative dot product, as for quaternion continuity."""
    signs = np.ones((*vectors.shape[:-1], 1))
    signs[1:][(vectors[1:] * vectors[:-1]).sum(-1) < 0] = -1
    return vectors * signs.cumprod(0)


def _carried(rows: Floats, known: Flags, fallback: Floats) -> Floats:
    """Forward-fills the unknown rows. Leading ones take the first known row, or `fallback` if there is none."""
    if not known.any():
        return np.broadcast_to(fallback, rows.shape)
    return rows[np.maximum.accumulate(np.where(known, np.arange(len(rows)), known.argmax()))]


def _axis_angles(quaternions: Floats, near: Floats) -> Floats:
    vectors = quaternions[:, 1:]
    known = np.linalg.norm(vectors, axis=1) > NO_AXIS
    axes = same_side(_unit(_carried(vectors, known, near[1:]), (0, 1, 0)))
    halves = np.unwrap(np.arctan2((vectors * axes).sum(1), quaternions[:, 0]))
    return np.column_stack([2 * halves, axes])


def _eulers(quaternions: Floats, order: str, near: Floats) -> Floats:
    angles = _steady_in_lock(rotations.to_euler(quaternions, order), order, near)
    others = rotations.other_euler(angles, order)
    stay, cross = (np.abs(rotations.wrapped(after[1:] - angles[:-1])).sum(1) for after in (angles, others))
    crossed = np.logical_xor.accumulate(np.r_[False, cross < stay])
    return np.unwrap(np.where(crossed[:, None], others, angles), axis=0)


def _steady_in_lock(angles: Floats, order: str, near: Floats) -> Floats:
    """In gimbal lock only the sum or difference of the outer angles matters, so this holds the first still."""
    first, middle, last = ("XYZ".index(axis) for axis in order)
    free = np.abs(np.cos(angles[:, middle])) > GIMBAL_LOCK
    change = _carried(angles, free, near)[:, first] - angles[:, first]
    handed = 1 if (middle - first) % 3 == 1 else -1
    angles[:, first] += change
    angles[:, last] += handed * np.sign(angles[:, middle]) * change
    return angles
