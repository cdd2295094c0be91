"""The list of Check's findings."""

from bpy.types import UILayout

from ..jobs.findings import stored_findings
from ..properties.types import Context, Rig
from .main import RigPanel, line_length, paragraph

MOST_SHOWN = 12


class TETHER_PT_check(RigPanel):
    """What is visibly wrong with the motion."""

    bl_label = "Check"
    bl_order = 2
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.operator("tether.check", text="Check Motion", icon="VIEWZOOM")
        if not (checked := stored_findings(rig)):
            return
        if not checked.findings:
            paragraph(layout, context, f"No fault on frames {checked.frame_start} to {checked.frame_end}", "CHECKMARK")
        column = layout.column(align=True)
        for index, finding in enumerate(checked.findings[:MOST_SHOWN]):
            row = column.row(align=True)
            row.alert = finding.change in ("NEW", "WORSE")
            text = f"{finding.frame}: {finding.label}, {finding.bone}"
            if len(text) > line_length(context):
                text = f"{finding.frame}: {finding.label}"  # the tooltip names the bone
            row.operator("tether.show_finding", text=text, translate=False).index = index
        if (others := len(checked.findings) - MOST_SHOWN) > 0:
            paragraph(layout, context, f"And {others} more. Check a shorter range to see them.")
