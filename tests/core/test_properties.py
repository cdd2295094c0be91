"""What holds of any solve: random rigs and limits, with every kind of goal, pose by pose and as a clip."""

from dataclasses import replace

import numpy as np
import pytest
from figures import legal_pose, past_limits, random_skeleton, random_turn, scaled
from test_goals import FRAMES, NAMES, every_goal

from ikcore import (
    AnyOfGoal,
    BalanceGoal,
    KeepOutGoal,
    MatrixGoal,
    OnCurveGoal,
    Problem,
    RootGoal,
    SupportGoal,
    solve,
    solve_clip,
)
from ikcore.arrays import affine
from ikcore.figure import rotations
from ikcore.solver.model import Model

GROWTH, TURN, SHIFT = 200, rotations.to_matrix(np.array([0.5, 0.5, -0.5, 0.5])), np.array([7.0, -3, 90])
MOVE = affine(GROWTH * TURN, SHIFT)


def random_problem(name, seed):
    """One goal of the kind `name`. The seed's bits choose a pin, a floating bone, uneven scale and odd inheritance."""
    random = np.random.default_rng([seed, NAMES.index(name)])
    skeleton = random_skeleton(random, inherit_flags=bool(seed & 8))
    source = scaled(random, legal_pose(random, skeleton, FRAMES), evenly=not seed & 4)
    goal = every_goal(random, skeleton)[name]
    if seed & 1 and not isinstance(goal, RootGoal):
        goal = replace(goal, pin=True)
    return Problem(skeleton, [goal], source, floating="b0" if seed & 2 else None)


def cost(problem, pose):
    """The sum (F,) of the goal's squared rows, which have no unit."""
    model = Model(replace(problem, source=pose))
    rows = model.evaluate(np.zeros((FRAMES, len(model.coordinates))), np.arange(FRAMES)).residual
    return (np.maximum(rows, model.floor)[:, : model.goal_rows] ** 2).sum(1)


class Grown:
    """A path in the larger scene."""

    def __init__(self, path):
        self.path = path

    def project(self, points):
        nearest, ways = self.path.project(points / GROWTH)
        return GROWTH * nearest, ways


def moved(goal):
    """The goal in a scene that has been moved, turned and scaled as a whole."""
    if isinstance(goal, AnyOfGoal):
        return replace(goal, members=[moved(member) for member in goal.members])
    if isinstance(goal, MatrixGoal):  # its rows lie along the world's axes, or along a bone's
        rows = np.eye(3) / GROWTH if goal.goal.relative_to else np.kron(np.diag([1 / GROWTH, 1]), TURN)
        return MatrixGoal(moved(goal.goal), rows @ goal.matrix @ rows.T)
    changes = {"margin": GROWTH * goal.margin} if hasattr(goal, "margin") else {}
    if isinstance(goal, BalanceGoal | SupportGoal):
        changes["up"] = TURN[:, 2] if isinstance(goal.up, str) else TURN @ goal.up
    if isinstance(goal, KeepOutGoal):
        changes["points"] = [GROWTH * cloud for cloud in goal.points]
    if isinstance(goal, OnCurveGoal):
        changes["path"] = [Grown(path) for path in goal.path] if isinstance(goal.path, list) else Grown(goal.path)
    if isinstance(goal, SupportGoal):
        feet = [replace(foot, points=GROWTH * foot.points @ TURN.T + SHIFT) for foot in goal.footprints]
        return replace(goal, footprints=feet, **changes)
    on_bone = goal.relative_to or getattr(goal, "carrier", None)
    return replace(goal, target=(affine(GROWTH * np.eye(3)) if on_bone else MOVE) @ goal.target, **changes)


def assert_sound(problem, solver):
    result = solver(problem)
    assert np.isfinite(result.world).all()
    assert past_limits(problem, result.pose) < 1e-6
    assert np.array_equal(solver(problem).world, result.world)
    assert (cost(problem, result.pose) <= cost(problem, problem.source) + 1e-9).all()
    source = replace(problem.source, placement=MOVE @ problem.source.placement)
    elsewhere = solver(replace(problem, goals=[moved(problem.goals[0])], source=source))
    assert cost(problem, replace(elsewhere.pose, placement=problem.source.placement)) == pytest.approx(
        cost(problem, result.pose), rel=1e-2, abs=1e-8
    )
    if result.met:  # else some joints may make next to no difference, and round-off decides them
        assert np.allclose(np.linalg.inv(MOVE) @ elsewhere.world, result.world, atol=1e-3)


def assert_recovers(problem, solver):
    random = np.random.default_rng(0)
    outside = replace(problem.source, rotation=random_turn(random, FRAMES, len(problem.skeleton)))
    problem = replace(problem, source=outside)
    pose, unmoved = solver(problem).pose, legal_pose(random, problem.skeleton, FRAMES)
    chain = sorted(problem.chain(problem.goals[0]))
    unmoved.rotation[:, chain] = pose.rotation[:, chain]
    assert np.isfinite(problem.skeleton.world(pose)).all()
    assert past_limits(problem, unmoved) < 1e-6


@pytest.mark.parametrize(("number", "name"), list(enumerate(NAMES)))
def test_a_result_is_legal_repeatable_no_worse_than_its_start_and_indifferent_to_placement(number, name):
    assert_sound(random_problem(name, seed=number), solve if number % 3 else solve_clip)


@pytest.mark.parametrize(("number", "name"), list(enumerate(NAMES)))
def test_a_start_outside_the_limits_ends_inside_them(number, name):
    assert_recovers(random_problem(name, seed=number + 7), solve_clip if number % 3 else solve)
