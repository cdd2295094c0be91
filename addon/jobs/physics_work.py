"""The steps that Optimise Keys and Optimise Motion share before and after optimising, within one transaction."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import SupportsFloat, cast

import numpy as np
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import Floats, ikcore
from ..progress import Job, stage
from ..properties.types import Rig
from ..scene.animation.transaction import Transaction, open_transaction
from ..scene.control_rig import Fit
from ..scene.problem import props
from ..scene.problem.physics import DemandReader, demand_objects, offset_of, read_physics
from ..scene.problem.reader import ProblemReader
from ..scene.rig.armature import read_skeleton
from ..scene.rig.channels import Table
from ..scene.rig.sampling import Frames
from .bake import default_range
from .check import Judge, sample_played
from .findings import store_findings
from .misses import goal_reports, store_misses
from .physics_report import PhysicsReport, remember

_PIN_ANGLE = math.radians(0.25)


class Work:
    """One optimisation of one rig. Call `read` first and `finish` last.

    Attributes:
        physics: The rig's masses, and the scene's gravity.
        demands, tables: The demands, and the source's channels (F, B, 17), once they have been read.
    """

    def __init__(self, scene: Scene, layer: ViewLayer, rig: Rig, transaction: Transaction) -> None:
        self._scene, self._layer, self._rig, self.transaction = scene, layer, rig, transaction
        self._started, self._skeleton = time.perf_counter(), read_skeleton(rig)
        self.physics = read_physics(scene, rig, self._skeleton)

    def read(self, frames: Frames, span: tuple[float, float]) -> Job[Fit]:
        """The problem on `frames`. The demands within `span` are looked up too."""
        first, last = default_range(self._scene, self._rig)
        whole = min(first, math.floor(span[0])), max(last, math.ceil(span[1]))
        self._frames, self._reader = frames, _reader(self._rig, frames, whole, self.physics.masses)
        depsgraph = cast(Depsgraph, self._layer.depsgraph)
        sampling = self.transaction.sample(frames, lambda row: self._reader.read_frame(row, depsgraph))
        self.tables: Table
        self.tables, placement = yield from stage(sampling, 0.0, 0.05)
        self.source = self.transaction.channels.pose(self.tables, placement, frames)
        self.demands = DemandReader(self._scene, self._rig, self.transaction.source.action, span)
        problem = self._reader.problem(self.source)
        planted = {goal.bone: "PUSH" for goal in problem.goals[len(self._reader.goals) : -1] if problem.floating}
        self.physics = replace(self.physics, supports={**planted, **self.physics.supports})
        return self._reader.rigging.fit(problem)

    def measure(self, frames: Frames) -> Job[Floats]:
        """Every bone's world matrices (F, B, 4, 4) as Blender plays the working action."""
        return self.transaction.measure(frames, range(len(self._skeleton)))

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
        rig, reader, source = self._rig, self._reader, self.transaction.source.action
        frames = np.arange(math.floor(span[0]), math.ceil(span[1]) + 1)
        played = yield from stage(sample_played(self._scene, self._layer, rig, frames), 0.97, 1.0)
        after = played.world
        pose, world = reader.rigging.forward_pose(self.source), reader.rigging.world(self.source)
        paths = [self._paths(each) for each in (world, after)]
        judge = Judge(self._scene, rig, reader.skeleton, pose)
        before = judge.findings(self._frames, pose, world, reader.contacts.ground(), reader.solids.obstacles)
        findings = judge.findings(frames, *played, before=before)
        reports = [
            replace(report, met=report.met or (report.miss <= tolerance and report.miss_angle <= _PIN_ANGLE))
            for report in goal_reports(reader.goals, result, self._frames, self._skeleton.size)[:-1]
        ]
        pairs = zip(self.demands.items, found.demands, strict=True)
        events = [props.Event(item, float(retime(self.demands.frames[item])), miss) for item, miss in pairs]
        tracks = list(props.tracks(self._scene, rig, events, span, self.physics))
        self.transaction.commit()
        for track in tracks:
            props.key(track)
        for item, frame in self.demands.frames.items():
            if retime(frame) != frame or item.given_in == source:
                item.follow_key(source, float(retime(frame)))
        store_misses(rig, reader.goals, reports)
        warnings = [*reader.warnings, *found.warnings, *self.transaction.working_action.warnings]
        report = PhysicsReport.of(found, rig, frames, reports, warnings, time.perf_counter() - self._started)
        report = replace(report, findings=findings, findings_before=before)
        remember(rig, report, paths)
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
    with open_transaction(scene, layer, rig, [*watched, *demand_objects(rig)], purpose) as transaction:
        yield Work(scene, layer, rig, transaction)
