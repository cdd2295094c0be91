"""Scenes in which IK solvers commonly fail, measured on Blender's evaluated pose."""

import bpy
import builders
import numpy as np
import pytest
import rigging
from builders import REACHED
from mathutils import Matrix, Quaternion

pytestmark = pytest.mark.one_blender

SLACK = 1e-4  # radians


def chain(count):
    return builders.armature(
        [(f"b{i}", f"b{i - 1}" if i else None, (0, 0.3 * i, 0), (0, 0.3 * i + 0.3, 0)) for i in range(count)]
    )


def reset(rig):
    for bone in rig.pose.bones:
        bone.matrix_basis = Matrix()


def knee(rig):
    return rig.pose.bones["shin"].matrix_basis.to_euler().x


@pytest.mark.parametrize(("low", "high", "side"), [(0, 150, 1), (-150, 0, -1)])
def test_a_straight_leg_bends_the_allowed_way_every_time(low, high, side):
    poses = []
    for _ in range(2):
        rig = builders.leg()
        builders.hinge(rig.pose.bones["shin"], low, high)
        builders.add_goal(rig, "foot", builders.empty("Goal", (0, 0, 0.3)))
        rigging.solve(rig)
        assert builders.head(rig, "foot") == pytest.approx((0, 0, 0.3), abs=REACHED)
        assert knee(rig) == pytest.approx(side * 2 * np.arccos(0.8), abs=1e-3)
        poses.append(rigging.pose(rig))
    assert np.array_equal(*poses)


def test_goals_from_random_legal_poses_are_reached_within_the_limits():
    rig, random, target = chain(4), np.random.default_rng(0), builders.empty("Goal")
    lows, highs = -random.uniform(0.2, 1.5, (4, 3)), random.uniform(0.2, 1.5, (4, 3))
    for bone, low, high in zip(rig.pose.bones, lows, highs, strict=True):
        bone.rotation_mode = "XYZ"
        constraint = bone.constraints.new("LIMIT_ROTATION")
        constraint.owner_space = "LOCAL"
        for axis, *ends in zip("xyz", low, high, strict=True):
            for field, value in zip(("use_limit", "min", "max"), (True, *ends), strict=True):
                setattr(constraint, f"{field}_{axis}", value)
    builders.add_goal(rig, "b3", target, head_tail=1)
    reached = 0
    for _ in range(100):
        for bone, angles in zip(rig.pose.bones, random.uniform(lows, highs), strict=True):
            bone.rotation_euler = angles
        bpy.context.view_layer.update()
        target.location = rig.pose.bones["b3"].tail
        reset(rig)
        rigging.solve(rig)
        reached += (rig.pose.bones["b3"].tail - target.location).length < REACHED
        angles = np.array([bone.rotation_euler for bone in rig.pose.bones])
        assert np.all((lows - SLACK <= angles) & (angles <= highs + SLACK))
    assert reached >= 99


def test_a_smooth_arc_gives_no_hop_and_scrubbing_in_any_order_agrees(scene):
    rig, phases = chain(3), np.linspace(0.2, 1.6, 20)
    for bone in rig.pose.bones:
        builders.hinge(bone, -150, 150)
    arc = 0.7 * np.stack([0 * phases, np.cos(phases), np.sin(phases)], 1)
    builders.add_goal(rig, "b2", builders.moving_empty("Goal", arc), head_tail=1)

    def scrub(rows):
        angles = np.empty((len(arc), 3))
        for row in rows:
            scene.frame_set(row + 1)
            rigging.solve(rig)
            assert rig.pose.bones["b2"].tail[:] == pytest.approx(arc[row], abs=REACHED)
            angles[row] = [bone.matrix_basis.to_euler().x for bone in rig.pose.bones]
        return angles

    forwards = scrub(range(len(arc)))
    assert np.abs(np.diff(forwards, axis=0)).max() < np.radians(15)
    assert np.allclose(scrub(np.random.default_rng(0).permutation(len(arc)).tolist()), forwards, atol=1e-5)


