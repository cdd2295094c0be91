import bpy
import builders
import numpy as np
import pytest

import ikcore
from benchmarks import physics_measures as measures
from benchmarks import physics_scenes as scenes
from benchmarks import physics_stage as stage
from tether_ik.jobs import physics as jobs
from tether_ik.jobs.physics_report import recalled
from tether_ik.progress import run
from tether_ik.scene.animation.actions import Assignment, Curves, fingerprint
from tether_ik.scene.problem.physics import read_physics
from tether_ik.scene.rig.armature import read_skeleton

pytestmark = pytest.mark.one_blender

FRAMES = range(1, 50)


def curves(obj):
    return Curves(Assignment.of(obj)).motion()


def key_frames(rig, bone):
    return sorted(
        {key.co.x for curve in curves(rig) if f'"{bone}"' in curve.data_path for key in curve.keyframe_points}
    )


def places(obj, frames):
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)
        found.append(np.array(obj.matrix_world.translation))
    return np.array(found)


def tips(rig, frames, bone="hand"):
    return builders.play(rig, frames)[:, rig.pose.bones.find(bone), :3] @ (0, rig.data.bones[bone].length, 0, 1)


def pendulum():
    """The thesis's one link, keyed at half a second each way."""
    rig = stage.armature(scenes.one_link().problem)
    bone = rig.pose.bones["upper"]
    bone.rotation_mode = "XYZ"
    builders.key(bone, "rotation_euler", {1: (0, 0, 0), 13: (np.pi / 4, 0, 0), 25: (0, 0, 0)})
    stage.demand(rig, "VELOCITY", frame=13, bone="upper", head_tail=1, velocity=(0, 32**0.5, 32**0.5))
    return rig


def arm(guess="underhand", name="Rig"):
    return stage.animated(*scenes.basketball(scenes.GUESSES[guess])[:2], name)


def test_the_one_link_throw_is_retimed_in_a_copy():
    rig = pendulum()
    rig.tether.physics.whole_frames, rig.tether.physics.keep_timing = False, 0
    builders.key(rig.pose.bones["upper"], "scale", {13: (1, 1, 1)})
    source, before = rig.animation_data.action, fingerprint(curves(rig))
    assert bpy.ops.tether.optimize_keys() == {"FINISHED"}
    frames, once = key_frames(rig, "upper"), fingerprint(curves(rig))
    assert np.diff(frames) / 24 == pytest.approx([2.00, 1.61], abs=0.02)
    assert rig.tether.physics.demands[0].frame == pytest.approx(frames[1])
    assert recalled(rig)["effort"][1] < recalled(rig)["effort"][0]

    bpy.ops.tether.optimize_keys()
    assert fingerprint(curves(rig)) == once
    assert len(bpy.data.actions) == 2
    bpy.ops.tether.back_to_source()
    assert (rig.animation_data.action, fingerprint(curves(rig))) == (source, before)
    assert rig.tether.physics.demands[0].frame == 13
    assert recalled(rig) is None


@pytest.mark.parametrize(("name", "mode"), [("jump", "QUATERNION"), ("kick", "YXZ"), ("landing", "AXIS_ANGLE")])
def test_blender_plays_the_curve_that_was_optimised(name, mode, monkeypatch):
    scene, found, optimize = scenes.KEYED[name](), [], ikcore.physics.optimize_keys_steps

    def recording(*arguments, **options):
        found.append((yield from optimize(*arguments, **options)))
        return found[0]

    monkeypatch.setattr(ikcore.physics, "optimize_keys_steps", recording)
    rig = stage.keyed(scene, mode)
    poses = builders.play(rig, scene.keys.frames + 1)
    report, skeleton = run(jobs.optimize_keys(bpy.context, rig)), read_skeleton(rig)
    frames = key_frames(rig, "spine.006")
    assert builders.play(rig, frames) == pytest.approx(poses, abs=1e-5)
    between = np.arange(1, frames[-1], 0.37)
    world = builders.play(rig, between)
    assert world == pytest.approx(skeleton.world(found[0].pose(between - 1)), abs=1e-4)
    assert max(np.ptp(world[:, skeleton.index(pin.bone), :3, 3], axis=0).max() for pin in scene.problem.goals) < 2e-3
    assert max(goal.miss for goal in report.goals) < 1e-3
    assert report.demands == [("Velocity", True)]
    assert not report.missed


