"""Set-up files: a rig's goals, limits and options as JSON, for presets and for the command line's --setup."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, cast

import bpy

from ..core import ikcore
from ..errors import SceneError
from ..properties.format import FORMAT_VERSION, stamp_format
from ..properties.goal import TetherGoal
from ..properties.limits import TetherBone
from ..properties.types import Context, Rig
from ..scene.animation.goal_keys import keep_keys_with_goals
from ..scene.io import settings, target_objects
from ..scene.io.atomic import draft_of
from ..scene.io.settings import References, expect, shown
from ..scene.io.text import decode, storable
from ..scene.problem.character import add_named
from ..scene.rig.staging import require_known_format
from .goals import remove_goal

FORMAT, VERSION = "tether-setup", FORMAT_VERSION
SECTIONS = {"rig": str, "options": dict, "goals": list, "bones": dict, "objects": dict}
MAX_BYTES, MAX_DEPTH, MAX_GOALS = 32 * 2**20, 32, 1000
BONES_NAMED = 3  # bones that one message names


def save(rig: Rig, path: str | Path) -> list[str]:
    """Writes a rig's set-up atomically, and returns warnings. Whatever names a deleted bone is left out.

    Raises:
        SceneError: The file can't be written, or `load` would refuse it on this rig. Nothing has been written.
    """
    require_known_format(rig)
    options = settings.read(rig.tether)
    goals = [
        data | {"keys": target_objects.read_keys(goal)}
        for data, goal in zip(options.pop("goals"), rig.tether.goals, strict=True)
    ]
    bones = {bone.name: settings.read(bone.tether) for bone in rig.pose.bones if not settings.is_default(bone.tether)}
    targets = (obj for obj in settings.blocks_in(rig.tether) if isinstance(obj, bpy.types.Object) and obj != rig)
    objects = {obj.name: target_objects.read_object(obj) for obj in targets}
    document = {"format": FORMAT, "version": VERSION, "rig": rig.name, "options": options, "goals": goals}
    document |= {"bones": bones, "objects": {name: data for name, data in objects.items() if data}}
    missing: list[str] = []
    names = set(rig.pose.bones.keys())
    document["goals"] = [goal for goal in goals if settings.drop_missing_bones(goal, TetherGoal.bl_rna, names, missing)]
    settings.drop_missing_bones(options, rig.tether.bl_rna, names, missing)
    _write(rig, Path(path), document)
    lost = (
        f'"{rig.name}" no longer has {_first_few(dict.fromkeys(missing))}. Goals and settings for them were left out.'
    )
    return [lost] * bool(missing) + [
        f'"{name}" is not a plain empty or curve, so it is saved by name only and must be there on loading.'
        for name, data in objects.items()
        if data is None
    ]


def load(context: Context, rig: Rig, path: str | Path, goals: bool = True) -> list[str]:
    """Replaces a rig's set-up by that of a file, and returns warnings.

    Targets are found by name, and plain empties and curves that are absent are made.

    Args:
        context: Gives the scene for new targets.
        rig: An armature object.
        path: A file as `save` writes it.
        goals: With False, the rig keeps its own goals.

    Raises:
        SceneError: The file is unusable or does not fit the rig. Nothing has changed.
    """
    require_known_format(rig)
    try:
        document = _read_document(Path(path))
        if not goals:
            document["goals"] = []
        references = _check(rig, document)
        blocks = _find_blocks(rig, document, references)
    except SceneError as error:
        raise SceneError(f"Set-up file {Path(path).name}: {error}") from None
    for (home, name), block in blocks.items():
        blocks[home, name] = block or target_objects.make_object(context.scene, name, document["objects"][name])
    settings.write(rig.tether, document["options"], blocks, skip="goals")
    for bone in rig.pose.bones:
        if bone.name in document["bones"] or not settings.is_default(bone.tether):
            settings.write(bone.tether, document["bones"].get(bone.name, {}), blocks)
    if goals:
        _replace_goals(rig, document["goals"], blocks)
    stamp_format(rig)
    context.view_layer.update()
    absent = [name for name in document["bones"] if name not in rig.pose.bones]
    return [f'"{rig.name}" lacks {len(absent)} of the set-up\'s bones: {_first_few(absent)}.'] if absent else []


def _write(rig: Rig, path: Path, document: dict[str, Any]) -> None:
    try:
        text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        raise SceneError(
            f"Can't save {path}: a setting or a target's transform is not a number. Correct it."
        ) from error
    try:
        with draft_of(path) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
            written = _read_document(draft)
            _find_blocks(rig, written, _check(rig, written))
    except SceneError as error:
        raise SceneError(f"Can't save {path}, because it would not load. {error}") from None
    except OSError as error:
        raise SceneError(f"Can't save {path}: {error.strerror}. Choose another place.") from error


def _read_document(path: Path) -> dict[str, Any]:
    """The file's sections, each of the right type and with defaults for those left out."""
    document = _parse(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise SceneError(f'It is not a Tether set-up, which starts with {{"format": "{FORMAT}". Choose another file.')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise SceneError(f"Its version is {shown(version)}. Give {VERSION}.")
    if version > VERSION:
        raise SceneError(
            f"It has format version {shown(version)}, and this Tether reads up to {VERSION}. Update Tether."
        )
    for name in sorted(document.keys() - {"format", "version", *SECTIONS}):
        raise SceneError(f"It has the unknown section {shown(name)}. Keep to {', '.join(SECTIONS)}.")
    return {name: expect(document.get(name, kind()), kind, name) for name, kind in SECTIONS.items()}


def _parse(path: Path) -> Any:
    too_deep = SceneError(f"It is nested more than {MAX_DEPTH} levels deep, which no set-up is. Choose another file.")
    try:
        if not path.is_file():
            raise SceneError(f"There is no file {path}. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise SceneError(f"It is larger than {MAX_BYTES >> 20} MB, which no set-up is. Choose another file.")
        document = json.loads(storable(decode(path.read_bytes())))
    except OSError as error:
        raise SceneError(f"It can't be read: {error.strerror}.") from error
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise SceneError(f"It is not valid JSON. {error}.") from error
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        nests = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [item for nest in nests for item in nest]
    if level:
        raise too_deep
    return document


def _check(rig: Rig, document: dict[str, Any]) -> References:
    references, bones = References(), rig.pose.bones
    if len(document["goals"]) > MAX_GOALS:
        raise SceneError(f"It has {len(document['goals'])} goals. Keep within {MAX_GOALS}.")
    if "goals" in document["options"]:
        raise SceneError('"goals" is a section of its own. Move it out of "options".')
    settings.check(document["options"], rig.tether.bl_rna, "options", references)
    for index, goal in enumerate(document["goals"]):
        target_objects.check_goal(goal, TetherGoal.bl_rna, f"goals[{index}]", references)
    names = set(bones.keys())
    for name, data in document["bones"].items():
        where = f"bones[{shown(name)}]"
        settings.check(
            data, TetherBone.bl_rna, where, references if expect(name, str, where) in names else References()
        )
    for name, data in document["objects"].items():
        expect(name, str, f"objects[{shown(name)}]")
        target_objects.check_object(data, f"objects[{shown(name)}]")
    for name, where in references.bones.items():
        if name not in names:
            choices = ikcore.errors.suggestions(name[:100], names)
            raise SceneError(f'{where} is the bone {shown(name)}, which "{rig.name}" does not have. {choices}')
    if document["bones"] and names.isdisjoint(document["bones"]):
        raise SceneError(
            f'It is for another rig: "{rig.name}" has none of its bones, such as {_first_few(document["bones"])}.'
        )
    return references


def _find_blocks(rig: Rig, document: dict[str, Any], references: References) -> settings.Blocks:
    """The data-block for each referenced name, or None for an object that must be created."""
    blocks: settings.Blocks = {}
    for (home, name), where in references.blocks.items():
        is_object = home == "objects"
        blocks[home, name] = (
            rig if is_object and name and name == document["rig"] else getattr(bpy.data, home).get(name)
        )
        if blocks[home, name] is None and not (is_object and name in document["objects"]):
            raise SceneError(f"{where} is {shown(name)}, which is not in this file. Add it, or correct the name.")
    return blocks


def _replace_goals(rig: Rig, goals: list[dict[str, Any]], blocks: settings.Blocks) -> None:
    """Goals that come from a linked file cannot be removed, so they are turned off."""
    linked = len(cast(Rig, rig.override_library.reference).tether.goals) if rig.override_library else 0
    for index in reversed(range(len(rig.tether.goals))):
        if index < linked:
            rig.tether.goals[index].enabled = False
        else:
            remove_goal(rig, index)
    for data in goals:
        goal = add_named(rig.tether.goals, data.get("name") or data.get("bone") or "Goal")
        settings.write(goal, data | {"name": goal.name}, blocks)
    keep_keys_with_goals(rig)
    for goal, data in zip(list(rig.tether.goals)[linked:], goals, strict=True):
        target_objects.write_keys(goal, data.get("keys", []))


def _first_few(names: Collection[str]) -> str:
    return ", ".join(shown(name) for name in list(names)[:BONES_NAMED]) + ", ..." * (len(names) > BONES_NAMED)
