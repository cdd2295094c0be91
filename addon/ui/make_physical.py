"""The Make Physical panel."""

from bpy.types import UILayout

from ..properties.types import Context, Rig
from .main import RigPanel, draw_frame_range, main_row, paragraph, wide_column


class TETHER_PT_make_physical(RigPanel):
    """Give a blocked jump, flip or run its weight, and keep its poses and timing."""

    bl_label = "Make Physical"
    job = "PHYSICAL"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        from ..jobs.physics_report import running

        if (share := running.get(self.bl_label)) is not None:
            layout.progress(factor=share, text=f"{share:.0%}")
            layout.label(text="Esc: Cancel")
            return
        main_row(layout).operator("tether.make_physical", icon="FORCE_FORCE")
        settings, row = rig.tether.physics, wide_column(layout).row(align=True)
        row.prop(settings, "show_physics", toggle=True, icon="HIDE_OFF")
        if settings.show_physics:
            row.operator("tether.check", text="Trace", icon="FILE_REFRESH")
        for warning in _warnings(rig):
            paragraph(layout, context, warning, "INFO")


class TETHER_PT_make_physical_options(RigPanel):
    """How far and on which frames the motion is corrected, and on what ground."""

    bl_label = "Options"
    bl_parent_id = TETHER_PT_make_physical.__name__
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.prop(rig.tether.physics, "strength", slider=True)
        layout.prop(rig.tether.physics, "retime_flights")
        draw_frame_range(layout, rig.tether.physics)
        layout.prop(rig.tether.physics, "friction")


def _warnings(rig: Rig) -> list[str]:
    """Those of Make Physical, while the rig plays its result. Only the optimisers report an effort."""
    from ..jobs.physics_report import recalled

    report = recalled(rig)
    return list(report["warnings"]) if report and not any(report["effort"]) else []
