"""A problem as a nonlinear least-squares model: residuals and their Jacobians as functions of the parameters."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import dist

import numpy as np

from ..arrays import Flags, Floats, Ints, at_frames, transposed
from ..capacity import frames_at_once, require_part_fits
from ..figure.effectors import Effector, EffectorJacobian
from ..figure.limits import SwingEllipses
from ..figure.pose import Pose
from ..goals import AnyOfGoal
from ..goals.base import Goal, Residual
from ..optimize.term import Priority
from ..options import NEAR_LIMIT, Lm, Proximal
from .collision import CollisionTerm, Contacts
from .compiled import CompiledModel
from .log import SolveLog
from .problem import Problem
from .terms import FrameTerm, GoalTerm, LimitTerm
from .tree import kinematic_tree


class Model:
    """Some goals of a problem over some of its frames, as R rows over N parameters.

    Rows are dimensionless: lengths are shares of the figure's size. The goals' rows come first, then those of
    collision, and then the limits'.

    Attributes:
        goals: The goals. The list may be replaced by one of the same goals with other targets.
        frames: (F,), the problem's frames. Everything else here numbers them from 0.
        coordinates: The parameters, which move the bones in the goals' chains.
        size: The figure's size in the world.
        width: N + R. Memory grows with its square.
        log: Counts the iterations and failures.
        spans, reads: Each goal's slice of the rows, and of the effectors.
        scale: (R,), the factor from each row's own unit to the model's.
        terms: In the order of the rows.
        collision: That term, if the problem has one.
        goal_rows, first_limit: Where the goals' rows end, and where the limits' begin.
        priority: (R,), of each row.
        weight: (F, R), with F = 1 if none changes.
        one_sided: (R,), which rows are inequalities, r <= 0.
        compliance: (R,), each row's share of a step's damping.
        floor: (R,), 0 for an inequality and -inf otherwise, so that `max(residual, floor)` is the violation.
    """

    def __init__(
        self,
        problem: Problem,
        goals: Sequence[Goal] | None = None,
        frames: Ints | None = None,
        watched: Iterable[str] = (),
        by_angles: Iterable[str] = (),
    ) -> None:
        """The heads of the `watched` bones follow the goals' effectors. See `Coordinates` for `by_angles`."""
        self.problem = problem
        self.goals = list(problem.goals if goals is None else goals)
        self.frames = np.arange(problem.frames) if frames is None else frames
        self.chains = [problem.chain(goal) for goal in self.goals]
        free, label = problem.free(self.goals), self.goals[0].label if self.goals else "Collision"
        require_part_fits(label, len(free), 1)
        effectors = [effector for goal in self.goals for effector in goal.reads] + [*map(Effector, watched)]
        carriers = problem.collision.capsules.bones if problem.collision else ()
        effectors = effectors or [Effector(carriers[0])]  # with no goal, it gives the figure's size
        tree = self.tree = kinematic_tree(problem, self.frames, free, effectors, carriers, by_angles)
        self.coordinates, self.kinematics, self.effectors = tree.coordinates, tree.kinematics, tree.effectors
        self.size = tree.size
        self.reads = _spans([len(goal.reads) for goal in self.goals])
        self.spans = _spans([len(goal.rows) for goal in self.goals])
        self._describe_rows()
        self.width = len(self.coordinates) + len(self.priority)
        require_part_fits(label, self.width, len(self.frames))
        self.map = self.coordinates.map[self.kinematics.columns]
        one_each = len(self.map) > 0 and ((self.map != 0).sum(0) <= 1).all()  # as without groups: no product is needed
        self._own_value, self._own_share = np.abs(self.map).argmax(0) if one_each else None, self.map.sum(0)
        self.log = SolveLog()
        self._last: tuple[bytes, bytes, Sequence[Goal], Evaluation] | None = None
        self.compiled = CompiledModel.of(self)

    @cached_property
    def levers(self) -> Floats:
        """About how far (N,) a unit of each parameter moves the parts of the figure that no goal holds, in sizes."""
        skeleton, coordinates = self.problem.skeleton, self.coordinates
        held = skeleton.carried_by(
            skeleton.index(goal.bone)
            for goal, term in zip(self.goals, self.terms, strict=False)
            if term.priority < Priority.COST and (goal.reads[0].turns or len(goal.rows) > 2)
        )
        heads = (skeleton.rest[:, :3, 3] / skeleton.size).tolist()  # `dist` is slow on arrays
        reach = dict.fromkeys(coordinates.bones.tolist(), Proximal.LIMB_LEVER)
        for leaf in set(range(len(skeleton))) - held - set(skeleton.parents.tolist()):
            for bone in reach.keys() & skeleton.lineage(leaf):
                reach[bone] = max(reach[bone], dist(heads[leaf], heads[bone]))
        turning = np.repeat(list(reach.values()), 6) @ np.abs(coordinates.map)
        return np.where(coordinates.sliding, 1.0, turning)

    def evaluate(self, parameters: Floats, frames: Ints) -> "Evaluation":
        """The rows for parameters (n, N) at frames (n,) of the model, which may repeat."""
        # Solvers often ask again about the pose that they just reached, with other offsets or at the next frame.
        here, now = parameters.tobytes(), frames.tobytes()
        there, then, goals, last = self._last or (None, None, None, None)
        if last is None or here != there or (now != then and (len(self.coordinates.source) > 1 or not here)):
            last = Evaluation(self, Figure(self, parameters, frames), frames)
        elif now != then or goals is not self.goals:
            last = last.again(frames)
        self._last = here, now, self.goals, last
        return last

    def forget(self) -> None:
        """Drops the last evaluation, after a term has changed."""
        self._last = None

    def to_parameters(self, by_value: Floats) -> Floats:
        """Converts a Jacobian (..., C) by the joint values to one (..., N) by the parameters."""
        if self._own_value is None:
            return by_value @ self.map
        return by_value.take(self._own_value, -1) * self._own_share

    def write(self, pose: Pose, parameters: Floats, frames: Ints) -> None:
        """Puts the bones that parameters (n, N) move into the problem's clip `pose`, at frames (n,) of the model."""
        if self.compiled:
            self.compiled.write(pose, parameters, frames)
            return
        where = self.frames[frames, None], self.coordinates.bones
        pose.location[where], pose.rotation[where] = self.coordinates.channels(parameters, frames)

    def presence(self) -> Floats:
        """Each goal's influence (F, G)."""
        shares = (np.broadcast_to(at_frames(goal.presence, self.frames), len(self.frames)) for goal in self.goals)
        return np.reshape(list(shares), (-1, len(self.frames))).T

    def changes_over(self, frames: Ints) -> Flags:
        """After which of the frames (n,) an any-of goal turns to another member."""
        rows = np.append(self.frames[frames], self.frames[frames[0]])
        choices = [goal.chosen for goal in self.goals if isinstance(goal, AnyOfGoal) and goal.chosen is not None]
        changes: Flags = np.any(
            [np.zeros(len(frames), bool), *(np.diff(chosen[rows % len(chosen)]) for chosen in choices)], 0
        )
        return changes

    def _describe_rows(self) -> None:
        self.limit_terms = [LimitTerm(self, number) for number in range(len(self.coordinates.limits))]
        self.goal_rows, collision = sum(len(goal.rows) for goal in self.goals), self.problem.collision
        self.collision = CollisionTerm(self, collision, self.goal_rows) if collision else None
        self.first_limit = self.collision.place.stop if self.collision else self.goal_rows
        self.terms: list[FrameTerm] = [
            *(GoalTerm(self, number) for number in range(len(self.goals))),
            *filter(None, [self.collision]),
            *self.limit_terms,
        ]
        counts = [len(term.scale) for term in self.terms]
        self.goal_of_row = np.arange(len(self.goals)).repeat(np.array(counts[: len(self.goals)], int))
        self.scale = np.concatenate([term.scale for term in self.terms])
        self.one_sided = np.concatenate([term.one_sided for term in self.terms])
        self.priority = np.repeat([term.priority for term in self.terms], counts)
        weights = {n: at_frames(goal.weights, self.frames) for n, goal in enumerate(self.goals) if not goal.pin}
        weights |= {
            n: at_frames(goal.weights * goal.presence, self.frames)
            for n, goal in enumerate(self.goals)
            if goal in self.problem.preferences
        }
        self.weight = np.ones((max(map(len, weights.values()), default=1), len(self.scale)))
        for number, weight in weights.items():
            self.weight[:, self.spans[number]] = weight[:, None]
        self.compliance = np.where(self.priority == Priority.LIMIT, Lm.LIMIT_COMPLIANCE, 1)
        self.floor = np.where(self.one_sided, 0, -np.inf)
        if self.collision:
            self.collision.stopped = np.zeros((len(self.frames), len(self.scale)))


