"""Scenes and probes for the tests of Solve and Bake."""

import bpy
import builders
import numpy as np
from mathutils import Quaternion

from tether_ik.scene.animation.actions import Assignment, Curves
from tether_ik.scene.animation.keys import Keyframes
from tether_ik.scene.rig.channels import Channels, rotation_property

SAME = 1e-5
"""World matrices that differ by less show the same motion, in single precision."""
ARM = ("upper_arm.L", "forearm.L")


def key_turns(bone, turns):
    """Keys {frame: rotation vector} in the bone's own rotation mode."""
    mode = bone.rotation_mode
    for frame, vector in turns.items():
        turn = Quaternion(vector)
        if mode == "AXIS_ANGLE":
            value = (turn.angle, *turn.axis)
        else:
            value = turn if mode == "QUATERNION" else turn.to_euler(mode)
        builders.key(bone, rotation_property(mode), {frame: value})


def waving_biped(mode="QUATERNION", name="Rig"):
    """A biped with Bezier keys on frames 1 to 60. Its left forearm has a pose but no keys."""
    rig = builders.biped(name)
    bones = rig.pose.bones
    bones["forearm.L"].rotation_quaternion = Quaternion((0.1, 0, -0.9))
    for bone in bones:
        bone.rotation_mode = mode
    key_turns(bones["upper_arm.L"], {1: (0.1, 0, 0), 15: (-0.4, 0.1, 0), 33: (0.2, 0, 0.2), 60: (-0.2, 0, 0.1)})
    key_turns(bones["spine"], {1: (0.05, 0, 0), 28: (0.1, 0.1, 0), 60: (0, -0.1, 0.05)})
    builders.key(bones["hips"], "location", {1: (0, 0, 0), 60: (0.05, -0.03, 0)})
    bpy.context.scene.frame_set(1)
    return rig


def reach(rig, point=(0.45, -0.25, 1.35)):
    """Sends the left hand to a new empty with the arm alone, and returns the empty."""
    target = builders.empty("Goal", point)
    builders.add_goal(rig, "hand.L", target, chain_length=2)
    return target


def bake(first=None, last=None):
    ends = {} if first is None else {"frame_start": first, "frame_end": last}
    assert bpy.ops.tether.bake(**ends) == {"FINISHED"}


def hand_miss(rig, target, frames):
    return np.linalg.norm(builders.track(rig, "hand.L", frames) - target.location, axis=1).max()


def around(first, last, step=0.5):
    """Frames from -10 to 90 that lie outside a bake and its two seams."""
    times = np.arange(-10, 90, step)
    return times[(times <= first - 1) | (times >= last + 1)]


def curves(assignment):
    """{(data path, index): every key with its handles} of an assignment, or of an object's."""
    assignment = assignment if isinstance(assignment, Assignment) else Assignment.of(assignment)
    return {(c.data_path, c.array_index): Keyframes.read(c).points.tolist() for c in Curves(assignment)}


def curve(rig, bone, name, index):
    return Curves(Assignment.of(rig)).playing(f'pose.bones["{bone}"].{name}', index)


def changed_channels(before, after):
    """The (bone, property) of the curves that differ between two results of `curves`."""
    paths = {path for path, index in before | after if before.get((path, index)) != after.get((path, index))}
    return {(path.split('"')[1], path.rsplit(".", 1)[1]) for path in paths}


def pose(rig):
    """All channels as they stand."""
    bpy.context.view_layer.update()
    return Channels(rig).read()


def state(rig):
    """All that a failed job must leave as it was."""
    scene = bpy.context.scene
    return {
        "frame": (scene.frame_current, scene.frame_subframe, scene.render.frame_map_new),
        "pose": pose(rig).tolist(),
        "matrices": [np.array(bone.matrix).tolist() for bone in rig.pose.bones],
        "objects": [(o.name, o.hide_viewport, o.visible_get(), o.select_get(), o.users) for o in scene.objects],
        "actions": [(action.name, action.users, action.use_fake_user) for action in bpy.data.actions],
        "assignment": Assignment.of(rig) if rig.animation_data else None,
        "curves": curves(rig),
        "records": (rig.tether.baking.bake_record, rig.tether.baking.solve_record),
    }


def push_down(rig, start=None, **settings):
    """Moves the active action into a strip on a new top track."""
    data = rig.animation_data
    action = data.action
    strip = data.nla_tracks.new().strips.new(
        action.name, int(action.frame_range[0] if start is None else start), action
    )
    for name, value in settings.items():
        setattr(strip, name, value)
    data.action = None
    return strip
