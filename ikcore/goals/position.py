"""Position goal."""

import numpy as np

from ..arrays import Ints, at_frames
from ..figure.effectors import EffectorPose
from .base import Goal, Residual, Row

_BY_POINT = np.eye(3)


class PositionGoal(Goal):
    """The effector is at the target."""

    rows = (Row.LENGTH,) * 3

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The vector from the target to the effector."""
        return Residual(poses.points[:, 0] - at_frames(self.target_points, frames), _BY_POINT)
