"""`tether.look_at` and `tether.grasp`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Event, Object, Operator

from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_bone, active_rig
from .base import JobOperator, announce, given_range
from .goals import find_object
from .rig_operator import RigOperator

if TYPE_CHECKING:
    from ..jobs.grasp import Grip


def _frame(name: str, description: str) -> Any:
    return IntProperty(name=name, description=description, options={"SKIP_SAVE"})


def _span(operator: Operator, context: Context, rig: Rig) -> tuple[int, int] | None:
    """The operator's frame range, or None if neither end was given."""
    from ..jobs.bake import checked_range

    given = given_range(operator)
    return checked_range(context.scene, rig, given.get("frame_start"), given.get("frame_end")) if given else None


def _selected(context: Context, rig: Rig) -> list[Object]:
    """The selected objects, other than the rig and its skin."""
    return [obj for obj in context.selected_objects if rig not in (obj, obj.find_armature())]


class TETHER_OT_look_at(RigOperator):
    """Turn the face to the selected object, or to a new empty. Solve, Live or Bake then meets the goal."""

    bl_idname = "tether.look_at"
    bl_label = "Look At"

    target: StringProperty(
        name="Target",
        description="The object to look at. If empty, the selected one, or else a new empty before the face",
        search=lambda _self, context, _text: context.scene.objects.keys(),
        options={"SKIP_SAVE"},
    )
    frame_start: _frame("Start", "The first frame of the look. Without Start and End, it lasts")
    frame_end: _frame("End", "The last frame of the look")

    def draw(self, _context: Context) -> None:
        self.layout.prop(self, "target")  # type: ignore[union-attr]

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.look_at import look_at

        selected = _selected(context, rig)
        target = find_object(self.target) if self.target else selected[0] if len(selected) == 1 else None
        look_at(context, rig, target, _span(self, context, rig))


class TETHER_OT_grasp(JobOperator):
    """Close the active hand round the selected mesh. The hand goes to it if it must."""

    bl_idname = "tether.grasp"
    bl_label = "Grasp"

    bone: StringProperty(name="Hand", description="The hand. If empty, that of the active bone", options={"SKIP_SAVE"})
    target: StringProperty(
        name="Mesh",
        description="The mesh to grasp. If empty, the selected one",
        search=lambda _self, context, _text: [obj.name for obj in context.scene.objects if obj.type == "MESH"],
        options={"SKIP_SAVE"},
    )
    hold: BoolProperty(
        name="Hold",
        description="Keep the hand on the mesh while it moves, and bake. Giving Start or End does so too",
        options={"SKIP_SAVE", "HIDDEN"},
    )
    frame_start: _frame("Start", "The first frame on which the hand holds the mesh")
    frame_end: _frame("End", "The last frame on which the hand holds the mesh")

    @classmethod
    def description(cls, _context: object, properties: Any) -> str:
        return "Grasp the selected mesh, and keep the hand on it for a range of frames" if properties.hold else ""

    def draw(self, _context: Context) -> None:
        for field in ("target", "frame_start", "frame_end")[: 3 if given_range(self) else 1]:
            self.layout.prop(self, field)  # type: ignore[union-attr]

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Asks for the frames to hold, and for the mesh unless exactly one is selected."""
        selected = _selected(context, active_rig(context))
        self.target = self.target or (selected[0].name if len(selected) == 1 else "")
        if self.hold and not given_range(self):
            self.frame_start, self.frame_end = context.scene.frame_current, context.scene.frame_end
        if self.target and not self.hold:
            return super().invoke(context, event)
        return context.window_manager.invoke_props_dialog(self)

    def job(self, context: Context, rig: Rig) -> Job[Grip]:
        from ..errors import SceneError
        from ..jobs.bake import default_range
        from ..jobs.grasp import grasp

        props = [find_object(self.target)] if self.target else _selected(context, rig)
        if len(props) != 1:
            raise SceneError(f"{len(props)} objects are selected beside the rig. Select one mesh, and then the rig.")
        if not (self.bone or active_bone(rig)):
            raise SceneError(f'"{rig.name}" has no active bone. Select the hand in Pose Mode.')
        span = _span(self, context, rig) or (default_range(context.scene, rig) if self.hold else None)
        return grasp(context, rig, self.bone or active_bone(rig).name, props[0], span)

    def finish(self, context: Context, result: Grip) -> None:
        if result.report:
            announce(self, result.report, result.summary)
        else:
            self.report({"INFO"}, result.summary)
        for warning in result.warnings:
            self.report({"WARNING"}, warning)
