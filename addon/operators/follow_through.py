"""The operators of the Follow-Through panel."""

from bpy.props import IntProperty

from ..jobs.report import Report
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.rig.selection import selected_bones
from .base import JobOperator, given_range, name_findings
from .rig_operator import RigOperator


class TETHER_OT_mark_trailing(RigOperator):
    """Marks the first bone of each selected chain."""

    bl_idname = "tether.mark_trailing"
    bl_label = "Mark Selected"
    bl_description = "Let the selected bones and all under them trail. With none selected, mark the character's tail"

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError

        bones = rig.pose.bones
        chosen = {name for name in selected_bones(rig) or [rig.tether.character.tail] if name in bones}
        if not chosen:
            raise SceneError("No bone is selected. Select a tail, an ear or a ponytail in Pose Mode.")
        for name in chosen:
            if chosen.isdisjoint(parent.name for parent in bones[name].parent_recursive):
                bones[name].tether.follow_through.enabled = True


class TETHER_OT_follow_through(JobOperator):
    """Keys the trailing of the marked bones."""

    bl_idname = "tether.follow_through"
    bl_label = "Follow Through"
    bl_description = "Key the marked bones to trail and settle, in a copy of the action. The original action is kept"

    frame_start: IntProperty(name="Start", description="The first frame to key", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to key", options={"SKIP_SAVE", "HIDDEN"})

    def job(self, context: Context, rig: Rig) -> Job[Report]:
        from ..jobs.follow_through import follow_through

        return follow_through(context, rig, **given_range(self))

    def finish(self, context: Context, result: Report) -> None:
        for warning in result.warnings:
            self.report({"WARNING"}, warning)
        done = f"Keyed the follow-through on frames {result.frame_start} to {result.frame_end}"
        if any(finding.change != "REMAINS" for finding in result.findings):
            self.report({"WARNING"}, f"{done}, but {name_findings(result)}")
        else:
            self.report({"INFO"}, done)
