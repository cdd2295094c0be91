"""One kind of goal a file."""

from .base import Goal
from .orientation import OrientationGoal
from .pose import PoseGoal
from .position import PositionGoal

__all__ = ["Goal", "OrientationGoal", "PoseGoal", "PositionGoal"]
