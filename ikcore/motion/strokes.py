"""Fits a Bezier curve of few points to a mouse stroke, with progress keys that reproduce its timing."""

from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..arrays import Floats, norm
from ..errors import GoalError

_SAMPLES = 400


class Stroke(NamedTuple):
    """A cubic Bezier curve of N points, with K keys of progress: the fraction of its length covered so far.

    Attributes:
        points, left_handles, right_handles: (N, 3).
        frames, progress: (K,). The progress never decreases.
        slopes: (K,), in progress per frame, for cubic interpolation.
    """

    points: Floats
    left_handles: Floats
    right_handles: Floats
    frames: Floats
    progress: Floats
    slopes: Floats


def fit(frames: ArrayLike, points: ArrayLike, tolerance: float) -> Stroke:
    """Fits a stroke to `points` (S, 3) at increasing `frames` (S,), to within about `tolerance` in their units.

    Raises:
        GoalError: The samples are not finite, or are too few or too close together.
    """
    frames, points = np.asarray(frames, float), np.asarray(points, float)
    if points.shape != (len(frames), 3) or not np.isfinite(points).all() or not tolerance > 0:
        raise GoalError("A stroke needs one finite point for each frame, and a tolerance above zero.")
    if len(frames) < 2 or not (np.diff(frames) > 0).all():
        raise GoalError("The stroke is too quick: it needs at least two frames, in rising order. Draw more slowly.")
    covered = np.r_[0, norm(np.diff(points, axis=0)).cumsum()]
    if covered[-1] <= 2 * tolerance:
        raise GoalError("The stroke has no length. Move further.")
    spline = _smoothing_spline(points, covered / covered[-1], tolerance)
    stops = np.unique(spline.t)
    thirds = np.diff(stops)[:, None] / 3
    anchors, tangents = spline(stops), spline(stops, 1)
    left, right = anchors - tangents * np.r_[thirds[:1], thirds], anchors + tangents * np.r_[thirds, thirds[-1:]]
    along = np.linspace(0, 1, _SAMPLES)
    lengths = np.r_[0, norm(np.diff(spline(along), axis=0)).cumsum()]
    progress = np.interp(covered / covered[-1], along, lengths / lengths[-1])
    return Stroke(anchors, left, right, *_timing_keys(frames, progress, tolerance / lengths[-1]))


def _smoothing_spline(points: Floats, shares: Floats, tolerance: float) -> "scipy.interpolate.BSpline":
    """A smoothing spline with fixed ends. The points are resampled by arc length, so that pauses add no weight."""
    along = np.linspace(0, 1, _SAMPLES)
    even = np.stack([np.interp(along, shares, part) for part in points.T])
    weights = np.r_[_SAMPLES, np.ones(_SAMPLES - 2), _SAMPLES]
    fitted: Any = scipy.interpolate.splprep(even, weights, along, s=_SAMPLES * (tolerance / 2) ** 2)
    knots, control, degree = fitted[0]
    return scipy.interpolate.BSpline(knots, np.transpose(control), degree)


def _timing_keys(frames: Floats, progress: Floats, tolerance: float) -> tuple[Floats, Floats, Floats]:
    """Fits a monotone cubic to `progress`, adding a key at the largest error until all are within `tolerance`."""
    keys = np.array([0, len(frames) - 1])
    while True:
        timing = scipy.interpolate.PchipInterpolator(frames[keys], progress[keys])
        error = np.abs(timing(frames) - progress)
        error[keys] = 0
        if error.max() <= tolerance:
            return frames[keys], progress[keys], timing(frames[keys], 1)
        keys = np.union1d(keys, [error.argmax()])
