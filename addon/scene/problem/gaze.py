"""Turns a Look At goal into Aim goals for the face and the eyes, and a posture that shares the turn."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from ...core import ikcore
from ...properties.types import Rig
from .surface import read_face

MOST_BONES = 8  # that turn, on a rig whose legs are not known
TAKE_HOLD = 4  # the aim has full influence once the attention has reached a quarter


def face_of(rig: Rig, bone: str) -> ikcore.anatomy.surface.Face:
    """The character's face if `bone` is its head. Any other bone is taken to face the armature's -Y at rest."""
    face = read_face(rig)
    if face and face.bone == bone:
        return face
    axes = np.array(rig.data.bones[bone].matrix_local)[:3, :3]
    return ikcore.anatomy.surface.Face(bone, np.zeros(3), -axes[1], axes[2])


def turning_bones(rig: Rig, skeleton: ikcore.Skeleton, head: str, most: int) -> tuple[list[int], list[int]]:
    """The spine and the neck with the head, from the pelvis upwards: at most `most` bones, none moving a leg."""
    limbs = [limb for limb in rig.tether.character.limbs if limb.upper in rig.pose.bones]
    legs, arms = ([skeleton.index(limb.upper) for limb in limbs if limb.kind == kind] for kind in ("LEG", "ARM"))
    floating = [skeleton.index(name) for name in [rig.tether.floating_bone] if name in rig.pose.bones]
    fixed, (first, *above) = set(skeleton.needed_for(legs + floating)), skeleton.lineage(skeleton.index(head))
    counted = (bone for bone in above if skeleton.bones[bone].counted)
    chain = [first, *takewhile(lambda bone: bone not in fixed, counted)][: most or MOST_BONES][::-1]
    spine = list(takewhile(set(skeleton.needed_for(arms)).__contains__, chain[:-1]))
    return spine, chain[len(spine) :]


def plan_gaze(
    rig: Rig, skeleton: ikcore.Skeleton, aim: ikcore.Goal, posture: ikcore.Pose, rate: float
) -> tuple[list[ikcore.Goal], ikcore.motion.gaze.Gaze]:
    """The goals of the face and then of each eye, and the look that they belong to.

    Args:
        rig: The armature object.
        skeleton: Its bones as the solver sees them.
        aim: An Aim goal of the face at the real target.
        posture: The motion without the look.
        rate: Frames in a real second.
    """
    face, frames = face_of(rig, aim.bone), max(len(posture), *aim.frame_counts)
    posture, carrier = posture.spread(frames), ikcore.arrays.affine()[None]
    if aim.relative_to is not None:
        carrier = skeleton.world(posture)[:, skeleton.index(aim.relative_to)]
        carrier[:, :3, :3] = ikcore.figure.rotations.rotation_part(carrier)
    targets, influence = ikcore.arrays.transformed(carrier, aim.target_points), np.broadcast_to(aim.presence, frames)
    spine, neck = turning_bones(rig, skeleton, aim.bone, aim.chain_length)
    gaze = ikcore.motion.gaze.look_at(skeleton, posture, face, spine, neck, targets, influence, rate)
    faced, seen = (ikcore.arrays.transformed(np.linalg.inv(carrier), points) for points in (gaze.faced, gaze.seen))
    goals = [replace(aim, target=faced, influence=(TAKE_HOLD * gaze.attention).clip(0, 1))]
    forward = skeleton.rest[skeleton.index(face.bone), :3, :3] @ face.forward
    for eye in (name for name in face.eyes if name and all(skeleton.bones[skeleton.index(name)].joint.turn[::2])):
        options: dict[str, Any] = {
            "axis": forward @ skeleton.rest[skeleton.index(eye), :3, :3],
            "offset": (0, 0, 0),
            "chain_length": 1,
        }
        goals.append(replace(goals[0], bone=eye, target=seen, pin=False, name=f"{aim.label}: {eye}", **options))
    return goals, gaze
