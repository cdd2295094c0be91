"""What the formats share: a take, and how its pose is read back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import bpy
import numpy as np
from numpy.typing import NDArray

from ....core import ikcore
from ....errors import SceneError

Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
MAX_FRAMES = 1_000_000  # Blender's timeline ends just beyond
SAME_TURN = 2e-3  # radians


@dataclass(frozen=True)
class Take:
    """One animation of one armature, imported and playing in the scene with Z up.

    Attributes:
        name: The animation's name in the file.
        rig: The armature object.
        frame_start: Its first frame on the timeline. A frame is one sample of the file.
        frame_end: Its last frame.
        frame_rate: Samples a second.
    """

    name: str
    rig: Any
    frame_start: int
    frame_end: int
    frame_rate: float

    def __post_init__(self) -> None:
        require_take_fits(self.name, self.frame_end - self.frame_start + 1, len(self.rig.pose.bones))

    def repeats(self, scene: Any) -> bool:
        """Whether the take moves and ends on its first pose, as a cycle does. It may have travelled meanwhile."""
        rotations = []
        for frame in (self.frame_end, (self.frame_start + self.frame_end) // 2, self.frame_start):
            scene.frame_set(frame)
            rotations.append(np.array([bone.matrix_basis.to_3x3() for bone in self.rig.pose.bones]))
        last, middle, first = rotations
        return bool(np.abs(last - first).max() < SAME_TURN < np.abs(middle - first).max())


Edit: TypeAlias = Callable[[Take], None]


def require_take_fits(name: str, frames: int, bones: int) -> None:
    """Raises a `TetherError` if a take is too long for Blender's timeline or for the memory."""
    if frames > MAX_FRAMES:
        raise SceneError(f'The take "{name}" is longer than the limit of {MAX_FRAMES:,} frames. Split it.')
    ikcore.capacity.require_clip_fits(frames, bones)


def show(context: Any, take: Take) -> None:
    """Makes the take's rig the active object, and its frames the scene's."""
    context.view_layer.objects.active = take.rig
    context.scene.frame_start, context.scene.frame_end = take.frame_start, take.frame_end
    context.scene.frame_set(take.frame_start)


def edited_channels(context: Any, take: Take, edit: Edit) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Runs `edit`, and returns the bones' `matrix_basis` before and after it: (frames, bones, 4, 4) each."""
    before = _sample(context, take)
    show(context, take)
    edit(take)
    return before, _sample(context, take)


def _sample(context: Any, take: Take) -> NDArray[np.float64]:
    bones = take.rig.pose.bones
    frames = range(take.frame_start, take.frame_end + 1)
    matrices = np.empty((len(frames), len(bones), 4, 4), np.float32)
    for row, frame in zip(matrices, frames, strict=True):
        context.scene.frame_set(frame)
        bones.foreach_get("matrix_basis", row.ravel())
    return matrices.swapaxes(-1, -2).astype(float)


def import_file(addon: str, operator: str, **options: Any) -> None:
    """Runs one of Blender's importers on an empty scene, even where the user has switched its add-on off."""
    import addon_utils

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    if not addon_utils.check(addon)[1]:
        addon_utils.enable(addon)
    group, name = operator.split(".")
    try:
        getattr(getattr(bpy.ops, group), name)(**options)
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if line and not line.startswith("Location:")]
        raise SceneError(f"Blender can't import it, so it may be damaged. {lines[-1]}") from error


def armatures() -> list[Any]:
    """The imported armatures."""
    return [obj for obj in bpy.data.objects if obj.type == "ARMATURE"]
