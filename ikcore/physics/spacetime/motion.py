"""Optimise Motion: whole trajectories under the laws of motion (chapters 2 and 5 of Liu's thesis)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...errors import suggestions
from ...figure.coordinates import Coordinates
from ...figure.pose import Pose
from ...solver.choices import settled
from ...solver.frames import solve, solve_steps
from ...solver.problem import Problem
from ...solver.result import Result
from ...steps import Steps, blocking, stage
from ..dynamics.bearing import check_support
from ..dynamics.demands import Demand
from ..dynamics.figures import Figures
from ..dynamics.outcome import Outcome, demand_misses
from ..dynamics.rigid_body_tree import RigidBodyTree
from ..dynamics.setting import Physics, PhysicsError, Setting
from . import methods
from .collocation import KNOTS_A_SECOND, Iterate, Window
from .expressions import Expression, compiled
from .terms import HeldPoses
from .wavelets import Wavelets, with_levels
from .window import Spacetime

_MOST_KNOTS = 3_000
_MOST_BAND = 2_000_000  # knots times the square of the free axes, to which Gauss-Newton's memory is proportional
_MOST_DENSE = 6_000  # unknowns, for BFGS's full matrix
_HELD = np.radians(1)
_NEGLIGIBLE_FORCE = 0.02  # body weights


@dataclass(frozen=True, eq=False)
class OptimizedMotion(Outcome):
    """The result of `optimize_motion`.

    Attributes:
        before, after: The `Figures` of the source and of the result.
        demands: A `DemandMiss` for each demand, in order.
        warnings: What was not achieved, in sentences for the user.
        result: The whole clip, with each goal's miss.
    """

    result: Result


def optimize_motion_steps(
    problem: Problem,
    physics: Physics,
    demands: Sequence[Demand] = (),
    expressions: Sequence[Expression] = (),
    *,
    effort: float | None = 0.5,
    window: tuple[int, int] | None = None,
    hold_ends: bool = True,
    hold_poses: Sequence[float] = (),
    bones: Iterable[str] | None = None,
    functions: int | None = None,
    method: str = methods.GAUSS_NEWTON,
    locked_levels: int = 0,
    iterations: int = 30,
    progress: Callable[[float], bool | None] | None = None,
) -> Steps[OptimizedMotion]:
    """Spacetime optimisation: reshapes a clip to obey the equations of motion, its goals and its limits.

    Args:
        problem: The source clip and its goals. Its pins are the contacts, and its floating bone is unactuated.
        physics: Masses, gravity, friction and torque limits.
        demands: Velocities, throws and catches.
        expressions: Typed objectives and constraints.
        effort: From 0, stay close to the source, to 1, least effort. None leaves only the typed objectives.
        window: The first and last frame to change. By default all.
        hold_ends: Keep the pose and the velocity at both ends of the window, so that it joins its neighbours.
        hold_poses: Frames on which the joints keep their pose. The floating bone may still move there.
        bones: The bones that may move besides those that goals, demands and expressions need. By default all but
            the very light.
        functions: B-splines for each channel. By default about one for a frame, and at most 30 a second.
        method: One of `METHODS`.
        locked_levels: How many of the coarsest wavelet levels keep the source's broad motion.
        iterations: The most steps at each penalty weight; BFGS takes ten times as many.
        progress: Called with the share done. It may raise to cancel, or return True to stop and keep what there is.

    Returns:
        The new clip, with the effort before and after and each demand's miss.

    Raises:
        PhysicsError: The window, a demand or an option is unusable, the problem is too large, or nothing bears the
            figure's weight.
        ExpressionError: An expression is unusable.
    """
    first, last = window or (0, problem.frames - 1)
    _check(problem, first, last, effort, method, demands)
    if outside := [frame for frame in hold_poses if not first <= frame <= last]:
        raise PhysicsError(f"The held pose on frame {outside[0]} lies outside the frames that are optimised.")
    require_motion_fits(problem, physics, last - first, bones := None if bones is None else list(bones), functions)
    whole = Setting(problem, physics)
    unborne = check_support(whole, first, last)
    spans = _spans(last - first, physics.frame_rate, functions, method != methods.GAUSS_NEWTON or locked_levels > 0)
    if locked_levels and not 0 < locked_levels <= (finest := Wavelets(spans).level.max()):
        raise PhysicsError(f"These frames have {finest + 1} levels of detail. Lock at most {finest}.")
    named = {name for expression in expressions for name in compiled(expression, whole, first, last).bones}
    named |= {demand.bone for demand in demands if demand.bone}
    tree = RigidBodyTree(whole, [*named, *(bones or ())], whole.source)
    setting = tree.setting
    terms = [compiled(expression, setting, first, last) for expression in expressions]
    moving = _moving(setting, bones, named)
    _check_size(setting, moving, spans, method)
    yield 0.0
    initial = yield from stage(solve_steps(settled(setting.problem, solve, along_path=True)), 0, 0)
    setting = Setting(initial.problem, setting.physics)
    extra_frames = [frame for term in terms for frame in term.extra_frames]
    angle_bones = {bone for term in terms for bone in term.angle_bones}
    interval = Window(first, last, spans, hold_ends)
    spacetime = Spacetime(
        setting, initial, interval, moving, effort, demands, terms, extra_frames, angle_bones, hold_poses
    )
    for term in terms:
        term.check(spacetime)

    yield 0.0
    unknowns = yield from methods.optimum(spacetime, method, locked_levels, iterations, progress)
    pose = tree.restored(spacetime.pose(unknowns), moving)
    result = yield from stage(_exact(problem, pose, tree.bones[moving].tolist(), first, last), 1, 1)
    movement = spacetime.movement(unknowns)
    before = Figures.of(spacetime.source_movement(), spacetime.seconds, spacetime.supports, setting)
    after = Figures.of(movement.loaded(None, False), spacetime.seconds, spacetime.supports, setting)
    # Only the optimised forces keep within friction, and only they are exact in flight.
    after = replace(after, free_force=after.free_force if setting.floating is None else spacetime.free_force(movement))
    missed, notes = demand_misses(demands, movement, spacetime.frames, setting)
    notes += (
        unborne
        + _notes(spacetime, unknowns, hold_poses)
        + [note for term in terms for note in term.notes(spacetime, movement)]
    )
    return OptimizedMotion(before, after, missed, tuple(notes), result)


optimize_motion = blocking(optimize_motion_steps)


def require_motion_fits(
    problem: Problem, physics: Physics, steps: int, bones: Iterable[str] | None = None, functions: int | None = None
) -> None:
    """Raises a `PhysicsError` if so many steps from frame to frame are too many for the problem's skeleton."""
    setting = Setting(replace(problem, goals=[], source=None, comfort=None, collision=None, preferences=()), physics)
    least = np.flatnonzero(setting.heavy()).tolist() if bones is None else list(map(setting.skeleton.index, bones))
    least = [bone for bone in least if not setting.skeleton.bones[bone].constraints]
    _check_size(setting, least, _spans(steps, physics.frame_rate, functions, False), methods.GAUSS_NEWTON)


