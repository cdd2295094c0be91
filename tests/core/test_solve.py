from dataclasses import replace

import numpy as np
import pytest
from figures import KNEE, biped, chain, frames_of, heads, largest_step, legal_pose, past_limits, random_skeleton, scaled

from ikcore import Axis, Group, Joint, OrientationGoal, PoseGoal, PositionGoal, Problem, Relation, solve
from ikcore.arrays import affine
from ikcore.figure import rotations

LEG = chain(Joint(), KNEE)
BIPED = biped()
FEET = [PoseGoal(foot, frames_of(BIPED, BIPED.rest_pose(), foot), pin=True) for foot in ("foot.L", "foot.R")]


def angle(result, bone, axis=0):
    index = result.problem.skeleton.index(bone)
    return result.problem.skeleton.bones[index].joint.angles(result.pose.rotation[:, index])[:, axis]


@pytest.mark.parametrize(
    "knee", [KNEE, Joint.hinge("X", -2.6, 0), Joint.hinge("Z", -0.1, 2), Joint.hinge("Z"), Joint()]
)
@pytest.mark.parametrize("shortening", [0.001, 0.2, 0.4])
def test_a_straight_chain_bends_the_allowed_way(knee, shortening):
    problem = Problem(chain(Joint(), knee), [PositionGoal("tip", (0, 1 - shortening, 0))])
    for start in (None, problem.source_pose):
        result = solve(problem, start)
        assert result.met
        assert past_limits(problem, result.pose) < 1e-9


def test_a_goal_out_of_reach_is_missed_by_the_least_possible():
    targets = np.random.default_rng(0).normal(size=(30, 3))
    targets *= (np.geomspace(1.001, 100, 30) / np.linalg.norm(targets, axis=1))[:, None]
    miss = solve(Problem(LEG, [PositionGoal("tip", targets)])).misses[0]
    assert np.allclose(miss.distance, np.linalg.norm(targets, axis=1) - 1, atol=2e-5, rtol=1e-6)
    assert not miss.met.any()


def test_cold_starts_escape_local_minima():
    joints = [Joint.hinge("YZ"[n % 2], *np.radians([-170, 170] if n % 2 == 0 else [-120, 120])) for n in range(7)]
    arm, random = chain(*joints, link=0.17), np.random.default_rng(0)
    wanted = arm.rest_pose(300)
    for number, joint in enumerate(joints):
        ends = [[(axis.low, axis.high)[side] if axis else 0 for axis in joint.turn] for side in (0, 1)]
        wanted.rotation[:, number] = joint.rotation(random.uniform(*ends, (300, 3)))
    problem = Problem(arm, [PoseGoal("b6", frames_of(arm, wanted, "b6"), offset=(0, 0, 0))])
    result = solve(problem)
    assert result.met
    assert past_limits(problem, result.pose) < 1e-9
    alone = solve(replace(problem, goals=[PoseGoal("b6", frames_of(arm, wanted, "b6")[17])]))
    assert np.allclose(alone.pose.rotation[0], result.pose.rotation[17], atol=1e-6)


def test_warm_starts_never_flip():
    arm, poses = chain(Joint.hinge("Z"), Joint.hinge("Z"), Joint.hinge("Z")), [None]
    for phase in np.linspace(0, 4 * np.pi, 120):
        result = solve(Problem(arm, [PositionGoal("tip", (np.sin(phase), np.cos(phase), 0))]), poses[-1])
        assert result.met
        poses.append(result.pose)
    assert largest_step(replace(poses[1], rotation=np.concatenate([pose.rotation for pose in poses[1:]]))) < 8


def test_a_legal_source_that_meets_its_goals_comes_back_bit_for_bit():
    random = np.random.default_rng(1)
    skeleton = random_skeleton(random)
    source = legal_pose(random, skeleton, 3)
    result = solve(Problem(skeleton, [PoseGoal("b7", frames_of(skeleton, source, "b7"))], source, "b0"))
    assert not result.turned.any()
    assert not result.slid.any()


@pytest.mark.parametrize("order", rotations.EULER_ORDERS)
@pytest.mark.parametrize("quarter", [np.pi / 2, -np.pi / 2])
def test_a_legal_source_in_gimbal_lock_stays_as_it_is(order, quarter):
    angles = np.array([{0: 4.9, 1: quarter, 2: 0.1}[order.index(axis)] for axis in "XYZ"])
    joint = Joint.euler(order, *zip(angles - 0.1, angles + 0.05, strict=True))
    skeleton = chain(joint)
    source = skeleton.rest_pose()
    source.rotation[0, 0] = joint.rotation(angles)
    assert not solve(Problem(skeleton, [PoseGoal("tip", frames_of(skeleton, source, "tip"))], source)).turned.any()


