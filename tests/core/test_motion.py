"""Contacts, loops and key fitting, on made-up tracks."""

from dataclasses import replace

import numpy as np
import pytest

import ikcore
from ikcore import motion
from ikcore.arrays import affine, norm
from ikcore.figure import rotations
from ikcore.steps import run

HEEL, TOE = motion.Spot("foot", carrier="foot"), motion.Spot("foot", (0, 0.15, 0), "foot")
FOOT = ikcore.Skeleton([ikcore.Bone("foot", length=1.8)])


def spans(track, rate=30, height=1.8):
    found = motion.find_contacts([TOE], track[:, None], 0 * track, height=height, frame_rate=rate)
    return [(contact.first, contact.last) for contact in found]


@pytest.mark.parametrize(("rate", "scale"), [(30, 1), (120, 1), (30, 100), (240, 0.01)])
def test_contacts_follow_the_size_and_the_rate_through_noise(rate, scale):
    time = np.arange(2 * rate + 1) / rate
    track = np.outer(np.interp(time, [0, 0.5, 1, 1.5, 2], [0, 1, 1, 2, 2]), (1, 0, 0.2))
    track += np.random.default_rng(0).normal(0, 0.001, track.shape)
    found = np.array(spans(scale * track, rate, 1.8 * scale)) / rate
    assert found == pytest.approx(np.array([(0.5, 1), (1.5, 2)]), abs=0.03)


def test_the_top_of_a_slow_kick_is_no_contact():
    assert spans(np.outer(0.5 * np.sin(np.linspace(0.4, np.pi - 0.4, 30)), (0, 0, 1))) == []


def test_a_foot_that_creeps_far_is_planted_in_parts():
    track = np.outer(np.arange(120) / 30, (0.1, 0, 0))
    found = spans(track)
    assert len(found) > 2
    assert all(norm(track[last] - track[first]) < 0.1 for first, last in found)


def test_only_a_cycle_in_place_has_a_moving_ground():
    phase = np.arange(60) / 30 % 1
    toe = np.column_stack([np.interp(phase, [0, 0.6, 1], [0.3, -0.3, 0.3]), 0 * phase, (phase > 0.6) * 0.1])
    still, travel = np.zeros((60, 3)), np.outer(np.arange(60) / 30, (1.08, 0, 0))
    options = {"height": 1.8, "frame_rate": 30}
    assert motion.ground_velocity(toe[:, None], still, **options) == pytest.approx((-1 / 30, 0, 0))
    assert not motion.ground_velocity((toe + travel)[:, None], travel, **options).any()
    assert not motion.ground_velocity(still[:, None], still, **options).any()


def test_a_foot_rolls_from_heel_to_toe_as_one_piece_and_lets_go_gently():
    frames = np.arange(50)
    pitch = 0.002 * (frames - 20).clip(max=0) ** 2 - 0.002 * (frames - 26).clip(0) ** 2
    turns = rotations.to_matrix(rotations.from_vector(np.outer(pitch, (1, 0, 0)) + np.outer(frames, (0, 0, 0.004))))
    world = affine(turns, np.outer(frames, (0.002, 0.001, 0)))[:, None]
    contacts = [motion.Contact(HEEL, 12, 26), motion.Contact(TOE, 20, 34)]

    [footing] = motion.plant(FOOT, world, contacts, ease=6)

    moved = footing.goal().target[:, None]
    assert footing.slide(moved) < 1e-12
    assert footing.slide(world) > 0.02
    assert np.abs(moved[[12, 34], 0, 2, 1] - world[[12, 34], 0, 2, 1]).max() < 0.02  # the pitch is the source's
    assert (footing.influence[12:35] == 1).all()
    assert not footing.influence[:6].any()
    assert not footing.influence[41:].any()
    shown = footing.influence[:, None] * (moved - world)[:, 0, :3, 3]
    assert norm(np.diff(shown, 2, axis=0)).max() < 0.015


