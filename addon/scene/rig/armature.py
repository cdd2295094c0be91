"""Reads an armature object as an `ikcore.Skeleton`."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core import Floats, ikcore
from ...errors import SceneError
from ...properties.types import Rig, RigBone
from .limits import FREE_BALL, read_joint


def read_skeleton(rig: Rig, joints: bool = True) -> ikcore.Skeleton:
    """The rig's bones in the order of `rig.pose.bones`, and unless `joints` is off, their limits."""
    if rig.pose is None or not rig.pose.bones:
        raise SceneError(f'"{rig.name}" has no bones. Choose an armature that has some.')
    floating = rig.tether.floating_bone
    if floating and joints:
        find_bone(rig, floating, "The floating bone")
    return ikcore.Skeleton(
        _read_bone(bone, offset, read_joint(bone, bone.name == floating) if joints else FREE_BALL)
        for bone, offset in zip(rig.pose.bones, _rest_offsets(rig), strict=True)
    )


def find_bone(rig: Rig, name: str, asker: str) -> RigBone:
    """The pose bone called `name`. If there is none, the error's message begins with `asker`."""
    bone = rig.pose.bones.get(name)
    if bone is None:
        choices = ikcore.errors.suggestions(name, rig.pose.bones.keys())
        fault = f'"{rig.name}" has no bone "{name}"' if name else "no bone is chosen"
        raise SceneError(f"{asker}: {fault}. {choices}")
    return bone


def world_matrix(obj: bpy.types.Object, bone: str = "") -> np.ndarray:
    """The world matrix (4, 4) of an object, or of one of its bones, as last evaluated."""
    matrix = _as_array(obj.matrix_world)
    return matrix @ _as_array(obj.pose.bones[bone].matrix) if bone and obj.pose else matrix


def _as_array(matrix: Matrix) -> Floats:
    x, y, z, w = matrix[:]
    return np.array((x[:], y[:], z[:], w[:]))  # numpy converts tuples far faster than a Matrix


def read_matrices(bones: "bpy.types.bpy_prop_collection[Any]", name: str) -> Floats:
    """One matrix property (B, 4, 4) of all bones or pose bones, in single precision."""
    columns = np.empty((len(bones), 4, 4), np.float32)
    bones.foreach_get(name, columns.ravel())
    return columns.swapaxes(1, 2)


def without_stretch(matrices: Floats) -> Floats:
    """The rigid part of matrices (..., 4, 4): translation and rotation, with no scale or shear."""
    return ikcore.arrays.affine(ikcore.figure.rotations.rotation_part(matrices), matrices[..., :3, 3])


def _rest_offsets(rig: Rig) -> Floats:
    """Each bone's rest matrix (B, 4, 4) in its parent's rest frame."""
    bones = rig.data.bones
    rest = np.concatenate([without_stretch(read_matrices(bones, "matrix_local").astype(float)), np.eye(4)[None]])
    rows = {name: row for row, name in enumerate(bones.keys())}
    own = [rows[bone.name] for bone in rig.pose.bones]
    parents = [rows[bone.parent.name] if bone.parent else -1 for bone in rig.pose.bones]
    return np.linalg.inv(rest[parents]) @ rest[own]


def _read_bone(pose_bone: RigBone, offset: Floats, joint: ikcore.Joint) -> ikcore.Bone:
    bone, parent = pose_bone.bone, pose_bone.parent
    return ikcore.Bone(
        bone.name,
        parent=parent.name if parent else None,
        offset=offset,
        length=bone.length,
        joint=joint,
        inherit_rotation=bone.use_inherit_rotation,
        inherit_scale=bone.inherit_scale,
        local_location=bone.use_local_location,
        connected=bone.use_connect and parent is not None,
    )
