"""Carries the feet of a source to the steps of a route. Lengths in the constants are shares of the figure's height."""

from collections.abc import Sequence

import numpy as np

from ..arrays import UP, Floats, Ints, affine, apply, cross, norm, smoothstep, transformed, unit
from ..figure import rotations
from ..figure.analytic import shortest_turn
from ..motion.terrain import Terrain
from ..optimize.smoothing import FIRM, smoothed_above
from .foot import Foot, Step
from .footholds import find_footholds
from .route import Route
from .trajectory import Plan, Trajectory, about_z, plan_view, spatial

_MARGIN = 0.015  # a swinging foot keeps this far from the ground, if it does so in the source
_TENDON = 0.06  # how far up the back of the leg a swing is kept clear
_LIFT = 0.07  # seconds over which a foot is lifted
_OBSTRUCTED = 0.01  # a swing that must be lifted further may also go forwards later or sooner
_DELAYS = (1.4, 2.0, 3.0, 4.5)  # the exponents on its progress that are tried
_FURTHEST_DELAY = 0.2  # how far that may leave it from its way
_ALOFT = 0.1  # a foot that is this high leans into a turn as the body does
_ANKLE = np.radians(8)  # in a steeper lean, a planted foot rolls onto its edge
_RAISED = 0.05  # a stance this far above the others stands on something
_NEAR_STEP = 0.25  # seconds between a step that was asked for and the stance that it means


