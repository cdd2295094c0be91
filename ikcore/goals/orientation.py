"""Orientation goal."""

from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from ..arrays import Ints, apply, at_frames, transposed
from ..figure import rotations
from ..figure.directions import lean
from ..figure.effectors import EffectorPose
from .base import Goal, Residual, Row


@dataclass(frozen=True, eq=False)
class OrientationGoal(Goal):
    """The bone's world rotation, with stretch and mirroring removed, equals the target's.

    Attributes:
        free_axis: "X", "Y", "Z" or a direction in the bone's axes. Only that axis then matches the target's, and the
            bone may spin about it: a cup stays level whichever way its handle points.
    """

    free_axis: str | ArrayLike | None = field(default=None, kw_only=True)

    turns = True

    @property
    def rows(self) -> tuple[Row, ...]:
        """Three angles, or two with a free axis."""
        return (Row.ANGLE,) * (3 if self.free_axis is None else 2)

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The rotation vector from the target to the bone, or the swing of the free axis from the target's."""
        back = transposed(at_frames(self.target_rotations, frames))
        if self.free_axis is None:
            residual = rotations.matrix_to_vector(poses.rotations[:, 0] @ back)
            return Residual(residual, by_turn=rotations.vector_derivative(residual))
        basis = self.basis("free_axis")
        to_target, axis = basis.T @ back, poses.rotations[:, 0] @ basis[:, 2]
        residual, by_local = lean(apply(to_target, axis))
        return Residual(residual, by_turn=-by_local @ to_target @ rotations.skew(axis))
