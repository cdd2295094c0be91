"""Keeps the dynamics that Check last measured of each rig, for the overlay. They are not saved with the file."""

from typing import NamedTuple

import numpy as np

from ..core import Floats, ikcore
from ..properties.types import Rig

_STALE = 0.004  # of the figure's height

_traces: dict[int, "Trace"] = {}


class Trace(NamedTuple):
    """The dynamics of a motion from the frame `first` on, and the figure's height in world units."""

    first: int
    dynamics: ikcore.check.Dynamics
    height: float

    def row(self, frame: float) -> int | None:
        """The row of a frame, or None if it was not measured."""
        return (
            int(frame) - self.first if frame % 1 == 0 and 0 <= frame - self.first < len(self.dynamics.centre) else None
        )

    def is_stale(self, frame: float, centre: Floats) -> bool:
        """Whether the motion has changed, as far as its centre of mass (3,) on this frame shows."""
        row = self.row(frame)
        return row is not None and bool(np.linalg.norm(self.dynamics.centre[row] - centre) > _STALE * self.height)


def keep_trace(rig: Rig, first: int, dynamics: ikcore.check.Dynamics | None, height: float) -> None:
    """Replaces the rig's trace."""
    _traces.pop(rig.session_uid, None)
    if dynamics:
        _traces[rig.session_uid] = Trace(first, dynamics, height)


def trace_of(rig: Rig) -> Trace | None:
    """The rig's last trace, if it has one."""
    return _traces.get(rig.session_uid)
