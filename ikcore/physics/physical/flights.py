"""Flights, and whether gravity allows their timing."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Flags, Floats, runs

# How far the take-off speed may be from that of the keyed height, in sqrt(g * height): 4.2 m/s for a person.
_MISTIMED, _HOPELESS = 0.3, 0.5
_ON_TOES = 0.03  # in heights: the part of a jump that the heels give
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

    Args:
        supported: (F,).
        levels: (F, n), the heights of some points of the body, in heights of the figure. The point that suits the
            timing best counts, since a flip that is keyed about the pelvis swings the centre of mass down.
        gravity: In those heights per frame squared.
    """
    inner = [(first - 1, last + 1) for first, last in runs(~supported) if first > 0 and last + 1 < len(supported)]
    return [
        min((_flight(first, arc, gravity) for arc in levels[first : last + 1].T), key=lambda each: abs(each.error))
        for first, last in inner
    ]


def _flight(take_off: int, arc: Floats, gravity: float) -> Flight:
    frames = len(arc) - 1
    vigour = float(np.interp(frames * gravity**0.5, (_HOP, _JUMP), (0, 1)))
    rises = arc.max() - arc[[0, -1]]
    up, down = np.sqrt(2 * gravity * (rises - np.minimum(vigour * _ON_TOES, rises / 4)))
    needed = (arc[-1] - arc[0]) / frames + gravity * frames / 2
    natural = max(round((up + down) / gravity), 2)
    return Flight(take_off, take_off + frames, natural, float((needed - up) / gravity**0.5), vigour)
