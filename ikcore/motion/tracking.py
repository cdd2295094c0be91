"""The first guess for a clip, which chooses its branch of solutions.

The goals are followed from frame to frame. Where that gets stuck, other candidate motions are followed through the
stretch, and dynamic programming links the candidates into the motion that misses and moves least, as IKLink does.
"""

import numpy as np

from ..arrays import TINY, Flags, Floats, Ints, dot, norm
from ..options import Proximal, Tracking
from ..solver import starts
from ..solver.batch import FrameBatch
from ..solver.choices import viterbi
from ..solver.levenberg_marquardt import follow, null_space_descent, solve_lm
from ..solver.proximal import approach, hold_pins
from ..solver.sqp import blocked, solve_lm_past_saddle
from ..solver.sweeps import tunnels
from ..steps import Steps


def track(batch: FrameBatch, before: Floats | None = None) -> Steps[tuple[Floats, Flags]]:
    """Parameters (n, N) for frames in order of time, and which frames (n,) they meet.

    Args:
        batch: The frames.
        before: (1, N), the frame before the first, if there is one.
    """
    parameters, met = yield from _forward(batch, before)
    if batch.model.collision and batch.model.collision.follow_floor(parameters, batch.frames).any():
        parameters, met = yield from _forward(batch, before)
    stopped = blocked(batch, parameters, met)  # another branch would lie on the far side of the shape
    parameters, met = yield from relink(batch, parameters, met | stopped)
    return parameters, met & ~stopped


def _forward(batch: FrameBatch, before: Floats | None) -> Steps[tuple[Floats, Flags]]:
    """Follows the goals over samples of the frames. The frames between start from their interpolation."""
    source, coordinates = batch.legal(batch.preferred), batch.model.coordinates
    errors = batch.violation(source)
    travel = np.append(0, batch.largest(np.diff(errors, axis=0)).cumsum())
    samples = _samples(batch, errors, travel)
    needs, ways = norm(errors[samples]), np.diff(travel[samples], prepend=0)
    # The correction shrinks at least as fast as the error that causes it, so that it is gone when its goal is.
    shares = np.maximum((Tracking.PULL * ways).clip(0, 1), 1 - needs / (np.append(0, needs[:-1]) + TINY))
    distances = Proximal.SPEED_RATIO * ways + Proximal.MIN_SPEED * np.diff(
        samples, prepend=-np.inf if before is None else -1
    )

    part = batch[np.append(0, samples)]  # row 0 holds the start
    posed, shares, row = np.repeat(source[:1] if before is None else before, len(part), 0), np.append(0, shares), 0
    unneeded = np.append(False, batch.is_met(errors[samples]))
    if before is None and not unneeded[1]:  # a long way from the source, Gauss-Newton does not end nearest to it
        found, met = solve_lm_past_saddle(batch[:1], source[:1])
        posed[0] = null_space_descent(batch[:1], found, batch.preferred[:1], 3) if met[0] else source[0]
    while row < len(samples):
        if unneeded[row + 1] and not unneeded[row]:
            unneeded[row + 1] = not tunnels(part[row + 1 : row + 2], posed[row : row + 1], source[samples[[row]]])[0]
        if unneeded[row + 1]:
            posed[row + 1], row = source[samples[row]], row + 1
            continue
        rows = np.arange(row, min(row + Tracking.FRAMES_A_STEP, len(samples)) + 1)
        rows = rows[: 1 + np.append(unneeded[rows[1:]], True).argmax()]
        yield row / len(samples)
        reached = rows[1 : 1 + follow(part, posed, part.preferred, shares, rows)]
        row += int(np.append(tunnels(part[reached], posed[reached - 1], posed[reached]), True).argmax())
        if row < rows[-1]:
            row += 1
            frame, last = part[row : row + 1], part[row : row + 1].legal(posed[row - 1 : row])
            found, met = solve_lm_past_saddle(frame, posed[row : row + 1])
            met &= ~tunnels(frame, last, found)
            posed[row] = found if met[0] else approach(frame, last, distances[row - 1], frame.preferred, rough=row > 1)

    place = np.interp(travel + 1e-9 * np.arange(len(batch)), travel[samples] + 1e-9 * samples, np.arange(1, len(part)))
    span, onward = place.astype(int), coordinates.difference(np.roll(posed, -1, 0), posed)
    between = batch.legal(coordinates.added(posed[span], onward[span] * (place - span)[:, None]))
    parameters, met = solve_lm(batch, between)
    met &= ~tunnels(batch, between, parameters)
    if not met.all():
        yield 1.0
        parameters[~met] = hold_pins(batch[~met], between[~met])[1]
    return parameters, met


