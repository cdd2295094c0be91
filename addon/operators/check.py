"""`tether.check`, and `tether.show_finding`, which goes to one of its findings."""

from typing import Self

from bpy.props import IntProperty

from ..jobs.findings import stored_findings
from ..jobs.report import Report
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig, select_bones
from .base import JobOperator, given_range, name_findings
from .rig_operator import RigOperator


class TETHER_OT_check(JobOperator):
    """Checks the active rig's motion."""

    bl_idname = "tether.check"
    bl_label = "Check"
    bl_description = (
        "Look for skating feet, pops, feet under or over the ground, broken limits, an open loop "
        "and motion that gravity forbids"
    )

    frame_start: IntProperty(name="Start", description="The first frame to check", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to check", options={"SKIP_SAVE", "HIDDEN"})

    def job(self, context: Context, rig: Rig) -> Job[Report]:
        from ..jobs.bake import checked_range
        from ..jobs.check import check

        given = given_range(self)
        frames = checked_range(context.scene, rig, given.get("frame_start"), given.get("frame_end"), played=True)
        return check(context, rig, *frames)

    def finish(self, context: Context, result: Report) -> None:
        for warning in result.warnings:
            self.report({"WARNING"}, warning)
        done = f"Checked frames {result.frame_start} to {result.frame_end}"
        if result.findings:
            self.report({"WARNING"}, f"{done}: {name_findings(result)}")
        else:
            self.report({"INFO"}, f"{done}: no fault found")


class TETHER_OT_show_finding(RigOperator):
    """Goes to a finding's frame, and selects its bone."""

    bl_idname = "tether.show_finding"
    bl_label = "Show Finding"
    bl_description = "Go to the frame on which this fault is worst, and select its bone"
    bl_options = {"UNDO", "INTERNAL"}

    index: IntProperty(name="Index", description="The finding's place in the list", min=0, options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Context, properties: Self) -> str:
        """The tooltip: the finding in full, and its remedy."""
        from ..core import ikcore

        checked = stored_findings(active_rig(context))
        if not checked or properties.index >= len(checked.findings):
            return cls.bl_description
        finding = checked.findings[properties.index]
        kind = ikcore.check.KINDS.get(finding.kind)
        return f"{finding.message} {kind.remedy if kind else ''}\nClick to go there"

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError

        checked = stored_findings(rig)
        if not checked or self.index >= len(checked.findings):
            raise SceneError(f'"{rig.name}" has no finding number {self.index}. Run Check.')
        finding = checked.findings[self.index]
        context.scene.frame_set(finding.frame)
        if finding.bone in rig.pose.bones:
            select_bones(rig, [finding.bone])
