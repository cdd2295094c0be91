"""Bones that ride along with a hand or a foot stay with it, whatever they are called."""

import bpy
import builders
import numpy as np
import pytest
from mathutils import Matrix, Quaternion

from tether_ik.scene.io import files

FRAMES = range(6)
# Each with its parent, the bone that it follows, and its offset. The first five are laid out as in Unreal's mannequin.
RIDERS = {
    "a": ("root", "foot.L", 0),
    "b": ("root", "foot.R", 0),
    "c": ("root", "hand.R", 0),
    "d": ("c", "hand.R", 0),
    "e": ("c", "hand.L", 0),
    "prop": ("hips", "hand.L", 0.2),
}


def game_rig(path):
    rig = builders.biped()
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    for name, parent in {"root": "", "camera": "root", **{name: rider[0] for name, rider in RIDERS.items()}}.items():
        bone = bones.new(name)
        bone.tail, bone.parent = (0, 0.1, 0), bones.get(parent)
    bones["hips"].parent = bones["root"]
    bpy.ops.object.mode_set(mode="OBJECT")
    bones, scene = rig.pose.bones, bpy.context.scene
    scene.frame_start, scene.frame_end = FRAMES[0], FRAMES[-1]
    for name in ("hips", "camera"):
        builders.key(bones[name], "location", {0: (0, 0, 0), 5: (0.1, 0, 0.3)})
    for name in ("thigh.L", "shin.L", "thigh.R", "spine", "forearm.L", "forearm.R"):
        builders.key(bones[name], "rotation_quaternion", {0: (1, 0, 0, 0), 5: (0.9, 0.4, 0, 0.17)})
    for frame in FRAMES:
        scene.frame_set(frame)
        for name, (_, leader, offset) in RIDERS.items():
            bones[name].matrix = bones[leader].matrix @ Matrix.Translation((offset, 0, 0))
            bones[name].keyframe_insert("location")
            bones[name].keyframe_insert("rotation_quaternion")
            bpy.context.view_layer.update()
    if path.suffix == ".fbx":
        options = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False, "add_leaf_bones": False}
        bpy.ops.export_scene.fbx(filepath=str(path), **options)
    else:
        bpy.ops.export_scene.gltf(filepath=str(path))
    return path


def world(take):
    matrices = builders.play(take.rig, range(take.frame_start, take.frame_end + 1)).swapaxes(0, 1)
    return dict(zip(take.rig.pose.bones.keys(), matrices, strict=True))


def correct(take):
    """As a cleaning does: the hips sink, and the left leg and arm turn."""
    bones = take.rig.pose.bones
    bpy.context.scene.frame_set(take.frame_start + 2)
    bones["hips"].location.y -= 0.05
    bones["hips"].keyframe_insert("location")
    bones["thigh.L"].rotation_quaternion.rotate(Quaternion((1, 0, 0), 0.2))
    bones["thigh.L"].keyframe_insert("rotation_quaternion")
    bones["forearm.L"].rotation_quaternion.rotate(Quaternion((1, 0, 0), 0.2))
    bones["forearm.L"].keyframe_insert("rotation_quaternion")
    return world(take)


@pytest.mark.parametrize("suffix", [".fbx", ".glb"])
def test_riders_follow_and_nothing_else_does(tmp_path, suffix):
    output = tmp_path / f"out{suffix}"
    [solved] = files.rewrite_capture(game_rig(tmp_path / f"in{suffix}"), output, correct)
    [written] = files.rewrite_capture(output, tmp_path / f"again{suffix}", world)
    for name, matrices in written.items():
        expected = solved[name]
        if name in RIDERS:
            _, leader, offset = RIDERS[name]
            expected = solved[leader] @ np.array(Matrix.Translation((offset, 0, 0)))
            assert np.abs(solved[name] - expected).max() > 0.01
        np.testing.assert_allclose(matrices, expected, atol=1e-4, err_msg=name)
