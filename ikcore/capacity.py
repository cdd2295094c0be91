"""How large a problem may be. Beyond these sizes it is refused at once, before it can exhaust the memory."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import SolverError

MAX_SAMPLES = 10_000_000
"""Frames times bones and goals. Each takes about 500 bytes while a clip is solved."""

MAX_WIDTH = 2_000
"""The parameters and rows that are solved together. A step's matrices are dense: it costs the cube of this."""

MAX_MAGNITUDE = 1e39
"""Of a coordinate, a length or a channel: any of single precision fits. Products of far larger ones overflow."""

MAX_FRAME_RATE = 100_000
"""Frames in a second. The filters of a gait are about a second long, whatever the length of the clip."""

_MAX_ENTRIES = 400_000_000  # frames times the width squared, at about 10 bytes each
_USUAL_ENTRIES = 100_000_000


def require_clip_fits(frames: int, bones: int, goals: int = 0) -> None:
    """Raises a `SolverError` if a clip is too long for so many bones and goals."""
    if frames * (bones + goals) > MAX_SAMPLES:
        raise SolverError(
            f"{frames:,} frames are too many for {bones + goals:,} bones and goals. "
            f"Take at most {MAX_SAMPLES // (bones + goals):,} frames at a time."
        )


def unusable(values: ArrayLike) -> NDArray[np.bool_]:
    """Which values are NaN, or beyond `MAX_MAGNITUDE`."""
    return np.logical_not(np.abs(values) <= np.float64(MAX_MAGNITUDE))  # else numpy 2 casts it to float32


def require_gait_scales(height: float, frame_rate: float) -> None:
    """Raises a `SolverError` unless a figure's height and its clip's frame rate are usable."""
    if not (0 < height < np.inf and 0 < frame_rate <= MAX_FRAME_RATE):
        raise SolverError(
            f"The height is {height:g} units and the frame rate {frame_rate:g} a second. "
            f"Give values above zero, and a rate of at most {MAX_FRAME_RATE:,}."
        )


def require_part_fits(goal: str, width: int, frames: int) -> None:
    """Raises a `SolverError` if the goals that share joints with `goal` are too much to solve over so many frames."""
    if width > MAX_WIDTH:
        raise SolverError(
            f'Goal "{goal}" and those that share joints with it have {width:,} free axes and conditions, and the '
            f"limit is {MAX_WIDTH:,}. Shorten their chains, or use fewer goals."
        )
    if frames * width**2 > _MAX_ENTRIES:
        raise SolverError(
            f'Goal "{goal}" moves too many joints to be smoothed over {frames:,} frames at once. '
            "Lower the smoothness, or shorten its chain."
        )


def frames_at_once(width: int, wanted: int) -> int:
    """How many of the `wanted` frames to solve together, so that a wide problem takes no more memory than others."""
    return max(1, min(wanted, _USUAL_ENTRIES // max(width, 1) ** 2))
