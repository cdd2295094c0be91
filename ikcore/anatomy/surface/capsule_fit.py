"""Fits capsules to the union of the convex hulls of a body's parts, by nonlinear least squares.

Lengths are in heights of the body. A part's capsules are an array (K, 2, 4): each end's centre and radius.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import scipy

from ...arrays import Flags, Floats, cross, norm, unit
from ...figure.capsules import nearest_spheres
from .samples import sample_triangles

MOST_CAPSULES = 52
_MOST_IN_PART = 5
_TOLERANCE = 0.004  # 7 mm on a person: skin may stick out this far, and a part that fits so well needs no more capsules
_OUTSIDE = 2.0  # how much more it costs that skin sticks out than that a capsule stands off
_CONFINED = 10.0  # likewise, that a centre leaves its part; it would stick out when the joint bends
_GAIN = 0.92  # a further capsule must lower the cost to this share
_THINNEST = 0.002
_POINTS = 260  # on one hull
_EVALUATIONS, _SETTLED = 14, 0.02  # a fit ends after so many steps, or when one gains less than this share
_TRIAL_EVALUATIONS = 2  # of each start, after which only the best goes on
_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(150, 3)))  # in which a hull's corners are sought
_REMEMBERED = 4  # fits, so that setting a character up again costs none


class Hull:
    """The convex hull of one part's skin.

    Attributes:
        planes: (H, 4), its faces' outward normals and offsets.
        points, normals: (N, 3), spread over its faces and corners.
    """

    def __init__(self, skin: Floats) -> None:
        spread, axes = np.linalg.eigh(np.cov(skin.T))
        extremes = np.unique((skin @ (axes / np.sqrt(spread.clip(1e-8)) ** 0.5) @ _DIRECTIONS.T).argmax(0))
        corners = skin[extremes] if len(extremes) > 3 else skin
        hull = scipy.spatial.ConvexHull(corners, qhull_options="QJ")
        faces, shares = sample_triangles(corners[hull.simplices], _POINTS)
        self.planes: Floats = hull.equations
        self.points = np.concatenate([(shares[..., None] * corners[hull.simplices[faces]]).sum(1), corners])
        self.normals = np.concatenate([self.planes[faces, :3], np.zeros_like(corners)])

    def holds(self, points: Floats, depth: float) -> Flags:
        """Which points (N, 3) are over `depth` inside."""
        inside = self.is_near(points, 0.0)
        inside[inside] = (points[inside] @ self.planes[:, :3].T + self.planes[:, 3]).max(1) < -depth
        return inside

    def is_near(self, points: Floats, margin: float) -> Flags:
        """Which points (N, 3) are within `margin` of its bounding box."""
        return ((points > self.points.min(0) - margin) & (points < self.points.max(0) + margin)).all(1)


class PartFit:
    """The capsules of one part.

    Args:
        hull: The part.
        own: (N, 3), the points of the body's surface that its capsules should touch.
        others: (M, 3), the points of other parts, which they should not cover.
    """

    def __init__(self, hull: Hull, own: Floats, others: Floats) -> None:
        self.hull, self.own, self.points = hull, own, np.concatenate([own, others])
        self.capsules, self.cost = self._refined(_around(hull.points)[None])
        self.can_grow = True

    @property
    def error(self) -> float:
        """How badly the capsules fit: a high quantile of the weighted distances."""
        return float(np.quantile(np.abs(self.residuals(self.capsules)[0][: len(self.own)]), 0.97)) / _OUTSIDE

    def grow(self) -> None:
        """Adds a capsule, if that helps."""
        trials = (self._refined(start, _TRIAL_EVALUATIONS) for start in self._with_one_more())
        capsules, cost = self._refined(min(trials, key=lambda fit: fit[1])[0])
        self.can_grow = cost < _GAIN * self.cost and len(capsules) < _MOST_IN_PART
        if cost < _GAIN * self.cost:
            self.capsules, self.cost = capsules, cost

    def include(self, points: Floats) -> None:
        """Fits the capsules to further points (N, 3) as well."""
        if len(points):
            self.own, self.points = np.concatenate([points, self.own]), np.concatenate([points, self.points])
            self.capsules, self.cost = self._refined(self.capsules)

    def residuals(self, capsules: Floats) -> tuple[Floats, Floats]:
        """Weighted signed distances of the points and of centres that leave the hull, (R,), and their Jacobian."""
        distances, shares, offsets = nearest_spheres(self.points, capsules[..., :3], capsules[..., 3])
        rows, nearest = np.arange(len(distances)), distances.argmin(1)
        distance, share = distances[rows, nearest], shares[rows, nearest]
        weights = np.where(distance < 0, 1.0, _OUTSIDE * (rows < len(self.own)))
        gradient = -weights[:, None] * np.column_stack([unit(offsets[rows, nearest]), np.ones(len(rows))])
        spheres = capsules.reshape(-1, 4)
        jacobian, ends = np.zeros((len(rows) + 2 * len(spheres), len(spheres), 4)), np.arange(len(spheres))
        jacobian[rows, 2 * nearest] = (1 - share[:, None]) * gradient
        jacobian[rows, 2 * nearest + 1] = share[:, None] * gradient
        heights = spheres[:, :3] @ self.hull.planes[:, :3].T + self.hull.planes[:, 3]
        outside, thin = heights.max(1).clip(0), (spheres[:, 3] - _THINNEST).clip(None, 0)
        normals = self.hull.planes[heights.argmax(1), :3]
        jacobian[len(rows) + ends, ends, :3] = _CONFINED * (outside > 0)[:, None] * normals
        jacobian[len(rows) + len(ends) + ends, ends, 3] = _CONFINED * (thin < 0)
        residuals = np.concatenate([weights * distance, _CONFINED * outside, _CONFINED * thin])
        return residuals, jacobian.reshape(len(residuals), -1)

    def _refined(self, capsules: Floats, evaluations: int = _EVALUATIONS) -> tuple[Floats, float]:
        """Levenberg-Marquardt on the sum of |r|³, which cares more for the worst points than squares do."""
        damping, (residuals, jacobian) = 0.03, self.residuals(capsules)
        cost = float((np.abs(residuals) ** 3).sum())
        for _ in range(evaluations):
            weighted = jacobian.T * np.abs(residuals)
            hessian = 2 * weighted @ jacobian
            hessian += (damping * np.trace(hessian) / len(hessian) + 1e-12) * np.eye(len(hessian))
            trial = capsules - np.linalg.solve(hessian, weighted @ residuals).reshape(capsules.shape)
            tried = self.residuals(trial)
            if (lower := float((np.abs(tried[0]) ** 3).sum())) < cost:
                gain, cost = 1 - lower / cost, lower
                capsules, (residuals, jacobian), damping = trial, tried, damping / 3
                if gain < _SETTLED:
                    break
            else:
                damping *= 8
        return capsules, cost

    def _with_one_more(self) -> Iterator[Floats]:
        """Starts for the fit: the worst capsule split in three ways, and a new one where skin shows."""
        distances = nearest_spheres(self.own, self.capsules[..., :3], self.capsules[..., 3])[0]
        nearest, distance = distances.argmin(1), distances.min(1)
        worst = int(np.bincount(nearest, np.abs(distance) ** 3).argmax())
        capsule, rest = self.capsules[worst], np.delete(self.capsules, worst, 0)
        axis = unit(capsule[1, :3] - capsule[0, :3])
        aside = cross(self.own[nearest == worst] - capsule[0, :3], axis)
        wide = cross(axis, np.linalg.eigh(aside.T @ aside)[1][:, -1])
        shift, slim = np.append(0.35 * capsule[:, 3].mean() * wide, 0), capsule * (1, 1, 1, 0.8)
        yield np.concatenate([rest, [slim + shift, slim - shift]])
        yield np.concatenate([rest, [_around(half) for half in self._halves(nearest == worst)]])
        yield np.concatenate([rest, [[capsule[0], capsule.mean(0)], [capsule.mean(0), capsule[1]]]])
        peak, radius = self.own[distance.argmax()], capsule[:, 3].mean() / 2
        centre = peak + radius * unit(self.hull.points.mean(0) - peak)
        yield np.concatenate([self.capsules, [[(*centre, radius), (*(centre + capsule.mean(0)[:3]) / 2, radius)]]])

    def _halves(self, chosen: Flags) -> list[Floats]:
        """Some of its points, divided across their longest axis, which suits a flat part."""
        points = self.own[chosen] if chosen.sum() > 8 else self.own
        order = np.argsort(points @ np.linalg.eigh(np.cov(points.T))[1][:, -1])
        return np.array_split(points[order], 2)

    def covering(self) -> Floats:
        """The capsules, each thickened until its skin sticks out by no more than the tolerance."""
        distances = nearest_spheres(self.own, self.capsules[..., :3], self.capsules[..., 3])[0]
        capsules = self.capsules.copy()
        for index, capsule in enumerate(capsules):
            capsule[:, 3] += distances[distances.argmin(1) == index, index].max(initial=_TOLERANCE) - _TOLERANCE
        capsules[..., 3] = capsules[..., 3].clip(_THINNEST)
        return capsules


def fit_capsules(skins: list[Floats]) -> list[Floats]:
    """The capsules (K, 2, 4) of each part, from points (N, 3) on its skin. The worst fits get more capsules."""
    return [capsules.copy() for capsules in _fitted(tuple(np.asarray(skin, float).tobytes() for skin in skins))]


@lru_cache(_REMEMBERED)
def _fitted(packed: tuple[bytes, ...]) -> list[Floats]:
    skins = [np.frombuffer(each).reshape(-1, 3) for each in packed]
    hulls = [Hull(skin) for skin in skins]
    points, normals = (np.concatenate([getattr(hull, name) for hull in hulls]) for name in ("points", "normals"))
    part_of = np.repeat(np.arange(len(hulls)), [len(hull.points) for hull in hulls])
    is_outer = np.ones(len(points), bool)
    for index, hull in enumerate(hulls):  # the faces where two parts meet are no part of the surface
        is_outer &= (part_of == index) | ~hull.holds(points + 2 * _TOLERANCE * normals, _TOLERANCE / 4)
    fits = []
    for index, hull in enumerate(hulls):
        own = points[is_outer & (part_of == index)]
        is_near = hull.is_near(points, np.ptp(hull.points, axis=0).max() / 3)
        others = points[is_outer & (part_of != index) & is_near]
        fits.append(PartFit(hull, own if len(own) > 8 else hull.points, others[:: 1 + len(others) // _POINTS]))
    errors = [fit.error for fit in fits]
    while sum(len(fit.capsules) for fit in fits) < MOST_CAPSULES:
        worst = int(np.argmax([error * fit.can_grow for error, fit in zip(errors, fits, strict=True)]))
        if errors[worst] < _TOLERANCE or not fits[worst].can_grow:
            break
        fits[worst].grow()
        errors[worst] = fits[worst].error
    capsules = np.concatenate([fit.capsules for fit in fits])
    for fit, skin in zip(fits, skins, strict=True):  # skin that lies in two hulls, as a short finger's tip does
        gaps = nearest_spheres(skin, capsules[..., :3], capsules[..., 3])[0].min(1)
        fit.include(skin[np.argsort(-gaps)[: min((gaps > _TOLERANCE).sum(), _POINTS // 10)]])
    return [fit.covering() for fit in fits]


def _around(points: Floats) -> Floats:
    """A capsule (2, 4) along the principal axis of some points."""
    centre = points.mean(0)
    axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    along, radius = (points - centre) @ axis, norm(cross(points - centre, axis)).mean()
    stops = min(along.min() + radius, -radius / 10), max(along.max() - radius, radius / 10)
    return np.array([(*(centre + stop * axis), radius) for stop in stops])
