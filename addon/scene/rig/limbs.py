"""Finds the limb of a pole goal, and the direction in which it bends."""

from typing import NamedTuple

import numpy as np
from mathutils import Vector

from ...core import ikcore
from ...errors import SceneError
from ...properties.types import Rig, RigBone
from .armature import find_bone, world_matrix
from .limits import read_joint

_STRAIGHT = 0.01  # of the limb's length
_KNEECAP = 0.05  # of the lower limb's length
_ONE_WAY = np.radians(45)  # a hinge bends one way if its range is this much larger on one side of zero


class PoleLimb(NamedTuple):
    """A limb from the head of bone `start` to the point `end_offset` in the frame of bone `end`."""

    start: str
    end: str
    end_offset: tuple[float, float, float] = (0.0, 0.0, 0.0)


def find_limb(rig: Rig, bone: str, asker: str, start: str = "", end: str = "") -> PoleLimb:
    """The limb that bends at a bone's head.

    Unless they are given, it starts at the nearest bone above that can swing, skipping twist bones, and ends
    at the head of the bone's farthest child, or else at its tail.
    """
    middle = find_bone(rig, bone, asker)
    if start:
        find_bone(rig, start, f"{asker}, its limb's start")
    elif middle.parent is None:
        raise SceneError(f'{asker}: "{bone}" has no parent, so no knee or elbow. Choose the shin or the forearm.')
    else:
        swinging = (above for above in middle.parent_recursive if any(read_joint(above, False).turn[::2]))
        start = next(swinging, middle.parent).name
    if end:
        return PoleLimb(start, find_bone(rig, end, f"{asker}, its limb's end").name)
    gaps = {child.name: (child.head_local - middle.bone.head_local).length for child in middle.bone.children}
    if gaps and max(gaps.values()) > _STRAIGHT * middle.bone.length:
        return PoleLimb(start, max(gaps, key=gaps.__getitem__))
    return PoleLimb(start, bone, (0.0, middle.bone.length, 0.0))


def pole_position(rig: Rig, bone: str, asker: str) -> np.ndarray:
    """A world position (3,) in front of the knee: where it points now or, for a straight limb, once it bends."""
    limb, middle = find_limb(rig, bone, asker), world_matrix(rig, bone)
    start, knee = world_matrix(rig, limb.start)[:3, 3], middle[:3, 3]
    end = (world_matrix(rig, limb.end) @ (*limb.end_offset, 1))[:3]
    axis, length = ikcore.arrays.unit(end - start), np.linalg.norm(knee - start) + np.linalg.norm(end - knee)
    out = knee - start - (knee - start) @ axis * axis
    if np.linalg.norm(out) < _STRAIGHT * length:
        lower = np.linalg.pinv(middle[:3, :3]) @ (end - knee)
        out = middle[:3, :3] @ np.cross(lower, _bend_axis(rig.pose.bones[bone]))
    return knee + ikcore.arrays.unit(out) * length / 2


def kneecap(rig: Rig, bone: str, limb: PoleLimb) -> np.ndarray:
    """A point (3,) just in front of a hinge that bends one way, in its bone's axes; for any other joint, its head.

    A pole that turns this point turns a straight limb too, so the limb does not snap round as it starts to bend.
    """
    joint, bones = read_joint(rig.pose.bones[bone], False), rig.data.bones
    swings = [axis for axis in joint.turn[::2] if axis is not None]
    if len(swings) != 1 or joint.turn[1] is not None or not abs(swings[0].low + swings[0].high) > _ONE_WAY:
        return np.zeros(3)
    lower = bones[bone].matrix_local.inverted() @ bones[limb.end].matrix_local @ Vector(limb.end_offset)
    return _KNEECAP * np.cross(np.array(lower), _bend_axis(rig.pose.bones[bone]))


def _bend_axis(bone: RigBone) -> np.ndarray:
    """The axis (3,) about which a joint has its largest one-sided range, in the bone's axes."""
    return ikcore.figure.joints.bend_axis(read_joint(bone, False))
