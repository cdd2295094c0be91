from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import ikcore
from benchmarks import physics_measures as measures
from benchmarks import physics_scenes as scenes
from ikcore import PositionGoal, Problem
from ikcore.figure import rotations
from ikcore.figure.effectors import CentreOfMass
from ikcore.optimize.rows import cost, gradient
from ikcore.physics import METHODS, Catch, PhysicsError, Throw, Velocity, optimize_motion
from ikcore.physics.dynamics.curves import jets_of
from ikcore.physics.dynamics.setting import Setting
from ikcore.physics.spacetime.collocation import Iterate, Window
from ikcore.physics.spacetime.splines import Spline
from ikcore.physics.spacetime.terms import Goals
from ikcore.physics.spacetime.wavelets import Wavelets, with_levels
from ikcore.physics.spacetime.window import Spacetime

FLIGHT = slice(scenes.TAKE_OFF, scenes.TOUCH_DOWN + 1)
TIP = {"bone": "hand", "offset": (0, 0.15, 0)}


def arm(guess="underhand"):
    return scenes.basketball(scenes.GUESSES[guess])[:2]


def angles(pose):
    return np.unwrap(2 * np.arctan2(pose.rotation[..., 1], pose.rotation[..., 0]), axis=0)


def tip(problem, pose, frame):
    """The place and velocity of the arm's tip, from the spline through its angles on whole frames."""
    near = jets_of(angles(pose), frame + np.array([-1e-4, 0, 1e-4]), scenes.FPS)[0]
    turned = replace(problem.skeleton.rest_pose(3), rotation=rotations.from_vector(near[..., None] * (1, 0, 0)))
    points = problem.skeleton.world(turned)[:, 2, :3] @ (0, 0.15, 0, 1)
    return points[1], (points[2] - points[0]) / 2e-4 * scenes.FPS


@pytest.mark.parametrize("spin", [False, True])
def test_a_floaty_jump_becomes_ballistic(spin):
    problem, physics = scenes.floaty_jump(spin)
    found = optimize_motion(problem, physics)
    source, world = problem.skeleton.world(problem.source), found.result.world
    assert measures.parabola_miss(source[FLIGHT], physics) > 0.05
    assert measures.parabola_miss(world[FLIGHT], physics) < 5e-4
    drift, size = measures.momentum_drift(world[FLIGHT], physics)
    assert drift < (0.02 * size if spin else 0.02)
    assert size > 5 or not spin
    assert measures.pin_slip(world, problem) < 1e-4
    assert measures.limit_excess(found.result.pose, problem.skeleton) < 1e-3
    assert not found.warnings

    ground = np.diff(physics.masses.centre_of_mass(world), 2, axis=0) * scenes.FPS**2 - physics.gravity
    assert (np.linalg.norm(ground[:, :2], axis=1) <= physics.friction * ground[:, 2] + 0.2).all()


def shove(**settings):
    """One second in which the standing figure is keyed to lunge sideways."""
    skeleton = scenes.humanoid()
    shifts = 0.12 * np.sin(np.linspace(0, np.pi, 15)) ** 4
    poses = [scenes.posed(skeleton, **scenes.STANDING | {"hips": (shift, 0, -0.06)}) for shift in shifts]
    problem = Problem(
        skeleton, scenes.pins(skeleton, scenes.FEET), scenes.planted(skeleton, scenes.FEET, poses), scenes.HIPS
    )
    return problem, ikcore.physics.Physics(ikcore.Masses.from_bones(skeleton), **settings)


def test_on_ice_the_centre_of_mass_cannot_be_pushed_sideways():
    problem, physics = shove(friction=0.02)
    pushes = [
        np.diff(physics.masses.centre_of_mass(world), 2, axis=0) * scenes.FPS**2 - physics.gravity
        for world in (problem.skeleton.world(problem.source), optimize_motion(problem, physics, effort=0).result.world)
    ]
    before, after = (np.abs(push[:, 0] / push[:, 2]).max() for push in pushes)
    assert before > 0.5
    assert after < 0.03


def test_a_figure_hangs_from_a_grip_but_not_from_a_pin_that_bears_nothing():
    problem, physics = arm()
    swing = np.multiply.outer(np.cos(np.linspace(0, np.pi, 13)), [[0.1, 0, 0], [0, 0, 0], [0, 0, 0]])
    source = replace(problem.skeleton.rest_pose(13), rotation=rotations.from_vector(swing))
    hanging = Problem(problem.skeleton, [PositionGoal("upper", (0, 0, 0), pin=True)], source, "upper")
    falling = replace(physics, gravity=(0, 0, -1))
    gripping = optimize_motion(hanging, replace(falling, supports={"upper": "GRIP"}))
    assert gripping.after.free_force < 1e-3
    with pytest.raises(PhysicsError, match="Nothing bears"):
        optimize_motion(hanging, replace(falling, supports={"upper": "NONE"}))


