"""Damped Gauss-Newton steps for unknowns that are ordered in time, so that the normal matrix is a band."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import as_strided

from ..arrays import TINY, Flags, Floats, Ints, apply
from .rows import Evaluate, Kind, Rows, cost, pulled

_ACTIVE_SET_ROUNDS = 8
_CORRECTIONS = 3
_TRIES = 12


def descend(evaluate: Evaluate, start: Floats, free: Flags, tolerance: float) -> Iterator[Floats | None]:
    """Yields better and better unknowns, until a step gains less than the share `tolerance` of the cost.

    Args:
        evaluate: The cost.
        start: (n,), scaled so that a change of one is large for each.
        free: (n,), which may change.
        tolerance: See above.
    """
    unknowns, damping = start, 1e-3
    while free.any():
        blocks = evaluate(unknowns, True)
        before = cost(blocks)
        if not TINY < abs(before) < np.inf:
            return
        yield None
        model = _Model(blocks, free)
        for _ in range(_TRIES):
            step, promised = yield from model.step(damping * abs(before))
            if promised < tolerance * abs(before) / 10 and damping < 1:
                return
            trial, after = yield from _corrected(evaluate, model, unknowns, step, before - promised / 4)
            if after < before:
                break
            damping = max(damping * 10, 1e-2)
        else:
            return
        damping *= 0.1 if before - after > promised / 2 else 1 if before - after > promised / 4 else 4
        unknowns = trial
        yield unknowns
        if before - after < tolerance * abs(before) and (damping < 1 or before - after < tolerance**2 * abs(before)):
            return


def _corrected(
    evaluate: Evaluate, model: "_Model", start: Floats, step: Floats, enough: float
) -> Generator[None, None, tuple[Floats, float]]:
    """A step along a stiff, curved constraint leaves it. Pulling the step back lets it be long."""
    blocks = evaluate(start + step, False)
    best, lowest = step, cost(blocks)
    for _ in range(_CORRECTIONS):
        if lowest < enough or lowest == np.inf:
            break
        trial = yield from model.corrected(best, blocks)
        blocks = evaluate(start + trial, False)
        if not cost(blocks) < lowest:
            break
        best, lowest = trial, cost(blocks)
    return start + best, lowest


class _Model:
    """The cost with every row made linear.

    Squared rows that lie in the band are summed once. Inequalities, which come and go while a step is sought, and
    rows over all unknowns are "loose", and kept in one sparse matrix.
    """

    def __init__(self, blocks: list[Rows], free: Flags) -> None:
        self.free, self.count = free, int(free.sum())
        self._plain = [rows.kind is Kind.PLAIN for rows in blocks]
        self._blocks = [_as_squares(rows) for rows in blocks]
        self._in_band = [rows.kind is Kind.SQUARED and rows.columns is not None for rows in self._blocks]
        self._places = np.append(np.where(free, free.cumsum() - 1, -1), -1)
        self.width = max((self._span(rows.columns) for rows in blocks if rows.columns is not None), default=0)
        self._band = np.zeros((self.count, 2 * self.width + 1))
        banded, loose = self._split(self._blocks)
        for columns in {id(rows.columns): rows.columns for rows in banded}.values():
            self._add([rows.slopes for rows in banded if rows.columns is columns], self._places[columns])
        self._loose: Any = scipy.sparse.vstack(
            [scipy.sparse.csr_array((0, self.count)), *map(self._sparse, loose)], "csr"
        )
        self._one_sided = _joined([np.full(rows.values.shape, rows.kind is Kind.EXCESS) for rows in loose]) > 0
        filled = np.flatnonzero(np.diff(self._loose.indptr))
        self._wide = np.zeros(len(self._one_sided), bool)
        starts, indices = self._loose.indptr[filled], self._loose.indices
        self._wide[filled] = np.maximum.reduceat(indices, starts) - np.minimum.reduceat(indices, starts) > self.width

    def step(self, damping: float) -> Generator[None, None, tuple[Floats, float]]:
        """The step (n,) to the damped model's least cost, and the gain that it promises."""
        self._damping, self._active = damping, np.ones(len(self._one_sided) + 1, bool)  # unlike any real set
        step = yield from self._solve([rows.values for rows in self._blocks], np.zeros(len(self.free)))
        moved = [replace(rows, values=rows.values + self._change(rows, step)) for rows in self._blocks]
        return step, max(cost(self._blocks) - cost(moved), 0)

    def corrected(self, step: Floats, found: list[Rows]) -> Generator[None, None, Floats]:
        """The step again, for a model that has been shifted to agree with the rows `found` at its end."""
        values = [
            rows.values if plain else real.values - self._change(rows, step)
            for rows, real, plain in zip(self._blocks, found, self._plain, strict=True)
        ]
        return (yield from self._solve(values, step))

    def _solve(self, values: list[Floats], guess: Floats) -> Generator[None, None, Floats]:
        """Newton's method with an exact line search on the model, which is convex and piecewise quadratic."""
        banded, loose = self._split(list(zip(self._blocks, values, strict=True)))
        pull = sum((pulled(rows, part, len(self.free)) for rows, part in banded), np.zeros(len(self.free)))[self.free]
        offsets, step = _joined([part for _, part in loose]), guess[self.free]
        for _ in range(_ACTIVE_SET_ROUNDS):
            yield
            residuals = offsets + self._loose @ step
            active = ~self._one_sided | (residuals > 0)
            if not np.array_equal(active, self._active):
                self._active, self._inverse = active, self._factorise(active)
            change = -self._inverse(pull + self._loose.T @ (offsets * active)) - step
            rates = self._loose @ change
            if np.array_equal(active, ~self._one_sided | (residuals + rates > 0)):
                step = step + change
                break
            step = step + change * self._best_share(pull, step, change, residuals, rates)
        whole = np.zeros(len(self.free))
        whole[self.free] = step
        return whole

    def _best_share(self, pull: Floats, step: Floats, change: Floats, residuals: Floats, rates: Floats) -> float:
        lower = self._band[:, self.width :].T
        curved = scipy.linalg.blas.dsbmv(self.width, 1.0, lower, change, lower=1) + self._damping * change
        start, rise = pull @ change + curved @ step, curved @ change
        matters = ~self._one_sided | (residuals > 0) | (residuals + rates > 0)
        residuals, rates, floor = residuals[matters], rates[matters], np.where(self._one_sided[matters], 0, -np.inf)
        low, high = 0.0, 1.0
        while high - low > 1e-2 * high > 1e-12:
            share = (low + high) / 2
            falling = start + share * rise + rates @ np.maximum(residuals + share * rates, floor) < 0
            low, high = (share, high) if falling else (low, share)
        return high

    def _factorise(self, active: Flags) -> Callable[[Floats], Floats]:
        lower = self._band[:, self.width :].copy()
        narrow = self._loose[np.flatnonzero(active & ~self._wide)]
        square = scipy.sparse.triu(narrow.T @ narrow, format="coo")
        lower[square.row, square.col - square.row] += square.data
        lower[:, 0] += self._damping + 1e-14 * lower[:, 0].max()
        factor = scipy.linalg.cholesky_banded(lower.T, overwrite_ab=True, lower=True, check_finite=False)

        def in_band(right: Floats) -> Floats:
            return scipy.linalg.cho_solve_banded((factor, True), right, check_finite=False)

        wide = self._loose[np.flatnonzero(active & self._wide)].toarray()
        if not len(wide):
            return in_band
        spread = in_band(wide.T)
        inner = scipy.linalg.lu_factor(np.eye(len(wide)) + wide @ spread)  # Woodbury's identity
        return lambda right: in_band(right) - spread @ scipy.linalg.lu_solve(inner, spread.T @ right)

    def _split(self, items: list[Any]) -> tuple[list[Any], list[Any]]:
        pairs = list(zip(items, self._in_band, strict=True))
        return [item for item, banded in pairs if banded], [item for item, banded in pairs if not banded]

    def _span(self, columns: Ints) -> int:
        places = self._places[columns]
        return int((places.max(1) - np.where(places < 0, self.count, places).min(1)).max(initial=0))

    def _add(self, slopes: list[Floats], places: Ints) -> None:
        """Adds JᵀJ to the band, through a view that is indexed like the whole matrix."""
        size = self._band.itemsize
        whole = as_strided(self._band.ravel()[self.width :], (self.count,) * 2, (2 * self.width * size, size))
        stacked = np.concatenate(slopes, 1)
        starts = np.flatnonzero(np.append(True, np.diff(places, axis=0).any(1)))
        for run, columns in zip(np.split(stacked, starts[1:]), places[starts], strict=True):
            part = run.reshape(-1, len(columns))
            used = (columns >= 0) & part.any(0)
            part = part[:, used]
            whole[np.ix_(columns[used], columns[used])] += part.T @ part

    def _sparse(self, rows: Rows) -> Any:
        assert rows.slopes is not None
        group, row, column = np.nonzero(rows.slopes)
        places = self._places[column if rows.columns is None else rows.columns[group, column]]
        kept = places >= 0
        entries = rows.slopes[group, row, column][kept], ((group * rows.values.shape[1] + row)[kept], places[kept])
        return scipy.sparse.csr_array(entries, (rows.values.size, self.count))

    @staticmethod
    def _change(rows: Rows, step: Floats) -> Floats:
        assert rows.slopes is not None
        return rows.slopes @ step if rows.columns is None else apply(rows.slopes, np.append(step, 0)[rows.columns])


def _as_squares(rows: Rows) -> Rows:
    """Plain rows as squares that have the same gradient, and the curvature that a square of their size would have."""
    if rows.kind is not Kind.PLAIN:
        return rows
    assert rows.slopes is not None
    roots = np.sqrt(np.abs(rows.values) + 0.1 * np.abs(rows.values).mean() + 1e-12)
    return Rows(roots, rows.slopes / (2 * roots[..., None]), rows.columns)


def _joined(parts: list[Any]) -> Floats:
    return np.concatenate([np.zeros(0), *(part.ravel() for part in parts)])