class Stepping:
    """The steps of one foot along a route. They start on the route, and `settle` puts them on the ground.

    Each stance is moved rigidly, as the route moves the body at the moment when it passes that stance. So no contact
    slides, and the foot rolls as it does in the source.

    Args:
        foot: The source.
        route: The body's.
        frames: (F,), the terrain's frames.
        offsets: (F,), how far the feet go uphill and to the outside of a turn.
        banks: (F,), the body's lean to the left.

    Attributes:
        rows: (K,), when the body passes each stance.
        prints: (K,), where each lands.
        levels, normals, parts, gaps: As in `Footholds`.
        placed: The stances that were put somewhere on request.
        aside: (F,), how far each swing is moved to pass the other legs.
        wider: (K,), how far each stance should be moved for that too.
    """

    def __init__(self, foot: Foot, route: Route, frames: Ints, offsets: Plan, banks: Floats) -> None:
        self.foot, self.frames, source = foot, frames, route.source
        # A measure of how far the body has got, which also grows while it turns on the spot or stands still.
        moves = np.abs(np.diff(source.points)) + foot.height * (0.1 * np.abs(np.diff(source.headings)) + 1e-6)
        covered, rows = np.r_[0, moves.cumsum()], np.arange(len(frames))
        passing = covered[foot.spans].mean(1)
        self.rows = np.interp(passing, covered, rows).round().astype(int)
        times = np.interp(foot.between(covered[self.rows]), covered, rows)
        self._bending = source.at(times).onto(route.laid.at(times))

        aloft = ((foot.outline[..., 2].min((1, 2)) - foot.between(foot.levels)) / (_ALOFT * foot.height)).clip(0, 1)
        along = -np.exp(1j * route.target.headings)
        edging = foot.between(((banks - banks.clip(-_ANKLE, _ANKLE)) * along)[self.rows])
        rolls = edging + (banks * along - edging) * foot.free * smoothstep(aloft)
        self._rolls = rotations.vector_to_matrix(spatial(rolls))
        self._on_edge = spatial(0 * edging, foot.width / 2 * np.sin(np.abs(edging)))

        ways = np.exp(1j * source.headings)
        usual = ((foot.middles - source.points) / ways).real.mean()
        ahead = ((foot.prints.points - source.points[self.rows]) / ways[self.rows]).real - usual
        stretch = (route.strides[self.rows] - 1) * ahead * np.exp(1j * route.target.headings[self.rows])
        self._pivots = transformed(self._bending[foot.spans[:, 0]], spatial(foot.prints.points, foot.levels))
        headings = foot.prints.headings + (route.target.headings - source.headings)[self.rows]
        self._bent = foot.prints.headings + (route.laid.headings - source.headings)[self.rows]
        carried = transformed(source.onto(route.target)[self.rows], spatial(foot.prints.points))
        self._planned = Trajectory(plan_view(carried) + stretch + offsets[self.rows], headings)
        self.prints = Trajectory(self._planned.points.copy(), headings.copy())
        self.levels, self.normals = route.levels[self.rows], np.tile(UP, (len(passing), 1))
        self.parts, self.gaps, self.placed = np.zeros(len(passing), int), np.zeros(len(passing)), list[int]()
        self.aside: Plan = np.zeros(len(frames), complex)
        self.wider: Plan = np.zeros(len(passing), complex)

    def place(self, step: Step, frame_rate: float) -> None:
        """Moves the stance that a step means to the step's place and heading, if there is such a stance."""
        middle, spans = (step.first + step.last) / 2, self.frames[self.foot.spans]
        away = np.where(self.foot.real, np.maximum(spans[:, 0] - middle, middle - spans[:, 1]), np.inf)
        if away[stance := int(away.argmin())] <= _NEAR_STEP * frame_rate:
            heading = np.angle(plan_view(step.matrix[:3, 0]))
            self.prints.points[stance] = plan_view(step.matrix[:3, 3])
            self.prints.headings[stance] = rotations.wrapped(heading, self._planned.headings[stance])
            self.placed.append(stance)

    def departure(self) -> Trajectory:
        """How far (F,) the foot is shifted and turned from where the route alone would put it."""
        return Trajectory(*(self.foot.between(now - was) for now, was in zip(self.prints, self._planned, strict=True)))

    def matrices(self) -> Floats:
        """Each step's `Step.matrix` (K, 4, 4)."""
        return affine(
            shortest_turn(UP, self.normals) @ about_z(self.prints.headings),
            spatial(self.prints.points, self.levels),
        )

    def transforms(self, terrain: Terrain, frame_rate: float) -> tuple[Floats, Floats]:
        """The transforms (F, 4, 4) of the locked foot, and by how much (F,) the ground under it has risen."""
        foot = self.foot
        tilts = shortest_turn(UP, self.normals) @ about_z(self.prints.headings - self._bent)
        stances = affine(tilts, spatial(self.prints.points, self.levels))
        before, after = (
            terrain.motion(self.parts[k], self.frames[self.rows[k]], self.frames) @ stances[k]
            for k in (foot.before, foot.after)
        )
        change = rotations.matrix_to_vector(after[:, :3, :3] @ before[:, :3, :3].swapaxes(1, 2))
        turns = rotations.vector_to_matrix(foot.progress[:, None] * change)
        turns = self._rolls @ turns @ rotations.rotation_part(before)
        places, pivots = foot.blended(before[:, :3, 3], after[:, :3, 3]), foot.between(self._pivots)
        moves = affine(turns, places + self._on_edge - apply(turns, pivots)) @ self._bending
        if foot.leg:
            moves[:, :3, 3] += spatial(self.aside)
            ways = (after - before)[:, :3, 3] * (1, 1, 0)
            moves[:, :3, 3] += self._clearing(terrain, moves, ways, frame_rate)
        return moves, places[:, 2] - pivots[:, 2]

    def _clearing(self, terrain: Terrain, moves: Floats, ways: Floats, frame_rate: float) -> Floats:
        """The smoothest offsets (F, 3) with which each swing clears the ground, given its vector `ways` (F, 3)."""
        foot = self.foot
        edges = np.concatenate([foot.outline, (foot.outline[:, :1] + foot.outline[:, 1:2]) / 2], 1)
        heel, ball, _ = foot.outline.swapaxes(0, 1)
        up = unit(cross((ball - heel).mean(1), heel[:, 0] - heel[:, 1]))
        tendon = heel.mean(1) + _TENDON * foot.height * up  # it leads when the toes are up, as on the way down stairs
        points = np.concatenate([edges.reshape(len(moves), -1, 3), tendon[:, None], foot.soles], 1)
        margins = np.minimum(points[..., 2] - foot.between(foot.levels)[:, None], _MARGIN * foot.height)
        margins[:, -foot.soles.shape[1] :] = margins[:, -foot.soles.shape[1] :].clip(0)
        points, free = transformed(moves, points), foot.free
        swings = foot.before.clip(max=len(foot.spans) - 2 + foot.real[-1])  # a last swing includes the last frame

        def offsets(progress: Floats, rows: np.ndarray) -> Floats:
            shifts, needed = (progress - foot.progress)[:, None] * ways * rows[:, None], np.zeros(len(moves))
            levels = terrain.probe(points[rows] + shifts[rows, None], self.frames[rows, None]).levels
            needed[rows] = (levels + margins[rows] - points[rows, :, 2]).max(1).clip(0)
            shifts[:, 2] = smoothed_above(needed, 0 * needed, _LIFT * frame_rate, np.where(rows, 1, FIRM))
            return shifts * rows[:, None]

        def roughness(shifts: Floats) -> np.ndarray:
            accelerations = norm(np.diff(points + shifts[:, None], 2, axis=0)).max(1)
            return np.bincount(swings[:-2], accelerations**4, len(foot.spans))[swings]

        best = offsets(foot.progress, free)
        obstructed = free & np.isin(swings, swings[best[:, 2] > _OBSTRUCTED * foot.height])
        for delay in _DELAYS if obstructed.any() else ():
            for progress in (foot.progress**delay, 1 - (1 - foot.progress) ** delay):
                too_far = np.abs(progress - foot.progress) * norm(ways) > _FURTHEST_DELAY * foot.height
                if (rows := obstructed & ~np.isin(swings, swings[too_far])).any():
                    tried = offsets(progress, rows)
                    best = np.where((rows & (roughness(tried) < roughness(best)))[:, None], tried, best)
        return best


