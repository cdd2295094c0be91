"""Ground that cannot be walked. Lengths in the constants are shares of the figure's height."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, runs
from ..motion.terrain import Terrain
from .route import Route
from .stepping import Stepping
from .trajectory import spatial
from .walker import Walker

_HIGHEST_STEP, _WIDEST_GAP = 0.27, 0.025
_STEEPEST, _SLOPE_RUN = np.tan(np.radians(42)), 0.35  # the run is longer than two treads of a stair


class Unwalkable(NamedTuple):
    """A stretch of ground that cannot be walked.

    Attributes:
        first, last: The rows on which the walker is there.
        reason: A clause, such as "a step is too high".
    """

    first: int
    last: int
    reason: str


def find_unwalkable(
    walker: Walker, terrain: Terrain, route: Route, steppings: Sequence[Stepping], top: Floats, frames: Ints, own: slice
) -> list[Unwalkable]:
    """The unwalkable stretches on the rows `own`, in order of time, given the highest joint (F, 3) on each frame."""
    height, levels, points = walker.height, route.levels, route.target.points
    high = np.abs(np.diff(levels, append=levels[-1])) > _HIGHEST_STEP * height

    covered = np.r_[0, np.abs(np.diff(points)).cumsum()]
    ends = np.searchsorted(covered, covered[:, None] + _SLOPE_RUN * height * np.array([-1, 1])).clip(0, len(levels) - 1)
    riding = terrain.velocities(spatial(points, levels)[own, None])[:, 0, 2]
    climbed = levels - np.pad(riding.cumsum(), (own.start + 1, len(levels) - own.stop), "edge") * terrain.moves
    rises, lengths, jumps = (np.diff(each[ends])[:, 0] for each in (climbed, covered, high.cumsum() - high))
    steep = (np.abs(rises) > _STEEPEST * np.maximum(lengths, _SLOPE_RUN * height)) & (jumps == 0)

    knees = spatial(points, levels + terrain.reach)
    walled = np.append(terrain.crossed(knees[:-1], knees[1:], frames[1:]), False) & ~high
    walled |= terrain.crossed(knees, top, frames) & ~steep & (jumps == 0)
    unsteady = np.zeros_like(high)
    for each in steppings:
        for first, last in each.foot.spans[each.foot.real & (each.gaps > _WIDEST_GAP * height)]:
            unsteady[first : last + 1] = True
    reasons = {
        "a step is too high": high,
        "it is too steep": steep,
        "a wall or a ceiling is in the way": walled,
        "there is no room for a foot": unsteady & ~steep,
    }
    return sorted(Unwalkable(*run, reason) for reason, flags in reasons.items() for run in runs(flags[own]))
