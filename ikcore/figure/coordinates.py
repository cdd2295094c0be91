"""The solver's parameters (its configuration space), and their conversion to and from poses."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from ..arrays import Flags, Floats, Ints, at_frames, unit
from ..errors import SkeletonError
from . import rotations
from .couplings import Group, Relation
from .joints import SWING_TWIST, Joint, joint_angles, ranges
from .limits import Limit, RelationRows, SecondRanges, SwingEllipses
from .pose import Pose
from .scales import SLIDE_LEVER
from .skeleton import Skeleton

UNCHANGED = 1e-6  # below the round-off of single-precision channels
_BALL = "BALL"
_TO_QUATERNIONS: dict[str, Callable[[Floats], Floats]] = {
    _BALL: rotations.from_vector,
    SWING_TWIST: rotations.from_swing_twist,
    **{order: partial(rotations.from_euler, order=order) for order in rotations.EULER_ORDERS},
}


class Coordinates:
    """N parameters that correct the source pose of S bones. All zero is the source, clamped into its ranges.

    A bone has six values: three angles and its location. One linear map takes parameters to values: each value
    follows at most one parameter, by a share, so ranges of values are ranges of parameters. A free ball has no
    angles; its values are a rotation vector that turns it on from the source, and steps compose as rotations.
    A bone that is coupled, or named in `by_angles`, has angles even if it is free.

    Attributes:
        bones, joints: The S bones, and how each may move.
        parameter, share: (S, 6), the map. A locked value has share 0.
        start: (F, S, 6), the values of all-zero parameters.
        low, high: (F, N), the parameters' ranges.
        inverse_weights: (N,), one over each parameter's weight in the posture cost and the damping.
        sliding: (N,), which parameters slide, in units of the figure's size.
        balls: (n, 3), the parameters of each free ball.
        own_swings: The bones, among the S, whose limited swing has two parameters to itself.
        is_ball: (S,), which bones are free balls.
        before, after: (F, S, 4) and (S, 4), quaternions on either side of the turn that the values describe.
        norm_groups: (N, N), sums the squares of all slides, and of each free ball, for the posture cost.
        source_values, source_turns: (F, S, 6) and (F, S, 4), the source's own values and quaternions.
        limits: The limits that are no bound on one parameter.
        compiled_sum: The compiled `sign * first (+) second`, which a compiled model sets.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        source: Pose,
        joints: Mapping[int, Joint],
        groups: Sequence[Group] = (),
        relations: Sequence[Relation] = (),
        by_angles: Iterable[str] = (),
    ) -> None:
        self.source, self.bones, self.joints = source, np.array(list(joints), int), list(joints.values())
        self._slots = {skeleton.names[bone]: slot for slot, bone in enumerate(joints)}
        self._units = np.repeat([1.0, skeleton.size], 3)
        coupled = set(by_angles).union(*(group.bones for group in groups), *(relation.bones for relation in relations))
        self.is_ball = np.array([joints[b].is_free_ball and skeleton.names[b] not in coupled for b in joints], bool)
        self._read_source()
        low, high = self._clamp_source()
        self._map_parameters(groups, low < high)
        self._bound_parameters(low, high)
        self.limits = self._collect_limits(relations)
        self.compiled_sum: Callable[[float, Floats, Floats], Floats] | None = None

    def __len__(self) -> int:
        return len(self.inverse_weights)

    def values(self, parameters: Floats, frames: Ints) -> Floats:
        """The values (F, S, 6) that parameters (F, N) give at some frames."""
        moved = parameters.take(self.parameter, 1) if len(self) else np.zeros((len(parameters), 1, 1))
        return at_frames(self.start, frames) + moved * self.share

    def added(self, parameters: Floats, steps: Floats) -> Floats:
        """Integrates a step: `parameters (+) steps`, on the rotation group for free balls. Limits are ignored."""
        if self.compiled_sum:
            return self.compiled_sum(1.0, parameters, steps)
        moved = parameters + steps
        if len(self.balls):
            turns = rotations.from_vector(np.array([parameters.take(self.balls, 1), steps.take(self.balls, 1)]))
            moved[:, self.balls] = rotations.to_vector(rotations.multiply(*turns))
        return moved

    def difference(self, to: Floats, start: Floats) -> Floats:
        """The inverse of `added`: the shortest steps from `start` to `to`."""
        if self.compiled_sum:
            return self.compiled_sum(-1.0, start, to)
        steps = to - start
        if len(self.balls):
            back, on = (rotations.from_vector(end.take(self.balls, 1)) for end in (-start, to))
            steps[:, self.balls] = rotations.to_vector(rotations.multiply(back, on))
        return steps

    def inside_ellipses(self, parameters: Floats, frames: Ints) -> Floats:
        """Parameters, changed in place so that every swing that has parameters of its own is legal."""
        if self._own_ellipses is not None:
            columns = self._own_ellipses.columns
            own, start = self.parameter.flat[columns], at_frames(self._flat(self.start), frames).take(columns, 1)
            parameters[:, own] = self._own_ellipses.pulled_in(start + parameters.take(own, 1)) - start
        return parameters

    def channels(self, parameters: Floats, frames: Ints) -> tuple[Floats, Floats]:
        """The bones' locations (F, S, 3) and rotations (F, S, 4). A channel that did not move is copied exactly."""
        values, source = self.values(parameters, frames), at_frames(self.source_values, frames)
        moved = np.abs(values - source) > UNCHANGED * self._units
        turns: Floats = np.empty((*values.shape[:2], 4))
        for chart, slots in self._charts.items():
            turns[:, slots] = _TO_QUATERNIONS[chart](values.take(slots, 1)[..., :3])
        turns = rotations.multiply(at_frames(self.before, frames), rotations.multiply(turns, self.after))
        return (
            np.where(moved[..., 3:], values[..., 3:], source[..., 3:]),
            np.where(moved[..., :3].any(2, keepdims=True), turns, at_frames(self.source_turns, frames)),
        )

    def of_pose(self, pose: Pose) -> Floats:
        """The parameters (F, N) that come nearest to a pose, whatever the limits."""
        change = self._values_of(pose) - self.start
        change[..., :3] = np.where(self._unlimited[:, :3], rotations.wrapped(change[..., :3]), change[..., :3])
        return self._flat(change) @ self.map / (self.map**2).sum(0)

    def _read_source(self) -> None:
        left, right = np.array([joint.sides for joint in self.joints]).reshape(-1, 2, 4).swapaxes(0, 1)
        self.source_turns = self.source.rotation[:, self.bones]
        self.before = np.where(self.is_ball[:, None], unit(self.source_turns), left)
        self.after = np.where(self.is_ball[:, None], rotations.IDENTITY, right)
        self._charts: dict[str, list[int]] = defaultdict(list)
        for slot, joint in enumerate(self.joints):
            self._charts[_BALL if self.is_ball[slot] else joint.order].append(slot)
        self.source_values = self._values_of(self.source)
        self.source_values[:, self.is_ball, :3] = 0

    def _values_of(self, pose: Pose) -> Floats:
        turns = unit(pose.rotation[:, self.bones])
        angles = rotations.difference(self.before, turns)
        for chart, slots in self._charts.items():
            if chart != _BALL:
                angles[:, slots] = joint_angles([self.joints[slot] for slot in slots], turns[:, slots])
        return np.concatenate([angles, np.broadcast_to(pose.location[:, self.bones], angles.shape)], 2)

    def _clamp_source(self) -> tuple[Floats, Floats]:
        ends = np.array([np.hstack([ranges(j.turn), ranges(j.slide)]) for j in self.joints]).reshape(-1, 2, 6)
        low, high = ends.swapaxes(0, 1)
        self._swinging = [slot for slot, joint in enumerate(self.joints) if SwingEllipses.applies_to(joint)]
        for slot in self._swinging:
            # A lone swing limit bounds the quaternion, which allows a longer rotation vector than its angle.
            swing, half_turn = ends[slot, :, :3:2], np.array([[-np.pi], [np.pi]])
            lone = np.isinf(swing).any() & (swing * half_turn > 0)
            swing[:] = np.where(lone, half_turn, swing.clip(*half_turn))
        # A range of a whole turn or more rules out no rotation, and its ends would only trap the solver.
        angles = np.array([[j.order != SWING_TWIST, True] * 2 for j in self.joints], bool).reshape(-1, 4)[:, :3]
        whole_turn = angles & np.isfinite(ends[..., :3]).all(1) & (high - low >= 2 * np.pi)[:, :3]
        low[:, :3][whole_turn], high[:, :3][whole_turn] = -np.inf, np.inf
        self._unlimited = np.isinf(low) & np.isinf(high)
        self.start = self.source_values.clip(low, high)
        if ellipses := self._ellipses(self._swinging):
            flat = self._flat(self.start)
            flat[:, ellipses.columns] = ellipses.pulled_in(flat[:, ellipses.columns])
        return low, high

    def _map_parameters(self, groups: Sequence[Group], has_room: Flags) -> None:
        axes = [axis for joint in self.joints for axis in joint.turn + joint.slide]
        self.share = np.array([axis is not None for axis in axes]).reshape(-1, 6) * has_room * self._units
        leader = np.arange(self.share.size).reshape(-1, 6)  # values with one leader share one parameter
        self._grouped = np.zeros(self.share.shape, bool)
        for number, group in enumerate(groups):
            largest = max(map(abs, group.shares.values()), default=0) or 1
            shared = np.array(["XYZ".index(axis) for axis in group.axes], int)
            for bone, share in group.shares.items():
                slot = self._slots[bone]
                if self._grouped[slot, shared].any():
                    raise SkeletonError(f'Bone "{bone}" is in two groups on one axis. Take it out of one.')
                self._grouped[slot, shared] = True
                self.share[slot, shared] *= share / largest
                leader[slot, shared] = leader.size + 3 * number + shared
        free = self.share != 0
        self.parameter = np.zeros(self.share.shape, int)
        leaders, self.parameter[free] = np.unique(leader[free], return_inverse=True)
        self.map = np.zeros((self.share.size, len(leaders)))
        self.map[np.flatnonzero(free), self.parameter[free]] = self.share[free]
        freedom = np.array([(1 - axis.stiffness) ** 1.5 if axis else 1 for axis in axes]).reshape(-1, 6)
        freedom = freedom * (self._units * np.repeat([1, SLIDE_LEVER], 3)) ** 2
        self.inverse_weights: Floats = 1 / (self.map**2 / freedom.reshape(-1, 1)).sum(0)
        self.sliding = np.isin(range(len(leaders)), self.parameter[:, 3:][free[:, 3:]])
        self.balls = self.parameter[self.is_ball, :3]
        self.norm_groups = np.outer(self.sliding, self.sliding) / SLIDE_LEVER**2
        self.norm_groups[self.balls[:, :, None], self.balls[:, None]] = 1

    def _bound_parameters(self, low: Floats, high: Floats) -> None:
        free = self.share != 0
        ends = np.array([low[free] - self.start[:, free], high[free] - self.start[:, free]]) / self.share[free]
        order = np.argsort(self.parameter[free], kind="stable")
        firsts = np.searchsorted(self.parameter[free][order], np.arange(len(self)))
        self.low = np.maximum.reduceat(ends.min(0)[:, order], firsts, 1).clip(None, 0)
        self.high = np.minimum.reduceat(ends.max(0)[:, order], firsts, 1).clip(0, None)

    def _collect_limits(self, relations: Sequence[Relation]) -> list[Limit]:
        swings = [slot for slot in self._swinging if self.share[slot, :3:2].any()]
        own = [slot for slot in swings if self.share[slot, :3:2].all() and not self._grouped[slot, :3:2].any()]
        self.own_swings, self._own_ellipses = own, self._ellipses(own)
        limits: list[Limit | None] = [self._ellipses(swings)]
        for slot, joint in enumerate(self.joints):
            also = joint.also
            while also is not None and self.share[slot, :3].any():
                limits.append(SecondRanges(joint, also, 6 * slot + np.arange(3), self.start[:, slot, :3]))
                also = also.also
        for relation in relations:
            columns = np.array([6 * self._slots[bone] + "XYZ".index(axis) for bone, axis in relation.angles])
            limits.append(RelationRows(relation, columns, self._flat(self.start)[:, columns]))
        return [limit for limit in limits if limit is not None and len(limit.columns)]

    def _ellipses(self, slots: list[int]) -> SwingEllipses | None:
        columns = 6 * np.array(slots, int)[:, None] + [0, 2]
        return SwingEllipses([self.joints[slot] for slot in slots], columns) if slots else None

    @staticmethod
    def _flat(values: Floats) -> Floats:
        return values.reshape(len(values), -1)


def legal_rotations(skeleton: Skeleton, pose: Pose, joints: Mapping[int, Joint]) -> tuple[list[int], Floats]:
    """The n bones whose `joints` have limits, and their rotations (F, n, 4) in a pose, brought within those."""
    limited = {bone: joint for bone, joint in joints.items() if joint.has_turn_limits}
    if not limited:
        return [], pose.rotation[:, :0]
    coordinates = Coordinates(skeleton, pose, limited)
    return list(limited), coordinates.channels(np.zeros((len(pose), len(coordinates))), np.arange(len(pose)))[1]
