"""The rigid-body model: a skeleton with masses, rotation parameterisations and free channels."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...errors import SkeletonError, suggestions
from ...figure import rotations
from ...figure.masses import Masses
from ...figure.skeleton import Skeleton
from . import charts, jets

LOCATION, ROTATION, SCALE = slice(0, 3), slice(3, 7), slice(7, 10)
"""The layout of a bone's ten channels."""

EARTH = (0.0, 0.0, -9.81)


class Body:
    """A rigid-body model of a skeleton: all that stays constant throughout a motion.

    Args:
        skeleton: Each bone is taken to inherit its parent's whole transform.
        masses: One for each bone.
        modes: Each bone's rotation parameterisation: one of Blender's rotation modes, or "SWING_TWIST".
        free: The K channels that Jacobians are taken for, as pairs of a bone and a channel from 0 to 6.
        gravity: (3,), in world units per second squared.
        floating: The bone that is the unactuated floating base, if any.
        slanted: Whether angles turn about each joint's own axes, as its limits do, and not about the bone's.

    Attributes:
        drives: (J, 2), the axes of the generalised forces, as pairs of a bone and 0 to 2 for a translation or 3 to 5
            for a rotation. These are the unlocked axes of the bones with a free channel and of those above them.
        joint_axes: (B, 4), the rotation from each bone's axes to those of its drives.
        below: (B, B), whether the second bone is the first or a descendant of it.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        masses: Masses,
        modes: Sequence[str],
        free: Iterable[tuple[int, int]] = (),
        gravity: Sequence[float] | Floats = EARTH,
        floating: int | None = None,
        slanted: bool = False,
    ) -> None:
        masses.check(skeleton)
        for name, mode in zip(skeleton.names, modes, strict=True):
            if mode not in charts.CHARTS:
                raise SkeletonError(f'Bone "{name}" has no rotation mode "{mode}". {suggestions(mode, charts.CHARTS)}')
        self.skeleton, self.masses, self.modes, self.floating = skeleton, masses, np.array(modes), floating
        self.gravity = np.asarray(gravity, float)
        self.free: Ints = np.array(list(free), int).reshape(-1, 2)
        sides = np.array([bone.joint.sides for bone in skeleton.bones])
        self.joint_axes: Floats = rotations.inverse(sides[:, 1])
        angle_bones = slanted & ~np.isin(self.modes, (charts.QUATERNION, charts.AXIS_ANGLE))
        self._left, self._right = np.where(angle_bones[:, None, None], sides, rotations.IDENTITY).swapaxes(0, 1)
        self.below: Flags = descendants(skeleton)
        driven = self.below[:, self.free[:, 0]].any(1)
        if floating is not None:
            driven &= ~self.below[:, floating] | (np.arange(len(skeleton)) == floating)
        axes = [(bone, axis) for bone in np.flatnonzero(driven).tolist() for axis in range(6)]
        self.drives: Ints = np.array([pair for pair in axes if self._is_drive(*pair)], int).reshape(-1, 2)

    def _is_drive(self, bone: int, axis: int) -> bool:
        joint = self.skeleton.bones[bone].joint
        return bone == self.floating or (joint.slide + joint.turn)[axis] is not None

    @cached_property
    def unactuated(self) -> Flags:
        """Which drives (J,) belong to the floating base, which has no motor."""
        return self.drives[:, 0] == (-1 if self.floating is None else self.floating)

    @cached_property
    def levels(self) -> list[Ints]:
        """The bones at each depth of the tree, from the roots down."""
        depth = self.below.sum(0)
        return [np.flatnonzero(depth == level) for level in range(1, depth.max() + 1)]

    @cached_property
    def offsets(self) -> tuple[Floats, Floats]:
        """Each bone's rest matrix (B, 4, 4) in its parent's frame, and the axes (B, 3, 3) of its location there."""
        bones = self.skeleton.bones
        slides = np.array([bone.slide_frame()[:3, :3] * (not bone.connected) for bone in bones])
        return np.array([bone.rest for bone in bones]), slides

    def quaternions(self, channels: Floats, bones: Ints) -> Floats:
        """The jet (3, T, N, 4) of the rotations of N bones, from the jet (3, T, N, 4) of their channels."""
        turns = np.empty(channels.shape)
        for mode in set(self.modes[bones]):
            chosen = self.modes[bones] == mode
            turns[:, :, chosen] = charts.quaternions(mode, channels[:, :, chosen])
        return rotations.multiply(self._left[bones], rotations.multiply(turns, self._right[bones]))

    def spins(self, channels: Floats, bones: Ints) -> Floats:
        """The jet (3, T, N, 4, 3) of the angular velocity per unit rate of each channel, in rest axes."""
        spins = np.empty((*channels.shape, 3))
        for mode in set(self.modes[bones]):
            chosen = self.modes[bones] == mode
            spins[:, :, chosen] = charts.spins(mode, channels[:, :, chosen])
        return spins @ rotations.to_matrix(rotations.inverse(self._left[bones]))

    def rotation(self, channels: Floats) -> Floats:
        """The quaternions (T, B, 4) of all bones' channels (T, B, 10)."""
        return self.quaternions(jets.still(channels[..., ROTATION]), np.arange(len(self.skeleton)))[0]


def descendants(skeleton: Skeleton) -> Flags:
    """Whether (B, B) the second bone is the first or a descendant of it."""
    below = np.zeros((len(skeleton),) * 2, bool)
    for bone in range(len(skeleton)):
        below[list(skeleton.lineage(bone)), bone] = True
    return below