def _check(
    problem: Problem, first: int, last: int, effort: float | None, method: str, demands: Sequence[Demand]
) -> None:
    if not 0 <= first <= last - 3 or last >= problem.frames:
        raise PhysicsError(f"Frames {first} to {last} of {problem.frames} cannot be optimised. Give four or more.")
    if effort is not None and not 0 <= effort <= 1:
        raise PhysicsError(f"The effort is {effort}. Give a number from 0 to 1.")
    if method not in methods.METHODS:
        raise PhysicsError(f'There is no method "{method}". {suggestions(method, methods.METHODS)}')
    for demand in demands:
        if not first <= demand.frame <= last:
            raise PhysicsError(f'"{demand.label}" lies outside the frames that are optimised. Widen them.')


def _check_size(setting: Setting, moving: list[int], spans: int, method: str) -> None:
    joints = [setting.problem.joint(bone) for bone in moving]
    axes = sum(axis is not None for joint in joints for axis in joint.turn + joint.slide)
    size, most = (spans * axes**2, _MOST_BAND) if method == methods.GAUSS_NEWTON else (spans * axes, _MOST_DENSE)
    if size > most or spans > _MOST_KNOTS:
        raise PhysicsError(f"{spans} spline knots of {axes} free axes are too many. Optimise fewer frames or bones.")


