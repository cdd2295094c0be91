"""Rigify's human and wolf, and an IK rig that is not Rigify's, measured on their deforming bones."""

import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest
from control_rigs import changed, channels, gap, rigify, settings, stretch

from tether_ik.jobs.bake import bake
from tether_ik.jobs.solve import solve
from tether_ik.progress import run
from tether_ik.scene.animation.actions import Assignment, Curves

MM = 1e-3
FEET = ["DEF-foot.L", "DEF-foot.R", "DEF-toe.L", "DEF-toe.R"]
PAWS = ["DEF-toe.L", "DEF-toe.R", "DEF-front_toe.L", "DEF-front_toe.R"]
LIMBS = ("thigh", "shin", "upper_arm", "forearm")
MODES = pytest.mark.parametrize("fk", [0, 1], ids=["IK", "FK"])


def limb_bones(rig):
    names = rig.pose.bones.keys()
    return [name for name in names if name.startswith(("DEF", "ORG")) and any(n in name for n in LIMBS)]


def are_controls(names):
    return bool(names) and not any(
        name.startswith(("MCH", "ORG", "DEF", "VIS", "root")) or "tweak" in name for name in names
    )


def keyed(rig):
    return {curve.data_path.split('"')[1] for curve in Curves(Assignment.of(rig)).motion() if '"' in curve.data_path}


def knee_bends(rig, names):
    """How far ahead of the line from hip to ankle a knee is."""
    top, middle, end = characters.heads(rig, *names)
    along = characters.unit(end - top)
    return (middle - top - along * ((middle - top) @ along)) @ characters.axes(rig)[0]


@MODES
@pytest.mark.parametrize(
    ("kind", "planted", "reaching"),
    [("human", FEET, "DEF-hand.L"), ("wolf", PAWS, "DEF-spine.011")],
    ids=["human", "wolf"],
)
def test_the_body_moves_to_a_far_reach(kind, planted, reaching, fk):
    rig = rigify(kind, fk)
    before, switches, feet = channels(rig), settings(rig), characters.heads(rig, *planted)
    goal = characters.reach(rig)
    assert gap(rig, reaching, goal.target.location) < MM
    assert np.abs(characters.heads(rig, *planted) - feet).max() < MM / 2
    assert not any(goal.missed for goal in rig.tether.goals)
    assert stretch(rig, limb_bones(rig)) < 0.1
    assert are_controls(changed(rig, before))
    assert {"torso", "chest", "hips", "shoulder.L" if kind == "human" else "neck"} <= changed(rig, before)
    assert settings(rig) == switches


@MODES
@pytest.mark.parametrize("kind", ["human", "wolf"])
def test_knees_bend_forwards_in_a_squat(kind, fk):
    rig, leg = rigify(kind, fk), ["DEF-thigh.L", "DEF-shin.L", "DEF-foot.L"]
    standing, feet = knee_bends(rig, leg), characters.heads(rig, "DEF-toe.L", "DEF-toe.R")
    assert not characters.squat(rig).missed
    assert knee_bends(rig, leg) > standing + 0.02
    assert np.abs(characters.heads(rig, "DEF-toe.L", "DEF-toe.R") - feet).max() < MM / 2
    assert stretch(rig, limb_bones(rig)) < 0.1


@MODES
@pytest.mark.parametrize("bone", ["hand_fk.L", "hand_ik.L", "DEF-hand.L"])
def test_a_goal_on_any_hand_brings_the_deforming_one_and_keys_only_controls(bone, fk):
    rig = rigify(fk=fk)
    path = builders.head(rig, "DEF-hand.L") + np.linspace((-0.1, -0.2, 0.1), (-0.25, -0.45, 0), 4)
    builders.add_goal(rig, bone, builders.moving_empty("Cup", path))
    bpy.ops.tether.pin_feet()
    report = run(bake(bpy.context, rig, 1, 4))
    assert all(goal.met for goal in report.goals)
    assert np.abs(builders.track(rig, "DEF-hand.L", range(1, 5)) - path).max() < MM / 2
    assert are_controls(keyed(rig))
    assert ("hand_ik.L" in keyed(rig), "forearm_fk.L" in keyed(rig)) == (not fk, bool(fk))


