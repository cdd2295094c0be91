"""The Drag tool of the Pose Mode toolbar, and the handles on the active bone's ranges."""

from contextlib import suppress
from itertools import pairwise
from math import cos, sin, tau

import bpy
import numpy as np
from mathutils import Matrix

from ..properties.types import Context
from ..scene.rig.selection import active_bone, selected_bones
from .overlay import RANGE, shown_rig

CORNERS, HANDLE_PIXELS = 16, 8
PRESS = {"type": "LEFTMOUSE", "value": "PRESS"}


class DragTool(bpy.types.WorkSpaceTool):
    """The Drag tool. A click that misses the rig is passed on to Blender, which selects as usual."""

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


class TETHER_GT_handle(bpy.types.Gizmo):
    """A dot that starts an operator. Blender's own would move with the mouse, not along the arc."""

    bl_label = "Limit Handle"

    def setup(self) -> None:
        edge = [(cos(tau * step / CORNERS), sin(tau * step / CORNERS), 0) for step in range(CORNERS + 1)]
        self._shape = self.new_custom_shape("TRIS", [at for pair in pairwise(edge) for at in ((0, 0, 0), *pair)])

    def draw(self, _context: Context) -> None:
        self.draw_custom_shape(self._shape)

    def test_select(self, context: Context, location: tuple[int, int]) -> int:
        from ..scene.viewport.screen import Screen

        screen = Screen(context)
        gap = screen.pixels(np.array([self.matrix_basis.translation]))[0] - location
        return 0 if np.hypot(*gap) <= HANDLE_PIXELS * screen.scale else -1


class TETHER_GGT_limits(bpy.types.GizmoGroup):
    """A handle at each end of the active bone's ranges."""

    bl_label = "Tether Limits"
    bl_space_type = "VIEW_3D"
    bl_region_type = "WINDOW"
    bl_options = {"3D", "PERSISTENT", "SHOW_MODAL_ALL"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        rig = shown_rig(context)
        if rig is None or rig.mode != "POSE" or not rig.tether.posing.show_limits:
            return False
        from ..jobs.dragging import Drag

        return not Drag.shown and getattr(active_bone(rig), "name", None) in selected_bones(rig)

    def setup(self, _context: Context) -> None:
        self._handles = {(axis, is_max): self._handle(axis, is_max) for axis in range(3) for is_max in (False, True)}

    def draw_prepare(self, context: Context) -> None:
        from ..core import ikcore
        from ..scene.viewport.limit_gizmo import LimitGizmo

        points, rig = {}, shown_rig(context)
        if rig and (bone := active_bone(rig)):
            with suppress(ikcore.TetherError):
                points = {(axis, end): point for axis, end, point in LimitGizmo(bone).handles()}
        for key, handle in self._handles.items():
            handle.hide = key not in points
            if key in points:
                handle.matrix_basis = Matrix.LocRotScale(points[key].tolist(), context.region_data.view_rotation, None)

    def _handle(self, axis: int, is_max: bool) -> bpy.types.Gizmo:
        handle = self.gizmos.new(TETHER_GT_handle.__name__)
        handle.scale_basis, handle.use_draw_modal = 0.07, True
        handle.color, handle.alpha, handle.color_highlight, handle.alpha_highlight = RANGE, 1, (1, 1, 1), 1
        options = handle.target_set_operator("tether.drag_limit")
        options.axis, options.is_max = axis, is_max
        return handle


def register() -> None:
    """Adds the tool. Blender has no toolbar in background mode."""
    if not bpy.app.background:
        bpy.utils.register_tool(DragTool, after={"builtin.transform"}, separator=True)


def unregister() -> None:
    """Undoes `register`."""
    if not bpy.app.background:
        bpy.utils.unregister_tool(DragTool)
