"""Null-space projection: inverts the Jacobian within the null space of the active constraints."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...arrays import Floats
from ...optimize.line_search import halvings
from .line_search import search
from .projection import ActiveSet
from .stage import Point

Reciprocal = Callable[[Floats, Point], Floats]
"""A method's regularised reciprocal of the singular values."""

_MAX_STEPS = 100  # a descent that takes more is stuck near a singularity
_DEPENDENT = 1e-7  # a constraint whose singular value is below this adds nothing to the others


def descend(reciprocal: Reciprocal, point: Point) -> Iterator[Point]:
    """Yields the iterates of the step `-inv(J P) r`, with a line search. P = `I - pinv(A) A`, for constraints A."""
    length = 1.0
    for _ in range(_MAX_STEPS):
        active, longest = ActiveSet(point), min(4 * length, 1)
        direction = point.stage.capped(_direction(reciprocal, point, active))
        max_length = min(active.max_length(direction), longest)  # landing on a limit spares many halvings towards it
        if not (
            found := search(point, partial(np.multiply, direction), sorted({*halvings(longest), max_length})[::-1])
        ):
            return
        point, taken = found.point, found.length
        length = length if max_length <= taken < longest else taken  # a step cut by a limit keeps the step length
        yield point


def _direction(reciprocal: Reciprocal, point: Point, active: ActiveSet) -> Floats:
    """The search direction (N,). Constraints with a positive multiplier are held, and any that it would cross."""
    residual, jacobian = point.linearised
    held = active.equal | (active.multipliers(point.gradient) > 0)
    while True:
        _, singular_values, axes = np.linalg.svd(active.normals[held], full_matrices=False)
        constrained = axes[singular_values > _DEPENDENT]
        left, values, right = np.linalg.svd(jacobian - jacobian @ constrained.T @ constrained, full_matrices=False)
        direction: Floats = -(residual @ left * reciprocal(values, point)) @ right
        crossed = ~held & (active.normals @ direction > 1e-9 * np.abs(direction).max())
        if not crossed.any():
            return direction
        held |= crossed
