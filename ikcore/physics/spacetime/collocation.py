"""Direct collocation: a window of a clip as B-splines, and the motion that their coefficients stand for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Flags, Floats, Ints
from ...figure.pose import Pose
from ...optimize.rows import Kind, Rows
from ...solver.result import Result
from ..dynamics import demands as demanding
from ..dynamics.constraints import holds, interpolated
from ..dynamics.curves import ClipCurves, joint_body
from ..dynamics.jets import Linear
from ..dynamics.movement import Movement
from ..dynamics.setting import Setting
from ..dynamics.supports import Supports
from .splines import Spline

KNOTS_A_SECOND = 30


@dataclass(frozen=True)
class Window:
    """The frames from `first` to `last`, cut into `spans` cubics, and whether the ends keep their pose and speed."""

    first: int
    last: int
    spans: int
    hold_ends: bool = True


class Collocation:
    """The unknowns of a trajectory optimisation, and its samples in time. `Spacetime` describes the arguments.

    The unknowns are, for each B-spline, a coefficient of every free channel and then of every contact wrench.
    The samples are the knots, where the equations of motion are collocated, and `extra_frames`.

    Attributes:
        frames, seconds: (T,), the samples as frame indices, and the span of time that each stands for.
        start, free: (n,), the first guess, and which unknowns may change.
        units: (K + 6 C,), the size of a channel for a coefficient of one.
        columns: (T, 4 (K + 6 C)), the unknowns that each sample reads.
        source: The curves of the source.
        source_jets: (3, T, K), of the source's free channels.
        flying: (G, 3), each three consecutive knots, as samples, with no contact and no change of carried mass.
    """

    def __init__(
        self,
        setting: Setting,
        initial: Result,
        window: Window,
        bones: Iterable[int],
        demands: Sequence[demanding.Demand],
        extra_frames: Iterable[float],
        angle_bones: Iterable[int],
    ) -> None:
        self.setting, self.window = setting, window
        rate = setting.physics.frame_rate
        self.spline = Spline(window.spans, (window.last - window.first) / rate)
        knots = np.linspace(window.first, window.last, window.spans + 1).round(9)
        between = [*extra_frames, *_beside_goal_ends(setting, knots), *(demand.frame for demand in demands)]
        self.frames = np.union1d(knots, np.round(between, 9))
        self.at_knots = np.isin(self.frames, knots)
        self.seconds = self.seconds_between(window.first, window.last)
        self._nonzero, self._weights = self.spline.weights((self.frames - window.first) / rate)

        self.body = joint_body(setting, initial.pose, sorted(bones), set(angle_bones))
        blur = max(min(round(knots[1] - knots[0]), round(rate / KNOTS_A_SECOND)), 1)
        self._initial = ClipCurves(self.body, initial.pose, rate, window.first, blur=blur)
        self._channels, self._placement = self._initial.jets(self.frames)
        self.source = ClipCurves(self.body, setting.source, rate, window.first, self._initial, blur)
        self.source_jets = self.source.without_cuts(self.frames, setting.per_channel(self.body))
        # Forces are linear between knots, so they must be zero at a contact's last knot to be zero after it.
        margin = 0.01 * (knots[1] - knots[0])
        self.supports = Supports(setting, interpolated(initial.world, self.frames), self.frames, margin)
        self._carried = demanding.carried(demands, self.frames, setting)
        self.flying = self._triples_in_flight()
        self._last: tuple[Floats, Movement] | None = None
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
        self.columns = self._nonzero[:, :1] * len(self.units) + np.arange(4 * len(self.units))

    def _triples_in_flight(self) -> Ints:
        triples = np.lib.stride_tricks.sliding_window_view(np.flatnonzero(self.at_knots), 3)
        alone = (self.supports.active.sum(1) == 0) & (self.body.floating is not None)
        if alone.any():  # another root's mass, or a bone's above the floating one, is held by the world
            alone &= not self.body.masses.mass[~self.body.below[self.body.floating]].any()
        mass = self._movement(self._channels).mass
        return triples[alone[triples].all(1) & (np.ptp(mass[triples], axis=1) < 1e-9 * mass[0])]

    def seconds_between(self, first: float, last: float) -> Floats:
        """The trapezoid rule's weights (T,) over two of the samples and the knots between them."""
        used = self.at_knots | np.isin(self.frames, (first, last))
        gaps = np.diff(self.frames[used].clip(first, last)) / self.setting.physics.frame_rate
        seconds = np.zeros(len(self.frames))
        seconds[used] = (np.append(gaps, 0) + np.append(0, gaps)) / 2
        return seconds

    def _movement(self, channels: Floats) -> Movement:
        return Movement(self.body, channels, self._placement, carried=self._carried)

    def initial_movement(self) -> Movement:
        """The first guess, before B-splines are fitted to it."""
        return self._movement(self._channels)

    def source_movement(self) -> Movement:
        """The motion before anything was changed."""
        return self._movement(self.source.jets(self.frames)[0])

    def reference_movement(self) -> Movement:
        """The motion to stay near to: the source, with its cuts blended."""
        channels = self.source.jets(self.frames)[0]
        channels[:, :, *self.body.free.T] = self.source_jets
        return self._movement(channels)

    def _jets(self, unknowns: Floats) -> Floats:
        coefficients = unknowns.reshape(self.spline.count, -1) * self.units
        return np.einsum("ota,tak->otk", self._weights, coefficients[self._nonzero])

    def movement(self, unknowns: Floats, with_jacobian: bool = False) -> Movement:
        """The motion that the unknowns stand for, at the samples."""
        if self._last is not None and np.array_equal(self._last[0], unknowns):  # a trial step that was accepted
            return self._last[1].loaded(self._last[1].loads, with_jacobian)
        jets, channels, moving = self._jets(unknowns), self._channels.copy(), len(self.body.free)
        channels[:, :, *self.body.free.T] = jets[..., :moving]
        movement = self._movement(channels).loaded(self.supports.loads(jets[0, :, moving:]), with_jacobian)
        self._last = unknowns.copy(), movement
        return movement

    def pose(self, unknowns: Floats) -> Pose:
        """The whole clip, with the window replaced."""
        frames = np.arange(self.window.first, self.window.last + 1)
        coefficients = (unknowns.reshape(self.spline.count, -1) * self.units)[:, : len(self.body.free)]
        values = self.spline.curve(coefficients)((frames - frames[0]) / self.setting.physics.frame_rate, 0)
        return self._initial.spliced(self.setting.source, frames, values)

    def block(self, quantity: Linear, kind: Kind = Kind.SQUARED, hard: bool = False) -> Rows:
        """A quantity (T, r) as a residual block, with its Jacobian with respect to the unknowns."""
        by_unknowns = None if quantity.jacobian is None else self.by_unknowns(quantity.jacobian, slice(None))
        return Rows(quantity.value, by_unknowns, self.columns, kind, hard)

    def by_unknowns(self, jacobian: Floats, samples: Ints | slice) -> Floats:
        """The chain rule from a Jacobian (G, r, 3, K + 6 C) at some samples to their `columns`."""
        by_unknowns = self._weights[:, samples].transpose(1, 2, 0)[:, None] @ jacobian * self.units
        return by_unknowns.reshape(*jacobian.shape[:2], 4 * len(self.units))

    def channels(self, movement: Movement, order: int) -> Floats:
        """A derivative (T, K + 6 C) of the free channels, followed by the contacts' amounts themselves."""
        assert movement.loads is not None
        return np.hstack([movement.channels[order][:, *self.body.free.T], movement.loads.amounts])

    def narrow_block(
        self, values: Floats, order: int, slopes: Floats | None, channels: Ints, kind: Kind, hard: bool = False
    ) -> Rows:
        """Residuals (T, r) that each read a few channels (r, m) at one order, with `slopes` (T, r, m) by those.

        This is `block` without its zeros, which would otherwise be most of the work.
        """
        if slopes is None:
            return Rows(values.reshape(-1, 1), None, None, kind, hard)
        jacobian = self._weights[order][:, None, :, None] * (slopes * self.units[channels])[:, :, None]
        columns = self._nonzero[:, None, :, None] * len(self.units) + channels[:, None]
        width = 4 * channels.shape[1]
        return Rows(values.reshape(-1, 1), jacobian.reshape(-1, 1, width), columns.reshape(-1, width), kind, hard)

    def each_channel(
        self, movement: Movement, order: int, factors: Floats, targets: Floats | float, kind: Kind = Kind.SQUARED
    ) -> Rows:
        """`factors` (T, n) times each of the first n channels' derivative less `targets`, in the unknowns' units."""
        count = factors.shape[1]
        slopes = factors / self.units[:count]
        values = slopes * (self.channels(movement, order)[:, :count] - targets)
        wanted = slopes[..., None] if movement.with_jacobian else None
        return self.narrow_block(values, order, wanted, np.arange(count)[:, None], kind)

    def sparse_block(self, quantity: Linear, kind: Kind, hard: bool, weight: float) -> Rows:
        """`block` for `weight` times a quantity (T, r) that reads no rates, and few channels in each row."""
        if quantity.jacobian is None:
            return Rows(weight * quantity.value.reshape(-1, 1), None, None, kind, hard)
        slopes = quantity.jacobian[:, :, 0]
        used = slopes.any(0)
        channels = np.argsort(~used, 1, kind="stable")[:, : used.sum(1).max(initial=1)]
        return self.narrow_block(
            weight * quantity.value, 0, weight * np.take_along_axis(slopes, channels[None], 2), channels, kind, hard
        )

    @cached_property
    def grounded(self) -> Flags:
        """The knots (T,) at which the floating base's residual force is constrained, rather than its momentum."""
        return self.at_knots & ~np.isin(np.arange(len(self.frames)), self.flying[:, 1])

    def torque_limits(self) -> Floats:
        """Each drive's torque limit (J,), or infinity."""
        limits, names = self.setting.physics.torque_limits, self.setting.skeleton.names
        most = np.array([limits.get(names[bone], np.inf) if axis >= 3 else np.inf for bone, axis in self.body.drives])
        return np.where(self.body.unactuated, np.inf, most)


@dataclass(frozen=True, eq=False)
class Iterate:
    """The state that the terms of a spacetime problem read: a motion, and the penalty weight of its constraints."""

    collocation: Collocation
    movement: Movement
    penalty_weight: float

    @property
    def penalty(self) -> float:
        """The penalty weight of a constraint that holds at every knot."""
        return float(self.penalty_weight / self.collocation.spline.spans**0.5)


def _beside_goal_ends(setting: Setting, knots: Floats) -> list[float]:
    """The middles of each goal's first and last span.

    Without samples there, a foot could oscillate through the ground between two knots.
    """
    middles, found = (knots[1:] + knots[:-1]) / 2, []
    for goal in setting.problem.goals:
        on = holds(goal, knots)
        spans = np.pad(on[1:] & on[:-1], 1, "edge")
        found += middles[spans[1:-1] & ~(spans[:-2] & spans[2:])].tolist()
    return found
