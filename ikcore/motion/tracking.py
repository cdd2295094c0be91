"""Follows the goals through a clip without leaving the branch that it started on.

Only a few key frames are solved one after the other. The frames between start from their interpolation, and are
solved all at once.
"""

from dataclasses import replace

import numpy as np

from ..arrays import TINY, Floats, Ints, norm
from ..solve import nearness, sqp
from ..solve.newton import meet
from ..solve.task import Task

_KEY_SPACING = 0.15  # how far a goal moves against the source between key frames, as a share of the figure's size
_KEY_TOLERANCE = 3e-3
_PULL = 0.2  # the share of the way back to the source that spare freedom goes at each key frame
_REPAIR_WAVES = 12


def track(task: Task, before: Floats | None = None) -> Floats:
    """Parameters (n, N) for frames in order of time, going on from the parameters `before` (1, N) if given."""
    source = task.legal(task.preferred)
    mismatch = task.violation(source)
    keys = _key_frames(task, mismatch)
    sizes, rough = norm(mismatch[keys]), replace(task, tolerance=max(task.tolerance, _KEY_TOLERANCE))
    coordinates, posed = task.model.coordinates, np.empty((len(keys), source.shape[1]))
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
            answer, met = sqp.solve_nearby(frame, start, share * nearness.pull(coordinates, start, frame.preferred))
            posed[number] = answer if met[0] else sqp.escape(frame, answer, far=False)
    return finish(task, task.legal(_interpolated(task, keys, posed, mismatch)))


def finish(task: Task, start: Floats) -> Floats:
    """Exact parameters (n, N) near `start`. A frame that is stuck gets a second chance from its neighbours."""
    answers, met = sqp.solve_nearby(task, start)
    fresh = met
    for _ in range(_REPAIR_WAVES):
        helpers = np.flatnonzero(fresh)
        rows, helpers = np.concatenate([helpers + 1, helpers - 1]), np.tile(helpers, 2)
        needy = ~np.append(met, True)[rows]
        if not needy.any():
            break
        rows, part = rows[needy], task[rows[needy]]
        trial, arrived = meet(part, part.legal(answers[helpers[needy]]))
        answers[rows[arrived]], fresh = trial[arrived], np.isin(range(len(task)), rows[arrived])
        met = met | fresh
    return answers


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
