"""Make Physical: alternates the centroidal problem with IK of the legs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from ...anatomy import Shape, Stance
from ...anatomy.body import Body
from ...anatomy.surface import Sole, fit_surface
from ...arrays import Floats, Ints, affine, apply, norm, runs, transposed
from ...figure import rotations
from ...figure.pose import Pose
from ...figure.scales import world_scale
from ...figure.skeleton import Skeleton
from ...goals import Goal, PoseGoal, PositionGoal
from ...goals.balance import MassGoal
from ...motion.centroidal import Momenta
from ...motion.clip import clip_steps
from ...motion.contacts import Contact
from ...motion.ground import Ground
from ...motion.loops import LOOP_TURN, close_loop, laps
from ...optimize.term import Term
from ...solver.frames import solve_steps
from ...solver.problem import Problem
from ...solver.result import Result
from ...steps import Steps, blocking, stage
from ..dynamics.setting import Physics, PhysicsError, Setting
from .flights import Flight
from .path import CuttingPlanes, Knots, Reach, Regulariser, WrenchConstraints, cutting_planes, least_move
from .stances import Stances

_KNOTS_A_SECOND = 30
_FEWEST_FRAMES, _MOST_FRAMES = 6, 20_000
_ROUNDS, _FREE_ROUNDS = 6, 2  # in the first few, the lifted feet follow their take-offs and landings
_STEPS, _FREE_STEPS = 8, 2  # of each round. The first few are measured on legs that still change much
_SETTLED = 3e-3  # in heights and radians
_TRUSTED, _TRUST_SECONDS = 0.035, 0.1  # in heights: the move that is halved
_BODY_WEIGHT = 100.0  # against a foot in the air
_SMOOTH_SECONDS = 0.04


@dataclass(frozen=True, eq=False)
class PhysicalMotion:
    """The result of `make_physical`.

    Attributes:
        result: The new clip. Its goals are those of the problem that were kept, then the feet's pins and some
            inactive ones.
        flights: Each with its `take_off` and `landing` frames, whether it is `mistimed`, and its `natural` length.
        warnings: What was not achieved, in sentences for the user.
    """

    result: Result
    flights: tuple[Flight, ...]
    warnings: tuple[str, ...]


def make_physical_steps(
    problem: Problem,
    physics: Physics,
    body: Body,
    *,
    strength: float = 1.0,
    soles: Sequence[Sole] = (),
    ground: Ground | None = None,
    contacts: Sequence[Contact] = (),
    height: float | None = None,
    recorded: bool = False,
    loop: bool = False,
    join: tuple[bool, bool] = (False, False),
    origin: int = 0,
) -> Steps[PhysicalMotion]:
    """Centroidal motion correction: the least change of a body's path and spin that obeys the laws of motion.

    In flight the centre of mass is ballistic and the angular momentum constant. On the ground the feet push within
    friction and within their soles. Only the floating bone, the legs and the chains of the problem's goals change.

    Args:
        problem: The source clip, with a floating bone. Z is up. Goals on the legs, the floating bone and the centre
            of mass are replaced. Frames on which another pin bears weight keep their path.
        physics: Masses, gravity and friction.
        body: Names the legs.
        strength: From 0 to 1, how much of the correction is applied.
        soles: The feet's outlines. By default from the body's proportions.
        ground: By default it is inferred from the feet.
        contacts: Those of the feet. By default they are found.
        height: The standing figure's, in world units. By default it is estimated.
        recorded: Whether the source may be a real performance, whose masses and supports are known only roughly.
            Away from its plainly impossible flights, it then keeps its footwork and moves by a few centimetres at most.
        loop: Whether the motion repeats. A gap at the seam is closed only in the bones that change anyway.
        join: Whether the untouched source goes on before the first frame and after the last.
        origin: The number of the first frame, for warnings.

    Raises:
        PhysicsError: Nothing can support the figure, there are too few or too many frames, or an option is unusable.
    """
    _check(problem, physics, body, strength)
    if not soles or height is None:
        stance = Stance(Shape(problem.skeleton, problem.source_pose[:1]), body)
        soles = soles or fit_surface(stance).soles
        height = height or stance.height * float(world_scale(problem.source_pose.placement).max())
    own_part = replace(problem, goals=kept_goals(problem, body), comfort=None, collision=None, preferences=())
    setting, period, notes = Setting(own_part, physics), 0, list[str]()
    if loop:
        cycle = close_loop(problem.skeleton, setting.source, problem.floating)
        if _turns(setting):
            notes.append(
                "This loop turns, so its ends were not matched. Make three laps physical, and keep the middle."
            )
        else:
            period, setting = (
                cycle.period,
                Setting(replace(own_part, source=_closed(setting, cycle.pose, body)), physics),
            )
    stances = Stances(setting, body, soles, ground or Ground(), contacts, height, period, recorded)
    join = (False, False) if period else join
    for leg in stances.legs:
        leg.keep_source(np.hstack([join[0], stances.trusted & (not contacts), join[1]]))
    correction = _Correction(setting, stances, height, period, join)
    moves: Floats = np.zeros((problem.frames, 6))
    result = yield from stage(correction.posed(moves), 0, 0.1)
    for number in range(_ROUNDS if strength else 0):
        done, next_done = 1 - 0.9 * 0.7 ** np.array([number, number + 1])
        for leg in stances.legs if number == _FREE_ROUNDS else ():
            leg.settle()
        steps = _FREE_STEPS if number < _FREE_ROUNDS else _STEPS
        before, moves = moves, (yield from stage(correction.improved(result.world, steps), done, next_done))
        result = yield from stage(correction.posed(moves), next_done, next_done)
        if np.abs(moves - before).max() < _SETTLED:
            break
    if strength < 1:
        for leg in stances.legs:
            leg.weaken(strength)
        yield from stage(correction.posed(strength * moves), 0.9, 0.9)
    result = yield from stage(correction.pinned(), 0.9, 1)
    if toes := [goal for leg in stances.legs for goal in leg.toe_goals(result.world)]:
        bent = yield from stage(
            solve_steps(replace(setting.problem, goals=toes, source=result.pose), result.pose), 1, 1
        )
        result = replace(result, pose=bent.pose)
    # The goals that steer the body and the lifted feet are means, not promises. With the head, they say what to track.
    own, asked = result.problem.goals[len(setting.problem.goals) :], setting.problem.goals
    own = [goal if goal.pin else replace(goal, influence=0.0) for goal in own]
    head = PositionGoal(body.head or body.pelvis, (0, 0, 0), influence=0.0)
    result = replace(result, problem=replace(result.problem, goals=[*asked, *own, head], source=problem.source))
    return PhysicalMotion(result, tuple(stances.flights), (*notes, *_warnings(stances, origin)))


make_physical = blocking(make_physical_steps)


def kept_goals(problem: Problem, body: Body) -> list[Goal]:
    """The goals that `make_physical` still meets."""
    index, legs = problem.skeleton.index, _leg_bones(problem.skeleton, body)
    return [
        goal
        for goal in problem.goals
        if index(goal.bone) not in legs and goal.bone != problem.floating and not isinstance(goal, MassGoal)
    ]


def _leg_bones(skeleton: Skeleton, body: Body) -> set[int]:
    return skeleton.carried_by(skeleton.index(limb.upper) for limb in body.legs)


def _turns(setting: Setting) -> bool:
    """Whether the floating bone ends with another heading than it starts with."""
    first, last = rotations.rotation_part(
        setting.skeleton.world(setting.source[np.array([0, -1])])[:, setting.floating]
    )
    return bool(norm(rotations.matrix_to_vector(last @ first.T)) > LOOP_TURN)


def _closed(setting: Setting, cycle: Pose, body: Body) -> Pose:
    """The source, with the legs and the floating bone of the closed `cycle`."""
    source, bones = setting.source, {setting.floating, *_leg_bones(setting.skeleton, body)}
    taken = np.array([[bone in bones] for bone in range(len(setting.skeleton))])
    location, rotation = (
        np.where(taken, cycle.location, source.location),
        np.where(taken, cycle.rotation, source.rotation),
    )
    return replace(source, location=location, rotation=rotation)


class _Correction:
    """The two halves of a round.

    A move (F, 6) is a shift in heights, and a rotation vector about the source's centre of mass.
    """

    def __init__(self, setting: Setting, stances: Stances, height: float, period: int, join: tuple[bool, bool]) -> None:
        assert setting.floating is not None
        self._setting, self._stances, self._height, self._pose = setting, stances, height, setting.source
        self._period, self._join, self._root = period, join, setting.floating
        self._source = setting.skeleton.world(setting.source)
        self._pivot = setting.physics.masses.centre_of_mass(self._source)
        stride = min(max(round(stances.rate / _KNOTS_A_SECOND), 1), len(self._source) // _FEWEST_FRAMES)
        self._stride = next(each for each in range(stride, 0, -1) if period % each == 0)
        self._knots, self._cuts = Knots.of(len(self._source), self._stride, period), list[Floats]()

    def posed(self, moves: Floats) -> Steps[Result]:
        """The source with its body moved, and its legs solved on all frames at once from where they last were."""
        problem, turn = self._setting.problem, rotations.vector_to_matrix(moves[:, 3:])
        body = affine(turn, self._pivot + self._height * moves[:, :3] - apply(turn, self._pivot))
        root = PoseGoal(problem.floating or "", body @ self._source[:, self._root], weight=_BODY_WEIGHT, chain_length=1)
        feet = [leg.goal(problem, body, (body @ self._source[:, leg.hip])[:, :3, 3]) for leg in self._stances.legs]
        moved = yield from solve_steps(replace(problem, goals=[root], source=self._pose), self._pose)
        legs = replace(problem, goals=feet, source=moved.pose, floating=None)
        result = yield from solve_steps(legs, moved.pose)
        self._pose, self._goals = result.pose, [root, *feet]
        for ankle, shift, swing in (leg.miss(result.world) for leg in self._stances.legs):
            arms = (ankle - self._pivot) / self._height - moves[:, :3]
            if (planes := cutting_planes(moves, arms, np.hstack([shift / self._height, swing]))).any():
                self._cuts.append(planes)
        return (yield from self.pinned()) if problem.goals else result

    def pinned(self) -> Steps[Result]:
        """The last motion of `posed`, with the problem's goals met, and the body giving way to the planted feet."""
        (root, *feet), problem = self._goals, self._setting.problem
        goals = [*problem.goals, root]
        for leg, foot in zip(self._stances.legs, feet, strict=True):
            goals.append(replace(foot, pin=True, influence=leg.bearing * 1.0, name=f"{foot.bone} on the ground"))
            goals.append(replace(foot, influence=~leg.bearing * 1.0, name=f"{foot.bone} in the air"))
        smoothness = _SMOOTH_SECONDS * self._stances.rate
        problem = replace(problem, goals=goals, source=self._pose)
        return clip_steps(problem, smoothness=smoothness, loop=bool(self._period))

    def improved(self, world: Floats, steps: int) -> Steps[Floats]:
        """The moves that make the motion `world` (F, B, 4, 4) physical, to first order."""
        knots, start = self._knots, np.zeros((len(self._knots.places), 6))
        start[knots.places[knots.numbers]] = self._moves_of(world)[knots.frames]
        found = yield from least_move(self.terms(world, start.ravel()), start.ravel(), steps)
        moves, frames = found.reshape(-1, 6)[knots.places], np.arange(len(world))
        if self._period:
            times, closed = self._stride * np.arange(len(moves) + 1), np.vstack([moves, moves[:1]])
            return self._trusting(scipy.interpolate.CubicSpline(times, closed, bc_type="periodic")(frames))
        return self._trusting(scipy.interpolate.CubicSpline(knots.frames, moves, bc_type="natural")(frames))

    def _trusting(self, moves: Floats) -> Floats:
        """Fades out large moves of a trusted motion: they show an error in its supports or masses, not in it."""
        rows, width = laps(len(moves), self._period), _TRUST_SECONDS * self._stances.rate
        sizes = (norm(moves[:, :3]) + norm(moves[:, 3:]) / 2)[rows]
        doubt = (scipy.ndimage.maximum_filter1d(sizes, 2 * int(2 * width) + 1) / _TRUSTED) ** 4
        shares = scipy.ndimage.gaussian_filter1d(1 / (1 + doubt * self._stances.trusted[rows]), width)
        return moves * shares[self._period : self._period + len(moves), None]

    def terms(self, world: Floats, start: Floats) -> list[Term[Floats]]:
        """The centroidal problem about the motion `world`, whose unknowns are `start`."""
        setting, stances, knots, frames = self._setting, self._stances, self._knots, self._knots.frames
        sampled, step = world[frames], self._stride / setting.physics.frame_rate
        centres = setting.physics.masses.centre_of_mass(sampled)
        if self._period:
            sampled[[0, -1], :, :3, 3] += np.outer((-1, 1), stances.travel)[:, None]
        momenta = Momenta(sampled, setting.physics.masses, self._height, step, setting.gravity)
        follows = 1 - sum(np.outer(leg.hold[frames], leg.held) for leg in stances.legs)
        nearest = self._nearest_standing()[frames[1:-1]]
        kept, standing = stances.kept[frames], stances.standing[nearest]
        cone = stances.cone(momenta.centre[1:-1], nearest.tolist())
        terms: list[Term[Floats]] = [
            Regulariser(knots, kept, self._join, self._stride / stances.rate),
            WrenchConstraints(
                knots, momenta, start, np.asarray(follows), cone, standing & ~kept[1:-1], ~standing & ~kept[1:-1]
            ),
        ]
        for leg in stances.legs:
            hip, ankle = (np.array([world[frames, leg.hip, :3, 3], leg.ankle()[frames]]) - centres) / self._height
            bounds = np.column_stack([leg.longest, leg.shortest, leg.extension, leg.keyed])[frames] / self._height
            levers = leg.knee_levers(norm(world[:, leg.hip, :3, 3] - leg.ankle()))[frames]
            terms.append(Reach(knots, start, hip, ankle, bounds, levers, leg.bearing[frames]))
        return [*terms, CuttingPlanes(knots, np.stack(self._cuts, 1)[frames])] if self._cuts else terms

    def _nearest_standing(self) -> Ints:
        """For each frame (F,), the nearest one within a knot's reach on which a foot bears, or else itself."""
        gaps, (nearest,) = scipy.ndimage.distance_transform_edt(~self._stances.standing, return_indices=True)
        return np.where(gaps < self._stride, nearest, np.arange(len(gaps)))

    def _moves_of(self, world: Floats) -> Floats:
        """The moves that the body has really made, which are less than was asked where a leg could not follow."""
        now, source = world[:, self._root], self._source[:, self._root]
        turn = rotations.rotation_part(now) @ transposed(rotations.rotation_part(source))
        shift = now[:, :3, 3] - self._pivot - apply(turn, source[:, :3, 3] - self._pivot)
        return np.hstack([shift / self._height, rotations.matrix_to_vector(turn)])


