"""The Walk panel, and the overlay of the last bake's footprints."""

from typing import cast

import bpy
import numpy as np
from bpy.types import UILayout

from ..properties.types import Context, Rig
from .canvas import Canvas
from .main import RigPanel, draw_fields, main_row
from .overlay import CHAIN, MET, RANGE, shown_rig

# One side of a sole, from the heel to the toes, as shares of half its length and half its width.
_SIDE = np.array([(-1, 0), (-0.95, 0.5), (-0.7, 0.7), (-0.2, 0.7), (0.35, 1), (0.7, 0.85), (0.93, 0.45), (1, 0)])
SOLE = np.concatenate([_SIDE, _SIDE[-2::-1] * (1, -1)]) / 2


class TETHER_PT_walk(RigPanel):
    """Send the walk along a curve, over any ground, at any stride."""

    bl_label = "Walk"
    job = "WALK"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.prop(rig.tether.travel, "path")
        layout.prop(rig.tether.ground, "floor")
        if rig.tether.character.summary:
            main_row(layout).operator("tether.bake", text="Walk", icon="MOD_DYNAMICPAINT")
        else:
            main_row(layout).operator("tether.set_up_character", icon="OUTLINER_OB_ARMATURE").heel_lift = True


class TETHER_PT_walk_options(RigPanel):
    """The stride, the footprints, root motion, and joining two clips."""

    bl_label = "Options"
    bl_parent_id = TETHER_PT_walk.__name__
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        travel = rig.tether.travel
        layout.prop(travel, "stride")
        row = layout.row()
        row.active = travel.path is not None
        row.prop(travel, "fit")
        layout.prop(rig.tether.ground, "floor_collection", text="Collection")
        draw_fields(layout, travel, "fit_stairs", "show_footprints")
        row = layout.row(align=True)
        row.operator("tether.edit_footprints", icon="MOD_DYNAMICPAINT")
        if travel.footprints:
            row.operator("tether.clear_footprints", text="", icon="X")
        row = layout.row(align=True)
        row.operator_menu_enum("tether.root_motion", "mode", text="Root Motion")
        row.operator("tether.join_clips")


def _draw() -> None:
    context = cast(Context, bpy.context)
    rig = shown_rig(context)
    if rig is None or not (rig.tether.travel.show_footprints and rig.tether.baking.steps_record):
        return
    from ..jobs.footprints import baked_steps

    edges: dict[tuple[float, float, float], list[np.ndarray]] = {}
    for step in baked_steps(rig):
        outline = (SOLE * (step.length, step.width)) @ step.matrix[:3, :2].T + step.matrix[:3, 3]
        colour = MET if step.first <= context.scene.frame_current <= step.last else CHAIN if step.placed else RANGE
        edges.setdefault(colour, []).append(np.stack([outline[:-1], outline[1:]], 1))
    for colour, segments in edges.items():
        Canvas(context).segments(np.concatenate(segments), colour)


DRAW_HANDLERS = [(bpy.types.SpaceView3D, _draw, "POST_PIXEL")]
