"""Adding, removing and reordering a rig's goals."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..errors import SceneError
from ..properties.kinds import KINDS, Has
from ..scene.animation.goal_keys import keep_keys_with_goals
from ..scene.control_rig import shown_matrix
from ..scene.problem.character import add_named
from ..scene.rig.armature import find_bone, without_stretch
from ..scene.rig.limbs import pole_place

MARKER_SIZE = 0.03  # of the rig's size
AIM_DISTANCE = 0.25  # likewise
MARKERS = {"LINE": "SINGLE_ARROW", "PLANE": "ARROWS", "ABOVE": "SINGLE_ARROW", "POLE": "PLAIN_AXES"}


def add_goal(context: Any, rig: Any, bone: str, target: Any = None, kind: str = "POSITION", pin: bool = False) -> Any:
    """Appends a goal to `rig.tether.goals`, makes it the active one and returns it.

    With no `target` object, a new empty is put where the goal is already met. A Balance goal gets none, so that it
    stands on the pins, and a goal that needs a curve or a mesh waits for one.
    """
    find_bone(rig, bone, "Can't add the goal")
    name = kind.title() if kind == "BALANCE" else f"{bone} {kind.title()}" if kind in ("POLE", "ROOT") else bone
    if target is None and kind != "BALANCE" and Has.SHAPE not in KINDS[kind].has:
        target = _empty_at(context, rig, bone, kind, pin)
    keep_keys_with_goals(rig)
    goals = rig.tether.goals
    goal = add_named(goals, name)
    goal.bone, goal.kind, goal.pin = bone, kind, pin
    goal.target = target
    goal.frame_start, goal.frame_end = context.scene.frame_start, context.scene.frame_end
    goal.key_index = rig.tether.active_goal_index = len(goals) - 1
    return goal


def make_root(context: Any, rig: Any, bone: str) -> Any:
    """Holds a bone where it is, in place of any root that holds on all frames, and returns the goal.

    If nothing floats yet, the bone at the top of its hierarchy now does, since the body could not shift otherwise.
    """
    lineage = [find_bone(rig, bone, "Can't make the root"), *rig.pose.bones[bone].parent_recursive]
    for other in rig.tether.goals:
        if other.kind == "ROOT" and not other.use_frame_range:
            other.enabled = False
    rig.tether.floating_bone = rig.tether.floating_bone or lineage[-1].name
    return add_goal(context, rig, bone, kind="ROOT", pin=True)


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


def _place_of(rig: Any, bone: str, kind: str) -> np.ndarray:
    """A world matrix (4, 4) at which a target leaves the bone as it is."""
    place = without_stretch(shown_matrix(rig, bone))
    if kind == "AIM":
        place[:3, 3] += place[:3, 1] * AIM_DISTANCE * rig.dimensions.length
    elif kind == "POLE":
        place[:3, 3] = pole_place(rig, bone, "Can't add the pole")
    elif kind in ("LINE", "PLANE", "ABOVE"):
        place[:3, :3] = np.eye(3)
    return place


def _empty_at(context: Any, rig: Any, bone: str, kind: str, pin: bool) -> Any:
    context.view_layer.update()
    place = _place_of(rig, bone, kind)
    role = kind.title() if kind in ("POLE", "ROOT") else "Pin" if pin else "Goal"
    empty: Any = bpy.data.objects.new(f"{bone} {role}", None)
    empty.empty_display_type = MARKERS.get(kind, "CUBE" if pin else "SPHERE")
    empty.empty_display_size = MARKER_SIZE * rig.dimensions.length
    empty.show_in_front = True
    empty.matrix_world = Matrix(place.tolist())
    here = {context.scene.collection, *context.scene.collection.children_recursive}
    homes = (each for each in rig.users_collection if each in here and not (each.library or each.override_library))
    next(homes, context.scene.collection).objects.link(empty)
    return empty
