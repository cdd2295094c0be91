"""The smallest step that meets linearised rows within the ranges."""

from functools import lru_cache

import daqp
import numpy as np

from ..arrays import Flags, Floats

UNBOUNDED = 1e30
_EQUATION = 5  # DAQP's mark for a constraint that always binds


def least_step(
    residual: Floats,
    jacobian: Floats,
    one_sided: Flags,
    softness: Floats,
    mobility: Floats,
    room: tuple[Floats, Floats],
) -> Floats:
    """Minimises sum(step^2 / mobility) + sum((residual + jacobian step)^2 / softness) within the room.

    With the parameters scaled by their mobility and a slack for each row, this is the point of a polyhedron that is
    nearest to the origin, which DAQP finds with no factorisation of the cost.

    Args:
        residual: (n, R).
        jacobian: (n, R, N).
        one_sided: (R,), the rows that only count above zero.
        softness: (n, R), positive.
        mobility: (n, N), positive.
        room: How far (n, N) each parameter may go down and up.

    Returns:
        The steps (n, N).
    """
    count, rows, size = jacobian.shape
    ease = np.sqrt(mobility)
    constraints = np.zeros((count, rows, size + rows))
    np.multiply(jacobian, ease[:, None], out=constraints[..., :size])
    constraints.reshape(count, -1)[:, size :: size + rows + 1] = np.sqrt(softness)
    least = np.concatenate([room[0] / ease, np.where(one_sided, -UNBOUNDED, -residual)], 1)
    most = np.concatenate([room[1] / ease, -residual], 1)
    kinds = np.zeros(size + rows, np.intc)
    kinds[size:] = _EQUATION * ~one_sided
    identity, steps = _identity(size + rows), np.zeros((count, size + rows))
    for frame in range(count):
        step, _, status, _ = daqp.solve(
            identity, None, constraints[frame], most[frame], least[frame], kinds, eq_reduction=-1, primal_tol=1e-9
        )
        if status > 0:
            steps[frame] = step
    return steps[:, :size] * ease


@lru_cache(8)
def _identity(size: int) -> Floats:
    return np.eye(size)
