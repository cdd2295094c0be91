"""The limits of the active bone."""

from collections.abc import Sequence
from typing import Any, cast

from bpy.types import UILayout, bpy_struct

from ..properties.limits import TetherBone
from ..properties.types import Context, Rig, RigBone
from ..scene.rig.selection import active_bone
from .character import CharacterPanel
from .main import RigPanel, draw_fields, paragraph, wide_column

Field = tuple[bpy_struct, str, int]  # an owner, the name of its property and an index into that, or -1
# The properties of one axis: its limit switch, its two ends and its stiffness.
ROTATION_FIELDS = ("use_limit", "angle_min", "angle_max", "stiffness")
SLIDE_FIELDS = ("use_slide_limit", "slide_min", "slide_max", "slide_stiffness")
IK_FIELDS = ("use_ik_limit", "ik_min", "ik_max", "ik_stiffness")
BALL_AXES = ("Swing X", "Twist Y", "Swing Z")


class TETHER_PT_limits(CharacterPanel):
    """How far the active bone may turn."""

    bl_label = "Bone Limits"
    bl_order = 20

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        from ..scene.rig.limits import limit_warnings

        bone = active_bone(rig)
        if bone is None:
            paragraph(layout, context, "Select a bone in Pose Mode.", "INFO")
            return
        settings = bone.tether
        layout.label(text=bone.name, icon="BONE_DATA", translate=False)
        layout.prop(settings, "leave_out")
        if settings.leave_out:
            return
        layout.prop(settings, "joint", text="")
        if settings.joint == "BLENDER":
            _draw_blender_limits(context, layout, bone)
        elif settings.joint == "HINGE":
            layout.prop(settings, "hinge_axis")
            _draw_axis(layout, "Bend", None, [(settings, field, 0) for field in ROTATION_FIELDS])
        else:
            _draw_tether_limits(layout, settings)
        for warning in limit_warnings(bone, bone.name == rig.tether.floating_bone):
            paragraph(layout, context, warning, "ERROR")


class LimitsPanel(RigPanel):
    """A panel under that of the active bone's limits."""

    bl_parent_id = TETHER_PT_limits.__name__
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def shows(cls, rig: Rig) -> bool:
        bone = active_bone(rig)
        return bone is not None and not bone.tether.leave_out


class TETHER_PT_limit_axes(LimitsPanel):
    """The axes and the zero pose from which the joint's angles are measured."""

    bl_label = "Axes"

    @classmethod
    def shows(cls, rig: Rig) -> bool:
        bone = active_bone(rig)
        return bone is not None and super().shows(rig) and bone.tether.joint != "BLENDER"

    def draw_rig(self, _context: Context, layout: UILayout, rig: Rig) -> None:
        if bone := active_bone(rig):
            draw_fields(layout, bone.tether, "slant", "neutral")


class TETHER_PT_limit_slides(LimitsPanel):
    """Along which axes the active bone may slide."""

    bl_label = "Sliding"

    def draw_rig(self, context: Context, layout: UILayout, rig: Rig) -> None:
        bone = cast(RigBone, active_bone(rig))
        if bone.bone.use_connect:
            paragraph(layout, context, "A connected bone can't slide. Untick Connected in Edit Mode.", "INFO")
        for index, axis in enumerate("XYZ"):
            layout.prop(bone.tether, "slide", index=index, text=f"Along {axis}")
            if bone.tether.slide[index] or bone.name == rig.tether.floating_bone:
                _draw_axis(layout, axis, None, [(bone.tether, field, index) for field in SLIDE_FIELDS])


def _draw_blender_limits(context: Context, layout: UILayout, bone: RigBone) -> None:
    for index, axis in enumerate("xyz"):
        if bone.lock_rotation[index]:
            layout.label(text=f"{axis.upper()} has a transform lock", icon="LOCKED")
        else:
            fields = [(bone, f"{field}_{axis}", -1) for field in IK_FIELDS]
            _draw_axis(layout, BALL_AXES[index], (bone, f"lock_ik_{axis}", -1), fields)
    if any(each.type == "LIMIT_ROTATION" and each.owner_space == "LOCAL" and each.enabled for each in bone.constraints):
        paragraph(layout, context, "Its Limit Rotation constraint also applies.", "CON_ROTLIMIT")


def _draw_tether_limits(layout: UILayout, settings: TetherBone) -> None:
    if settings.joint == "EULER":
        layout.prop(settings, "euler_order")
    for index, axis in enumerate("XYZ"):
        name = axis if settings.joint == "EULER" else BALL_AXES[index]
        _draw_axis(layout, name, (settings, "lock", index), [(settings, field, index) for field in ROTATION_FIELDS])


def _draw_axis(layout: UILayout, name: str, lock: Field | None, fields: Sequence[Field]) -> None:
    """Draws one axis. `fields` are its limit switch, its two ends and its stiffness."""
    limit, low, high, stiffness = fields
    column = wide_column(layout)
    row = column.row(align=True)
    row.label(text=name)
    if lock:
        _draw(row, lock, text="Lock", toggle=True)
        if _value(lock):
            return
    _draw(row, limit, text="Limit", toggle=True)
    if _value(limit):
        row = column.row(align=True)
        row.alert = _value(low) > _value(high)
        _draw(row, low, text="Min")
        _draw(row, high, text="Max")
    _draw(column, stiffness, text="Stiffness", slider=True)


def _draw(layout: UILayout, field: Field, **options: Any) -> None:
    owner, name, index = field
    layout.prop(owner, name, index=index, **options)


def _value(field: Field) -> float:
    owner, name, index = field
    return getattr(owner, name) if index < 0 else getattr(owner, name)[index]
