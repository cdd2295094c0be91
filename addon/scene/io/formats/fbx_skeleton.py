"""The skeletons among an FBX file's nodes, and their armatures in Blender.

An armature gets the bones, axes and units that Blender's importer gives it, so that a set-up file fits both. The
importer itself is not used for this: it connects bones that move, and ignores layers, inherit modes and tangents.
"""

from dataclasses import dataclass
from typing import cast

import bpy
import numpy as np
from mathutils import Matrix

from ....core import Floats, ikcore
from ....properties.types import Context, Rig
from ...animation.actions import Assignment, Curves, writable_copy
from ...animation.keys import Keyframes
from ...rig.skin import parented_meshes, skinned_meshes
from .curves import continuous_quaternions, rotations
from .fbx_document import SCENE_ROOT
from .fbx_nodes import Node

BONE_KINDS = (b"LimbNode", b"Limb")
MIN_CHARACTER_BONES = 12
MIN_BONE_LENGTH = 0.01


@dataclass(frozen=True)
class Skeleton:
    """The nodes that make one armature.

    Attributes:
        name: The armature's name.
        base: The id of the node above its top bones, which becomes the armature object; or `SCENE_ROOT`.
        bones: Its bones, parents first.
    """

    name: str
    base: int
    bones: list[Node]


def find_skeletons(nodes: dict[int, Node]) -> list[Skeleton]:
    """Groups the bones by the node above them. Any node between two bones is a bone too."""
    leads_to_bone = {number for number, node in nodes.items() if node.kind in BONE_KINDS}
    for number, node in reversed(nodes.items()):
        if number in leads_to_bone:
            leads_to_bone.add(node.parent)
    bases = {node.parent for node in nodes.values() if node.kind in BONE_KINDS}
    tree_of: dict[int, list[Node]] = {}
    trees: dict[int, list[list[Node]]] = {}
    for number, node in nodes.items():
        if node.parent in tree_of and number in leads_to_bone:
            tree_of[number] = tree_of[node.parent]
            tree_of[number].append(node)
        elif node.kind in BONE_KINDS or (node.parent in bases - {SCENE_ROOT} and number in leads_to_bone):
            tree_of[number] = [node]
            trees.setdefault(node.parent, []).append(tree_of[number])
    skeletons = []
    for base, own in trees.items():
        # Characters with no node above them are told apart by their size. Props go with the first.
        others = [tree for tree in own if base == SCENE_ROOT and len(tree) >= MIN_CHARACTER_BONES][1:]
        name = nodes[base].name if base in nodes and nodes[base].kind in (b"Null", b"Root") else "Armature"
        skeletons.append(Skeleton(name, base, [bone for tree in own if tree not in others for bone in tree]))
        skeletons += [Skeleton(tree[0].name, base, tree) for tree in others]
    return skeletons


def armature_scale(skeleton: Skeleton, rest: dict[int, Floats]) -> float:
    """How many of the file's units make one of the armature's."""
    return abs(float(rotations.even_scale(rest[skeleton.base][:3, :3])))


def build_armature(context: Context, skeleton: Skeleton, rest: dict[int, Floats]) -> tuple[Rig, list[str]]:
    """A new armature from the nodes' world matrices at rest, and the name that each bone got. None is connected."""
    to_armature = np.linalg.inv(_rigid(rest[skeleton.base]))
    pose = {node.number: to_armature @ _rigid(rest[node.number]) for node in skeleton.bones} | {
        skeleton.base: np.eye(4)
    }
    for matrix in pose.values():
        matrix[:3, 3] /= armature_scale(skeleton, rest)
    rig = cast(Rig, bpy.data.objects.new(skeleton.name, bpy.data.armatures.new(skeleton.name)))
    context.scene.collection.objects.link(rig)
    context.view_layer.objects.active = rig
    rig.select_set(True)
    reach: dict[int, list[float]] = {}
    for node in skeleton.bones:
        reach.setdefault(node.parent, []).append(float(np.linalg.norm((pose[node.number] - pose[node.parent])[:3, 3])))
    bpy.ops.object.mode_set(mode="EDIT")
    bones: dict[int, bpy.types.EditBone] = {}
    for node in skeleton.bones:
        bone = bones[node.number] = rig.data.edit_bones.new(node.name)
        bone.parent = bones.get(node.parent)
        length = np.mean(reach.get(node.number) or (bone.parent.length if bone.parent else 1))
        bone.tail = (0, max(float(length), MIN_BONE_LENGTH), 0)
        bone.matrix = Matrix(pose[node.number].tolist())
    names = [bone.name for bone in bones.values()]
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig, names


def move_meshes(imported: Rig, rig: Rig) -> None:
    """Hands the meshes of an armature from Blender's importer to the same one from `build_armature`, and deletes it."""
    move = rig.matrix_world @ imported.matrix_world.inverted_safe()
    for mesh in (*skinned_meshes(imported), *parented_meshes(imported)):
        world = move @ mesh.matrix_world
        mesh.parent, mesh.matrix_world = rig, world
        for modifier in mesh.modifiers:
            if isinstance(modifier, bpy.types.ArmatureModifier):
                modifier.object = rig
    bpy.data.objects.remove(imported)


def key_transforms(obj: bpy.types.Object, first_frame: int, placement: Floats, bases: dict[str, Floats]) -> None:
    """Animates an object by its world matrices (F, 4, 4), and its bones by the `matrix_basis` of each name."""
    Assignment(*writable_copy(Assignment(), obj, obj.name)).apply(obj)
    curves, frames = Curves(Assignment.of(obj)), first_frame + np.arange(len(placement))
    obj.rotation_mode, obj.scale = "QUATERNION", [float(rotations.even_scale(placement[0, :3, :3]))] * 3
    owners: list[tuple[bpy.types.Object | bpy.types.PoseBone, Floats]] = [(obj, placement)]
    owners += [(cast(Rig, obj).pose.bones[name], basis) for name, basis in bases.items()]
    for owner, matrices in owners:
        for name, values in (
            ("location", matrices[:, :3, 3]),
            ("rotation_quaternion", continuous_quaternions(matrices)),
        ):
            for index, column in enumerate(values.T):
                kept = slice(None) if np.ptp(column.astype(np.float32)) else [0, -1][: len(frames)]
                curve = curves.new(owner.path_from_id(name), index, owner.name)
                Keyframes.linear(frames[kept], column[kept]).write(curve)


def _rigid(matrix: Floats) -> Floats:
    return ikcore.arrays.affine(rotations.rotation_part(matrix), matrix[:3, 3])
