"""Natural posing, measured on Blender's evaluated pose: balance, arms, head, heels, fingers, kicks and turns."""

from itertools import pairwise

import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest
import rigging
from mathutils import Euler, Vector

from tether_ik.jobs import live
from tether_ik.jobs.dragging import Drag
from tether_ik.properties.posing import NATURAL
from tether_ik.scene.control_rig.unconstrained import Unconstrained
from tether_ik.scene.problem.masses import read_masses
from tether_ik.scene.rig.armature import read_skeleton
from tether_ik.scene.viewport import goal_status
from tether_ik.scene.viewport.screen import Grip

pytestmark = pytest.mark.one_blender

SQUAT, DOWN = (0, 0.2, -0.45), np.array((0, 0, -1))
LEFT_ARM = ("shoulder.L", "upper_arm.L", "forearm.L", "hand.L")


def person(kind="basic_human", **options):
    rig = characters.metarig(kind)
    bpy.ops.tether.set_up_character(**options)
    return rig


def drag(bone, translation=(0, 0, 0), **options):
    bpy.ops.tether.drag(bone=bone, translation=translation, **options)


def degrees(a, b):
    return np.degrees(np.arccos(np.clip(characters.unit(a) @ characters.unit(b), -1, 1)))


def line(rig, start, end):
    return builders.head(rig, end) - builders.head(rig, start)


def turn_of(rig, bone):
    """How a bone is turned from rest, in the armature."""
    bpy.context.view_layer.update()
    return (rig.pose.bones[bone].matrix @ rig.data.bones[bone].matrix_local.inverted()).to_quaternion()


def centre_of_mass(rig):
    bpy.context.view_layer.update()
    return read_masses(rig, read_skeleton(rig)).centre_of_mass(goal_status.bone_matrices(rig))


@pytest.mark.parametrize(("scale", "heading"), [((1, 1, 1), 0), ((0.01,) * 3, 2), ((-3, 3, 3), 1)])
def test_a_squat_leans_over_the_feet_with_hanging_arms_and_a_level_head(scale, heading):
    rig = characters.metarig("basic_human")
    rig.scale, rig.rotation_euler.z = scale, heading
    bpy.ops.tether.set_up_character()
    before = centre_of_mass(rig)
    drag("spine", rig.matrix_world.to_3x3() @ Vector(SQUAT))
    assert np.linalg.norm((centre_of_mass(rig) - before)[:2]) < 0.04 * scale[1]
    lean = degrees(line(rig, "spine", "spine.004"), -DOWN)
    assert 25 < lean < 60
    assert np.degrees(turn_of(rig, "spine.006").angle) < lean / 2
    for side in "LR":
        assert degrees(line(rig, f"upper_arm.{side}", f"hand.{side}"), DOWN) < 30
        elbow = characters.bulge(rig, next(limb for limb in rig.tether.character.limbs if limb.end == f"hand.{side}"))
        assert elbow @ characters.unit(np.array(rig.matrix_world.col[1].xyz)) > 0


def test_with_its_switches_off_a_rig_poses_as_before_and_set_up_leaves_them_off():
    rig = person()
    for switch in NATURAL:
        assert getattr(rig.tether.posing, switch)
        setattr(rig.tether.posing, switch, False)
    bpy.ops.tether.set_up_character()
    drag("spine", SQUAT)
    assert all(rig.pose.bones[name].matrix_basis.is_identity for name in (*LEFT_ARM, "spine.002", "spine.006"))


def test_a_pelvis_far_behind_the_feet_sits_upright():
    rig = person()
    drag("spine", (0, 0.5, -0.48))
    assert degrees(line(rig, "spine", "spine.004"), -DOWN) < 20


def test_hips_that_sway_take_the_weight_along_and_the_trunk_stays_upright():
    rig = person()
    drag("spine", (0.08, -0.06, -0.03))
    assert degrees(line(rig, "spine", "spine.004"), -DOWN) < 6


