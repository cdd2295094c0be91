"""Refuses settings and operator arguments that are no usable numbers. Blender lets a script store any."""

from collections.abc import Iterator

import numpy as np
from bpy.types import PropertyGroup, bpy_struct

from ...errors import SceneError
from ...properties.types import Rig

_SEARCHED = ("FLOAT", "POINTER", "COLLECTION")
_NO_SETTINGS = ("rna_type", "miss", "miss_angle")  # Blender's own, and what a solve writes


def require_numeric_settings(rig: Rig) -> None:
    """Raises SceneError if one of Tether's settings on the rig or its bones is NaN."""
    require_numbers(rig.tether, f'"{rig.name}"')
    for bone in rig.pose.bones:
        if bone.is_property_set("tether"):
            require_numbers(bone.tether, f'bone "{bone.name}"')


def require_numbers(settings: bpy_struct, owner: str) -> None:
    """Raises SceneError if a property of `settings`, or of a group within it, is NaN. `owner` is for the message."""
    if path := next(_invalid(settings), None):
        raise SceneError(f"The setting {path} of {owner} is not a number. Correct it.")


def _invalid(settings: bpy_struct) -> Iterator[str]:
    if not getattr(settings, "enabled", True):
        return
    for prop in settings.bl_rna.properties:
        name = prop.identifier
        if name in _NO_SETTINGS or prop.type not in _SEARCHED or not settings.is_property_set(name):
            continue
        value = getattr(settings, name)
        if prop.type == "FLOAT" and np.isnan(value).any():
            yield name
        elif prop.type == "COLLECTION":
            for row, item in enumerate(value):
                owner = f'goal "{item.label}"' if name == "goals" else f"{name}[{row}]"
                yield from (f"{path} of {owner}" for path in _invalid(item))
        elif isinstance(value, PropertyGroup):
            yield from (f"{name}.{path}" for path in _invalid(value))
