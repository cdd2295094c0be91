"""The main panel, with the list of goals and the buttons, and the base of every panel under it."""

import textwrap
from collections.abc import Callable
from math import degrees
from typing import Any

import bpy
from bpy.types import Scene, UILayout

from ..properties.format import is_newer, newer_message
from ..properties.goal import TetherGoal
from ..properties.kinds import KIND_ICONS
from ..properties.physics import TetherPhysics
from ..properties.rig import TetherRig
from ..properties.types import Context, Icon, Rig
from ..scene.rig.selection import active_rig
from ..scene.rig.units import format_length

CHARACTER_WIDTH = 6.2  # in pixels at an interface scale of 1, with some to spare
MARGINS = 85  # pixels of the sidebar's width that text cannot use


class SidebarPanel(bpy.types.Panel):
    """A panel of the Tether tab."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Tether"
    layout: UILayout


class RowList(bpy.types.UIList):
    """Base of the lists. A subclass defines `draw_row(context, layout, item, index)`, a short form of `draw_item`."""

    draw_row: Callable[..., None]

    def draw_item(
        self, context: Any, layout: Any, _data: Any, item: Any, _icon: Any, _active: Any, _field: Any, index: Any
    ) -> None:
        self.draw_row(context, layout, item, index)


class TETHER_UL_goals(RowList):
    """Each goal with its worst miss."""

    def draw_row(self, context: Context, layout: UILayout, goal: TetherGoal, index: int) -> None:
        from ..scene.problem.adapters import adapter_for

        row = layout.row(align=True)
        row.prop(goal, "enabled", text="")
        row = row.row(align=True)
        row.active = goal.enabled
        lacks_target = goal.target is None and adapter_for(goal).needs_target
        row.alert = goal.enabled and (lacks_target or goal.bone not in goal.id_data.pose.bones)
        row.prop(goal, "name", text="", emboss=False, icon="PINNED" if goal.pin else KIND_ICONS[goal.kind])
        if goal.enabled and goal.measured:
            status = row.row()
            status.alignment, status.alert = "RIGHT", goal.missed
            if goal.missed:
                status.label(text=f"{miss_sizes(context.scene, goal)[0]} @{goal.miss_frame}", translate=False)
            else:
                status.label(icon="CHECKMARK")


class TETHER_PT_main(SidebarPanel):
    """Give bones targets in the scene, then solve one frame or bake them all."""

    bl_label = "Tether IK"

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_rig(context)
        if rig is None or rig.pose is None:
            paragraph(layout, context, "Select an armature to give it goals.", "INFO")
            return
        if is_newer(rig):
            paragraph(layout, context, newer_message(rig), "ERROR")
            return
        _draw_goals(layout, rig)
        _draw_failure(context, layout, rig)
        column = layout.column(align=True)
        column.label(text="Floating Bone")
        column.prop_search(rig.tether, "floating_bone", rig.pose, "bones", text="", icon="BONE_DATA")
        _draw_actions(layout, rig)


class SubPanel(SidebarPanel):
    """A panel under the main one. A subclass sets `bl_label` and `bl_order`, and writes `draw_rig`."""

    bl_parent_id = TETHER_PT_main.__name__

    @classmethod
    def poll(cls, context: Context) -> bool:
        rig = active_rig(context)
        return rig is not None and rig.pose is not None and not is_newer(rig) and cls.shows(rig)

    @classmethod
    def shows(cls, _rig: Rig) -> bool:
        """Whether the panel applies to this rig."""
        return True

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        if rig := active_rig(context):
            self.draw_rig(context, self.layout, rig)

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        """Fills the panel."""
        raise NotImplementedError


def paragraph(layout: UILayout, context: Context, text: str, icon: Icon = "NONE") -> None:
    """Draws text in as many lines as the sidebar's width needs."""
    room = context.region.width / (context.preferences.system.ui_scale or 1) - MARGINS
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(12, int(room / CHARACTER_WIDTH)))):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


