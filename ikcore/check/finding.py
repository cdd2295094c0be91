"""What Check reports."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, runs
from .subject import Subject


@dataclass(frozen=True)
class Finding:
    """A visible fault of one bone over some frames.

    Attributes:
        kind: "SKATE", "POP", "UNDER_GROUND", "HOVER", "LIMIT", "SEAM", "PENETRATION" or "IMPOSSIBLE".
        bone: Where it shows.
        first, last: The rows of the clip that it spans.
        frame: The row on which it is worst.
        amount: Its size: radians for a limit, body weights for what is impossible, else world units.
    """

    kind: str
    bone: str
    first: int
    last: int
    frame: int
    amount: float


class Fault(NamedTuple):
    """A `Finding` without its kind, as a measure yields it."""

    bone: str
    first: int
    last: int
    frame: int
    amount: float


@dataclass(frozen=True)
class Kind:
    """A kind of finding. To add one, write its measure and list it in `KINDS`.

    Attributes:
        name: For scripts and reports.
        title: For people.
        verb: Completes a sentence about a bone, with {} for the amount.
        remedy: What to try, as a sentence.
        measure: Finds the faults.
        angular: Whether the amount is an angle.
        adds_up: Whether the amounts of several findings are summed. Otherwise the largest counts.
        force: Whether the amount is in body weights.
    """

    name: str
    title: str
    verb: str
    remedy: str
    measure: Callable[[Subject], Iterable[Fault]]
    angular: bool = False
    adds_up: bool = False
    force: bool = False

    def total(self, amounts: Iterable[float]) -> float:
        """The amount of several findings of this kind together."""
        return sum(amounts) if self.adds_up else max(amounts, default=0.0)


def peaks(bone: str, amounts: Floats, faulty: Flags) -> Iterator[Fault]:
    """One fault for each run of `faulty` frames (F,), with the largest of its `amounts` (F,)."""
    for first, last in runs(faulty):
        worst = first + int(np.argmax(amounts[first : last + 1]))
        yield Fault(bone, first, last, worst, float(amounts[worst]))
