"""The Optimise panel, under Make Physical."""

from typing import Any

from bpy.types import PropertyGroup, UILayout

from ..properties.demands import KINDS, TetherDemand
from ..properties.physics import TetherExpression
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_bone
from .main import RigPanel, RowList, draw_fields, draw_frame_range, paragraph, wide_column
from .make_physical import TETHER_PT_make_physical

ICONS = {kind: icon for kind, _, _, icon, _ in KINDS}


class TETHER_UL_demands(RowList):
    """Each demand with its frame."""

    def draw_row(self, context: Context, layout: UILayout, demand: TetherDemand, index: int) -> None:
        layout.use_property_split = False
        row = layout.row(align=True)
        row.prop(demand, "enabled", text="")
        row.prop(demand, "name", text="", emboss=False, icon=ICONS[demand.kind])
        frame = row.row()
        frame.alignment = "RIGHT"
        frame.label(text=f"{round(demand.frame, 1):g}", translate=False)


class TETHER_UL_expressions(RowList):
    """Each expression's text."""

    def draw_row(self, context: Context, layout: UILayout, item: TetherExpression, index: int) -> None:
        layout.use_property_split = False
        row = layout.row(align=True)
        row.prop(item, "enabled", text="")
        row.prop(item, "text", text="", emboss=False)


class TETHER_PT_physics(RigPanel):
    """Give the animation weight: better handles and timing for your keys, or a whole motion that obeys gravity."""

    bl_label = "Optimise"
    bl_parent_id = TETHER_PT_make_physical.__name__
    bl_order = 2
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        from ..jobs.physics_report import recalled, running

        settings = rig.tether.physics
        for label, share in running.items():
            layout.progress(factor=share, text=f"{share:.0%}")
            layout.label(text="Esc: Cancel")
            if label == "Optimise Motion":
                layout.label(text="Enter: Stop and Keep")
            return
        column = layout.column(align=True)
        column.operator("tether.optimize_keys", icon="IPO_BEZIER")
        column.operator("tether.optimize_motion", icon="PHYSICS")
        wide_column(layout).prop(settings, "effort", slider=True)
        if report := recalled(rig):
            if any(report["effort"]):  # Make Physical computes none, and has a panel of its own
                _draw_report(context, layout.box(), report)
            layout.prop(settings, "show_paths")
        row = layout.row(align=True)
        row.operator_menu_enum("tether.add_demand", "kind", icon="ADD")
        if settings.demands:
            row.operator("tether.remove_demand", text="", icon="REMOVE")
            layout.template_list(
                TETHER_UL_demands.__name__, "", settings, "demands", settings, "active_demand_index", rows=2
            )
        if demand := settings.active_demand:
            _draw_demand(layout.column(), demand, rig)


class PhysicsPanel(RigPanel):
    """A folded panel under Physics."""

    bl_parent_id = TETHER_PT_physics.__name__
    bl_options = {"DEFAULT_CLOSED"}


class TETHER_PT_physics_options(PhysicsPanel):
    """Which frames are optimised, and how."""

    bl_label = "Options"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        settings = rig.tether.physics
        draw_frame_range(layout, settings)
        layout.label(text="Optimise Keys")
        layout.prop(settings, "retime")
        column = layout.column()
        column.active = settings.retime
        draw_fields(column, settings, "keep_timing", "stretch")
        layout.prop(settings, "whole_frames")
        layout.label(text="Optimise Motion")
        fields = ("friction", "hold_ends", "only_selected", "locked_levels", "method", "iterations")
        draw_fields(layout.column(), settings, *fields)


class TETHER_PT_physics_body(PhysicsPanel):
    """How heavy and how strong the figure is."""

    bl_label = "Body"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        from ..scene.problem.physics import gravity

        layout.prop(rig.tether.masses, "total")
        layout.prop(rig.tether.masses, "source", text="From")
        acceleration, rate = sum(gravity(context.scene) ** 2) ** 0.5, rig.tether.character.frame_rate(context.scene)
        paragraph(layout, context, f"Gravity {acceleration:.3g} m/s², at {rate:.4g} frames a second")
        if bone := active_bone(rig):
            layout.label(text=bone.name, icon="BONE_DATA", translate=False)
            layout.prop(bone.tether.physics, "support")
            _draw_optional(layout, bone.tether.mass, "use_own", "own")
            _draw_optional(layout, bone.tether.physics, "use_torque_limit", "torque_limit")


class TETHER_PT_physics_expressions(PhysicsPanel):
    """Objectives and constraints for Optimise Motion, typed as text."""

    bl_label = "Expressions"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        from ..core import ikcore

        settings = rig.tether.physics
        row = layout.row(align=True)
        row.operator("tether.add_expression", text="Add", icon="ADD")
        if not settings.expressions:
            return
        row.operator("tether.remove_expression", text="", icon="REMOVE")
        layout.template_list(
            TETHER_UL_expressions.__name__, "", settings, "expressions", settings, "active_expression_index", rows=2
        )
        if item := settings.active_expression:
            layout.prop(item, "text", text="")
            try:
                ikcore.physics.Expression(item.text or "0").tree()
            except ikcore.TetherError as error:
                paragraph(layout, context, str(error).rpartition('", ')[2].capitalize(), "ERROR")
            layout.prop(item, "weight")
        layout.prop(settings, "only_expressions")


def _draw_optional(layout: UILayout, owner: PropertyGroup, switch: str, value: str) -> None:
    layout.prop(owner, switch)
    if getattr(owner, switch):
        layout.prop(owner, value)


def _draw_demand(layout: UILayout, demand: TetherDemand, rig: Rig) -> None:
    layout.prop(demand, "frame")
    if demand.kind != "CATCH":
        layout.prop(demand, "lock_time")
    if demand.kind == "KEY":
        draw_fields(layout, demand, "lock_handles", "hold_pose")
        return
    layout.prop_search(demand, "bone", rig.pose, "bones", icon="BONE_DATA")
    if demand.bone:
        layout.prop(demand, "head_tail")
    if demand.kind == "VELOCITY":
        layout.prop(demand, "velocity")
        return
    if demand.kind == "THROW":
        layout.prop(demand, "target")
        if demand.target and demand.target.pose:
            layout.prop_search(demand, "subtarget", demand.target.pose, "bones", text="Its Bone", icon="BONE_DATA")
    layout.prop(demand, "flight" if demand.kind == "THROW" else "give")
    if demand.bone:
        draw_fields(layout, demand, "prop", "mass")


def _draw_report(context: Context, layout: UILayout, report: dict[str, Any]) -> None:
    before, after = report["effort"]
    lines = [
        ("Effort", f"{after / before - 1:+.0%}" if before > 1e-3 * after else "New"),
        ("Torque", "{:.0f} → {:.0f} Nm".format(*report["peak_torque"])),
    ]
    if max(report["free_force"]) >= 0.005:
        lines.append(("Extra Force", "{:.0%} → {:.0%}".format(*report["free_force"])))
    column = layout.column(align=True)
    for name, text in lines:
        row = column.split(factor=0.38)
        row.label(text=name)
        row.label(text=text, translate=False)
    for warning in report["warnings"]:
        paragraph(layout, context, warning, "INFO")
