"""The motion that is checked, with what several measures need of it."""

from dataclasses import dataclass
from functools import cached_property

from ..anatomy.body import Body
from ..arrays import Floats
from ..collision import Collision
from ..figure.masses import Masses
from ..figure.pose import Pose
from ..figure.scales import world_scale
from ..figure.skeleton import Skeleton
from ..motion import feet
from ..motion.contacts import Spot, spot_tracks
from ..motion.gait import odd_frames
from ..motion.ground import Ground


def judged_bones(skeleton: Skeleton, body: Body) -> list[int]:
    """The bones whose world matrices Check reads: a creature's trunk, head and limbs, or all of anything else.

    Fingers, toes' ends and the face are left out, since captures seldom record them well.
    """
    ends = [name for limb in body.limbs for name in (limb.upper, limb.lower, limb.end, limb.toe)]
    named = [skeleton.index(name) for name in (*ends, body.pelvis, body.head) if name]
    return sorted({bone for end in named for bone in skeleton.lineage(end)}) if body.pelvis else [*range(len(skeleton))]


@dataclass(frozen=True, eq=False)
class Subject:
    """The arguments of `check_motion`, which describes them. Z is up."""

    skeleton: Skeleton
    pose: Pose
    world: Floats
    body: Body
    height: float
    frame_rate: float
    ground: Ground
    loop: bool
    collision: Collision | None = None
    masses: Masses | None = None
    gravity: float = 1.0

    @cached_property
    def legs(self) -> list[list[Spot]]:
        """Each leg's heel and toe. A limb without a body stands on nothing."""
        scale = float(world_scale(self.pose.placement[0]))
        return [feet.soles(self.skeleton, limb, scale) for limb in self.body.legs if self.body.pelvis]

    @cached_property
    def soles(self) -> list[Spot]:
        """The P points of all legs."""
        return [sole for leg in self.legs for sole in leg]

    @cached_property
    def sole_tracks(self) -> Floats:
        """Their world positions (F, P, 3)."""
        return self.tracks(self.soles)

    @cached_property
    def pelvis(self) -> Floats:
        """The world positions (F, 3) of the pelvis, or of the first root."""
        return self.world[:, self.root, :3, 3]

    @cached_property
    def root(self) -> int:
        """The bone that carries the body."""
        return self.skeleton.index(self.body.pelvis) if self.body.pelvis else int(self.skeleton.parents.argmin())

    def tracks(self, spots: list[Spot]) -> Floats:
        """The world positions (F, n, 3) of n spots."""
        return spot_tracks(self.skeleton, self.world, spots)

    def frames(self, seconds: float) -> int:
        """The odd number of frames that is about as long as `seconds`."""
        return odd_frames(seconds, self.frame_rate)
