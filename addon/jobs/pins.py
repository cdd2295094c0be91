"""Pinning and unpinning a joint with one click."""

from typing import Any

import bpy

from ..scene.viewport.screen import Grip
from .goals import add_goal, remove_goal

HOLDING_KINDS = ("POSITION", "POSE")


def toggle_pin(context: Any, rig: Any, grip: Grip) -> bool:
    """Removes the pins at a joint, or else pins it where it is. Returns whether it is pinned now.

    A hand or foot of a character that is set up also keeps its orientation; any other joint is free to turn.
    """
    pins = [index for index, goal in enumerate(rig.tether.goals) if _holds(goal, grip)]
    for index in reversed(pins):
        _unpin(rig, index)
    if not pins:
        is_end = any(grip.bone in (limb.end, limb.toe) for limb in rig.tether.character.limbs)
        goal = add_goal(context, rig, grip.bone, kind="POSE" if is_end and not grip.head_tail else "POSITION", pin=True)
        if grip.head_tail:
            goal.head_tail, goal.target.location = grip.head_tail, grip.place(rig)
    return not pins


def _holds(goal: Any, grip: Grip) -> bool:
    return goal.pin and goal.enabled and goal.kind in HOLDING_KINDS and Grip(goal.bone, goal.head_tail) == grip


def _unpin(rig: Any, index: int) -> None:
    """A pin that has been timed, or tied to something, is only turned off. A plain one goes, with its empty."""
    goal = rig.tether.goals[index]
    empty = goal.target
    plain = empty and empty.type == "EMPTY" and not (empty.parent or empty.constraints or empty.animation_data)
    if not plain or goal.use_frame_range or rig.override_library or empty.children or empty.library:
        goal.enabled = False
        return
    remove_goal(rig, index)
    if all(
        isinstance(user, bpy.types.Collection | bpy.types.Scene) for user in bpy.data.user_map(subset=[empty])[empty]
    ):
        bpy.data.objects.remove(empty)
