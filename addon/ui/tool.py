"""The tools of the Pose Mode toolbar: Drag with its handles on the joints, and Limits with those on the ranges."""

from contextlib import suppress
from itertools import pairwise
from math import cos, sin, tau
from typing import cast

import bpy
import numpy as np
from mathutils import Matrix

from ..properties.types import Context
from ..scene.rig.selection import active_bone, selected_bones, visible_bones
from .canvas import Canvas
from .overlay import NEUTRAL, RANGE, shown_rig

CORNERS, HANDLE_PIXELS = 16, 8
MAIN_JOINT, OTHER_JOINT = 4.5, 1.5  # the radii of the Drag tool's handles, in pixels
PRESS = {"type": "LEFTMOUSE", "value": "PRESS"}


class DragTool(bpy.types.WorkSpaceTool):
    """The Drag tool. A click that misses the rig is passed on to Blender, which selects as usual."""

    bl_space_type = "VIEW_3D"
    bl_context_mode = "POSE"
    bl_idname = "tether.drag_tool"
    bl_label = "Tether Drag"
    bl_description = (
        "Drag a joint or a bone, and the body follows while the pins hold.\n"
        "Ctrl-drag, or press R while dragging, to turn it in place.\n"
        "Click a joint to pin or unpin it. Drag while the timeline plays to record a path"
    )
    bl_icon = "ops.pose.push"
    bl_keymap = (
        ("tether.drag", PRESS, None),
        ("tether.drag", {**PRESS, "ctrl": True}, None),
        ("tether.record_path", PRESS, {"properties": [("wait_for_input", False)]}),
    )


class LimitTool(bpy.types.WorkSpaceTool):
    """The only tool with handles on the limits, so that no drag of a joint can change one."""

    bl_space_type = "VIEW_3D"
    bl_context_mode = "POSE"
    bl_idname = "tether.limit_tool"
    bl_label = "Tether Limits"
    bl_description = "Select a bone, and drag the ends of its ranges"
    bl_icon = "ops.transform.rotate"


def is_chosen(context: Context, tool: type[DragTool | LimitTool]) -> bool:
    """Whether the view is in Pose Mode, with this tool."""
    chosen = context.workspace.tools.from_space_view3d_mode("POSE") if context.mode == "POSE" else None
    return chosen is not None and chosen.idname == tool.bl_idname


def _draw_joints() -> None:
    """Marks the joints that can be dragged, in front of the mesh. Those of the limbs, pelvis and head are larger."""
    context = cast(Context, bpy.context)
    if (rig := shown_rig(context)) and is_chosen(context, DragTool):
        character, bones = rig.tether.character, visible_bones(rig)
        main = {character.pelvis, character.head}
        main.update(name for limb in character.limbs for name in (limb.upper, limb.lower, limb.end))
        is_main = np.array([bone.name in main or not character.limbs for bone in bones], bool)
        heads, canvas = np.reshape([rig.matrix_world @ bone.head for bone in bones], (-1, 3)), Canvas(context)
        canvas.markers(heads[~is_main], NEUTRAL, OTHER_JOINT)
        canvas.markers(heads[is_main], NEUTRAL, MAIN_JOINT)


DRAW_HANDLERS = [(bpy.types.SpaceView3D, _draw_joints, "POST_PIXEL")]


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
        if rig is None or not is_chosen(context, LimitTool):
            return False
        return getattr(active_bone(rig), "name", None) in selected_bones(rig)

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
    """Adds the tools. Blender has no toolbar in background mode."""
    if not bpy.app.background:
        bpy.utils.register_tool(DragTool, after={"builtin.transform"}, separator=True)
        bpy.utils.register_tool(LimitTool, after={DragTool.bl_idname})


def unregister() -> None:
    """Undoes `register`."""
    if not bpy.app.background:
        bpy.utils.unregister_tool(LimitTool)
        bpy.utils.unregister_tool(DragTool)
