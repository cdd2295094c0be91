from dataclasses import replace

import numpy as np
import pytest
from figures import chain, frames_of, legal_pose, random_skeleton, scaled

from ikcore import Group, Joint, PoseGoal, PositionGoal, Problem, Relation
from ikcore.solver.batch import FrameBatch
from ikcore.solver.hessian import hessian
from ikcore.solver.model import Model


def assert_hessian_is_right(problem, random, spread=0.4):
    """Compares with second differences of the cost alone, which use no derivative that the code supplies."""
    task = FrameBatch.of(Model(problem))
    task = replace(
        task, offset=0.05 * random.normal(size=task.offset.shape), active=random.random(task.offset.shape) < 0.9
    )
    parameters = spread * random.normal(size=task.low.shape)
    on_the_kink = np.abs(task.evaluate(parameters)[0] - task.model.floor) < 1e-3  # there is no second derivative there
    task = replace(task, offset=task.offset + 0.01 * on_the_kink)
    weights, multipliers = random.uniform(0.2, 3, task.offset.shape[1]), random.normal(size=task.offset.shape)
    exact = hessian(task, parameters, weights, multipliers)
    assert np.array_equal(exact.shape, (*parameters.shape, parameters.shape[1]))
    assert np.allclose(exact, exact.swapaxes(1, 2))

    def cost(steps):
        residual, _ = task.evaluate(task.model.coordinates.added(parameters, steps))
        return np.maximum(residual, task.model.floor) ** 2 @ weights / 2 + (multipliers * residual).sum(1)

    for direction in random.normal(size=(6, *parameters.shape)):
        measured = (cost(3e-5 * direction) - 2 * cost(0 * direction) + cost(-3e-5 * direction)) / 9e-10
        assert np.einsum("fi,fij,fj->f", direction, exact, direction) == pytest.approx(measured, rel=1e-5, abs=1e-4)


def random_problem(random, evenly, inherit_flags):
    skeleton = random_skeleton(random, inherit_flags=inherit_flags)
    source = scaled(random, legal_pose(random, skeleton, 2), evenly)
    elsewhere = replace(legal_pose(random, skeleton, 2), placement=source.placement)
    goals = [
        PoseGoal("b7", frames_of(skeleton, elsewhere, "b7"), offset=random.normal(size=3)),
        PositionGoal("b5", random.normal(size=3), chain_length=2),
        PoseGoal("b6", np.eye(4), relative_to="b3"),
    ]
    return Problem(skeleton, goals, source, floating="b0")


@pytest.mark.parametrize("seed", range(20))
def test_every_joint_with_poses_points_and_two_bone_goals(seed):
    random = np.random.default_rng(seed)
    assert_hessian_is_right(random_problem(random, evenly=True, inherit_flags=False), random)


@pytest.mark.parametrize("evenly", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_bones_that_inherit_in_part_or_stretch_unevenly(seed, evenly):
    random = np.random.default_rng(seed)
    assert_hessian_is_right(random_problem(random, evenly, inherit_flags=True), random)


@pytest.mark.parametrize("seed", range(5))
def test_groups_relations_and_second_ranges(seed):
    ball, euler = Joint.ball((-1, 0.5), (-1, 1), (0.2, 0.9)), Joint.euler("ZXY", (-1, 1), None, (-0.4, 1))
    skeleton = chain(Joint(), ball, replace(euler, also=ball), replace(ball, also=euler), Joint())
    relations = [
        Relation.linear({("b2", "X"): 1, ("b3", "Z"): -2}, -0.1, 0.3),
        Relation([("b0", "X"), ("b4", "Y")], lambda at: (at[:, 0] * at[:, 1], at[:, ::-1])),
    ]
    groups = [Group({"b0": 1, "b1": -0.5}, "XZ")]
    problem = Problem(skeleton, [PoseGoal("tip", np.eye(4))], groups=groups, relations=relations)
    assert_hessian_is_right(problem, np.random.default_rng(seed), 0.3)


@pytest.mark.parametrize("spread", [0, 1e-4, 0.4])
@pytest.mark.parametrize("joint", [Joint.hinge("X"), Joint.ball(y=(-1, 1))])
def test_a_point_alone_at_and_near_the_rest_pose(joint, spread):
    problem = Problem(chain(joint, joint), [PositionGoal("tip", (0.3, 0.2, 0.5))])
    assert_hessian_is_right(problem, np.random.default_rng(0), spread)
