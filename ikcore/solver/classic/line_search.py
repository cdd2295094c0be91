"""Armijo's back-tracking, along a path that is projected onto the constraints."""

from collections.abc import Callable, Iterable

from ...arrays import Floats
from .stage import Point

_SUFFICIENT = 1e-4  # the share of the promised gain that a step must deliver
_ROUND_OFF = 1e-13
_MOST_HALVINGS = 20


def halvings(longest: float = 1.0) -> list[float]:
    """The lengths that a search tries."""
    return [longest / 2**times for times in range(_MOST_HALVINGS)]


def search(point: Point, path: Callable[[float], Floats], lengths: Iterable[float]) -> tuple[Point, float] | None:
    """The first point that gains enough, and its length; None if there is none, or no time to find it.

    Args:
        point: Where the search starts.
        path: From a length to the step (N,).
        lengths: From the longest down.
    """
    for length in lengths:
        step = path(length)
        if -point.gradient @ step <= _ROUND_OFF * point.cost or point.stage.batch.expired:
            break
        trial = point.moved(step)
        # The promise is that of the step as it was taken, after the projection.
        if trial and trial.cost < point.cost + _SUFFICIENT * min(float(point.gradient @ point.step_to(trial)), 0):
            return trial, length
    return None


def search_along(point: Point, direction: Floats, lengths: Iterable[float]) -> Point | None:
    """`search` on a straight line."""
    found = search(point, lambda length: length * direction, lengths)
    return found[0] if found else None