def draw_fields(layout: UILayout, owner: bpy.types.bpy_struct, *fields: str) -> None:
    """Draws some properties of `owner`, in order."""
    for field in fields:
        layout.prop(owner, field)


def wide_column(layout: UILayout) -> UILayout:
    """An aligned column whose buttons take the full width, with no labels beside them."""
    column = layout.column(align=True)
    column.use_property_split = False
    return column


def draw_frame_range(layout: UILayout, owner: TetherGoal | TetherPhysics | TetherRig) -> None:
    """Draws the optional frame range of a goal or a rig."""
    layout.prop(owner, "use_frame_range")
    column = layout.column(align=True)
    column.active = owner.use_frame_range
    draw_fields(column, owner, "frame_start", "frame_end")


def miss_sizes(scene: Scene, goal: TetherGoal) -> list[str]:
    """A goal's worst distance in the scene's units and its worst angle, as far as its kind has them.

    The distance comes first unless it is negligible beside the angle.
    """
    from ..scene.problem.adapters import adapter_for

    adapter, distance, angle = adapter_for(goal), format_length(scene, goal.miss), f"{degrees(goal.miss_angle):.1f}°"
    sizes = [distance] * adapter.has_distance + [angle] * adapter.has_angle
    return sizes[::-1] if goal.miss < 1e-3 * goal.miss_angle * goal.id_data.dimensions.length else sizes


def _draw_goals(layout: UILayout, rig: Rig) -> None:
    column = layout.column(align=True)
    row = column.row(align=True)
    row.operator("tether.add_goal", icon="ADD")
    row.operator("tether.add_pin", icon="PINNED").heel_lift = True
    row = column.row(align=True)
    row.operator("tether.follow_curve", icon="CURVE_DATA")
    row.menu("TETHER_MT_more_goals", text="", icon="DOWNARROW_HLT")
    if not rig.tether.goals:
        return
    column = layout.column(align=True)
    column.template_list(TETHER_UL_goals.__name__, "", rig.tether, "goals", rig.tether, "active_goal_index", rows=3)
    row = column.row(align=True)
    row.operator("tether.remove_goal", text="Remove", icon="REMOVE")
    row.operator("tether.move_goal", text="", icon="TRIA_UP").direction = "UP"
    row.operator("tether.move_goal", text="", icon="TRIA_DOWN").direction = "DOWN"


def _draw_failure(context: Context, layout: UILayout, rig: Rig) -> None:
    """Shows live mode's error, or else why a goal is missed: the active goal, or the first missed one."""
    from ..jobs.live import preview_of

    preview = preview_of(rig)
    goals = (goal for goal in (rig.tether.active_goal, *rig.tether.goals) if goal and goal.enabled)
    missed = next((goal for goal in goals if goal.measured and goal.missed and goal.verdict.reason), None)
    if preview and preview.fault:
        paragraph(layout, context, preview.fault, "ERROR")
    elif missed:
        paragraph(layout, context, f"{missed.label}: {missed.verdict.reason}", "ERROR")


def _draw_actions(layout: UILayout, rig: Rig) -> None:
    from ..jobs.live import preview_of
    from ..scene.animation.source import has_bake

    column, is_live = layout.column(align=True), preview_of(rig) is not None
    row = column.row(align=True)
    row.scale_y = 1.4
    row.operator("tether.solve", text="Solve", icon="ARMATURE_DATA")
    row.operator("tether.bake", text="Bake", icon="KEYINGSET")
    row = column.row(align=True)
    row.operator("tether.live", text="Live", icon="PLAY", depress=is_live).enable = not is_live
    row.operator("tether.key_pose", icon="KEY_HLT")
    if has_bake(rig):
        row = layout.split(factor=0.62, align=True)
        row.operator("tether.back_to_source", text="Back to Source", icon="LOOP_BACK")
        row.operator("tether.keep_bake", text="Keep", icon="CHECKMARK")
