"""Checks that a rig can be posed, and changes the scene temporarily while it is sampled."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import bpy

from ...errors import SceneError
from ...properties.format import is_newer, newer_message
from ...properties.types import Rig

CHEAP_TYPES = {"EMPTY", "CAMERA", "LIGHT", "LIGHT_PROBE", "SPEAKER"}


def require_known_format(rig: Rig) -> None:
    """Raises SceneError if a newer version of Tether wrote the rig's settings."""
    if is_newer(rig):
        raise SceneError(newer_message(rig))


def require_posable(rig: Rig) -> None:
    """Raises SceneError unless Blender evaluates and keeps a pose for this rig."""
    require_known_format(rig)
    if rig.data.is_editmode:
        raise SceneError(f'"{rig.name}" is in Edit Mode. Switch to Pose Mode or Object Mode.')
    if rig.data.pose_position == "REST":
        raise SceneError(f'"{rig.name}" shows its Rest Position. Choose Pose Position in the armature\'s properties.')
    if rig.library:
        raise SceneError(f'"{rig.name}" is linked from another file. Make a library override of it.')
    if not rig.data.bones:
        raise SceneError(f'"{rig.name}" has no bones. Add some in Edit Mode.')


def swap(stack: ExitStack, owner: object, name: str, value: object) -> None:
    """Sets a property until `stack` closes."""
    before = getattr(owner, name)
    if before != value:
        setattr(owner, name, value)
        stack.callback(setattr, owner, name, before)


@contextmanager
def revealed(scene: bpy.types.Scene, layer: bpy.types.ViewLayer, objects: Iterable[bpy.types.Object]) -> Iterator[None]:
    """Makes Blender evaluate these objects, even if they are disabled or their collections are excluded."""
    with ExitStack() as stack:
        for obj in objects:
            if obj.visible_get(view_layer=layer):
                continue
            swap(stack, obj, "hide_viewport", False)
            if obj not in scene.collection.objects.values():
                scene.collection.objects.link(obj)
                stack.callback(scene.collection.objects.unlink, obj)
        yield


@contextmanager
def isolated(layer: bpy.types.ViewLayer, needed: Iterable[bpy.types.Object]) -> Iterator[None]:
    """Disables other objects with geometry, for speed. Blender still evaluates what the needed ones depend on."""
    spared = set(needed)
    costly = [obj for obj in layer.objects if obj not in spared and _is_costly(obj)]
    with ExitStack() as stack:
        for obj in costly:
            if obj.select_get(view_layer=layer):  # hiding deselects
                stack.callback(obj.select_set, True, view_layer=layer)
        stack.callback(layer.update)
        for obj in costly:
            swap(stack, obj, "hide_viewport", True)
        yield


@contextmanager
def restoring_frame(scene: bpy.types.Scene) -> Iterator[None]:
    """Restores the current frame on exit. Meanwhile Time Stretching is off, so scene frames are key frames."""
    with ExitStack() as stack:
        stack.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        swap(stack, scene.render, "frame_map_new", scene.render.frame_map_old)
        yield


def _is_costly(obj: bpy.types.Object) -> bool:
    in_use = obj.mode != "OBJECT" or obj.rigid_body is not None
    return not in_use and (obj.type not in CHEAP_TYPES or obj.instance_type != "NONE")
