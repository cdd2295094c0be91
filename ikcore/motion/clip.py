"""`solve_clip`: IK over a whole motion, window by window."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Flags, Floats, Ints, norm
from ..errors import SolverError
from ..figure.pose import Pose
from ..goals.base import Goal
from ..kernels import job
from ..optimize.term import Term
from ..options import TOLERANCE, Admm
from ..solver import sqp
from ..solver.batch import FrameBatch
from ..solver.choices import settled_steps
from ..solver.classic import method_named
from ..solver.fading import blend_steps, record_offsets
from ..solver.levenberg_marquardt import solve_lm
from ..solver.log import SolveLog
from ..solver.model import Model, batch_size
from ..solver.parts import independent_parts
from ..solver.preferences import has_preferences, relaxed
from ..solver.problem import Problem
from ..solver.proximal import approach
from ..solver.result import Result
from ..solver.stops import Stops
from ..solver.sweeps import on_floor
from ..steps import Steps, monotonic, run, stage
from .admm import minimise
from .changeover import with_smooth_changeovers
from .terms import Clip, PointSmoothness, SpeedLimits
from .tracking import track

MAX_SMOOTHNESS = 1000
_ANCHORS = 2  # frames that fix a pose and its velocity


def solve_clip(
    problem: Problem,
    *,
    smoothness: ArrayLike = 2.5,
    loop: bool = False,
    join: tuple[bool, bool] = (False, False),
    method: str = "sqp",
    tolerance: float = TOLERANCE,
    progress: Callable[[float], object] | None = None,
    smooth_points: Mapping[str, float] | None = None,
    max_speeds: Mapping[str, float] | None = None,
) -> Result:
    """The motion nearest to the source, by a smooth correction, that keeps the limits and pins and meets the goals.

    Where meeting a goal that is no pin would make the body pop, as at the edge of reach, the goal gives a little. The
    result reports that miss.

    Args:
        problem: The skeleton, goals and source, with the frames in order of time.
        smoothness: Over about how many frames a correction builds up and dies away; one number, or one for each frame.
            Raise it to make the body prepare earlier. At 0 each frame gets its best pose, going on from the last.
        loop: Whether the motion repeats. The last frame may be the first one again, or the one before it.
        join: Whether the untouched source goes on before the first frame and after the last.
        method: The solver's name. Any but the default goes frame by frame, with no smoothing, loop or join.
        tolerance: The miss at which the solver stops, as a share of the figure's size.
        progress: Called often, with the share that is done. It may raise to cancel.
        smooth_points: Bones whose heads are smoothed in the world too, each with a weight: 1 is mild, 100 is firm.
        max_speeds: For some bones, the most that each joint angle may change in a frame, in radians. It outranks every
            goal, and holds for the bones that the solve moves.

    Raises:
        TetherError: An argument is unusable, or the problem is too large.
    """
    options = {"smooth_points": smooth_points, "max_speeds": max_speeds}
    steps = clip_steps(
        problem, smoothness=smoothness, loop=loop, join=join, method=method, tolerance=tolerance, **options
    )
    return run(steps, progress)


def clip_steps(
    problem: Problem,
    *,
    smoothness: ArrayLike = 2.5,
    loop: bool = False,
    join: tuple[bool, bool] = (False, False),
    method: str = "sqp",
    tolerance: float = TOLERANCE,
    smooth_points: Mapping[str, float] | None = None,
    max_speeds: Mapping[str, float] | None = None,
) -> Steps[Result]:
    """`solve_clip` as a generator."""
    method_named(method)
    settings = _Settings(
        _per_frame(smoothness, problem.frames),
        loop and problem.frames > 2,
        (False, False) if loop else (bool(join[0]), bool(join[1])),
        method,
        tolerance,
        smooth_points or {},
        max_speeds or {},
    )
    notes: tuple[str, ...] = ()
    for name, value in (*settings.smooth_points.items(), *settings.max_speeds.items()):
        problem.skeleton.index(name)
        if not 0 < value < np.inf:
            raise SolverError(f'Bone "{name}" has a smoothing weight or a speed limit of {value}. Give more than 0.')
    if method != "sqp" and (settings.smoothness.any() or loop or any(join) or smooth_points or max_speeds):
        notes = (f'The solver "{method}" goes frame by frame: it cannot smooth, loop or join. Choose "sqp" for that.',)
        settings = _Settings(0 * settings.smoothness, False, (False, False), method, tolerance, {}, {})
    yield 0.0
    trial = partial(clip_steps, smoothness=0, method=method, tolerance=tolerance)
    with job(problem.frames):
        problem = yield from stage(settled_steps(problem, trial, along_path=True), 0, 0)
        blended = with_smooth_changeovers(problem) if settings.smoothness.any() else problem
        parts = independent_parts(blended, [goal for goal in blended.goals if goal.presence.any()])
        solver = _ClipSolver(blended, settings)
        for number, goals in enumerate(parts):
            yield from stage(monotonic(solver.solve(goals)), number / len(parts), (number + 1) / len(parts))
    yield 1.0
    asked = dict(zip(blended.goals, problem.goals, strict=True))
    offsets = {asked.get(goal, goal): offset for goal, offset in solver.offsets.items()}
    return Result(problem, solver.pose, notes, offsets, solver.log)


@dataclass(frozen=True)
class _Settings:
    smoothness: Floats
    loop: bool
    join: tuple[bool, bool]
    method: str
    tolerance: float
    smooth_points: Mapping[str, float]
    max_speeds: Mapping[str, float]


def _per_frame(smoothness: ArrayLike, frames: int) -> Floats:
    values = np.asarray(smoothness, float)
    if values.shape not in ((), (frames,)):
        raise SolverError(
            f"The smoothness has shape {values.shape}. Give one number, or one for each of {frames} frames."
        )
    if (wrong := values[~((values >= 0) & (values <= MAX_SMOOTHNESS))]).size:
        raise SolverError(f"The smoothness is {wrong[0]:g}. Give from 0 to {MAX_SMOOTHNESS} frames.")
    return np.broadcast_to(values, frames)


class _ClipSolver:
    """Builds the result window by window, so that time and memory grow only in proportion to the frames.

    Each window looks ahead, and goes on from the last frames that the one before it kept.
    """

    def __init__(self, problem: Problem, settings: _Settings) -> None:
        self._problem, self._settings = problem, settings
        self._coupled = bool(settings.smoothness.any() or settings.max_speeds)
        self.pose: Pose = problem.source_pose.spread(problem.frames)
        self.offsets: dict[Goal, Floats] = {}
        self.log = SolveLog()

    def solve(self, goals: list[Goal]) -> Steps[None]:
        """Solves one independent part."""
        settings, count = self._settings, self._problem.frames
        ahead = int(np.ceil(Admm.LOOK_AHEAD * settings.smoothness.max())) + Admm.LOOK_AHEAD
        length = max(batch_size(self._problem, goals, Admm.WINDOW), 2 * ahead)
        if settings.loop and count <= 2 * (length + ahead):
            yield from self._solve_loop(goals)
            return
        first, seen = 0, None
        while first < count:
            last = count if first + length + 2 * ahead >= count else first + length
            steps = self._solve_window(goals, np.arange(max(first - _ANCHORS, 0), min(last + ahead, count)), last, seen)
            first, seen = last, (yield from stage(steps, first / count, last / count))
        if settings.loop:
            yield from stage(self._close_seam(goals, ahead + _ANCHORS + 1), 1, 1)

    def _solve_window(self, goals: list[Goal], frames: Ints, last: int, seen: Floats | None) -> Steps[Floats]:
        """Solves some frames and keeps those before `last`.

        `seen` is what the window before returned: the parameters of its last frames, and of its look-ahead.
        """
        batch = yield from stage(self._batch(goals, frames), 0, 0.1)
        if seen is None:
            parameters, met = yield from stage(self._track(batch), 0.1, 0.4)
        else:
            parameters, met = yield from stage(self._track(batch[len(seen) :], seen[-1:]), 0.1, 0.4)
            known = batch[: len(seen)]
            parameters, met = np.concatenate([seen, parameters]), np.append(known.is_met(known.violation(seen)), met)
        # A join is anchored to frames outside the clip, which have no goal and no correction.
        at_ends = seen is None, last == self._problem.frames
        before, after = (
            _ANCHORS * (join and at_end) for join, at_end in zip(self._settings.join, at_ends, strict=True)
        )
        inside = np.pad(np.ones(len(batch), bool), (before, after))
        padded = batch[np.pad(np.arange(len(batch)), (before, after), "edge")].only(inside[:, None])
        free = inside & (np.arange(len(inside)) >= _ANCHORS * (seen is not None))
        guess = np.pad(parameters, ((before, after), (0, 0))), np.pad(met, (before, after), constant_values=True)
        parameters = (yield from stage(self._optimised(padded, *guess, free), 0.4, 1))[inside]
        kept = last - frames[0]
        self._keep(batch[:kept], parameters[:kept])
        return parameters[kept - _ANCHORS :]

    def _solve_loop(self, goals: list[Goal]) -> Steps[None]:
        batch = yield from stage(self._batch(goals, np.arange(self._problem.frames)), 0, 0.1)
        lap = batch[: len(batch) - _repeats_first_frame(batch[np.array([0, 1, -2, -1])])]
        parameters, _ = yield from stage(self._track(lap), 0.1, 0.25)
        parameters, met = yield from stage(self._track(lap, parameters[-1:]), 0.25, 0.4)  # so that its ends are near
        parameters = yield from stage(self._optimised(lap, parameters, met, np.ones(len(lap), bool), True), 0.4, 1)
        self._keep(lap, parameters)
        if len(lap) < len(batch):
            self._keep_repeat(batch[-1:], parameters[:1])

    def _close_seam(self, goals: list[Goal], reach: int) -> Steps[None]:
        """Optimises a long loop once more, in a window across its seam."""
        batch = yield from self._batch(goals, np.arange(-reach, reach) % self._problem.frames)
        repeats = _repeats_first_frame(batch[reach + np.array([0, 1, -2, -1])])
        window = batch[np.delete(np.arange(len(batch)), [reach - 1] * repeats)]
        start = window.legal(window.model.coordinates.of_pose(self.pose[window.model.frames])[window.frames])
        free = np.pad(np.ones(len(window) - 2 * _ANCHORS, bool), _ANCHORS)
        parameters = yield from self._optimised(window, start, window.is_met(window.violation(start)), free)
        self._keep(window, parameters)
        if repeats:
            self._keep_repeat(batch[reach - 1 : reach], parameters[reach - 1 : reach])

    def _batch(self, goals: list[Goal], frames: Ints) -> Steps[FrameBatch]:
        model = Model(self._problem, goals, frames, self._settings.smooth_points, self._settings.max_speeds)
        model.log = self.log
        batch = _within_chains(FrameBatch.of(model, self._settings.tolerance))
        return Stops().applied((yield from blend_steps(batch, self._without_history)), along_path=True)

    def _without_history(self, batch: FrameBatch) -> Steps[Floats]:
        """Parameters that no longer depend on the frames before. A fade starts from such a pose."""
        parameters, _ = yield from self._track(batch)
        return self._relaxed(batch, parameters)

    def _relaxed(self, batch: FrameBatch, parameters: Floats) -> Floats:
        return relaxed(batch, parameters, 10) if self._settings.method == "sqp" else parameters

    def _track(self, batch: FrameBatch, before: Floats | None = None) -> Steps[tuple[Floats, Flags]]:
        parameters = np.zeros(batch.low.shape)
        if not parameters.size:
            return parameters, np.ones(len(batch), bool)
        if self._settings.method == "sqp":
            return (yield from track(batch, before))
        for row in range(len(batch)):
            frame = batch[row : row + 1]
            start = frame.legal(parameters[:1] if before is None else before)
            before = parameters[row : row + 1] = method_named(self._settings.method)(frame, start, before is None)
            yield row / len(batch)
        return parameters, np.ones(len(batch), bool)

    def _optimised(
        self, batch: FrameBatch, parameters: Floats, met: Flags, free: Flags, loop: bool = False
    ) -> Steps[Floats]:
        """The final parameters, from the first guess."""
        settings, model = self._settings, batch.model
        if not self._coupled or free.sum() == len(free) == 1:
            for rows in np.array_split(missed := np.flatnonzero(~met & free), len(missed) // Admm.LOOK_AHEAD + 1):
                yield 0.0
                parameters[rows] = sqp.solve(batch[rows], parameters[rows], cold=False) if len(rows) else 0
            return (
                self._relaxed(batch, parameters)
                if batch.offset.any() or self._problem.comfort or has_preferences(batch)
                else parameters
            )
        if not parameters.size or not (
            parameters.any() or batch.preferred.any() or settings.max_speeds or not met.all()
        ):
            return parameters
        if (self._problem.comfort or has_preferences(batch)) and (free & met).any():
            parameters[free & met] = self._relaxed(batch[free & met], parameters[free & met])
        clip = Clip(
            batch,
            parameters,
            np.append(np.ones(len(batch) - 1, bool), loop),
            settings.smoothness[model.frames[batch.frames]],
        )
        terms: list[Term[Clip]] = []
        if settings.smooth_points:
            terms.append(PointSmoothness(model, np.array(list(settings.smooth_points.values()), float)))
        if not settings.max_speeds:
            return (yield from minimise(clip, met, free, terms))
        limits = SpeedLimits(model, settings.max_speeds)
        parameters = yield from minimise(clip, met, free, [*terms, limits])
        for row in [*np.flatnonzero(free)[free[0] and not loop :]] * (1 + loop):
            low, high = limits.bounds(batch[row : row + 1], batch.frames[[row - 1]], parameters[[row - 1]])
            if ((parameters[row] < low) | (parameters[row] > high)).any():
                frame = replace(batch[row : row + 1], low=low, high=high)
                parameters[row] = approach(frame, frame.legal(parameters[row : row + 1]), 0.0)
                yield 1.0
        return parameters

    def _keep(self, batch: FrameBatch, parameters: Floats) -> None:
        batch.model.write(self.pose, on_floor(batch, parameters), batch.frames)
        record_offsets(self.offsets, batch)

    def _keep_repeat(self, frame: FrameBatch, first: Floats) -> None:
        """Keeps a loop's last frame, which asks for nearly the same as its first, given the first's parameters."""
        parameters, met = solve_lm(frame, frame.legal(first))
        self._keep(frame, parameters if met[0] else approach(frame, frame.legal(first), 0.0))


def _within_chains(batch: FrameBatch) -> FrameBatch:
    """Locks, frame by frame, the bones that would serve an active goal without being in an active goal's chain."""
    model, coordinates = batch.model, batch.model.coordinates
    present = model.presence() > 0
    if present.all():
        return batch
    moved_by = (coordinates.map != 0).reshape(len(coordinates.bones), 6, len(coordinates)).any(1)
    in_chain = np.array([np.isin(coordinates.bones, list(chain)) for chain in model.chains])
    moves = np.array([np.isin(coordinates.bones, list(model.problem.movers(goal))) for goal in model.goals])
    moves[[goal in model.problem.preferences for goal in model.goals]] = False
    still = (present @ moves @ moved_by) & ~(present @ in_chain @ moved_by)
    return replace(batch, low=np.where(still, 0, batch.low), high=np.where(still, 0, batch.high))


def _repeats_first_frame(ends: FrameBatch) -> bool:
    """Whether a loop's last frame asks for the same as its first, given its first two and last two frames."""
    first, second, last_but_one, last = ends.violation(np.zeros(ends.low.shape))
    return bool(norm(last - first) <= 0.25 * (norm(second - first) + norm(last - last_but_one)) + ends.tolerance)
