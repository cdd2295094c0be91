"""Effectors: the points and frames on bones that goals read, with their poses and Jacobians."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, affine, apply, transposed
from . import rotations
from .kinematics import Kinematics, LinkState, at_link_frames, stacked_offsets
from .masses import Masses
from .skeleton import Skeleton

# What a generator (3, 4) does to a point, and the angular velocity of a rigid one.
POINT_READOUT = np.einsum("ij,kl->kijl", np.eye(3), np.eye(4)).reshape(4, 36)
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

    @property
    def parts(self) -> Sequence["Effector"]:
        """The points of single bones that make up this one."""
        return (self,)

    @property
    def bones(self) -> list[str]:
        """The bones that it reads."""
        return [part.bone for part in self.parts]


@dataclass(frozen=True)
class CentreOfMass(Effector):
    """The weighted mean of points on many bones. Its `bone` is the heaviest.

    Attributes:
        centres: Each bone's own centre of mass.
        shares: Each one's share of the whole mass.
    """

    centres: tuple[Effector, ...] = field(kw_only=True, repr=False)
    shares: tuple[float, ...] = field(kw_only=True, repr=False)

    @classmethod
    def of(cls, skeleton: Skeleton, masses: Masses) -> "CentreOfMass":
        """The centre of mass of a whole figure."""
        masses.check(skeleton)
        bones = np.flatnonzero(masses.mass)
        centres = tuple(Effector(skeleton.names[bone], tuple(masses.centre[bone].tolist())) for bone in bones)
        shares = tuple((masses.mass[bones] / masses.total).tolist())
        return cls(skeleton.names[masses.mass.argmax()], centres=centres, shares=shares)

    @property
    def parts(self) -> Sequence[Effector]:
        """See `Effector`."""
        return self.centres


class EffectorPose(NamedTuple):
    """The poses of E effectors: `points` (F, E, 3) and, if any has `turns`, `rotations` (F, E, 3, 3)."""

    points: Floats
    rotations: Floats

    def of(self, effectors: slice) -> "EffectorPose":
        """The poses of some of the effectors."""
        return EffectorPose(self.points[:, effectors], self.rotations[:, effectors])

    def seen_from_last(self) -> "EffectorPose":
        """The other effectors, in the frame of the last one."""
        back = transposed(self.rotations[:, -1:])
        return EffectorPose(apply(back, self.points[:, :-1] - self.points[:, -1:]), back @ self.rotations[:, :-1])


class EffectorJacobian(NamedTuple):
    """The linear (`velocities`) and angular (`spins`) Jacobians (F, E, 3, C) of E effectors, in world axes."""

    velocities: Floats
    spins: Floats

    def of(self, effectors: slice) -> "EffectorJacobian":
        """The Jacobians of some of the effectors."""
        return EffectorJacobian(self.velocities[:, effectors], self.spins[:, effectors])

    def seen_from_last(self, poses: EffectorPose) -> "EffectorJacobian":
        """The Jacobians of `poses.seen_from_last()`."""
        back, levers = transposed(poses.rotations[:, -1:]), poses.points[:, :-1] - poses.points[:, -1:]
        velocities = self.velocities[:, :-1] - self.velocities[:, -1:] + rotations.skew(levers) @ self.spins[:, -1:]
        return EffectorJacobian(back @ velocities, back @ (self.spins[:, :-1] - self.spins[:, -1:]))


def effector_poses(world: Floats, skeleton: Skeleton, effectors: Sequence[Effector]) -> EffectorPose:
    """The poses of some effectors, given every bone's world matrices (F, B, 4, 4)."""
    matrices = world[:, [skeleton.index(effector.bone) for effector in effectors]]
    points = apply(matrices[..., :3, :], np.array([(*effector.offset, 1) for effector in effectors]))
    for number, effector in enumerate(effectors):
        if isinstance(effector, CentreOfMass):
            offsets = np.array([(*part.offset, 1) for part in effector.parts])
            centres = apply(world[:, [skeleton.index(bone) for bone in effector.bones], :3], offsets)
            points[:, number] = np.array(effector.shares) @ centres
    return EffectorPose(points, rotations.rotation_part(matrices))


class _AugmentedBodies:
    """The centre of mass of a linkage. Its Jacobian treats all that lies below a joint as one augmented body."""

    def __init__(self, skeleton: Skeleton, kinematics: Kinematics, centre: CentreOfMass) -> None:
        mounts = [kinematics.linkage.mounts[skeleton.index(bone)] for bone in centre.bones]
        self._links, link_of = np.unique([mount.link for mount in mounts], return_inverse=True)
        frames = max(len(mount.offset) for mount in mounts)
        self._moments = np.zeros((len(self._links), frames, 4))  # each link's mass times its centre, and its mass
        for link, mount, part, share in zip(link_of, mounts, centre.parts, centre.shares, strict=True):
            self._moments[link] += share * mount.offset @ (*part.offset, 1)
        self._carries = kinematics.carries[self._links].astype(float)
        roots = kinematics.root[self._links]
        self._ruled = np.unique(roots[roots > 0])
        self._under = (self._ruled[:, None] == roots).astype(float)

    def mounts(self) -> Iterator[tuple[int, float, Floats]]:
        """Each link, its share of the mass, and the offset (F, 4, 4) of that mass's centre."""
        for link, moment in zip(self._links, self._moments, strict=True):
            yield link, moment[0, 3], affine(None, moment[:, :3] / moment[:, 3:])

    def moments(self, state: LinkState) -> Floats:
        """Each link's share (F, K, 4) of the centre of mass, in the world."""
        return apply(state.world[self._links], at_link_frames(self._moments, state.frames)).swapaxes(0, 1)

    def velocities(self, state: LinkState) -> Floats:
        """How (F, 3, C) the centre of mass moves with each value."""
        moments = self.moments(state)
        augmented = transposed(moments) @ self._carries
        velocities: Floats = (state.generators.reshape(len(moments), 3, 4, -1) * augmented[:, None]).sum(2)
        if len(self._ruled):
            readouts = (self._under @ moments @ POINT_READOUT).reshape(len(moments), -1, 3, 12)
            velocities += state.derivative(self._ruled, readouts, np.zeros(1)).sum(1)
        return velocities


