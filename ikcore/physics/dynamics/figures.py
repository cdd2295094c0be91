"""Summary measures of a motion: effort, peak torque and residual force."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, norm
from .bearing import carried_force
from .movement import Movement
from .setting import Setting
from .supports import Supports

_UNACTUATED_WEIGHT = 1e3  # makes the contacts, and not the floating base, bear the load


@dataclass(frozen=True)
class Figures:
    """The effort and peak loads of a motion, with the contact forces that minimise them.

    Attributes:
        effort: The integral over time of the joints' squared torques, in (kg unit²/s²)² s.
        peak_torque: The largest torque about any axis of a joint, in kg unit²/s².
        free_force: The peak residual force, in body weights: that on the floating bone which no contact explains.
    """

    effort: float
    peak_torque: float
    free_force: float

    @classmethod
    def of(cls, movement: Movement, seconds: Floats, supports: Supports, setting: Setting) -> "Figures":
        """Measures a movement, given the quadrature weights (T,) of its samples in seconds."""
        body = movement.body
        weights = setting.per_torque(body) * np.where(body.unactuated, _UNACTUATED_WEIGHT, 1)
        torques = supports.settled(movement, weights).value[:, : len(weights)] / weights * (seconds > 0)[:, None]
        actuated = (torques * setting.levers(body))[:, ~body.unactuated]
        pushes = norm(torques[:, body.unactuated & (body.drives[:, 1] < 3)]) / setting.weight
        free = max(float(pushes.max()), carried_force(setting, movement.centre_of_mass(2).value[seconds > 0]))
        return cls(float(seconds @ (actuated**2).sum(1)), float(np.abs(actuated).max(initial=0)), free)
