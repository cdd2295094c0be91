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
    """The error of one demand in the result.

    Attributes:
        demand: Its name.
        miss: In world units, or for a `Velocity` in world units per second.
        met: Whether that is negligible.
        place, velocity: (3,), of its point at its frame, which are a projectile's initial state.
    """

    demand: str
    miss: float
    met: bool
    place: Floats
    velocity: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    """The part of the result that both optimisations share.

    Attributes:
        before, after: The effort and peak loads of the source and of the result.
        demands: One for each demand, in order.
        warnings: What was not achieved, in sentences for the user.
    """

    before: Figures
    after: Figures
    demands: tuple[DemandMiss, ...]
    warnings: tuple[str, ...]


def demand_misses(
    demands: Sequence[Demand], movement: Movement, frames: Floats, setting: Setting
) -> tuple[tuple[DemandMiss, ...], list[str]]:
    """Each demand's miss, and a sentence for each that is not met."""
    found, warnings, remedy = [], [], "Ask for less, free more bones or change the pose there"
    for demand in demands:
        sample = np.abs(frames - demand.frame).argmin()
        miss = float(norm(demand.miss(movement, setting.time_scale).value[sample]))
        place, velocity = (demand.state(movement, order).value[sample] for order in range(2))
        shown, per = (miss / setting.time_scale, "/s") if isinstance(demand, Velocity) else (miss, "")
        found.append(DemandMiss(demand.label, shown, miss < _MET * setting.size, place, velocity))
        if not found[-1].met:
            warnings.append(f'"{demand.label}" is missed by {setting.physics.format_length(shown)}{per}. {remedy}.')
    return tuple(found), warnings
