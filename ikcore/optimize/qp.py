"""Dense convex quadratic programmes (QP), solved by DAQP's dual active-set method."""

from typing import NamedTuple

import daqp
import numpy as np

from ..arrays import Floats

_UNBOUNDED = 1e30
_EQUALITY = 5  # DAQP's flag for a constraint that is always active


class QpSolution(NamedTuple):
    """The minimiser (N,), and the multipliers (N + K,) of the bounds and then of the constraints."""

    point: Floats
    multipliers: Floats


def solve_qp(
    hessian: Floats, gradient: Floats, constraints: Floats, lower: Floats, upper: Floats, **settings: float
) -> QpSolution | None:
    """Minimises `x' H x / 2 + g' x` subject to `lower <= [x; A x] <= upper`.

    DAQP's tolerances are absolute, so scale the cost to about one.

    Args:
        hessian: H (N, N), positive definite.
        gradient: g (N,).
        constraints: A (K, N).
        lower: (N + K,), which may be infinite.
        upper: Likewise. Equal bounds on a row of A make an equality.
        **settings: DAQP's own, such as `primal_tol`.

    Returns:
        The solution, or None if the programme is infeasible or DAQP fails.
    """
    kinds = (_EQUALITY * (lower == upper)).astype(np.intc)
    kinds[: len(gradient)] = 0
    bounds = np.minimum(upper, _UNBOUNDED), np.maximum(lower, -_UNBOUNDED)
    point, _, status, details = daqp.solve(
        hessian, gradient, np.ascontiguousarray(constraints), *bounds, kinds, **({"primal_tol": 1e-9} | settings)
    )
    return QpSolution(point, details["lam"]) if status > 0 else None
