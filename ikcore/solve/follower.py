"""One pose that keeps up with moving targets, as under the mouse."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import GoalError
from ..figure.pose import Pose
from ..goals.base import Goal
from . import nearness, sqp
from .fading import faded, record_marks
from .model import Model
from .newton import meet, relax
from .problem import Problem
from .result import Result
from .task import TOLERANCE, Task

_HURRIED_STEPS = 5
_HURRIED_PULL = 0.15  # any more, and a limb near full reach would tremble


class Follower:
    """Solves a problem of one frame again and again, each time from the last answer, with nothing built twice.

    Args:
        problem: One frame, with the targets where they start.
        start: The pose to go on from; by default the source.
        relax: How many rounds of each call take spare freedom back towards the source. Without them the pose drifts
            as the targets wander; each costs about as much as the rest of the call.
        tolerance: How near is met, as a share of the figure's size.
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
        self._task = Task.of(Model(problem, [problem.goals[number] for number in self._present]), tolerance)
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
        task, model = replace(self._task, deadline=time.perf_counter() + seconds), self._task.model
        model.goals = [problem.goals[number] for number in self._present]
        pose, shifts = problem.source_pose.spread(1), dict[Goal, np.ndarray]()
        if self._fades:
            task = faded(task, lambda part: sqp.solve_nearby(part, part.legal(part.preferred))[0])
            record_marks(shifts, task)
        if self._rounds and self._home_will_do(task):
            self._parameters, self._missing = self._home, False
        else:
            self._parameters = self._caught_up(task)
            if self._rounds and not task.expired:
                self._parameters = relax(task, self._parameters, task.preferred, self._rounds)
        model.write(pose, self._parameters, task.frames)
        return Result(problem, pose, (), shifts)

    def _home_will_do(self, task: Task) -> bool:
        residual = (self._at_home.again(task.frames).residual - task.shift) * task.active
        return bool(task.is_met(np.maximum(residual, task.model.floor))[0])

    def _caught_up(self, task: Task) -> Floats:
        """The next parameters. In a hurry, what worked last time comes first, and the rest only if time is left."""
        answer, met = self._parameters, np.zeros(1, bool)
        if task.deadline < np.inf:
            if not self._missing:
                pull = _HURRIED_PULL * nearness.pull(task.model.coordinates, answer, task.preferred)
                trial, met = meet(task.unhurried(), answer, pull if self._rounds else None, _HURRIED_STEPS)
            answer = trial if met[0] else sqp.rank_by_rank(task, answer)
            met = task.is_met(task.violation(answer))
        if not met[0] and (answer is self._parameters or not task.expired):
            answer, met = sqp.solve_nearby(task, answer)
        self._missing = not met[0]
        return answer