def test_a_figure_with_nothing_to_stand_on_is_told_so():
    problem, physics = shove()
    with pytest.raises(PhysicsError, match=r"frames 7 to 21.*Pin the feet"):
        optimize_motion(replace(problem, goals=[]), replace(physics, first_frame=7))


def test_a_flight_that_is_too_long_is_named_or_refused():
    problem, physics = scenes.floaty_jump()
    assert "frames 17 to 30" in optimize_motion(problem, replace(physics, frame_rate=17), iterations=1).warnings[0]
    with pytest.raises(PhysicsError, match="frames 17 to 30"):
        optimize_motion(problem, replace(physics, frame_rate=8))


def test_a_jump_with_no_floating_bone_shows_the_force_that_it_needs():
    problem, physics = scenes.floaty_jump()
    found = optimize_motion(replace(problem, floating=None, goals=[]), physics, bones=["upper_arm.L"])
    assert min(found.before.free_force, found.after.free_force) > 0.5
    assert "no Floating Bone" in found.warnings[0]


def test_no_least_effort_is_nearest_and_has_no_jolt():
    problem, physics = scenes.floaty_jump()
    worlds = [optimize_motion(problem, physics, effort=effort).result.world for effort in (0, 0.5)]
    moves = [np.linalg.norm((world - problem.skeleton.world(problem.source))[..., :3, 3]) for world in worlds]
    assert moves == sorted(moves)
    push = np.diff(physics.masses.centre_of_mass(worlds[0])[:, 2], 2) * scenes.FPS**2 / 9.81 + 1
    assert push.max() < 4
    assert push[scenes.TAKE_OFF - 8 : scenes.TAKE_OFF - 1].min() > 0.5, "the feet bear all through the take-off"


def test_held_poses_stay():
    problem, physics = scenes.floaty_jump()
    held, found = [10, 24], optimize_motion(problem, physics, hold_poses=[10, 24])
    change = np.abs(found.result.pose.rotation - problem.source.rotation)[:, 1:]
    assert change[held].max() < 1e-3 < 0.03 < change.max()
    assert measures.parabola_miss(found.result.world[FLIGHT], physics) < 1e-3
    assert not found.warnings


def test_the_gradient_agrees_with_finite_differences():
    (problem, physics), rng = scenes.floaty_jump(), np.random.default_rng(1)
    relation = PositionGoal("hand.L", (0.1, 0, 0), relative_to="hand.R", influence=np.linspace(0, 1, 49))
    centre = CentreOfMass.of(problem.skeleton, physics.masses)
    balance = ikcore.goals.BalanceGoal(centre.bone, (0.1, 0, 0), centre=centre)
    knees = ikcore.Group({"spine.001": 1, "spine.003": 0.5})
    problem = replace(problem, goals=[*problem.goals, relation, balance], groups=[knees])
    setting = Setting(problem, replace(physics, torque_limits={"shin.L": 5}))
    demands = [Velocity(16.5, (0, 0, 2)), Catch(15, (0, 0, 1), (1, 0, 0), 2, bone="hand.R")]
    guide, bones = ikcore.Result(problem, problem.source), range(len(problem.skeleton))
    spacetime = Spacetime(setting, guide, Window(13, 33, 14), bones, 0.5, demands, held=[20])
    at = spacetime.start + rng.normal(size=len(spacetime.start)) / 5
    blocks = spacetime.rows(at, True, 2.0)
    for change in rng.normal(size=(2, len(at))) * 1e-7:
        ends = (spacetime.rows(at + sign * change, False, 2.0) for sign in (1, -1))
        for rows, ahead, behind in zip(blocks, *ends, strict=True):
            assert gradient([rows], len(at)) @ change == pytest.approx((cost([ahead]) - cost([behind])) / 2, rel=1e-4)


@pytest.mark.parametrize("guess", scenes.GUESSES)
def test_the_typed_basketball_throw_lands_as_its_first_guess_suggests(guess):
    problem, physics, expressions = scenes.basketball(scenes.GUESSES[guess])
    found = optimize_motion(problem, physics, expressions=expressions, effort=None, hold_ends=False)
    place, velocity = tip(problem, found.result.pose, scenes.RELEASE)
    assert measures.flown(place, velocity, physics.gravity, scenes.FLIGHT) == pytest.approx(scenes.BASKET, abs=1e-3)
    assert (place[2] > 0) == (guess == "overhand")
    assert angles(found.result.pose)[[0, -1]] == pytest.approx(0, abs=1e-4)
    assert not found.warnings


