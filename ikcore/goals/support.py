"""Static balance: the centre of mass stays over the support polygon."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..arrays import TINY, Flags, Floats, Ints, apply, at_frames, smoothstep, transposed
from ..errors import GoalError
from ..figure import rotations
from ..figure.effectors import EffectorPose
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from .balance import MassGoal
from .base import Goal, Residual, Row
from .hull import face_normals
from .pose import PoseGoal
from .position import PositionGoal

_PLANTED = 0.999  # the influence from which a pin bears weight
_HURRIED = 0.9  # the load factor that some footprint must reach, or the weight transfer is too fast
_SQUARE = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])


@dataclass(frozen=True, eq=False)
class Footprint:
    """The contact points of one supporting body part.

    Attributes:
        points: (F, N, 3), in the world; F may be 1.
        planted: (F,), where the part bears weight.
    """

    points: Floats
    planted: Flags

    @classmethod
    def of_pins(cls, goals: Sequence[Goal], skeleton: Skeleton, source: Pose | None = None) -> list["Footprint"]:
        """One for each position or pose pin in the world, planted where the pin has its full influence.

        A pose pin stands on its point, its bone's head, and its children's heads or else its tail. A pin that lets
        its bone turn stands on its point alone. `source` gives the bones' scale.
        """
        pins = [g for g in goals if g.pin and g.relative_to is None and isinstance(g, PositionGoal | PoseGoal)]
        world = skeleton.world(skeleton.rest_pose() if source is None else source[:1])[0]
        return [cls(_sole(pin, skeleton, world), pin.presence >= _PLANTED) for pin in pins]


@dataclass(frozen=True, eq=False)
class SupportGoal(MassGoal):
    """The centre of mass is over the convex polygon of the planted footprints. With none planted it is inactive.

    Attributes:
        footprints: Usually `Footprint.of_pins(goals, skeleton, source)`.
        margin: How far to stay inside the edges, as far as the polygon has room.
        shift_frames: Over how many frames the weight leaves a part before it lifts, and comes onto it after it lands.
            The goal also fades over as many beside frames with no support. At 0 the body jumps with the polygon.
    """

    target: ArrayLike = field(init=False, default=(0.0, 0.0, 0.0))
    _: KW_ONLY
    footprints: Sequence[Footprint]
    margin: float = 0.0
    shift_frames: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.footprints:
            raise GoalError(f'Goal "{self.label}" has nothing to stand on. Pin a foot, or give the goal a target.')
        if not (0 <= self.margin < np.inf and 0 <= self.shift_frames < np.inf):
            raise GoalError(f'The margin and the residual_offset frames of goal "{self.label}" must be 0 or more.')

    @property
    def rows(self) -> tuple[Row, ...]:
        """One inequality for each edge, on the frame whose polygon has the most edges."""
        return (Row.AT_MOST,) * self.half_spaces[1].shape[1]

    @cached_property
    def presence(self) -> Floats:
        """See `Goal`."""
        return self._own_presence * self._supported

    @property
    def frame_counts(self) -> set[int]:
        """See `Goal`."""
        return {len(self._own_presence)} | {len(a) for each in self.footprints for a in (each.points, each.planted)}

    @property
    def hurried(self) -> Flags:
        """(F,): the frames on which double support is too short to transfer the weight over `shift_frames`."""
        hurried: Flags = self._load.max(0) < _HURRIED * self._supported * (self._own_presence > 0)
        return hurried

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The signed distance of the centre of mass outside each edge."""
        normals, heights = (at_frames(part, frames) for part in self.half_spaces)
        return Residual(apply(normals, poses.points[:, 0]) - heights, normals)

    def miss(self, poses: EffectorPose, frames: Ints, residual_offset: Floats | float) -> tuple[Floats, Floats]:
        """The largest distance outside an edge."""
        worst = (self.measure(poses, frames).residual - residual_offset).max(1, keepdims=True)
        return self._error_norms(worst, (Row.AT_MOST,), frames)

    @cached_property
    def _load(self) -> Floats:
        """The load factor (K, F) of each footprint: 0 while lifted, easing to 1 over `shift_frames` frames."""
        planted = np.array(np.broadcast_arrays(*(each.planted for each in self.footprints)), bool)
        return np.array([self._eased(row) for row in planted])

    @cached_property
    def _supported(self) -> Floats:
        """(F,): like `_load`, for all footprints together."""
        return self._eased(self._load.max(0) > 0)

    def _eased(self, holds: Flags) -> Floats:
        wait = np.where(holds.all(), np.inf, scipy.ndimage.distance_transform_edt(holds))
        return smoothstep(wait, 0, self.shift_frames + 1)

    @cached_property
    def _corners(self) -> Floats:
        """The support points (F, N, 2) on the ground. A partly loaded footprint shrinks towards the loaded ones."""
        level, load = self.basis("up")[:, :2], self._load[..., None, None]
        load = load / (load.max(0) + TINY)
        prints = [each.points @ level for each in self.footprints]
        middles = np.array(np.broadcast_arrays(*(points.mean(1, keepdims=True) for points in prints)))
        middle = (load**2 * middles).sum(0) / ((load**2).sum(0) + TINY)
        return np.concatenate([middle + share * (at - middle) for share, at in zip(load, prints, strict=True)], 1)

    @cached_property
    def half_spaces(self) -> tuple[Floats, Floats]:
        """Outward normals (F, P, 3) and heights (F, P). Spare rows are zero."""
        polygons, polygon_of = np.unique(self._corners, axis=0, return_inverse=True)
        found = [self._edges_of(corners) for corners in polygons]
        normals = np.zeros((len(found), max(len(heights) for _, heights in found), 2))
        heights = np.zeros(normals.shape[:2])
        for number, (own_normals, own_heights) in enumerate(found):
            normals[number, : len(own_heights)], heights[number, : len(own_heights)] = own_normals, own_heights
        return (normals @ self.basis("up")[:, :2].T)[polygon_of.ravel()], heights[polygon_of.ravel()]

    def _edges_of(self, corners: Floats) -> tuple[Floats, Floats]:
        middle = corners.mean(0)
        spread = corners - middle
        extent = np.abs(spread).max()
        # Padding gives a point or a line its sides and ends; the heights are still those of the corners.
        normals = face_normals(((spread / (extent or 1))[:, None] + 1e-3 * _SQUARE).reshape(-1, 2))
        return normals, normals @ middle + np.maximum((spread @ normals.T).max(0) - self.margin, 0)


def _sole(pin: Goal, skeleton: Skeleton, world: Floats) -> Floats:
    if not isinstance(pin, PoseGoal) or pin.free_axis is not None:
        return pin.target_points[:, None]
    bone, offset = skeleton.index(pin.bone), pin.effectors[0].offset
    children = world[skeleton.parents == bone, :, 3] @ np.linalg.inv(world[bone]).T
    ends = children[:, :3] if len(children) else [(0, skeleton.bones[bone].length, 0)]
    stretch = rotations.rotation_part(world[bone]).T @ world[bone, :3, :3]
    points = (np.vstack([offset, np.zeros(3), ends]) - offset) @ stretch.T
    return pin.target_points[:, None] + points @ transposed(pin.target_rotations)
