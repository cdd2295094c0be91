"""The posture cost: the distance from a preferred pose. It has the lowest priority, and resolves redundancy.

Limited angles count by their square. The slides, and each free ball, count by Cauchy's loss `log(1 + x^2)`. Otherwise a
figure that has walked away or turned round would strain every joint to get a little of the way back.
"""

import numpy as np

from ..arrays import Floats, dot
from ..figure.coordinates import Coordinates


def robust_scale(coordinates: Coordinates, away: Floats) -> Floats:
    """The factor (n, N) by which Cauchy's loss divides each parameter's gradient, at these displacements."""
    squares = away * away
    return 1 + squares @ coordinates.norm_groups


def pull(coordinates: Coordinates, parameters: Floats, preferred: Floats) -> Floats:
    """The steepest-descent step (n, N) of `distance`, in the metric of the inverse weights."""
    away = coordinates.difference(parameters, preferred)
    return -away / robust_scale(coordinates, away)


def distance(coordinates: Coordinates, parameters: Floats, preferred: Floats) -> Floats:
    """Twice the posture cost (n,)."""
    away = coordinates.difference(parameters, preferred)
    growth = robust_scale(coordinates, away) - 1 + 1e-12
    return dot(away * away * np.log1p(growth) / growth, 1 / coordinates.inverse_weights)
