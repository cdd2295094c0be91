"""The Shapes panel, and the overlay of a character's capsules, soles and line of sight."""

from typing import cast

import bpy
import numpy as np
from bpy.types import UILayout

from ..properties.surface import TetherCapsule, TetherSole, TetherSurface
from ..properties.types import Context, Rig
from .canvas import Canvas
from .character import CharacterPanel, draw_bones
from .main import RowList, draw_fields
from .overlay import CHAIN, MET, RANGE, shown_rig

RIM_POINTS = 16  # on each half of a capsule's outline
SIGHT = 0.15  # the length of the line of sight, as a share of the character's height


class TETHER_UL_shapes(RowList):
    """Each capsule or sole, by its bone."""

    def draw_row(self, context: Context, layout: UILayout, shape: TetherCapsule | TetherSole, index: int) -> None:
        layout.alert = shape.bone not in shape.id_data.pose.bones
        layout.label(text=shape.bone or "No Bone", icon="BONE_DATA")


class TETHER_PT_shapes(CharacterPanel):
    """The capsules that stand for the skin in collisions."""

    bl_label = "Shapes"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        surface = rig.tether.character.surface
        layout.use_property_split = False
        layout.prop(surface, "show", text="Show in View")
        column = layout.column(align=True)
        column.template_list(TETHER_UL_shapes.__name__, "", surface, "capsules", surface, "active_capsule_index")
        row = column.row(align=True)
        row.operator("tether.add_capsule", text="Add", icon="ADD")
        row.operator("tether.remove_capsule", text="Remove", icon="REMOVE")
        if surface.active_capsule_index < len(surface.capsules):
            capsule = surface.capsules[surface.active_capsule_index]
            draw_bones(layout, rig, capsule, ("bone",))
            draw_fields(layout.column(align=True), capsule, "start_radius", "end_radius")
            _draw_vectors(layout, capsule, "start", "end")
        layout.operator("tether.fit_shapes", icon="FILE_REFRESH")


class TETHER_PT_soles_and_face(CharacterPanel):
    """The outline of each foot on the ground, and where the head looks."""

    bl_label = "Soles and Face"
    bl_parent_id = TETHER_PT_shapes.__name__

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        surface = rig.tether.character.surface
        layout.use_property_split = False
        layout.template_list(TETHER_UL_shapes.__name__, "soles", surface, "soles", surface, "active_sole_index", rows=2)
        if surface.active_sole_index < len(surface.soles):
            for name, edge in zip(("Heel", "Ball", "Toe"), surface.soles[surface.active_sole_index].edges, strict=True):
                layout.label(text=name)
                _draw_vectors(layout, edge, "left", "right")
        layout.label(text="Face")
        _draw_vectors(layout, surface.face, "forward", "up")
        _draw_vectors(layout, surface.face, "eye")
        draw_bones(layout, rig, surface.face, ("left_eye", "right_eye"))


def _draw_vectors(layout: UILayout, owner: bpy.types.PropertyGroup, *fields: str) -> None:
    row = layout.row()
    for field in fields:
        row.column(align=True).prop(owner, field)


def _draw() -> None:
    context = cast(Context, bpy.context)
    if (rig := shown_rig(context)) and rig.tether.character.surface.show:
        _draw_shapes(context, rig, rig.tether.character.surface)


def _draw_shapes(context: Context, rig: Rig, stored: TetherSurface) -> None:
    from ..core import ikcore
    from ..scene.problem.surface import read_surface
    from ..scene.rig.armature import world_matrix

    canvas, surface = Canvas(context), read_surface(rig)

    def placed(bone: str, points: np.ndarray) -> np.ndarray:
        matrix = world_matrix(rig, bone)
        return points @ matrix[:3, :3].T + matrix[:3, 3]

    if len(surface.capsules):
        matrices = np.array([world_matrix(rig, bone) for bone in surface.capsules.bones])
        outlines = _outlines(*surface.capsules.placed(matrices), np.array(context.region_data.view_matrix)[:2, :3])
        edges = np.stack([outlines, np.roll(outlines, 1, 1)], 2)
        shown = [index for index, each in enumerate(stored.capsules) if each.bone in rig.pose.bones]
        canvas.segments(edges.reshape(-1, 2, 3), RANGE, 1, 0.8)
        canvas.segments(edges[np.equal(shown, stored.active_capsule_index)].reshape(-1, 2, 3), CHAIN, 2.5)
    for sole in surface.soles:
        corners = np.array([placed(bone, points) for bone, points in zip(sole.bones, sole.points, strict=True)])
        canvas.line(np.concatenate([corners[:, 0], corners[::-1, 1], corners[:1, 0]]), MET, 2)
    if face := surface.face:
        eye, ahead = placed(face.bone, np.array([face.eye, face.eye + face.forward]))
        reach = SIGHT * rig.tether.character.scene_height() * ikcore.arrays.unit(ahead - eye)
        canvas.line(np.array([eye, eye + reach]), MET, 2)
        canvas.markers(eye[None], MET, 3)


def _outlines(ends: np.ndarray, radii: np.ndarray, view: np.ndarray) -> np.ndarray:
    """The silhouettes (C, N, 3) of capsules in a view whose right and up directions are `view` (2, 3)."""
    x, y = view @ (ends[:, 1] - ends[:, 0]).T
    tangent = np.arccos(((radii[:, 0] - radii[:, 1]) / np.maximum(np.hypot(x, y), 1e-12)).clip(-1, 1))
    arcs = [np.linspace(tangent, 2 * np.pi - tangent, RIM_POINTS), np.linspace(-tangent, tangent, RIM_POINTS)]
    angles = (np.array(arcs) + np.arctan2(y, x)).transpose(2, 0, 1)
    rims = np.stack([np.cos(angles), np.sin(angles)], -1) @ view
    return (ends[:, :, None] + radii[..., None, None] * rims).reshape(len(ends), -1, 3)


DRAW_HANDLERS = [(bpy.types.SpaceView3D, _draw, "POST_PIXEL")]
