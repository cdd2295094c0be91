"""Separates a rig's source motion from the results of Solve and Bake.

Each of them records what it wrote and what it replaced. Values that are still as it wrote them are reverted before the
next solve. Values that the user has changed since become part of the source.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...properties.types import Rig
from ..rig.channels import COLUMNS, UNMOVED, Channel, Channels, Table
from . import nla
from .actions import Assignment, Curves, fingerprint


@dataclass(frozen=True)
class Baked:
    """What a bake did to one channel.

    Attributes:
        keyed: Which components it keyed.
        spans: The first and last frame of each range that it keyed.
        unkeyed: The channel's values in the source's pose, which matter where the source has no keys.
    """

    keyed: list[bool]
    spans: list[list[float]]
    unkeyed: list[float]

    def touches(self, first: float, last: float) -> bool:
        """Whether any frame from `first` to `last` is baked."""
        return any(low <= last and first <= high for low, high in self.spans)

    def beyond(self, first: float, last: float) -> list[list[float]]:
        """The spans that reach outside these frames."""
        return [[low, high] for low, high in self.spans if low < first or high > last]


@dataclass(frozen=True)
class Bake:
    """The bake that a rig plays, what it was made from, and whether the user has changed it since.

    `purpose` names the job that wrote it. A job replaces its own earlier result, and takes any other's as its source.
    """

    assignment: Assignment
    source: Assignment
    channels: dict[Channel, Baked]
    edited: bool
    purpose: str = "bake"

    def without_keys(self, table: Table) -> Table:
        """A copy of `table` with the baked components reset to their values in the source's pose."""
        table = table.copy()
        for channel, baked in self.channels.items():
            np.copyto(table[channel.cells], baked.unkeyed, where=baked.keyed)
        return table


def has_bake(rig: Rig) -> bool:
    """Whether the rig's active action is its last bake, edited or not. Quick enough for a panel."""
    action = rig.tether.baking.action
    return action is not None and action == Assignment.of(rig).action and not nla.in_tweak_mode(rig)


def bake_purpose(rig: Rig) -> str:
    """The `Bake.purpose` of the bake that the rig plays, or "". Quick enough for a panel."""
    return str(json.loads(rig.tether.baking.bake_record).get("purpose", "bake")) if has_bake(rig) else ""


def source_assignment(rig: Rig) -> Assignment:
    """What the rig's bake was made from; with no bake, its active action."""
    if not has_bake(rig):
        return Assignment.of(rig)
    return Assignment(rig.tether.baking.source, **json.loads(rig.tether.baking.bake_record)["source"])


def find_bake(channels: Channels) -> Bake | None:
    """The rig's bake, if it is the active action."""
    rig = channels.rig
    if not has_bake(rig):
        return None
    record, assignment = json.loads(rig.tether.baking.bake_record), Assignment.of(rig)
    baked = {channel: Baked(**entry) for channel, entry in _unpacked(channels, record["channels"])}
    edited = record["state"] != _state(assignment)
    return Bake(assignment, source_assignment(rig), baked, edited, record.get("purpose", "bake"))


def remember_bake(channels: Channels, source: Assignment, baked: dict[Channel, Baked], purpose: str) -> None:
    """Records the active action as a bake of `source`."""
    rig = channels.rig
    memory, assignment = rig.tether.baking, Assignment.of(rig)
    entries = _packed(channels, {channel: asdict(entry) for channel, entry in baked.items()})
    record = {"state": _state(assignment), "source": _settings(source), "channels": entries, "purpose": purpose}
    memory.bake_record, memory.transform_record = json.dumps(record), ""
    memory.action, memory.source, memory.solve_record = assignment.action, source.action, ""


def forget_bake(rig: Rig) -> None:
    """Clears the record of the bake, so that its action counts as source motion."""
    memory = rig.tether.baking
    memory.action, memory.source, memory.bake_record = None, None, ""


def remember_solve(channels: Channels, before: Table, written: Table) -> None:
    """Records that Tether, not the user, changed the pose `before` into `written`."""
    differs = before != written
    entries = {}
    for name, columns in COLUMNS.items():
        for bone in np.flatnonzero(differs[:, columns].any(1)).tolist():
            entries[Channel(bone, name)] = [before[bone, columns].tolist(), written[bone, columns].tolist()]
    channels.rig.tether.baking.solve_record = json.dumps(_packed(channels, entries))


