"""The skeleton that is read from a rig moves as the rig does in Blender."""

import bpy
import builders
import numpy as np
import pytest
import rigging

import ikcore
from tether_ik.errors import SceneError
from tether_ik.scene.rig.armature import read_skeleton

SCALE_MODES = ["FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY"]


def random_rig(random):
    """Each of the 48 combinations of flags on one bone of a random forest, in a random pose."""
    flags = random.permutation(np.indices((6, 2, 2, 2)).reshape(4, -1).T).tolist()
    rows = []
    for index in range(len(flags) + 2):
        head = random.normal(size=3)
        rows.append(
            (f"b{index}", f"b{random.integers(index)}" if index > 1 else None, head, head + random.normal(size=3))
        )
    rig = builders.armature(rows)
    bpy.ops.object.mode_set(mode="EDIT")
    for index, (mode, inherits, local, connected) in enumerate(flags, 2):
        bone = rig.data.edit_bones[f"b{index}"]
        bone.inherit_scale, bone.use_inherit_rotation, bone.use_local_location = SCALE_MODES[mode], inherits, local
        bone.use_connect, bone.roll = connected, random.uniform(-3, 3)
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in rig.pose.bones:
        bone.location, bone.rotation_quaternion = 0.3 * random.normal(size=3), random.normal(size=4)
        bone.scale = random.uniform(0.7, 1.4, 3)
    rig.location, rig.rotation_euler = random.normal(size=(2, 3))
    return rig


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scale", [(1, 1, 1), (0.01, 0.01, 0.01), (-1, 1, 1), (1, 2, 0.5)])
def test_forward_kinematics_match_blender(seed, scale):
    rig = random_rig(np.random.default_rng(seed))
    rig.scale = scale
    expected, skeleton = rigging.pose(rig), read_skeleton(rig)
    fields = ("location", "rotation_quaternion", "scale")
    channels = (np.array([[getattr(bone, field) for bone in rig.pose.bones]]) for field in fields)
    world = skeleton.world(ikcore.Pose(*channels, np.array([rig.matrix_world])))[0]
    assert list(skeleton.names) == rig.pose.bones.keys()
    assert np.abs(world - expected)[:, :3, 3].max() < 1e-4 * skeleton.size * max(np.abs(scale))
    assert np.abs(world - expected)[:, :3, :3].max() < 1e-4 * np.abs(expected[:, :3, :3]).max()


def test_an_armature_with_no_bones_is_named():
    with pytest.raises(SceneError, match='"Bare" has no bones'):
        read_skeleton(builders.armature([], "Bare"))


def test_a_missing_floating_bone_is_named_with_its_likes():
    rig = builders.biped()
    rig.tether.floating_bone = "hip"
    with pytest.raises(SceneError, match=r'floating bone.*no bone "hip".*"hips"'):
        read_skeleton(rig)
