"""Adding, removing and reordering a rig's goals."""

from itertools import count
from typing import Any

import bpy
from mathutils import Matrix

from ..errors import SceneError
from ..scene.armature import find_bone, without_stretch, world_matrix
from ..scene.goal_keys import keep_keys_with_goals

MARKER_SIZE = 0.03  # of the rig's size


def add_goal(context: Any, rig: Any, bone: str, target: Any = None, kind: str = "POSITION", pin: bool = False) -> Any:
    """Appends a goal to `rig.tether.goals`, makes it the active one and returns it.

    With no `target` object, a new empty is put where the bone is, so that the goal is already met.
    """
    find_bone(rig, bone, "Can't add the goal")
    keep_keys_with_goals(rig)
    goals = rig.tether.goals
    name = _unused_name(bone, set(goals.keys()))
    goal = goals.add()
    goal.name, goal.bone, goal.kind, goal.pin = name, bone, kind, pin
    goal.target = target or _empty_at(context, rig, bone, pin)
    goal.frame_start, goal.frame_end = context.scene.frame_start, context.scene.frame_end
    goal.key_index = rig.tether.active_goal_index = len(goals) - 1
    return goal


def remove_goal(rig: Any, index: int) -> None:
    """Removes a goal and its keys. Its target stays in the scene."""
    _edit_list(rig, "remove", index)
    rig.tether.active_goal_index = max(0, min(index, len(rig.tether.goals) - 1))


def move_goal(rig: Any, index: int, new_index: int) -> None:
    """Puts a goal elsewhere in the list."""
    new_index = max(0, min(new_index, len(rig.tether.goals) - 1))
    _edit_list(rig, "move", index, new_index)
    rig.tether.active_goal_index = new_index


def _edit_list(rig: Any, edit: str, *indices: int) -> None:
    goals = rig.tether.goals
    if not 0 <= indices[0] < len(goals):
        raise SceneError(f'"{rig.name}" has no goal number {indices[0]}. It has {len(goals)}, counted from 0.')
    original = rig.override_library.reference if rig.override_library else None
    if original and min(indices) < len(original.tether.goals):
        raise SceneError(
            f'Goal "{goals[min(indices)].label}" belongs to the linked file, so it can\'t be moved or removed here. '
            "Turn it off instead."
        )
    keep_keys_with_goals(rig)
    getattr(goals, edit)(*indices)
    keep_keys_with_goals(rig)


def _unused_name(bone: str, taken: set[str]) -> str:
    names = (bone if number == 1 else f"{bone} {number}" for number in count(1))
    return next(name for name in names if name not in taken)


def _empty_at(context: Any, rig: Any, bone: str, pin: bool) -> Any:
    context.view_layer.update()
    empty = bpy.data.objects.new(f"{bone} {'Pin' if pin else 'Goal'}", None)
    empty.empty_display_type = "CUBE" if pin else "SPHERE"
    empty.empty_display_size = MARKER_SIZE * rig.dimensions.length
    empty.show_in_front = True
    empty.matrix_world = Matrix(without_stretch(world_matrix(rig, bone)).tolist())
    here = {context.scene.collection, *context.scene.collection.children_recursive}
    homes = (each for each in rig.users_collection if each in here and not (each.library or each.override_library))
    next(homes, context.scene.collection).objects.link(empty)
    return empty
