"""`retarget_motion`: a clip of one character, played by another."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..anatomy.body import loose_links
from ..anatomy.shape import Shape, angle_between
from ..anatomy.stance import Stance
from ..arrays import Floats, affine, dot, unit
from ..errors import SolverError
from ..figure import rotations
from ..figure.analytic import shortest_turn
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from ..motion.contacts import Contact
from ..motion.gait import has_lone_first_pose, up_axis
from ..motion.loops import close_loop, is_cycle
from ..steps import Steps, blocking, stage
from .character import Character
from .collision import collision_of
from .gait import Gait
from .grounding import Grounding
from .pairing import Pairing, same_skeleton
from .relaxation import Track
from .rough import TravelMap, copied_channels, copied_motion, floor_under, rough_motion
from .solving import solved_steps
from .timing import Timing
from .touch import Touch
from .transfer import posed

_LOPSIDED = np.radians(10)  # between a leg and the mirror image of the other


@dataclass(frozen=True, eq=False)
class Retargeted:
    """A motion of the target.

    Attributes:
        pose: One frame for each of the source's.
        pairs: The source bone that each target bone follows.
        scale: The target's leg length over the source's, in the world.
        loop: Whether the motion repeats.
        floor: The height of the floor on which it stands.
        velocity: (3,), how far the ground moves in a frame under a cycle in place.
        contacts: When its heels, toes and hands are at rest.
        warnings: Sentences for the user.
    """

    pose: Pose
    pairs: dict[str, str]
    scale: float
    loop: bool = False
    floor: float = 0.0
    velocity: Floats = field(default_factory=lambda: np.zeros(3))
    contacts: list[Contact] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def retarget_motion_steps(
    source: Character,
    target: Character,
    *,
    frame_rate: float,
    pairs: Mapping[str, str] | None = None,
    scale_travel: bool = True,
    contacts: bool = True,
    touch: bool = True,
    collision: bool = True,
    loop: bool | None = None,
) -> Steps[Retargeted]:
    """Motion retargeting: the target plays the source's clip, with its heading and its timing.

    Bones pair by role, so names, rest poses, rolls, units and counts of bones may all differ. Limits that the target's
    bones have are kept. Its other bones get natural joints, widened to hold the motion.

    Args:
        source: With the clip as its pose.
        target: With one frame as its pose, or one for each of the clip's.
        frame_rate: The clip's frames in a real second, at a person's size.
        pairs: Corrections: by target bone, the source bone to follow, or "" for none.
        scale_travel: Scale the path by the legs' length, about each character's origin. Otherwise the target's hips
            pass over the same points of the world as the source's.
        contacts: Hold the feet, and hands on the floor, where the source does, with the soles on the floor.
        touch: Keep hands on what they touch in the source: each other, the body, or one prop.
        collision: Keep the limbs out of the body and out of the floor.
        loop: Whether the clip repeats. By default it does if that is evident.

    Raises:
        SkeletonError: The bodies can't be paired. The message names what is missing.
        SolverError: The frame rate is not above zero, or the target's pose has another number of frames.
    """
    frames = len(source.pose)
    if not 0 < frame_rate < np.inf:
        raise SolverError("To retarget, give a frame rate that is above zero.")
    if len(target.pose) not in (1, frames):
        raise SolverError(f"The target's pose has {len(target.pose)} frames. Give it 1, or {frames} like the clip.")
    yield 0.0
    given, skip = target.skeleton, int(has_lone_first_pose(source.pose))
    target = _with_attached_ends(_with_body_of(target, source))
    pairing = Pairing(source, target, pairs)
    loop = is_cycle(source.pose[skip:]) if loop is None else loop
    corrects = bool(source.hind_legs and source.stance.body.pelvis) and (contacts or touch or collision)
    if pairing.is_copy and not corrects:
        path = TravelMap(source, target, True, scale_travel)
        pose = _detached(given, target.skeleton, copied_motion(source, target, pairing, path))
        return Retargeted(pose, pairing.pairs, path.scale, loop)
    source = _upright(source if pairing.is_copy else _symmetric(source))
    period = close_loop(source.skeleton, source.pose[skip:], source.floating).period if loop and frames > 2 else 0
    path, gait = TravelMap(source, target, pairing.is_copy, scale_travel), Gait(source[skip:], frame_rate, period)
    floor, velocity, resting = floor_under(target), gait.velocity * path.travel, list[Contact]()
    yield 0.1
    if pairing.is_copy:
        target.axes = gait.axes[[source.skeleton.index(name) for name in target.skeleton.names]]
        pose = copied_motion(source, target, pairing, path)
    else:
        pose = rough_motion(source, target, pairing, path, gait, floor)
    yield 0.2
    if corrects and frames - skip > 1:  # a T-pose on the first frame is carried over, but is no part of the motion
        start, timing, tracks = pose[skip:], Timing(frame_rate), list[Track]()
        limbs = {theirs.limb: ours.limb for theirs, ours in pairing.limbs}
        if not pairing.is_copy:
            start = replace(start, rotation=timing.without_jumps(start.rotation))
        if loop:
            cycle = close_loop(target.skeleton, start, target.floating)
            start, timing = cycle.pose, Timing(frame_rate, cycle.period)
        if contacts:
            supports = {ours: gait.supports[theirs].scaled(path.scale) for theirs, ours in limbs.items()}
            grounding = Grounding(target.replaced(start), supports, (floor, velocity), timing)
            start, tracks = grounding.pose, grounding.tracks
            resting = [replace(each, first=each.first + skip, last=each.last + skip) for each in grounding.contacts]
        placed = target.replaced(start)
        touches = Touch(source[skip:], placed, limbs, timing).goals() if touch else []
        yield 0.3
        shapes = collision_of(placed, floor, contacts) if collision else None
        solved = yield from stage(solved_steps(placed, tracks, touches, shapes, timing), 0.3, 1.0)
        pose.location[skip:], pose.rotation[skip:] = solved.location, solved.rotation
    pose = _detached(given, target.skeleton, pose)
    return Retargeted(pose, pairing.pairs, path.scale, loop, floor, velocity, resting, pairing.warnings)


retarget_motion = blocking(retarget_motion_steps)


def _with_body_of(target: Character, source: Character) -> Character:
    """A copy of the source's skeleton has the source's body. Its rest pose alone may not show that."""
    if target.is_described or not same_skeleton(source.skeleton, target.skeleton):
        return target
    shape = Shape(target.skeleton, copied_channels(source, target), source.stance.shape.outline)
    return target.replaced(target.pose, stance=Stance(shape, source.stance.body))


def _with_attached_ends(target: Character) -> Character:
    """The target with each foot or hand that hangs from a root moved under its limb."""
    skeleton = target.skeleton
    links = loose_links({bone.name: bone.parent for bone in skeleton.bones}, target.stance.body.limbs)
    if not links or any(not bone.counted for bone in skeleton.bones):  # a control rig's proxy has done so
        return target
    shape = Shape(skeleton, target.pose).reparented({skeleton.index(a): skeleton.index(b) for a, b in links.items()})
    return target.replaced(shape.clip, skeleton=shape.skeleton)


def _symmetric(source: Character) -> Character:
    """The source, standing in its mean pose if its rest pose is a frame in mid-stride, as in a file with no skin."""
    stance, shape, legs = source.stance, source.stance.shape, source.hind_legs
    if stance.pose != shape.REST or len(legs) != 2:
        return source
    left, right = (stance.joints(leg) for leg in legs)
    side = unit(left[0] - right[0])
    ours, theirs = np.diff(left, axis=0), np.diff(right, axis=0)
    lopsided = angle_between(ours, theirs - 2 * dot(theirs, side)[..., None] * side).max(0)
    if lopsided[shape.REST] < _LOPSIDED + lopsided[shape.MEAN]:
        return source
    mean = Stance(shape, stance.body, shape.MEAN)
    return Character(source.skeleton, source.pose, stance=mean, floor=source.floor, world=source.world)


def _upright(source: Character) -> Character:
    """The source, turned so that Z is up if another axis evidently is."""
    legs = source.stance.body.legs
    feet = source.world[..., :3, 3][:, [source.skeleton.index(leg.toe or leg.sole) for leg in legs]]
    up = up_axis(feet, source.hips(source.world), height=source.height)
    if up[2] == 1:
        return source
    turn = affine(shortest_turn(up, np.eye(3)[2]) if up[2] == 0 else np.diag([1.0, -1, -1]))
    return source.replaced(replace(source.pose, placement=turn @ source.pose.placement), turn @ source.world)


def _detached(given: Skeleton, attached: Skeleton, pose: Pose) -> Pose:
    """A pose of the skeleton that `_with_attached_ends` made, as a pose of the `given` one."""
    if attached is given:
        return pose
    world, loose = attached.world(pose), np.flatnonzero(attached.parents != given.parents).tolist()
    turns = {bone: rotations.rotation_part(world[:, bone]) for bone in loose}
    return posed(given, pose, turns, {bone: world[:, bone, :3, 3] for bone in loose})
