"""Optimise Keys and Optimise Motion. Like Bake, each writes a copy of the rig's action."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..scene import props, staging
from ..scene.actions import Assignment, Curves
from ..scene.armature import read_skeleton
from ..scene.channels import Motion, Table
from ..scene.key_poses import KeyPoses
from ..scene.physics import DemandReader, demand_objects, offset_of, read_expressions, read_physics
from ..scene.problem import ProblemReader
from ..scene.revision import Revision, revising
from ..scene.sampling import Frames
from ..scene.selection import selected_bones
from .bake import LAST_FRAME, default_range
from .misses import goal_reports, store_misses
from .physics_report import PhysicsReport, recalled, remember
from .progress import Job, compute, stage

_MARGIN = 2  # frames read on either side of a window, for the speed at its ends
_PIN_METRES, _PIN_SHARE = 0.0009, 5e-4  # how far a pin may stray between keys, at most and as a share of the figure
_PIN_ANGLE = math.radians(0.25)


def optimize_keys(
    context: Any, rig: Any, frame_start: int | None = None, frame_end: int | None = None
) -> Job[PhysicsReport]:
    """The job that chooses handles and times for a rig's keys: those in the given range, else the stored one, else all.

    Raises:
        TetherError: The rig, its keys or a demand is unusable. The scene is left as it was.
    """
    first, last = _range(rig, frame_start, frame_end, (-LAST_FRAME, LAST_FRAME))
    return _optimize_keys(context.scene, context.view_layer, rig, first, last)


def optimize_motion(
    context: Any,
    rig: Any,
    frame_start: int | None = None,
    frame_end: int | None = None,
    enough: Callable[[], bool] = lambda: False,
) -> Job[PhysicsReport]:
    """The job that optimises a rig's whole motion over the given range, else the stored one, else Bake's.

    Once `enough` returns True it stops and keeps what it has, and the next run goes on from there.

    Raises:
        TetherError: The rig, a demand or an expression is unusable. The scene is left as it was.
    """
    first, last = _range(rig, frame_start, frame_end, None, context.scene)
    return _optimize_motion(context.scene, context.view_layer, rig, first, last, enough)


def _range(
    rig: Any, start: int | None, end: int | None, default: tuple[int, int] | None, scene: Any = None
) -> tuple[int, int]:
    staging.require_posable(rig)
    settings = rig.tether.physics
    stored = (
        (settings.frame_start, settings.frame_end) if settings.use_frame_range else default or _played_range(scene, rig)
    )
    first, last = stored[0] if start is None else start, stored[1] if end is None else end
    if not -LAST_FRAME <= first < last <= LAST_FRAME:
        raise SceneError(f"The frames {first} to {last} cannot be optimised. Put the end after the start.")
    return first, last


def _played_range(scene: Any, rig: Any) -> tuple[int, int]:
    """Bake's range, or that of the last optimisation if it spans the action, which it may have made longer."""
    report, span = recalled(rig), Curves(Assignment.of(rig)).span()
    if report and span and not rig.tether.use_frame_range:
        last = report["frame_start"], report["frame_end"]
        if np.abs(np.subtract(span, last)).max() <= 1:  # guard keys lie a frame outside
            return last
    return default_range(scene, rig)


class _Work:
    """What both jobs do around their optimisation, within one revision."""

    def __init__(self, scene: Any, layer: Any, rig: Any, revision: Revision) -> None:
        self.scene, self._layer, self.rig, self.revision = scene, layer, rig, revision
        self._started, self.skeleton = time.perf_counter(), read_skeleton(rig)
        self.physics = read_physics(scene, rig, self.skeleton)
        self.report: PhysicsReport

    def read(self, frames: Frames, span: tuple[float, float]) -> Job[tuple[ikcore.Problem, Table]]:
        """The problem on `frames` and the source's tables there. Demands within `span` are looked up too."""
        rig, (first, last) = self.rig, default_range(self.scene, self.rig)
        self._frames, self._reader = frames, None
        if any(goal.enabled for goal in rig.tether.goals):
            self._reader = ProblemReader(rig, frames, (min(first, math.floor(span[0])), max(last, math.ceil(span[1]))))
        reader, depsgraph = self._reader, self._layer.depsgraph
        sampling = self.revision.sample(frames, partial(reader.read_frame, depsgraph=depsgraph) if reader else None)
        tables, placement = yield from stage(sampling, 0.0, 0.05)
        source = self.revision.channels.pose(tables, placement, frames)
        self.demands = DemandReader(self.scene, rig, self.revision.source.action, span)
        bare = ikcore.Problem(self.skeleton, [], source, rig.tether.floating_bone or None)
        return (reader.problem(source) if reader else bare), tables

    def finish(
        self,
        found: ikcore.physics.Outcome,
        result: ikcore.Result,
        span: tuple[float, float],
        retime: Any,
        tolerance: float,
    ) -> Job[None]:
        """Measures the keyed draft, keys what is thrown, and commits.

        Args:
            found: The figures.
            result: For the misses of the goals.
            span: The frames of the new motion.
            retime: Takes a source frame to its frame in the result.
            tolerance: The distance within which a goal counts as met, beside the solver's own.
        """
        frames, everything = np.arange(math.floor(span[0]), math.ceil(span[1]) + 1), range(len(self.skeleton))
        both = np.union1d(frames, self._frames)
        world = yield from stage(self.revision.measure(both, everything), 0.95, 1.0)
        result = result.measured_on(world[np.isin(both, self._frames)])
        goals, size = self._reader.goals if self._reader else [], self.skeleton.size
        reports = [
            replace(report, met=report.met or (report.miss <= tolerance and report.miss_angle <= _PIN_ANGLE))
            for report in goal_reports(goals, result, self._frames, size)
        ]
        pairs = zip(self.demands.items, found.demands, strict=True)
        events = [props.Event(item, float(retime(self.demands.frames[item])), miss) for item, miss in pairs]
        tracks = list(props.tracks(self.scene, self.rig, events, span, self.physics))
        paths = [
            self._paths(each)
            for each in (self.skeleton.world(result.problem.source_pose), world[np.isin(both, frames)])
        ]
        source = self.revision.source.action
        self.revision.commit()
        for track in tracks:
            props.key(track)
        for item, frame in self.demands.frames.items():
            if retime(frame) != frame or item.given_in == source:
                item.follow_key(source, retime(frame))
        store_misses(self.rig, goals, reports)
        warnings = [*(self._reader.warnings if self._reader else []), *found.warnings, *self.revision.draft.warnings]
        self.report = PhysicsReport.of(found, self.rig, frames, reports, warnings, time.perf_counter() - self._started)
        remember(self.rig, self.report, paths)

    def _paths(self, world: Any) -> list[Any]:
        """The centre of mass, and the point of each demand."""
        points = {(item.bone, *offset_of(item)) for item in self.demands.items if item.bone}
        paths = [world[:, self.skeleton.index(bone), :3] @ (*offset, 1) for bone, *offset in sorted(points)]
        return [self.physics.masses.centre_of_mass(world), *paths]


