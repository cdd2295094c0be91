"""Check, and what else is read from a motion, on a figure with few moving bones."""

from dataclasses import replace

import numpy as np
import pytest

import ikcore
from ikcore import motion
from ikcore.anatomy import Body, Limb
from ikcore.arrays import affine, norm
from ikcore.figure import rotations

TIME = np.arange(60) / 30
BODY = Body(
    "hips",
    limbs=tuple(
        Limb("LEG", side, *(f"{b}{side}" for b in ("thigh", "shin", "foot", "toe"))) for side in ("LEFT", "RIGHT")
    ),
)


def figure(scale=1.0):
    """A standing figure and a clip of two seconds at rest."""
    bones = [ikcore.Bone("hips", None, (0, 0, 1), length=0.1), ikcore.Bone("head", "hips", (0, 0, 0.8), length=0.1)]
    for side, x in (("LEFT", 0.1), ("RIGHT", -0.1)):
        bones += [
            ikcore.Bone(f"thigh{side}", "hips", (x, 0, 0), length=0.1),
            ikcore.Bone(
                f"shin{side}", f"thigh{side}", (0, 0, -0.45), length=0.1, joint=ikcore.Joint.hinge("X", 0, 2.5)
            ),
            ikcore.Bone(f"foot{side}", f"shin{side}", (0, 0, -0.45), length=0.1),
            ikcore.Bone(f"toe{side}", f"foot{side}", (0, 0.15, -0.08), length=0.05),
        ]
    skeleton = ikcore.Skeleton(bones)
    clip = skeleton.rest_pose(len(TIME))
    clip.placement[:] = affine(scale * rotations.to_matrix(rotations.from_vector(np.array([0, 0, 0.7]))))
    return skeleton, clip


def turn(skeleton, clip, bone, angles, axis=(1, 0, 0)):
    clip.rotation[:, skeleton.index(bone)] = rotations.from_vector(np.outer(angles, axis))


def check(skeleton, clip, **options):
    return ikcore.check_motion(skeleton, clip, BODY, frame_rate=30, **options)


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_skate_is_the_distance_slid_at_any_scale(scale):
    skeleton, clip = figure(scale)
    assert not check(skeleton, clip)
    clip.location[:, 0, 0] = 0.5 * TIME.clip(0.5, 1.5)
    [finding] = check(skeleton, clip)
    assert (finding.kind, finding.first, finding.last) == ("SKATE", 15, 45)
    assert finding.amount == pytest.approx(0.5 * scale)


def test_a_foot_that_slides_under_its_weight_is_found_beside_one_that_rests():
    skeleton, clip = figure()
    clip.location[:, skeleton.index("thighLEFT"), 1] = 0.05 * np.arcsin(np.sin(6 * TIME))
    assert [(finding.kind, finding.bone) for finding in check(skeleton, clip)] == [("SKATE", "footLEFT")]


def test_feet_that_dangle_from_a_seat_do_not_skate():
    skeleton, clip = figure()
    clip.location[:, 0, 2] = 0.3 * (TIME / 0.3).clip(max=1)
    for side in ("LEFT", "RIGHT"):
        turn(skeleton, clip, f"thigh{side}", 0.2 * np.sin(5 * (TIME - 0.3).clip(0)))
    assert not check(skeleton, clip)


def test_feet_that_swing_just_over_the_ground_under_a_resting_hand_do_not_skate():
    skeleton, _ = figure()
    arm = [("arm", "hips", 0.5), ("fore", "arm", 0.3), ("hand", "fore", 0.3)]
    skeleton = ikcore.Skeleton([*skeleton.bones, *(ikcore.Bone(*names, (0, 0, up)) for *names, up in arm)])
    body = replace(BODY, limbs=(*BODY.limbs, Limb("ARM", "LEFT", "arm", "fore", "hand")))
    clip, angles = skeleton.rest_pose(len(TIME)), 0.12 * np.sin(3 * TIME)
    turn(skeleton, clip, "hips", angles)
    clip.location[:, 0, 1:] = 1.1 * np.column_stack([np.sin(angles), 1 - np.cos(angles)])
    assert not ikcore.check_motion(skeleton, clip, body, frame_rate=30, height=1.8)
    clip.location[:, 0, 0] = 0.8 * TIME
    assert ikcore.check_motion(skeleton, clip, body, frame_rate=30, height=1.8)


def jump(clip, rate=30):
    fall = (np.arange(len(clip)) - 30) / rate
    clip.location[:, 0, 2] = (0.6 - 9.81 / 2 * fall**2).clip(0)
    clip.location[:, 0, 1] = np.cumsum(clip.location[:, 0, 2] > 0) * 0.05


