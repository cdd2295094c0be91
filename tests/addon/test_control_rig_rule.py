"""Which rigs are control rigs. Set Up Character and the solver must agree on it."""

import bpy
import builders
import pytest
from control_rigs import constrain

from tether_ik.scene.control_rig.constraints import read_constraints
from tether_ik.scene.control_rig.outline import is_control_rig, read_outline
from tether_ik.scene.control_rig.wiring import Wiring
from tether_ik.scene.rig.armature import read_skeleton

DEFORMING = [f"skin{index}" for index in range(5)]


def rig_with(followers, shapes=True, leaders_deform=False):
    """Five deforming bones, of which the first `followers` each copy a bone of their own."""
    bpy.ops.object.armature_add(enter_editmode=True)
    rig, leaders = bpy.context.object, [f"leader{index}" for index in range(followers)]
    rig.data.edit_bones.remove(rig.data.edit_bones[0])
    for name in DEFORMING + leaders:
        bone = rig.data.edit_bones.new(name)
        bone.tail, bone.use_deform = (0, 0, 1), name in DEFORMING or leaders_deform
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone, leader in zip(DEFORMING, leaders, strict=False):
        constrain(rig, bone, "COPY_ROTATION", leader)
        rig.pose.bones[leader].custom_shape = builders.empty("Widget") if shapes else None
    return rig


def controls(rig):
    skeleton = read_skeleton(rig)
    return {skeleton.names[bone] for bone in Wiring(rig, skeleton, read_constraints(rig), None).controls}


@pytest.mark.parametrize(("followers", "expected"), [(0, False), (1, False), (2, True), (5, True)])
def test_over_a_fifth_of_the_deforming_bones_must_follow(followers, expected):
    rig = rig_with(followers)
    assert is_control_rig(rig) == expected
    assert (read_outline(rig) is not None) == expected
    assert controls(rig).isdisjoint(DEFORMING) == expected


def test_following_a_plain_deforming_bone_makes_no_control_rig():
    assert not is_control_rig(rig_with(5, shapes=False, leaders_deform=True))
    assert is_control_rig(rig_with(5, leaders_deform=True))


def test_without_custom_shapes_no_directly_posed_bone_is_lost():
    rig = rig_with(2, shapes=False)
    assert set(read_outline(rig).parents) == {"leader0", "leader1", *DEFORMING[2:]}
    assert controls(rig) == set(rig.pose.bones.keys())
