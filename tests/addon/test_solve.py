"""Solve poses one frame from its source, and its own result never becomes that source."""

import re

import baking
import bpy
import builders
import numpy as np
import pytest
from baking import pose, reach, waving_biped
from builders import REACHED
from mathutils import Quaternion

from tether_ik.jobs.bake import bake
from tether_ik.jobs.solve import solve as solve_job
from tether_ik.progress import run
from tether_ik.scene.rig.channels import COLUMNS, rotation_property


def solve():
    assert bpy.ops.tether.solve() == {"FINISHED"}


def miss(rig, target):
    return np.linalg.norm(builders.head(rig, "hand.L") - target.location)


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "ZXY"])
def test_solve_writes_only_the_chain_and_no_key(scene, mode):
    rig = waving_biped(mode)
    target = reach(rig)
    scene.frame_set(20)
    scene.tool_settings.use_keyframe_insert_auto = True
    keys, before = baking.curves(rig), pose(rig)
    solve()
    assert miss(rig, target) < REACHED
    assert baking.curves(rig) == keys
    allowed = np.zeros(before.shape, bool)
    allowed[[rig.pose.bones.find(name) for name in baking.ARM], COLUMNS[rotation_property(mode)]] = True
    np.testing.assert_array_equal(pose(rig)[~allowed], before[~allowed])
    goal = rig.tether.goals[0]
    assert (goal.measured, goal.missed, goal.miss_frame) == (True, False, 20)


def test_twenty_solves_equal_one_wherever_the_goal_has_been():
    rig = waving_biped()
    target = reach(rig)
    solve()
    once, home = pose(rig), target.location.copy()
    for point in np.random.default_rng(0).uniform(-0.4, 0.4, (18, 3)):
        target.location = point + home
        solve()
    target.location = home
    solve()
    np.testing.assert_array_equal(pose(rig), once)


def test_frames_solve_alike_in_any_order_with_partly_keyed_channels(scene):
    rig = waving_biped("XYZ")
    rig.pose.bones["forearm.L"].keyframe_insert("rotation_euler", index=0, frame=1)
    reach(rig)
    poses = {}
    for frame in (10, 40, 25, 25, 10, 40):
        scene.frame_set(frame)
        solve()
        np.testing.assert_array_equal(pose(rig), poses.setdefault(frame, pose(rig)))


@pytest.mark.parametrize("bone", baking.ARM)
@pytest.mark.parametrize("baked", [False, True])
def test_a_pose_set_by_hand_becomes_the_source(bone, baked):
    rig, twin = waving_biped(), waving_biped(name="Twin")
    target = reach(rig)
    if baked:
        baking.bake(1, 5)
    solve()
    for each in (rig, twin):
        each.pose.bones[bone].rotation_quaternion = Quaternion((0.5, 0.6, -0.7))
    solve()
    solve()
    builders.add_goal(twin, "hand.L", target, chain_length=2)
    solve()
    np.testing.assert_array_equal(pose(rig), pose(twin))


def test_a_solve_that_was_keyed_is_the_source():
    rig = waving_biped()
    reach(rig)
    solve()
    for name in baking.ARM:
        rig.pose.bones[name].keyframe_insert("rotation_quaternion")
    keyed = pose(rig)
    rig.tether.goals[0].influence = 0
    solve()
    np.testing.assert_array_equal(pose(rig), keyed)


@pytest.mark.parametrize("baked", [False, True])
def test_a_goal_that_lets_go_gives_the_source_back(scene, baked):
    rig = waving_biped()
    reach(rig)
    scene.frame_set(3)
    source = pose(rig)
    if baked:
        baking.bake(1, 5)
    solve()
    rig.tether.goals[0].influence = 0
    solve()
    np.testing.assert_array_equal(pose(rig), source)


def test_the_source_survives_a_rename_and_a_reload(tmp_path):
    rig = builders.biped()
    reach(rig)
    source = pose(rig)
    solve()
    rig.data.bones["forearm.L"].name = "lower arm"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "solved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "solved.blend"))
    rig = bpy.data.objects["Rig"]
    rig.tether.goals[0].influence = 0
    solve()
    np.testing.assert_array_equal(pose(rig), source)


@pytest.mark.parametrize("baked", [False, True])
def test_a_keyed_target_that_was_moved_by_hand_stays_and_is_reached(baked):
    rig = waving_biped()
    target = reach(rig)
    target.keyframe_insert("location", frame=1)
    if baked:
        baking.bake(1, 5)
    bpy.context.view_layer.update()
    target.location.z = 1.5
    solve()
    assert target.location.z == 1.5
    assert miss(rig, target) < REACHED


def test_a_failed_solve_keeps_the_last_one():
    rig = waving_biped()
    reach(rig)
    solve()
    rig.pose.bones.foreach_set("scale", np.full(3 * len(rig.pose.bones), np.nan, np.float32))
    before = pose(rig)
    with pytest.raises(RuntimeError, match='scale of bone "hips" is not a number'):
        bpy.ops.tether.solve()
    np.testing.assert_array_equal(pose(rig), before)


@pytest.mark.parametrize("keyed", [None, "progress"])
def test_a_setting_that_a_script_has_just_changed_is_read(keyed):
    rig = builders.leg()
    goal = builders.add_goal(rig, "foot", builders.empty("Ball", (0, -0.4, 0.5)))
    if keyed:
        builders.key(goal, keyed, {1: 0, 9: 1})
    bpy.ops.tether.solve()
    goal.influence = 0.5
    bpy.ops.tether.solve()
    assert builders.head(rig, "foot") == pytest.approx((0, -0.2, 0.3), abs=builders.REACHED)


@pytest.mark.parametrize("operator", ["solve", "bake"])
def test_a_missed_pin_is_reported_in_the_scenes_units(scene, operator):
    scene.frame_end, scene.unit_settings.scale_length = 2, 0.01
    rig = builders.leg()
    builders.add_goal(rig, "foot", builders.moving_empty("Ball", [(0, 0, -3)] * 2)).pin = True
    report = solve_job(bpy.context, rig) if operator == "solve" else run(bake(bpy.context, rig))
    assert re.search(r'A pin is out of reach: missed "foot" by 3(\.\d+)? cm\.', " ".join(report.warnings))
