"""The Posing panel, and the switches of the overlays."""

from typing import cast

import bpy
from bpy.types import UILayout

from ..properties.posing import NATURAL
from ..properties.types import Context, Icon, Rig
from .main import SubPanel, draw_fields
from .tool import DragTool, LimitTool, is_chosen

TOOLS: list[tuple[type[DragTool | LimitTool], str, Icon]] = [
    (DragTool, "Drag Tool", "VIEW_PAN"),
    (LimitTool, "Edit Limits", "CON_ROTLIMIT"),
]


class TETHER_PT_posing(SubPanel):
    """Pose the figure by hand."""

    bl_label = "Posing"
    bl_order = 3

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.use_property_split = False
        column = layout.column(align=True)
        if context.mode == "POSE":
            for tool, text, icon in TOOLS:
                chosen = is_chosen(context, tool)
                button = column.operator("wm.tool_set_by_id", text=text, icon=icon, depress=chosen)
                button.name = "builtin.select_box" if chosen else tool.bl_idname
        elif context.active_object == rig:
            column.operator("tether.start_dragging", icon="POSE_HLT")
        column.operator("tether.record_path", icon="REC")
        column = layout.column(align=True)
        column.operator("tether.look_at", icon="HIDE_OFF")
        row = column.row(align=True)
        row.operator("tether.grasp", icon="HAND")
        row.operator("tether.grasp", text="Hold", icon="LINKED").hold = True
        column = layout.column(align=True)
        column.prop(rig.tether.posing, "use_soft_reach")
        if rig.tether.posing.use_soft_reach:
            column.prop(rig.tether.posing, "soft_reach")


class TETHER_PT_natural(SubPanel):
    """What the rest of the body does when a part of it is moved."""

    bl_label = "Natural Pose"
    bl_parent_id = TETHER_PT_posing.__name__

    @classmethod
    def shows(cls, rig: Rig) -> bool:
        return bool(rig.tether.character.limbs)

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.use_property_split = False
        draw_fields(layout.column(align=True), rig.tether.posing, *NATURAL)


class TETHER_PT_overlays(SubPanel):
    """What Tether draws in the view."""

    bl_label = "Overlays"
    bl_order = 80
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        view = cast(bpy.types.SpaceView3D, context.space_data)
        layout.use_property_split, layout.active = False, view.overlay.show_overlays
        switches = ("show_goals", "show_limits", "show_paths", "show_balance")
        draw_fields(layout.column(align=True), rig.tether.posing, *switches)