def waves(frames, period, drift=0.0):
    skeleton = ikcore.Skeleton([ikcore.Bone("root", length=1), ikcore.Bone("arm", "root", (0, 1, 0), length=1)])
    time, clip = np.arange(frames), skeleton.rest_pose(frames)
    wave = np.sin(2 * np.pi * time / period + 1) + drift * (time / period) ** 2
    clip.rotation[:, 1] = rotations.from_vector(np.outer(wave, (0.5, 0.2, 0)))
    clip.location[:, 0] = np.column_stack([time / period, 0.02 * wave, 0 * time])
    return skeleton, clip


@pytest.mark.parametrize("frames", [24, 25])
def test_a_cycle_is_left_alone_whether_or_not_it_repeats_its_first_frame(frames):
    skeleton, clip = waves(frames, 24)
    cycle = motion.close_loop(skeleton, clip)
    assert cycle.period == 24
    assert (cycle.pose.rotation == clip.rotation).all()
    assert (cycle.pose.location == clip.location).all()


def test_a_gap_and_a_jump_in_speed_are_closed_but_travel_stays():
    skeleton, clip = waves(25, 24, drift=0.9)
    closed = motion.close_loop(skeleton, clip).pose
    assert closed.location[-1, 0] - closed.location[0, 0] == pytest.approx((1, 0, 0))
    angles = rotations.to_vector(closed.rotation[:, 1])
    assert angles[-1] == pytest.approx(angles[0])
    changes = np.diff(np.concatenate([angles[-3:-1], angles[:3]]), 2, axis=0)
    assert norm(changes[1] - (changes[0] + changes[2]) / 2) < 0.002


def test_a_lone_first_pose_is_told_from_a_fast_start():
    _, clip = waves(25, 6)
    assert not motion.has_lone_first_pose(clip)
    _, clip = waves(25, 100)
    assert motion.has_lone_first_pose(replace(clip, rotation=np.concatenate([[[(1, 0, 0, 0)] * 2], clip.rotation[1:]])))


def played(keys, times):
    """A one-component curve whose handles lie at thirds."""
    (left, key, right), frames = keys.points[0].transpose(1, 2, 0)[:, 1], keys.points[0, :, 1, 0]
    row = (np.searchsorted(frames, times, "right") - 1).clip(max=len(frames) - 2)
    s = (times - frames[row]) / np.diff(frames)[row]
    return (1 - s) ** 3 * key[row] + 3 * s * (1 - s) * ((1 - s) * right[row] + s * left[row + 1]) + s**3 * key[row + 1]


def arm_tip(_times, angles):
    first, second = np.cumsum([values[:, 0] for values in angles], axis=0)
    return np.stack([np.cos(first) + np.cos(second), np.sin(first) + np.sin(second), 0 * first], -1)[:, None]


@pytest.mark.parametrize(("frames", "noise", "share"), [(1000, 0, 0.1), (30, 0.05, 1)])
def test_fitted_keys_hold_the_tolerance_across_windows_and_on_noise(frames, noise, share):
    time, times = np.arange(frames), np.linspace(0, frames - 1, 8 * frames - 7)
    jitter = np.random.default_rng(1).normal(0, noise, (2, frames))
    curves = [(np.sin(time / length) + jitter[row])[:, None] for row, length in enumerate((31, 17))]

    fitted, error = run(motion.fit_keys(curves, arm_tip, 0.002, slack=[1, 1]))

    wanted = arm_tip(times, [motion.between_frames(curve, times) for curve in curves])
    assert norm(arm_tip(times, [played(keys, times)[:, None] for keys in fitted]) - wanted).max() < 0.002
    assert error < 0.002
    assert all(len(keys.smooth) <= share * frames for keys in fitted)
    assert all(keys.smooth.all() for keys in fitted) == (not noise)


def test_bad_settings_are_refused():
    with pytest.raises(ikcore.SolverError, match="tolerance"):
        run(motion.fit_keys([np.zeros((5, 1))], arm_tip, 0, slack=[1]))
    with pytest.raises(ikcore.SolverError, match="frame rate"):
        spans(np.zeros((5, 3)), rate=0)
