"""BFGS with Rosen's projection (Zhao and Badler 1994, appendix).

The paper keeps its inverse Hessian projected, and updates it as each plane comes or goes. Swing limits and pins are
curved, so here it is kept whole and projected afresh at each point. On planes that gives the same kind of step.
"""

from collections.abc import Iterator

import numpy as np

from ...arrays import Floats, dot
from ...optimize.bfgs import update_inverse
from ...optimize.line_search import halvings
from .line_search import search_along
from .projection import ActiveSet
from .stage import Point
from .transpose import stable_length

_INITIAL_SCALE = 30.0  # BFGS soon corrects an inverse Hessian that is too large, but not one too small
_RELEASE_RATIO = 5.0  # the paper's test, |H g| <= alpha / (2 sqrt(a)), as a ratio of predicted decreases


def descend(point: Point) -> Iterator[Point]:
    """Yields the iterates. Each step stays on the active constraints, and ends at the first inactive one it meets."""
    initial: Floats = _INITIAL_SCALE * stable_length(point) * np.eye(len(point.gradient))
    inverse = initial
    while True:
        active = ActiveSet(point)
        multipliers = _multipliers(active, point.gradient, inverse)
        direction = point.stage.capped(-inverse @ (point.gradient + multipliers @ active.normals))
        if trial := search_along(point, direction, halvings(min(active.max_length(direction), 1))):
            inverse, point = update_inverse(inverse, *point.secant(trial, active.of_rows(multipliers))), trial
            yield point
        elif inverse is initial:
            return
        else:
            inverse = initial


def _multipliers(active: ActiveSet, gradient: Floats, inverse: Floats) -> Floats:
    """The multipliers (P,). To avoid zigzagging, constraints are released only for a much larger decrease."""
    kept, left = (active.multipliers(gradient, inverse, release) for release in (False, True))
    gradients = gradient + np.array([kept, left]) @ active.normals
    along, away = dot(gradients @ inverse, gradients)
    return left if away > _RELEASE_RATIO * along else kept
