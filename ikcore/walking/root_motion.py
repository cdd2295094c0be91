"""Root motion: takes a clip's travel and heading out, or moves them between the body, a root bone and the object."""

from typing import NamedTuple

import numpy as np
import scipy

from ..arrays import Floats, affine
from ..errors import SkeletonError, SolverError, suggestions
from ..figure.pose import Pose
from ..motion.gait import has_lone_first_pose, odd_frames
from ..motion.loops import close_loop, is_cycle
from ..optimize.smoothing import smoothed
from .trajectory import about_z, facing, repeated, trajectory_of
from .walker import Walker, with_world

MODES = ("IN_PLACE", "TO_ROOT", "TO_OBJECT", "FROM_ROOT")
_LEAD, _FLIGHT, _CLIMB = 4.0, 1.2, 0.3  # seconds: of a cycle on each side; of the longest jump; of a climb's smoothing
_STOREY = 0.08  # of the height: feet whose level changes less stay on level ground


class RootTargets(NamedTuple):
    """Where root motion puts everything: the object (F, 4, 4), and the bones (F, B, 4, 4) in the world."""

    placement: Floats
    world: Floats


def root_track(walker: Walker, clip: Pose, world: Floats | None = None) -> Floats:
    """The body's smooth travel (F, 4, 4): under the pelvis but without its sway, with X the way that it faces.

    Its Z is how far the ground under the feet has risen since the first frame, so a jump leaves it alone. The track of
    a cycle repeats with it. `world` (F, B, 4, 4) is as for `plan_walk`.
    """
    world, rate = walker.skeleton.world(clip) if world is None else world, walker.frame_rate
    if is_cycle(clip):
        lead, period = (
            int(_LEAD * rate),
            close_loop(walker.skeleton, clip, walker.skeleton.names[walker.carrier]).period,
        )
        world = repeated(walker, world, period, np.arange(-lead, len(clip) + lead))
    else:
        lead, world = 0, world[np.arange(len(clip)).clip(int(has_lone_first_pose(clip)))]
    lowest = np.min([walker.heads(world, leg.toe or leg.sole)[:, 2] for leg in walker.legs], 0)
    levels = smoothed(scipy.ndimage.grey_opening(lowest, (odd_frames(_FLIGHT, rate),)), _CLIMB * rate)
    levels = (levels - levels[lead]) * (np.ptp(levels) > _STOREY * walker.height)
    return trajectory_of(walker, world).matrices(levels)[lead : lead + len(clip)]


def root_targets(
    walker: Walker, clip: Pose, mode: str, world: Floats | None = None, keep_placement: bool = False
) -> RootTargets:
    """What `move_root_motion` aims for. With `keep_placement`, the object's own motion is left as it is."""
    if mode not in MODES:
        raise SolverError(f'There is no root motion "{mode}". {suggestions(mode, MODES)}')
    skeleton, world = walker.skeleton, walker.skeleton.world(clip) if world is None else world
    roots, track, first = walker.roots(clip, world), root_track(walker, clip, world), clip.placement[0]
    if mode == "TO_ROOT" and not roots:
        name = skeleton.names[walker.carrier]
        raise SkeletonError(f'There is no root bone above "{name}" to take the travel. Add one, or use another mode.')
    # The object's first matrix, taken along the track as if it carried the body in its rest pose.
    at_rest = affine(about_z(facing(walker, (first @ skeleton.rest)[None])[0]), first[:3, 3] * (1, 1, 0))
    carried = track @ np.linalg.inv(at_rest) @ first
    placement = (
        carried if mode == "TO_OBJECT" else clip.placement if keep_placement else np.tile(first, (len(clip), 1, 1))
    )
    if mode == "IN_PLACE":
        targets = (track[0] @ np.linalg.inv(track))[:, None] @ world
        targets[:, roots] = world[0, roots]
    else:
        targets = world.copy()
        targets[:, roots] = (carried if mode == "TO_ROOT" else placement)[:, None] @ skeleton.rest[roots]
    return RootTargets(placement, targets)


def move_root_motion(walker: Walker, clip: Pose, mode: str) -> Pose:
    """A clip whose `root_track` is carried by something else. Except in place, its pose in the world is unchanged.

    Args:
        walker: The figure. Its root bone is the topmost one above its floating bone.
        clip: The motion. Its travel may be on the body, on the root bone or on the placement.
        mode: "IN_PLACE" removes the travel and the turns. "TO_ROOT" puts them on the root bone, "TO_OBJECT" on the
            placement, and "FROM_ROOT" back on the body.

    Raises:
        TetherError: The mode is unknown, or needs a root bone that the skeleton lacks.
    """
    walker.skeleton.check(clip)
    world = walker.skeleton.world(clip)
    placement, targets = root_targets(walker, clip, mode, world)
    placed = Pose(clip.location, clip.rotation, clip.scale, placement)
    return with_world(walker.skeleton, placed, {bone: targets[:, bone] for bone in walker.tops(clip, world)})
