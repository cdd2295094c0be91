"""Look At: shares the turn towards a target among the spine, the neck, the head and the eyes.

The face's direction is given by its yaw and pitch from the chest, about an upright axis, so it has no roll.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import radians

import numpy as np
import scipy

from ..anatomy.surface import Face
from ..anatomy.turning import free_turn
from ..arrays import TINY, UP, Flags, Floats, apply, cross, dot, norm, smoothstep, transposed, unit
from ..figure import rotations
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton

_HELD, _LOST = radians(135), radians(178)  # the yaws between which a target is let go
_MOST_YAW, _MOST_PITCH = radians(120), radians(55)
_USED = 0.95  # of the joints' ranges, since they bend as well as twist
_MOST_IN_NECK = radians(90)  # for a lone head, however free its joint; for one of several bones, half of it
_SPINE_PITCH = 0.15  # the spine's share of the nod
_EYE_SHARE, _EYE_LEAD, _EYE_RANGE = 0.5, radians(3), radians(30)
_LEVELLED = radians(30)  # a turn this large takes out the source's own tilt of the head
_SPEED = radians(200)  # the fastest turn, in a second
_EASE = 0.1  # seconds over which a turn that is held back starts and ends


@dataclass(frozen=True, eq=False)
class Gaze:
    """A look over F frames.

    Attributes:
        pose: The source, with the spine, neck and head turned.
        faced, seen: (F, 3), world points on the face's and on the eyes' line of sight, as far away as the target.
        attention: (F,), the influence, falling to 0 as the target passes behind.
        in_sight: (F,), whether the eyes reach the target.
    """

    pose: Pose
    faced: Floats
    seen: Floats
    attention: Floats
    in_sight: Flags


def look_at(
    skeleton: Skeleton,
    source: Pose,
    face: Face,
    spine: Sequence[int],
    neck: Sequence[int],
    targets: Floats,
    influence: Floats,
    rate: float,
) -> Gaze:
    """Turns a face towards a target.

    Args:
        skeleton: The bones, whose ranges set each one's share of the turn.
        source: The motion, of F frames.
        face: The face. If it has eye bones, they take a little of the turn.
        spine: The bones of the trunk that turn, from the pelvis upwards.
        neck: Those of the neck, and last the head.
        targets: (F, 3), in the world.
        influence: (F,), from 0 to 1.
        rate: Frames in a second.
    """
    chain = [*spine, *neck]
    chest = int(skeleton.parents[neck[0]])
    posed = skeleton.posed(source, skeleton.needed_for(chain))
    world = np.stack([source.placement @ posed[bone] for bone in chain], 1)
    at_rest = skeleton.rest[neck[-1], :3, :3] @ np.stack([face.forward, cross(face.up, face.forward), face.up], 1)
    carried = source.placement @ (posed[chest] @ np.linalg.inv(skeleton.rest[chest]) if chest >= 0 else np.eye(4))
    forward, up = (unit(carried[:, :3, :3] @ at_rest[:, axis]) for axis in (0, 2))
    body = _upright_frame(forward, up)
    head = _frame(*(unit(world[:, -1, :3, :3] @ axis) for axis in (face.forward, face.up)))
    own = _angles(apply(transposed(body), head[..., 0]))
    efforts = _efforts(skeleton, spine, neck, at_rest[:, 2])
    reach = np.array([min(efforts[-1].sum(), _MOST_YAW), _MOST_PITCH])

    # The eyes are moved back on to the axis of the turn, so that a near target does not chase them.
    lever = world[:, -1, :3, :3] @ (face.eye - face.forward * (face.eye @ face.forward))
    eye = world[:, -1, :3, 3] + lever
    for _ in range(3):
        wanted = _angles(apply(transposed(body), targets - eye))
        hold = 1 - smoothstep((np.abs(wanted[:, 0]) - _HELD) / (_LOST - _HELD))
        lead = _EYE_LEAD * np.tanh(_EYE_SHARE * (wanted - own) / _EYE_LEAD) * (all(face.eyes), 1)
        turn = ((wanted - lead).clip(np.minimum(own, -reach), np.maximum(own, reach)) - own) * hold[:, None]
        steady = _steadied(turn, rate)
        attention = influence * np.maximum(_steadied(hold[:, None], rate)[:, 0], norm(steady - turn)).clip(0, 1)
        level = _frame(apply(body, _direction(own + influence[:, None] * steady)), body[..., 2])
        roll = rotations.matrix_to_vector(head @ transposed(_frame(head[..., 0], body[..., 2])))
        kept = 1 - smoothstep(influence * norm(steady) / _LEVELLED)
        final = _turn(kept * dot(roll, head[..., 0]), level[..., 0]) @ level
        turns = _shared(final @ transposed(head), influence * steady[:, 0], body[..., 2], efforts, len(spine))
        links = np.concatenate([np.diff(world[..., :3, 3], axis=1), lever[:, None]], 1)
        eye = world[:, 0, :3, 3] + apply(turns, links).sum(1)

    distance = np.maximum(norm(targets - eye), 4 * norm(world[:, -1, :3, :3] @ face.eye))[:, None]
    aside = _angles(apply(transposed(level), targets - eye))
    glance = attention[:, None] * aside.clip(-_EYE_RANGE, _EYE_RANGE)
    faced, seen = eye + distance * level[..., 0], eye + distance * apply(level, _direction(glance))
    in_sight = np.abs(aside).max(1) < (_EYE_RANGE if all(face.eyes) else 2 * _EYE_LEAD)
    goals = turns @ rotations.rotation_part(world)
    return Gaze(_turned(skeleton, source, chain, goals), faced, seen, attention, in_sight)


def _frame(forward: Floats, up: Floats) -> Floats:
    """Rotations (F, 3, 3) whose columns are `forward`, left, and the direction nearest to `up`."""
    left = unit(cross(up, forward))
    return np.stack([forward, left, cross(forward, left)], -1)


def _upright_frame(forward: Floats, up: Floats) -> Floats:
    """The chest's axes (F, 3, 3), made level as far as the chest is upright. One who lies has an up of their own."""
    level = unit(up + 50 * (up[:, 2:] - 0.2).clip(0) ** 3 * UP)
    ahead = unit(cross(cross(up, forward), level))
    return np.stack([ahead, cross(level, ahead), level], -1)


