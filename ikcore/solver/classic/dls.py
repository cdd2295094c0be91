"""Damped least squares: the step that minimises |J s + r|^2 + damping |s|^2."""

from collections.abc import Iterator

from ...arrays import Floats
from . import null_space
from .stage import Point

_MAX_DAMPING = 0.05  # with more, steps towards a distant goal would be too short


def descend(point: Point) -> Iterator[Point]:
    """Yields the iterates. The damping equals the cost, so it vanishes as the goals are met."""
    return null_space.descend(_reciprocal, point)


def _reciprocal(values: Floats, point: Point) -> Floats:
    return values / (values**2 + min(point.cost, _MAX_DAMPING))
