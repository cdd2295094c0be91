"""The Jacobian transpose: gradient steps of one fixed length, with no search."""

from collections.abc import Iterator

import numpy as np

from ...arrays import TINY
from ...optimize.line_search import halvings
from .projection import projected
from .stage import Point


def descend(point: Point) -> Iterator[Point]:
    """Each step is the same multiple of J' r, projected onto the constraints."""
    for length in halvings(stable_length(point)):  # halved only when the projection onto the pins fails
        while trial := point.moved(projected(point, -length * point.gradient)):
            point = trial
            yield point
        if point.stage.batch.expired:
            return


def stable_length(point: Point) -> float:
    """The step length 1 / L, with L an estimate of the Hessian's largest eigenvalue. Steps diverge from 2 / L."""
    residual, jacobian = point.linearised
    largest = np.sqrt(np.linalg.eigvalsh(jacobian @ jacobian.T)[-1])
    return float(1 / (largest * (largest + np.linalg.norm(residual)) + TINY))
