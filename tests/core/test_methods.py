import itertools
import time
from dataclasses import replace

import numpy as np
import pytest
from figures import KNEE, biped, chain, frames_of, heads, past_limits
from optimality import Programme, constrained_problem

from ikcore import (
    Bone,
    Group,
    Joint,
    PoseGoal,
    PositionGoal,
    Problem,
    Relation,
    Skeleton,
    SolverError,
    solve,
    solve_clip,
)
from ikcore.goals import AboveGoal, AimGoal, AnyOfGoal, PoleGoal, RootGoal
from ikcore.optimize.bfgs import update_hessian, update_inverse
from ikcore.optimize.term import Priority
from ikcore.solver.batch import FrameBatch
from ikcore.solver.classic import SOLVERS, bfgs, gradient, pinv, second_order, transpose
from ikcore.solver.classic.stage import Stage
from ikcore.solver.model import Model

CLASSIC = [name for name in SOLVERS if name != "sqp"]
HINGE = Joint.hinge("X")
each_method = pytest.mark.parametrize("method", CLASSIC)


def angles(problem, pose):
    bones = problem.skeleton.bones
    return np.array([bone.joint.angles(pose.rotation[0, number]) for number, bone in enumerate(bones)])


def first_point(problem):
    task = FrameBatch.of(Model(problem))
    start = task.legal(np.zeros(task.low.shape))
    return Stage(task, start, Priority.WEIGHTED).at(start)


def test_the_names_are_permanent_and_each_has_words_for_a_menu():
    assert list(SOLVERS) == ["sqp", "hessian", "bfgs", "gradient", "transpose", "pinv", "dls"]


def test_an_unknown_name_is_refused_with_the_nearest():
    with pytest.raises(SolverError, match=r'no solver "bgfs".*"bfgs"'):
        solve(Problem(chain(HINGE), []), method="bgfs")


@each_method
@pytest.mark.parametrize("link", [0.01, 100])
def test_a_straight_leg_of_any_size_bends_to_a_goal_on_its_axis(method, link):
    problem = Problem(chain(Joint(), KNEE, link=link), [PositionGoal("tip", (0, 1.2 * link, 0))])
    result = solve(problem, method=method)
    assert result.met
    assert angles(problem, result.pose)[1, 0] == pytest.approx(2 * np.arccos(0.6), abs=1e-3)


@each_method
def test_a_source_that_meets_its_goals_keeps_its_bits(method):
    skeleton = biped()
    source = skeleton.rest_pose()
    goals = [PositionGoal(bone, heads(skeleton, source, bone), pin="foot" in bone) for bone in ("hand.L", "foot.R")]
    result = solve(Problem(skeleton, goals, source, "hips"), method=method)
    assert not result.turned.any()
    assert not result.slid.any()


@each_method
def test_a_goal_that_no_bone_can_serve_is_missed_and_nothing_fails(method):
    result = solve(Problem(chain(Joint.fixed()), [PositionGoal("tip", (0, 1.5, 0))]), method=method)
    assert result.misses[0].distance == pytest.approx(1)


@each_method
def test_twice_the_weight_gives_half_the_miss(method):
    goals = [PositionGoal("tip", (0, 0.6, 0.2), weight=2), PositionGoal("tip", (0, 0.6, 0.5))]
    result = solve(Problem(chain(HINGE, KNEE), goals), method=method)
    assert [miss.distance[0] for miss in result.misses] == pytest.approx([0.1, 0.2], abs=3e-3)


@each_method
def test_a_swing_slides_along_its_ellipse_to_the_best_place(method):
    problem = Problem(chain(Joint.swing((-0.3, 0.3), (-1.2, 1.2))), [PositionGoal("tip", (-0.25, 0.2, 0.4))])
    result = solve(problem, method=method)
    around = np.linspace(0, 2 * np.pi, 20_000)
    x, z = np.sin(0.15) * np.cos(around), np.sin(0.6) * np.sin(around)
    w = np.sqrt(1 - x * x - z * z)
    rim = 0.5 * np.stack([-2 * w * z, 2 * w * w - 1, 2 * w * x], 1)
    assert past_limits(problem, result.pose) < 1e-6
    assert result.misses[0].distance == pytest.approx(np.linalg.norm(rim - (-0.25, 0.2, 0.4), axis=1).min(), abs=1e-5)


@each_method
def test_a_pin_yields_nothing_to_a_heavy_goal(method):
    goals = [PositionGoal("tip", (0, 0.8, 0), pin=True), PositionGoal("b1", (2, -1, 0), weight=1e4)]
    result = solve(Problem(chain(Joint(), Joint()), goals), method=method)
    assert result.misses[0].met
    assert heads(result.problem.skeleton, result.pose, "b1")[0] == pytest.approx([0.3, 0.4, 0], abs=5e-3)


