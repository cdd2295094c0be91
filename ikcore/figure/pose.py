"""The channels of every bone over some frames."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, affine, at_frames, unit
from . import rotations


@dataclass(frozen=True, eq=False)
class Pose:
    """A clip of F frames of B bones, in the skeleton's order. One pose is a clip of one frame.

    Attributes:
        location: (F, B, 3), relative to rest, in each bone's rest axes.
        rotation: (F, B, 4), quaternions (w, x, y, z) relative to rest.
        scale: (F, B, 3).
        placement: (F, 4, 4), from the skeleton's space to the world.
    """

    location: Floats
    rotation: Floats
    scale: Floats
    placement: Floats

    def __len__(self) -> int:
        return len(self.rotation)

    def __getitem__(self, frames: int | slice | Ints) -> "Pose":
        """The clip of some frames."""
        rows = np.array([frames]) if isinstance(frames, int | np.integer) else frames
        return Pose(self.location[rows], self.rotation[rows], self.scale[rows], self.placement[rows])

    def at_frames(self, frames: Ints | slice) -> "Pose":
        """Like indexing, but a pose of one frame applies to every frame and stays one frame long."""
        return Pose(*(at_frames(part, frames) for part in (self.location, self.rotation, self.scale, self.placement)))

    def spread(self, frames: int) -> "Pose":
        """A copy with `frames` frames. A pose of one frame is repeated."""
        parts = (self.location, self.rotation, self.scale, self.placement)
        times = frames // len(self)
        return Pose(*[np.asarray(part, float).repeat(times, 0) for part in parts])

    def basis(self, bones: int | Ints | slice = slice(None)) -> Floats:
        """The channels of some bones as matrices (F, ..., 4, 4)."""
        linear = rotations.to_matrix(unit(self.rotation[:, bones])) * self.scale[:, bones, None, :]
        return affine(linear, self.location[:, bones])
