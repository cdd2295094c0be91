"""The minimisation of a retarget: the penalty method with continuation, on the steps of the whole-clip optimiser.

A rough motion may lie deep inside the body on every frame. Following it frame by frame under strict priorities hooks
one limb behind another. Here all frames start at the rough motion, and the penalties on overlaps and misses grow round
by round, so that neighbouring frames leave an overlap on the same side. Smoothness is weighed against them throughout:
what can't be met is missed, and does not pop.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Flags, Floats, Ints, norm
from ..figure.pose import Pose
from ..goals import Goal
from ..kernels import job
from ..motion.admm import separable_step
from ..motion.gait import runs
from ..motion.terms import Clip
from ..optimize.term import Priority
from ..options import Admm
from ..solver.batch import FrameBatch
from ..solver.levenberg_marquardt import solve_lm
from ..solver.model import Model, batch_size
from ..solver.problem import Problem
from ..solver.proximal import proximal_step
from ..steps import Steps, stage
from .timing import Timing

_SMOOTHNESS = 0.1  # seconds
_GROWING, _SETTLING = 16, 8  # rounds
_ANCHORS = 2  # frames that fix a pose and its velocity
# The first and the last weight of a squared residual, in the figure's size. A free joint's angle weighs 1.
_PLANTED, _COLLISION, _TOUCH, _LIFTED, _SWINGING = (1e2, 3e4), (1e2, 1e5), (1e2, 3e3), (1e2, 1e4), (3e1, 1e2)
_TOUCH_TURN = 0.05  # the share of a touch's weight that keeps the hand's rotation
_FIRM = 100.0  # the factor on a planted track's weight once its footprints have their places


class Track(NamedTuple):
    """The path of a foot or a hand: a goal whose first rows are X, Y and Z, and when (F,) it is planted."""

    goal: Goal
    planted: Flags


def relaxed_steps(problem: Problem, tracks: Sequence[Track], timing: Timing) -> Steps[Pose]:
    """The motion nearest to the problem's source that holds the `tracks` exactly while they are planted.

    It avoids overlaps, and after that meets the problem's goals. A footprint moves as a whole if that makes room.
    """
    problem = replace(problem, goals=[*(track.goal for track in tracks), *problem.goals])
    if not (problem.goals or problem.collision):
        return problem.source_pose
    with job(2 * problem.frames):
        return (yield from _Relaxation(problem, tracks, timing).solve())


class _Relaxation:
    """The state of F frames, which are solved in windows.

    Attributes:
        parameters: By frame, for those that are solved.
        shifts: (tracks, F, 2), how far each track has moved over the ground, in the figure's size.
    """

    def __init__(self, problem: Problem, tracks: Sequence[Track], timing: Timing) -> None:
        self._problem, self._tracks, self._timing = problem, tracks, timing
        self._smoothness, self._count = _SMOOTHNESS * timing.frame_rate, timing.period or problem.frames
        self._pose = problem.source_pose.spread(problem.frames)
        self._stances = [_stances(track.planted[: self._count], bool(timing.period)) for track in tracks]
        self.parameters: dict[int, Floats] = {}
        self.shifts = np.zeros((len(tracks), problem.frames, 2))

    def solve(self) -> Steps[Pose]:
        """Each window looks ahead, and goes on from the one before it. The last of a loop ends on the first."""
        count, loop, ahead = self._count, bool(self._timing.period), int(Admm.LOOK_AHEAD * (self._smoothness + 1))
        length = max(batch_size(self._problem, self._problem.goals, Admm.WINDOW), 2 * ahead)
        if count <= length + 2 * ahead:
            yield from self._window(np.arange(count), np.ones(count, bool), loop)
            return self._pose
        first = 0
        while first < count:
            last = count if first + length + 2 * ahead >= count else first + length
            frames = np.arange(
                first - (_ANCHORS if first else ahead * loop), min(last + ahead, count + _ANCHORS * loop)
            )
            steps = self._window(frames % count, (frames >= first) & (frames < last), False)
            yield from stage(steps, first / count, last / count)
            first = last
        return self._pose

    def _window(self, frames: Ints, kept: Flags, closed: bool) -> Steps[None]:
        repeats = self._count < self._problem.frames and 0 not in self.parameters
        model = Model(self._problem, None, np.append(frames, np.full(int(repeats), self._count)))
        whole, free = FrameBatch.of(model), ~np.isin(frames, list(self.parameters))
        batch, parameters = whole[: len(frames)], np.zeros((len(frames), len(model.coordinates)))
        if not parameters.size:
            return
        for row in np.flatnonzero(~free):
            parameters[row] = self.parameters[frames[row]]
        joined = np.append(np.ones(len(frames) - 1, bool), closed)
        yield from self._minimise(Clip(batch, parameters, joined, np.full(len(frames), self._smoothness)), free)
        self.parameters |= zip(frames[kept].tolist(), parameters[kept], strict=True)
        self._keep(batch[kept], parameters[kept])
        if repeats:
            self.shifts[:, -1] = self.shifts[:, 0]
            self._keep(whole[-1:], whole[-1:].legal(self.parameters[0][None]))

    def _minimise(self, clip: Clip, free: Flags) -> Steps[None]:
        """The rounds of ADMM, which change the clip's parameters in place."""
        batch, banded_step = clip.batch[free], separable_step(clip, free)
        early, late = self._weights(batch)
        batch = self._shifted(replace(batch, active=late > 0))
        early, late = (np.where(late > 0, each, 1) for each in (early, late))
        hard, planted = batch.model.priority == Priority.LIMIT, self._planted(batch)
        duals, multipliers, typical = 0 * clip.parameters[free], 0 * batch.offset, 1 + 4 * self._smoothness**2
        for number in range(_GROWING + _SETTLING):
            yield number / (_GROWING + _SETTLING)
            share = min(number / (_GROWING - 1), 1)
            penalty = np.full(len(batch), typical ** (0.5 + 0.5 * share))
            firm = np.clip((number - _GROWING + 1) / _SETTLING * 2, 0, 1)
            weights = np.where(hard, np.inf, early * (late / early) ** share * _FIRM ** (firm * planted))
            wanted = banded_step(replace(clip), duals, penalty)
            drift = wanted - duals / penalty[:, None]
            clip.parameters[free], steps, multipliers = proximal_step(
                batch, clip.parameters[free], drift, penalty, weights, multipliers, min_miss=1.0
            )
            duals -= penalty[:, None] * (wanted - steps)
            if number < _GROWING and self._tracks:
                self._move_footprints(batch, batch.violation(clip.parameters[free]))
                batch = self._shifted(batch)

    def _weights(self, batch: FrameBatch) -> Floats:
        """Each row's first and last weight (2, n, R). It is zero where the row does not count."""
        model, frames = batch.model, batch.model.frames[batch.frames]
        weights = np.zeros((*batch.offset.shape, 2)) + _COLLISION
        for number, (rows, presence) in enumerate(zip(model.spans, model.presence()[batch.frames].T, strict=True)):
            own = weights[:, rows]
            if number < len(self._tracks):
                planted = self._tracks[number].planted
                own[:], own[:, :2] = _LIFTED, _SWINGING
                own *= (np.array(_PLANTED) / own) ** (self._timing.nearness(planted)[frames, None, None] ** 4)
            else:
                own[:], own[:, 3:] = _TOUCH, _TOUCH_TURN * np.array(_TOUCH)
            own *= presence[:, None, None]
        return np.moveaxis(weights, 2, 0)

    def _move_footprints(self, batch: FrameBatch, misses: Floats) -> None:
        """Moves each stance towards where its foot is pushed furthest. One that an earlier window has begun stays."""
        frames = batch.model.frames[batch.frames]
        for track, stances, shifts, rows in zip(
            self._tracks, self._stances, self.shifts, batch.model.spans, strict=False
        ):
            own, count = stances[frames], stances.max() + 1
            away = misses[:, rows.start : rows.start + 2]
            shares = norm(away) / (np.bincount(own, norm(away), count)[own] + TINY)
            moves = np.stack([np.bincount(own, shares * each, count) for each in away.T], 1)
            moves[stances[list(self.parameters)]] = 0
            shifts[: self._count] += moves[stances]
            shifts[:] = self._timing.joined(shifts, track.planted)

    def _shifted(self, batch: FrameBatch) -> FrameBatch:
        offset = np.zeros(batch.offset.shape)
        for shifts, rows in zip(self.shifts, batch.model.spans, strict=False):
            offset[:, rows.start : rows.start + 2] = shifts[batch.model.frames[batch.frames]]
        return replace(batch, offset=offset)

    def _planted(self, batch: FrameBatch) -> Flags:
        """Which rows (n, R) belong to a track that is planted."""
        planted = np.zeros(batch.offset.shape, bool)
        for track, rows in zip(self._tracks, batch.model.spans, strict=False):
            planted[:, rows] = track.planted[batch.model.frames[batch.frames], None]
        return planted

    def _keep(self, batch: FrameBatch, parameters: Floats) -> None:
        """Removes the little that the penalty leaves of each planted track's miss, and writes the frames."""
        model, held = batch.model, self._planted(batch) | (batch.model.priority == Priority.LIMIT)
        exact, met = solve_lm(self._shifted(batch.only(held)), parameters)
        model.write(self._pose, np.where(met[:, None], exact, parameters), batch.frames)


def _stances(planted: Flags, loop: bool) -> Ints:
    """For each frame the number of its stance, from 1, or 0 in the air. In a loop, a stance may cross the seam."""
    numbers = np.zeros(len(planted), int)
    for number, (first, last) in enumerate(runs(planted), 1):
        numbers[first : last + 1] = 1 if loop and planted[0] and last == len(planted) - 1 else number
    return numbers
