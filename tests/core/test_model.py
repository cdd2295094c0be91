from dataclasses import replace

import numpy as np
import pytest
from figures import chain, frames_of, legal_pose, random_skeleton, scaled

from ikcore import Group, Joint, PoseGoal, PositionGoal, Problem, Relation, Skeleton
from ikcore.solver.model import Model

FRAME_COUNTS = [2, 9]  # a few frames and many frames take different routes through the kinematics


def random_model(seed, frames, evenly, inherit_flags=True):
    random = np.random.default_rng(seed)
    skeleton = random_skeleton(random, inherit_flags=inherit_flags)
    source = scaled(random, legal_pose(random, skeleton, frames), evenly)
    elsewhere = replace(legal_pose(random, skeleton, frames), placement=source.placement)
    goals = [
        PoseGoal("b7", frames_of(skeleton, elsewhere, "b7"), offset=random.normal(size=3)),
        PositionGoal("b5", random.normal(size=3), chain_length=2),
        PoseGoal("b6", np.eye(4), relative_to="b3"),
    ]
    model = Model(Problem(skeleton, goals, source, floating="b0"))
    return model, 0.1 * random.normal(size=(frames, len(model.coordinates)))


def differences(model, parameters, function, step=1e-6):
    """Central differences of a function of the parameters, along the solver's own steps, on the last axis."""
    nudges = step * np.eye(parameters.shape[1])[:, None] * np.ones((len(parameters), 1))
    ahead, behind = (
        np.stack([function(model.coordinates.added(parameters, s * n)) for n in nudges], -1) for s in (1, -1)
    )
    return (ahead - behind) / (2 * step)


def assert_jacobian_is_right(model, parameters):
    frames = np.arange(len(parameters))
    measured = differences(model, parameters, lambda at: model.evaluate(at, frames).residual)
    assert np.allclose(model.evaluate(parameters, frames).jacobian(), measured, atol=2e-7)


@pytest.mark.parametrize("frames", FRAME_COUNTS)
@pytest.mark.parametrize("evenly", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_the_linkage_puts_bones_where_the_skeleton_does(seed, evenly, frames):
    model, parameters = random_model(seed, frames, evenly)
    skeleton, pose = model.problem.skeleton, model.problem.source.spread(frames)
    model.write(pose, parameters, np.arange(frames))
    points = model.evaluate(parameters, np.arange(frames)).poses.points
    assert np.allclose(points[:, 1:], skeleton.world(pose)[..., :3, 3][:, [5, 6, 3]], atol=1e-9)
    assert np.allclose(model.coordinates.of_pose(pose), parameters)


@pytest.mark.parametrize("evenly", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_the_jacobian_matches_finite_differences_under_every_flag_and_scale(seed, evenly):
    assert_jacobian_is_right(*random_model(seed, FRAME_COUNTS[seed % 2], evenly))


def test_the_jacobian_of_groups_relations_and_second_ranges():
    ball = Joint.ball((-1, 0.5), (-1, 1), (0.2, 0.9))
    euler = Joint.euler("ZXY", (-1, 1), None, (-0.4, 1))
    skeleton = chain(Joint(), ball, replace(euler, also=ball), replace(ball, also=euler), Joint())
    relations = [
        Relation.linear({("b2", "X"): 1, ("b3", "Z"): -2}, -0.1, 0.3),
        Relation([("b0", "X"), ("b4", "Y")], lambda at: (at[:, 0] * at[:, 1], at[:, ::-1])),
    ]
    groups = [Group({"b0": 1, "b1": -0.5}, "XZ")]
    model = Model(Problem(skeleton, [PoseGoal("tip", np.eye(4))], groups=groups, relations=relations))
    for seed in range(4):
        assert_jacobian_is_right(model, 0.3 * np.random.default_rng(seed).normal(size=(1, len(model.coordinates))))


@pytest.mark.parametrize("seed", range(4))
def test_the_curvature_of_a_point_matches_second_differences(seed):
    random = np.random.default_rng(seed)
    joints = [Joint(), Joint.hinge(random.normal(size=3)), Joint.euler("YZX", (-2, 2)), Joint.slider("X"), Joint()]
    skeleton = chain(*joints)
    goal = PositionGoal("tip", random.normal(size=3))
    model = Model(Problem(skeleton, [goal], scaled(random, legal_pose(random, skeleton), evenly=seed % 2), "b0"))
    parameters, force = 0.3 * random.normal(size=(1, len(model.coordinates))), random.normal(size=(1, 3))
    curvature = model.evaluate(parameters, np.zeros(1, int)).curvature(force)[0]
    for direction in random.normal(size=(5, len(curvature))):
        along = model.coordinates.added(np.repeat(parameters, 3, 0), np.outer([-1e-4, 0, 1e-4], direction))
        values = model.evaluate(along, np.zeros(3, int)).residual @ force[0]
        assert direction @ curvature @ direction == pytest.approx(np.diff(values, 2)[0] / 1e-8, abs=1e-5)


def test_bones_that_no_goal_needs_add_no_link_and_no_parameter():
    skeleton = chain(*[Joint()] * 40)
    model = Model(Problem(skeleton, [PositionGoal("b20", (1, 1, 1), chain_length=2)]))
    assert (len(model.kinematics.linkage.links), len(model.coordinates)) == (3, 6)


def test_bones_may_come_in_any_order():
    random = np.random.default_rng(0)
    skeleton = random_skeleton(random, inherit_flags=True)
    backwards = Skeleton(skeleton.bones[::-1])
    assert np.allclose(backwards.world(backwards.rest_pose())[:, ::-1], skeleton.world(skeleton.rest_pose()))
