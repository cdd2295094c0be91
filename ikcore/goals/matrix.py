"""A goal with a weight matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from ..errors import GoalError
from ..figure.effectors import Effector, EffectorPose
from ..optimize.term import Priority
from .base import Goal, Residual, Row

_NEGLIGIBLE = 1e-12
_MAX_CONDITION = 1e4


@dataclass(frozen=True, eq=False)
class MatrixGoal(Goal):
    """A goal with a full weight matrix W: its residual r costs `r @ W @ r` times its own weight.

    Make it as `MatrixGoal(goal, W)`; the pin, influence, chain and name are those of `goal`. Directions without
    weight are free, also for a pin. Where a goal has both lengths and angles, W alone sets their relative cost.

    Attributes:
        goal: Any goal without one-sided rows.
        matrix: (R, R) over the goal's rows, symmetric and with no negative eigenvalue; or its diagonal (R,).
    """

    bone: str = field(init=False, default="")
    target: ArrayLike = field(init=False, default=(0.0, 0.0, 0.0))
    goal: Goal
    matrix: ArrayLike

    def __post_init__(self) -> None:
        for name in ("bone", "target", "pin", "influence", "name"):
            object.__setattr__(self, name, getattr(self.goal, name))
        object.__setattr__(self, "weight", self.goal.weights * self._factors[0])

    @property
    def parts(self) -> Sequence[Goal]:
        """The wrapped goal."""
        return (self.goal,)

    @property
    def priority(self) -> Priority:
        """See `Goal`."""
        return self.goal.priority

    @property
    def rows(self) -> tuple[Row, ...]:
        """One for each direction that has weight."""
        return (Row.LENGTH if Row.LENGTH in self.goal.rows else Row.ANGLE,) * len(self._factors[1])

    @property
    def effectors(self) -> tuple[Effector, ...]:
        """The effectors of the wrapped goal."""
        return self.goal.reads

    @cached_property
    def presence(self) -> Floats:
        """See `Goal`."""
        return self.goal.presence

    @property
    def frame_counts(self) -> set[int]:
        """See `Goal`."""
        return self.goal.frame_counts

    def with_target(self, target: ArrayLike) -> Goal:
        """See `Goal`."""
        return replace(self, goal=self.goal.with_target(target))

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """S r, for the wrapped goal's residual r and a square root S of the matrix."""
        root, (residual, *derivatives) = self._factors[1], self.goal.measure_in_world(poses, frames)
        return Residual(residual @ root.T, *(None if by is None else root @ by for by in derivatives))

    def miss(self, poses: EffectorPose, frames: Ints, residual_offset: Floats | float) -> tuple[Floats, Floats]:
        """The wrapped goal's error, without its components in the directions of zero weight."""
        unweighted = (self.measure(poses, frames).residual - residual_offset) @ np.linalg.pinv(self._factors[1]).T
        return self._error_norms(unweighted, self.goal.rows, frames)

    @cached_property
    def _factors(self) -> tuple[float, Floats]:
        """A weight w and S such that the matrix is w SᵀS. For a pin, S only picks the directions that have weight."""
        count = len(self.goal.rows)
        if Row.AT_MOST in self.goal.rows:
            raise GoalError(f'Goal "{self.label}" is one-sided, so it cannot take a matrix. Give it a plain weight.')
        matrix = self._numbers("matrix", (count, count), (count,))[0]
        matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
        weights, directions = np.linalg.eigh(matrix)
        largest = weights[-1]
        if largest <= 0 or weights[0] < -1e-9 * largest or np.abs(matrix - matrix.T).max() > 1e-9 * largest:
            raise GoalError(
                f'The matrix of goal "{self.label}" must be symmetric, with a positive eigenvalue and no negative one.'
            )
        kept = weights > _NEGLIGIBLE * largest
        least = max(
            weights[kept][0], largest / _MAX_CONDITION
        )  # so that light directions are met as exactly as any row
        return float(least), (directions[:, kept] * (1 if self.pin else np.sqrt(weights[kept] / least))).T
