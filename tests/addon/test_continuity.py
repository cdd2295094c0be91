"""Loops, and the joins between a bake and the untouched animation."""

import baking
import bpy
import builders
import numpy as np
import pytest
import walking

from tether_ik.jobs.bake import bake
from tether_ik.progress import run


def turns_per_frame(rig, frames):
    """The angle (F - 1, B), in degrees, by which each bone turns against its parent."""
    world = builders.play(rig, frames)[..., :3, :3]
    parents = [rig.pose.bones.find(bone.parent.name) if bone.parent else 0 for bone in rig.pose.bones]
    local = world[:, parents].swapaxes(-1, -2) @ world
    return np.degrees(np.arccos((((local[1:] * local[:-1]).sum((-1, -2)) - 1) / 2).clip(-1, 1)))


def seam(world):
    """The gap between a cycle's ends, and the change of velocity there over the largest elsewhere; travel aside."""
    heads = world[..., :3, 3] - np.linspace(0, 1, len(world))[:, None, None] * (
        world[-1, 0, :3, 3] - world[0, 0, :3, 3]
    )
    change = np.linalg.norm(heads[1] - heads[0] - (heads[-1] - heads[-2]), axis=-1).max()
    gap = max(np.abs(heads[-1] - heads[0]).max(), np.abs(world[-1] - world[0])[..., :3, :3].max())
    return gap, change / walking.acceleration(world).max()


def swaying_biped(gap=0.0):
    """A 24-frame cycle that travels a metre and starts in mid-swing. With a gap, it ends elsewhere and slower."""
    rig, frames = builders.biped(), np.arange(1, 26)
    wave = np.sin(2 * np.pi * (1 - gap) * (frames - 1) / 24 + 0.5)
    for bone, axis in (("upper_arm.L", (0.2, 0, 0.3)), ("spine", (0.1, 0.1, 0)), ("thigh.R", (0.4, 0, 0))):
        baking.key_turns(rig.pose.bones[bone], dict(zip(frames.tolist(), np.outer(wave, axis), strict=True)))
    places = np.column_stack([0.03 * wave, 0 * wave, (frames - 1) / 24])
    builders.key(rig.pose.bones["hips"], "location", dict(zip(frames.tolist(), places, strict=True)))
    rig.pose.bones["forearm.L"].rotation_quaternion = (0.9, 0, 0, -0.44)
    target = builders.moving_empty("Goal", np.array([0.45, -0.25, 1.35]) - np.outer((frames - 1) / 24, (0, 1, 0)))
    builders.add_goal(rig, "hand.L", target, chain_length=2)
    rig.tether.loop = True
    return rig, target


def test_three_laps_of_an_overhead_circle_are_smooth_and_close():
    rig = builders.biped()
    shoulder, elbow = rig.pose.bones["upper_arm.L"], rig.pose.bones["forearm.L"]
    for axis, (low, high) in zip("xyz", [(-60, 130), (-80, 80), (-130, 70)], strict=True):
        for name, value in (("use_ik_limit", True), ("ik_min", np.radians(low)), ("ik_max", np.radians(high))):
            setattr(shoulder, f"{name}_{axis}", value)
    builders.hinge(elbow, 0, 145)
    angles = 2 * np.pi * np.arange(181) / 60
    circle = np.column_stack([0.2 + 0.22 * np.cos(angles), 0.22 * np.sin(angles) - 0.05, 1.85 + 0 * angles])
    builders.add_goal(rig, "hand.L", builders.moving_empty("Goal", circle), chain_length=2)
    rig.tether.loop = True

    report = run(bake(bpy.context, rig, 1, 181))

    assert not report.missed
    assert not report.warnings
    assert turns_per_frame(rig, range(1, 182)).max() < 10
    world = builders.play(rig, range(1, 182))
    gap, change = seam(world)
    assert gap < 1e-3
    assert change < 1.1
    assert np.abs(world[60:] - world[:-60])[..., 3].max() < 0.005  # no drift from lap to lap


@pytest.mark.parametrize("gap", [0, 0.1])
def test_a_travelling_cycle_closes_whether_or_not_its_source_does(gap):
    rig, _ = swaying_biped(gap)
    source = baking.curves(rig)
    assert (seam(builders.play(rig, range(1, 26)))[0] > 0.1) == bool(gap)

    report = run(bake(bpy.context, rig))

    world = builders.play(rig, range(1, 26))
    closed, change = seam(world)
    assert closed < 1e-3
    assert change < 1.1
    assert not report.missed
    assert not report.warnings
    assert world[-1, 0, :3, 3] - world[0, 0, :3, 3] == pytest.approx((0, -1, 0), abs=1e-5)
    assert rig.animation_data.action.frame_range[:] == (1, 25)
    moved = {bone for bone, _ in baking.changed_channels(source, baking.curves(rig))}
    assert moved == set(baking.ARM) | ({"hips", "spine", "thigh.R"} if gap else set())


def test_a_source_that_repeats_by_modifiers_repeats_the_bake_with_matching_handles():
    rig, _ = swaying_biped()
    for curve in baking.Curves(baking.Assignment.of(rig)):
        curve.modifiers.new("CYCLES").mode_after = "REPEAT_OFFSET"
    rig.tether.use_few_keys = True

    assert not run(bake(bpy.context, rig)).warnings

    times = np.arange(1, 25, 0.5)
    assert (
        np.abs(builders.track(rig, "hand.L", times + 24) - builders.track(rig, "hand.L", times) + (0, 1, 0)).max()
        < 1e-4
    )
    for bone in baking.ARM:
        for index in range(4):
            points = baking.Keyframes.read(baking.curve(rig, bone, "rotation_quaternion", index)).points
            leaving, arriving = points[0, 2] - points[0, 1], points[-1, 1] - points[-1, 0]
            assert leaving[1] / leaving[0] == pytest.approx(arriving[1] / arriving[0], abs=2e-4)


def test_a_pin_that_does_not_loop_wins_and_is_named():
    rig = baking.waving_biped()
    target = builders.moving_empty("Goal", np.linspace((0.45, -0.25, 1.35), (0.35, -0.3, 1.6), 60))
    builders.add_goal(rig, "hand.L", target, pin=True, chain_length=2)
    rig.tether.loop = True
    report = run(bake(bpy.context, rig))
    assert not report.missed
    assert [text for text in report.warnings if 'pin "hand.L"' in text and "loop jumps" in text]


def test_a_range_joins_the_animation_on_both_sides_with_no_jump_in_velocity():
    rig = baking.waving_biped()
    source = builders.play(rig, range(1, 61))
    baking.reach(rig)
    goal = rig.tether.goals[0]
    goal.use_frame_range, goal.frame_start, goal.frame_end, goal.fade_in, goal.fade_out = True, 16, 44, 12, 12

    report = run(bake(bpy.context, rig, 12, 48))

    change = walking.acceleration(builders.play(rig, range(1, 61)) - source)  # row r is about frame r + 2
    assert not report.warnings
    assert not report.missed
    assert change[[9, 10, 46, 47]].max() < 0.1 * change.max()


def test_a_pin_on_the_end_of_a_range_wins_and_the_jump_is_reported():
    rig = baking.waving_biped()
    target = baking.reach(rig)
    rig.tether.goals[0].pin = True
    report = run(bake(bpy.context, rig, 20, 60))
    assert baking.hand_miss(rig, target, range(20, 61)) < builders.REACHED
    [warning] = report.warnings
    assert "before frame 20" in warning
    assert 'pin "hand.L"' in warning