def test_a_jump_with_its_hard_landing_and_a_pivot_are_no_faults():
    skeleton, clip = figure()
    jump(clip)
    assert not check(skeleton, clip, ground=motion.Ground(floor=np.eye(4)[None]), gravity=0)  # it takes no run-up
    skeleton, clip = figure()
    turn(skeleton, clip, "thighLEFT", 0 * TIME + 1)
    turn(skeleton, clip, "thighRIGHT", 2 * TIME, (0, 0, 1))
    assert not check(skeleton, clip)


@pytest.mark.parametrize("rate", [24, 60])
def test_free_fall_gives_the_frame_rate(rate):
    skeleton, clip = figure()
    jump(clip, rate)
    joints = skeleton.world(clip)[..., :3, 3]
    assert motion.gait.free_fall_rate(joints, height=1.8, metres=1) == pytest.approx(rate)
    assert motion.gait.free_fall_rate(joints * (1, 1, 0), height=1.8, metres=1) is None


def test_a_pop_is_found_on_its_frame_but_a_fast_swing_and_a_t_pose_are_none():
    skeleton, clip = figure()
    turn(skeleton, clip, "thighLEFT", 0.9 + 0.6 * np.sin(12 * TIME))
    clip.rotation[0, skeleton.index("head")] = rotations.from_vector(np.array([0, 0, 3.0]))
    assert not check(skeleton, clip)
    turn(skeleton, clip, "thighLEFT", 0.9 + 0.1 * TIME + 0.2 * (TIME >= 1))
    [finding] = check(skeleton, clip)
    assert (finding.kind, finding.bone, finding.frame) == ("POP", "toeLEFT", 30)
    assert finding.amount == pytest.approx(0.2, abs=0.02)


class Slope:
    def under(self, points):
        normal = np.array([0, -0.1, 1]) / np.hypot(0.1, 1)
        return points @ normal - 0.1, np.broadcast_to(normal, points.shape)


@pytest.mark.parametrize(
    ("floor", "kinds", "amount"),
    [
        (affine(None, np.array([[0, 0, 0.05]])), ["UNDER_GROUND"] * 2, 0.05),
        (affine(None, np.array([[0, 0, -0.05]])), ["HOVER"], 0.05),
        (Slope(), ["UNDER_GROUND"] * 2, 0.11),
    ],
)
def test_feet_under_and_over_a_plane_or_any_surface(floor, kinds, amount):
    findings = check(*figure(), ground=motion.Ground(floor=floor))
    assert [finding.kind for finding in findings] == kinds
    assert [finding.amount for finding in findings] == pytest.approx([amount] * len(kinds), abs=0.01)


def test_a_broken_limit_is_measured_as_an_angle():
    skeleton, clip = figure()
    turn(skeleton, clip, "thighLEFT", 0 * TIME + 1)
    turn(skeleton, clip, "shinLEFT", 0.2 + 0.5 * np.cos(np.pi * TIME))
    [finding] = check(skeleton, clip)
    assert (finding.kind, finding.bone, finding.frame) == ("LIMIT", "shinLEFT", 30)
    assert finding.amount == pytest.approx(0.3)


@pytest.mark.parametrize("period", [59, 60])
def test_a_near_loop_is_a_cycle_and_an_open_seam_is_a_finding(period):
    skeleton, clip = figure()
    wave = 1 + 0.5 * np.sin(2 * np.pi * np.arange(60) / period)
    turn(skeleton, clip, "thighLEFT", wave)
    turn(skeleton, clip, "head", np.radians(0.5) * TIME)
    assert motion.is_cycle(clip)
    assert not check(skeleton, clip, loop=True)
    turn(skeleton, clip, "thighLEFT", wave + 0.06 * TIME)
    assert not motion.is_cycle(clip)
    assert not check(skeleton, clip)
    assert [(finding.kind, finding.bone) for finding in check(skeleton, clip, loop=True)] == [("SEAM", "toeLEFT")]
    assert not motion.is_cycle(figure()[1])


def test_another_axis_is_up_only_where_that_is_evident():
    feet, pelvis = np.zeros((9, 2, 3)), np.tile([0.0, -1, 0.4], (9, 1))
    assert motion.gait.up_axis(feet, pelvis * (1, 1, 0), height=1.8).tolist() == [0, -1, 0]
    assert motion.gait.up_axis(feet + np.array([0, 0, 0.05]), pelvis * (1, 1, 0.3), height=1.8).tolist() == [0, 0, 1]


