"""`tether.live`, `tether.key_pose` and `tether.start_dragging`."""

import bpy
from bpy.props import BoolProperty

from ..properties.types import Context, Rig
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
        context.view_layer.objects.active = rig
        bpy.ops.object.mode_set(mode="POSE")
        if not bpy.app.background:  # which has no toolbar
            bpy.ops.wm.tool_set_by_id(name="tether.drag_tool", space_type="VIEW_3D")


def unregister() -> None:
    """Ends live mode."""
    from ..jobs import live

    live.stop()
