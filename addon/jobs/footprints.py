"""The footprints of the last bake: their record for the viewport, and empties with which the user moves them."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, cast

import bpy
import numpy as np
from mathutils import Matrix

from ..core import ikcore
from ..errors import SceneError
from ..properties.types import Context, Rig
from ..scene.animation.source import has_bake
from ..scene.problem.character import resized
from ..scene.problem.travel import footprint_matrix, is_placed, place_of

THICKNESS = 0.02  # of an empty, as a share of its length


def store_steps(
    rig: Rig, steps: Sequence[ikcore.walking.Step], first: int, contacts: list[tuple[Any, ...]] | None, loops: bool
) -> None:
    """Records a bake's steps, whose rows count from frame `first`, and moves any empties onto them.

    `contacts` are its own, as rows, if it has another stride or route than its source. `loops` says that it
    may end as it starts.
    """
    rows = [
        vars(step) | {"first": first + step.first, "last": first + step.last, "matrix": step.matrix.tolist()}
        for step in steps
    ]
    rig.tether.baking.steps_record = json.dumps(
        {"steps": rows, "planned": contacts is not None, "contacts": contacts, "loops": loops}
    )
    empties = [each.empty for each in rig.tether.travel.footprints if each.empty and each.empty.users_collection]
    if empties:
        _match_empties(rig, empties[0].users_collection[0])


def baked_steps(rig: Rig) -> list[ikcore.walking.Step]:
    """The steps of the bake that the rig plays, with frames for rows."""
    return _parsed(rig.tether.baking.steps_record)[0] if has_bake(rig) else []


def is_planned(rig: Rig) -> bool:
    """Whether the rig plays a bake that has another stride or route than its source."""
    return has_bake(rig) and _parsed(rig.tether.baking.steps_record)[1]


def plays_loop(rig: Rig) -> bool:
    """Whether Loop is on, and the rig plays no walk along an open path."""
    is_open = is_planned(rig) and not json.loads(rig.tether.baking.steps_record).get("loops", True)
    return bool(rig.tether.loop and not is_open)


def walk_contacts(rig: Rig) -> list[tuple[Any, ...]]:
    """The contacts of a bake that `is_planned`, as rows."""
    return [tuple(row) for row in json.loads(rig.tether.baking.steps_record).get("contacts", ())]


def edit_footprints(context: Context, rig: Rig) -> int:
    """Gives each step of the bake an empty, and returns how many there are."""
    if not baked_steps(rig):
        raise SceneError(f'"{rig.name}" has no footprints yet. Find Contacts or choose a Path, and Bake.')
    homes = [home for each in rig.tether.travel.footprints if each.empty for home in each.empty.users_collection]
    if not homes:
        homes.append(bpy.data.collections.new(f"{rig.name} Footprints"))
        context.scene.collection.children.link(homes[0])
    _match_empties(rig, homes[0])
    return len(rig.tether.travel.footprints)


def clear_footprints(rig: Rig) -> None:
    """Deletes the empties, so that the next bake places every step by itself."""
    empties = [each.empty for each in rig.tether.travel.footprints if each.empty]
    homes = {home for empty in empties for home in empty.users_collection}
    resized(rig.tether.travel.footprints, 0)
    bpy.data.batch_remove(empties)
    bpy.data.batch_remove([home for home in homes if not (home.objects or home.children or home.is_embedded_data)])


@lru_cache(maxsize=4)
def _parsed(record: str) -> tuple[list[ikcore.walking.Step], bool]:
    data = json.loads(record or "{}")
    steps = [ikcore.walking.Step(**row | {"matrix": np.array(row["matrix"])}) for row in data.get("steps", ())]
    return steps, data.get("planned", False)


def _match_empties(rig: Rig, home: bpy.types.Collection) -> None:
    """Puts an empty on each step. One that the user has moved keeps its place, even if no step falls on it now."""
    footprints = rig.tether.travel.footprints
    kept = [(each.bone, each.frame, cast(bpy.types.Object, each.empty)) for each in footprints if is_placed(each)]
    spare = [each.empty for each in footprints if each.empty and not is_placed(each)]
    rows = []
    for step in _parsed(rig.tether.baking.steps_record)[0]:
        frame = (step.first + step.last) // 2
        own = [each for each in kept if each[0] == step.bone and (step.placed or step.first <= each[1] <= step.last)]
        if own:
            kept.remove(moved := min(own, key=lambda each: abs(each[1] - frame)))
            empty = moved[2]
        else:
            empty = spare.pop(0) if spare else _new_empty(home)
        if step.placed or not own:
            size = np.array([step.length, step.width, THICKNESS * step.length, 2]) / 2
            empty.name, empty.matrix_world = f"{step.bone} {frame}", Matrix((step.matrix * size).tolist())
        rows.append((step.bone, frame, empty, bool(own)))
    rows += [(*each, True) for each in kept]
    for footprint, row in zip(resized(footprints, len(rows)), rows, strict=True):
        footprint.bone, footprint.frame, footprint.empty, footprint.placed = row
        footprint.baked = place_of(footprint_matrix(row[2]))
    bpy.data.batch_remove(spare)


def _new_empty(home: bpy.types.Collection) -> bpy.types.Object:
    empty = bpy.data.objects.new("Footprint", None)
    empty.empty_display_type, empty.lock_rotation, empty.lock_scale = "CUBE", (True, True, False), (True,) * 3
    home.objects.link(empty)
    return empty
