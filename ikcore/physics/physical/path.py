"""The centroidal problem: the least move of the body at which the ground can give the forces that it needs.

The unknowns are a shift, in heights of the figure, and a rotation vector at each knot. The motion's centre of mass and
angular momentum are linearised in them, with planted legs staying partly behind. Measuring the motion again after the
legs have been solved, and solving again, removes the error of that model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import TINY, Flags, Floats, Ints, apply, cross, dot, norm, transposed, unit
from ...figure import rotations
from ...figure.scales import GOAL_LEVER
from ...motion.centroidal import Momenta, SupportCone
from ...optimize.gauss_newton import descend
from ...optimize.rows import Kind, Rows
from ...optimize.term import Priority, Term
from ...steps import Steps

# Weights against a shift of one height.
_LEVERS = np.repeat([1.0, 0.45], 3)
_SMOOTHING = 0.07  # seconds over which the correction changes
_KEPT, _JOINED = 4.0, 30.0  # on knots that obey no law, and on those beside frames that do not change
_FORCE, _TORQUE = 3.0, 30.0  # for a weight, and for a weight at one height
_HARD_PUSH = 0.06  # for a weight beyond `_MOST_PUSH`
_JOLT = np.array([0.025, 0.025, 0.015, 0.05, 0.05, 0.05])  # for a change of the wrench from knot to knot
_REACH, _EXTENSION, _KNEE = 30.0, 8.0, 0.6

_LEAST_PUSH, _MOST_PUSH = 0.15, 3.0  # in weights
_LEAST_MISS = 5e-4
_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class Knots:
    """T samples of a motion, at which K knots hold the unknowns. A loop has one more sample at each end.

    Attributes:
        frames: (T,), their frames, which wrap round in a loop.
        numbers: (T,), the knot of each.
        places: (K,), each knot's place in the band. A loop is folded in two, which keeps its seam inside the band.
    """

    frames: Ints
    numbers: Ints
    places: Ints

    @classmethod
    def of(cls, count: int, stride: int, period: int) -> "Knots":
        """Knots on every `stride`th of `count` frames, or of a loop's `period`, which that must divide."""
        own = np.arange(period // stride if period else (count - 1) // stride + 1)
        if not period:
            return cls(own * stride, own, own)
        numbers = np.arange(-1, len(own) + 1) % len(own)
        return cls(numbers * stride, numbers, np.minimum(2 * own, 2 * (len(own) - own) - 1))

    def columns(self, span: int) -> Ints:
        """The unknowns (T - span + 1, 6 span) of each run of `span` samples."""
        places = sliding_window_view(self.places[self.numbers], span)
        return (6 * places[..., None] + np.arange(6)).reshape(len(places), -1)


class Regulariser:
    """The size and the acceleration of the move. Its `weights` (T,) are 1 on an ordinary knot."""

    priority, span = Priority.COST, 3

    def __init__(self, knots: Knots, kept: Flags, join: tuple[bool, bool], step: float) -> None:
        weights = np.where(kept, _KEPT, 1.0)
        weights[[0, -1]] = np.where(join, _JOINED, weights[[0, -1]])
        rates = np.zeros(len(weights) - 1)
        if len(knots.numbers) > len(knots.places):
            weights[[0, -1]] = 0
        else:  # the motion starts and ends at its own speed
            rates[[0, -1]] = 3 * _SMOOTHING / step
        bends = np.full(len(weights) - 2, (_SMOOTHING / step) ** 2)
        stencils = (weights, [1]), (rates, [-1, 1]), (bends, [1, -2, 1])
        self._parts = [
            (factors[:, None, None] * np.kron(stencil, np.diag(_LEVERS)), knots.columns(len(stencil)))
            for factors, stencil in stencils
        ]

    def rows(self, state: Floats, jacobian: bool) -> Iterator[Rows]:
        """See `Term`. The state is the unknowns."""
        return (Rows(apply(matrix, state[columns]), matrix, columns) for matrix, columns in self._parts)


class WrenchConstraints:
    """No wrench in the air, and on the ground one within the cone, with a moderate and even push.

    Args:
        knots: The samples.
        momenta: Of the motion as it is, at the unknowns `start`.
        start: (6 K,).
        follows: (T, B), the share of a move of the body that each bone makes.
        cone: Of the T - 2 inner samples.
        standing, flying: (T - 2,), which of those obey which law.
    """

    priority, span = Priority.ROOT, 4

    def __init__(
        self,
        knots: Knots,
        momenta: Momenta,
        start: Floats,
        follows: Floats,
        cone: SupportCone,
        standing: Flags,
        flying: Flags,
    ) -> None:
        self._columns, self._pairs, self._start, self._cone = knots.columns(3), knots.columns(4), start, cone
        self._standing, self._flying, self._wrenches, self._centre = (
            standing,
            flying,
            momenta.wrenches(),
            momenta.centre,
        )
        rates = _twist_rates(start[knots.columns(1)])
        masses = momenta.masses.moments[:, 3] / momenta.masses.total
        carried = np.einsum("tb,tbi->ti", follows, apply(momenta.centred, masses))
        self._by_move = (
            np.concatenate([carried[:, 3, None, None] * np.eye(3), -rotations.skew(carried[:, :3])], 2) @ rates
        )
        before, after = (np.einsum("tb,tbij->tij", each, momenta.products) for each in (follows[:-1], follows[1:]))
        leaving, arriving = -_swept(transposed(before)) @ rates[:-1], _swept(after) @ rates[1:]
        forces = [self._by_move[:-2], -2 * self._by_move[1:-1], self._by_move[2:]]
        torques = [-leaving[:-1], leaving[1:] - arriving[:-1], arriving[1:]]
        self._jacobian = momenta.per_difference * np.concatenate(
            [np.concatenate(each, 2) for each in (forces, torques)], 1
        )

    def rows(self, state: Floats, jacobian: bool) -> Iterator[Rows]:
        """See `Term`. The state is the unknowns."""
        change, by_move, columns = (state - self._start)[self._columns], self._jacobian, self._columns
        wrenches = self._wrenches + apply(by_move, change)
        weights = np.repeat([2 * _FORCE, _TORQUE], 3) * self._flying[:, None]
        yield Rows(weights * wrenches, weights[..., None] * by_move, columns)

        faces = self._cone.about(self._centre[1:-1] + apply(self._by_move[1:-1], change[:, 6:12]))
        excess = faces @ by_move
        excess[..., 6:12] += cross(wrenches[:, None, :3], faces[..., 3:]) @ self._by_move[1:-1]
        weights = np.where(faces[..., 3:].any(2), _TORQUE, _FORCE) * self._standing[:, None]
        yield Rows(weights * apply(faces, wrenches), weights[..., None] * excess, columns, Kind.INEQUALITY)

        weights = np.array([-_FORCE, _HARD_PUSH]) * self._standing[:, None]
        push = wrenches[:, 2:3] - (_LEAST_PUSH, _MOST_PUSH)
        yield Rows(weights * push, weights[..., None] * by_move[:, 2:3], columns, Kind.INEQUALITY)

        lawful = self._standing | self._flying
        weights = _JOLT * (lawful[1:] & lawful[:-1])[:, None]
        later, earlier = (np.pad(by_move[rows], ((0, 0), (0, 0), pad)) for rows, pad in _NEIGHBOURS)
        yield Rows(weights * np.diff(wrenches, axis=0), weights[..., None] * (later - earlier), self._pairs)


_NEIGHBOURS = (slice(1, None), (6, 0)), (slice(None, -1), (0, 6))


class Reach:
    """Keeps a hip within reach of its planted foot, and far from it at a take-off or a landing.

    It also keeps the knee near its keyed place, from which a nearly straight one swings far for a small move.

    Args:
        knots: The samples.
        start: (6 K,), the unknowns of the motion as it is.
        hip, ankle: (T, 3), from the centre of mass.
        bounds: (T, 4), the longest, the shortest, the least extended and the keyed distance between them.
        levers: (T,), how far the knee moves for each unit of that distance.
        bearing: (T,).
    """

    priority, span = Priority.PIN, 1

    def __init__(
        self, knots: Knots, start: Floats, hip: Floats, ankle: Floats, bounds: Floats, levers: Floats, bearing: Flags
    ) -> None:
        self._columns, self._start, along = knots.columns(1), start, unit(hip - ankle)
        weights = np.column_stack(np.broadcast_arrays(_REACH, -_REACH, -_EXTENSION, _KNEE * levers)) * bearing[:, None]
        self._values = weights * (norm(hip - ankle)[:, None] - bounds)
        by_twist = np.hstack([along, cross(hip, along)])[:, None]
        self._jacobian = weights[..., None] * (by_twist @ _twist_rates(start[self._columns]))

    def rows(self, state: Floats, jacobian: bool) -> Iterator[Rows]:
        """See `Term`. The state is the unknowns."""
        values = self._values + apply(self._jacobian, (state - self._start)[self._columns])
        yield Rows(values[:, :3], self._jacobian[:, :3], self._columns, Kind.INEQUALITY)
        yield Rows(values[:, 3:], self._jacobian[:, 3:], self._columns)


class CuttingPlanes:
    """Cutting planes, which keep the body out of places from which a joint's limit kept a foot off its spot.

    Args:
        knots: The samples.
        planes: (T, n, 7), each a normal and the least that its product with the knot's unknowns may be.
    """

    priority, span = Priority.PIN, 1

    def __init__(self, knots: Knots, planes: Floats) -> None:
        self._columns, self._jacobian, self._offsets = (
            knots.columns(1),
            -_REACH * planes[..., :6],
            _REACH * planes[..., 6],
        )

    def rows(self, state: Floats, jacobian: bool) -> Iterator[Rows]:
        """See `Term`. The state is the unknowns."""
        values = self._offsets + apply(self._jacobian, state[self._columns])
        yield Rows(values, self._jacobian, self._columns, Kind.INEQUALITY)


def cutting_planes(moves: Floats, arms: Floats, misses: Floats) -> Floats:
    """The planes (F, 7) of `CuttingPlanes` for a foot. They are zero where it misses by little.

    Args:
        moves: (F, 6), the body's.
        arms: (F, 3), from the centre of its turn to the foot.
        misses: (F, 6), the shift and the turn that would take the foot to its target.
    """
    shift, turn = misses[:, :3], GOAL_LEVER**2 * misses[:, 3:]
    sizes = np.sqrt(dot(shift, shift) + dot(turn, misses[:, 3:]))[:, None]
    normals = (np.hstack([shift, cross(arms, shift) + turn])[:, None] @ _twist_rates(moves))[:, 0] / (sizes + TINY)
    return np.hstack([normals, dot(normals, moves)[:, None] + sizes]) * (sizes > _LEAST_MISS)


def least_move(terms: list[Term[Floats]], start: Floats, steps: int) -> Steps[Floats]:
    """The unknowns (6 K,) that minimise the terms, as far as so many steps get."""

    def evaluate(unknowns: Floats, jacobian: bool) -> list[Rows]:
        return [rows for term in terms for rows in term.rows(unknowns, jacobian)]

    best = start
    iterates = (each for each in descend(evaluate, start, np.ones(len(start), bool), _TOLERANCE) if each is not None)
    for number, best in enumerate(islice(iterates, steps)):  # noqa: B007
        yield number / steps
    return best


def _twist_rates(moves: Floats) -> Floats:
    """From a change of the unknowns (T, 6) to a shift and a small rotation in world axes: (T, 6, 6)."""
    rates = np.tile(np.eye(6), (len(moves), 1, 1))
    rates[:, 3:, 3:] = transposed(rotations.vector_rates(moves[:, 3:]))
    return rates


def _swept(products: Floats) -> Floats:
    """The Jacobian (T, 3, 6) of the integral of cross(r, s) dm for a twist of s, given that of r s' dm (T, 4, 4)."""
    second = products[:, :3, :3]
    turning = np.trace(second, axis1=1, axis2=2)[:, None, None] * np.eye(3) - transposed(second)
    return np.concatenate([rotations.skew(products[:, :3, 3]), turning], 2)
