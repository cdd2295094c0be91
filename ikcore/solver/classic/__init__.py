"""The solvers by name. Each takes a batch, parameters (n, N) within the limits, and whether that is a cold start."""

from collections.abc import Callable
from functools import partial

from ...arrays import Floats
from ...errors import SolverError, suggestions
from .. import sqp
from ..batch import FrameBatch
from . import bfgs, dls, gradient, pinv, priorities, second_order, transpose

Method = Callable[[FrameBatch, Floats, bool], Floats]


_CLASSIC = {
    "hessian": second_order,
    "bfgs": bfgs,
    "gradient": gradient,
    "transpose": transpose,
    "pinv": pinv,
    "dls": dls,
}

SOLVERS: dict[str, Method] = {"sqp": sqp.solve} | {
    name: partial(priorities.solve, module.descend) for name, module in _CLASSIC.items()
}
"""The solvers, by the names that the `method` argument takes. "sqp" is the default."""


def method_named(name: str) -> Method:
    """The solver of that name. Raises SolverError if there is none."""
    if name not in SOLVERS:
        raise SolverError(f'There is no solver "{name}". {suggestions(name, SOLVERS)}')
    return SOLVERS[name]
