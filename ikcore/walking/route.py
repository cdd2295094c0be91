"""The route: where a walk goes once its path, its stride and the ground are applied. Lengths are in heights."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import TINY, Floats, Ints, transformed
from ..errors import GoalError
from ..motion.paths import Path
from ..motion.terrain import Terrain
from ..optimize.smoothing import smoothed
from .trajectory import Plan, Trajectory, plan_view, spatial
from .walker import Walker

STRIDES = 0.3, 1.6
"""The least and the greatest factor on a stride."""
_SPACING, _MOST_SAMPLES = 0.005, 200_000  # of the points at which a route is searched for stairs
_RISER, _STEP_RISE, _SLOWEST = 0.04, 0.11, 0.35  # the lowest riser; what a step likes to climb; the least pace
_EASE, _CORNER = 0.15, 0.12  # seconds over which a change of stride, and a corner, are smoothed
_LEAST_TRAVEL = 0.05
_BLOCK = 256  # points that are probed at once


@dataclass(frozen=True, eq=False)
class Travel:
    """Where a walk should go.

    Attributes:
        path: The walk starts at its first point and faces along it. Past the end of an open one, it goes straight on.
            With no floor, the path also gives the height.
        stride: A factor on the length of the steps; one number, or one for each frame. From 0.7 to 1.3 looks natural.
        fit: Scales the stride so that the last frame is on the path's end.
        fit_stairs: Shortens the stride on stairs, to one tread a step.
    """

    path: Path | None = None
    stride: ArrayLike = 1.0
    fit: bool = False
    fit_stairs: bool = True

    def strides(self, frames: int) -> Floats:
        """The stride (F,) on each frame. Raises a `GoalError` if it is unusable."""
        values = np.asarray(self.stride, float)
        if values.shape not in ((), (frames,)):
            raise GoalError(
                f"The stride has shape {values.shape}. Give one number, or one for each of {frames} frames."
            )
        if (wrong := values[~((values > STRIDES[0] - 1e-6) & (values < STRIDES[1] + 1e-6))]).size:
            raise GoalError(f"The stride is {wrong[0]:g}. Give from {STRIDES[0]} to {STRIDES[1]}.")
        return np.broadcast_to(values, frames)


class Route(NamedTuple):
    """A walk's trajectory before and after, both heading the way that it travels.

    Attributes:
        source, target: The trajectories.
        laid: The target as it would be if no ground moved.
        levels: (F,), the ground's Z under the target.
        strides: (F,), the factor on the stride.
        fitted: The part of that factor that `Travel.fit` asked for.
    """

    source: Trajectory
    target: Trajectory
    laid: Trajectory
    levels: Floats
    strides: Floats
    fitted: float


class Course:
    """Lays out routes for one source.

    Args:
        walker: The figure.
        source: Its trajectory, heading the way that it faces.
        travel: Where it should go.
        terrain: The ground.
        level: About the Z at which it starts.
        step: The length of a step of the source.
        trunk: How far its forelegs are ahead of its hind legs. On a bend, that length lies along a chord.
    """

    def __init__(
        self,
        walker: Walker,
        source: Trajectory,
        travel: Travel,
        terrain: Terrain,
        level: float,
        step: float,
        trunk: float,
    ) -> None:
        self._walker, self._travel, self._terrain, self._level, self._step = walker, travel, terrain, level, step
        self._moves = np.diff(source.points)
        ahead = self._moves * np.exp(-0.5j * (source.headings[1:] + source.headings[:-1]))
        if travel.path and abs(ahead.sum()) < _LEAST_TRAVEL * walker.height:
            raise GoalError("The motion goes nowhere, so it cannot follow a path. Give it a walk, or clear the path.")
        bearing = np.angle(ahead.sum())  # not 0 in a walk that goes backwards or sideways
        self._lead = trunk / 2 * np.cos(bearing)
        self._source = Trajectory(source.points, source.headings + bearing)
        self.advances = (ahead * np.exp(-1j * bearing)).real if travel.path else np.abs(self._moves)
        self._line = _Line(travel.path, walker.height) if travel.path else None

    def effort_to_end(self, stride: float) -> float:
        """The length of the path, in which a stretch of stairs counts for as much as it takes of the walk."""
        assert self._line is not None
        return float(self._efforts(self._line.at(self._line.distances).points, self._line.distances, stride)[0][-1])

    def route(self, strides: Floats, frames: Ints, own: slice) -> Route:
        """The route for some `strides` (F,) on the terrain's `frames` (F,). It starts and ends on the rows `own`."""
        rate, fit, fitted = self._walker.frame_rate, self._line is not None and self._travel.fit, 1.0
        strides = smoothed(strides, _EASE * rate)
        if fit:
            fitted = self.effort_to_end(strides.mean()) / (_summed(strides, self.advances, own)[own][-1] + TINY)
        strides = (strides * fitted).clip(*STRIDES)
        strides = smoothed(strides * self._paces(strides, own), _EASE * rate)
        if fit and self._line and STRIDES[0] < fitted < STRIDES[1]:
            strides = strides * self._line.length / _summed(strides, self.advances, own)[own][-1]
        laid, rows = self._laid(strides, own), np.arange(len(frames))
        if self._line:
            laid = Trajectory(*(smoothed(each, _CORNER * rate) for each in laid))
        back, forth = (
            follow(self._terrain, laid.points[part], frames[part], self._level)
            for part in (rows[own.start :: -1], rows[own.start :])
        )
        points, turns, levels = (np.r_[before[:0:-1], after] for before, after in zip(back, forth, strict=True))
        shifts, turns = (smoothed(each, _CORNER * rate) for each in (points - laid.points, turns))
        return Route(
            self._source, Trajectory(laid.points + shifts, laid.headings + turns), laid, levels, strides, fitted
        )

    def _laid(self, strides: Floats, own: slice) -> Trajectory:
        if self._line:
            distances = _summed(strides, self.advances, own)
            return Trajectory(self._line.at(distances).points, self._line.at(distances + self._lead).headings)
        return Trajectory(self._source.points[own.start] + _summed(strides, self._moves, own), self._source.headings)

    def _paces(self, strides: Floats, own: slice) -> Floats:
        """The factor (F,) on the stride that stairs ask for."""
        covered = _summed(strides, self.advances, own)
        count = int(np.clip(covered.max() / (_SPACING * self._walker.height), 2, _MOST_SAMPLES))
        distances = np.linspace(0, covered.max(), count)
        points = (
            self._line.at(distances).points
            if self._line
            else np.interp(distances, covered, self._laid(strides, own).points)
        )
        return np.interp(covered, *self._efforts(points, distances, strides.mean()))

    def _efforts(self, points: Plan, distances: Floats, stride: float) -> tuple[Floats, Floats]:
        """Along a line: how far (n,) the walk would have got by each point if there were no stairs, and its pace."""
        paces, step, height = np.ones(len(points)), stride * self._step, self._walker.height
        if self._travel.fit_stairs:
            levels = follow(self._terrain, points, np.zeros(len(points), int), self._level)[2]
            rises = levels[2:] - levels[:-2]  # over two samples, since one may fall on a bevel or a sloping riser
            steep = np.abs(rises) > _RISER * height
            risers = np.flatnonzero(steep & ~np.r_[False, steep[:-1]])
            for first, last in pairwise(risers):
                tread, rise = distances[last] - distances[first], levels[last] - levels[first]
                if abs(rise) > _RISER * height:
                    treads = max(int(_STEP_RISE * height / abs(rise)), np.ceil(_SLOWEST * step / tread))
                    paces[first:last] = min(treads * tread / step, 1)
        return np.r_[0, (np.diff(distances) / paces[:-1]).cumsum()], paces


