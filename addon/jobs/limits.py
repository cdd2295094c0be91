"""Tools for many bones' limits at once: fit them to the animation, or mirror them."""

from collections.abc import Sequence
from dataclasses import replace

import bpy
import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.control_rig.wiring import loose_ends
from ..scene.problem.character import animated_span, has_set_up_limits, sample_poses, write_set_up_limits
from ..scene.rig import staging
from ..scene.rig.armature import find_bone
from ..scene.rig.limits import FREE_BALL, read_joint, write_joint
from .set_up import present_stance

STILL = 1e-5  # the most that a quaternion varies on a bone that is not animated


def limits_from_animation(
    context: Context, rig: Rig, bones: Sequence[str] = (), widen: bool = False, margin: float = 0.0
) -> Job[list[str]]:
    """Returns a job that fits joint limits to the animation, and gives the names of the bones that it changed.

    Args:
        context: Gives the scene.
        rig: An armature object with an action or NLA strips.
        bones: By default all that the animation rotates, apart from the floating bone.
        widen: Only widen the current limits, where the animation exceeds them.
        margin: Extra range on each side, in radians.
    """
    staging.require_posable(rig)
    for name in bones:
        find_bone(rig, name, "Can't set the limits")
    if animated_span(rig) is None:
        raise SceneError(f'"{rig.name}" has no animation to take limits from. Give it an action first.')
    return _limits_from_animation(context, rig, bones, widen, margin)


def mirror_limits(context: Context, rig: Rig, from_side: str = "LEFT", bones: Sequence[str] = ()) -> Job[list[str]]:
    """A job that copies limits from "LEFT" or "RIGHT" to the other side, and returns the bones that it changed.

    Bones are paired by the body's symmetry, or else by names such as "ear.L". With `bones`, only their pairs change.
    """
    staging.require_posable(rig)
    poses = yield from sample_poses(context.scene, context.view_layer, rig)
    mirror = ikcore.anatomy.Mirror(present_stance(rig, poses))
    lefts = [bone.name for bone in rig.pose.bones if ikcore.anatomy.names.side(bone.name) == "LEFT"]
    named = {left: bpy.utils.flip_name(left) for left in lefts}
    twins = {left: right for left, right in named.items() if right != left and right in rig.pose.bones} | mirror.twins()
    pairs = [pair if from_side == "LEFT" else pair[::-1] for pair in twins.items() if not bones or {*pair} & {*bones}]
    if not pairs:
        which = "selected bone" if bones else "bone"
        raise SceneError(f'No {which} of "{rig.name}" has a twin. Name them as in "arm.L", "arm.R".')
    joints = [read_joint(rig.pose.bones[source]) for source, _ in pairs]  # all are checked before any is written
    changed = []
    for names, joint in zip(pairs, joints, strict=True):
        source, twin = (rig.pose.bones[name] for name in names)
        if joint == FREE_BALL and twin.tether.joint == "BLENDER" and not twin.tether.leave_out:
            continue
        twin.tether.leave_out = source.tether.leave_out
        if not source.tether.leave_out:
            write = write_set_up_limits if has_set_up_limits(source) else write_joint
            write(twin, mirror.joint(replace(joint, also=None), source.name, twin.name))
        changed.append(twin.name)
    return changed


def _limits_from_animation(
    context: Context, rig: Rig, bones: Sequence[str], widen: bool, margin: float
) -> Job[list[str]]:
    poses = yield from sample_poses(context.scene, context.view_layer, rig)
    if loose_ends(rig):  # their limits count from their limbs
        poses = present_stance(rig, poses).shape.clip
    joints = {}
    for bone, turns in zip(rig.pose.bones, poses.rotation.swapaxes(0, 1), strict=True):
        moves = np.ptp(turns, axis=0).max() > STILL and bone.name != rig.tether.floating_bone
        if (bone.name in bones if bones else widen or moves) and not bone.tether.leave_out:
            joint = replace(read_joint(bone), also=None)
            new = (ikcore.anatomy.widened if widen else ikcore.anatomy.fitted)(joint, turns, margin)
            if new != joint:
                joints[bone.name] = new
    for name, joint in joints.items():
        write_joint(rig.pose.bones[name], joint)
    return list(joints)
