"""Warm-started IK for one pose whose targets move, as under the mouse."""

import time
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, norm
from ..errors import GoalError
from ..figure.pose import Pose
from ..goals.base import Goal
from ..kernels import job
from ..options import TOLERANCE, Admm, Colliding, Following, Lm, Proximal
from . import posture, sqp
from .batch import FrameBatch
from .compiled import CompiledModel
from .fading import record_offsets, with_blended_targets
from .levenberg_marquardt import solve_lm
from .log import SolveLog
from .model import Model
from .parts import affected_preferences
from .preferences import relaxed
from .problem import Problem
from .proximal import approach
from .result import Result
from .stops import Stops
from .sweeps import on_floor, tunnels


class Follower:
    """Solves a problem of one frame repeatedly, each time from the last result, with the model built once.

    While the targets move in small steps, so does the pose. At the edge of reach, a goal that is no pin then lags a
    little instead of making the body flip, and catches up once its target rests.

    Args:
        problem: One frame, with the targets where they start.
        start: The pose to start from; by default the source.
        relax: The steps of null-space descent towards the source in each call. Without them the pose drifts as the
            targets wander; each costs about as much as the rest of the call.
        tolerance: The miss at which the solver stops, as a share of the figure's size.
    """

    def __init__(
        self, problem: Problem, start: Pose | None = None, *, relax: int = 1, tolerance: float = TOLERANCE
    ) -> None:
        if problem.frames != 1:
            raise GoalError(f"A follower solves one frame, not {problem.frames}. Use solve_clip for a motion.")
        self._problem, self._rounds = problem, relax
        self._present = [number for number, goal in enumerate(problem.goals) if goal.presence[0] > 0]
        if not self._present:
            raise GoalError("A follower has no goal to follow. Give it one with influence and weight.")
        goals = [problem.goals[number] for number in self._present]
        self._preferences = affected_preferences(problem, set().union(*map(problem.chain, goals)))
        self._batch = FrameBatch.of(Model(problem, goals + self._preferences), tolerance)
        self._fades = bool(any(goal.presence[0] < 1 for goal in goals))
        given = np.zeros(self._batch.low.shape) if start is None else self._batch.model.coordinates.of_pose(start)
        self._parameters = self._batch.legal(given)
        self._violation: Floats | float = 0.0 if start is None else self._batch.violation(self._parameters)
        self._stops = Stops()
        self._home = self._batch.legal(self._batch.preferred)

    def follow(self, targets: Sequence[ArrayLike | None], seconds: float = np.inf) -> Result:
        """The pose for new targets.

        Args:
            targets: One for each of the problem's goals; None leaves a target where it was.
            seconds: After this long, the best pose so far is the answer, and the next call goes on from it. A call
                always takes a few steps, and keeps the pins, however short the time.
        """
        problem = self._problem = self._problem.with_targets(targets)
        batch, model = replace(self._batch, deadline=time.perf_counter() + seconds), self._batch.model
        model.goals = [problem.goals[number] for number in self._present] + self._preferences
        model.log = SolveLog()
        if not model.compiled:
            with job(1, hurried=seconds < np.inf):
                model.compiled = CompiledModel.of(model)
        pose, offsets = problem.source_pose.spread(1), dict[Goal, np.ndarray]()
        if self._fades:
            batch = with_blended_targets(batch, lambda part: sqp.solve_nearby(part, part.legal(part.preferred))[0])
            record_offsets(offsets, batch)
        batch = self._stops.applied(batch, self._parameters)
        if self._rounds and batch.is_met(batch.violation(self._home))[0]:
            self._parameters, self._violation = self._home, 0.0
        else:
            self._parameters, met = self._next(batch)
            if problem.collision and problem.collision.is_uneven:
                self._parameters, met = on_floor(batch, self._parameters), False
            self._violation = 0.0 if met else batch.violation(self._parameters)
        model.write(pose, self._parameters, batch.frames)
        return Result(problem, pose, (), offsets, model.log)

    def prefer(self, targets: Sequence[ArrayLike | None]) -> None:
        """Sets a target for each of the problem's preferences, for the next `follow`. None leaves one where it was."""
        old = self._problem.preferences
        if len(targets) != len(old):
            raise GoalError(f"There are {len(targets)} targets for {len(old)} preferences. Give one for each.")
        new = {goal: goal if to is None else goal.with_target(to) for goal, to in zip(old, targets, strict=True)}
        self._problem = copy(self._problem)  # which checks nothing again
        object.__setattr__(self._problem, "preferences", list(new.values()))
        self._preferences = [new[goal] for goal in self._preferences]

    def _next(self, batch: FrameBatch) -> tuple[Floats, bool]:
        """The next parameters, and whether they are known to meet the goals."""
        start, coordinates = self._parameters, batch.model.coordinates
        drift = (
            Following.PULL * posture.pull(coordinates, start, batch.preferred)
            if self._rounds and not self._preferences
            else None
        )
        found, met = solve_lm(
            batch.unhurried(), start, drift, Lm.ITERATIONS if batch.deadline == np.inf else Following.HURRIED_STEPS
        )
        if met[0] and not self._rounds and norm(batch.model.levers * (found - start))[0] <= Admm.MIN_SPEED:
            return found, True
        travel = float(batch.largest(batch.violation(start) - self._violation)[0])
        free = not batch.negligible < travel < Following.JUMP
        allowed = np.inf if free else max(Following.SPEED_RATIO * travel, Admm.MIN_SPEED)
        if not met[0] and travel >= Following.JUMP:
            found, met = sqp.solve_nearby(batch, start)
        elif not met[0] and not batch.expired and (free or batch.deadline == np.inf or not np.any(self._violation)):
            found, met = sqp.solve_lm_past_saddle(batch, found)

        def moved(parameters: Floats) -> float:
            return float(norm(batch.model.levers * coordinates.difference(parameters, start))[0])

        step = moved(found)
        is_short = travel + step < Colliding.TUNNEL_DEPTH
        is_near = met[0] and step <= allowed and (free or is_short or not tunnels(batch, start, found)[0])
        if not (is_near or travel >= Following.JUMP):
            distance = np.inf if free else Proximal.SPEED_RATIO * travel + Proximal.MIN_SPEED
            return approach(batch, start, distance, batch.preferred if self._rounds else None), False
        # The preferences' steps are taken however late it is, if they are cheap or the targets are at rest.
        if self._rounds and (not batch.expired or (self._preferences and (batch.model.compiled or free))):
            better = relaxed(batch, found, self._rounds * (10 if free and self._preferences else 1), allowed - step)
            found = better if self._preferences or moved(better) <= allowed else found
        return found, bool(met[0])
