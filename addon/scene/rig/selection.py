"""Which rig, bones and curves the user means."""

from typing import Any


def active_rig(context: Any) -> Any:
    """The active armature, or else the one whose goal the active object is the target of, or None.

    So the panel stays in view, and Solve at hand, while a target is being moved.
    """
    active = context.active_object
    if active is None or active.type == "ARMATURE":
        return active
    rigs = (obj for obj in context.scene.objects if obj.type == "ARMATURE")
    return next((rig for rig in rigs if any(goal.target == active for goal in rig.tether.goals)), None)


def active_bone(rig: Any) -> Any:
    """The rig's active pose bone, in Object mode too, or None."""
    bone = rig.data.bones.active
    return rig.pose.bones.get(bone.name) if bone else None


def selected_bones(rig: Any) -> list[str]:
    """The names of the bones that are selected and not hidden, in Object mode too."""
    return [bone.name for bone in rig.pose.bones if _state(bone).select and not _hidden(bone)]


def visible_bones(rig: Any) -> list[Any]:
    """The pose bones that are not hidden."""
    return [bone for bone in rig.pose.bones if not _hidden(bone)]


def select_bones(rig: Any, names: list[str]) -> None:
    """Selects just these bones, and makes the last one active."""
    rig.data.bones.active = rig.data.bones[names[-1]] if names else None
    for bone in rig.pose.bones:
        _state(bone).select = bone.name in names


def _state(bone: Any) -> Any:
    """Blender 5 keeps selection and visibility on the pose bone, earlier versions on the bone."""
    return bone if hasattr(bone, "select") else bone.bone


def _hidden(bone: Any) -> bool:
    collections = bone.bone.collections
    return _state(bone).hide or (bool(collections) and not any(each.is_visible_effectively for each in collections))
