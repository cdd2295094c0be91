"""Swing ellipses, and steps on the parameters. They mirror `SwingEllipses` and `Coordinates`."""

from math import asin, cos, sin, sqrt

from ..arrays import TINY, Floats, Ints
from ..figure.limits import WIDEST
from .jit import kernel
from .kinematics import add_derivative, joint_value
from .layout import Frames, Record, State, Terms, Tree
from .vectors import Vector, exp, log, multiply, times


@kernel
def _placed(ellipse: Record, x: float, z: float) -> tuple[float, float, float, float, float, float]:
    """A swing's angle, sin(angle / 2) / angle, its quaternion's offset from the centre, and one over the half axes."""
    angle = max(sqrt(x * x + z * z), 1e-6)
    factor = sin(angle / 2) / angle
    u, v = x * factor - ellipse.centre[0], z * factor - ellipse.centre[1]
    a, b = ellipse.below[0] if u < 0 else ellipse.above[0], ellipse.below[1] if v < 0 else ellipse.above[1]
    return angle, factor, u, v, a, b


@kernel
def measure_ellipse(tree: Tree, terms: Terms, state: State, q: Floats, frame: int, number: int, jacobian: bool) -> None:
    """Sets an ellipse's row, and its gradient and curvature."""
    ellipse, normal = terms.ellipses[number], state.normals[number]
    x, z = joint_value(tree, q, frame, ellipse.values[0]), joint_value(tree, q, frame, ellipse.values[1])
    angle, factor, u, v, a, b = _placed(ellipse, x, z)
    radius = sqrt((u * a) ** 2 + (v * b) ** 2)
    state.residual[ellipse.row] = (radius - 1) * ellipse.scale
    if jacobian:
        by_u, by_v = u * a * a * ellipse.scale / (radius + TINY), v * b * b * ellipse.scale / (radius + TINY)
        bend = (cos(angle / 2) / 2 - factor) / angle**2 * (by_u * x + by_v * z)
        normal[0, 0], normal[0, 1] = factor * by_u + bend * x, factor * by_v + bend * z
        for i in range(2):
            near_next_quarter, value = abs((u, v)[i]) < 0.05, tree.values[ellipse.values[i]]
            tightness = max(ellipse.below[i], ellipse.above[i]) if near_next_quarter else (a, b)[i]
            normal[1, i] = ellipse.scale * (factor * tightness) ** 2
            if terms.rows[ellipse.row].dense and value.share:
                add_derivative(state, value.parameter, ellipse.row, value.share * normal[0, i])


@kernel
def _pulled_in(ellipse: Record, x: float, z: float) -> tuple[float, float]:
    """The swing inside the ellipse that is about nearest, by two Newton steps on the projection's multiplier."""
    shorter = min(0.999999 * WIDEST / sqrt(x * x + z * z + TINY), 1.0)
    _, _, u, v, a, b = _placed(ellipse, shorter * x, shorter * z)
    a, b, multiplier = a * a, b * b, 0.0
    if a * u * u + b * v * v <= 1 + 2e-12:
        return shorter * x, shorter * z
    for _ in range(2):
        along_u, along_v = a * (u / (1 + multiplier * a)) ** 2, b * (v / (1 + multiplier * b)) ** 2
        slope = along_u * a / (1 + multiplier * a) + along_v * b / (1 + multiplier * b)
        multiplier += (along_u + along_v) * (sqrt(along_u + along_v) - 1) / slope
    u, v = u / (1 + multiplier * a), v / (1 + multiplier * b)
    radius = sqrt(a * u * u + b * v * v)
    u, v = ellipse.centre[0] + u / radius, ellipse.centre[1] + v / radius
    sine = sqrt(u * u + v * v) + TINY
    return u * 2 * asin(min(sine, 1.0)) / sine, v * 2 * asin(min(sine, 1.0)) / sine


@kernel
def project(tree: Tree, terms: Terms, batch: Frames, n: int, q: Floats) -> None:
    """Moves parameters q into the bounds and the ellipses of frame n of the batch."""
    for j in range(len(q)):
        q[j] = min(max(q[j], batch.low[n, j]), batch.high[n, j])
    for ellipse in terms.ellipses:
        if not terms.rows[ellipse.row].dense:
            first, second = ellipse.values[0], ellipse.values[1]
            x, z = joint_value(tree, q, batch.frames[n], first), joint_value(tree, q, batch.frames[n], second)
            new_x, new_z = _pulled_in(ellipse, x, z)
            q[tree.values[first].parameter] += new_x - x
            q[tree.values[second].parameter] += new_z - z


@kernel
def ball_of(q: Floats, ball: Ints) -> Vector:
    """A free ball's rotation vector."""
    return q[ball[0]], q[ball[1]], q[ball[2]]


@kernel
def combine(balls: Ints, sign: float, first: Floats, second: Floats, out: Floats) -> None:
    """Sets `out` to `sign * first + second`, with free balls composed as rotations: a sum or a difference."""
    for j in range(len(out)):
        out[j] = sign * first[j] + second[j]
    for ball in balls:
        rotation = multiply(exp(times(sign, ball_of(first, ball))), exp(ball_of(second, ball)))
        out[ball[0]], out[ball[1]], out[ball[2]] = log(rotation)
