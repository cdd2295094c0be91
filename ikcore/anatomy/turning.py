"""How far a joint can turn about a given axis."""

import numpy as np

from ..arrays import Flags, Floats
from ..figure import rotations
from ..figure.joints import SWING_TWIST, Joint, ranges

_TRIED = np.radians(np.arange(0.0, 121))
_SLACK = 1e-3  # radians


def allows(joint: Joint, turns: Floats) -> Flags:
    """Which rotations (..., 4) lie within a joint's ranges and its swing cone."""
    angles, (low, high) = joint.angles(turns), ranges(joint.turn)
    locked = np.array([axis is None for axis in joint.turn])
    ends = np.where(locked, 0, np.where(angles < 0, low, high))
    within = ((angles > np.where(locked, 0, low) - _SLACK) & (angles < np.where(locked, 0, high) + _SLACK)).all(-1)
    if joint.order != SWING_TWIST:
        return np.asarray(within)
    radii = np.sin(np.abs(ends[..., ::2]).clip(0, np.pi) / 2) + _SLACK
    return within & (((np.sin(angles[..., ::2] / 2) / radii) ** 2).sum(-1) <= 1)


def free_turn(joint: Joint, start: Floats, axis: Floats) -> float:
    """By how many radians a bone at the rotation `start` (4,) can turn about a unit `axis` (3,) of its own."""
    allowed = allows(joint, rotations.multiply(start, rotations.from_vector(_TRIED[:, None] * axis)))
    return float(_TRIED[max(np.append(allowed, False).argmin() - 1, 0)])
