"""Over NLA strips, a bake gives the solved pose, with nothing applied twice."""

import baking
import bpy
import builders
import numpy as np
import pytest
from baking import SAME, around, bake, curves, hand_miss, push_down, reach, waving_biped
from builders import REACHED, play

from tether_ik.jobs import bake as jobs
from tether_ik.progress import run
from tether_ik.scene.animation.actions import Assignment


def layered(mode):
    """A shifted, time-scaled strip under a Combine strip, and no active action."""
    rig = waving_biped(mode)
    push_down(rig, start=5, scale=1.25)
    baking.key_turns(rig.pose.bones["upper_arm.L"], {1: (0, 0, 0.1), 50: (0.2, 0, -0.1)})
    builders.key(rig.pose.bones["hips"], "location", {1: (0, 0, 0.02), 50: (0, 0.02, 0)})
    push_down(rig, blend_type="COMBINE")
    return rig


def check_bake(rig, step=0.5):
    target = reach(rig)
    outside, spine = play(rig, around(20, 40, step)), builders.track(rig, "head", range(20, 41))
    source = Assignment.of(rig)
    bake(20, 40)
    once = curves(rig)
    bake(20, 40)
    assert curves(rig) == once
    assert hand_miss(rig, target, range(20, 41)) < REACHED
    np.testing.assert_allclose(builders.track(rig, "head", range(20, 41)), spine, atol=SAME)
    np.testing.assert_allclose(play(rig, around(20, 40, step)), outside, atol=SAME)
    bpy.ops.tether.back_to_source()
    assert Assignment.of(rig) == source
    np.testing.assert_allclose(play(rig, around(20, 40, step)), outside, atol=SAME)


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "AXIS_ANGLE"])
def test_strips_with_no_active_action(mode):
    check_bake(layered(mode))


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ"])
@pytest.mark.parametrize("influence", [1.0, 0.6])
@pytest.mark.parametrize("blend", ["REPLACE", "COMBINE", "ADD", "SUBTRACT"])
@pytest.mark.parametrize("bone", ["upper_arm.L", "thigh.L"])
def test_an_active_action_over_strips(mode, influence, blend, bone):
    rig = layered(mode)
    baking.key_turns(rig.pose.bones[bone], {1: (0.3, 0.1, 0), 45: (0.2, 0, 0.3)})
    rig.animation_data.action_blend_type, rig.animation_data.action_influence = blend, influence
    check_bake(rig, step=1 if (blend, bone) == ("REPLACE", "thigh.L") else 0.5)


def test_muted_tracks_leave_the_blend_settings_without_effect():
    rig = layered("QUATERNION")
    for track in rig.animation_data.nla_tracks:
        track.mute = True
    baking.key_turns(rig.pose.bones["upper_arm.L"], {1: (0.3, 0.1, 0), 45: (0.2, 0, 0.3)})
    rig.animation_data.action_blend_type, rig.animation_data.action_influence = "ADD", 0.5
    check_bake(rig)


def test_solve_over_a_baked_stack_starts_from_the_strips(scene):
    rig = layered("QUATERNION")
    reach(rig)
    scene.frame_set(25)
    bpy.ops.tether.solve()
    solved = baking.pose(rig)
    bake(20, 40)
    bpy.ops.tether.solve()
    np.testing.assert_allclose(baking.pose(rig), solved, atol=SAME)


def test_an_action_that_is_not_held_keeps_its_extent():
    rig = layered("QUATERNION")
    baking.key_turns(rig.pose.bones["upper_arm.L"], {20: (0.3, 0.1, 0), 40: (0.2, 0, 0.3)})
    rig.animation_data.action_extrapolation = "NOTHING"
    reach(rig)
    assert '"forearm.L" loses its unkeyed pose' in run(jobs.bake(bpy.context, rig, 20, 40)).warnings[0]
    bpy.ops.tether.back_to_source()
    rig.tether.goals.clear()
    rig.pose.bones["forearm.L"].rotation_quaternion = (1, 0, 0, 0)
    check_bake(rig)
    with pytest.raises(RuntimeError, match="Extrapolation"):
        bake(10, 40)


@pytest.mark.parametrize("cause", ["Tweak Mode", "solo", "no influence", "Blending"])
def test_a_stack_that_could_not_play_the_bake_is_refused(cause):
    rig = layered("XYZ")
    reach(rig)
    data = rig.animation_data
    baking.key_turns(rig.pose.bones["head"], {1: (0.3, 0.1, 0)})
    data.nla_tracks[0].is_solo = cause == "solo"
    data.action_influence = cause != "no influence"
    data.action_blend_type = "MULTIPLY"
    if cause == "Tweak Mode":
        data.nla_tracks.active = data.nla_tracks[0]
        data.nla_tracks[0].strips[0].select = True
        data.use_tweak_mode = True
    bpy.context.scene.frame_set(1)
    before = baking.state(rig)
    with pytest.raises(RuntimeError, match=cause):
        bake(20, 40)
    assert baking.state(rig) == before


def squatting_over_a_strip():
    """Its feet are pinned, and on the first frames they need corrections of under a degree."""
    rig = builders.biped()
    rig.tether.floating_bone = "hips"
    bpy.ops.tether.pin_feet()
    builders.key(rig.pose.bones["hips"], "location", {1: (0, 0, 0), 12: (0, -0.1, 0)})
    push_down(rig)
    path = builders.head(rig, "hand.L") + np.linspace((0, 0, 0), (-0.3, -0.5, -0.2), 12)
    builders.add_goal(rig, "hand.L", builders.moving_empty("Cup", path))
    return rig


def test_small_corrections_play_exactly_over_strips():
    rig = squatting_over_a_strip()
    report = run(jobs.bake(bpy.context, rig, 1, 12))
    assert not report.missed
    assert not report.warnings
    assert np.ptp(builders.track(rig, "foot.L", range(1, 13)), axis=0).max() < 1e-5


def test_the_rounding_of_a_combine_action_is_named_and_its_remedy_works():
    rig = squatting_over_a_strip()
    baking.key_turns(rig.pose.bones["head"], {1: (0.3, 0.1, 0)})
    rig.animation_data.action_blend_type = "COMBINE"
    said = " ".join(run(jobs.bake(bpy.context, rig, 1, 12)).warnings)
    assert "Combine" in said
    assert "out of reach" not in said
    bpy.ops.tether.back_to_source()
    push_down(rig, blend_type="COMBINE")
    assert not run(jobs.bake(bpy.context, rig, 1, 12)).missed


def test_a_setting_keyed_in_the_new_layer_keeps_its_value_back_in_the_source(scene):
    rig = squatting_over_a_strip()
    bake(1, 12)
    rig.tether.goals[-1].influence = 0.25
    rig.tether.goals[-1].keyframe_insert("influence", frame=1)
    bpy.ops.tether.back_to_source()
    scene.frame_set(2)
    assert rig.tether.goals[-1].influence == pytest.approx(0.25)