def test_limits_hold_from_a_start_outside_them_but_only_in_the_chain():
    skeleton = chain(KNEE, KNEE, KNEE)
    source = skeleton.rest_pose()
    source.rotation[0, :3] = KNEE.rotation(np.array([-0.3, 0, 0]))
    result = solve(Problem(skeleton, [PositionGoal("tip", heads(skeleton, source, "tip"), chain_length=2)], source))
    assert angle(result, "b0") == pytest.approx(-0.3)
    assert min(angle(result, "b1"), angle(result, "b2")) >= -1e-12


def test_a_locked_axis_keeps_its_animated_value():
    skeleton = chain(Joint.swing(), KNEE)
    source = skeleton.rest_pose()
    source.rotation[0, :2] = rotations.from_swing_twist(np.array([[0.1, 0.7, 0.2], [0.5, -0.3, 0.1]]))
    result = solve(Problem(skeleton, [PositionGoal("tip", (0.4, 0.4, 0.3))], source))
    assert result.met
    kept = angle(result, "b0", 1), angle(result, "b1", 1), angle(result, "b1", 2)
    assert np.ravel(kept) == pytest.approx([0.7, -0.3, 0.1])


def test_a_stiff_axis_moves_as_little_as_in_blender():
    skeleton = chain(Joint.hinge("Y"), Joint.hinge("Y", stiffness=0.5))
    result = solve(Problem(skeleton, [OrientationGoal("b1", affine(rotations.to_matrix(np.array([0.8, 0, 0.6, 0]))))]))
    assert angle(result, "b1", 1) / angle(result, "b0", 1) == pytest.approx(0.5**1.5, rel=1e-3)


def test_weights_share_a_conflict_and_a_pin_ends_it():
    near, far = PositionGoal("tip", (0.2, 0.5, 0), weight=3), PositionGoal("tip", (-0.2, 0.5, 0), name="far")
    assert heads(LEG, solve(Problem(LEG, [near, far])).pose, "tip")[0] == pytest.approx([0.1, 0.5, 0], abs=1e-4)
    result = solve(Problem(LEG, [replace(near, weight=1e9), replace(far, pin=True)]))
    assert result.misses[1].distance < 2e-5


@pytest.mark.parametrize("target", [(0.3, 1.2, 0.1), (0.5, 3, 1), (0, 0, 30), (-40, 0, 0)])
def test_pins_hold_however_far_a_weighted_goal_pulls(target):
    problem = Problem(BIPED, [*FEET, PositionGoal("hand.R", target, weight=1000)], floating="hips")
    result = solve(problem)
    assert all(miss.met.all() for miss in result.misses[:2])
    assert past_limits(problem, result.pose) < 1e-9
    assert result.misses[2].distance < max(np.linalg.norm(target) - 1.5, 1e-4)


def test_conflicting_pins_give_the_best_pose_and_are_named():
    hands = [PositionGoal(f"hand.{side}", (x, 0.5, 1), pin=True) for side, x in (("L", -2.5), ("R", 2.5))]
    result = solve(Problem(BIPED, [*hands, PositionGoal("foot.L", (0, 0.6, 0))], floating="hips"))
    assert [miss.distance[0] for miss in result.misses] == pytest.approx([1.72, 1.72, 0], abs=1e-3)
    assert '"hand.L" by 1.72 units, "hand.R" by 1.72 units' in result.warnings[0]


def test_a_goal_accounts_for_joints_that_another_goal_set_free():
    skeleton = chain(Joint(), Joint(), Joint(), Joint())
    goals = [PositionGoal("b1", (0.3, 0.4, 0)), PositionGoal("tip", (0.9, 1.4, 0.2), chain_length=2)]
    result = solve(Problem(skeleton, goals))
    assert result.met
    assert result.turned.tolist() == [True, False, True, True, False]


def test_bones_above_the_floating_bone_never_move_and_a_far_body_is_carried_not_strained():
    skeleton = chain(Joint(), Joint(), Joint(), Joint())
    goals = [
        PositionGoal(bone, np.add(heads(skeleton, skeleton.rest_pose(), bone), (30, 0, 5))) for bone in ("b2", "tip")
    ]
    result = solve(Problem(skeleton, goals, floating="b1"))
    assert result.met
    assert not result.turned[0]
    assert np.abs(result.pose.rotation[..., 1:]).max() < 0.03


def test_a_relation_between_two_bones_does_not_drift():
    problem = Problem(
        BIPED, [PoseGoal("hand.L", affine(None, np.array([-0.2, 0, 0])), relative_to="hand.R")], None, "hips"
    )
    result = solve(problem)
    assert result.met
    assert not result.turned[:3].any()
    assert not solve(replace(problem, source=result.pose)).turned.any()