def _angles(directions: Floats) -> Floats:
    """The yaw and pitch (F, 2) of directions (F, 3) given as forward, left and up."""
    x, y, z = directions.T
    return np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], 1)


def _direction(angles: Floats) -> Floats:
    """The inverse of `_angles`."""
    yaw, pitch = angles.T
    return np.stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)], 1)


def _turn(angles: Floats, axes: Floats) -> Floats:
    return rotations.vector_to_matrix(angles[..., None] * axes)


def _efforts(skeleton: Skeleton, spine: Sequence[int], neck: Sequence[int], up: Floats) -> Floats:
    """Each bone's yaw (E, C) for efforts from 0 to 1. It is linear in the neck; the spine joins in later."""
    ranges = []
    for bone in (*spine, *neck):
        joint, axis = skeleton.bones[bone].joint, unit(up @ skeleton.rest[bone, :3, :3])
        room = min(free_turn(joint, np.array(joint.neutral), side * axis) for side in (1, -1))
        ranges.append(_USED * min(room, _MOST_IN_NECK / min(len(neck), 2)))
    powers = np.repeat([2, 1], [len(spine), len(neck)])
    return np.linspace(0, 1, 33)[:, None] ** powers * np.maximum(ranges, 1e-6)


def _steadied(angles: Floats, rate: float) -> Floats:
    """Angles (F, N) that change no faster than a head turns. Where they had to be held back, they are eased too."""
    step = _SPEED / rate
    if len(angles) < 2 or np.abs(np.diff(angles, axis=0)).max() <= step:
        return angles
    ramp = step * np.arange(len(angles))[:, None]

    def envelope(values: Floats) -> Floats:
        """The greatest function below `values` whose slope is within the speed."""
        before, after = np.minimum.accumulate(values - ramp), np.minimum.accumulate((values + ramp)[::-1])[::-1]
        return np.minimum(before + ramp, after - ramp)

    def blurred(values: Floats) -> Floats:
        return scipy.ndimage.gaussian_filter1d(values, _EASE * rate, axis=0, mode="nearest")

    limited = (envelope(angles) - envelope(-angles)) / 2
    share = (3 * blurred(1.0 * (np.abs(limited - angles) > 1e-9))).clip(0, 1)
    return limited + smoothstep(share) * (blurred(limited) - limited)


def _shared(whole: Floats, yaw: Floats, up: Floats, efforts: Floats, spine: int) -> Floats:
    """Each bone's rotation (F, C, 3, 3) in the world, which adds up along the chain to the head's `whole` one."""
    totals = efforts.cumsum(1)
    shares = np.stack([np.interp(np.abs(yaw), totals[:, -1], column) for column in totals.T], 1)
    yaws = yaw[:, None] * shares / (shares[:, -1:] + TINY)
    nod = rotations.matrix_to_vector(_turn(-yaw, up) @ whole)
    nods = np.concatenate(
        [np.full(spine, _SPINE_PITCH / max(spine, 1)), efforts[-1, spine:] / efforts[-1, spine:].sum()]
    )
    return _turn(yaws, up[:, None]) @ _turn(nods.cumsum() / nods.sum(), nod[:, None])


def _turned(skeleton: Skeleton, source: Pose, chain: list[int], goals: Floats) -> Pose:
    """The source with the bones of a chain at the world rotations `goals` (F, C, 3, 3).

    Each is measured after those below it have turned, since a control rig's head need not follow its neck.
    """
    pose = replace(source, rotation=source.rotation.copy())
    for bone, goal in zip(chain, goals.swapaxes(0, 1), strict=True):
        world = pose.placement @ skeleton.posed(pose, skeleton.needed_for([bone]))[bone]
        change = rotations.from_matrix(transposed(rotations.rotation_part(world)) @ goal)
        pose.rotation[:, bone] = rotations.multiply(pose.rotation[:, bone], change)
    return pose
