"""The main panel, which chooses one of the five jobs, and the bases and helpers of all other panels."""

import textwrap
from collections.abc import Callable
from typing import Any, cast

import bpy
from bpy.types import UILayout

from ..properties.format import is_newer, newer_message
from ..properties.goal import TetherGoal
from ..properties.physics import TetherPhysics
from ..properties.rig import TetherRig
from ..properties.storage import EnumProperty
from ..properties.types import Context, Icon, Rig
from ..scene.rig.selection import active_rig
from .next_step import next_step

CHARACTER_WIDTH = 6.2  # in pixels at an interface scale of 1, with some to spare
MARGINS = 85  # pixels of the sidebar's width that text cannot use
JOBS = [
    ("POSE", "Pose", "Pose the character by dragging it, while its feet stay put"),
    ("RETARGET", "Retarget", "Put another armature's motion on this character"),
    ("CLEAN", "Clean", "Stop the feet of a capture from sliding"),
    ("WALK", "Walk", "Send a walk along a curve, over any ground"),
    ("PHYSICAL", "Make Physical", "Give a keyed jump, flip or run its weight"),
]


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


class TETHER_PT_main(SidebarPanel):
    """Choose a job, and press its large button."""

    bl_label = "Tether IK"

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_rig(context)
        if rig is None or rig.pose is None:
            has_rigs = any(obj.type == "ARMATURE" for obj in context.scene.objects)
            advice = "Select a character." if has_rigs else "Import a character or a capture, with File > Import."
            paragraph(layout, context, advice, "FORWARD")
            layout.operator("tether.add_samples", icon="COMMUNITY")
        elif is_newer(rig):
            paragraph(layout, context, newer_message(rig), "ERROR")
        else:
            column = layout.column(align=True)
            for jobs in (JOBS[:3], JOBS[3:]):
                row = column.row(align=True)
                for job, *_ in jobs:
                    row.prop_enum(context.window_manager, "tether_job", job)


class RigPanel(SidebarPanel):
    """A panel about the active rig. A subclass sets `bl_label` and `bl_order`, and writes `draw_rig`.

    Attributes:
        job: Set on the one panel of each of the `JOBS`. It shows while that is chosen, and ends with the next step.
            It is no sub-panel, since Blender fails to place one that takes over from another of the same height.
    """

    job = ""

    @classmethod
    def poll(cls, context: Context) -> bool:
        rig, chosen = active_rig(context), cast(Any, context.window_manager).tether_job
        return cls.job in ("", chosen) and is_usable(rig) and cls.shows(rig)

    @classmethod
    def shows(cls, _rig: Rig) -> bool:
        """Whether the panel applies to this rig."""
        return True

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        if rig := active_rig(context):
            self.draw_rig(context, self.layout, rig)
            if self.job:
                _draw_next_step(context, self.layout, rig, self.job)

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        """Fills the panel."""


class TETHER_PT_settings(RigPanel):
    """Settings that all the jobs share."""

    bl_label = "Settings"
    bl_order = 4
    bl_options = {"DEFAULT_CLOSED"}


class SettingsPanel(RigPanel):
    """A folded panel under Settings."""

    bl_parent_id = TETHER_PT_settings.__name__
    bl_options = {"DEFAULT_CLOSED"}


def is_usable(rig: Rig | None) -> bool:
    """Whether the panels can show this rig."""
    return rig is not None and rig.pose is not None and not is_newer(rig)


def main_row(layout: UILayout) -> UILayout:
    """The tall row of a job's main button."""
    row = layout.row(align=True)
    row.scale_y = 1.4
    return row


def line_length(context: Context) -> int:
    """How many characters fit across the sidebar, beside an icon."""
    room = context.region.width / (context.preferences.system.ui_scale or 1) - MARGINS
    return max(12, int(room / CHARACTER_WIDTH))


def paragraph(layout: UILayout, context: Context, text: str, icon: Icon = "NONE") -> None:
    """Draws text in as many lines as the sidebar's width needs."""
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, line_length(context))):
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


def _draw_next_step(context: Context, layout: UILayout, rig: Rig, job: str) -> None:
    from ..scene.animation.source import has_bake

    if has_bake(rig):
        row = layout.split(factor=0.62, align=True)
        row.operator("tether.back_to_source", text="Back to Source", icon="LOOP_BACK")
        row.operator("tether.keep_bake", text="Keep", icon="CHECKMARK")
    paragraph(layout, context, *next_step(context, rig, job))


def register() -> None:
    """Adds the choice of job. It is the window manager's, so that it is no undo step and no part of a rig."""
    cast(Any, bpy.types.WindowManager).tether_job = EnumProperty(name="Job", description="Show the job", items=JOBS)


def unregister() -> None:
    """Undoes `register`."""
    del cast(Any, bpy.types.WindowManager).tether_job