def _check(problem: Problem, physics: Physics, body: Body, strength: float) -> None:
    if not _FEWEST_FRAMES <= problem.frames <= _MOST_FRAMES:
        raise PhysicsError(f"There are {problem.frames} frames. Give from {_FEWEST_FRAMES} to {_MOST_FRAMES}.")
    if not 0 <= strength <= 1:
        raise PhysicsError(f"The strength is {strength}. Give a number from 0 to 1.")
    if problem.floating is None or not body.pelvis:
        raise PhysicsError("The figure has no floating pelvis, so its path cannot change. Choose a floating bone.")
    gravity = np.asarray(physics.gravity, float)
    if not -gravity[2] > norm(gravity[:2]):
        raise PhysicsError("Gravity does not point down the Z axis. Turn it on, or point it down.")


def _warnings(stances: Stances, origin: int) -> Iterator[str]:
    for flight in stances.flights:
        if flight.mistimed:
            first, last = origin + flight.take_off, origin + flight.landing
            outcome = (
                "was left as it is" if flight.hopeless else f"now goes {'higher' if flight.error > 0 else 'lower'}"
            )
            yield (
                f"The flight from frame {first} to {last} takes {last - first} frames, but one of that height takes "
                f"{flight.natural}. It {outcome}. Land on frame {first + flight.natural}, or retime it."
            )
    for first, last in runs(stances.unseen):
        yield (
            f"On frames {origin + first} to {origin + last} something other than the feet seems to hold the body, "
            "so its path was left as it is. If it should stand there, move it over its feet."
        )
