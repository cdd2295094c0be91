"""Every kind of goal through Solve and Bake, measured on Blender's evaluated pose."""

import bpy
import builders
import numpy as np
import pytest
import rigging
from builders import REACHED, add_goal, empty, head
from mathutils import Vector

from tether_ik.core import ikcore
from tether_ik.jobs.bake import bake
from tether_ik.progress import run
from tether_ik.scene.problem.adapters import ADAPTERS
from tether_ik.scene.problem.masses import read_masses
from tether_ik.scene.rig.armature import read_skeleton

norm = ikcore.arrays.norm


def box(location, size):
    bpy.ops.mesh.primitive_cube_add(size=2, location=location)
    bpy.context.object.scale = size
    return bpy.context.object


def status():
    rig = builders.biped()
    rig.tether.floating_bone = "hips"
    for side in "LR":
        bpy.ops.tether.add_pin(bone=f"foot.{side}")
    return rig


def centres(rig, frames):
    return read_masses(rig, read_skeleton(rig)).centre_of_mass(builders.play(rig, frames))


def axis(rig, bone, number):
    return ikcore.arrays.unit(rigging.pose(rig)[rig.pose.bones.find(bone), :3, number])


@pytest.mark.parametrize("kind", [kind for kind in ADAPTERS if kind not in ("ON_CURVE", "KEEP_OUT", "BALANCE")])
def test_a_new_goal_of_any_kind_moves_nothing(kind):
    rig = builders.biped()
    rig.tether.floating_bone, rig.rotation_euler = "hips", (0.2, 0.1, 1)
    before = rigging.pose(rig)
    bpy.ops.tether.add_goal(bone="shin.L", kind=kind)
    rigging.solve(rig)
    assert not rig.tether.goals[0].missed
    assert np.allclose(rigging.pose(rig), before, atol=REACHED)


@pytest.mark.parametrize("pin", [False, True])
@pytest.mark.parametrize(("kind", "held"), [("LINE", [0, 1]), ("PLANE", [2]), ("ABOVE", [2])])
def test_lines_and_planes_follow_a_turning_stretched_target(kind, held, pin):
    rig, target = builders.biped(), empty("Target", (0.5, -0.1, 1.62))
    target.scale = (1, 3, 0.5)
    builders.key(target, "rotation_euler", {1: (0.2, 0, 0), 6: (0, 0.3, 0.4)})
    add_goal(rig, "hand.L", target, kind, pin)
    rigging.bake(rig, 1, 6)
    for frame in range(1, 7):
        bpy.context.scene.frame_set(frame)
        local = target.rotation_euler.to_matrix().transposed() @ (Vector(head(rig, "hand.L")) - target.location)
        gap = np.array(local)[held]
        assert np.abs(gap.clip(None, 0) if kind == "ABOVE" else gap).max() < REACHED


def test_aim_with_a_chosen_axis_and_a_cup_with_a_free_one():
    rig, lamp, cup = builders.biped(), empty("Lamp", (1, -2, 2.5)), empty("Cup", (0.4, -0.3, 1.2))
    add_goal(rig, "head", lamp, "AIM", aim_axis="-Z", chain_length=1)
    cup.rotation_euler.z = 2.5
    add_goal(rig, "hand.L", cup, "POSE", free_axis="Z", chain_length=3)
    rigging.solve(rig)
    assert np.allclose(
        -axis(rig, "head", 2), ikcore.arrays.unit(np.array(lamp.location) - head(rig, "head")), atol=1e-3
    )
    assert np.allclose(axis(rig, "hand.L", 2), (0, 0, 1), atol=1e-3)
    assert axis(rig, "hand.L", 0) @ (np.cos(2.5), np.sin(2.5), 0) < 0.9


def test_a_bone_slides_along_a_moving_stretched_curve():
    rig, rail = rigging.probe(), rigging.curve("POLY", [(-1, 0, 0), (1, 0, 0)])
    rail.scale.x = 2
    builders.key(rail, "location", {1: (0, 1, 0), 5: (0, 2, 1)})
    builders.key(rig.pose.bones["tip"], "location", {1: (-1.5, 0, 0), 5: (3, 0, 0)})
    add_goal(rig, "tip", rail, "ON_CURVE", pin=True)
    rig.tether.smoothness = 0
    rigging.bake(rig, 1, 5)
    assert np.allclose(builders.track(rig, "tip", [1, 5]), [(-1.5, 1, 0), (2, 2, 1)], atol=0.02)
    assert not rig.tether.goals[0].missed


