"""Damped least squares: the step that minimises |J s + r|^2 + damping |s|^2."""

from collections.abc import Iterator

from ...arrays import Floats
from . import null_space
from .stage import Point

_MOST_DAMPING = 0.05  # more, and a distant goal would never be neared


def descend(point: Point) -> Iterator[Point]:
    """The damping is the cost itself, so steps are careful far from the goals and exact near them."""
    return null_space.descend(_reciprocal, point)


def _reciprocal(values: Floats, point: Point) -> Floats:
    return values / (values**2 + min(point.cost, _MOST_DAMPING))
