"""The step along time of the whole-clip minimisation. It mirrors `motion.admm._separable_step`."""

from math import sqrt

from ..arrays import Floats, Ints
from .jit import entry_point
from .limits import combine


@entry_point
def combine_rows(balls: Ints, sign: float, first: Floats, second: Floats, out: Floats) -> None:
    """`combine` for parameters (n, N)."""
    for n in range(len(out)):
        combine(balls, sign, first[n], second[n], out[n])


@entry_point
def difference_gradient(
    balls: Ints, q: Floats, preferred: Floats, weights: Floats, velocity: Floats, out: Floats
) -> None:
    """Sets `out` (n, N) to the gradient of the `Difference` terms, whose weights (2, n) of order 1 and 2 are given."""
    count = len(q)
    for n in range(count):
        combine(balls, -1.0, preferred[n], q[n], out[n])
        combine(balls, -1.0, q[n], q[(n + 1) % count], velocity[n])
    for n in range(count):
        now, later = velocity[n], velocity[(n + 1) % count]
        first, second, third = out[n], out[(n + 1) % count], out[(n + 2) % count]
        for j in range(q.shape[1]):
            speed, bend = weights[0, n] ** 2 * now[j], weights[1, n] ** 2 * (later[j] - now[j])
            first[j] += bend - speed
            second[j] += speed - 2 * bend
            third[j] += bend


@entry_point
def solve_banded(band: Floats, x: Floats) -> None:
    """Cholesky's method on a matrix in lower band storage (w, n), for the right-hand sides x (n, N). Both change."""
    width, count = band.shape
    for n in range(count):
        pivot, below = 1 / sqrt(band[0, n]), min(width, count - n)
        band[0, n] = pivot
        for j in range(x.shape[1]):
            x[n, j] *= pivot
        for k in range(1, below):
            band[k, n] *= pivot
            for other in range(1, k + 1):
                band[k - other, n + other] -= band[k, n] * band[other, n]
            for j in range(x.shape[1]):
                x[n + k, j] -= band[k, n] * x[n, j]
    for n in range(count - 1, -1, -1):
        for k in range(1, min(width, count - n)):
            for j in range(x.shape[1]):
                x[n, j] -= band[k, n] * x[n + k, j]
        for j in range(x.shape[1]):
            x[n, j] *= band[0, n]
