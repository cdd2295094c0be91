"""Point-on-curve goal."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from ..arrays import Floats, Ints, apply, at_frames, transposed
from ..errors import GoalError
from ..figure.effectors import EffectorPose
from .base import Goal, Residual, Row, distinct


class Curve(Protocol):
    """What the goal needs of a curve, which a `Path` has."""

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """The nearest points (F, 3), and t (F, 3) such that their Jacobian with respect to `points` is t tᵀ."""
        ...


@dataclass(frozen=True, eq=False)
class OnCurveGoal(Goal):
    """The effector is on a curve, and free to slide along it as far as its ends.

    Attributes:
        path: The curve in the target's frame, without its stretch; or one for each frame.
    """

    path: Curve | Sequence[Curve] = field(kw_only=True)

    rows = (Row.LENGTH,) * 3

    @property
    def frame_counts(self) -> set[int]:
        """See `Goal`."""
        return super().frame_counts | {len(self._paths[1])}

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The vector to the effector from the nearest point of the curve."""
        axes, (paths, path_of) = at_frames(self.target_rotations, frames), self._paths
        points = apply(transposed(axes), poses.points[:, 0] - at_frames(self.target_points, frames))
        nearest, tangents = np.empty_like(points), np.empty_like(points)
        path_of = np.broadcast_to(at_frames(path_of, frames), len(points))
        for number in np.unique(path_of):
            rows = path_of == number
            nearest[rows], tangents[rows] = paths[number].project(points[rows])
        tangents = apply(axes, tangents)
        return Residual(apply(axes, points - nearest), np.eye(3) - tangents[:, :, None] * tangents[:, None])

    @cached_property
    def _paths(self) -> tuple[list[Curve], Ints]:
        paths = self.path if isinstance(self.path, Sequence) else [self.path]
        if not paths or not all(hasattr(path, "project") for path in paths):
            raise GoalError(f'The path of goal "{self.label}" must be a Path, or one for each frame.')
        return distinct(paths)
