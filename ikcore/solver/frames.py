"""`solve`: IK for each frame independently."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from ..arrays import Floats
from ..errors import SkeletonError
from ..figure.pose import Pose
from ..goals.base import Goal
from ..kernels import job
from ..options import TOLERANCE
from ..steps import Steps, run
from .batch import FrameBatch
from .choices import settled
from .classic import method_named
from .fading import record_offsets, with_blended_targets
from .log import SolveLog
from .model import Model, batch_size
from .parts import independent_parts
from .preferences import has_preferences, relaxed
from .problem import Problem
from .result import Result
from .stops import Stops
from .sweeps import on_floor

_BATCH = 512  # frames at a time: enough to hide numpy's overhead, few enough to stay in the cache


def solve(
    problem: Problem,
    start: Pose | None = None,
    *,
    method: str = "sqp",
    tolerance: float = TOLERANCE,
    seconds: float = np.inf,
) -> Result:
    """The best pose within the limits for each frame, whatever the other frames do. For motion, see `solve_clip`.

    Args:
        problem: The skeleton, goals and source.
        start: A warm start, such as the last result. The solver then stays on its branch. Without one it starts from
            the source, and tries other starts if it gets stuck.
        method: The solver's name, a key of `SOLVERS`.
        tolerance: The miss at which the solver stops, as a share of the figure's size.
        seconds: After this long, the best pose so far is returned. The result then depends on the machine.

    Returns:
        The pose and each goal's miss. A goal that cannot be met is no error.

    Raises:
        TetherError: An argument is unusable, or the problem is too large.
    """
    return run(solve_steps(problem, start, method=method, tolerance=tolerance, seconds=seconds))


def solve_steps(
    problem: Problem,
    start: Pose | None = None,
    *,
    method: str = "sqp",
    tolerance: float = TOLERANCE,
    seconds: float = np.inf,
) -> Steps[Result]:
    """`solve` as a generator."""
    with job(problem.frames, hurried=seconds < np.inf):
        return (yield from _steps(problem, start, method, tolerance, seconds))


def _steps(problem: Problem, start: Pose | None, method: str, tolerance: float, seconds: float) -> Steps[Result]:
    solver, deadline = method_named(method), time.perf_counter() + seconds
    if start is not None:
        problem.skeleton.check(start)
        if len(start) not in (1, problem.frames):
            raise SkeletonError(f"The start has {len(start)} frames. Give it 1 or {problem.frames}.")
    else:
        attempt = partial(solve, method=method, tolerance=tolerance)
        problem = settled(problem, lambda trial: attempt(trial, seconds=deadline - time.perf_counter()))

    def solved(batch: FrameBatch) -> Floats:
        model = batch.model
        given = np.zeros(1) if start is None else model.coordinates.of_pose(start.at_frames(model.frames))
        found = solver(batch, batch.legal(given[batch.frames % len(given)].reshape(len(batch), -1)), start is None)
        return relaxed(batch, found, rounds=10) if has_preferences(batch) else found

    pose, offsets, log = problem.source_pose.spread(problem.frames), dict[Goal, Floats](), SolveLog()
    for model in _models(problem):
        model.log = log
        batch = with_blended_targets(replace(FrameBatch.of(model, tolerance), deadline=deadline), solved)
        batch = Stops().applied(batch)
        model.write(pose, on_floor(batch, solved(batch)), batch.frames)
        record_offsets(offsets, batch)
        yield 0.0
    return Result(problem, pose, (), offsets, log)


def _models(problem: Problem) -> Iterator[Model]:
    """A model for each independent part of each batch of frames at which the same goals are present."""
    present = np.zeros((problem.frames, len(problem.goals) + 1), bool)
    for number, goal in enumerate(problem.goals):
        present[:, number] = goal.presence > 0
    # Each row as one value: `unique` along an axis would cost a tenth of a small solve.
    _, firsts, pattern_of = np.unique(present.view(f"V{present.shape[1]}")[:, 0], True, True)
    for number, pattern in enumerate(present[firsts]):
        frames = np.flatnonzero(pattern_of == number)
        for part in independent_parts(problem, list(compress(problem.goals, pattern))):
            batch = batch_size(problem, part, _BATCH)
            for first in range(0, len(frames), batch):
                yield Model(problem, part, frames[first : first + batch])
