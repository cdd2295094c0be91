"""Bake keys what moved in a copy of the action, and changes nothing else."""

import baking
import bpy
import builders
import numpy as np
import pytest
from baking import ARM, SAME, around, bake, curves, hand_miss, reach, waving_biped
from builders import REACHED, play
from mathutils import Quaternion

from ikcore.figure import rotations
from tether_ik.jobs.bake import bake as bake_job
from tether_ik.jobs.bake import default_range
from tether_ik.progress import run
from tether_ik.scene.animation.actions import HAS_SLOTS, Assignment, Curves
from tether_ik.scene.rig.channels import rotation_property

MODES = ["QUATERNION", "AXIS_ANGLE", *rotations.EULER_ORDERS]


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "YZX"])
def test_one_arm_is_baked_and_all_else_stays(scene, mode):
    rig = waving_biped(mode)
    target = reach(rig)
    source, keys, motion = Assignment.of(rig), curves(rig), play(rig, around(20, 40))
    scene.frame_set(7, subframe=0.5)
    bake(20, 40)
    assert (scene.frame_current, scene.frame_subframe) == (7, 0.5)
    assert curves(source) == keys
    assert source.action.use_fake_user
    assert rig.animation_data.action.name == "RigAction Baked"
    assert baking.changed_channels(keys, curves(rig)) == {(bone, rotation_property(mode)) for bone in ARM}
    assert hand_miss(rig, target, range(20, 41)) < REACHED
    np.testing.assert_allclose(play(rig, around(20, 40)), motion, atol=SAME)


def test_a_rig_with_no_animation_gets_an_action_that_plays_without_the_add_on(addon, tmp_path):
    rig = builders.leg()
    points = np.linspace((0, 0.1, 0.3), (0.1, -0.2, 0.5), 10)
    builders.add_goal(rig, "foot", builders.moving_empty("Goal", points))
    bake(1, 10)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "baked.blend"))
    addon.unregister()
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
        np.testing.assert_allclose(builders.track(bpy.data.objects["Rig"], "foot", range(1, 11)), points, atol=REACHED)
    finally:
        addon.register()


def test_the_keys_are_the_same_in_every_version_of_blender():
    rig = builders.armature(builders.LEG[:2])
    thigh = rig.pose.bones["thigh"]
    thigh.rotation_mode = "XYZ"
    builders.hinge(thigh, -90, 90)
    angles = np.array([0.1, 0.2, 0.4])
    points = np.column_stack([0 * angles, 0.5 * np.sin(angles), 1.1 - 0.5 * np.cos(angles)])
    builders.add_goal(rig, "shin", builders.moving_empty("Goal", points))
    bake(1, 3)
    (curve,) = Curves(Assignment.of(rig))
    assert (curve.data_path, curve.array_index, curve.group.name) == ('pose.bones["thigh"].rotation_euler', 0, "thigh")
    keys = [key.co for key in curve.keyframe_points]
    np.testing.assert_allclose(keys, [(0, 0), (1, 0.1), (2, 0.2), (3, 0.4), (4, 0)], atol=2e-4)


def spin(mode, axis, degrees):
    """Bakes a child bone turning about one of its axes on frames 10 to 82, between keys of its own."""
    rig = builders.armature([("base", None, (0, 0, 0), (0, 1, 0)), ("wheel", "base", (0, 1, 0), (0, 2, 0))])
    wheel = rig.pose.bones["wheel"]
    wheel.rotation_mode = mode
    baking.key_turns(wheel, {1: (0.1, 0, 0), 5: (0.02, 0.01, 0), 88: (0.01, 0, 0.02), 100: (0, 0.1, 0.2)})
    target = builders.empty("Goal")
    target.rotation_mode = "QUATERNION"
    turns = np.radians(np.linspace(0, degrees, 73))[:, None] * np.eye(3)[axis]
    builders.key(target, "rotation_quaternion", dict(enumerate(rotations.from_vector(turns), 10)))
    builders.add_goal(rig, "wheel", target, kind="ORIENTATION", chain_length=1)
    outside = np.r_[np.arange(0, 9.1, 0.5), np.arange(83, 102, 0.5)]
    before = play(rig, outside)
    bake(10, 82)
    np.testing.assert_allclose(play(rig, outside), before, atol=SAME)
    wanted = rotations.to_matrix(rotations.from_vector(turns))
    np.testing.assert_allclose(play(rig, range(10, 83))[:, 1, :3, :3], wanted, atol=1e-3)
    return rig


