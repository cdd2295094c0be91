"""Follow-through against the closed forms of a damped oscillator, and under changes that must not matter."""

from dataclasses import replace

import numpy as np
import pytest

import ikcore
from ikcore.figure import rotations
from ikcore.figure.capsules import Capsules
from ikcore.physics import PhysicsError, Strand, follow_through


def tailed(links=1, size=1.0, joint=None):
    """A body with a tail of length `size` along Y."""
    joint, step = joint or ikcore.Joint(), size / links
    tail = [
        ikcore.Bone(f"t{n}", f"t{n - 1}" if n else "body", (0, step * bool(n), 0), step, joint) for n in range(links)
    ]
    return ikcore.Skeleton([ikcore.Bone("body", None, (0, 0, 0), size), *tail])


def moved(skeleton, places, **options):
    pose = skeleton.rest_pose(len(places))
    pose.location[:, 0] = places
    return ikcore.Problem(skeleton, [], pose, **options)


def hop(rate=60, seconds=3, height=0.1):
    """Rises smoothly between 0.25 and 0.75 s."""
    share = (np.arange(rate * seconds + 1) / rate * 2 - 0.5).clip(0, 1)
    return np.outer(share**3 * (10 - 15 * share + 6 * share**2), (0, 0, height))


def tip(result):
    """The tail's tip (F, 3), from the body."""
    last = result.problem.skeleton.bones[-1]
    return result.world[:, -1, :3] @ (0, last.length, 0, 1) - result.world[:, 0, :3, 3]


def test_it_trails_then_swings_at_its_frequency_and_decays_by_its_damping():
    height = tip(follow_through(moved(tailed(), hop(120, height=0.02)), [Strand("t0", frequency=3, damping=0.1)], 120))[
        :, 2
    ]
    assert height[45] < -1e-3
    peaks = [n for n in range(95, 250) if height[n - 1] < height[n] >= height[n + 1]]
    assert np.diff(peaks).mean() == pytest.approx(40 / np.sqrt(0.99), abs=1)
    assert height[peaks[1]] / height[peaks[0]] == pytest.approx(np.exp(-0.2 * np.pi / np.sqrt(0.99)), rel=0.03)


def test_a_steady_acceleration_bends_it_as_statics_says():
    places = np.outer((np.arange(120) / 30) ** 2 / 2, (2, 0, 0))
    x, y, _ = tip(follow_through(moved(tailed(), places), [Strand("t0", frequency=1, damping=1)], 30))[-5]
    assert x / y == pytest.approx(-1.5 * 2 / (2 * np.pi) ** 2, rel=0.01)


def test_even_motion_comes_back_unchanged():
    problem = moved(tailed(4), np.outer(np.arange(20), (0.1, 0.2, 0.3)))
    assert not follow_through(problem, [Strand("t0")], 24).turned.any()


@pytest.mark.parametrize(("links", "size", "rate"), [(12, 1, 60), (4, 100, 60), (4, 1, 20)])
def test_bones_units_and_frame_rate_hardly_matter(links, size, rate):
    usual = tip(follow_through(moved(tailed(4), hop()), [Strand("t0")], 60))[:: 60 // rate, 2]
    other = tip(follow_through(moved(tailed(links, size), size * hop(rate)), [Strand("t0")], rate))[:, 2] / size
    assert np.abs(other - usual).max() < 0.12 * np.abs(usual).max()


@pytest.mark.parametrize(("frames", "turn"), [(25, 0), (24, 0), (25, 1.0)])
def test_a_loop_swings_as_after_many_laps(frames, turn):
    phase, skeleton = np.arange(24 * 9) / 24, tailed(3)
    angle = turn * phase
    places = np.column_stack([2 * np.cos(angle), 2 * np.sin(angle), 0.1 * np.sin(2 * np.pi * phase + 1)])
    laps = moved(skeleton, places)
    laps.source.rotation[:, 0] = rotations.from_vector(np.outer(angle, (0, 0, 1)))
    laps.source.rotation[:, 1] = rotations.from_vector(np.outer(np.cos(2 * np.pi * phase), (0, 0, 0.2)))
    strands = [Strand("t0", damping=0.15)]
    late = follow_through(laps, strands, 24).pose.rotation[24 * 7 :][:frames, 1:]
    loop = follow_through(replace(laps, source=laps.source[:frames]), strands, 24, loop=True).pose.rotation[:, 1:]
    assert np.abs(late - laps.source.rotation[:frames, 1:]).max() > 0.02
    assert np.abs(loop - late).max() < (1e-3 if frames == 25 else 5e-3)


def test_limits_and_the_floor_hold():
    limited = tailed(4, joint=ikcore.Joint.hinge("X", -0.05, 0.05))
    turns = follow_through(moved(limited, hop(30, height=1)), [Strand("t0")], 30).pose.rotation[:, 1:]
    assert np.abs(rotations.to_vector(turns)).max() == pytest.approx(0.05, abs=1e-5)
    capsules = Capsules(("t3",), np.array([[(0, 0, 0), (0, 0.25, 0)]]), np.full((1, 2), 0.05))
    falling = moved(tailed(4), hop(30, height=-1) + np.array([0, 0, 1.06]))
    lowest = [
        (tip(follow_through(each, [Strand("t0")], 30)) + falling.source.location[:, 0])[:, 2].min()
        for each in (falling, replace(falling, collision=ikcore.Collision(capsules, np.eye(4))))
    ]
    assert lowest[0] < 0
    assert lowest[1] == pytest.approx(0.05, abs=1e-3)


def test_a_teleport_never_folds_it_back():
    places = np.outer(np.arange(40) > 10, (1000, 300, 0))
    assert tip(follow_through(moved(tailed(6), places), [Strand("t0")], 24))[:, 1].min() > -1e-3


def test_bad_strands_are_named():
    with pytest.raises(PhysicsError, match='damping of "t0"'):
        Strand("t0", damping=np.nan)
    with pytest.raises(PhysicsError, match='Neither "t0"'):
        follow_through(moved(tailed(2, joint=ikcore.Joint.fixed()), hop()), [Strand("t0")], 24)
    with pytest.raises(PhysicsError, match="Over 300"):
        follow_through(moved(tailed(400), hop(4)), [Strand("t0")], 24)