@contextmanager
def _working(scene: Any, layer: Any, rig: Any, purpose: str) -> Iterator[_Work]:
    targets = [goal.target for goal in rig.tether.goals if goal.enabled and goal.target]
    with revising(scene, layer, rig, [*targets, *demand_objects(rig)], purpose) as revision:
        yield _Work(scene, layer, rig, revision)


def _optimize_keys(scene: Any, layer: Any, rig: Any, first: int, last: int) -> Job[PhysicsReport]:
    settings = rig.tether.physics
    with _working(scene, layer, rig, f"keys {first} {last}") as work:
        poses = KeyPoses(work.revision, first, last)
        origin = math.floor(poses.frames[0])
        frames = np.arange(origin, math.ceil(poses.frames[-1]) + 1)
        problem, tables = yield from work.read(frames, (poses.frames[0], poses.frames[-1]))
        locked, held = np.zeros((2, len(poses.frames)), bool)
        locked[-1] = not poses.open_ended
        for item, frame in work.demands.frames.items():
            key = np.abs(poses.frames - frame).argmin()
            if abs(poses.frames[key] - frame) > 1e-3:
                raise SceneError(
                    f'"{item.label}" is not on a key. Move it to one, such as frame {poses.frames[key]:g}.'
                )
            locked[key] |= work.demands.is_on_the_clock(item)
            held[key] |= item.kind == "KEY" and item.lock_handles
        keys, demands = poses.read(tables[0], origin, locked, held), work.demands.read(origin, work.physics)
        size = ikcore.physics.body.world_size(work.skeleton, problem.source_pose.placement)
        tolerance = min(_PIN_METRES / rig.tether.character.metres_per_unit(), _PIN_SHARE * size)
        options = {"stretch": settings.stretch if settings.retime else 1, "whole_frames": settings.whole_frames}
        optimize = partial(
            ikcore.physics.optimize_keys, problem, work.physics, keys, demands, tolerance=tolerance, **options
        )
        found = yield from stage(compute(lambda progress: optimize(progress=progress)), 0.05, 0.95)
        poses.write(found, tables[0], origin)
        moved = found.frames[~found.extra] + origin
        retime = partial(np.interp, xp=poses.frames, fp=moved)
        result = ikcore.Result(problem, problem.source_pose)
        yield from work.finish(found, result, (moved[0], moved[-1]), retime, tolerance / 0.9)
    return work.report


def _optimize_motion(
    scene: Any, layer: Any, rig: Any, first: int, last: int, enough: Callable[[], bool]
) -> Job[PhysicsReport]:
    settings = rig.tether.physics
    with _working(scene, layer, rig, f"motion {first} {last}") as work:
        revision = work.revision
        revision.draft.require_room(first, last)
        before, after = (_MARGIN * joins for joins in revision.joins(first, last))
        frames, window = np.arange(first - before, last + after + 1), slice(before, before + last - first + 1)
        problem, tables = yield from work.read(frames, (first, last))
        optimize = partial(
            ikcore.physics.optimize_motion,
            problem,
            work.physics,
            work.demands.read(first - before, work.physics),
            expressions := read_expressions(rig, first - before),
            effort=None if settings.only_expressions and expressions else settings.effort,
            window=(window.start, window.stop - 1),
            hold_ends=settings.hold_ends,
            bones=selected_bones(rig) if settings.only_selected else None,
            method=settings.method,
            locked_levels=settings.locked_levels,
            iterations=settings.iterations,
        )
        found = yield from stage(
            compute(lambda progress: optimize(progress=lambda share: progress(share) or enough())), 0.05, 0.9
        )
        if enough():
            revision.purpose = "stopped"
        motions = revision.channels.motions(tables, found.result)
        inside = {channel: Motion(values[window], moved) for channel, (values, moved) in motions.items()}
        yield from stage(revision.key(frames[window], tables[window], inside), 0.9, 0.95)
        yield from work.finish(found, found.result, (first, last), float, 0.0)
    return work.report
