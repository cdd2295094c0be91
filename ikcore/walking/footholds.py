"""Footholds: where each step fits the ground. Lengths in the constants are shares of the figure's height."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Flags, Floats, Ints, unit
from ..motion.terrain import Terrain
from ..solver.choices import viterbi
from .trajectory import Plan, Trajectory, spatial

_SPACING, _FURTHEST = 0.004, 0.13  # of the places that are tried, ahead of a step and behind it
_ROOM, _ROOM_WEIGHT = 4, 0.03  # a foot prefers this many spacings of free ground at each end
_STEEPEST, _MOST_ROLL = np.tan(np.radians([30, 16]))  # a foot tilts no further, in all and to the side
_SHIFT, _UNEVEN = 0.3, 0.6  # the costs of a squared shift, and of its squared change from one step to the next
_RISER, _HIGH_STEP, _STRAIN = 0.04, 0.125, 0.012  # on stairs, a higher step has this cost, less than straddling


class Footholds(NamedTuple):
    """The places of K steps.

    Attributes:
        points: (K,), the middles of the soles.
        levels: (K,), their Z.
        normals: (K, 3).
        parts: (K,), the parts of the terrain.
        gaps: (K,), the mean distance between a sole and the ground under it.
    """

    points: Plan
    levels: Floats
    normals: Floats
    parts: Ints
    gaps: Floats


def find_footholds(
    terrain: Terrain,
    prints: Trajectory,
    levels: Floats,
    frames: Ints,
    fixed: Flags,
    sole: Sequence[float],
    height: float,
    in_turn: bool,
) -> Footholds:
    """Slides each step along its own length to where the sole lies best on the ground, and keeps the steps even.

    Each sole rests on the highest points under it, level or on the plane that fits them. Its cost is the mean gap that
    remains, which is large across an edge. The Viterbi algorithm chooses all the shifts together.

    Args:
        terrain: The ground.
        prints: (K,), where the steps of all feet would land, in order of time.
        levels: (K,), about their Z.
        frames: (K,), the terrain's frames.
        fixed: (K,), the steps that may not slide.
        sole: The length and the width of a foot, and how far its tip may hang over an edge.
        height: The figure's.
        in_turn: Whether each step carries the body on from the one before, as on two legs. It then skips no tread
            that it can help.
    """
    spacing, reach = _SPACING * height, round(_FURTHEST / _SPACING)
    half = int(np.ceil(sole[0] / 2 / spacing))
    ways = np.exp(1j * prints.headings)
    along = spacing * np.arange(-reach - half - _ROOM, reach + half + _ROOM + 1)
    strips = prints.points[:, None, None] + ways[:, None, None] * (along + 0.5j * sole[1] * np.array([[1], [-1]]))
    found = terrain.probe(spatial(strips, levels[:, None, None]), frames[:, None, None])
    windows = sliding_window_view(found.levels, 2 * (half + _ROOM) + 1, 2).swapaxes(1, 2)  # (K, shifts, 2, samples)
    offsets = spacing * np.arange(-half - _ROOM, half + _ROOM + 1) + 0.5j * sole[1] * np.array([[1], [-1]])
    slopes, tops, gaps, cramped = _rest(windows, offsets, int(sole[2] / spacing))
    shifts = spacing * np.arange(-reach, reach + 1)
    costs = (gaps + _ROOM_WEIGHT * cramped) / height + _SHIFT * (shifts / height) ** 2
    costs[np.ix_(fixed, shifts != 0)] = np.inf
    on_stairs = np.abs(np.diff(found.levels)).max((1, 2)) > _RISER * height
    skips = np.abs(tops[1:, :, None] - tops[:-1, None]) > _HIGH_STEP * height
    strain = skips & (in_turn & (on_stairs[1:] | on_stairs[:-1]))[:, None, None]
    changes = _UNEVEN * (np.subtract.outer(shifts, shifts) / height) ** 2 + _STRAIN * strain
    best = np.arange(len(costs)), viterbi(costs, lambda step: changes[step - 1].T)
    points, normals = prints.points + ways * shifts[best[1]], unit(spatial(-slopes[best] * ways, 1.0))
    highest = windows[best][..., _ROOM:-_ROOM].reshape(len(points), -1).argmax(1)
    parts = found.parts[best[0], highest // (2 * half + 1), best[1] + _ROOM + highest % (2 * half + 1)]
    return Footholds(points, tops[best], normals, parts, gaps[best])


def _rest(levels: Floats, offsets: Plan, overhang: int) -> tuple[Plan, Floats, Floats, Floats]:
    """Rests soles on the ground, given its Z (..., 2, n) at `offsets` (2, n) from their middles, with room at each end.

    A gap under the sole's last `overhang` samples does not count.

    Returns:
        Each sole's gradient, the Z of its middle, its mean gap, and how far the ground rises above it at its ends.
    """
    under, own = levels[..., _ROOM:-_ROOM], offsets[:, _ROOM:-_ROOM]
    fitted = sum(
        axis * (under * part).sum((-2, -1)) / (part**2).sum() for axis, part in ((1, own.real), (1j, own.imag))
    )
    fitted = np.real(fitted) + 1j * np.clip(np.imag(fitted), -_MOST_ROLL, _MOST_ROLL)
    slopes = np.array([fitted / np.maximum(np.abs(fitted) / _STEEPEST, 1), 0 * fitted])
    over = levels - (slopes[..., None, None].conj() * offsets).real
    tops = over[..., _ROOM:-_ROOM].max((-2, -1))
    gaps = tops - over[..., _ROOM : -_ROOM - overhang].mean((-2, -1))
    cramped = (over - tops[..., None, None]).clip(0).sum((-2, -1)) / (2 * _ROOM)
    level = gaps[1] <= gaps[0]
    return tuple(np.where(level, each[1], each[0]) for each in (slopes, tops, gaps, cramped))
