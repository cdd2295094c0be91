"""Finds whether a goal's target depends on the rig that is being solved.

Such a target moves with each solve, which is a feedback loop. If it is rigidly attached to one bone, the goal is solved
relative to that bone. Any other dependency on a bone that may move is refused.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy

from ...errors import SceneError
from ...properties.types import Rig
from ..animation.goal_keys import is_animated

CHILD_OF_CHANNELS = [f"use_{channel}_{axis}" for channel in ("location", "rotation", "scale") for axis in "xyz"]
ANY_BONE = "*"


class Part(NamedTuple):
    """An object, or one of its bones."""

    obj: bpy.types.Object
    bone: str = ""


class Dependency(NamedTuple):
    """An edge of the dependency graph. `how` describes it for messages, and `rigid` says if it acts as parenting."""

    leader: Part
    how: str
    rigid: bool = False


def carrying_bone(rig: Rig, target: Part, movable: set[str], asker: str, shaped: bool = False) -> str | None:
    """The bone of `rig` to which `target` is rigidly attached, if any.

    Args:
        rig: The armature being solved.
        target: A goal's target.
        movable: The bones that the solve may move, directly or through their parents.
        asker: The start of an error's message.
        shaped: Whether the goal reads the target's vertices, and so depends on whatever deforms them.

    Raises:
        SceneError: The target depends on a movable bone in any other way, or on two of them.
    """
    carriers: set[str] = set()
    seen, waiting = set(), [(target, "")]  # with the first dependency on the way to it that is not rigid
    waiting += [(each.leader, each.how) for each in _shape_dependencies(target.obj)] if shaped else []
    while waiting:
        part, non_rigid = step = waiting.pop()
        if step in seen:
            continue
        seen.add(step)
        if part.obj != rig:
            waiting += [(each.leader, non_rigid or ("" if each.rigid else each.how)) for each in _dependencies(part)]
        elif part.bone in movable or part.bone == ANY_BONE:
            if non_rigid or carriers - {part.bone}:
                raise SceneError(
                    f'{asker}: target "{target.obj.name}" follows "{rig.name}" through {non_rigid or "two parents"}, '
                    "so it would move as the rig is solved. Parent it to one bone instead, or bake its motion to keys."
                )
            carriers.add(part.bone)
    return next(iter(carriers), None)


def _dependencies(part: Part) -> Iterator[Dependency]:
    obj = part.obj
    bones: Any = obj.pose.bones if obj.pose else {}
    if part.bone == ANY_BONE:
        yield from (Dependency(Part(obj, bone.name), f'the bones of "{obj.name}"') for bone in bones)
    elif part.bone in bones:
        bone = bones[part.bone]
        yield Dependency(Part(obj, bone.parent.name if bone.parent else ""), "", rigid=True)
        yield from _constraint_dependencies(bone)
    else:
        yield from _parent_dependencies(obj)
        yield from _constraint_dependencies(obj)
        yield from _driver_dependencies(obj)
        if obj.type == "CURVE":
            yield from _shape_dependencies(obj)


def _parent_dependencies(obj: bpy.types.Object) -> Iterator[Dependency]:
    if obj.parent is None:
        return
    yield Dependency(Part(obj.parent, obj.parent_bone if obj.parent_type == "BONE" else ""), "", rigid=True)
    if obj.parent_type in ("VERTEX", "VERTEX_3"):
        yield from _shape_dependencies(obj.parent)


def _constraint_dependencies(owner: bpy.types.Object | bpy.types.PoseBone) -> Iterator[Dependency]:
    constraints = [each for each in owner.constraints if each.enabled and (each.influence or _fades(each))]
    for constraint in constraints:
        how = f'constraint "{constraint.name}" of "{owner.name}"'
        rigid = len(constraints) == 1 and _acts_as_parent(constraint)
        for holder in getattr(constraint, "targets", [constraint]):
            if leader := getattr(holder, "target", None):
                subtarget = getattr(holder, "subtarget", "")
                yield Dependency(Part(leader, subtarget if leader.pose else ""), how, rigid)
                if not leader.pose and (subtarget or constraint.type in ("SHRINKWRAP", "FOLLOW_PATH", "CLAMP_TO")):
                    yield from _shape_dependencies(leader)


def _acts_as_parent(constraint: bpy.types.Constraint) -> bool:
    if constraint.influence < 1 or _fades(constraint):
        return False
    if isinstance(constraint, bpy.types.CopyTransformsConstraint):
        return constraint.mix_mode == "REPLACE" and constraint.owner_space == constraint.target_space == "WORLD"
    return constraint.type == "CHILD_OF" and all(getattr(constraint, channel) for channel in CHILD_OF_CHANNELS)


def _fades(constraint: bpy.types.Constraint) -> bool:
    return is_animated(constraint, "influence")


def _shape_dependencies(obj: bpy.types.Object) -> Iterator[Dependency]:
    """Whatever deforms a mesh or a curve."""
    if obj.parent_type == "ARMATURE" and obj.parent:
        yield Dependency(Part(obj.parent, ANY_BONE), f'the armature parent of "{obj.name}"')
    for modifier in obj.modifiers:
        if modifier.show_viewport and (leader := getattr(modifier, "object", None)):
            bone = ANY_BONE if modifier.type == "ARMATURE" else getattr(modifier, "subtarget", "")
            yield Dependency(Part(leader, bone), f'modifier "{modifier.name}" of "{obj.name}"')
    for data in (obj.data, getattr(obj.data, "shape_keys", None)):
        yield from _driver_dependencies(data)


def _driver_dependencies(owner: Any) -> Iterator[Dependency]:
    drivers = owner.animation_data.drivers if owner and owner.animation_data else []
    variables = (variable for curve in drivers if not curve.mute for variable in curve.driver.variables)
    for source in (source for variable in variables for source in variable.targets):
        if hasattr(source.id, "pose"):
            bone = source.bone_target or _bone_read_by(source)
            yield Dependency(Part(source.id, bone), f'a driver of "{owner.name}"')


def _bone_read_by(source: bpy.types.DriverTarget) -> str:
    """The bone whose transform a Single Property variable reads, if it does."""
    holder, _, field = source.data_path.rpartition(".")
    is_transform = field.startswith(("location", "rotation", "matrix", "head", "tail"))
    if source.id and holder.startswith("pose.bones[") and is_transform:
        try:
            return source.id.path_resolve(holder).name
        except ValueError:  # a broken driver reads nothing
            pass
    return ""
