"""Solving a clip as a whole."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats, Ints, norm
from ..errors import SolverError
from ..figure.pose import Pose
from ..goals.base import Goal
from ..solver.batch import FrameBatch
from ..solver.choices import settled
from ..solver.classic import method_named
from ..solver.fading import record_offsets, with_blended_targets
from ..solver.levenberg_marquardt import null_space_descent
from ..solver.log import SolveLog
from ..solver.model import Model, batch_size
from ..solver.options import TOLERANCE
from ..solver.parts import independent_parts
from ..solver.problem import Problem
from ..solver.result import Result
from ..steps import Steps, run
from .smoothing import smooth
from .tracking import finish, track

MAX_SMOOTHNESS = 1000
_WINDOW = 600  # frames solved together, besides the look-ahead
_LOOK_AHEAD = 10  # in units of the smoothness: by then a frame's effect has died away
_JOIN = 2  # frames that fix a pose and its velocity


def solve_clip(
    problem: Problem,
    *,
    smoothness: float = 2.5,
    loop: bool = False,
    join: tuple[bool, bool] = (False, False),
    method: str = "sqp",
    tolerance: float = TOLERANCE,
    progress: Callable[[float], object] | None = None,
) -> Result:
    """The best legal motion: goals and limits hold at each frame, and the correction to the source is smooth.

    Args:
        problem: What is asked, with its frames in order of time.
        smoothness: Over about how many frames a correction builds up and dies away, where the goals leave a choice.
            Raise it against pops; the body then prepares earlier. At 0 each frame only goes on from the last.
        loop: Whether the motion repeats. The last frame may be the first one again, or the one before it.
        join: Whether the untouched source goes on before the first frame and after the last.
        method: The solver's name. Any but the default goes frame by frame, with no smoothing, loop or join.
        tolerance: How near is met, as a share of the figure's size.
        progress: Called often, with the share that is done. It may raise to cancel.
    """
    steps = clip_steps(problem, smoothness=smoothness, loop=loop, join=join, method=method, tolerance=tolerance)
    return run(steps, progress)


def clip_steps(
    problem: Problem,
    *,
    smoothness: float = 2.5,
    loop: bool = False,
    join: tuple[bool, bool] = (False, False),
    method: str = "sqp",
    tolerance: float = TOLERANCE,
) -> Steps[Result]:
    """`solve_clip` as a generator."""
    if not 0 <= smoothness <= MAX_SMOOTHNESS:
        raise SolverError(f"The smoothness is {smoothness}. Give from 0 to {MAX_SMOOTHNESS} frames.")
    yield 0.0
    attempt = partial(solve_clip, smoothness=0, method=method, tolerance=tolerance)
    problem = settled(problem, attempt, along_path=True)
    parts = independent_parts(problem, [goal for goal in problem.goals if goal.presence.any()])
    clip = _Clip(problem, smoothness, tolerance, method)
    for goals in parts:
        yield from (frames / problem.frames / len(parts) for frames in clip.solve(goals, loop, join))
    yield 1.0
    notes: tuple[str, ...] = ()
    if method != "sqp" and (smoothness or loop or any(join)):
        notes = (f'The solver "{method}" goes frame by frame: it cannot smooth, loop or join. Choose "sqp" for that.',)
    return Result(problem, clip.pose, notes, clip.offsets, clip.log)


class _Clip:
    """The answer, as it grows window by window. Memory does not grow with the clip, apart from the answer itself."""

    def __init__(self, problem: Problem, smoothness: float, tolerance: float, method: str) -> None:
        self._problem, self._tolerance, self._solver = problem, tolerance, method_named(method)
        self._whole = method == "sqp"
        self._smoothness = smoothness * self._whole
        self._frames_done = 0.0
        self.pose: Pose = problem.source_pose.spread(problem.frames)
        self.log = SolveLog()
        self.offsets: dict[Goal, Floats] = {}

    def solve(self, goals: list[Goal], loop: bool, join: tuple[bool, bool]) -> Iterator[float]:
        """Solves one independent part."""
        count, ahead = self._problem.frames, int(np.ceil(_LOOK_AHEAD * self._smoothness))
        length = max(batch_size(self._problem, goals, _WINDOW), 3 * ahead, 2 * _JOIN)
        if loop and self._whole and 2 < count <= 2 * (length + ahead):
            self._solve_cycle(goals)
            self._frames_done += count
            return
        first = 0
        answers: Floats = np.zeros((0, 0))
        while first < count:
            last = count if first + length + 2 * ahead >= count else first + length
            batch = self._task(goals, np.arange(first, min(last + ahead, count)))
            joins = (join[0] and first == 0 and not loop, join[1] and last == count and not loop)
            before, after = (np.zeros((_JOIN * joined, batch.low.shape[1])) for joined in joins)
            if first == 0:
                answers = self._track(batch)
            else:  # what the last window saw ahead is this one's beginning
                answers = np.concatenate([answers[length:], self._track(batch[ahead:], answers[-1:])])
            self._frames_done += (last - first) / 2
            yield self._frames_done
            answers = self._smoothed(batch, answers, (before, after), overlap=ahead if first else 0)
            self._keep(batch[: last - first], answers[: last - first])
            self._frames_done += (last - first) / 2
            yield self._frames_done
            first = last
        if loop and self._whole and count > 2:
            self._close_seam(goals, ahead + _JOIN + 1)

    def _solve_cycle(self, goals: list[Goal]) -> None:
        batch = self._task(goals, np.arange(self._problem.frames))
        lap = batch[: len(batch) - _repeats_first_frame(batch[np.array([0, 1, -2, -1])])]
        answers = track(lap, track(lap)[-1:])  # the second lap starts where the first ended, so its ends are near
        answers = self._smoothed(lap, answers, (answers[:0], answers[:0]), cyclic=True)
        self._keep(batch, finish(batch, batch.legal(answers[np.arange(len(batch)) % len(lap)])))

    def _close_seam(self, goals: list[Goal], reach: int) -> None:
        """Smooths a long loop once more, in a window across its seam."""
        count = self._problem.frames
        batch = self._task(goals, np.arange(-reach, reach) % count)
        answers = batch.legal(batch.model.coordinates.of_pose(self.pose[batch.model.frames]))
        repeats = _repeats_first_frame(batch[reach + np.array([0, 1, -2, -1])])
        rows = np.delete(np.arange(len(batch)), [reach - 1] if repeats else [])[_JOIN:-_JOIN]
        answers[rows] = self._smoothed(batch[rows], answers[rows], (answers[:_JOIN], answers[-_JOIN:]))
        answers[reach - repeats] = answers[reach]
        self._keep(batch, finish(batch, batch.legal(answers)))

    def _task(self, goals: list[Goal], frames: Ints) -> FrameBatch:
        model = Model(self._problem, goals, frames)
        model.log = self.log
        batch = _within_chains(FrameBatch.of(model, self._tolerance))
        return with_blended_targets(batch, lambda without_goal: self._relaxed(without_goal, self._track(without_goal)))

    def _relaxed(self, batch: FrameBatch, answers: Floats) -> Floats:
        """Answers that no longer depend on the frames before. A fade starts from such a pose, so it must be one."""
        return null_space_descent(batch, answers, batch.preferred, rounds=10) if self._whole else answers

    def _track(self, batch: FrameBatch, before: Floats | None = None) -> Floats:
        if self._whole:
            return track(batch, before)
        answers = np.zeros(batch.low.shape)
        for row in range(len(batch)):
            frame = batch[row : row + 1]
            start = frame.legal(answers[:1] if before is None else before)
            before = answers[row : row + 1] = self._solver(frame, start, before is None)
        return answers

    def _smoothed(
        self, batch: FrameBatch, answers: Floats, ends: tuple[Floats, Floats], cyclic: bool = False, overlap: int = 0
    ) -> Floats:
        """Exact, smooth answers. The first `overlap` frames, which are smooth already, fade into the new ones."""
        if not self._smoothness:
            return self._relaxed(batch, answers) if batch.offset.any() or self._problem.comfort else answers
        if not (answers.any() or ends[0].any()):
            return answers
        smoother, coordinates = smooth(batch, answers, self._smoothness, ends, cyclic), batch.model.coordinates
        if overlap:
            old, fade = answers[:overlap], np.sin(np.linspace(0, np.pi / 2, overlap))[:, None] ** 2
            smoother[:overlap] = coordinates.added(old, fade * coordinates.difference(smoother[:overlap], old))
        smoother = finish(batch, batch.legal(smoother))
        return np.where(batch.improves(answers, smoother, by=0.01)[:, None], answers, smoother)

    def _keep(self, batch: FrameBatch, answers: Floats) -> None:
        batch.model.write(self.pose, answers, batch.frames)
        record_offsets(self.offsets, batch)


def _within_chains(batch: FrameBatch) -> FrameBatch:
    """Holds still, frame by frame, the bones that would serve a present goal without being in a present chain."""
    model, coordinates = batch.model, batch.model.coordinates
    present = model.presence() > 0
    if present.all():
        return batch
    moved_by = (coordinates.map != 0).reshape(len(coordinates.bones), 6, len(coordinates)).any(1)
    in_chain = np.array([np.isin(coordinates.bones, list(chain)) for chain in model.chains])
    felt = np.array([np.isin(coordinates.bones, list(model.problem.movers(goal))) for goal in model.goals])
    still = (present @ felt @ moved_by) & ~(present @ in_chain @ moved_by)
    return replace(batch, low=np.where(still, 0, batch.low), high=np.where(still, 0, batch.high))


def _repeats_first_frame(ends: FrameBatch) -> bool:
    """Whether a loop's last frame asks for the same as its first, given its first two and last two frames."""
    first, second, last_but_one, last = ends.violation(np.zeros(ends.low.shape))
    return bool(norm(last - first) <= 0.25 * (norm(second - first) + norm(last - last_but_one)) + ends.tolerance)
