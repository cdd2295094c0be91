"""Bawa's method (1995, chapter 4): quadratic programmes that start on the exact Hessian and go on by BFGS.

Bawa judges a step by an augmented Lagrangian. Here it is first brought back onto the constraints and then judged by
the cost, so that every iterate is a usable pose.
"""

from collections.abc import Iterator

import numpy as np

from ...arrays import Floats
from .line_search import halvings, search_along
from .projection import Faces, quadratic_step
from .secant import secant, updated
from .stage import Point

_DAMPING = 0.05  # times the miss: spare freedom has no curvature of its own to keep a step short


def descend(point: Point) -> Iterator[Point]:
    """Each step minimises the quadratic model within all the constraints. A model that fails is made exact again."""
    curvature = exact = _convex_hessian(point)
    while not point.stage.batch.expired:
        step, multipliers = quadratic_step(point.constraints, curvature, point.gradient)
        if trial := search_along(point, point.stage.capped(step), halvings()):
            curvature, point = updated(curvature, *secant(point, trial, multipliers)), trial
            yield point
        elif curvature is exact or point.stage.batch.expired:
            return
        else:
            curvature = exact = _convex_hessian(point)


def _convex_hessian(point: Point) -> Floats:
    """The Lagrangian's Hessian (N, N), with each downward curvature turned upwards."""
    faces = Faces(point.constraints)
    curvatures, axes = np.linalg.eigh(point.lagrangian_hessian(faces.of_rows(faces.multipliers(point.gradient))))
    return axes * (np.abs(curvatures) + _DAMPING * point.miss) @ axes.T
