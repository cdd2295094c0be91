"""Keyframe reduction: fits few Bezier keys to densely sampled curves, within a tolerance in world space.

Each curve is a least-squares cubic spline. Jacobians map its error to the tracked points. Wherever a point exceeds
the tolerance, a knot is inserted in the curves that contribute most to that error. Redundant knots are then removed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import scipy

from ..arrays import Flags, Floats, Ints, dot, norm, runs
from ..errors import SolverError
from ..steps import Steps, stage

Points = Callable[[Floats, list[Floats]], Floats]
"""Maps times (S,) in frames, and each curve's values (S, n) at those times, to the tracked points (S, P, 3)."""

_SUBFRAMES = 4  # error samples per frame
_MARGIN = 0.96  # of the tolerance; the rest is for what happens between checks, and for single precision
_WINDOW = 400  # frames fitted together, which bounds the memory
_SMOOTH, _CORNER = 2, 3  # a key's multiplicity as a knot
_END_WEIGHT = 1e4  # the least-squares weight that holds a window's ends in place
_EPSILON = 1e-5  # the step of finite differences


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
    curved: bool = False,
) -> Steps[tuple[list[FittedKeys], float]]:
    """Fits Bezier keys on whole frames, counted from 0. This is a generator: see `ikcore.steps`.

    Args:
        curves: Each (F, n), with F of 2 or more, interpolated linearly between frames.
        points: Computes the tracked points from the curves' values.
        tolerance: The largest allowed displacement of a point, on and between frames.
        slack: The largest allowed error in each curve's own values, even where no point is affected.
        pinned: (F, P). A pinned point that is still on two consecutive frames is also kept still between them.
        cyclic: Whether the first and last key should have the same slope.
        curved: Whether the curves are cubic splines between frames instead. Fast motion then takes far fewer keys.

    Returns:
        Each curve's keys, and the largest displacement of a point. That exceeds the tolerance only if a key on every
        frame would too.

    Raises:
        SolverError: The tolerance is not a positive number.
    """
    if not 0 < tolerance < np.inf:
        raise SolverError(f"The tolerance of the keys is {tolerance}. Give a distance above zero.")
    last = len(curves[0]) - 1
    edges = np.linspace(0, last, -(-last // _WINDOW) + 1).round().astype(int).tolist()
    parts, worst = [], 0.0
    between = [
        scipy.interpolate.CubicSpline(np.arange(last + 1), curve) if curved else partial(between_frames, curve)
        for curve in curves
    ]
    for first, end in pairwise(edges):
        splines = [_Spline(*each, first, end, cyclic) for each in zip(curves, between, slack, strict=True)]
        fit = _Fit(splines, points, tolerance)
        yield from stage(fit.run(None if pinned is None else pinned[first : end + 1]), first / last, end / last)
        parts.append([spline.keys() for spline in splines])
        worst = max(worst, float(norm(fit.error).max(initial=0)))
    return [_joined(pieces) for pieces in zip(*parts, strict=True)], worst


def between_frames(values: Floats, times: Floats) -> Floats:
    """Linear interpolation of per-frame `values` (F, ...) at `times` (S,) from 0 to F - 1."""
    rows = times.astype(int).clip(max=len(values) - 2)
    share = (times - rows).reshape(-1, *[1] * (values.ndim - 1))
    return values[rows] + share * (values[rows + 1] - values[rows])


def held_still(points: Floats, pinned: Flags, tolerance: float) -> Floats:
    """Target positions for `points` (S, P, 3), which are sampled at every quarter frame.

    Interpolated rotations make a point drift between frames. Where it is `pinned` (F, P) and still, that drift is
    removed, up to nearly `tolerance`.
    """
    on_frames = points[::_SUBFRAMES]
    still = pinned[1:] & pinned[:-1] & (norm(np.diff(on_frames, axis=0)) < tolerance / 4)
    drift = between_frames(on_frames, np.arange(len(points)) / _SUBFRAMES) - points
    drift[:-1] *= np.repeat(still, _SUBFRAMES, axis=0)[..., None]
    most = _MARGIN**2 * tolerance  # no more is asked than a key on every frame can give
    return points + drift * most / norm(drift).clip(most)[..., None]


class _Spline:
    """The least-squares spline of one curve within a window.

    Attributes:
        knots: The knot multiplicity on each frame; 0 is no key.
        error: (S, n), the spline minus the curve.
    """

    def __init__(
        self, curve: Floats, between: Callable[[Floats], Floats], slack: float, first: int, last: int, cyclic: bool
    ) -> None:
        self.first, self.slack = first, slack
        self.times = first + np.arange((last - first) * _SUBFRAMES + 1) / _SUBFRAMES
        self.wanted = between(self.times)
        self._data = [self.times, self.wanted, np.ones(len(self.times))]
        self._data[2][[0, -1]] = _END_WEIGHT
        steps = np.diff(curve, axis=0)
        for end, inward in ((last, -1), (first, 1)):
            if cyclic or 0 < end < len(steps):  # the curve goes on: a point just inside the end sets the slope
                reach = inward * 0.01
                slope = (steps[end - 1] + steps[end % len(steps)]) / 2
                row = zip(self._data, (end + reach, curve[end] + reach * slope, _END_WEIGHT), strict=True)
                self._data = [np.insert(column, inward, value, axis=0) for column, value in row]
        knots = np.zeros(last - first + 1, int)
        knots[[0, -1]] = _CORNER + 1
        self.fit(knots)

    def fit(self, knots: Ints) -> None:
        """Fits the spline that has these knots."""
        times, values, weights = self._data
        vector = np.repeat(self.times[::_SUBFRAMES], knots)
        self.knots = knots
        self._spline = scipy.interpolate.make_lsq_spline(times, values, vector, w=weights, check_finite=False)
        self.error = self._spline(self.times) - self.wanted

    def refinable_near(self, sample: int) -> int | None:
        """The frame interval nearest to `sample` that can still be refined, or None if none is within two frames."""
        middle = sample / _SUBFRAMES - 0.5
        steps = sorted(
            range(max(int(middle) - 1, 0), min(int(middle) + 3, len(self.knots) - 1)),
            key=lambda step: abs(step - middle),
        )
        return next((step for step in steps if self.knots[step : step + 2].min() < _CORNER), None)

    def refined(self, samples: Sequence[int]) -> Ints:
        """Knots that bisect the segments containing `samples`. A one-frame segment gets free handles instead."""
        knots, keys = self.knots.copy(), np.flatnonzero(self.knots)
        steps = [step for step in map(self.refinable_near, samples) if step is not None]
        for segment in np.unique(np.searchsorted(keys, steps, "right") - 1):
            start, end = keys[segment : segment + 2]
            if end - start > 1:
                knots[(start + end) // 2] = _SMOOTH
            else:
                knots[[start, end]] = knots[[start, end]].clip(_CORNER)
        return knots

    def keys(self) -> FittedKeys:
        """The spline as Bezier keys."""
        frames = self.times[::_SUBFRAMES][self.knots > 0]
        gaps = np.diff(frames) / 3
        reaches = np.column_stack([-np.append(gaps[0], gaps), 0 * frames, np.append(gaps, gaps[-1])])
        smooth = self.knots[self.knots > 0] != _CORNER
        sides = frames[:, None] + _EPSILON * np.sign(reaches) * ~smooth[:, None]
        values = self._spline(frames)[:, None] + self._spline(sides, 1) * reaches[..., None]
        times = np.broadcast_to((frames[:, None] + reaches)[..., None], values.shape)
        return FittedKeys(np.stack([times, values], -1).transpose(2, 0, 1, 3), smooth)


class _Fit:
    """Fits the splines of one window together. `error` (S, P, 3) is the displacement of the tracked points."""

    def __init__(self, splines: list[_Spline], points: Points, tolerance: float) -> None:
        self._splines, self._points, self._limit = splines, points, _MARGIN * tolerance
        self._times, self._tolerance = splines[0].times, tolerance
        self._target = points(self._times, [spline.wanted for spline in splines])
        self._jacobians: list[Floats] = []
        self.error: Floats = np.zeros_like(self._target)

    def run(self, pinned: Flags | None) -> Steps[None]:
        """Inserts knots until the tolerance is met, then removes the redundant ones. `pinned` is (F, P)."""
        for number in range(len(self._splines)):
            self._jacobians.append(self._jacobian([spline.wanted for spline in self._splines], number))
            yield 0.0
        if pinned is not None:
            self._target = held_still(self._target, pinned, self._tolerance)
        yield from self._insert_knots(0.0)
        for sweep in range(2):
            for number in range(len(self._splines)):
                self._remove_knots(number)
                yield 0.4 + 0.3 * (sweep + number / len(self._splines))
        yield from self._insert_knots(1.0)

    def _jacobian(self, wanted: list[Floats], number: int) -> Floats:
        """The Jacobian (S, 3 P, n) of the points with respect to curve `number`, by forward differences."""
        columns = []
        for delta in _EPSILON * np.eye(wanted[number].shape[1]):
            perturbed = [*wanted[:number], wanted[number] + delta, *wanted[number + 1 :]]
            columns.append(
                (self._points(self._times, perturbed) - self._target).reshape(len(self._times), -1) / _EPSILON
            )
        return np.stack(columns, -1)

    def _measured(self) -> Floats:
        return self._points(self._times, [spline.wanted + spline.error for spline in self._splines]) - self._target

    def _refit(self, number: int, knots: Ints) -> None:
        spline = self._splines[number]
        before = spline.error
        spline.fit(knots)
        self.error = self.error + (self._jacobians[number] @ (spline.error - before)[..., None]).reshape(
            self.error.shape
        )

    def _insert_knots(self, share: float) -> Steps[None]:
        """Inserts knots until the exact error is within the limit, or no knot can help."""
        while True:
            self.error = self._measured()
            grown = False
            for number, samples in enumerate(self._samples_to_refine()):
                spline = self._splines[number]
                if samples and ((knots := spline.refined(samples)) != spline.knots).any():
                    self._refit(number, knots)
                    grown = True
            if not grown:
                return
            yield share

    def _samples_to_refine(self) -> list[list[int]]:
        """For each curve, the samples where it exceeds its slack or causes much of a point's excess error."""
        samples = [_peaks(norm(spline.error), spline.slack) for spline in self._splines]
        sizes = norm(self.error)
        for sample in _peaks(sizes.max(1, initial=0), self._limit):
            point = sizes[sample].argmax()
            contributions = np.array(
                [
                    dot(jacobian[sample, 3 * point : 3 * point + 3] @ spline.error[sample], self.error[sample, point])
                    * (spline.refinable_near(sample) is not None)
                    for jacobian, spline in zip(self._jacobians, self._splines, strict=True)
                ]
            )
            for number in np.flatnonzero(contributions > 0.7 * max(contributions.max(), 0)):
                samples[number].append(sample)
        return samples

    def _remove_knots(self, number: int) -> None:
        """Knot removal: drops every third knot of a curve in turn, and restores those that the tolerance needs."""
        spline = self._splines[number]
        keys = np.flatnonzero(spline.knots)[1:-1]
        allowed, slack = np.maximum(norm(self.error), self._limit), np.maximum(norm(spline.error), spline.slack)
        for phase in range(3):
            kept, trial = spline.knots, keys[phase::3]
            while len(trial):
                knots = kept.copy()
                knots[trial] = np.where(kept[trial] == _CORNER, _SMOOTH, 0)
                self._refit(number, knots)
                bad = np.flatnonzero((norm(self.error) > allowed).any(1) | (norm(spline.error) > slack))
                if not len(bad):
                    break
                trial = np.delete(trial, np.abs(trial[:, None] - bad / _SUBFRAMES).argmin(0))
            if not len(trial) and spline.knots is not kept:
                self._refit(number, kept)


def _peaks(sizes: Floats, limit: float) -> list[int]:
    """The worst sample of each stretch that exceeds the limit."""
    return [first + int(sizes[first : last + 1].argmax()) for first, last in runs(sizes > limit)]


def _joined(pieces: Sequence[FittedKeys]) -> FittedKeys:
    """Concatenates the keys of consecutive windows, which share their boundary key."""
    for before, after in pairwise(pieces):
        before.points[:, -1, 2] = after.points[:, 0, 2]
    points = np.concatenate([pieces[0].points, *(piece.points[:, 1:] for piece in pieces[1:])], 1)
    return FittedKeys(points, np.concatenate([pieces[0].smooth, *(piece.smooth[1:] for piece in pieces[1:])]))
