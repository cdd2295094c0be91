"""Pose goal: position and orientation."""

import numpy as np

from ..arrays import Ints, at_frames
from ..figure.effectors import EffectorPose
from .base import Residual, Row
from .orientation import OrientationGoal


class PoseGoal(OrientationGoal):
    """The effector has the target's position and orientation."""

    @property
    def rows(self) -> tuple[Row, ...]:
        """The position, then the orientation."""
        return (Row.LENGTH,) * 3 + super().rows

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The translation and the rotation vector from the target to the effector."""
        turn = super().measure(poses, frames)
        residual = np.concatenate([poses.points[:, 0] - at_frames(self.target_points, frames), turn.residual], 1)
        by_turn = np.zeros((*residual.shape, 3))
        by_turn[:, 3:] = turn.by_turn
        return Residual(residual, np.eye(residual.shape[1], 3), by_turn)
