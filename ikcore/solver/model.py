"""A problem as a nonlinear least-squares model: residuals and their Jacobians as functions of the parameters."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ..arrays import Floats, Ints, at_frames, transposed
from ..capacity import frames_at_once, require_part_fits
from ..figure.coordinates import Coordinates
from ..figure.effectors import EffectorJacobian, EffectorSet
from ..figure.kinematics import Kinematics
from ..figure.limits import SwingEllipses
from ..figure.linkage import Linkage
from ..figure.pose import Pose
from ..figure.scales import GOAL_LEVER, world_size
from ..goals.base import Goal, Priority, Residual, Row, goal_jacobian
from .log import SolveLog
from .options import NEAR_LIMIT, Lm
from .problem import Problem

_SURELY_FITS = 2e7  # frames times width squared


class Model:
    """Some goals of a problem over some of its frames, as R rows over N parameters.

    Rows are dimensionless: lengths are shares of the figure's size. The goals' rows come first, then the limits'.

    Attributes:
        goals: The goals. The list may be replaced by one of the same goals with other targets.
        frames: (F,), the problem's frames. Everything else here numbers them from 0.
        coordinates: The parameters, which move the bones in the goals' chains.
        size: The figure's size in the world.
        width: N + R. Memory grows with its square.
        log: Counts the iterations and failures.
        spans, reads: Each goal's slice of the rows, and of the effectors.
        scale: (R,), the factor from each row's own unit to the model's.
        priority, weight: (R,), of each row.
        one_sided: (R,), which rows are inequalities, r <= 0.
        compliance: (R,), each row's share of a step's damping.
        floor: (R,), 0 for an inequality and -inf otherwise, so that `max(residual, floor)` is the violation.
    """

    def __init__(self, problem: Problem, goals: Sequence[Goal] | None = None, frames: Ints | None = None) -> None:
        self.problem, skeleton = problem, problem.skeleton
        self.goals = list(problem.goals if goals is None else goals)
        self.frames = np.arange(problem.frames) if frames is None else frames
        self.chains = [problem.chain(goal) for goal in self.goals]
        free = set().union(*self.chains)
        require_part_fits(self.goals[0].label, len(free), 1)
        self.coordinates = self._coordinates(free)
        effectors = [effector for goal in self.goals for effector in goal.reads]
        linkage = Linkage(
            skeleton, self.coordinates, [skeleton.index(bone) for part in effectors for bone in part.bones]
        )
        self.kinematics = Kinematics(linkage, self.coordinates)
        self.effectors = EffectorSet(skeleton, self.kinematics, effectors)
        self.reads = _spans([len(goal.reads) for goal in self.goals])
        self.spans = _spans([len(goal.rows) for goal in self.goals])
        first = self.kinematics.forward(self.coordinates.start[:1], np.zeros(1, int))
        self.size = world_size(skeleton, self.effectors.matrices(first))
        self._describe_rows()
        self.width = len(self.coordinates) + len(self.priority)
        require_part_fits(self.goals[0].label, self.width, len(self.frames))
        self.map = self.coordinates.map[self.kinematics.columns]
        one_each = len(self.map) > 0 and ((self.map != 0).sum(0) <= 1).all()  # as without groups: no product is needed
        self._own_value, self._own_share = np.abs(self.map).argmax(0) if one_each else None, self.map.sum(0)
        self.log = SolveLog()
        self._last: tuple[bytes, bytes, Sequence[Goal], Evaluation] | None = None
        self.limit_maps = [self.coordinates.map[limit.columns] for limit in self.coordinates.limits]

    def evaluate(self, parameters: Floats, frames: Ints) -> "Evaluation":
        """The rows for parameters (n, N) at frames (n,) of the model, which may repeat."""
        # Solvers often ask again about the pose that they just reached, with other offsets or at the next frame.
        here, now = parameters.tobytes(), frames.tobytes()
        there, then, goals, last = self._last or (None, None, None, None)
        if last is None or here != there or (now != then and (len(self.coordinates.source) > 1 or not here)):
            last = Evaluation(self, _Figure(self, parameters, frames), frames)
        elif now != then or goals is not self.goals:
            last = last.again(frames)
        self._last = here, now, self.goals, last
        return last

    def to_parameters(self, by_value: Floats) -> Floats:
        """Converts a Jacobian (..., C) by the joint values to one (..., N) by the parameters."""
        if self._own_value is None:
            return by_value @ self.map
        return by_value.take(self._own_value, -1) * self._own_share

    def write(self, pose: Pose, parameters: Floats, frames: Ints) -> None:
        """Puts the bones that parameters (n, N) move into the problem's clip `pose`, at frames (n,) of the model."""
        where = self.frames[frames, None], self.coordinates.bones
        pose.location[where], pose.rotation[where] = self.coordinates.channels(parameters, frames)

    def presence(self) -> Floats:
        """Each goal's influence (F, G)."""
        shares = (np.broadcast_to(at_frames(goal.presence, self.frames), len(self.frames)) for goal in self.goals)
        return np.stack(list(shares), 1)

    def _coordinates(self, free: set[int]) -> Coordinates:
        problem = self.problem
        names = {problem.skeleton.names[bone] for bone in free}
        return Coordinates(
            problem.skeleton,
            problem.source_pose.at_frames(self.frames),
            {bone: problem.joint(bone) for bone in sorted(free)},
            [group for group in problem.groups if names.intersection(group.bones)],
            [relation for relation in problem.relations if names.intersection(relation.bones)],
        )

    def _describe_rows(self) -> None:
        rows = [(goal, row) for goal in self.goals for row in goal.rows]
        limits = [side for limit in self.coordinates.limits for side in limit.one_sided]
        self.goal_rows = len(rows)
        self.goal_of_row = np.repeat(range(len(self.goals)), [len(goal.rows) for goal in self.goals])
        self.scale = np.array(
            [GOAL_LEVER if row is Row.ANGLE else 1 / self.size for _, row in rows] + [1] * len(limits)
        )
        self.priority = np.array([goal.priority for goal, _ in rows] + [Priority.LIMIT] * len(limits))
        self.weight = np.array([1 if goal.pin else goal.weight for goal, _ in rows] + [1] * len(limits), float)
        self.one_sided = np.array([row is Row.AT_MOST for _, row in rows] + limits, bool)
        self.compliance = np.where(self.priority == Priority.LIMIT, Lm.LIMIT_COMPLIANCE, 1)
        self.floor = np.where(self.one_sided, 0, -np.inf)


