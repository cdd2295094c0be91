"""Flights, and whether gravity allows their timing."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Flags, Floats
from ...motion.gait import runs

# How far the take-off speed may be from that of the keyed height, in sqrt(g * height): 4.2 m/s for a person.
_MISTIMED, _HOPELESS = 0.3, 0.8
_HOP, _JUMP = 0.35, 1.0  # durations in sqrt(height / g), which is 0.43 s for a person


@dataclass(frozen=True)
class Flight:
    """A stretch on which nothing supports the body.

    Attributes:
        take_off, landing: The last supported frame before it, and the first after it.
        natural: How many frames lie between those two if the body rises as high as it was keyed.
        error: The take-off speed that the timing needs, less that of the keyed height, in sqrt(g * height).
        vigour: From 0 for a running step to 1 for a jump.
    """

    take_off: int
    landing: int
    natural: int
    error: float
    vigour: float

    @property
    def mistimed(self) -> bool:
        """Whether the timing and the keyed height plainly disagree."""
        return abs(self.error) > _MISTIMED and self.natural != self.landing - self.take_off

    @property
    def hopeless(self) -> bool:
        """Whether free fall in this time would be another motion altogether."""
        return abs(self.error) > _HOPELESS


def find_flights(supported: Flags, levels: Floats, gravity: float) -> list[Flight]:
    """The flights between `supported` frames (F,).

    `levels` (F,) is the centre of mass's height, in heights of the figure. `gravity` is in those per frame squared.
    """
    flights = []
    for first, last in runs(~supported):
        if first > 0 and last + 1 < len(supported):
            arc, frames = levels[first - 1 : last + 2], last + 2 - first
            up, down = np.sqrt(2 * gravity * (arc.max() - arc[[0, -1]]))
            needed = (arc[-1] - arc[0]) / frames + gravity * frames / 2
            vigour = float(np.interp(frames * gravity**0.5, (_HOP, _JUMP), (0, 1)))
            natural = max(round((up + down) / gravity), 2)
            flights.append(Flight(first - 1, last + 1, natural, float((needed - up) / gravity**0.5), vigour))
    return flights
