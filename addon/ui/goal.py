"""The Goals panel: the list, Solve and Bake, and the settings of the chosen goal."""

from math import degrees
from typing import TYPE_CHECKING, cast

import bpy
from bpy.types import Scene, UILayout

from ..properties.goal import TetherGoal
from ..properties.kinds import KIND_ICONS, KIND_ITEMS
from ..properties.types import Context, Rig
from ..scene.rig.units import format_length
from .main import RigPanel, RowList, draw_fields, draw_frame_range, paragraph

if TYPE_CHECKING:
    from ..scene.problem.adapters import GoalAdapter


def _active_adapter(rig: Rig) -> "GoalAdapter":
    from ..scene.problem.adapters import adapter_for

    return adapter_for(rig.tether.goals[rig.tether.active_goal_index])


def miss_sizes(scene: Scene, goal: TetherGoal) -> list[str]:
    """A goal's worst distance in the scene's units and its worst angle, as far as its kind has them.

    The distance comes first unless it is negligible beside the angle.
    """
    from ..scene.problem.adapters import adapter_for

    adapter, distance, angle = adapter_for(goal), format_length(scene, goal.miss), f"{degrees(goal.miss_angle):.1f}°"
    sizes = [distance] * adapter.has_distance + [angle] * adapter.has_angle
    return sizes[::-1] if goal.miss < 1e-3 * goal.miss_angle * goal.id_data.dimensions.length else sizes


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


class TETHER_MT_more_goals(bpy.types.Menu):
    """Add a goal of another kind to the selected bones."""

    bl_label = "More Goals"

    def draw(self, _context: Context) -> None:
        from ..scene.problem.adapters import ADAPTERS

        layout = cast(UILayout, self.layout)
        for kind, label, _, icon, _ in KIND_ITEMS:
            if ADAPTERS[kind].is_root:
                layout.separator()
                layout.operator("tether.make_root", icon=icon)
            else:
                layout.operator("tether.add_goal", text=label, icon=icon).kind = kind


class TETHER_PT_goals(RigPanel):
    """Give bones targets in the scene, then solve one frame or bake them all."""

    bl_label = "Goals"
    bl_order = 1
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, _context: Context, layout: UILayout, rig: Rig) -> None:
        layout.use_property_split = False
        column = layout.column(align=True)
        row = column.row(align=True)
        row.operator("tether.add_goal", icon="ADD")
        row.operator("tether.add_pin", icon="PINNED").heel_lift = True
        row = column.row(align=True)
        row.operator("tether.follow_curve", icon="CURVE_DATA")
        row.menu(TETHER_MT_more_goals.__name__, text="", icon="DOWNARROW_HLT")
        row = layout.row(align=True)
        row.operator("tether.solve", text="Solve", icon="ARMATURE_DATA")
        row.operator("tether.bake", text="Bake", icon="KEYINGSET")
        if not rig.tether.goals:
            return
        column = layout.column(align=True)
        column.template_list(TETHER_UL_goals.__name__, "", rig.tether, "goals", rig.tether, "active_goal_index", rows=3)
        row = column.row(align=True)
        row.operator("tether.remove_goal", text="Remove", icon="REMOVE")
        row.operator("tether.move_goal", text="", icon="TRIA_UP").direction = "UP"
        row.operator("tether.move_goal", text="", icon="TRIA_DOWN").direction = "DOWN"


class TETHER_PT_goal(RigPanel):
    """The active goal's kind, bone and target."""

    bl_label = "Goal"
    bl_parent_id = TETHER_PT_goals.__name__

    @classmethod
    def shows(cls, rig: Rig) -> bool:
        return rig.tether.active_goal is not None

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        adapter = _active_adapter(rig)
        goal, layout.active = adapter.goal, adapter.goal.enabled
        if goal.measured:
            sizes = " and ".join(miss_sizes(context.scene, goal))
            status = f"Missed by {sizes} on frame {goal.miss_frame}" if goal.missed else "Met"
            paragraph(layout, context, status, "ERROR" if goal.missed else "CHECKMARK")
        column = layout.column()
        column.prop(goal, "kind")
        column.prop_search(goal, "bone", rig.pose, "bones", icon="BONE_DATA")
        column.prop(goal, "target")
        if goal.target and goal.target.pose:
            column.prop_search(goal, "subtarget", goal.target.pose, "bones", icon="BONE_DATA")
        draw_fields(column, goal, *adapter.fields)
        if not adapter.is_root:
            column.prop(goal, "pin")
            if not goal.pin:
                column.prop(goal, "weight")
            elif goal.can_lift_heel:
                column.prop(goal, "heel_lift")
        draw_fields(column, goal, "influence", "chain_length")


