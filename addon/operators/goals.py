"""The operators that edit a rig's list of goals."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Event, Object

from ..properties.kinds import KIND_ITEMS
from ..properties.types import Context, Rig
from ..scene.rig.selection import selected_bones
from .rig_operator import RigOperator

FADE_SECONDS = 0.4  # the fade in and out of a new Follow Curve goal
FADE_SHARE = 0.25  # at most, of the frame range


def bone_option() -> Any:
    """The property by which a script names the bone."""
    description = "The bone. If empty, each selected bone"
    return StringProperty(name="Bone", description=description, options={"SKIP_SAVE", "HIDDEN"})


def _index_option() -> Any:
    description = "The goal's place in the list, from 0. At -1, the active goal"
    return IntProperty(name="Goal", description=description, default=-1, min=-1, options={"SKIP_SAVE", "HIDDEN"})


def heel_lift_option() -> Any:
    """The option by which the panel's buttons give a foot's new pin Heel Lift. A script's pins stay flat."""
    description = "Let the heel of a newly pinned foot rise when the leg needs it"
    return BoolProperty(name="Heel Lift", description=description, options={"SKIP_SAVE"})


class TETHER_OT_add_goal(RigOperator):
    """Give each selected bone a new empty as its goal. Nothing moves until you move the empty and solve."""

    bl_idname = "tether.add_goal"
    bl_label = "Add Goal"

    bone: bone_option()
    target: StringProperty(
        name="Target", description="The object to reach. If empty, a new empty at the bone", options={"SKIP_SAVE"}
    )
    kind: EnumProperty(name="Kind", description="What the goal asks", items=KIND_ITEMS, options={"SKIP_SAVE"})
    pin: BoolProperty(name="Pin", description="Hold the goal exactly, before all others", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, _context: Context, properties: Any) -> str:
        """The tooltip, which is the kind's where a button sets one."""
        tooltips = {kind: tooltip for kind, _, tooltip, *_ in KIND_ITEMS}
        return tooltips[properties.kind] if properties.is_property_set("kind") else ""

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.goals import add_goal
        from ..scene.problem.adapters import ADAPTERS

        target = find_object(self.target) if self.target else None
        whole_body = ADAPTERS[self.kind].whole_body and rig.pose.bones
        named = self.bone or (rig.tether.floating_bone or rig.pose.bones[0].name if whole_body else "")
        for bone in chosen_bones(rig, named):
            add_goal(context, rig, bone, target, self.kind, self.pin)


class TETHER_OT_add_pin(RigOperator):
    """Hold each selected bone where it is and as it is turned, whatever the other goals ask."""

    bl_idname = "tether.add_pin"
    bl_label = "Add Pin"

    bone: bone_option()
    heel_lift: heel_lift_option()

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.goals import add_goal

        for bone in chosen_bones(rig, self.bone):
            goal = add_goal(context, rig, bone, kind="POSE", pin=True)
            goal.heel_lift = self.heel_lift and goal.can_lift_heel


class TETHER_OT_make_root(RigOperator):
    """Hold the selected bone still and let the whole body, hips included, move about it. No parent changes."""

    bl_idname = "tether.make_root"
    bl_label = "Make Root"

    bone: bone_option()

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError
        from ..jobs.goals import make_root

        bones = chosen_bones(rig, self.bone)
        if len(bones) > 1:
            raise SceneError(f"{len(bones)} bones are selected. Select the one that should be the root.")
        make_root(context, rig, bones[0])


class TETHER_OT_follow_curve(RigOperator):
    """Send the selected bone along a curve at even speed, easing onto it and off again."""

    bl_idname = "tether.follow_curve"
    bl_label = "Follow Curve"

    bone: bone_option()
    curve: StringProperty(
        name="Curve",
        description="The curve object. If empty, the selected curve",
        search=lambda _self, context, _text: _curve_names(context.scene.objects),
        options={"SKIP_SAVE"},
    )
    follow_tangent: BoolProperty(
        name="Follow Tangent", description="Also turn the bone with the curve and its tilt", options={"SKIP_SAVE"}
    )

    def invoke(self, context: Context, _event: Event) -> set[Any]:
        """Asks for the curve unless exactly one is selected."""
        curves = _curve_names(context.scene.objects)
        if self.curve or not curves or len(_curve_names(context.selected_objects)) == 1:
            return self.execute(context)
        self.curve = curves[0]
        return context.window_manager.invoke_props_dialog(self)

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError
        from ..jobs.bake import default_range
        from ..jobs.goals import add_goal
        from ..scene.problem.curves import check_spline

        names = [self.curve] if self.curve else _curve_names(context.selected_objects)
        if len(names) != 1:
            raise SceneError(f"{len(names)} curves are selected. Select one curve, and then the rig.")
        curve = find_object(names[0])
        if curve.type != "CURVE":
            raise SceneError(f'"{curve.name}" is not a curve. Choose a Bezier, NURBS or poly curve.')
        check_spline(curve, 0, self.bl_label)
        first, last = default_range(context.scene, rig)
        rate = context.scene.render.fps / context.scene.render.fps_base
        for bone in chosen_bones(rig, self.bone):
            goal = add_goal(context, rig, bone, curve, "POSE" if self.follow_tangent else "POSITION")
            goal.fade_in = goal.fade_out = round(min(FADE_SECONDS * rate, FADE_SHARE * max(0, last - first)))


class TETHER_OT_remove_goal(RigOperator):
    """Remove the goal and its keys. Its target stays in the scene."""

    bl_idname = "tether.remove_goal"
    bl_label = "Remove Goal"

    index: _index_option()

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.goals import remove_goal

        remove_goal(rig, _index(rig, self.index))


class TETHER_OT_move_goal(RigOperator):
    """Move the goal up or down the list. The order does not change the result."""

    bl_idname = "tether.move_goal"
    bl_label = "Move Goal"

    index: _index_option()
    direction: EnumProperty(
        name="Direction",
        description="Which way to move the goal",
        items=[("UP", "Up", "Towards the top", 0), ("DOWN", "Down", "Towards the bottom", 1)],
    )

    def act(self, _context: Context, rig: Rig) -> None:
        from ..jobs.goals import move_goal

        index = _index(rig, self.index)
        move_goal(rig, index, index + (1 if self.direction == "DOWN" else -1))


def chosen_bones(rig: Rig, named: str) -> list[str]:
    """The named bone, or else the selected ones."""
    from ..errors import SceneError

    bones = [named] if named else selected_bones(rig)
    if not bones:
        raise SceneError(f'No bone of "{rig.name}" is selected. Select one in Pose Mode.')
    return bones


def _index(rig: Rig, given: int) -> int:
    return rig.tether.active_goal_index if given < 0 else given


def find_object(name: str) -> Object:
    """The object of that name."""
    from ..core import ikcore
    from ..errors import SceneError

    if name not in bpy.data.objects:
        raise SceneError(f'There is no object "{name}". {ikcore.errors.suggestions(name, bpy.data.objects.keys())}')
    return bpy.data.objects[name]


def _curve_names(objects: Iterable[Object]) -> list[str]:
    return [obj.name for obj in objects if obj.type == "CURVE"]
