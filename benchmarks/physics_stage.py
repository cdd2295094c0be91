"""Sets the scenes of `physics_scenes` up in Blender, as an animator would. The add-on must be registered."""

import bpy
import numpy as np
from mathutils import Matrix

from ikcore.physics import Throw

FIRST = 1
"""The frame of a scene's row 0."""


def link(name, data=None, location=(0, 0, 0)):
    """A new object in the scene."""
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    bpy.context.scene.collection.objects.link(obj)
    return obj


def armature(problem, name="Rig"):
    """The active rig of a problem, with its limits and pins."""
    skeleton, rig = problem.skeleton, link(name, bpy.data.armatures.new(name))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone, rest in zip(skeleton.bones, skeleton.rest, strict=True):
        made = rig.data.edit_bones.new(bone.name)
        made.tail = (0, bone.length, 0)
        made.matrix, made.parent = Matrix(rest.tolist()), rig.data.edit_bones.get(bone.parent or "")
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in skeleton.bones:
        for letter, axis in zip("xyz", bone.joint.turn, strict=True):
            settings = {"lock_ik": axis is None}
            if axis and axis.limited:
                settings |= {"use_ik_limit": True, "ik_min": axis.low, "ik_max": axis.high}
            for setting, value in settings.items():
                setattr(rig.pose.bones[bone.name], f"{setting}_{letter}", value)
    rig.tether.floating_bone = problem.floating or ""
    for pin in problem.goals:
        target = link(f"{pin.bone} pin")
        target.matrix_world = Matrix(np.asarray(pin.target).tolist())
        bpy.ops.tether.add_goal(bone=pin.bone, target=target.name, kind="POSE", pin=True)
        for row, influence in enumerate(pin.presence) if len(pin.presence) > 1 else ():
            rig.tether.goals[-1].influence = influence
            rig.tether.goals[-1].keyframe_insert("influence", frame=FIRST + row)
    return rig


def key_poses(rig, names, rows, locations, rotations):
    """Keys every bone's rotation, in its own mode, and the floating bone's location."""
    for index, name in enumerate(names):
        bone = rig.pose.bones[name]
        for row, location, rotation in zip(rows, locations[:, index], rotations[:, index], strict=True):
            bone.location, bone.rotation_quaternion = location, rotation
            channel = "rotation_quaternion"
            if bone.rotation_mode == "AXIS_ANGLE":
                axis, angle = bone.rotation_quaternion.to_axis_angle()
                bone.rotation_axis_angle, channel = (angle, *axis), "rotation_axis_angle"
            elif bone.rotation_mode != "QUATERNION":
                bone.rotation_euler, channel = bone.rotation_quaternion.to_euler(bone.rotation_mode), "rotation_euler"
            for keyed in (channel, "location")[: 1 + (name == rig.tether.floating_bone)]:
                bone.keyframe_insert(keyed, frame=FIRST + row)


def demand(rig, kind, **settings):
    """Adds a demand as the panel does."""
    bpy.context.view_layer.objects.active = rig
    bpy.ops.tether.add_demand(kind=kind)
    item = rig.tether.physics.active_demand
    for name, value in settings.items():
        setattr(item, name, value)
    return item


def keyed(scene, mode="QUATERNION"):
    """The rig of a humanoid `KeyedScene`, with its keys and its demand."""
    rig, keys, (asked,) = armature(scene.problem), scene.keys, scene.demands
    for bone in rig.pose.bones:
        bone.rotation_mode = mode
    key_poses(rig, scene.problem.skeleton.names, keys.frames, keys.values[..., :3], keys.values[..., 3:7])
    share = asked.offset[1] / rig.data.bones[asked.bone].length if asked.bone else 0
    point = {"frame": FIRST + asked.frame, "bone": asked.bone or "", "head_tail": share}
    if isinstance(asked, Throw):
        target, flight = link("Target", location=asked.target), round(asked.flight * scene.physics.frame_rate)
        demand(rig, "THROW", target=target, flight=flight, mass=asked.mass, prop=link("Ball"), **point)
    else:
        demand(rig, "VELOCITY", velocity=asked.velocity, **point)
    return rig


def animated(problem, physics=None, name="Rig"):
    """The rig of a problem with a key on every frame, and if `physics` is given its bones' own masses."""
    rig, source = armature(problem, name), problem.source
    key_poses(rig, problem.skeleton.names, range(len(source)), source.location, source.rotation)
    for bone, mass in zip(problem.skeleton.names, physics.masses.mass, strict=True) if physics else ():
        rig.pose.bones[bone].tether.mass.use_own, rig.pose.bones[bone].tether.mass.own = True, mass
    return rig