def test_keys_outside_the_range_and_locked_keys_stay():
    rig = pendulum()
    builders.key(
        rig.pose.bones["upper"], "rotation_euler", {-20: (-1, 0, 0), -5: (0.4, 0, 0), 60: (-0.5, 0, 0), 80: (1, 0, 0)}
    )
    stage.demand(rig, "KEY", frame=25)
    outside = np.r_[-25:1.1:0.5, 60:85:0.5]
    before = builders.play(rig, outside)
    bpy.ops.tether.optimize_keys(frame_start=1, frame_end=60)
    assert builders.play(rig, outside) == pytest.approx(before, abs=1e-5)
    assert set(key_frames(rig, "upper")) >= {-20, -5, 1, 25, 60, 80}


def test_a_thrown_ball_follows_its_retimed_key_into_the_target():
    rig = stage.keyed(scenes.throw())
    bpy.ops.tether.optimize_keys()
    demand = rig.tether.physics.demands[0]
    assert demand.frame != 28
    assert places(demand.prop, [demand.frame + demand.flight])[0] == pytest.approx(demand.target.location, abs=1e-3)


def test_a_floaty_jump_becomes_ballistic_at_any_unit_scale(scene):
    problem, _ = scenes.floaty_jump()
    rig = stage.animated(problem)
    world = builders.empty("World")
    world.scale, scene.unit_settings.scale_length = (100, 100, 100), 0.01
    for obj in (rig, *(goal.target for goal in rig.tether.goals)):
        obj.parent = world
    assert bpy.ops.tether.optimize_motion() == {"FINISHED"}
    physics, played = read_physics(scene, rig, read_skeleton(rig)), builders.play(rig, FRAMES)
    assert physics.gravity == pytest.approx((0, 0, -981))
    assert measures.parabola_miss(played[scenes.TAKE_OFF : scenes.TOUCH_DOWN + 1], physics) < 0.05
    assert not any(goal.missed for goal in rig.tether.goals)
    assert recalled(rig)["free_force"][0] > 1 > 0.01 > recalled(rig)["free_force"][1]
    assert 100 < recalled(rig)["peak_torque"][1] < 1000


@pytest.mark.parametrize("guess", scenes.GUESSES)
def test_the_basketball_throw_from_the_panel(guess, scene):
    rig, ball = arm(guess), builders.empty("Ball")
    ball.parent = builders.empty("Court", (1, 2, 3))
    stage.demand(
        rig, "THROW", frame=25, bone="hand", head_tail=1, target=builders.empty("Basket", scenes.BASKET), prop=ball
    )
    rig.tether.physics.effort = 1
    bpy.ops.tether.optimize_motion()
    release, next_place = places(ball, [25, 26])
    velocity = (next_place - release) * 24 - np.array(scene.gravity) / 48
    assert measures.flown(release, velocity, scene.gravity, 1) == pytest.approx(scenes.BASKET, abs=1e-3)
    assert places(ball, range(1, 26)) == pytest.approx(tips(rig, range(1, 26)), abs=1e-5)
    assert np.diff(tips(rig, [24, 26]), axis=0)[0] * 12 == pytest.approx(velocity, abs=1.6), "the hand does throw it"
    assert (release[2] > 0) == (guess == "overhand")


def test_one_character_throws_and_another_catches():
    thrower, catcher, ball = arm(name="Thrower"), arm(name="Catcher"), builders.empty("Ball")
    catcher.location, catcher.rotation_euler = (0, 3, 0), (0, 0, np.pi)
    stage.demand(
        thrower, "THROW", frame=18, flight=14, bone="hand", head_tail=1, target=catcher, subtarget="hand", prop=ball
    )
    bpy.ops.tether.optimize_motion()
    flight = places(ball, range(1, 33))
    stage.demand(catcher, "CATCH", frame=32, bone="hand", head_tail=1, prop=ball)
    bpy.ops.tether.optimize_motion()
    assert places(ball, range(1, 33)) == pytest.approx(flight, abs=1e-3)
    assert places(ball, range(32, 50)) == pytest.approx(tips(catcher, range(32, 50)), abs=1e-5)
    assert recalled(catcher)["demands"] == [["Catch", True]]


