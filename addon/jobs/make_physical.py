"""Make Physical: gives a keyed motion weight, in a copy of the rig's action."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..core import Floats, ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.animation.actions import Curves
from ..scene.animation.key_poses import retime
from ..scene.problem.adapters import adapter_for
from ..scene.problem.character import read_body
from ..scene.problem.contacts import spot_of
from ..scene.problem.surface import read_surface
from ..scene.rig.sampling import Frames
from .bake import default_range
from .few_keys import KeyFitter
from .kept_walk import building_on_walk
from .misses import goal_reports, store_misses
from .physics import checked_range
from .physics_report import PhysicsReport
from .physics_work import Work, working
from .report import GoalReport
from .set_up import set_up
from .timing import free_fall_warnings, imported_rate

_SOLVES = 6  # about how often each frame is solved
_KEY_ERROR, _NEAR_ANGLE = 0.002, np.radians(3)  # of the height, and what that allows a foot to turn
_BAKED = 0.01  # of the figure's size: a source that is this near a goal has it baked in
_PLACING = ikcore.PositionGoal, ikcore.PoseGoal
_EASED = 0.12  # of a flight
_DENSE = 0.8  # keys a frame: a source with more, such as a capture, gets one on every frame
_THINNED, _STILL = 0.5, 1e-3  # keys a frame, and the range of a curve that does not move


def make_physical(
    context: Context, rig: Rig, frame_start: int | None = None, frame_end: int | None = None
) -> Job[PhysicsReport]:
    """The job that makes a rig's motion physical over the given range, else the stored one, else Bake's.

    It sets a new rig up first.

    Raises:
        TetherError: The rig or the range is unusable, or nothing supports the figure. The motion is left as it was.
    """
    first, last = checked_range(
        rig, frame_start, frame_end, default_range(context.scene, rig, played=True), context.scene
    )
    return _make_physical(context, rig, first, last)


def _make_physical(context: Context, rig: Rig, first: int, last: int) -> Job[PhysicsReport]:
    character = rig.tether.character
    if not character.is_set_up:
        yield from stage(set_up(context, rig), 0.0, 0.0)
    if not character.legs:
        raise SceneError(f'"{rig.name}" has no legs that Tether can find. Name them under Character, or optimise it.')
    if not character.capture_rate and (rate := imported_rate(context, rig)):
        character.capture_rate = rate
    with (
        building_on_walk(rig),
        working(context.scene, context.view_layer, rig, "physical") as work,
        ikcore.kernels.job(_SOLVES * (last - first)),
    ):
        work.transaction.working_action.require_room(first, last)
        return (yield from _Physical(rig, work).run(np.arange(first, last + 1)))


class _Physical:
    """One run, within a transaction."""

    def __init__(self, rig: Rig, work: Work) -> None:
        self._rig, self._work, self._transaction = rig, work, work.transaction
        self._settings, self._notes = rig.tether.physics, list[str]()
        self._is_sparse = not _is_dense(self._transaction.working_action.curves)

    def run(self, frames: Frames) -> Job[PhysicsReport]:
        work, tolerance = self._work, 0.0
        fit = yield from work.read(frames, (frames[0], frames[-1]))
        if not self._rig.tether.loop and ikcore.motion.has_lone_first_pose(work.source):
            frames = frames[1:]
            fit = yield from work.read(frames, (frames[0], frames[-1]))
        if not self._is_sparse:
            self._notes += self._rate_warnings(fit.problem)
        contacts = self._stored_contacts(int(frames[0]))
        found = yield from stage(self._solve(fit.problem, frames, contacts), 0.05, 0.6)
        mistimed = [flight for flight in found.flights if flight.mistimed and flight.landing < len(frames)]
        if self._settings.retime_flights and mistimed:
            frames, contacts = self._retimed(frames, contacts, mistimed)
            fit = yield from stage(work.read(frames, (frames[0], frames[-1])), 0.6, 0.6)
            found = yield from stage(self._solve(fit.problem, frames, contacts), 0.6, 0.7)
        result = yield from stage(work.settle(fit, found.result), 0.7, 0.8)
        if self._is_sparse:
            loose, is_fk = _KEY_ERROR * self._rig.tether.character.scene_height(), not work.reader.rigging.watched
            fitter = KeyFitter(self._transaction, frames, work.tables, result, is_fk, loose)
            world = yield from stage(fitter.rekey(partial(work.key, result)), 0.8, 0.97)
            result, tolerance = result.measured_on(world), 2 * max(self._rig.tether.key_tolerance, loose)
        goals = goal_reports([], result, frames, work.reader.skeleton.size)
        goals = [report for report, goal in zip(goals, result.problem.goals, strict=True) if goal.presence.any()]
        goals = [replace(each, met=each.met or _is_near(each, tolerance)) for each in goals]
        store_misses(self._rig)
        report = PhysicsReport(int(frames[0]), int(frames[-1]), goals, [*self._notes, *found.warnings])
        return (yield from work.conclude(report, self._rig.tether.loop))

    def _rate_warnings(self, problem: ikcore.Problem) -> list[str]:
        """A capture that was imported at the wrong rate looks like a motion whose timing is impossible."""
        character, skeleton = self._rig.tether.character, problem.skeleton
        joints = skeleton.world(problem.source_pose)[..., :3, 3][
            :, ikcore.check.judged_bones(skeleton, read_body(self._rig))
        ]
        rate = self._work.physics.frame_rate
        return free_fall_warnings(joints, character.scene_height(), character.metres_per_unit(), rate)

    def _stored_contacts(self, origin: int) -> list[ikcore.motion.Contact]:
        """The feet's contacts in the rig's list, which take the place of those that would be found."""
        settings, skeleton = self._rig.tether, self._work.reader.skeleton
        feet = {bone for leg in settings.character.legs for bone in (leg.lower, leg.end, leg.toe)}
        return [
            ikcore.motion.Contact(
                spot_of(self._rig, skeleton, each.bone, each.head_tail, "A contact"),
                each.frame_start - origin,
                each.frame_end - origin,
            )
            for each in settings.contacts
            if settings.ground.use_contacts and each.enabled and each.bone in feet
            if each.frame_end >= origin and each.frame_start < origin + len(self._work.source)
        ]

    def _retimed(
        self, frames: Frames, contacts: list[ikcore.motion.Contact], flights: list[ikcore.physics.Flight]
    ) -> tuple[Frames, list[ikcore.motion.Contact]]:
        """Moves the keys so that each flight has its natural length, and returns the new frames and contacts."""
        keys = _key_frames(self._transaction.working_action.curves) - frames[0]
        old = np.array([_on_keys(flight, keys) for flight in flights])
        old[1:, 0] = np.maximum(old[1:, 0], old[:-1, 1] + 1)
        gained = np.cumsum([0, *([flight.natural for flight in flights] - np.diff(old)[:, 0])])
        new = old + np.column_stack([gained[:-1], gained[1:]])
        retime(self._transaction, frames[0] + old.ravel(), frames[0] + new.ravel())
        for (take_off, landing), (_, was) in zip(frames[0] + new, frames[0] + old, strict=True):
            self._notes.append(f"The flight from frame {take_off} now lands on frame {landing}, not {was}.")

        def moved(row: int) -> int:
            return row + round(float(np.interp(row, old.ravel(), (new - old).ravel())))

        contacts = [replace(each, first=moved(each.first), last=moved(each.last)) for each in contacts]
        return np.arange(frames[0], frames[-1] + max(gained[-1], 0) + 1), contacts

    def _solve(
        self, problem: ikcore.Problem, frames: Frames, contacts: list[ikcore.motion.Contact]
    ) -> Job[ikcore.physics.PhysicalMotion]:
        rig = self._rig
        return ikcore.physics.make_physical_steps(
            _on_source(problem, self._work.reader.goals),
            self._work.physics,
            read_body(rig),
            strength=self._settings.strength,
            soles=read_surface(rig).soles,
            ground=self._work.reader.contacts.ground(),
            contacts=contacts,
            height=rig.tether.character.scene_height(),
            recorded=not self._is_sparse,
            loop=rig.tether.loop,
            join=self._transaction.joins(int(frames[0]), int(frames[-1])),
            origin=int(frames[0]),
        )


def _on_source(problem: ikcore.Problem, stored: Sequence[TetherGoal]) -> ikcore.Problem:
    """The problem without the turns and fades that a bake has put into the source, which would be added again."""
    looks = tuple(f"{goal.label}: " for goal in stored if adapter_for(goal).is_additive)  # the eyes' start so too
    goals = [goal for goal in problem.goals if not f"{goal.label}: ".startswith(looks)]
    skeleton, fading = problem.skeleton, [((goal.presence > 0) & (goal.presence < 1)).any() for goal in goals]
    world = skeleton.world(problem.source_pose) if any(fading) else None
    for number, goal in enumerate(goals):
        if world is None or not fading[number] or goal.relative_to or type(goal) not in _PLACING:
            continue
        points, turns = ikcore.figure.effectors.effector_poses(world, skeleton, goal.effectors)
        full = np.broadcast_to(goal.presence == 1, len(world))
        misses = ikcore.arrays.norm(points[:, 0] - goal.target_points)[full]
        if full.any() and misses.max() < _BAKED * ikcore.figure.scales.world_size(skeleton, world[0, 0]):
            wanted = ikcore.arrays.affine(goal.target_rotations, goal.target_points)
            played = ikcore.arrays.affine(turns[:, 0], points[:, 0])
            goals[number] = replace(goal, target=np.where(full[:, None, None], wanted, played))
    return replace(problem, goals=goals)


def _key_frames(curves: Curves) -> Floats:
    return np.unique(np.round([key.co.x for curve in curves.motion() for key in curve.keyframe_points]))


def _on_keys(flight: ikcore.physics.Flight, keys: Floats) -> tuple[int, int]:
    """A flight's take-off and landing, or the keys just outside them: eased feet stay low for a while."""
    reach = _EASED * (flight.landing - flight.take_off)
    before, after = keys[keys <= flight.take_off].max(initial=-np.inf), keys[keys >= flight.landing].min(initial=np.inf)
    take_off = int(before) if before >= max(flight.take_off - reach, 0) else flight.take_off
    return take_off, int(after) if after <= flight.landing + reach else flight.landing


def _is_dense(curves: Curves) -> bool:
    """Whether most curves have a key on most frames. An exporter may have thinned those that move little."""
    first, last = curves.span() or (0, 0)
    keys, span = [curve.keyframe_points for curve in curves.motion()], last - first
    if np.median([len(each) for each in keys] or [0]) > _DENSE * span:
        return True
    moving = [len(each) for each in keys if len(each) and np.ptp([key.co.y for key in each]) > _STILL]
    return bool(moving and np.median(moving) > _DENSE * span and min(moving) > _THINNED * span)


def _is_near(report: GoalReport, tolerance: float) -> bool:
    return bool(report.miss <= tolerance and report.miss_angle <= _NEAR_ANGLE)
