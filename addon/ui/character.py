"""The Character panel: one button to set a rig up, what it found, and the tools for its limits."""

from bpy.types import PropertyGroup, UILayout

from ..properties.character import TetherLimb
from ..properties.types import Context, Rig
from .main import RigPanel, RowList, draw_fields, paragraph, wide_column


class TETHER_UL_limbs(RowList):
    """Each arm and leg, with a button to flip its bend."""

    def draw_row(self, context: Context, layout: UILayout, limb: TetherLimb, index: int) -> None:
        row = layout.row(align=True)
        row.alert = not all(name in limb.id_data.pose.bones for name in (limb.upper, limb.lower))
        row.label(text=limb.label, icon="BONE_DATA")
        flip = row.operator("tether.flip_limb", text="", icon="ARROW_LEFTRIGHT", depress=limb.flipped)
        flip.index = index


class TETHER_PT_character(RigPanel):
    """Prepare a person or an animal with one click."""

    bl_label = "Character"
    bl_order = 3
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        character = rig.tether.character
        column = layout.column(align=True)
        column.operator("tether.set_up_character", icon="OUTLINER_OB_ARMATURE").heel_lift = True
        column.operator("tether.pin_feet", icon="PINNED").heel_lift = True
        if character.summary:
            paragraph(layout, context, character.summary, "CHECKMARK")
        if character.doubts:
            paragraph(layout, context, f"{character.doubts} Check the Body panel.", "ERROR")
        column = wide_column(layout)
        column.label(text="Floating Bone")
        column.prop_search(rig.tether, "floating_bone", rig.pose, "bones", text="", icon="BONE_DATA")


class CharacterPanel(RigPanel):
    """A folded panel under the Character panel."""

    bl_parent_id = TETHER_PT_character.__name__
    bl_options = {"DEFAULT_CLOSED"}


class TETHER_PT_body(CharacterPanel):
    """The bones that Set Up Character found. Pick others where it erred, then update the limits."""

    bl_label = "Body"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        character = rig.tether.character
        draw_bones(layout, rig, character, ("pelvis", "head", "tail"))
        column = layout.column(align=True)
        column.template_list(TETHER_UL_limbs.__name__, "", character, "limbs", character, "active_limb_index", rows=4)
        row = column.row(align=True)
        row.operator("tether.add_limb", text="Add", icon="ADD")
        row.operator("tether.remove_limb", text="Remove", icon="REMOVE")
        if character.active_limb_index < len(character.limbs):
            _draw_limb(layout, rig, character.limbs[character.active_limb_index])
        layout.operator("tether.set_up_character", text="Update Limits", icon="FILE_REFRESH").find = False


class TETHER_PT_real_world(CharacterPanel):
    """How large the character really is and how fast it really moves, for contacts and physics."""

    bl_label = "Real Size and Speed"
    bl_order = 10

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.use_property_split = False
        draw_fields(layout.column(align=True), rig.tether.character, "height", "capture_rate")


class TETHER_PT_limit_tools(CharacterPanel):
    """Change many bones' limits at once, or carry a set-up to another rig."""

    bl_label = "Limits and Presets"
    bl_order = 30

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        column = layout.column(align=True)
        column.operator("tether.limits_from_animation", icon="ACTION")
        column.operator_menu_enum("tether.mirror_limits", "from_side", icon="MOD_MIRROR")
        column = layout.column(align=True)
        column.operator("tether.save_setup", icon="EXPORT")
        column.operator("tether.load_setup", icon="IMPORT")


def _draw_limb(layout: UILayout, rig: Rig, limb: TetherLimb) -> None:
    draw_fields(layout.column(align=True), limb, "kind", "side")
    draw_bones(layout, rig, limb, ("upper", "lower", "end", "toe")[: 4 if limb.kind == "LEG" else 3])
    column = wide_column(layout)
    column.prop(limb, "front")
    if limb.kind == "LEG":
        column.prop(limb, "on_toes")


def draw_bones(layout: UILayout, rig: Rig, owner: PropertyGroup, fields: tuple[str, ...]) -> None:
    """Fields that choose bones. Their names are long, so they get most of the width."""
    column = layout.column(align=True)
    for field in fields:
        row = column.split(factor=0.27, align=True)
        row.label(text=owner.bl_rna.properties[field].name)
        row.prop_search(owner, field, rig.pose, "bones", text="", icon="BONE_DATA")
