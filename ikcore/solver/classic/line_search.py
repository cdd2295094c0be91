"""The projected Armijo line search: each trial point is projected onto the constraints before it is judged."""

from collections.abc import Callable, Iterable, Iterator

from ...arrays import Floats
from ...optimize.line_search import Trial, armijo
from .stage import Point

_ROUND_OFF = 1e-13


def search(point: Point, path: Callable[[float], Floats], lengths: Iterable[float]) -> Trial[Point] | None:
    """The first trial with sufficient decrease; None if there is none, or the deadline passes.

    Args:
        point: Where the search starts.
        path: From a step length to the step (N,).
        lengths: In decreasing order.
    """

    def trials() -> Iterator[Trial[Point]]:
        for length in lengths:
            step = path(length)
            if -point.gradient @ step <= _ROUND_OFF * point.cost or point.stage.batch.expired:
                return
            if moved := point.moved(step):
                yield Trial(length, moved, moved.cost, float(point.gradient @ point.step_to(moved)))

    return armijo(point.cost, trials())


def search_along(point: Point, direction: Floats, lengths: Iterable[float]) -> Point | None:
    """The point that `search` finds along a straight line."""
    found = search(point, lambda length: length * direction, lengths)
    return found.point if found else None
