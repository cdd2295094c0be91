"""Projected gradient with the projected Armijo search (Engell-Nørregård and Erleben 2011, section 5)."""

from collections.abc import Iterator
from functools import partial

from ...arrays import Floats
from .line_search import halvings, search
from .projection import projected
from .stage import Point
from .transpose import stable_length


def descend(point: Point) -> Iterator[Point]:
    """Steps down the gradient, bent along the constraints that they meet, as far as pays."""
    length = stable_length(point)
    # The paper starts each search at 1 in its own units. Twice the last length needs no unit, and fewer trials.
    while found := search(point, partial(_bent_step, point), halvings(2 * length)):
        point, length = found
        yield point


def _bent_step(point: Point, length: float) -> Floats:
    return point.stage.capped(projected(point.constraints, -length * point.gradient))
