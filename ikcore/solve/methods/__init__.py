"""The solvers by name. Each takes a task, a legal start (n, N) and whether that start is cold."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ...arrays import Floats
from ...errors import SolverError, suggestions
from .. import sqp
from ..task import Task
from . import bfgs, dls, gradient, pinv, ranks, second_order, transpose

Method = Callable[[Task, Floats, bool], Floats]


class Solver(NamedTuple):
    """A solver, with a title and a line about it for a menu."""

    title: str
    description: str
    solve: Method


def _classic(title: str, description: str, descent: ranks.Descent) -> Solver:
    return Solver(title, description, partial(ranks.solve, descent))


SOLVERS: dict[str, Solver] = {
    "sqp": Solver("Default", "Fast and exact, and the only one that smooths, loops and joins a bake", sqp.solve),
    "hessian": _classic(
        "Second Order", "Bawa's method: starts from the exact curvature and updates it as it goes", second_order.descend
    ),
    "bfgs": _classic("BFGS", "Zhao and Badler's method: learns the curvature and slides along limits", bfgs.descend),
    "gradient": _classic(
        "Projected Gradient", "Steps downhill as far as pays. Steady, but slow to become exact", gradient.descend
    ),
    "transpose": _classic(
        "Jacobian Transpose", "Small fixed steps downhill. The slowest, and may stop short of a goal", transpose.descend
    ),
    "pinv": _classic("Pseudo-Inverse", "Quick for goals within reach, but struggles with straight limbs", pinv.descend),
    "dls": _classic("Damped Least Squares", "The pseudo-inverse, kept calm near straight limbs", dls.descend),
}


def method_named(name: str) -> Method:
    """The solver of that name."""
    if name not in SOLVERS:
        raise SolverError(f'There is no solver "{name}". {suggestions(name, SOLVERS)}')
    return SOLVERS[name].solve
