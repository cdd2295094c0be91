"""The Retarget panel, with its options and the pairing of bones."""

from bpy.types import UILayout

from ..properties.retarget import TetherPair
from ..properties.types import Context, Rig
from .main import RigPanel, RowList, draw_fields, main_row, paragraph, wide_column
from .next_step import likely_source


class TETHER_UL_pairs(RowList):
    """Each bone with the source's bone that it follows."""

    def draw_row(self, context: Context, layout: UILayout, pair: TetherPair, index: int) -> None:
        source = pair.id_data.tether.retarget.source
        layout.alert = bool(source and source.pose and pair.source and pair.source not in source.pose.bones)
        row = layout.split(factor=0.5, align=True)
        row.label(text=_short(pair.bone), translate=False)
        row.label(text=_short(pair.source), icon="GREASEPENCIL" if pair.is_corrected else "NONE", translate=False)


class TETHER_PT_retarget(RigPanel):
    """Put another armature's motion on this rig."""

    bl_label = "Retarget"
    job = "RETARGET"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        source = likely_source(context, rig)
        layout.prop(rig.tether.retarget, "source", placeholder=source.name if source else "Armature")
        row = main_row(layout)
        row.enabled = source is not None
        row.operator("tether.retarget", icon="ARMATURE_DATA").source = source.name if source else ""


class TETHER_PT_retarget_settings(RigPanel):
    """What a retarget keeps."""

    bl_label = "Options"
    bl_parent_id = TETHER_PT_retarget.__name__
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        draw_fields(layout, rig.tether.retarget, "scale_travel", "use_contacts", "use_touch", "use_collision")
        layout.prop(rig.tether.ground, "floor")
        if source := likely_source(context, rig):
            button = layout.operator("tether.retarget", text="Retarget All Actions")
            button.source, button.all_actions = source.name, True


class TETHER_PT_retarget_bones(RigPanel):
    """Which bone of the source each bone follows."""

    bl_label = "Bones"
    bl_parent_id = TETHER_PT_retarget.__name__
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        settings, source = rig.tether.retarget, likely_source(context, rig)
        row = layout.row(align=True)
        row.enabled = source is not None
        row.operator("tether.pair_bones", icon="VIEWZOOM").source = source.name if source else ""
        row.operator("tether.reset_pairs", icon="LOOP_BACK")
        if not settings.pairs:
            paragraph(layout, context, "Bones are paired by their place in the body, whatever their names.", "INFO")
            return
        layout.template_list(TETHER_UL_pairs.__name__, "", settings, "pairs", settings, "active_pair_index", rows=8)
        if settings.active_pair_index < len(settings.pairs):
            pair, column = settings.pairs[settings.active_pair_index], wide_column(layout)
            column.label(text=f"{pair.bone} follows", translate=False)
            if source and source.pose:
                column.prop_search(pair, "source", source.pose, "bones", text="")
            else:
                column.prop(pair, "source", text="")


def _short(bone: str) -> str:
    """A bone's name without a prefix such as "mixamorig:", which would fill its half of a row."""
    return bone.rpartition(":")[2]
