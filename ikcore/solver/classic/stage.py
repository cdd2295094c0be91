"""One rank of one frame, as the classic methods see it: a cost to lower, and constraints that hold at every point.

Steps and derivatives are in units of each parameter's ease, so that stiff joints move less under every method.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats
from ...goals.base import Priority
from .. import posture
from ..batch import FrameBatch
from ..hessian import hessian
from ..levenberg_marquardt import LONGEST_TURN, solve_lm

_RESTORED = 1e-3  # of the tolerance: any slack that is left would pass for a gain in the cost
_RESTORING_STEPS = 8


class Constraints(NamedTuple):
    """Linearised: a step s keeps `normals @ s` at most `gaps` (at zero where `equal`), and lies from `low` to `high`.

    Attributes:
        normals: (K, N).
        gaps, equal: (K,).
        low, high: (N,).
    """

    normals: Floats
    gaps: Floats
    equal: Flags
    low: Floats
    high: Floats


class Stage:
    """Lowers half the weighted, squared miss of one rank, while the higher ranks stay as they are at `start`.

    Attributes:
        batch: One frame.
        held: (R,), the rows that are constraints.
        ease: (N,), the change in each parameter for a step of one.
    """

    def __init__(self, batch: FrameBatch, start: Floats, priority: Priority | None) -> None:
        """A rank of None stands for comfort, which yields to every row."""
        model = batch.model
        self.held: Flags = batch.active[0] & (priority is None or model.priority < priority)
        self.batch, self.ease = batch.hold_residuals(start, self.held), np.sqrt(model.coordinates.inverse_weights)
        self.weights = np.zeros(len(self.held)) if priority is None else batch.weights(priority) * batch.active[0]
        self._point = ComfortPoint if priority is None else Point
        # Whatever the time, no point may be left outside the constraints.
        self._restoring = replace(self.batch.only(self.held), tolerance=_RESTORED * batch.tolerance, deadline=np.inf)

    def at(self, parameters: Floats) -> "Point":
        """The point at these parameters (1, N), as they are."""
        return self._point(self, parameters)

    def restored(self, parameters: Floats) -> "Point | None":
        """A point near legal parameters (1, N) at which the constraints hold, unless Newton's method finds none."""
        point = self.at(parameters)
        if point.slack > self._restoring.tolerance:
            point = self.at(solve_lm(self._restoring, parameters, iterations=_RESTORING_STEPS)[0])
        return point if point.slack <= self.batch.tolerance else None

    def capped(self, step: Floats) -> Floats:
        """A step (N,), shortened so that it turns no joint further than a linearisation holds."""
        turns = np.abs(step * self.ease)[~self.batch.model.coordinates.sliding]
        return step * (LONGEST_TURN / turns.max(initial=LONGEST_TURN))


class Point:
    """A stage at some parameters (1, N). Derivatives are worked out only when asked for."""

    def __init__(self, stage: Stage, parameters: Floats) -> None:
        self.stage, self.parameters = stage, parameters
        rows, self._evaluation = stage.batch.evaluate(parameters)
        self._rows, self._violation = rows[0], np.maximum(rows[0], stage.batch.model.floor)
        self.slack = float(np.abs(self._violation[stage.held]).max(initial=0))

    @cached_property
    def cost(self) -> float:
        """What the method lowers."""
        return float(self.stage.weights @ self._violation**2) / 2

    @property
    def miss(self) -> float:
        """The cost as a distance, in shares of the figure's size."""
        return float(np.sqrt(2 * self.cost))

    @property
    def met(self) -> bool:
        """Whether there is nothing left to do."""
        return bool(np.abs(self._violation[self.stage.weights > 0]).max(initial=0) <= self.stage.batch.tolerance)

    @cached_property
    def linearised(self) -> tuple[Floats, Floats]:
        """The weighted rows r (M,) that make the cost, and their derivative J (M, N)."""
        counted = (self.stage.weights > 0) & (self._rows > self.stage.batch.model.floor)
        roots = np.sqrt(self.stage.weights[counted])
        return roots * self._rows[counted], roots[:, None] * self._jacobian[counted]

    @cached_property
    def gradient(self) -> Floats:
        """The cost's derivative (N,)."""
        residual, jacobian = self.linearised
        return residual @ jacobian

    @cached_property
    def constraints(self) -> Constraints:
        """What a step from here must keep to."""
        stage, batch = self.stage, self.stage.batch
        equal = ~batch.model.one_sided[stage.held]
        low, high = ((end - self.parameters)[0] / stage.ease for end in (batch.low, batch.high))
        return Constraints(self._jacobian[stage.held], (-self._rows[stage.held]).clip(0) * ~equal, equal, low, high)

    def lagrangian_gradient(self, multipliers: Floats) -> Floats:
        """The gradient (N,) of the cost plus the constraints' rows times their multipliers (K,)."""
        return self.gradient + multipliers @ self.constraints.normals

    def lagrangian_hessian(self, multipliers: Floats) -> Floats:
        """The Hessian (N, N) of the same."""
        stage, forces = self.stage, np.zeros((1, len(self._rows)))
        forces[0, stage.held] = multipliers
        return hessian(stage.batch, self.parameters, stage.weights, forces)[0] * np.outer(stage.ease, stage.ease)

    def moved(self, step: Floats) -> "Point | None":
        """The point after a step (N,), brought back onto the constraints, if it can be."""
        return self.stage.restored(self.stage.batch.advanced(self.parameters, step[None] * self.stage.ease))

    def step_to(self, other: "Point") -> Floats:
        """The step (N,) that leads straight to another point."""
        return self.stage.batch.model.coordinates.difference(other.parameters, self.parameters)[0] / self.stage.ease

    @cached_property
    def _jacobian(self) -> Floats:
        return self._evaluation.jacobian()[0] * self.stage.ease


class ComfortPoint(Point):
    """A point whose cost is the distance from the preferred pose, taken as curving by one in every direction."""

    @cached_property
    def cost(self) -> float:
        batch = self.stage.batch
        return float(posture.distance(batch.model.coordinates, self.parameters, batch.preferred)[0]) / 2

    @property
    def met(self) -> bool:
        return self.miss <= self.stage.batch.tolerance

    @cached_property
    def linearised(self) -> tuple[Floats, Floats]:
        batch = self.stage.batch
        pull = posture.pull(batch.model.coordinates, self.parameters, batch.preferred)[0]
        return -pull / self.stage.ease, np.eye(len(pull))

    def lagrangian_hessian(self, multipliers: Floats) -> Floats:
        return super().lagrangian_hessian(multipliers) + np.eye(len(self.gradient))
