"""Reads a rig's masses: estimated from its skin or its bones, with the user's own values on top."""

from contextlib import suppress
from typing import Any, cast

import bpy
import numpy as np

from ...core import Floats, Ints, ikcore
from ...properties.types import Rig


def read_masses(rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.Masses:
    """The masses of the bones of `skeleton`, which is `read_skeleton(rig)`.

    Measuring a skin takes some tenths of a second: keep the result rather than calling this at every redraw.
    """
    own = {bone.name: bone.tether.mass.own for bone in rig.pose.bones if bone.tether.mass.use_own}
    masses = _estimate(rig, skeleton).with_mass(skeleton, own)
    masses.check(skeleton)
    return masses


def skins(rig: Rig) -> list[Any]:
    """The mesh objects that `rig` deforms, or that are parented to one of its bones, as a robot's parts are."""
    return [obj for obj in bpy.data.objects if obj.type == "MESH" and (_is_part(obj, rig) or _is_skin(obj, rig))]


def _is_part(obj: bpy.types.Object, rig: Rig) -> bool:
    return bool(obj.parent == rig and obj.parent_type == "BONE" and obj.parent_bone in rig.pose.bones)


def _is_skin(obj: bpy.types.Object, rig: Rig) -> bool:
    modified = any(isinstance(each, bpy.types.ArmatureModifier) and each.object == rig for each in obj.modifiers)
    return modified or (obj.parent == rig and obj.parent_type == "ARMATURE")


def _estimate(rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.Masses:
    settings = rig.tether.masses
    deforming = [bone.name for bone in rig.data.bones if bone.use_deform] or None
    by_bones = ikcore.Masses.from_bones(skeleton, settings.total, deforming, rig.tether.floating_bone or None)
    meshes = [_read_mesh(obj, rig, skeleton) for obj in skins(rig)] if settings.source == "AUTO" else []
    if meshes:
        vertices, triangles, weights = zip(*meshes, strict=True)
        starts = np.cumsum([0, *map(len, vertices)])
        joined = np.concatenate([part + start for part, start in zip(triangles, starts, strict=False)])
        with suppress(ikcore.SkeletonError):  # a flat skin has no volume
            by_skin = ikcore.Masses.from_mesh(skeleton, np.vstack(vertices), joined, np.vstack(weights), settings.total)
            if by_bones.mass[by_skin.mass > 0].sum() > settings.total / 2:  # else the meshes are only accessories
                return by_skin
    return by_bones


def _read_mesh(obj: bpy.types.Object, rig: Rig, skeleton: ikcore.Skeleton) -> tuple[Floats, Ints, Floats]:
    """Vertices at rest in the rig's space, triangles, and each vertex's weight for each bone."""
    mesh = cast(bpy.types.Mesh, obj.data)
    vertices, triangles = np.empty((len(mesh.vertices), 3), np.float32), np.empty((len(mesh.loop_triangles), 3), "i")
    mesh.vertices.foreach_get("co", vertices.ravel())
    mesh.loop_triangles.foreach_get("vertices", triangles.ravel())
    to_rig = np.array(rig.matrix_world.inverted_safe() @ obj.matrix_world)
    weights = np.zeros((len(vertices), len(skeleton)), np.float32)
    if _is_part(obj, rig):
        bone = rig.pose.bones[obj.parent_bone]
        to_rig = np.array(bone.bone.matrix_local @ bone.matrix.inverted_safe()) @ to_rig
        weights[:, skeleton.index(bone.name)] = 1
    else:
        deforming = {bone.name for bone in rig.data.bones if bone.use_deform}
        bones = {group.index: skeleton.index(group.name) for group in obj.vertex_groups if group.name in deforming}
        for vertex in mesh.vertices:
            for entry in vertex.groups:
                if entry.group in bones:
                    weights[vertex.index, bones[entry.group]] = entry.weight
    points, faces, shares = _mirrored(obj, vertices.astype(float), triangles, weights, skeleton)
    return points @ to_rig[:3, :3].T + to_rig[:3, 3], faces, shares


def _mirrored(
    obj: bpy.types.Object, vertices: Floats, triangles: Ints, weights: Floats, skeleton: ikcore.Skeleton
) -> tuple[Floats, Ints, Floats]:
    """Adds the halves that Mirror modifiers make. Other modifiers hardly change the volume."""
    for modifier in obj.modifiers:
        if not isinstance(modifier, bpy.types.MirrorModifier) or not modifier.show_render:
            continue
        plane = modifier.mirror_object or obj
        to_plane = np.array(plane.matrix_world.inverted_safe() @ obj.matrix_world)
        flipped = [bpy.utils.flip_name(name) if modifier.use_mirror_vertex_groups else name for name in skeleton.names]
        twins = [skeleton.index(name) if name in skeleton.names else bone for bone, name in enumerate(flipped)]
        for axis in np.flatnonzero(list(modifier.use_axis)):
            mirror = np.linalg.pinv(to_plane) @ np.diag(np.where(np.arange(4) == axis, -1, 1)) @ to_plane
            triangles = np.concatenate([triangles, triangles[:, ::-1] + len(vertices)])
            vertices = np.concatenate([vertices, vertices @ mirror[:3, :3].T + mirror[:3, 3]])
            weights = np.concatenate([weights, weights[:, twins]])
    return vertices, triangles, weights
