"""Follow Through: keys the trailing of the marked bones, in a copy of the rig's action."""

import time
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import Floats, ikcore
from ..progress import Job, stage
from ..properties.types import Context, Rig
from ..scene.animation.transaction import Shape, Transaction, open_transaction
from ..scene.problem.reader import ProblemReader
from ..scene.problem.strands import StrandReader, trailing
from ..scene.rig import staging
from ..scene.rig.sampling import Frames
from ..scene.rig.units import format_length
from .bake import checked_range
from .check import Judge
from .continuity import ends_on_its_start, loop_warnings
from .few_keys import KeyFitter
from .findings import store_findings
from .report import Report
from .root_motion import baked_span
from .timing import imported_rate


def follow_through(
    context: Context, rig: Rig, frame_start: int | None = None, frame_end: int | None = None
) -> Job[Report]:
    """The job that makes the marked bones trail over the given range, else Bake's.

    Raises:
        TetherError: No bone is marked, or the rig or the range is unusable. The scene is left as it was.
    """
    staging.require_posable(rig)
    character = rig.tether.character
    rate = character.capture_rate or imported_rate(context, rig) or character.frame_rate(context.scene)
    first, last = checked_range(context.scene, rig, frame_start, frame_end, played=True)
    if (played := baked_span(rig)) and not rig.tether.use_frame_range:  # a walk may be longer than its source
        first = min(first, played[0]) if frame_start is None else first
        last = max(last, played[1]) if frame_end is None else last
    return _follow_through(context.scene, context.view_layer, rig, np.arange(first, last + 1), rate)


def _follow_through(scene: Scene, layer: ViewLayer, rig: Rig, frames: Frames, rate: float) -> Job[Report]:
    started, idle = time.perf_counter(), ikcore.PositionGoal(rig.pose.bones[0].name, (0, 0, 0), influence=0)
    reader = ProblemReader(rig, frames, (frames[0], frames[-1]), [idle])
    strands = StrandReader(rig, reader.skeleton)
    with (
        open_transaction(scene, layer, rig, reader.watched, "follow through") as transaction,
        ikcore.kernels.job(len(frames)),
    ):
        transaction.working_action.require_room(frames[0], frames[-1])
        report = yield from _Trailing(transaction, reader, frames).run(cast(Depsgraph, layer.depsgraph), strands, rate)
        transaction.commit()
    store_findings(rig, report.frame_start, report.frame_end, report.findings)
    return replace(report, seconds=time.perf_counter() - started)


class _Trailing:
    """One run, within a transaction."""

    def __init__(self, transaction: Transaction, reader: ProblemReader, frames: Frames) -> None:
        self._transaction, self._reader, self._frames = transaction, reader, frames
        self._rig = transaction.channels.rig
        self._loop = self._rig.tether.loop
        self._join = (False, False) if self._loop else transaction.joins(int(frames[0]), int(frames[-1]))

    def run(self, depsgraph: Depsgraph, strands: StrandReader, rate: float) -> Job[Report]:
        transaction, reader, frames = self._transaction, self._reader, self._frames
        sampling = transaction.sample(frames, lambda row: reader.read_frame(row, depsgraph))
        self._tables, placement = yield from stage(sampling, 0.0, 0.2)
        source = self._source = transaction.channels.pose(self._tables, placement, frames)
        pose, world, problem = reader.rigging.forward_pose(source), reader.rigging.world(source), reader.problem(source)
        problem = replace(problem, collision=strands.with_capsules(problem.collision))
        fit = reader.rigging.fit(trailing.with_only(problem, self._goals(problem, world, strands, rate)))
        result = yield from stage(fit.settle(self._solve, self._evaluate), 0.2, 0.8)
        warnings = list(result.warnings_in(partial(format_length, transaction.scene)))
        if self._loop and loop_warnings(fit.modelled(result)):
            warnings.append("The marked bones jump where the loop repeats. Bake the motion as a Loop first.")
        if self._rig.tether.use_few_keys:
            fitter = KeyFitter(transaction, frames, self._tables, result, not reader.rigging.watched)
            result = result.measured_on((yield from stage(fitter.rekey(partial(self._key, result)), 0.8, 1.0)))
            warnings += fitter.warnings
        judge = Judge(transaction.scene, self._rig, reader.skeleton, pose)
        around = reader.contacts.ground(), reader.solids.obstacles, self._loop
        before = judge.findings(frames, pose, world, *around)
        after = judge.findings(frames, fit.modelled(result).pose, result.world, *around, before)
        warnings += transaction.working_action.warnings
        return Report(int(frames[0]), int(frames[-1]), [], warnings, findings=after, findings_before=before)

    def _goals(
        self, problem: ikcore.Problem, world: Floats, strands: StrandReader, rate: float
    ) -> list[ikcore.OrientationGoal]:
        skeleton, period = problem.skeleton, 0
        if self._loop:
            period = ikcore.motion.close_loop(skeleton, self._source, problem.floating).period
        elif ikcore.motion.has_lone_first_pose(self._source):  # the jump from a T-pose is no motion
            goals = trailing.trailing_goals(skeleton, world[1:], strands.strands, rate, 0, self._join[1])
            firsts = [world[:1, skeleton.index(goal.bone)] for goal in goals]
            return [replace(g, target=np.concatenate([at, g.target])) for g, at in zip(goals, firsts, strict=True)]
        return trailing.trailing_goals(skeleton, world, strands.strands, rate, period, self._join[1])

    def _solve(self, problem: ikcore.Problem, _start: ikcore.Pose | None) -> Job[ikcore.Result]:
        return ikcore.motion.clip.clip_steps(problem, smoothness=trailing.SMOOTHNESS, loop=self._loop, join=self._join)

    def _evaluate(self, driven: ikcore.Result) -> Job[Floats]:
        yield from stage(self._key(driven), 0.7, 0.75)
        return (yield from stage(self._transaction.measure(self._frames, range(len(self._reader.skeleton))), 0.75, 1))

    def _key(self, driven: ikcore.Result, shape: Shape | None = None) -> Job[None]:
        from_source = replace(driven, problem=replace(driven.problem, source=self._source))
        motions = self._transaction.channels.motions(self._tables, from_source)
        return self._transaction.key(
            self._frames, self._tables, motions, shape, self._loop and ends_on_its_start(driven)
        )
