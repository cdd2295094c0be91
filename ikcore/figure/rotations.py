"""Rotations over any leading axes.

Quaternions are (w, x, y, z). Euler angles are listed (x, y, z) whatever their order, and the order is Blender's:
"XYZ" turns about X first, so its matrix is Rz Ry Rx.

There are three Euler conversions, which differ in what can be differentiated. Those here give values only, and are the
fastest. Those in `analytic` pass a complex step through matrices, for bone constraints. `physics.dynamics.charts`
carries first and second time derivatives.
"""

import numpy as np

from ..arrays import TINY, Floats, cross, dot, norm, transposed, unit

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
EULER_ORDERS = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")

# Products are bilinear, so each is one multiplication by a constant table: far fewer numpy calls than by components.
_SKEW = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)
_HAMILTON = np.zeros((4, 4, 4))
_HAMILTON[0], _HAMILTON[:, 0] = np.eye(4), np.eye(4)
_HAMILTON[1:, 1:, 0] = -np.eye(3)
_HAMILTON[1:, 1:, 1:] = np.cross(np.eye(3)[:, None], np.eye(3))
_SWING, _TWIST, _EYE = np.array([1.0, 0.0, 1.0]), np.array([0.0, 1.0, 0.0]), np.eye(3)
_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])
PAIRS_TO_MATRIX = np.einsum("ajk,kbi,b->abij", _HAMILTON, _HAMILTON, _CONJUGATE)[:, :, 1:, 1:].reshape(16, 9)
_MATRIX_TO_PAIRS = (PAIRS_TO_MATRIX + PAIRS_TO_MATRIX.reshape(4, 4, 9).swapaxes(0, 1).reshape(16, 9)).T / 2


def bilinear(a: Floats, b: Floats, table: Floats) -> Floats:
    """The 16 products of the parts of two quaternions, times a table (16, n)."""
    pairs = a[..., :, None] * b[..., None, :]
    return (pairs.reshape(-1, 16) @ table).reshape(*pairs.shape[:-2], table.shape[1])


def skew(vectors: Floats) -> Floats:
    """Matrices (..., 3, 3) that take the cross product with `vectors` from the left."""
    return (vectors.reshape(-1, 3) @ _SKEW).reshape(*vectors.shape, 3)


def unskew(matrices: Floats) -> Floats:
    """The vectors (..., 3) whose `skew` is the antisymmetric part of `matrices`."""
    return (matrices.reshape(-1, 9) @ _SKEW.T).reshape(matrices.shape[:-1]) / 2


def multiply(a: Floats, b: Floats) -> Floats:
    """The Hamilton product `a * b`, which rotates by `b` and then by `a`."""
    return bilinear(a, b, _HAMILTON.reshape(16, 4))


def inverse(quaternions: Floats) -> Floats:
    """The inverses (conjugates) of unit quaternions."""
    return quaternions * _CONJUGATE


def to_matrix(quaternions: Floats) -> Floats:
    """Rotation matrices (..., 3, 3) of unit quaternions."""
    return bilinear(quaternions, quaternions, PAIRS_TO_MATRIX).reshape(*quaternions.shape[:-1], 3, 3)


def from_matrix(matrices: Floats) -> Floats:
    """Unit quaternions of rotation matrices, with either sign."""
    outer = (matrices.reshape(-1, 9) @ _MATRIX_TO_PAIRS).reshape(-1, 4, 4) + np.eye(4)  # 4 q q^T
    largest = outer.diagonal(0, 1, 2).real.argmax(1)
    return unit(outer[np.arange(len(outer)), largest]).reshape(*matrices.shape[:-2], 4)


def from_vector(vectors: Floats) -> Floats:
    """The exponential map: unit quaternions of rotation vectors (..., 3)."""
    angle = np.sqrt(dot(vectors, vectors) + TINY)[..., None]
    half = angle / 2
    return np.concatenate([np.cos(half), vectors * (np.sin(half) / angle)], -1)


def to_vector(quaternions: Floats) -> Floats:
    """The log map: the shortest rotation vectors (..., 3) of quaternions."""
    w, axis = quaternions[..., :1], quaternions[..., 1:]
    sine = norm(axis)[..., None] + TINY
    return axis * np.copysign(2 * np.arctan2(sine, np.abs(w)) / sine, w)


def matrix_to_vector(matrices: Floats) -> Floats:
    """The log map: the shortest rotation vectors (..., 3) of rotation matrices."""
    cosine = (matrices.trace(0, -2, -1)[..., None] - 1) / 2
    if cosine.min(initial=1) < -0.9:  # near half a turn the antisymmetric part loses the axis
        return to_vector(from_matrix(matrices))
    axis = unskew(matrices)
    sine = norm(axis)[..., None] + TINY
    return axis * (np.arctan2(sine, cosine) / sine)


def vector_to_matrix(vectors: Floats) -> Floats:
    """The exponential map: rotation matrices (..., 3, 3) of rotation vectors."""
    return to_matrix(from_vector(vectors))


def difference(start: Floats, end: Floats) -> Floats:
    """The shortest rotation vectors (..., 3) from unit quaternions to others, in the axes of `start`."""
    return to_vector(multiply(inverse(start), end))


