"""Couplings, the plane, comfort and the choice of solver, from the operators to Blender's evaluated pose."""

import bpy
import builders
import numpy as np
import pytest
import rigging
from builders import REACHED, add_goal, empty

from tether_ik.core import ikcore


def tail_rig(count=4):
    """Bones b0, b1... of 0.5 m along Y."""
    return builders.armature(
        [(f"b{n}", f"b{n - 1}" if n else None, (0, n / 2, 0), (0, n / 2 + 0.5, 0)) for n in range(count)]
    )


def couple(rig, kind, first, *others):
    builders.activate(rig)
    bpy.ops.tether.add_coupling(kind=kind, bone=first)
    for bone in others:
        bpy.ops.tether.extend_coupling(bone=bone)
    return rig.tether.joints.couplings[-1]


def angles(rig):
    return ikcore.figure.rotations.to_swing_twist(np.array([b.matrix_basis.to_quaternion() for b in rig.pose.bones]))


def reach(rig, point):
    return add_goal(rig, rig.pose.bones[-1].name, empty("Goal", point), head_tail=1)


def bake(rig):
    rigging.bake(rig, 1, 3)


@pytest.mark.parametrize("run", [rigging.solve, bake])
def test_a_group_and_a_relation_hold(run):
    rig = tail_rig()
    couple(rig, "GROUP", "b1", "b2", "b2").members[1].factor = 2
    relation = couple(rig, "RELATION", "b0", "b3")
    relation.comparison, relation.value = "AT_MOST", -0.3
    rig.data.bones["b2"].name = "renamed"
    goal = reach(rig, (0.3, 1.4, 0.8))
    run(rig)
    found = angles(rig)
    assert not goal.missed
    assert np.allclose(found[2], 2 * found[1], atol=1e-4)
    assert found[0, 0] + found[3, 0] < -0.3 + 1e-4


@pytest.mark.parametrize("run", [rigging.solve, bake])
def test_a_polygon_stops_a_bone_until_a_corner_is_added_there(run):
    rig = tail_rig(1)
    polygon, goal = couple(rig, "POLYGON", "b0"), reach(rig, (0, 0, 0.5))
    run(rig)
    assert np.degrees(angles(rig)[0, ::2]) == pytest.approx((60, 0), abs=0.05)
    rig.pose.bones[0].rotation_quaternion = ikcore.figure.rotations.from_vector(np.array([1.8, 0, 0]))
    bpy.ops.tether.extend_coupling()
    bpy.ops.tether.trim_coupling(index=4)
    run(rig)
    assert len(polygon.corners) == 6
    assert not goal.missed


def test_a_clavicle_follows_its_arm_until_the_coupling_is_removed():
    rig = tail_rig(2)
    assert couple(rig, "SHOULDER", "b1").clavicle == "b0"
    add_goal(rig, "b1", empty("Up", (0, 0.5, 2)), "AIM", chain_length=1)
    rigging.solve(rig)
    assert angles(rig)[0, 0] == pytest.approx(0.3 * angles(rig)[1, 0], rel=0.03)
    bpy.ops.tether.remove_coupling()
    rigging.solve(rig)
    assert not angles(rig)[0].any()


@pytest.mark.parametrize("run", [rigging.solve, bake])
def test_a_cut_out_stays_in_its_plane(run):
    rig = builders.armature([("b0", None, (0, 0, 0), (0.2, 0, 0.5)), ("b1", "b0", (0.2, 0, 0.5), (0.6, 0, 0.7))])
    rig.tether.joints.planar = "Y"
    goal = reach(rig, (-0.3, 0.25, 0.5))
    run(rig)
    assert np.allclose(rig.pose.bones["b1"].tail, (-0.3, 0, 0.5), atol=1e-3)
    assert abs(rig.pose.bones["b1"].head.y) < 1e-6
    assert goal.miss == pytest.approx(0.25, abs=REACHED)


@pytest.mark.parametrize("run", [rigging.solve, bake])
def test_comfort_returns_to_the_stored_pose_where_the_goal_allows(run):
    rig = tail_rig(3)
    for bone, turn in zip(rig.pose.bones, (0.7, -0.9, 0.8), strict=True):
        bone.rotation_quaternion = ikcore.figure.rotations.from_vector(np.array([turn, 0.2, 0]))
    preferred = rigging.pose(rig)
    goal = reach(rig, rig.pose.bones["b2"].tail)
    bpy.ops.tether.store_preferred_pose()
    for bone in rig.pose.bones:
        bone.rotation_quaternion = (1, 0, 0, 0)
    run(rig)
    assert not goal.missed
    assert np.allclose(rigging.pose(rig), preferred, atol=0.02)
    bpy.ops.tether.forget_preferred_pose()
    run(rig)
    assert not np.allclose(rigging.pose(rig), preferred, atol=0.05)


@pytest.mark.parametrize("run", [rigging.solve, bake])
def test_the_chosen_solver_is_the_one_that_runs(run):
    rig, poses = tail_rig(), []
    goal = reach(rig, (0.5, 1.2, 0.8))
    for rig.tether.solver in ("sqp", "bfgs"):
        run(rig)
        poses.append(rigging.pose(rig))
        assert not goal.missed
    assert not np.allclose(*poses, atol=1e-5)


def test_a_broken_coupling_is_named_and_can_be_turned_off():
    rig = tail_rig()
    group, goal = couple(rig, "GROUP", "b1"), reach(rig, (0, 1, 1))
    group.members[0].bone = "gone"
    with pytest.raises(RuntimeError, match=r'Coupling "b1 Group".*no bone "gone"'):
        rigging.solve(rig)
    group.enabled = False
    rigging.solve(rig)
    assert not goal.missed
