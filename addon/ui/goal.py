"""The settings of the goal that is chosen in the list."""

from typing import Any

import bpy

from ..deferred import backend
from ..properties.kinds import KINDS
from .main import SubPanel, draw_frame_range, miss_sizes, paragraph

OWN_SETTINGS = {
    "ORIENTATION": ["free_axis"],
    "POSE": ["free_axis"],
    "ROOT": ["free_axis"],
    "AIM": ["aim_axis"],
    "ON_CURVE": ["spline"],
    "KEEP_OUT": ["margin"],
}


class TETHER_MT_more_goals(bpy.types.Menu):
    """Add a goal of another kind to the selected bones."""

    bl_label = "More Goals"

    def draw(self, _context: Any) -> None:
        layout: Any = self.layout
        for key, kind in KINDS.items():
            if key != "ROOT":
                layout.operator("tether.add_goal", text=kind.label, icon=kind.icon).kind = key
        layout.separator()
        layout.operator("tether.make_root", icon=KINDS["ROOT"].icon)


class TETHER_PT_goal(SubPanel):
    """What the chosen goal asks, and of which bone."""

    bl_label = "Goal"
    bl_order = 1

    @classmethod
    def shows(cls, rig: Any) -> bool:
        return rig.tether.active_goal is not None

    def draw_rig(self, context: Any, layout: Any, rig: Any) -> None:
        goal = rig.tether.active_goal
        layout.active = goal.enabled
        if goal.measured:
            sizes = " and ".join(miss_sizes(context.scene, goal))
            verdict = f"Missed by {sizes} on frame {goal.miss_frame}" if goal.missed else "Met"
            paragraph(layout, context, verdict, "ERROR" if goal.missed else "CHECKMARK")
        column = layout.column()
        column.prop(goal, "kind")
        column.prop_search(goal, "bone", rig.pose, "bones", icon="BONE_DATA")
        column.prop(goal, "target")
        if goal.target and goal.target.pose:
            column.prop_search(goal, "subtarget", goal.target.pose, "bones", icon="BONE_DATA")
        for field in ["margin", "shift_frames"] if goal.stands_on_pins else OWN_SETTINGS.get(goal.kind, []):
            column.prop(goal, field)
        if goal.kind != "ROOT":
            column.prop(goal, "pin")
            if not goal.pin:
                column.prop(goal, "weight")
        column.prop(goal, "influence")
        column.prop(goal, "chain_length")


class GoalPanel(SubPanel):
    """A panel under that of the chosen goal."""

    bl_parent_id = TETHER_PT_goal.__name__

    @classmethod
    def shows(cls, rig: Any) -> bool:
        return rig.tether.active_goal is not None and cls.suits(rig.tether.active_goal)

    @classmethod
    def suits(cls, _goal: Any) -> bool:
        """Whether the panel's settings matter to this goal."""
        return True


class TETHER_PT_goal_curve(GoalPanel):
    """How the bone travels along the curve."""

    bl_label = "Curve"

    @classmethod
    def suits(cls, goal: Any) -> bool:
        return goal.follows_curve

    def draw_rig(self, _context: Any, layout: Any, rig: Any) -> None:
        goal, column = rig.tether.active_goal, layout.column()
        if goal.spline or len(goal.target.data.splines) > 1:
            column.prop(goal, "spline")
        column.prop(goal, "timing")
        row = column.row()
        row.active = goal.timing == "PROGRESS" or backend.is_animated(goal, "progress")
        row.prop(goal, "progress")
        if KINDS[goal.kind].turns:
            column.prop(goal, "follow_tangent")
            if goal.follow_tangent:
                column.prop(goal, "forward_axis")


class TETHER_PT_goal_limb(GoalPanel):
    """Where the limb that the pole turns starts and ends."""

    bl_label = "Limb"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def suits(cls, goal: Any) -> bool:
        return bool(goal.kind == "POLE")

    def draw_rig(self, _context: Any, layout: Any, rig: Any) -> None:
        for field in ("limb_start", "limb_end"):
            layout.prop_search(rig.tether.active_goal, field, rig.pose, "bones", icon="BONE_DATA")


class TETHER_PT_goal_others(GoalPanel):
    """How the goal works together with others."""

    bl_label = "With Other Goals"
    bl_order = 1
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, _context: Any, layout: Any, rig: Any) -> None:
        goal = rig.tether.active_goal
        layout.prop(goal, "any_of")
        if goal.kind == "ROOT" or (goal.pin and goal.kind in ("POSITION", "POSE")):
            layout.use_property_split = False
            layout.prop(goal, "bears_weight")


class TETHER_PT_goal_frames(GoalPanel):
    """When the goal applies, and how it fades."""

    bl_label = "Frames and Fades"
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, _context: Any, layout: Any, rig: Any) -> None:
        goal = rig.tether.active_goal
        draw_frame_range(layout, goal)
        column = layout.column(align=True)
        column.prop(goal, "fade_in")
        column.prop(goal, "fade_out")


class TETHER_PT_goal_point(GoalPanel):
    """Which point of the bone should reach the target."""

    bl_label = "Point on the Bone"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def suits(cls, goal: Any) -> bool:
        return KINDS[goal.kind].places

    def draw_rig(self, _context: Any, layout: Any, rig: Any) -> None:
        layout.prop(rig.tether.active_goal, "head_tail")
        layout.prop(rig.tether.active_goal, "offset")
