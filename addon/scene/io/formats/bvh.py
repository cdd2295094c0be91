"""BVH. Blender imports it, and the samples that change are put into the file's own hierarchy and channels.

Blender's exporter would rebuild the hierarchy, give every joint the same channels and round the frame time.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ....core import Floats
from ....properties.types import Context, Rig
from ..text import storable
from . import bvh_text
from .bvh_text import Bvh, BvhJoint
from .curves import corrected_eulers, rotations
from .take import Y_UP_TO_Z_UP, Motion, Take, import_armatures, require_take_fits

POSITIONS = ("Xposition", "Yposition", "Zposition")
ROTATIONS = ("Zrotation", "Xrotation", "Yrotation")
DECIMALS = 6  # of a sample that has changed


class BvhCapture:
    """A BVH file as a `Capture`. It has one take."""

    def __init__(self, path: Path, name: str = "") -> None:
        self.name = name or storable(path.stem)
        self.bvh = bvh_text.parse(path.read_bytes())
        self._bones: list[int] = []  # of each joint

    def takes(self, context: Context) -> Iterator[Take]:
        """See `Capture`."""
        require_take_fits(self.name, self.bvh.frames, len(self.bvh.joints))  # before the slow import
        rig, self._bones = _import(self.bvh)
        rig.name = self.name
        yield Take(self.name, rig, 1, self.bvh.frames, 1 / self.bvh.frame_time)

    def store(self, before: Motion, after: Motion) -> None:
        """See `Capture`."""
        moved, turned = after.changes(before)
        for joint, bone in zip(self.bvh.joints, self._bones, strict=True):
            axes = Y_UP_TO_Z_UP.T @ before.rest[bone, :3, :3]
            if moved[:, bone].any():
                shifts = (after.basis[:, bone, :3, 3] - before.basis[:, bone, :3, 3]) @ axes.T
                _shift(joint, shifts * moved[:, bone, None])
            if turned[:, bone].any():
                frames = np.flatnonzero(turned[:, bone])
                _rotate(joint, self.bvh.frames, frames, axes @ after.basis[frames, bone, :3, :3] @ axes.T)

    def write(self, path: Path) -> None:
        """See `Capture`."""
        path.write_bytes(bvh_text.dump(self.bvh))

    def read_back(self, path: Path) -> Self:
        """See `Capture`."""
        return type(self)(path, self.name)


def _import(bvh: Bvh) -> tuple[Rig, list[int]]:
    """The armature, and the index of each joint's pose bone.

    The importer needs whole triples of channels and plain names in UTF-8, so it is given such a copy.
    """
    plain = Bvh([replace(node, channels=dict(node.channels)) for node in bvh.nodes], bvh.frames, bvh.frame_time)
    for number, joint in enumerate(plain.joints):
        joint.name = f"tether-joint-{number}"
        _complete(joint, ROTATIONS, bvh.frames)
        if any(channel in joint.channels for channel in POSITIONS):
            _complete(joint, POSITIONS, bvh.frames)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "take.bvh")
        path.write_bytes(bvh_text.dump(plain))
        [rig] = import_armatures(
            "io_anim_bvh", "import_anim.bvh", filepath=str(path), rotate_mode="QUATERNION", update_scene_fps=True
        )
    bones = [rig.pose.bones.find(joint.name or "") for joint in plain.joints]
    for bone, joint in zip(bones, bvh.joints, strict=True):
        rig.pose.bones[bone].name = storable(joint.name or "")
    return rig, bones


def _complete(joint: BvhJoint, triple: tuple[str, ...], frames: int) -> None:
    """Adds the channels of a triple that the joint lacks, at their rest values."""
    rest = dict(zip(POSITIONS, joint.offset, strict=True))
    added = {name: np.full(frames, rest.get(name, 0.0)) for name in triple if name not in joint.channels}
    joint.channels = added | joint.channels if triple == POSITIONS else joint.channels | added


def _shift(joint: BvhJoint, shifts: Floats) -> None:
    """Adds (F, 3) to the joint's position."""
    _complete(joint, POSITIONS, len(shifts))
    for name, shift in zip(POSITIONS, shifts.T, strict=True):
        _set(joint, name, joint.channels[name] + shift)


def _rotate(joint: BvhJoint, count: int, frames: NDArray[np.intp], matrices: Floats) -> None:
    """Gives the joint the rotations `matrices` on some of its `count` frames."""
    _complete(joint, ROTATIONS, count)
    order = "".join(name[0] for name in reversed(joint.channels) if name in ROTATIONS)
    angles = np.column_stack([joint.channels[f"{axis}rotation"] for axis in "XYZ"])
    angles[frames] = corrected_eulers(angles[frames], rotations.rotation_part(matrices), order)
    for axis, values in zip("XYZ", angles.T, strict=True):
        _set(joint, f"{axis}rotation", values)


def _set(joint: BvhJoint, channel: str, values: Floats) -> None:
    joint.channels[channel] = np.where(values == joint.channels[channel], values, values.round(DECIMALS))
