"""Sparse least-squares costs: blocks of residuals, each of which depends on a few neighbouring unknowns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..arrays import Floats, Ints, apply, transposed


class Kind(Enum):
    """How a residual r enters the cost."""

    SQUARED = auto()  # r²
    INEQUALITY = auto()  # r² where r > 0
    LINEAR = auto()  # r


@dataclass(frozen=True, eq=False)
class Rows:
    """A residual block: G groups of r residuals, usually one group for each time sample.

    Attributes:
        values: (G, r).
        jacobian: (G, r, w), with respect to the unknowns in `columns`. None if it was not asked for.
        columns: (G, w), different within a group; -1 for none. None stands for all unknowns.
        kind: How they enter the cost.
        hard: Whether they stand for a constraint, and so include the penalty weight as a factor.
        firm: Whether they stand for a constraint that can only nearly be met, and so count as no violation.
    """

    values: Floats
    jacobian: Floats | None
    columns: Ints | None
    kind: Kind = Kind.SQUARED
    hard: bool = False
    firm: bool = False

    @property
    def clipped(self) -> Floats:
        """The residuals, with zero for an inequality that holds."""
        return np.maximum(self.values, 0) if self.kind is Kind.INEQUALITY else self.values


Evaluate = Callable[[Floats, bool], Iterable[Rows]]
"""From the unknowns, and whether Jacobians are wanted, to rows that have the same layout at every call."""


def cost(blocks: Iterable[Rows]) -> float:
    """The total cost of the blocks, or infinity if it is not finite."""
    total = sum(float((rows.clipped ** (1 if rows.kind is Kind.LINEAR else 2)).sum()) for rows in blocks)
    return total if np.isfinite(total) else np.inf


def gradient(blocks: Iterable[Rows], unknowns: int) -> Floats:
    """The gradient (unknowns,) of `cost`."""
    pairs = ((rows, np.ones_like(rows.values) if rows.kind is Kind.LINEAR else 2 * rows.clipped) for rows in blocks)
    return sum((transpose_product(*pair, unknowns) for pair in pairs), np.zeros(unknowns))


def transpose_product(rows: Rows, factors: Floats, unknowns: int) -> Floats:
    """The product J' f (unknowns,) of a block's transposed Jacobian with `factors` (G, r)."""
    assert rows.jacobian is not None
    parts = apply(transposed(rows.jacobian), factors)
    if rows.columns is None:
        return parts.sum(0)
    return np.bincount(rows.columns.ravel() + 1, parts.ravel(), unknowns + 1)[1:].astype(float)


def violation(blocks: list[Rows]) -> float:
    """The constraint violation: the Euclidean norm of all hard residuals."""
    return cost([rows for rows in blocks if rows.hard]) ** 0.5