def test_influence_puts_the_mark_part_of_the_way():
    target, influence = np.array([0.4, 0.3, 0.2]), np.linspace(0, 1, 5)
    result = solve(Problem(LEG, [PositionGoal("tip", target, influence=influence)]))
    assert np.allclose(heads(LEG, result.pose, "tip"), np.linspace((0, 1, 0), target, 5), atol=2e-5)
    assert result.met


def test_a_group_shares_its_turn_and_relations_hold():
    skeleton = chain(*[Joint.ball(*[(-1, 1)] * 3)] * 5, link=0.2)
    ties = {
        "groups": [Group({"b0": 1, "b1": 2})],
        "relations": [Relation.linear({("b3", "X"): 1, ("b4", "X"): -0.5}), Relation.linear({("b2", "X"): 1}, -1, 0.1)],
    }
    result = solve(Problem(skeleton, [PositionGoal("tip", (0.1, 0.5, 0.6))], **ties))
    assert result.met
    assert angle(result, "b1") == pytest.approx(2 * angle(result, "b0"))
    assert angle(result, "b4") == pytest.approx(2 * angle(result, "b3"), abs=1e-4)
    assert 0.09 < angle(result, "b2") < 0.1001


def test_a_second_range_holds_too():
    joint = replace(Joint.ball((-1, 1), Axis(), (-1, 1)), also=Joint.euler("XYZ", x=(-0.3, 0.3), y=None))
    problem = Problem(chain(joint), [PositionGoal("tip", (0.4, 0, 0.4))])
    pose = solve(problem).pose
    assert past_limits(problem, pose) < 1e-9
    assert rotations.to_euler(pose.rotation[0, 0], "XYZ")[:2] == pytest.approx([0.3, 0], abs=1e-4)


def test_comfort_uses_only_spare_freedom():
    skeleton = chain(Joint(), KNEE, Joint())
    comfort = legal_pose(np.random.default_rng(3), skeleton)
    result = solve(Problem(skeleton, [PositionGoal("tip", heads(skeleton, comfort, "tip"))], comfort=comfort))
    assert result.met
    assert np.allclose(result.world[:, :3], skeleton.world(comfort)[:, :3], atol=5e-3)
    assert solve(Problem(skeleton, [PositionGoal("tip", (0.3, 0.5, 0.1))], comfort=comfort)).met


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_are_legal_repeatable_no_worse_than_their_start_and_indifferent_to_placement(seed):
    random = np.random.default_rng(seed)
    skeleton = random_skeleton(random, inherit_flags=seed % 2)
    source = scaled(random, legal_pose(random, skeleton), evenly=seed % 4 < 2)
    near = frames_of(skeleton, replace(source, rotation=legal_pose(random, skeleton).rotation), "b4")
    far = affine(None, heads(skeleton, source, "b7") + random.normal(size=3) * 0.4)
    goals = [PoseGoal("b4", near, pin=seed % 3 > 0), PositionGoal("b7", far, offset=(0, 0.2, 0))]
    problem = Problem(skeleton, goals, source)
    result = solve(problem)
    assert past_limits(problem, result.pose) < 1e-9
    assert np.array_equal(solve(problem).pose.rotation, result.pose.rotation)

    def cost(outcome, unit=1):
        size = skeleton.size * unit
        costs = [(miss.distance[0] / size) ** 2 + (miss.angle[0] / 4) ** 2 for miss in outcome.misses]
        return costs[0] if goals[0].pin else sum(costs)

    assert cost(result) <= cost(result.measured_on(skeleton.world(source)))
    move = affine(200 * rotations.to_matrix(np.array([0.5, 0.5, -0.5, 0.5])), np.array([7.0, -3, 90]))
    moved_goals = [replace(goal, target=move @ goal.target) for goal in goals]
    moved = solve(Problem(skeleton, moved_goals, replace(source, placement=move @ source.placement)))
    assert cost(moved, 200) == pytest.approx(cost(result), rel=1e-3, abs=1e-9)
    if result.met:  # else some joints may make next to no difference, and round-off decides them
        assert np.allclose(np.linalg.inv(move) @ moved.world, result.world, atol=1e-4)


def test_a_result_gives_its_iterations_and_why_it_stopped(monkeypatch):
    arm = chain(Joint(), KNEE)
    near, far = (Problem(arm, [PositionGoal("tip", (0.2, reach, 0.1))]) for reach in (0.7, 3))
    assert (solve(Problem(arm, [])).iterations, solve(near).stop_reason) == (0, "met")
    assert solve(near).iterations > 1
    assert (solve(far).stop_reason, solve(far, seconds=0).stop_reason) == ("converged", "time limit")
    monkeypatch.setenv("TETHER_KERNELS", "off")
    for module in ("step", "quadratic"):
        monkeypatch.setattr(f"ikcore.solver.{module}.solve_qp", lambda *_, **__: None)
    assert solve(near).stop_reason == "QP failure"
    assert "could not compute" in solve(near).warnings[0]
