"""The Clean job: its button, the list of contacts, and how they are found and held."""

from bpy.types import UILayout

from ..properties.contacts import TetherContact
from ..properties.types import Context, Rig
from .main import RigPanel, RowList, draw_fields, main_row, paragraph


class TETHER_UL_contacts(RowList):
    """Each contact with its frames."""

    def draw_row(self, context: Context, layout: UILayout, contact: TetherContact, index: int) -> None:
        from ..scene.problem.contacts import contact_label

        rig = contact.id_data
        layout.use_property_split = False
        split = layout.split(factor=0.52, align=True)
        row = split.row(align=True)
        row.alert = contact.enabled and contact.bone not in rig.pose.bones
        row.prop(contact, "enabled", text="")
        row.label(text=contact_label(rig, contact), translate=False)
        row = split.row(align=True)
        row.active = contact.enabled
        row.prop(contact, "frame_start", text="", emboss=False)
        row.prop(contact, "frame_end", text="", emboss=False)


class TETHER_PT_clean(RigPanel):
    """Stop feet and hands from sliding."""

    bl_label = "Clean"
    job = "CLEAN"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        main_row(layout).operator("tether.clean", icon="BRUSH_DATA")
        layout.use_property_split = False
        layout.prop(rig.tether, "remove_jitter")
        rate = rig.tether.character.frame_rate(context.scene)
        paragraph(layout, context, f"{rate:.4g} frames a real second", "TIME")


class TETHER_PT_contacts(RigPanel):
    """When each heel and toe is planted. Correct the list, then Bake."""

    bl_label = "Contacts"
    bl_parent_id = TETHER_PT_clean.__name__
    bl_order = 1
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        settings, ground = rig.tether, rig.tether.ground
        row = layout.row(align=True)
        row.operator("tether.find_contacts", icon="VIEWZOOM")
        row.operator("tether.add_contact", text="", icon="ADD")
        if not settings.contacts:
            return
        column = layout.column(align=True)
        column.active = ground.use_contacts
        column.template_list(TETHER_UL_contacts.__name__, "", settings, "contacts", settings, "active_contact_index")
        row = column.row(align=True)
        row.operator("tether.remove_contact", text="Remove", icon="REMOVE")
        row.operator("tether.clear_contacts", text="Clear", icon="X")
        if settings.active_contact_index < len(settings.contacts):
            contact = settings.contacts[settings.active_contact_index]
            layout.prop_search(contact, "bone", rig.pose, "bones", icon="BONE_DATA")
            layout.prop(contact, "head_tail")
        layout.prop(ground, "use_contacts")
        layout.operator("tether.bake", icon="KEYINGSET")


class TETHER_PT_contact_settings(RigPanel):
    """How contacts are found and held."""

    bl_label = "Options"
    bl_parent_id = TETHER_PT_clean.__name__
    bl_options = {"DEFAULT_CLOSED"}

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        layout.prop(rig.tether.character, "capture_rate", text="Rate")
        draw_fields(
            layout,
            rig.tether.ground,
            "sensitivity",
            "use_hands",
            "ease",
            "correct_travel",
            "floor",
            "floor_collection",
            "show_in_timeline",
        )
        layout.column(align=True).prop(rig.tether.ground, "velocity")
