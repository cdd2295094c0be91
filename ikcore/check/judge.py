"""Runs every measure on a motion."""

import numpy as np

from ..anatomy.body import Body
from ..arrays import Floats
from ..capacity import require_gait_scales
from ..collision import Collision
from ..figure.masses import Masses
from ..figure.pose import Pose
from ..figure.scales import world_size
from ..figure.skeleton import Skeleton
from ..motion.gait import has_lone_first_pose
from ..motion.ground import Ground
from .continuity import POP, SEAM
from .dynamics import IMPOSSIBLE
from .feet import HOVER, SKATE, UNDER_GROUND
from .finding import Finding
from .limits import LIMIT
from .penetration import PENETRATION
from .subject import Subject

KINDS = {kind.name: kind for kind in (SKATE, POP, UNDER_GROUND, HOVER, LIMIT, SEAM, PENETRATION, IMPOSSIBLE)}
"""Every kind of finding, by its name."""


def check_motion(
    skeleton: Skeleton,
    pose: Pose,
    body: Body | None = None,
    *,
    frame_rate: float,
    height: float | None = None,
    ground: Ground | None = None,
    loop: bool = False,
    world: Floats | None = None,
    collision: Collision | None = None,
    masses: Masses | None = None,
    gravity: float = 1.0,
) -> list[Finding]:
    """The visible faults of a motion, in order of time. A T-pose on the first frame is not judged.

    Args:
        skeleton: The bones, with their limits.
        pose: The motion. Z is up.
        body: Names the feet. Without it, only pops, limits and the seam are checked.
        frame_rate: Frames in a real second, at a person's size.
        height: The standing figure's, in world units; by default the skeleton's size. Tolerances are shares of it.
        ground: Its floor, and its velocity under a cycle in place. By default both are inferred from the feet.
        loop: Whether the motion is meant to repeat.
        world: (F, B, 4, 4), the bones' world matrices, if something other than `pose` has the last word on them.
        collision: The body's shape, and what it should stay out of. Without it, penetration is not checked.
        masses: Those of the bones. By default a person's are placed along the trunk and the limbs.
        gravity: As a share of the Earth's. At 0 no motion is impossible.

    Raises:
        SkeletonError: The pose or the body does not fit the skeleton.
        SolverError: The height or the frame rate is not above zero, or the rate is beyond `MAX_FRAME_RATE`.
    """
    skeleton.check(pose)
    if collision:
        collision.check(skeleton, len(pose))
    if masses:
        masses.check(skeleton)
    height = world_size(skeleton, pose.placement) if height is None else height
    require_gait_scales(height, frame_rate)
    world = skeleton.world(pose) if world is None else world
    if has_lone_first_pose(pose) and not loop:  # it is replaced, not cut, so that a moving floor keeps its rows
        rows = np.arange(len(pose)).clip(1)
        pose, world = pose[rows], world[rows]
    body, ground = body or Body(), ground or Ground()
    subject = Subject(skeleton, pose, world, body, height, frame_rate, ground, loop, collision, masses, gravity)
    findings = [Finding(name, *fault) for name, kind in KINDS.items() for fault in kind.measure(subject)]
    return sorted(findings, key=lambda finding: finding.first)
