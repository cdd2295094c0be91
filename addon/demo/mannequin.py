"""A wooden mannequin mesh for Rigify's basic human, so that the demo has a body."""

from typing import Any

import bmesh
import bpy
from mathutils import Matrix

from ..properties.types import Context, Rig

# Each bone's ellipsoid: its radii along the bone's X and Z in metres, and its length as a share of the bone's.
PARTS = {
    "spine": (0.15, 0.105, 1.55),
    "spine.001": (0.11, 0.085, 1.6),
    "spine.002": (0.135, 0.1, 1.45),
    "spine.003": (0.18, 0.115, 1.35),
    "spine.004": (0.04, 0.04, 2.2),
    "spine.005": (0.038, 0.038, 2.0),
    "spine.006": (0.085, 0.1, 1.25),
    "upper_arm": (0.047, 0.047, 1.05),
    "forearm": (0.039, 0.039, 1.05),
    "hand": (0.04, 0.02, 1.3),
    "thigh": (0.078, 0.082, 1.05),
    "shin": (0.055, 0.06, 1.05),
    "foot": (0.045, 0.035, 1.5),
    "toe": (0.045, 0.022, 1.7),
}
JOINT_RADII = {"upper_arm": 0.055, "forearm": 0.036, "hand": 0.026, "shin": 0.05, "foot": 0.038}


def material(name: str, colour: tuple[float, float, float]) -> bpy.types.Material:
    """A plain material that looks the same in the viewport and in a render."""
    made: Any = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        made.use_nodes = True
    shader = next(node for node in made.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    made.diffuse_color = shader.inputs["Base Color"].default_value = (*colour, 1)
    return made


def add(context: Context, rig: Rig) -> bpy.types.Object:
    """Adds the body as one mesh, a child of `rig` and skinned to it."""
    body: Any = bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
    mesh = bmesh.new()
    weights = mesh.verts.layers.deform.new()

    def add_ball(group: int, matrix: Matrix, shade: int) -> None:
        for vertex in bmesh.ops.create_icosphere(mesh, subdivisions=3, radius=1, matrix=matrix)["verts"]:
            vertex[weights][group] = 1
            for face in vertex.link_faces:
                face.smooth, face.material_index = True, shade

    for bone in rig.data.bones:
        part = bone.name.removesuffix(".L").removesuffix(".R")
        if part in PARTS:
            group = body.vertex_groups.new(name=bone.name).index
            across, deep, share = PARTS[part]
            middle = bone.matrix_local @ Matrix.Translation((0, bone.length / 2, 0))
            add_ball(group, middle @ Matrix.Diagonal((across, share * bone.length / 2, deep, 1)), 0)
            if part in JOINT_RADII:
                add_ball(group, bone.matrix_local @ Matrix.Scale(JOINT_RADII[part], 4), 1)
    mesh.to_mesh(body.data)
    mesh.free()
    body.data.materials.append(material("Wood", (0.62, 0.42, 0.22)))
    body.data.materials.append(material("Joints", (0.12, 0.07, 0.04)))
    body.parent = rig
    body.modifiers.new("Armature", "ARMATURE").object = rig
    context.collection.objects.link(body)
    return body
