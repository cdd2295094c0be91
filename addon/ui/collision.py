"""The Collision panel."""

from bpy.types import UILayout

from ..properties.types import Context, Rig
from .main import SettingsPanel, draw_fields


class TETHER_PT_collision(SettingsPanel):
    """Keep the body out of itself, the Floor and obstacles."""

    bl_label = "Collision"
    bl_order = 2

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        settings = rig.tether.collision
        if not rig.tether.character.surface.capsules:
            layout.label(text="Run Set Up Character first", icon="INFO")
        layout.prop(settings, "enabled")
        column = layout.column()
        column.active = settings.enabled
        draw_fields(column.column(align=True), settings, "use_body", "use_floor")
        if settings.use_floor:
            column.prop(rig.tether.ground, "floor", text="Floor Object")
        draw_fields(column, settings, "obstacles", "margin", "fix_source")
