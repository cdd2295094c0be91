"""Recognises a control rig and finds its FK controls, from constraints and custom shapes and never from names."""

from typing import Any

import bpy

from ...core import ikcore
from ...properties.types import Rig, RigBone

TAKE_OVER = {"COPY_TRANSFORMS", "ARMATURE", "STRETCH_TO", "DAMPED_TRACK", "TRACK_TO", "LOCKED_TRACK"}
FOLLOWING = {*TAKE_OVER, "COPY_ROTATION", "COPY_LOCATION"}
FOLLOWING_SHARE = 0.2  # low, since the many deforming bones of a face may follow by parenting alone
SHARED_SPACES = {"WORLD", "POSE"}


def is_control_rig(rig: Rig) -> bool:
    """Whether over a fifth of the deforming bones follow a bone that has a custom shape or does not deform.

    Twist bones and curling fingers follow other deforming bones, so they do not make a control rig.
    """
    deforming = [bone for bone in rig.pose.bones if bone.bone.use_deform]
    leaders = {bone.name for bone in rig.pose.bones if bone.custom_shape or not bone.bone.use_deform}
    followed = [{_target_bone(rig, con) for con in bone.constraints if con.type in FOLLOWING} for bone in deforming]
    return sum(not leaders.isdisjoint(targets) for targets in followed) > FOLLOWING_SHARE * len(deforming)


def read_outline(rig: Rig) -> ikcore.anatomy.Outline | None:
    """The tree of a control rig's FK controls, or None for a rig whose deforming bones are posed directly."""
    if not is_control_rig(rig):
        return None
    links = _FixedLinks(rig)
    posing = {bone.name for bone in rig.pose.bones if links.poses(bone)}
    parents = {bone.name: links.carrier(bone, posing) for bone in rig.pose.bones if bone.name in posing}
    steers: dict[str, list[str]] = {}
    for bone in rig.pose.bones:
        for link in links.links(bone):
            if link.type in ("COPY_TRANSFORMS", "COPY_ROTATION") and link.owner_space == "LOCAL":
                steered = [child.name for child in (bone, *bone.children) if child.name in posing]
                steers.setdefault(link.subtarget, []).extend(steered[:1])
    return ikcore.anatomy.Outline(parents, {name: bones for name, bones in steers.items() if bones and name in posing})


def handle_of(bone: RigBone) -> RigBone:
    """The control that moves a bone: the bone itself, or a parent at its head that alone has a custom shape."""
    parent = bone.parent
    if not (parent and parent.custom_shape) or bone.custom_shape or len(parent.children) != 1:
        return bone
    return parent if (parent.bone.head_local - bone.bone.head_local).length < bone.bone.length else bone


def is_tweak(bone: RigBone) -> bool:
    """Whether a bone is a tweak control: it has a custom shape, and can be moved but not swung."""
    swings = not (bone.lock_rotation[0] and bone.lock_rotation[2])
    return bone.custom_shape is not None and not (swings or all(bone.lock_location) or bone.bone.use_connect)


class _FixedLinks:
    """The constraints between a rig's own bones whose influence has no driver."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self._has_shapes = any(bone.custom_shape for bone in rig.pose.bones)
        self._driven = {curve.data_path for curve in rig.animation_data.drivers} if rig.animation_data else set()
        kinds = ["COPY_TRANSFORMS"] if self._has_shapes else ["COPY_TRANSFORMS", "COPY_ROTATION"]
        self._copied = {link.subtarget for bone in rig.pose.bones for link in self._copies(bone, *kinds)}

    def links(self, bone: RigBone) -> list[Any]:
        """A bone's enabled constraints of that kind."""
        return [
            link
            for link in bone.constraints
            if link.enabled
            and _target_bone(self.rig, link) in self.rig.pose.bones
            and link.path_from_id("influence") not in self._driven
        ]

    def poses(self, bone: RigBone) -> bool:
        """Whether a bone is an FK control: it turns by its own channels, and is copied or has a custom shape.

        In a rig with no custom shapes, a deforming bone counts as having one.
        """
        is_used = bone.name in self._copied or bool(bone.custom_shape if self._has_shapes else bone.bone.use_deform)
        return is_used and not (self._follows(bone) or is_tweak(bone) or all(bone.lock_rotation))

    def carrier(self, bone: RigBone, posing: set[str]) -> str | None:
        """A bone's nearest ancestor among `posing`. A bone that copies another's location counts as its child."""
        passed = set()
        while bone.name not in passed:
            passed.add(bone.name)
            copies = self._copies(bone, "COPY_TRANSFORMS") + self._copies(bone, "COPY_LOCATION")
            above = self.rig.pose.bones[copies[0].subtarget] if copies else bone.parent
            if above is None or (above.name in posing and above.name not in passed):
                return above.name if above else None
            bone = above
        return None

    def _follows(self, bone: RigBone) -> bool:
        overridden = any(link.type in TAKE_OVER and _is_full(link) for link in self.links(bone))
        return overridden or bool(self._copies(bone, "COPY_ROTATION"))

    def _copies(self, bone: RigBone, *kinds: str) -> list[Any]:
        return [link for link in self.links(bone) if link.type in kinds and _is_full(link)]


def _target_bone(rig: Rig, constraint: bpy.types.Constraint) -> str:
    return getattr(constraint, "subtarget", "") if getattr(constraint, "target", None) == rig else ""


def _is_full(link: bpy.types.Constraint) -> bool:
    return bool(link.influence == 1) and link.owner_space in SHARED_SPACES
