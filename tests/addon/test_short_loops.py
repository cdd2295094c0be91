"""Loops of five to seven frames close, whether or not their last frame repeats the first."""

import baking
import bpy
import builders
import numpy as np
import pytest
import walking

import ikcore
from tether_ik.jobs.bake import bake
from tether_ik.progress import run

SHORT = pytest.mark.parametrize(("count", "repeats"), [(count, repeats) for count in (5, 6, 7) for repeats in (0, 1)])
CHAIN = ikcore.Skeleton(
    ikcore.Bone(name, parent, ikcore.arrays.affine(None, np.array([0, 0.3, 0])), length=0.3)
    for name, parent in zip("abcd", [None, *"abc"], strict=True)
)


def swinging(count, period, seed):
    random, pose = np.random.default_rng(seed), CHAIN.rest_pose().spread(count)
    phase = 2 * np.pi * np.arange(count)[:, None, None] / period
    first, second = (np.sin(harmonic * phase + random.uniform(0, 7, (4, 3))) for harmonic in (1, 2))
    pose.rotation[:] = ikcore.figure.rotations.from_vector(0.1 * first + 0.02 * second)
    return pose


@SHORT
@pytest.mark.parametrize("seed", range(4))
def test_an_exact_cycle_keeps_its_period_and_has_no_open_seam(count, repeats, seed):
    pose = swinging(count, count - repeats, seed)
    cycle = ikcore.motion.close_loop(CHAIN, pose)
    assert cycle.period == count - repeats
    np.testing.assert_allclose(cycle.pose.rotation, pose.rotation, atol=1e-9)
    assert not ikcore.check_motion(CHAIN, pose, frame_rate=24, loop=True)


@pytest.mark.parametrize("count", [5, 6, 7])
def test_a_cycle_that_is_a_little_off_is_closed(count):
    pose = swinging(count, count - 1, 0)
    pose.rotation[-1, 2, 1] += 0.008
    assert ikcore.motion.is_cycle(pose)
    closed = ikcore.motion.close_loop(CHAIN, pose).pose
    np.testing.assert_allclose(closed.rotation[-1], closed.rotation[0], atol=1e-4)


@SHORT
def test_a_solved_loop_crosses_its_seam_like_any_other_step(count, repeats):
    phase = 2 * np.pi * np.arange(count) / (count - repeats)
    path = np.column_stack([0.3 + 0.1 * np.cos(phase), 0.9 + 0.1 * np.sin(phase), 0 * phase])
    result = ikcore.solve_clip(ikcore.Problem(CHAIN, [ikcore.PositionGoal("d", path)]), loop=True)
    heads = result.world[..., :3, 3]
    steps = np.linalg.norm(np.roll(heads, -1, 0) - heads, axis=2).max(1)
    assert result.met
    assert steps[-1] < (1e-4 if repeats else 1.2 * steps[:-1].max())
    assert not ikcore.check_motion(CHAIN, result.pose, frame_rate=24, loop=True)


@SHORT
def test_a_short_walk_closes_with_its_feet_planted(count, repeats, monkeypatch):
    period = count - repeats
    for name, value in {"PERIOD": period, "STANCE": period / 2, "STRIDE": 0.5}.items():
        monkeypatch.setattr(walking, name, value)
    rig = walking.walker(frames=np.arange(1, count + 1))
    baking.key_turns(rig.pose.bones["forearm.L"], {1: (0, 0, 0), count: (0.03 * repeats, 0, 0)})
    rig.tether.loop, rig.tether.character.capture_rate = True, period
    bpy.ops.tether.find_contacts()
    source = builders.play(rig, range(1, count + 1))[..., :3, 3]
    report = run(bake(bpy.context, rig, 1, count))
    assert {contact.bone for contact in rig.tether.contacts} == {"foot.L", "foot.R"}
    assert (report.missed, report.findings, report.warnings) == ([], [], [])
    assert walking.slide(rig) < builders.REACHED
    assert np.abs(builders.play(rig, range(1, count + 1))[..., :3, 3] - source).max() < walking.STRIDE / 5
    if repeats:
        first, last = builders.play(rig, [1, count])
        last[:, :3, 3] -= last[0, :3, 3] - first[0, :3, 3]
        np.testing.assert_allclose(last, first, atol=5e-4)


def test_an_accent_at_the_seam_is_kept_if_the_cycle_has_others_like_it():
    def closed(angles):
        pose = CHAIN.rest_pose().spread(len(angles))
        pose.rotation[:, 1] = ikcore.figure.rotations.from_vector(np.outer(angles, (1, 0, 0)))
        return np.abs(ikcore.motion.close_loop(CHAIN, pose).pose.rotation - pose.rotation).max()

    phase = np.linspace(0, np.pi, 25)
    assert closed(np.abs(np.sin(2 * phase)) * (1 + 0.2 * np.sin(phase))) == 0
    assert closed(np.sin(phase)) > 0.01
