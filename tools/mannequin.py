"""A wooden mannequin on Rigify's basic human, for the manual's pictures and for tests."""

from math import radians

import addon_utils
import bmesh
import bpy
from mathutils import Matrix, Vector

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

FRAMES = 96
SWAY = 0.1  # metres that the hips may shift sideways, forwards and backwards
PATH = [(-0.72, -0.30, 1.25), (-0.42, -0.2, 2.12), (0.18, -0.52, 1.55), (0.02, -0.52, 0.45), (-0.56, -0.40, 0.32)]

# Degrees from the rest pose about X, Y (the twist) and Z, on the left side. None locks the axis.
Range = tuple[float, float] | None
TRUNK: tuple[Range, ...] = ((-10, 22), (-12, 12), (-12, 12))
LIMITS: dict[str, tuple[Range, ...]] = {
    "spine": ((-10, 35), (-25, 25), (-10, 10)),
    "spine.001": TRUNK,
    "spine.002": TRUNK,
    "spine.003": TRUNK,
    "shoulder.L": ((-10, 25), None, (-15, 15)),
    "upper_arm.L": ((-40, 135), (-70, 70), (-70, 130)),
    "forearm.L": ((-10, 125), None, None),
    "hand.L": ((-20, 20), None, (-35, 35)),
    "thigh.L": ((-125, 20), (-30, 30), (-40, 25)),
    "shin.L": ((-5, 135), None, None),
    "foot.L": ((-40, 40), (-20, 20), (-20, 20)),
}
STIFFNESS = {"spine": 0.92, "spine.001": 0.92, "spine.002": 0.92, "spine.003": 0.92, "shoulder.L": 0.8, "hand.L": 0.7}


def material(name: str, colour: tuple[float, float, float]) -> bpy.types.Material:
    """A plain material that looks the same in the viewport and in a render."""
    made = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        made.use_nodes = True
    shader = next(node for node in made.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    made.diffuse_color = shader.inputs["Base Color"].default_value = (*colour, 1)
    return made


def add(context, rig) -> bpy.types.Object:
    """Adds the body as one mesh, a child of `rig` and skinned to it."""
    body = bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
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


def on_curve(context):
    """Adds the figure with its feet pinned and a hand on a curve, ready to bake, and returns the rig."""
    rig = _add_metarig(context)
    _set_limits(rig)
    _stand_at_ease(context, rig)
    add(context, rig)
    rig.tether.floating_bone = "spine"
    rig.tether.loop = True
    context.scene.frame_start, context.scene.frame_end = 1, FRAMES

    tether = bpy.ops.tether
    for foot in ("foot.L", "foot.R"):
        tether.add_goal(bone=foot, kind="POSE", pin=True)
    tether.add_goal(bone="hand.R", target=_add_path(context).name)
    rig.tether.goals[-1].head_tail = 1.0
    _face_the_viewports()
    return rig


def _add_metarig(context):
    was_enabled = addon_utils.check("rigify")[1]
    if not was_enabled:
        addon_utils.enable("rigify", default_set=True)
    try:
        bpy.ops.object.armature_basic_human_metarig_add()
    finally:
        if not was_enabled:
            addon_utils.disable("rigify", default_set=True)
    rig = context.view_layer.objects.active
    rig.name, rig.location = "Figure", (0, 0, 0)
    return rig


def _set_limits(rig) -> None:
    for bone in rig.pose.bones:
        left = bone.name.replace(".R", ".L")
        for axis, span in zip("xyz", LIMITS.get(left, ()), strict=False):
            setattr(bone, f"lock_ik_{axis}", span is None)
            if span is not None:
                low, high = span if axis == "x" or left == bone.name else (-span[1], -span[0])
                setattr(bone, f"use_ik_limit_{axis}", True)
                setattr(bone, f"ik_min_{axis}", radians(low))
                setattr(bone, f"ik_max_{axis}", radians(high))
                setattr(bone, f"ik_stiffness_{axis}", STIFFNESS.get(left, 0))
    sway = rig.pose.bones["spine"].constraints.new("LIMIT_LOCATION")
    sway.owner_space = "LOCAL"
    sway.use_min_x = sway.use_max_x = sway.use_min_z = sway.use_max_z = True
    sway.min_x, sway.max_x = sway.min_z, sway.max_z = -SWAY, SWAY


def _stand_at_ease(context, rig) -> None:
    """The source pose: feet apart, the idle arm lowered."""
    for name, degrees in [("thigh.L", -7), ("foot.L", 7), ("thigh.R", 7), ("foot.R", -7), ("upper_arm.L", 35)]:
        bone = rig.pose.bones[name]
        about_head = Matrix.Translation(bone.head) @ Matrix.Rotation(radians(degrees), 4, "Y")
        bone.matrix = about_head @ Matrix.Translation(-bone.head) @ bone.matrix
        context.view_layer.update()


def _add_path(context) -> bpy.types.Object:
    curve = bpy.data.curves.new("Path", "CURVE")
    curve.dimensions, curve.resolution_u, curve.bevel_depth = "3D", 24, 0.009
    curve.materials.append(material("Path", (1.0, 0.25, 0.02)))
    spline = curve.splines.new("BEZIER")
    spline.use_cyclic_u = True
    spline.bezier_points.add(len(PATH) - 1)
    for point, place in zip(spline.bezier_points, PATH, strict=True):
        point.co = place
        point.handle_left_type = point.handle_right_type = "AUTO"
    path = bpy.data.objects.new("Path", curve)
    context.collection.objects.link(path)
    return path


def _face_the_viewports() -> None:
    """Points every 3D view at the figure, so that the saved file opens on it."""
    screens = bpy.data.screens
    for space in (area.spaces.active for screen in screens for area in screen.areas if area.type == "VIEW_3D"):
        view = space.region_3d
        view.view_location, view.view_distance = (0, 0, 1), 4.5
        view.view_rotation = Vector((-0.5, -1, 0.2)).to_track_quat("Z", "Y")
