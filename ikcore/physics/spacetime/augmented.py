"""The augmented Lagrangian method, with one damped Gauss-Newton step between updates of the multipliers.

Penalties alone must grow so large that the steps shrink and the set of active inequalities keeps changing. With
multipliers a moderate penalty meets the constraints, and each step starts from the active set of the one before.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...arrays import TINY, Flags, Floats
from ...optimize.gauss_newton import LinearModel
from ...optimize.rows import Rows, cost, violation

Weighted = Callable[[Floats, bool, float], Iterable[Rows]]
"""An `Evaluate` that also takes the penalty weight."""

_ROUNDS = 4  # of the active set in one step
_CORRECTIONS = 2
_MAX_REJECTIONS = 8
_PROJECTIONS = 6
_LEAST_DAMPING = 1e-4
_SETTLED = 0.35  # a step that gains less than this share of the cost ends a stage
_CONVERGED = 0.03  # and in the last stage, the search
_WEIGHTS = (8.0, 40.0)  # of the penalties, in the first stage and in all later ones


class AugmentedLagrangian:
    """Minimises a cost under its hard rows.

    Args:
        evaluate: The cost.
        free: (n,), which unknowns may change.
        scale: A factor on the penalty weights.
        met: The violation at which the constraints hold.
    """

    def __init__(self, evaluate: Weighted, free: Flags, scale: float, met: float) -> None:
        self._evaluate, self._free, self._scale, self._met = evaluate, free, scale, met
        self._weight, self._damping = scale * _WEIGHTS[0], 1e-3
        self._multipliers: dict[int, Floats] = {}
        self._active: Flags | None = None

    def iterates(self, unknowns: Floats) -> Iterator[Floats | None]:
        """Yields each iterate, and None at pauses."""
        stage, missed = 0, np.inf
        while self._free.any():
            blocks = []
            for rows in self._evaluate(unknowns, True, self._weight):
                blocks.append(rows)
                yield None
            before = cost(self._shifted(blocks))
            if not TINY < abs(before) < np.inf:
                return
            model = LinearModel(self._shifted(blocks), self._free)
            yield from model.assemble()
            step, blocks = yield from self._step(model, unknowns, before, blocks)
            gain = (before - cost(self._shifted(blocks))) / abs(before)
            if stage >= len(_WEIGHTS) - 1 and gain < _CONVERGED:
                unknowns, blocks = yield from self._projected(model, unknowns + step, blocks)
                # Constraints that cannot be met would only draw the motion further and further from the source.
                if not self._met < (miss := violation(blocks) / self._weight) < missed / 2:
                    yield unknowns
                    return
                missed = miss
            else:
                unknowns = unknowns + step
            yield unknowns
            if gain < _SETTLED:
                self._update(blocks)
                stage += 1
                self._weight = self._scale * _WEIGHTS[min(stage, len(_WEIGHTS) - 1)]

    def _rows(self, unknowns: Floats) -> list[Rows]:
        return list(self._evaluate(unknowns, False, self._weight))

    def _shifted(self, blocks: list[Rows]) -> list[Rows]:
        known, weight = self._multipliers, self._weight
        return [replace(b, values=b.values + known[n] / weight) if n in known else b for n, b in enumerate(blocks)]

    def _update(self, blocks: list[Rows]) -> None:
        self._multipliers = {
            n: self._weight * b.clipped for n, b in enumerate(self._shifted(blocks)) if b.hard or b.firm
        }

    def _step(
        self, model: LinearModel, start: Floats, before: float, blocks: list[Rows]
    ) -> Generator[None, None, tuple[Floats, list[Rows]]]:
        """A step that lowers the cost, or else none, and the rows after it."""
        for _ in range(_MAX_REJECTIONS):
            step, predicted = yield from model.step(self._damping * abs(before), self._active, _ROUNDS)
            self._active = model.active if predicted else None
            found = self._rows(start + step)
            after = cost(self._shifted(found))
            for _ in range(_CORRECTIONS):
                if not before - predicted * 0.75 < after < np.inf:
                    break
                other = yield from model.corrected(step, self._shifted(found), True)
                there = self._rows(start + other)
                if not (lower := cost(self._shifted(there))) < after:
                    break
                step, found, after = other, there, lower
            if after < before:
                self._damping *= 0.2 if before - after > predicted / 2 else 1 if before - after > predicted / 4 else 4
                self._damping = max(self._damping, _LEAST_DAMPING)
                return step, found
            if 0 < predicted < 1e-4 * abs(before):
                break
            self._damping = max(self._damping * 10, 1e-2)
        return 0 * start, blocks

    def _projected(
        self, model: LinearModel, unknowns: Floats, blocks: list[Rows]
    ) -> Generator[None, None, tuple[Floats, list[Rows]]]:
        """Moves to where the constraints hold, as little as the model's Hessian allows, with its old Jacobians."""
        for _ in range(_PROJECTIONS):
            missed = violation(blocks)
            if missed < self._met * self._weight:
                break
            values: list[Floats] = [rows.values - rows.clipped * (not rows.hard) for rows in blocks]
            step: Floats = yield from model.solve(values, 0 * unknowns, model.active, rounds=2)
            moved = np.add(unknowns, step)
            if not violation(there := self._rows(moved)) < missed:
                break
            unknowns, blocks = moved, there
        return unknowns, blocks
