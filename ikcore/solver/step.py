"""The quadratic programme of one Gauss-Newton step."""

import numpy as np

from ..arrays import Flags, Floats, apply, transposed
from ..optimize.qp import solve_qp
from .model import Model


def least_norm_steps(
    model: Model,
    residual: Floats,
    jacobian: Floats,
    compliance: Floats,
    inverse_weights: Floats,
    room: tuple[Floats, Floats],
) -> tuple[Floats, Floats]:
    """The steps d (n, N) that minimise `sum(d^2 / inverse_weights) + sum((r + J d)^2 / compliance)` within bounds.

    An inequality counts only above zero. With a slack variable for each row this is a least-norm problem, which stays
    well conditioned as the compliance goes to zero. A frame whose programme fails does not move, and the log counts it.

    Args:
        model: Its first R rows are meant.
        residual: r (n, R).
        jacobian: J (n, R, N).
        compliance: (n, R), positive.
        inverse_weights: (n, N), positive.
        room: The lower and upper bounds (n, N) on the steps.

    Returns:
        The steps, and the rows' multipliers (n, R).
    """
    one_sided, size = model.one_sided[: residual.shape[1]], jacobian.shape[2]
    equal = ~one_sided
    if equal.sum() <= size:
        return _solved(model, one_sided, residual, jacobian, compliance, inverse_weights, room)
    # More equalities than parameters depend on each other. A QR factorisation gives N rows with the same minimum.
    roots = np.sqrt(compliance[:, equal])
    least = roots.min(1, keepdims=True)
    basis, triangle = np.linalg.qr(jacobian[:, equal] * (least / roots)[..., None])
    scaled = residual[:, equal] * least / roots
    inside = apply(transposed(basis), scaled)
    pairs = (inside, residual), (triangle, jacobian), (np.repeat(least**2, size, 1), compliance)
    r, j, s = (np.concatenate([fewer, whole[:, one_sided]], 1) for fewer, whole in pairs)
    steps, found = _solved(model, np.arange(r.shape[1]) >= size, r, j, s, inverse_weights, room)
    multipliers = np.empty(residual.shape)
    multipliers[:, one_sided] = found[:, size:]
    multipliers[:, equal] = (apply(basis, found[:, :size]) + (scaled - apply(basis, inside)) / least**2) * least / roots
    return steps, multipliers


def _solved(
    model: Model,
    one_sided: Flags,
    residual: Floats,
    jacobian: Floats,
    compliance: Floats,
    inverse_weights: Floats,
    room: tuple[Floats, Floats],
) -> tuple[Floats, Floats]:
    (count, rows, size), scales = jacobian.shape, np.sqrt(inverse_weights)
    constraints = np.concatenate([jacobian * scales[:, None], np.sqrt(compliance)[..., None] * np.eye(rows)], 2)
    lower = np.concatenate([room[0] / scales, np.where(one_sided, -np.inf, -residual)], 1)
    upper = np.concatenate([room[1] / scales, -residual], 1)
    lower, upper = (np.insert(a, [size] * rows, end, 1) for a, end in ((lower, -np.inf), (upper, np.inf)))
    points, identity = np.zeros((count, size + rows)), np.eye(size + rows)
    model.log.iterations += count
    for frame, bounds in enumerate(zip(constraints, lower, upper, strict=True)):
        if found := solve_qp(identity, 0 * identity[0], *bounds, eq_reduction=-1):
            points[frame] = found.point
        else:
            model.log.qp_failed()
    return points[:, :size] * scales, -points[:, size:] / np.sqrt(compliance)
