"""Adding, removing and reordering a rig's goals."""

from typing import cast

import bpy
from bpy.types import Object
from mathutils import Matrix

from ..errors import SceneError
from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.animation.goal_keys import keep_keys_with_goals
from ..scene.control_rig import shown_matrix
from ..scene.problem.adapters import ADAPTERS, GoalAdapter, adapter_for
from ..scene.problem.character import add_named
from ..scene.rig.armature import find_bone, without_stretch

EMPTY_SIZE = 0.03  # of the rig's size
FADE_SECONDS = 0.4


def add_goal(
    context: Context, rig: Rig, bone: str, target: Object | None = None, kind: str = "POSITION", pin: bool = False
) -> TetherGoal:
    """Appends a goal to `rig.tether.goals`, makes it the active one and returns it.

    With no `target` object, a new empty is put where the goal is already met. A Balance goal gets none, so that it
    stands on the pins, and neither does a goal that needs a curve or a mesh.
    """
    find_bone(rig, bone, "Can't add the goal")
    adapter = ADAPTERS[kind]
    name = adapter.role if adapter.whole_body else f"{bone} {adapter.role}" if adapter.role else bone
    if target is None and not (adapter.whole_body or adapter.uses_shape):
        target = _new_target(context, rig, bone, adapter, pin)
    keep_keys_with_goals(rig)
    goals = rig.tether.goals
    goal = add_named(goals, name)
    goal.bone, goal.kind, goal.pin = bone, kind, pin
    goal.target = target
    adapter(goal).initialise()
    goal.frame_start, goal.frame_end = context.scene.frame_start, context.scene.frame_end
    goal.key_index = rig.tether.active_goal_index = len(goals) - 1
    return goal


def make_root(context: Context, rig: Rig, bone: str) -> TetherGoal:
    """Adds a Root goal at the bone's current pose, and returns it. Other roots without a frame range are turned off.

    If there is no floating bone, the top of the bone's hierarchy becomes it, so that the body can translate.
    """
    lineage = [find_bone(rig, bone, "Can't make the root"), *rig.pose.bones[bone].parent_recursive]
    for other in rig.tether.goals:
        if adapter_for(other).is_root and not other.use_frame_range:
            other.enabled = False
    rig.tether.floating_bone = rig.tether.floating_bone or lineage[-1].name
    return add_goal(context, rig, bone, kind="ROOT", pin=True)


def hold_over(context: Context, goal: TetherGoal, span: tuple[int, int]) -> None:
    """Gives a goal its full influence from the first to the last frame of `span`, and fades on either side."""
    fade = goal.fade_in = goal.fade_out = round(FADE_SECONDS * goal.id_data.tether.character.frame_rate(context.scene))
    goal.use_frame_range, goal.frame_start, goal.frame_end = True, span[0] - fade, span[1] + fade


def remove_goal(rig: Rig, index: int) -> None:
    """Removes a goal and its keys. Its target stays in the scene."""
    _edit_list(rig, "remove", index)
    rig.tether.active_goal_index = max(0, min(index, len(rig.tether.goals) - 1))


def move_goal(rig: Rig, index: int, new_index: int) -> None:
    """Puts a goal elsewhere in the list."""
    new_index = max(0, min(new_index, len(rig.tether.goals) - 1))
    _edit_list(rig, "move", index, new_index)
    rig.tether.active_goal_index = new_index


def _edit_list(rig: Rig, edit: str, *indices: int) -> None:
    goals = rig.tether.goals
    if not 0 <= indices[0] < len(goals):
        raise SceneError(f'"{rig.name}" has no goal number {indices[0]}. It has {len(goals)}, counted from 0.')
    original = cast(Rig, rig.override_library.reference) if rig.override_library else None
    if original and min(indices) < len(original.tether.goals):
        raise SceneError(
            f'Goal "{goals[min(indices)].label}" belongs to the linked file, so it can\'t be moved or removed here. '
            "Turn it off instead."
        )
    keep_keys_with_goals(rig)
    getattr(goals, edit)(*indices)
    keep_keys_with_goals(rig)


def _new_target(context: Context, rig: Rig, bone: str, adapter: type[GoalAdapter], pin: bool) -> Object:
    """A new empty at which the goal is already met, in the rig's collection if that is editable."""
    context.view_layer.update()
    matrix = adapter.initial_target(rig, bone, without_stretch(shown_matrix(rig, bone)))
    empty = bpy.data.objects.new(f"{bone} {adapter.role or ('Pin' if pin else 'Goal')}", None)
    empty.empty_display_type = adapter.empty_shape or ("CUBE" if pin else "SPHERE")  # type: ignore[assignment]
    empty.empty_display_size = EMPTY_SIZE * rig.dimensions.length
    empty.show_in_front = True
    empty.matrix_world = Matrix(matrix.tolist())
    here = {context.scene.collection, *context.scene.collection.children_recursive}
    homes = (each for each in rig.users_collection if each in here and not (each.library or each.override_library))
    next(homes, context.scene.collection).objects.link(empty)
    return empty