def test_a_knee_that_starts_past_its_limit_recovers():
    rig = builders.leg()
    rig.pose.bones["shin"].rotation_quaternion = Quaternion((1, 0, 0), np.radians(-15))
    goal = builders.add_goal(rig, "foot", builders.empty("Goal", builders.head(rig, "foot")))
    rigging.solve(rig)
    assert knee(rig) == pytest.approx(np.radians(15), abs=0.01)
    assert goal.measured
    assert goal.miss < REACHED


def test_pushing_against_a_limit_through_single_precision_never_fails():
    rig, target = chain(3), builders.empty("Goal")
    for bone, reach, bend in zip(rig.pose.bones, (5, 150, 150), (5, 5, 75), strict=True):
        bone.rotation_quaternion = Quaternion((1, 0, 0), np.radians(bend))
        builders.hinge(bone, -reach, reach)
    builders.add_goal(rig, "b2", target, head_tail=1)
    for angle in np.linspace(0.5, 1.05, 500):
        target.location = (0, 0.7 * np.cos(angle), 0.7 * np.sin(angle))
        rigging.solve(rig)
        assert (rig.pose.bones["b2"].tail - target.location).length < REACHED
        assert angle < 0.6 or rig.pose.bones["b0"].matrix_basis.to_euler().x == pytest.approx(np.radians(5), abs=1e-5)
        rig.tether.baking.solve_record = ""  # the result is the next source, as a pose set by hand would be


def test_conflicting_pins_give_a_finite_pose_and_are_both_reported():
    rig = builders.biped()
    rig.tether.floating_bone = "hips"
    for side, x in (("L", 2.5), ("R", -2.5)):
        builders.add_goal(rig, f"hand.{side}", builders.empty(side, (x, 0, 1.45)), pin=True)
    rigging.solve(rig)
    assert np.isfinite(rigging.pose(rig)).all()
    for goal in rig.tether.goals:
        assert goal.missed
        assert goal.miss == pytest.approx(
            np.linalg.norm(builders.head(rig, goal.bone) - goal.target.location), abs=1e-4
        )
        assert goal.miss == pytest.approx(2.5 - 0.72, abs=0.01)


def test_an_unapplied_transform_solves_like_its_applied_twin():
    placement = Matrix.Rotation(np.pi / 2, 4, "X") @ Matrix.Scale(0.01, 4)
    poses = []
    for applied in (True, False):
        rig = builders.biped()
        if not applied:
            rig.data.transform(placement.inverted())
            rig.matrix_world = placement
        rig.tether.floating_bone = "hips"
        for side in "LR":
            bpy.ops.tether.add_pin(bone=f"foot.{side}")
        builders.add_goal(rig, "hand.L", builders.empty("Goal", (0.4, -0.6, 0.8)))
        rigging.solve(rig)
        assert builders.head(rig, "hand.L") == pytest.approx((0.4, -0.6, 0.8), abs=REACHED)
        poses.append(rigging.pose(rig)[:, :3, 3])
    assert np.allclose(*poses, atol=1e-3)


@pytest.mark.parametrize("scale", [(-1, 1, 1), (1, -1, 1), (1, 2, 1)])
def test_a_mirrored_or_stretched_leg_bends_with_its_rig(scale):
    rig, point = builders.leg(), np.array([0.1, -0.1, 0.4])
    rig.scale = scale
    builders.add_goal(rig, "foot", builders.empty("Goal", point * scale))
    rigging.solve(rig)
    assert builders.head(rig, "foot") == pytest.approx(point * scale, abs=REACHED)
    assert knee(rig) == pytest.approx(2 * np.arccos(np.linalg.norm(point - (0, 0, 1.1))), abs=1e-3)
    assert (builders.head(rig, "shin") / scale)[1] < -0.2