@pytest.mark.parametrize("kind", ["basic_human", "human"])
def test_a_low_reach_crouches_with_its_weight_over_the_feet(kind):
    rig = person(kind)
    hips, weight = builders.head(rig, "spine"), centre_of_mass(rig)
    drag("hand.R", np.array((-0.2, -0.4, 0.2)) - builders.head(rig, "hand.R"))
    assert 0.3 < (hips - builders.head(rig, "spine"))[2] < 0.6
    assert np.linalg.norm((centre_of_mass(rig) - weight)[:2]) < 0.08
    assert degrees(line(rig, "upper_arm.L", "hand.L"), DOWN) < 35


@pytest.mark.parametrize("scale", [(1, 1, 1), (-0.01, 0.01, 0.01)])
@pytest.mark.parametrize(("place", "facing"), [((0, -0.2, 1.45), 1), ((0.04, 0.2, 1.15), 1), ((0.23, 0, 1.15), 0)])
def test_a_hand_lies_on_the_chest_and_the_hip_with_its_palm_and_on_the_back_with_its_back(place, facing, scale):
    rig = characters.metarig("human")
    rig.scale = scale
    bpy.ops.tether.set_up_character()
    for point in (np.multiply(place, (1.5, 2, 1)) + np.array((0.1, 0, 0)), place):
        drag("hand.L", np.multiply(point, scale) - builders.head(rig, "hand.L"))
    bpy.context.view_layer.update()
    wrist, index, little = (np.array(rig.pose.bones[name].head) for name in ("hand.L", "f_index.01.L", "f_pinky.01.L"))
    assert degrees(np.cross(little - wrist, index - wrist), np.array((facing - 1, facing, 0))) < 35


def test_hanging_arms_turn_with_the_hips():
    rig = person()
    drag("spine", (0, 0, -0.4))
    before = line(rig, "upper_arm.L", "forearm.L")
    drag("spine", rotation=(0, 0, 0.6))
    assert degrees(line(rig, "upper_arm.L", "forearm.L"), np.array(Euler((0, 0, 0.6)).to_matrix()) @ before) < 4


def test_a_floor_a_little_above_the_soles_does_not_fight_their_pins():
    rig = person()
    rig.tether.ground.floor, ankle = builders.empty("Floor", (0, 0, 0.003)), builders.head(rig, "foot.L")
    drag("spine", SQUAT)
    np.testing.assert_allclose(builders.head(rig, "foot.L"), ankle, atol=1e-4)


def test_a_small_edit_changes_little_and_a_posed_arm_stays_posed():
    rig = person()
    before = builders.head(rig, "hand.R")
    drag("hand.L", (0, -0.01, 0))
    assert np.linalg.norm(builders.head(rig, "hand.R") - before) < 0.003
    drag("hand.R", (0.4, -0.3, 0.3))
    posed = [rig.pose.bones[name].matrix_basis.copy() for name in ("upper_arm.R", "forearm.R")]
    drag("spine", (0, 0.05, -0.3))
    assert [rig.pose.bones[name].matrix_basis for name in ("upper_arm.R", "forearm.R")] == posed


def test_the_collar_bone_follows_a_raised_arm_and_an_elbow_falls_outwards():
    rig = person()
    shoulder, arm = builders.head(rig, "upper_arm.L"), rig.tether.character.limbs[2]
    drag("hand.L", shoulder + np.array((0, -0.35, 0)) - builders.head(rig, "hand.L"))
    assert degrees(characters.bulge(rig, arm), np.array((0.5, 0, -0.87))) < 25
    drag("hand.L", shoulder + np.array((0.05, -0.05, 0.52)) - builders.head(rig, "hand.L"))
    collar = turn_of(rig, "spine.003").inverted() @ turn_of(rig, "shoulder.L")
    assert np.degrees(np.arcsin((collar @ Vector((1, 0, 0))).z)) > 12


