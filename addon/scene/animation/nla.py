"""NLA blending and its inverse: the keys that give a wanted pose when the active action blends over the strips."""

from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np

from ...core import Floats
from ...errors import SceneError
from ...properties.types import Rig
from ..rig.channels import COLUMNS, REST
from ..rig.rotation_modes import rotations, to_quaternions
from .actions import HAS_SLOTS, Assignment, Curves

DEFAULTS = REST.copy()
"""The NLA's value for a channel that no strip animates."""
DEFAULTS[COLUMNS["rotation_axis_angle"]] = 0


def playing_strips(obj: bpy.types.Object) -> list[bpy.types.NlaStrip]:
    """The strips on unmuted tracks. If there are none, Blender ignores the action's blend settings."""
    data = obj.animation_data
    if data is None or not data.use_nla:
        return []
    return [strip for track in data.nla_tracks if not track.mute for strip in track.strips]


def strips_span(obj: bpy.types.Object) -> tuple[int, int] | None:
    """The first and last frame of the playing strips, if there are any."""
    ends = [end for strip in playing_strips(obj) for end in (strip.frame_start, strip.frame_end)]
    return (round(min(ends)), round(max(ends))) if ends else None


def strip_curves(rig: Rig) -> Iterator[Curves]:
    """The curves of each playing strip."""
    strips = playing_strips(rig)
    while strips:
        strip = strips.pop()
        strips.extend(strip.strips)
        if strip.action:
            yield Curves(Assignment(strip.action, strip.action_slot_handle if HAS_SLOTS else 0), in_nla=True)


def in_tweak_mode(rig: Rig) -> bool:
    """Whether the active action is that of a strip being edited."""
    return bool(rig.animation_data and rig.animation_data.use_tweak_mode)


def require_bakeable(rig: Rig) -> None:
    """Raises SceneError if keys in a new active action would not play."""
    data = rig.animation_data
    if in_tweak_mode(rig):
        raise SceneError(f'An NLA strip of "{rig.name}" is in Tweak Mode. Press Tab in the NLA editor to leave it.')
    for track in data.nla_tracks if data and data.use_nla else ():
        if track.is_solo:
            raise SceneError(f'The NLA track "{track.name}" is in solo mode and would mute a bake. Turn its star off.')
    if data and playing_strips(rig) and data.action and data.action_influence == 0:
        raise SceneError(f'The action "{data.action.name}" has no influence. Raise its Influence in the NLA editor.')


def blended_like(source: Assignment, rig: Rig, earlier: Assignment | None = None) -> Assignment:
    """The blend settings for a bake. Over strips alone it is a layer that is neutral where it has no keys.

    That is a Combine layer, or an Add layer if Combine would round a bone's rotations. A bake that takes over keys
    from an `earlier` one blends as that did.
    """
    if source.action is not None or not playing_strips(rig):
        return source
    blend = earlier.blend if earlier else "ADD" if _has_quaternions(rig) else "COMBINE"
    return replace(source, blend=blend, influence=1.0, extrapolation="HOLD")


def rounds_rotations(rig: Rig) -> bool:
    """Whether the active action's small rotations play inexactly.

    Combine takes the arccosine of a quaternion's W in single precision, which is off by up to 0.04 degrees near 1.
    """
    return Assignment.of(rig).blend == "COMBINE" and bool(playing_strips(rig)) and _has_quaternions(rig)


def _has_quaternions(rig: Rig) -> bool:
    return any(bone.rotation_mode == "QUATERNION" for bone in rig.pose.bones)


def unblended(assignment: Assignment, name: str, wanted: Floats, under: Floats) -> Floats:
    """Inverse NLA blending: the action's values (F, 3 or 4) that give `wanted` over the strips' values `under`.

    `name` is the property. Where no such values exist, the result is not finite.
    """
    influence = assignment.influence
    if assignment.blend == "COMBINE" and name == "rotation_quaternion":
        return _uncombined(wanted, under, influence)
    change = (wanted - under) / influence
    if assignment.blend == "MULTIPLY":
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 + np.where(change == 0, 0, change / under)
    if assignment.blend == "SUBTRACT":
        return -change
    if assignment.blend == "ADD":
        return change
    return change + (under if assignment.blend == "REPLACE" else DEFAULTS[COLUMNS[name]])


def blended(assignment: Assignment, name: str, values: Floats, under: Floats) -> Floats:
    """NLA blending of the action's values (F, 3 or 4) over the strips' values `under`."""
    influence = assignment.influence
    if assignment.blend == "COMBINE" and name == "rotation_quaternion":
        turns = rotations.from_vector(influence * rotations.to_vector(to_quaternions(values, "QUATERNION")))
        return rotations.multiply(to_quaternions(under, "QUATERNION"), turns)
    changes = {"MULTIPLY": (values - 1) * under, "SUBTRACT": -values, "ADD": values, "REPLACE": values - under}
    return under + influence * changes.get(assignment.blend, values - DEFAULTS[COLUMNS[name]])


def _uncombined(wanted: Floats, under: Floats, influence: float) -> Floats:
    """Solves `wanted = under * q ** influence`, the Combine blend of quaternions, for q."""
    under, wanted = (to_quaternions(values, "QUATERNION") for values in (under, wanted))
    turns = rotations.difference(under, wanted) / influence
    too_far = np.linalg.norm(turns, axis=1, keepdims=True) >= 2 * np.pi
    return np.where(too_far, np.nan, rotations.from_vector(turns))
