from dataclasses import replace

import numpy as np
import pytest
from figures import KNEE, biped, chain, frames_of, heads, largest_step, legal_pose, past_limits

from ikcore import Follower, GoalError, Joint, PoseGoal, PositionGoal, Problem, solve, solve_clip
from ikcore.figure import rotations
from ikcore.options import Admm

ARM = chain(Joint(), KNEE, Joint())
LIMITED_ARM = chain(Joint.ball((-2.4, 1.0), (-1.2, 1.2), (-1.7, 1.7)), Joint.hinge("X", -2.5, 0), link=0.29)
BIPED = biped()
FEET = [PoseGoal(foot, frames_of(BIPED, BIPED.rest_pose(), foot), pin=True) for foot in ("foot.L", "foot.R")]


def circle(frames, laps=1, centre=(0, 0.8, 0.3), radius=0.4):
    phase = np.linspace(0, 2 * np.pi * laps, frames)
    return centre + radius * np.stack([np.cos(phase), np.sin(phase), 0 * phase], 1)


def turns(pose):
    """Each bone's rotation vector from one frame to the next, in degrees."""
    onward = rotations.multiply(rotations.inverse(pose.rotation[:-1]), pose.rotation[1:])
    return np.degrees(rotations.to_vector(onward))


def jolts(pose):
    """The largest change of any bone's angular velocity at each inner frame."""
    return np.linalg.norm(np.diff(turns(pose), axis=0), axis=-1).max(1)


def swaying(frames):
    source = ARM.rest_pose(frames)
    wave = np.sin(np.arange(frames) / 7)[:, None]
    source.rotation[:, 0] = rotations.from_vector(wave * (0.2, 0.1, 0.3))
    source.rotation[:, 1] = KNEE.rotation(1 + wave * (0.3, 0, 0) - (0, 1, 1))
    return source


@pytest.mark.parametrize("radius", [0.15, 0.25, 0.33])
def test_three_laps_overhead_are_smooth_and_close_at_the_seam(radius):
    problem = Problem(LIMITED_ARM, [PositionGoal("tip", circle(181, 3, (0, 0.05, -0.4), radius))])
    result = solve_clip(problem, loop=True)
    assert result.met
    assert past_limits(problem, result.pose) < 1e-9
    assert largest_step(result.pose) < 10
    assert np.allclose(result.world[0], result.world[-1], atol=1e-4)
    across = jolts(result.pose[np.r_[178:180, 0:3]])
    assert across.max() < 1.2 * jolts(result.pose).max() < 3


@pytest.mark.parametrize("repeats_first_frame", [True, False])
@pytest.mark.parametrize("window", [600, 20])
def test_a_loop_closes_however_it_ends_and_however_long_it_is(monkeypatch, window, repeats_first_frame):
    monkeypatch.setattr(Admm, "WINDOW", window)
    path = circle(241, 2)[: 240 + repeats_first_frame]
    result = solve_clip(Problem(ARM, [PositionGoal("tip", path)]), loop=True)
    assert result.met
    assert jolts(result.pose[np.r_[237:240, 0:3]]).max() < 0.5


def test_windows_leave_no_joins(monkeypatch):
    problem = Problem(ARM, [PositionGoal("tip", circle(400, 3))], swaying(400))
    whole = solve_clip(problem)
    monkeypatch.setattr(Admm, "WINDOW", 75)
    pieces = solve_clip(problem)
    assert pieces.met
    assert jolts(pieces.pose).max() < 1.3 * jolts(whole.pose).max()


def test_the_body_prepares_for_a_goal_and_returns_to_the_source():
    source, present = swaying(120), (np.abs(np.arange(120) - 60) <= 10) * 1.0
    problem = Problem(ARM, [PositionGoal("tip", (0.6, 0.8, 0.3), influence=present)], source)
    abrupt, smooth = solve_clip(problem, smoothness=0), solve_clip(problem, smoothness=3)
    assert abrupt.met
    assert smooth.met
    assert np.array_equal(abrupt.pose.rotation[present == 0], source.rotation[present == 0])
    assert largest_step(smooth.pose) < 0.25 * largest_step(abrupt.pose)
    assert np.allclose(smooth.pose.rotation[np.r_[:15, 105:120]], source.rotation[np.r_[:15, 105:120]], atol=2e-3)


def test_the_detail_of_the_source_survives():
    source = swaying(60)
    source.rotation[:, 2] = rotations.from_vector((-1.0) ** np.arange(60)[:, None] * (0, 0.2, 0))
    path = heads(ARM, source, "tip") + np.array([0.1, -0.1, 0])
    result = solve_clip(Problem(ARM, [PositionGoal("tip", path)], source), smoothness=8)
    assert np.allclose(turns(result.pose)[:, 2, 1], turns(source)[:, 2, 1], atol=0.5)


def test_a_source_that_meets_its_goals_comes_back_unchanged():
    source = legal_pose(np.random.default_rng(0), ARM, 30)
    for options in ({}, {"loop": True}, {"join": (True, True)}):
        assert not solve_clip(
            Problem(ARM, [PositionGoal("tip", heads(ARM, source, "tip"))], source), **options
        ).turned.any()