def test_a_wrist_stays_near_straight_when_the_hand_is_dragged_by_its_tip():
    rig = person()
    drag("hand.L", (-0.45, -0.35, 0.25), head_tail=1)
    bone = rig.pose.bones["hand.L"]
    assert degrees(np.array(bone.y_axis), np.array(rig.pose.bones["forearm.L"].y_axis)) < 15


@pytest.mark.parametrize("heel_lift", [False, True])
def test_a_heel_rises_on_to_the_ball_only_when_asked_and_needed(heel_lift):
    rig = person(**{"heel_lift": True} if heel_lift else {})
    ankle, ball = characters.heads(rig, "foot.L", "toe.L")
    drag("spine", (0, 0.03, -0.1))
    np.testing.assert_allclose(builders.head(rig, "foot.L"), ankle, atol=2e-4)
    for way in ((0, -0.03, 0.15), (0, 0.05, -0.75)):  # out of a flat foot's reach, then a deep squat
        drag("spine", way)
        rise = (builders.head(rig, "foot.L") - ankle)[2]
        assert rise > 0.02 if heel_lift else abs(rise) < 2e-4
        np.testing.assert_allclose(builders.head(rig, "toe.L"), ball, atol=2e-4)
        assert np.degrees(turn_of(rig, "toe.L").angle) < 3
        assert goal_status.measure_goal(bpy.context, rig, 0, (1, 1), goal_status.bone_matrices(rig)).met
    squatting = rigging.pose(rig)
    rigging.solve(rig)
    np.testing.assert_allclose(rigging.pose(rig), squatting, atol=2e-3)
    drag("spine", (0, 0, 0.6))
    np.testing.assert_allclose(builders.head(rig, "foot.L"), ankle, atol=2e-4)


def test_solve_live_and_bake_agree_with_a_drag():
    rig = person(heel_lift=True)
    builders.add_goal(rig, "spine", builders.empty("Goal", builders.head(rig, "spine") + SQUAT))
    bones, found = ("spine.006", "hand.L", "hand.R"), []
    bpy.ops.tether.live()
    rig.tether.goals[-1].target.location.z += 1e-3
    bpy.context.view_layer.update()
    live.on_idle()
    live.stop()
    found.append(characters.heads(rig, *bones))
    rigging.solve(rig)
    found.append(characters.heads(rig, *bones))
    rigging.bake(rig, 1, 4)
    found.append(characters.heads(rig, *bones))
    other = person()
    drag("spine", SQUAT)
    np.testing.assert_allclose(found, [characters.heads(other, *bones)] * 3, atol=0.06)


def test_a_capture_is_not_restyled(data):
    rig = characters.load(data("mocap/cmu_02_01_walk.bvh"))
    bpy.ops.tether.set_up_character()
    frames, hand = range(40, 70), rig.tether.character.limbs[2].end
    before, track = builders.play(rig, frames), builders.track(rig, hand, range(1, 70))
    builders.add_goal(rig, hand, builders.moving_empty("Goal", track + np.array((0, 0, 0.2))))  # a centimetre
    rigging.bake(rig, frames[0], frames[-1])
    assert np.abs(builders.play(rig, frames) - before)[..., :3, :3].max() < np.radians(3)


def test_a_finger_curls_alone_unless_the_chain_is_lengthened():
    rig = person("human")
    wrist, bone = builders.head(rig, "hand.L"), rig.pose.bones["f_index.03.L"]
    way = 0.4 * (wrist - bone.tail[:]) + (-0.01, 0, -0.02)
    start = bone.tail.copy()
    drag(bone.name, way, head_tail=1)
    assert {each.name for each in rig.pose.bones if not each.matrix_basis.is_identity} == {
        f"f_index.0{number}.L" for number in (1, 2, 3)
    }
    assert np.linalg.norm(bone.tail - start - Vector(way)) < np.linalg.norm(way) / 3
    drag(bone.name, (0, -0.2, 0), head_tail=1, chain_length=99)
    assert np.linalg.norm(builders.head(rig, "hand.L") - wrist) > 0.1


