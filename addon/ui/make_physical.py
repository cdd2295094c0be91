"""The Make Physical panel."""

from bpy.types import UILayout

from ..properties.types import Context, Rig
from .main import SubPanel, draw_frame_range, paragraph, wide_column


class TETHER_PT_make_physical(SubPanel):
    """Give a blocked jump, flip or run its weight, and keep its poses and timing."""

    bl_label = "Make Physical"
    bl_options = {"HIDE_HEADER"}
    job = "PHYSICAL"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        from ..jobs.physics_report import running

        if (share := running.get(self.bl_label)) is not None:
            layout.progress(factor=share, text=f"{share:.0%}")
            layout.label(text="Esc: Cancel")
            return
        settings, row = rig.tether.physics, layout.row()
        row.scale_y = 1.4
        row.operator("tether.make_physical", icon="FORCE_FORCE")
        wide_column(layout).prop(settings, "strength", slider=True)
        layout.prop(settings, "retime_flights")
        row = wide_column(layout).row(align=True)
        row.prop(settings, "show_physics", toggle=True, icon="HIDE_OFF")
        if settings.show_physics:
            row.operator("tether.check", text="Trace", icon="FILE_REFRESH")
        for warning in _warnings(rig):
            paragraph(layout, context, warning, "INFO")


class TETHER_PT_make_physical_options(SubPanel):
    """Which frames are corrected, and on what ground."""

    bl_label = "Options"
    bl_parent_id = TETHER_PT_make_physical.__name__
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        draw_frame_range(layout, rig.tether.physics)
        layout.prop(rig.tether.physics, "friction")


def _warnings(rig: Rig) -> list[str]:
    """Those of Make Physical, while the rig plays its result. Only the optimisers report an effort."""
    from ..jobs.physics_report import recalled

    report = recalled(rig)
    return list(report["warnings"]) if report and not any(report["effort"]) else []
