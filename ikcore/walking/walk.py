"""`plan_walk`: sends a walk along a path, over any ground, at any stride.

The plan gives the body a rough motion, and each foot a pin. `solve_clip` does the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import TINY, Floats, affine, norm, transformed
from ..errors import GoalError
from ..figure import rotations
from ..figure.pose import Pose
from ..figure.scales import world_scale
from ..goals import Goal
from ..motion import feet
from ..motion.clip import clip_steps, solve_clip
from ..motion.contacts import Contact, Spot
from ..motion.gait import has_lone_first_pose
from ..motion.ground import Ground, Plane
from ..motion.paths import Path
from ..motion.planting import plant
from ..motion.terrain import REACH, Mesh, Terrain
from ..optimize.smoothing import smoothed
from ..solver.problem import Problem
from ..solver.result import Result
from ..steps import Steps, run
from .foot import Foot, Step
from .passing import sidestep
from .pelvis import Carried, banking, carry_body, foot_offsets
from .route import STRIDES, Course, Travel
from .stepping import Stepping, settle
from .trajectory import Plan, plan_view, repeated, spatial, trajectory_of
from .unwalkable import Unwalkable, find_unwalkable
from .walker import Walker, with_world

_LEAD = 3.0  # seconds of a cycle that are planned before the first frame and after the last, so that it has no ends
_USUAL_STEP = 0.38  # of the height
_LEVEL, _ROLL, _ON_GROUND = 0.002, 0.01, 0.05  # of the height


@dataclass(frozen=True, eq=False)
class Walk:
    """The plan of a walk over F frames. Made by `plan_walk`.

    Attributes:
        walker: The figure.
        goals: A pin for each foot or hand that has contacts.
        carriers: World matrices (F, 4, 4) by bone index: the floating bone, and a root above it that has travel.
        steps: The footprints, in order of time.
        unwalkable: Where the ground cannot be walked. The plan goes through it all the same.
        fitted: The factor on the stride that `Travel.fit` asked for, or 1.
        planted: For each spot that has contacts, its world positions (F, 3), which are NaN while it is not planted.
    """

    walker: Walker
    goals: list[Goal]
    carriers: dict[int, Floats]
    steps: list[Step]
    unwalkable: list[Unwalkable]
    fitted: float
    planted: dict[Spot, Floats]

    def solve(self, clip: Pose, goals: Sequence[Goal] = ()) -> Result:
        """The finished walk, which also meets some further `goals`. For a cycle, `clip` is repeated over F frames."""
        walker = self.walker
        problem = Problem(walker.skeleton, [*goals, *self.goals], clip, walker.skeleton.names[walker.carrier])
        return solve_clip(run(self.roughed(problem)))

    def roughed(self, problem: Problem, smoothness: float = 2.5, loop: bool = False) -> Steps[Problem]:
        """A problem whose source is the rough walk: the body carried along, and the limbs alone bent to their pins."""
        source, skeleton = problem.source_pose, problem.skeleton
        uppers = {name: limb.upper for limb in self.walker.body.limbs for name in (limb.lower, limb.end, limb.toe)}
        goals = []
        for goal in (goal for goal in self.goals if goal.bone in uppers):
            bone, upper = skeleton.index(goal.bone), skeleton.index(uppers[goal.bone])
            length = next((n for n in range(1, len(skeleton)) if upper in skeleton.chain(bone, n, True)), 0)
            goals.append(replace(goal, chain_length=length))
        carried = with_world(skeleton, source, self.carriers)
        limbs = replace(problem, goals=goals, source=carried, comfort=None, collision=None)
        rough = (yield from clip_steps(limbs, smoothness=smoothness, loop=loop)).pose
        problem = replace(problem, collision=problem.collision and replace(problem.collision, original=carried))
        if problem.comfort is None:
            return replace(problem, source=rough)
        own = (problem.comfort.rotation == source.rotation).all(2, keepdims=True)
        comfort = replace(rough, rotation=np.where(own, rough.rotation, problem.comfort.rotation))
        return replace(problem, source=rough, comfort=comfort)

    def slide(self, world: Floats) -> float:
        """The largest distance of a planted spot from its place, for the world matrices (F, B, 4, 4)."""
        misses = [norm(spot.track(self.walker.skeleton, world) - places) for spot, places in self.planted.items()]
        return float(np.nan_to_num(misses).max())


def plan_walk(
    walker: Walker,
    clip: Pose,
    contacts: Sequence[Contact],
    travel: Travel | None = None,
    ground: Ground | None = None,
    *,
    placed: Sequence[Step] = (),
    period: int = 0,
    rows: range | None = None,
    ease: float = 0.2,
    world: Floats | None = None,
) -> Walk:
    """Plans a walk. `Walk.solve` then gives its motion.

    Args:
        walker: The figure.
        clip: The source.
        contacts: Found on the source, as by `find_contacts`.
        travel: The path and the stride.
        ground: Its floor is what to walk on: a `Terrain`, or the matrices of a plane, with one for each planned frame
            if it moves. Its velocity is that of the treadmill under a cycle in place.
        placed: Steps of an earlier plan that have been moved or turned. The feet land there, on the ground.
        period: For a cycle, after how many frames it repeats, as `close_loop` gives it.
        rows: For a cycle, the rows to plan, which may lie beyond its own. By default its own.
        ease: For how many seconds a contact's correction lasts before and after it.
        world: (F, B, 4, 4), the source's world matrices, if something other than `clip` has the last word on them.

    Raises:
        TetherError: No foot has a contact, the stride is out of range, or the clip or the path goes nowhere.
    """
    travel, ground = travel or Travel(), ground or Ground()
    source = _Source(walker, clip, world, contacts, travel, ground, period, rows, ease)
    world, terrain, frames, own, rate = source.world, source.terrain, source.frames, source.own, walker.frame_rate
    strides = np.pad(travel.strides(own.stop - own.start), (own.start, len(frames) - own.stop), "edge")
    route = source.course.route(strides, frames, own)
    offsets = foot_offsets(walker, world, route, source.base, terrain, frames)

    def laid(wider: Sequence[Plan | float]) -> list[Stepping]:
        steppings = [Stepping(foot, route, frames, offsets, banking(walker, route)) for foot in source.feet]
        for stepping, shifts in zip(steppings, wider, strict=True):
            stepping.prints.points[:] += shifts
            for step in (step for step in placed if step.bone == stepping.foot.footing.foot):
                stepping.place(step, rate)
        settle(steppings, terrain, source.base, ground.floor is not None)
        return steppings

    def carry(steppings: list[Stepping]) -> tuple[list[Carried], Floats]:
        carried = [Carried(each, *each.transforms(terrain, rate)) for each in steppings]
        return carried, carry_body(walker, world, route, carried, route.levels - source.base)

    steppings, lefts = laid([0.0] * len(source.feet)), 1j * np.exp(1j * route.target.headings)
    carried, body = carry(steppings)
    if sidestep(walker, world, body, carried, lefts):
        if any(each.wider.any() for each in steppings):
            steppings = laid([each.wider for each in steppings])
            carried, body = carry(steppings)
            sidestep(walker, world, body, carried, lefts)
        carried, body = carry(steppings)
    top = transformed(body, walker.heads(world, walker.body.head or walker.body.pelvis))
    unwalkable = find_unwalkable(walker, terrain, route, steppings, top, frames, own)

    stay = np.tile(np.eye(4), (len(frames), 1, 1))
    if np.any(ground.velocity) and not travel.path and np.ptp(route.levels) < _LEVEL * walker.height:
        stay[:, :3, 3] = spatial(route.source.points - route.target.points) + source.drift  # it remains in place
    along = route.source.onto(route.target)
    along[:, 2, 3] = smoothed(route.levels, rate / 4) - source.base
    moves = dict.fromkeys(walker.travelling_root(clip), along) | {walker.carrier: body}
    goals, planted = [], dict[Spot, Floats]()
    for stepping, foot_moves, _ in carried:
        foot, move = stepping.foot, stay @ foot_moves
        target = move @ np.asarray(foot.goal.target) if foot.goal.turns else transformed(move, foot.goal.target_points)
        goals.append(replace(foot.goal, target=target[own], influence=frames[own] >= source.skip))
        places = np.where(foot.footing.planted[..., None], transformed(move, foot.footing.points), np.nan)[own]
        planted |= dict(zip(foot.footing.spots, places.swapaxes(0, 1), strict=True))
    steps = [step for each in steppings for step in each.foot.steps(each.matrices(), own, each.placed)]
    carriers = {bone: (stay @ move @ world[:, bone])[own] for bone, move in moves.items()}
    return Walk(walker, goals, carriers, sorted(steps, key=lambda step: step.first), unwalkable, route.fitted, planted)


def frames_to_walk(
    walker: Walker,
    cycle: Pose,
    contacts: Sequence[Contact],
    travel: Travel,
    ground: Ground | None = None,
    *,
    period: int,
    world: Floats | None = None,
) -> int:
    """How many frames a cycle takes to reach the end of a path. A closed path takes whole cycles, and a last frame.

    The arguments are those of `plan_walk`. Of a stride for each frame, the last lasts as long as is needed.
    """
    if travel.path is None:
        raise GoalError("There is no path to walk. Give one.")
    source = _Source(walker, cycle, world, contacts, travel, ground or Ground(), period, range(period), 0.0)
    strides = np.atleast_1d(np.asarray(travel.stride, float)).clip(*STRIDES)
    needed = source.course.effort_to_end(strides.mean()) / (source.course.advances[source.own].mean() + TINY)
    covered = np.r_[0, strides.cumsum()]
    frames = np.interp(needed, covered, np.arange(len(covered))) + max(needed - covered[-1], 0) / strides[-1]
    return 1 + (period * max(round(frames / period), 1) if travel.path.cyclic else max(round(frames), 1))


def fits_ground(walker: Walker, world: Floats, ground: Ground) -> bool:
    """Whether a source (F, B, 4, 4) needs no plan for its ground: that is level under it, or it climbs with it."""
    if ground.surface is None:
        return True
    scale = float(world_scale(world[0, walker.carrier]))
    soles = [sole for leg in walker.legs for sole in feet.soles(walker.skeleton, leg, scale)]
    points = np.stack([sole.track(walker.skeleton, world) - (0, 0, sole.clearance) for sole in soles], 1)
    heights, normals = ground.surface.under(points)
    if not isinstance(ground.surface, Terrain) and np.abs(normals[..., :2]).max() < _LEVEL:
        return True
    lowest = np.array([heights.min(1), points[..., 2].min(1)]) / walker.height
    levels = np.quantile(lowest, 0.05, axis=1)
    over, own = np.abs(lowest - levels[:, None]).mean(1)  # how far it strays from the ground, and from level
    if getattr(ground.surface, "moves", False) or abs(levels[0]) > _ON_GROUND:
        return False
    if np.ptp(lowest[0]) < _ROLL:  # some sole is always on the ground, however few the frames
        return True
    return bool(np.ptp(points[..., 2] - heights) < _LEVEL * walker.height or own > over + _LEVEL)


class _Source:
    """A source as a plan needs it: off its treadmill, repeated if it is a cycle, and with its contacts locked.

    Attributes:
        world: (N, B, 4, 4).
        own: The rows of those N that were asked for.
        frames: (N,), counted from the first of them.
        drift: (N, 3), how far the treadmill has moved.
        skip: 1 if the first frame is a T-pose, else 0.
        base: The Z of the ground on which the source walks.
    """

    def __init__(
        self,
        walker: Walker,
        clip: Pose,
        world: Floats | None,
        contacts: Sequence[Contact],
        travel: Travel,
        ground: Ground,
        period: int,
        rows: range | None,
        ease: float,
    ) -> None:
        walker.skeleton.check(clip)
        world, velocity = walker.skeleton.world(clip) if world is None else world, np.asarray(ground.velocity, float)
        rows, lead = rows if period and rows else range(len(clip)), int(_LEAD * walker.frame_rate) if period else 0
        planned = np.arange(rows[0] - lead, rows[-1] + 1 + lead)
        self.own, self.frames = slice(lead, lead + len(rows)), planned - rows[0]
        self.skip, self.drift = int(not period and has_lone_first_pose(clip)), np.outer(planned, velocity)
        world = affine(None, -np.arange(len(world))[:, None] * velocity)[:, None] @ world
        world = self.world = repeated(walker, world, period, planned) if period else world[planned.clip(self.skip)]
        laps = range(planned[0] // period - 1, planned[-1] // period + 1) if period else [0]
        shifts = [lap * period - int(planned[0]) for lap in laps]
        contacts = [Contact(each.spot, each.first + shift, each.last + shift) for each in contacts for shift in shifts]
        footings = plant(walker.skeleton, world, contacts, ease=ease * walker.frame_rate) if len(world) > 2 else []
        self.feet = [Foot(walker, world, footing) for footing in footings]
        legs = [foot for foot in self.feet if foot.leg]
        if not legs:
            raise GoalError("No foot is planted for some frames, so there is no walk. Add contacts, or more frames.")
        self.base = float(np.quantile(np.concatenate([foot.levels[foot.real] for foot in legs]), 0.25))
        strides = np.concatenate([np.abs(np.diff(foot.prints.points[foot.real])) for foot in legs])
        step = float(np.median(strides)) / 2 if len(strides) else _USUAL_STEP * walker.height
        level = float(travel.path.points(0.0)[2]) if travel.path else self.base
        self.terrain = _terrain(ground, travel.path, level, walker.height)
        trunk = float(np.median(np.abs(plan_view(walker.trunk(world)))))
        self.course = Course(walker, trajectory_of(walker, world), travel, self.terrain, level, step, trunk)


def _terrain(ground: Ground, path: Path | None, level: float, height: float) -> Terrain:
    """The floor as a `Terrain`. With none, it is a ribbon under a path that climbs, or else a level plane."""
    surface = ground.surface
    if isinstance(surface, Terrain):
        return surface
    if surface is None and path and np.ptp((middle := path.points(np.linspace(0, 1, 1000)))[:, 2]) > _LEVEL * height:
        across = spatial(REACH * height * 1j * np.exp(1j * np.angle(np.gradient(plan_view(middle)))))
        strip = np.arange(2 * len(middle) - 2)[:, None] + np.arange(3)
        return Terrain([Mesh(np.stack([middle + across, middle - across], 1), strip)], REACH * height)
    if surface is not None and not isinstance(surface, Plane):
        raise GoalError("A walk cannot use this floor. Give a Terrain, or the matrices of a plane.")
    matrices = affine(None, np.array([[0, 0, level]])) if surface is None else surface.matrices
    normals = Plane(matrices).under(matrices[:, None, :3, 3])[1][:, 0]
    axes = rotations.rotation_part(np.dstack([matrices[:, :3, :2], normals]))
    corners = 1e5 * height * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    return Terrain([Mesh(corners, [[0, 1, 2], [0, 2, 3]], affine(axes, matrices[:, :3, 3]))], REACH * height)
