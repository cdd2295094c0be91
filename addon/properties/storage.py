"""Declares stored settings, with static types, library overrides and bone names that follow renames.

A field is declared by assignment, `weight = FloatProperty(...)`, with the functions of this module. They take the
arguments of `bpy.props`, but are typed as the value that the field holds. `stored` hands the fields to Blender.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import bpy

from .bone_names import BoneName
from .types import PropArray, PropCollection

Group = TypeVar("Group", bound=bpy.types.PropertyGroup)
Block = TypeVar("Block", bound=bpy.types.ID)

_props: Any = bpy.props  # the stubs say that its functions return None
BoolProperty: Callable[..., bool] = _props.BoolProperty
IntProperty: Callable[..., int] = _props.IntProperty
FloatProperty: Callable[..., float] = _props.FloatProperty
StringProperty: Callable[..., str] = _props.StringProperty
EnumProperty: Callable[..., str] = _props.EnumProperty
BoolVectorProperty: Callable[..., PropArray[bool]] = _props.BoolVectorProperty
FloatVectorProperty: Callable[..., PropArray[float]] = _props.FloatVectorProperty
BoneProperty = cast("Callable[..., str]", BoneName)


def pointer(block: type[Block], **keywords: object) -> Block | None:
    """A `PointerProperty` to a data-block, such as an object or an action."""
    return _props.PointerProperty(type=block, **keywords)


def nested(group: type[Group], name: str = "Tether", description: str = "") -> Group:
    """A `PointerProperty` to a group, whose docstring is the default tooltip."""
    return _overridable(_props.PointerProperty(type=group, name=name, description=description or group.__doc__))


def collection(group: type[Group], **keywords: object) -> PropCollection[Group]:
    """A `CollectionProperty` of groups."""
    return _props.CollectionProperty(type=group, **keywords)


def stored(group: type[Group]) -> type[Group]:
    """Class decorator for a `PropertyGroup` that is saved with a rig.

    Moves the fields into `__annotations__`, where Blender looks for them. Makes each overridable on a linked rig,
    and keyable only if its `options` say so.
    """
    declared: dict[str, object] = {}
    for field, definition in list(vars(group).items()):
        if isinstance(definition, (BoneName, _props._PropertyDeferred)):
            declared |= definition.properties(field) if isinstance(definition, BoneName) else {field: definition}
            delattr(group, field)
    group.__annotations__ = {field: _overridable(definition) for field, definition in declared.items()}
    return group


def _overridable(definition: Any) -> Any:
    override = {"LIBRARY_OVERRIDABLE"}
    if definition.function is _props.CollectionProperty:
        override.add("USE_INSERTION")
    return definition.function(**{"options": set(), "override": override, **definition.keywords})