def test_a_pinned_foot_turns_in_a_kick_and_the_weight_goes_over_the_other():
    rig = person()
    head, place = builders.head(rig, "spine.006"), builders.head(rig, "thigh.R") + np.array((0, -0.85, 0.35))
    drag("foot.R", place - builders.head(rig, "foot.R"))
    np.testing.assert_allclose(builders.head(rig, "foot.R"), place, atol=1e-3)
    assert np.linalg.norm(builders.head(rig, "spine.006") - head) < 0.2
    assert abs(centre_of_mass(rig) - builders.head(rig, "foot.L"))[0] < 0.05
    kicking = rigging.pose(rig)
    rigging.solve(rig)
    np.testing.assert_allclose(rigging.pose(rig), kicking, atol=2e-3)


@pytest.mark.parametrize("bone", ["hand.L", "foot.R", "spine.006", "spine"])
def test_a_bone_turns_in_place(bone):
    rig = person()
    drag("spine", (0, 0, -0.05))
    places, before, turn = characters.heads(rig, bone, "foot.L"), turn_of(rig, bone), Euler((0.2, 0.1, 0.5))
    drag(bone, rotation=turn)
    rigging.solve(rig)  # a pin's empty has turned too
    np.testing.assert_allclose(characters.heads(rig, bone, "foot.L"), places, atol=1e-3)
    assert abs(turn_of(rig, bone).dot(turn.to_quaternion() @ before)) > np.cos(np.radians(0.5) / 2)


def test_a_control_rig_squats_naturally():
    rig = control_rigs.rigify()
    bpy.ops.tether.pin_feet()
    for pin in rig.tether.goals:
        pin.heel_lift = True
    ball = builders.head(rig, "DEF-toe.L")
    drag("torso", SQUAT)
    assert 25 < degrees(line(rig, "DEF-spine", "DEF-spine.004"), -DOWN) < 60
    assert degrees(line(rig, "DEF-upper_arm.L", "DEF-hand.L"), DOWN) < 30
    drag("torso", (0, -0.15, -0.25))
    assert builders.head(rig, "DEF-foot.L")[2] > rig.data.bones["DEF-foot.L"].head_local.z + 0.02
    np.testing.assert_allclose(builders.head(rig, "DEF-toe.L"), ball, atol=2e-3)


def test_a_control_rig_is_dragged_on_its_fk_tree_unless_that_would_pose_it_differently():
    rig = control_rigs.rigify()
    bpy.ops.tether.pin_feet()
    for grip, way, is_frozen in (
        (Grip("hand_ik.L"), (-0.3, -0.5, -0.7), True),
        (Grip("chest", 1), (0, 0, 0.05), False),
    ):
        dragging = Drag(bpy.context, rig, grip)
        assert Unconstrained(dragging.solver.solved.problem).is_faithful == is_frozen
        dragging.cancel()
        place = grip.place(rig) + Vector(way)
        drag(grip.bone, way, head_tail=grip.head_tail)
        bpy.context.view_layer.update()
        assert (grip.place(rig) - place).length < 1e-3
        assert degrees(np.array(turn_of(rig, "DEF-spine.006") @ Vector(-DOWN)), -DOWN) < 40


def test_a_hand_that_lies_on_the_body_does_not_tremble_under_the_mouse():
    rig = person()
    drag("hand.L", np.array((0.4, -0.1, 1.15)) - builders.head(rig, "hand.L"))
    dragging, turns = Drag(bpy.context, rig, Grip("hand.L")), []
    for step in range(1, 41):
        dragging.move(dragging.origin + Vector((-0.01 * min(step, 19), 0.004 * step, 0)))
        turns.append(turn_of(rig, "hand.L"))
    assert max(np.degrees(a.rotation_difference(b).angle) for a, b in pairwise(turns[-10:])) < 4
