"""What the whole-clip minimisation takes besides goals, and that it is a minimisation."""

import numpy as np
import pytest
import scipy
from figures import KNEE, biped, chain, frames_of, heads, largest_step, past_limits

from ikcore import AnyOfGoal, Bone, Joint, PlaneGoal, PoseGoal, PositionGoal, Problem, Skeleton, SolverError, solve_clip
from ikcore.arrays import norm
from ikcore.motion import admm
from ikcore.motion.terms import DIFFERENCES, Clip, PointSmoothness, SpeedLimits
from ikcore.options import Admm
from ikcore.solver.batch import FrameBatch
from ikcore.solver.levenberg_marquardt import solve_lm
from ikcore.solver.model import Model
from ikcore.steps import run

ARM = chain(Joint(), KNEE, Joint())
HINGES = chain(*[Joint.hinge("X", -1.5, 1.5)] * 3)
BIPED = biped()
FEET = [PoseGoal(foot, frames_of(BIPED, BIPED.rest_pose(), foot), pin=True) for foot in ("foot.L", "foot.R")]


def clip_of(model, parameters, loop=False, smoothness=2.0):
    joined = np.append(np.ones(len(parameters) - 1, bool), loop)
    return Clip(FrameBatch.of(model), parameters, joined, np.broadcast_to(smoothness, len(parameters)))


@pytest.mark.parametrize("loop", [False, True])
def test_the_result_is_the_minimum_that_another_optimiser_finds(loop, monkeypatch):
    monkeypatch.setattr(Admm, "TOLERANCE", 1e-6)
    monkeypatch.setattr(Admm, "RELATIVE_TOLERANCE", 0)
    monkeypatch.setattr(Admm, "POSTURE_RANGE", np.inf)
    phase = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    path = np.column_stack([0 * phase, 1.3 + 0.05 * np.cos(phase), 0.4 + 0.1 * np.sin(phase)])
    problem = Problem(HINGES, [PositionGoal("tip", path)])
    model = Model(problem)
    guess = model.coordinates.of_pose(solve_clip(problem, smoothness=0).pose)
    batch = FrameBatch.of(model)
    guess, _ = solve_lm(batch, guess, 0.1 * np.random.default_rng(0).normal(size=guess.shape))
    everywhere, smoothness = np.ones(12, bool), np.linspace(1, 2, 12)
    found = run(admm.minimise(clip_of(model, guess, loop, smoothness), everywhere, everywhere))

    def cost(flat):
        clip = clip_of(model, flat.reshape(guess.shape), loop, smoothness)
        return sum((rows.values**2).sum() for term in DIFFERENCES for rows in term.rows(clip, False))

    on_path = {"type": "eq", "fun": lambda flat: batch.violation(flat.reshape(guess.shape))[:, 1:].ravel()}
    best = scipy.optimize.minimize(cost, guess.ravel(), method="SLSQP", constraints=on_path, options={"ftol": 1e-12})
    assert cost(found) == pytest.approx(best.fun, rel=1e-4)
    assert cost(found) < 0.99 * cost(guess)


@pytest.mark.parametrize(
    "make", [lambda m: PointSmoothness(m, np.array([3.0, 0.5])), lambda m: SpeedLimits(m, {"b0": 0.1})]
)
def test_jacobians_match_finite_differences(make):
    random = np.random.default_rng(0)
    problem = Problem(ARM, [PositionGoal("tip", random.normal(size=(5, 3)))])
    model = Model(problem, watched=["b1", "b2"], by_angles=["b0"])
    term, at, way = make(model), *random.uniform(0.1, 0.5, (2, 5, len(model.coordinates)))
    (rows,) = term.rows(clip_of(model, at), True)
    ahead, behind = (
        term.rows(clip_of(model, model.coordinates.added(at, h * way)), False)[0].values for h in (1e-6, -1e-6)
    )
    expected = (rows.jacobian @ way.ravel()[rows.columns][..., None])[..., 0]
    np.testing.assert_allclose((ahead - behind) / 2e-6, expected, rtol=1e-5, atol=1e-5)


def test_weights_that_vary_by_frame_settle_a_conflict_on_each_frame():
    weights, near, far = np.geomspace(0.25, 4, 40), np.array([0.3, 0.9, 0.2]), np.array([0.1, 0.9, 0.4])
    result = solve_clip(Problem(ARM, [PositionGoal("tip", near, weight=weights), PositionGoal("tip", far)]))
    expected = (weights[:, None] * near + far) / (weights[:, None] + 1)
    assert norm(heads(ARM, result.pose, "tip") - expected).max() < 5e-4


