"""A rig's constraints and drivers by bone, and which bones are controls. Bone names play no part."""

from collections.abc import Iterator

import bpy

from ...core import ikcore
from ...properties.types import Rig
from .constraints import COPIES, BoneConstraint
from .outline import is_control_rig, is_tweak

_CHANNELS = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")
_SAME_PLACE = 1e-4  # of the figure's size


def driven_channels(rig: Rig) -> Iterator[tuple[str, str]]:
    """The bone and the property of each pose channel that has a driver."""
    for curve in rig.animation_data.drivers if rig.animation_data else []:
        holder, _, channel = curve.data_path.rpartition(".")
        if channel in _CHANNELS and holder.startswith("pose.bones[") and not curve.mute:
            try:
                yield rig.path_resolve(holder).name, channel
            except ValueError:  # its bone is gone
                continue


def loose_ends(rig: Rig) -> dict[str, str]:
    """Maps each foot or hand of the stored body that nothing ties to its limb to the bone that it should follow."""
    limbs = [
        ikcore.anatomy.Limb(limb.kind, limb.side, limb.upper, limb.lower, limb.end, limb.toe)
        for limb in rig.tether.character.limbs
    ]
    bones = rig.pose.bones
    parents = {bone.name: bone.parent.name if bone.parent else None for bone in bones} if limbs else {}
    links = ikcore.anatomy.loose_links(parents, limbs)
    return {end: above for end, above in links.items() if not _is_constrained(bones[end], bones[above])}


def _is_constrained(end: bpy.types.PoseBone, above: bpy.types.PoseBone) -> bool:
    """Whether a constraint places a bone, or a parent that it does not share with `above`, such as a socket."""
    return any(bone.constraints for bone in {end, *end.parent_recursive}.difference(above.parent_recursive))


class Wiring:
    """The structure of a rig, which is the same on every frame.

    Attributes:
        skeleton: The bones without their constraints.
        bones: The pose bones, by index.
        stacks: Each bone's constraints, in order.
        driven: The bones with a driver on a channel.
        controls: The bones that may be keyed.
        loose_ends: The function of that name, by index.
    """

    def __init__(
        self, rig: Rig, skeleton: ikcore.Skeleton, constraints: list[BoneConstraint], floating: str | None
    ) -> None:
        self.skeleton, self.constraints, self.bones = skeleton, constraints, list(rig.pose.bones)
        self.floating = None if floating is None else skeleton.index(floating)
        self.stacks: list[list[BoneConstraint]] = [[] for _ in self.bones]
        for con in constraints:
            self.stacks[con.bone].append(con)
        drivers = [(skeleton.index(name), channel) for name, channel in driven_channels(rig)]
        self.loose_ends = {skeleton.index(end): skeleton.index(lower) for end, lower in loose_ends(rig).items()}
        self.driven = {bone for bone, _ in drivers}
        controls = self._find_controls() if is_control_rig(rig) else None
        self._has_mechanism = controls is not None
        self.controls = (controls or set(range(len(self.bones)))) - {
            bone for bone, channel in drivers if channel.startswith("rotation")
        }

    def below(self, bones: list[int]) -> set[int]:
        """These bones and their descendants."""
        return self.skeleton.carried_by(bones)

    def share_head(self, bone: int, other: int) -> bool:
        """Whether two bones rest at the same joint."""
        rest = self.skeleton.rest
        return bool(ikcore.arrays.norm(rest[bone, :3, 3] - rest[other, :3, 3]) < _SAME_PLACE * self.skeleton.size)

    def _find_controls(self) -> set[int] | None:
        """The controls of a control rig, or None if it has no custom shapes to tell them by."""
        deforming = {row for row, bone in enumerate(self.bones) if bone.bone.use_deform}
        copies = [
            con for con in self.constraints if con.kind in COPIES and con.bone in deforming and con.target is not None
        ]
        shaped = {row for row, bone in enumerate(self.bones) if bone.custom_shape}
        shown = {con.target for con in copies if con.target is not None and _is_shown(self.bones[con.target].bone)}
        chosen = {row for row, bone in enumerate(self.bones) if bone.tether.joint != "BLENDER" or row == self.floating}
        return shaped | shown | chosen if shaped else None

    def may_turn(self, bone: int) -> bool:
        """Whether the solve may turn a bone. It may turn a tweak control only if that has Tether limits or floats."""
        own = self.bones[bone]
        is_chosen = own.tether.joint != "BLENDER" or bone == self.floating
        return bone in self.controls and (is_chosen or not (self._has_mechanism and is_tweak(own)))


def _is_shown(bone: bpy.types.Bone) -> bool:
    return not bone.hide and (not bone.collections or any(each.is_visible_effectively for each in bone.collections))