class GoalPanel(RigPanel):
    """A panel under that of the chosen goal."""

    bl_parent_id = TETHER_PT_goal.__name__
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def shows(cls, rig: Rig) -> bool:
        return rig.tether.active_goal is not None and cls.suits(_active_adapter(rig))

    @classmethod
    def suits(cls, _adapter: "GoalAdapter") -> bool:
        """Whether the panel's settings apply to the adapter's goal."""
        return True

    def draw_rig(self, _context: Context, layout: UILayout, rig: Rig) -> None:
        self.draw_goal(layout, _active_adapter(rig))

    def draw_goal(self, layout: UILayout, adapter: "GoalAdapter") -> None:
        """Fills the panel."""
        raise NotImplementedError


class TETHER_PT_goal_curve(GoalPanel):
    """How the bone travels along the curve."""

    bl_label = "Curve"
    bl_options = set()

    @classmethod
    def suits(cls, adapter: "GoalAdapter") -> bool:
        return adapter.follows_curve

    def draw_goal(self, layout: UILayout, adapter: "GoalAdapter") -> None:
        from ..scene.animation.goal_keys import is_animated
        from ..scene.problem.curves import spline_data

        goal, column = adapter.goal, layout.column()
        if goal.spline or (goal.target and len(spline_data(goal.target).splines) > 1):
            column.prop(goal, "spline")
        column.prop(goal, "timing")
        row = column.row()
        row.active = goal.timing == "PROGRESS" or is_animated(goal, "progress")
        row.prop(goal, "progress")
        if adapter.turns:
            column.prop(goal, "follow_tangent")
            if goal.follow_tangent:
                column.prop(goal, "forward_axis")


class TETHER_PT_goal_limb(GoalPanel):
    """Where the limb that the pole turns starts and ends."""

    bl_label = "Limb"

    @classmethod
    def suits(cls, adapter: "GoalAdapter") -> bool:
        return bool(adapter.limb_fields)

    def draw_goal(self, layout: UILayout, adapter: "GoalAdapter") -> None:
        for field in adapter.limb_fields:
            layout.prop_search(adapter.goal, field, adapter.rig.pose, "bones", icon="BONE_DATA")


class TETHER_PT_goal_others(GoalPanel):
    """How the goal works together with others."""

    bl_label = "With Other Goals"
    bl_order = 1

    def draw_goal(self, layout: UILayout, adapter: "GoalAdapter") -> None:
        layout.prop(adapter.goal, "any_of")
        if adapter.can_bear_weight:
            layout.use_property_split = False
            layout.prop(adapter.goal, "bears_weight")


class TETHER_PT_goal_frames(GoalPanel):
    """When the goal applies, and how it fades."""

    bl_label = "Frames and Fades"

    def draw_goal(self, layout: UILayout, adapter: "GoalAdapter") -> None:
        draw_frame_range(layout, adapter.goal)
        draw_fields(layout.column(align=True), adapter.goal, "fade_in", "fade_out")


class TETHER_PT_goal_point(GoalPanel):
    """Which point of the bone should reach the target."""

    bl_label = "Point on the Bone"

    @classmethod
    def suits(cls, adapter: "GoalAdapter") -> bool:
        return adapter.has_point

    def draw_goal(self, layout: UILayout, adapter: "GoalAdapter") -> None:
        draw_fields(layout, adapter.goal, "head_tail", "offset")