def test_smoothness_that_varies_by_frame_lets_one_side_take_longer():
    present = (np.abs(np.arange(81) - 40) < 5) * 1.0
    problem = Problem(ARM, [PositionGoal("tip", (0.6, 0.8, 0.3), influence=present)])
    moved = norm(
        heads(ARM, solve_clip(problem, smoothness=np.where(np.arange(81) < 40, 6, 1)).pose, "tip") - (0, 1.5, 0)
    )
    assert moved[28] > 0.2 > 0.01 > moved[52]


@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize(("first", "reachable"), [(25, True), (0, False)])
def test_a_speed_limit_is_exact_and_the_joint_sets_off_in_time(first, reachable, loop):
    present, target = np.zeros(60), np.tile([0.0, 1.0, 0.9], (60, 1))
    present[first:36], target[:30, 2] = 1, 0.9 if reachable else -0.9
    problem = Problem(HINGES, [PositionGoal("tip", target, influence=present)])
    result = solve_clip(problem, smoothness=1, loop=loop, max_speeds=dict.fromkeys(["b0", "b1", "b2"], 0.04))
    assert largest_step(result.pose[np.arange(60 + loop) % 60]) <= np.degrees(0.04) + 1e-3
    assert result.met == reachable
    assert past_limits(problem, result.pose) < 1e-9


def test_a_smoothed_point_moves_more_evenly_and_the_goals_hold():
    random = np.random.default_rng(1)
    path = np.array([0.4, 0.35, 1.3]) + 0.01 * random.normal(size=(40, 3))
    source, elbow = BIPED.rest_pose(), BIPED.index("forearm.R")
    source.rotation[0, elbow] = BIPED.bones[elbow].joint.rotation(np.array([1.5, 0, 0]))
    problem = Problem(BIPED, [*FEET, PositionGoal("hand.R", path)], source, floating="hips")
    plain, smoothed = (solve_clip(problem, smooth_points=points) for points in ({}, {"head": 100, "hand.L": 100}))
    assert smoothed.met
    jolts = [norm(np.diff(heads(BIPED, result.pose, "head"), 2, axis=0)).mean() for result in (plain, smoothed)]
    assert jolts[1] < 0.4 * jolts[0]


@pytest.mark.parametrize("frames", [5, 6, 7])
@pytest.mark.parametrize("repeats_first_frame", [True, False])
def test_the_shortest_loops_close(frames, repeats_first_frame):
    phase = 2 * np.pi * np.arange(frames) / (frames - repeats_first_frame)
    path = np.array([0.2, 0.9, 0.3]) + 0.15 * np.column_stack([np.cos(phase), np.sin(phase), 0 * phase])
    result = solve_clip(Problem(ARM, [PositionGoal("tip", path)]), loop=True)
    assert result.met
    assert largest_step(result.pose[np.array([-1, 0])]) < (
        0.01 if repeats_first_frame else 1.3 * largest_step(result.pose)
    )


def test_a_fast_conflict_keeps_its_least_squares_answer():
    slider = Skeleton([Bone("point", joint=Joint.floating(), length=1)])
    lure = np.random.default_rng(0).normal(size=(20, 3))
    result = solve_clip(Problem(slider, [PlaneGoal("point", np.eye(4), pin=True), PositionGoal("point", lure)]))
    np.testing.assert_allclose(result.pose.location[:, 0], lure * (1, 1, 0), atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [{"smoothness": [1, 2]}, {"smoothness": np.nan}, {"max_speeds": {"b0": 0}}, {"smooth_points": {"b1": -1}}],
)
def test_bad_options_are_refused(options):
    problem = Problem(ARM, [PositionGoal("tip", np.zeros((5, 3)))])
    with pytest.raises(SolverError, match="Give"):
        solve_clip(problem, **options)


def test_hundreds_of_agreeing_goals_take_the_steps_of_one_and_can_be_cancelled():
    hand = [PositionGoal("hand.R", (0.5, 0.3, 1.3), weight=1 + number % 3) for number in range(300)]
    shares = []
    one, many = (
        solve_clip(Problem(BIPED, [*FEET, *goals], floating="hips"), progress=shares.append)
        for goals in (hand[:1], hand)
    )
    assert many.met
    assert many.iterations <= 3 * one.iterations
    assert len(shares) > 4


def test_an_any_of_goal_changes_over_without_a_jump_and_reports_the_gap():
    early, frames = (np.arange(90) < 45) * 1.0, np.arange(90)
    places = [
        PositionGoal("hand.R", (0.5, 0.4, 1.5), influence=early),
        PositionGoal("hand.R", (0.3, 0.4, 0.95), influence=1 - early),
    ]
    result = solve_clip(Problem(BIPED, [*FEET, AnyOfGoal(places)], floating="hips"))
    assert norm(np.diff(result.world[..., :3, 3], axis=0)).max() < 0.08
    assert result.misses[-1].met[np.abs(frames - 45) > 13].all()  # 58 cm, at the speed that is no pop
    assert not result.misses[-1].met[44:46].any()
    assert all(pin.met.all() for pin in result.misses[:2])
