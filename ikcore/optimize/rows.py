"""Costs as rows of residuals, each of which depends on a few neighbouring unknowns."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..arrays import Floats, Ints, apply, transposed


class Kind(Enum):
    """How a residual r counts."""

    SQUARED = auto()  # r²
    EXCESS = auto()  # r² where r > 0
    PLAIN = auto()  # r


@dataclass(frozen=True, eq=False)
class Rows:
    """G groups of r residuals. A group is usually one moment.

    Attributes:
        values: (G, r).
        slopes: (G, r, w), by the unknowns in `columns`. None if they were not asked for.
        columns: (G, w), different within a group; -1 for none. None stands for all unknowns.
        kind: How they count.
        hard: Whether they stand for a constraint, and so carry the penalty's stiffness as a factor.
    """

    values: Floats
    slopes: Floats | None
    columns: Ints | None
    kind: Kind = Kind.SQUARED
    hard: bool = False

    @property
    def counted(self) -> Floats:
        """The residuals, with zero for an inequality that holds."""
        return np.maximum(self.values, 0) if self.kind is Kind.EXCESS else self.values


Evaluate = Callable[[Floats, bool], list[Rows]]
"""From the unknowns, and whether slopes are wanted, to rows that have the same layout at every call."""


def cost(blocks: list[Rows]) -> float:
    """The sum of all rows, or infinity where it is not a number."""
    total = sum(float((rows.counted ** (1 if rows.kind is Kind.PLAIN else 2)).sum()) for rows in blocks)
    return total if np.isfinite(total) else np.inf


def gradient(blocks: list[Rows], unknowns: int) -> Floats:
    """The derivative (unknowns,) of `cost`."""
    factors = (np.ones_like(rows.values) if rows.kind is Kind.PLAIN else 2 * rows.counted for rows in blocks)
    return sum((pulled(*pair, unknowns) for pair in zip(blocks, factors, strict=True)), np.zeros(unknowns))


def pulled(rows: Rows, factors: Floats, unknowns: int) -> Floats:
    """The sum (unknowns,) of the rows' slopes, each times its factor."""
    assert rows.slopes is not None
    parts = apply(transposed(rows.slopes), factors)
    if rows.columns is None:
        return parts.sum(0)
    return np.bincount(rows.columns.ravel() + 1, parts.ravel(), unknowns + 1)[1:].astype(float)


def violation(blocks: list[Rows]) -> float:
    """The length of all the hard rows together."""
    return cost([rows for rows in blocks if rows.hard]) ** 0.5
