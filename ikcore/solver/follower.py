"""Warm-started IK for one pose whose targets move, as under the mouse."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import GoalError
from ..figure.pose import Pose
from ..goals.base import Goal
from . import posture, sqp
from .batch import FrameBatch
from .fading import record_offsets, with_blended_targets
from .levenberg_marquardt import null_space_descent, solve_lm
from .log import SolveLog
from .model import Model
from .options import TOLERANCE
from .problem import Problem
from .result import Result

_HURRIED_STEPS = 5
_HURRIED_PULL = 0.15  # any more, and a limb near full reach would tremble


class Follower:
    """Solves a problem of one frame repeatedly, each time from the last result, with the model built once.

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
        self._task = FrameBatch.of(Model(problem, [problem.goals[number] for number in self._present]), tolerance)
        self._fades = bool((self._task.model.presence() < 1).any())
        given = np.zeros(self._task.low.shape) if start is None else self._task.model.coordinates.of_pose(start)
        self._parameters, self._missing = self._task.legal(given), False
        self._home = self._task.legal(self._task.preferred)
        self._at_home = self._task.evaluate(self._home)[1]

    def follow(self, targets: Sequence[ArrayLike | None], seconds: float = np.inf) -> Result:
        """The pose for new targets.

        Args:
            targets: One for each of the problem's goals; None leaves a target where it was.
            seconds: After this long, the best pose so far is the answer, and the next call goes on from it. A call
                always takes a few steps, and keeps the pins, however short the time.
        """
        problem = self._problem = self._problem.with_targets(targets)
        batch, model = replace(self._task, deadline=time.perf_counter() + seconds), self._task.model
        model.goals = [problem.goals[number] for number in self._present]
        model.log = SolveLog()
        pose, offsets = problem.source_pose.spread(1), dict[Goal, np.ndarray]()
        if self._fades:
            batch = with_blended_targets(batch, lambda part: sqp.solve_nearby(part, part.legal(part.preferred))[0])
            record_offsets(offsets, batch)
        if self._rounds and self._home_will_do(batch):
            self._parameters, self._missing = self._home, False
        else:
            self._parameters = self._caught_up(batch)
            if self._rounds and not batch.expired:
                self._parameters = null_space_descent(batch, self._parameters, batch.preferred, self._rounds)
        model.write(pose, self._parameters, batch.frames)
        return Result(problem, pose, (), offsets, model.log)

    def _home_will_do(self, batch: FrameBatch) -> bool:
        residual = (self._at_home.again(batch.frames).residual - batch.offset) * batch.active
        return bool(batch.is_met(np.maximum(residual, batch.model.floor))[0])

    def _caught_up(self, batch: FrameBatch) -> Floats:
        """The next parameters. In a hurry, what worked last time comes first, and the rest only if time is left."""
        answer, met = self._parameters, np.zeros(1, bool)
        if batch.deadline < np.inf:
            if not self._missing:
                pull = _HURRIED_PULL * posture.pull(batch.model.coordinates, answer, batch.preferred)
                trial, met = solve_lm(batch.unhurried(), answer, pull if self._rounds else None, _HURRIED_STEPS)
            answer = trial if met[0] else sqp.solve_by_priority(batch, answer)
            met = batch.is_met(batch.violation(answer))
        if not met[0] and (answer is self._parameters or not batch.expired):
            answer, met = sqp.solve_nearby(batch, answer)
        self._missing = not met[0]
        return answer
