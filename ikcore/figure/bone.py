"""One bone, and how it inherits its parent's pose.

The arithmetic here has no `abs` and no branch on a value, so that `linkage` can differentiate it by complex steps.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import TINY, Floats, affine, apply, cross, dot, norm, transposed
from ..capacity import MAX_MAGNITUDE, unusable
from ..errors import SkeletonError, suggestions
from .analytic import unsheared
from .constraints import Constraint
from .joints import LOCKED, Joint

SCALE_MODES = ("FULL", "FIX_SHEAR", "ALIGNED", "AVERAGE", "NONE", "NONE_LEGACY")


@dataclass(frozen=True, eq=False)
class Bone:
    """A bone at rest. Its options of inheritance are Blender's, under the same names.

    Attributes:
        name: Unique in its skeleton.
        parent: The parent's name, or None for a root.
        offset: The rest transform in the parent's rest frame: the head's position (3,), or a matrix (4, 4).
        length: From the head to the tail, which lies along Y.
        joint: How the bone may move.
        constraints: How it follows other bones, applied in order.
        counted: Whether it counts towards the length of a chain. A control rig's mechanism bones do not.
    """

    name: str
    parent: str | None = None
    offset: ArrayLike = (0.0, 0.0, 0.0)
    length: float = 0.0
    joint: Joint = field(default_factory=Joint)
    inherit_rotation: bool = True
    inherit_scale: str = "FULL"
    local_location: bool = True
    connected: bool = False
    constraints: tuple[Constraint, ...] = ()
    counted: bool = True

    @cached_property
    def rest(self) -> Floats:
        """The offset as a matrix (4, 4)."""
        offset = np.asarray(self.offset, float)
        if offset.shape not in ((3,), (4, 4)) or unusable(offset).any():
            raise SkeletonError(f'The offset of bone "{self.name}" must be a finite point (3,) or matrix (4, 4).')
        return affine(translation=offset) if offset.ndim == 1 else offset

    @property
    def inherits_fully(self) -> bool:
        """Whether the bone inherits its parent's whole transform."""
        return self.parent is None or (self.inherit_rotation and self.inherit_scale == "FULL")

    def check(self) -> None:
        """Raises a `SkeletonError` if a setting of this bone is invalid."""
        self.joint.check(self.name)
        for constraint in self.constraints:
            constraint.check(self.name)
        if self.inherit_scale not in SCALE_MODES:
            raise SkeletonError(
                f'Bone "{self.name}" cannot inherit scale as "{self.inherit_scale}". '
                + suggestions(self.inherit_scale, SCALE_MODES)
            )
        if not 0 <= self.length <= MAX_MAGNITUDE:
            raise SkeletonError(f'The length of bone "{self.name}" is {self.length}. Give from 0 to {MAX_MAGNITUDE:g}.')
        if self.connected and self.joint.slide != LOCKED:
            raise SkeletonError(
                f'Bone "{self.name}" is connected to its parent, so it cannot float or slide. '
                "Turn off Connected, or choose another bone."
            )

    def slide_frame(self) -> Floats:
        """The frame (4, 4), relative to the parent, along whose axes the location channel moves the head."""
        return self.rest if self.local_location else affine(translation=self.rest[:3, 3])

    def posed(self, parent: Floats, parent_rest: Floats, basis: Floats) -> Floats:
        """The bone's matrices (..., 4, 4) in the skeleton's space.

        Args:
            parent: The parent's matrices (..., 4, 4) in that space.
            parent_rest: The parent's rest matrix (4, 4) in that space.
            basis: The bone's channels as matrices (..., 4, 4).
        """
        if self.inherits_fully and self.local_location and not self.connected:
            return parent @ (self.rest @ basis)
        slide = self.slide_frame()
        place = slide[:3, 3] if self.connected else apply(slide[:3], basis[..., 3])
        head = parent[..., :3, 3] + apply(parent[..., :3, :3], place)
        frame, stretch = self.inherited(parent[..., :3, :3], parent_rest[:3, :3])
        return affine(frame @ basis[..., :3, :3] * stretch[..., None, :], head)

    def inherited(self, parent: Floats, parent_rest: Floats) -> tuple[Floats, Floats]:
        """The inherited frame (..., 3, 3) before the bone's rotation, and the inherited scale (..., 3) after it."""
        own, unscaled, mode = self.rest[:3, :3], np.ones(3), self.inherit_scale
        if self.inherits_fully:
            return parent @ own, unscaled
        x, y, z = np.moveaxis(parent, -1, 0)
        lengths = norm(transposed(parent)) + TINY
        average = (dot(x, cross(y, z))[..., None] ** 2 + TINY**2) ** (1 / 6)
        if self.inherit_rotation:
            turn, stretch = unsheared(parent)
            frame = {"FIX_SHEAR": parent, "NONE_LEGACY": parent / lengths[..., None, :]}.get(mode, turn)
        else:
            stretch = lengths * average / lengths.prod(-1, keepdims=True) ** (1 / 3)
            frame = parent_rest * {"FULL": lengths, "FIX_SHEAR": stretch}.get(mode, unscaled)[..., None, :]
        frame = frame @ own
        if mode == "AVERAGE":
            frame = frame * average[..., None]
        elif mode == "FIX_SHEAR":
            turn, sizes = unsheared(frame)
            frame = turn * sizes[..., None, :]
        return frame, stretch if mode == "ALIGNED" else unscaled
