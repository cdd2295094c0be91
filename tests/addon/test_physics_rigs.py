"""Both optimisations on rigs that people have: Rigify's, and a capture."""

import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest

from benchmarks import physics_measures as measures
from benchmarks import physics_stage as stage
from tether_ik.jobs import physics as jobs
from tether_ik.progress import run
from tether_ik.scene.animation.actions import Assignment, Curves
from tether_ik.scene.problem.physics import read_physics
from tether_ik.scene.rig.armature import read_skeleton


def keyed_bones(rig):
    return {curve.data_path.split('"')[1] for curve in Curves(Assignment.of(rig)).motion()}


def test_a_floaty_hop_on_rigifys_ik_legs_becomes_ballistic():
    rig = control_rigs.rigify()
    bpy.ops.tether.pin_feet()
    heights = {1: -0.1, 6: -0.2, 10: -0.1, 12: 0.05, 15: 0.05, 17: -0.1, 21: -0.2, 26: -0.1}
    builders.key(rig.pose.bones["torso"], "location", {frame: (0, 0, z) for frame, z in heights.items()})
    for side in "LR":
        lifts = {frame: (0, 0, max(z + 0.1, 0)) for frame, z in heights.items()}
        builders.key(rig.pose.bones[f"foot_ik.{side}"], "location", lifts)
    for goal in rig.tether.goals:
        builders.key(goal, "influence", {10: 1, 11: 0, 16: 0, 17: 1})
    physics = read_physics(bpy.context.scene, rig, read_skeleton(rig))
    before = measures.parabola_miss(builders.play(rig, range(10, 18)), physics)
    report = run(jobs.optimize_motion(bpy.context, rig))
    after = measures.parabola_miss(builders.play(rig, range(10, 18)), physics)
    assert after < 0.005 < before / 2
    assert not report.missed
    assert not [name for name in keyed_bones(rig) if name.startswith(("DEF", "ORG", "MCH"))]


def test_the_keys_of_rigifys_fk_arm_meet_a_velocity_and_an_ik_arm_is_refused():
    rig = control_rigs.rigify(fk=1)
    rig.tether.floating_bone = ""
    for name, turn in (("upper_arm_fk.L", (0.9, 0.4, 0, 0)), ("forearm_fk.L", (0.95, 0.3, 0, 0))):
        builders.key(rig.pose.bones[name], "rotation_quaternion", {1: (1, 0, 0, 0), 12: turn, 24: (1, 0, 0, 0)})
    velocity = np.diff(builders.track(rig, "DEF-hand.L", [10.9, 11.1]), axis=0)[0]
    velocity *= 1.5 / np.linalg.norm(velocity)
    demand = stage.demand(rig, "VELOCITY", frame=12, bone="hand_fk.L", velocity=velocity)
    bpy.ops.tether.optimize_keys()
    moved = np.diff(builders.track(rig, "DEF-hand.L", demand.frame + np.array([-0.05, 0.05])), axis=0)[0]
    assert moved * 240 == pytest.approx(velocity, abs=0.02)
    assert keyed_bones(rig) == {"upper_arm_fk.L", "forearm_fk.L"}

    rig.pose.bones["upper_arm_parent.L"]["IK_FK"] = 0.0
    control_rigs.refreshed(rig)
    with pytest.raises(RuntimeError, match="Switch its limb to FK"):
        bpy.ops.tether.optimize_keys()


def test_a_captured_jump_on_its_found_contacts_needs_no_free_force(data):
    rig = characters.load(data("mocap/cmu_02_04_jump.bvh"))
    bpy.ops.tether.set_up_character()
    control_rigs.clear_goals(rig)
    rig.tether.character.capture_rate = 120
    bpy.ops.tether.find_contacts()
    report = run(jobs.optimize_motion(bpy.context, rig, 90, 230))
    assert report.free_force[1] < 0.02
    assert not report.missed
