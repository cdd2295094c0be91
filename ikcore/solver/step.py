"""The smallest step that meets linearised rows within the ranges."""

import daqp
import numpy as np

from ..arrays import Flags, Floats

UNBOUNDED = 1e30
_EQUATION = 5  # DAQP's mark for a constraint that always binds


class LeastSteps:
    """Steps of N parameters for R rows, of which some (R,) are one-sided: they only count above zero.

    With the parameters scaled by their mobility and a slack for each row, a step is the point of a polyhedron that is
    nearest to the origin. DAQP finds it, starting from the constraints that bound the step before.
    """

    def __init__(self, size: int, one_sided: Flags) -> None:
        self._size, self._unbounded = size, np.where(one_sided, UNBOUNDED, 0)
        self._kinds = np.concatenate([np.zeros(size), _EQUATION * ~one_sided]).astype(np.intc)
        self._workspace, self._warm = daqp.Model(), False
        self._workspace.settings = {"eq_reduction": -1, "primal_tol": 1e-9}

    def solve(
        self, residual: Floats, jacobian: Floats, softness: Floats, inverse_weights: Floats, room: tuple[Floats, Floats]
    ) -> Floats:
        """Minimises sum(step^2 / mobility) + sum((residual + jacobian step)^2 / softness) within the room.

        Args:
            residual: (n, R).
            jacobian: (n, R, N).
            softness: (n, R), positive.
            inverse_weights: (n, N), positive.
            room: How far (n, N) each parameter may go down and up.

        Returns:
            The steps (n, N).
        """
        (count, rows), size, ease = residual.shape, self._size, np.sqrt(inverse_weights)
        constraints = np.zeros((count, rows, size + rows))
        np.multiply(jacobian, ease[:, None], out=constraints[..., :size])
        constraints.reshape(count, -1)[:, size :: size + rows + 1] = np.sqrt(softness)
        least = np.concatenate([room[0] / ease, -residual - self._unbounded], 1)
        most = np.concatenate([room[1] / ease, -residual], 1)
        return np.array(list(map(self._nearest, constraints, most, least)))[:, :size] * ease

    def _nearest(self, constraints: Floats, most: Floats, least: Floats) -> Floats:
        if self._warm:
            self._workspace.update(A=constraints, bupper=most, blower=least)
            point, _, status, _ = self._workspace.solve()
            if status > 0:
                return point
        self._workspace.setup(np.eye(len(most)), np.zeros(len(most)), constraints, most, least, self._kinds.copy())
        point, _, status, _ = self._workspace.solve()
        self._warm = status > 0
        return point if self._warm else np.zeros(len(most))
