"""The Pose job and its pie menu, and the switches of the overlays."""

from typing import Any, cast

import bpy
from bpy.types import UILayout

from ..properties.posing import NATURAL
from ..properties.types import Context, Icon, Rig
from ..scene.rig.selection import active_rig
from .main import RigPanel, SettingsPanel, draw_fields, is_usable, main_row
from .tool import DragTool, LimitTool, is_chosen

PIE_MODES = ("Pose", "Object Mode")  # the keymaps that open the pie menu

_shortcuts: list[tuple[bpy.types.KeyMap, bpy.types.KeyMapItem]] = []


class TETHER_PT_posing(RigPanel):
    """Pose the figure by hand."""

    bl_label = "Pose"
    job = "POSE"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        if not rig.tether.character.summary:
            main_row(layout).operator("tether.set_up_character", icon="OUTLINER_OB_ARMATURE").heel_lift = True
        _draw_drag(context, main_row(layout) if rig.tether.character.summary else layout)
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("tether.key_pose", icon="KEY_HLT")
        _draw_live(row, rig)
        row = column.row(align=True)
        row.operator("tether.look_at", icon="HIDE_OFF")
        row.operator("tether.grasp", icon="HAND")


class TETHER_PT_posing_options(RigPanel):
    """More tools, and what the rest of the body does when a part of it is moved."""

    bl_label = "Options"
    bl_parent_id = TETHER_PT_posing.__name__
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.use_property_split = False
        column = layout.column(align=True)
        column.operator("tether.record_path", icon="REC")
        column.operator("tether.grasp", text="Hold", icon="LINKED").hold = True
        if context.mode == "POSE":
            _draw_tool(context, column, LimitTool, "Edit Limits", "CON_ROTLIMIT")
        column = layout.column(align=True)
        if rig.tether.character.limbs:
            draw_fields(column, rig.tether.posing, *NATURAL)
        column.prop(rig.tether.posing, "use_soft_reach")
        if rig.tether.posing.use_soft_reach:
            column.prop(rig.tether.posing, "soft_reach")


class TETHER_MT_pie(bpy.types.Menu):
    """The posing tools."""

    bl_label = "Tether"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return is_usable(active_rig(context))

    def draw(self, context: Context) -> None:
        pie = cast(UILayout, self.layout).menu_pie()
        pie.operator_context = "INVOKE_DEFAULT"
        _draw_drag(context, pie)
        _draw_live(pie, active_rig(context))
        pie.operator("tether.key_pose", icon="KEY_HLT")
        pie.operator("tether.add_pin", icon="PINNED").heel_lift = True
        pie.operator("tether.add_goal", icon="ADD")
        pie.operator("tether.look_at", icon="HIDE_OFF")
        pie.operator("tether.record_path", icon="REC")
        pie.operator("tether.grasp", icon="HAND")


class TETHER_PT_overlays(SettingsPanel):
    """What Tether draws in the view."""

    bl_label = "Overlays"
    bl_order = 3

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        view = cast(bpy.types.SpaceView3D, context.space_data)
        layout.use_property_split, layout.active = False, view.overlay.show_overlays
        switches = ("show_goals", "show_limits", "show_paths", "show_balance")
        draw_fields(layout.column(align=True), rig.tether.posing, *switches)


def _draw_drag(context: Context, layout: UILayout) -> None:
    if is_chosen(context, DragTool):
        _draw_tool(context, layout, DragTool, "Drag", "VIEW_PAN")
    else:
        layout.operator("tether.start_dragging", text="Drag", icon="VIEW_PAN")


def _draw_tool(context: Context, layout: UILayout, tool: type[DragTool | LimitTool], text: str, icon: Icon) -> None:
    chosen = is_chosen(context, tool)
    button = layout.operator("wm.tool_set_by_id", text=text, icon=icon, depress=chosen)
    button.name = "builtin.select_box" if chosen else tool.bl_idname


def _draw_live(layout: UILayout, rig: Rig) -> None:
    from ..jobs.live import preview_of

    is_live = preview_of(rig) is not None
    layout.operator("tether.live", text="Live", icon="PLAY", depress=is_live).enable = not is_live


def register() -> None:
    """Puts the pie menu on Shift Q, which Blender's own keymap leaves free in these modes."""
    if config := cast(Context, bpy.context).window_manager.keyconfigs.addon:
        for mode in PIE_MODES:
            keymap = config.keymaps.new(name=mode)
            item = keymap.keymap_items.new("wm.call_menu_pie", "Q", "PRESS", shift=True)
            cast(Any, item.properties).name = TETHER_MT_pie.__name__
            _shortcuts.append((keymap, item))


def unregister() -> None:
    """Undoes `register`."""
    while _shortcuts:
        keymap, item = _shortcuts.pop()
        keymap.keymap_items.remove(item)
