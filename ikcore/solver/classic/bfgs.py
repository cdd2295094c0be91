"""BFGS with Rosen's projection (Zhao and Badler 1994, appendix).

The paper keeps its inverse Hessian projected, and updates it as each plane comes or goes. Swing limits and pins are
curved, so here it is kept whole and projected afresh at each point. On planes that gives the same kind of step.
"""

from collections.abc import Iterator

import numpy as np

from ...arrays import Floats, dot
from .line_search import halvings, search_along
from .projection import Faces
from .secant import inverse_updated, secant
from .stage import Point
from .transpose import stable_length

_BOLDNESS = 30.0  # BFGS soon corrects an inverse that is too large, and only slowly one that is too small
_WORTH_LEAVING = 5.0  # the paper's test, |H g| <= alpha / (2 sqrt(a)), as a ratio of gains


def descend(point: Point) -> Iterator[Point]:
    """Slides along the limits that press, and stops each step at the first new limit in its way."""
    fresh: Floats = _BOLDNESS * stable_length(point) * np.eye(len(point.gradient))
    inverse = fresh
    while True:
        faces = Faces(point.constraints)
        multipliers = _multipliers(faces, point.gradient, inverse)
        direction = point.stage.capped(-inverse @ (point.gradient + multipliers @ faces.normals))
        if trial := search_along(point, direction, halvings(min(faces.room(direction), 1))):
            inverse, point = inverse_updated(inverse, *secant(point, trial, faces.of_rows(multipliers))), trial
            yield point
        elif inverse is fresh:
            return
        else:
            inverse = fresh


def _multipliers(faces: Faces, gradient: Floats, inverse: Floats) -> Floats:
    """Keeps every limit that is touched until leaving some promises far more, or the steps would zigzag among them."""
    kept, left = (faces.multipliers(gradient, inverse, let_go) for let_go in (False, True))
    slopes = gradient + np.array([kept, left]) @ faces.normals
    along, away = dot(slopes @ inverse, slopes)
    return left if away > _WORTH_LEAVING * along else kept
