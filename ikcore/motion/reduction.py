"""Fits a few Bezier keys to curves that have a value on every frame, within a distance in the world.

Each curve is a least-squares cubic spline. Its error is carried to the watched points by their derivatives, so a key
goes to the curve that is most to blame, wherever a point strays too far. Keys that later ones made needless are then
taken out again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from ..arrays import Flags, Floats, Ints, dot, norm
from ..errors import SolverError
from .contacts import runs

Points = Callable[[Floats, list[Floats]], Floats]
"""From times (S,) in frames and each curve's values (S, n) at them, to the watched points (S, P, 3)."""

_CHECKS = 4  # in a frame
_MARGIN = 0.96  # of the tolerance; the rest is for what happens between checks, and for single precision
_WINDOW = 400  # frames fitted together, which bounds the memory
_SMOOTH, _BROKEN = 2, 3  # a key's multiplicity as a knot
_EXACT = 1e4  # the weight of an end
_NUDGE = 1e-5


@dataclass(frozen=True, eq=False)
class FittedKeys:
    """K keys that the n components of a curve share.

    Attributes:
        points: (n, K, 3, 2): the left handle, the key and the right handle, each as (frame, value).
        smooth: (K,), whether a key's two handles lie on one line.
    """

    points: Floats
    smooth: Flags


