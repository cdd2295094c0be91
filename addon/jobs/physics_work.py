"""The steps that the physics jobs share before and after optimising, within one transaction."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import SupportsFloat, cast

import numpy as np
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import Floats, ikcore
from ..progress import Job, stage
from ..properties.types import Rig
from ..scene.animation.actions import Assignment
from ..scene.animation.thrown import key_tracks, taken_back
from ..scene.animation.transaction import Shape, Transaction, open_transaction
from ..scene.control_rig import Fit, read_rigging
from ..scene.problem import props
from ..scene.problem.physics import DemandReader, demand_objects, offset_of, read_physics
from ..scene.problem.reader import ProblemReader
from ..scene.rig.armature import read_skeleton
from ..scene.rig.channels import ChannelCurve, Table
from ..scene.rig.sampling import Frames
from .bake import default_range
from .check import Judge, sample_played
from .continuity import ends_on_its_start
from .findings import store_findings
from .misses import goal_reports, store_misses
from .physics_report import PhysicsReport, remember

_PIN_ANGLE = math.radians(0.25)


class Work:
    """One optimisation of one rig. Call `read` first and `finish` or `conclude` last.

    Attributes:
        physics: The rig's masses, and the scene's gravity.
        reader, demands, tables: The readers, and the source's channels (F, B, 17), once they have been read.
    """

    def __init__(self, scene: Scene, layer: ViewLayer, rig: Rig, transaction: Transaction) -> None:
        self._scene, self._layer, self._rig, self.transaction = scene, layer, rig, transaction
        self._started, self._skeleton = time.perf_counter(), read_skeleton(rig)
        self.physics = read_physics(scene, rig, self._skeleton)

    def figure(self) -> ikcore.Problem:
        """The rig's joints with no motion, which tell the size of a job before any frame is read."""
        return ikcore.Problem(read_rigging(self._rig, self._skeleton).skeleton, [])

    def read(self, frames: Frames, span: tuple[float, float]) -> Job[Fit]:
        """The problem on `frames`. The demands within `span` are looked up too."""
        first, last = default_range(self._scene, self._rig)
        whole = min(first, math.floor(span[0])), max(last, math.ceil(span[1]))
        self._frames, self.reader = frames, _reader(self._rig, frames, whole, self.physics.masses)
        depsgraph = cast(Depsgraph, self._layer.depsgraph)
        sampling = self.transaction.sample(frames, lambda row: self.reader.read_frame(row, depsgraph))
        self.tables: Table
        self.tables, placement = yield from stage(sampling, 0.0, 0.05)
        self.source = self.transaction.channels.pose(self.tables, placement, frames)
        self.demands = DemandReader(self._scene, self._rig, self.transaction.source.action, span)
        problem = self.reader.problem(self.source)
        planted = {goal.bone: "PUSH" for goal in problem.goals[len(self.reader.goals) : -1] if problem.floating}
        self.physics = replace(self.physics, supports={**planted, **self.physics.supports}, first_frame=int(frames[0]))
        return self.reader.rigging.fit(problem)

    def measure(self, frames: Frames) -> Job[Floats]:
        """Every bone's world matrices (F, B, 4, 4) as Blender plays the working action."""
        return self.transaction.measure(frames, range(len(self._skeleton)))

    def settle(self, fit: Fit, optimized: ikcore.Result, window: slice = slice(None)) -> Job[ikcore.Result]:
        """Keys the frames `window` of an optimised motion, and returns it as measured in Blender."""

        def show(driven: ikcore.Result) -> Job[Floats]:
            yield from stage(self.key(driven, window=window), 0.0, 0.5)
            return (yield from stage(self.measure(self._frames), 0.5, 1.0))

        return fit.settle(partial(_repinned, optimized), show)

    def key(self, driven: ikcore.Result, shape: Shape | None = None, window: slice = slice(None)) -> Job[None]:
        """Keys the channels that differ from the source. See `Transaction.key`."""
        from_source = replace(driven, problem=replace(driven.problem, source=self.source))
        motions = self.transaction.channels.motions(self.tables, from_source)
        inside = {channel: ChannelCurve(values[window], moved) for channel, (values, moved) in motions.items()}
        cyclic = self._rig.tether.loop and window == slice(None) and ends_on_its_start(driven)
        return self.transaction.key(self._frames[window], self.tables[window], inside, shape, cyclic)

    def finish(
        self,
        found: ikcore.physics.Outcome,
        result: ikcore.Result,
        span: tuple[float, float],
        retime: Callable[[float], SupportsFloat] = float,
        tolerance: float = 0.0,
    ) -> Job[PhysicsReport]:
        """Keys what is thrown, commits, and reports.

        Args:
            found: The optimiser's outcome.
            result: Measured on Blender's pose, for the misses of the goals.
            span: The frames of the new motion.
            retime: Takes a source frame to its frame in the result.
            tolerance: A distance within which a goal counts as met, beside the solver's own.
        """
        rig, reader, source = self._rig, self.reader, self.transaction.source.action
        frames = np.arange(math.floor(span[0]), math.ceil(span[1]) + 1)
        reports = [
            replace(report, met=report.met or (report.miss <= tolerance and report.miss_angle <= _PIN_ANGLE))
            for report in goal_reports(reader.goals, result, self._frames, self._skeleton.size)[:-1]
        ]
        pairs = zip(self.demands.items, found.demands, strict=True)
        events = [props.Event(item, float(retime(self.demands.frames[item])), miss) for item, miss in pairs]
        tracks = list(props.tracks(self._scene, rig, events, span, self.physics))
        report = yield from self.conclude(PhysicsReport.of(found, rig, frames, reports))
        key_tracks(Assignment.of(rig).action, tracks)
        for item, frame in self.demands.frames.items():
            if retime(frame) != frame or item.given_in == source:
                item.follow_key(source, float(retime(frame)))
        store_misses(rig, reader.goals, reports)
        return report

    def conclude(self, report: PhysicsReport, loop: bool = False) -> Job[PhysicsReport]:
        """Checks the frames of a report, commits, and stores the completed report."""
        rig, reader, frames = self._rig, self.reader, np.arange(report.frame_start, report.frame_end + 1)
        played = yield from stage(sample_played(self._scene, self._layer, rig, frames), 0.97, 1.0)
        pose, world = reader.rigging.forward_pose(self.source), reader.rigging.world(self.source)
        judge = Judge(self._scene, rig, reader.skeleton, pose)
        judge.masses = self.physics.masses
        before = judge.findings(self._frames, pose, world, reader.contacts.ground(), reader.solids.obstacles, loop)
        findings = judge.findings(frames, *played, loop, before)
        self.transaction.commit()
        warnings = [*reader.warnings, *report.warnings, *self.transaction.working_action.warnings]
        seconds = time.perf_counter() - self._started
        report = replace(report, warnings=warnings, seconds=seconds, findings=findings, findings_before=before)
        remember(rig, report, [self._paths(each) for each in (world, played.world)])
        store_findings(rig, report.frame_start, report.frame_end, findings)
        return report

    def _paths(self, world: Floats) -> list[Floats]:
        """The centre of mass, and the point of each demand."""
        points = {(item.bone, *offset_of(item)) for item in self.demands.items if item.bone}
        paths = [world[:, self._skeleton.index(bone), :3] @ np.append(offset, 1) for bone, *offset in sorted(points)]
        return [self.physics.masses.centre_of_mass(world), *paths]


