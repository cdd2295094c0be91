"""What all stored settings share: they work on library overrides, and their bone names follow renames."""

import inspect
from typing import Any, TypeVar

from bpy.props import CollectionProperty, PointerProperty

from .bone_names import BoneName

Group = TypeVar("Group", bound=type)


def stored(group: Group) -> Group:
    """Class decorator for a `PropertyGroup` that is saved with a rig.

    Makes every property overridable on a linked rig, and keyable only if its `options` say so. Turns each
    `BoneName` into a string property that follows its bone.
    """
    declared: dict[str, Any] = {}
    for field, definition in inspect.get_annotations(group).items():
        declared |= definition.properties(field) if isinstance(definition, BoneName) else {field: definition}
    group.__annotations__ = {field: _overridable(definition) for field, definition in declared.items()}
    return group


def attach(owner: type, field: str, group: type) -> None:
    """Hangs a registered `group` under `owner`, a Blender type or another group. `delattr` removes it."""
    pointer: Any = PointerProperty
    setattr(owner, field, _overridable(pointer(type=group, name="Tether", description=group.__doc__ or "")))


def _overridable(definition: Any) -> Any:
    override = {"LIBRARY_OVERRIDABLE"}
    if definition.function is CollectionProperty:
        override.add("USE_INSERTION")
    keywords = {"options": set(), "override": override, **definition.keywords}
    return definition.function(**keywords)
