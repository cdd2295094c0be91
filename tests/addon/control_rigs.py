"""Control rigs for tests, and what to measure on them. Use it as `import control_rigs`."""

import functools
import tempfile
from pathlib import Path

import bpy
import builders
import characters
import numpy as np
import walking

FOLDER = tempfile.TemporaryDirectory(prefix="tether-rigify-")
CHANNELS = ("location", "rotation_quaternion", "rotation_euler", "scale")


@functools.cache
def generated(kind):
    """The file of a Rigify rig that has been set up. Generating takes seconds, so it is done once."""
    bpy.ops.wm.read_homefile(use_empty=True)
    metarig = characters.metarig(kind)
    bpy.ops.pose.rigify_generate()
    bpy.data.objects.remove(metarig)
    builders.activate(bpy.data.objects["rig"])
    bpy.ops.tether.set_up_character()
    clear_goals(bpy.data.objects["rig"])
    path = Path(FOLDER.name) / f"{kind}.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    return path


def clear_goals(rig):
    while rig.tether.goals:
        bpy.ops.tether.remove_goal()


def rigify(kind="human", fk=0.0):
    """The active, generated rig, with all its IK/FK sliders at `fk`."""
    rig = characters.load(generated(kind))
    for bone in rig.pose.bones:
        if "IK_FK" in bone:
            bone["IK_FK"] = float(fk)
    return refreshed(rig)


def refreshed(rig):
    rig.update_tag()
    bpy.context.view_layer.update()
    return rig


def channels(rig):
    return {bone.name: [getattr(bone, name)[:] for name in CHANNELS] for bone in rig.pose.bones}


def changed(rig, before):
    """The bones whose channels differ from `channels(rig)` as it was."""
    return {name for name, values in channels(rig).items() if values != before[name]}


def settings(rig):
    """Every switch, stretch setting and influence."""
    switches = [value for bone in rig.pose.bones for value in bone.values() if isinstance(value, int | float)]
    influences = [(each.influence, each.enabled) for bone in rig.pose.bones for each in bone.constraints]
    return switches, influences, [bone.ik_stretch for bone in rig.pose.bones]


def stretch(rig, bones):
    """The largest share by which one of these bones is longer or shorter than at rest."""
    return max(abs(rig.pose.bones[name].length / rig.data.bones[name].length - 1) for name in bones)


def constrain(rig, bone, kind, target=None, **values):
    """Adds a constraint whose target is a bone's name or an object."""
    constraint = rig.pose.bones[bone].constraints.new(kind)
    if isinstance(target, str):
        constraint.target, constraint.subtarget = rig, target
    elif target:
        constraint.target = target
    for name, value in values.items():
        setattr(constraint, name, value)
    return constraint


def gap(rig, bone, place):
    return np.linalg.norm(builders.head(rig, bone) - place)


def walker():
    """A Rigify human with one cycle of the walk of `walking` keyed on its torso and its IK hands and feet."""
    rig, time = rigify(), np.arange(walking.PERIOD + 1)

    def key(name, way):
        bone = rig.data.bones[name]
        turn = np.array(bone.matrix_local.to_3x3()) if bone.use_local_location else np.eye(3)
        builders.key(rig.pose.bones[name], "location", dict(zip((time + 1).tolist(), way @ turn, strict=True)))

    travel = np.outer(walking.STRIDE * (time - walking.STANCE / 2) / walking.PERIOD, (0, -1, 0)) - (0, 0, 0.06)
    for name in ("torso", "hand_ik.L", "hand_ik.R"):
        key(name, travel)
    for side, lag in (("L", 0), ("R", walking.PERIOD / 2)):
        way = walking.ankle(time - lag, 0) + np.array([walking.STRIDE * lag / walking.PERIOD, 0])
        key(f"foot_ik.{side}", way @ [(0, -1, 0), (0, 0, 1)])
    bpy.context.scene.frame_set(1)
    return rig