@pytest.mark.parametrize("degrees", [360, 720])
def test_neighbouring_quaternion_keys_agree_in_sign_across_both_seams(degrees):
    keys = np.array(list(curves(spin("QUATERNION", 0, degrees)).values()))[:, :, 1, 1]
    assert (keys[:, 1:] * keys[:, :-1]).sum(0).min() > 0.9


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("mode", MODES)
def test_half_frames_show_no_spin(mode, axis):
    rig = spin(mode, axis, 720)
    turns = rotations.from_matrix(play(rig, np.arange(8, 84.1, 0.5))[:, 1, :3, :3])
    assert np.degrees(2 * np.arccos(np.abs((turns[1:] * turns[:-1]).sum(1)).min())) < 6
    assert rig.pose.bones["wheel"].rotation_mode == mode


def test_each_bone_is_keyed_in_its_own_mode_and_its_name_stays_text():
    names = ['a"]', "b\\", "骨 é", "tip"]
    rows = [
        (name, names[i - 1] if i else None, (0, i / 2, i % 2 / 9), (0, i / 2 + 0.5, 0)) for i, name in enumerate(names)
    ]
    rig = builders.armature(rows)
    rig.rotation_mode, rig.rotation_quaternion = "QUATERNION", Quaternion((0.3, 0, 0.2))
    for name, mode in zip(names, ["ZYX", "QUATERNION", "AXIS_ANGLE"], strict=False):
        rig.pose.bones[name].rotation_mode = mode
    builders.add_goal(rig, "tip", builders.empty("Goal", (0.4, 0.9, 0.5)))
    bake(1, 3)
    expected = {bone.path_from_id(rotation_property(bone.rotation_mode)) for bone in rig.pose.bones[:3]}
    assert {path for path, _ in curves(rig)} == expected
    np.testing.assert_allclose(builders.track(rig, "tip", [2])[0], (0.4, 0.9, 0.5), atol=REACHED)


def test_only_the_floating_bone_gets_location_keys():
    rig = builders.biped()
    rig.tether.floating_bone = "hips"
    target = builders.empty("Goal", (1.5, -1, 1))
    builders.add_goal(rig, "hand.L", target)
    bake(1, 3)
    assert {bone for bone, name in baking.changed_channels({}, curves(rig)) if name == "location"} == {"hips"}
    assert hand_miss(rig, target, [1, 3]) < REACHED


@pytest.mark.parametrize("oddity", ["cycles", "extrapolation", "muted curve", "muted group"])
def test_odd_curves_keep_their_motion_outside_the_range(oddity):
    rig = waving_biped("XYZ")
    target = reach(rig)
    for index in range(3):
        curve = baking.curve(rig, "upper_arm.L", "rotation_euler", index)
        if oddity == "cycles":
            curve.modifiers.new("CYCLES").mode_after = "REPEAT_OFFSET"
            curve.modifiers[0].mode_before = "MIRROR"
        curve.extrapolation = "LINEAR" if oddity == "extrapolation" else "CONSTANT"
        curve.mute = oddity == "muted curve"
        curve.update()
    curve.group.mute = oddity == "muted group"
    bpy.context.scene.frame_start = 0
    times = around(50, 70)[around(50, 70) >= 0]
    motion = play(rig, times)
    bake(50, 70)
    assert hand_miss(rig, target, range(50, 71)) < REACHED
    np.testing.assert_allclose(play(rig, times), motion, atol=SAME)


def test_baking_one_of_two_rigs_that_share_an_action():
    first, second = waving_biped(), builders.biped("Second")
    shared = first.animation_data.action
    second.animation_data_create().action = shared
    if HAS_SLOTS:
        second.animation_data.action_slot = shared.slots.new("OBJECT", "Second")
        baking.key_turns(second.pose.bones["spine"], {1: (0, 0.1, 0), 30: (0, -0.1, 0)})
    keys, motion, own = curves(first), play(first, range(1, 30)), play(second, around(5, 9))
    target = reach(second)
    bake(5, 9)
    assert hand_miss(second, target, range(5, 10)) < REACHED
    assert first.animation_data.action == shared
    assert curves(first) == keys
    np.testing.assert_array_equal(play(first, range(1, 30)), motion)
    np.testing.assert_allclose(play(second, around(5, 9)), own, atol=SAME)