class _Figure:
    """The part of an evaluation that does not depend on the targets."""

    def __init__(self, model: Model, parameters: Floats, frames: Ints) -> None:
        values = model.coordinates.values(parameters, frames)
        self.state = model.kinematics.forward(values, frames)
        self.matrices = model.effectors.matrices(self.state)
        self.poses = model.effectors.poses(self.matrices)
        self.values = values.reshape(len(values), -1)
        self.limits = [limit.measure(self.values.take(limit.columns, 1), frames) for limit in model.coordinates.limits]
        self.motion: EffectorJacobian | None = None


class Evaluation:
    """A model's residual at some parameters. Derivatives are computed on demand.

    Attributes:
        residual: (n, R).
        state: The links' world matrices.
        poses: The world poses of all the goals' effectors.
        measures: Each goal's own residual.
    """

    def __init__(self, model: Model, figure: _Figure, frames: Ints) -> None:
        self.model, self._figure, self.state, self.poses = model, figure, figure.state, figure.poses
        in_problem = model.frames[frames]
        self.measures: list[Residual] = [
            goal.measure(goal.seen(figure.poses.of(reads)), in_problem)
            for goal, reads in zip(model.goals, model.reads, strict=True)
        ]
        self.residual = np.concatenate([part[0] for part in (*self.measures, *figure.limits)], 1) * model.scale

    def again(self, frames: Ints) -> "Evaluation":
        """The same pose against the model's present targets at these frames, which must have the same source."""
        return Evaluation(self.model, self._figure, frames)

    @property
    def motion(self) -> EffectorJacobian:
        """The Jacobian of all the goals' effectors with respect to the joint values."""
        if self._figure.motion is None:
            self._figure.motion = self.model.effectors.motion(self.state, self._figure.matrices, self.poses)
        return self._figure.motion

    def jacobian(self, far_limits: bool = True) -> Floats:
        """The Jacobian (n, R, N). Without `far_limits`, only the goals' rows if no limit is near."""
        model, count, everything = self.model, len(self.residual), self.motion
        by_value = np.zeros((count, model.goal_rows, len(model.map)))
        for goal, measure, reads, rows in zip(model.goals, self.measures, model.reads, model.spans, strict=True):
            goal_jacobian(goal, measure, self.poses, everything, reads, by_value[:, rows])
        by_goal = model.to_parameters(by_value) * model.scale[: model.goal_rows, None]
        if not far_limits and ((self.residual < -NEAR_LIMIT) & model.one_sided)[:, model.goal_rows :].all():
            return by_goal
        by_limit = [
            (derivative.swapaxes(0, 1) @ to_parameters).swapaxes(0, 1)
            for (_, derivative), to_parameters in zip(self._figure.limits, model.limit_maps, strict=True)
        ]
        return np.concatenate([by_goal, *by_limit], 1) if by_limit else by_goal

    def curvature(self, multipliers: Floats) -> Floats:
        """The kinematic part (n, N, N) of the Hessian of `multipliers` (n, R) times the residual.

        Gauss-Newton lacks this term, and so converges very slowly on a stretched limb. The goals' own curvature,
        and goals relative to a bone, are left out.
        """
        model, count = self.model, len(multipliers)
        multipliers = (multipliers * model.scale)[:, None]
        moments = np.zeros((count, 3, 3 * len(model.map)))
        for goal, measure, reads, rows in zip(model.goals, self.measures, model.reads, model.spans, strict=True):
            for by_site, moves, share in zip(measure[1:], self.motion.of(reads), (1, 0.5), strict=True):
                if by_site is not None and goal.relative_to is None:
                    forces = share * (multipliers[..., rows] @ by_site).reshape(count, -1, 3)
                    moments += transposed(forces) @ moves.reshape(*forces.shape[:2], -1)
        turns = self.state.generators.reshape(count, 3, 4, -1)[:, :, :3].reshape(count, 9, -1)
        half = (
            model.map.T @ (transposed(turns) @ moments.reshape(count, 9, -1) * model.kinematics.precedence) @ model.map
        )
        curvature: Floats = half + transposed(half)
        return curvature

    def edge_curvature(self, multipliers: Floats) -> Floats:
        """The diagonal (n, N) that the curved edges of the swing ellipses add to `curvature`."""
        model = self.model
        ellipses = next(iter(model.coordinates.limits), None)
        if not isinstance(ellipses, SwingEllipses):
            return np.zeros((len(multipliers), len(model.coordinates)))
        pushes = multipliers[:, model.goal_rows : model.goal_rows + len(ellipses.columns), None]
        by_swing = pushes * ellipses.curvature(self._figure.values.take(ellipses.columns, 1))
        return by_swing.reshape(len(pushes), -1) @ np.concatenate(model.limit_maps[0]) ** 2


def batch_size(problem: Problem, goals: Sequence[Goal], most: int) -> int:
    """How many frames of these goals to solve together: `most`, or fewer if they would not fit in memory."""
    if problem.frames * (6 * len(problem.skeleton) + 6 * len(goals)) ** 2 < _SURELY_FITS:
        return most
    return frames_at_once(Model(problem, goals, np.arange(1)).width, most)


def _spans(lengths: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(lengths, initial=0))]
