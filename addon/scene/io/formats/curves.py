"""Key times and rotation curves, for any format. Nothing here needs Blender."""

from collections.abc import Sequence

import numpy as np

from ....core import Floats, ikcore

rotations = ikcore.figure.rotations

USUAL_RATES = (30, 24, 25, 60, 50, 120)
MIN_RATE, MAX_RATE = 10, 1000
ON_FRAME = 0.02  # of a frame; key times are rounded, in glTF to single-precision seconds
SAME_ROTATION = 1e-6  # in an element of a rotation matrix


def on_frames(times: Floats, rate: float) -> bool:
    """Whether all these times, in seconds, are a whole number of frames after the first."""
    frames = (times - times[0]) * rate
    return bool(np.abs(frames - np.round(frames)).max() < ON_FRAME)


def frame_rate(times: Floats, usual: Sequence[float] = USUAL_RATES) -> float:
    """The rate at which keys at these rising times, in seconds, were sampled.

    It is the keys' own spacing, or else the first `usual` rate that has a frame on each key. For irregular keys it is
    a rate, no lower than the first usual one, that has a frame on the first key and the last.
    """
    span, gaps = times[-1] - times[0], np.diff(times)
    gaps = gaps[gaps > 0.5 / MAX_RATE]
    if not len(gaps):
        return usual[0]
    shortest = np.median(gaps[gaps < 1.5 * gaps.min()])
    for rate in (np.round(gaps / shortest).sum() / span, *usual):
        if rate >= MIN_RATE and on_frames(times, rate):
            return float(rate)
    return float(max(np.ceil(span * max(usual[0], 1 / np.median(gaps)) - ON_FRAME), 1) / span)


def continuous_quaternions(matrices: Floats) -> Floats:
    """The quaternions (F, 4) of a sequence of matrices, with signs that interpolate the short way."""
    quaternions = rotations.from_matrix(rotations.rotation_part(matrices))
    flips = np.cumsum(np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0)
    quaternions[1:] *= (-1.0) ** flips[:, None]
    return quaternions


def euler_matrices(degrees: Floats, order: str = "XYZ") -> Floats:
    """The rotation matrices (..., 3, 3) of Euler angles (..., 3)."""
    return rotations.to_matrix(rotations.from_euler(np.radians(degrees), order))


def corrected_eulers(degrees: Floats, matrices: Floats, order: str) -> Floats:
    """The Euler curves (F, 3), in degrees, that give the rotations `matrices` in place of the curves `degrees`.

    A frame whose rotation is unchanged keeps its values. On any other, the angles are chosen so that the correction
    differs least from that of the frame before, which keeps whole turns and adds no flip.
    """
    changed = np.abs(matrices - euler_matrices(degrees, order)).max(axis=(1, 2)) > SAME_ROTATION
    first = rotations.to_euler(rotations.from_matrix(matrices), order)
    choices = np.stack([first, rotations.other_euler(first, order)], axis=1) - np.radians(degrees)[:, None]
    corrections = np.zeros_like(degrees)
    for frame in np.flatnonzero(changed):
        previous = corrections[frame - 1]  # before the first frame, the last one's zeros
        near = rotations.wrapped(choices[frame], previous)
        corrections[frame] = near[np.abs(near - previous).sum(axis=1).argmin()]
    return degrees + np.degrees(corrections)
