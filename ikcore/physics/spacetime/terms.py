"""The costs and constraints of a spacetime problem, each a `Term` of an `Iterate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Flags, Floats, norm
from ...optimize.rows import Kind, Rows
from ...optimize.term import Priority
from ...solver.result import Result
from ..dynamics import demands as demanding
from ..dynamics import flight
from ..dynamics.constraints import Limits, goal_rows, interpolated, one_sided
from ..dynamics.jets import Linear
from .collocation import Collocation, Iterate

# Weights against the effort, which is the mean square of torques in body weights times the figure's size.
_TRACKING_WEIGHT = 0.15  # for a radian from the source
_ACCELERATION_WEIGHT = 1e-3  # for a radian per time scale squared; keeps light limbs from flailing
_CONTACT_WEIGHT = 3e-3  # for a body weight at a support
_SPEED_WEIGHT = 3.0  # for a radian a knot beyond `_MAX_SPEED`
_PIN_WEIGHT = 5.0  # of a pin or a limit, relative to the equations of motion
_GOAL_WEIGHT = 0.3  # of a weighted goal, relative to the equations of motion

MAX_GOAL_PENALTY = 60.0  # the cap on the penalty weight of goals, which splines cannot meet exactly
_MAX_SPEED = 0.5  # radians from one knot to the next


class SampleTerm:
    """A term whose residuals each read one sample, and so four B-splines.

    Its Jacobians are computed if the iterate's movement has them.
    """

    span = 4
    priority = Priority.COST


@dataclass(frozen=True)
class Effort(SampleTerm):
    """Least effort at an `effort` of 1, nearness to the source at 0. With None, it only regularises other costs."""

    effort: float | None

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        grid, movement = state.collocation, state.movement
        moving, each, share = len(grid.body.free), np.diag(1 / grid.units), _shares(grid)
        effort, regularisation = (1.0, 1e-2) if self.effort is None else (self.effort, 1.0)
        change, acceleration = (grid.channel_rows(movement, order, each[:moving]) for order in (0, 2))
        source = grid.source_jets / grid.units[:moving]
        tracking = regularisation * _TRACKING_WEIGHT * max(1 - effort, 1e-2)
        smoothing = regularisation * _ACCELERATION_WEIGHT * grid.setting.time_scale**2
        costs = [
            change.scaled(tracking, -tracking * source[0]),
            acceleration.scaled(smoothing, -smoothing * (1 - effort) * source[2]),
            grid.channel_rows(movement, 0, _CONTACT_WEIGHT * each[moving:]),
        ]
        if self.effort:
            costs.append(movement.torques().scaled(effort * grid.setting.per_torque(grid.body))[~grid.body.unactuated])
        return (grid.block(part.scaled(share)) for part in costs)


class SpeedLimit(SampleTerm):
    """The excess over a soft speed limit, without which a light limb could flick between two knots."""

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        grid = state.collocation
        per_knot = grid.spline.knots[1] / grid.units[: len(grid.body.free)]
        turns = grid.channel_rows(state.movement, 1, np.eye(len(per_knot), len(grid.units)) * per_knot[:, None])
        allowed = np.maximum(_MAX_SPEED, np.abs(grid.source_jets[1] * per_knot))
        excess = turns.scaled(_SPEED_WEIGHT * np.sign(turns.value), -_SPEED_WEIGHT * allowed)
        yield grid.block(excess.scaled(_shares(grid)), Kind.INEQUALITY)


class EquationsOfMotion(SampleTerm):
    """No residual force on the floating base, and contact wrenches within their cones."""

    priority = Priority.ROOT

    def __init__(self, grid: Collocation) -> None:
        cone = grid.supports.cone() * grid.at_knots[:, None, None]
        self._cone = np.pad(cone, ((0, 0), (0, 0), (len(grid.body.free), 0)))

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        grid, movement = state.collocation, state.movement
        residual = movement.torques().scaled(grid.setting.per_torque(grid.body) * grid.grounded[:, None])
        yield grid.block(residual[grid.body.unactuated].scaled(state.penalty), hard=True)
        yield grid.block(grid.channel_rows(movement, 0, self._cone).scaled(state.penalty), Kind.INEQUALITY, hard=True)


class JointLimits(SampleTerm):
    """The ranges, couplings and torque limits of the joints of some bones."""

    priority = Priority.LIMIT

    def __init__(self, grid: Collocation, bones: Sequence[int]) -> None:
        self._limits = Limits(grid.setting, bones, grid.source.pose(grid.frames), grid.setting.problem.groups)

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        grid, torques, most = state.collocation, state.movement.torques(), state.collocation.torque_limits()
        limited = np.isfinite(most)
        weights = _PIN_WEIGHT * grid.setting.per_torque(grid.body)[limited] * grid.at_knots[:, None]
        parts = [self._limits.rows(state.movement).scaled(_PIN_WEIGHT)]
        parts += [torques[limited].scaled(sign, -most[limited]).scaled(weights) for sign in (1, -1)]
        return (grid.block(part.scaled(state.penalty), Kind.INEQUALITY, hard=True) for part in parts)


class Flight:
    """Conservation of momentum over each three knots in the air."""

    span = 5  # the sixth function is zero at all three knots
    priority = Priority.ROOT

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        if len(state.collocation.flying):
            yield self.imbalance(state, state.penalty)

    def imbalance(self, state: Iterate, weight: float) -> Rows:
        """The residual wrenches (G, 6), dimensionless and times `weight`."""
        grid, movement = state.collocation, state.movement
        setting, width = grid.setting, len(grid.units)
        scale = weight * np.repeat([setting.slide_lever, 1], 3) / (setting.weight * setting.size)
        parts = [part.scaled(scale) for part in flight.imbalance(movement, grid.flying, grid.spline.knots[1])]
        first = grid.columns[grid.flying[:, 0], :1]
        columns = first + np.arange(self.span * width)
        if not movement.with_jacobian:
            return Rows(parts[0].value, None, columns, hard=True)
        by_unknowns = np.zeros((len(first), 6, 6 * width))
        for part, samples in zip(parts, grid.flying.T, strict=True):
            assert part.jacobian is not None
            groups, places = np.arange(len(first))[:, None], grid.columns[samples] - first
            by_unknowns[groups, :, places] += grid.by_unknowns(part.jacobian, samples).swapaxes(1, 2)
        return Rows(parts[0].value, by_unknowns[..., : self.span * width], columns, hard=True)


@dataclass(frozen=True)
class Demands(SampleTerm):
    """Velocities, throws and catches."""

    demands: Sequence[demanding.Demand]
    priority = Priority.PIN

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        if self.demands:
            grid = state.collocation
            misses = demanding.misses(self.demands, state.movement, grid.frames, grid.setting)
            yield grid.block(misses.scaled(state.penalty_weight), hard=True)


class CappedTerm(SampleTerm):
    """A term that splines cannot meet exactly, and that would distort them at a penalty weight above `cap`."""

    def __init__(self, cap: float) -> None:
        self._cap = cap

    def penalty(self, state: Iterate) -> float:
        """The penalty weight at each knot."""
        return float(min(state.penalty_weight, self._cap) / state.collocation.spline.spans**0.5)


class Goals(CappedTerm):
    """The problem's goals. The final IK solve makes the pins exact.

    A goal that is unmet or at partial influence in `initial`, the IK solution, keeps the residual that it has there.
    """

    priority = Priority.PIN

    def __init__(self, cap: float, grid: Collocation, initial: Result) -> None:
        super().__init__(cap)
        movement, self._offsets = grid.initial_movement(), []
        for goal, miss in zip(grid.setting.problem.goals, initial.misses, strict=True):
            residual = goal_rows(goal, movement, grid.frames, grid.setting).value
            excused = interpolated((~miss.met | (goal.presence < 1)) * 1.0, grid.frames) > 0
            self._offsets.append(np.where(one_sided(goal), residual.clip(0), residual) * excused[:, None])

    def rows(self, state: Iterate, jacobian: bool) -> list[Rows]:
        """See `Term`. Goals that are never active together, such as one foot's contacts, share rows."""
        grid, weight = state.collocation, self.penalty(state)
        groups: list[tuple[Kind, Flags, Linear]] = []
        for goal, offset in zip(grid.setting.problem.goals, self._offsets, strict=True):
            presence = interpolated(goal.presence, grid.frames)
            present = interpolated((goal.presence > 0) * 1.0, grid.frames) > 1 - 1e-9
            at_full_influence = (
                _PIN_WEIGHT if goal.pin else _GOAL_WEIGHT * interpolated(goal.weights, grid.frames) ** 0.5
            )
            penalty = np.where(presence == 1, at_full_influence, _GOAL_WEIGHT * presence**2)
            rows = goal_rows(goal, state.movement, grid.frames, grid.setting).scaled(1, -offset)
            rows = rows.scaled(weight * (penalty * present)[:, None])
            for kind, chosen in ((Kind.SQUARED, ~one_sided(goal)), (Kind.INEQUALITY, one_sided(goal))):
                _pack_rows(groups, kind, present, rows[chosen])
        return [grid.block(rows, kind) for kind, _, rows in groups]


