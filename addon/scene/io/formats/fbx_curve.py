"""An FBX animation curve: its value at any time, and the elements of a new one."""

from array import array

import numpy as np
from numpy.typing import NDArray

from ....core import Floats
from ....errors import SceneError
from .fbx_document import Element, child, element

Ticks = NDArray[np.int64]

# A key's flags describe the segment that starts at it.
CONSTANT, LINEAR, CUBIC = 0x2, 0x4, 0x8
CONSTANT_NEXT = 0x100
STORED_SLOPE, CLAMP, TIME_INDEPENDENT, CLAMP_PROGRESSIVE = 0x400, 0x1000, 0x2000, 0x4000
WEIGHTED = (0x1000000, 0x2000000)  # at the segment's start, and at its end
WEIGHT_UNIT = 1e-4  # weights are two 16-bit integers inside one float
PLAIN_KEY_DATA = np.array([0, 0, 3333 << 16 | 3333, 0], np.int32).view(np.float32)
KEY_VERSION = 4008


class Curve:
    """The keys of an `AnimationCurve` element.

    Attributes:
        times: (K,), in ticks.
        values: (K,).
        extrapolates: Whether it repeats or goes on beyond its keys. `at` holds its end values in any case.
    """

    def __init__(self, item: Element) -> None:
        def column(name: bytes, dtype: type) -> NDArray[np.generic]:
            return np.array(child(item, name).props, dtype).ravel()

        self.times: Ticks = np.asarray(column(b"KeyTime", np.int64), np.int64)
        self.values = column(b"KeyValueFloat", float).astype(float)
        if len(self.times) != len(self.values) or not np.isfinite(self.values).all():
            raise SceneError("It has a damaged animation curve, or a key that is not finite. Export it again.")
        repeats = column(b"KeyAttrRefCount", int).astype(int)
        flags, data = column(b"KeyAttrFlags", int).astype(int), column(b"KeyAttrDataFloat", np.float32)
        if repeats.sum() != len(self.times) or not len(data) == 4 * len(flags) == 4 * len(repeats):
            repeats, flags, data = np.array([len(self.times)]), np.array([LINEAR]), PLAIN_KEY_DATA
        self.times, kept = np.unique(self.times, return_index=True)
        self.values, rows = self.values[kept], np.repeat(np.arange(len(repeats)), repeats)[kept]
        self._flags, self._data = flags[rows], data.reshape(-1, 4)[rows].astype(np.float32)
        modes = (child(item, side, b"Type").props for side in (b"Pre-Extrapolation", b"Post-Extrapolation"))
        self.extrapolates = any(mode not in ([], [b"C"], [ord("C")]) for mode in modes) and np.ptp(self.values) > 0

    @property
    def stepped(self) -> bool:
        """Whether every key holds its value until the next."""
        return bool((self._flags[:-1] & CONSTANT).all())

    def at(self, times: Ticks, ticks: int) -> Floats:
        """The values at some times, where `ticks` of them make a second."""
        if len(self.times) < 2:
            return np.full(len(times), self.values[0])
        key = np.clip(np.searchsorted(self.times, times, "right") - 1, 0, len(self.times) - 2)
        duration = np.diff(self.times)[key]
        share = np.clip((times - self.times[key]) / duration, 0, 1)
        flags, start, end = self._flags[key], self.values[key], self.values[key + 1]
        held = np.where(flags & CONSTANT_NEXT, share > 0, share == 1)
        values = start + (end - start) * np.where(flags & CONSTANT, held, share)
        cubic = (flags & CUBIC > 0) & (share > 0) & (share < 1)
        if cubic.any():
            values[cubic] = self._bezier(key[cubic], share[cubic], ticks)
        return values

    def _bezier(self, key: NDArray[np.intp], share: Floats, ticks: int) -> Floats:
        """Cubic segments, whose handles have a slope and a weight, which is their share of the segment's time."""
        seconds = np.diff(self.times) / ticks
        packed = np.ascontiguousarray(self._data[:-1, 2]).view("<u2").reshape(-1, 2)
        weights = np.where(self._flags[:-1, None] & WEIGHTED, packed * WEIGHT_UNIT, 1 / 3)
        automatic = self._automatic_slopes(seconds, weights)
        stored = self._flags & STORED_SLOPE > 0
        leaving = np.where(stored[:-1], self._data[:-1, 0], automatic[:-1]) * weights[:, 0] * seconds
        arriving = np.where(stored[1:], self._data[:-1, 1], automatic[1:]) * weights[:, 1] * seconds
        parameter = share
        if (self._flags[key] & sum(WEIGHTED)).any():  # then time is not linear in the parameter, so bisect
            parameter = np.full(len(key), 0.5)
            for step in 0.5 ** np.arange(2, 32):
                parameter += step * np.sign(share - _bernstein(parameter, 0, weights[key, 0], 1 - weights[key, 1], 1))
        start, end = self.values[key], self.values[key + 1]
        return _bernstein(parameter, start, start + leaving[key], end - arriving[key], end)

    def _automatic_slopes(self, seconds: Floats, weights: Floats) -> Floats:
        """The slope at each key where the file leaves it to the reader: a cardinal spline, clamped as flagged."""
        chords = np.diff(self.values) / seconds
        before, after = np.r_[chords[0], chords], np.r_[chords, chords[-1]]
        share = np.r_[0.5, seconds[:-1] / (seconds[:-1] + seconds[1:]), 0.5]
        slopes = np.where(self._flags & TIME_INDEPENDENT, share * before + (1 - share) * after, (before + after) / 2)
        slopes[(self._flags & CLAMP > 0) & (before * after == 0)] = 0
        steepest = np.abs(chords)[:, None] / np.maximum(weights, WEIGHT_UNIT)  # with no overshoot
        limit = np.minimum(np.r_[0, steepest[:, 1]], np.r_[steepest[:, 0], 0]) * (before * after > 0)
        return np.where(self._flags & CLAMP_PROGRESSIVE, np.clip(slopes, -limit, limit), slopes)


def curve_elements(times: Ticks, values: Floats, stepped: bool) -> list[Element]:
    """The content of an `AnimationCurve` with linear or stepped keys."""
    return [
        element(b"Default", b"D", [float(values[0])]),
        element(b"KeyVer", b"I", [KEY_VERSION]),
        element(b"KeyTime", b"l", [times.astype(np.int64)]),
        element(b"KeyValueFloat", b"f", [values.astype(np.float32)]),
        element(b"KeyAttrFlags", b"i", [array("i", [CONSTANT if stepped else LINEAR])]),
        element(b"KeyAttrDataFloat", b"f", [PLAIN_KEY_DATA]),
        element(b"KeyAttrRefCount", b"i", [array("i", [len(times)])]),
    ]


def _bernstein(u: Floats, a: Floats | float, b: Floats, c: Floats, d: Floats | float) -> Floats:
    v = 1 - u
    return v**3 * a + 3 * u * v * (v * b + u * c) + u**3 * d
