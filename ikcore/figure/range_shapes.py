"""Joint limits for display: which limits are active, and the outlines of the ranges."""

import numpy as np

from ..arrays import TINY, Flags, Floats, norm
from . import rotations
from .joints import Joint, ranges
from .limits import SwingEllipses

AT_END = np.radians(0.2)
_POINTERS = (1, 2, 1)  # the joint's axis that shows a turn about X, Y and Z


def overshoot(joint: Joint, rotation: Floats) -> Floats:
    """The limit violation (3,) of a quaternion on each axis, in about radians. It is negative inside the range."""
    angles, (low, high) = joint.angles(rotation), ranges(joint.turn)
    beyond = np.maximum(low - angles, angles - high)
    if has_cone(joint):
        ellipse = SwingEllipses([joint], np.zeros((1, 2), int))
        beyond[::2] = np.maximum(beyond[::2], ellipse.measure(angles[None, None, ::2], np.zeros(1, int))[0][0, 0])
    return beyond


def at_ends(joint: Joint, rotation: Floats) -> Flags:
    """Which axes (3,) of a joint are at or beyond a limit."""
    return overshoot(joint, rotation) > -AT_END


def has_cone(joint: Joint) -> bool:
    """Whether the X and Z ranges together bound the swing."""
    return SwingEllipses.applies_to(joint) and all(axis and axis.limited for axis in joint.turn[::2])


def arc(joint: Joint, rotation: Floats, axis: int, angles: Floats) -> Floats:
    """Unit vectors (N, 3), in the bone's rest axes, that show the angles (N,) of one axis.

    The other axes keep their angles in `rotation`, but a cone's arcs run through its middle.
    """
    turns = np.tile(joint.angles(rotation), (len(angles), 1))
    if axis != 1 and has_cone(joint):
        turns[:, ::2] = np.mean(_ends(joint), 0) * _leaves_rest_out(joint)
    turns[:, axis] = angles
    return _pointing(joint, turns, _POINTERS[axis])


def rim(joint: Joint, count: int) -> Floats:
    """Unit vectors (count, 3), in the bone's rest axes, around the edge of a joint's swing cone."""
    ends = np.sin(_ends(joint) / 2)
    centre, around = ends.mean(0) * _leaves_rest_out(joint), np.linspace(0, 2 * np.pi, count)
    circle = np.stack([np.cos(around), np.sin(around)], 1)
    sines = centre + circle * np.where(circle < 0, *np.abs(ends - centre))
    sine = norm(sines)[:, None] + TINY
    swings = (sines * 2 * np.arcsin(sine.clip(0, 1)) / sine).clip(*_ends(joint))
    return _pointing(joint, np.insert(swings, 1, 0, axis=1), 1)


def _ends(joint: Joint) -> Floats:
    """The low and the high ends (2, 2) of X and Z."""
    return np.array(ranges(joint.turn))[:, ::2].clip(-np.pi, np.pi)


def _leaves_rest_out(joint: Joint) -> Flags:
    low, high = _ends(joint)
    return (low > 0) | (high < 0)


def _pointing(joint: Joint, angles: Floats, pointer: int) -> Floats:
    return rotations.to_matrix(joint.rotation(angles)) @ rotations.to_matrix(joint.sides[1])[pointer]
