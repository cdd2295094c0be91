import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest

from benchmarks import physics_measures as measures
from ikcore import Masses
from tether_ik.jobs.check import Judge, sample_rig
from tether_ik.jobs.findings import stored_findings
from tether_ik.jobs.make_physical import make_physical
from tether_ik.jobs.physics_trace import trace_of
from tether_ik.progress import run
from tether_ik.scene.animation.actions import Assignment, Curves, fingerprint
from tether_ik.scene.problem.physics import read_physics
from tether_ik.scene.rig.armature import read_skeleton
from tether_ik.scene.viewport import goal_status


def curves(rig):
    return Curves(Assignment.of(rig)).motion()


def hop(landing):
    """A stiff figure that is lifted by 40 cm from frame 12 to `landing`."""
    rig = builders.biped()
    heights = {1: 0, 12: 0, (12 + landing) // 2: 0.4, landing: 0, landing + 12: 0}
    hips = rig.pose.bones["hips"]
    up = np.array(hips.bone.matrix_local)[2, :3]
    builders.key(hips, "location", {frame: tuple(height * up) for frame, height in heights.items()})
    builders.key(rig.pose.bones["head"], "scale", {1: (1, 1, 1), landing + 12: (1, 1, 1)})
    return rig


def test_a_slow_hop_is_retimed_on_request_and_taken_back(scene):
    rig = hop(40)
    source, before = rig.animation_data.action, fingerprint(curves(rig))
    rig.tether.physics.retime_flights = True
    report = run(make_physical(bpy.context, rig))
    assert "now lands on frame" in " ".join(report.warnings)
    world, physics = builders.play(rig, range(1, 53)), read_physics(scene, rig, read_skeleton(rig))
    levels = physics.masses.centre_of_mass(world)[:, 2]
    top = levels.argmax()
    assert measures.parabola_miss(world[top - 5 : top + 6], physics) < 0.004
    assert levels[top] - levels[0] == pytest.approx(0.4, abs=0.12)
    assert all(key.co.x % 1 == 0 for curve in curves(rig) for key in curve.keyframe_points)
    assert all(len(curve.keyframe_points) == 2 for curve in curves(rig) if '"head"' in curve.data_path)
    bpy.ops.tether.back_to_source()
    assert (rig.animation_data.action, fingerprint(curves(rig))) == (source, before)


def impossible(rig):
    return [each for each in stored_findings(rig).findings if each.kind == "IMPOSSIBLE"]


def test_impossible_frames_are_found_and_traced_until_they_are_made_physical(scene):
    rig = hop(22)
    rig.tether.physics.show_physics = True
    bpy.ops.tether.check()
    (finding,), trace = impossible(rig), trace_of(rig)
    assert 10 <= finding.frame_start < 17 < finding.frame_end <= 24
    assert "body weights" in finding.message
    assert trace.first + np.flatnonzero(trace.dynamics.impossible)[[0, -1]] == pytest.approx(
        [finding.frame_start, finding.frame_end]
    )
    assert (trace.dynamics.touching[trace.row(5)].all(), trace.dynamics.touching[trace.row(17)].any()) == (True, False)

    bpy.ops.tether.make_physical()

    scene.frame_set(17)
    centre = goal_status.weighed(rig)[2].centre_of_mass(goal_status.bone_matrices(rig))
    assert not impossible(rig)
    assert not trace_of(rig).dynamics.impossible.any()
    assert (trace.is_stale(17, centre), trace_of(rig).is_stale(17, centre)) == (True, False)
    assert max(len(curve.keyframe_points) for curve in curves(rig)) < 24
    made = fingerprint(curves(rig))
    bpy.ops.tether.make_physical()
    assert fingerprint(curves(rig)) == made


def test_nothing_is_impossible_without_gravity_and_nothing_can_be_made_physical(scene):
    rig = hop(22)
    source, scene.use_gravity = rig.animation_data.action, False
    bpy.ops.tether.check()
    assert not impossible(rig)
    with pytest.raises(RuntimeError, match="Gravity"):
        bpy.ops.tether.make_physical()
    assert rig.animation_data.action == source


@pytest.mark.parametrize("show", [False, True])
def test_masses_that_a_job_has_weighed_do_not_change_what_is_impossible(scene, show):
    rig, frames = builders.biped(), np.arange(1, 11)
    rig.tether.physics.show_physics = show
    skeleton, played = run(sample_rig(bpy.context, rig, frames))
    judge, count = Judge(scene, rig, skeleton, played.pose), len(skeleton)
    judge.masses = Masses(
        np.eye(count)[skeleton.index("hips")], np.tile((1.0, 0.0, 0.0), (count, 1)), np.zeros((count, 3, 3))
    )
    assert not [each for each in judge.findings(frames, *played) if each.kind == "IMPOSSIBLE"]
    assert not (show and trace_of(rig).dynamics.impossible.any())
    rig.pose.bones["head"].tether.mass.use_own = True
    assert [each for each in judge.findings(frames, *played) if each.kind == "IMPOSSIBLE"]


@pytest.mark.parametrize(
    ("name", "last"), [("wild/ozz_locomotions.fbx", 25), ("mocap/rokoko_mixamo_names_dance.bvh", 500)]
)
def test_a_capture_with_thinned_keys_or_doubtful_hops_moves_little(data, name, last):
    rig, frames = characters.load(data(name)), range(1, last + 1)
    before = builders.play(rig, frames)
    bpy.ops.tether.make_physical(frame_start=1, frame_end=last)
    moved = np.linalg.norm((builders.play(rig, frames) - before)[..., :3, 3], axis=-1).max()
    assert moved * rig.tether.character.metres_per_unit() < 0.06


def test_a_range_joins_the_frames_outside_it():
    rig, frames = hop(26), range(1, 39)
    before = builders.play(rig, frames)
    bpy.ops.tether.make_physical(frame_start=5, frame_end=33)
    moved = np.linalg.norm((builders.play(rig, frames) - before)[..., :3, 3], axis=-1).max(1)
    assert moved[[*range(4), *range(33, 38)]].max() < 1e-5
    assert moved[[4, 32]].max() < 0.015 < 0.05 < moved.max()


def test_a_control_rig_jumps_by_its_controls():
    rig, frames = control_rigs.rigify(), range(1, 31)
    lifted = {1: 0, 9: 0, 15: 0.45, 21: 0, 30: 0}
    for name in ("torso", "foot_ik.L", "foot_ik.R", "hand_ik.L", "hand_ik.R"):
        up, heights = np.array(rig.data.bones[name].matrix_local)[2, :3], lifted
        if "foot" not in name:
            heights = lifted | {1: -0.1, 5: -0.2, 25: -0.2, 30: -0.1}
        builders.key(rig.pose.bones[name], "location", {frame: tuple(up * z) for frame, z in heights.items()})
    physics, switches = read_physics(bpy.context.scene, rig, read_skeleton(rig)), control_rigs.settings(rig)
    assert measures.parabola_miss(builders.play(rig, frames)[8:21], physics) > 0.05
    report = run(make_physical(bpy.context, rig))
    world = builders.play(rig, frames)
    assert measures.parabola_miss(world[8:21], physics) < 0.006
    assert np.ptp(world[:9, rig.pose.bones.find("DEF-toe.L"), :3, 3], axis=0).max() < 0.008
    assert not report.missed
    assert not any(curve.data_path.split('"')[1][:4] in ("DEF-", "MCH-", "ORG-") for curve in curves(rig))
    assert control_rigs.settings(rig) == switches