@each_method
def test_a_pin_out_of_reach_is_neared_and_named_and_leaves_spare_joints_to_the_goals(method):
    goals = [PositionGoal("b2", (0, 0, 3), pin=True, name="Far"), PositionGoal("tip", (0.5, 0, 1))]
    result = solve(Problem(chain(HINGE, HINGE, Joint()), goals), method=method)
    slack = 0.02 if method == "pinv" else 5e-4  # the pseudo-inverse crawls as a limb straightens
    assert [miss.distance[0] for miss in result.misses] == pytest.approx([2, 0], abs=slack)
    assert '"Far"' in result.warnings[0]


@each_method
def test_groups_and_relations_hold_from_a_start_that_breaks_them(method):
    relations = [
        Relation.linear({("b2", "X"): 1, ("b3", "X"): -2}, 0.1, 0.1),
        Relation.linear({("b0", "X"): 1, ("b3", "X"): 1}, -np.inf, 0.15),
        Relation([("b3", "X"), ("b4", "X")], lambda at: (at[:, 0] ** 2 - at[:, 1], at * [2, 0] - [0, 1])),
    ]
    goals, groups = [PositionGoal("tip", (0, 1.5, 2))], [Group({"b0": 1, "b1": 2})]
    problem = Problem(chain(*[HINGE] * 5), goals, groups=groups, relations=relations)
    result = solve(problem, method=method)
    a = angles(problem, result.pose)[:, 0]
    assert [a[1] - 2 * a[0], a[2] - 2 * a[3], a[0] + a[3], a[3] ** 2 - a[4]] == pytest.approx(
        [0, 0.1, 0.15, 0], abs=2e-5
    )
    assert result.misses[0].distance == pytest.approx(solve(problem).misses[0].distance, abs=2e-3)


@each_method
def test_comfort_takes_the_spare_freedom_at_no_cost(method):
    skeleton = chain(HINGE, HINGE, HINGE)
    comfort = skeleton.rest_pose()
    comfort.rotation[0, :3] = HINGE.rotation(np.outer([0.9, -1.2, 1.3], [1, 0, 0]))
    problem = Problem(skeleton, [PositionGoal("tip", heads(skeleton, comfort, "tip"))])
    start = solve(problem).pose
    start.rotation[0, :3] = HINGE.rotation(np.outer([1.3, -1.3, 0.3], [1, 0, 0]))
    plain, eased = (solve(replace(problem, comfort=pose), start, method=method) for pose in (None, comfort))
    assert eased.met
    assert np.abs(angles(problem, eased.pose) - angles(problem, comfort)).max() < 1e-3
    assert np.abs(angles(problem, plain.pose) - angles(problem, comfort)).max() > 0.1


@each_method
def test_a_stiff_joint_moves_less(method):
    def share(stiffness):
        skeleton = Skeleton(
            [Bone("a", None, joint=Joint.hinge("X", stiffness=stiffness)), Bone("b", "a", (0, 0, 0), 1, HINGE)]
        )
        problem = Problem(skeleton, [PositionGoal("b", (0, np.cos(0.3), np.sin(0.3)), offset=(0, 1, 0))])
        first, second = angles(problem, solve(problem, method=method).pose)[:2, 0]
        return first / second

    assert [share(0), share(0.5)] == pytest.approx([1, 0.5**1.5], abs=0.02)


@each_method
def test_a_figure_reaches_with_its_feet_pinned(method):
    skeleton = biped()
    rest = skeleton.rest_pose()
    goals = [PoseGoal(foot, frames_of(skeleton, rest, foot), pin=True) for foot in ("foot.L", "foot.R")]
    problem = Problem(skeleton, [*goals, PositionGoal("hand.R", (0.4, 0.5, 1.1))], floating="hips")
    result = solve(problem, method=method)
    assert result.met
    assert past_limits(problem, result.pose) < 1e-6


@each_method
@pytest.mark.parametrize("pin", [False, True])
def test_half_spaces_aims_and_choices_are_met(method, pin):
    choice = AnyOfGoal([PositionGoal("b1", (0, 0.4, 0.3)), PositionGoal("b1", (0, -5, 0))])
    goals = [
        AboveGoal("b2", (0, 0, 0.5), pin=pin),
        AboveGoal("b2", (0, 0, -1)),
        AimGoal("b2", (3, 0, 0), pin=pin),
        choice,
    ]
    assert solve(Problem(chain(Joint(), Joint(), Joint()), goals), method=method).met


@each_method
def test_a_pole_swivels_the_limb_at_no_cost_to_a_weighted_goal(method):
    goals = [PositionGoal("tip", (0, 0.8, 0)), PoleGoal("b1", (2, 0, 0), start="b0", end="tip", weight=1e4)]
    result = solve(Problem(chain(Joint(), KNEE), goals), method=method)
    assert result.met
    assert heads(result.problem.skeleton, result.pose, "b1")[0] == pytest.approx([0.3, 0.4, 0], abs=1e-3)


