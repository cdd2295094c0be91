"""Bawa's method (1995, chapter 4): quadratic programmes that start on the exact Hessian and update it by BFGS.

Bawa judges a step by an augmented Lagrangian. Here it is first brought back onto the constraints and then judged by
the cost, so that every iterate is a usable pose.
"""

from collections.abc import Iterator

import numpy as np

from ...arrays import Floats
from ...optimize.bfgs import update_hessian
from ...optimize.line_search import halvings
from .line_search import search_along
from .projection import ActiveSet, quadratic_step
from .stage import Point

_DAMPING = 0.05  # times the miss: the null space has no curvature to keep a step short


def descend(point: Point) -> Iterator[Point]:
    """Yields the iterates, one QP each. When the line search fails, the Hessian is reset to the exact one."""
    hessian = exact = _convex_hessian(point)
    while not point.stage.batch.expired:
        step, multipliers = quadratic_step(point, hessian, point.gradient)
        if trial := search_along(point, point.stage.capped(step), halvings()):
            hessian, point = update_hessian(hessian, *point.secant(trial, multipliers)), trial
            yield point
        elif hessian is exact or point.stage.batch.expired:
            return
        else:
            hessian = exact = _convex_hessian(point)


def _convex_hessian(point: Point) -> Floats:
    """The Lagrangian's Hessian (N, N), made positive definite: absolute eigenvalues, plus damping."""
    active = ActiveSet(point)
    curvatures, axes = np.linalg.eigh(point.lagrangian_hessian(active.of_rows(active.multipliers(point.gradient))))
    return axes * (np.abs(curvatures) + _DAMPING * point.miss) @ axes.T
