"""The Drag tool of the Pose Mode toolbar, and the handles on the active bone's ranges."""

from contextlib import suppress
from typing import Any

import bpy
from mathutils import Matrix

from ..core import ikcore
from ..jobs.dragging import Drag
from ..scene.dials import Dial
from ..scene.selection import active_bone, selected_bones
from .overlay import RANGE, shown_rig

PRESS = {"type": "LEFTMOUSE", "value": "PRESS"}


class DragTool(bpy.types.WorkSpaceTool):
    """A press that misses the rig goes on to Blender, and so selects as usual."""

    bl_space_type = "VIEW_3D"
    bl_context_mode = "POSE"
    bl_idname = "tether.drag_tool"
    bl_label = "Tether Drag"
    bl_description = (
        "Drag a joint or a bone, and the body follows while the pins hold.\n"
        "Click a joint to pin or unpin it. Drag while the timeline plays to record a path"
    )
    bl_icon = "ops.pose.push"
    bl_keymap = (
        ("tether.drag", PRESS, None),
        ("tether.record_path", PRESS, {"properties": [("wait_for_input", False)]}),
    )


class TETHER_GGT_limits(bpy.types.GizmoGroup):
    """A handle at each end of the active bone's ranges."""

    bl_label = "Tether Limits"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT", "SHOW_MODAL_ALL"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        rig = shown_rig(context)
        if rig is None or rig.mode != "POSE" or not rig.tether.posing.show_limits or Drag.shown:
            return False
        return getattr(active_bone(rig), "name", None) in selected_bones(rig)

    def setup(self, _context: Any) -> None:
        self._handles = {(axis, is_max): self._handle(axis, is_max) for axis in range(3) for is_max in (False, True)}

    def draw_prepare(self, context: Any) -> None:
        points = {}
        with suppress(ikcore.TetherError):
            points = {(axis, end): point for axis, end, point in Dial(active_bone(shown_rig(context))).handles()}
        for key, handle in self._handles.items():
            handle.hide = key not in points
            if key in points:
                handle.matrix_basis = Matrix.Translation(points[key])

    def _handle(self, axis: int, is_max: bool) -> Any:
        handle: Any = self.gizmos.new("GIZMO_GT_button_2d")
        handle.draw_options, handle.scale_basis = {"BACKDROP", "OUTLINE"}, 0.08
        handle.color, handle.alpha, handle.color_highlight, handle.alpha_highlight = RANGE, 1, (1, 1, 1), 1
        handle.use_draw_modal, handle.show_drag = True, False
        options = handle.target_set_operator("tether.drag_limit")
        options.axis, options.is_max = axis, is_max
        return handle


def register() -> None:
    """Adds the tool. Blender has no toolbar in background mode."""
    if not bpy.app.background:
        bpy.utils.register_tool(DragTool, after={"builtin.transform"}, separator=True)  # type: ignore[arg-type]


def unregister() -> None:
    """Undoes `register`."""
    if not bpy.app.background:
        bpy.utils.unregister_tool(DragTool)  # type: ignore[arg-type]
