"""Replaces a frame range of an F-curve, and keeps its shape on either side.

A guard key is inserted on each side, one frame from the new keys, to fix the shape of the part that stays.
"""

from typing import Final

import bpy
import numpy as np

from ...core import Floats
from .keys import BEZIER, CONSTANT, KEY, LEFT, LINEAR, RIGHT, Keyframes

SAME_FRAME = 0.01  # Blender merges keys that are closer
GUARD: Final = "GENERATED"  # the type of key

# From a cubic's values at 0, 1/3, 2/3 and 1 to its two inner Bezier points.
_INNER_POINTS = np.array([[-5, 18, -9, 2], [2, -9, 18, -5]]) / 6


def outside(curve: bpy.types.FCurve, low: float, high: float) -> tuple[Keyframes, Keyframes]:
    """Keys that reproduce a curve up to frame `low` and from frame `high` on, with a guard key on both frames."""
    keys = _extended(curve, Keyframes.read(curve).frozen(), low, high)
    keys = _with_key(curve, _with_key(curve, keys, low), high)
    return keys[keys.frames < low + SAME_FRAME], keys[keys.frames > high - SAME_FRAME]


def level(value: float, low: float, high: float) -> tuple[Keyframes, Keyframes]:
    """`outside` for a curve that holds one value."""
    guards = Keyframes.linear([low, high], [value, value]).frozen()
    return guards[:1], guards[1:]


def spliced(before: Keyframes, inside: Keyframes, after: Keyframes) -> Keyframes:
    """Joins the three parts, with linear interpolation between them."""
    keys = Keyframes.join(before, inside, after)
    keys.style["interpolation"][[len(before) - 1, len(before) + len(inside) - 1]] = LINEAR
    return keys


def mark_guards(curve: bpy.types.FCurve, old: tuple[float, ...] | None, low: float, high: float) -> None:
    """Marks the guard keys that have made a curve longer than its `old` range, so that the motion does not grow."""
    first, last = curve.keyframe_points[0], curve.keyframe_points[-1]
    if first.co.x == low and (old is None or low < old[0] - SAME_FRAME):
        first.type = GUARD
    if last.co.x == high and (old is None or high > old[1] + SAME_FRAME):
        last.type = GUARD


def unguarded_range(curve: bpy.types.FCurve) -> tuple[float, float]:
    """A curve's first and last frame, without the marked guard keys."""
    keys, (first, last) = curve.keyframe_points, curve.range()[:]
    if len(keys) > 2:
        first += keys[0].type == GUARD != keys[1].type and keys[1].co.x == first + 1
        last -= keys[-1].type == GUARD != keys[-2].type and keys[-2].co.x == last - 1
    return first, last


def flatten(curve: bpy.types.FCurve, low: float, high: float) -> bool:
    """Bakes a curve's modifiers into keys, at least from frame `low` to `high`.

    New keys would otherwise be modified too, or change what a cycle repeats. A plain cycle is written out in whole
    periods and keeps its modifier, so that the motion goes on beyond them.

    Returns:
        Whether the curve has modifiers.
    """
    if curve.sampled_points:
        curve.convert_to_keyframes(round(curve.range()[0]), round(curve.range()[1]) + 1)
    modifiers = [modifier for modifier in curve.modifiers if not modifier.mute]
    if not modifiers:
        return False
    first, last = curve.range()[:] if curve.keyframe_points else (low, high)
    if len(modifiers) == 1 and is_endless_cycle(modifiers[0]) and last > first:
        if first <= low and high <= last:
            return True
        period, modifiers = last - first, []
        low, high = first - period * np.ceil((first - low) / period), last + period * np.ceil((high - last) / period)
    keys = _traced(curve, min(low, first), max(high, last))
    for modifier in modifiers:
        curve.modifiers.remove(modifier)
    keys.write(curve)
    return True


def is_endless_cycle(modifier: bpy.types.FModifier) -> bool:
    """Whether an F-curve's modifier repeats it for ever, both ways."""
    if not isinstance(modifier, bpy.types.FModifierCycles):
        return False
    return not (modifier.use_restricted_range or modifier.cycles_before or modifier.cycles_after)


def evaluate(curve: bpy.types.FCurve, frames: Floats) -> Floats:
    """A curve's values at an array of frames, in the same shape."""
    return np.array([curve.evaluate(frame) for frame in frames.ravel().tolist()]).reshape(frames.shape)


