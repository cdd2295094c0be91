"""Aim (look-at) goal."""

from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from ..arrays import Ints, apply, at_frames, transposed
from ..figure import rotations
from ..figure.directions import lean
from ..figure.effectors import EffectorPose
from .base import Goal, Residual, Row


@dataclass(frozen=True, eq=False)
class AimGoal(Goal):
    """An axis of the bone points from the effector at the target. The bone may roll about it.

    Attributes:
        axis: "X", "-Z" and so on, or a direction in the bone's axes.
    """

    axis: str | ArrayLike = field(default="Y", kw_only=True)

    turns = True
    rows = (Row.ANGLE,) * 2

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The swing (two angles) from the axis to the direction of the target."""
        to_bone = transposed(poses.rotations[:, 0] @ self.basis("axis"))
        sight = at_frames(self.target_points, frames) - poses.points[:, 0]
        residual, by_local = lean(apply(to_bone, sight))
        by_sight = by_local @ to_bone
        return Residual(residual, -by_sight, by_sight @ rotations.skew(sight))