@pytest.mark.parametrize("method", METHODS)
def test_every_method_lowers_the_effort_and_holds_the_ends(method):
    problem, physics = arm()
    found = optimize_motion(problem, physics, method=method, functions=19, iterations=8)
    best = optimize_motion(problem, physics, functions=19)
    assert found.after.effort == pytest.approx(best.after.effort, rel=0.1)
    assert found.after.effort < 0.8 * found.before.effort
    assert angles(found.result.pose)[[0, -1]] == pytest.approx(0, abs=1e-9)


def test_the_slider_trades_closeness_for_effort():
    problem, physics = arm()
    found = [optimize_motion(problem, physics, effort=effort) for effort in (0, 0.3, 0.7, 1)]
    changes = [np.linalg.norm(angles(each.result.pose) - angles(problem.source)) for each in found]
    assert changes[0] < 1e-5
    assert changes == sorted(changes)
    assert (np.diff([each.after.effort for each in found]) < 0).all()


@pytest.mark.parametrize(("effort", "share"), [(0, 0.1), (0.5, 0.2)])
def test_a_window_turns_a_cut_between_two_clips_into_a_transition(effort, share):
    problem, physics = arm()
    cut = np.where(np.arange(49) < 24, 0.03, 0.004)[:, None] * np.arange(49)[:, None] * np.ones(3)
    source = replace(problem.source, rotation=rotations.from_vector(cut[..., None] * (1, 0, 0)))
    pose = optimize_motion(replace(problem, source=source), physics, effort=effort, window=(14, 34)).result.pose
    outside = np.r_[:14, 35:49]
    assert np.array_equal(pose.rotation[outside], source.rotation[outside])
    assert np.abs(np.diff(angles(pose), 2, axis=0)).max() < share * np.abs(np.diff(cut, 2, axis=0)).max()


def test_a_torque_limit_holds_or_is_reported():
    problem, physics = arm()
    throw = Throw(scenes.RELEASE, scenes.BASKET, scenes.FLIGHT, 0.6, **TIP)
    free = optimize_motion(problem, physics, [throw], effort=0)
    most = 0.6 * free.after.peak_torque
    limited = optimize_motion(problem, replace(physics, torque_limits={"upper": most, "fore": most}), [throw], effort=0)
    assert limited.after.peak_torque == pytest.approx(most, rel=0.01)
    assert not limited.warnings
    feeble = replace(physics, torque_limits=dict.fromkeys(problem.skeleton.names, 0.01))
    assert optimize_motion(problem, feeble, [throw], iterations=5).warnings


def test_a_catch_meets_the_ball_and_gives_way():
    problem, physics = arm()
    catch = Catch(20, (0, 0.5, -0.3), (0, -3, -2), 1.0, 0.5, **TIP)
    place, velocity = tip(problem, optimize_motion(problem, physics, [catch]).result.pose, 20)
    assert place == pytest.approx(catch.place, abs=1e-4)
    assert velocity == pytest.approx((0, -1.5, -1), abs=1e-3)


def test_a_weighted_goal_is_followed_at_any_scale_and_frame_rate():
    problem, physics = arm()
    found = []
    for scale in (1, 0.01):
        source = replace(problem.source, placement=problem.source.placement * [scale, scale, scale, 1])
        goal = PositionGoal("hand", np.multiply((0, 0.3, -0.4), scale), influence=abs(np.arange(49) - 24) < 5)
        scaled = replace(physics, gravity=np.multiply(physics.gravity, scale), frame_rate=60)
        found.append(optimize_motion(replace(problem, goals=[goal], source=source), scaled).result)
    assert found[0].misses[0].distance.max() < 2e-3
    assert found[0].pose.rotation == pytest.approx(found[1].pose.rotation, abs=1e-4)


def test_a_bone_that_does_not_inherit_rotation_and_a_light_one_are_honoured():
    problem, physics = arm()
    upper, fore, hand = problem.skeleton.bones
    finger = ikcore.Bone("finger", "hand", (0, 0.15, 0), 0.02)
    skeleton = ikcore.Skeleton([upper, fore, replace(hand, inherit_rotation=False, joint=ikcore.Joint()), finger])
    source = skeleton.rest_pose(49)
    source.rotation[:, :3] = problem.source.rotation
    masses = ikcore.Masses.from_bones(skeleton, 4).with_mass(skeleton, {"finger": 0.001})
    catch = Catch(20, (0, 0.5, -0.3), (0, 0, 0), **TIP)
    result = optimize_motion(Problem(skeleton, [], source), replace(physics, masses=masses), [catch]).result
    assert result.world[20, 3, :3, 3] == pytest.approx(catch.place, abs=1e-4)
    assert result.turned.tolist() == [True, True, True, False]


