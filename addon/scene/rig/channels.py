"""A rig's pose channels as one table, read and written in bulk.

A table has a row for each bone, in the order of `rig.pose.bones`, and a column for each number that can be keyed.
"""

from typing import NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core import Flags, Floats, ikcore
from ...errors import SceneError
from ...properties.types import Rig
from . import rotation_modes
from .rotation_modes import GIMBAL_LOCK, rotations

Table = NDArray[np.float32]

COLUMNS = {
    "location": slice(0, 3),
    "rotation_quaternion": slice(3, 7),
    "rotation_euler": slice(7, 10),
    "rotation_axis_angle": slice(10, 14),
    "scale": slice(14, 17),
}
REST = np.array([0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1], np.float32)
UNMOVED = 1e-6  # a rotation channel that changes by less differs only by single-precision round-off


class Channel(NamedTuple):
    """One property of one bone, such as its `location`."""

    bone: int
    name: str

    @property
    def cells(self) -> tuple[int, slice]:
        """Its index in a table: the bone's row and the property's columns."""
        return self.bone, COLUMNS[self.name]


class ChannelCurve(NamedTuple):
    """A channel's values (F, 3 or 4), and which of its components (3 or 4,) differ from the source."""

    values: Floats
    moved: Flags


def rotation_property(mode: str) -> str:
    """The name of the property that holds a bone's rotation in this mode."""
    return {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}.get(mode, "rotation_euler")


def _nearest_values(quaternions: Floats, mode: str, near: Floats) -> Floats:
    """Channel values (n, 3 or 4) of n rotations: of all equivalent values, those nearest to `near`."""
    if mode == "QUATERNION":
        return np.where(ikcore.arrays.dot(quaternions, near)[:, None] < 0, -quaternions, quaternions)
    if mode in rotations.EULER_ORDERS:
        angles = rotations.to_euler(quaternions, mode)
        if (np.abs(np.cos(angles[:, "XYZ".index(mode[1])])) > GIMBAL_LOCK).all():
            return ikcore.figure.analytic.nearer_euler(angles, mode, near)
    rows = zip(quaternions, near, strict=True)
    return np.concatenate([rotation_modes.from_quaternions(turn[None], mode, before) for turn, before in rows])


