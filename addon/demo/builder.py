"""The demo scene: Rigify's basic human with joint limits, its feet pinned and a hand on a curve."""

from math import radians
from typing import Any, cast

import addon_utils
import bpy
from mathutils import Matrix, Vector

from ..errors import SceneError
from ..properties.types import Context, Rig
from . import mannequin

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


def build(context: Context) -> Rig:
    """Adds the figure and its goals to the scene, ready to bake, and returns the rig."""
    rig = _add_metarig(context)
    _set_limits(rig)
    _stand_at_ease(context, rig)
    mannequin.add(context, rig)
    rig.tether.floating_bone = "spine"
    rig.tether.loop = True
    context.scene.frame_start, context.scene.frame_end = 1, FRAMES

    tether: Any = bpy.ops.tether  # type: ignore[attr-defined]
    for foot in ("foot.L", "foot.R"):
        tether.add_goal(bone=foot, kind="POSE", pin=True)
    tether.add_goal(bone="hand.R", target=_add_path(context).name)
    rig.tether.goals[-1].head_tail = 1.0
    _face_the_viewports()
    return rig


def _add_metarig(context: Context) -> Rig:
    was_enabled = addon_utils.check("rigify")[1]
    if not was_enabled:
        addon_utils.enable("rigify", default_set=True)
    if not addon_utils.check("rigify")[1]:
        raise SceneError("The demo's figure comes from Rigify, which this Blender lacks. Use an official build.")
    try:
        bpy.ops.object.armature_basic_human_metarig_add()  # type: ignore[attr-defined]
    finally:
        if not was_enabled:
            addon_utils.disable("rigify", default_set=True)
    rig = cast(Rig, context.view_layer.objects.active)
    rig.name, rig.location = "Figure", (0, 0, 0)
    return rig


def _set_limits(rig: Rig) -> None:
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
    sway = cast(bpy.types.LimitLocationConstraint, rig.pose.bones["spine"].constraints.new("LIMIT_LOCATION"))
    sway.owner_space = "LOCAL"
    sway.use_min_x = sway.use_max_x = sway.use_min_z = sway.use_max_z = True
    sway.min_x, sway.max_x = sway.min_z, sway.max_z = -SWAY, SWAY


def _stand_at_ease(context: Context, rig: Rig) -> None:
    """The source pose: feet apart, the idle arm lowered."""
    for name, degrees in [("thigh.L", -7), ("foot.L", 7), ("thigh.R", 7), ("foot.R", -7), ("upper_arm.L", 35)]:
        bone = rig.pose.bones[name]
        about_head = Matrix.Translation(bone.head) @ Matrix.Rotation(radians(degrees), 4, "Y")
        bone.matrix = about_head @ Matrix.Translation(-bone.head) @ bone.matrix
        context.view_layer.update()


def _add_path(context: Context) -> bpy.types.Object:
    curve = bpy.data.curves.new("Path", "CURVE")
    curve.dimensions, curve.resolution_u, curve.bevel_depth = "3D", 24, 0.009
    curve.materials.append(mannequin.material("Path", (1.0, 0.25, 0.02)))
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
    screens: Any = bpy.data.screens
    for space in (area.spaces.active for screen in screens for area in screen.areas if area.type == "VIEW_3D"):
        view = space.region_3d
        view.view_location, view.view_distance = (0, 0, 1), 4.5
        view.view_rotation = Vector((-0.5, -1, 0.2)).to_track_quat("Z", "Y")
