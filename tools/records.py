"""Writes tests/records: the public surface, and files that use every setting, which later versions must open.

    python tools/records.py

Run it with the bpy module of the oldest supported Blender, so that every version opens the `.blend`. `surface.txt` only
grows, and the files of a format version are written once: they stand for what users have stored.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import bpy
from surface import surface

import tether_ik
from tether_ik.jobs import setups
from tether_ik.properties.format import FORMAT_VERSION

RECORDS = Path(__file__).parents[1] / "tests" / "records"
OLDEST_BLENDER = (4, 2)
BONES = ("thigh", "shin", "foot")
ITEMS = 2  # in each list
BOOKKEEPING = {"baking", "frame_record"}  # the bake fills these


def build_leg() -> Any:
    """A fresh scene with an active armature, and a collection for the settings that name one."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Set"))
    rig = _link("Rig", bpy.data.armatures.new("Rig"))
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    parent = None
    for place, name in enumerate(BONES):
        bone = rig.data.edit_bones.new(name)
        bone.head, bone.tail, bone.parent = (0, 0, 1 - place / 2), (0, 0, 0.5 - place / 2), parent
        parent = bone
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def values(rig: Any) -> dict[str, Any]:
    """Every visible setting of a rig and its bones, by its data path. Data-blocks are given by name."""
    found: dict[str, Any] = {}

    def visit(group: Any, path: str) -> None:
        for prop in _visible(group):
            value, inner = getattr(group, prop.identifier), f"{path}.{prop.identifier}"
            if prop.type == "COLLECTION":
                for index, item in enumerate(value):
                    visit(item, f"{inner}[{index}]")
            elif isinstance(value, bpy.types.PropertyGroup):
                visit(value, inner)
            elif prop.type == "POINTER":
                found[inner] = value and value.name
            else:
                found[inner] = list(value) if getattr(prop, "is_array", False) else value

    visit(rig.tether, "tether")
    visit(rig.pose.bones["shin"].tether, 'pose.bones["shin"].tether')
    return found


def fill(group: Any, turn: int = 0) -> None:
    """Gives each setting a value other than its default. `turn` tells a list's items apart."""
    for prop in (prop for prop in _visible(group) if prop.identifier not in BOOKKEEPING):
        name, value = prop.identifier, getattr(group, prop.identifier)
        if prop.type == "COLLECTION":
            for index in range(ITEMS):
                item = value[index] if index < len(value) else value.add()
                item.name = f"{prop.name} {index + 1}"
                fill(item, index)
        elif isinstance(value, bpy.types.PropertyGroup):
            fill(value, turn)
        elif f"{name}_given" in group.bl_rna.properties:
            setattr(group, name, BONES[1 + turn])
        elif getattr(prop, "is_array", False):
            setattr(group, name, [_other(prop, default, turn + n) for n, default in enumerate(prop.default_array)])
        else:
            setattr(group, name, _other(prop, getattr(prop, "default", None), turn))


def _visible(group: Any) -> list[Any]:
    return [prop for prop in group.bl_rna.properties if prop.is_runtime and not prop.is_hidden]


def _other(prop: Any, default: Any, turn: int) -> Any:
    match prop.type:
        case "BOOLEAN":
            return not default
        case "INT":
            return min(default + 1 + turn, prop.hard_max)
        case "FLOAT":
            step = min(prop.hard_max - prop.hard_min, 1) / 8 / (1 + turn)
            return default + step if default + step <= prop.hard_max else default - step
        case "ENUM":
            others = [item.identifier for item in prop.enum_items if item.identifier != default]
            return others[-1 - turn % len(others)]
        case "STRING":
            return f'Größe "{turn}"'
    if prop.fixed_type.identifier == "Action":
        return bpy.data.objects["Rig"].animation_data.action
    if prop.fixed_type.identifier == "Collection":
        return bpy.data.collections["Set"]
    return bpy.data.objects[("Ball", "Rig")[turn]]


def _link(name: str, data: Any = None) -> Any:
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def write_files(stem: Path) -> None:
    """Bakes a kick, so that the file holds a bake's record too, and then changes every setting."""
    operators: Any = bpy.ops.tether  # type: ignore[attr-defined]
    rig = build_leg()
    _link("Ball").location = (0, -0.4, 0.3)
    operators.add_goal(bone="foot", target="Ball")
    operators.bake(frame_start=1, frame_end=3)
    fill(rig.tether)
    fill(rig.pose.bones["shin"].tether)

    setups.save(rig, stem.with_suffix(".setup.json"))
    bpy.data.libraries.write(str(stem.with_suffix(".blend")), {bpy.context.scene}, compress=True)
    lines = (f"{json.dumps(path)}: {json.dumps(value)}" for path, value in values(rig).items())
    stem.with_suffix(".values.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main() -> None:
    """Adds to the records what they lack."""
    if bpy.app.version[:2] != OLDEST_BLENDER:
        sys.exit("Run this with bpy {}.{}.".format(*OLDEST_BLENDER))
    tether_ik.register()
    stem, names = RECORDS / f"format-{FORMAT_VERSION}", RECORDS / "surface.txt"
    if not stem.with_suffix(".blend").exists():
        write_files(stem)
    promised = names.read_text("utf-8").splitlines()
    names.write_text("\n".join(sorted({*promised, *surface()})) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang in interpreter shutdown
