"""Keeps settings made on a library override when the linked rig has none of its own.

Blender 5 makes a group of properties only when it is first read. If just one of an override and its linked original
has the group, it records the whole group as replaced, which it then can't load. So both get every group before saving.
"""

from collections.abc import Iterator
from typing import Any, cast

import bpy

from .types import Rig, RigBone


def _paths_within(group: bpy.types.PropertyGroup, path: str) -> Iterator[str]:
    """The data paths of a group and of those within it. Reading a group creates it."""
    yield path
    for prop in group.bl_rna.properties:
        inner = getattr(group, prop.identifier) if prop.type == "POINTER" and prop.is_runtime else None
        if isinstance(inner, bpy.types.PropertyGroup):
            yield from _paths_within(inner, f"{path}.{prop.identifier}")


def _group_paths(rig: Rig) -> set[str]:
    owners: list[Rig | RigBone] = [rig, *(rig.pose.bones if rig.pose else ())]
    return {path for owner in owners for path in _paths_within(owner.tether, owner.path_from_id("tether"))}


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _match_groups(*_: object) -> None:
    for rig in cast("list[Rig]", bpy.data.objects):
        override = rig.override_library
        if rig.type == "ARMATURE" and override and override.reference and not rig.library:
            paths = _group_paths(rig) | _group_paths(cast(Rig, override.reference))
            for whole_group in [each for each in override.properties if each.rna_path in paths]:
                override.properties.remove(whole_group)


def _handlers() -> list[Any]:
    return [bpy.app.handlers.load_post, bpy.app.handlers.save_pre] if bpy.app.version >= (5, 0) else []


def register() -> None:
    """Watches loading and saving."""
    for handlers in _handlers():
        handlers.append(_match_groups)


def unregister() -> None:
    """Undoes `register`."""
    for handlers in _handlers():
        handlers.remove(_match_groups)
