"""Serialises settings by walking their RNA, so a property that is added to a group is saved with no edit here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, cast

import bpy

from ...core import ikcore
from ...errors import SceneError
from ..problem.character import resized

Blocks: TypeAlias = dict[tuple[str, str], bpy.types.ID | None]  # by collection of `bpy.data`, and name

MAX_ITEMS = 100_000  # in one list
MAX_TEXT_LENGTH = 10_000
NOUNS: dict[type, str] = {dict: "a {...} of named values", list: "a [...] list", str: "a text"}

# Results, one clip's contacts and the panel's state are no part of a set-up. Nor is a HIDDEN or SKIP_SAVE property.
STATE = re.compile(r"rna_type|baking|verdict|contacts|measured|missed|miss|miss_angle|miss_frame|active_\w*index")
MAY_LACK_BONE = {"TetherCapsule", "TetherFace", "TetherPair"}  # a preset also suits a rig with no fingers or eyes

TRANSFORM = ("location", "rotation_mode", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale")
DELTAS = ("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale")
HANDLES = ("handle_left_type", "handle_right_type", "co", "handle_left", "handle_right")
# What is carried of Blender's own types, in the order in which it must be set.
BUILT_IN = {
    "Object": (*TRANSFORM, *DELTAS, "empty_display_type", "empty_display_size", "show_in_front"),
    "Curve": ("dimensions", "twist_mode", "splines"),
    "Spline": (
        *("type", "bezier_points", "points", "use_cyclic_u", "use_endpoint_u", "use_bezier_u"),
        *("order_u", "resolution_u", "tilt_interpolation"),
    ),
    "BezierSplinePoint": (*HANDLES, "tilt"),
    "SplinePoint": ("co", "tilt"),
    "FCurve": ("data_path", "array_index", "extrapolation", "keyframe_points"),
    "Keyframe": ("interpolation", "easing", *HANDLES),
}


@dataclass
class References:
    """The names that checked settings refer to, each with the place of its first mention."""

    bones: dict[str, str] = field(default_factory=dict)
    blocks: dict[tuple[str, str], str] = field(default_factory=dict)  # by collection of `bpy.data`, and name


def read(group: bpy.types.bpy_struct) -> dict[str, Any]:
    """The settings of a property group or of one of the `BUILT_IN` types. Data-blocks are given by name."""
    return {prop.identifier: _read(getattr(group, prop.identifier), prop) for prop in _properties(group.bl_rna)}


def blocks_in(group: bpy.types.bpy_struct) -> Iterator[bpy.types.ID]:
    """The objects and other data-blocks that a group's settings point to."""
    for prop in _properties(group.bl_rna):
        value = getattr(group, prop.identifier)
        if prop.type == "COLLECTION":
            yield from (block for item in value for block in blocks_in(item))
        elif prop.type == "POINTER" and value is not None:
            yield from [value] if _data_collection(prop) else blocks_in(value)


def is_default(group: bpy.types.bpy_struct) -> bool:
    """Whether none of a group's settings has been given a value."""
    return all(
        is_default(getattr(group, prop.identifier)) if _is_group(prop) else not group.is_property_set(prop.identifier)
        for prop in _properties(group.bl_rna)
    )


def check(data: Any, rna: Any, where: str, references: References) -> None:
    """Raises SceneError unless `write` can give `data` to a group of this type. `where` starts the message."""
    properties = {prop.identifier: prop for prop in _properties(rna)}
    for name, value in expect(data, dict, where).items():
        if name not in properties:
            choices = ikcore.errors.suggestions(name[:100], properties)
            raise SceneError(f"{where} has the unknown setting {shown(name)}. {choices} Or update Tether.")
        _check(value, properties[name], f"{where}.{name}", references)
        if value and _names_own_bone(rna, name) and rna.identifier not in MAY_LACK_BONE:
            references.bones.setdefault(value, f"{where}.{name}")


def drop_missing_bones(data: dict[str, Any], rna: Any, bones: set[str], missing: list[str]) -> bool:
    """Clears the bone names in `data` that are not among `bones`, and adds them to `missing`.

    Returns:
        Whether `data` is still of use, which it is not without its own "bone". Such items are dropped from its lists.
    """
    usable = not data.get("bone") or data["bone"] in bones
    for prop in (prop for prop in _properties(rna) if prop.identifier in data):
        name, value = prop.identifier, data[prop.identifier]
        if prop.type == "COLLECTION":
            data[name] = [item for item in value if drop_missing_bones(item, prop.fixed_type, bones, missing)]
        elif _is_group(prop):
            drop_missing_bones(value, prop.fixed_type, bones, missing)
        elif value and _names_own_bone(rna, name) and value not in bones:
            missing.append(value)
            data[name] = ""
    return usable


def write(group: bpy.types.bpy_struct, data: dict[str, Any], blocks: Blocks, skip: str = "") -> None:
    """Applies checked settings to a group. In Tether's groups, omitted settings other than `skip` are reset."""
    for prop in (prop for prop in _properties(group.bl_rna) if prop.identifier != skip):
        name, is_ours = prop.identifier, cast(bpy.types.Struct, group.bl_rna).identifier not in BUILT_IN
        if _is_group(prop):
            write(getattr(group, name), data.get(name, {}), blocks)
        elif prop.type == "COLLECTION":
            items = data.get(name, [])
            for item, values in zip(_sized(getattr(group, name), items), items, strict=False):
                write(item, values, blocks)
        elif name in data:
            setattr(group, name, _value(data[name], prop, blocks))
        elif is_ours and f"{name}_given" in group.bl_rna.properties:
            setattr(group, name, "")
        elif is_ours and name != "name":
            group.property_unset(name)


