"""Stay outside a convex body."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Flags, Floats, Ints, apply, at_frames, dot, transposed
from ..errors import GoalError
from ..figure.effectors import EffectorPose
from .base import Goal, Residual, Row, distinct
from .hull import Hull


@dataclass(frozen=True, eq=False)
class KeepOutGoal(Goal):
    """The effector is outside a convex hull: an any-of group of the half-spaces beyond its faces.

    Attributes:
        points: (V, 3), whose hull is meant, in the target's frame without its stretch; or a set for each frame.
        margin: How far to stay from the hull.
        sides: (F, 3), the half-space to use on each frame, as its unit normal in the target's frame. A solve fills
            this in. Without it the nearest face is used.
    """

    _: KW_ONLY
    points: ArrayLike | Sequence[ArrayLike]
    margin: float = 0.0
    sides: Floats | None = field(default=None, repr=False)

    rows = (Row.AT_MOST,)

    @property
    def frame_counts(self) -> set[int]:
        """See `Goal`."""
        return super().frame_counts | {len(self._hulls[1]), 1 if self.sides is None else len(self.sides)}

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The penetration depth behind the chosen face."""
        points = self.in_target_frame(poses, frames)
        if self.sides is None:
            normals, heights = self.nearest_faces(points, frames)
        else:
            normals, heights = at_frames(self.sides, frames), at_frames(self._side_heights, frames)
        outward = apply(at_frames(self.target_rotations, frames), normals)
        return Residual((heights - dot(normals, points))[:, None], -outward[:, None])

    def miss(self, poses: EffectorPose, frames: Ints, residual_offset: Floats | float) -> tuple[Floats, Floats]:
        """The penetration depth behind the nearest face, whichever face `sides` chose."""
        points = self.in_target_frame(poses, frames)
        normals, heights = self.nearest_faces(points, frames)
        return self._error_norms(
            (heights - dot(normals, points))[:, None] - np.maximum(residual_offset, 0), self.rows, frames
        )

    def in_target_frame(self, poses: EffectorPose, frames: Ints) -> Floats:
        """The effector's position (F, 3) in the target's frame."""
        back = transposed(at_frames(self.target_rotations, frames))
        return apply(back, poses.points[:, 0] - at_frames(self.target_points, frames))

    def nearest_faces(self, points: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """The normals (F, 3) and heights (F,) of the faces of least penetration for points (F, 3)."""
        normals, heights = np.empty_like(points), np.empty(len(points))
        for hull, rows in self._hulls_at(frames):
            faces = (hull.heights - points[rows] @ hull.normals.T).argmin(1)
            normals[rows], heights[rows] = hull.normals[faces], hull.heights[faces]
        return normals, heights

    def heights_along(self, directions: Floats, frames: Ints) -> Floats:
        """The support function (F, n) of the hull with its margin, in unit directions (F, n, 3)."""
        heights = np.empty((len(directions), len(directions[0])))
        for hull, rows in self._hulls_at(frames):
            heights[rows] = hull.heights_along(directions[rows].reshape(-1, 3)).reshape(-1, len(directions[0]))
        return heights

    def on_sides(self, sides: Floats) -> "KeepOutGoal":
        """This goal with its `sides` filled in."""
        goal = replace(self, sides=sides)
        goal.__dict__["_hulls"] = self._hulls  # slow to make, and unchanged
        return goal

    @property
    def half_spaces(self) -> tuple[Floats, Floats]:
        """The chosen `sides` in the world, as `normals . p <= heights`: (F, 1, 3) and (F, 1)."""
        assert self.sides is not None
        outward = apply(self.target_rotations, self.sides)
        return -outward[:, None], -(self._side_heights + dot(outward, self.target_points))[:, None]

    def _hulls_at(self, frames: Ints) -> Iterator[tuple[Hull, Flags]]:
        hulls, hull_of = self._hulls
        hull_of = np.broadcast_to(at_frames(hull_of, frames), len(frames))
        return ((hulls[number], hull_of == number) for number in np.unique(hull_of))

    @cached_property
    def _side_heights(self) -> Floats:
        assert self.sides is not None
        count = max(len(self.sides), len(self._hulls[1]))
        return self.heights_along(np.broadcast_to(self.sides[:, None], (count, 1, 3)), np.arange(count))[:, 0]

    @cached_property
    def _hulls(self) -> tuple[list[Hull], Ints]:
        if not 0 <= self.margin < np.inf:
            raise GoalError(f'The margin of goal "{self.label}" is {self.margin}. Give 0 or more.')
        try:
            each_frame = np.ndim(self.points[0]) == 2  # type: ignore[index]
            shapes, shape_of = distinct(list(self.points) if each_frame else [self.points])  # type: ignore[arg-type]
            arrays = [np.asarray(shape, float) for shape in shapes]
        except (TypeError, ValueError, IndexError):
            arrays = [np.empty(0)]
        if not all(array.shape[1:] == (3,) and array.size and np.isfinite(array).all() for array in arrays):
            raise GoalError(f'The points of goal "{self.label}" must be finite numbers of shape (V, 3).')
        if not self.margin and any(map(Hull.is_flat, arrays)):
            raise GoalError(
                f'The shape of goal "{self.label}" is flat, so nothing is inside it. Give the goal a margin, or use '
                "Above for a floor or a wall."
            )
        return [Hull(array, self.margin) for array in arrays], shape_of
