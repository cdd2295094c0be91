"""Line, plane and half-space goals. Each constrains some of the effector's coordinates in the target's frame."""

from functools import cached_property
from typing import ClassVar

from ..arrays import Floats, Ints, apply, at_frames, transposed
from ..figure.effectors import EffectorPose
from .base import Goal, Residual, Row


class _FlatGoal(Goal):
    _axes: ClassVar[slice]
    _sign: ClassVar[int] = 1

    @cached_property
    def normals(self) -> Floats:
        """The constrained axes (F, R, 3)."""
        return self._sign * transposed(self.target_rotations)[:, self._axes]

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The effector's coordinates along the constrained axes."""
        axes = at_frames(self.normals, frames)
        return Residual(apply(axes, poses.points[:, 0] - at_frames(self.target_points, frames)), axes)


class LineGoal(_FlatGoal):
    """The effector is on the target's Z axis."""

    rows = (Row.LENGTH,) * 2
    _axes = slice(0, 2)


class PlaneGoal(_FlatGoal):
    """The effector is in the target's XY plane."""

    rows = (Row.LENGTH,)
    _axes = slice(2, 3)


class AboveGoal(_FlatGoal):
    """The effector is on the +Z side of the target's XY plane."""

    rows = (Row.AT_MOST,)
    _axes, _sign = slice(2, 3), -1
