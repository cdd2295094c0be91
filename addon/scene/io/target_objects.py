"""Serialises plain empties and curves, and the keyframes of goals and targets, for set-up files."""

from typing import Any, TypeAlias, cast

import bpy

from ...errors import SceneError
from ..animation.actions import Assignment, Curves
from ..animation.nla import playing_strips
from . import settings

Keyed: TypeAlias = bpy.types.Object | bpy.types.PropertyGroup  # a target or a goal


def read_object(obj: bpy.types.Object) -> dict[str, Any] | None:
    """An empty or a curve that depends on nothing else, with its keys; None for any other object."""
    animation, keys = obj.animation_data, read_keys(obj)
    moves_otherwise = animation and (animation.drivers or playing_strips(obj))
    curves = list(Curves(Assignment.of(obj)))
    if obj.type not in ("EMPTY", "CURVE") or obj.parent or obj.constraints or obj.modifiers or moves_otherwise:
        return None
    if any(curve.modifiers or curve.sampled_points for curve in curves):
        return None
    if obj.type == "EMPTY":
        return settings.read(obj) | {"keys": keys}
    shape = cast(bpy.types.Curve, obj.data)
    if shape.shape_keys or shape.animation_data:
        return None
    return settings.read(obj) | {"keys": keys, "curve": settings.read(shape)}


def check_object(data: Any, where: str) -> None:
    """Raises SceneError unless `make_object` can use `data`."""
    own = _checked_keys(data, bpy.types.Object.bl_rna, where)
    curve = own.pop("curve", {})
    settings.check(own, bpy.types.Object.bl_rna, where, settings.References())
    settings.check(curve, bpy.types.Curve.bl_rna, f"{where}.curve", settings.References())
    for index, spline in enumerate(curve.get("splines", [])):
        used, unused = ("bezier_points", "points")[:: 1 if spline.get("type") == "BEZIER" else -1]
        if not spline.get(used) or spline.get(unused):
            raise SceneError(f'{where}.curve.splines[{index}] has the wrong points for its type. Give "{used}" only.')


def make_object(scene: bpy.types.Scene, name: str, data: dict[str, Any]) -> bpy.types.Object:
    """A new object in the scene, from checked data."""
    curve = bpy.data.curves.new(name, "CURVE") if "curve" in data else None
    if curve:
        settings.write(curve, data["curve"], {})
    obj = bpy.data.objects.new(name, curve)
    scene.collection.objects.link(obj)
    settings.write(obj, data, {})
    write_keys(obj, data.get("keys", []))
    return obj


def check_goal(data: Any, rna: Any, where: str, references: settings.References) -> None:
    """Raises SceneError unless `data` is a goal's settings, with or without keys."""
    settings.check(_checked_keys(data, rna, where), rna, where, references)


def read_keys(owner: Keyed) -> list[dict[str, Any]]:
    """The F-curves that key the settings of an object or a goal, with paths that start there."""
    prefix, carried = _prefix(owner), settings.read(owner)
    return [
        settings.read(curve) | {"data_path": curve.data_path.removeprefix(prefix)}
        for curve in _curves(owner)
        if curve.data_path.startswith(prefix) and curve.data_path.removeprefix(prefix) in carried
        if curve.keyframe_points and not curve.mute
    ]


def write_keys(owner: Keyed, keys: list[dict[str, Any]]) -> None:
    """The inverse of `read_keys`."""
    for data in keys:
        owner.keyframe_insert(data["data_path"], index=_index(owner, data))  # makes the action and its slot
        path = _prefix(owner) + data["data_path"]
        curve = _curves(owner).new(path, data.get("array_index", 0))
        settings.write(curve, data | {"data_path": path}, {})
        curve.update()


def _curves(owner: Keyed) -> Curves:
    return Curves(Assignment.of(cast(bpy.types.Object, owner.id_data)))


def _prefix(owner: Keyed) -> str:
    return "" if owner == owner.id_data else f"{owner.path_from_id()}."


def _index(owner: Keyed, data: dict[str, Any]) -> int:
    return int(data.get("array_index", 0)) if owner.bl_rna.properties[data["data_path"]].is_array else -1


def _checked_keys(data: Any, rna: Any, where: str) -> dict[str, Any]:
    """`data` without its "keys", which must be F-curves of numbers that can be keyed."""
    rest = dict(settings.expect(data, dict, where))
    for index, curve in enumerate(settings.expect(rest.pop("keys", []), list, f"{where}.keys")):
        place = f"{where}.keys[{index}]"
        settings.check(curve, bpy.types.FCurve.bl_rna, place, settings.References())
        path = curve.get("data_path", "")
        prop: Any = rna.properties.get(path) if path in settings.BUILT_IN.get(rna.identifier, (path,)) else None
        keyable = prop and prop.is_animatable and prop.type in ("FLOAT", "INT", "BOOLEAN")
        if not keyable or curve.get("array_index", 0) >= max(prop.array_length, 1):
            raise SceneError(f"{place} keys {settings.shown(path)}, which can't be keyed there. Remove it.")
    return rest