class Channels:
    """Access to the channels of one rig. Make a new one after bones or rotation modes have changed."""

    def __init__(self, rig: Rig) -> None:
        self.rig, self.bones = rig, rig.pose.bones
        self.names: list[str] = self.bones.keys()
        self.modes: list[str] = [bone.rotation_mode for bone in self.bones]
        self._rows_by_mode = {mode: np.flatnonzero(np.array(self.modes) == mode) for mode in set(self.modes)}
        self.in_use = ["location", "scale", *{rotation_property(mode) for mode in self._rows_by_mode}]

    def rotation(self, bone: int) -> Channel:
        """The rotation channel that a bone's rotation mode uses."""
        return Channel(bone, rotation_property(self.modes[bone]))

    def path(self, channel: Channel) -> str:
        """The data path of a channel's F-curves."""
        return f'pose.bones["{bpy.utils.escape_identifier(self.names[channel.bone])}"].{channel.name}'

    def read(self) -> Table:
        """The current table (B, 17)."""
        buffers = {name: self.buffer(name, 1) for name in COLUMNS}
        for name, buffer in buffers.items():
            self.bones.foreach_get(name, buffer[0])
        return self.tables(buffers)[0]

    def write(self, table: Table) -> None:
        """Sets the properties in which `table` differs from the rig. No key is written."""
        differs = table != self.read()
        for name, columns in COLUMNS.items():
            if differs[:, columns].any():
                self.bones.foreach_set(name, np.ascontiguousarray(table[:, columns], np.float32).ravel())
        if differs.any():
            self.rig.update_tag(refresh={"DATA"})

    def show(self, table: Table, layer: bpy.types.ViewLayer) -> None:
        """Writes a table and has Blender evaluate it."""
        layer.update()  # a pending evaluation of the animation would overwrite the table
        self.write(table)
        layer.update()

    def buffer(self, name: str, count: int) -> Table:
        """An empty array for one property of all bones over `count` frames, in the layout of `foreach_get`."""
        return np.empty((count, len(self.names) * len(REST[COLUMNS[name]])), np.float32)

    def tables(self, buffers: dict[str, Table]) -> Table:
        """Tables (F, B, 17) of filled buffers. A property with no buffer is at rest."""
        tables = np.tile(REST, (len(buffers["location"]), len(self.names), 1))
        for name, buffer in buffers.items():
            tables[..., COLUMNS[name]] = buffer.reshape(tables[..., COLUMNS[name]].shape)
        return tables

    def pose(self, tables: Table, placement: Floats, frames: NDArray[np.int64]) -> ikcore.Pose:
        """The pose of tables (F, B, 17), with the object's world matrices (F, 4, 4).

        Raises:
            SceneError: A value is not a number. `frames` (F,) is for the message.
        """
        self._require_finite(tables, placement, frames)
        rotation = np.empty((*tables.shape[:2], 4))
        for mode, rows in self._rows_by_mode.items():
            values = tables[:, rows, COLUMNS[rotation_property(mode)]]
            rotation[:, rows] = rotation_modes.to_quaternions(values.astype(float), mode)
        location, scale = (tables[..., COLUMNS[name]].astype(float) for name in ("location", "scale"))
        return ikcore.Pose(location, rotation, scale, placement)

    def motions(self, source: Table, result: ikcore.Result) -> dict[Channel, ChannelCurve]:
        """The channels that a solve changed from the tables `source` (F, B, 17), in each bone's rotation mode."""
        motions = {}
        for bone in np.flatnonzero(result.slid.any(1)).tolist():
            motions[Channel(bone, "location")] = ChannelCurve(result.pose.location[:, bone], result.slid[bone])
        for bone in np.flatnonzero(result.turned).tolist():
            channel = self.rotation(bone)
            before = source[:, *channel.cells].astype(float)
            values = rotation_modes.from_quaternions(result.pose.rotation[:, bone], self.modes[bone], before[0])
            moved = (np.abs(values - before) > UNMOVED).any(0)
            if moved.any():  # only Euler angles can be keyed one component at a time
                motions[channel] = ChannelCurve(values, moved | (channel.name != "rotation_euler"))
        scaled = (result.pose.scale != result.problem.source_pose.scale).any(0)
        for bone in np.flatnonzero(scaled.any(1)).tolist():
            motions[Channel(bone, "scale")] = ChannelCurve(result.pose.scale[:, bone], scaled[bone])
        return motions

    def posed(self, source: Table, result: ikcore.Result) -> Table:
        """The table `source` (B, 17), changed where the one frame of `result` moved it."""
        table = source.copy()
        np.copyto(table[:, COLUMNS["location"]], result.pose.location[0], where=result.slid)
        turned = result.turned
        for mode, bones in self._rows_by_mode.items():
            rows, columns = bones[turned[bones]], COLUMNS[rotation_property(mode)]
            if rows.size:
                before = source[rows, columns]
                values = _nearest_values(result.pose.rotation[0, rows], mode, before.astype(float))
                moved = np.abs(values - before) > UNMOVED
                moved = moved if mode in rotations.EULER_ORDERS else moved.any(1, keepdims=True)
                table[rows, columns] = np.where(moved, values, before)
        return table

    def _require_finite(self, tables: Table, placement: Floats, frames: NDArray[np.int64]) -> None:
        fault = "is not a number on frame {}. Correct or delete that key or value."
        if not np.isfinite(tables).all():
            row, bone, column = np.argwhere(~np.isfinite(tables))[0]
            name = next(name for name, columns in COLUMNS.items() if column < columns.stop)
            raise SceneError(f'The {name} of bone "{self.names[bone]}" {fault.format(frames[row])}')
        if not np.isfinite(placement).all():
            row = np.argwhere(~np.isfinite(placement))[0, 0]
            raise SceneError(f'The transform of "{self.rig.name}" {fault.format(frames[row])}')
