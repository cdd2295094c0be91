"""What both optimisations report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, norm
from .demands import Demand, Velocity
from .figures import Figures
from .movement import Movement
from .setting import Setting

_MET = 5e-4  # of the figure's size: a millimetre on a person


@dataclass(frozen=True, eq=False)
class DemandMiss:
    """How one demand came out.

    Attributes:
        demand: Its name.
        miss: In world units, or for a `Velocity` in world units per second.
        met: Whether that is negligible.
        place, velocity: (3,), of its point at its frame, from which a thrown thing flies.
    """

    demand: str
    miss: float
    met: bool
    place: Floats
    velocity: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    """The figures of an optimisation.

    Attributes:
        before, after: What the source and the result take.
        demands: One for each demand, in order.
        warnings: What could not be had, in whole sentences.
    """

    before: Figures
    after: Figures
    demands: tuple[DemandMiss, ...]
    warnings: tuple[str, ...]


def demand_misses(
    demands: Sequence[Demand], movement: Movement, frames: Floats, setting: Setting
) -> tuple[tuple[DemandMiss, ...], list[str]]:
    """Each demand's miss, and a sentence for each that is not met."""
    found = []
    for demand in demands:
        moment = np.abs(frames - demand.frame).argmin()
        miss = float(norm(demand.miss(movement, setting.beat).value[moment]))
        place, velocity = (demand.state(movement, order).value[moment] for order in range(2))
        shown = miss / setting.beat if isinstance(demand, Velocity) else miss
        found.append(DemandMiss(demand.label, shown, miss < _MET * setting.size, place, velocity))
    remedy = "Ask for less, free more bones or change the pose there"
    return tuple(found), [f'"{miss.demand}" is missed by {miss.miss:.3g}. {remedy}.' for miss in found if not miss.met]
