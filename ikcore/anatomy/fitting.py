"""Fits joint limits to an animation."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..arrays import TINY, Floats, norm
from ..figure.joints import SWING_TWIST, Axis, Joint
from ..figure.rotations import wrapped
from .joints import quaternion
from .shape import mean_rotation

_WIDTHS_TRIED = 48
_SLACK = 1e-4  # radians, so that a range still holds its clip after being stored in single precision


def widened(joint: Joint, turns: Floats, margin: float = 0.0) -> Joint:
    """Widens a joint's limits until they contain the rotations `turns` (F, 4).

    A limit that has to move goes `margin` radians further.
    """
    angles = joint.angles(turns)
    ends = np.array([(axis.low, axis.high) if axis else (-np.inf, np.inf) for axis in joint.turn], float)
    angles = np.where((angles < ends[:, 0]) | (angles > ends[:, 1]), wrapped(angles), angles)
    least, most = angles.min(0), angles.max(0)
    ends[:, 0] = np.where(least < ends[:, 0], np.maximum(least - margin - _SLACK, -np.pi), ends[:, 0])
    ends[:, 1] = np.where(most > ends[:, 1], np.minimum(most + margin + _SLACK, np.pi), ends[:, 1])
    if joint.order == SWING_TWIST and all(axis and axis.limited for axis in joint.turn[::2]):
        ends[::2] = _cone_around(angles[:, ::2], ends[::2], margin)
    x, y, z = (
        axis and replace(axis, low=low, high=high) for axis, (low, high) in zip(joint.turn, ends.tolist(), strict=True)
    )
    return replace(joint, turn=(x, y, z))


def fitted(joint: Joint, turns: Floats, margin: float = 0.0) -> Joint:
    """Replaces a joint's limits by the range of the rotations `turns` (F, 4), plus `margin` radians.

    Its locks, axes and stiffness stay. A cone is centred on the mean rotation.
    """
    joint = replace(joint, also=None)
    if joint.order == SWING_TWIST and all(joint.turn):
        joint = replace(joint, neutral=quaternion(mean_rotation(turns)))
    angles = wrapped(joint.angles(turns))
    lows, highs = (angles.min(0) - margin - _SLACK).clip(-np.pi), (angles.max(0) + margin + _SLACK).clip(None, np.pi)
    x, y, z = (
        axis and Axis(low, high, axis.stiffness)
        for axis, low, high in zip(joint.turn, lows.tolist(), highs.tolist(), strict=True)
    )
    return widened(replace(joint, turn=(x, y, z)), turns)


def _cone_around(swings: Floats, ends: Floats, margin: float) -> Floats:
    """Widens the X and Z limits (2, 2) of a swing cone until it contains the swing vectors (F, 2)."""
    angle = norm(swings)[:, None]
    points = swings / (angle + TINY) * np.sin(angle / 2)
    ends = np.stack([ends[:, 0].clip(-np.pi, 0), ends[:, 1].clip(0, np.pi)], 1)
    radii = np.sin(np.abs(ends) / 2)
    before = radii.copy()
    for sides in product((0, 1), repeat=2):
        quarter = (0, 1), sides
        radii[quarter] = _ellipse_around(np.abs(points[((points > 0) == sides).all(1)]), radii[quarter], margin)
    return np.where(radii > before, 2 * np.arcsin(radii) * [-1, 1], ends)


def _ellipse_around(points: Floats, radii: Floats, margin: float) -> Floats:
    """The least enlargement of an ellipse's radii (2,), each at most 1, that contains the points (N, 2)."""
    if not (norm(points / (radii + TINY)) > 1).any():
        return radii
    widths = np.sin(np.linspace(np.arcsin(radii[0]), np.pi / 2, _WIDTHS_TRIED))
    room = np.sqrt((1 - (points[:, :1] / (widths + TINY)) ** 2).clip(TINY))
    heights = (points[:, 1:] / room).max(0).clip(radii[1], 1 + (widths < 1))
    fitting = np.stack([widths, heights], 1)[heights <= 1]
    best = fitting[np.arcsin(fitting).sum(1).argmin()]
    grown: Floats = np.sin(np.minimum(np.arcsin(best) + (best > radii) * margin / 2 + _SLACK, np.pi / 2))
    return grown
