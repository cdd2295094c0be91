"""The costs and constraints of a spacetime problem, each a `Term` of an `Iterate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Flags, Floats, dot, norm
from ...optimize.rows import Kind, Rows
from ...optimize.term import Priority
from ...solver.result import Result
from ..dynamics import demands as demanding
from ..dynamics import flight
from ..dynamics.constraints import Limits, goal_rows, interpolated, one_sided
from ..dynamics.jets import Linear
from .collocation import Collocation, Iterate

# Weights against the effort, which is the mean square of torques in body weights times the figure's size.
_TRACKING_WEIGHT = 0.3  # for a radian from the source
_NEARNESS_WEIGHT = 8.0  # for the figure's size from the source
_PUSH_TIME = 0.25  # time scales over which a change of the body's path is spread
_CHANGE_WEIGHT = 6e-3  # for a radian per time scale squared from the source; keeps a change from being a flick
_ACCELERATION_WEIGHT = 1e-3  # for a radian per time scale squared; keeps light limbs from flailing
_CONTACT_WEIGHT = 3e-3  # for a body weight at a support
_SPEED_WEIGHT = 3.0  # for a radian a knot beyond `_MAX_SPEED`
_PIN_WEIGHT = 8.0  # of a pin or a limit, relative to the equations of motion
_GOAL_WEIGHT = 15.0  # of a weighted goal, which unlike a pin gets no last solve
_FADING_WEIGHT = 0.3  # of a goal at partial influence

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
        moving, source, share = len(grid.body.free), grid.source_jets, _shares(grid)
        effort, regularisation = (1.0, 1e-2) if self.effort is None else (self.effort, 1.0)
        tracking = np.full(len(grid.units), _CONTACT_WEIGHT)
        tracking[:moving] = regularisation * _TRACKING_WEIGHT * max(1 - effort, 1.5e-3 / _TRACKING_WEIGHT)
        weight = regularisation * _ACCELERATION_WEIGHT + (1 - effort) * _CHANGE_WEIGHT
        smoothing = np.full(moving, weight * grid.setting.time_scale**2)
        yield grid.each_channel(movement, 0, tracking * share, np.pad(source[0], ((0, 0), (0, len(grid.supports)))))
        yield grid.each_channel(movement, 2, smoothing * share, (1 - effort) * source[2])
        if self.effort:
            weights = effort * grid.setting.per_torque(grid.body) * share
            yield grid.block(movement.torques()[~grid.body.unactuated].scaled(weights[:, ~grid.body.unactuated]))


class Nearness(SampleTerm):
    """How far the bones' ends are from the source's, and how abruptly the body is pushed off its path.

    Joint angles alone are a poor measure: a radian at the hip moves ten times as much as one at the ankle.
    """

    def __init__(self, grid: Collocation, strength: float) -> None:
        masses, source = grid.body.masses, grid.reference_movement()
        self._bones = np.flatnonzero(masses.mass)
        self._ends, self._strength = 2 * masses.centre[self._bones], strength
        self._places, self._push = source.points(self._bones, self._ends).value, source.centre_of_mass(2).value

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        grid, movement = state.collocation, state.movement
        weight = self._strength * _NEARNESS_WEIGHT * _shares(grid) / grid.setting.size
        each = weight / len(self._bones) ** 0.5
        yield grid.block(movement.points(self._bones, self._ends).scaled(each, -each * self._places))
        weight = weight * (_PUSH_TIME * grid.setting.time_scale) ** 2
        yield grid.block(movement.centre_of_mass(2).scaled(weight, -weight * self._push))


class SpeedLimit(SampleTerm):
    """The excess over a soft speed limit, without which a light limb could flick between two knots."""

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        grid, step = state.collocation, state.collocation.spline.knots[1]
        moving = len(grid.body.free)
        allowed = np.maximum(_MAX_SPEED * grid.units[:moving] / step, np.abs(grid.source_jets[1]))
        ways = np.sign(grid.channels(state.movement, 1)[:, :moving])
        weights = _SPEED_WEIGHT * step * ways * _shares(grid)
        yield grid.each_channel(state.movement, 1, weights, ways * allowed, Kind.INEQUALITY)


class EquationsOfMotion(SampleTerm):
    """No residual force on the floating base, and contact wrenches within their cones."""

    priority = Priority.ROOT

    def __init__(self, grid: Collocation) -> None:
        cone = grid.supports.cone() * grid.at_knots[:, None, None]
        own = np.arange(len(grid.supports)).reshape(-1, 6).repeat(cone.shape[1] // max(len(grid.supports.bones), 1), 0)
        self._cone, self._amounts = np.take_along_axis(cone, own[None], 2), len(grid.body.free) + own

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        grid, movement = state.collocation, state.movement
        residual = movement.torques().scaled(grid.setting.per_torque(grid.body) * grid.grounded[:, None])
        yield grid.block(residual[grid.body.unactuated].scaled(state.penalty), hard=True)
        cone = state.penalty * self._cone
        values = dot(cone, grid.channels(movement, 0)[:, self._amounts])
        yield grid.narrow_block(values, 0, cone if jacobian else None, self._amounts, Kind.INEQUALITY, hard=True)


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
        yield grid.sparse_block(self._limits.rows(state.movement), Kind.INEQUALITY, True, _PIN_WEIGHT * state.penalty)
        for sign in (1, -1) if limited.any() else ():
            excess = torques[limited].scaled(sign, -most[limited])
            yield grid.block(excess.scaled(weights * state.penalty), Kind.INEQUALITY, hard=True)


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


class HeldPoses(SampleTerm):
    """On some frames the joints stay as in the first guess. The floating bone is left to gravity and the pins."""

    priority = Priority.PIN

    def __init__(self, grid: Collocation, frames: Sequence[float]) -> None:
        joints = grid.body.free[:, 0] != grid.body.floating
        self._held = np.isin(grid.frames, np.round(frames, 9))[:, None] * joints
        self._poses = grid.initial_movement().channels[0][:, *grid.body.free.T]

    def rows(self, state: Iterate, jacobian: bool) -> Iterator[Rows]:
        """See `Term`."""
        rows = state.collocation.each_channel(state.movement, 0, state.penalty * self._held, self._poses)
        yield replace(rows, hard=True)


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
            penalty = np.where(presence == 1, at_full_influence, _FADING_WEIGHT * presence**2)
            rows = goal_rows(goal, state.movement, grid.frames, grid.setting).scaled(1, -offset)
            rows = rows.scaled(weight * (penalty * present)[:, None])
            for kind, chosen in ((Kind.SQUARED, ~one_sided(goal)), (Kind.INEQUALITY, one_sided(goal))):
                _pack_rows(groups, kind, present, rows[chosen])
        return [replace(grid.block(rows, kind), firm=True) for kind, _, rows in groups]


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
