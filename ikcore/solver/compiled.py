"""A model bound to the compiled solvers. Each method does what the numpy function of its name does."""

from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Flags, Floats, Ints
from ..figure.pose import Pose
from ..goals import Goal
from ..kernels import load
from ..kernels.layout import Frames
from . import packing

if TYPE_CHECKING:
    from .batch import FrameBatch
    from .model import Model

_NO_DRIFT = np.zeros((0, 0))


class CompiledModel:
    """Holds a model's flat arrays, and keeps their targets in step with its goals."""

    def __init__(self, model: "Model", solvers: ModuleType) -> None:
        self._solvers, self._arrays, self._joints = solvers, packing.pack(model), packing.joints(model)
        self._goals: Sequence[Goal] = model.goals
        self._first_entries = np.searchsorted(
            self._arrays[1].goals["row"], [span.start for span in model.spans]
        ).tolist()
        if len(model.coordinates.balls):
            model.coordinates.compiled_sum = self._sum

    @classmethod
    def of(cls, model: "Model") -> "CompiledModel | None":
        """None if the kernels are not loaded, or do not cover the model."""
        solvers = load() if packing.covers(model) else None
        return cls(model, solvers) if solvers else None

    def residual(self, batch: "FrameBatch", parameters: Floats) -> Floats:
        """See `FrameBatch.residual`."""
        residual = np.empty(batch.offset.shape)
        self._call("residuals", batch, _floats(parameters), residual)
        return residual

    def solve_lm(
        self, batch: "FrameBatch", start: Floats, drift: Floats | None, iterations: int
    ) -> tuple[Floats, Flags]:
        """See `levenberg_marquardt.solve_lm`."""
        parameters, met = _floats(start), np.empty(len(start), bool)
        self._call("solve_lm", batch, parameters, _NO_DRIFT if drift is None else _floats(drift), iterations, met)
        return parameters, met

    def follow(
        self, batch: "FrameBatch", parameters: Floats, homes: Floats, shares: Floats, rows: Ints, iterations: int
    ) -> int:
        """See `levenberg_marquardt.follow`."""
        return self._call(
            "follow", batch, parameters, _floats(homes), _floats(shares), np.array(rows, np.int64), iterations
        )

    def proximal_step(
        self,
        batch: "FrameBatch",
        start: Floats,
        drift: Floats,
        stiffness: Floats,
        max_force: Floats,
        multipliers: Floats,
        min_miss: float,
    ) -> tuple[Floats, Floats, Floats]:
        """See `proximal.proximal_step`."""
        parameters, multipliers, steps = _floats(start), _floats(multipliers), np.empty(start.shape)
        settings = _floats(drift), _floats(stiffness), _floats(max_force), float(min_miss)
        self._call("proximal_step", batch, parameters, *settings, multipliers, steps)
        return parameters, steps, multipliers

    def write(self, pose: Pose, parameters: Floats, frames: Ints) -> None:
        """See `Model.write`. The pose's arrays are contiguous, as `Pose.spread` makes them."""
        arguments = _floats(parameters), np.array(frames, np.int64), pose.location, pose.rotation
        self._solvers.write_pose(self._arrays[0], self._joints, *arguments)

    def difference_gradient(self, parameters: Floats, preferred: Floats, weights: Floats) -> Floats:
        """See `kernels.clip.difference_gradient`."""
        velocity, gradient = np.empty(parameters.shape), np.empty(parameters.shape)
        self._solvers.difference_gradient(
            self._arrays[1].balls, *map(_floats, (parameters, preferred, weights)), velocity, gradient
        )
        return gradient

    def solve_banded(self, band: Floats, diagonal: Floats, right: Floats) -> Floats:
        """See `optimize.banded.banded_solver`."""
        band, solution = _floats(band), _floats(right)
        band[0] += diagonal
        self._solvers.solve_banded(band, solution)
        return solution

    def _sum(self, sign: float, first: Floats, second: Floats) -> Floats:
        if first.shape != second.shape:
            first, second = np.broadcast_arrays(first, second)
        out = np.empty(first.shape)
        self._solvers.combine_rows(self._arrays[1].balls, sign, _floats(first), _floats(second), out)
        return out

    def _call(self, name: str, batch: "FrameBatch", *arguments: Any) -> Any:
        model, (_, terms, _, work) = batch.model, self._arrays
        if model.goals is not self._goals:
            for goal, old, first in zip(model.goals, self._goals, self._first_entries, strict=True):
                if goal is not old:
                    packed = packing.targets(model, goal)
                    terms.targets[:, first : first + packed.shape[1]] = packed
            self._goals = model.goals
        offset, low, high = (np.ascontiguousarray(each) for each in (batch.offset, batch.low, batch.high))
        active = np.ascontiguousarray(batch.active)
        frames = Frames(np.ascontiguousarray(batch.frames, np.int64), active, offset, low, high, float(batch.tolerance))
        result = getattr(self._solvers, name)(*self._arrays, frames, *arguments)
        iterations, failures, unfinished = work.counts.tolist()
        work.counts.fill(0)
        model.log.iterations += iterations
        model.log.qp_failures += failures
        model.log.out_of_iterations |= unfinished > 0
        return result


def _floats(array: Floats) -> Floats:
    """A copy of the one array type that the kernels are compiled for."""
    return np.array(array, float, order="C")
