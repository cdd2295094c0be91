"""Projection of a step onto linearised constraints, and the active set."""

import numpy as np

from ...arrays import TINY, Floats, norm
from ...optimize.qp import solve_qp
from .stage import Point

_ACTIVE_GAP = 1e-7
_FEASIBILITY_TOLERANCE = 1e-9  # keeps linearly dependent rows, such as a straight limb's, feasible


def quadratic_step(point: Point, hessian: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    """The step (N,) that minimises a convex quadratic within a point's constraints, and their multipliers (K,).

    If the QP fails, that is logged for the result and both are zero.
    """
    normals, gaps, equal, low, high = point.constraints
    lower, upper = (
        np.concatenate([low, np.where(equal, -_FEASIBILITY_TOLERANCE, -np.inf)]),
        np.concatenate([high, gaps + _FEASIBILITY_TOLERANCE]),
    )
    scale = hessian.diagonal().max()
    if found := solve_qp(hessian / scale, gradient / scale, normals, lower, upper, primal_tol=_FEASIBILITY_TOLERANCE):
        return found.point, found.multipliers[len(low) :] * scale
    point.stage.batch.model.log.qp_failed()
    return np.zeros_like(gradient), np.zeros_like(gaps)


def projected(point: Point, step: Floats) -> Floats:
    """The Euclidean projection of a step (N,) onto a point's linearised constraints."""
    normals, gaps, equal, low, high = point.constraints
    clipped = step.clip(low, high)
    if not equal.any() and (normals @ clipped <= gaps).all():
        return clipped
    return quadratic_step(point, np.eye(len(step)), -step)[0]


class ActiveSet:
    """The constraints that are active at a point, among the K rows and both bounds of each parameter.

    Attributes:
        normals: (P, N), of the active constraints.
        equal: (P,), which of them are equalities.
    """

    def __init__(self, point: Point) -> None:
        self._constraints = constraints = point.constraints
        self._log, count = point.stage.batch.model.log, len(constraints.low)
        self._gaps = np.concatenate([constraints.gaps, constraints.high, -constraints.low])
        self._active = self._gaps <= _ACTIVE_GAP
        self.normals = np.concatenate([constraints.normals, np.eye(count), -np.eye(count)])[self._active]
        self.equal = np.append(constraints.equal, np.zeros(2 * count, bool))[self._active]

    def multipliers(self, gradient: Floats, inverse: Floats | None = None, release: bool = True) -> Floats:
        """Rosen's Lagrange multipliers (P,) for the step `-H g`, with H the `inverse` Hessian or the identity.

        They are `-inv(A H A') A H g` for the normals A. With `release`, those of inequalities are kept from going
        negative. If the QP fails, that is logged for the result and they are zero.
        """
        if not len(self.normals):
            return np.zeros(0)
        weighted = self.normals if inverse is None else self.normals @ inverse
        system, linear = weighted @ self.normals.T, weighted @ gradient
        units, scale = np.sqrt(system.diagonal().clip(1e-12 * system.max() + TINY)), norm(gradient) + TINY
        system = system / np.outer(units, units) + 1e-10 * np.eye(len(units))
        lower, upper = np.where(self.equal | (not release), -np.inf, 0), np.full(len(units), np.inf)
        if found := solve_qp(system, linear / units / scale, system[:0], lower, upper, primal_tol=1e-12):
            return found.point / units * scale
        self._log.qp_failed()
        return np.zeros(len(units))

    def of_rows(self, multipliers: Floats) -> Floats:
        """The multipliers (K,) of all constraint rows, given those (P,) of the active set."""
        spread = np.zeros(len(self._gaps))
        spread[self._active] = multipliers
        return spread[: len(self._constraints.gaps)]

    def max_length(self, direction: Floats) -> float:
        """The ratio test: the step length at which a direction (N,) first meets an inactive constraint."""
        rates = np.concatenate([self._constraints.normals @ direction, direction, -direction])
        ahead = ~self._active & (rates > TINY)
        return float((self._gaps[ahead] / rates[ahead]).min(initial=np.inf))
