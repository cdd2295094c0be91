"""One priority level of one frame, as a constrained minimisation whose iterates are all feasible.

Parameters are scaled by the square roots of their inverse weights, so that stiff joints move less under every method.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats
from ...optimize.term import Priority
from ...options import LONGEST_TURN
from .. import posture
from ..batch import FrameBatch
from ..hessian import hessian
from ..levenberg_marquardt import solve_lm

_RESTORED = 1e-3  # of the tolerance: any violation that is left would pass for a decrease in the cost
_RESTORING_STEPS = 8


class Constraints(NamedTuple):
    """Linearised constraints on a step s: `normals @ s <= gaps` (= 0 where `equal`), and `low <= s <= high`.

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
    """Minimises half the weighted, squared residual of one priority level, holding higher ones as at `start`.

    Attributes:
        batch: One frame.
        held: (R,), the rows that are constraints.
        scale: (N,), the change in each parameter for a step of one.
    """

    def __init__(self, batch: FrameBatch, start: Floats, priority: Priority | None) -> None:
        """A `priority` of None stands for the posture cost, which is below every level."""
        model = batch.model
        self.held: Flags = batch.active[0] & (priority is None or model.priority < priority)
        self.batch, self.scale = batch.hold_residuals(start, self.held), np.sqrt(model.coordinates.inverse_weights)
        self.weights = np.zeros(len(self.held)) if priority is None else batch.weights(priority)[0] * batch.active[0]
        self._point = ComfortPoint if priority is None else Point
        # Feasibility is restored even past the deadline.
        self._restoring = replace(self.batch.only(self.held), tolerance=_RESTORED * batch.tolerance, deadline=np.inf)

    def at(self, parameters: Floats) -> "Point":
        """The point at these parameters (1, N), as they are."""
        return self._point(self, parameters)

    def restored(self, parameters: Floats) -> "Point | None":
        """The projection of parameters (1, N) onto the constraints by Newton's method, or None if that fails."""
        point = self.at(parameters)
        if point.infeasibility > self._restoring.tolerance:
            point = self.at(solve_lm(self._restoring, parameters, iterations=_RESTORING_STEPS)[0])
        return point if point.infeasibility <= self.batch.tolerance else None

    def capped(self, step: Floats) -> Floats:
        """A step (N,), scaled down so that no joint rotates by more than the linearisation allows."""
        turns = np.abs(step * self.scale)[~self.batch.model.coordinates.sliding]
        return step * (LONGEST_TURN / turns.max(initial=LONGEST_TURN))


class Point:
    """A stage at some parameters (1, N). Derivatives are worked out only when asked for."""

    def __init__(self, stage: Stage, parameters: Floats) -> None:
        self.stage, self.parameters = stage, parameters
        rows, self._evaluation = stage.batch.evaluate(parameters)
        self._rows, self._violation = rows[0], np.maximum(rows[0], stage.batch.model.floor)
        self.infeasibility = float(np.abs(self._violation[stage.held]).max(initial=0))

    @cached_property
    def cost(self) -> float:
        """The objective, r' r / 2."""
        return float(self.stage.weights @ self._violation**2) / 2

    @property
    def miss(self) -> float:
        """The cost as a distance, in shares of the figure's size."""
        return float(np.sqrt(2 * self.cost))

    @property
    def met(self) -> bool:
        """Whether every residual of this level is within the tolerance."""
        return bool(np.abs(self._violation[self.stage.weights > 0]).max(initial=0) <= self.stage.batch.tolerance)

    @cached_property
    def linearised(self) -> tuple[Floats, Floats]:
        """The weighted residual r (M,) and its Jacobian J (M, N)."""
        counted = (self.stage.weights > 0) & (self._rows > self.stage.batch.model.floor)
        roots = np.sqrt(self.stage.weights[counted])
        return roots * self._rows[counted], roots[:, None] * self._jacobian[counted]

    @cached_property
    def gradient(self) -> Floats:
        """The cost's gradient J' r (N,)."""
        residual, jacobian = self.linearised
        return residual @ jacobian

    @cached_property
    def constraints(self) -> Constraints:
        """The constraints, linearised here."""
        stage, batch = self.stage, self.stage.batch
        equal = ~batch.model.one_sided[stage.held]
        low, high = ((end - self.parameters)[0] / stage.scale for end in (batch.low, batch.high))
        return Constraints(self._jacobian[stage.held], (-self._rows[stage.held]).clip(0) * ~equal, equal, low, high)

    def lagrangian_gradient(self, multipliers: Floats) -> Floats:
        """The gradient (N,) of the cost plus the constraints' rows times their multipliers (K,)."""
        return self.gradient + multipliers @ self.constraints.normals

    def lagrangian_hessian(self, multipliers: Floats) -> Floats:
        """The Hessian (N, N) of the Lagrangian, for multipliers (K,)."""
        stage, forces = self.stage, np.zeros((1, len(self._rows)))
        forces[0, stage.held] = multipliers
        return hessian(stage.batch, self.parameters, stage.weights, forces)[0] * np.outer(stage.scale, stage.scale)

    def moved(self, step: Floats) -> "Point | None":
        """The point after a step (N,), brought back onto the constraints, if it can be."""
        return self.stage.restored(self.stage.batch.advanced(self.parameters, step[None] * self.stage.scale))

    def step_to(self, other: "Point") -> Floats:
        """The step (N,) that leads straight to another point."""
        return self.stage.batch.model.coordinates.difference(other.parameters, self.parameters)[0] / self.stage.scale

    def secant(self, other: "Point", multipliers: Floats) -> tuple[Floats, Floats]:
        """The step (N,) to another point, and the change (N,) in the Lagrangian's gradient over it."""
        return self.step_to(other), other.lagrangian_gradient(multipliers) - self.lagrangian_gradient(multipliers)

    @cached_property
    def _jacobian(self) -> Floats:
        return self._evaluation.jacobian()[0] * self.stage.scale


class ComfortPoint(Point):
    """A point whose objective is the posture cost, with its Hessian approximated by the identity."""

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
        return -pull / self.stage.scale, np.eye(len(pull))

    def lagrangian_hessian(self, multipliers: Floats) -> Floats:
        return super().lagrangian_hessian(multipliers) + np.eye(len(self.gradient))
