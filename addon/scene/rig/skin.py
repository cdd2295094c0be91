"""Reads the meshes that a rig moves."""

from typing import cast

import bpy
import numpy as np

from ...core import Floats, Ints, ikcore
from ...properties.types import Rig

_MOST_BONES = 8  # that move one vertex; weaker ones are dropped
_Arrays = tuple[Floats, Ints, Ints, Floats]  # the fields of a `Skin`


def skinned_meshes(rig: Rig) -> list[bpy.types.Object]:
    """The mesh objects that the rig deforms. Those that are hidden from renders count only if all are."""
    meshes = [obj for obj in bpy.data.objects if obj.type == "MESH" and _is_skinned(obj, rig)]
    return [obj for obj in meshes if not obj.hide_render] or meshes


def parented_meshes(rig: Rig) -> list[bpy.types.Object]:
    """The mesh objects that are parented to one of the rig's bones: props, or the parts of a robot."""
    return [obj for obj in bpy.data.objects if obj.type == "MESH" and _is_parented(obj, rig)]


def read_skin(rig: Rig, meshes: list[bpy.types.Object] | None = None) -> ikcore.figure.skin.Skin:
    """Meshes at rest as one `Skin`, in the rig's space, with bones numbered as in `read_skeleton`.

    By default it has the `skinned_meshes`, or if there are none, the `parented_meshes`. It may be empty.
    Vertices that no bone moves are left out. Of the modifiers, only Mirror is applied.
    """
    if meshes is None:
        meshes = skinned_meshes(rig) or parented_meshes(rig)
    empty = np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros((0, _MOST_BONES), int), np.zeros((0, _MOST_BONES))
    vertices, triangles, bones, weights = _joined([empty, *(_read_mesh(obj, rig) for obj in meshes)])
    totals, used = weights.sum(1, keepdims=True), max(int(weights.any(0).sum()), 1)
    shares = weights[:, :used] / (totals + ikcore.arrays.TINY)
    return ikcore.figure.skin.Skin(vertices, triangles, bones[:, :used], shares).only(totals[:, 0] > 0)


def _is_parented(obj: bpy.types.Object, rig: Rig) -> bool:
    return bool(obj.parent == rig and obj.parent_type == "BONE" and obj.parent_bone in rig.pose.bones)


def _is_skinned(obj: bpy.types.Object, rig: Rig) -> bool:
    modified = any(isinstance(each, bpy.types.ArmatureModifier) and each.object == rig for each in obj.modifiers)
    return (modified or (obj.parent == rig and obj.parent_type == "ARMATURE")) and not _is_parented(obj, rig)


def _joined(meshes: list[_Arrays]) -> _Arrays:
    vertices, triangles, bones, weights = zip(*meshes, strict=True)
    starts = np.cumsum([0, *map(len, vertices)])
    shifted = [each + start for each, start in zip(triangles, starts, strict=False)]
    return np.concatenate(vertices), np.concatenate(shifted), np.concatenate(bones), np.concatenate(weights)


def _read_mesh(obj: bpy.types.Object, rig: Rig) -> _Arrays:
    mesh, rows = cast(bpy.types.Mesh, obj.data), {bone.name: row for row, bone in enumerate(rig.pose.bones)}
    vertices, triangles = np.empty((len(mesh.vertices), 3), np.float32), np.empty((len(mesh.loop_triangles), 3), "i")
    mesh.vertices.foreach_get("co", vertices.ravel())
    mesh.loop_triangles.foreach_get("vertices", triangles.ravel())
    to_rig = np.array(rig.matrix_world.inverted_safe() @ obj.matrix_world)
    bones, weights = np.zeros((len(vertices), _MOST_BONES), int), np.zeros((len(vertices), _MOST_BONES))
    if _is_parented(obj, rig):
        bone = rig.pose.bones[obj.parent_bone]
        to_rig = np.array(bone.bone.matrix_local @ bone.matrix.inverted_safe()) @ to_rig
        bones[:, 0], weights[:, 0] = rows[bone.name], 1
    else:
        deforming = {bone.name for bone in rig.data.bones if bone.use_deform}
        groups = {group.index: rows[group.name] for group in obj.vertex_groups if group.name in deforming}
        for index, vertex in enumerate(mesh.vertices):
            entries = sorted(((e.weight, groups[e.group]) for e in vertex.groups if e.group in groups), reverse=True)
            for column, (weight, row) in enumerate(entries[:_MOST_BONES]):
                bones[index, column], weights[index, column] = row, weight
    points, *rest = _mirrored(obj, (vertices.astype(float), triangles, bones, weights), rows)
    return cast(_Arrays, (points @ to_rig[:3, :3].T + to_rig[:3, 3], *rest))


def _mirrored(obj: bpy.types.Object, mesh: _Arrays, rows: dict[str, int]) -> _Arrays:
    """Adds the halves that Mirror modifiers make. Other modifiers hardly change the shape."""
    for modifier in obj.modifiers:
        if not isinstance(modifier, bpy.types.MirrorModifier) or not modifier.show_render:
            continue
        plane = modifier.mirror_object or obj
        to_plane = np.array(plane.matrix_world.inverted_safe() @ obj.matrix_world)
        flip = bpy.utils.flip_name if modifier.use_mirror_vertex_groups else str
        twins = np.array([rows.get(flip(name), row) for name, row in rows.items()])
        for axis in np.flatnonzero(list(modifier.use_axis)):
            mirror = np.linalg.pinv(to_plane) @ np.diag(np.where(np.arange(4) == axis, -1, 1)) @ to_plane
            vertices, triangles, bones, weights = mesh
            twin = vertices @ mirror[:3, :3].T + mirror[:3, 3], triangles[:, ::-1], twins[bones], weights
            mesh = _joined([mesh, twin])
    return mesh
