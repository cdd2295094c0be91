"""One pose that keeps up with moving targets, as under the mouse."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import GoalError
from ..figure.pose import Pose
from ..goals.base import Goal
from . import sqp
from .fading import faded, record_marks
from .model import Model
from .newton import relax
from .problem import Problem
from .result import Result
from .task import TOLERANCE, Task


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
        self._parameters = self._task.legal(given)

    def follow(self, targets: Sequence[ArrayLike | None], seconds: float = np.inf) -> Result:
        """The pose for new targets.

        Args:
            targets: One for each of the problem's goals; None leaves a target where it was.
            seconds: After this long, the best pose so far is the answer, and the next call goes on from it.
        """
        problem = self._problem = self._problem.with_targets(targets)
        task, model = replace(self._task, deadline=time.perf_counter() + seconds), self._task.model
        model.goals = [problem.goals[number] for number in self._present]
        pose, shifts = problem.source_pose.spread(1), dict[Goal, np.ndarray]()
        if self._fades:
            task = faded(task, lambda part: sqp.solve_nearby(part, part.legal(part.preferred))[0])
            record_marks(shifts, task)
        self._parameters = sqp.solve_nearby(task, self._parameters)[0]
        if self._rounds:
            home = task.legal(task.preferred)
            at_home = task.is_met(task.violation(home))[0]
            self._parameters = home if at_home else relax(task, self._parameters, task.preferred, self._rounds)
        model.write(pose, self._parameters, task.frames)
        return Result(problem, pose, (), shifts)
