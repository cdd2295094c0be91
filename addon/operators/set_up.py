"""Set Up Character, and the operators that edit its result."""

from __future__ import annotations

from math import pi, radians
from typing import TYPE_CHECKING, Any, cast

from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty

from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig, selected_bones
from .base import JobOperator
from .goals import heel_lift_option
from .rig_operator import RigOperator

if TYPE_CHECKING:
    from ..jobs.set_up import Findings


def _bones(count: int) -> str:
    return f"{count} bone{'s' * (count != 1)}"


def _only_selected() -> Any:
    return BoolProperty(name="Only Selected", description="Change only the selected bones", options={"SKIP_SAVE"})


def _chosen_bones(rig: Rig, only_selected: bool) -> list[str]:
    from ..errors import SceneError

    bones = selected_bones(rig) if only_selected else []
    if only_selected and not bones:
        raise SceneError(f'No bone of "{rig.name}" is selected. Select some, or untick Only Selected.')
    return bones


class TETHER_OT_set_up_character(JobOperator):
    """Find the pelvis, spine and limbs, and give the bones natural limits that hold the present animation."""

    bl_idname = "tether.set_up_character"
    bl_label = "Set Up Character"

    find: BoolProperty(
        name="Find Body",
        description="Search the skeleton afresh. When off, use the bones that the panel shows",
        default=True,
        options={"SKIP_SAVE"},
    )
    keep_limits: BoolProperty(
        name="Keep My Limits",
        description="Leave alone the bones whose limits you have set or edited",
        default=True,
        options={"SKIP_SAVE"},
    )
    heel_lift: heel_lift_option()

    @classmethod
    def description(cls, _context: object, properties: Any) -> str:
        return "" if properties.find else "Write the limits again, for the bones that are chosen here"

    def job(self, context: Context, rig: Rig) -> Job[Findings]:
        from ..jobs.set_up import set_up

        return set_up(context, rig, self.find, self.keep_limits)

    def finish(self, context: Context, result: Findings) -> None:
        from ..jobs.pins import let_heels_lift

        if self.heel_lift:
            let_heels_lift(active_rig(context), result.pinned)
        kept = f". Kept your limits on {_bones(len(result.kept))}" if result.kept else ""
        self.report({"INFO"}, result.summary + kept + ". Pinned the feet" * bool(result.pinned))
        for warning in result.warnings:
            self.report({"WARNING"}, warning)


class TETHER_OT_flip_limb(JobOperator):
    """Make this knee or elbow bend the other way."""

    bl_idname = "tether.flip_limb"
    bl_label = "Flip Bend"

    index: IntProperty(name="Limb", description="The limb's place in the list, counted from 0", min=0)

    def job(self, context: Context, rig: Rig) -> Job[None]:
        from ..jobs.set_up import flip_limb

        return flip_limb(context, rig, self.index)

    def finish(self, context: Context, result: None) -> None:
        self.report({"INFO"}, "The joint now bends the other way")


class TETHER_OT_add_limb(RigOperator):
    """Add an arm or a leg that was not found. Choose its bones, then press Update Limits."""

    bl_idname = "tether.add_limb"
    bl_label = "Add Limb"

    def act(self, context: Context, rig: Rig) -> None:
        from ..scene.problem.character import add_named

        character = rig.tether.character
        add_named(character.limbs, "Limb")
        character.active_limb_index = len(character.limbs) - 1


class TETHER_OT_remove_limb(RigOperator):
    """Stop treating these bones as a limb. Update Limits then frees them."""

    bl_idname = "tether.remove_limb"
    bl_label = "Remove Limb"

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError

        character = rig.tether.character
        limbs, index = character.limbs, character.active_limb_index
        if index >= len(limbs):
            raise SceneError(f'"{rig.name}" has no limb to remove. Choose one in the list.')
        if rig.override_library and index < len(cast(Rig, rig.override_library.reference).tether.character.limbs):
            raise SceneError(f"The {limbs[index].label} belongs to the linked file. Remove it there.")
        limbs.remove(index)
        character.active_limb_index = max(index - 1, 0)


class TETHER_OT_pin_feet(RigOperator):
    """Hold each foot where it stands now."""

    bl_idname = "tether.pin_feet"
    bl_label = "Pin Feet"

    heel_lift: heel_lift_option()

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.pins import let_heels_lift
        from ..jobs.set_up import pin_feet

        pinned = pin_feet(context, rig)
        if self.heel_lift:
            let_heels_lift(rig, pinned)
        self.report({"INFO"}, f"Pinned {', '.join(pinned)}" if pinned else "The feet are pinned already")


class TETHER_OT_limits_from_animation(JobOperator):
    """Give the bones the ranges that they move through in the present animation."""

    bl_idname = "tether.limits_from_animation"
    bl_label = "Limits From Animation"

    widen: BoolProperty(
        name="Only Widen", description="Keep the present ranges, and open them where they are too tight"
    )
    margin: FloatProperty(
        name="Margin", description="Room beyond the animation", default=radians(5), min=0, max=pi, subtype="ANGLE"
    )
    only_selected: _only_selected()

    def job(self, context: Context, rig: Rig) -> Job[list[str]]:
        from ..jobs.limits import limits_from_animation

        return limits_from_animation(context, rig, _chosen_bones(rig, self.only_selected), self.widen, self.margin)

    def finish(self, context: Context, result: list[str]) -> None:
        self.report({"INFO"}, f"Changed the limits of {_bones(len(result))}")


class TETHER_OT_mirror_limits(JobOperator):
    """Give the bones of one side the mirror image of the other side's limits."""

    bl_idname = "tether.mirror_limits"
    bl_label = "Mirror Limits"

    from_side: EnumProperty(
        name="Direction",
        description="Which side's limits are copied",
        items=[
            ("LEFT", "Left to Right", "Copy from the character's own left"),
            ("RIGHT", "Right to Left", "Copy from the character's own right"),
        ],
    )
    only_selected: _only_selected()

    def job(self, context: Context, rig: Rig) -> Job[list[str]]:
        from ..jobs.limits import mirror_limits

        return mirror_limits(context, rig, self.from_side, _chosen_bones(rig, self.only_selected))

    def finish(self, context: Context, result: list[str]) -> None:
        self.report({"INFO"}, f"Mirrored the limits of {_bones(len(result))}")
