"""A problem's goals and limits as residuals of a movement, at samples that may lie between frames."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Flags, Floats, Ints, apply, at_frames, transposed
from ...figure import rotations
from ...figure.coordinates import Coordinates
from ...figure.couplings import Group, Relation
from ...figure.effectors import CentreOfMass, Effector, EffectorJacobian, effector_poses
from ...figure.joints import joint_angles
from ...figure.pose import Pose
from ...figure.scales import PHYSICS_GOAL_LEVER
from ...goals.base import Goal, Row, goal_jacobian
from .jets import Linear
from .movement import Movement
from .setting import Setting


def interpolated(values: Floats, frames: Floats) -> Floats:
    """The rows of `values` (F, ...) at fractional frames (T,). A single row holds for every frame."""
    before, after = _neighbours(frames)
    share = (frames - before).reshape(-1, *[1] * (values.ndim - 1))
    return at_frames(values, before) * (1 - share) + at_frames(values, after) * share


def holds(goal: Goal, frames: Floats) -> Flags:
    """Whether a goal has full influence at each fractional frame (T,)."""
    return interpolated(goal.presence, frames) > 1 - 1e-9


def _neighbours(frames: Floats) -> tuple[Ints, Ints]:
    return np.floor(frames + 1e-9).astype(int), np.ceil(frames - 1e-9).astype(int)


def one_sided(goal: Goal) -> Flags:
    """Which of a goal's rows are inequalities."""
    return np.array([row is Row.AT_MOST for row in goal.rows])


def goal_rows(goal: Goal, movement: Movement, frames: Floats, setting: Setting) -> Linear:
    """A goal's residual (T, r) as shares of the figure's size, whatever its influence."""
    poses = effector_poses(movement.world[0], setting.skeleton, goal.reads)
    seen = goal.seen(poses)
    before, after = _neighbours(frames)
    measure = goal.measure(seen, before)
    residual = measure.residual
    if goal.frame_counts != {1} and (before != after).any():
        residual = residual + (goal.measure(seen, after).residual - residual) * (frames - before)[:, None]
    scale = np.array([PHYSICS_GOAL_LEVER if row is Row.ANGLE else 1 / setting.size for row in goal.rows])
    if not movement.with_jacobian:
        return Linear(residual * scale)
    motion = EffectorJacobian(*np.stack([_motion(effector, movement) for effector in goal.reads], 2))
    return movement.linear(residual, goal_jacobian(goal, measure, poses, motion).swapaxes(1, 2)).scaled(scale)


def _motion(effector: Effector, movement: Movement) -> Floats:
    """An effector's linear and angular Jacobians (2, T, 3, K) with respect to the free channels."""
    body, twists = movement.body, movement.twists[0, :, :, :3]
    bones = [body.skeleton.index(name) for name in effector.bones]
    shares = np.array(effector.shares if isinstance(effector, CentreOfMass) else [1.0])
    points = apply(movement.world[0][:, bones], np.array([(*part.offset, 1) for part in effector.parts]))
    moves = body.below[body.free[:, 0]][:, bones] * shares
    return transposed(np.array([apply(twists, moves @ points), rotations.unskew(twists[..., :3]) * moves[:, :1]]))