def test_the_jitter_filter_keeps_an_accent_and_leaves_clean_motion_alone():
    skeleton, clip = figure()
    angles = 0.3 * np.sin(3 * TIME) + np.interp(TIME, [0.9, 1, 1.1], [0, 1, 0])
    turn(skeleton, clip, "head", angles)
    assert motion.remove_jitter(clip).rotation == pytest.approx(clip.rotation, abs=1e-4)
    noise = rotations.from_vector(np.random.default_rng(0).normal(0, np.radians(1), clip.location.shape))
    noisy = replace(clip, rotation=rotations.multiply(clip.rotation, noise))
    before, after = (
        rotations.to_vector(each.rotation) - rotations.to_vector(clip.rotation)
        for each in (noisy, motion.remove_jitter(noisy))
    )
    assert norm(np.diff(after, axis=0)).mean() < 0.25 * norm(np.diff(before, axis=0)).mean()
    assert abs(after[30, skeleton.index("head"), 0]) < np.radians(3)


@pytest.mark.parametrize("frames", [1, 2, 3, 4, 5])
def test_a_clip_of_a_few_frames_is_judged(frames):
    skeleton, clip = figure()
    assert not check(skeleton, clip[:frames], loop=True, ground=motion.Ground(floor=np.eye(4)[None]))
    with pytest.raises(ikcore.SolverError, match="frame rate"):
        ikcore.check_motion(skeleton, clip[:frames], frame_rate=0)


def test_a_drop_from_a_height_is_no_skate():
    skeleton, clip = figure()
    clip.location[:, 0, 1:] = np.outer(np.interp(TIME, (0.7, 1.4), (1, 0)), (0.5, 1))
    assert [finding.kind for finding in check(skeleton, clip)] == ["IMPOSSIBLE"]  # it falls at an even speed


def test_a_swing_at_a_low_frame_rate_is_no_pop():
    skeleton, clip = figure()
    turn(skeleton, clip, "thighLEFT", 0.9 + 0.2 * np.clip(np.arange(60) - 30, 0, 2))
    assert [finding.kind for finding in check(skeleton, clip)] == ["POP"]
    assert not ikcore.check_motion(skeleton, clip, BODY, frame_rate=8)


def kinds(skeleton, clip, **options):
    return {finding.kind for finding in check(skeleton, clip, **options)}


@pytest.mark.parametrize("scale", [0.01, 1])
def test_a_jump_is_impossible_unless_it_falls_as_gravity_has_it(scale):
    skeleton, clip = figure(scale)
    clip.location[:, 0, 2] = (0.6 - 9.81 / 2 * (TIME - 1) ** 2).clip(0)
    assert not check(skeleton, clip)
    floor = motion.Ground(floor=np.eye(4)[None])
    clip.location[:, 0, 2] = (0.4 - 1.62 / 2 * (TIME - 1) ** 2).clip(0)
    found = [each for each in check(skeleton, clip, ground=floor) if each.kind == "IMPOSSIBLE"]
    assert 9 <= found[0].first < 30 < found[-1].last <= 51
    assert found[0].amount == pytest.approx(1 - 1.62 / 9.81, abs=0.03)
    assert "IMPOSSIBLE" not in kinds(skeleton, clip, gravity=1.62 / 9.81) | kinds(skeleton, clip, gravity=0)


def test_a_spin_that_starts_in_the_air_is_impossible():
    skeleton, clip = figure()
    clip.location[:, 0, 2] = (1.2 - 9.81 / 2 * (TIME - 1) ** 2).clip(0)
    mass = np.zeros(len(skeleton))
    mass[0] = 70
    masses = ikcore.Masses(mass, np.zeros((len(mass), 3)), 0.3 * mass[:, None, None] * np.eye(3))
    assert "IMPOSSIBLE" not in kinds(skeleton, clip, masses=masses)
    turn(skeleton, clip, "hips", np.interp(TIME, (0.9, 1.3), (0, 2 * np.pi)))
    assert "IMPOSSIBLE" in kinds(skeleton, clip, masses=masses)


def test_a_lurch_past_the_feet_is_impossible_but_a_long_lean_may_rest_on_something():
    for times, expected in (((0.75, 0.95, 1.05, 1.25), True), ((-1, 0, 3, 4), False)):
        skeleton, clip = figure()
        lean = np.interp(TIME, times, (0, 0.5, 0.5, 0))
        clip.location[:, 0, 1:] = np.column_stack([-np.sin(lean), np.cos(lean) - 1])
        turn(skeleton, clip, "hips", lean)
        assert ("IMPOSSIBLE" in kinds(skeleton, clip)) == expected
