"""Symmetric positive definite matrices in LAPACK's lower band storage: entry (i + k, i) is at [k, i]."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from ..arrays import Floats, transposed
from .rows import Rows


def normal_band(blocks: Sequence[Rows]) -> Floats:
    """The band of J' J, for blocks that each read few unknowns."""
    entries = []
    for rows in blocks:
        assert rows.jacobian is not None
        assert rows.columns is not None
        products = transposed(rows.jacobian) @ rows.jacobian
        row, column = np.broadcast_arrays(rows.columns[:, :, None], rows.columns[:, None])
        kept = (row >= column) & (column >= 0) & (products != 0)
        entries.append((row[kept] - column[kept], column[kept], products[kept]))
    below, column, values = map(np.concatenate, zip(*entries, strict=True))
    shape = below.max() + 1, column.max() + 1
    return np.bincount(below * shape[1] + column, values, shape[0] * shape[1]).reshape(shape).astype(float)


def banded_solver(band: Floats, diagonal: Floats | float) -> Callable[[Floats], Floats]:
    """Factorises a band plus a diagonal by Cholesky's method, and returns the function that solves with it."""
    shifted = np.array(band, order="F")
    shifted[0] += diagonal
    factor = scipy.linalg.cholesky_banded(shifted, overwrite_ab=True, lower=True, check_finite=False)
    return lambda right: scipy.linalg.cho_solve_banded((factor, True), right, check_finite=False)
