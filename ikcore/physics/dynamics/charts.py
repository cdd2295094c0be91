"""Rotation channels as unit quaternions, with their derivatives.

A chart is one of Blender's rotation modes or "SWING_TWIST". It has four channels, of which angles use the first three.
Nothing here takes an absolute value, so a complex step gives the derivative by a channel to full precision.
"""

from functools import reduce
from math import factorial

import numpy as np
from numpy.polynomial import polynomial

from ...arrays import TINY, Floats, dot
from ...figure import rotations
from ...figure.joints import SWING_TWIST
from . import jets

QUATERNION, AXIS_ANGLE = "QUATERNION", "AXIS_ANGLE"
CHARTS = (QUATERNION, AXIS_ANGLE, SWING_TWIST, *rotations.EULER_ORDERS)

_STEP = 1e-30  # of the complex-step derivative
_SINE_SERIES = [(-0.25) ** power / 2 / factorial(2 * power + 1) for power in range(9)]


def width(chart: str) -> int:
    """How many channels a chart uses."""
    return 4 if chart in (QUATERNION, AXIS_ANGLE) else 3


def quaternions(chart: str, channels: Floats) -> Floats:
    """The jet (3, ..., 4) of the rotation, from the jet (3, ..., 4) of its channels."""
    if chart == QUATERNION:
        return _unit(channels)
    if chart == AXIS_ANGLE:
        cosine, sine = _half_turn(channels[..., :1])
        return np.concatenate([cosine, jets.product(np.multiply, sine, _unit(channels[..., 1:]))], -1)
    if chart == SWING_TWIST:
        turns = [_swing(channels[..., :3] * [1, 0, 1]), _about(1, channels)]
    else:
        turns = [_about("XYZ".index(letter), channels) for letter in reversed(chart)]
    return reduce(lambda outer, inner: jets.product(rotations.multiply, outer, inner), turns)


def spins(chart: str, channels: Floats) -> Floats:
    """The jet (3, ..., 4, 3) of the angular velocity, in rest axes, per unit rate of each channel."""
    nudged = np.repeat(channels[..., None, :], 4, -2).astype(complex)
    nudged[0] += 1j * _STEP * np.eye(4)
    turns = quaternions(chart, nudged)
    return 2 * jets.product(rotations.multiply, turns.imag / _STEP, rotations.inverse(turns.real))[..., 1:]


def _unit(vectors: Floats) -> Floats:
    square = jets.product(dot, vectors, vectors)[..., None]
    size = square[0] + TINY
    return jets.product(np.multiply, jets.chained(size**-0.5, -0.5 * size**-1.5, 0.75 * size**-2.5, square), vectors)


def _half_turn(angle: Floats) -> tuple[Floats, Floats]:
    cosine, sine = np.cos(angle[0] / 2), np.sin(angle[0] / 2)
    return jets.chained(cosine, -sine / 2, -cosine / 4, angle), jets.chained(sine, cosine / 2, -sine / 4, angle)


def _about(axis: int, channels: Floats) -> Floats:
    turn = np.zeros_like(channels)
    turn[..., 0], turn[..., 1 + axis] = _half_turn(channels[..., axis])
    return turn


def _swing(vectors: Floats) -> Floats:
    """The exponential map of a swing vector, in terms of the squared angle so that it is smooth at zero."""
    square = jets.product(dot, vectors, vectors)[..., None]
    small = square[0].real < 0.25
    safe = np.where(small, 1.0, square[0])
    cosine, sine = np.cos(np.sqrt(safe) / 2), np.sin(np.sqrt(safe) / 2) / np.sqrt(safe)
    first = (cosine / 2 - sine) / (2 * safe)
    closed = [sine, first, -(sine / 8 + 3 * first) / (2 * safe)]
    sine, first, second = (
        np.where(small, polynomial.polyval(square[0], polynomial.polyder(_SINE_SERIES, order)), closed[order])
        for order in range(3)
    )
    scalar = jets.chained(2 * sine + 4 * square[0] * first, -sine / 4, -first / 4, square)
    return np.concatenate([scalar, jets.product(np.multiply, jets.chained(sine, first, second, square), vectors)], -1)
