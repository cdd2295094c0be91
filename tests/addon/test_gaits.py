"""Each kind of motion that contacts must work on with the default settings, measured without the list of contacts."""

import baking
import bpy
import builders
import numpy as np
import pytest
import walking

from ikcore.arrays import norm
from tether_ik.jobs.bake import bake
from tether_ik.progress import run

pytestmark = pytest.mark.one_blender

TOES = [(f"toe.{s}", f"foot.{s}", (x, -0.18, 0.02), (x, -0.25, 0.02)) for s, x in (("L", 0.1), ("R", -0.1))]
# A leg's keys by frame: thigh, shin and foot in degrees. Then the hips' height, the speed, and the frames of a stance.
WALK = {0: (-26, 0, 8), 6: (-6, 8, -2), 12: (18, 8, -14), 18: (-14, 62, -8), 24: (-26, 0, 8)}
RUN = {0: (-28, 16, 6), 2: (-22, 44, -22), 5: (22, 14, 0), 8: (22, 80, 20), 11: (-25, 110, 10), 14: (-52, 55, 0)}
CYCLES = {
    "walk": (WALK, {0: -0.06, 6: 0, 12: -0.06}, 0.058, (1, 11)),
    "run": (RUN | {16: RUN[0]}, {0: -0.05, 2: -0.08, 6: 0.05, 8: -0.05}, 0.125, (1, 3)),
}


@pytest.fixture
def rig(scene):
    scene.render.fps = 30
    rig = builders.armature(builders.TRUNK + builders.limbs("L", 1) + builders.limbs("R", -1) + TOES)
    for bone in rig.pose.bones:
        bone.rotation_mode = "XYZ"
    return rig


def key_leg(rig, side, poses):
    for column, name in enumerate(("thigh", "shin", "foot", "toe")[: len(next(iter(poses.values())))]):
        turns = {frame: (np.radians(angles[column]), 0, 0) for frame, angles in poses.items()}
        builders.key(rig.pose.bones[f"{name}.{side}"], "rotation_euler", turns)


def hold(rig, bone, head_tail, frames):
    """Keys the hips so that a point of a bone stays where it is on the first of the frames."""
    track, hips = walking.points(rig, bone, head_tail, frames), rig.pose.bones["hips"]
    shifts = (track[0] - track) @ np.array(hips.bone.matrix_local)[:3, :3]
    builders.key(hips, "location", dict(zip(frames, shifts, strict=True)))


def cleaned(rig, first, last):
    assert bpy.ops.tether.find_contacts(frame_start=first, frame_end=last) == {"FINISHED"}
    report = run(bake(bpy.context, rig, first, last))
    assert not report.missed
    return report


def least_travel(rig, side, frames):
    """How far a foot slides over some frames: on each step, as far as the slower of its heel and toe."""
    tracks = np.array([walking.points(rig, f"foot.{side}", end, frames) for end in (0, 1)])
    return norm(np.diff(tracks, axis=1) - rig.tether.ground.velocity).min(0).sum()


@pytest.mark.parametrize("travel", [0.6, 1.5])
def test_wrong_travel_is_planted_and_corrected_only_where_the_legs_fall_short(travel):
    rig, stance = walking.walker(travel), range(25, 40)
    before, skate = builders.track(rig, "hips", walking.FRAMES), least_travel(rig, "L", stance)

    report = cleaned(rig, 1, 73)

    assert least_travel(rig, "L", stance) < 0.01 * skate
    assert {finding.kind for finding in report.findings_before} == {"SKATE"}
    assert not report.findings
    hips = builders.track(rig, "hips", walking.FRAMES)
    assert np.abs(hips - before)[:, 2].max() < 0.04
    assert np.ptp(hips[:, 1]) / np.ptp(before[:, 1]) == pytest.approx(1, abs=0.01 if travel < 1 else 0.34)


