"""Inverts the Jacobian in the null space of the constraints, which is how a secondary goal leaves a primary alone."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...arrays import Floats
from .line_search import halvings, search
from .projection import Faces
from .stage import Point

Reciprocal = Callable[[Floats, Point], Floats]
"""What a method takes for one over each singular value."""

_MOST_STEPS = 100  # one that has not arrived by then is crawling along a singularity
_DEPENDENT = 1e-7  # a constraint whose singular value is below this adds nothing to the others


def descend(reciprocal: Reciprocal, point: Point) -> Iterator[Point]:
    """Steps by `-inv(J P) r`, with P the projector `I - pinv(A) A` of the constraints A; halved until they gain."""
    length = 1.0
    for _ in range(_MOST_STEPS):
        faces, longest = Faces(point.constraints), min(4 * length, 1)
        direction = point.stage.capped(_direction(reciprocal, point, faces))
        room = min(faces.room(direction), longest)  # landing on a limit spares many halvings towards it
        if not (found := search(point, partial(np.multiply, direction), sorted({*halvings(longest), room})[::-1])):
            return
        point, taken = found
        length = length if room <= taken < longest else taken  # a limit in the way is no reason to distrust the model
        yield point


def _direction(reciprocal: Reciprocal, point: Point, faces: Faces) -> Floats:
    """Holds the limits that the gradient presses on, and then any other that the step would cross at once."""
    residual, jacobian = point.linearised
    held = faces.equal | (faces.multipliers(point.gradient) > 0)
    while True:
        _, strengths, axes = np.linalg.svd(faces.normals[held], full_matrices=False)
        barred = axes[strengths > _DEPENDENT]
        left, values, right = np.linalg.svd(jacobian - jacobian @ barred.T @ barred, full_matrices=False)
        direction: Floats = -(residual @ left * reciprocal(values, point)) @ right
        crossed = ~held & (faces.normals @ direction > 1e-9 * np.abs(direction).max())
        if not crossed.any():
            return direction
        held |= crossed
