"""Dragging, pinning by a click, keying, recording and what the overlays measure: all but the mouse itself."""

import bpy
import builders
import characters
import numpy as np
import pytest
import rigging
from mathutils import Vector

from ikcore import MET_DISTANCE
from tether_ik.jobs import live
from tether_ik.jobs.dragging import Drag
from tether_ik.jobs.pins import toggle_pin
from tether_ik.jobs.recording import Recording, add_path
from tether_ik.scene.problem.adapters import ADAPTERS
from tether_ik.scene.rig.armature import read_skeleton
from tether_ik.scene.viewport import goal_status
from tether_ik.scene.viewport.limit_gizmo import LimitGizmo
from tether_ik.scene.viewport.screen import Grip

WAY = np.array((-0.3, -0.5, -0.6))
FEET = ("foot.L", "foot.R")


@pytest.fixture
def rig():
    rig = builders.biped()
    bpy.ops.tether.set_up_character()
    bpy.ops.tether.pin_feet()
    return rig


def near(actual, wanted, within=builders.REACHED):
    np.testing.assert_allclose(actual, wanted, atol=within, rtol=0)


def moved_bones(rig):
    return {bone.name for bone in rig.pose.bones if not bone.matrix_basis.is_identity}


def test_the_body_follows_a_dragged_hand_and_the_pins_hold(rig):
    before = characters.heads(rig, "hand.L", *FEET)
    bpy.ops.tether.drag(bone="hand.L", translation=WAY)
    near(characters.heads(rig, "hand.L", *FEET), before + np.outer((1, 0, 0), WAY))
    assert "hips" in moved_bones(rig)
    assert (len(rig.tether.goals), rig.animation_data) == (2, None)
    dragged = rigging.pose(rig)
    rigging.solve(rig)
    near(rigging.pose(rig), dragged, 1e-3)


def test_a_rig_needs_no_goal_and_may_be_scaled_and_turned():
    rig = builders.leg()
    rig.scale, rig.rotation_euler = (0.01,) * 3, (1.5, 0, 0.3)
    bpy.context.view_layer.update()
    grip, way = Grip("shin", 0.5), rig.matrix_world.to_3x3() @ Vector((0, -0.2, 0.2))
    wanted = grip.place(rig) + way
    bpy.ops.tether.drag(bone="shin", head_tail=0.5, translation=way)
    near(grip.place(rig), wanted, 1e-6)


def test_a_short_chain_leaves_the_rest_of_the_body_alone(rig):
    bpy.ops.tether.drag(bone="hand.L", translation=WAY, chain_length=2)
    assert moved_bones(rig) == {"upper_arm.L", "forearm.L"}


def test_dragging_back_returns_to_the_starting_pose(rig):
    before, drag = rigging.pose(rig), Drag(bpy.context, rig, Grip("hand.L"))
    for angle in np.linspace(0.1, 2 * np.pi - 0.002, 60):
        drag.move(drag.origin + Vector(WAY * (1 - np.cos(angle)) / 2) + Vector((0, 0, 0.3 * np.sin(angle))))
    near(rigging.pose(rig), before, 0.02)
    drag.move(drag.origin)
    np.testing.assert_array_equal(rigging.pose(rig), before)


def test_a_dragged_pin_stays_flat_and_takes_its_empty_along(rig):
    pin = next(goal for goal in rig.tether.goals if goal.bone == "foot.L")
    turn, place = rig.pose.bones["foot.L"].matrix.to_3x3(), np.array(pin.target.location)
    drag = Drag(bpy.context, rig, Grip("foot.L"))
    drag.move(drag.origin + Vector((0, 0, 0.1)))
    drag.cancel()
    near(pin.target.location, place, 0)
    bpy.ops.tether.drag(bone="foot.L", translation=(0, -0.3, 0.3))
    near([builders.head(rig, "foot.L"), pin.target.location], [np.add(place, (0, -0.3, 0.3))] * 2)
    near(rig.pose.bones["foot.L"].matrix.to_3x3(), turn, 1e-3)


@pytest.mark.parametrize(("bone", "words"), [("hnad.L", "hand.L"), ("thigh", "No bone may move")])
def test_a_drag_that_cannot_work_says_why(bone, words):
    builders.biped() if bone == "hnad.L" else builders.leg()
    with pytest.raises(RuntimeError, match=words):
        bpy.ops.tether.drag(bone=bone, translation=WAY)


