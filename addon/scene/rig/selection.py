"""The active rig, and its active and selected bones.

A result that may be None is typed `X | Any`, as in typeshed, since most callers have ruled None out in their `poll`.
"""

from typing import Any, cast

from bpy.types import Object

from ...properties.types import Context, Rig, RigBone


def active_rig(context: Context) -> Rig | Any:
    """The active armature, or else the one that uses the active object or deforms it, or None.

    So the panel stays in view while a target, a path or the floor is moved, and a click on the skin finds the rig.
    """
    active = context.active_object
    if active is None or active.type == "ARMATURE":
        return active
    rigs = [cast(Rig, obj) for obj in context.scene.objects if obj.type == "ARMATURE"]
    users = [rig for rig in rigs if any(goal.target == active for goal in rig.tether.goals)]
    users = users or [rig for rig in rigs if _walks_on(rig, active) or rig == active.find_armature()]
    return users[0] if users else None


def active_bone(rig: Rig) -> RigBone | Any:
    """The rig's active pose bone, in Object mode too, or None."""
    bone = rig.data.bones.active
    return rig.pose.bones.get(bone.name) if bone else None


def selected_bones(rig: Rig) -> list[str]:
    """The names of the bones that are selected and not hidden, in Object mode too."""
    return [bone.name for bone in rig.pose.bones if _state(bone).select and not _hidden(bone)]


def visible_bones(rig: Rig) -> list[RigBone]:
    """The pose bones that are not hidden."""
    return [bone for bone in rig.pose.bones if not _hidden(bone)]


def select_bones(rig: Rig, names: list[str]) -> None:
    """Selects just these bones, and makes the last one active."""
    rig.data.bones.active = rig.data.bones[names[-1]] if names else None
    for bone in rig.pose.bones:
        _state(bone).select = bone.name in names


def _walks_on(rig: Rig, obj: Object) -> bool:
    travel = rig.tether.travel
    return obj in (travel.path, rig.tether.ground.floor) or any(step.empty == obj for step in travel.footprints)


def _state(bone: RigBone) -> Any:
    """The owner of `select` and `hide`: the pose bone in Blender 5, and the bone in earlier versions."""
    return bone if hasattr(bone, "select") else bone.bone


def _hidden(bone: RigBone) -> bool:
    collections = bone.bone.collections
    return _state(bone).hide or (bool(collections) and not any(each.is_visible_effectively for each in collections))
