"""What the formats share: a take in the scene, its sampled motion, and the interface of a capture file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self, cast

import bpy
import numpy as np

from ....core import Flags, Floats, ikcore
from ....errors import SceneError
from ....properties.types import Context, Rig
from ...rig.skin import skinned_meshes

Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
MAX_FRAMES = 1_000_000  # Blender's timeline ends just beyond
UNCHANGED = 1e-6  # the largest change in an element of a basis matrix that counts as none


@dataclass(frozen=True)
class Take:
    """One animation of one armature, playing in the scene with Z up.

    Attributes:
        name: The animation's name in the file.
        rig: The armature object.
        frame_start: Its first frame on the timeline. A frame is one sample of the file.
        frame_end: Its last frame.
        frame_rate: Samples a second.
    """

    name: str
    rig: Rig
    frame_start: int
    frame_end: int
    frame_rate: float

    def __post_init__(self) -> None:
        require_take_fits(self.name, self.frame_end - self.frame_start + 1, len(self.rig.pose.bones))

    def show(self, context: Context) -> None:
        """Makes the rig the active object, and the take's frames the scene's."""
        context.view_layer.objects.active = self.rig
        context.scene.frame_start, context.scene.frame_end = self.frame_start, self.frame_end
        context.scene.frame_set(self.frame_start)

    def play(self, scene: bpy.types.Scene) -> None:
        """Gives a scene the take's frames and rate."""
        scene.frame_start, scene.frame_end = self.frame_start, self.frame_end
        scene.render.fps = round(self.frame_rate)
        scene.render.fps_base = scene.render.fps / self.frame_rate
        scene.frame_set(self.frame_start)

    def sample(self, scene: bpy.types.Scene) -> "Motion":
        """The take as Blender evaluates it now."""
        bones = self.rig.pose.bones
        frames = range(self.frame_start, self.frame_end + 1)
        columns = np.empty((2, len(frames), len(bones), 4, 4), np.float32)
        placement = np.empty((len(frames), 1, 4, 4))
        for row, frame in enumerate(frames):
            scene.frame_set(frame)
            bones.foreach_get("matrix_basis", columns[0, row].ravel())
            bones.foreach_get("matrix", columns[1, row].ravel())
            placement[row] = np.array(self.rig.matrix_world)
        basis, posed = columns.swapaxes(-1, -2).astype(float)
        parents = [bones.find(bone.parent.name) if bone.parent else -1 for bone in bones]
        rest = np.array([bone.bone.matrix_local for bone in bones])
        return Motion(list(bones.keys()), parents, rest, basis, placement @ posed)


@dataclass(frozen=True, eq=False)
class Motion:
    """A take's F frames, for the B bones of `rig.pose.bones`.

    Attributes:
        names: The bones' names. A parent comes before its children.
        parents: The index of each bone's parent, or -1.
        rest: (B, 4, 4), the rest pose in the armature's space.
        basis: (F, B, 4, 4), each bone's `matrix_basis`.
        world: (F, B, 4, 4), its evaluated world matrix.
    """

    names: list[str]
    parents: list[int]
    rest: Floats
    basis: Floats
    world: Floats

    @property
    def size(self) -> float:
        """The skeleton's largest extent on the first frame, in scene units; 1 if all its bones share a point."""
        return float(np.ptp(self.world[0, :, :3, 3], axis=0).max()) or 1.0

    def changes(self, other: "Motion") -> tuple[Flags, Flags]:
        """Where (F, B) the bones' locations differ from those of `other`, and where their rotations do."""
        changed = np.abs(self.basis - other.basis) > UNCHANGED
        return np.any(changed[..., :3, 3], axis=-1), np.any(changed[..., :3, :3], axis=(-1, -2))

    def changed_bones(self, other: "Motion") -> Flags:
        """Which bones (B,) differ from those of `other` on some frame."""
        return np.any(np.logical_or(*self.changes(other)), axis=0)


class Capture(Protocol):
    """A BVH, FBX or glTF file in memory."""

    def takes(self, context: Context) -> Iterator[Take]:
        """Puts each take of each skeleton in turn into an emptied Blender file."""

    def store(self, before: Motion, after: Motion) -> None:
        """Changes the take that was yielded last, in the channels where the two motions differ."""

    def write(self, path: Path) -> None:
        """Writes the file."""

    def read_back(self, path: Path) -> Self:
        """Opens a file that `write` wrote. Its takes are sampled at the same times as this one's."""


class CharacterFile(Capture, Protocol):
    """A file that can hold a skinned character and any number of takes."""

    def character(self, context: Context) -> Rig:
        """Drops the file's takes, and puts its largest skeleton into an emptied Blender file, with its skin."""

    def add_take(self, take: Take) -> None:
        """Adds a take in which that skeleton keeps still, from time zero. `store` then changes it."""


def main_character(rigs: Iterable[Rig]) -> Rig:
    """Of some armatures, the likeliest character: one with a skin first, then one that is set up, then the largest."""
    rig = max(
        rigs,
        key=lambda rig: (bool(skinned_meshes(rig)), bool(rig.tether.character.limbs), len(rig.data.bones)),
        default=None,
    )
    if rig is None:
        raise SceneError("The character's file holds no armature. Choose a rigged character.")
    return rig


def require_take_fits(name: str, frames: int, bones: int) -> None:
    """Raises a `TetherError` if a take is too long for Blender's timeline or for the memory."""
    if frames > MAX_FRAMES:
        raise SceneError(f'The take "{name}" is longer than the limit of {MAX_FRAMES:,} frames. Split it.')
    ikcore.capacity.require_clip_fits(frames, bones)


def empty_file() -> None:
    """Replaces the open Blender file by an empty one."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def import_armatures(addon: str, operator: str, **options: object) -> list[Rig]:
    """Runs one of Blender's importers in an empty file, even where the user has switched its add-on off."""
    import addon_utils

    empty_file()
    if not addon_utils.check(addon)[1]:
        addon_utils.enable(addon)
    group, name = operator.split(".")
    try:
        getattr(getattr(bpy.ops, group), name)(**options)
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if line and not line.startswith("Location:")]
        raise SceneError(f"Blender can't import it, so it may be damaged. {lines[-1]}") from error
    return [cast(Rig, obj) for obj in bpy.data.objects if obj.type == "ARMATURE"]
