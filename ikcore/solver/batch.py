"""A batch of frames of a model, each with its marks and ranges: what a solver is handed."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Flags, Floats, Ints
from ..errors import SolverError
from ..goals.base import Priority
from .model import Evaluation, Model

TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class FrameBatch:
    """n frames to solve, each on its own. Indexing picks some, and may repeat them.

    Attributes:
        model: The R rows and N parameters.
        frames: (n,), of the model.
        active: (n, R), the rows that count.
        shift: (n, R), the residual at which each row is met.
        low, high: (n, N), the parameters' ranges.
        preferred: (n, N), where spare freedom goes.
        tolerance: How near to zero a row must come.
        deadline: The `time.perf_counter` at which a solver gives the best that it has.
    """

    model: Model
    frames: Ints
    active: Flags
    shift: Floats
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
            np.broadcast_to(a, (count, len(coordinates))) for a in (coordinates.low, coordinates.high, preferred)
        )
        shift = np.zeros((count, len(model.priority)))
        return cls(model, np.arange(count), shift == 0, shift, low, high, preferred, tolerance)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Ints | Flags | slice) -> "FrameBatch":
        return FrameBatch(
            self.model,
            self.frames[rows],
            self.active[rows],
            self.shift[rows],
            self.low[rows],
            self.high[rows],
            self.preferred[rows],
            self.tolerance,
            self.deadline,
        )

    @property
    def expired(self) -> bool:
        """Whether time has run out."""
        return time.perf_counter() > self.deadline

    @property
    def negligible(self) -> float:
        """A difference between two misses that the tolerance alone may explain."""
        return 4 * self.tolerance

    @property
    def priorities(self) -> list[Priority]:
        """The ranks that have an active row, highest first."""
        return sorted(map(Priority, set(self.model.priority[self.active.any(0)].tolist())))

    def unhurried(self) -> "FrameBatch":
        """This task with no deadline, for work that an answer cannot do without."""
        return self if self.deadline == np.inf else replace(self, deadline=np.inf)

    def only(self, rows: Flags) -> "FrameBatch":
        """This task without the other rows."""
        return replace(self, active=self.active & rows)

    def hold_residuals(self, parameters: Floats, rows: Flags | bool = True) -> "FrameBatch":
        """This task, content on some rows with whatever these parameters miss them by."""
        violation = self.violation(parameters)
        return replace(self, shift=self.shift + violation * (rows & (np.abs(violation) > self.tolerance)))

    def evaluate(self, parameters: Floats) -> tuple[Floats, Evaluation]:
        """The residual (n, R) from the marks, zero on inactive rows, and the evaluation behind it."""
        evaluation = self.model.evaluate(parameters, self.frames)
        return (evaluation.residual - self.shift) * self.active, evaluation

    def violation(self, parameters: Floats) -> Floats:
        """The residual (n, R), with zero for a one-sided row that holds."""
        return np.maximum(self.evaluate(parameters)[0], self.model.floor)

    def is_met(self, violation: Floats) -> Flags:
        """Which frames (n,) have every row within the tolerance."""
        met: Flags = np.abs(violation).max(1) <= self.tolerance
        return met

    def misses(self, parameters: Floats) -> Floats:
        """Each rank's weighted miss (n, ranks), from the highest rank down."""
        return np.sqrt(self.violation(parameters) ** 2 @ np.stack([self.weights(priority) for priority in Priority], 1))

    def weights(self, priority: Priority) -> Floats:
        """The weights (R,) of one rank's rows, the largest being one."""
        weights = self.model.weight * (self.model.priority == priority)
        return weights / (weights.max() or 1)

    def improves(self, candidate: Floats, incumbent: Floats, by: float = 0.0) -> Flags:
        """Where (n,) `candidate` misses by a share `by` less, in the highest rank in which the two differ."""
        new, old = self.misses(candidate), self.misses(incumbent)
        gains, loses = new < (1 - by) * old - self.negligible, new > old + self.negligible
        better: Flags = gains[np.arange(len(self)), (gains | loses).argmax(1)]
        return better

    def legal(self, parameters: Floats) -> Floats:
        """Parameters pulled into their ranges and swing ellipses."""
        in_range = np.minimum(np.maximum(parameters, self.low), self.high)
        return self.model.coordinates.inside_ellipses(in_range, self.frames)

    def advanced(self, parameters: Floats, steps: Floats) -> Floats:
        """Legal parameters after a step."""
        return self.legal(self.model.coordinates.added(parameters, steps))

    def middle(self, otherwise: Floats) -> Floats:
        """The middle (n, N) of each range that has two ends."""
        bounded = np.isfinite(self.low) & np.isfinite(self.high)
        return (np.where(bounded, self.low, otherwise) + np.where(bounded, self.high, otherwise)) / 2
