import bpy
import builders
import numpy as np
import pytest

from benchmarks import physics_measures as measures
from tether_ik.jobs.make_physical import make_physical
from tether_ik.progress import run
from tether_ik.scene.animation.actions import Assignment, Curves, fingerprint
from tether_ik.scene.problem.physics import read_physics
from tether_ik.scene.rig.armature import read_skeleton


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
