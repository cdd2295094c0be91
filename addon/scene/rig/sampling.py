"""Samples a rig frame by frame. The samplers are generators that yield their progress."""

from collections.abc import Callable, Iterator
from typing import Protocol

import bpy
import numpy as np
from numpy.typing import NDArray

from ...core import Floats
from ...progress import Job
from .armature import read_matrices, world_matrix
from .channels import Channels, Table

Frames = NDArray[np.int64]


class FrameReader(Protocol):
    """Gathers something from the scene while its frames are sampled."""

    def read_frame(self, row: int, depsgraph: bpy.types.Depsgraph) -> None:
        """Reads the scene, which stands at the frame of that row."""


def reading(depsgraph: bpy.types.Depsgraph, *readers: FrameReader) -> Callable[[int], None]:
    """An `also` for `sample_channels` that has some readers read each frame."""

    def read_frame(row: int) -> None:
        for reader in readers:
            reader.read_frame(row, depsgraph)

    return read_frame


def sample_channels(
    scene: bpy.types.Scene, channels: Channels, frames: Frames, also: Callable[[int], None] | None = None
) -> Job[tuple[Table, Floats]]:
    """The tables (F, B, 17) and the object's world matrices (F, 4, 4) as Blender plays them.

    Args:
        scene: Is left on the last frame.
        channels: The rig's channels.
        frames: (F,), the frame numbers.
        also: Called with each row, while the scene is on that row's frame.
    """
    buffers = {name: channels.buffer(name, len(frames)) for name in channels.in_use}
    placement = np.empty((len(frames), 4, 4))
    for row in _visit(scene, frames):
        for name, buffer in buffers.items():
            channels.bones.foreach_get(name, buffer[row])
        placement[row] = world_matrix(channels.rig)
        if also:
            also(row)
        yield row / len(frames)
    return channels.tables(buffers), placement


def sample_world(scene: bpy.types.Scene, channels: Channels, frames: Frames | Floats) -> Job[Floats]:
    """Every bone's evaluated world matrix (F, B, 4, 4), at frames that may be fractional."""
    world = np.empty((len(frames), len(channels.names), 4, 4))
    for row in _visit(scene, frames):
        world[row] = read_world(channels)
        yield row / len(frames)
    return world


def read_world(channels: Channels) -> Floats:
    """Every bone's world matrix (B, 4, 4), as last evaluated."""
    return world_matrix(channels.rig) @ read_matrices(channels.bones, "matrix")


def _visit(scene: bpy.types.Scene, frames: Frames | Floats) -> Iterator[int]:
    for row, frame in enumerate(frames.tolist()):
        scene.frame_set(int(frame // 1), subframe=frame % 1)
        yield row
