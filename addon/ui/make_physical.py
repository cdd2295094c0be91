"""The Make Physical panel."""

from bpy.types import UILayout

from ..properties.types import Context, Rig
from .main import SubPanel, draw_frame_range, wide_column


class TETHER_PT_make_physical(SubPanel):
    """Give a blocked jump, flip or run its weight, and keep its poses and timing."""

    bl_label = "Make Physical"
    bl_order = 59
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        settings, row = rig.tether.physics, layout.row()
        row.scale_y = 1.4
        row.operator("tether.make_physical", icon="FORCE_FORCE")
        wide_column(layout).prop(settings, "strength", slider=True)
        layout.prop(settings, "retime_flights")
        draw_frame_range(layout, settings)