def _reader(rig: Rig, frames: Frames, span: tuple[float, float], masses: ikcore.Masses) -> ProblemReader:
    """A reader with an extra, inactive centre-of-mass goal, so that a control rig models every bone with mass."""
    centre = ikcore.figure.effectors.CentreOfMass.of(read_skeleton(rig), masses)
    return ProblemReader(
        rig, frames, span, [ikcore.goals.BalanceGoal(centre.bone, (0, 0, 0), centre=centre, influence=0)]
    )


@contextmanager
def working(scene: Scene, layer: ViewLayer, rig: Rig, purpose: str) -> Iterator[Work]:
    """Opens a transaction. It redoes an unedited result of the same `purpose`, and builds on any other."""
    idle = ikcore.PositionGoal(rig.pose.bones[0].name, (0, 0, 0), influence=0)
    watched = ProblemReader(rig, np.zeros(1, int), (0, 1), [idle]).watched
    played = Assignment.of(rig).action
    with (
        open_transaction(scene, layer, rig, [*watched, *demand_objects(rig)], purpose) as transaction,
        taken_back(played, transaction.source.action),
    ):
        yield Work(scene, layer, rig, transaction)


def _repinned(optimized: ikcore.Result, problem: ikcore.Problem, start: ikcore.Pose | None) -> Job[ikcore.Result]:
    """The optimised motion. If a control rig has not followed it exactly, its pins are solved again."""
    if start is None:
        return optimized
    source = replace(problem.source_pose, location=optimized.pose.location, rotation=optimized.pose.rotation)
    pins = [goal for goal in optimized.problem.goals if goal.pin]
    solved = yield from ikcore.solver.frames.solve_steps(replace(problem, goals=pins, source=source, comfort=None))
    return replace(optimized, pose=solved.pose)