def key_cycle(rig, gait, travel):
    """Keys a cycle, whose object moves at `travel` times the legs' speed, and returns its period."""
    poses, bob, speed, _ = CYCLES[gait]
    period = max(poses)
    for side, lag in (("L", 0), ("R", period // 2)):
        key_leg(rig, side, {f + lag + lap * period: pose for lap in range(-2, 4) for f, pose in poses.items()})
    heights = {f + lap * period // 2: (0, z, 0) for lap in range(-2, 7) for f, z in bob.items()}
    builders.key(rig.pose.bones["hips"], "location", heights)
    builders.key(rig, "location", {f: (0, -travel * speed * f, 0) for f in range(-1, 2 * period + 2)})
    return period


def test_travel_that_the_legs_cannot_make_is_shortened_unless_that_is_turned_off(rig):
    frames = range(2 * key_cycle(rig, "walk", 1.5) + 1)
    rig.tether.loop = True
    before = builders.track(rig, "hips", frames)
    report = cleaned(rig, 0, frames[-1])
    hips = builders.track(rig, "hips", frames)
    assert 0.55 < np.ptp(hips[:, 1]) / np.ptp(before[:, 1]) < 0.9
    assert np.abs(hips - before)[:, 2].max() < 0.05
    assert "travel was scaled" in report.warnings[0]
    assert not report.findings

    rig.tether.ground.correct_travel = False
    baking.bake(0, frames[-1])
    assert np.ptp(builders.track(rig, "hips", frames)[:, 1]) == pytest.approx(np.ptp(before[:, 1]), rel=0.01)


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("gait", CYCLES)
def test_a_cycle_keyed_by_hand_gets_every_step(rig, gait, in_place):
    period, (down, up) = key_cycle(rig, gait, travel=not in_place), CYCLES[gait][-1]
    rig.tether.loop = True
    bpy.ops.tether.find_contacts(frame_start=0, frame_end=period)
    stances = {"L": range(down, up + 1), "R": range(down + period // 2, up + period // 2 + 1)}
    before = [least_travel(rig, *stance) for stance in stances.items()]

    report = cleaned(rig, 0, period)

    assert any(rig.tether.ground.velocity) == in_place
    assert min(before) > 0.01
    assert max(least_travel(rig, *stance) for stance in stances.items()) < 0.001
    assert {finding.kind for finding in report.findings} <= {"IMPOSSIBLE"}  # its flights are keyed by eye
    assert all(contact.frame_end - contact.frame_start < 0.7 * period for contact in rig.tether.contacts)


@pytest.mark.parametrize("interpolation", ["BEZIER", "LINEAR"])
def test_a_blocked_jump_stands_on_the_floor_between_its_keys(rig, interpolation):
    bends = {1: 0, 12: 60, 18: 0, 26: 25, 34: 5, 40: 55, 54: 0}
    for side in "LR":
        key_leg(rig, side, {frame: (-bend, 2 * bend, -bend) for frame, bend in bends.items()})
    hips = rig.pose.bones["hips"]
    builders.key(hips, "location", dict.fromkeys(bends, (0, 0, 0)))
    rises = 0.1 - builders.track(rig, "foot.L", bends)[:, 2] + 0.45 * (np.array(list(bends)) == 26)
    builders.key(hips, "location", {frame: (0, rise, 0) for frame, rise in zip(bends, rises, strict=True)})
    for curve in baking.Curves(baking.Assignment.of(rig)):
        for point in curve.keyframe_points:
            point.interpolation = interpolation
    ground, flight = [*range(1, 18), *range(35, 55)], range(24, 29)
    assert builders.track(rig, "foot.L", ground)[:, 2].min() < 0.03
    apex = builders.track(rig, "foot.L", flight)

    report = cleaned(rig, 1, 54)

    assert builders.track(rig, "foot.L", ground)[:, 2] == pytest.approx(0.1, abs=0.005)
    assert np.abs(builders.track(rig, "foot.L", flight) - apex).max() < 0.02
    assert "UNDER_GROUND" in {finding.kind for finding in report.findings_before}
    assert {finding.kind for finding in report.findings} <= {"IMPOSSIBLE"}  # its flights are keyed by eye


@pytest.mark.parametrize(("pivot", "last"), [(1, 25), (1, 100), (0, 100)])
def test_a_pivot_on_the_ball_or_the_heel_is_held_and_keeps_its_turn(rig, pivot, last):
    frames = range(1, last + 11)
    key_leg(rig, "R", {1: (-40, 80, 0)})
    builders.key(rig.pose.bones["hips"], "rotation_euler", {10: (0, 0, 0), last: (0, 1.5, 0)})
    hold(rig, "foot.L", pivot, frames)
    builders.key(rig, "location", {1: (0, 0, 0), frames[-1]: (0.02, 0, 0)})
    before = builders.play(rig, frames)[:, rig.pose.bones.find("foot.L"), :3, 1]

    cleaned(rig, 1, frames[-1])

    assert norm(np.ptp(walking.points(rig, "foot.L", pivot, frames), axis=0)) < 0.001
    assert norm(builders.play(rig, frames)[:, rig.pose.bones.find("foot.L"), :3, 1] - before).max() < np.radians(6)


@pytest.mark.parametrize("tip", [0, 1])
def test_a_slow_rise_on_the_ball_or_the_tip_is_held_and_not_flattened(rig, tip):
    frames = range(1, 81)
    for side in "LR":
        key_leg(rig, side, {10: (0, 0, 0, 0), 60: (0, 0, 35, 35 * (1 - tip))})
    hold(rig, "toe.L", tip, frames)
    builders.key(rig, "location", {1: (0, 0, 0), 80: (0.02, 0, 0)})
    before = builders.track(rig, "foot.L", frames)[:, 2]
    assert np.ptp(before) > 0.06

    cleaned(rig, 1, 80)

    assert np.abs(builders.track(rig, "foot.L", frames)[:, 2] - before).max() < 0.012
    assert norm(np.ptp(walking.points(rig, "toe.L", tip, range(30, 81)), axis=0)) < 0.002


@pytest.mark.parametrize("sway", [5, 0])
def test_a_raised_foot_is_planted_only_if_it_rests_as_on_a_stair(rig, sway):
    raised = {frame: (-69 + sway * np.sin((frame - 15) / 12), 69, 0) for frame in range(15, 91, 3)}
    key_leg(rig, "L", {1: (0, 0, 0)} | raised)
    before = builders.track(rig, "foot.L", range(25, 86))

    report = cleaned(rig, 1, 90)

    assert any(first <= 25 and last >= 85 for first, last in walking.spans(rig)) == (not sway)
    assert np.abs(builders.track(rig, "foot.L", range(25, 86)) - before).max() < 0.005
    assert not report.findings


@pytest.mark.parametrize("hover", [0.04, 0.2])
def test_hovering_feet_come_down_to_the_floor_with_the_body(hover):
    rig = walking.walker()
    rig.tether.ground.floor = builders.empty("Floor", (0, 0, -hover))
    before = builders.track(rig, "hips", walking.FRAMES)[:, 2]

    report = cleaned(rig, 1, 73)

    assert builders.track(rig, "foot.L", range(25, 40))[:, 2] == pytest.approx(0.1 - hover, abs=1e-3)
    assert builders.track(rig, "hips", walking.FRAMES)[:, 2] == pytest.approx(before - hover, abs=0.015)
    assert [finding.amount for finding in report.findings_before] == pytest.approx([hover], abs=0.005)
    assert not report.findings


@pytest.mark.parametrize("remove_jitter", [False, True])
def test_noisy_feet_stand_still_and_the_filter_calms_the_rest(remove_jitter):
    rig, random = walking.walker(travel=1), np.random.default_rng(3)
    plain = builders.play(rig, walking.FRAMES)
    for bone in rig.pose.bones:
        curves = [
            c
            for c in baking.Curves(baking.Assignment.of(rig))
            if c.data_path == bone.path_from_id("rotation_quaternion")
        ]
        turns = np.array(
            [[curve.evaluate(f) for f in walking.FRAMES] for curve in curves] or np.tile([[1], [0], [0], [0]], 73)
        ).T
        turns = turns + random.normal(0, np.radians(1) / 2, turns.shape) * (0, 1, 1, 1)
        builders.key(bone, "rotation_quaternion", dict(zip(walking.FRAMES.tolist(), turns, strict=True)))
    rig.tether.remove_jitter = remove_jitter
    noisy, shake = builders.play(rig, walking.FRAMES), least_travel(rig, "L", range(25, 40))

    report = cleaned(rig, 1, 73)

    assert least_travel(rig, "L", range(25, 40)) < 0.1 * shake
    assert "SKATE" not in {finding.kind for finding in report.findings}
    hand = rig.pose.bones.find("hand.L")
    errors = [
        norm(np.diff((each - plain)[:, hand, :3, 3], 2, axis=0)).mean()
        for each in (noisy, builders.play(rig, walking.FRAMES))
    ]
    assert (errors[1] < 0.2 * errors[0]) == remove_jitter
