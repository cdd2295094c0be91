"""A batch of frames of a model: the input of every solver."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import TINY, Flags, Floats, Ints, dot
from ..errors import SolverError
from ..optimize.term import Priority
from ..options import TOLERANCE
from .model import Evaluation, Model


@dataclass(frozen=True, eq=False)
class FrameBatch:
    """n frames to solve independently. Indexing selects frames, and may repeat them.

    Attributes:
        model: The R rows and N parameters.
        frames: (n,), indices into the model's frames.
        active: (n, R), the rows that must be met. Those of preferences never are.
        offset: (n, R), the residual offset: each row is met where the model's residual equals it.
        low, high: (n, N), the parameters' bounds.
        preferred: (n, N), the reference of the posture cost.
        tolerance: The bound on each row within which it is met.
        deadline: The `time.perf_counter` at which a solver returns the best that it has.
    """

    model: Model
    frames: Ints
    active: Flags
    offset: Floats
    low: Floats
    high: Floats
    preferred: Floats
    tolerance: float = TOLERANCE
    deadline: float = np.inf

    @classmethod
    def of(cls, model: Model, tolerance: float = TOLERANCE) -> "FrameBatch":
        """All frames of a model, with every goal at full influence."""
        if not tolerance > 0:
            raise SolverError(f"The tolerance is {tolerance}. Give a small share of the figure's size, such as 1e-5.")
        coordinates, comfort, count = model.coordinates, model.problem.comfort, len(model.frames)
        preferred = np.zeros(1) if comfort is None else coordinates.of_pose(comfort.at_frames(model.frames))
        low, high, preferred = (
            np.array(np.broadcast_to(a, (count, len(coordinates))), order="C")
            for a in (coordinates.low, coordinates.high, preferred)
        )
        offset = np.zeros((count, len(model.priority)))
        return cls(
            model,
            np.arange(count),
            (offset == 0) & (model.priority < Priority.COST),
            offset,
            low,
            high,
            preferred,
            tolerance,
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Ints | Flags | slice) -> "FrameBatch":
        return FrameBatch(
            self.model,
            self.frames[rows],
            self.active[rows],
            self.offset[rows],
            self.low[rows],
            self.high[rows],
            self.preferred[rows],
            self.tolerance,
            self.deadline,
        )

    @property
    def expired(self) -> bool:
        """Whether the deadline has passed. The log notes it."""
        late = time.perf_counter() > self.deadline
        self.model.log.out_of_time |= late
        return late

    @property
    def negligible(self) -> float:
        """A difference between two misses that the tolerance alone may explain."""
        return 4 * self.tolerance

    @property
    def priorities(self) -> list[Priority]:
        """The priority levels that have an active row, highest first."""
        return sorted(map(Priority, set(self.model.priority[self.active.any(0)].tolist())))

    def unhurried(self) -> "FrameBatch":
        """This batch with no deadline, for work such as restoring pins that must finish."""
        return self if self.deadline == np.inf else replace(self, deadline=np.inf)

    def only(self, rows: Flags) -> "FrameBatch":
        """This batch with all other rows inactive."""
        return replace(self, active=self.active & rows)

    def hold_residuals(self, parameters: Floats, rows: Flags | bool = True) -> "FrameBatch":
        """Offsets `rows` by their residual at `parameters`, so that later steps preserve it."""
        violation = self.violation(parameters)
        return replace(self, offset=self.offset + violation * (rows & (np.abs(violation) > self.tolerance)))

    def evaluate(self, parameters: Floats) -> tuple[Floats, Evaluation]:
        """The residual (n, R) less its offset, zero on inactive rows; and the model's evaluation."""
        evaluation = self.model.evaluate(parameters, self.frames)
        return (evaluation.residual - self.offset) * self.active, evaluation

    def violation(self, parameters: Floats) -> Floats:
        """The residual (n, R), with zero for an inequality that holds."""
        compiled = self.model.compiled
        residual = compiled.residual(self, parameters) if compiled else self.evaluate(parameters)[0]
        return np.maximum(residual, self.model.floor)

    def is_met(self, violation: Floats) -> Flags:
        """Which frames (n,) have every row within the tolerance."""
        met: Flags = np.abs(violation).max(1) <= self.tolerance
        return met

    def largest(self, rows: Floats) -> Floats:
        """The largest norm (n,) that any one term has in `rows` (n, R). It does not depend on the world's axes."""
        firsts = [*(span.start for span in self.model.spans), self.model.goal_rows][: len(self.model.terms)]
        return np.sqrt(np.add.reduceat(rows**2, firsts, 1).max(1))

    def misses(self, parameters: Floats) -> Floats:
        """The weighted norm (n, levels) of the violation at each priority level, highest first."""
        squares = self.violation(parameters) ** 2
        return np.sqrt(np.stack([dot(squares, self.weights(priority)) for priority in Priority], 1))

    def weights(self, priority: Priority) -> Floats:
        """The weights (n, R) of one level's rows, scaled so that the largest is one."""
        weights = self.model.weight[self.frames % len(self.model.weight)] * (self.model.priority == priority)
        return weights / (weights.max(1, keepdims=True) + TINY)

    def improves(self, candidate: Floats, incumbent: Floats, by: float = 0.0) -> Flags:
        """Where (n,) `candidate` is lexicographically better than `incumbent`, by at least the share `by`."""
        new, old = self.misses(candidate), self.misses(incumbent)
        gains, loses = new < (1 - by) * old - self.negligible, new > old + self.negligible
        better: Flags = gains[np.arange(len(self)), (gains | loses).argmax(1)]
        return better

    def legal(self, parameters: Floats) -> Floats:
        """Parameters projected into their bounds and swing ellipses."""
        in_range = np.minimum(np.maximum(parameters, self.low), self.high)
        return self.model.coordinates.inside_ellipses(in_range, self.frames)

    def advanced(self, parameters: Floats, steps: Floats) -> Floats:
        """Parameters after a step, projected into the limits."""
        return self.legal(self.model.coordinates.added(parameters, steps))

    def middle(self, otherwise: Floats) -> Floats:
        """The middle (n, N) of each range that has two ends."""
        bounded = np.isfinite(self.low) & np.isfinite(self.high)
        return (np.where(bounded, self.low, otherwise) + np.where(bounded, self.high, otherwise)) / 2
