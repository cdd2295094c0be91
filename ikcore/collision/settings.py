"""What a problem says about collision."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Protocol

import numpy as np

from ..arrays import Floats, Ints, at_frames, cross, dot, unit
from ..errors import SolverError
from ..figure.capsules import Capsules
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from ..options import Colliding
from .obstacle import Obstacle

MAX_CAPSULES, MAX_OBSTACLES = 256, 128


class Floor(Protocol):
    """A ground of any shape, such as `motion.Terrain`."""

    def under(self, points: Floats, frames: Ints | None = None) -> tuple[Floats, Floats]:
        """The heights (n, P) of world points (n, P, 3) on some frames (n,), and the unit normals (n, P, 3)."""


@dataclass(frozen=True, eq=False)
class Collision:
    """Keeps a body's capsules out of each other, the floor and obstacles. It ranks below pins and above other goals.

    Bones whose capsules touch in the rest pose never collide with each other. A bone that carries a capsule and rides
    on a moved bone may turn to give way, unless that would move a goal's bone.

    Attributes:
        capsules: The body's shape.
        floor: Matrices (4, 4) or (F, 4, 4) whose XY plane is the floor, or a `motion.Terrain`.
        obstacles: Convex shapes, which may move.
        self_collision: Whether the capsules collide with each other.
        fix_source: Whether to correct overlaps that the source has. Otherwise they only get no deeper.
        margin: The gap to keep between capsules and from obstacles, in the skeleton's units.
        sinkage: How far each end (C, 2) of a capsule may go under the floor, in the skeleton's units. A round capsule
            stands out below a flat sole.
        squeeze: How far each capsule (C,) may be pressed in by another, as flesh is, in the skeleton's units.
        horizon: Pairs that are further apart than this share of the figure's size are left out of a step.
        rigid: Bones that do not give way, such as a finger whose capsule stands for its neighbours too. They
            do not collide with the bone that carries them, or with the others that it carries.
        creases: Bones at whose heads flesh folds, such as the thighs. Two capsules that are both within their own
            radius of one never collide with each other, since the joint's limits say how far it folds.
        original: The motion from which the source was made, frame for frame. Overlaps of the body with itself are
            then left only about as deep as they are there.
    """

    capsules: Capsules
    floor: Floats | Floor | None = None
    obstacles: Sequence[Obstacle] = ()
    _: KW_ONLY
    self_collision: bool = True
    fix_source: bool = False
    margin: float = 0.0
    sinkage: Floats | float = 0.0
    squeeze: Floats | float = 0.0
    horizon: float = Colliding.NEAR
    rigid: Collection[str] = ()
    creases: Collection[str] = ()
    original: Pose | None = None

    def check(self, skeleton: Skeleton, frames: int) -> None:
        """Raises a `TetherError` if these settings do not suit a skeleton over so many frames."""
        capsules, count = self.capsules, len(self.capsules)
        if not 0 < count <= MAX_CAPSULES:
            raise SolverError(f"Collision has {count} capsules. Give it from 1 to {MAX_CAPSULES}.")
        if len(self.obstacles) > MAX_OBSTACLES:
            raise SolverError(f"Collision has {len(self.obstacles)} obstacles. Give it at most {MAX_OBSTACLES}.")
        shapes = np.shape(capsules.ends), np.shape(capsules.radii), np.shape(self.sinkage) or (count, 2)
        if shapes != ((count, 2, 3), (count, 2), (count, 2)):
            raise SolverError(
                f"Give {count} capsules ends of shape ({count}, 2, 3), and radii and sinkage for each end."
            )
        if np.shape(self.squeeze) not in ((), (count,)):
            raise SolverError(f"Give {count} capsules one squeeze, or one each.")
        lengths = np.concatenate([np.ravel(each) for each in (capsules.radii, self.margin, self.sinkage, self.squeeze)])
        if not (np.isfinite(capsules.ends).all() and ((lengths >= 0) & (lengths < np.inf)).all()):
            raise SolverError(
                "A capsule, the margin, the squeeze or the sinkage of collision is negative or not a number."
            )
        if not 0 < self.horizon < np.inf:
            raise SolverError(f"The horizon of collision is {self.horizon:g}. Give a share of the figure's size.")
        for name in (*capsules.bones, *self.rigid, *self.creases):
            skeleton.index(name)
        if self.original is not None:
            skeleton.check(self.original)
            if len(self.original) != frames:
                raise SolverError(f"The original motion has {len(self.original)} frames. Give it {frames}.")
        if odd := self.frame_counts - {1, frames}:
            raise SolverError(f"The floor or an obstacle has {min(odd)} frames. Give it 1, or {frames} like the rest.")

    @property
    def frame_counts(self) -> set[int]:
        """The numbers of frames of a flat floor and of the obstacles."""
        counts = {len(obstacle.pullbacks) for obstacle in self.obstacles}
        return counts if self.floor is None or self.is_uneven else counts | {np.asarray(self.floor).size // 16}

    @property
    def is_uneven(self) -> bool:
        """Whether the floor is more than one plane."""
        return hasattr(self.floor, "under")

    def floor_planes(self, points: Floats, frames: Ints) -> Floats:
        """The floor's tangent planes (n, P, 4) under points (n, P, 3) on frames (n,). A height is `plane @ (p, 1)`."""
        if self.floor is None:
            return np.zeros((*points.shape[:2], 4))
        if hasattr(self.floor, "under"):
            heights, normals = self.floor.under(points, frames)
            return np.concatenate([normals, (heights - dot(normals, points))[..., None]], 2)
        matrices = at_frames(np.asarray(self.floor, float).reshape(-1, 4, 4), frames)[:, None, :3]
        normals = unit(cross(matrices[..., 0], matrices[..., 1]))
        planes = np.concatenate([normals, -dot(normals, matrices[..., 3])[..., None]], 2)
        return np.broadcast_to(planes, (*points.shape[:2], 4))
