"""Joints: which axes of a bone rotate or translate, with their limits and stiffness."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot, inf, isfinite, isnan

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, norm, unit
from ..errors import SkeletonError, suggestions
from . import rotations

SWING_TWIST = "SWING_TWIST"
_IDENTITY = (1.0, 0.0, 0.0, 0.0)
ORDERS = (SWING_TWIST, *rotations.EULER_ORDERS)


@dataclass(frozen=True)
class Axis:
    """One degree of freedom of a joint.

    Attributes:
        low, high: The range, relative to rest: radians for a turn, the bone's location units for a slide.
        stiffness: From 0 to below 1. Raise it where a joint takes too large a share of the motion; it never makes
            a goal miss. As in Blender, the axis moves (1 - stiffness)^1.5 times as far as a free one would.
    """

    low: float = -inf
    high: float = inf
    stiffness: float = 0.0

    @property
    def limited(self) -> bool:
        """Whether either end of the range is finite."""
        return isfinite(self.low) or isfinite(self.high)


FREE = Axis()
Axes = tuple[Axis | None, Axis | None, Axis | None]
Range = Axis | tuple[float, float] | None
LOCKED: Axes = (None, None, None)


@dataclass(frozen=True)
class Joint:
    """The degrees of freedom of a bone, in its rest axes (Y along the bone). `Joint()` is a free ball joint.

    Attributes:
        turn, slide: The X, Y and Z axes. None locks an axis at its value in the source pose.
        order: How a rotation splits into three angles. "SWING_TWIST" is the convention of Blender's IK limits: a twist
            about Y and then a swing, which the X and Z ranges hold within four quarter ellipses. An Euler order
            gives three plain ranges.
        axes: The joint's frame relative to the bone's, as a quaternion, as for a slanted hinge.
        neutral: The rotation from which angles are measured, for a rest pose that lies far from the joint's range.
        also: A second set of turning ranges, in another order or other axes, that must hold as well.
    """

    turn: Axes = (FREE, FREE, FREE)
    slide: Axes = LOCKED
    order: str = SWING_TWIST
    axes: tuple[float, float, float, float] = _IDENTITY
    neutral: tuple[float, float, float, float] = _IDENTITY
    also: "Joint | None" = None

    @classmethod
    def fixed(cls) -> "Joint":
        """A fixed joint: the bone keeps its source pose."""
        return cls(LOCKED)

    @classmethod
    def hinge(cls, axis: str | ArrayLike, low: float = -inf, high: float = inf, stiffness: float = 0.0) -> "Joint":
        """A revolute joint about "X", "Y", "Z" or any direction in the bone's axes."""
        if isinstance(axis, str):
            return cls(_only(axis, Axis(low, high, stiffness)))
        direction = np.asarray(axis, float)
        if direction.shape != (3,) or not 0 < norm(direction) < inf:
            raise SkeletonError(f'A hinge cannot turn about {axis}. Give "X", "Y", "Z" or a direction.')
        x, y, z = unit(direction)
        w, x, y, z = unit(np.array([1 + x, 0, -z, y])).tolist() if x > -1 + 1e-12 else (0.0, 0.0, 1.0, 0.0)
        return cls(_only("X", Axis(low, high, stiffness)), axes=(w, x, y, z))

    @classmethod
    def ball(cls, x: Range = FREE, y: Range = FREE, z: Range = FREE) -> "Joint":
        """A ball joint: swing about X and Z, twist about Y. Each range is an `Axis`, a pair, or None if locked."""
        return cls((_axis(x), _axis(y), _axis(z)))

    @classmethod
    def swing(cls, x: Range = FREE, z: Range = FREE) -> "Joint":
        """A ball joint with its twist locked."""
        return cls.ball(x, None, z)

    @classmethod
    def euler(cls, order: str, x: Range = FREE, y: Range = FREE, z: Range = FREE) -> "Joint":
        """A ball joint with limits on its Euler angles."""
        return cls((_axis(x), _axis(y), _axis(z)), order=order)

    @classmethod
    def slider(cls, axis: str, low: float = -inf, high: float = inf, stiffness: float = 0.0) -> "Joint":
        """A prismatic joint along "X", "Y" or "Z"."""
        return cls(LOCKED, _only(axis, Axis(low, high, stiffness)))

    @classmethod
    def floating(cls) -> "Joint":
        """A free joint, with all six degrees of freedom."""
        return cls(slide=(FREE, FREE, FREE))

    @property
    def has_turn_limits(self) -> bool:
        """Whether any axis of rotation has a range."""
        return any(axis and axis.limited for axis in self.turn)

    @property
    def is_free_ball(self) -> bool:
        """Whether every rotation is allowed."""
        return self.also is None and all(axis is not None and not axis.limited for axis in self.turn)

    @property
    def stages(self) -> list[list[int]]:
        """The rotation as a product of rotation vectors: the axes of each factor, from the parent's side."""
        return [[0, 2], [1]] if self.order == SWING_TWIST else [["XYZ".index(axis)] for axis in self.order[::-1]]

    @cached_property
    def sides(self) -> tuple[Floats, Floats]:
        """The quaternions (left, right) for which the bone's rotation is `left * rotation(angles) * right`."""
        if self.neutral == self.axes == _IDENTITY:
            return rotations.IDENTITY, rotations.IDENTITY
        neutral, slant = unit(np.array([self.neutral, self.axes], float))
        return rotations.multiply(neutral, slant), rotations.inverse(slant)

    def angles(self, quaternions: Floats) -> Floats:
        """The joint angles (..., 3) of quaternions relative to rest: of equivalent ones, the nearest in range."""
        return joint_angles([self], quaternions[..., None, :])[..., 0, :]

    def rotation(self, angles: Floats) -> Floats:
        """The quaternions (..., 4) of this joint's angles."""
        plain = self.order == SWING_TWIST
        turns = rotations.from_swing_twist(angles) if plain else rotations.from_euler(angles, self.order)
        return rotations.multiply(self.sides[0], rotations.multiply(turns, self.sides[1]))

    def rates(self, angles: Floats) -> Floats:
        """The Jacobian (..., 3, 3) from the rates of the joint angles to angular velocity in the bone's axes."""
        rates = np.zeros((*angles.shape, 3))
        for stage in self.stages:
            vector = angles * np.isin(range(3), stage)
            rates = rotations.vector_to_matrix(-vector) @ rates
            rates[..., stage] = rotations.vector_rates(vector)[..., stage]
        return rotations.to_matrix(self.sides[1]).T @ rates

    def check(self, bone: str) -> None:
        """Raises a `SkeletonError` that names `bone` if a setting is invalid."""
        if self.order not in ORDERS:
            raise SkeletonError(
                f'Bone "{bone}" has the unknown order "{self.order}". {suggestions(self.order, ORDERS)}'
            )
        if not (0 < hypot(*self.axes) < inf and 0 < hypot(*self.neutral) < inf):
            raise SkeletonError(f'The joint axes and neutral pose of bone "{bone}" must be unit quaternions.')
        for name, unit_name, axis in zip(
            "XYZXYZ", ["radians"] * 3 + ["units"] * 3, self.turn + self.slide, strict=True
        ):
            if axis is None:
                continue
            if isnan(axis.high - axis.low) or axis.low > axis.high:
                raise SkeletonError(
                    f'The {name} range of bone "{bone}" runs from {axis.low:.4g} to {axis.high:.4g} {unit_name}. '
                    "Put the minimum below the maximum."
                )
            if not 0 <= axis.stiffness < 1:
                raise SkeletonError(
                    f'The {name} stiffness of bone "{bone}" is {axis.stiffness}. Keep it from 0 to below 1, '
                    "or lock the axis."
                )
        if self.also is not None:
            self.also.check(bone)