@MODES
def test_a_new_goal_moves_nothing_though_the_idle_control_is_elsewhere(fk):
    rig = rigify(fk=fk)
    for name in ("hand_ik.L", "foot_ik.L"):
        rig.pose.bones[name].location = (-0.05, -0.15, 0.05)
    rig.pose.bones["foot_heel_ik.L"].rotation_euler.x = 0.3
    rig.pose.bones["upper_arm_fk.L"].rotation_quaternion = rig.pose.bones["thigh_fk.L"].rotation_quaternion = (
        1,
        -0.1,
        0,
        0,
    )
    before = channels(control_rigs.refreshed(rig))
    for bone in ("hand_fk.L", "hand_ik.L", "foot_fk.L", "foot_ik.L"):
        bpy.ops.tether.add_pin(bone=bone)
    assert all(goal.met for goal in solve(bpy.context, rig).goals)
    assert not changed(rig, before)


def test_a_wrist_in_ik_mode_is_measured_against_the_forearm_that_is_shown():
    rig = rigify()
    rig.pose.bones["upper_arm_fk.L"].rotation_quaternion = (1, 1, 0, 0)  # idle
    bpy.ops.tether.check(frame_start=1, frame_end=3)
    assert "LIMIT" not in rig.tether.baking.check_record
    rig.pose.bones["hand_ik.L"].location = (-0.1, -0.15, 0.15)  # bends the wrist sideways by 49 degrees
    bpy.ops.tether.check(frame_start=1, frame_end=3)
    assert "LIMIT" in rig.tether.baking.check_record


@pytest.mark.parametrize("pole", [False, True])
def test_an_elbow_in_ik_mode_follows_its_goal(pole):
    rig = rigify()
    rig.pose.bones["upper_arm_parent.L"]["pole_vector"] = pole
    rig.pose.bones["hand_ik.L"].location = (-0.2, -0.25, 0.1)
    hand = builders.head(control_rigs.refreshed(rig), "DEF-hand.L")
    forearm = builders.head(rig, "DEF-forearm.L") - hand
    place = hand + np.linalg.norm(forearm) * characters.unit(forearm + np.array([0.03, 0, 0.1]))
    bpy.ops.tether.add_goal(bone="hand_ik.L", pin=True)
    builders.add_goal(rig, "DEF-forearm.L", builders.empty("Elbow", place))
    solve(bpy.context, rig)
    assert gap(rig, "DEF-forearm.L", place) < MM
    assert gap(rig, "DEF-hand.L", hand) < MM / 2


def test_switches_may_be_animated_over_a_bake():
    rig = rigify()
    switches = rig.pose.bones["upper_arm_parent.L"]
    for frame, switches["IK_FK"], switches["IK_parent"], switches["FK_limb_follow"] in (
        (1, 0.0, 1, 0.0),
        (6, 1.0, 4, 1.0),
    ):
        for name in ("IK_FK", "IK_parent", "FK_limb_follow"):
            switches.keyframe_insert(f'["{name}"]', frame=frame)
    place = (0.45, -0.45, 1.3)
    builders.add_goal(rig, "DEF-hand.L", builders.empty("Cup", place))
    run(bake(bpy.context, rig, 1, 6))
    assert np.abs(builders.track(rig, "DEF-hand.L", range(1, 7)) - place).max() < MM


@MODES
def test_a_moved_and_scaled_rig_with_switched_parents(fk):
    rig = rigify(fk=fk)
    rig.location, rig.rotation_euler.z, rig.scale = (3, 1, 0), 1.0, (0.5,) * 3
    root = rig.pose.bones["root"]
    root.location, root.rotation_quaternion, root.scale = (0.5, 0.2, 0), (1, 0, 0, 0.3), (2,) * 3
    rig.pose.bones["upper_arm_parent.L"]["IK_parent"] = 4
    rig.pose.bones["upper_arm_parent.L"]["FK_limb_follow"] = 0.5
    feet = characters.heads(control_rigs.refreshed(rig), *FEET)
    place = builders.head(rig, "DEF-hand.L") + 0.7 * characters.axes(rig)[0] - (0, 0, 0.3)
    bpy.ops.tether.pin_feet()
    builders.add_goal(rig, "hand_ik.L", builders.empty("Cup", place))
    solve(bpy.context, rig)
    assert gap(rig, "DEF-hand.L", place) < MM
    assert np.abs(characters.heads(rig, *FEET) - feet).max() < MM / 2


