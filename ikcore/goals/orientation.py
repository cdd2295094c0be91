"""Be turned like the target."""

from ..arrays import Ints, at_frames, transposed
from ..figure import rotations
from ..figure.sites import Site
from .base import Goal, Measure, Row


class OrientationGoal(Goal):
    """The bone's world rotation, with stretch and mirroring removed, equals the target's."""

    turns = True

    @property
    def rows(self) -> tuple[Row, ...]:
        """Three angles."""
        return (Row.ANGLE,) * 3

    def measure(self, site: Site, frames: Ints) -> Measure:
        """The rotation vector from the target to the bone."""
        gap = site.rotations[:, 0] @ transposed(at_frames(self.target_rotations, frames))
        residual = rotations.to_vector(rotations.from_matrix(gap))
        return Measure(residual, by_turn=rotations.vector_derivative(residual))