@pytest.mark.parametrize("keyed", [False, True])
def test_back_to_source_takes_back_each_rigs_keys_on_the_ball(keyed):
    thrower, catcher, ball = arm(name="Thrower"), arm(name="Catcher"), builders.empty("Ball", (1, 2, 3))
    catcher.location, catcher.rotation_euler = (0, 3, 0), (0, 0, np.pi)
    if keyed:
        builders.key(ball, "location", {1: (1, 2, 3), 60: (4, 4, 4)})
    actions, before, point = set(bpy.data.actions), places(ball, FRAMES), {"bone": "hand", "head_tail": 1, "prop": ball}
    throw = stage.demand(thrower, "THROW", frame=18, flight=25, target=catcher, subtarget="hand", **point)
    bpy.ops.tether.optimize_motion()
    throw.flight = 14
    bpy.ops.tether.optimize_motion()
    assert max(key.co.x for key in curves(ball)[0].keyframe_points if key.co.x < 60) == 32, "the first flight is gone"
    thrown, cancelled = places(ball, FRAMES), jobs.optimize_motion(bpy.context, thrower)
    next(cancelled)
    cancelled.close()
    assert np.array_equal(places(ball, FRAMES), thrown)
    stage.demand(catcher, "CATCH", frame=32, **point)
    bpy.ops.tether.optimize_motion()
    builders.activate(thrower)
    bpy.ops.tether.back_to_source()
    assert places(ball, range(32, 50)) == pytest.approx(tips(catcher, range(32, 50)), abs=1e-5)
    assert np.abs(places(ball, [18]) - thrown[17]).max() > 0.5
    builders.activate(catcher)
    bpy.ops.tether.back_to_source()
    assert places(ball, FRAMES) == pytest.approx(before, abs=1e-6)
    assert set(bpy.data.actions) == actions


def test_a_key_pose_can_be_held():
    rig = arm()
    rig.tether.physics.effort, before = 1, tips(rig, [13, 37])
    stage.demand(rig, "KEY", frame=13, hold_pose=True)
    bpy.ops.tether.optimize_motion()
    held, free = np.abs(tips(rig, [13, 37]) - before).max(1)
    assert held < 1e-3 < 0.05 < free


def test_a_capture_keeps_its_motion_and_its_t_pose(data):
    bpy.ops.import_anim.bvh(filepath=str(data("mocap/cmu_09_01_run.bvh")), update_scene_fps=True)
    rig, frames = bpy.context.object, range(1, 101)
    bpy.ops.tether.set_up_character()
    with pytest.raises(RuntimeError, match="Find Contacts"):
        bpy.ops.tether.optimize_motion(frame_start=1, frame_end=100)
    bpy.ops.tether.find_contacts()
    before = builders.play(rig, frames)
    bpy.ops.tether.optimize_motion(frame_start=1, frame_end=100)
    moved = np.linalg.norm((builders.play(rig, frames) - before)[..., :3, 3], axis=2).max(1)
    assert moved[0] < 1e-4
    assert moved.max() * rig.tether.character.metres_per_unit() < 0.1


def test_oversize_work_is_refused_before_a_frame_is_read():
    rig = pendulum()
    with pytest.raises(ikcore.TetherError, match="too many"):
        next(jobs.optimize_motion(bpy.context, rig, 1, 500_000))
    throw = stage.demand(rig, "THROW", frame=13, target=builders.empty("Far"), flight=10_000_000)
    with pytest.raises(RuntimeError, match="at most 10,000"):
        bpy.ops.tether.optimize_keys()
    throw.enabled = False
    builders.key(rig.pose.bones["upper"], "rotation_euler", {500_000: (0, 0, 0)})
    with pytest.raises(ikcore.TetherError, match="span 499,999"):
        next(jobs.optimize_keys(bpy.context, rig))


