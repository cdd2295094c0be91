"""The thesis's two long examples, measured on Blender's evaluated pose."""

import bpy
import builders
import numpy as np
import pytest

from benchmarks import physics_plays as plays
from tether_ik.jobs.physics_report import recalled
from tether_ik.scene.animation.actions import Assignment, Curves

pytestmark = pytest.mark.one_blender


def points(rig, bone, share, frames):
    world = builders.play(rig, frames)[:, rig.pose.bones.find(bone), :3]
    return world @ (0, share * rig.data.bones[bone].length, 0, 1)


def key_frames(rig, bone=""):
    curves = [curve for curve in Curves(Assignment.of(rig)).motion() if bone in curve.data_path]
    return np.unique([key.co.x for curve in curves for key in curve.keyframe_points])


def slip(rig, frames):
    """The furthest that a pinned foot is from its footprint."""
    worst = 0
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        for pin in (goal for goal in rig.tether.goals if goal.influence == 1):
            worst = max(worst, np.linalg.norm(builders.head(rig, pin.bone) - pin.target.matrix_world.translation[:]))
    return worst


def test_a_player_walks_runs_and_kicks():
    rig = plays.footballer()
    keyed, slipped = key_frames(rig), slip(rig, range(1, 88))
    poses = builders.play(rig, keyed)
    for _ in plays.walk_run_kick(rig):
        before, after = recalled(rig)["effort"]
        assert after < before
    assert builders.play(rig, key_frames(rig, "spine.006")) == pytest.approx(poses, abs=1e-5)
    kick = rig.tether.physics.demands[0].frame
    toe = points(rig, "foot.R", 0.6, [kick - 0.01, kick + 0.01])
    assert (toe[1] - toe[0]) * 24 / 0.02 == pytest.approx(plays.KICK_VELOCITY, abs=0.05)
    assert slip(rig, range(1, 88)) < 3e-3 < 0.01 < slipped
    assert not (key_frames(rig) % 1).any()
    assert len(key_frames(rig)) <= 2.5 * len(keyed)


def test_a_give_and_go_ends_in_the_basket():
    passer, wing, ball = plays.players()
    for rig in plays.give_and_go(passer, wing, ball):
        assert recalled(rig)["warnings"] == []
    path = {}
    for frame in range(1, sum(plays.SHOT) + 1):
        bpy.context.scene.frame_set(frame)
        path[frame] = np.array(ball.matrix_world.translation)
    caught = 1
    for rig, (frame, flight) in zip((passer, wing, passer), (plays.PASS, plays.RETURN, plays.SHOT), strict=True):
        held, flying = range(caught, frame + 1), range(frame, frame + flight + 1)
        assert np.array([path[each] for each in held]) == pytest.approx(points(rig, "hand.R", 1, held), abs=2e-3)
        falling = np.diff([path[each] for each in flying], 2, axis=0) * 24**2
        assert np.abs(falling - (0, 0, -9.81)).max() < 0.5
        caught = frame + flight
    assert path[caught] == pytest.approx(plays.BASKET, abs=2e-3)
    assert np.diff(points(passer, "spine", 0, [plays.PASS[0], plays.SHOT[0]])[:, 1]) < -0.4
    assert max(slip(passer, range(1, 94)), slip(wing, range(1, 62))) < 1e-4