def settle(steppings: Sequence[Stepping], terrain: Terrain, base: float, has_floor: bool) -> None:
    """Puts the steps of all feet on their footholds.

    On level ground, a stance that the source has well above its `base` level stays that high, since it stands on
    something. So do hands, and with no floor at all every stance keeps its own height.
    """
    legs = [each for each in steppings if each.foot.leg]
    if legs:
        order = np.argsort(np.concatenate([each.rows for each in legs]), kind="stable")
        columns = [
            (*each.prints, each.levels, each.frames[each.rows], np.isin(np.arange(len(each.rows)), each.placed))
            for each in legs
        ]
        points, headings, levels, frames, fixed = (np.concatenate(part)[order] for part in zip(*columns, strict=True))
        foot = max((each.foot for each in legs), key=lambda foot: foot.length)
        sole = foot.length - 2 * min(foot.overhang, 0), foot.width, max(foot.overhang, 0)
        holds = find_footholds(
            terrain, Trajectory(points, headings), levels, frames, fixed, sole, foot.height, len(legs) == 2
        )
        ends = np.cumsum([len(each.rows) for each in legs])
        for each, rows in zip(legs, np.split(np.argsort(order), ends[:-1]), strict=True):
            each.prints.points[:], each.levels, each.normals = (
                holds.points[rows],
                holds.levels[rows],
                holds.normals[rows],
            )
            each.parts[:], each.gaps[:] = holds.parts[rows], holds.gaps[rows]
    is_level = np.ptp(np.concatenate([each.levels for each in steppings])) < 1e-4 * steppings[0].foot.height
    for each in steppings:
        raised = each.foot.levels - base
        keeps = each.foot.leg is None or (is_level and (not has_floor or raised > _RAISED * each.foot.height))
        each.levels = each.levels + raised * keeps
