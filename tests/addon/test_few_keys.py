"""Few Keys, measured between the frames on Blender's evaluated pose."""

import baking
import bpy
import builders
import control_rigs
import numpy as np
import pytest
import walking

from tether_ik.jobs.bake import bake
from tether_ik.progress import run
from tools import mannequin


def key_count(rig):
    return sum(map(len, baking.curves(rig).values()))


def farthest(a, b):
    return np.linalg.norm(a - b, axis=-1).max()


def test_a_hand_on_a_curve_needs_a_fifth_of_the_keys_within_a_millimetre():
    rig, times = mannequin.on_curve(bpy.context), np.arange(1, mannequin.FRAMES + 0.1, 0.25)
    baking.bake()
    hand, keys = walking.points(rig, "hand.R", 1, times), key_count(rig)
    rig.tether.use_few_keys = True

    report = run(bake(bpy.context, rig))

    assert key_count(rig) <= keys / 5
    assert farthest(walking.points(rig, "hand.R", 1, times), hand) < 0.001
    for pin in rig.tether.goals[:2]:
        assert farthest(builders.track(rig, pin.bone, times), np.array(pin.target.location)) < 0.001
    assert not report.missed
    assert not report.warnings


@pytest.mark.parametrize(("mode", "over_strips"), [("YZX", False), ("AXIS_ANGLE", False), ("QUATERNION", True)])
def test_the_tolerance_holds_in_scene_units_and_nothing_changes_outside_the_range(mode, over_strips):
    rig, times = baking.waving_biped(mode), np.arange(10, 50.1, 0.25)
    if over_strips:
        baking.push_down(rig)
    rig.scale = (10, 10, 10)
    outside = builders.play(rig, baking.around(10, 50))
    baking.reach(rig, (4.5, -2.5, 13.5))
    baking.bake(10, 50)
    hand, counts = builders.track(rig, "hand.L", times), [key_count(rig)]
    rig.tether.use_few_keys = True
    for tolerance in (0.002, 0.05):
        rig.tether.key_tolerance = tolerance
        baking.bake(10, 50)
        assert farthest(builders.track(rig, "hand.L", times), hand) < tolerance
        counts.append(key_count(rig))
    assert counts[0] > counts[1] > counts[2]
    assert np.abs(builders.play(rig, baking.around(10, 50)) - outside).max() < 10 * baking.SAME


def test_contacts_hold_within_the_tolerance_between_frames():
    rig = walking.walker()
    bpy.ops.tether.find_contacts()
    rig.tether.use_few_keys, rig.tether.key_tolerance = True, 0.003
    report = run(bake(bpy.context, rig))
    assert not report.missed
    assert not report.warnings
    assert walking.slide(rig, step=0.25) < 2 * 0.003


def test_a_range_of_one_or_two_frames_is_keyed():
    rig = baking.waving_biped()
    target = baking.reach(rig)
    rig.tether.use_few_keys = True
    for last in (10, 11):
        baking.bake(10, last)
        assert baking.hand_miss(rig, target, range(10, last + 1)) < builders.REACHED


def test_a_control_rig_is_planted_looped_and_thinned_out_as_blender_plays_it():
    rig, times = control_rigs.rigify(), np.arange(1, 13.1, 0.25)
    builders.key(rig.pose.bones["torso"], "location", {1: (0, 0, -0.1), 7: (0.05, 0, -0.2), 13: (0.01, 0, -0.12)})
    builders.key(rig.pose.bones["foot_ik.L"], "location", {1: (0, 0, 0), 7: (0.02, 0.01, 0), 13: (0, 0, 0)})
    bpy.ops.tether.find_contacts()
    rig.tether.loop = rig.tether.use_few_keys = True

    report = run(bake(bpy.context, rig))

    assert not report.missed
    assert not report.warnings
    world = builders.play(rig, times)[..., :3, 3]
    foot, hips = (world[:, rig.pose.bones.find(bone)] for bone in ("DEF-foot.L", "DEF-spine"))
    assert farthest(foot, foot[0]) < 0.002 < 0.02 < report.slide_before
    assert farthest(hips[0], hips[-1]) < builders.REACHED
    assert key_count(rig) < 0.7 * 13 * len(baking.curves(rig))
