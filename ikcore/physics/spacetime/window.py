"""A window of a clip as B-splines, and everything that is asked of it as rows over their coefficients."""

from collections.abc import Iterable, Sequence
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
_CLOSE = 0.15  # for a radian from the source
_CALM = 1e-3  # for a radian per beat squared; keeps light limbs from flailing to spare the heavy ones
_FORCE = 3e-3  # for a body weight at a support
_HASTE = 3.0  # for a radian a knot beyond `_FASTEST`
_FIRM = 5.0  # of a pin or a limit, beside the laws of motion
_GOAL = 0.3  # of a weighted goal, beside the laws of motion

STIFFEST_GOAL = 60.0
_FASTEST = 0.5  # radians from one knot to the next


class Term(Protocol):
    """More to ask of a motion."""

    def rows(self, spacetime: "Spacetime", movement: Movement, stiffness: float) -> list[Rows]:
        """Its rows, with the constraints among them times `stiffness`."""
        ...


@dataclass(frozen=True)
class Window:
    """The frames from `first` to `last`, cut into `spans` cubics, and whether the ends keep their pose and speed."""

    first: int
    last: int
    spans: int
    hold_ends: bool = True


class Spacetime:
    """The unknowns are, for each B-spline, a coefficient of every free channel and then of every support's amounts.

    Everything is asked at the knots, where there are as many equations of motion as the curves can meet, and at
    the frames in `marks`.

    Args:
        setting: The problem.
        guide: The problem solved for its goals alone. It is the first guess, and settles what conflicting or
            fading goals can have.
        window: Which frames to optimise.
        bones: Which bones may move.
        effort: From 0, stay close, to 1, least effort. None: the terms are the only objective.
        demands: Velocities, throws and catches.
        terms: Further objectives and constraints.
        marks: Frames that the terms read.
        angled: Bones whose angles the terms read.

    Attributes:
        frames, seconds: (T,), the moments as rows of the problem, and the span of time that each stands for.
        start, free: (n,), the first guess, and which unknowns may change.
        units: (K + 6 C,), the size of a channel for a coefficient of one.
    """

    def __init__(
        self,
        setting: Setting,
        guide: Result,
        window: Window,
        bones: Iterable[int],
        effort: float | None = 0.5,
        demands: Sequence[demanding.Demand] = (),
        terms: Sequence[Term] = (),
        marks: Iterable[float] = (),
        angled: Iterable[int] = (),
    ) -> None:
        self.setting, self.window, self.effort, self.demands, self.terms = setting, window, effort, demands, terms
        rate = setting.physics.frame_rate
        self.spline = Spline(window.spans, (window.last - window.first) / rate)
        knots = np.linspace(window.first, window.last, window.spans + 1).round(9)
        self.frames = np.union1d(
            knots, np.round([*marks, *_beside_pin_ends(setting, knots), *(demand.frame for demand in demands)], 9)
        )
        self.at_knots = np.isin(self.frames, knots)
        self.seconds = self.seconds_between(window.first, window.last)
        self._alive, self._weights = self.spline.weights((self.frames - window.first) / rate)

        self.body = joint_body(setting, guide.pose, sorted(bones), set(angled))
        self._guide = ClipCurves(self.body, guide.pose, rate, window.first)
        self._channels, self._placement = self._guide.jets(self.frames)
        self._source = ClipCurves(self.body, setting.source, rate, window.first, like=self._guide)
        self._source_jets = self._source.without_cuts(self.frames, setting.per_channel(self.body))
        # Forces run straight from knot to knot, so they must be zero at a contact's last knot to be zero after it.
        self.supports = Supports(
            setting, interpolated(guide.world, self.frames), self.frames, 0.01 * (knots[1] - knots[0])
        )
        self._cone = self.supports.cone() * self.at_knots[:, None, None]
        self._carried = demanding.carried(demands, self.frames, setting)
        self._limits = Limits(setting, sorted(bones), self._source.pose(self.frames), setting.problem.groups)
        self._marks = self._goal_marks(guide)
        self._flying = self._triples_in_flight()
        self._lay_out_unknowns()

    def _lay_out_unknowns(self) -> None:
        count, moving = self.spline.count, len(self.body.free)
        self.units = np.append(1 / self.setting.per_channel(self.body), np.ones(len(self.supports)))
        nearest = np.searchsorted(self.frames, np.linspace(self.window.first, self.window.last, count) - 1e-6)
        fitted = self.spline.fit(self._guide.free_channels)
        self.start = (np.hstack([fitted, self.supports.standing()[nearest]]) / self.units).ravel()
        free = np.ones((count, len(self.units)), bool)
        free[[0, 1, -2, -1], :moving] = not self.window.hold_ends
        self.free: Flags = free.ravel()
        self._columns = self._alive[:, :1] * len(self.units) + np.arange(4 * len(self.units))

    def _triples_in_flight(self) -> Ints:
        """Each three knots in a row (G, 3), as moments, at which nothing supports the figure or leaves its hands."""
        triples = np.lib.stride_tricks.sliding_window_view(np.flatnonzero(self.at_knots), 3)
        alone = (self.supports.active.sum(1) == 0) & (self.body.floating is not None)
        if alone.any():  # another root's mass, or a bone's above the floating one, is held by the world
            alone &= not self.body.masses.mass[~self.body.below[self.body.floating]].any()
        mass = self._movement(self._channels).mass
        return triples[alone[triples].all(1) & (np.ptp(mass[triples], axis=1) < 1e-9 * mass[0])]

    def _goal_marks(self, guide: Result) -> list[Floats]:
        """The residual (T, r) that each goal is to have: zero, unless the guide could not or should not meet it."""
        movement, marks = self._movement(self._channels), []
        for goal, miss in zip(self.setting.problem.goals, guide.misses, strict=True):
            residual = goal_rows(goal, movement, self.frames, self.setting).value
            excused = interpolated((~miss.met | (goal.presence < 1)) * 1.0, self.frames) > 0
            marks.append(np.where(one_sided(goal), residual.clip(0), residual) * excused[:, None])
        return marks

    def seconds_between(self, first: float, last: float) -> Floats:
        """The trapezoid rule's weights (T,) over two of the moments and the knots between them."""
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
        return np.einsum("ota,tak->otk", self._weights, coefficients[self._alive])

    def movement(self, unknowns: Floats, slopes: bool = False) -> Movement:
        """The motion that the unknowns stand for, at the moments."""
        jets, channels, moving = self._jets(unknowns), self._channels.copy(), len(self.body.free)
        channels[:, :, *self.body.free.T] = jets[..., :moving]
        return self._movement(channels).loaded(self.supports.loads(jets[0, :, moving:]), slopes)

    def pose(self, unknowns: Floats) -> Pose:
        """The whole clip, with the window replaced."""
        frames = np.arange(self.window.first, self.window.last + 1)
        coefficients = (unknowns.reshape(self.spline.count, -1) * self.units)[:, : len(self.body.free)]
        values = self.spline.curve(coefficients)((frames - frames[0]) / self.setting.physics.frame_rate)
        return self._guide.spliced(self.setting.source, frames, values)

    def block(self, quantity: Linear, kind: Kind = Kind.SQUARED, hard: bool = False) -> Rows:
        """A quantity (T, r) as rows over the unknowns."""
        slopes = None if quantity.slope is None else self._by_unknowns(quantity.slope, slice(None))
        return Rows(quantity.value, slopes, self._columns, kind, hard)

    def _by_unknowns(self, slope: Floats, moments: Ints | slice) -> Floats:
        slopes = self._weights[:, moments].transpose(1, 2, 0)[:, None] @ slope * self.units
        return slopes.reshape(*slope.shape[:2], 4 * len(self.units))

    def _flight_rows(self, movement: Movement, weight: float) -> Rows:
        setting, width = self.setting, len(self.units)
        scale = weight * np.repeat([setting.slide_lever, 1], 3) / (setting.weight * setting.size)
        parts = [part.scaled(scale) for part in flight.imbalance(movement, self._flying, self.spline.knots[1])]
        first = self._columns[self._flying[:, 0], :1]
        slopes = np.zeros((len(first), 6, 6 * width)) if movement.slopes else None
        for part, moments in zip(parts, self._flying.T, strict=True):
            if slopes is not None and part.slope is not None:
                groups, places = np.arange(len(first))[:, None], self._columns[moments] - first
                slopes[groups, :, places] += self._by_unknowns(part.slope, moments).swapaxes(1, 2)
        columns = first + np.arange(5 * width)  # the sixth function is zero at all three knots
        return Rows(parts[0].value, None if slopes is None else slopes[..., : 5 * width], columns, hard=True)

    @cached_property
    def yardstick(self) -> float:
        """How many times stiffer constraints must be to hold against typed objectives, which have units."""
        typed = [rows for term in self.terms for rows in term.rows(self, self.movement(self.start), 0.0)]
        return max(1.0, abs(cost(typed))) ** 0.5

    def rows(self, unknowns: Floats, slopes: bool, stiffness: float) -> list[Rows]:
        """The whole cost, with each constraint as a penalty of this stiffness."""
        movement = self.movement(unknowns, slopes)
        share = np.sqrt(self.seconds / self.spline.duration)[:, None]
        torques = movement.torques()
        blocks = [self.block(part.scaled(share)) for part in self._costs(movement, torques)]
        if self.effort is not None:
            blocks.append(self.block(self._haste(movement).scaled(share), Kind.EXCESS))
        firm = stiffness / self.spline.spans**0.5
        blocks += [
            self.block(part.scaled(firm), kind, hard=True) for kind, part in self._constraints(movement, torques)
        ]
        if len(self._flying):
            blocks.append(self._flight_rows(movement, firm))
        if self.demands:
            misses = demanding.misses(self.demands, movement, self.frames, self.setting)
            blocks.append(self.block(misses.scaled(stiffness), hard=True))
        # These cannot all be met by smooth curves, which would be contorted for their sake. The last solve meets pins.
        capped = min(stiffness, STIFFEST_GOAL * self.yardstick) / self.spline.spans**0.5
        blocks += self._goal_rows(movement, capped)
        blocks.append(self.block(self.supports.sinking(movement).scaled(capped * _FIRM), Kind.EXCESS))
        blocks.append(self.block(self._quaternion_lengths(movement).scaled(capped)))
        blocks += [rows for term in self.terms for rows in term.rows(self, movement, stiffness)]
        return [rows for rows in blocks if rows.values.size]

    def _channel_rows(self, movement: Movement, order: int, factors: Floats) -> Linear:
        """`factors` (..., r, K + 6 C) times the channels' derivative of this order."""
        assert movement.loads is not None
        channels = np.hstack([movement.channels[order][:, *self.body.free.T], movement.loads.amounts])
        value = (factors @ channels[..., None])[..., 0]
        if not movement.slopes:
            return Linear(value)
        slope = np.zeros((*value.shape, 3, len(self.units)))
        slope[:, :, order] = factors
        return Linear(value, slope)

    def _costs(self, movement: Movement, torques: Linear) -> list[Linear]:
        moving, each = len(self.body.free), np.diag(1 / self.units)
        effort, faint = (1.0, 1e-2) if self.effort is None else (self.effort, 1.0)
        change, jerkiness = (self._channel_rows(movement, order, each[:moving]) for order in (0, 2))
        source = self._source_jets / self.units[:moving]
        close, calm = faint * _CLOSE * max(1 - effort, 1e-2), faint * _CALM * self.setting.beat**2
        costs = [
            change.scaled(close, -close * source[0]),
            jerkiness.scaled(calm, -calm * (1 - effort) * source[2]),
            self._channel_rows(movement, 0, _FORCE * each[moving:]),
        ]
        if self.effort:
            costs.append(torques.scaled(effort * self.setting.per_torque(self.body))[~self.body.unpowered])
        return costs

    def _haste(self, movement: Movement) -> Linear:
        """A light limb could flick between two knots, where neither the cost nor the viewer would see it."""
        per_knot = self.spline.knots[1] / self.units[: len(self.body.free)]
        turns = self._channel_rows(movement, 1, np.eye(len(per_knot), len(self.units)) * per_knot[:, None])
        allowed = np.maximum(_FASTEST, np.abs(self._source_jets[1] * per_knot))
        return turns.scaled(_HASTE * np.sign(turns.value), -_HASTE * allowed)

    def _constraints(self, movement: Movement, torques: Linear) -> list[tuple[Kind, Linear]]:
        body, per_torque = self.body, self.setting.per_torque(self.body)
        cone = np.pad(self._cone, ((0, 0), (0, 0), (len(body.free), 0)))
        parts = [
            (Kind.SQUARED, torques.scaled(per_torque * self.grounded[:, None])[body.unpowered]),
            (Kind.EXCESS, self._channel_rows(movement, 0, cone)),
            (Kind.EXCESS, self._limits.rows(movement).scaled(_FIRM)),
        ]
        most = self.torque_limits()
        limited = np.isfinite(most)
        weights = _FIRM * per_torque[limited] * self.at_knots[:, None]
        parts += [(Kind.EXCESS, torques[limited].scaled(sign, -most[limited]).scaled(weights)) for sign in (1, -1)]
        return parts

    @cached_property
    def grounded(self) -> Flags:
        """The knots (T,) at which the laws of motion are asked of the forces, and not of the flight."""
        return self.at_knots & ~np.isin(np.arange(len(self.frames)), self._flying[:, 1])

    def free_force(self, movement: Movement) -> float:
        """The largest push from nowhere that the motion needs, in body weights; a twist counts by its lever."""
        setting, body = self.setting, self.body
        pushes = (movement.torques().value * setting.levers(body))[self.grounded][:, body.unpowered]
        flying = self._flight_rows(movement, 1.0).values if len(self._flying) else np.zeros((0, 6))
        largest = max(norm(pushes).max(initial=0) / (setting.weight * setting.size), norm(flying).max(initial=0))
        return float(largest * setting.size / setting.slide_lever)

    def torque_limits(self) -> Floats:
        """The most (J,) that each drive can give."""
        limits, names = self.setting.physics.torque_limits, self.setting.skeleton.names
        most = np.array([limits.get(names[bone], np.inf) if axis >= 3 else np.inf for bone, axis in self.body.drives])
        return np.where(self.body.unpowered, np.inf, most)

    def _quaternion_lengths(self, movement: Movement) -> Linear:
        """A quaternion's length turns nothing, so it is held at one lest it be used to cheat the other costs."""
        bones, places = self.body.free.T
        turning = np.unique(bones[(self.body.modes[bones] == "QUATERNION") & (places >= 3)])
        lengths = norm(movement.channels[0][:, turning, 3:7])
        own = (bones[:, None] == turning) & (places >= 3)[:, None]
        slope = movement.channels[0][:, bones, places, None] * own / lengths[:, None]
        return movement.linear(lengths - 1, slope).scaled(0.01)

    def _goal_rows(self, movement: Movement, weight: float) -> list[Rows]:
        """Goals that take turns, as the contacts of one foot do, share rows, so that there are few."""
        lanes: list[tuple[Kind, Flags, Linear]] = []
        for goal, mark in zip(self.setting.problem.goals, self._marks, strict=True):
            presence = interpolated(goal.presence, self.frames)
            present = interpolated((goal.presence > 0) * 1.0, self.frames) > 1 - 1e-9
            firmness = np.where(presence == 1, _FIRM if goal.pin else _GOAL * goal.weight**0.5, _GOAL * presence**2)
            rows = goal_rows(goal, movement, self.frames, self.setting).scaled(1, -mark)
            rows = rows.scaled(weight * (firmness * present)[:, None])
            for kind, chosen in ((Kind.SQUARED, ~one_sided(goal)), (Kind.EXCESS, one_sided(goal))):
                _share_lane(lanes, kind, present, rows[chosen])
        return [self.block(rows, kind) for kind, _, rows in lanes]


def _beside_pin_ends(setting: Setting, knots: Floats) -> list[float]:
    """The middles of each pin's first and last span.

    Unwatched there, a foot would ripple through the ground and be pushed along by it for nothing.
    """
    middles, found = (knots[1:] + knots[:-1]) / 2, []
    for pin in (goal for goal in setting.problem.goals if goal.pin):
        on = holds(pin, knots)
        spans = np.pad(on[1:] & on[:-1], 1, "edge")
        found += middles[spans[1:-1] & ~(spans[:-2] & spans[2:])].tolist()
    return found


def _share_lane(lanes: list[tuple[Kind, Flags, Linear]], kind: Kind, present: Flags, rows: Linear) -> None:
    for index, (its_kind, taken, its_rows) in enumerate(lanes):
        if its_kind is kind and its_rows.value.shape == rows.value.shape and not (taken & present).any():
            lanes[index] = (kind, taken | present, its_rows + rows)
            return
    lanes.append((kind, present, rows))
