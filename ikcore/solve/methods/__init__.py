"""The solvers by name. Each takes a task, a legal start (n, N) and whether that start is cold."""

from collections.abc import Callable

from ...arrays import Floats
from ...errors import SolverError, suggestions
from .. import sqp
from ..task import Task

Method = Callable[[Task, Floats, bool], Floats]

METHODS: dict[str, Method] = {"sqp": sqp.solve}


def method_named(name: str) -> Method:
    """The solver of that name."""
    if name not in METHODS:
        raise SolverError(f'There is no solver "{name}". {suggestions(name, METHODS)}')
    return METHODS[name]