class Limits:
    """Joint limits and couplings as inequalities, residual <= 0, in about radians.

    Args:
        setting: The problem.
        bones: The bones that move.
        source: The unoptimised pose at each sample.
        groups: Couplings that distribute the change from the source.

    Attributes:
        owners: (r,), the bone that each row is about.
    """

    def __init__(self, setting: Setting, bones: Sequence[int], source: Pose, groups: Sequence[Group] = ()) -> None:
        problem, index = setting.problem, setting.skeleton.index
        couplings = [*problem.relations, *(coupling for group in groups for coupling in _as_relations(group))]
        couplings = [coupling for coupling in couplings if any(index(name) in bones for name in coupling.bones)]
        coupled = {index(name) for coupling in couplings for name in coupling.bones}
        limited = {bone for bone in bones if not problem.joint(bone).is_free_ball or _slides_within(setting, bone)}
        joints = {bone: problem.joint(bone) for bone in sorted(limited | coupled)}
        self._coordinates = coordinates = Coordinates(setting.skeleton, source, joints, (), couplings)
        self._free = np.flatnonzero(coordinates.share)
        share, parameter = coordinates.share.flat[self._free], coordinates.parameter.flat[self._free]
        start = coordinates.start[0].flat[self._free]
        ends = np.array([start + end[0, parameter] * share for end in (coordinates.low, coordinates.high)])
        side, column = np.nonzero(np.isfinite(ends))
        self._columns, self._ends = self._free[column], ends[side, column]
        self._factors = (2 * side - 1) / share[column]
        columns: list[Ints] = [self._columns]
        for limit in coordinates.limits:
            columns += [limit.columns[:, 0], limit.columns[~limit.one_sided, 0]]
        self.owners: Ints = coordinates.bones[np.concatenate(columns) // 6]

    def rows(self, movement: Movement) -> Linear:
        """The residuals (T, r)."""
        values, jacobian = self._values(movement)
        residuals = [(values[:, self._columns] - self._ends) * self._factors]
        changes = [jacobian[:, self._columns] * self._factors[:, None]]
        for limit in self._coordinates.limits:
            residual, derivative = limit.measure(values[:, limit.columns], np.arange(len(values)))
            change = (derivative[..., None] * jacobian[:, limit.columns]).sum(2)
            residuals += [residual, -residual[:, ~limit.one_sided]]
            changes += [change, -change[:, ~limit.one_sided]]
        return movement.linear(np.concatenate(residuals, 1), np.concatenate(changes, 1).swapaxes(1, 2))

    def _values(self, movement: Movement) -> tuple[Floats, Floats]:
        """Each joint's angles and location (T, 6 S), and their Jacobian (T, 6 S, K); K = 0 if it is not wanted."""
        coordinates, (bones, places) = self._coordinates, movement.body.free.T
        values = np.zeros((movement.count, len(coordinates.bones), 6))
        values[..., 3:] = movement.channels[0][:, coordinates.bones, :3]
        jacobian = np.zeros((*values.shape, len(bones) * movement.with_jacobian))
        for order in {joint.order for joint in coordinates.joints}:
            slots = [slot for slot, joint in enumerate(coordinates.joints) if joint.order == order]
            joints = [coordinates.joints[slot] for slot in slots]
            values[:, slots, :3] = joint_angles(joints, movement.turns[0][:, coordinates.bones[slots]])
        for slot, (bone, joint) in enumerate(zip(coordinates.bones, coordinates.joints, strict=True)):
            if movement.with_jacobian:
                own = np.flatnonzero(bones == bone)
                rates = rotations.to_matrix(movement.turns[0, :, bone]) @ joint.rates(values[:, slot, :3])
                rates += 1e-12 * np.eye(3)
                jacobian[:, slot, :3][..., own] = np.linalg.solve(rates, movement.spins[0][:, own].swapaxes(1, 2))
                jacobian[:, slot, 3:][..., own] = np.eye(3, 7)[:, places[own]]
        flat = (movement.count, 6 * len(coordinates.bones))
        return values.reshape(flat), jacobian.reshape(*flat, jacobian.shape[-1])


def _slides_within(setting: Setting, bone: int) -> bool:
    return any(axis is not None and axis.limited for axis in setting.problem.joint(bone).slide)


def _as_relations(group: Group) -> list[Relation]:
    leader = max(group.shares, key=lambda bone: abs(group.shares[bone]))
    return [
        Relation.linear({(bone, axis): 1, (leader, axis): -share / (group.shares[leader] or 1)}, from_source=True)
        for bone, share in group.shares.items()
        for axis in group.axes
        if bone != leader
    ]
