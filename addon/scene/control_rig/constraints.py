"""Reads a bone's Blender constraints, and converts them to `ikcore` constraints."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...core import ikcore
from ...properties.types import Rig, RigBone
from ..rig.limits import euler_order
from .dependencies import CHILD_OF_CHANNELS

COPIES = ("COPY_TRANSFORMS", "COPY_ROTATION", "COPY_LOCATION")
_models = ikcore.figure.constraints


class BoneConstraint:
    """One constraint of one bone. An Armature constraint gives one of these for each of its targets.

    Attributes:
        bone: The owner's index.
        owner, data: Blender's pose bone and constraint.
        target: The index of the target bone, if that is in the same rig.
        outside: The target object otherwise, if any. `subtarget` names its bone or vertex group.
    """

    def __init__(self, bone: int, owner: RigBone, constraint: Any, holder: object, rows: Mapping[str, int]) -> None:
        self.bone, self.owner, self.data = bone, owner, constraint
        self.kind: str = constraint.type
        leader, self.subtarget = getattr(holder, "target", None), getattr(holder, "subtarget", "")
        self.target = rows.get(self.subtarget) if leader == owner.id_data else None
        self.outside: bpy.types.Object | Any = leader if self.target is None else None

    def __str__(self) -> str:
        return f'constraint "{self.data.name}" of bone "{self.owner.name}"'

    @property
    def is_limit(self) -> bool:
        """Whether the solve honours it as a joint limit."""
        return self.kind in ("LIMIT_ROTATION", "LIMIT_LOCATION") and self.data.owner_space == "LOCAL"

    @property
    def is_neutral(self) -> bool:
        """Whether the solver can ignore it: it is a joint limit, or acts on scale, which no solve changes."""
        return self.is_limit or self.kind in ("COPY_SCALE", "LIMIT_SCALE", "MAINTAIN_VOLUME")

    @cached_property
    def is_plain_copy(self) -> bool:
        """Whether it copies a bone of the rig on all axes, unmixed, in World or Pose Space."""
        model = self.model if self.kind in COPIES and self.target is not None else None
        return model is not None and model.rides_along and model.owner_space != "LOCAL"

    @cached_property
    def model(self) -> ikcore.figure.constraints.Constraint | Any:
        """The equivalent `ikcore` constraint at full influence, or None if there is none."""
        if self.target is None and (self.outside is None or not self._reads_a_frame()):
            return None
        own, name = self.data, None if self.target is None else self.subtarget
        leader = self.owner.id_data.data.bones[name] if name else None
        if self.kind == "ARMATURE":
            plain = leader and leader.bbone_segments == 1 and not own.use_bone_envelopes
            return _models.Carry(name, rest=np.array(leader.matrix_local)) if leader and plain else None
        if not {own.owner_space, own.target_space} <= set(_models.SPACES):
            return None
        if self.kind == "CHILD_OF":
            whole = all(getattr(own, channel) for channel in CHILD_OF_CHANNELS)
            rest, space = np.linalg.pinv(np.array(own.inverse_matrix)), own.owner_space
            return _models.Carry(name, rest=rest, owner_space=space, target_space=space) if whole else None
        along = getattr(own, "head_tail", 0) * leader.length if leader else 0
        return self._copy_or_track(name, along=along, owner_space=own.owner_space, target_space=own.target_space)

    def _reads_a_frame(self) -> bool:
        """Whether the outside target is simply the world matrix of an object or of its bone."""
        own, outside = self.data, self.outside
        whole = not self.subtarget or (outside.pose and self.subtarget in outside.pose.bones)
        return bool(whole) and own.target_space == "WORLD" and not (self.subtarget and getattr(own, "head_tail", 0))

    def _copy_or_track(self, name: str | None, **shared: Any) -> ikcore.figure.constraints.Constraint | None:
        own = self.data
        if self.kind == "COPY_TRANSFORMS":
            return _models.CopyTransforms(name, mix=own.mix_mode, **shared)
        if self.kind == "STRETCH_TO" and own.keep_axis == "SWING_Y":  # its stretch is measured, like all scale
            return _models.DampedTrack(name, **shared)
        if self.kind == "DAMPED_TRACK":
            sign = -1 if "NEGATIVE" in own.track_axis else 1
            x, y, z = (sign * float(own.track_axis[-1] == axis) for axis in "XYZ")
            return _models.DampedTrack(name, axis=(x, y, z), **shared)
        if self.kind not in COPIES:
            return None
        shared["axes"] = own.use_x, own.use_y, own.use_z
        shared["inverted"] = own.invert_x, own.invert_y, own.invert_z
        if self.kind == "COPY_LOCATION":
            return _models.CopyLocation(name, mix="ADD" if own.use_offset else "REPLACE", **shared)
        if own.mix_mode not in _models.CopyRotation.mixes:
            return None
        order = euler_order(self.owner, "XYZ") if own.euler_order == "AUTO" else own.euler_order
        return _models.CopyRotation(name, mix=own.mix_mode, order=order, **shared)


def read_constraints(rig: Rig) -> list[BoneConstraint]:
    """All bone constraints of a rig, bone by bone in stack order."""
    rows = {name: row for row, name in enumerate(rig.pose.bones.keys())}
    return [
        BoneConstraint(row, bone, constraint, holder, rows)
        for row, bone in enumerate(rig.pose.bones)
        for constraint in bone.constraints
        for holder in (constraint.targets if isinstance(constraint, bpy.types.ArmatureConstraint) else [constraint])
    ]


def read_influences(rig: Rig) -> list[float]:
    """The effective influence of each of `read_constraints`, in an evaluated rig."""
    return [share for bone in rig.pose.bones for constraint in bone.constraints for share in _shares(constraint)]


def _shares(constraint: bpy.types.Constraint) -> Iterator[float]:
    influence = constraint.influence if constraint.enabled and constraint.is_valid else 0.0
    if not isinstance(constraint, bpy.types.ArmatureConstraint):
        yield influence
        return
    weights = [target.weight for target in constraint.targets]
    yield from (influence * weight / (sum(weights) or 1) for weight in weights)
