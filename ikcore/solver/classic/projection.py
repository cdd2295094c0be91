"""Ways to keep a step within linearised constraints."""

import daqp
import numpy as np

from ...arrays import TINY, Floats, norm
from .stage import Constraints

_TOUCHING = 1e-7
_UNBOUNDED = 1e30
_PLAY = 1e-9  # lets rows that depend on each other, as a straight limb's do, hold together


def quadratic_step(constraints: Constraints, curvature: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    """The step (N,) to the least of a convex quadratic within the constraints, and their rows' multipliers (K,)."""
    normals, gaps, equal, low, high = constraints
    most = np.concatenate([high, gaps + _PLAY]).clip(None, _UNBOUNDED)
    least = np.concatenate([low, np.where(equal, -_PLAY, -np.inf)]).clip(-_UNBOUNDED)
    scale = curvature.diagonal().max()  # DAQP's tolerances are absolute
    step, _, status, details = daqp.solve(curvature / scale, gradient / scale, normals, most, least, primal_tol=_PLAY)
    if status <= 0:
        return np.zeros_like(gradient), np.zeros_like(gaps)
    return step, details["lam"][len(step) :] * scale


def projected(constraints: Constraints, step: Floats) -> Floats:
    """The step (N,) within the constraints that is nearest to this one."""
    clipped = step.clip(constraints.low, constraints.high)
    if not constraints.equal.any() and (constraints.normals @ clipped <= constraints.gaps).all():
        return clipped
    return quadratic_step(constraints, np.eye(len(step)), -step)[0]


class Faces:
    """The constraints as one list of planes: the K rows, then both ends of each range.

    Attributes:
        normals: (P, N), of the planes that a step touches at its start.
        equal: (P,), which of those it must stay on.
    """

    def __init__(self, constraints: Constraints) -> None:
        self._constraints, count = constraints, len(constraints.low)
        self._gaps = np.concatenate([constraints.gaps, constraints.high, -constraints.low])
        self._touching = self._gaps <= _TOUCHING
        self.normals = np.concatenate([constraints.normals, np.eye(count), -np.eye(count)])[self._touching]
        self.equal = np.append(constraints.equal, np.zeros(2 * count, bool))[self._touching]

    def multipliers(self, gradient: Floats, inverse: Floats | None = None, let_go: bool = True) -> Floats:
        """Rosen's multipliers (P,): the planes' reactions to the step `-inverse @ gradient`.

        They are `-inv(A H A') A H g` over the planes A that are kept. With `let_go`, those that would pull are not.
        """
        if not len(self.normals):
            return np.zeros(0)
        bent = self.normals if inverse is None else self.normals @ inverse
        system, pressure = bent @ self.normals.T, bent @ gradient
        units, scale = np.sqrt(system.diagonal().clip(1e-12 * system.max() + TINY)), norm(gradient) + TINY
        system = system / np.outer(units, units) + 1e-10 * np.eye(len(units))
        most, pulling = np.full(len(units), _UNBOUNDED), self.equal | (not let_go)
        found, _, status, _ = daqp.solve(
            system, pressure / units / scale, np.zeros((0, len(units))), most, -most * pulling, primal_tol=1e-12
        )
        return found / units * scale if status > 0 else np.zeros(len(units))

    def of_rows(self, multipliers: Floats) -> Floats:
        """The multipliers (K,) of the constraints' rows, given those (P,) of the planes."""
        spread = np.zeros(len(self._gaps))
        spread[self._touching] = multipliers
        return spread[: len(self._constraints.gaps)]

    def room(self, direction: Floats) -> float:
        """How many times a direction (N,) fits before it meets a plane that it does not touch yet."""
        rates = np.concatenate([self._constraints.normals @ direction, direction, -direction])
        ahead = ~self._touching & (rates > TINY)
        return float((self._gaps[ahead] / rates[ahead]).min(initial=np.inf))