def test_a_hand_keeps_out_of_a_box_and_meets_one_of_two_marks():
    problem, physics = arm()
    tip_at = {"offset": TIP["offset"], "pin": True}
    box = ikcore.goals.KeepOutGoal(
        "hand", (0, 0.35, -0.75), points=(np.array(list(np.ndindex(2, 2, 2))) - 0.5) * (1, 0.2, 0.3), **tip_at
    )
    marks = [
        PositionGoal("hand", place, influence=np.arange(49) == 24, **tip_at) for place in ((0, 0.6, -0.1), (0, 5, 0))
    ]
    either = ikcore.goals.AnyOfGoal(marks, pin=True)
    assert not ikcore.Result(replace(problem, goals=[box]), problem.source).met
    assert optimize_motion(replace(problem, goals=[box, either]), physics).result.met


def test_stopping_keeps_what_there_is():
    problem, physics = arm()
    shares = []
    stopped = optimize_motion(problem, physics, effort=1, progress=lambda share: shares.append(share) or True)
    assert len(shares) == 1
    assert stopped.after.effort < stopped.before.effort


@pytest.mark.parametrize("method", ["GAUSS_NEWTON", "WAVELETS"])
def test_locked_levels_keep_the_broad_motion(method):
    problem, physics = arm()
    pose = optimize_motion(problem, physics, effort=0.8, locked_levels=1, method=method, iterations=4).result.pose
    change = angles(pose) - angles(problem.source)
    spline, wavelets = Spline(48, 48), Wavelets(48)
    parts = wavelets.analysis @ spline.fit(CubicSpline(np.arange(49), change, bc_type="clamped"))
    broad = wavelets.synthesis[:, wavelets.level == 0] @ parts[wavelets.level == 0]
    assert np.abs(broad).max() < 1e-3 * np.abs(change).max() > 1e-6


def test_wavelets_are_the_thesiss():
    wavelets = Wavelets(64)
    assert np.bincount(wavelets.level).tolist() == [11, 8, 16, 32]
    products = wavelets.synthesis.T @ Spline(64).gram() @ wavelets.synthesis
    assert np.abs(products[wavelets.level[:, None] != wavelets.level]).max() < 1e-11
    inner = wavelets.synthesis[:, 50]
    chui_wang = np.array([1, -124, 1677, -7904, 18482, -24264, 18482, -7904, 1677, -124, 1]) / -24264
    assert inner[inner != 0] == pytest.approx(chui_wang)
    assert np.linalg.matrix_rank(wavelets.holding_ends(0)) == 63
    assert [with_levels(spans) for spans in (3, 14, 47, 64, 100)] == [14, 14, 48, 64, 104]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": (5, 6)}, "four or more"),
        ({"hold_poses": [99]}, "frame 99 lies outside"),
        ({"effort": 2}, "from 0 to 1"),
        ({"method": "NEWTON"}, "GAUSS_NEWTON"),
        ({"locked_levels": 9}, "Lock at most 2"),
        ({"functions": 2}, "from 6"),
        ({"bones": []}, "No bone"),
        ({"demands": [Velocity(99, (0, 0, 0))]}, "outside the frames"),
        ({"demands": [Throw(9, (0, 0, 0), 0)]}, "longer flight"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(PhysicsError, match=message):
        optimize_motion(*arm(), **options)


def test_a_goals_weight_may_vary_by_frame():
    problem, physics = arm()
    weight = np.where(np.arange(problem.frames) < problem.frames // 2, 1.0, 9.0)

    def residuals(weight):
        pulled = replace(problem, goals=[PositionGoal("hand", (0, 0.3, 0), weight=weight)])
        guide = ikcore.solve_clip(pulled)
        spacetime = Spacetime(Setting(pulled, physics), guide, Window(0, len(guide.pose) - 1, 8), range(3))
        state = Iterate(spacetime, spacetime.movement(spacetime.start + 0.1), 1.0)
        return next(term for term in spacetime.terms if isinstance(term, Goals)).rows(state, False)[0].values

    ratio = np.linalg.norm(residuals(weight), axis=1) / np.linalg.norm(residuals(1.0), axis=1)
    assert ratio[[1, -2]] == pytest.approx((1, 3), rel=0.05)