class Figure:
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

    def __init__(self, model: Model, figure: Figure, frames: Ints) -> None:
        self.model, self.figure, self.state, self.poses = model, figure, figure.state, figure.poses
        self._frames, in_problem = frames, model.frames[frames]
        self.measures: list[Residual] = [
            goal.measure(goal.seen(figure.poses.of(reads)), in_problem)
            for goal, reads in zip(model.goals, model.reads, strict=True)
        ]
        self.residual = np.concatenate([rows.values for term in model.terms for rows in term.rows(self, False)], 1)

    def again(self, frames: Ints) -> "Evaluation":
        """The same pose against the model's present targets at these frames, which must have the same source."""
        return Evaluation(self.model, self.figure, frames)

    @cached_property
    def contacts(self) -> Contacts:
        """The nearest pairs of a model that has collision."""
        assert self.model.collision
        return Contacts(self.model.collision, self.state, self._frames)

    @property
    def motion(self) -> EffectorJacobian:
        """The Jacobian of all the goals' effectors with respect to the joint values."""
        if self.figure.motion is None:
            self.figure.motion = self.model.effectors.motion(self.state, self.figure.matrices, self.poses)
        return self.figure.motion

    def jacobian(self, far_limits: bool = True) -> Floats:
        """The Jacobian (n, R, N). Without `far_limits`, only the goals' rows if no limit is near."""
        model, terms = self.model, self.model.terms
        if not far_limits and ((self.residual < -NEAR_LIMIT) & model.one_sided)[:, model.goal_rows :].all():
            terms = terms[: len(model.goals)]
        return np.concatenate([rows.jacobian for term in terms for rows in term.rows(self, True)], 1)

    def curvature(self, multipliers: Floats) -> Floats:
        """The kinematic part (n, N, N) of the Hessian of `multipliers` (n, R) times the residual.

        Gauss-Newton lacks this term, and so converges very slowly on a stretched limb. The goals' and the shapes' own
        curvature, and goals relative to a bone, are left out.
        """
        model, count = self.model, len(multipliers)
        multipliers = (multipliers * model.scale)[:, None]
        moments = np.zeros((count, 3, 3 * len(model.map)))
        for goal, measure, reads, rows in zip(model.goals, self.measures, model.reads, model.spans, strict=True):
            for by_site, moves, share in zip(measure[1:], self.motion.of(reads), (1, 0.5), strict=True):
                if by_site is not None and goal.relative_to is None:
                    forces = share * (multipliers[..., rows] @ by_site).reshape(count, -1, 3)
                    moments += transposed(forces) @ moves.reshape(*forces.shape[:2], -1)
        if model.collision:
            moments += self.contacts.moments(multipliers[:, 0, model.collision.place])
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
        pushes = multipliers[:, model.first_limit : model.first_limit + len(ellipses.columns), None]
        by_swing = pushes * ellipses.curvature(self.figure.values.take(ellipses.columns, 1))
        return by_swing.reshape(len(pushes), -1) @ np.concatenate(model.limit_terms[0].to_parameters) ** 2


def batch_size(problem: Problem, goals: Sequence[Goal], most: int) -> int:
    """How many frames of these goals to solve together: `most`, or fewer if they would not fit in memory."""
    if frames_at_once(6 * len(problem.skeleton) + 6 * len(goals), most) >= min(most, problem.frames):
        return most
    return frames_at_once(Model(problem, goals, np.arange(1)).width, most)


def _spans(lengths: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(lengths, initial=0))]
