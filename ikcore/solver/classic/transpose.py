"""The Jacobian transpose: gradient steps of one fixed length, with no search."""

from collections.abc import Iterator

import numpy as np

from ...arrays import TINY
from .line_search import halvings
from .projection import projected
from .stage import Point


def descend(point: Point) -> Iterator[Point]:
    """Each step is the same multiple of J' r, projected onto the constraints."""
    for length in halvings(stable_length(point)):  # only a step that cannot get back onto its pins shortens it
        while trial := point.moved(projected(point.constraints, -length * point.gradient)):
            point = trial
            yield point
        if point.stage.batch.expired:
            return


def stable_length(point: Point) -> float:
    """One over about the cost's largest curvature: half the length at which fixed steps begin to diverge."""
    residual, jacobian = point.linearised
    lever = np.sqrt(np.linalg.eigvalsh(jacobian @ jacobian.T)[-1])
    return float(1 / (lever * (lever + np.linalg.norm(residual)) + TINY))