def test_a_hand_on_a_path_goes_round_a_box():
    rig, path = builders.biped(), rigging.curve("POLY", [(0.42, -0.3, 1.1), (0.42, -0.3, 1.75)])
    obstacle = box((0.42, -0.3, 1.42), (0.06, 0.08, 0.07))
    add_goal(rig, "hand.L", path)
    add_goal(rig, "hand.L", obstacle, "KEEP_OUT", pin=True, margin=0.02)
    rigging.bake(rig, 1, 50)
    track = builders.track(rig, "hand.L", range(1, 51))
    assert norm((np.abs(track - obstacle.location) - obstacle.scale).clip(0)).min() > 0.02 - REACHED
    assert norm(np.diff(track, axis=0)).max() < 0.04
    assert np.allclose(track[-1], (0.42, -0.3, 1.75), atol=REACHED)


def test_a_growing_mesh_pushes_the_bone_out():
    rig, obstacle = rigging.probe(), box((0, 0, -0.5), (1, 1, 1))
    builders.key(obstacle, "scale", {1: (3, 3, 0.1), 4: (3, 3, 1.5)})
    add_goal(rig, "tip", obstacle, "KEEP_OUT")
    rig.tether.smoothness = 0
    rigging.bake(rig, 1, 4)
    assert np.allclose(builders.track(rig, "tip", [1, 4]), [(0, 0, 0), (0, 0, 1)], atol=REACHED)


def test_an_any_of_group_meets_one_member_and_reports_once():
    rig = builders.biped()
    for name, place in {"Far": (2, 0, 1.45), "Near": (0.3, -0.3, 1.3)}.items():
        add_goal(rig, "hand.L", empty(name, place), pin=True, any_of="rungs", chain_length=2)
    add_goal(rig, "hand.R", empty("Other", (-0.3, -0.3, 1.3)), chain_length=2)
    for job in (rigging.solve, lambda rig: rigging.bake(rig, 1, 3)):
        job(rig)
        assert np.allclose(head(rig, "hand.L"), (0.3, -0.3, 1.3), atol=REACHED)
        assert [(goal.measured, goal.missed) for goal in rig.tether.goals] == [
            (True, False),
            (False, False),
            (True, False),
        ]


def test_a_pole_turns_the_knee_and_starts_before_a_straight_one():
    rig = builders.leg()
    add_goal(rig, "foot", empty("Step", (0, 0, 0.3)))
    bpy.ops.tether.add_goal(bone="shin", kind="POLE")
    pole = rig.tether.goals[-1].target
    way = np.array(pole.location) * (1, 1, 0)
    rigging.solve(rig)
    assert np.allclose(head(rig, "shin"), 0.3 * way / norm(way) + (0, 0, 0.7), atol=1e-3)
    assert abs(rig.pose.bones["thigh"].rotation_quaternion.y) < 1e-3
    pole.location = (1, 0, 0.5)
    rigging.bake(rig, 1, 3)
    assert np.allclose(head(rig, "shin"), (0.3, 0, 0.7), atol=1e-3)


def test_a_pole_off_the_plane_of_three_hinges_yields_to_their_limits():
    rig = builders.armature(
        [(f"b{n}", f"b{n - 1}" if n else None, (0, n / 2, 0), (0, n / 2 + 0.5, 0)) for n in range(3)]
    )
    for bone, ends in zip(rig.pose.bones, [(-40, 25), (-150, 150), (-150, 150)], strict=True):
        builders.hinge(bone, *ends)
    add_goal(rig, "b2", empty("Goal", (0, 0.9, 0.4)), head_tail=1)
    pole = add_goal(rig, "b1", empty("Pole", (1, 0.2, 1)), "POLE", limb_end="b2")
    rigging.solve(rig)
    turns = np.degrees([bone.matrix_basis.to_euler() for bone in rig.pose.bones])
    assert -40.001 <= turns[0, 0] <= 25.001
    assert np.abs(rigging.pose(rig)[:, 0, 1:]).max() < 1e-6
    assert np.allclose(rig.pose.bones["b2"].tail, (0, 0.9, 0.4), atol=REACHED)
    assert pole.missed


def test_make_root_holds_a_hand_and_leaves_the_hierarchy():
    rig = builders.biped()
    parents, before = [bone.parent for bone in rig.data.bones], rigging.pose(rig)
    bpy.ops.tether.make_root(bone="foot.L")
    bpy.ops.tether.make_root(bone="hand.L")
    add_goal(rig, "foot.R", empty("Far", (0, -4, 1)), pin=True)
    rigging.solve(rig)
    hand = rig.pose.bones.find("hand.L")
    assert [goal.enabled for goal in rig.tether.goals] == [False, True, True]
    assert np.allclose(rigging.pose(rig)[hand], before[hand], atol=1e-3)
    assert norm(head(rig, "hips") - (0, 0, 1)) > 0.3
    assert parents == [bone.parent for bone in rig.data.bones]


