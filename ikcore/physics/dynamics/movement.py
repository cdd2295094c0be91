"""Forward kinematics and inverse dynamics with analytic Jacobians, at many time samples at once.

This is Hollerbach's recursion on 4 by 4 matrices, as extended to derivatives in section 3.5 of Liu's thesis, written
in world axes. A change δ of one channel moves every bone below it by δW = Ξ δ W. Sums over those bones are kept for
each subtree, so the derivative of one torque by one channel is a single dot product.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, affine, apply, cross, transposed
from ...figure import rotations
from ...figure.scales import world_scale
from . import jets
from .body import LOCATION, ROTATION, SCALE, Body
from .jets import Linear

_SANDWICH = (rotations.PAIRS_TO_MATRIX + rotations.PAIRS_TO_MATRIX.reshape(4, 4, 9).swapaxes(0, 1).reshape(16, 9)) / 2


@dataclass(frozen=True, eq=False)
class Loads:
    """N external wrenches. In Jacobians their amounts count as channels, after the body's own.

    Attributes:
        bones: (N,), on which each acts.
        units: (T, N, 4, 4), each at an amount of one, as `wrenches` makes them.
        amounts: (T, N).
    """

    bones: Ints
    units: Floats
    amounts: Floats


def wrenches(points: Floats, axes: Floats) -> Floats:
    """Unit forces at `points` (..., 3) along the rows of `axes` (..., 3, 3), then unit torques: (..., 6, 4, 4)."""
    units = np.zeros((*points.shape[:-1], 6, 4, 4))
    units[..., :3, :3, :3], units[..., :3, :3, 3] = axes[..., None] * points[..., None, None, :], axes
    units[..., 3:, :3, :3] = rotations.skew(axes) / 2
    return units


class Movement:
    """The kinematics and dynamics of a `Body` at T time samples, in world units, kilograms and seconds.

    A jet is an array whose first axis holds a value, its rate and its acceleration. Each method returns a `Linear`,
    with a `value` (T, ...) and a `jacobian` (T, ..., 3, K) with respect to the jets of the free channels.

    Args:
        body: The bones, their masses and the free channels.
        channels: The jet (3, T, B, 10) of every bone's location, rotation and scale.
        placement: The jet (3, T, 4, 4) of the matrix from the skeleton's space to the world. By default the identity.
        slopes: Whether to compute Jacobians.
        loads: The external forces and torques.
        carried: (T, B, 4, 4), added to `Masses.moments` for what the bones hold.
    """

    def __init__(
        self,
        body: Body,
        channels: Floats,
        placement: Floats | None = None,
        slopes: bool = False,
        loads: Loads | None = None,
        carried: Floats | float = 0.0,
    ) -> None:
        self.body, self.channels, self.with_jacobian, self.loads = body, channels, slopes, loads
        self.count = channels.shape[1]
        self.placement = jets.still(np.tile(np.eye(4), (self.count, 1, 1))) if placement is None else placement
        self.moments = np.broadcast_to(body.masses.moments + carried, (*channels.shape[1:3], 4, 4))

    def loaded(self, loads: Loads | None, with_jacobian: bool) -> "Movement":
        """The same motion under other loads, sharing the cached kinematics."""
        other = copy(self)
        other.loads, other.with_jacobian = loads, with_jacobian
        vars(other).pop("_torques", None)
        return other

    @cached_property
    def turns(self) -> Floats:
        """The jet (3, T, B, 4) of each bone's rotation away from rest."""
        return self.body.quaternions(self.channels[..., ROTATION], np.arange(len(self.body.skeleton)))

    @cached_property
    def _slid(self) -> Floats:
        """The jet of each bone's frame after its translation and before its rotation, in its parent's frame."""
        rests, slides = self.body.offsets
        slid = np.zeros((*self.channels.shape[:3], 4, 4))
        slid[0] = rests
        slid[..., :3, 3] += apply(slides, self.channels[..., LOCATION])
        return slid

    @cached_property
    def _frames(self) -> Floats:
        """`world`, and after its last bone the placement, which the index -1 of a root's parent finds."""
        linear = jets.product(_sandwich, self.turns, self.turns)
        basis = affine(jets.product(np.multiply, linear, self.channels[..., None, SCALE]))
        basis[1:, ..., 3, 3] = 0
        frames = np.concatenate([jets.product(np.matmul, self._slid, basis), self.placement[:, :, None]], 2)
        for bones in self.body.levels:
            parents = frames[:, :, self.body.skeleton.parents[bones]]
            frames[:, :, bones] = jets.product(np.matmul, parents, frames[:, :, bones])
        return frames

    @property
    def world(self) -> Floats:
        """The jet (3, T, B, 4, 4) of each bone's world matrix."""
        return self._frames[:, :, :-1]

    @cached_property
    def spins(self) -> Floats:
        """The jet (3, T, K, 3) of the angular velocity, in its bone's rest axes, that each free channel gives."""
        bones, places = self.body.free.T
        moving, owner = np.unique(bones, return_inverse=True)
        spins = self.body.spins(self.channels[:, :, moving, ROTATION], moving)
        return spins[:, :, owner, np.maximum(places - 3, 0)] * (places >= 3)[:, None]

    @cached_property
    def twists(self) -> Floats:
        """The jet (3, T, K, 4, 4) of each free channel's world twist Ξ."""
        bones, places = self.body.free.T
        moving, owner = np.unique(bones, return_inverse=True)
        parents = self._frames[:, :, self.body.skeleton.parents[moving]]
        pivots = jets.product(np.matmul, parents, self._slid[:, :, moving])
        local = np.zeros((*self.spins.shape[:3], 4, 4))
        local[..., :3, :3] = rotations.skew(self.spins)
        local[0, ..., :3, 3] = self._slide_directions(bones, places)
        turned = jets.product(np.matmul, pivots[:, :, owner], local)
        return jets.product(np.matmul, turned, jets.inverse(pivots)[:, :, owner])

    def _slide_directions(self, bones: Ints, places: Ints) -> Floats:
        """How location channels move the head, in the bone's rest axes. Zero for any other channel."""
        rests, slides = self.body.offsets
        return apply(np.linalg.solve(rests[bones, :3, :3], slides[bones]), np.eye(7, 3)[places])

    def linear(self, value: Floats, *partials: Floats) -> Linear:
        """A `Linear` from partial derivatives (T, K, ...) for the channels' values, then rates and accelerations."""
        if not self.with_jacobian:
            return Linear(value)
        free = len(self.body.free)
        jacobian = np.zeros((*value.shape, 3, free + (len(self.loads.bones) if self.loads else 0)))
        for order, part in enumerate(partials):
            jacobian[..., order, :free] = np.moveaxis(part, 1, -1)
        return Linear(value, jacobian)

    def _moved(self, whole: Floats, below: Floats, order: int) -> Linear:
        """A derivative in time of the jet `whole` (3, T, 4, n), whose part below each free channel is `below`."""
        if not self.with_jacobian:
            return Linear(whole[order, :, :3])
        change = jets.product(np.matmul, self.twists[..., :3, :], below)
        partials = [change[order], (order or 1) * change[order - 1], change[0]]
        return self.linear(whole[order, :, :3], *partials[: order + 1])

    def frame(self, bone: int, order: int = 0) -> Linear:
        """A bone's world axes and head (T, 3, 4), or their rate (order 1) or acceleration (order 2)."""
        world = self.world[:, :, bone]
        moves = self.body.below[self.body.free[:, 0], bone, None, None]
        return self._moved(world, world[:, :, None] * moves, order)

    def point(self, bone: int, offset: Floats, order: int = 0) -> Linear:
        """The position (T, 3), velocity or acceleration of the point `offset` (3,) in a bone's axes."""
        return self.frame(bone, order).map(lambda frame: frame[..., :3] @ offset + frame[..., 3])

    def points(self, bones: Ints, offsets: Floats) -> Linear:
        """The positions (T, 3 P) of points (P, 3) in the axes of bones (P,)."""
        places = apply(self.world[0][:, bones], np.column_stack([offsets, np.ones(len(bones))]))
        value = places[..., :3].reshape(self.count, -1)
        if not self.with_jacobian:
            return Linear(value)
        moves = self.body.below[self.body.free[:, 0]][:, bones, None]
        velocities = places[:, None] @ transposed(self.twists[0, :, :, :3]) * moves
        return self.linear(value, velocities.reshape(*velocities.shape[:2], -1))

    def subtrees(self, values: Floats) -> Floats:
        """Sums of `values` (T, B, ...) over each bone and those below it."""
        sums = values.swapaxes(0, 1).copy()
        parents = self.body.skeleton.parents
        for bone in np.concatenate(self.body.levels)[: len(self.body.levels[0]) - 1 : -1]:
            sums[parents[bone]] += sums[bone]
        return sums.swapaxes(0, 1)

    @cached_property
    def _composite(self) -> Floats:
        """Σ W J Wᵀ, Σ Ẇ J Wᵀ and Σ Ẅ J Wᵀ over each subtree, (3, T, B, 4, 4), with J the moments of mass."""
        return np.stack([self.subtrees(part) for part in self.world @ (self.moments @ transposed(self.world[0]))])

    @cached_property
    def _whole(self) -> Floats:
        return self._composite[:, :, self.body.levels[0]].sum(2)

    @property
    def mass(self) -> Floats:
        """The mass (T,) of the body and what it carries."""
        return self._whole[0, :, 3, 3]

    def centre_of_mass(self, order: int = 0) -> Linear:
        """The centre of mass's position (T, 3), velocity (order 1) or acceleration (order 2)."""
        first_moment = self._moved(self._whole[..., 3:], self._composite[:, :, self.body.free[:, 0], :, 3:], order)
        return first_moment.map(lambda column: column[..., 0] / self.mass[:, None])

    def momentum(self) -> Linear:
        """The linear momentum (T, 3)."""
        return self.centre_of_mass(1).scaled(self.mass[:, None])

    def angular_momentum(self) -> Linear:
        """The angular momentum (T, 3) about the centre of mass."""
        parts = [self._whole[1]]
        if self.with_jacobian:
            (twist, twist_rate, _), (place, rate, _) = self.twists, self._composite[:, :, self.body.free[:, 0]]
            parts += [twist_rate @ place + twist @ rate + rate @ transposed(twist), twist @ place]
        about_origin = self.linear(*(2 * rotations.unskew(part[..., :3, :3]) for part in parts))
        return about_origin + self.momentum().times(cross, self.centre_of_mass())

    def kinetic_energy(self) -> Linear:
        """The kinetic energy (T,)."""
        squares = self.world[1] @ self.moments @ transposed(self.world[1])
        value = np.trace(squares, axis1=-2, axis2=-1).sum(1) / 2
        if not self.with_jacobian:
            return Linear(value)
        bones, (twist, twist_rate, _) = self.body.free[:, 0], self.twists
        rate = self._composite[1][:, bones]
        by_value = twist_rate * rate + twist * self.subtrees(squares)[:, bones]
        return self.linear(value, by_value.sum((-2, -1)), (twist * rate).sum((-2, -1)))

    def potential_energy(self) -> Linear:
        """The gravitational potential energy (T,), zero with the centre of mass level with the world's origin."""
        return self.centre_of_mass().map(lambda centre: -self.mass * (centre @ self.body.gravity))

    @cached_property
    def _drives(self) -> Floats:
        """The twist Ξ (T, J, 4, 4) of each drive, per radian or world unit."""
        bones, axes = self.body.drives.T
        driven, owner = np.unique(bones, return_inverse=True)
        pivots = self._frames[0][:, self.body.skeleton.parents[driven]] @ self._slid[0][:, driven]
        turned = rotations.to_matrix(rotations.multiply(self.turns[0][:, driven], self.body.joint_axes[driven]))
        local = np.zeros((self.count, len(bones), 4, 4))
        local[..., :3, :3] = rotations.skew(transposed(turned)[:, owner, axes % 3] * (axes >= 3)[:, None])
        scale = world_scale(pivots)[:, owner, None]
        local[..., :3, 3] = self._slide_directions(bones, axes) / scale
        return pivots[:, owner] @ local @ np.linalg.inv(pivots)[:, owner]

    def transmission(self, bones: Ints, units: Floats) -> Floats:
        """The transposed contact Jacobian (T, J, N): each unit load's generalised force. Arguments as in `Loads`."""
        return _pairs(self._drives, units) * self.body.below[self.body.drives[:, 0]][:, bones]

    @cached_property
    def _inertial(self) -> Floats:
        """Σ (Ẅ - g) J Wᵀ over each subtree: its inertial and gravitational wrench."""
        return self._composite[2] - np.append(self.body.gravity, 0)[:, None] * self._composite[0][..., 3:, :]

    def torques(self) -> Linear:
        """Inverse dynamics: the torque or force (T, J) on each of the body's drives."""
        return self._torques

    @cached_property
    def _torques(self) -> Linear:
        bones = self.body.drives[:, 0]
        net = self._inertial[:, bones]
        if self.loads:
            pushes = (self.loads.units * self.loads.amounts[..., None, None]).reshape(*self.loads.amounts.shape, 16)
            net = net - (self.body.below[bones][:, self.loads.bones] @ pushes).reshape(net.shape)
        value = (self._drives * net).sum((-2, -1))
        torques = self.linear(value, *(self._torque_partials(net) if self.with_jacobian else ()))
        if self.loads and torques.jacobian is not None:
            torques.jacobian[..., 0, len(self.body.free) :] = -self.transmission(self.loads.bones, self.loads.units)
        return torques

    def _torque_partials(self, net: Floats) -> list[Floats]:
        (driven, axes), (moved, places) = self.body.drives.T, self.body.free.T
        drives, (twist, twist_rate, twist_acceleration) = self._drives, self.twists

        # A channel at or below the drive's bone changes only its own subtree's share of the load.
        place, rate, acceleration = self._composite[:, :, moved]
        swung = self._inertial[:, moved] @ transposed(twist)
        changes = [
            twist_acceleration @ place + 2 * twist_rate @ rate + twist @ acceleration + swung,
            2 * (twist_rate @ place + twist @ rate),
            twist @ place,
        ]
        # One above it moves the drive's whole subtree.
        place, rate, acceleration = drives @ transposed(self._composite[:, :, driven])
        acceleration = acceleration + transposed(drives) @ self._inertial[:, driven]
        from_above = [
            _pairs(twist_acceleration, place) + 2 * _pairs(twist_rate, rate) + _pairs(twist, acceleration),
            2 * (_pairs(twist_rate, place) + _pairs(twist, rate)),
            _pairs(twist, place),
        ]
        under = self.body.below[driven][:, moved].T
        over = self.body.below[moved][:, driven] & ~under
        partials = [_pairs(low, drives) * under + high * over for low, high in zip(changes, from_above, strict=True)]

        # The drive's axis turns too, except that a slide's does not follow its own bone.
        carries = over | ((moved[:, None] == driven) & ((axes >= 3) | (places[:, None] < 3)))
        partials[0] += _pairs(twist, net @ transposed(drives) - transposed(drives) @ net) * carries
        return partials


def _pairs(a: Floats, b: Floats) -> Floats:
    """The dot products (T, m, n) of matrices (T, m, 4, 4) with matrices (T, n, 4, 4)."""
    return a.reshape(*a.shape[:2], 16) @ transposed(b.reshape(*b.shape[:2], 16))


def _sandwich(a: Floats, b: Floats) -> Floats:
    """The symmetric product of two quaternions that, for a quaternion with itself, is its rotation matrix."""
    return rotations.bilinear(a, b, _SANDWICH).reshape(*a.shape[:-1], 3, 3)
