"""Look At, and the Aim goal of a face."""

import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest
from mathutils import Vector

from tether_ik.jobs.preview import TargetTracker


def turn(rig, bone):
    """A bone's rotation from rest, in the world."""
    bpy.context.view_layer.update()
    return np.array(
        (rig.pose.bones[bone].matrix @ rig.data.bones[bone].matrix_local.inverted()).to_quaternion().to_matrix()
    )


def yaw_and_roll(rig, bone):
    left, back, _ = turn(rig, bone).T
    return np.degrees([np.arctan2(-back[0], back[1]), np.arcsin(left[2])])


def around(degrees, height=1.65):
    return 5 * np.sin(np.radians(degrees)), -5 * np.cos(np.radians(degrees)), height


def person():
    rig = characters.metarig("basic_human")
    bpy.ops.tether.set_up_character()
    return rig


@pytest.mark.parametrize(("yaw", "height"), [(100, 1.8), (-60, -1), (40, 4)])
def test_spine_neck_and_head_share_the_turn_and_the_head_stays_level(yaw, height):
    rig = person()
    for _ in range(2):
        bpy.ops.tether.look_at(target=builders.empty("Point", around(yaw, height)).name)
    bpy.ops.tether.solve()
    assert [goal.kind for goal in rig.tether.goals].count("LOOK_AT") == 1
    hips, chest, neck, head = (yaw_and_roll(rig, f"spine{number}") for number in ("", ".003", ".005", ".006"))
    assert head == pytest.approx((yaw, 0), abs=2)
    assert hips[0] == pytest.approx(0, abs=1e-3)
    assert 0.05 < chest[0] / yaw < 0.4 < neck[0] / yaw < 0.8
    assert -turn(rig, "spine.006")[2, 1] == pytest.approx(np.sin(np.arctan2(height - 1.87, 5)), abs=0.07)


def test_a_target_that_circles_behind_is_let_go_smoothly():
    rig = person()
    bpy.ops.tether.look_at(target=builders.moving_empty("Bird", [around(a) for a in range(0, 361, 4)]).name)
    bpy.ops.tether.bake(frame_start=1, frame_end=91)
    yaws = np.array([bpy.context.scene.frame_set(f) or yaw_and_roll(rig, "spine.006")[0] for f in range(1, 92)])
    assert yaws[[15, 45, 75]] == pytest.approx([60, 0, -60], abs=3)
    assert np.abs(np.diff(yaws)).max() < 10
    assert np.abs(np.diff(yaws, 2)).max() < 2.5


def test_over_a_walk_the_legs_are_untouched_and_the_head_stays_level(data):
    bpy.ops.import_anim.bvh(filepath=str(data("mocap/cmu_02_01_walk.bvh")), global_scale=0.0564)
    rig, frames = bpy.context.object, range(20, 140, 5)
    bpy.ops.tether.set_up_character()
    before = [builders.track(rig, bone, frames) for bone in ("LeftLeg", "RightToeBase")]
    bpy.ops.tether.look_at(target=builders.empty("Point", (30, 0, 1.5)).name)
    bpy.ops.tether.bake(frame_start=20, frame_end=140)
    np.testing.assert_allclose([builders.track(rig, bone, frames) for bone in ("LeftLeg", "RightToeBase")], before)
    yaws, rolls = np.transpose([bpy.context.scene.frame_set(f) or yaw_and_roll(rig, "Head") for f in frames])
    assert np.abs(yaws - 90).max() < 6
    assert np.abs(rolls).max() < 20


def test_the_eyes_reach_the_target(data):
    rig = characters.load(data("rigs/rocketbox_male_adult_08.fbx"))
    rig.animation_data_clear()
    bpy.ops.tether.set_up_character()
    eyes, point = ("Bip01 LEye", "Bip01 REye"), builders.empty("Point", (0.5, -0.4, 1.5))
    world = lambda bone: (rig.matrix_world @ rig.pose.bones[bone].matrix).to_quaternion()  # noqa: E731
    face = world("Bip01 Head") @ Vector(rig.tether.character.surface.face.forward)
    sights = [world(eye).inverted() @ face for eye in eyes]
    bpy.ops.tether.look_at(target=point.name)
    bpy.ops.tether.solve()
    for eye, sight in zip(eyes, sights, strict=True):
        assert (world(eye) @ sight).angle(point.location[:] - builders.head(rig, eye)) < np.radians(0.5)


def test_live_mode_shares_the_turn_as_solve_does():
    rig = person()
    bpy.ops.tether.look_at(target=builders.empty("Point", around(10)).name)
    tracker = TargetTracker(bpy.context, rig)
    bpy.data.objects["Point"].location = around(90)
    bpy.context.view_layer.update()
    tracker.move(np.inf)
    tracker.finish(bpy.context, rig)
    live = [yaw_and_roll(rig, bone) for bone in ("spine.003", "spine.006")]
    bpy.ops.tether.solve()
    np.testing.assert_allclose(live, [yaw_and_roll(rig, bone) for bone in ("spine.003", "spine.006")], atol=2)


def test_a_control_rig_looks_with_its_deforming_head():
    rig = control_rigs.rigify()
    bpy.ops.tether.look_at(target=builders.empty("Point", around(80, 1.85)).name)
    bpy.ops.tether.solve()
    assert yaw_and_roll(rig, "DEF-spine.006") == pytest.approx((80, 0), abs=4)
    assert yaw_and_roll(rig, "DEF-thigh.L") == pytest.approx((0, 0), abs=0.1)


def test_a_new_aim_goal_on_the_head_aims_the_face():
    rig = person()
    bpy.ops.tether.add_goal(bone="spine.006", kind="AIM")
    goal = rig.tether.goals[-1]
    bpy.ops.tether.solve()
    np.testing.assert_allclose(turn(rig, "spine.006"), np.eye(3), atol=1e-3)
    goal.target.location = around(30, goal.target.location.z)
    bpy.ops.tether.solve()
    assert yaw_and_roll(rig, "spine.006")[0] == pytest.approx(30, abs=2)


def test_a_rig_with_no_head_is_refused():
    rig = builders.leg()
    with pytest.raises(RuntimeError, match="no head"):
        bpy.ops.tether.look_at()
    assert not rig.tether.goals
