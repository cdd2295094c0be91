"""The figure that walks."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from ..anatomy.body import Body, Limb
from ..anatomy.surface import Sole
from ..arrays import Floats, affine, apply, norm, transposed
from ..errors import SkeletonError, SolverError
from ..figure import rotations
from ..figure.capsules import Capsules
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton

_SAME_PLACE = 0.01  # of the height
_TRAVELS = 0.1  # of the skeleton's size: a root bone that goes further carries the travel


@dataclass(frozen=True, eq=False)
class Walker:
    """A creature with legs.

    Attributes:
        skeleton: The bones, with their limits.
        body: Names the pelvis and the limbs.
        height: The standing figure's, in world units. Tolerances are shares of it.
        frame_rate: Frames in a real second, at a person's size.
        floating: The bone that carries the body; by default the pelvis.
        soles: The outlines of the feet. A leg that has none gets a foot of the usual proportions.
        capsules: The body's shape. With them, a swinging foot goes round the other legs.

    Raises:
        TetherError: The body has no pelvis or no legs, or the height or the frame rate is not above zero.
    """

    skeleton: Skeleton
    body: Body
    _: KW_ONLY
    height: float
    frame_rate: float
    floating: str = ""
    soles: Sequence[Sole] = ()
    capsules: Capsules | None = None

    def __post_init__(self) -> None:
        if not (self.body.pelvis and self.legs):
            raise SkeletonError("To walk, a body needs a pelvis and legs. Name them.")
        if not (0 < self.height < np.inf and 0 < self.frame_rate < np.inf):
            raise SolverError("To walk, give a height and a frame rate that are above zero.")

    @property
    def legs(self) -> list[Limb]:
        """The limbs that it stands on."""
        return self.body.legs

    @property
    def carrier(self) -> int:
        """The index of the floating bone."""
        return self.skeleton.index(self.floating or self.body.pelvis)

    def heads(self, world: Floats, bone: str) -> Floats:
        """A bone's head (F, 3), given the world matrices (F, B, 4, 4)."""
        return world[:, self.skeleton.index(bone), :3, 3]

    def trunk(self, world: Floats) -> Floats:
        """The vector (F, 3) from the hips to the tops of the forelegs, or zero if it has none."""
        hind, fore = ([self.heads(world, leg.upper) for leg in self.legs if leg.front == front] for front in (0, 1))
        return np.mean(fore, 0) - np.mean(hind, 0) if hind and fore else np.zeros((len(world), 3))

    def travelling_root(self, clip: Pose) -> list[int]:
        """The first bone above the floating one whose location carries travel in a clip, if there is one."""
        above = self.skeleton.needed_for([self.carrier])[:-1]
        travels = norm(np.ptp(clip.location[:, above], axis=0)) > _TRAVELS * self.skeleton.size
        return [bone for bone, does in zip(above, travels, strict=True) if does][:1]

    def roots(self, clip: Pose, world: Floats) -> list[int]:
        """The topmost bone above the floating one, those that stay at its place, and one that has the travel."""
        skeleton = self.skeleton
        above = skeleton.needed_for([self.carrier])[:-1]
        if not above:
            return []
        apart = norm(world[:, :, :3, 3] - world[:, above[0], None, :3, 3]).max(0)
        near = {*np.flatnonzero(apart < _SAME_PLACE * self.height).tolist(), *self.travelling_root(clip)}
        return [bone for bone in skeleton.needed_for(near - skeleton.carried_by([self.carrier])) if bone in near]

    def resting_roots(self, clip: Pose, world: Floats) -> list[int]:
        """The `roots`, unless one has the travel."""
        return [] if self.travelling_root(clip) else self.roots(clip, world)

    def tops(self, clip: Pose, world: Floats) -> list[int]:
        """The `roots`, their children and all bones with no parent, parents first. All others follow these."""
        roots, skeleton = {-1, *self.roots(clip, world)}, self.skeleton
        return [bone for bone in skeleton.needed_for(range(len(skeleton))) if {bone, skeleton.parents[bone]} & roots]


def with_world(skeleton: Skeleton, clip: Pose, matrices: Mapping[int, Floats]) -> Pose:
    """A copy of a clip in which some bones, listed parents first, have these world matrices (F, 4, 4)."""
    pose, to_skeleton = clip.spread(len(clip)), np.linalg.inv(clip.placement)
    for bone, world in matrices.items():
        posed = skeleton.posed(pose, skeleton.needed_for([bone]))
        pose.location[:, bone], pose.rotation[:, bone] = channels_for(skeleton, bone, posed, to_skeleton @ world)
    return pose


def channels_for(skeleton: Skeleton, bone: int, posed: Mapping[int, Floats], wanted: Floats) -> tuple[Floats, Floats]:
    """The location (F, 3) and rotation (F, 4) that give a bone the matrices `wanted`, with its parent's in `posed`."""
    *steps, frame = (skeleton.placed(bone, posed, affine(None, step[None])) for step in np.eye(4, 3))
    axes = np.stack([(step - frame)[:, :3, 3] for step in steps], -1)
    turn = transposed(rotations.rotation_part(frame)) @ rotations.rotation_part(wanted)
    return apply(np.linalg.pinv(axes), (wanted - frame)[:, :3, 3]), rotations.from_matrix(turn)
