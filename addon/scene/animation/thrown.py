"""The keys that optimisations give to thrown and caught objects, and how they are taken back.

Such an object plays a copy of its own action. The copy records the tracks that were added, each under the mark of the
rig's result that made it. So one rig's tracks can be taken out while another's stay.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

import bpy
import numpy as np
from bpy.types import Action, Object

from ...core import Floats
from . import splicing
from .actions import Assignment, Curves, fingerprint, writable_copy
from .keys import Keyframes
from .transaction import discard, protect

# Custom properties: of a rig's result, and two of an object's copy.
_MARK, _RECORD, _ORIGINAL = "tether_throws", "tether_tracks", "tether_original"


@dataclass(frozen=True, eq=False)
class Track:
    """An object's `location` (F, 3) on some frames (F,)."""

    prop: Object
    frames: Floats
    locations: Floats


def key_tracks(result: Action, tracks: Sequence[Track]) -> None:
    """Keys tracks that belong to a rig's result. The objects' keys on other frames stay."""
    if tracks:
        result[_MARK] = mark = uuid4().hex
    for track in tracks:
        prop, playing = track.prop, Assignment.of(track.prop)
        record = _record(prop)
        original = _original(prop, record) if record else playing
        protect(original.action)
        own = record or {"slot": playing.slot, "location": prop.location[:], "tracks": []}
        added = [*own["tracks"], [mark, track.frames.tolist(), track.locations.tolist()]]
        _rebuild(prop, original, own | {"tracks": added})
        if record:
            _replace(prop, playing.action)


@contextmanager
def taken_back(result: Action | None, source: Action | None) -> Iterator[None]:
    """Takes out the tracks that a rig's result has and its source has not. If the block fails, they come back.

    Keys that the user has edited since are the user's, and stay.
    """
    mark, kept = (action.get(_MARK) if action else None for action in (result, source))
    with ExitStack() as on_failure:
        replaced = []
        for prop in bpy.data.objects if mark and mark != kept else ():
            record, playing = _record(prop), Assignment.of(prop)
            if record and any(track[0] == mark for track in record["tracks"]):
                others = [track for track in record["tracks"] if track[0] != mark]
                _rebuild(prop, _original(prop, record), record | {"tracks": others})
                on_failure.callback(_put_back, prop, playing)
                replaced.append((prop, playing.action))
        yield
        on_failure.pop_all()
    for prop, action in replaced:
        _replace(prop, action)


def _record(prop: Object) -> dict[str, Any] | None:
    """The record of the copy that an object plays, unless that has been edited."""
    playing = Assignment.of(prop)
    record = json.loads(playing.action.get(_RECORD, "null")) if playing.action else None
    return record if record and record["state"] == fingerprint(list(Curves(playing))) else None


def _original(prop: Object, record: dict[str, Any]) -> Assignment:
    playing = Assignment.of(prop)
    return replace(playing, action=playing.action.get(_ORIGINAL), slot=record["slot"])


def _rebuild(prop: Object, original: Assignment, record: dict[str, Any]) -> None:
    """Lets an object play its original action with the record's tracks added."""
    if not record["tracks"]:
        original.apply(prop)
        prop.location = record["location"]
        prop.update_tag(refresh={"TIME"})
        return
    action, slot = writable_copy(original, prop, f"{prop.name} Thrown")
    copy = replace(original, action=action, slot=slot)
    curves = Curves(copy)
    for _, frames, locations in record["tracks"]:
        for axis, values in enumerate(np.array(locations).T):
            curve = curves.playing("location", axis) or curves.new("location", axis, "Object Transforms")
            old = Keyframes.read(curve)
            before, after = old.frames < frames[0] - splicing.SAME_FRAME, old.frames > frames[-1] + splicing.SAME_FRAME
            Keyframes.join(old[before], Keyframes.linear(np.array(frames), values), old[after]).write(curve)
    action[_RECORD], action[_ORIGINAL] = json.dumps(record | {"state": fingerprint(list(curves))}), original.action
    copy.apply(prop)
    action.update_tag()


def _replace(prop: Object, old: Action) -> None:
    """Deletes a copy that an object no longer plays, and gives its name to the new one."""
    name, new = old.name, Assignment.of(prop).action
    if discard(old) and new and new.name.startswith(name):
        new.name = name


def _put_back(prop: Object, playing: Assignment) -> None:
    made = Assignment.of(prop).action if _record(prop) else None
    playing.apply(prop)
    discard(made)
