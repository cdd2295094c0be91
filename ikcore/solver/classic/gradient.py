"""Projected gradient with the projected Armijo search (Engell-Nørregård and Erleben 2011, section 5)."""

from collections.abc import Iterator
from functools import partial

from ...arrays import Floats
from ...optimize.line_search import halvings
from .line_search import search
from .projection import projected
from .stage import Point
from .transpose import stable_length


def descend(point: Point) -> Iterator[Point]:
    """Yields the iterates. Each step is the negative gradient, projected onto the constraints, with a line search."""
    length = stable_length(point)
    # The paper starts each search at 1 in its own units. Twice the last length needs no unit, and fewer trials.
    while found := search(point, partial(_projected_step, point), halvings(2 * length)):
        point, length = found.point, found.length
        yield point


def _projected_step(point: Point, length: float) -> Floats:
    return point.stage.capped(projected(point, -length * point.gradient))
