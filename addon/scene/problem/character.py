"""Reads and writes a rig's stored `Body`, and samples its animation for Set Up Character."""

import hashlib
import math
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import asdict, fields, replace
from itertools import count
from typing import TypeVar, cast

import bpy
import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ...properties.limits import TetherBone
from ...properties.types import Context, PropCollection, Rig, RigBone, RigGroup
from ..animation.actions import Assignment, Curves
from ..animation.nla import playing_strips
from ..control_rig import read_rigging
from ..rig import staging
from ..rig.armature import find_bone, read_skeleton
from ..rig.channels import Channels
from ..rig.limits import FREE_BALL, read_joint, write_joint
from ..rig.sampling import sample_channels

Item = TypeVar("Item", bound=bpy.types.PropertyGroup)
MOST_SAMPLES = 5_000_000  # frames times bones; a longer animation is sampled evenly
RECORD_CHOICES = ("joint", "euler_order")
RECORD_VECTORS = ("slant", "neutral", "hinge_axis", "lock", "use_limit", "angle_min", "angle_max", "stiffness")


def read_body(rig: Rig) -> ikcore.anatomy.Body:
    """The stored body as the panel shows it, with the user's corrections."""
    character = rig.tether.character
    landmarks = {field: getattr(character, field) for field in ("pelvis", "head", "tail")}
    named = [(f"The {field}", name) for field, name in landmarks.items()]
    limbs = []
    for limb in character.limbs:
        values = {field.name: getattr(limb, field.name) for field in fields(ikcore.anatomy.Limb)}
        limbs.append(replace(ikcore.anatomy.Limb(**values), side=limb.side.replace("NONE", "")))
        named += [(limb.label, name) for name in (limb.upper, limb.lower, limb.end, limb.toe)]
    for asker, name in named:
        if name:
            find_bone(rig, name, asker)
    return ikcore.anatomy.Body(**landmarks, limbs=tuple(limbs))


def write_body(rig: Rig, body: ikcore.anatomy.Body) -> None:
    """Stores a body on the rig."""
    character = rig.tether.character
    character.pelvis, character.head, character.tail = body.pelvis, body.head, body.tail
    for limb, stored in zip(body.limbs, resized(character.limbs, len(body.limbs)), strict=False):
        for field, value in (asdict(limb) | {"side": limb.side or "NONE"}).items():
            setattr(stored, field, value)
    character.active_limb_index = min(character.active_limb_index, max(len(body.limbs) - 1, 0))


def add_named(collection: PropCollection[Item], stem: str) -> Item:
    """Appends an item with a name of its own: on a library override, Blender loses items whose names repeat."""
    names = (stem if number == 1 else f"{stem} {number}" for number in count(1))
    name = next(name for name in names if name not in collection)
    item = collection.add()
    item.name = name
    return item


def resized(collection: PropCollection[Item], size: int) -> PropCollection[Item]:
    """A stored collection, with items added or removed at its end. Those of a linked file have to stay."""
    for index in range(len(collection), size):
        add_named(collection, f"Item {index + 1}")
    for index in reversed(range(size, len(collection))):
        try:
            collection.remove(index)
        except TypeError as error:
            owner = cast(RigGroup, collection)  # Blender's stubs omit these members from collections
            raise SceneError(
                f'"{owner.id_data.name}" takes its "{owner.path_from_id()}" from the linked file, '
                "so none can be removed here. Change them in that file."
            ) from error
    return collection


def animated_span(rig: Rig) -> tuple[int, int] | None:
    """The first and last frame of the rig's action and playing strips, or None if nothing keys it."""
    spans = [(strip.frame_start, strip.frame_end) for strip in playing_strips(rig)]
    if keyed := Curves(Assignment.of(rig)).span():
        spans.append(keyed)
    ends = [end for span in spans for end in span if math.isfinite(end)]
    return (math.floor(min(ends)), math.ceil(max(ends))) if ends else None


def present_pose(rig: Rig) -> ikcore.Pose:
    """The rig's current pose channels."""
    channels, scene = Channels(rig), cast(Context, bpy.context).scene
    return channels.pose(channels.read()[None], np.eye(4)[None], np.array([scene.frame_current]))


def sample_poses(scene: bpy.types.Scene, layer: bpy.types.ViewLayer, rig: Rig) -> Generator[float, None, ikcore.Pose]:
    """Every frame of the rig's animation and, last, its present pose, which is kept even where it has no keys.

    Limbs that IK controls move are given as the equivalent FK pose.
    """
    channels, span, rigging = Channels(rig), animated_span(rig), read_rigging(rig, read_skeleton(rig))
    samples = min(span[1] - span[0] + 1, MOST_SAMPLES // len(channels.names)) if span else 0
    played = np.linspace(*span or (0, 0), samples).round().astype(np.int64)
    frames, needed = np.append(played, scene.frame_current), [rig, *rigging.watched]
    with ExitStack() as stack:
        stack.enter_context(staging.revealed(scene, layer, needed))
        layer.update()
        rigging.read_frame(samples, layer.depsgraph)
        tables, placement = channels.read()[None], np.array([rig.matrix_world])
        if samples:
            stack.callback(layer.update)
            stack.callback(channels.write, tables[0])
            stack.enter_context(staging.isolated(layer, needed))
            stack.enter_context(staging.restoring_frame(scene))
            sampling = sample_channels(scene, channels, played, lambda row: rigging.read_frame(row, layer.depsgraph))
            sampled, placed = yield from sampling
            tables, placement = np.concatenate([sampled, tables]), np.concatenate([placed, placement])
    return rigging.forward_pose(channels.pose(tables, placement, frames))


def has_user_limits(bone: RigBone) -> bool:
    """Whether a pose bone has limits, in Blender's fields or in our record, that set-up did not leave there."""
    record = bone.tether
    if record.leave_out or any(record.slide):
        return True
    return read_joint(bone) != FREE_BALL if record.joint == "BLENDER" else not has_set_up_limits(bone)


def has_set_up_limits(bone: RigBone) -> bool:
    """Whether a pose bone's record is as `write_set_up_limits` left it."""
    return bool(bone.tether.set_up.digest and bone.tether.set_up.digest == _digest(bone.tether))


def write_set_up_limits(bone: RigBone, joint: ikcore.Joint | None) -> None:
    """Writes limits that a later set-up may replace, or with None takes them away again."""
    record = bone.tether
    if joint is None:
        for field in (*RECORD_CHOICES, *RECORD_VECTORS):
            record.property_unset(field)
    else:
        write_joint(bone, joint)
    record.set_up.digest = "" if joint is None else _digest(record)


def _digest(record: TetherBone) -> str:
    numbers = np.array([getattr(record, field)[:] for field in RECORD_VECTORS], "<f4") + 0  # no negative zero
    choices = " ".join(getattr(record, field) for field in RECORD_CHOICES)
    return hashlib.sha256(choices.encode() + numbers.tobytes()).hexdigest()[:16]
