"""Pinning and unpinning a joint with one click."""

from collections.abc import Collection

import bpy

from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.problem.adapters import adapter_for
from ..scene.viewport.screen import Grip
from .goals import add_goal, remove_goal


def toggle_pin(context: Context, rig: Rig, grip: Grip) -> bool:
    """Removes the pins at a joint, or else pins it where it is. Returns whether it is pinned now.

    A hand or foot of a character that is set up also keeps its orientation, and a foot's heel may rise. Any other
    joint is free to turn.
    """
    pins = [index for index, goal in enumerate(rig.tether.goals) if _holds(goal, grip)]
    for index in reversed(pins):
        _unpin(rig, index)
    if not pins:
        is_end = any(grip.bone in (limb.end, limb.toe) for limb in rig.tether.character.limbs)
        goal = add_goal(context, rig, grip.bone, kind="POSE" if is_end and not grip.head_tail else "POSITION", pin=True)
        goal.heel_lift = goal.can_lift_heel
        if grip.head_tail and goal.target:
            goal.head_tail, goal.target.location = grip.head_tail, grip.place(rig)
    return not pins


def let_heels_lift(rig: Rig, feet: Collection[str]) -> None:
    """Turns Heel Lift on for the pins of these bones that can have it."""
    for goal in rig.tether.goals:
        if goal.bone in feet and goal.enabled and goal.can_lift_heel:
            goal.heel_lift = True


def _holds(goal: TetherGoal, grip: Grip) -> bool:
    return goal.pin and goal.enabled and adapter_for(goal).holds_point and Grip(goal.bone, goal.head_tail) == grip


def _unpin(rig: Rig, index: int) -> None:
    """Removes a pin and its empty. A pin that has a frame range, or whose target is in other use, is turned off."""
    goal = rig.tether.goals[index]
    empty = goal.target
    plain = empty and empty.type == "EMPTY" and not (empty.parent or empty.constraints or empty.animation_data)
    if not (empty and plain) or goal.use_frame_range or rig.override_library or empty.children or empty.library:
        goal.enabled = False
        return
    remove_goal(rig, index)
    users = bpy.data.user_map(subset=[empty])[empty]
    if all(isinstance(user, bpy.types.Collection | bpy.types.Scene) for user in users):
        bpy.data.objects.remove(empty)
