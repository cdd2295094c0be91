"""Limits from Blender's fields and from the bone's own record hold on the solved pose."""

from math import radians

import bpy
import builders
import numpy as np
import pytest
import rigging
from builders import REACHED
from mathutils import Quaternion, Vector

from ikcore import Axis, Joint
from tether_ik.scene.rig.limits import read_joint, write_joint

MODES = ["QUATERNION", "AXIS_ANGLE", "XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"]
SLACK = 1e-4  # radians


def stick(tip):
    """One bone along Y whose tail is drawn towards `tip`."""
    rig = builders.armature([("stick", None, (0, 0, 0), (0, 1, 0))])
    builders.add_goal(rig, "stick", builders.empty("Goal", tip), head_tail=1)
    return rig, rig.pose.bones["stick"]


def limit(bone, kind, space="LOCAL", **settings):
    constraint = bone.constraints.new(kind)
    constraint.owner_space = space
    for name, value in settings.items():
        setattr(constraint, name, value)
    return constraint


def fill(record, **settings):
    for name, value in settings.items():
        setattr(record, name, value)


def turn(bone):
    return bone.matrix_basis.to_quaternion()


@pytest.mark.parametrize("mode", MODES)
def test_a_locked_twist_stays_zero_in_every_rotation_mode(mode):
    rig, bone = stick((0.64, 0.48, 0.6))
    bone.rotation_mode, bone.lock_ik_y = mode, True
    rigging.solve(rig)
    assert bone.tail[:] == pytest.approx((0.64, 0.48, 0.6), abs=REACHED)
    assert turn(bone).to_swing_twist("Y")[1] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("mode", MODES[2:])
def test_a_transform_lock_keeps_its_channel(mode):
    rig, bone = stick((0.48, 0.64, 0.6))
    bone.rotation_mode, bone.rotation_euler, bone.lock_rotation = mode, (0, 0.2, 0), (False, True, False)
    rigging.solve(rig)
    assert bone.tail[:] == pytest.approx((0.48, 0.64, 0.6), abs=REACHED)
    assert bone.rotation_euler.y == pytest.approx(0.2, abs=1e-5)


def test_a_local_limit_rotation_is_honoured():
    rig = builders.armature(builders.LEG)
    thigh = rig.pose.bones["thigh"]
    ranges = {"min_x": -0.2, "max_x": 0.2, "use_limit_x": True, "use_limit_y": True, "use_limit_z": True}
    limit(thigh, "LIMIT_ROTATION", **ranges)
    builders.add_goal(rig, "foot", builders.empty("Goal", (0, -0.7, 0.5)), head_tail=1)
    rigging.solve(rig)
    assert rig.pose.bones["foot"].tail[:] == pytest.approx((0, -0.7, 0.5), abs=REACHED)
    assert np.all(np.abs(turn(thigh).to_euler()) <= np.add((0.2, 0, 0), SLACK))
    assert not rigging.warnings(rig)


def test_limits_in_another_space_are_named_if_they_are_in_a_chain():
    rig = builders.biped()
    builders.add_goal(rig, "foot.L", builders.empty("Goal"))
    for name in ("thigh.L", "head"):
        limit(rig.pose.bones[name], "LIMIT_ROTATION", "WORLD", use_limit_x=True)
    limit(rig.pose.bones["shin.L"], "LIMIT_ROTATION", "POSE", enabled=False)
    (warning,) = rigging.warnings(rig)
    assert 'Constraint "Limit Rotation" of bone "thigh.L" is not in Local Space' in warning


@pytest.mark.parametrize("tip", [(0, 0, 1), (-1, 0, 0), (-1, 0.2, 1), (1, 0.2, -1)])
def test_ik_ranges_and_a_limit_rotation_both_hold(tip):
    rig, bone = stick(tip)
    fill(bone, use_ik_limit_z=True, ik_min_z=-0.3, ik_max_z=0.3)
    limit(bone, "LIMIT_ROTATION", use_limit_x=True, min_x=-0.5, max_x=0.5, euler_order="ZXY")
    rigging.solve(rig)
    swing, bend = 2 * np.arcsin(abs(turn(bone).to_swing_twist("Y")[0].z)), abs(turn(bone).to_euler("ZXY").x)
    assert swing <= 0.3 + SLACK
    assert bend <= 0.5 + SLACK
    assert turn(bone).angle > 0.29


