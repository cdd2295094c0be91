"""Follows the goals through a clip without leaving the branch that it started on.

Only a few key frames are solved one after the other. The frames between start from their interpolation, and are
solved all at once.
"""

from dataclasses import replace

import numpy as np

from ..arrays import TINY, Flags, Floats, Ints, norm
from ..solve import nearness, sqp, starts
from ..solve.newton import meet
from ..solve.task import Task

_KEY_SPACING = 0.15  # how far a goal moves against the source between key frames, as a share of the figure's size
_KEY_TOLERANCE = 3e-3
_PULL = 0.2  # the share of the way back to the source that spare freedom goes at each key frame
_FAR = 0.6
_ESCAPES = (starts.bent, starts.centred)


def track(task: Task, before: Floats | None = None) -> Floats:
    """Parameters (n, N) for frames in order of time, going on from the parameters `before` (1, N) if given."""
    source = task.legal(task.preferred)
    mismatch = task.violation(source)
    keys = _key_frames(task, mismatch)
    sizes, rough = norm(mismatch[keys]), replace(task, tolerance=max(task.tolerance, _KEY_TOLERANCE))
    coordinates, posed = task.model.coordinates, np.empty((len(keys), source.shape[1]))
    # The further the goals are from the source, the less it says, and the more a joint needs room on both sides.
    roomy = task.preferred[keys]
    roomy = roomy + np.minimum(sizes / _FAR, 1)[:, None] ** 2 * (task[keys].middle(roomy) - roomy)
    for number, key in enumerate(keys):
        frame = rough[key : key + 1]
        last = posed[number - 1 : number] if number else before
        if last is None:
            posed[number] = sqp.solve(task[key : key + 1], source[key : key + 1], cold=True)
        elif sizes[number] <= task.tolerance:
            posed[number] = source[key]
        else:
            # The correction shrinks at least as fast as the need for it, so that it has gone when a goal has.
            share = max(_PULL, 1 - sizes[number] / (sizes[max(number - 1, 0)] + TINY))
            start = frame.legal(last)
            drift = share * nearness.pull(coordinates, start, roomy[number : number + 1])
            answer, met = sqp.solve_nearby(frame, start, drift)
            posed[number] = answer if met[0] else sqp.escape(frame, answer, _ESCAPES)
    return finish(task, task.legal(_interpolated(task, keys, posed, mismatch)))


def finish(task: Task, start: Floats) -> Floats:
    """Exact parameters (n, N) near `start`. A stretch of frames that is stuck gets a second chance."""
    answers, met = sqp.solve_nearby(task, start)
    _spread(task, answers, met, np.flatnonzero(met))
    if not met.all():
        missed = np.flatnonzero(~met)
        stretches = np.split(missed, np.flatnonzero(np.diff(missed) > 1) + 1)
        rows = np.array([stretch[len(stretch) // 2] for stretch in stretches])
        trial = sqp.escape(task[rows], answers[rows], _ESCAPES)
        freed = task[rows].is_met(task[rows].violation(trial))
        answers[rows[freed]], met[rows[freed]] = trial[freed], True
        _spread(task, answers, met, rows[freed])
    return answers


def _spread(task: Task, answers: Floats, met: Flags, helpers: Ints) -> None:
    """Solves missed frames from their met neighbours, wave after wave, in place."""
    while len(helpers):
        rows, helpers = np.concatenate([helpers + 1, helpers - 1]), np.tile(helpers, 2)
        needy = ~np.append(met, True)[rows]
        if not needy.any():
            return
        rows, part = rows[needy], task[rows[needy]]
        trial, arrived = meet(part, part.legal(answers[helpers[needy]]))
        helpers = rows[arrived]
        answers[helpers], met[helpers] = trial[arrived], True


def _travel(mismatch: Floats) -> Floats:
    """How far (n,) the goals have moved against the source since the first frame."""
    return np.append(0, np.abs(np.diff(mismatch, axis=0)).max(1).cumsum())


def _key_frames(task: Task, mismatch: Floats) -> Ints:
    """The ends, a frame whenever the goals have moved on, and both sides of any change in what is asked."""
    state = np.column_stack([task.active, task.is_met(mismatch), task.frames - np.arange(len(task))])
    changes = np.flatnonzero((state[1:] != state[:-1]).any(1))
    moved_on = np.flatnonzero(np.diff(_travel(mismatch) // _KEY_SPACING)) + 1
    return np.unique(np.concatenate([[0, len(task) - 1], changes, changes + 1, moved_on]))


def _interpolated(task: Task, keys: Ints, posed: Floats, mismatch: Floats) -> Floats:
    """Parameters (n, N) between those of the key frames, in step with the goals' travel."""
    coordinates, travel = task.model.coordinates, _travel(mismatch) + 1e-9 * np.arange(len(task))
    place = np.interp(travel, travel[keys], np.arange(len(keys)))
    span = place.astype(int)
    onward = coordinates.difference(np.roll(posed, -1, 0), posed)
    return coordinates.added(posed[span], onward[span] * (place - span)[:, None])