def test_a_click_pins_and_the_next_leaves_nothing_behind(rig):
    objects = set(bpy.data.objects.keys())
    for grip, kind in ((Grip("hand.R"), "POSE"), (Grip("forearm.R"), "POSITION"), (Grip("head", 1), "POSITION")):
        assert toggle_pin(bpy.context, rig, grip)
        place = grip.place(rig)
        bpy.ops.tether.drag(bone="hips", translation=(0, 0.03, -0.03))
        assert rig.tether.goals[-1].kind == kind
        near(grip.place(rig), place)
        assert not toggle_pin(bpy.context, rig, grip)
    assert (len(rig.tether.goals), set(bpy.data.objects.keys())) == (2, objects)


@pytest.mark.parametrize("auto", [False, True])
def test_keyed_poses_play_back(rig, scene, auto):
    bpy.ops.tether.key_pose()
    scene.tool_settings.use_keyframe_insert_auto = auto
    poses = [rigging.pose(rig)]
    for frame in (10, 20):
        scene.frame_set(frame)
        bpy.ops.tether.drag(bone="hand.L", translation=WAY / 2)
        poses.append(rigging.pose(rig))
        if not auto:
            bpy.ops.tether.key_pose()
    near(builders.play(rig, (1, 10, 20)), poses, 1e-5)
    near(builders.track(rig, "hand.L", [20])[0], np.add((0.72, 0, 1.45), WAY))


def test_a_recorded_drag_bakes_to_the_same_places_at_the_same_frames(rig, scene):
    before, recording = rigging.pose(rig), Recording(bpy.context, rig, Grip("hand.L"))
    origin, frames = recording.drag.origin, range(2, 26)
    for frame in frames:
        share = ((frame - 1) / 24) ** 2
        recording.move(origin + Vector(WAY * share) + Vector((-0.2 * np.sin(3 * share), 0, 0)), np.inf)
        scene.frame_set(frame)
        assert recording.next_frame(bpy.context)
    near(builders.head(rig, "hand.L"), recording.samples[25], 0.01)
    scene.frame_set(1)
    assert not recording.next_frame(bpy.context)
    recording.end(bpy.context)
    np.testing.assert_array_equal(rigging.pose(rig), before)
    goal = add_path(bpy.context, rig, Grip("hand.L"), list(recording.samples), list(recording.samples.values()))
    assert 2 <= len(goal.target.data.splines[0].bezier_points) < 8
    rigging.bake(rig, 1, 25)
    near(builders.track(rig, "hand.L", frames), [recording.samples[frame] for frame in frames], 0.02)


def test_with_soft_reach_a_baked_knee_does_not_pop_and_the_miss_is_reported():
    rig, shares = builders.leg(), np.r_[np.linspace(0.9, 1.05, 31), np.linspace(1.05, 0.9, 31)[1:]]
    goal = builders.add_goal(rig, "foot", builders.moving_empty("Goal", [(0, 0, 1.1 - share) for share in shares]))
    jolts = []
    for rig.tether.posing.use_soft_reach in (False, True):
        rigging.bake(rig, 1, 61)
        thigh, shin = builders.play(rig, range(1, 62))[:, :2, :3, 1].swapaxes(0, 1)
        knee = np.arccos((thigh * shin).sum(1).clip(-1, 1))
        jolts.append(np.abs(np.diff(knee, 2)).max())
    assert jolts[1] < jolts[0] / 8
    assert abs(knee[30] - knee[29]) < 0.01
    assert (goal.miss, goal.miss_frame) == (pytest.approx(0.05, abs=1e-3), 31)
    assert goal.verdict.reason == "Out of reach."
    bpy.context.scene.frame_set(21)
    rigging.solve(rig)
    assert goal.miss == pytest.approx(0.02 * 0.75**4, abs=2e-4)


def test_the_overlay_measures_goals_on_the_shown_pose():
    rig = builders.leg()
    goal = builders.add_goal(rig, "foot", builders.empty("Goal", (0, -0.2, 0.4)))

    def status():
        rig.update_tag()
        bpy.context.view_layer.update()
        return goal_status.measure_goal(bpy.context, rig, 0, (1, 10), goal_status.bone_matrices(rig))

    assert status().met is False
    near(status()[:2], [(0, 0, 0.1), (0, -0.2, 0.4)])
    goal.kind = "PLANE"
    near(status().target, (0, 0, 0.4))
    rigging.solve(rig)
    assert status().met is True
    goal.influence = 0
    assert status() is None


@pytest.mark.parametrize("scale", [0.01, 1, 40])
@pytest.mark.parametrize(("tolerances", "met"), [(0.9, True), (1.1, False)])
def test_the_overlay_has_the_tolerance_of_a_solve(scale, tolerances, met):
    rig = builders.leg()
    rig.scale = (scale,) * 3
    bpy.context.view_layer.update()
    gap = tolerances * MET_DISTANCE * read_skeleton(rig).size * scale
    builders.add_goal(rig, "foot", builders.empty("Goal", builders.head(rig, "foot") + np.array((gap, 0, 0))))
    bpy.context.view_layer.update()
    assert goal_status.measure_goal(bpy.context, rig, 0, (1, 1), goal_status.bone_matrices(rig)).met is met


