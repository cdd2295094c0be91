"""How far parameters are from a preferred pose: the lowest rank, which takes what freedom is left.

Limited angles count by their square. Slides and free balls count less and less as they grow, or a figure that has
walked away or turned round would strain every joint to get a little of the way back.
"""

import numpy as np

from ..arrays import Floats, dot
from ..figure.coordinates import Coordinates


def give(coordinates: Coordinates, away: Floats) -> Floats:
    """By what factor (n, N) each parameter resists less, at these distances from the preferred pose."""
    squares = away * away
    return 1 + squares @ coordinates.kinship


def pull(coordinates: Coordinates, parameters: Floats, preferred: Floats) -> Floats:
    """The step (n, N) towards the preferred pose that a solver would take if nothing held it back."""
    away = coordinates.difference(parameters, preferred)
    return -away / give(coordinates, away)


def distance(coordinates: Coordinates, parameters: Floats, preferred: Floats) -> Floats:
    """The cost (n,) that `pull` descends."""
    away = coordinates.difference(parameters, preferred)
    growth = give(coordinates, away) - 1 + 1e-12
    return dot(away * away * np.log1p(growth) / growth, 1 / coordinates.inverse_weights)
