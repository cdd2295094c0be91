"""The numbers by which a motion is judged before and after."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, norm
from .movement import Movement
from .setting import Setting
from .supports import Supports

_UNPOWERED = 1e3


@dataclass(frozen=True)
class Figures:
    """What a motion takes, with the supports sharing the load as well as any could.

    Attributes:
        effort: The integral over time of the joints' squared torques, in (kg unit²/s²)² s.
        peak_torque: The largest torque about any axis of a joint, in kg unit²/s².
        free_force: The largest force that would have to push on the floating bone from nowhere, in body weights.
    """

    effort: float
    peak_torque: float
    free_force: float

    @classmethod
    def of(cls, movement: Movement, seconds: Floats, supports: Supports, setting: Setting) -> "Figures":
        """Measures a movement whose moments stand for these spans of time (T,)."""
        body = movement.body
        weights = setting.per_torque(body) * np.where(body.unpowered, _UNPOWERED, 1)
        torques = supports.settled(movement, weights).value[:, : len(weights)] / weights * (seconds > 0)[:, None]
        powered = (torques * setting.levers(body))[:, ~body.unpowered]
        pushes = norm(torques[:, body.unpowered & (body.drives[:, 1] < 3)]) / setting.weight
        return cls(float(seconds @ (powered**2).sum(1)), float(np.abs(powered).max(initial=0)), float(pushes.max()))
