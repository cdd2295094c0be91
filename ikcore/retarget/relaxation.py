"""Corrects a rough motion for its contacts, overlaps and touches, window by window."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from ..arrays import TINY, Flags, Floats, Ints, norm
from ..figure.pose import Pose
from ..goals import Goal
from ..kernels import job
from ..motion.gait import sample_stride
from ..motion.terms import Clip
from ..optimize.term import Priority
from ..options import Admm
from ..solver.batch import FrameBatch
from ..solver.levenberg_marquardt import solve_lm
from ..solver.model import Model, batch_size
from ..solver.problem import Problem
from ..steps import Steps, monotonic, stage
from . import penalty
from .timing import Timing

_SMOOTHNESS = 0.1  # seconds
_ANCHORS = 2  # samples that fix a pose and its velocity
# The three `penalty.Weights` of each kind of row. A planted track becomes firm once its footprints have their places.
_PLANTED, _LIFTED, _SWINGING = (1e2, 3e4, 3e6), (1e2, 1e4, 1e4), (3e1, 1e2, 1e2)
_COLLISION, _TOUCH, _TOUCH_TURN = (1e2, 1e5, 1e6), (1e2, 3e3, 3e3), (5.0, 1e2, 1e2)


class Track(NamedTuple):
    """The path of a foot or a hand.

    Attributes:
        goal: Its first rows are X, Y and Z.
        planted: (F,), when it bears weight.
        low: (F,), from 1 on the floor to 0 well clear of it.
    """

    goal: Goal
    planted: Flags
    low: Floats


def relaxed_steps(
    problem: Problem, tracks: Sequence[Track], timing: Timing, guesses: Callable[[Ints], Iterable[Pose]]
) -> Steps[Pose]:
    """The motion nearest to the problem's source that holds the `tracks` exactly while they are planted.

    It avoids overlaps, and after that meets the problem's goals. A footprint moves as a whole if that makes room.
    Where that leaves an overlap or a jerk, it starts again from the `guesses`, which are poses for some frames.
    """
    problem = replace(problem, goals=[*(track.goal for track in tracks), *problem.goals])
    if not (problem.goals or problem.collision):
        return problem.source_pose
    with job(problem.frames):
        return (yield from _Relaxation(problem, tracks, timing, guesses).solve())


class _Relaxation:
    """The correction of F frames. It is solved on samples of them, whose numbers go on round a loop."""

    def __init__(
        self, problem: Problem, tracks: Sequence[Track], timing: Timing, guesses: Callable[[Ints], Iterable[Pose]]
    ) -> None:
        self._problem, self._tracks, self._timing, self._guesses = problem, tracks, timing, guesses
        self._loop, self._frames = bool(timing.period), timing.period or problem.frames
        span = self._frames - (not self._loop)
        steps = max(span // sample_stride(timing.frame_rate), min(span, 4))
        self._samples, self._spacing = steps + (not self._loop), span / steps
        self._smoothness = _SMOOTHNESS * timing.frame_rate / self._spacing
        self._pose = problem.source_pose.spread(problem.frames)
        self._stances = [penalty.numbered(track.planted[: self._frames], self._loop) for track in tracks]
        self._track_rows = sum(len(track.goal.rows) for track in tracks)
        self._solved: dict[int, Floats] = {}  # by frame, the parameters of the samples that are kept
        self._shifts = np.zeros((len(tracks), problem.frames, 2))  # of each track over the ground, in the figure's size

    def solve(self) -> Steps[Pose]:
        """Each window looks ahead, and goes on from the one before it. The last of a loop ends on the first."""
        count, loop, ahead = self._samples, self._loop, int(Admm.LOOK_AHEAD * (self._smoothness + 1))
        fitting = batch_size(self._problem, self._problem.goals, int(Admm.WINDOW * self._spacing)) / self._spacing
        length, first = max(int(fitting), 2 * ahead), 0
        while first < count:
            last = count if first + length + 2 * ahead >= count else first + length
            closed = loop and last - first == count
            before, after = _ANCHORS if first else ahead * (loop and not closed), _ANCHORS * (loop and not closed)
            samples = np.arange(first - before, min(last + ahead, count + after))
            yield from stage(monotonic(self._window(samples, first, last, closed)), first / count, last / count)
            first = last
        return self._pose

    def _window(self, samples: Ints, first: int, last: int, closed: bool) -> Steps[None]:
        """Solves some samples, and keeps the frames from sample `first` up to sample `last`."""
        knots = np.round(np.append(samples, samples[-1:][:closed] + 1) * self._spacing).astype(int)
        times, rows = np.arange(knots[0], knots[-1] + 1), knots[: len(samples)] - knots[0]
        end = self._problem.frames if last == self._samples else round(last * self._spacing)
        kept = (times >= round(first * self._spacing)) & (times < end)
        model = Model(self._problem, None, np.where(kept, times, times % self._frames))
        if not len(model.coordinates):
            return
        batch, weights = self._weighted(FrameBatch.of(model))
        frames, nothing = model.frames[rows].tolist(), np.zeros(len(model.coordinates))
        parameters = np.array([self._solved.get(frame, nothing) for frame in frames])
        joined, free = np.append(np.ones(len(rows) - 1, bool), closed), ~np.isin(frames, list(self._solved))
        clip = Clip(batch[rows], parameters, joined, np.full(len(rows), self._smoothness))
        yield from stage(penalty.minimise(clip, free, weights[rows], adjust=self._move_footprints), 0.0, 0.7)
        if model.collision:
            guesses = (model.coordinates.of_pose(guess)[rows] for guess in self._guesses(model.frames))
            yield from stage(penalty.restart(clip, free, weights[rows], guesses), 0.7, 1.0)
        self._solved |= zip(model.frames[rows[kept[rows]]].tolist(), parameters[kept[rows]], strict=True)
        self._shift(batch)
        parameters = np.concatenate([parameters, parameters[:closed]])
        if self._spacing > 1:
            spline = scipy.interpolate.CubicSpline(knots, parameters, bc_type="periodic" if closed else "natural")
            smoothness, parameters = np.full(len(times), self._smoothness * self._spacing), batch.legal(spline(times))
            inner = kept & (np.minimum(times - times[kept][0], times[kept][-1] - times) >= _ANCHORS)
            held = (model.priority == Priority.LIMIT) | (np.arange(len(model.priority)) < self._track_rows)
            yield from penalty.refine(Clip(batch, parameters, times < times[-1], smoothness), inner, weights, held)
        self._keep(batch[kept], batch.legal(parameters)[kept])

    def _weighted(self, batch: FrameBatch) -> tuple[FrameBatch, penalty.Weights]:
        """The batch with only the rows that count, and their weights."""
        model = batch.model
        weights = np.zeros((*batch.offset.shape, 3)) + _COLLISION
        for number, (rows, presence) in enumerate(zip(model.spans, model.presence().T, strict=True)):
            own = weights[:, rows]
            if number < len(self._tracks):
                own[:], own[:, :2] = _LIFTED, _SWINGING
                track, firm = self._tracks[number], np.zeros(own.shape[:2])
                firm[:] = self._timing.nearness(track.planted)[model.frames, None] ** 4
                firm[:, 2:] = np.maximum(firm[:, 2:], track.low[model.frames, None])
                own *= (np.array(_PLANTED) / own) ** firm[..., None]
            else:
                own[:], own[:, 3:] = _TOUCH, _TOUCH_TURN
            own *= presence[:, None, None] ** 4
        weights[:, model.priority == Priority.LIMIT] = np.inf
        self._shift(batch := replace(batch, active=weights[..., 0] > TINY))
        return batch, penalty.Weights(*np.moveaxis(weights.clip(TINY), 2, 0))

    def _move_footprints(self, batch: FrameBatch, misses: Floats) -> None:
        """Moves each stance towards where its foot is pushed furthest. One that an earlier window has begun stays."""
        if not (self._tracks and batch.model.collision):
            return
        frames = batch.model.frames[batch.frames]
        for number, (track, stances) in enumerate(zip(self._tracks, self._stances, strict=True)):
            own, count, shifts = stances[frames], stances.max() + 1, self._shifts[number]
            away = misses[:, batch.model.spans[number]][:, :2]
            shares = norm(away) / (np.bincount(own, norm(away), count)[own] + TINY)
            moves = np.stack([np.bincount(own, shares * each, count) for each in away.T], 1)
            moves[stances[list(self._solved)]] = 0
            shifts[: self._frames] += moves[stances]
            shifts[:] = self._timing.joined(shifts, track.planted)
        self._shift(batch)

    def _shift(self, batch: FrameBatch) -> None:
        """Sets the batch's offsets to the shifts of the tracks."""
        for shifts, rows in zip(self._shifts, batch.model.spans, strict=False):
            batch.offset[:, rows.start : rows.start + 2] = shifts[batch.model.frames[batch.frames]]

    def _keep(self, batch: FrameBatch, parameters: Floats) -> None:
        """Removes the little that the penalty leaves of each planted track's miss, and writes the frames."""
        model = batch.model
        held = np.tile(model.priority == Priority.LIMIT, (len(batch), 1))
        for track, rows in zip(self._tracks, model.spans, strict=False):
            held[:, rows] = track.planted[model.frames[batch.frames], None]
        exact, met = solve_lm(batch.only(held), parameters)
        model.write(self._pose, np.where(met[:, None], exact, parameters), batch.frames)
