"""Capture files for the tests, and edits to make to them."""

import bpy
import builders
import numpy as np
import pytest
from mathutils import Quaternion

from tether_ik.scene.io import files

TOLERANCE = 1e-4 / 1.8  # of the figure's size


def measure(take):
    heads = builders.play(take.rig, range(take.frame_start, take.frame_end + 1))[..., :3, 3]
    bones = take.rig.pose.bones
    return {
        "name": take.name,
        "rate": take.frame_rate,
        "parents": {bone.name: bone.parent and bone.parent.name for bone in bones},
        "heads": heads[:, np.argsort(bones.keys())],
    }


def disturb(take):
    """Turns every third bone and shifts the first, through keys, as a bake would."""
    bones = list(take.rig.pose.bones)
    for frame in (take.frame_start + 1, take.frame_end):
        bpy.context.scene.frame_set(frame)
        bones[0].location.x += 0.5 * bones[0].length
        bones[0].keyframe_insert("location")
        for bone in bones[1::3]:
            bone.rotation_quaternion.rotate(Quaternion((1, 2, 3), 0.3))
            bone.keyframe_insert("rotation_quaternion")
    return measure(take)


def assert_survives(source, folder, edit):
    output = folder / f"out{source.suffix}"
    written = files.rewrite_capture(source, output, edit)
    read = files.rewrite_capture(output, folder / f"again{source.suffix}", measure)
    assert len(read) == len(written)
    for before, after in zip(written, read, strict=True):
        assert after["parents"] == before["parents"]
        assert after["rate"] == pytest.approx(before["rate"], rel=1e-5)
        assert after["heads"].shape == before["heads"].shape
        size = np.ptp(before["heads"][0], axis=0).max()
        assert np.linalg.norm(after["heads"] - before["heads"], axis=-1).max() < TOLERANCE * size
        assert source.suffix == ".bvh" or after["name"] == before["name"]
    return read


def export_biped(path, takes=1, fps=30, **options):
    """Our own animated figure, written by Blender's exporter."""
    rig = builders.biped()
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = fps, 6
    for take in range(takes):
        rig.animation_data_create().action = None
        builders.key(rig.pose.bones["hips"], "location", {1: (0, 0, 0), 6 + take: (0.1, 0, 0.3 + take)})
        builders.key(rig.pose.bones["thigh.L"], "rotation_quaternion", {1: (1, 0, 0, 0), 6 + take: (0.8, 0.6, 0, 0)})
        rig.animation_data.action.name = f"Take {take}"
        rig.animation_data.nla_tracks.new().strips.new(f"Take {take}", 1, rig.animation_data.action)
    if path.suffix == ".fbx":
        bpy.ops.export_scene.fbx(
            filepath=str(path), bake_anim_use_all_actions=False, bake_anim_use_nla_strips=takes > 1, **options
        )
    else:
        bpy.ops.export_scene.gltf(filepath=str(path), **options)
    return path
