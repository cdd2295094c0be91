"""Damped Gauss-Newton (Levenberg-Marquardt) for unknowns that are ordered in time, so that J' J is banded."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import scipy
from numpy.lib.stride_tricks import as_strided

from ..arrays import TINY, Flags, Floats, Ints, apply, transposed
from .banded import banded_solver
from .rows import Evaluate, Kind, Rows, cost, transpose_product

T = TypeVar("T")

_ACTIVE_SET_ROUNDS = 8
_CORRECTIONS = 3
_MAX_REJECTIONS = 12
_NARROW = 24  # unknowns: groups that read no more are added to the band all at once


def descend(evaluate: Evaluate, start: Floats, free: Flags, tolerance: float) -> Iterator[Floats | None]:
    """Yields each iterate, and None at pauses within an iteration, where the caller may do other work.

    Args:
        evaluate: The cost.
        start: (n,), scaled so that a change of one is large for each.
        free: (n,), which may change.
        tolerance: The relative decrease in cost at which to stop.
    """
    unknowns, damping = start, 1e-3
    while free.any():
        blocks = []
        for rows in evaluate(unknowns, True):
            blocks.append(rows)
            yield None
        before = cost(blocks)
        if not TINY < abs(before) < np.inf:
            return
        model = LinearModel(blocks, free)
        yield from model.assemble()
        for _ in range(_MAX_REJECTIONS):
            step, predicted = yield from model.step(damping * abs(before))
            if predicted < tolerance * abs(before) / 10 and damping < 1:
                return
            trial, after = yield from _corrected(evaluate, model, unknowns, step, before - predicted / 4)
            if after < before:
                break
            damping = max(damping * 10, 1e-2)
        else:
            return
        damping *= 0.1 if before - after > predicted / 2 else 1 if before - after > predicted / 4 else 4
        unknowns = trial
        yield unknowns
        if before - after < tolerance * abs(before) and (damping < 1 or before - after < tolerance**2 * abs(before)):
            return


def _corrected(
    evaluate: Evaluate, model: "LinearModel", start: Floats, step: Floats, sufficient: float
) -> Generator[None, None, tuple[Floats, float]]:
    """The trial point and its cost, after second-order corrections that return a step to curved constraints."""
    blocks = list(evaluate(start + step, False))
    best, lowest = step, cost(blocks)
    for _ in range(_CORRECTIONS):
        if lowest < sufficient or lowest == np.inf:
            break
        trial = yield from model.corrected(best, blocks)
        blocks = list(evaluate(start + trial, False))
        if not cost(blocks) < lowest:
            break
        best, lowest = trial, cost(blocks)
    return start + best, lowest


class LinearModel:
    """The Gauss-Newton model: the cost with every residual linearised.

    Squared residuals within the band are summed into J' J once. Inequalities, whose active set changes during a
    step, and residuals that depend on all unknowns are kept in one sparse matrix.
    """

    def __init__(self, blocks: list[Rows], free: Flags) -> None:
        self.free, self.count = free, int(free.sum())
        self._linear = [rows.kind is Kind.LINEAR for rows in blocks]
        self._blocks = [_as_squares(rows) for rows in blocks]
        self._in_band = [rows.kind is Kind.SQUARED and rows.columns is not None for rows in self._blocks]
        self._places = np.append(np.where(free, free.cumsum() - 1, -1), -1)
        self.width = max((self._span(rows.columns) for rows in blocks if rows.columns is not None), default=0)
        self._band = np.zeros((self.count, 2 * self.width + 1))
        self._damping, self._active = 0.0, np.ones((0, 0), bool)

    def assemble(self) -> Generator[None, None, None]:
        """Builds the band and the sparse matrix, with pauses. Run it to its end before `step`."""
        banded, sparse = self._split(self._blocks)
        for columns in {id(rows.columns): rows.columns for rows in banded}.values():
            yield from self._add([rows for rows in banded if rows.columns is columns], self._places[columns])
        empty = scipy.sparse.csr_array((0, self.count))
        self._sparse_rows = scipy.sparse.vstack([empty, *map(self._to_sparse, sparse)], "csr")
        self._one_sided = _joined([np.full(rows.values.shape, rows.kind is Kind.INEQUALITY) for rows in sparse]) > 0
        filled = np.flatnonzero(np.diff(self._sparse_rows.indptr))
        self._wide = np.zeros(len(self._one_sided), bool)
        starts, indices = self._sparse_rows.indptr[filled], self._sparse_rows.indices
        self._wide[filled] = np.maximum.reduceat(indices, starts) - np.minimum.reduceat(indices, starts) > self.width

    @property
    def active(self) -> Flags:
        """Which of the sparse rows counted in the last solve."""
        return self._active

    def step(
        self, damping: float, active: Flags | None = None, rounds: int = _ACTIVE_SET_ROUNDS
    ) -> Generator[None, None, tuple[Floats, float]]:
        """The step (n,) that minimises the damped model, and its predicted decrease in cost.

        `active` is a first guess from a like model, and `rounds` the most factorisations.
        """
        self._damping, self._active = damping, np.ones((0, 0), bool)  # forces a factorisation
        values = [rows.values for rows in self._blocks]
        step = yield from self.solve(values, np.zeros(len(self.free)), active, rounds)
        moved = [replace(rows, values=rows.values + self._change(rows, step)) for rows in self._blocks]
        return step, max(cost(self._blocks) - cost(moved), 0)

    def corrected(self, step: Floats, found: list[Rows], frozen: bool = False) -> Generator[None, None, Floats]:
        """The second-order correction: the step again, with the model offset to match the residuals `found`.

        If the active set is `frozen`, that takes no new factorisation.
        """
        values = [
            rows.values if linear else real.values - self._change(rows, step)
            for rows, real, linear in zip(self._blocks, found, self._linear, strict=True)
        ]
        return (yield from self.solve(values, step, self._active, 1) if frozen else self.solve(values, step))

    def solve(
        self, values: list[Floats], guess: Floats, first: Flags | None = None, rounds: int = _ACTIVE_SET_ROUNDS
    ) -> Generator[None, None, Floats]:
        """The minimum for these residuals, by Newton's method: the model is convex and piecewise quadratic."""
        banded, sparse = self._split(list(zip(self._blocks, values, strict=True)))
        products = (transpose_product(rows, part, len(self.free)) for rows, part in banded)
        half_gradient = sum(products, np.zeros(len(self.free)))[self.free]
        offsets, step = _joined([part for _, part in sparse]), guess[self.free]
        for turn in range(rounds):
            yield
            residuals = offsets + self._sparse_rows @ step
            active = ~self._one_sided | (residuals > 0) if turn or first is None else first
            if not np.array_equal(active, self._active):
                self._active, self._inverse = active, self._factorise(active)
            change = -self._inverse(half_gradient + self._sparse_rows.T @ (offsets * active)) - step
            rates = self._sparse_rows @ change
            if np.array_equal(active, ~self._one_sided | (residuals + rates > 0)):
                step = step + change
                break
            if active is not first:
                change = change * self._exact_line_search(half_gradient, step, change, residuals, rates)
            step = step + change
        whole = np.zeros(len(self.free))
        whole[self.free] = step
        return whole

    def _exact_line_search(
        self, half_gradient: Floats, step: Floats, change: Floats, residuals: Floats, rates: Floats
    ) -> float:
        lower = self._band[:, self.width :].T
        curved = scipy.linalg.blas.dsbmv(self.width, 1.0, lower, change, lower=1) + self._damping * change
        start, rise = half_gradient @ change + curved @ step, curved @ change
        matters = ~self._one_sided | (residuals > 0) | (residuals + rates > 0)
        residuals, rates, floor = residuals[matters], rates[matters], np.where(self._one_sided[matters], 0, -np.inf)
        low, high = 0.0, 1.0
        while high - low > 1e-2 * high > 1e-12:
            length = (low + high) / 2
            falling = start + length * rise + rates @ np.maximum(residuals + length * rates, floor) < 0
            low, high = (length, high) if falling else (low, length)
        return high

    def _factorise(self, active: Flags) -> Callable[[Floats], Floats]:
        lower = self._band[:, self.width :].copy()
        narrow = self._sparse_rows[np.flatnonzero(active & ~self._wide)]
        square = narrow.T @ narrow  # symmetric, so its compressed axis may be read as either
        rows = np.arange(self.count).repeat(np.diff(square.indptr))
        upper = square.indices >= rows
        lower[rows[upper], (square.indices - rows)[upper]] += square.data[upper]
        in_band = banded_solver(lower.T, self._damping + 1e-14 * lower[:, 0].max())
        if not (active & self._wide).any():
            return in_band
        wide = self._sparse_rows[np.flatnonzero(active & self._wide)].toarray()
        spread = in_band(wide.T)
        inner = scipy.linalg.lu_factor(np.eye(len(wide)) + wide @ spread)  # Woodbury's identity
        return lambda right: in_band(right) - spread @ scipy.linalg.lu_solve(inner, spread.T @ right)

    def _split(self, items: list[T]) -> tuple[list[T], list[T]]:
        pairs = list(zip(items, self._in_band, strict=True))
        return [item for item, banded in pairs if banded], [item for item, banded in pairs if not banded]

    def _span(self, columns: Ints) -> int:
        places = self._places[columns]
        return int((places.max(1) - np.where(places < 0, self.count, places).min(1)).max(initial=0))

    def _add(self, blocks: list[Rows], places: Ints) -> Iterator[None]:
        """Adds JᵀJ to the band, through a view that is indexed like the whole matrix."""
        size = self._band.itemsize
        whole = as_strided(self._band.ravel()[self.width :], (self.count,) * 2, (2 * self.width * size, size))
        stacked = np.concatenate([rows.jacobian for rows in blocks if rows.jacobian is not None], 1)
        if places.shape[1] <= _NARROW:
            row, column = np.broadcast_arrays(places[:, :, None], places[:, None])
            kept = (row >= 0) & (column >= row)
            entries = (2 * self.width * row + column + self.width)[kept]
            np.add.at(self._band.ravel(), entries, (transposed(stacked) @ stacked)[kept])
            return
        starts = np.flatnonzero(np.append(True, np.diff(places, axis=0).any(1)))
        for run, columns in zip(np.split(stacked, starts[1:]), places[starts], strict=True):
            part = run.reshape(-1, len(columns))
            used = np.flatnonzero((columns >= 0) & part.any(0))
            if not len(used):
                continue
            first, last = used[[0, -1]]
            if columns[first] >= 0 and (np.diff(columns[first : last + 1]) == 1).all():  # slices are far quicker
                part, together = part[:, first : last + 1], slice(columns[first], columns[last] + 1)
                whole[together, together] += part.T @ part
            else:
                part = part[:, used]
                whole[np.ix_(columns[used], columns[used])] += part.T @ part
            yield

    def _to_sparse(self, rows: Rows) -> "scipy.sparse.csr_array":
        assert rows.jacobian is not None
        group, row, column = np.nonzero(rows.jacobian)
        places = self._places[column if rows.columns is None else rows.columns[group, column]]
        kept = places >= 0
        entries = rows.jacobian[group, row, column][kept], ((group * rows.values.shape[1] + row)[kept], places[kept])
        return scipy.sparse.csr_array(entries, (rows.values.size, self.count))

    @staticmethod
    def _change(rows: Rows, step: Floats) -> Floats:
        assert rows.jacobian is not None
        return rows.jacobian @ step if rows.columns is None else apply(rows.jacobian, np.append(step, 0)[rows.columns])


def _as_squares(rows: Rows) -> Rows:
    """Linear cost terms as squares with the same gradient, and the curvature of a square of their size."""
    if rows.kind is not Kind.LINEAR:
        return rows
    assert rows.jacobian is not None
    roots = np.sqrt(np.abs(rows.values) + 0.1 * np.abs(rows.values).mean() + 1e-12)
    return Rows(roots, rows.jacobian / (2 * roots[..., None]), rows.columns)


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate([np.zeros(0), *(part.ravel() for part in parts)])