def expect(value: Any, kind: type, where: str) -> Any:
    """Returns `value` if it has the type `kind` and is within the size limits. Raises SceneError otherwise."""
    if not isinstance(value, kind):
        raise SceneError(f"{where} is {shown(value)}. Give {NOUNS[kind]}.")
    size, most = len(value), MAX_TEXT_LENGTH if kind is str else MAX_ITEMS  # type: ignore[arg-type]
    if size > most:
        raise SceneError(f"{where} has a length of {size}. Keep it within {most}.")
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise SceneError(f"{where} holds a character that Blender can't store. Remove it.")
    return value


def shown(value: Any) -> str:
    """A value from a file, cut short and made safe for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _properties(rna: Any) -> list[Any]:
    if rna.identifier in BUILT_IN:
        return [rna.properties[name] for name in BUILT_IN[rna.identifier]]
    return [
        prop
        for prop in rna.properties
        if not (prop.is_hidden or prop.is_skip_save or STATE.fullmatch(prop.identifier))
        and getattr(prop, "fixed_type", None) != bpy.types.Action.bl_rna  # an action is one file's history
        and (prop.type in ("POINTER", "COLLECTION") or not prop.is_readonly)
    ]


def _data_collection(pointer: bpy.types.PointerProperty) -> str:
    """The name of the `bpy.data` collection for a pointer's type; empty for a property group."""
    if isinstance(pointer.fixed_type, bpy.types.PropertyGroup):
        return ""
    homes: Any = bpy.data.bl_rna.properties
    return next((each.identifier for each in homes if getattr(each, "fixed_type", None) == pointer.fixed_type), "")


def _names_own_bone(rna: Any, name: str) -> bool:
    """Whether a property names a bone of the rig itself, not of a target."""
    return f"{name}_given" in rna.properties and "subtarget" not in name


def _is_group(prop: Any) -> bool:
    return prop.type == "POINTER" and not _data_collection(prop)


def _read(value: Any, prop: Any) -> Any:
    if prop.type == "COLLECTION":
        return [read(item) for item in value]
    if prop.type == "POINTER":
        return read(value) if _is_group(prop) else value.name if value else None
    if isinstance(value, set):
        return sorted(value)
    return _nested(value) if getattr(prop, "is_array", False) else value


def _nested(array: Any) -> Any:
    return array if isinstance(array, int | float) else [_nested(item) for item in array]


def _check(value: Any, prop: Any, where: str, references: References) -> None:
    if prop.type == "COLLECTION":
        for index, item in enumerate(expect(value, list, where)):
            check(item, prop.fixed_type, f"{where}[{index}]", references)
    elif _is_group(prop):
        check(value, prop.fixed_type, where, references)
    elif prop.type == "POINTER":
        if value is not None:
            references.blocks.setdefault((_data_collection(prop), expect(value, str, where)), where)
    elif prop.type == "STRING":
        expect(value, str, where)
    elif prop.type == "ENUM":
        choices = prop.enum_items.keys()
        for choice in expect(value, list, where) if prop.is_enum_flag else [value]:
            if choice not in choices:
                raise SceneError(f"{where} is {shown(choice)}. Give one of {', '.join(choices)}.")
    else:
        _check_numbers(value, prop, [size for size in prop.array_dimensions if size], where)


def _check_numbers(value: Any, prop: Any, shape: list[int], where: str) -> None:
    if shape:
        if len(expect(value, list, where)) != shape[0]:
            raise SceneError(f"{where} has {len(value)} values. Give {shape[0]}.")
        for item in value:
            _check_numbers(item, prop, shape[1:], where)
    elif prop.type == "BOOLEAN":
        if not isinstance(value, bool):
            raise SceneError(f"{where} is {shown(value)}. Give true or false.")
    else:
        kinds, noun = ((int,), "a whole number") if prop.type == "INT" else ((int, float), "a number")
        slack = 0 if prop.type == "INT" else 1e-6  # the ends are kept in single precision
        low, high = prop.hard_min - slack * abs(prop.hard_min), prop.hard_max + slack * abs(prop.hard_max)
        if type(value) not in kinds or not low <= value <= high:
            raise SceneError(f"{where} is {shown(value)}. Give {noun} from {prop.hard_min:g} to {prop.hard_max:g}.")


def _value(value: Any, prop: Any, blocks: Blocks) -> Any:
    if prop.type == "POINTER":
        return None if value is None else blocks[_data_collection(prop), value]
    return set(value) if prop.type == "ENUM" and prop.is_enum_flag else value


def _sized(collection: Any, items: list[dict[str, Any]]) -> Any:
    """The collection, resized to hold `items`. Blender's built-in collections can only grow."""
    if hasattr(collection, "new"):
        return [collection.new(item.get("type", "POLY")) for item in items]
    if hasattr(collection, "move"):
        return resized(collection, len(items))
    if len(items) > len(collection):
        collection.add(len(items) - len(collection))
    return collection
