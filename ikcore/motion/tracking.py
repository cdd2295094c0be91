"""Follows the goals through a clip without leaving the branch that it started on.

Only a few key frames are solved one after the other. The frames between start from their interpolation, and are
solved all at once.
"""

from dataclasses import replace

import numpy as np

from ..arrays import TINY, Flags, Floats, Ints, norm
from ..solver import posture, sqp, starts
from ..solver.batch import FrameBatch
from ..solver.levenberg_marquardt import null_space_descent, solve_lm

_KEY_SPACING = 0.25  # how far a goal moves against the source between key frames, as a share of the figure's size
_KEY_TOLERANCE = 1e-2  # key frames only choose the branch; they are made exact with the others
_PULL = 0.3  # the share of the way back to the source that spare freedom goes at each key frame
_FAR = 0.6  # goals this far from the source pull a moved joint wholly towards the middle of its range
_TRIES = 7
_FLIP = np.pi / 2  # rather miss a goal than turn a joint this far to meet it
_CARRIED_ON, _GENTLE = 0.85, 0.05  # the share of a change that the next frame keeps, until it is this small


def track(batch: FrameBatch, before: Floats | None = None) -> Floats:
    """Parameters (n, N) for frames in order of time, going on from the parameters `before` (1, N) if given."""
    source = batch.legal(batch.preferred)
    mismatch = batch.violation(source)
    travel = np.append(0, np.abs(np.diff(mismatch, axis=0)).max(1).cumsum()) / _KEY_SPACING
    keys = _key_frames(batch, mismatch, travel)
    needs = norm(mismatch[keys])
    # The correction shrinks at least as fast as the need for it, so that it has gone when a goal has.
    shares = np.maximum(
        _PULL * np.diff(travel[keys], prepend=0).clip(0, 1), 1 - needs / (np.append(0, needs[:-1]) + TINY)
    )
    rough, posed = replace(batch, tolerance=max(batch.tolerance, _KEY_TOLERANCE)), source[keys]
    for number, key in enumerate(keys):
        if before is None:
            posed[number] = sqp.solve(batch[key : key + 1], source[key : key + 1], cold=True)
        elif needs[number] > batch.tolerance:
            posed[number] = _next_key(rough[key : key + 1], before, shares[number], needs[number])
        before = posed[number : number + 1]
    return finish(batch, batch.legal(_interpolated(batch, keys, posed, travel)))


def _next_key(frame: FrameBatch, last: Floats, share: float, need: float) -> Floats:
    start = frame.legal(last)
    # The further the goals are from the source, the less it says, and the more a moved joint needs room on both sides.
    moved = np.abs(start - frame.preferred)
    inward = np.clip(frame.middle(frame.preferred) - frame.preferred, -moved, moved)
    home = frame.preferred + min(need / _FAR, 1) ** 2 * inward
    answer, met = sqp.solve_nearby(frame, start, share * posture.pull(frame.model.coordinates, start, home))
    return answer if met[0] else sqp.escape(frame, answer, [starts.bent])


def finish(batch: FrameBatch, start: Floats) -> Floats:
    """Exact parameters (n, N) near `start`. Frames that are stuck get the cheap remedies first."""
    answers, met = solve_lm(batch, start)
    if not met.all():
        _spread(batch, answers.copy(), answers, met, np.flatnonzero(met))
    _free_stretches(batch, answers, met)
    if not met.all():
        answers[~met], met[~met] = sqp.solve_nearby(batch[~met], start[~met])
    _free_stretches(batch, answers, met)
    return answers


def _free_stretches(batch: FrameBatch, answers: Floats, met: Flags) -> None:
    """Starts one frame of each missed stretch again, and spreads an answer that is no flip, in place."""
    if met.all():
        return
    missed, stuck = np.flatnonzero(~met), answers.copy()
    stretches = np.split(missed, np.flatnonzero(np.diff(missed) > 1) + 1)
    rows = np.array([stretch[len(stretch) // 2] for stretch in stretches])
    tries = [starts.bent(batch[rows], stuck[rows]), *starts.about_centre(batch[rows], stuck[rows], _TRIES)]
    rows = np.tile(rows, len(tries))
    ends, arrived = solve_lm(batch[rows], np.concatenate(tries))
    if arrived.any():
        rows = rows[arrived]
        ends, coordinates = (
            null_space_descent(batch[rows], ends[arrived], stuck[rows], rounds=4),
            batch.model.coordinates,
        )
        change = np.abs(coordinates.difference(ends, stuck[rows]) * ~coordinates.sliding).max(1)
        nearest = np.argsort(change, kind="stable")[: (change < _FLIP).sum()]
        freed, first = np.unique(rows[nearest], return_index=True)
        answers[freed], met[freed] = ends[nearest[first]], True
        _spread(batch, stuck, answers, met, freed)


def _spread(batch: FrameBatch, old: Floats, answers: Floats, met: Flags, helpers: Ints) -> None:
    """Solves missed frames from their met neighbours, wave after wave, in place.

    That puts them on another branch, so the change is also carried on into the met frames beyond, dying away.
    """
    coordinates, visited = batch.model.coordinates, np.isin(range(len(batch)), helpers)
    while len(helpers):
        rows, helpers = np.concatenate([helpers + 1, helpers - 1]), np.tile(helpers, 2)
        change = coordinates.difference(answers[helpers], old[helpers])
        needy = ~np.append(visited, True)[rows] & (
            ~np.append(met, True)[rows] | (np.abs(change).max(1, initial=0) > _GENTLE)
        )
        if not needy.any():
            return
        rows, helpers, part = rows[needy], helpers[needy], batch[rows[needy]]
        eased = coordinates.added(answers[rows], _CARRIED_ON * change[needy])
        trial, arrived = solve_lm(part, part.legal(np.where(met[rows, None], eased, answers[helpers])))
        helpers, visited[rows] = rows[arrived], True
        answers[helpers], met[helpers] = trial[arrived], True


def _key_frames(batch: FrameBatch, mismatch: Floats, travel: Floats) -> Ints:
    """The ends, a frame whenever the goals have moved on, and both sides of any change in what is asked."""
    state = np.column_stack([batch.active, batch.is_met(mismatch), batch.frames - np.arange(len(batch))])
    changes = (state[1:] != state[:-1]).any(1)
    return np.flatnonzero(np.append(True, changes | (np.diff(travel // 1) > 0)) | np.append(changes, True))


def _interpolated(batch: FrameBatch, keys: Ints, posed: Floats, travel: Floats) -> Floats:
    """Parameters (n, N) between those of the key frames, in step with the goals' travel."""
    coordinates, travel = batch.model.coordinates, travel + 1e-9 * np.arange(len(batch))
    place = np.interp(travel, travel[keys], np.arange(len(keys)))
    span = place.astype(int)
    onward = coordinates.difference(np.roll(posed, -1, 0), posed)
    return coordinates.added(posed[span], onward[span] * (place - span)[:, None])