def test_ticks_mark_the_frames_and_a_bake_says_which_are_out_of_reach():
    rig = builders.leg()
    goal = builders.add_goal(rig, "foot", rigging.curve("POLY", [(0, 0, 0.55), (0, 0, -0.45)]))
    rigging.bake(rig, 1, 11)
    frames, points = goal_status.ticks(bpy.context, goal, (1, 11))
    near(points[:, 2], np.linspace(0.55, -0.45, 11))
    assert goal.verdict.missed_frames == frames[points[:, 2] < 0.1].tolist()


def test_the_centre_of_mass_of_a_standing_figure_is_between_its_feet(rig):
    centre, corners = goal_status.balance(bpy.context, rig, (1, 1), goal_status.bone_matrices(rig))
    near(centre, (0, 0, 1), 0.15)
    near([corners.min(0), corners.max(0)], [(-0.1, -0.18, 0.02), (0.1, 0, 0.02)])


@pytest.mark.parametrize("where", ["IK", "constraint", "record"])
def test_a_handle_sits_where_the_bone_stops_and_edits_the_limit_in_force(where):
    rig = builders.leg()
    shin = rig.pose.bones["shin"]
    if where == "constraint":
        shin.lock_ik_y = shin.lock_ik_z = shin.use_ik_limit_x = False
        limit = shin.constraints.new("LIMIT_ROTATION")
        limit.owner_space, limit.use_limit_x, limit.max_x = "LOCAL", True, 2
    elif where == "record":
        shin.tether.joint, shin.tether.use_limit[0] = "HINGE", True
    LimitGizmo(shin).field(0, True).set(1.0)
    shin.rotation_quaternion = (np.cos(0.5), np.sin(0.5), 0, 0)
    bpy.context.view_layer.update()
    gizmo = LimitGizmo(shin)
    assert gizmo.at_ends().tolist() == [True, False, False]
    near(characters.unit(list(gizmo.handles())[1][2] - gizmo.head), shin.y_axis)


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="the file is from Blender 5")
def test_a_control_rig_follows_a_drag_and_a_live_target(data):
    rig = characters.load(data("blends/mesh2motion_rig_human.blend"))
    bpy.ops.tether.set_up_character()
    hand = Grip(next(limb.end for limb in rig.tether.character.limbs if limb.kind == "ARM"))
    way = 0.3 * (Grip(rig.tether.character.legs[0].end).place(rig) - hand.place(rig))
    wanted = hand.place(rig) + way
    bpy.ops.tether.drag(bone=hand.bone, translation=way)
    near(hand.place(rig), wanted, 1e-3)
    bpy.ops.tether.add_goal(bone=hand.bone)
    bpy.ops.tether.live()
    rig.tether.goals[-1].target.location -= way / 4
    bpy.context.view_layer.update()
    live.on_idle()
    live.stop()
    for goal in rig.tether.goals:
        near(Grip(goal.bone).place(rig), goal.target.location, 1e-3)


@pytest.mark.parametrize("kind", ADAPTERS)
def test_every_kind_of_goal_holds_through_a_drag_and_is_drawn_as_met(rig, kind):
    bone = {"POLE": "shin.L", "ROOT": "foot.L", "BALANCE": "hips"}.get(kind, "hand.R")
    place = builders.head(rig, bone) + np.array((0.05, -0.1, -0.05))
    if kind == "KEEP_OUT":
        bpy.ops.mesh.primitive_cube_add(size=0.3, location=place)
        builders.add_goal(rig, bone, bpy.context.active_object, kind)
    elif kind == "ON_CURVE":
        builders.add_goal(rig, bone, rigging.curve("POLY", [place, place + 0.2]), kind)
    else:
        bpy.ops.tether.add_goal(bone=bone, kind=kind)
    rigging.solve(rig)
    wanted = builders.head(rig, "hand.L") + WAY / 5
    bpy.ops.tether.drag(bone="hand.L", translation=WAY / 5)
    near(builders.head(rig, "hand.L"), wanted)
    status = goal_status.measure_goal(bpy.context, rig, 2, (1, 1), goal_status.bone_matrices(rig))
    assert not ADAPTERS[kind].measured_on_redraw or status.met
    assert len(goal_status.balance(bpy.context, rig, (1, 1), goal_status.bone_matrices(rig))[1]) > 2
