"""`tether.bake`, and the two ways to leave a bake: `tether.back_to_source` and `tether.keep_bake`."""

from bpy.props import IntProperty

from ..jobs.report import Report
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig
from .base import JobOperator, announce, given_range
from .rig_operator import RigOperator


class TETHER_OT_bake(JobOperator):
    """Bakes the active rig."""

    bl_idname = "tether.bake"
    bl_label = "Bake"
    bl_description = "Solve every frame and key the result in a copy of the action. The original action is kept"

    frame_start: IntProperty(name="Start", description="The first frame to bake", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to bake", options={"SKIP_SAVE", "HIDDEN"})

    def job(self, context: Context, rig: Rig) -> Job[Report]:
        from ..jobs.bake import bake

        return bake(context, rig, **given_range(self))

    def finish(self, context: Context, result: Report) -> None:
        announce(self, result, f"Baked frames {result.frame_start} to {result.frame_end}")


class BakedRigOperator(RigOperator):
    """Base of an operator that needs a bake."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        from ..scene.animation.source import has_bake

        if not super().poll(context):
            return False
        cls.poll_message_set("The rig's active action is not a bake")
        return has_bake(active_rig(context))


class TETHER_OT_back_to_source(BakedRigOperator):
    """Undoes a bake."""

    bl_idname = "tether.back_to_source"
    bl_label = "Back to Source"
    bl_description = "Return to the animation and pose from before the bake. A bake that you edited stays in the file"

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.bake import back_to_source

        back_to_source(context, rig)


class TETHER_OT_keep_bake(BakedRigOperator):
    """Adopts a bake."""

    bl_idname = "tether.keep_bake"
    bl_label = "Keep"
    bl_description = "Make this bake the rig's own animation, so that the next Bake builds on it instead of redoing it"

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.bake import keep_bake

        keep_bake(rig)