def _spans(steps: int, frame_rate: float, functions: int | None, levelled: bool) -> int:
    if functions is not None and not 6 <= functions <= 10 * steps + 100:
        raise PhysicsError(f"{functions} functions do not suit {steps + 1} frames. Give from 6 to {10 * steps + 100}.")
    spans = functions - 3 if functions else max(-(-steps // max(round(frame_rate / KNOTS_A_SECOND), 1)), 3)
    return with_levels(spans) if levelled else spans


def _moving(setting: Setting, bones: Iterable[str] | None, needed: set[str]) -> list[int]:
    problem = setting.problem
    chosen = set(np.flatnonzero(setting.heavy()).tolist() if bones is None else map(setting.skeleton.index, bones))
    chosen |= setting.lineages(needed) if bones is None else set(map(setting.skeleton.index, needed))
    chosen.update(*map(problem.chain, problem.goals), [] if setting.floating is None else [setting.floating])
    joints = {bone: problem.joint(bone) for bone in sorted(problem.with_coupled(chosen))}
    moving = [bone for bone, joint in joints.items() if any(a and a.low < a.high for a in joint.turn + joint.slide)]
    if not moving:
        raise PhysicsError("No bone is free to move. Choose some bones, or unlock their joints.")
    return moving


def _exact(problem: Problem, pose: Pose, moving: list[int], first: int, last: int) -> Steps[Result]:
    """A final IK solve that makes limits and pins exact on every frame, which penalties at knots do not."""
    frames, source = np.arange(len(pose)), problem.source_pose.spread(len(pose))
    inside = (first <= frames) & (frames <= last)
    coordinates = Coordinates(problem.skeleton, pose, {bone: problem.joint(bone) for bone in moving})
    legal = pose[frames]
    no_change = np.zeros((len(pose), len(coordinates)))
    legal.location[:, moving], legal.rotation[:, moving] = coordinates.channels(no_change, frames)
    # A goal at partial influence is left where the optimiser put it.
    goals = [replace(goal, influence=(goal.presence == 1) * inside * 1.0) for goal in problem.goals]
    pins = [goal for goal in goals if goal.pin]
    exact = (yield from solve_steps(replace(problem, goals=pins, source=legal, comfort=None))).pose
    source.location[inside], source.rotation[inside] = exact.location[inside], exact.rotation[inside]
    return Result(replace(problem, goals=goals), source)


def _notes(spacetime: Spacetime, unknowns: Floats, held: Sequence[float]) -> list[str]:
    setting, body, movement = spacetime.setting, spacetime.body, spacetime.movement(unknowns)
    torques, notes = movement.torques().value, []
    if (free := spacetime.free_force(movement)) > _NEGLIGIBLE_FORCE:
        remedy = "Widen the frames or move the pins" if len(spacetime.supports) else "Pin the feet where they stand"
        notes.append(f"The figure still needs an unexplained external force of {free:.0%} of its weight. {remedy}.")
    for rows in HeldPoses(spacetime, held).rows(Iterate(spacetime, movement, spacetime.spline.spans**0.5), False):
        misses = np.abs(rows.values).reshape(len(spacetime.frames), -1).max(1)
        if misses.max() > _HELD:
            frame = spacetime.frames[misses.argmax()] + setting.physics.first_frame
            remedy = "Keep it within its limits, or hold fewer"
            notes.append(f"The pose on frame {frame:g} is held only to {np.degrees(misses.max()):.0f}°. {remedy}.")
    excess = (np.abs(torques[spacetime.at_knots]) - 1.01 * spacetime.torque_limits()).max(0) * setting.per_torque(body)
    weak = [setting.skeleton.names[bone] for bone in np.unique(body.drives[excess > 1e-4, 0])]
    return notes + [f'Bone "{name}" exceeds its torque limit. Raise it or allow more time.' for name in weak]