def test_balance_weighs_the_deforming_bones():
    rig = rigify()
    bpy.ops.tether.pin_feet()
    builders.add_goal(rig, "hand_ik.L", builders.empty("Cup", (0.3, -0.9, 1.0)))
    solve(bpy.context, rig)
    leaning = builders.head(rig, "DEF-spine")
    bpy.ops.tether.add_goal(bone="torso", kind="BALANCE")
    assert all(goal.met for goal in solve(bpy.context, rig).goals)
    assert builders.head(rig, "DEF-spine")[1] > leaning[1] + 0.02  # the hips go back


def test_a_loop_closes_the_seam_of_an_ik_control():
    rig = rigify()
    builders.key(rig.pose.bones["hand_ik.R"], "location", {1: (0.2, -0.2, 0), 7: (0.3, -0.3, 0.1), 13: (0.23, -0.2, 0)})
    builders.add_goal(rig, "DEF-hand.L", builders.empty("Cup", (0.4, -0.6, 1.3)))
    bpy.ops.tether.pin_feet()
    rig.tether.loop = True
    assert all(goal.met for goal in run(bake(bpy.context, rig, 1, 13)).goals)
    first, last = builders.track(rig, "DEF-hand.R", [1, 13])
    assert np.linalg.norm(first - last) < 2 * MM


def test_a_goal_out_of_reach_stretches_no_limb():
    rig = rigify()
    goal = characters.reach(rig, ahead=2)
    assert goal.missed
    assert goal.miss == pytest.approx(gap(rig, "DEF-hand.L", goal.target.location), abs=MM)
    assert stretch(rig, limb_bones(rig)) < 0.1


def test_a_linked_rig_is_baked_through_its_override(tmp_path):
    library = control_rigs.generated("human")
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(library), link=True) as (_, linked):
        linked.objects = ["rig"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    rig = builders.activate(linked.objects[0].override_create(remap_local_usages=True))
    path = builders.head(rig, "DEF-hand.L") + np.linspace((-0.1, -0.2, 0), (-0.3, -0.7, -0.2), 3)
    bpy.ops.tether.pin_feet()
    builders.add_goal(rig, "hand_ik.L", builders.moving_empty("Cup", path))
    bpy.ops.tether.bake(frame_start=1, frame_end=3)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    rig = builders.activate(bpy.data.objects["rig", None])
    assert [goal.bone for goal in rig.tether.goals] == ["foot_fk.L", "foot_fk.R", "hand_ik.L"]
    assert np.abs(builders.track(rig, "DEF-hand.L", range(1, 4)) - path).max() < MM / 2
    assert not run(bake(bpy.context, rig, 1, 3)).warnings


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="the file is too new for this Blender")
@pytest.mark.parametrize("move", [characters.reach, characters.squat])
def test_an_ik_rig_that_is_not_rigify(data, move):
    rig = characters.load(data("blends/mesh2motion_rig_human.blend"))
    bpy.ops.tether.set_up_character()
    control_rigs.clear_goals(rig)
    feet, before = characters.heads(rig, "foot_l", "foot_r", "ball_l", "ball_r"), channels(rig)
    goal = move(rig)
    assert gap(rig, "hand_l" if move is characters.reach else goal.bone, goal.target.location) < MM / 2
    assert np.abs(characters.heads(rig, "foot_l", "foot_r", "ball_l", "ball_r") - feet).max() < MM / 10
    assert knee_bends(rig, ["thigh_l", "calf_l", "foot_l"]) > (0.15 if move is characters.squat else 0)
    assert not any(rig.data.bones[name].use_deform for name in changed(rig, before))
    assert not changed(rig, before) & {"DRV_thigh_L", "DRV_shin_L", "DRV_foot_L", "DRV_forearm_L", "DRV_hand_L"}