class GroundClearance(CappedTerm):
    """Heels and toes stay above the ground between their contacts."""

    priority = Priority.PIN

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        depths = state.collocation.supports.penetration(state.movement)
        yield state.collocation.block(depths.scaled(self.penalty(state) * _PIN_WEIGHT), Kind.INEQUALITY)


class UnitQuaternions(CappedTerm):
    """The residual |q| - 1. Without it a quaternion could change its norm to lower the other costs."""

    priority = Priority.LIMIT

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        movement, body = state.movement, state.collocation.body
        bones, places = body.free.T
        turning = np.unique(bones[(body.modes[bones] == "QUATERNION") & (places >= 3)])
        lengths = norm(movement.channels[0][:, turning, 3:7])
        own = (bones[:, None] == turning) & (places >= 3)[:, None]
        by_channel = movement.channels[0][:, bones, places, None] * own / lengths[:, None]
        yield state.collocation.block(movement.linear(lengths - 1, by_channel).scaled(0.01).scaled(self.penalty(state)))


def _shares(grid: Collocation) -> Floats:
    """The factors (T, 1) that make a sum of squares over the samples a mean over time."""
    return np.sqrt(grid.seconds / grid.spline.duration)[:, None]


def _pack_rows(groups: list[tuple[Kind, Flags, Linear]], kind: Kind, present: Flags, rows: Linear) -> None:
    for index, (its_kind, taken, its_rows) in enumerate(groups):
        if its_kind is kind and its_rows.value.shape == rows.value.shape and not (taken & present).any():
            groups[index] = (kind, taken | present, its_rows + rows)
            return
    groups.append((kind, present, rows))
