"""The settings of Bake."""

from bpy.types import UILayout

from ..properties.types import Context, Rig
from .main import SettingsPanel, draw_fields, draw_frame_range, paragraph


class TETHER_PT_baking(SettingsPanel):
    """Which frames Bake keys, and how."""

    bl_label = "Baking"
    bl_order = 1

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        from ..jobs.bake import default_range

        first, last = default_range(context.scene, rig)
        paragraph(layout, context, f"Bakes frames {first} to {last}", "TIME")
        draw_frame_range(layout, rig.tether)
        draw_fields(layout, rig.tether, "smoothness", "remove_jitter", "loop", "use_few_keys")
        row = layout.row()
        row.active = rig.tether.use_few_keys
        row.prop(rig.tether, "key_tolerance")