def fit_keys(
    curves: Sequence[Floats],
    points: Points,
    tolerance: float,
    *,
    slack: Sequence[float],
    pinned: Flags | None = None,
    cyclic: bool = False,
    progress: Callable[[float], object] | None = None,
) -> tuple[list[FittedKeys], float]:
    """Keys on whole frames, counted from 0, and the furthest that they move a point.

    That exceeds the tolerance only where a key on every frame would not do.

    Args:
        curves: Each (F, n), with F of 2 or more. Between frames they are straight.
        points: Places the watched points.
        tolerance: How far a point may be from where the curves put it, on and between frames.
        slack: How far each curve's values may stray, whatever the points do.
        pinned: (F, P). Where such a point stands still from one frame to the next, it should between them too.
        cyclic: Whether the first and last key should have the same slope.
        progress: Called now and then with the share that is done. It may raise to cancel.
    """
    if not 0 < tolerance < np.inf:
        raise SolverError(f"The tolerance of the keys is {tolerance}. Give a distance above zero.")
    last = len(curves[0]) - 1
    edges = np.linspace(0, last, -(-last // _WINDOW) + 1).round().astype(int).tolist()
    parts, worst = [], 0.0
    for first, end in pairwise(edges):
        splines = [_Spline(curve, first, end, cyclic, loose) for curve, loose in zip(curves, slack, strict=True)]
        fit = _Fit(splines, points, tolerance, None if pinned is None else pinned[first : end + 1])
        for done in fit.run():
            if progress:
                progress((first + done * (end - first)) / last)
        parts.append([spline.keys() for spline in splines])
        worst = max(worst, float(norm(fit.error).max(initial=0)))
    return [_joined(pieces) for pieces in zip(*parts, strict=True)], worst


def between_frames(values: Floats, times: Floats) -> Floats:
    """Values (F, ...) at times (S,) from 0 to F - 1, along straight lines."""
    rows = times.astype(int).clip(max=len(values) - 2)
    share = (times - rows).reshape(-1, *[1] * (values.ndim - 1))
    return values[rows] + share * (values[rows + 1] - values[rows])


def held_still(points: Floats, pinned: Flags, tolerance: float) -> Floats:
    """Points (S, P, 3) at every quarter frame, with those that are `pinned` (F, P) and still kept from sagging."""
    on_frames = points[::_CHECKS]
    still = pinned[1:] & pinned[:-1] & (norm(np.diff(on_frames, axis=0)) < tolerance / 4)
    sag = between_frames(on_frames, np.arange(len(points)) / _CHECKS) - points
    sag[:-1] *= np.repeat(still, _CHECKS, axis=0)[..., None]
    most = _MARGIN**2 * tolerance  # no more is asked than a key on every frame can give
    return points + sag * most / norm(sag).clip(most)[..., None]


class _Spline:
    """One curve within a window. `knots` holds each frame's multiplicity, and `error` (S, n) the fit less the curve."""

    def __init__(self, curve: Floats, first: int, last: int, cyclic: bool, slack: float) -> None:
        self.first, self.slack = first, slack
        self.times = first + np.arange((last - first) * _CHECKS + 1) / _CHECKS
        self.wanted = between_frames(curve, self.times)
        self._data = [self.times, self.wanted, np.ones(len(self.times))]
        self._data[2][[0, -1]] = _EXACT
        steps = np.diff(curve, axis=0)
        for end, inward in ((last, -1), (first, 1)):
            if cyclic or 0 < end < len(steps):  # the curve goes on: a point just inside the end sets the slope
                reach = inward * 0.01
                slope = (steps[end - 1] + steps[end % len(steps)]) / 2
                row = zip(self._data, (end + reach, curve[end] + reach * slope, _EXACT), strict=True)
                self._data = [np.insert(column, inward, value, axis=0) for column, value in row]
        knots = np.zeros(last - first + 1, int)
        knots[[0, -1]] = _BROKEN + 1
        self.fit(knots)

    def fit(self, knots: Ints) -> None:
        """Fits the spline that has these knots."""
        times, values, weights = self._data
        vector = np.repeat(self.times[::_CHECKS], knots)
        self.knots = knots
        self._spline: Any = scipy.interpolate.make_lsq_spline(times, values, vector, w=weights, check_finite=False)
        self.error = self._spline(self.times) - self.wanted

    def room_near(self, sample: int) -> int | None:
        """The nearest step from one frame to the next that can be fitted more closely, if one is near enough."""
        middle = sample / _CHECKS - 0.5
        steps = sorted(
            range(max(int(middle) - 1, 0), min(int(middle) + 3, len(self.knots) - 1)),
            key=lambda step: abs(step - middle),
        )
        return next((step for step in steps if self.knots[step : step + 2].min() < _BROKEN), None)

    def refined(self, samples: Sequence[int]) -> Ints:
        """The knots, with one more in the segment at each of these samples, or else with its handles broken."""
        knots, keys = self.knots.copy(), np.flatnonzero(self.knots)
        steps = [step for step in map(self.room_near, samples) if step is not None]
        for segment in np.unique(np.searchsorted(keys, steps, "right") - 1):
            start, end = keys[segment : segment + 2]
            if end - start > 1:
                knots[(start + end) // 2] = _SMOOTH
            else:
                knots[[start, end]] = knots[[start, end]].clip(_BROKEN)
        return knots

    def keys(self) -> FittedKeys:
        """The spline as Bezier keys."""
        frames = self.times[::_CHECKS][self.knots > 0]
        gaps = np.diff(frames) / 3
        reaches = np.column_stack([-np.append(gaps[0], gaps), 0 * frames, np.append(gaps, gaps[-1])])
        smooth = self.knots[self.knots > 0] != _BROKEN
        sides = frames[:, None] + _NUDGE * np.sign(reaches) * ~smooth[:, None]
        values = self._spline(frames)[:, None] + self._spline(sides, 1) * reaches[..., None]
        times = np.broadcast_to((frames[:, None] + reaches)[..., None], values.shape)
        return FittedKeys(np.stack([times, values], -1).transpose(2, 0, 1, 3), smooth)


class _Fit:
    """The splines of one window. `error` (S, P, 3) is how far they put the points from where they belong."""

    def __init__(self, splines: list[_Spline], points: Points, tolerance: float, pinned: Flags | None) -> None:
        self._splines, self._points, self._limit = splines, points, _MARGIN * tolerance
        self._times, wanted = splines[0].times, [spline.wanted for spline in splines]
        self._goal = points(self._times, wanted)
        self._rates = [self._derivative(wanted, number) for number in range(len(splines))]
        if pinned is not None:
            self._goal = held_still(self._goal, pinned, tolerance)
        self.error = self._measured()

    def run(self) -> Iterator[float]:
        """Fits, and yields the share that is done."""
        yield from self._grow(0.0)
        for sweep in range(2):
            for number in range(len(self._splines)):
                self._prune(number)
                yield 0.4 + 0.3 * (sweep + number / len(self._splines))
        yield from self._grow(1.0)

    def _derivative(self, wanted: list[Floats], number: int) -> Floats:
        """Of the points by one curve's components, (S, 3 P, n)."""
        columns = []
        for nudge in _NUDGE * np.eye(wanted[number].shape[1]):
            nudged = [*wanted[:number], wanted[number] + nudge, *wanted[number + 1 :]]
            columns.append((self._points(self._times, nudged) - self._goal).reshape(len(self._times), -1) / _NUDGE)
        return np.stack(columns, -1)

    def _measured(self) -> Floats:
        return self._points(self._times, [spline.wanted + spline.error for spline in self._splines]) - self._goal

    def _refit(self, number: int, knots: Ints) -> None:
        spline = self._splines[number]
        before = spline.error
        spline.fit(knots)
        self.error = self.error + (self._rates[number] @ (spline.error - before)[..., None]).reshape(self.error.shape)

    def _grow(self, share: float) -> Iterator[float]:
        """Adds keys until the true error is within the limit, or no key can help."""
        while True:
            self.error = self._measured()
            grown = False
            for number, samples in enumerate(self._blamed()):
                spline = self._splines[number]
                if samples and ((knots := spline.refined(samples)) != spline.knots).any():
                    self._refit(number, knots)
                    grown = True
            if not grown:
                return
            yield share

    def _blamed(self) -> list[list[int]]:
        """For each curve, the samples at which it should be better."""
        blamed = [_peaks(norm(spline.error), spline.slack) for spline in self._splines]
        sizes = norm(self.error)
        for sample in _peaks(sizes.max(1, initial=0), self._limit):
            point = sizes[sample].argmax()
            shares = np.array(
                [
                    dot(rates[sample, 3 * point : 3 * point + 3] @ spline.error[sample], self.error[sample, point])
                    * (spline.room_near(sample) is not None)
                    for rates, spline in zip(self._rates, self._splines, strict=True)
                ]
            )
            for number in np.flatnonzero(shares > 0.7 * max(shares.max(), 0)):
                blamed[number].append(sample)
        return blamed

    def _prune(self, number: int) -> None:
        """Tries a curve without every third key in turn, and puts back those that are missed."""
        spline = self._splines[number]
        keys = np.flatnonzero(spline.knots)[1:-1]
        allowed, slack = np.maximum(norm(self.error), self._limit), np.maximum(norm(spline.error), spline.slack)
        for phase in range(3):
            kept, trial = spline.knots, keys[phase::3]
            while len(trial):
                knots = kept.copy()
                knots[trial] = np.where(kept[trial] == _BROKEN, _SMOOTH, 0)
                self._refit(number, knots)
                bad = np.flatnonzero((norm(self.error) > allowed).any(1) | (norm(spline.error) > slack))
                if not len(bad):
                    break
                trial = np.delete(trial, np.abs(trial[:, None] - bad / _CHECKS).argmin(0))
            if not len(trial) and spline.knots is not kept:
                self._refit(number, kept)


def _peaks(sizes: Floats, limit: float) -> list[int]:
    """The worst sample of each stretch that exceeds the limit."""
    return [first + int(sizes[first : last + 1].argmax()) for first, last in runs(sizes > limit)]


def _joined(pieces: Sequence[FittedKeys]) -> FittedKeys:
    """The keys of windows that follow each other, and share a key where they meet."""
    for before, after in pairwise(pieces):
        before.points[:, -1, 2] = after.points[:, 0, 2]
    points = np.concatenate([pieces[0].points, *(piece.points[:, 1:] for piece in pieces[1:])], 1)
    return FittedKeys(points, np.concatenate([pieces[0].smooth, *(piece.smooth[1:] for piece in pieces[1:])]))