class EffectorSet:
    """All the effectors of a problem, mounted on its linkage.

    Attributes:
        links: (E,), the link of each one's bone.
        centres: Those that are centres of mass, by their place.
    """

    def __init__(self, skeleton: Skeleton, kinematics: Kinematics, effectors: Sequence[Effector]) -> None:
        mounts = [
            kinematics.linkage.mounts[skeleton.index(effector.bone)].then(affine(None, np.array(effector.offset)))
            for effector in effectors
        ]
        self.links, self._offsets = np.array([mount.link for mount in mounts]), stacked_offsets(mounts)
        self._mask = kinematics.carries[self.links, None].astype(float)
        self._turns, self._rigid = any(effector.turns for effector in effectors), kinematics.linkage.rigid
        self.centres = {
            place: _AugmentedBodies(skeleton, kinematics, effector)
            for place, effector in enumerate(effectors)
            if isinstance(effector, CentreOfMass)
        }

    def mounts(self) -> tuple[Ints, Floats, Floats, Ints]:
        """The effectors as weighted means of M mounts: links (M,), shares (M,), offsets (M, F, 4, 4), counts (E,)."""
        if not self.centres:
            return self.links, np.ones(len(self.links)), self._offsets, np.ones_like(self.links)
        parts = [
            list(self.centres[place].mounts()) if place in self.centres else [(link, 1.0, self._offsets[place])]
            for place, link in enumerate(self.links)
        ]
        links, shares, offsets = zip(*chain(*parts), strict=True)
        return (
            np.array(links),
            np.array(shares),
            np.array(np.broadcast_arrays(*offsets)),
            np.array(list(map(len, parts))),
        )

    def matrices(self, state: LinkState) -> Floats:
        """The effectors' world matrices (F, E, 4, 4)."""
        matrices = (state.world.take(self.links, 0) @ at_link_frames(self._offsets, state.frames)).swapaxes(0, 1)
        for place, bodies in self.centres.items():
            matrices[:, place, :, 3] = bodies.moments(state).sum(1)
        return matrices

    def poses(self, matrices: Floats) -> EffectorPose:
        """The points and rotations in the effectors' matrices."""
        turns = matrices[..., :3, :3]
        if self._turns and self._rigid:
            turns = turns / rotations.even_scale(turns)[..., None, None]
        elif self._turns:
            turns = rotations.rotation_part(turns)
        return EffectorPose(matrices[..., :3, 3], turns)

    def motion(self, state: LinkState, matrices: Floats, poses: EffectorPose) -> EffectorJacobian:
        """The derivatives of `poses`."""
        motion = self._motion_on_links(state, matrices, poses)
        for place, bodies in self.centres.items():
            motion.velocities[:, place] = bodies.velocities(state)
        return motion

    def _motion_on_links(self, state: LinkState, matrices: Floats, poses: EffectorPose) -> EffectorJacobian:
        readouts = (matrices[..., 3].reshape(-1, 4) @ POINT_READOUT).reshape(*matrices.shape[:2], 3, 12)
        if not self._turns:
            velocities = state.derivative(self.links, readouts, self._mask)
            return EffectorJacobian(velocities, velocities[:, :, :0])
        spin = _SPIN_READOUT if self._rigid else _stretched_spin_readout(matrices[..., :3, :3], poses.rotations)
        spin = np.broadcast_to(spin.reshape(*spin.shape[:-2], 12), readouts.shape)
        both = state.derivative(self.links, np.concatenate([readouts, spin], 2), self._mask)
        return EffectorJacobian(both[:, :, :3], both[:, :, 3:])


def _stretched_spin_readout(linear: Floats, turns: Floats) -> Floats:
    """With M = V R and dM = X M, the angular velocity w of R obeys (tr(V) I - V) w = 2 unskew(X V)."""
    stretch = linear @ transposed(turns)
    inertia = np.trace(stretch, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) - stretch
    torque = rotations.skew(np.eye(3)) @ stretch[..., None, :, :]
    readout = np.linalg.solve(inertia, torque.reshape(*stretch.shape[:-1], 9)).reshape(torque.shape)
    return np.concatenate([readout, np.zeros((*readout.shape[:-1], 1))], -1)
