"""The cost of keyframe optimisation: effort, demands, pins and limits, as residuals of key slopes and times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Flags, Floats, Ints, norm, transposed
from ...figure import rotations
from ...figure.joints import LOCKED
from ...figure.scales import FORCE_LEVER
from ...goals.base import Goal
from ...optimize import gauss_newton
from ...optimize.rows import Kind, Rows, cost
from ...steps import Steps
from ..dynamics import demands as demanding
from ..dynamics import jets
from ..dynamics.body import ROTATION, Body
from ..dynamics.constraints import Limits, goal_rows, holds, interpolated, one_sided
from ..dynamics.curves import jets_of, pose_of
from ..dynamics.figures import Figures
from ..dynamics.jets import Linear, joined
from ..dynamics.movement import Movement
from ..dynamics.setting import Setting
from ..dynamics.supports import Supports
from .hermite import Knots, Unknowns

# Weights against the effort, which is the mean square of torques in body weights times the figure's size.
_ACCELERATION_WEIGHT = 1e-3  # for a radian per time scale squared
_TRACKING_WEIGHT = 0.25  # for a radian from the animator's curve
_UNACTUATED_WEIGHT = 3.0  # for the residual force on the floating base, in the air
_BORNE_WEIGHT = 30.0  # for that force where a contact could give it
_DEMAND_WEIGHT = 1e3  # for a demand's miss, in figure sizes
_DURATION_WEIGHT = 1e2  # for a time scale beyond the bounds on a segment's duration

_TRUNK = 0.25  # of the mass: a bone that carries more belongs to the trunk
_MARGIN = np.radians(1)  # kept from limits midway between keys, since a curve may bulge between two samples


@dataclass(frozen=True, eq=False)
class Plan:
    """The constant data of one keyframe optimisation.

    Attributes:
        setting, body, demands: What is optimised.
        source: The animator's curves.
        frames: (M,), the keys' frames in the problem, at which goals and demands are read however the keys move.
        axes: (D, 2), the degrees of freedom, as pairs of a bone and 0 to 2 for translation or 3 to 5 for rotation.
        held: (M,), which keys keep their velocity.
        stretch: The factor by which the time between two keys may grow or shrink.
        keep_timing: The cost of a segment that is e times as long or as short, over its cost in the source.
    """

    setting: Setting
    body: Body
    demands: Sequence[demanding.Demand]
    source: Knots
    frames: Floats
    axes: Ints
    held: Flags
    stretch: float
    keep_timing: float = 0.0

    def bounds(self) -> tuple[Floats, Floats]:
        """The shortest and longest seconds (M - 1,) between keys."""
        lengths = np.diff(self.source.seconds)
        one_frame = 1 / self.setting.physics.frame_rate
        return np.maximum(lengths / self.stretch, np.minimum(lengths, one_frame)), lengths * self.stretch

    def directions(self, knots: Knots) -> Floats:
        """The Jacobian (N, K, D) of the free channels with respect to the degrees of freedom, at each knot."""
        (bones, places), (owners, axes) = self.body.free.T, self.axes.T
        turning = np.unique(owners)
        channels = jets.still(knots.values[:, turning, ROTATION])
        turns, spins = self.body.quaternions(channels, turning)[0], self.body.spins(channels, turning)[0]
        rates = np.tile(np.eye(3), (*turns.shape[:2], 1, 1))
        for slot, joint in enumerate(map(self.setting.problem.joint, turning)):
            if None in joint.turn and joint.turn != LOCKED:
                rates[:, slot] = rotations.to_matrix(turns[:, slot]) @ joint.rates(joint.angles(turns[:, slot]))
        each = np.zeros((*turns.shape[:2], 7, 6))
        each[..., :3, :3] = np.eye(3) * self.setting.skeleton.size * FORCE_LEVER
        each[..., 3:, 3:] = np.linalg.pinv(transposed(spins), 1e-3) @ rates
        return each[:, np.searchsorted(turning, owners), places[:, None], axes] * (bones[:, None] == owners)


class Samples:
    """Time samples at some phases (T,), with quadrature weights `shares` as shares of each one's segment."""

    def __init__(self, plan: Plan, phases: Floats, shares: Floats) -> None:
        self.plan, self.phases, self._shares, setting = plan, phases, shares, plan.setting
        self.frames = np.interp(phases, np.arange(len(plan.frames)), plan.frames)
        self._placement = jets_of(setting.source.placement, self.frames, setting.physics.frame_rate)
        self._carried = demanding.carried(plan.demands, self.frames, setting)
        source = pose_of(plan.body, plan.source.jets(phases)[0], self._placement[0])
        self.limits = Limits(setting, np.unique(plan.axes[:, 0]).tolist(), source)
        self.pins = [goal for goal in setting.problem.goals if goal.pin and holds(goal, self.frames).any()]
        # Key poses are never changed, so their residuals are offsets, interpolated from key to key.
        at_keys = np.flatnonzero(phases % 1 == 0)
        movement = self.movement(plan.source)
        self._pin_offsets = [
            interpolated((self._pin(pin, movement).value * holds(pin, self.frames)[:, None])[at_keys], phases)
            for pin in self.pins
        ]
        # A joint that a key pose puts past its limit may be as far past it on both sides of that key.
        excess = self.limits.rows(movement).value[at_keys].clip(0)
        self._limit_offsets = np.maximum(excess[np.floor(phases).astype(int)], excess[np.ceil(phases).astype(int)])

    @classmethod
    def for_integrals(cls, plan: Plan, knots: Knots, probes: Sequence[float]) -> "Samples":
        """Gauss-Legendre points between all knots; and, with zero weight, the keys and the phases `probes`."""
        phases = [np.union1d(np.arange(len(plan.frames), dtype=float), probes)]
        shares = [np.zeros(len(phases[0]))]
        for start, length in zip(knots.phases, np.diff(knots.phases), strict=False):
            points, weights = np.polynomial.legendre.leggauss(7 if length == 1 else 5 if length > 0.3 else 4)
            phases.append(start + length * (points + 1) / 2)
            shares.append(length * weights / 2)
        order = np.concatenate(phases).argsort()
        return cls(plan, np.concatenate(phases)[order], np.concatenate(shares)[order])

    @classmethod
    def for_checks(cls, plan: Plan, knots: Knots, each: int = 16) -> "Samples":
        """Evenly spaced samples, `each` between two knots."""
        count = len(knots.phases)
        phases = np.interp(np.arange(each * (count - 1) + 1) / each, np.arange(count), knots.phases)
        return cls(plan, phases, np.gradient(phases))

    def movement(self, knots: Knots, with_jacobian: bool = False) -> Movement:
        """The motion of some knots."""
        return Movement(self.plan.body, knots.jets(self.phases), self._placement, with_jacobian, carried=self._carried)

    def seconds(self, knots: Knots) -> Floats:
        """The quadrature weights (T,), in seconds."""
        lengths = np.diff(knots.seconds)
        return self._shares * lengths[self.phases.astype(int).clip(0, len(lengths) - 1)]

    def _pin(self, pin: Goal, movement: Movement) -> Linear:
        return goal_rows(pin, movement, self.frames, self.plan.setting)

    def pin_rows(self, movement: Movement) -> list[Linear]:
        """Each pin's residual (T, r) less its offset, as shares of the figure's size."""
        parts = []
        for pin, offset in zip(self.pins, self._pin_offsets, strict=True):
            rows = self._pin(pin, movement).scaled(1, -np.where(one_sided(pin), offset.clip(0), offset))
            parts.append(rows.scaled(holds(pin, self.frames)[:, None] & (~one_sided(pin) | (rows.value > 0))))
        return parts

    def limit_rows(self, movement: Movement) -> Linear:
        """The limits' residuals (T, r) less their offsets, positive where violated."""
        return self.limits.rows(movement).scaled(1, -self._limit_offsets)

    def key_misses(self) -> list[float]:
        """How far each pin is from its target at the keys themselves, in world units."""
        pairs = zip(self.pins, self._pin_offsets, strict=True)
        offsets = (np.where(one_sided(pin), offset.clip(0), offset) for pin, offset in pairs)
        return [float(norm(offset).max()) * self.plan.setting.size for offset in offsets]


