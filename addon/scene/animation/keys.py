"""The keyframes of an F-curve as arrays, read and written in bulk."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core import Floats

# The numbers behind Blender's enums, as `foreach_get` gives them.
CONSTANT, LINEAR, BEZIER = 0, 1, 2
FREE, ALIGNED, AUTO_CLAMPED = 0, 3, 4

LEFT, KEY, RIGHT = 0, 1, 2
POINTS = ("handle_left", "co", "handle_right")
STYLE = np.dtype(
    [(name, np.int32) for name in ("interpolation", "handle_left_type", "handle_right_type", "easing", "type")]
    + [(name, np.float32) for name in ("back", "amplitude", "period")]
)
DEFAULT_STYLE = np.array((LINEAR, AUTO_CLAMPED, AUTO_CLAMPED, 0, 0, 1.70158, 0.8, 4.1), STYLE)
_LINEAR_HANDLES = np.array([(-1 / 3, 0), (0, 0), (1 / 3, 0)])
_OFTEN_ZERO = ("easing", "type")  # as in a new key, so they need no writing: Blender sets an enum slowly, key by key


@dataclass(frozen=True, eq=False)
class Keyframes:
    """N keyframes in order of time.

    Attributes:
        points: (N, 3, 2): the left handle, the key and the right handle, each as (frame, value).
        style: (N,), the other properties of each key, under Blender's names.
    """

    points: Floats
    style: NDArray[np.void]

    @classmethod
    def linear(cls, frames: ArrayLike, values: ArrayLike) -> "Keyframes":
        """Keys joined by straight lines."""
        points = np.array([frames, values], float).T[:, None] + _LINEAR_HANDLES
        return cls(points, DEFAULT_STYLE.repeat(len(points)))

    @classmethod
    def bezier(cls, points: Floats) -> "Keyframes":
        """Bezier keys whose handles stay exactly as in `points` (N, 3, 2)."""
        style = DEFAULT_STYLE.repeat(len(points))
        style["interpolation"] = BEZIER
        return cls(points, style).frozen()

    @classmethod
    def read(cls, curve: bpy.types.FCurve) -> "Keyframes":
        """Reads all keys of a curve."""
        style = np.empty(len(curve.keyframe_points), STYLE)
        for name in STYLE.names or ():
            style[name] = read_property(curve, name)
        return cls(np.stack([read_property(curve, name) for name in POINTS], 1).astype(float), style)

    @classmethod
    def join(cls, *parts: "Keyframes") -> "Keyframes":
        """Concatenates keyframes."""
        style = bytearray().join(part.style.tobytes() for part in parts)  # numpy is slow to concatenate records
        return cls(np.concatenate([part.points for part in parts]), np.frombuffer(style, STYLE))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Keyframes":
        """A copy of some keys."""
        return Keyframes(self.points[rows].copy(), self.style[rows].copy())

    @property
    def frames(self) -> Floats:
        """The keys' frames (N,)."""
        return self.points[:, KEY, 0]

    @property
    def values(self) -> Floats:
        """The keys' values (N,)."""
        return self.points[:, KEY, 1]

    def frozen(self) -> "Keyframes":
        """A copy with Free handles, which Blender does not move when other keys change."""
        keys = self[:]
        keys.style["handle_left_type"] = keys.style["handle_right_type"] = FREE
        return keys

    def aligned(self, rows: NDArray[np.bool_]) -> "Keyframes":
        """A copy in which the keys `rows`, whose handles must be collinear, have Aligned handles."""
        keys = self[:]
        keys.style["handle_left_type"][rows] = keys.style["handle_right_type"][rows] = ALIGNED
        return keys

    def mapped(self, sign: float, shift: float) -> "Keyframes":
        """The curve `sign * value + shift`."""
        return self if (sign, shift) == (1, 0) else Keyframes(self.points * (1, sign) + (0, shift), self.style)

    def write(self, curve: bpy.types.FCurve) -> None:
        """Makes these the only keys of a curve."""
        keyframes: Any = curve.keyframe_points
        keyframes.clear()
        keyframes.add(len(self))
        for name in STYLE.names or ():
            if name not in _OFTEN_ZERO or self.style[name].any():
                keyframes.foreach_set(name, np.ascontiguousarray(self.style[name]))
        for side, name in enumerate(POINTS):
            keyframes.foreach_set(name, self.points[:, side].astype(np.float32).ravel())
        curve.update()


def read_property(curve: bpy.types.FCurve, name: str) -> NDArray[Any]:
    """One property of all a curve's keys: (N, 2) for a point, else (N,)."""
    keyframes: Any = curve.keyframe_points
    values = np.empty((len(keyframes), 2), np.float32) if name in POINTS else np.empty(len(keyframes), STYLE[name])
    keyframes.foreach_get(name, values.ravel())
    return values
