"""Follow Through in Blender, measured on the evaluated pose."""

import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest

from tether_ik.scene.animation.actions import Assignment, Curves, fingerprint
from tether_ik.scene.io import settings
from tether_ik.scene.rig.selection import select_bones

FRAMES = range(1, 49)


def hopper(heights=None):
    """A body with a level tail of three bones, marked to trail. By default it jumps up and stays there."""
    tail = [(f"tail{n}", f"tail{n - 1}" if n else "body", (0, 0.2 * n, 1), (0, 0.2 * n + 0.2, 1)) for n in range(3)]
    rig = builders.armature([("body", None, (0, 0, 1), (0, 0, 1.5)), *tail])
    heights = heights or {1: 0, 6: 0, 14: 0.3, 48: 0.3}
    builders.key(rig.pose.bones["body"], "location", {frame: (0, up, 0) for frame, up in heights.items()})
    select_bones(rig, ["tail0", "tail1", "tail2"])
    bpy.ops.tether.mark_trailing()
    return rig


def droop(rig, frames):
    """How far the tail's tip hangs under its root."""
    world = builders.play(rig, frames)
    return world[:, 1, 2, 3] - world[:, 3, 2] @ (0, 0.2, 0, 1)


def keys(rig):
    return fingerprint(Curves(Assignment.of(rig)).motion())


@pytest.mark.parametrize("few_keys", [False, True])
def test_a_tail_trails_overshoots_and_settles_in_a_copy(few_keys):
    rig = hopper()
    rig.tether.use_few_keys = few_keys
    assert [bone.tether.follow_through.enabled for bone in rig.pose.bones] == [False, True, False, False]
    source, before, body = rig.animation_data.action, keys(rig), builders.track(rig, "body", FRAMES)
    bpy.ops.tether.follow_through()
    hanging, once = droop(rig, FRAMES), keys(rig)
    assert hanging[7:11].max() > 0.03
    assert hanging[12:18].min() < -0.03
    assert np.abs(hanging[[0, 3, -1]]).max() < 2e-3
    assert np.array_equal(builders.track(rig, "body", FRAMES), body)
    assert (max(len(curve.keyframe_points) for curve in Curves(Assignment.of(rig)).motion()) < 25) == few_keys
    bpy.ops.tether.follow_through()
    assert keys(rig) == once
    bpy.ops.tether.back_to_source()
    assert (rig.animation_data.action, keys(rig)) == (source, before)
    assert np.abs(droop(rig, FRAMES)).max() < 1e-6


def test_a_loop_closes_and_a_range_rejoins():
    rig = hopper({1: 0, 9: 0.2, 17: 0})
    bpy.ops.tether.follow_through(frame_start=1, frame_end=12)
    assert np.abs(droop(rig, [12, 13, 15])).max() < 1e-4 < 0.01 < np.abs(droop(rig, range(1, 12))).max()
    bpy.ops.tether.back_to_source()
    rig.tether.loop = True
    bpy.ops.tether.follow_through()
    lap = droop(rig, range(1, 18))
    assert lap[0] == pytest.approx(lap[-1], abs=1e-4)
    assert abs(lap[1] - 2 * lap[0] + lap[-2]) < 1.2 * np.abs(np.diff(lap, 2)).max()


def test_the_marks_are_part_of_a_set_up():
    rig = hopper()
    rig.pose.bones["tail0"].tether.follow_through.stiffness = 5
    settings.write(rig.pose.bones["tail2"].tether, settings.read(rig.pose.bones["tail0"].tether), {})
    copied = rig.pose.bones["tail2"].tether.follow_through
    assert (copied.enabled, copied.stiffness) == (True, 5)
    assert bpy.ops.tether.follow_through() == {"FINISHED"}, "one strand may hang from another"


def test_a_ponytail_stays_out_of_the_back():
    rig = builders.biped()
    bpy.ops.tether.set_up_character()
    head = rig.tether.character.head
    bpy.ops.object.mode_set(mode="EDIT")
    parent = rig.data.edit_bones[head]
    top = np.array(parent.tail) + np.array([0, 0.25, 0])
    for n in range(3):
        bone = rig.data.edit_bones.new(f"hair{n}")
        bone.head, bone.tail, bone.parent = top - (0, 0, 0.2 * n), top - (0, 0, 0.2 * n + 0.2), parent
        parent = bone
    bpy.ops.object.mode_set(mode="OBJECT")
    builders.key(rig, "location", {1: (0, 0, 0), 10: (0, -1.5, 0), 30: (0, -1.5, 0)})
    rig.pose.bones["hair0"].tether.follow_through.enabled = True
    nearest = []
    for rig.tether.collision.enabled in (False, True):
        bpy.ops.tether.follow_through(frame_start=1, frame_end=30)
        world = builders.play(rig, range(1, 31))
        nearest.append((world[:, rig.pose.bones.find("hair2"), 1] @ (0, 0.2, 0, 1) - world[:, 0, 1, 3]).min())
    assert nearest[0] < 0 < 0.05 < nearest[1]


def test_the_fox_gets_its_tail_marked_and_nothing_else_moves(data):
    rig = characters.load(data("rigs/Fox.glb"))
    bpy.ops.tether.set_up_character()
    select_bones(rig, [])
    bpy.ops.tether.mark_trailing()
    before = builders.play(rig, range(20))
    bpy.ops.tether.follow_through(frame_start=0, frame_end=19)
    moved = np.abs(builders.play(rig, range(20)) - before).max((0, 2, 3)) > 1e-4
    assert moved.tolist() == ["Tail" in bone.name for bone in rig.pose.bones]


def test_the_controls_of_a_rigify_arm_trail():
    rig = control_rigs.rigify(fk=1.0)
    builders.key(rig, "location", {1: (0, 0, 0), 8: (0, 0.3, 0), 16: (0, 0.3, 0)})
    rig.pose.bones["forearm_fk.L"].tether.follow_through.enabled = True
    before = builders.track(rig, "DEF-hand.L", range(1, 17))
    bpy.ops.tether.follow_through(frame_start=1, frame_end=16)
    lag = (builders.track(rig, "DEF-hand.L", range(1, 17)) - before)[:, 1]
    assert lag[:5].min() < -0.01 < 0.01 < lag[5:].max()


def test_bad_marks_are_refused():
    rig = hopper()
    rig.tether.floating_bone, rig.pose.bones["body"].tether.follow_through.enabled = "body", True
    with pytest.raises(RuntimeError, match='"body" carries the whole body'):
        bpy.ops.tether.follow_through()
    for bone in rig.pose.bones:
        bone.tether.follow_through.enabled = False
    with pytest.raises(RuntimeError, match="is marked to trail"):
        bpy.ops.tether.follow_through()
    assert len(bpy.data.actions) == 1
