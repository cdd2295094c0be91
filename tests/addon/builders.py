"""Builds small scenes, and measures them on Blender's evaluated pose. Use it as `import builders`."""

import bpy
import numpy as np

REACHED = 1e-4
"""A goal counts as reached within this distance, in metres."""

LEG = [
    ("thigh", None, (0, 0, 1.1), (0, 0, 0.6)),
    ("shin", "thigh", (0, 0, 0.6), (0, 0, 0.1)),
    ("foot", "shin", (0, 0, 0.1), (0, -0.2, 0.1)),
]
TRUNK = [
    ("hips", None, (0, 0, 1.0), (0, 0, 1.15)),
    ("spine", "hips", (0, 0, 1.15), (0, 0, 1.5)),
    ("head", "spine", (0, 0, 1.5), (0, 0, 1.75)),
]


def limbs(side, x):
    return [
        (f"thigh.{side}", "hips", (0.1 * x, 0, 1.0), (0.1 * x, -0.03, 0.55)),
        (f"shin.{side}", f"thigh.{side}", (0.1 * x, -0.03, 0.55), (0.1 * x, 0, 0.1)),
        (f"foot.{side}", f"shin.{side}", (0.1 * x, 0, 0.1), (0.1 * x, -0.18, 0.02)),
        (f"upper_arm.{side}", "spine", (0.18 * x, 0, 1.45), (0.46 * x, 0.03, 1.45)),
        (f"forearm.{side}", f"upper_arm.{side}", (0.46 * x, 0.03, 1.45), (0.72 * x, 0, 1.45)),
        (f"hand.{side}", f"forearm.{side}", (0.72 * x, 0, 1.45), (0.82 * x, 0, 1.45)),
    ]


def link(name, data=None):
    """A new object in the scene."""
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def activate(obj):
    """Makes `obj` the active and only selected object."""
    for other in bpy.context.selected_objects:
        other.select_set(False)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj
    bpy.context.view_layer.update()
    return obj


def armature(bones, name="Rig"):
    """An active armature from rows of (name, parent, head, tail)."""
    rig = activate(link(name, bpy.data.armatures.new(name)))
    bpy.ops.object.mode_set(mode="EDIT")
    for bone_name, parent, start, end in bones:
        bone = rig.data.edit_bones.new(bone_name)
        bone.head, bone.tail = start, end
        bone.parent = rig.data.edit_bones.get(parent or "")
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def hinge(bone, low, high):
    """Makes a pose bone a hinge about X, between two angles in degrees."""
    bone.lock_ik_y = bone.lock_ik_z = bone.use_ik_limit_x = True
    bone.ik_min_x, bone.ik_max_x = np.radians([low, high])


def leg(name="Rig"):
    """A straight thigh and shin of 0.5 m, hanging from (0, 0, 1.1), and a foot. The knee bends 0 to 150 degrees."""
    rig = armature(LEG, name)
    hinge(rig.pose.bones["shin"], 0, 150)
    return rig


def biped(name="Rig"):
    """A T-posed figure facing -Y: hips, spine, head; thigh, shin, foot, upper_arm, forearm, hand with .L and .R."""
    rig = armature(TRUNK + limbs("L", 1) + limbs("R", -1), name)
    for side in "LR":
        hinge(rig.pose.bones[f"shin.{side}"], 0, 150)
    return rig


def empty(name, location=(0, 0, 0)):
    obj = link(name)
    obj.location = location
    return obj


def key(owner, channel, values):
    """Keys a property of an object or pose bone from {frame: value}."""
    for frame, value in values.items():
        setattr(owner, channel, value)
        owner.keyframe_insert(channel, frame=frame, group=owner.name)
    return owner


def moving_empty(name, points, first=1):
    """An empty keyed at `points`, one a frame."""
    return key(link(name), "location", dict(enumerate(points, first)))


def add_goal(rig, bone, target, kind="POSITION", pin=False, **settings):
    """Adds a goal as a script would; `settings` are further properties of the goal."""
    activate(rig)
    bpy.ops.tether.add_goal(bone=bone, target=target.name, kind=kind, pin=pin)
    goal = rig.tether.goals[-1]
    for name, value in settings.items():
        setattr(goal, name, value)
    return goal


def head(rig, bone):
    """Where a bone's head is in the world now, (3,)."""
    bpy.context.view_layer.update()
    return np.array(rig.matrix_world @ rig.pose.bones[bone].head)


def play(rig, frames):
    """Every bone's world matrix at each of `frames`, which may be fractional: (frames, bones, 4, 4)."""
    matrices = []
    for frame in frames:
        bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)
        matrices.append([np.array(rig.matrix_world @ bone.matrix) for bone in rig.pose.bones])
    return np.array(matrices)


def track(rig, bone, frames):
    """Where a bone's head is in the world at each of `frames`: (frames, 3)."""
    return play(rig, frames)[:, rig.pose.bones.find(bone), :3, 3]
