"""A bake is redone from its source until the user edits, replaces or keeps it."""

import baking
import bpy
import builders
import numpy as np
import pytest
from baking import SAME, around, bake, curves, hand_miss, pose, reach, waving_biped
from builders import REACHED, play
from mathutils import Quaternion

from tether_ik.scene.animation.actions import Assignment
from tether_ik.scene.animation.source import has_bake


def action_names():
    return sorted(action.name for action in bpy.data.actions)


@pytest.mark.parametrize("animated", [True, False])
def test_twice_equals_once_after_other_goals_solves_and_a_reload(scene, tmp_path, animated):
    rig = waving_biped() if animated else builders.biped()
    target = reach(rig)
    scene.frame_set(25)
    bake(20, 30)
    once, names = curves(rig), action_names()
    target.location.z += 0.3
    bake(20, 30)
    target.location.z -= 0.5
    bpy.ops.tether.solve()
    target.location = (0.45, -0.25, 1.35)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "baked.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
    bake(20, 30)
    assert curves(bpy.data.objects["Rig"]) == once
    assert action_names() == names


def test_a_solve_before_the_first_bake_is_not_its_source():
    rig = waving_biped()
    reach(rig)
    motion = play(rig, around(20, 30))
    bpy.ops.tether.solve()
    bake(20, 30)
    np.testing.assert_allclose(play(rig, around(20, 30)), motion, atol=SAME)


@pytest.mark.parametrize(("first", "last"), [(25, 30), (35, 50), (41, 45), (50, 55), (5, 20)])
def test_keys_of_an_earlier_bake_outside_the_new_range_stay(first, last):
    rig = waving_biped()
    target = reach(rig)
    bake(20, 40)
    earlier = play(rig, around(first, last))
    target.location.z += 0.2
    bake(first, last)
    once = curves(rig)
    bake(first, last)
    assert curves(rig) == once
    assert hand_miss(rig, target, range(first, last + 1)) < REACHED
    np.testing.assert_allclose(play(rig, around(first, last)), earlier, atol=SAME)


def test_what_no_longer_moves_goes_back_to_the_source_within_the_range():
    rig = waving_biped()
    target = reach(rig)
    keys, source = curves(rig), play(rig, range(25, 31))
    bake(20, 40)
    rig.tether.goals[0].influence = 0
    bake(25, 30)
    np.testing.assert_allclose(play(rig, range(25, 31)), source, atol=SAME)
    assert hand_miss(rig, target, [20, 24, 31, 40]) < REACHED
    bake(20, 40)
    assert curves(rig) == keys


def test_an_edited_bake_becomes_the_source():
    rig = waving_biped()
    reach(rig)
    bake(20, 30)
    baking.curve(rig, "hips", "location", 0).keyframe_points[0].co.y += 0.01
    edited, keys = Assignment.of(rig), curves(rig)
    bake(20, 30)
    assert curves(edited) == keys
    assert baking.curve(rig, "hips", "location", 0).evaluate(1) == pytest.approx(0.01)
    bpy.ops.tether.back_to_source()
    assert Assignment.of(rig) == edited


def test_a_newly_assigned_action_becomes_the_source_and_the_old_bake_stays():
    rig = waving_biped()
    target = reach(rig)
    bake(20, 30)
    first_bake = rig.animation_data.action
    rig.animation_data.action = None
    builders.key(rig.pose.bones["hips"], "location", {1: (0.02, 0, 0)})
    assigned = rig.animation_data.action
    assert not has_bake(rig)
    bake(20, 30)
    assert rig.tether.baking.source == assigned
    assert first_bake.use_fake_user
    assert hand_miss(rig, target, [20, 30]) < REACHED


def test_a_pose_set_by_hand_over_a_bake_becomes_the_source():
    rig = waving_biped()
    reach(rig)
    bake(20, 30)
    forearm = rig.pose.bones["forearm.L"]
    forearm.rotation_quaternion = by_hand = Quaternion((0, 0.2, -1.2))
    bake(20, 30)
    bpy.context.scene.frame_set(50)
    assert forearm.rotation_quaternion == by_hand


@pytest.mark.parametrize("animated", [True, False])
def test_back_to_source_restores_action_and_pose(scene, animated):
    rig = waving_biped() if animated else builders.biped()
    reach(rig)
    scene.frame_set(25)
    source, before, names = Assignment.of(rig), pose(rig), action_names()
    bake(20, 30)
    bake(24, 26)
    assert bpy.ops.tether.back_to_source() == {"FINISHED"}
    assert (Assignment.of(rig), action_names()) == (source, names)
    np.testing.assert_array_equal(pose(rig), before)
    assert not rig.tether.goals[0].measured
    assert not bpy.ops.tether.back_to_source.poll()


def test_back_to_source_loses_no_edit():
    rig = waving_biped()
    reach(rig)
    bake(20, 30)
    edited = rig.animation_data.action
    rig.pose.bones["head"].keyframe_insert("scale")
    bpy.ops.tether.back_to_source()
    assert edited.use_fake_user


def test_a_kept_bake_is_the_next_source():
    rig = waving_biped()
    target = reach(rig)
    bake(20, 30)
    assert bpy.ops.tether.keep_bake() == {"FINISHED"}
    assert not has_bake(rig)
    rig.tether.goals[0].influence = 0
    bake(20, 30)
    assert hand_miss(rig, target, [20, 30]) < REACHED


def test_goal_settings_keyed_after_a_bake_count_and_are_not_an_edit():
    rig = waving_biped()
    target = reach(rig)
    source, keys, motion = Assignment.of(rig), curves(rig), play(rig, [20])
    bake(20, 30)
    builders.key(rig.tether.goals[0], "influence", {20: 0, 28: 1})
    bake(20, 30)
    np.testing.assert_allclose(play(rig, [20]), motion, atol=0.05)
    assert hand_miss(rig, target, [28, 30]) < REACHED
    assert rig.tether.baking.source == source.action
    bpy.ops.tether.back_to_source()
    assert curves(source) == keys
    assert set(curves(rig)) - set(keys) == {("tether.goals[0].influence", 0)}


def test_a_bake_that_another_rig_plays_is_not_deleted():
    rig = waving_biped()
    target = reach(rig)
    bake(20, 30)
    other = builders.biped("Other")
    Assignment.of(rig).apply(other)
    keys = curves(other)
    target.location.z += 0.1
    builders.activate(rig)
    bake(20, 30)
    assert curves(other) == keys