@each_method
def test_a_root_outranks_a_pin(method):
    skeleton = chain(Joint(), KNEE)
    goals = [RootGoal("tip", frames_of(skeleton, skeleton.rest_pose(), "tip")), PositionGoal("b1", (0, 1, 2), pin=True)]
    result = solve(Problem(skeleton, goals, floating="b0"), method=method)
    assert result.misses[0].met
    assert result.misses[1].distance == pytest.approx(1.5, abs=1e-3)


@each_method
def test_a_clip_with_a_fading_goal_is_followed_and_says_what_it_lacks(method):
    path = np.linspace((0, 0.6, 0.2), (0, 0.4, 0.5), 3)
    problem = Problem(chain(HINGE, KNEE), [PositionGoal("tip", path, influence=[0, 0.7, 1])])
    result = solve_clip(problem, method=method)
    expected = [(0, 1, 0), 0.3 * np.array([0, 1, 0]) + 0.7 * path[1], path[2]]
    assert np.allclose(heads(problem.skeleton, result.pose, "tip"), expected, atol=1e-4)
    assert "cannot smooth" in result.notes[0]


@each_method
def test_the_deadline_is_shared_among_the_frames_and_leaves_legal_poses(method, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))  # a clock that counts how often it is read
    relation = Relation.linear({("b0", "X"): 1, ("b1", "X"): -1}, 0.2, 0.2)
    problem = Problem(chain(HINGE, KNEE, KNEE), [PositionGoal("tip", [(0, 0.2, 0.9)] * 2)], relations=[relation])
    none, some = (solve(problem, method=method, seconds=seconds) for seconds in (0, 16))
    assert next(ticks) < 60
    for result in (none, some):
        assert np.diff(angles(problem, result.pose)[:2, 0]) == pytest.approx(-0.2, abs=2e-5)
    assert not some.met
    assert (some.misses[0].distance < 0.9 * none.misses[0].distance).all()


@each_method
def test_a_pin_holds_even_with_no_time(method):
    goals = [PositionGoal("tip", (0.3, 0.7, 0.2), pin=True), PositionGoal("b1", (1, 0, 0))]
    assert solve(Problem(chain(Joint(), Joint()), goals), method=method, seconds=0).misses[0].met


@pytest.mark.parametrize("method", ["hessian", "bfgs", "dls"])
@pytest.mark.parametrize("seed", range(4))
def test_the_quick_methods_end_near_a_kuhn_tucker_point(method, seed):
    problem = constrained_problem(seed)
    programme = Programme(problem)
    answer = programme.of_pose(solve(problem, method=method).pose)
    assert programme.infeasibility(answer) <= 2e-5
    assert programme.unbalanced(answer) <= 0.01 * programme.miss(answer)


@pytest.mark.parametrize("method", [second_order, bfgs, gradient, pinv])
def test_every_step_of_a_searching_method_is_legal_and_gains(method):
    problem = Problem(biped(), [PositionGoal("hand.R", (-1, 1, 0)), PositionGoal("head", (0, -1, 1))])
    start = first_point(problem)
    points = [start, *itertools.islice(method.descend(start), 8)]
    assert len(points) == 9
    assert (np.diff([point.cost for point in points]) < 0).all()
    assert all(np.allclose(start.stage.batch.legal(point.parameters), point.parameters) for point in points)


def test_the_transpose_steps_by_one_fixed_multiple_of_the_gradient():
    start = first_point(Problem(chain(HINGE, HINGE), [PositionGoal("tip", (0, 0.5, 0.5))]))
    points = [start, *itertools.islice(transpose.descend(start), 5)]
    lengths = [-before.step_to(after) / before.gradient for before, after in itertools.pairwise(points)]
    assert np.allclose(lengths, transpose.stable_length(start))


def test_the_second_order_method_starts_with_newtons_step_where_gauss_newton_would_overshoot():
    start = first_point(Problem(chain(HINGE), [PositionGoal("tip", (0, 5 * np.cos(0.1), 5 * np.sin(0.1)))]))
    assert next(second_order.descend(start)).parameters[0, 0] == pytest.approx(0.1, abs=0.005)


def test_both_bfgs_updates_agree_with_the_secant_and_with_each_other():
    random = np.random.default_rng(0)
    root, step = random.normal(size=(5, 5)), random.normal(size=5)
    curvature = root @ root.T + np.eye(5)
    change = curvature @ step + 0.3 * random.normal(size=5)
    updated = update_hessian(curvature, step, change)
    assert np.allclose(updated @ step, change)
    assert np.allclose(update_inverse(np.linalg.inv(curvature), step, change) @ updated, np.eye(5))
    assert np.linalg.eigvalsh(update_hessian(curvature, step, -change)).min() > 0