class KeyframeProblem:
    """The least-squares problem on one set of knots, with pins and limits at the weight `penalty`."""

    def __init__(self, plan: Plan, knots: Knots, penalty: float, probes: Sequence[float] = ()) -> None:
        self.plan, self._penalty, self.samples = plan, penalty, Samples.for_integrals(plan, knots, probes)
        setting, phases = plan.setting, self.samples.phases
        directions = plan.directions(knots)
        self.unknowns = Unknowns(knots, plan.body.free, plan.axes[:, 0], directions, setting.time_scale, phases)
        self._source = plan.source.jets(phases)[0]
        self._supports = Supports(setting, self.samples.movement(plan.source).world[0], self.samples.frames)
        unactuated = np.where(self._supports.active.any(1), _BORNE_WEIGHT, _UNACTUATED_WEIGHT)[:, None]
        self._weights = setting.per_torque(plan.body) * np.where(plan.body.unactuated, unactuated, 1)
        self._timing = np.zeros(len(plan.frames) - 1)
        if plan.keep_timing:
            self._timing = np.sqrt(plan.keep_timing * self._segment_efforts(plan.source))

    def _segment_efforts(self, knots: Knots) -> Floats:
        torques = self._supports.settled(self.samples.movement(knots), self._weights).value
        shares = self.samples.seconds(knots) / np.ptp(knots.seconds)
        return np.bincount(self.unknowns.segments, (torques**2).sum(1) * shares).astype(float)

    def rows(self, unknowns: Floats, with_jacobian: bool) -> list[Rows]:
        """All residual blocks of the cost."""
        plan, setting, knots = self.plan, self.plan.setting, self.unknowns.applied(unknowns)
        if np.diff(knots.seconds).min() <= 0:
            return [Rows(np.full((1, 1), np.inf), None, None)]
        movement, whole = self.samples.movement(knots, with_jacobian), np.ptp(plan.source.seconds)
        torques = self._supports.settled(movement, self._weights)
        effort = joined([torques, self._accelerations(movement), self._deviations(movement)])
        penalty = self._penalty * np.sqrt(self.samples.seconds(plan.source) / whole)[:, None]
        asked = [demanding.misses(plan.demands, movement, self.samples.frames, setting).scaled(_DEMAND_WEIGHT)]
        margin = _MARGIN * np.abs(np.sin(np.pi * self.samples.phases))[:, None]
        parts = [
            (effort.scaled(np.sqrt(self.samples.seconds(knots) / whole)[:, None]), Kind.SQUARED, True),
            (joined(asked + [rows.scaled(penalty) for rows in self.samples.pin_rows(movement)]), Kind.SQUARED, False),
            (self.samples.limit_rows(movement).scaled(1, margin).scaled(self._penalty / 4), Kind.INEQUALITY, False),
        ]
        blocks = self.unknowns.blocks(knots, [part for part in parts if part[0].value.size])
        return [*blocks, self._retiming(knots), self._bounds(knots)]

    def _accelerations(self, movement: Movement) -> Linear:
        body, setting = self.plan.body, self.plan.setting
        each = np.tile(np.eye(len(body.free)), (movement.count, 1, 1))
        accelerations = movement.linear(movement.channels[2][:, *body.free.T], 0 * each, 0 * each, each)
        return accelerations.scaled(_ACCELERATION_WEIGHT * setting.time_scale**2 * setting.per_channel(body))

    def _deviations(self, movement: Movement) -> Linear:
        """The tracking cost, which keeps the trunk, the head or an idle arm from being flung out as a counterweight.

        A limb that a demand moves swings freely, unless it has extra keys, with which it could go anywhere.
        """
        body, setting, knots = self.plan.body, self.plan.setting, self.unknowns.knots
        weights = np.full(len(body.skeleton), _TRACKING_WEIGHT)
        asked = list(setting.lineages(demand.bone for demand in self.plan.demands if demand.bone))
        weights[asked] = _TRACKING_WEIGHT * knots.keyed[knots.phases % 1 > 0][:, asked].any(0)
        if setting.floating is not None:
            weights[setting.heavy(_TRUNK)] = _TRACKING_WEIGHT
        turning = np.flatnonzero(body.free[:, 1] >= 3)
        each = np.broadcast_to(np.eye(len(body.free))[:, turning], (movement.count, len(body.free), len(turning)))
        changes = movement.linear((movement.channels[0] - self._source)[:, *body.free[turning].T], each)
        return changes.scaled((weights[body.free[:, 0]] * setting.per_channel(body))[turning])

    def _retiming(self, knots: Knots) -> Rows:
        """The cost of changing the timing. Standing takes effort too, so without it every pause would be cut short."""
        lengths = np.diff(knots.seconds)
        values = self._timing * np.log(lengths / np.diff(self.plan.source.seconds))
        jacobian = np.outer(self._timing * self.plan.setting.time_scale / lengths, (-1, 1))
        return Rows(values[:, None], jacobian[:, None], self.unknowns.time_columns)

    def _bounds(self, knots: Knots) -> Rows:
        (shortest, longest), lengths = self.plan.bounds(), np.diff(knots.seconds)
        time_scale = self.plan.setting.time_scale
        values = _DURATION_WEIGHT * np.column_stack([shortest - lengths, lengths - longest]) / time_scale
        jacobian = _DURATION_WEIGHT * np.tile([[1.0, -1.0], [-1.0, 1.0]], (len(lengths), 1, 1))
        return Rows(values, jacobian, self.unknowns.time_columns, Kind.INEQUALITY)

    def at_times(self, seconds: Floats, unknowns: Floats | None = None) -> Floats:
        """These unknowns, by default zero, with the keys moved to `seconds` (M,)."""
        moved = np.zeros(self.unknowns.shape) if unknowns is None else unknowns.reshape(self.unknowns.shape).copy()
        moved[self.unknowns.keys, 0] = (seconds - self.unknowns.knots.seconds) / self.plan.setting.time_scale
        return moved.ravel()

    def segment_costs(self, unknowns: Floats) -> Floats:
        """The cost (M - 1,) of each segment, which depends on no other's length."""
        *sampled, retiming, _ = ((rows.clipped**2).sum(1) for rows in self.rows(unknowns, False))
        return np.asarray(np.bincount(self.unknowns.segments, sum(sampled) * (self.samples.phases % 1 > 0)) + retiming)

    def solved(
        self, start: Floats, timed: Flags, steps: int, tolerance: float, advance: Callable[[bool], float]
    ) -> Steps[tuple[Floats, float]]:
        """The unknowns after at most `steps` iterations, and their cost. `advance` gives the share to yield."""
        best = start
        for iterate in gauss_newton.descend(self.rows, start, self.unknowns.free(timed, self.plan.held), tolerance):
            best, steps = (best, steps) if iterate is None else (iterate, steps - 1)
            yield advance(iterate is not None)
            if not steps:
                break
        return best, cost(self.rows(best, False))

    def figures(self, knots: Knots) -> Figures:
        """The effort and peak loads of some knots' motion."""
        return Figures.of(self.samples.movement(knots), self.samples.seconds(knots), self._supports, self.plan.setting)
