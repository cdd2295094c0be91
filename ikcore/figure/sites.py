"""The points and axes of bones that goals read, and how they move with the joints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, affine, apply, transposed
from . import rotations
from .kinematics import Kinematics, Posture, at_link_frames, stacked_offsets
from .skeleton import Skeleton

# What a generator (3, 4) does to a point, and the angular velocity of a rigid one.
_POINT_READOUT = np.einsum("ij,kl->kijl", np.eye(3), np.eye(4)).reshape(4, 36)
_SPIN_READOUT = np.pad(rotations.skew(np.eye(3)) / 2, ((0, 0), (0, 0), (0, 1)))


@dataclass(frozen=True)
class Effector:
    """A point of a bone.

    Attributes:
        bone: The bone's name.
        offset: From its head, in its own axes.
        turns: Whether the goal reads the bone's rotation too.
    """

    bone: str
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    turns: bool = False


class Site(NamedTuple):
    """Where E effectors are: `points` (F, E, 3) and, if any of them turns, `rotations` (F, E, 3, 3)."""

    points: Floats
    rotations: Floats

    def of(self, effectors: slice) -> "Site":
        """The site of some of the effectors."""
        return Site(self.points[:, effectors], self.rotations[:, effectors])

    def seen_from_last(self) -> "Site":
        """The other effectors, in the frame of the last one."""
        back = transposed(self.rotations[:, -1:])
        return Site(apply(back, self.points[:, :-1] - self.points[:, -1:]), back @ self.rotations[:, :-1])


class Motion(NamedTuple):
    """How E effectors move with C values: `velocities` and, if any of them turns, `spins`, both (F, E, 3, C)."""

    velocities: Floats
    spins: Floats

    def of(self, effectors: slice) -> "Motion":
        """The motion of some of the effectors."""
        return Motion(self.velocities[:, effectors], self.spins[:, effectors])

    def seen_from_last(self, site: Site) -> "Motion":
        """The motion of `site.seen_from_last()`."""
        back, levers = transposed(site.rotations[:, -1:]), site.points[:, :-1] - site.points[:, -1:]
        velocities = self.velocities[:, :-1] - self.velocities[:, -1:] + rotations.skew(levers) @ self.spins[:, -1:]
        return Motion(back @ velocities, back @ (self.spins[:, :-1] - self.spins[:, -1:]))


def site_in(world: Floats, skeleton: Skeleton, effectors: Sequence[Effector]) -> Site:
    """The site of some effectors, given every bone's world matrices (F, B, 4, 4)."""
    matrices = world[:, [skeleton.index(effector.bone) for effector in effectors]]
    points = apply(matrices[..., :3, :], np.array([(*effector.offset, 1) for effector in effectors]))
    return Site(points, rotations.rotation_part(matrices))


class Sites:
    """All the effectors of a problem, mounted on its linkage."""

    def __init__(self, skeleton: Skeleton, kinematics: Kinematics, effectors: Sequence[Effector]) -> None:
        mounts = [
            kinematics.linkage.mounts[skeleton.index(effector.bone)].then(affine(None, np.array(effector.offset)))
            for effector in effectors
        ]
        self.links, self._offsets = np.array([mount.link for mount in mounts]), stacked_offsets(mounts)
        self._mask = kinematics.carries[self.links, None].astype(float)
        self._turns, self._rigid = any(effector.turns for effector in effectors), kinematics.linkage.rigid

    def matrices(self, posture: Posture) -> Floats:
        """The effectors' world matrices (F, E, 4, 4)."""
        return (posture.world.take(self.links, 0) @ at_link_frames(self._offsets, posture.frames)).swapaxes(0, 1)

    def site(self, matrices: Floats) -> Site:
        """The points and rotations in the effectors' matrices."""
        turns = matrices[..., :3, :3]
        if self._turns and self._rigid:
            turns = turns / rotations.even_scale(turns)[..., None, None]
        elif self._turns:
            turns = rotations.rotation_part(turns)
        return Site(matrices[..., :3, 3], turns)

    def motion(self, posture: Posture, matrices: Floats, site: Site) -> Motion:
        """The derivatives of `site`."""
        readouts = (matrices[..., 3].reshape(-1, 4) @ _POINT_READOUT).reshape(*matrices.shape[:2], 3, 12)
        if not self._turns:
            velocities = posture.derivative(self.links, readouts, self._mask)
            return Motion(velocities, velocities[:, :, :0])
        spin = _SPIN_READOUT if self._rigid else _stretched_spin_readout(matrices[..., :3, :3], site.rotations)
        spin = np.broadcast_to(spin.reshape(*spin.shape[:-2], 12), readouts.shape)
        both = posture.derivative(self.links, np.concatenate([readouts, spin], 2), self._mask)
        return Motion(both[:, :, :3], both[:, :, 3:])


def _stretched_spin_readout(linear: Floats, turns: Floats) -> Floats:
    """With M = V R and dM = X M, the angular velocity w of R obeys (tr(V) I - V) w = 2 unskew(X V)."""
    stretch = linear @ transposed(turns)
    inertia = np.trace(stretch, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) - stretch
    torque = rotations.skew(np.eye(3)) @ stretch[..., None, :, :]
    readout = np.linalg.solve(inertia, torque.reshape(*stretch.shape[:-1], 9)).reshape(torque.shape)
    return np.concatenate([readout, np.zeros((*readout.shape[:-1], 1))], -1)