def test_a_join_leaves_the_ends_nearer_to_the_untouched_source():
    source, present = swaying(30), (np.abs(np.arange(30) - 15) <= 9) * 1.0
    problem = Problem(ARM, [PositionGoal("tip", (0.6, 0.8, 0.3), influence=present)], source)
    free, joined = (solve_clip(problem, smoothness=4, join=(join, join)) for join in (False, True))
    gaps = [np.abs(result.pose.rotation - source.rotation)[[0, -1]].max() for result in (free, joined)]
    assert joined.met
    assert gaps[1] < 0.25 * gaps[0]


@pytest.mark.parametrize("smoothness", [0, 2.5])
def test_overlapping_fades_on_shared_joints_make_no_jump(smoothness):
    frames = np.arange(120)
    fades = [np.interp(frames, times, [0, 1, 1, 0]) for times in ([5, 35, 60, 90], [20, 50, 80, 110])]
    hands = [
        PositionGoal(hand, target, influence=fade)
        for hand, target, fade in zip(("hand.L", "hand.R"), [(-0.4, 0.6, 0.9), (0.3, 0.6, 1.2)], fades, strict=True)
    ]
    result = solve_clip(Problem(BIPED, [*FEET, *hands], floating="hips"), smoothness=smoothness)
    assert result.met
    for hand in hands:
        assert np.linalg.norm(np.diff(heads(BIPED, result.pose, hand.bone), axis=0), axis=1).max() < 0.06


def test_a_short_chain_stays_short_while_a_long_one_is_absent():
    present = (np.arange(20) >= 10) * 1.0
    goals = [
        PositionGoal("tip", (0.2, 1.2, 0.3), chain_length=2),
        PositionGoal("b1", (0.1, 0.48, 0.1), influence=present),
    ]
    result = solve_clip(Problem(ARM, goals))
    assert np.array_equal(result.pose.rotation[:10, 0], ARM.rest_pose(10).rotation[:, 0])
    assert result.misses[1].met[0]


def test_pins_hold_while_a_goal_leaves_reach_and_comes_back():
    path = np.array([0.4, 0.4, 1.1]) + np.sin(np.linspace(0, np.pi, 80))[:, None] ** 2 * (0, 2, 0)
    problem = Problem(BIPED, [*FEET, PositionGoal("hand.R", path)], floating="hips")
    result = solve_clip(problem)
    assert [miss.met.all() for miss in result.misses] == [True, True, False]
    assert past_limits(problem, result.pose) < 1e-9
    assert largest_step(result.pose) < 30


def test_progress_rises_to_one_and_may_cancel():
    problem, shares = Problem(ARM, [PositionGoal("tip", circle(1500, 2))]), []
    solve_clip(problem, progress=shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(set(shares)) > 5
    with pytest.raises(ZeroDivisionError):
        solve_clip(problem, progress=lambda share: share / 0)


@pytest.mark.parametrize("frames", [1, 2, 3])
@pytest.mark.parametrize("options", [{}, {"loop": True}, {"join": (True, True)}])
def test_the_shortest_clips(frames, options):
    assert solve_clip(Problem(ARM, [PositionGoal("tip", circle(frames, 0.1))]), **options).met


@pytest.mark.parametrize("goals", [[], [PositionGoal("b0", (1, 0, 0))], [PositionGoal("tip", (1, 0, 0), weight=0)]])
def test_with_nothing_to_move_the_source_comes_back(goals):
    result = solve_clip(Problem(ARM, goals, swaying(9)))
    assert not result.turned.any()
    assert len(result.misses) == len(goals)


def test_a_follower_with_no_time_keeps_its_pins_and_gets_there_call_by_call():
    problem = Problem(BIPED, [*FEET, PositionGoal("hand.R", (0.78, 0, 1.5))], floating="hips")
    follower = Follower(problem)
    for target in [(0.5, 3, 1), (0.4, 0.5, 0.6), (0.5, 0.4, 1.4)]:
        results = [follower.follow([None, None, target], seconds=0) for _ in range(25)]
        assert all(miss.met.all() for result in results for miss in result.misses[:2])
        best = solve(problem.with_targets([None, None, target])).misses[2].distance
        assert results[-1].misses[2].distance == pytest.approx(best, abs=0.01)


def test_a_follower_keeps_up_and_comes_home():
    home = heads(BIPED, BIPED.rest_pose(), "hand.R")[0]
    follower = Follower(Problem(BIPED, [*FEET, PositionGoal("hand.R", home)], floating="hips"))
    path = home + circle(60, 1, (-0.4, 0, 0)) @ np.array([[1, 0, 0], [0, 0.8, -0.6], [0, 0, 0]])
    results = [follower.follow([None, None, point]) for point in path]
    assert all(result.met for result in results)
    assert not results[-1].turned.any()
    assert largest_step(replace(results[0].pose, rotation=np.concatenate([r.pose.rotation for r in results]))) < 30
    with pytest.raises(GoalError, match="one for each"):
        follower.follow([home])