def _traced(curve: bpy.types.FCurve, low: float, high: float) -> Keyframes:
    """Resamples a curve with a Bezier key on every frame. This is exact where it is a cubic between frames."""
    frames = np.r_[low, np.arange(np.floor(low + SAME_FRAME) + 1, high - SAME_FRAME), high]
    times = frames[:-1, None] + np.diff(frames)[:, None] * np.linspace(0, 1, 4)
    values = evaluate(curve, times)
    points = Keyframes.linear(frames, np.r_[values[:, 0], values[-1, -1]]).points
    inner = np.stack([times[:, 1:3], values @ _INNER_POINTS.T], -1)
    points[:-1, RIGHT], points[1:, LEFT] = inner[:, 0], inner[:, 1]
    keys = Keyframes.bezier(points)
    keys.style["interpolation"][:-1][np.ptp(values[:, :3], axis=1) == 0] = CONSTANT
    return keys


def _extended(curve: bpy.types.FCurve, keys: Keyframes, low: float, high: float) -> Keyframes:
    """Adds keys on the curve's extrapolation, so that they span `low` to `high`.

    A sloping extrapolation takes its slope from the two outermost keys, so it needs a straight piece beyond the guard.
    """
    frames, straight = keys.frames, keys.style["interpolation"] == LINEAR
    if curve.extrapolation == "LINEAR":
        low = low if frames[0] < low and straight[0] else min(low, frames[0]) - 1
        high = high if frames[-1] > high and straight[-2:].all() else max(high, frames[-1]) + 1
    if low < frames[0] - SAME_FRAME:
        keys = Keyframes.join(Keyframes.linear([low], [curve.evaluate(low)]).frozen(), keys)
    if high > frames[-1] + SAME_FRAME:
        keys = Keyframes.join(keys, Keyframes.linear([high], [curve.evaluate(high)]).frozen())
        keys.style["interpolation"][-2] = LINEAR
    return keys


def _with_key(curve: bpy.types.FCurve, keys: Keyframes, frame: float) -> Keyframes:
    """The same shape with a key on `frame`, which lies within the keys."""
    if np.abs(keys.frames - frame).min() <= SAME_FRAME:
        return keys
    row = int(np.searchsorted(keys.frames, frame)) - 1
    segment = keys[row : row + 2]
    interpolation = segment.style["interpolation"][0]
    if interpolation in (CONSTANT, LINEAR):
        parts = Keyframes.join(segment[:1], Keyframes.linear([frame], [curve.evaluate(frame)]).frozen(), segment[1:])
        parts.style["interpolation"][1] = interpolation
    else:
        split = _split(segment, frame) if interpolation == BEZIER else None
        parts = split or _retraced(curve, segment, frame)
    return Keyframes.join(keys[:row], parts, keys[row + 2 :])


def _split(segment: Keyframes, frame: float) -> Keyframes | None:
    """De Casteljau's subdivision of a Bezier segment; None if Blender would shorten the handles that result."""
    (_, start, leaving), (arriving, end, _) = segment.points
    length = end[0] - start[0]
    leaving, arriving = (
        key + (handle - key) * length / max(length, abs(handle[0] - key[0]))  # as Blender plays an overlong handle
        for key, handle in ((start, leaving), (end, arriving))
    )
    control = np.array([start, leaving, arriving, end])
    low, high = 0.0, 1.0
    for _ in range(40):  # a segment never turns back in time, so bisection finds the frame
        middle = (low + high) / 2
        low, high = (middle, high) if _casteljau(control[:, 0], middle)[2][0] < frame else (low, middle)
    outer, inner, (point,) = _casteljau(control, low)
    if max(outer[0, 0], inner[0, 0]) > frame or min(outer[2, 0], inner[1, 0]) < frame:
        return None
    key = Keyframes.bezier(np.array([[inner[0], (frame, point[1]), inner[1]]]))
    parts = Keyframes.join(segment[:1], key, segment[1:])
    parts.points[0, RIGHT], parts.points[2, LEFT] = outer[0], outer[2]
    return parts


def _casteljau(control: Floats, share: float) -> list[Floats]:
    levels: list[Floats] = []
    while len(control) > 1:
        control = control[:-1] + share * (control[1:] - control[:-1])
        levels.append(control)
    return levels


def _retraced(curve: bpy.types.FCurve, segment: Keyframes, frame: float) -> Keyframes:
    """Resamples a segment that cannot be subdivided, such as a bounce, with a key on `frame`."""
    left, right = _traced(curve, segment.frames[0], frame), _traced(curve, frame, segment.frames[1])
    right.points[0, LEFT] = left.points[-1, LEFT]
    parts = Keyframes.join(left[:-1], right)
    parts.points[0, LEFT], parts.points[-1, KEY:] = segment.points[0, LEFT], segment.points[1, KEY:]
    parts.style[-1] = segment.style[1]
    return parts
