"""Goals and limits as terms that read one frame. Their rows (n, r) are dimensionless, with Jacobians (n, r, N)."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Flags, Floats
from ..figure.limits import Limit
from ..figure.scales import GOAL_LEVER
from ..goals.base import Goal, Row, goal_jacobian
from ..optimize.rows import Rows
from ..optimize.term import Priority

if TYPE_CHECKING:
    from .model import Evaluation, Model


class FrameTerm(ABC):
    """A `Term` of a model.

    Attributes:
        one_sided: (r,), which rows are inequalities.
        scale: (r,), the factor from each row's own unit.
    """

    span = 1
    priority: Priority
    one_sided: Flags
    scale: Floats

    @abstractmethod
    def rows(self, state: "Evaluation", jacobian: bool) -> list[Rows]:
        """One block, with a group for each frame."""


class GoalTerm(FrameTerm):
    """The goal at one place in the model's list, whatever its present target."""

    def __init__(self, model: "Model", number: int) -> None:
        goal: Goal = model.goals[number]
        self._number, self.priority = number, Priority.COST if goal in model.problem.preferences else goal.priority
        self.one_sided = np.array([row is Row.AT_MOST for row in goal.rows], bool)
        self.scale = np.array([GOAL_LEVER if row is Row.ANGLE else 1 / model.size for row in goal.rows])

    def rows(self, state: "Evaluation", jacobian: bool) -> list[Rows]:
        """See `FrameTerm`."""
        model, measure, by_parameter = state.model, state.measures[self._number], None
        if jacobian:
            by_value = goal_jacobian(
                model.goals[self._number], measure, state.poses, state.motion, model.reads[self._number]
            )
            by_parameter = model.to_parameters(by_value) * self.scale[:, None]
        return [Rows(measure.residual * self.scale, by_parameter, None)]


class LimitTerm(FrameTerm):
    """One of the coordinates' limits.

    Attributes:
        limit: The limit.
        to_parameters: (r, k, N), from the k joint values that each row reads.
    """

    priority = Priority.LIMIT

    def __init__(self, model: "Model", number: int) -> None:
        self.limit: Limit = model.coordinates.limits[number]
        self._number, self.to_parameters = number, model.coordinates.map[self.limit.columns]
        self.one_sided, self.scale = self.limit.one_sided, np.ones(len(self.limit.columns))

    def rows(self, state: "Evaluation", jacobian: bool) -> list[Rows]:
        """See `FrameTerm`."""
        residual, by_value = state.figure.limits[self._number]
        return [
            Rows(residual, (by_value.swapaxes(0, 1) @ self.to_parameters).swapaxes(0, 1) if jacobian else None, None)
        ]
