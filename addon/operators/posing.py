"""`tether.live`, `tether.key_pose`, `tether.start_dragging`, and the undo steps of live mode."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from ..properties.types import Context, Rig
from ..scene.rig.selection import select_bones, selected_bones, visible_bones
from .rig_operator import RigOperator


class TETHER_OT_live(RigOperator):
    """Keep the rig solved while you move its targets, edit its curves or scrub. A bake turns this off."""

    bl_idname = "tether.live"
    bl_label = "Live Mode"
    bl_options = {"UNDO"}

    enable: BoolProperty(name="Enable", description="Turn live mode on, not off", default=True, options={"SKIP_SAVE"})

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs import live

        (live.start if self.enable else live.stop)(rig)


class TETHER_OT_key_pose(RigOperator):
    """Key the rig's whole current pose on this frame, in its active action."""

    bl_idname = "tether.key_pose"
    bl_label = "Key Pose"

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.keying import key_pose

        count = key_pose(context, rig)
        self.report({"INFO"}, f"Keyed {count} bone{'s' * (count != 1)} on frame {context.scene.frame_current}")


class TETHER_OT_start_dragging(RigOperator):
    """Go to Pose Mode, and choose the tool that drags joints."""

    bl_idname = "tether.start_dragging"
    bl_label = "Pose Mode to Drag"
    bl_options = {"UNDO"}

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError

        if not rig.visible_get():
            raise SceneError(f'"{rig.name}" is hidden. Show it in the Outliner.')
        if context.active_object != rig and context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        context.view_layer.objects.active = rig
        rig.select_set(True)
        bpy.ops.object.mode_set(mode="POSE")
        if len(selected_bones(rig)) == len(visible_bones(rig)) > 1:  # as after an import: their limits hide the figure
            select_bones(rig, [])
        if not bpy.app.background:  # which has no toolbar
            bpy.ops.wm.tool_set_by_id(name="tether.drag_tool", space_type="VIEW_3D")


class StoreKeys(bpy.types.Operator):
    """Base of the operators that put live mode's automatic keys in the undo step of the move that led to them.

    Blender replaces the last undo step if that is named `bl_undo_group`, and else adds one.
    """

    bl_options = {"INTERNAL", "UNDO_GROUPED"}

    def execute(self, context: Context) -> set[Any]:
        for obj in filter(None, {*context.selected_objects, context.active_object}):
            obj.update_tag(refresh={"OBJECT", "DATA", "TIME"})  # the replaced step knew what an undo has to refresh
        context.view_layer.update()
        return {"FINISHED"}


class TETHER_OT_store_move(StoreKeys):
    """Store the automatic keys with the last move."""

    bl_idname = "tether.store_move"
    bl_label = "Store Keys"
    bl_undo_group = "Move"


class TETHER_OT_store_turn(StoreKeys):
    """Store the automatic keys with the last turn."""

    bl_idname = "tether.store_turn"
    bl_label = "Store Keys"
    bl_undo_group = "Rotate"


def unregister() -> None:
    """Ends live mode."""
    from ..jobs import live

    live.stop()