def shortest_arc(start: Floats, end: Floats) -> Floats:
    """The rotation vectors (..., 3) that take the directions `start` to `end`."""
    normal = cross(start, end)
    return unit(normal) * np.arctan2(norm(normal), (start * end).sum(-1))[..., None]


def from_euler(angles: Floats, order: str) -> Floats:
    """Unit quaternions of Euler angles (..., 3)."""
    i, j, k = ("XYZ".index(axis) for axis in order)
    handed = 1 if (j - i) % 3 == 1 else -1
    halves = np.moveaxis(angles, -1, 0)[[i, j, k]] / 2
    (c1, c2, c3), (s1, s2, s3) = np.cos(halves), np.sin(halves)
    cc, ss, sc, cs = c1 * c3, handed * s1 * s3, s1 * c3, handed * c1 * s3
    quaternions = np.empty((*angles.shape[:-1], 4))
    quaternions[..., 0], quaternions[..., 1 + j] = c2 * cc + s2 * ss, c2 * ss + s2 * cc
    quaternions[..., 1 + i], quaternions[..., 1 + k] = c2 * sc - s2 * cs, handed * (c2 * cs - s2 * sc)
    return quaternions


def to_euler(quaternions: Floats, order: str) -> Floats:
    """Euler angles (..., 3) with the middle angle within ±π/2. `other_euler` gives the second solution."""
    i, j, k = ("XYZ".index(axis) for axis in order)
    handed = 1 if (j - i) % 3 == 1 else -1
    w, a, b, c = (quaternions[..., index] for index in (0, 1 + i, 1 + j, 1 + k))
    c = handed * c
    # The half sum and half difference of the outer angles stay accurate up to gimbal lock.
    half_sum, half_difference = np.arctan2(a + c, w - b), np.arctan2(c - a, w + b)
    angles = np.empty((*w.shape, 3))
    angles[..., i] = half_sum - half_difference
    angles[..., j] = 2 * np.arctan2(np.hypot(w + b, c - a), np.hypot(w - b, a + c)) - np.pi / 2
    angles[..., k] = handed * (half_sum + half_difference)
    return wrapped(angles)


def other_euler(angles: Floats, order: str) -> Floats:
    """The second set of Euler angles that gives the same rotation."""
    middle = np.array([axis == order[1] for axis in "XYZ"])
    return wrapped(np.where(middle, np.pi - angles, angles + np.pi))


def from_swing_twist(angles: Floats) -> Floats:
    """Unit quaternions of (swing x, twist, swing z): a twist about Y, then a swing by that rotation vector."""
    return multiply(from_vector(angles * _SWING), from_vector(angles * _TWIST))


def to_swing_twist(quaternions: Floats) -> Floats:
    """The (swing x, twist, swing z) of quaternions."""
    twist = wrapped(2 * np.arctan2(quaternions[..., 2:3], quaternions[..., :1])) * _TWIST
    return to_vector(multiply(quaternions, from_vector(-twist))) * _SWING + twist


def wrapped(angles: Floats, about: Floats | float = 0.0) -> Floats:
    """Wraps angles to within ±π of `about`."""
    return angles - 2 * np.pi * np.round((angles - about) / (2 * np.pi))


def vector_rates(vectors: Floats) -> Floats:
    """The right Jacobian (..., 3, 3) of SO(3): from a rotation vector's rate to body angular velocity."""
    angle = np.maximum(norm(vectors), 1e-4)[..., None, None]  # below this the factors are constant to round-off
    turn = skew(vectors)
    return _EYE - 2 * (np.sin(angle / 2) / angle) ** 2 * turn + (angle - np.sin(angle)) / angle**3 * (turn @ turn)


def vector_derivative(vectors: Floats) -> Floats:
    """The inverse left Jacobian (..., 3, 3) of SO(3): from world angular velocity to a rotation vector's rate."""
    half = np.sqrt(dot(vectors, vectors) / 4 + 1e-10)[..., None, None]
    turn = skew(vectors / 2)
    return _EYE - turn + (1 - half / np.tan(half)) / half**2 * (turn @ turn)


def rotation_part(matrices: Floats) -> Floats:
    """The rotations (..., 3, 3) of the polar decomposition of matrices (..., 3, 3) or (..., 4, 4).

    A mirrored matrix is negated first, as Blender does.
    """
    linear = matrices[..., :3, :3]
    scale = even_scale(linear)[..., None, None]
    linear = linear / np.where(scale == 0, 1, scale)
    if is_conformal(linear, 1e-12):
        return linear
    if is_conformal(linear, 1e-5):  # as in single precision: a Newton-Schulz step squares the error
        return linear @ (1.5 * np.eye(3) - 0.5 * transposed(linear) @ linear)
    left, _, right = np.linalg.svd(linear)
    return left @ right


def even_scale(linear: Floats) -> Floats:
    """The uniform scale det^(1/3) of matrices (..., 3, 3). It is negative if they mirror."""
    return np.cbrt(dot(linear[..., 0, :], cross(linear[..., 1, :], linear[..., 2, :])))


def is_conformal(linear: Floats, tolerance: float = 1e-6) -> bool:
    """Whether all these matrices (..., 3, 3) preserve angles: no shear, and uniform scale."""
    gram = transposed(linear) @ linear
    square = dot(linear[..., 0], linear[..., 0])[..., None, None]
    return bool((np.abs(gram - square * np.eye(3)) <= tolerance * square).all())
