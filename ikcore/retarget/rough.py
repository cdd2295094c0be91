"""The rough motion: the target's bones take the source's rotations, and its hips the source's path."""

import numpy as np

from ..arrays import Floats, dot, norm, unit
from ..figure.analytic import shortest_turn
from ..figure.pose import Pose
from .character import Character
from .gait import Gait
from .joints import within_limits
from .pairing import Pairing
from .soles import contact_patch
from .transfer import bone_rotations, orientations, posed

_NARROWEST_HIPS = 0.02  # of the height
_STILL = 1e-6  # of the height: a source whose placement moves less stays in one place


class TravelMap:
    """Maps points of the source's world to the target's: scaled about the two origins, or at the same marks.

    A source whose object carries its travel has no origin of its own, so the world's serves.

    Attributes:
        scale: The target's legs over the source's, in the world.
        travel: The factor on horizontal travel.
    """

    def __init__(self, source: Character, target: Character, is_copy: bool, scale_travel: bool) -> None:
        if is_copy:
            self.scale = target.skeleton.size * target.scale / (source.skeleton.size * source.scale)
        else:
            self.scale = target.length(target.hind_legs[0]) / source.length(source.hind_legs[0])
        self.travel, self._scale_travel = self.scale if scale_travel else 1.0, scale_travel
        places = source.pose.placement[:, :3, 3]
        self._origins = places[0], target.pose.placement[0, :3, 3]
        if np.ptp(places, axis=0).max() > _STILL * source.height:
            self._origins = np.zeros(3), self._origins[1] * (not is_copy)

    def __call__(self, points: Floats) -> Floats:
        """The points (F, 3) in the target's world."""
        scaled = self._origins[1] + self.scale * (points - self._origins[0])
        return scaled if self._scale_travel else np.where([True, True, False], points, scaled)


def floor_under(target: Character) -> float:
    """The target's floor: as given, or under its standing soles. One that rests with its hips there uses its origin."""
    if target.floor is not None:
        return target.floor
    placement, legs = target.pose.placement[0], target.hind_legs
    world = (placement @ target.standing)[None]
    lowest, hips = (
        min(contact_patch(target, leg).heights(target, world).min() for leg in legs),
        target.hips(world)[0, 2],
    )
    is_upright = hips - lowest > target.length(legs[0]) / 2
    hangs = abs(hips - placement[2, 3]) < abs(lowest - placement[2, 3]) and abs(hips) < abs(lowest)
    return float(
        lowest if is_upright and not hangs and target.stance.pose == target.stance.shape.REST else placement[2, 3]
    )


def rough_motion(
    source: Character, target: Character, pairing: Pairing, path: TravelMap, gait: Gait, floor: float
) -> Pose:
    """The target with the source's directions and twists, and with its hips as many legs over its floor."""
    skeleton, leg = target.skeleton, target.hind_legs[0]
    wanted_axes = orientations(source, gait.axes, pairing)
    if target.bones.pelvis in wanted_axes and pairing.pairs[target.bones.pelvis] == source.hip_bone:
        wanted_axes[target.bones.pelvis] = _along_hips(source, wanted_axes[target.bones.pelvis])
    turns = bone_rotations(target, wanted_axes, pairing)
    pose = within_limits(skeleton, posed(skeleton, target.pose.spread(len(source.pose)), turns))
    points = [point.track(skeleton, target.standing[None])[0] for point in contact_patch(target, leg).points]
    foot = target.stance.heads[skeleton.index(leg.sole)]
    ankle = target.scale * np.max((foot - points) @ target.stance.up) if leg.end else 0.0
    hips, world, floating = source.hips(source.world), skeleton.world(pose), skeleton.index(target.floating)
    wanted = np.column_stack([path(hips)[:, :2], floor + ankle + path.scale * (hips[:, 2] - gait.floor - gait.ankle)])
    return posed(skeleton, pose, {}, {floating: world[:, floating, :3, 3] + wanted - target.hips(world)})


def _along_hips(source: Character, axes: Floats) -> Floats:
    """The pelvis's axes (F, 3, 3) with X along the line of the hip joints, which may ride on bones of their own."""
    if len(source.hind_legs) != 2:
        return axes
    one, other = (source.world[:, source.skeleton.index(leg.upper), :3, 3] for leg in source.hind_legs)
    if norm(one - other).min() < _NARROWEST_HIPS * source.height:
        return axes
    line = unit(one - other) * np.copysign(1, dot(one - other, axes[..., 0]).sum())
    return shortest_turn(axes[..., 0], line) @ axes


def copied_motion(source: Character, target: Character, pairing: Pairing, path: TravelMap) -> Pose:
    """The motion of a target that has the source's skeleton, with every channel of every bone."""
    skeleton, start, copied = target.skeleton, target.pose.spread(len(source.pose)), copied_channels(source, target)
    bones = [skeleton.index(name) for name, leader in pairing.leaders.items() if leader.bone == name]
    start.location[:, bones], start.scale[:, bones] = copied.location[:, bones], copied.scale[:, bones]
    order = [source.skeleton.index(name) for name in skeleton.names]
    heads = {bone: path(source.world[:, order[bone], :3, 3]) for bone in bones if skeleton.parents[bone] < 0}
    wanted = orientations(source, target.axes[np.argsort(order)], pairing)
    return posed(skeleton, start, bone_rotations(target, wanted, pairing), heads)


def copied_channels(source: Character, target: Character) -> Pose:
    """The source's clip as channels of a target that has the same skeleton."""
    order, clip = [source.skeleton.index(name) for name in target.skeleton.names], source.pose
    location = clip.location[:, order] * (target.skeleton.size / source.skeleton.size)
    return Pose(location, clip.rotation[:, order], clip.scale[:, order], clip.placement)
