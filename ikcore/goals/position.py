"""Be at a point."""

import numpy as np

from ..arrays import Ints, at_frames
from ..figure.sites import Site
from .base import Goal, Measure, Row

_BY_POINT = np.eye(3)


class PositionGoal(Goal):
    """The effector is at the target."""

    rows = (Row.LENGTH,) * 3

    def measure(self, site: Site, frames: Ints) -> Measure:
        """The vector from the target to the effector."""
        return Measure(site.points[:, 0] - at_frames(self.target_points, frames), _BY_POINT)
