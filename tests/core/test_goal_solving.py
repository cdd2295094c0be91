"""What each kind of goal does to a figure, measured without the goal's own help."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from figures import KNEE, biped, chain, frames_of, heads, past_limits

from ikcore import Bone, Follower, Joint, Masses, Path, Problem, Skeleton, goals, solve, solve_clip
from ikcore.arrays import affine, norm, unit
from ikcore.figure import rotations
from ikcore.figure.effectors import CentreOfMass
from ikcore.solver.model import Model
from ikcore.solver.parts import independent_parts

NEAR = 1e-4
CUBE = np.array(list(product((-1.0, 1), repeat=3)))
PROBE = Skeleton([Bone("tip", length=1, joint=Joint.floating())])
BIPED = biped()


def placed(point, turn=(0, 0, 0)):
    return affine(rotations.to_matrix(rotations.from_vector(np.array(turn, float))), np.array(point, float))


def probe_moving(points):
    pose = PROBE.rest_pose(len(points))
    pose.location[:, 0] = points
    return pose


def at_rest(bone):
    return BIPED.rest[BIPED.index(bone)]


def foot_pins(**left):
    return [
        goals.PoseGoal("foot.L", at_rest("foot.L"), pin=True, **left),
        goals.PoseGoal("foot.R", at_rest("foot.R"), pin=True),
    ]


def steps(points):
    return norm(np.diff(points, axis=0))


@pytest.mark.parametrize("pin", [False, True])
def test_line_plane_and_above_leave_the_rest_free(pin):
    target = placed((1, 2, 3), (0.3, -0.5, 0.2))
    for kind, start, end in [
        (goals.LineGoal, (1, 2, 3), (0, 0, 3)),
        (goals.PlaneGoal, (1, 2, 3), (1, 2, 0)),
        (goals.AboveGoal, (1, 2, -3), (1, 2, 0)),
        (goals.AboveGoal, (1, 2, 3), (1, 2, 3)),
    ]:
        result = solve(Problem(PROBE, [kind("tip", target, pin=pin)], probe_moving([(target @ (*start, 1))[:3]])))
        assert result.met
        assert np.allclose(result.pose.location[0, 0], (target @ (*end, 1))[:3], atol=NEAR)


@pytest.mark.parametrize("target", [(1, 0.3, -0.5), (0, -2, 0)])
def test_aim_points_the_axis_even_straight_behind(target):
    skeleton = chain(Joint())
    result = solve(Problem(skeleton, [goals.AimGoal("b0", target)]))
    assert np.allclose(result.world[0, 0, :3, 1], unit(np.array(target, float)), atol=1e-3)


def test_a_cup_stays_level_and_spins_as_the_arm_needs():
    skeleton = chain(Joint.hinge("Z"), Joint.hinge("X"), Joint.hinge("X"))
    skeleton = Skeleton([*skeleton.bones[:-1], replace(skeleton.bones[-1], joint=Joint.hinge("X"))])
    cup = goals.PoseGoal("tip", (0.7, 0.7, 0.4), free_axis="Z")
    result = solve(Problem(skeleton, [cup]))
    assert result.met
    assert np.allclose(result.world[0, -1, :3, 2], (0, 0, 1), atol=1e-3)
    assert not solve(Problem(skeleton, [replace(cup, free_axis=None)])).met


@pytest.mark.parametrize("make", [Path.poly, Path.nurbs])
def test_a_point_on_a_curve_slides_after_a_weighted_goal_round_every_corner(make):
    rail = make([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)], cyclic=True)
    turn = np.linspace(0, 2 * np.pi, 20)
    lure = np.column_stack([1.6 * np.cos(turn), 1.6 * np.sin(turn), np.full(20, 0.2)])
    held = [goals.OnCurveGoal("tip", np.eye(4), path=rail, pin=True), goals.PositionGoal("tip", lure)]
    result = solve_clip(Problem(PROBE, held, probe_moving([(0.3, 0.2, 0)])))
    dense = rail.points(np.linspace(0, 1, 8001))
    assert result.misses[0].met.all()
    assert np.allclose(result.misses[1].distance, norm(lure[:, None] - dense).min(1), atol=2e-3)


def test_a_curve_ends_at_its_ends():
    rail = goals.OnCurveGoal("tip", (0, 0, 1), path=Path.poly([(0, 0, 0), (1, 0, 0)]))
    result = solve(Problem(PROBE, [rail], probe_moving([(3, 1, 0), (0.4, 1, 0)])))
    assert np.allclose(result.pose.location[:, 0], [(1, 0, 1), (0.4, 0, 1)], atol=NEAR)


def test_a_weight_matrix_gives_the_least_squares_answer_and_the_true_miss():
    random = np.random.default_rng(0)
    (first, second), marks = (root @ root.T for root in random.normal(size=(2, 3, 3))), random.normal(size=(2, 3))
    pulls = [
        goals.MatrixGoal(goals.PositionGoal("tip", mark), w) for mark, w in zip(marks, (first, second), strict=True)
    ]
    result = solve(Problem(PROBE, pulls))
    best = np.linalg.solve(first + second, first @ marks[0] + second @ marks[1])
    assert np.allclose(result.pose.location[0, 0], best, atol=2e-3)
    assert result.misses[0].distance[0] == pytest.approx(norm(result.pose.location[0, 0] - marks[0]))


def test_directions_without_weight_are_free_even_for_a_pin():
    pin = goals.MatrixGoal(goals.PositionGoal("tip", (1, 2, 3), pin=True), (1, 0, 5))
    result = solve(Problem(PROBE, [pin]))
    assert result.met
    assert np.allclose(result.pose.location[0, 0], (1, 0, 3), atol=NEAR)


def test_any_of_passes_over_a_nearer_member_that_is_out_of_reach():
    skeleton = chain(Joint(), KNEE)
    group = goals.AnyOfGoal([goals.PositionGoal("tip", at) for at in [(0, 1.1, 0), (0.6, 0, 0.3)]], pin=True)
    for result in (solve(Problem(skeleton, [group])), solve_clip(Problem(skeleton, [group], skeleton.rest_pose(5)))):
        assert result.met
        assert np.allclose(heads(skeleton, result.pose, "tip"), (0.6, 0, 0.3), atol=NEAR)


def test_any_of_changes_member_once_where_the_nearest_flickers():
    across = np.linspace(-1, 1, 120) + 0.25 * np.sin(np.arange(120) * 2.0)
    group = goals.AnyOfGoal([goals.PositionGoal("tip", (x, 0, 0)) for x in (-1, 1)], pin=True)
    problem = Problem(PROBE, [group], probe_moving(np.outer(across, (1, 0, 0))))
    changes = [np.count_nonzero(steps(each(problem).pose.location[:, 0]) > 0.01) for each in (solve, solve_clip)]
    assert changes[0] > 5
    assert changes[1] == 1
    assert solve_clip(problem).met


def test_an_absent_member_is_never_chosen():
    near, far = (
        goals.PositionGoal("tip", (1, 0, 0), influence=[1, 0, 0]),
        goals.PositionGoal("tip", (5, 0, 0), influence=[1, 1, 0]),
    )
    result = solve(Problem(PROBE, [goals.AnyOfGoal([near, far])]))
    assert result.met
    assert np.allclose(result.pose.location[:, 0, 0], [1, 5, 0], atol=NEAR)


def test_keep_out_leaves_by_the_nearest_face_and_touches_nothing_outside():
    box = goals.KeepOutGoal("tip", placed((0, 0, 1)), points=CUBE, margin=0.1)
    source = probe_moving([(0.2, 0.7, 1.1), (3, 0, 0)])
    result = solve(Problem(PROBE, [box], source))
    assert np.allclose(result.pose.location[0, 0], (0.2, 1.1, 1.1), atol=NEAR)
    assert np.array_equal(result.pose.location[1], source.location[1])


@pytest.mark.parametrize("lured", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_path_through_a_box_goes_round_it_without_a_jump(seed, lured):
    random = np.random.default_rng(seed)
    way = unit(np.array([1.0, 0, 0]) + seed * 0.3 * random.normal(size=3))
    line = np.outer(np.linspace(-0.8, 0.8, 80), way) + 0.002 * random.normal(size=(80, 3))
    box = goals.KeepOutGoal("tip", np.eye(4), points=0.2 * CUBE, margin=0.02, pin=True)
    problem = (
        Problem(PROBE, [box, goals.PositionGoal("tip", line)]) if lured else Problem(PROBE, [box], probe_moving(line))
    )
    result = solve_clip(problem)
    track = result.pose.location[:, 0]
    assert result.misses[0].met.all()
    assert norm((np.abs(track) - 0.2).clip(0)).min() > 0.02 - NEAR
    assert steps(track).max() < 3 * steps(line).max()
    assert np.allclose(track[[0, -1]], line[[0, -1]], atol=0.01)


def test_a_hand_reaches_a_goal_behind_a_box():
    box = goals.KeepOutGoal("hand.R", (0.62, 0.2, 1.5), points=0.1 * CUBE, pin=True, chain_length=2)
    assert solve(Problem(BIPED, [box, goals.PositionGoal("hand.R", (0.4, 0.4, 1.5), chain_length=2)])).met


def test_a_flat_shape_with_a_margin_is_a_slab():
    sheet = goals.KeepOutGoal("tip", np.eye(4), points=CUBE * (1, 1, 0), margin=0.2)
    result = solve_clip(Problem(PROBE, [sheet], probe_moving([(0.1, 0.1, 0.05)] * 3)))
    assert np.allclose(result.pose.location[:, 0], (0.1, 0.1, 0.2), atol=NEAR)


@pytest.mark.parametrize("turn", np.linspace(-2.8, 2.8, 5))
def test_a_pole_swivels_the_knee_and_costs_the_foot_nothing(turn):
    skeleton, way = chain(Joint(), KNEE), np.array([np.sin(turn), 0, np.cos(turn)])
    pole = goals.PoleGoal("b1", way + np.array([0, 0.2, 0]), start="b0", end="tip")
    result = solve(Problem(skeleton, [goals.PositionGoal("tip", (0, 0.8, 0)), pole]))
    assert result.met
    assert np.allclose(heads(skeleton, result.pose, "b1"), 0.3 * way + (0, 0.4, 0), atol=1e-3)


def test_a_pole_yields_to_a_twist_limit_and_asks_nothing_of_a_straight_limb():
    skeleton = chain(Joint.ball(y=(-0.3, 0.3)), KNEE)
    pole = goals.PoleGoal("b1", (1, 0.4, 0), start="b0", end="tip")
    problem = Problem(skeleton, [goals.PositionGoal("tip", (0, 0.8, 0)), pole])
    result = solve(problem)
    assert result.misses[0].met.all()
    assert 1 < result.misses[1].angle[0] < np.pi / 2 - 0.25
    assert past_limits(problem, result.pose) < 1e-6
    assert not solve(Problem(skeleton, [pole])).turned.any()


def test_a_pole_alone_moves_nothing_above_its_limb():
    pole = goals.PoleGoal("shin.L", (-1, 1, 0.5), start="thigh.L", end="foot.L")
    assert Problem(BIPED, [], floating="hips").chain(pole) == {BIPED.index("thigh.L")}


def test_a_root_holds_before_a_pin_and_the_hips_move_about_it():
    root, far = goals.RootGoal("hand.L", at_rest("hand.L")), goals.PositionGoal("foot.R", (0, 4, 1), pin=True)
    result = solve(Problem(BIPED, [root, far], floating="hips"))
    assert np.allclose(frames_of(BIPED, result.pose, "hand.L"), at_rest("hand.L"), atol=NEAR)
    assert norm(result.pose.location[0, 0]) > 0.3
    assert [miss.met[0] for miss in result.misses] == [True, False]


def test_balance_over_a_point_and_over_a_foot_that_is_free_to_move():
    masses = Masses.from_bones(BIPED)
    centre = CentreOfMass.of(BIPED, masses)
    result = solve(
        Problem(BIPED, [*foot_pins(), goals.BalanceGoal("hips", (0.08, 0.1, 0), centre=centre)], floating="hips")
    )
    assert result.met
    assert np.allclose(masses.centre_of_mass(result.world)[0, :2], (0.08, 0.1), atol=NEAR)
    result = solve(Problem(BIPED, [goals.BalanceGoal("hips", (0, 0, 0), centre=centre, carrier="foot.L")]))
    assert np.allclose(
        masses.centre_of_mass(result.world)[0, :2], heads(BIPED, result.pose, "foot.L")[0, :2], atol=NEAR
    )


def test_the_weight_shifts_before_a_foot_lifts_and_no_earlier_than_it_must():
    masses, planted = Masses.from_bones(BIPED), (np.arange(60) < 25) | (np.arange(60) > 40)
    pins, source = foot_pins(influence=planted), BIPED.rest_pose()
    footprints = goals.Footprint.of_pins(pins, BIPED)
    support = goals.SupportGoal("hips", centre=CentreOfMass.of(BIPED, masses), footprints=footprints, shift_frames=12)
    result = solve_clip(Problem(BIPED, [*pins, support], source, "hips"), smoothness=0)
    x, y, _ = masses.centre_of_mass(result.world).T
    assert result.met
    assert np.allclose(x[~planted], 0.1, atol=NEAR)
    assert np.abs(x[:12]).max() < 0.01
    assert np.abs(np.diff(x)).max() < 0.035
    assert -NEAR < y.min() <= y.max() < 0.2


def test_a_margin_insets_the_polygon_and_no_support_asks_nothing():
    square = goals.Footprint(CUBE[None] * (1, 1, 0), np.array([True, True, False]))
    centre = CentreOfMass.of(PROBE, Masses(np.ones(1), np.zeros((1, 3)), np.zeros((1, 3, 3))))
    support = goals.SupportGoal("tip", centre=centre, footprints=[square], margin=0.25)
    result = solve(Problem(PROBE, [support], probe_moving([(3, 0.2, 1), (0.5, 0, 1), (3, 3, 1)])))
    assert np.allclose(result.pose.location[:, 0], [(0.75, 0.2, 1), (0.5, 0, 1), (3, 3, 1)], atol=NEAR)


def test_comfort_takes_the_spare_freedom_and_costs_the_goal_nothing():
    skeleton = chain(*[Joint.hinge("X")] * 4)
    comfort = skeleton.rest_pose()
    comfort.rotation[0, :4] = rotations.from_vector(np.outer([0.9, -0.8, -0.7, 1.0], (1, 0, 0)))
    problem = Problem(skeleton, [goals.PositionGoal("tip", heads(skeleton, comfort, "tip"))])
    plain, comfortable = solve(problem), solve(replace(problem, comfort=comfort))
    assert comfortable.met
    assert np.allclose(comfortable.pose.rotation, comfort.rotation, atol=5e-3)
    assert not np.allclose(plain.pose.rotation, comfort.rotation, atol=0.05)


def test_independent_parts_are_solved_apart_and_give_the_same_answers():
    left, right = (goals.PositionGoal(f"hand.{s}", (x, 0.3, 1.4), chain_length=2) for s, x in (("L", -0.4), ("R", 0.5)))
    problem = Problem(BIPED, [left, right])
    assert independent_parts(problem, problem.goals) == [[left], [right]]
    assert len(Model(problem, [left]).coordinates) == 4
    together, alone = solve(problem), solve(Problem(BIPED, [left]))
    assert np.array_equal(together.pose.rotation[:, alone.turned], alone.pose.rotation[:, alone.turned])
    leaning = goals.PositionGoal("head", (0, 0.1, 1.65))
    assert independent_parts(problem, [left, right, leaning]) == [[left, right, leaning]]


def test_a_follower_takes_every_kind_as_it_comes():
    box = goals.KeepOutGoal("tip", np.eye(4), points=CUBE, pin=True)
    follower = Follower(Problem(PROBE, [box, goals.PositionGoal("tip", (2, 0, 0))], probe_moving([(2, 0, 0)])))
    assert np.allclose(follower.follow([None, (0.5, 0.2, 0)]).pose.location[0, 0], (1, 0.2, 0), atol=1e-3)
