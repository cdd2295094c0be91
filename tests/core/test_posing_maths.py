"""Soft reach, the reasons for a miss, the outlines of ranges, and strokes."""

from dataclasses import replace
from functools import partial

import figures
import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline

import ikcore
from ikcore import Joint, PoseGoal, PositionGoal, Problem, solve, solve_softly, why_missed
from ikcore.arrays import norm
from ikcore.figure import range_shapes, rotations
from ikcore.motion import strokes

LEG = figures.chain(Joint(), figures.KNEE)
OUT = np.linspace(0.9, 1.1, 81)


def stretching(shares):
    return Problem(LEG, [PositionGoal("tip", np.outer(shares, (0, 0.8, 0.6)))])


def knee(result):
    return figures.KNEE.angles(result.pose.rotation[:, 1])[:, 0]


def standing(*goals):
    skeleton = figures.biped()
    feet = [PoseGoal(foot, skeleton.rest[skeleton.index(foot)], pin=True) for foot in ("foot.L", "foot.R")]
    return Problem(skeleton, [*goals, *feet], floating="hips")


@pytest.mark.parametrize("solver", [solve, partial(ikcore.solve_clip, smoothness=0)])
def test_a_soft_knee_slows_to_a_stop_where_a_hard_one_pops(solver):
    hard, soft = (solve_softly(solver, stretching(OUT), softness) for softness in (0, 0.02))
    jolts = [np.abs(np.diff(knee(result), 2)).max() for result in (hard, soft)]
    assert jolts[1] < jolts[0] / 8
    assert knee(soft)[-1] < 0.03
    assert soft.misses[0].met[OUT < 0.979].all()
    np.testing.assert_allclose(soft.misses[0].distance[[40, -1]], [0.02 * 0.75**4, 0.1], atol=2e-4)


def test_a_whole_body_eases_into_its_reach_and_its_pins_stay_exact():
    heights = np.linspace(1.9, 2.5, 31)
    problem = standing(PositionGoal("hand.R", np.outer(heights, (0, 0, 1)) + np.array((0.3, 0.1, 0))))
    hard, soft = (solve_softly(ikcore.solve_clip, problem, softness) for softness in (0, 0.04))
    assert all(miss.met.all() for miss in soft.misses[1:])
    assert soft.misses[0].met[0]
    jolts = [np.abs(np.diff(result.misses[0].distance, 2)).max() for result in (hard, soft)]
    assert jolts[1] < jolts[0] / 2


def test_a_follower_is_as_soft_as_a_solve():
    follower = ikcore.SoftFollower(stretching([0.9]), 0.02)
    followed = [knee(follower.follow([share * np.array((0, 0.8, 0.6))]))[0] for share in OUT[::4]]
    np.testing.assert_allclose(followed, knee(solve_softly(solve, stretching(OUT[::4]), 0.02)), atol=0.03)


def test_pins_are_never_softened_and_progress_runs_once():
    pinned, shares = Problem(LEG, [PositionGoal("tip", (0, 0.995, 0), pin=True)]), []
    assert solve_softly(solve, pinned, 0.1).met
    solve_softly(ikcore.solve_clip, stretching(OUT[::8]), 0.02, shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)
    with pytest.raises(ikcore.SolverError, match="softness"):
        solve_softly(solve, pinned, -1)


STIFF = figures.chain(Joint(), Joint.hinge("X", 0, 1))
FLAT = figures.chain(Joint.hinge("X"), Joint.hinge("X"))
APART = [PositionGoal(f"hand.{side}", (x, 0, 1.4), pin=True) for side, x in (("L", -2.5), ("R", 2.5))]
NEAR = PositionGoal("tip", (0, 0.4, 0.4))


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (Problem(LEG, [NEAR]), ""),
        (stretching([1.2]), "Out of reach."),
        (Problem(STIFF, [NEAR]), 'Stopped by the limit of "b1" (bend).'),
        (Problem(LEG, [replace(NEAR, chain_length=1)]), "Out of reach of its chain."),
        (Problem(FLAT, [PositionGoal("tip", (0.3, 0.5, 0))]), "A locked axis"),
        (Problem(figures.chain(Joint.fixed()), [NEAR]), "No bone may move"),
        (Problem(figures.biped(), APART, floating="hips"), 'It conflicts with the pin "hand.R".'),
        (standing(PositionGoal("hand.R", (0, 4, 1))), 'Out of reach while "foot.L" and "foot.R" are pinned.'),
        (Problem(LEG, [NEAR, PositionGoal("tip", (0, 0.8, 0), name="Other")]), 'It pulls against "Other".'),
    ],
)
def test_the_reason_names_what_is_in_the_way(problem, words):
    reason = why_missed(solve(problem), 0)
    assert reason.startswith(words)
    assert bool(reason) == bool(words)


def test_reasons_go_by_the_frame_and_tell_softness_and_constraints_apart():
    result = solve_softly(solve, stretching([0.9, 0.995, 1.2]), 0.02)
    assert [why_missed(result, 0, frame)[:18] for frame in range(3)] == ["", "It is within reach", "Out of reach."]
    assert "constraint" in why_missed(result.measured_on(result.world * 0.9), 0)


@pytest.mark.parametrize("x", [(-0.3, 1.2), (0.2, 0.9)])
def test_the_drawn_cone_is_the_edge_that_the_solver_keeps(x):
    joint = replace(Joint.ball(x, (-1, 1), (-0.6, 0.4)), neutral=tuple(rotations.from_vector(np.array((0.2, 0.5, 0)))))
    rim, skeleton = range_shapes.rim(joint, 12), figures.chain(joint, link=1)
    inside = ikcore.arrays.unit(0.9 * rim + 0.1 * rim.mean(0))
    edge, within, beyond = (
        solve(Problem(skeleton, [PositionGoal("tip", at)])) for at in (rim, inside, 2 * rim - inside)
    )
    assert edge.met
    assert all(range_shapes.at_ends(joint, turn)[::2].any() for turn in edge.pose.rotation[:, 0])
    assert not any(range_shapes.at_ends(joint, turn)[::2].any() for turn in within.pose.rotation[:, 0])
    assert (norm(beyond.world[:, 1, :3, 3] - ikcore.arrays.unit(2 * rim - inside)) > 1e-3).all()


def test_a_shaky_stroke_becomes_a_few_points_with_its_timing_and_its_pause():
    frames = np.arange(10.0, 110)
    turn = np.interp(frames, (10, 40, 60, 109), (0, 3, 3, 5))
    clean = np.stack([np.cos(turn), np.sin(turn), turn / 10], 1)
    shake = np.random.default_rng(0).normal(0, 0.002, clean.shape) * (np.gradient(turn) > 0)[:, None]
    stroke = strokes.fit(frames, clean + shake, 0.01)
    assert len(stroke.points) < 10
    assert len(stroke.frames) < 15
    progress = CubicHermiteSpline(*stroke[3:])(frames)
    assert norm(ikcore.Path.bezier(*stroke[:3]).points(progress) - clean).max() < 0.025
    with pytest.raises(ikcore.GoalError, match="no length"):
        strokes.fit(frames, np.ones((100, 3)), 0.01)
