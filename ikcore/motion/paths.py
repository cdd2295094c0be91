"""Space curves, parameterised by arc length, with rotation-minimising frames and closest-point queries."""

from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..arrays import TINY, Flags, Floats, Ints, affine, dot, norm, unit
from ..errors import GoalError
from ..figure import rotations

SAMPLES = 8192  # per path, for its arc length and frames
SAMPLES_PER_SPAN = (16, 256)  # the least and the most, which override SAMPLES
PAIRS_AT_ONCE = 2**20  # bounds the memory of `nearest`


class Path:
    """A rational B-spline with a tilt. Make one with `poly`, `bezier` or `nurbs`.

    Positions along it are given as `shares`: arc length divided by total length, from 0 to 1. Beyond that range an
    open path clamps and a cyclic one wraps. Each constructor takes `tilts`, a roll in radians at each point, and `up`,
    the direction of the frames' Z axis at the start. They raise `GoalError` for unusable points.

    Attributes:
        length: In the units of the points.
        cyclic: Whether the end joins the start.
    """

    def __init__(
        self, points: Floats, tilts: Floats, weights: Floats, knots: Floats, *, cyclic: bool, up: ArrayLike
    ) -> None:
        if not all(np.isfinite(part).all() for part in (points, tilts, weights)) or (weights <= 0).any():
            raise GoalError("A point of the curve is not a number, or has no weight. Correct that point.")
        self.cyclic, self._up = cyclic, np.asarray(up, float)
        self._degree = len(knots) - len(points) - 1
        homogeneous = np.column_stack([points, tilts, np.ones(len(points))]) * weights[:, None]
        self._spline = scipy.interpolate.BSpline.construct_fast(
            knots.astype(float), homogeneous.astype(float), self._degree
        )
        first, last = knots[self._degree], knots[len(points)]
        spans = round(last - first)
        density = 1 if self._degree == 1 else int(np.clip(SAMPLES // max(spans, 1), *SAMPLES_PER_SPAN))
        # Where a knot repeats at the very end, the spline has a value only just before it.
        self._parameters = np.linspace(first, np.nextafter(last, first), spans * density + 1)
        self._samples = self._evaluate(self._parameters)[:, :3]
        distances = np.r_[0, norm(np.diff(self._samples, axis=0)).cumsum()]
        self.length = float(distances[-1])
        if self.length <= 1e-9 * np.abs(points).max():
            raise GoalError("The curve has no length. Move its points apart, or add more.")
        self._shares = distances / self.length

    @classmethod
    def poly(
        cls, points: ArrayLike, *, tilts: ArrayLike = 0.0, cyclic: bool = False, up: ArrayLike = (0, 0, 1)
    ) -> "Path":
        """A polyline through `points` (N, 3)."""
        return cls.nurbs(points, order=2, tilts=tilts, cyclic=cyclic, up=up)

    @classmethod
    def bezier(
        cls,
        points: ArrayLike,
        left_handles: ArrayLike,
        right_handles: ArrayLike,
        *,
        tilts: ArrayLike = 0.0,
        cyclic: bool = False,
        up: ArrayLike = (0, 0, 1),
    ) -> "Path":
        """A cubic Bezier spline through `points` (N, 3), with their handles (N, 3) as absolute positions."""
        anchors = _points(points)
        left, right = (_each(handles, anchors.shape, "handle") for handles in (left_handles, right_handles))
        indices = np.arange(len(anchors) + cyclic) % len(anchors)
        control = np.stack([left, anchors, right], 1)[indices].reshape(-1, 3)[1:-1]
        stops = np.arange(len(indices), dtype=float)
        rolls = np.interp(np.arange(len(control)) / 3, stops, _each(tilts, (len(anchors),), "tilt")[indices])
        knots = np.r_[0, stops.repeat(3), stops[-1]]
        return cls(control, rolls, np.ones(len(control)), knots, cyclic=cyclic, up=up)

    @classmethod
    def nurbs(
        cls,
        points: ArrayLike,
        *,
        order: int = 4,
        weights: ArrayLike = 1.0,
        endpoint: bool = False,
        bezier: bool = False,
        tilts: ArrayLike = 0.0,
        cyclic: bool = False,
        up: ArrayLike = (0, 0, 1),
    ) -> "Path":
        """A NURBS curve of control `points` (N, 3), with Blender's options.

        With `endpoint` it touches its first and last points; with `bezier` its spans meet at control points.
        """
        control = _points(points)
        order = int(np.clip(order, 2, len(control)))
        indices = np.arange(len(control) + cyclic * (order - 1)) % len(control)
        rolls = _each(tilts, (len(control),), "tilt")[indices]
        point_weights = _each(weights, (len(control),), "weight")[indices]
        if order == 2:  # weights would only slide along the straight lines
            point_weights = np.sign(point_weights)
        knots = _knots(len(control), order, cyclic, endpoint, bezier)
        return cls(control[indices], rolls, point_weights, knots, cyclic=cyclic, up=up)

    def points(self, shares: ArrayLike) -> Floats:
        """The points (..., 3) at shares of the length."""
        return self._at(self._on_path(shares))[..., :3]

    def frames(self, shares: ArrayLike) -> Floats:
        """Rotation-minimising frames (..., 4, 4) at `shares`, with Y along the path, rolled by the tilt.

        They never flip. On a cyclic path, the twist that remains after one lap is spread evenly along it. On a
        polyline, the frame turns gradually from corner to corner.
        """
        along = self._on_path(shares)
        values = self._at(along)
        stops, turns = self._untilted
        untilted = unit(np.stack([np.interp(along, stops, part) for part in turns.T], -1))
        tilted = rotations.multiply(untilted, rotations.from_vector(values[..., 3:] * [0, 1, 0]))
        return affine(rotations.to_matrix(tilted), values[..., :3])

    def by_point(self, progress: ArrayLike) -> Floats:
        """Converts `progress`, from 0 to 1 with an equal part for each span, to shares of the length."""
        return np.interp(self._on_path(progress), np.linspace(0, 1, len(self._shares)), self._shares)

    def nearest(self, points: ArrayLike) -> Floats:
        """The shares of the length (...) at which the path comes nearest to `points` (..., 3)."""
        queries = np.asarray(points, float)
        chords, parts = self._nearest_chords(queries.reshape(-1, 3))
        return (self._shares[chords] + parts * np.diff(self._shares)[chords]).reshape(queries.shape[:-1])

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Closest-point projection of `points` (F, 3) onto the path.

        Returns:
            The closest points (F, 3), and w (F, 3) such that their Jacobian with respect to `points` is w wᵀ. At an
            end or a corner, w is zero.
        """
        chords, parts = self._nearest_chords(points)
        along = self._samples[chords + 1] - self._samples[chords]
        nearest = self._samples[chords] + parts[:, None] * along
        slides = ((parts > 0) & (parts < 1)) | (norm(points - nearest) < 1e-9 * self.length)
        directions = unit(along) * slides[:, None]
        if self._degree > 1:
            step = self._parameters[1] - self._parameters[0]
            exact, exact_directions, found = self._refined(points, self._parameters[chords] + parts * step, step)
            nearest[found], directions[found] = exact[found], exact_directions[found]
        return nearest, directions

    def _refined(self, points: Floats, start: Floats, reach: float) -> tuple[Floats, Floats, Flags]:
        """`project` by Newton's method, within `reach` of the parameters `start`. Also returns where it converged."""
        low, high = np.maximum(start - reach, self._parameters[0]), np.minimum(start + reach, self._parameters[-1])
        parameters = start
        for _ in range(3):
            value, first, second = (self._spline(parameters, order) for order in range(3))
            place = value[:, :3] / value[:, 4:]
            velocity = (first[:, :3] - place * first[:, 4:]) / value[:, 4:]
            acceleration = (second[:, :3] - 2 * velocity * first[:, 4:] - place * second[:, 4:]) / value[:, 4:]
            hessian = np.maximum(dot(velocity, velocity) - dot(points - place, acceleration), TINY)
            step = dot(points - place, velocity) / hessian
            parameters = (parameters + step).clip(low, high)
        return place, velocity / np.sqrt(hessian)[:, None], (np.abs(step) < 1e-5 * reach) & (hessian > TINY)

    def _nearest_chords(self, points: Floats) -> tuple[Ints, Floats]:
        """The chord (F,) between samples that is nearest to each point, and how far (F,) along it."""
        count = len(self._samples) - 1
        if len(points) * count > PAIRS_AT_ONCE and len(points) > 1 and self._degree == 1:
            first, second = map(self._nearest_chords, np.array_split(points, 2))
            return np.r_[first[0], second[0]], np.r_[first[1], second[1]]
        if self._degree == 1:
            chords = np.broadcast_to(np.arange(count), (len(points), count))
        else:  # the samples are dense, so the nearest chord ends at one of the nearest few
            ends = self._tree.query(points, 4)[1]
            chords = np.hstack([ends, ends - 1]).clip(0, count - 1)
        along, offsets = self._samples[chords + 1] - self._samples[chords], points[:, None] - self._samples[chords]
        parts = (dot(offsets, along) / np.maximum(dot(along, along), np.finfo(float).tiny)).clip(0, 1)
        best = np.arange(len(points)), norm(offsets - parts[..., None] * along).argmin(1)
        return chords[best], parts[best]

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self._samples)

    def _on_path(self, shares: ArrayLike) -> Floats:
        along = np.asarray(shares, float)
        return np.where((along < 0) | (along > 1), along % 1, along) if self.cyclic else along.clip(0, 1)

    def _at(self, shares: Floats) -> Floats:
        return self._evaluate(np.interp(shares, self._shares, self._parameters))

    def _evaluate(self, parameters: Floats) -> Floats:
        """Points and tilts, (..., 4)."""
        homogeneous = self._spline(parameters)
        return homogeneous[..., :4] / homogeneous[..., 4:]

    @cached_property
    def _untilted(self) -> tuple[Floats, Floats]:
        """The shares (S,) of the distinct samples, and their frames as quaternions (S, 4) with no change of sign."""
        distinct = np.r_[True, np.diff(self._shares) > 1e-12]
        stops = self._shares[distinct]
        tangents = _tangents(self._samples[distinct], self.cyclic, smooth=self._degree > 1)
        normals = _any_normals(tangents)
        rolls = _transport_rolls(tangents, normals)
        if self.cyclic:
            rolls -= stops * rotations.wrapped(rolls[-1])
        has_up = norm(np.cross(tangents[0], unit(self._up))) > 1e-4
        rolls += _angles_about(tangents[0], normals[0], self._up) if has_up else 0
        plain = rotations.from_matrix(np.stack([np.cross(tangents, normals), tangents, normals], -1))
        turns = rotations.multiply(plain, rotations.from_vector(rolls[:, None] * [0, 1, 0]))
        turns[1:] *= np.where(dot(turns[1:], turns[:-1]) < 0, -1, 1).cumprod()[:, None]
        return stops, turns


def _points(points: ArrayLike) -> Floats:
    array = np.asarray(points, float)
    if array.ndim != 2 or array.shape[1] != 3 or len(array) < 2:
        raise GoalError("The curve needs at least two points, each of three numbers. Add points to it.")
    return array


def _each(values: ArrayLike, shape: tuple[int, ...], what: str) -> Floats:
    try:
        return np.broadcast_to(np.asarray(values, float), shape)
    except ValueError:
        raise GoalError(f"The curve has {shape[0]} points. Give one {what} for each.") from None


def _knots(count: int, order: int, cyclic: bool, endpoint: bool, bezier: bool) -> Floats:
    """Blender's knots for `count` control points: whole numbers, of which the first and the inner ones may repeat."""
    inner = order - 1 if bezier else 1
    first = order - cyclic if endpoint else min(2, inner)
    lead = int(endpoint and cyclic)
    places = np.arange(count + order + cyclic * (order - 1)) - lead
    knots = np.where(places < 0, 0, lead + np.maximum(0, (places - first) // inner + 1)).astype(float)
    if cyclic or endpoint:  # the last knots are spaced as the first are
        knots[count:] = knots[count] + knots[:-count]
    return knots


def _tangents(samples: Floats, cyclic: bool, smooth: bool) -> Floats:
    """Unit tangents (S, 3), which bisect the chords on both sides of each sample."""
    chords = unit(np.diff(samples, axis=0))
    before = np.concatenate([chords[-1:] if cyclic else chords[:1], chords])
    after = np.concatenate([chords, chords[:1] if cyclic else chords[-1:]])
    doubles_back = norm(before + after)[:, None] < 1e-6
    tangents = unit(np.where(doubles_back, np.cross(before, _any_normals(before)), before + after))
    if smooth and not cyclic:  # a chord has the direction of its middle, not of its end
        tangents[[0, -1]] = unit(2 * tangents[[0, -1]] - tangents[[1, -2]])
    return tangents


def _any_normals(tangents: Floats) -> Floats:
    axes = np.where(np.abs(tangents[:, 2:]) < 0.9, [0, 0, 1], [0, -1, 0])
    return unit(axes - dot(axes, tangents)[:, None] * tangents)


def _transport_rolls(tangents: Floats, normals: Floats) -> Floats:
    """The roll (S,) that turns each normal into the parallel transport of the first."""
    halfway = unit(tangents[:-1] + tangents[1:])
    carried = normals[:-1] - 2 * dot(normals[:-1], halfway)[:, None] * halfway
    return np.r_[0, _angles_about(tangents[1:], normals[1:], carried).cumsum()]


def _angles_about(axes: Floats, starts: Floats, ends: Floats) -> Floats:
    return np.arctan2(dot(np.cross(starts, ends), axes), dot(starts, ends))
