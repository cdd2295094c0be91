"""Vectors and rotations as tuples, which the compiler keeps in registers. A matrix is a tuple of its columns."""

from math import atan2, cos, sin, sqrt, tan
from typing import TypeAlias

from ..arrays import TINY, Floats
from .jit import kernel

Vector: TypeAlias = tuple[float, float, float]
Matrix: TypeAlias = tuple[Vector, Vector, Vector]
Quaternion: TypeAlias = tuple[float, Vector]

ZERO = (0.0, 0.0, 0.0)
IDENTITY = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@kernel
def load(array: Floats, row: int) -> Vector:
    """A row of an array (n, 3)."""
    return array[row, 0], array[row, 1], array[row, 2]


@kernel
def store(array: Floats, row: int, vector: Vector) -> None:
    """Sets a row of an array (n, 3)."""
    array[row, 0], array[row, 1], array[row, 2] = vector


@kernel
def load_matrix(array: Floats, first: int) -> Matrix:
    """Three rows of an array (n, 3), as columns."""
    return load(array, first), load(array, first + 1), load(array, first + 2)


@kernel
def add(a: Vector, b: Vector) -> Vector:
    """The sum."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def subtract(a: Vector, b: Vector) -> Vector:
    """The difference."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def times(factor: float, a: Vector) -> Vector:
    """A multiple."""
    return factor * a[0], factor * a[1], factor * a[2]


@kernel
def dot(a: Vector, b: Vector) -> float:
    """The dot product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    """The cross product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def apply(matrix: Matrix, v: Vector) -> Vector:
    """M v."""
    return add(add(times(v[0], matrix[0]), times(v[1], matrix[1])), times(v[2], matrix[2]))


@kernel
def transposed(m: Matrix) -> Matrix:
    """M'."""
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@kernel
def product(a: Matrix, b: Matrix) -> Matrix:
    """A B."""
    return apply(a, b[0]), apply(a, b[1]), apply(a, b[2])


@kernel
def exp(vector: Vector) -> Quaternion:
    """The unit quaternion of a rotation vector."""
    angle = sqrt(dot(vector, vector) + TINY)
    return cos(angle / 2), times(sin(angle / 2) / angle, vector)


@kernel
def log(q: Quaternion) -> Vector:
    """The shortest rotation vector of a quaternion of any length."""
    sine = sqrt(dot(q[1], q[1])) + TINY
    return times((2.0 if q[0] >= 0 else -2.0) * atan2(sine, abs(q[0])) / sine, q[1])


@kernel
def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation by `b`, then by `a`."""
    return a[0] * b[0] - dot(a[1], b[1]), add(add(times(a[0], b[1]), times(b[0], a[1])), cross(a[1], b[1]))


@kernel
def to_matrix(q: Quaternion) -> Matrix:
    """The rotation matrix of a unit quaternion."""
    w, (x, y, z) = q
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
        (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
        (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
    )


@kernel
def matrix_log(m: Matrix) -> Vector:
    """The shortest rotation vector of a rotation matrix, through the largest row of 4 q q' (Shepperd's method)."""
    (xx, yx, zx), (xy, yy, zy), (xz, yz, zz) = m
    if xx + yy + zz >= max(xx, yy, zz):
        return log((1 + xx + yy + zz, (zy - yz, xz - zx, yx - xy)))
    if xx >= max(yy, zz):
        return log((zy - yz, (1 + xx - yy - zz, xy + yx, xz + zx)))
    if yy >= zz:
        return log((xz - zx, (xy + yx, 1 - xx + yy - zz, yz + zy)))
    return log((yx - xy, (xz + zx, yz + zy, 1 - xx - yy + zz)))


@kernel
def right_jacobian(vector: Vector, rate: Vector) -> Vector:
    """The angular velocity, in the rotated axes, when a rotation vector changes at `rate`."""
    angle, across = max(sqrt(dot(vector, vector)), 1e-4), cross(vector, rate)
    first, second = 2 * (sin(angle / 2) / angle) ** 2, (angle - sin(angle)) / angle**3
    return add(subtract(rate, times(first, across)), times(second, cross(vector, across)))


@kernel
def inverse_right_jacobian(vector: Vector, spin: Vector) -> Vector:
    """The inverse of `right_jacobian`, which is also the transposed inverse of the left one."""
    half, across = sqrt(dot(vector, vector) / 4 + 1e-10), cross(vector, spin)
    return add(add(spin, times(0.5, across)), times((1 - half / tan(half)) / (4 * half**2), cross(vector, across)))