def test_a_linked_action_is_baked_into_a_local_copy(tmp_path):
    rig = waving_biped()
    local, motion = Assignment.of(rig), play(rig, around(5, 9))
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {local.action})
    bpy.data.actions.remove(local.action)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (available, linked):
        linked.actions = available.actions
    Assignment(linked.actions[0], local.slot).apply(rig)
    target = reach(rig)
    bake(5, 9)
    assert rig.animation_data.action.library is None
    assert hand_miss(rig, target, range(5, 10)) < REACHED
    np.testing.assert_allclose(play(rig, around(5, 9)), motion, atol=SAME)
    bpy.ops.tether.back_to_source()
    assert rig.animation_data.action == linked.actions[0]


def test_misses_are_those_that_blender_shows():
    rig = waving_biped()
    target = reach(rig)
    leash = rig.pose.bones["hand.L"].constraints.new("LIMIT_DISTANCE")
    leash.target, leash.distance = builders.moving_empty("Post", np.linspace((0.5, 0, 1.4), (0.6, 0, 1.5), 10)), 0.05
    bake(1, 10)
    misses = np.linalg.norm(builders.track(rig, "hand.L", range(1, 11)) - target.location, axis=1)
    goal = rig.tether.goals[0]
    assert goal.measured
    assert goal.missed
    assert (goal.miss, goal.miss_frame) == (pytest.approx(misses.max(), abs=1e-5), 1 + misses.argmax())


def test_a_miss_caused_by_a_bone_outside_the_chain_is_measured():
    rig = waving_biped()
    target = reach(rig)
    baking.key_turns(rig.pose.bones["thigh.R"], {1: (0, 0, 0), 10: (0.5, 0, 0)})
    follow = rig.pose.bones["hand.L"].constraints.new("COPY_LOCATION")
    follow.target, follow.subtarget = rig, "foot.R"
    bpy.context.scene.frame_set(1)
    bake(1, 10)
    assert rig.tether.goals[0].miss == pytest.approx(hand_miss(rig, target, range(1, 11)), abs=1e-5)


def test_a_source_with_a_key_on_every_frame_is_read_as_it_plays():
    rig = waving_biped()
    target = reach(rig)
    builders.key(rig.pose.bones["hips"], "location", {frame: (0.03 * np.sin(frame), 0, 0) for frame in range(1, 15)})
    bake(4, 9)
    assert hand_miss(rig, target, range(4, 10)) < REACHED
    assert not any(curve.mute for curve in Curves(Assignment.of(rig)))


def test_the_range_is_the_stored_one_else_the_source_actions_else_the_scenes(scene):
    assert default_range(scene, builders.leg("Still")) == (1, 250)
    rig = waving_biped()
    reach(rig)
    bake()
    assert default_range(scene, rig) == (1, 60)
    rig.tether.use_frame_range, rig.tether.frame_start, rig.tether.frame_end = True, -4, 9
    assert default_range(scene, rig) == (-4, 9)


def test_frames_below_zero_and_a_single_frame_can_be_baked():
    rig = waving_biped()
    target = reach(rig)
    bake(-8, -3)
    bake(12, 12)
    assert hand_miss(rig, target, [-8, -3, 12]) < REACHED


def test_curves_that_keep_one_value_still_count_when_the_bake_is_measured(scene):
    rig = builders.leg()
    thigh = rig.pose.bones["thigh"]
    for frame, x in ((1, 0.1), (10, 0.1), (20, -0.5)):  # still over the bake, and elsewhere on the current frame
        thigh.location = (x, 0, 0)
        thigh.keyframe_insert("location", frame=frame)
    for frame, z in ((1, 0), (6, 0), (8, 0.05), (10, 0)):  # the same at the start and in the middle, but not still
        thigh.location.z = z
        thigh.keyframe_insert("location", index=2, frame=frame)
    builders.add_goal(rig, "foot", builders.empty("Goal", (0.1, -0.2, 0.4)))
    scene.frame_set(20)
    assert not run(bake_job(bpy.context, rig, 1, 10)).missed
    assert not any(curve.mute for curve in Curves(Assignment.of(rig)))
    assert thigh.location.x == -0.5
