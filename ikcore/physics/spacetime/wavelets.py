"""Chui and Wang's cubic B-spline wavelets on an interval (sections 2.9.3 and 5.3 of Liu's thesis).

Each wavelet is the shortest run of finer B-splines that is orthogonal to all coarser ones. They are derived from that
definition, and need no table.
"""

from functools import cached_property

import numpy as np

from ...arrays import Flags, Floats, Ints
from .splines import Spline

COARSEST = 7
"""The fewest spans that leave room for the three special wavelets at each end, and one between."""


class Wavelets:
    """Another basis for the B-splines of `spans` spans: broad B-splines, then wavelets level by level.

    The spans are halved as often as they can be, so 64 spans give 11 B-splines and 8, 16 and 32 wavelets.

    Attributes:
        synthesis: (count, count), whose columns are the functions as B-spline coefficients. Each level has twice the
            amplitude of the next (equation 216), which favours the broad shapes in a descent.
        level: (count,), 0 for the B-splines.
        support: (count, 2), where each function begins and ends, from 0 to 1.
    """

    def __init__(self, spans: int) -> None:
        to_finest: Floats = np.eye(spans + 3)
        found: list[Floats] = []
        while spans % 2 == 0 and spans // 2 >= COARSEST:
            spans //= 2
            refinement, wavelets = _two_scale(spans)
            found.append(to_finest @ wavelets * 2 ** len(found))
            to_finest = to_finest @ refinement
        found.append(to_finest * 2 ** len(found))
        self.synthesis = np.concatenate(found[::-1], 1)
        self.level = np.repeat(np.arange(len(found)), [part.shape[1] for part in found[::-1]])
        used = np.abs(self.synthesis) > 1e-11
        first, last = used.argmax(0), len(used) - 1 - used[::-1].argmax(0)
        self.support = (np.column_stack([first - 3, last + 1]) / (len(used) - 3)).clip(0, 1)

    @cached_property
    def analysis(self) -> Floats:
        """The matrix from B-spline coefficients to coefficients in this basis."""
        return np.linalg.inv(self.synthesis)

    @cached_property
    def children(self) -> Flags:
        """Whether (count, count) the second function is one level finer than the first, and within its support."""
        (begins, ends), level = self.support.T, self.level
        return (level[:, None] + 1 == level) & (begins[:, None] <= begins + 1e-9) & (ends <= ends[:, None] + 1e-9)

    def holding_ends(self, locked: int) -> Floats:
        """Like `synthesis`, for changes that keep the `locked` coarsest levels and the value and rate at both ends.

        Only the outer two functions at each end of a level touch those. They are cancelled by the outer ones of the
        level above, and left out (as zero columns) on the coarsest free level.
        """
        columns, ends = self.synthesis * (self.level >= locked), [0, 1, -2, -1]
        for level in range(locked, self.level.max() + 1):
            own = self._outer(level)
            above = self.synthesis[:, self._outer(max(level - 1, locked))]
            columns[:, own] -= above @ np.linalg.solve(above[ends], columns[ends][:, own])
        columns[ends], columns[:, self._outer(locked)] = 0, 0
        return columns

    def _outer(self, level: int) -> Ints:
        return np.flatnonzero(self.level == level)[[0, 1, -2, -1]]


def with_levels(spans: int) -> int:
    """The least number of spans from `spans` up that halves down to between 7 and 14."""
    step = 2 ** max(int(np.log2(spans / COARSEST)), 1)
    return max(-(-spans // step), COARSEST) * step


def _two_scale(spans: int) -> tuple[Floats, Floats]:
    """The B-splines of `spans` spans, and the `spans` wavelets, as coefficients of B-splines twice as fine."""
    coarse, fine = Spline(spans), Spline(2 * spans)
    refinement = fine.fit(coarse.curve(np.eye(coarse.count)))
    refinement[np.abs(refinement) < 1e-9] = 0
    overlaps = refinement.T @ fine.gram()
    wavelets = np.zeros((fine.count, spans))
    for index in range((spans + 1) // 2):
        run = slice(max(index, 2 * index - 3), 2 * index + 8)
        shape = np.linalg.svd(overlaps[:, run])[2][-1]
        wavelets[run, index] = shape / shape[np.abs(shape).argmax()]
        wavelets[:, spans - 1 - index] = wavelets[::-1, index]
    return refinement, wavelets