def test_a_juggler_catches_his_own_throw():
    rig, ball = arm(), builders.empty("Ball")
    point = {"bone": "hand", "head_tail": 1, "prop": ball}
    stage.demand(rig, "THROW", frame=20, flight=14, target=builders.empty("Spot", (0, 0.5, -0.4)), **point)
    stage.demand(rig, "CATCH", frame=34, **point)
    bpy.ops.tether.optimize_motion()
    held = [*range(1, 21), *range(34, 50)]
    assert places(ball, held) == pytest.approx(tips(rig, held), abs=1e-3)
    assert np.diff(places(ball, range(20, 35))[:, 2], 2) * 24**2 == pytest.approx(-9.81, abs=0.2)


def test_a_window_changes_nothing_outside_and_expressions_use_scene_frames():
    rig = arm()
    outside = np.r_[-3:15.1:0.5, 16, 36, 37:55:0.5]
    before = builders.play(rig, outside)
    bpy.ops.tether.add_expression(text='at(26, tail("hand").y) == 0.2')
    bpy.ops.tether.optimize_motion(frame_start=16, frame_end=36)
    assert builders.play(rig, outside) == pytest.approx(before, abs=1e-5)
    assert tips(rig, [26])[0, 1] == pytest.approx(0.2, abs=1e-3)


def test_a_stopped_or_edited_result_is_gone_on_from_and_a_finished_one_redone():
    rig = arm()
    rig.tether.physics.effort = 1
    stopped = run(jobs.optimize_motion(bpy.context, rig, should_stop=lambda: True))
    first, again = (run(jobs.optimize_motion(bpy.context, rig)) for _ in range(2))
    assert first.effort[0] == pytest.approx(stopped.effort[1], rel=0.05)
    assert again.effort == first.effort
    curves(rig)[0].keyframe_points[20].co.y += 1e-4
    assert run(jobs.optimize_motion(bpy.context, rig)).effort[0] < first.effort[0] / 2


def test_motion_and_bake_build_on_optimised_keys():
    rig = pendulum()
    rig.tether.physics.keep_timing = 0
    bpy.ops.tether.optimize_keys()
    last = key_frames(rig, "upper")[-1]
    rig.tether.physics.effort = 0
    before = builders.play(rig, range(1, int(last)))
    assert run(jobs.optimize_motion(bpy.context, rig)).frame_end == last > 80
    builders.add_goal(rig, "upper", builders.empty("Pivot"))
    bpy.ops.tether.bake(frame_start=1, frame_end=30)
    assert builders.play(rig, range(1, int(last))) == pytest.approx(before, abs=0.02)


@pytest.mark.parametrize("job", [jobs.optimize_keys, jobs.optimize_motion])
def test_cancelling_leaves_the_scene_as_it_was(job, scene):
    rig = pendulum()
    action, before = rig.animation_data.action, fingerprint(curves(rig))
    for share in (0.02, 0.5, 0.96):
        running = job(bpy.context, rig)
        while next(running) < share:
            pass
        running.close()
        assert (list(bpy.data.actions), rig.animation_data.action, fingerprint(curves(rig))) == (
            [action],
            action,
            before,
        )
        assert (scene.frame_current, rig.tether.physics.demands[0].frame) == (1, 13)


@pytest.mark.parametrize(
    ("spoil", "operator", "message"),
    [
        (lambda rig: rig.animation_data_clear(), "optimize_keys", "fewer than two key poses"),
        (lambda rig: stage.demand(rig, "VELOCITY", frame=11), "optimize_keys", "such as frame 13"),
        (lambda rig: curves(rig)[0].modifiers.new("NOISE"), "optimize_keys", '"upper" has F-curve modifiers'),
        (lambda rig: stage.demand(rig, "THROW", frame=13, target=None), "optimize_motion", "no target"),
        (
            lambda rig: stage.demand(rig, "CATCH", frame=13, bone="upper", prop=None),
            "optimize_motion",
            "nothing to catch",
        ),
        (lambda rig: stage.demand(rig, "VELOCITY", frame=13, bone="gone"), "optimize_motion", 'no bone "gone"'),
        (lambda rig: bpy.ops.tether.add_expression(text='1 + open("x")'), "optimize_motion", "column 5"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(spoil, operator, message):
    rig = pendulum()
    spoil(rig)
    actions = list(bpy.data.actions)
    with pytest.raises(RuntimeError, match=message):
        getattr(bpy.ops.tether, operator)()
    assert list(bpy.data.actions) == actions