def test_a_root_without_a_target_keeps_its_bones_own_motion():
    rig = builders.biped()
    builders.key(rig.pose.bones["hips"], "location", {1: (0, 0, 0), 4: (0.2, 0, 0)})
    before = builders.track(rig, "head", range(1, 5))
    bpy.ops.tether.make_root(bone="head")
    rig.tether.goals[0].target = None
    add_goal(rig, "foot.R", empty("Kick", (0, -0.9, 0.9)))
    rigging.bake(rig, 1, 4)
    assert np.allclose(builders.track(rig, "head", range(1, 5)), before, atol=REACHED)


def test_balance_follows_the_pins_from_both_feet_to_one():
    rig = status()
    left = rig.tether.goals[0]
    left.use_frame_range, left.frame_start, left.frame_end = True, 1, 15
    bpy.ops.tether.add_pin(bone="hand.R")
    rig.tether.goals[-1].bears_weight = False
    bpy.ops.tether.add_goal(kind="BALANCE")
    rigging.bake(rig, 1, 25)
    x, y, _ = centres(rig, range(1, 26)).T
    assert not [(goal.name, goal.miss, goal.miss_frame) for goal in rig.tether.goals if goal.missed]
    assert x[0] > -0.03
    assert np.allclose(x[15:], -0.1, atol=REACHED)
    assert np.abs(np.diff(x)).max() < 0.035
    assert -0.18 < y.min() <= y.max() < REACHED


def test_balance_over_an_empty_and_over_a_bone_of_the_rig():
    rig = status()
    goal = add_goal(rig, "hips", empty("Mark", (0.05, -0.1, 0)), "BALANCE", pin=True)
    rigging.bake(rig, 1, 1)
    assert np.allclose(centres(rig, [1])[0, :2], (0.05, -0.1), atol=REACHED)
    goal.target, goal.subtarget = rig, "foot.R"
    rigging.bake(rig, 1, 1)
    assert np.allclose(centres(rig, [1])[0, :2], (-0.1, 0), atol=REACHED)


@pytest.mark.parametrize(
    ("kind", "bone", "message"),
    [
        ("ON_CURVE", "hand.L", "is not a curve"),
        ("KEEP_OUT", "hand.L", "no shape to keep out of"),
        ("POLE", "hips", "no knee or elbow"),
    ],
)
def test_an_unsuitable_target_or_bone_is_named(kind, bone, message):
    add_goal(rig := builders.biped(), bone, empty("Target"), kind)
    with pytest.raises(RuntimeError, match=message):
        rigging.solve(rig)


def test_the_rigs_own_skin_and_balance_without_pins_are_refused():
    rig, skin = builders.biped(), box((0, 0, 1), (0.2, 0.2, 0.5))
    skin.modifiers.new("Skin", "ARMATURE").object = rig
    goal = add_goal(rig, "hand.L", skin, "KEEP_OUT")
    with pytest.raises(RuntimeError, match='modifier "Skin"'):
        rigging.solve(rig)
    goal.kind, goal.target = "BALANCE", None
    with pytest.raises(RuntimeError, match="nothing to stand on"):
        rigging.solve(rig)


def test_a_straight_leg_faces_its_pole_before_it_bends():
    rig = builders.leg()
    add_goal(rig, "foot", builders.moving_empty("Step", [(0, 0, 0.1 + 0.002 * n**2) for n in range(10)]))
    add_goal(rig, "shin", empty("Pole", (1, 0, 0.6)), "POLE")
    rig.tether.smoothness = 0
    rigging.bake(rig, 1, 10)
    hinges = builders.play(rig, range(1, 11))[:, 0, :3, 0]
    assert np.allclose(np.abs(hinges), (0, 1, 0), atol=0.01)
    assert np.allclose(hinges, hinges[0], atol=0.02)


@pytest.mark.parametrize(("overlap", "warns"), [(1, True), (10, False)])
def test_a_hurried_change_of_feet_is_named(overlap, warns):
    rig = status()
    for pin, ends in zip(rig.tether.goals, [(1, 5 + overlap), (6, 20)], strict=True):
        pin.use_frame_range, (pin.frame_start, pin.frame_end) = True, ends
    bpy.ops.tether.add_goal(kind="BALANCE")
    rig.tether.goals[-1].shift_frames = 4
    report = run(bake(bpy.context, rig, 1, 20))
    assert any("share the weight too briefly" in text for text in report.warnings) == warns