def _samples(batch: FrameBatch, errors: Floats, travel: Floats) -> Ints:
    """The ends, a frame whenever the targets have moved on, and both sides of any change in the active goals."""
    if batch.model.collision:  # the source's own motion may bring shapes together
        return np.arange(len(batch))
    state = np.column_stack([batch.active, batch.is_met(errors), batch.frames - np.arange(len(batch))])
    changes = (state[1:] != state[:-1]).any(1)
    moved_on = np.diff(travel // Tracking.SPACING) > 0
    return np.flatnonzero(np.append(True, changes | moved_on) | np.append(changes, True))


def relink(batch: FrameBatch, parameters: Floats, met: Flags) -> Steps[tuple[Floats, Flags]]:
    """Replaces each stretch of missed frames, in place, by the best route through it and some other candidates."""
    tried = met.copy()
    while not tried.all():
        first = int(tried.argmin())
        last = first + int(np.append(tried[first:], True).argmax())
        near = slice(max(first - Tracking.MARGIN, 0), last + Tracking.MARGIN)
        stretch = np.arange(first, last) - near.start
        tracks, meets = yield from _candidates(batch[near], parameters[near], met[near], stretch)
        if len(tracks) > 1:
            parameters[near], met[near] = _best_route(batch, tracks, meets, near)
        if met[first:last].any():
            tried |= met
        else:
            tried[first:last] = True
    return parameters, met


def _candidates(batch: FrameBatch, incumbent: Floats, met: Flags, stretch: Ints) -> Steps[tuple[Floats, Flags]]:
    """The incumbent and other motions (K, n, N), and where (K, n) each is met.

    They start from the frames beside the stretch and from restarts in its middle, and go on for as long as they meet
    the goals, drawn towards the incumbent.
    """
    middle, count = stretch[len(stretch) // 2], len(batch)
    seeds = [(row, incumbent[row]) for row in (stretch[0] - 1, stretch[-1] + 1) if 0 <= row < count and met[row]]
    seeds += [(middle, pose) for pose in _restarts(batch[middle : middle + 1], incumbent[middle : middle + 1])]
    tracks, meets, shares = [incumbent], [met], np.where(met, Tracking.MERGE, 0)
    for row, pose in seeds:
        yield 1.0
        candidate, reached = incumbent.copy(), np.zeros(count, bool)
        candidate[row], reached[row] = pose, True
        for rows in (np.arange(row, count), np.arange(row, -1, -1)):
            if row in stretch or middle in rows:
                reached[rows[: 1 + follow(batch, candidate, incumbent, shares, rows)]] = True
        if (reached & ~met).any():
            tracks.append(np.where(reached[:, None], candidate, incumbent))
            meets.append(reached | met)
    return np.array(tracks), np.array(meets)


def _restarts(frame: FrameBatch, stuck: Floats) -> Floats:
    """A few poses (K, N) that meet a frame, as near to the stuck one (1, N) as restarts find."""
    tries = np.concatenate([*starts.about_centre(frame, stuck, Tracking.RESTARTS)])
    ends, met = solve_lm(frame[np.zeros(len(tries), int)], tries)
    if not met.any():
        ends = starts.restarted(frame, stuck)
        met = frame.is_met(frame.violation(ends))
    frames, near = frame[np.zeros(met.sum(), int)], np.repeat(stuck, met.sum(), 0)
    ends = null_space_descent(frames, ends[met], near, rounds=4) if met.any() else near
    return ends[np.argsort(norm(frame.model.coordinates.difference(ends, near)))[: Tracking.CANDIDATES]]


def _best_route(batch: FrameBatch, tracks: Floats, meets: Flags, near: slice) -> tuple[Floats, Flags]:
    """The route through the candidates with the least sum of squared steps and missed frames."""
    count, frames, size = tracks.shape
    shape = frames, count, count, size
    later, earlier = (
        np.broadcast_to(a, shape).reshape(-1, size)
        for a in (tracks.swapaxes(0, 1)[:, None], np.roll(tracks, 1, 1).swapaxes(0, 1)[:, :, None])
    )
    steps = batch.model.coordinates.difference(later, earlier)
    moves, costs = dot(steps, steps).reshape(shape[:3]), Tracking.MISS_COST * ~meets.T
    for end, is_joined in ((0, near.start > 0), (-1, near.stop < len(batch))):
        costs[end] += (
            is_joined * norm(batch.model.coordinates.difference(tracks[:, end], tracks[[0] * count, end])) ** 2
        )
    route = viterbi(costs, moves.__getitem__)
    return tracks[route, np.arange(frames)], meets[route, np.arange(frames)]
