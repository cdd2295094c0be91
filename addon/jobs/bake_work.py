"""The stages of one bake: sample and prepare the source, solve, write keys, reduce them and check the result."""

from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Depsgraph

from ..core import Floats, ikcore
from ..progress import Job, stage
from ..scene.animation import nla
from ..scene.animation.transaction import Shape, Transaction
from ..scene.problem.reader import ProblemReader
from ..scene.rig.armature import read_skeleton
from ..scene.rig.channels import Channel, ChannelCurve, Table
from ..scene.rig.sampling import FrameReader, Frames, reading
from ..scene.rig.units import format_length
from .check import Judge
from .continuity import ends_on_its_start, join_warnings, loop_warnings
from .few_keys import KeyFitter
from .gait import can_walk, read_walker
from .misses import goal_reports
from .walking import WalkWork


class BakeWork:
    """Bakes into a transaction's working action. The attributes are set once `run` has finished.

    Attributes:
        goals: Each goal's miss, measured on Blender's evaluated pose.
        warnings: Messages for the user.
        slides: The largest slide of a contact, before and after the bake.
        findings_before, findings: What Check finds in the source, and in the bake.
        steps: The footprints.
        model_result: The result on the solver's own skeleton, without Blender's constraints and drivers.
    """

    def __init__(
        self, transaction: Transaction, reader: ProblemReader, walking: WalkWork, frames: Frames, depsgraph: Depsgraph
    ) -> None:
        self._transaction, self._reader, self._frames, self._depsgraph = transaction, reader, frames, depsgraph
        self._rig, self._settings = transaction.channels.rig, transaction.channels.rig.tether
        self._is_fk, self._walking, self._loop = not reader.rigging.watched, walking, self._settings.loop
        self._join = (False, False) if self._settings.loop else transaction.joins(int(frames[0]), int(frames[-1]))
        self.warnings = reader.warnings  # shared: the reader adds to it when it makes the problem

    def run(self) -> Job[None]:
        """Runs all the stages."""
        reader, frames, settings = self._reader, self._frames, self._settings
        self._tables, placement = yield from stage(self._sample(reader, self._walking.reader), 0.0, 0.2)
        self._source = self._transaction.channels.pose(self._tables, placement, frames)
        source, source_world = reader.rigging.forward_pose(self._source), reader.rigging.world(self._source)
        judge = self._judge = Judge(self._transaction.scene, self._rig, reader.skeleton, source)
        start = yield from stage(self._prepare(), 0.2, 0.2)
        self._unwalked = self._walking.walk
        if self._unwalked and reader.goals:
            start = yield from stage(self._walk_alone(self._unwalked, start), 0.2, 0.2)
        fit, reduce_keys = reader.rigging.fit(reader.problem(start)), settings.use_few_keys and len(frames) > 1
        result = yield from stage(fit.settle(self._solve, self._evaluate), 0.2, 0.6 if reduce_keys else 1.0)
        self.model_result = fit.modelled(result)
        self.warnings += result.warnings_in(partial(format_length, self._transaction.scene))
        self.warnings += self._transaction.working_action.warnings
        if not result.met and nla.rounds_rotations(self._rig):
            self.warnings.append(
                "Blender rounds small rotations in a Combine layer, by up to 0.04 degrees. If a goal is missed by a "
                "hair, use Back to Source, push any action down in the NLA editor, and bake again."
            )
        if self._loop:
            self.warnings += loop_warnings(self.model_result)
        if any(self._join):
            self.warnings += join_warnings(result, reader.rigging.world(start), frames, self._join)
        if reduce_keys:
            fitter = KeyFitter(self._transaction, frames, self._tables, result, self._is_fk)
            result = result.measured_on((yield from stage(fitter.rekey(partial(self._key, result)), 0.6, 1.0)))
            self.warnings += fitter.warnings
        reports = goal_reports(reader.goals, result, frames, reader.skeleton.size)
        self.goals = fitter.with_tolerance(reports) if reduce_keys else reports
        walk, ground, obstacles = self._walking.walk, reader.contacts.ground(), reader.solids.obstacles
        self.slides = reader.contacts.slide(source_world), (walk or reader.contacts).slide(result.world)
        self.steps = walk.steps if walk else self._own_steps(start)
        if walk:  # the source is not on this ground, and its treadmill no longer holds afterwards
            played = self._walking.repeated(placement) or (source, source_world)
            before = judge.findings(
                frames, *played, replace(ground, floor=None), loop=self._loop and not self._walking.cycle
            )
            ground = replace(ground, velocity=np.zeros(3))
        else:
            before = judge.findings(frames, source, source_world, ground, obstacles, settings.loop)
        self.findings_before = before
        pose = self.model_result.pose
        self.findings = judge.findings(frames, pose, result.world, ground, obstacles, self._loop, before)

    def _sample(self, *readers: FrameReader) -> Job[tuple[Table, Floats]]:
        return self._transaction.sample(self._frames, reading(self._depsgraph, *readers))

    def _own_steps(self, start: ikcore.Pose) -> list[ikcore.walking.Step]:
        """The footprints of a motion whose contacts are only held."""
        reader = self._reader
        if not (reader.contacts.footings and can_walk(self._rig)) or reader.contacts.velocity.any():
            return []
        world = reader.rigging.world(start)
        return ikcore.walking.steps_of(read_walker(self._rig, reader.skeleton, world), world, reader.contacts.footings)

    def _prepare(self) -> Job[ikcore.Pose]:
        """What the solve starts from: the source, filtered, closed or repeated, and with its root corrected.

        If there is a walk to plan, that is done too.
        """
        reader, walking = self._reader, self._walking
        start, skeleton = self._source, read_skeleton(self._rig, joints=False)
        if walking.cycle:
            start = walking.cycle.over(self._frames, start.placement)
        else:
            start = ikcore.motion.remove_jitter(start) if self._settings.remove_jitter else start
            start = self._close_loop(skeleton, start) if self._settings.loop else start
        if start is not self._source:
            yield from self._show_control_rig(skeleton, start)
        if not walking.is_needed(reader.contacts, reader.skeleton, partial(reader.rigging.world, start)):
            # A moved root would not meet the frames outside the range.
            return start if any(self._join) else (yield from self._correct_root(skeleton, start, floor=True))
        if not (walking.cycle or reader.contacts.is_ridden):
            start = yield from self._correct_root(skeleton, start, floor=False)
        self.warnings += walking.plan(reader.contacts, reader.skeleton, start, reader.rigging.world(start))
        self._join, self._loop = (False, False), self._loop and walking.can_loop
        return start

    def _walk_alone(self, walk: ikcore.walking.Walk, start: ikcore.Pose) -> Job[ikcore.Pose]:
        """The walk without the rig's goals. A look or a reach is planned from where the body then is."""
        problem = self._reader.problem_of(walk.goals, start)
        if self._is_fk:
            result = yield from self._solve(problem, None)
        else:  # the last corrections are left to the solve that follows
            result = yield from self._reader.rigging.fit(problem).settle(self._solve, self._evaluate, 1)
            yield from self._sample(self._reader.rigging)
        self._unwalked = None
        return result.pose

    def _correct_root(self, skeleton: ikcore.Skeleton, start: ikcore.Pose, floor: bool) -> Job[ikcore.Pose]:
        correction = self._reader.contacts.correct_root(start, self._reader.rigging, floor)
        if correction.travel != 1:
            self.warnings.append(
                f"The legs can't make the root's stride, so its travel was scaled to {correction.travel:.0%}. "
                "Turn Correct Travel off to keep it."
            )
        if correction.pose is not start:
            yield from self._show_control_rig(skeleton, correction.pose)
        return correction.pose

    def _close_loop(self, skeleton: ikcore.Skeleton, pose: ikcore.Pose) -> ikcore.Pose:
        if ikcore.motion.has_lone_first_pose(pose):
            first = self._frames[0]
            self.warnings.append(
                f"Frame {first} is a separate pose, such as a T-pose, and breaks the loop. Start a frame later."
            )
        cycle = ikcore.motion.close_loop(skeleton, pose, self._settings.floating_bone or None)
        self._reader.contacts.period = cycle.period
        return cycle.pose

    def _show_control_rig(self, skeleton: ikcore.Skeleton, pose: ikcore.Pose) -> Job[None]:
        """Keys and samples a changed source again, since a control rig's model is fitted to the evaluated pose."""
        if not self._is_fk:
            yield from self._key(ikcore.Result(ikcore.Problem(skeleton, [], self._source), pose))
            yield from self._sample(self._reader.rigging)

    def _solve(self, problem: ikcore.Problem, _start: ikcore.Pose | None) -> Job[ikcore.Result]:
        problem = self._reader.natural.posture(problem).problem
        settings, source = self._settings, problem.source_pose
        clip_steps, method = ikcore.motion.clip.clip_steps, self._reader.method
        if self._unwalked:
            problem = yield from stage(self._unwalked.roughed(problem, settings.smoothness, self._loop), 0, 0)
        solver = partial(clip_steps, smoothness=settings.smoothness, loop=self._loop, join=self._join, method=method)
        steps = ikcore.solver.soft_reach.soft_steps(solver, problem, settings.posing.softness)
        result = yield from stage(steps, 0, 0.7)
        if not ikcore.motion.has_lone_first_pose(source) or any(goal.presence[0] for goal in problem.goals):
            return result
        # Smoothing spreads corrections to earlier frames. Keep them off the T-pose that starts a capture.
        pose = result.pose.spread(len(result.pose))
        pose.location[0], pose.rotation[0] = source.location[0], source.rotation[0]
        return replace(result, pose=pose)

    def _evaluate(self, driven: ikcore.Result) -> Job[Floats]:
        """Keys a result, and returns the world matrices (F, B, 4, 4) that Blender evaluates from the keys."""
        yield from stage(self._key(driven), 0.7, 0.75)
        skeleton = driven.problem.skeleton
        names = [bone for goal in driven.problem.goals for each in goal.reads for bone in each.bones]
        names += [spot.bone for footing in self._reader.contacts.footings for spot in footing.spots]
        names += [spot.bone for spot in self._walking.walk.planted] if self._walking.walk else []
        bones = set(skeleton.needed_for([*map(skeleton.index, names), *self._judge.bones]))
        return (yield from stage(self._transaction.measure(self._frames, bones), 0.75, 1.0))

    def _key(self, driven: ikcore.Result, shape: Shape | None = None) -> Job[None]:
        """Keys the channels that differ from the source as sampled, that is, before it was prepared."""
        against_source = replace(driven, problem=replace(driven.problem, source=self._source))
        motions = self._transaction.channels.motions(self._tables, against_source)
        scaled = (driven.pose.scale != self._source.scale).any(0)
        for bone in np.flatnonzero(scaled.any(1)).tolist():
            motions[Channel(bone, "scale")] = ChannelCurve(driven.pose.scale[:, bone], scaled[bone])
        cyclic = self._loop and ends_on_its_start(driven)
        return self._transaction.key(self._frames, self._tables, motions, shape, cyclic, self._walking.walk is not None)