def test_the_record_supersedes_blender_and_may_exclude_the_rest_pose():
    rig, bone = stick((0, 1, 0))
    bone.lock_ik_x = True
    fill(bone.tether, joint="HINGE", use_limit=[True] * 3, angle_min=[0.4] * 3, angle_max=[1] * 3)
    rigging.solve(rig)
    assert turn(bone).to_euler()[:] == pytest.approx((0.4, 0, 0), abs=SLACK)


def test_a_hinge_turns_about_its_slanted_axis():
    wanted = Quaternion((1, 0.5, -2), 0.8)
    rig, bone = stick(wanted @ Vector((0, 1, 0)))
    fill(bone.tether, joint="HINGE", hinge_axis=(1, 0.5, -2))
    rigging.solve(rig)
    assert turn(bone)[:] == pytest.approx(wanted[:], abs=SLACK)


def test_a_bone_slides_within_its_range():
    rig, bone = stick((0, 3, 0))
    fill(bone.tether, slide=(False, True, False), use_slide_limit=(False, True, False), slide_max=(0, 0.5, 0))
    rigging.solve(rig)
    assert bone.location[:] == pytest.approx((0, 0.5, 0), abs=REACHED)


def test_the_floating_bone_obeys_its_locks_and_limit_location():
    rig = rigging.probe()
    bone = rig.pose.bones["tip"]
    bone.lock_location = (True, False, False)
    limit(bone, "LIMIT_LOCATION", use_max_z=True, max_z=0.25)
    builders.add_goal(rig, "tip", builders.empty("Goal", (1, 1, 1)))
    rigging.solve(rig)
    assert bone.location[:] == pytest.approx((0, 1, 0.25), abs=REACHED)


def test_a_bone_that_is_left_out_keeps_its_pose():
    rig = builders.biped()
    rig.pose.bones["spine"].tether.leave_out = True
    builders.add_goal(rig, "hand.L", builders.empty("Goal", (0.6, -0.5, 1.2)))
    rigging.solve(rig)
    assert builders.head(rig, "hand.L") == pytest.approx((0.6, -0.5, 1.2), abs=REACHED)
    assert turn(rig.pose.bones["spine"]).angle == 0


def test_a_stiff_joint_does_less_of_the_work():
    rig = builders.armature([("a", None, (0, 0, 0), (0, 1, 0)), ("b", "a", (0, 0, 0), (0, 1, 0))])
    rig.pose.bones["a"].ik_stiffness_x = 0.5
    builders.add_goal(rig, "b", builders.empty("Goal", (0, 0.96, 0.28)), head_tail=1)
    rigging.solve(rig)
    stiff, free = (turn(bone).angle for bone in rig.pose.bones)
    assert stiff / free == pytest.approx(0.5**1.5, rel=0.1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rig, bone: setattr(rig.tether, "floating_bone", "shin"), "can't float: it is connected.*untick"),
        (lambda rig, bone: fill(bone.tether, slide=[True] * 3), "can't slide: it is connected.*untick"),
        (lambda rig, bone: fill(bone.tether, joint="HINGE", hinge_axis=(0, 0, 0)), "has no axis"),
        (lambda rig, bone: fill(bone.tether, joint="EULER", use_limit=[True] * 3, angle_min=[4] * 3), "minimum"),
    ],
)
def test_impossible_joints_are_named(spoil, message):
    rig = builders.leg()
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones["shin"].use_connect = True
    bpy.ops.object.mode_set(mode="OBJECT")
    builders.add_goal(rig, "foot", builders.empty("Goal"))
    spoil(rig, rig.pose.bones["shin"])
    with pytest.raises(RuntimeError, match=f'"shin".*{message}'):
        rigging.solve(rig)


@pytest.mark.parametrize(
    "joint",
    [
        Joint(),
        Joint.fixed(),
        Joint.hinge((1, 2, 3), radians(100), radians(200), 0.5),
        Joint.slider("Y", -0.25, 0.5, 0.5),
        Joint((Axis(-1, 0.5), None, Axis(0.25, 1)), order="ZXY", axes=(0.8, 0, 0.6, 0), neutral=(0.6, 0.8, 0, 0)),
    ],
)
def test_a_written_joint_is_read_back(joint):
    bone = builders.leg().pose.bones["shin"]
    write_joint(bone, joint)
    read, angles = read_joint(bone), np.array([0.3 * (axis is not None) for axis in joint.turn])
    assert abs(read.rotation(angles) @ joint.rotation(angles)) == pytest.approx(1)
    for ours, theirs in zip(read.turn + read.slide, joint.turn + joint.slide, strict=True):
        assert ours == theirs or vars(ours) == pytest.approx(vars(theirs))