def forget_solve(rig: Rig) -> None:
    """Clears the record of the last Solve, so that the current pose counts as the source."""
    rig.tether.baking.solve_record = ""


def source_tables(channels: Channels, layer: bpy.types.ViewLayer, frame: float) -> tuple[Table, Table]:
    """The pose with the last Solve reverted, and with an unedited bake reverted too. A solve starts from that."""
    unsolved = without_solve(channels, channels.read(), frame)
    bake = find_bake(channels)
    return unsolved, without_bake(channels, layer, unsolved, bake) if bake and not bake.edited else unsolved


def without_solve(channels: Channels, shown: Table, frame: float) -> Table:
    """The pose `shown` on `frame`, with the last Solve reverted wherever the user has not changed it since."""
    rig = channels.rig
    table, active = shown.copy(), Curves(Assignment.of(rig), in_nla=bool(nla.playing_strips(rig)))
    stack = [active, *nla.strip_curves(rig)]
    for channel, (before, written) in _unpacked(channels, json.loads(rig.tether.baking.solve_record or "[]")):
        path, same = channels.path(channel), shown[channel.cells] == written
        animated = np.array([any(curves.playing(path, index) for curves in stack) for index in range(len(same))])
        if not same[~animated].all():
            continue  # posed by hand since
        standing = same.all() and not _is_keyed(active, path, frame, written)
        np.copyto(table[channel.cells], before, where=~animated | standing)
    return table


def without_bake(channels: Channels, layer: bpy.types.ViewLayer, table: Table, bake: Bake) -> Table:
    """The source's pose on the current frame, except for channels of `table` posed by hand over the bake.

    Leaves the rig in the bake's pose.
    """
    try:
        source = _played(channels, layer, bake.source, bake.without_keys(table))
    finally:
        baked = _played(channels, layer, bake.assignment, table)
    for columns in COLUMNS.values():
        by_hand = (table[:, columns] != baked[:, columns]).any(1)
        source[by_hand, columns] = table[by_hand, columns]
    return source


def _is_keyed(curves: Curves, path: str, frame: float, values: list[float]) -> bool:
    """Whether the curves of a channel give these values. Replacing a key rounds its value."""
    pairs = [(curve.evaluate(frame), value) for i, value in enumerate(values) if (curve := curves.playing(path, i))]
    return bool(pairs) and all(math.isclose(*pair, rel_tol=UNMOVED, abs_tol=UNMOVED) for pair in pairs)


def _played(channels: Channels, layer: bpy.types.ViewLayer, assignment: Assignment, table: Table) -> Table:
    """The table that an assignment gives, evaluated with no frame change, which would disturb other objects."""
    assignment.apply(channels.rig)
    channels.write(table)
    channels.rig.update_tag(refresh={"TIME"})
    layer.update()
    return channels.read()


def _settings(assignment: Assignment) -> dict[str, Any]:
    settings = asdict(replace(assignment, action=None))
    del settings["action"]
    return settings


def _state(assignment: Assignment) -> list[Any]:
    """What tells whether a bake was edited. It leaves out goal settings, and slots, which differ between versions."""
    return [fingerprint(Curves(assignment).motion()), assignment.blend, assignment.influence, assignment.extrapolation]


def _packed(channels: Channels, entries: dict[Channel, Any]) -> list[Any]:
    return [[channels.names[bone], bone, name, entry] for (bone, name), entry in entries.items()]


def _unpacked(channels: Channels, packed: list[Any]) -> Iterator[tuple[Channel, Any]]:
    """Finds each bone by its name, or by its place if it has been renamed."""
    rows = {name: row for row, name in enumerate(channels.names)}
    recorded = {bone for bone, *_ in packed}
    for bone, row, name, entry in packed:
        if bone in rows:
            yield Channel(rows[bone], name), entry
        elif row < len(rows) and channels.names[row] not in recorded:
            yield Channel(row, name), entry
