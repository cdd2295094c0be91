from dataclasses import replace

import numpy as np
import pytest

from benchmarks import physics_measures as measures
from benchmarks import physics_scenes as scenes
from ikcore import Joint, Problem
from ikcore.optimize.rows import cost, gradient
from ikcore.physics import Keys, Physics, PhysicsError, Velocity, optimize_keys
from ikcore.physics.dynamics.setting import Setting
from ikcore.physics.keyframe.keyed import KeyframeProblem
from ikcore.physics.keyframe.keyframes import movable_keys, planned


@pytest.mark.parametrize("seconds", [(0.5, 0.5), (0.47, 2.0), (3.0, 0.8)])
def test_the_one_link_throw_finds_its_backswing(seconds):
    scene = scenes.one_link(seconds)
    found = optimize_keys(**vars(scene))
    assert np.diff(found.frames) / scenes.FPS == pytest.approx([2.00, 1.61], abs=0.02)
    assert found.slopes[:, 0, 3] * scenes.FPS == pytest.approx([0, 4, 0], abs=1e-5)
    assert found.pose(np.linspace(0, found.frames[1], 50)).rotation[:, 0, 1].min() < -0.3


@pytest.mark.parametrize("name", scenes.KEYED)
def test_the_humanoid_spares_effort_and_keeps_poses_pins_limits_and_velocity(name):
    scene = scenes.KEYED[name]()
    found, skeleton = optimize_keys(**vars(scene), whole_frames=True), scene.problem.skeleton
    pose = found.pose(np.linspace(found.frames[0], found.frames[-1], 700))
    assert np.array_equal(found.values[~found.extra], scene.keys.values)
    assert not (found.frames % 1).any()
    assert found.extra.sum() <= 2 * len(scene.keys.frames)
    assert found.after.effort < 0.9 * found.before.effort
    assert measures.demand_miss(found, scene) < 1e-3
    assert measures.pin_slip(skeleton.world(pose), scene.problem) < 1e-3
    assert measures.limit_excess(pose, skeleton) < 0.1
    assert [warning[:10] for warning in found.warnings] == ["Added keys"] * bool(found.extra.any())
    assert not found.keyed[found.extra, skeleton.index("spine.006")].any()
    assert np.abs(pose.rotation[:, skeleton.index("shin.L"), 2:]).max() < 1e-6, "a knee stays a hinge"


def test_keep_timing_leaves_a_throw_its_recovery():
    scene = scenes.throw()
    lengths = []
    for keep_timing in (0, 0.5, 1):
        found = optimize_keys(**vars(scene), whole_frames=True, keep_timing=keep_timing)
        lengths.append(np.diff(found.frames[~found.extra])[-1])
        assert found.after.effort < found.before.effort
    assert lengths[0] < 14 <= lengths[1] <= lengths[2] == 21


def test_keys_whose_effort_would_rise_are_left_alone():
    """The keyed swing is the easiest, but passes a limit between its keys."""
    scene = scenes.one_link()
    easy = optimize_keys(**vars(scene))
    keys = replace(scene.keys, frames=easy.frames, slopes=easy.slopes)
    skeleton, _ = scenes.rods([2.0], [1.0], [Joint.hinge("X", -0.1, 2.0)])
    found = optimize_keys(Problem(skeleton, []), scene.physics, keys, [replace(scene.demands[0], frame=easy.frames[1])])
    assert "left as they were" in found.warnings[0]
    assert found.after == found.before
    assert not found.changed.any()
    assert found.frames == pytest.approx(keys.frames)


def test_keys_with_nothing_to_stand_on_are_refused():
    scene = scenes.jump()
    problem = replace(scene.problem, goals=[], source=scene.problem.skeleton.rest_pose(37))
    with pytest.raises(PhysicsError, match="Nothing bears"):
        optimize_keys(problem, scene.physics, scene.keys)


def test_the_gradient_agrees_with_finite_differences():
    scene, rng = scenes.throw(), np.random.default_rng(0)
    plan = planned(Setting(scene.problem, scene.physics), scene.keys, scene.demands, 1.01)
    plan = replace(plan, keep_timing=2.0)
    knots = plan.source.with_keys(np.array([0.4, 1.5]), rng.random((2, len(scene.problem.skeleton))) < 0.5)
    fit = KeyframeProblem(plan, knots, 3.0)
    at = rng.normal(size=np.prod(fit.unknowns.shape)) / 20
    blocks = fit.rows(at, True)
    for change in rng.normal(size=(3, len(at))) * 1e-6:
        for rows, ahead, behind in zip(blocks, fit.rows(at + change, False), fit.rows(at - change, False), strict=True):
            assert gradient([rows], len(at)) @ change == pytest.approx((cost([ahead]) - cost([behind])) / 2, rel=1e-4)


@pytest.mark.parametrize("locked", [[0, 1, 0], [0, 0, 1], [0, 1, 1]])
def test_locked_keys_keep_their_time(locked):
    scene = scenes.one_link((1.5, 1.0))
    found = optimize_keys(scene.problem, scene.physics, replace(scene.keys, locked=locked), scene.demands)
    assert (found.frames == scene.keys.frames)[1:].tolist() == [bool(flag) for flag in locked[1:]]


def test_a_limit_cuts_the_backswing_short():
    scene = scenes.one_link()
    skeleton, _ = scenes.rods([2.0], [1.0], [Joint.hinge("X", -0.3, 2.0)])
    found = optimize_keys(Problem(skeleton, []), scene.physics, scene.keys, scene.demands)
    assert measures.limit_excess(found.pose(np.linspace(0, found.frames[-1], 500)), skeleton) < 0.1
    assert found.demands[0].met


def test_the_keys_at_which_a_pin_ends_keep_their_time():
    scene, rows = scenes.kick(), np.arange(49)
    for last, expected in ((25, [False, True, False, True]), (22, [False, False, False, True])):
        problem = replace(scene.problem, goals=scenes.pins(scene.problem.skeleton, ["foot.L"], rows <= last))
        assert movable_keys(Setting(problem, scene.physics), scene.keys).tolist() == expected


def test_an_impossible_velocity_is_reported():
    scene = scenes.one_link()
    sideways = replace(scene.demands[0], velocity=(3, 0, 0), name="Sideways")
    found = optimize_keys(scene.problem, scene.physics, scene.keys, [sideways])
    assert found.demands[0].miss == pytest.approx(3, abs=1e-3)
    assert '"Sideways" is missed' in found.warnings[0]


def test_bad_input_is_refused():
    scene = scenes.one_link()
    keys, still = scene.keys, np.tile(scene.keys.values[:1], (3, 1, 1))
    for bad_keys, demands, message in (
        (keys, [Velocity(5, (0, 0, 0))], "not on the frame of a key"),
        (keys, [Velocity(12, (0, np.nan, 0))], "three finite numbers"),
        (Keys(keys.frames[:1], keys.values[:1]), [], "from 2 to"),
        (replace(keys, frames=keys.frames[::-1]), [], "must rise"),
        (replace(keys, values=keys.values * np.nan), [], "finite arrays"),
        (replace(keys, values=still), [], "No bone"),
    ):
        with pytest.raises(PhysicsError, match=message):
            optimize_keys(scene.problem, scene.physics, bad_keys, demands)
    with pytest.raises(PhysicsError, match="frame rate"):
        Physics(scene.physics.masses, 0)
