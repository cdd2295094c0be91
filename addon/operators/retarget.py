"""`tether.retarget`, and the operators that show and reset the pairing of bones."""

from typing import cast

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty

from ..jobs.report import Report
from ..progress import Job
from ..properties.types import Context, Rig
from .base import JobOperator, given_range, name_findings
from .rig_operator import RigOperator


def _source(rig: Rig, name: str) -> Rig:
    """The object of that name, or else the rig's stored source."""
    from ..core import ikcore
    from ..errors import SceneError

    source = bpy.data.objects.get(name) if name else rig.tether.retarget.source
    if source is None or source.type != "ARMATURE" or source == rig:
        others = [obj.name for obj in bpy.data.objects if obj.type == "ARMATURE" and obj != rig]
        fault = f'"{name}" is not another armature' if name else "No source is chosen"
        remedy = ikcore.errors.suggestions(name, others) if others else "Import a capture or a clip first."
        raise SceneError(f"{fault}. {remedy}")
    return cast(Rig, source)


class TETHER_OT_retarget(JobOperator):
    """Retargets another armature's motion onto the active rig."""

    bl_idname = "tether.retarget"
    bl_label = "Retarget"
    bl_description = "Put the source's motion on this rig, as a new action. Its other actions are kept"

    source: StringProperty(name="Source", description="The source armature's name", options={"SKIP_SAVE", "HIDDEN"})
    frame_start: IntProperty(name="Start", description="The first frame to retarget", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to retarget", options={"SKIP_SAVE", "HIDDEN"})
    all_actions: BoolProperty(
        name="All Actions", description="Make an action from each of the source's", options={"SKIP_SAVE", "HIDDEN"}
    )

    @classmethod
    def description(cls, context: Context, properties: "TETHER_OT_retarget") -> str:
        """The tooltip, for one action or for all."""
        return "Make an action for this rig from each of the source's" if properties.all_actions else cls.bl_description

    def job(self, context: Context, rig: Rig) -> Job[list[Report]]:
        from ..jobs.retarget import retarget

        return retarget(context, rig, _source(rig, self.source), **given_range(self), all_actions=self.all_actions)

    def finish(self, context: Context, result: list[Report]) -> None:
        for warning in dict.fromkeys(warning for report in result for warning in report.warnings):
            self.report({"WARNING"}, warning)
        for report in result:
            done = f'Retargeted frames {report.frame_start} to {report.frame_end} into "{report.action}"'
            if report.findings:
                self.report({"WARNING"}, f"{done}, but {name_findings(report)}")
            else:
                self.report({"INFO"}, f"{done}: no fault found")


class TETHER_OT_pair_bones(JobOperator):
    """Lists the pairing of bones."""

    bl_idname = "tether.pair_bones"
    bl_label = "Pair Bones"
    bl_description = "List which bone of the source each bone will follow. Your corrections are kept"

    source: StringProperty(name="Source", description="The source armature's name", options={"SKIP_SAVE", "HIDDEN"})

    def job(self, context: Context, rig: Rig) -> Job[list[str]]:
        from ..jobs.retarget import pair_bones

        return pair_bones(context, rig, _source(rig, self.source))

    def finish(self, context: Context, result: list[str]) -> None:
        for warning in result:
            self.report({"WARNING"}, warning)


class TETHER_OT_reset_pairs(RigOperator):
    """Drops the user's corrections of the pairing."""

    bl_idname = "tether.reset_pairs"
    bl_label = "Reset"
    bl_description = "Drop your corrections, so that each bone follows the one that Tether chose"

    def act(self, context: Context, rig: Rig) -> None:
        for pair in rig.tether.retarget.pairs:
            pair.source = pair.found
