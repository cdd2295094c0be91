"""The pseudo-inverse: the shortest step that would meet the goals if they were linear."""

from collections.abc import Iterator

import numpy as np

from ...arrays import TINY, Floats
from . import null_space
from .stage import Point

_SINGULAR = 1e-4  # of the largest singular value


def descend(point: Point) -> Iterator[Point]:
    """Yields the iterates. They converge quickly on a reachable goal, but slowly near a singularity."""
    return null_space.descend(_reciprocal, point)


def _reciprocal(values: Floats, point: Point) -> Floats:
    return np.where(values > _SINGULAR * values.max() + 1e-12, 1 / (values + TINY), 0)