def joint_angles(joints: Sequence[Joint], quaternions: Floats) -> Floats:
    """`Joint.angles` (..., S, 3) of S joints of one order at once, given their rotations (..., S, 4)."""
    order = joints[0].order
    left, right = rotations.inverse(np.array([joint.sides for joint in joints]).swapaxes(0, 1))
    quaternions = rotations.multiply(left, rotations.multiply(quaternions, right))
    low, high = np.array([ranges(joint.turn) for joint in joints]).swapaxes(0, 1)
    middle = (np.where(np.isinf(low), -np.pi, low) + np.where(np.isinf(high), np.pi, high)) / 2
    if order == SWING_TWIST:
        angles = rotations.to_swing_twist(quaternions)
        on_one_axis = (np.abs(angles[..., ::-1]) < 1e-4) | [False, True, False]  # only those can be wrapped
        return np.where(on_one_axis, rotations.wrapped(angles, middle), angles)
    first = rotations.to_euler(quaternions, order)
    both = rotations.wrapped(np.stack([first, rotations.other_euler(first, order)]), middle)
    locked = np.array([[axis is None for axis in joint.turn] for joint in joints])
    low, high = np.where(locked, 0, low), np.where(locked, 0, high)
    both = _out_of_gimbal_lock(both, order, low, high, middle)
    misfit = np.abs(both - both.clip(low, high)).sum(-1, keepdims=True)
    return np.where(misfit[1] < misfit[0] - 1e-6, both[1], both[0])


def _out_of_gimbal_lock(angles: Floats, order: str, low: Floats, high: Floats, middle: Floats) -> Floats:
    """In gimbal lock the outer axes coincide, so their total angle is divided anew to suit the ranges."""
    i, j, k = ("XYZ".index(axis) for axis in order)
    in_lock = np.abs(np.cos(angles[..., j])) < 1e-5
    if not in_lock.any():
        return angles
    sign = np.where(np.sin(angles[..., j]) > 0, -1, 1) * (1 if (j - i) % 3 == 1 else -1)
    whole = rotations.wrapped(angles[..., i] + sign * angles[..., k], middle[:, i] + sign * middle[:, k])
    first = (whole - sign * middle[:, k]).clip(low[:, i], high[:, i])
    shared = angles.copy()
    shared[..., i], shared[..., k] = first, sign * (whole - first)
    return np.where(in_lock[..., None], shared, angles)


def ranges(axes: Axes) -> tuple[Floats, Floats]:
    """The lower (3,) and upper (3,) limits of three axes. Those of a locked axis are infinite."""
    low, high = np.array([(axis.low, axis.high) if axis else (-inf, inf) for axis in axes], float).T
    return low, high


def bend_axis(joint: Joint) -> Floats:
    """The axis (3,) about which a joint has its largest one-sided range, in the bone's axes."""
    low, high = np.clip(ranges(joint.turn), -np.pi, np.pi)
    axis = 2 if joint.turn[0] is None or abs(low + high)[2] > abs(low + high)[0] else 0
    return rotations.to_matrix(joint.sides[1])[axis] * (-1 if (low + high)[axis] < 0 else 1)


def _axis(value: Range) -> Axis | None:
    return value if value is None or isinstance(value, Axis) else Axis(*value)


def _only(name: str, axis: Axis) -> Axes:
    if name not in ("X", "Y", "Z"):
        raise SkeletonError(f'"{name}" is not an axis. Give "X", "Y" or "Z".')
    x, y, z = (axis if name == letter else None for letter in "XYZ")
    return x, y, z
