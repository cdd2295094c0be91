"""The operators of the physics jobs, and the buttons beside the lists of demands and expressions."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Any

from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import Area, Event

from ..progress import Job
from ..properties.demands import KINDS
from ..properties.physics import TetherPhysics
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_bone
from .base import JobOperator, announce, given_range, name_findings
from .rig_operator import RigOperator

if TYPE_CHECKING:
    from ..jobs.physics_report import PhysicsReport


class PhysicsOperator(JobOperator):
    """Base of the physics jobs. While one runs, the panel shows its progress."""

    frame_start: IntProperty(name="Start", description="The first frame to optimise", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to optimise", options={"SKIP_SAVE", "HIDDEN"})

    def shown(self, context: Context, job: Job[PhysicsReport]) -> Job[PhysicsReport]:
        """Runs `job`, and publishes its progress for the panel."""
        from ..jobs.physics_report import running

        areas = [area for area in getattr(context.screen, "areas", ()) if area.type == "VIEW_3D"]
        with closing(job):
            try:
                while True:
                    share = next(job)
                    if round(share, 2) != running.get(self.bl_label):
                        running[self.bl_label] = round(share, 2)
                        _redraw_sidebars(areas)
                    yield share
            except StopIteration as done:
                report: PhysicsReport = done.value
                return report
            finally:
                running.clear()
                _redraw_sidebars(areas)

    def finish(self, context: Context, result: PhysicsReport) -> None:
        done = f"Optimised frames {result.frame_start} to {result.frame_end}"
        if result.missed or all(met for _, met in result.demands):
            announce(self, result, done)
        else:
            faults = [f"Also, {name_findings(result)}."] if result.findings else []
            self.report({"WARNING"}, " ".join([f"{done}, but missed a demand.", *result.warnings, *faults]))


def _redraw_sidebars(areas: list[Area]) -> None:
    for region in (region for area in areas for region in area.regions if region.type == "UI"):
        region.tag_redraw()


class TETHER_OT_optimize_keys(PhysicsOperator):
    """Optimises the active rig's keys."""

    bl_idname = "tether.optimize_keys"
    bl_label = "Optimise Keys"
    bl_description = (
        "Keep your key poses, and choose their handles and timing for the least effort. The original action is kept"
    )

    def job(self, context: Context, rig: Rig) -> Job[PhysicsReport]:
        from ..jobs.physics import optimize_keys

        return self.shown(context, optimize_keys(context, rig, **given_range(self)))


class TETHER_OT_optimize_motion(PhysicsOperator):
    """Optimises the active rig's whole motion."""

    bl_idname = "tether.optimize_motion"
    bl_label = "Optimise Motion"
    bl_description = (
        "Reshape the whole motion so that it obeys gravity, and key every frame. The original action is kept. "
        "Press Enter to stop early and keep what there is"
    )

    def job(self, context: Context, rig: Rig) -> Job[PhysicsReport]:
        from ..jobs.physics import optimize_motion

        self._stop = False
        return self.shown(context, optimize_motion(context, rig, should_stop=lambda: self._stop, **given_range(self)))

    def modal(self, context: Context, event: Event) -> set[Any]:
        if event.type in ("RET", "NUMPAD_ENTER") and event.value == "PRESS":
            self._stop = True
        return super().modal(context, event)


class TETHER_OT_add_demand(RigOperator):
    """Adds a demand for the active bone on the current frame."""

    bl_idname = "tether.add_demand"
    bl_label = "Add Demand"
    bl_description = (
        "Ask for a velocity, a throw or a catch of the active bone on this frame, or keep this key as it is"
    )

    kind: EnumProperty(name="Kind", description="What must happen", items=KINDS)

    def act(self, context: Context, rig: Rig) -> None:
        from ..scene.problem.character import add_named

        settings, bone = rig.tether.physics, active_bone(rig)
        demand = add_named(settings.demands, next(label for kind, label, *_ in KINDS if kind == self.kind))
        demand.kind, demand.frame, demand.lock_time = self.kind, context.scene.frame_current_final, self.kind == "KEY"
        if bone and bone.name != rig.tether.floating_bone:
            demand.bone = bone.name
        other = next((obj for obj in context.selected_objects if obj != rig), None)
        demand.target, demand.prop = (other if self.kind == kind else None for kind in ("THROW", "CATCH"))
        settings.active_demand_index = len(settings.demands) - 1


class TETHER_OT_remove_demand(RigOperator):
    """Removes the active demand."""

    bl_idname = "tether.remove_demand"
    bl_label = "Remove Demand"
    bl_description = "Remove the chosen demand"

    def act(self, context: Context, rig: Rig) -> None:
        _remove(rig.tether.physics, "demands", "active_demand_index")


class TETHER_OT_add_expression(RigOperator):
    """Adds an expression."""

    bl_idname = "tether.add_expression"
    bl_label = "Add Expression"
    bl_description = "Type an objective or a constraint for Optimise Motion"

    text: StringProperty(name="Expression", description="The objective or constraint", options={"SKIP_SAVE"})

    def act(self, context: Context, rig: Rig) -> None:
        from ..scene.problem.character import add_named

        settings = rig.tether.physics
        add_named(settings.expressions, "Expression").text = self.text
        settings.active_expression_index = len(settings.expressions) - 1


class TETHER_OT_remove_expression(RigOperator):
    """Removes the active expression."""

    bl_idname = "tether.remove_expression"
    bl_label = "Remove Expression"
    bl_description = "Remove the chosen expression"

    def act(self, context: Context, rig: Rig) -> None:
        _remove(rig.tether.physics, "expressions", "active_expression_index")


def _remove(settings: TetherPhysics, collection: str, active: str) -> None:
    from ..jobs.joints import remove_item

    items, index = getattr(settings, collection), getattr(settings, active)
    if index < len(items):
        remove_item(items, index)
        setattr(settings, active, max(min(index, len(items) - 1), 0))
