"""Mutes the F-curves that cannot affect what is being sampled, since evaluating them is most of a frame's cost.

This applies only where nothing but the active action poses the bones in question.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...core import Floats
from ...properties.types import Rig
from ..rig.channels import COLUMNS, Channel, Channels
from ..rig.sampling import Frames
from . import nla
from .actions import Curves
from .keys import read_property

Cells = dict[tuple[int, int], bpy.types.FCurve]


def readable_curves(channels: Channels, curves: Curves, watched: Iterable[bpy.types.Object]) -> Cells:
    """The curves that can be muted and evaluated directly, as nothing `watched` depends on them, by table cell."""
    rig = channels.rig
    if nla.playing_strips(rig) or _is_scripted(rig) or not all(_stands_alone(obj) for obj in watched):
        return {}
    return _channel_curves(channels, curves, range(len(channels.names)))


def idle_curves(channels: Channels, curves: Curves, bones: Collection[int]) -> Cells:
    """The curves that have no effect on `bones`, which must include their parents."""
    if _is_scripted(channels.rig) or any(bone.constraints for bone in channels.bones):
        return {}
    return _channel_curves(channels, curves, set(range(len(channels.names))).difference(bones))


def hold_still(channels: Channels, curves: Curves, bones: Collection[int], frames: Frames) -> Cells:
    """The curves of `bones` that keep one value on these frames, as most in an FBX file do. Sets those values."""
    if nla.playing_strips(channels.rig) or _is_scripted(channels.rig):
        return {}
    table, still = channels.read(), {}
    for cell, curve in _channel_curves(channels, curves, bones).items():
        if curve.evaluate(frames[0]) == curve.evaluate(frames[len(frames) // 2]):
            values = evaluate(curve, frames)
            if (values == values[0]).all():
                table[cell], still[cell] = values[0], curve
    channels.write(table)
    return still


@contextmanager
def muted(cells: Cells) -> Iterator[None]:
    """Mutes these curves until exit."""
    try:
        for curve in cells.values():
            curve.mute = True
        yield
    finally:
        for curve in cells.values():
            curve.mute = False


def evaluate(curve: bpy.types.FCurve, frames: Frames) -> Floats:
    """A curve's values on consecutive frames. Captures have a key on each, which is read in bulk."""
    if len(curve.keyframe_points) >= len(frames) and not curve.modifiers:
        keys = read_property(curve, "co")
        start = keys[:, 0].searchsorted(frames[0])
        keys = keys[start : start + len(frames)]
        if np.array_equal(keys[:, 0], frames):
            return keys[:, 1]
    return np.fromiter(map(curve.evaluate, frames.tolist()), np.float32, len(frames))


def _channel_curves(channels: Channels, curves: Curves, bones: Iterable[int]) -> Cells:
    paths = {(bone, name): channels.path(Channel(bone, name)) for bone in bones for name in channels.in_use}
    return {
        (bone, column): curve
        for (bone, name), path in paths.items()
        for index, column in enumerate(range(COLUMNS[name].start, COLUMNS[name].stop))
        if (curve := curves.playing(path, index))
    }


def _has_drivers(owner: Any) -> bool:
    return bool(owner and owner.animation_data and owner.animation_data.drivers)


def _is_scripted(rig: Rig) -> bool:
    handlers = bpy.app.handlers
    return bool(_has_drivers(rig) or _has_drivers(rig.data) or handlers.frame_change_pre or handlers.frame_change_post)


def _stands_alone(obj: bpy.types.Object) -> bool:
    """Whether an object certainly depends on no armature. False when in doubt."""
    if obj.type == "ARMATURE" or obj.constraints or obj.modifiers or obj.rigid_body:
        return False
    if any(map(_has_drivers, (obj, obj.data, getattr(obj.data, "shape_keys", None)))):
        return False
    return obj.parent is None or _stands_alone(obj.parent)
