"""Every kind of goal goes through the same checks of its derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from figures import legal_pose, random_skeleton, random_turn, scaled
from test_hessian import assert_hessian_is_right
from test_model import assert_jacobian_is_right

from ikcore import GoalError, Masses, Path, Problem, goals, solve
from ikcore.arrays import affine
from ikcore.figure import rotations
from ikcore.figure.effectors import CentreOfMass, effector_poses
from ikcore.solver.model import Model

FRAMES = 2


def every_goal(random, skeleton):
    def target():
        return affine(rotations.to_matrix(random_turn(random, FRAMES)), random.normal(size=(FRAMES, 3)))

    def usual():
        return {"offset": 0.2 * random.normal(size=3), "weight": random.uniform(0.2, 3)}

    def square(size, rank):
        root = np.linalg.qr(random.normal(size=(size, rank)))[0] * random.uniform(0.5, 1.5, rank)
        return root @ root.T

    centre = CentreOfMass.of(skeleton, Masses.from_bones(skeleton))
    feet = [goals.Footprint(random.normal(size=(FRAMES, 2, 3)), np.array([True, up])) for up in (True, False)]
    rail, cloud = random.normal(size=(2, 6, 3))
    keep_out = goals.KeepOutGoal("b7", target(), points=[cloud, 2 * cloud], margin=0.1, **usual())
    members = [
        goals.PoseGoal("b6", target(), relative_to="b2"),
        goals.AboveGoal("b7", target()),
        goals.AimGoal("b5", target()),
    ]
    return {
        "position": goals.PositionGoal("b7", target(), **usual()),
        "orientation": goals.OrientationGoal("b7", target(), **usual()),
        "free axis": goals.OrientationGoal("b7", target(), free_axis=random.normal(size=3), **usual()),
        "pose": goals.PoseGoal("b7", target(), **usual()),
        "pose with a free axis": goals.PoseGoal("b7", target(), free_axis="Y", **usual()),
        "root": goals.RootGoal("b7", target()),
        "aim": goals.AimGoal("b7", target(), axis="-Z", **usual()),
        "aim between bones": goals.AimGoal("b7", target(), relative_to="b3", **usual()),
        "line": goals.LineGoal("b7", target(), **usual()),
        "plane": goals.PlaneGoal("b7", target(), **usual()),
        "above": goals.AboveGoal("b7", target(), **usual()),
        "on a poly curve": goals.OnCurveGoal("b7", target(), path=[Path.poly(rail), Path.poly(-rail)], **usual()),
        "on a smooth curve": goals.OnCurveGoal("b7", target(), path=Path.nurbs(rail), **usual()),
        "keep out": keep_out,
        "keep out on a side": keep_out.on_sides(random_turn(random, FRAMES)[:, :3]),
        "any of": goals.AnyOfGoal([goals.PositionGoal(bone, target()) for bone in ("b5", "b7")]),
        "any of mixed kinds": goals.AnyOfGoal(members, chosen=random.integers(3, size=FRAMES)),
        "matrix": goals.MatrixGoal(goals.PoseGoal("b7", target(), **usual()), square(6, 6)),
        "singular matrix": goals.MatrixGoal(goals.PositionGoal("b7", target(), relative_to="b4"), square(3, 2)),
        "pole": goals.PoleGoal("b5", target(), start="b1", end="b7", end_offset=(0, 0.2, 0), **usual()),
        "balance": goals.BalanceGoal("b0", target(), centre=centre, up=random.normal(size=3)),
        "balance over a bone": goals.BalanceGoal("b0", target(), centre=centre, carrier="b6"),
        "support": goals.SupportGoal("b0", centre=centre, footprints=feet, margin=0.05),
    }


NAMES = list(every_goal(np.random.default_rng(0), random_skeleton(np.random.default_rng(0))))


def random_problem(name, seed):
    """Odd seeds stretch the bones unevenly and let them inherit in part."""
    random = np.random.default_rng([seed, NAMES.index(name)])
    skeleton = random_skeleton(random, inherit_flags=seed % 2)
    source = scaled(random, legal_pose(random, skeleton, FRAMES), evenly=not seed % 2)
    return Problem(skeleton, [every_goal(random, skeleton)[name]], source, floating="b0"), random


def test_no_kind_is_left_out():
    checked = {
        type(goal).__name__
        for goal in every_goal(np.random.default_rng(0), random_problem("aim", 0)[0].skeleton).values()
    }
    assert checked == {name for name in vars(goals) if name.endswith("Goal")} - {"Goal"}


@pytest.mark.parametrize("name", NAMES)
def test_the_jacobian_matches_finite_differences(name):
    for seed in range(6):
        problem, random = random_problem(name, seed)
        model = Model(problem)
        assert_jacobian_is_right(model, 0.2 * random.normal(size=(FRAMES, len(model.coordinates))))


@pytest.mark.parametrize("name", NAMES)
def test_the_hessian_matches_second_differences(name):
    for seed in range(3):
        assert_hessian_is_right(*random_problem(name, seed))


@pytest.mark.parametrize("seed", range(4))
def test_augmented_bodies_find_the_centre_of_mass(seed):
    problem, random = random_problem("balance", seed)
    skeleton, model, pose, frames = problem.skeleton, Model(problem), problem.source.spread(FRAMES), np.arange(FRAMES)
    parameters = 0.3 * random.normal(size=(FRAMES, len(model.coordinates)))
    model.write(pose, parameters, frames)
    expected = Masses.from_bones(skeleton).centre_of_mass(skeleton.world(pose))
    assert np.allclose(model.evaluate(parameters, frames).poses.points[:, 0], expected)
    assert np.allclose(effector_poses(skeleton.world(pose), skeleton, problem.goals[0].reads).points[:, 0], expected)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("aim", {"axis": "W"}, 'axis of goal "b7"'),
        ("free axis", {"free_axis": (0, 0, 0)}, 'free_axis of goal "b7"'),
        ("on a poly curve", {"path": "rail"}, "must be a Path"),
        ("keep out", {"points": np.eye(3), "margin": 0}, "is flat"),
        ("keep out", {"points": [1, 2]}, r"shape \(V, 3\)"),
        ("keep out", {"margin": -1}, "0 or more"),
        ("any of", {"members": []}, "needs members"),
        ("matrix", {"matrix": -np.eye(6)}, "no negative one"),
        ("matrix", {"matrix": np.eye(3)}, r"shape \(6, 6\)"),
        ("pole", {"end": "toe"}, 'no bone "toe"'),
        ("balance", {"relative_to": "b1"}, "cannot be relative"),
        ("support", {"footprints": []}, "nothing to stand on"),
    ],
)
def test_bad_settings_are_named(name, change, message):
    problem, _ = random_problem(name, 0)
    with pytest.raises(GoalError, match=message):
        solve(replace(problem, goals=[replace(problem.goals[0], **change)]))