class _Line:
    """The plan view of a path, by distance along it."""

    def __init__(self, path: Path, height: float) -> None:
        count = int(np.clip(path.length / (_SPACING * height), 64, _MOST_SAMPLES))
        points = plan_view(path.points(np.linspace(0, 1, count)))
        self._points, self._cyclic = (
            points[np.r_[True, np.abs(np.diff(points)) > 1e-6 * path.length / count]],
            path.cyclic,
        )
        if len(self._points) < 2:
            raise GoalError("The path has no length when seen from above. Lay it on the ground.")
        self.distances = np.r_[0, np.abs(np.diff(self._points)).cumsum()]
        self.length = float(self.distances[-1])
        tangents = np.gradient(self._points)
        if path.cyclic:
            tangents[[0, -1]] = tangents[0] + tangents[-1]
        self._headings = np.unwrap(np.angle(tangents))

    def at(self, distances: Floats) -> Trajectory:
        """Its points and headings. A closed line repeats, and an open one goes straight on."""
        laps = distances // self.length * self._cyclic
        within = (distances - laps * self.length).clip(0, self.length)
        headings = np.interp(within, self.distances, self._headings) + laps * (self._headings[-1] - self._headings[0])
        beyond = (distances - laps * self.length - within) * np.exp(1j * headings)
        return Trajectory(np.interp(within, self.distances, self._points) + beyond, headings)


def follow(terrain: Terrain, points: Plan, frames: Ints, level: float) -> tuple[Plan, Floats, Floats]:
    """Follows points (n,) over the ground from about a `level`, keeping to one storey and riding on what moves.

    Returns:
        Where each point has been carried to by its frame, how far it has been turned, and the ground's Z there.
    """
    carried, turns, levels = points.copy(), np.zeros(len(points)), np.empty(len(points))
    levels[0], _, part = terrain.probe(spatial(points[0], level), frames[0])
    row = 0
    while row + 1 < len(points):
        rows = np.arange(row + 1, min(row + 1 + _BLOCK, len(points)))
        motion = terrain.motion(part, frames[row], frames[rows])
        ahead = spatial(carried[row] + np.exp(1j * turns[row]) * (points[rows] - points[row]), levels[row])
        ahead = transformed(motion, ahead)
        found = terrain.probe(ahead, frames[rows])
        carried[rows], levels[rows] = plan_view(ahead), found.levels
        turns[rows] = turns[row] + np.unwrap(np.angle(plan_view(motion[:, :3, 0])))
        # What lies past a change of level or of part is probed again from there.
        changed = (np.abs(found.levels - ahead[:, 2]) > terrain.reach / 2) | (found.parts != part)
        last = int(changed.argmax()) if changed.any() else -1
        row, part = rows[last], found.parts[last]
    return carried, turns, levels


def _summed(strides: Floats, moves: Floats | Plan, own: slice) -> np.ndarray:
    """The running sum (F,) of moves (F - 1,) at some strides (F,), which is 0 on the first of the rows `own`."""
    sums: np.ndarray = np.r_[0, ((strides[1:] + strides[:-1]) / 2 * moves).cumsum()]
    return sums - sums[own.start]
