"""Tools for many bones' limits at once: fit them to the animation, or mirror them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job
from ..scene.problem.character import animated_span, has_set_up_limits, sample_poses, write_set_up_limits
from ..scene.rig import staging
from ..scene.rig.armature import find_bone
from ..scene.rig.limits import FREE_BALL, read_joint, write_joint
from .set_up import present_stance

STILL = 1e-5  # the most that a quaternion varies on a bone that is not animated


def limits_from_animation(
    context: Any, rig: Any, bones: Sequence[str] = (), widen: bool = False, margin: float = 0.0
) -> Job[list[str]]:
    """The job that gives bones the ranges of their animation, and returns the names of those that it changed.

    Args:
        context: Gives the scene.
        rig: An armature object with an action or NLA strips.
        bones: By default all that the animation turns, apart from the floating bone.
        widen: Only open the present ranges where the animation leaves them.
        margin: Radians of room beyond the animation.
    """
    staging.require_posable(rig)
    for name in bones:
        find_bone(rig, name, "Can't set the limits")
    if animated_span(rig) is None:
        raise SceneError(f'"{rig.name}" has no animation to take limits from. Give it an action first.')
    return _limits_from_animation(context, rig, bones, widen, margin)


def mirror_limits(context: Any, rig: Any, from_side: str = "LEFT", bones: Sequence[str] = ()) -> Job[list[str]]:
    """The job that mirrors the limits of one side, "LEFT" or "RIGHT", and returns the bones that it changed.

    Twins are found by the body's shape, and else by names such as "ear.L". With `bones`, only those and their twins
    take part.
    """
    staging.require_posable(rig)
    poses = yield from sample_poses(context.scene, context.view_layer, rig)
    mirror = ikcore.anatomy.Mirror(present_stance(rig, poses))
    lefts = [bone.name for bone in rig.pose.bones if ikcore.anatomy.hints.side(bone.name) == "LEFT"]
    named = {left: bpy.utils.flip_name(left) for left in lefts}
    twins = {left: right for left, right in named.items() if right != left and right in rig.pose.bones} | mirror.twins()
    pairs = [pair if from_side == "LEFT" else pair[::-1] for pair in twins.items() if not bones or {*pair} & {*bones}]
    if not pairs:
        raise SceneError(
            f'No {"selected " * bool(bones)}bone of "{rig.name}" has a twin. Name them as in "arm.L", "arm.R".'
        )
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


def _limits_from_animation(context: Any, rig: Any, bones: Sequence[str], widen: bool, margin: float) -> Job[list[str]]:
    poses = yield from sample_poses(context.scene, context.view_layer, rig)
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
