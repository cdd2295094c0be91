"""Couplings between joints, the plane, the preferred pose and the choice of solver."""

from bpy.types import UILayout

from ..properties.joints import COUPLINGS, TetherCoupling
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig
from .character import CharacterPanel
from .main import RowList, SettingsPanel, draw_fields, paragraph, wide_column

ICONS = {kind: icon for kind, _, _, icon, _ in COUPLINGS}


class TETHER_UL_couplings(RowList):
    """Each coupling, with its switch."""

    def draw_row(self, context: Context, layout: UILayout, coupling: TetherCoupling, index: int) -> None:
        row = layout.row(align=True)
        row.use_property_split = False
        row.prop(coupling, "enabled", text="")
        row.prop(coupling, "name", text="", emboss=False, icon=ICONS[coupling.kind])


class TETHER_PT_joints(CharacterPanel):
    """How the joints work together."""

    bl_label = "Joint Couplings"
    bl_order = 22

    def draw_rig(self, _context: Context, layout: UILayout, rig: Rig) -> None:
        joints, column = rig.tether.joints, layout.column(align=True)
        column.use_property_split = False
        if joints.couplings:
            column.template_list(
                TETHER_UL_couplings.__name__, "", joints, "couplings", joints, "active_coupling_index", rows=2
            )
        row = column.row(align=True)
        row.operator_menu_enum("tether.add_coupling", "kind", text="Add", icon="ADD")
        if coupling := joints.active:
            row.operator("tether.remove_coupling", text="Remove", icon="REMOVE")
            column = layout.column()
            column.active = coupling.enabled
            DRAW[coupling.kind](column, rig, coupling)


class TETHER_PT_comfort(CharacterPanel):
    """A pose that the body settles towards, where the goals leave it a choice."""

    bl_label = "Comfort"
    bl_order = 23

    def draw_header(self, context: Context) -> None:
        if rig := active_rig(context):
            self.layout.prop(rig.tether.joints, "use_preferred_pose", text="")

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        count = len(rig.tether.joints.preferred_pose)
        paragraph(layout, context, f"Bones stored: {count}" if count else "Pose the rig, then store the pose.")
        row = layout.row(align=True)
        row.operator("tether.store_preferred_pose", text="Store Pose")
        if count:
            row.operator("tether.forget_preferred_pose", text="Forget")


class TETHER_PT_advanced(SettingsPanel):
    """Settings that few rigs need."""

    bl_label = "Advanced"
    bl_order = 90

    def draw_rig(self, _context: Context, layout: UILayout, rig: Rig) -> None:
        layout.prop(rig.tether.joints, "planar")
        column = wide_column(layout)
        column.label(text="Solver")
        column.prop(rig.tether, "solver", text="")


def _draw_group(layout: UILayout, rig: Rig, coupling: TetherCoupling) -> None:
    row = layout.row(align=True)
    row.use_property_split = False
    row.prop(coupling, "axes", text="", toggle=True)
    _draw_members(layout, rig, coupling, ["factor"], "Share")


def _draw_relation(layout: UILayout, rig: Rig, coupling: TetherCoupling) -> None:
    _draw_members(layout, rig, coupling, ["axis", "factor"], "Times")
    draw_fields(layout, coupling, "comparison", "value")
    layout.use_property_split = False
    layout.prop(coupling, "from_source")


def _draw_members(layout: UILayout, rig: Rig, coupling: TetherCoupling, fields: list[str], factor_label: str) -> None:
    for index, member in enumerate(coupling.members):
        column = wide_column(layout)
        row = column.row(align=True)
        row.prop_search(member, "bone", rig.pose, "bones", text="", icon="BONE_DATA")
        row.operator("tether.trim_coupling", text="", icon="REMOVE").index = index
        row = column.split(factor=0.3, align=True) if len(fields) > 1 else column
        for field in fields:
            row.prop(member, field, text=factor_label if field == "factor" else "")
    layout.operator("tether.extend_coupling", text="Add Selected Bones", icon="ADD")


def _draw_polygon(layout: UILayout, rig: Rig, coupling: TetherCoupling) -> None:
    layout.prop_search(coupling, "bone", rig.pose, "bones", icon="BONE_DATA")
    column = wide_column(layout)
    for index, corner in enumerate(coupling.corners):
        row = column.row(align=True)
        draw_fields(row, corner, "x", "z")
        row.operator("tether.trim_coupling", text="", icon="REMOVE").index = index
    layout.operator("tether.extend_coupling", text="Add Corner from Pose", icon="ADD")


def _draw_shoulder(layout: UILayout, rig: Rig, coupling: TetherCoupling) -> None:
    layout.prop_search(coupling, "bone", rig.pose, "bones", text="Arm", icon="BONE_DATA")
    layout.prop_search(coupling, "clavicle", rig.pose, "bones", icon="BONE_DATA")
    layout.prop(coupling, "share")


DRAW = {"GROUP": _draw_group, "RELATION": _draw_relation, "POLYGON": _draw_polygon, "SHOULDER": _draw_shoulder}
