"""How a rig's bones are tied together, and which of them an animator may key. Names play no part."""

from collections.abc import Iterator
from typing import Any

from ...core import ikcore
from .constraints import COPIES, BoneConstraint
from .outline import is_tweak

_CHANNELS = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")
_FOLLOWING = 0.2  # of the deforming bones; those of a face are many, and follow in other ways
_SAME_PLACE = 1e-4  # of the figure's size


def driven_channels(rig: Any) -> Iterator[tuple[str, str]]:
    """The bone and the property of each pose channel that has a driver."""
    for curve in rig.animation_data.drivers if rig.animation_data else []:
        holder, _, channel = curve.data_path.rpartition(".")
        if channel in _CHANNELS and holder.startswith("pose.bones[") and not curve.mute:
            try:
                yield rig.path_resolve(holder).name, channel
            except ValueError:  # its bone is gone
                continue


class Wiring:
    """What stays the same about a rig from frame to frame.

    Attributes:
        skeleton: The bones without their constraints.
        bones: The pose bones, by index.
        stacks: Each bone's ties, in order.
        driven: The bones with a driver on a channel.
        controls: The bones that may be keyed.
    """

    def __init__(self, rig: Any, skeleton: ikcore.Skeleton, ties: list[BoneConstraint], floating: str | None) -> None:
        self.skeleton, self.ties, self.bones = skeleton, ties, list(rig.pose.bones)
        self.floating = None if floating is None else skeleton.index(floating)
        self.stacks: list[list[BoneConstraint]] = [[] for _ in self.bones]
        for tie in ties:
            self.stacks[tie.bone].append(tie)
        drivers = [(skeleton.index(name), channel) for name, channel in driven_channels(rig)]
        self.driven = {bone for bone, _ in drivers}
        controls = self._find_controls()
        self._has_machinery = controls is not None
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
        """None, unless the rig has widgets and a good part of its deforming bones copy others."""
        deforming = {row for row, bone in enumerate(self.bones) if bone.bone.use_deform}
        copies = [tie for tie in self.ties if tie.kind in COPIES and tie.bone in deforming and tie.target is not None]
        shaped = {row for row, bone in enumerate(self.bones) if bone.custom_shape}
        if not shaped or len({tie.bone for tie in copies}) <= _FOLLOWING * len(deforming):
            return None
        shown = {tie.target for tie in copies if tie.target is not None and _is_shown(self.bones[tie.target].bone)}
        chosen = {row for row, bone in enumerate(self.bones) if bone.tether.joint != "BLENDER" or row == self.floating}
        return shaped | shown | chosen

    def may_turn(self, bone: int) -> bool:
        """Whether the solve may turn a bone. A tweak is for fine-tuning, unless it was given limits of its own."""
        own = self.bones[bone]
        is_chosen = own.tether.joint != "BLENDER" or bone == self.floating
        return bone in self.controls and (is_chosen or not (self._has_machinery and is_tweak(own)))


def _is_shown(bone: Any) -> bool:
    return not bone.hide and (not bone.collections or any(each.is_visible_effectively for each in bone.collections))
