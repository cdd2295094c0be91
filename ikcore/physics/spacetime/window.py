"""The spacetime problem: a window of a clip as B-splines, with costs and constraints on their coefficients."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ...arrays import Flags, Floats, Ints, norm
from ...figure.pose import Pose
from ...optimize.rows import Kind, Rows, cost
from ...solver.result import Result
from ..dynamics import demands as demanding
from ..dynamics import flight
from ..dynamics.constraints import Limits, goal_rows, holds, interpolated, one_sided
from ..dynamics.curves import ClipCurves, joint_body
from ..dynamics.jets import Linear
from ..dynamics.movement import Movement
from ..dynamics.setting import Setting
from ..dynamics.supports import Supports
from .splines import Spline

# Weights against the effort, which is the mean square of torques in body weights times the figure's size.
_TRACKING_WEIGHT = 0.15  # for a radian from the source
_ACCELERATION_WEIGHT = 1e-3  # for a radian per time scale squared; keeps light limbs from flailing
_CONTACT_WEIGHT = 3e-3  # for a body weight at a support
_SPEED_WEIGHT = 3.0  # for a radian a knot beyond `_MAX_SPEED`
_PIN_WEIGHT = 5.0  # of a pin or a limit, relative to the equations of motion
_GOAL_WEIGHT = 0.3  # of a weighted goal, relative to the equations of motion

MAX_GOAL_PENALTY = 60.0  # the cap on the penalty weight of goals, which splines cannot meet exactly
_MAX_SPEED = 0.5  # radians from one knot to the next


class Term(Protocol):
    """An additional objective or constraint."""

    def rows(self, spacetime: "Spacetime", movement: Movement, penalty_weight: float) -> list[Rows]:
        """Its residual blocks, with those of constraints multiplied by `penalty_weight`."""
        ...


@dataclass(frozen=True)
class Window:
    """The frames from `first` to `last`, cut into `spans` cubics, and whether the ends keep their pose and speed."""

    first: int
    last: int
    spans: int
    hold_ends: bool = True


class Spacetime:
    """A trajectory optimisation problem, transcribed by direct collocation.

    The unknowns are, for each B-spline, a coefficient of every free channel and then of every contact wrench.
    The samples are the knots, where the equations of motion are collocated, and `extra_frames`.

    Args:
        setting: The problem.
        initial: The IK solution of the problem. It is the first guess, and gives the residual offsets of goals that
            conflict or have partial influence.
        window: Which frames to optimise.
        bones: Which bones may move.
        effort: From 0, stay close, to 1, least effort. None: the terms are the only objective.
        demands: Velocities, throws and catches.
        terms: Further objectives and constraints.
        extra_frames: Frames that the terms read.
        angle_bones: Bones whose angles the terms read.

    Attributes:
        frames, seconds: (T,), the samples as frame indices, and the span of time that each stands for.
        start, free: (n,), the first guess, and which unknowns may change.
        units: (K + 6 C,), the size of a channel for a coefficient of one.
    """

    def __init__(
        self,
        setting: Setting,
        initial: Result,
        window: Window,
        bones: Iterable[int],
        effort: float | None = 0.5,
        demands: Sequence[demanding.Demand] = (),
        terms: Sequence[Term] = (),
        extra_frames: Iterable[float] = (),
        angle_bones: Iterable[int] = (),
    ) -> None:
        self.setting, self.window, self.effort, self.demands, self.terms = setting, window, effort, demands, terms
        rate = setting.physics.frame_rate
        self.spline = Spline(window.spans, (window.last - window.first) / rate)
        knots = np.linspace(window.first, window.last, window.spans + 1).round(9)
        between = [*extra_frames, *_beside_pin_ends(setting, knots), *(demand.frame for demand in demands)]
        self.frames = np.union1d(knots, np.round(between, 9))
        self.at_knots = np.isin(self.frames, knots)
        self.seconds = self.seconds_between(window.first, window.last)
        self._nonzero, self._weights = self.spline.weights((self.frames - window.first) / rate)

        self.body = joint_body(setting, initial.pose, sorted(bones), set(angle_bones))
        self._initial = ClipCurves(self.body, initial.pose, rate, window.first)
        self._channels, self._placement = self._initial.jets(self.frames)
        self._source = ClipCurves(self.body, setting.source, rate, window.first, like=self._initial)
        self._source_jets = self._source.without_cuts(self.frames, setting.per_channel(self.body))
        # Forces are linear between knots, so they must be zero at a contact's last knot to be zero after it.
        margin = 0.01 * (knots[1] - knots[0])
        self.supports = Supports(setting, interpolated(initial.world, self.frames), self.frames, margin)
        self._cone = self.supports.cone() * self.at_knots[:, None, None]
        self._carried = demanding.carried(demands, self.frames, setting)
        self._limits = Limits(setting, sorted(bones), self._source.pose(self.frames), setting.problem.groups)
        self._offsets = self._goal_offsets(initial)
        self._flying = self._triples_in_flight()
        self._lay_out_unknowns()

    def _lay_out_unknowns(self) -> None:
        count, moving = self.spline.count, len(self.body.free)
        self.units = np.append(1 / self.setting.per_channel(self.body), np.ones(len(self.supports)))
        nearest = np.searchsorted(self.frames, np.linspace(self.window.first, self.window.last, count) - 1e-6)
        fitted = self.spline.fit(self._initial.free_channels)
        self.start = (np.hstack([fitted, self.supports.standing()[nearest]]) / self.units).ravel()
        free = np.ones((count, len(self.units)), bool)
        free[[0, 1, -2, -1], :moving] = not self.window.hold_ends
        self.free: Flags = free.ravel()
        self._columns = self._nonzero[:, :1] * len(self.units) + np.arange(4 * len(self.units))

    def _triples_in_flight(self) -> Ints:
        """Each three consecutive knots (G, 3), as samples, with no contact and no change of carried mass."""
        triples = np.lib.stride_tricks.sliding_window_view(np.flatnonzero(self.at_knots), 3)
        alone = (self.supports.active.sum(1) == 0) & (self.body.floating is not None)
        if alone.any():  # another root's mass, or a bone's above the floating one, is held by the world
            alone &= not self.body.masses.mass[~self.body.below[self.body.floating]].any()
        mass = self._movement(self._channels).mass
        return triples[alone[triples].all(1) & (np.ptp(mass[triples], axis=1) < 1e-9 * mass[0])]

    def _goal_offsets(self, initial: Result) -> list[Floats]:
        """Each goal's residual offset (T, r): zero, unless it is unmet or at partial influence in `initial`."""
        movement, offsets = self._movement(self._channels), []
        for goal, miss in zip(self.setting.problem.goals, initial.misses, strict=True):
            residual = goal_rows(goal, movement, self.frames, self.setting).value
            excused = interpolated((~miss.met | (goal.presence < 1)) * 1.0, self.frames) > 0
            offsets.append(np.where(one_sided(goal), residual.clip(0), residual) * excused[:, None])
        return offsets

    def seconds_between(self, first: float, last: float) -> Floats:
        """The trapezoid rule's weights (T,) over two of the samples and the knots between them."""
        used = self.at_knots | np.isin(self.frames, (first, last))
        gaps = np.diff(self.frames[used].clip(first, last)) / self.setting.physics.frame_rate
        seconds = np.zeros(len(self.frames))
        seconds[used] = (np.append(gaps, 0) + np.append(0, gaps)) / 2
        return seconds

    def _movement(self, channels: Floats) -> Movement:
        return Movement(self.body, channels, self._placement, carried=self._carried)

    def source_movement(self) -> Movement:
        """The motion before anything was changed."""
        return self._movement(self._source.jets(self.frames)[0])

    def _jets(self, unknowns: Floats) -> Floats:
        coefficients = unknowns.reshape(self.spline.count, -1) * self.units
        return np.einsum("ota,tak->otk", self._weights, coefficients[self._nonzero])

    def movement(self, unknowns: Floats, with_jacobian: bool = False) -> Movement:
        """The motion that the unknowns stand for, at the samples."""
        jets, channels, moving = self._jets(unknowns), self._channels.copy(), len(self.body.free)
        channels[:, :, *self.body.free.T] = jets[..., :moving]
        return self._movement(channels).loaded(self.supports.loads(jets[0, :, moving:]), with_jacobian)

    def pose(self, unknowns: Floats) -> Pose:
        """The whole clip, with the window replaced."""
        frames = np.arange(self.window.first, self.window.last + 1)
        coefficients = (unknowns.reshape(self.spline.count, -1) * self.units)[:, : len(self.body.free)]
        values = self.spline.curve(coefficients)((frames - frames[0]) / self.setting.physics.frame_rate, 0)
        return self._initial.spliced(self.setting.source, frames, values)

    def block(self, quantity: Linear, kind: Kind = Kind.SQUARED, hard: bool = False) -> Rows:
        """A quantity (T, r) as a residual block, with its Jacobian with respect to the unknowns."""
        by_unknowns = None if quantity.jacobian is None else self._by_unknowns(quantity.jacobian, slice(None))
        return Rows(quantity.value, by_unknowns, self._columns, kind, hard)

    def _by_unknowns(self, jacobian: Floats, samples: Ints | slice) -> Floats:
        by_unknowns = self._weights[:, samples].transpose(1, 2, 0)[:, None] @ jacobian * self.units
        return by_unknowns.reshape(*jacobian.shape[:2], 4 * len(self.units))

    def _flight_rows(self, movement: Movement, weight: float) -> Rows:
        setting, width = self.setting, len(self.units)
        scale = weight * np.repeat([setting.slide_lever, 1], 3) / (setting.weight * setting.size)
        parts = [part.scaled(scale) for part in flight.imbalance(movement, self._flying, self.spline.knots[1])]
        first = self._columns[self._flying[:, 0], :1]
        by_unknowns = np.zeros((len(first), 6, 6 * width)) if movement.with_jacobian else None
        for part, samples in zip(parts, self._flying.T, strict=True):
            if by_unknowns is not None and part.jacobian is not None:
                groups, places = np.arange(len(first))[:, None], self._columns[samples] - first
                by_unknowns[groups, :, places] += self._by_unknowns(part.jacobian, samples).swapaxes(1, 2)
        columns = first + np.arange(5 * width)  # the sixth function is zero at all three knots
        return Rows(parts[0].value, None if by_unknowns is None else by_unknowns[..., : 5 * width], columns, hard=True)

    @cached_property
    def penalty_scale(self) -> float:
        """The factor on the penalty weight that lets constraints hold against typed objectives, which have units."""
        typed = [rows for term in self.terms for rows in term.rows(self, self.movement(self.start), 0.0)]
        return max(1.0, abs(cost(typed))) ** 0.5

    def rows(self, unknowns: Floats, with_jacobian: bool, penalty_weight: float) -> list[Rows]:
        """All residual blocks of the cost, with the constraints as penalties of this weight."""
        return list(self.lazy_rows(unknowns, with_jacobian, penalty_weight))

    def lazy_rows(self, unknowns: Floats, with_jacobian: bool, penalty_weight: float) -> Iterator[Rows]:
        """As `rows`, computing each block when it is asked for, so that a caller can pause between them."""
        return (rows for rows in self._blocks(unknowns, with_jacobian, penalty_weight) if rows.values.size)

    def _blocks(self, unknowns: Floats, with_jacobian: bool, penalty_weight: float) -> Iterator[Rows]:
        movement = self.movement(unknowns, with_jacobian)
        share = np.sqrt(self.seconds / self.spline.duration)[:, None]
        torques = movement.torques()
        yield from (self.block(part.scaled(share)) for part in self._costs(movement, torques))
        if self.effort is not None:
            yield self.block(self._speed_excess(movement).scaled(share), Kind.INEQUALITY)
        penalty = penalty_weight / self.spline.spans**0.5
        for kind, part in self._constraints(movement, torques):
            yield self.block(part.scaled(penalty), kind, hard=True)
        if len(self._flying):
            yield self._flight_rows(movement, penalty)
        if self.demands:
            misses = demanding.misses(self.demands, movement, self.frames, self.setting)
            yield self.block(misses.scaled(penalty_weight), hard=True)
        # Splines cannot meet goals exactly, and a high weight would distort them. The final IK solve meets the pins.
        capped = min(penalty_weight, MAX_GOAL_PENALTY * self.penalty_scale) / self.spline.spans**0.5
        yield from self._goal_rows(movement, capped)
        yield self.block(self.supports.penetration(movement).scaled(capped * _PIN_WEIGHT), Kind.INEQUALITY)
        yield self.block(self._quaternion_lengths(movement).scaled(capped))
        yield from (rows for term in self.terms for rows in term.rows(self, movement, penalty_weight))

    def _channel_rows(self, movement: Movement, order: int, factors: Floats) -> Linear:
        """`factors` (..., r, K + 6 C) times the channels' derivative of this order."""
        assert movement.loads is not None
        channels = np.hstack([movement.channels[order][:, *self.body.free.T], movement.loads.amounts])
        value = (factors @ channels[..., None])[..., 0]
        if not movement.with_jacobian:
            return Linear(value)
        jacobian = np.zeros((*value.shape, 3, len(self.units)))
        jacobian[:, :, order] = factors
        return Linear(value, jacobian)

    def _costs(self, movement: Movement, torques: Linear) -> list[Linear]:
        moving, each = len(self.body.free), np.diag(1 / self.units)
        effort, regularisation = (1.0, 1e-2) if self.effort is None else (self.effort, 1.0)
        change, acceleration = (self._channel_rows(movement, order, each[:moving]) for order in (0, 2))
        source = self._source_jets / self.units[:moving]
        tracking = regularisation * _TRACKING_WEIGHT * max(1 - effort, 1e-2)
        smoothing = regularisation * _ACCELERATION_WEIGHT * self.setting.time_scale**2
        costs = [
            change.scaled(tracking, -tracking * source[0]),
            acceleration.scaled(smoothing, -smoothing * (1 - effort) * source[2]),
            self._channel_rows(movement, 0, _CONTACT_WEIGHT * each[moving:]),
        ]
        if self.effort:
            costs.append(torques.scaled(effort * self.setting.per_torque(self.body))[~self.body.unactuated])
        return costs

    def _speed_excess(self, movement: Movement) -> Linear:
        """The excess over a soft speed limit, without which a light limb could flick between two knots."""
        per_knot = self.spline.knots[1] / self.units[: len(self.body.free)]
        turns = self._channel_rows(movement, 1, np.eye(len(per_knot), len(self.units)) * per_knot[:, None])
        allowed = np.maximum(_MAX_SPEED, np.abs(self._source_jets[1] * per_knot))
        return turns.scaled(_SPEED_WEIGHT * np.sign(turns.value), -_SPEED_WEIGHT * allowed)

    def _constraints(self, movement: Movement, torques: Linear) -> list[tuple[Kind, Linear]]:
        body, per_torque = self.body, self.setting.per_torque(self.body)
        cone = np.pad(self._cone, ((0, 0), (0, 0), (len(body.free), 0)))
        parts = [
            (Kind.SQUARED, torques.scaled(per_torque * self.grounded[:, None])[body.unactuated]),
            (Kind.INEQUALITY, self._channel_rows(movement, 0, cone)),
            (Kind.INEQUALITY, self._limits.rows(movement).scaled(_PIN_WEIGHT)),
        ]
        most = self.torque_limits()
        limited = np.isfinite(most)
        weights = _PIN_WEIGHT * per_torque[limited] * self.at_knots[:, None]
        parts += [(Kind.INEQUALITY, torques[limited].scaled(sign, -most[limited]).scaled(weights)) for sign in (1, -1)]
        return parts

    @cached_property
    def grounded(self) -> Flags:
        """The knots (T,) at which the floating base's residual force is constrained, rather than its momentum."""
        return self.at_knots & ~np.isin(np.arange(len(self.frames)), self._flying[:, 1])

    def free_force(self, movement: Movement) -> float:
        """The peak residual force on the floating base, in body weights. A torque is divided by its lever."""
        setting, body = self.setting, self.body
        pushes = (movement.torques().value * setting.levers(body))[self.grounded][:, body.unactuated]
        flying = self._flight_rows(movement, 1.0).values if len(self._flying) else np.zeros((0, 6))
        largest = max(norm(pushes).max(initial=0) / (setting.weight * setting.size), norm(flying).max(initial=0))
        return float(largest * setting.size / setting.slide_lever)

    def torque_limits(self) -> Floats:
        """Each drive's torque limit (J,), or infinity."""
        limits, names = self.setting.physics.torque_limits, self.setting.skeleton.names
        most = np.array([limits.get(names[bone], np.inf) if axis >= 3 else np.inf for bone, axis in self.body.drives])
        return np.where(self.body.unactuated, np.inf, most)

    def _quaternion_lengths(self, movement: Movement) -> Linear:
        """The residual |q| - 1. Without it a quaternion could change its norm to lower the other costs."""
        bones, places = self.body.free.T
        turning = np.unique(bones[(self.body.modes[bones] == "QUATERNION") & (places >= 3)])
        lengths = norm(movement.channels[0][:, turning, 3:7])
        own = (bones[:, None] == turning) & (places >= 3)[:, None]
        jacobian = movement.channels[0][:, bones, places, None] * own / lengths[:, None]
        return movement.linear(lengths - 1, jacobian).scaled(0.01)

    def _goal_rows(self, movement: Movement, weight: float) -> list[Rows]:
        """The goals' blocks. Goals that are never active together, such as one foot's contacts, share rows."""
        groups: list[tuple[Kind, Flags, Linear]] = []
        for goal, offset in zip(self.setting.problem.goals, self._offsets, strict=True):
            presence = interpolated(goal.presence, self.frames)
            present = interpolated((goal.presence > 0) * 1.0, self.frames) > 1 - 1e-9
            at_full_influence = _PIN_WEIGHT if goal.pin else _GOAL_WEIGHT * goal.weights.max() ** 0.5
            penalty = np.where(presence == 1, at_full_influence, _GOAL_WEIGHT * presence**2)
            rows = goal_rows(goal, movement, self.frames, self.setting).scaled(1, -offset)
            rows = rows.scaled(weight * (penalty * present)[:, None])
            for kind, chosen in ((Kind.SQUARED, ~one_sided(goal)), (Kind.INEQUALITY, one_sided(goal))):
                _pack_rows(groups, kind, present, rows[chosen])
        return [self.block(rows, kind) for kind, _, rows in groups]


def _beside_pin_ends(setting: Setting, knots: Floats) -> list[float]:
    """The middles of each pin's first and last span.

    Without samples there, a foot could oscillate through the ground between two knots.
    """
    middles, found = (knots[1:] + knots[:-1]) / 2, []
    for pin in (goal for goal in setting.problem.goals if goal.pin):
        on = holds(pin, knots)
        spans = np.pad(on[1:] & on[:-1], 1, "edge")
        found += middles[spans[1:-1] & ~(spans[:-2] & spans[2:])].tolist()
    return found


def _pack_rows(groups: list[tuple[Kind, Flags, Linear]], kind: Kind, present: Flags, rows: Linear) -> None:
    for index, (its_kind, taken, its_rows) in enumerate(groups):
        if its_kind is kind and its_rows.value.shape == rows.value.shape and not (taken & present).any():
            groups[index] = (kind, taken | present, its_rows + rows)
            return
    groups.append((kind, present, rows))
