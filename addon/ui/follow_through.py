"""The Follow-Through panel."""

from bpy.types import UILayout

from ..properties.types import Context, Rig
from .main import RigPanel, draw_fields
from .make_physical import TETHER_PT_make_physical


class TETHER_PT_follow_through(RigPanel):
    """Let a tail, ears or a ponytail trail the body and settle."""

    bl_label = "Follow-Through"
    bl_parent_id = TETHER_PT_make_physical.__name__
    bl_order = 1
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        marked = [bone for bone in rig.pose.bones if bone.tether.follow_through.enabled]
        layout.operator("tether.mark_trailing", icon="ADD")
        for bone in marked:
            box, settings = layout.box(), bone.tether.follow_through
            row = box.row()
            row.label(text=bone.name, icon="BONE_DATA", translate=False)
            row.prop(settings, "enabled", text="", icon="X", emboss=False)
            draw_fields(box.column(align=True), settings, "stiffness", "damping", "amount")
        column = layout.column()
        column.active = bool(marked)
        draw_fields(column, rig.tether, "loop", "use_few_keys")
        column.operator("tether.follow_through", icon="FORCE_HARMONIC")
