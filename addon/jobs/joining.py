"""Join Clips: keys one action or strip after another, aligned to it and blended with the feet planted."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple, cast

import bpy
import numpy as np
from bpy.types import Depsgraph

from ..core import Floats, ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.types import Context, Rig
from ..scene.animation.actions import BEFORE_SLOTS, HAS_SLOTS, Assignment, Curves
from ..scene.animation.matching import PoseKeyer
from ..scene.animation.placement import read_transform, restore_transform
from ..scene.animation.transaction import Transaction, open_transaction, protect
from ..scene.control_rig import ik_driven, read_controls, read_rigging
from ..scene.problem.collision import ObstacleReader, obstacles_of
from ..scene.problem.ground import GroundReader
from ..scene.rig import staging
from ..scene.rig.armature import read_skeleton
from ..scene.rig.sampling import read_world, reading, sample_channels
from .bake import checked_range
from .check import Judge
from .findings import store_findings
from .gait import find_gait, read_walker, require_walker
from .misses import goal_reports
from .report import Report
from .set_up import set_up


class Clip(NamedTuple):
    """An action, the frame on which it starts in the scene, and the times (F,) in it that are played."""

    assignment: Assignment
    start: int
    times: Floats


def selected_strips(rig: Rig) -> list[str]:
    """The names of the rig's selected NLA strips, in order of time."""
    return [strip.name for strip in sorted(_strips(rig), key=lambda strip: strip.frame_start) if strip.select]


def join_clips(context: Context, rig: Rig, first: str, second: str, blend: float) -> Job[Report]:
    """The job that joins two of the rig's strips, or else actions, by name. The `blend` is in real seconds.

    Raises:
        TetherError: The rig has no legs, or a clip is missing, too short or for another rig.
    """
    staging.require_posable(rig)
    clips = [_find_clip(rig, name) for name in (first, second)]
    checked_range(context.scene, rig, clips[0].start, clips[0].start + sum(len(clip.times) for clip in clips))
    return _join(context, rig, clips, blend)


def _join(context: Context, rig: Rig, clips: list[Clip], blend: float) -> Job[Report]:
    started, character, scene, layer = time.perf_counter(), rig.tether.character, context.scene, context.view_layer
    if not character.is_set_up:
        yield from stage(set_up(context, rig), 0.0, 0.1)
    require_walker(rig, "Joining clips")
    rigging, depsgraph = read_rigging(rig, read_skeleton(rig)), layer.depsgraph
    watched = [*rigging.watched, *GroundReader(rig, 0).watched, *obstacles_of(rig)]
    with open_transaction(scene, layer, rig, watched, "join") as transaction:
        transaction.start_blank()
        sampled = [(yield from stage(_sample(transaction, clips[0], depsgraph), 0.1, 0.1))]
        sampled += [(yield from stage(_sample(transaction, clips[1], depsgraph), 0.1, 0.1))]
        (one, _), (other, _) = sampled
        walker = read_walker(rig, rigging.skeleton, cast(Floats, one.world))
        transition = ikcore.walking.find_transition(
            walker, one, other, blend * character.frame_rate(scene) / walker.frame_rate
        )
        frames = clips[0].start + np.arange(len(transition.shares))
        transaction.working_action.require_room(frames[0], frames[-1])
        keyer, aligned = PoseKeyer(transaction, frames), list[ikcore.Pose]()
        placement = (yield from stage(keyer.sample(), 0.1, 0.2)).placement
        for (gait, world), rows, move in zip(sampled, transition.rows, (np.eye(4), transition.alignment), strict=True):
            controls = read_controls(rig) - set(walker.resting_roots(gait.pose, world))
            matching = keyer.match(
                replace(gait.pose[rows], placement=placement),
                move @ world[rows],
                controls,
                walker.skeleton,
                ik_driven(rig),
            )
            aligned.append((yield from stage(matching, 0.2 + 0.2 * len(aligned), 0.4 + 0.2 * len(aligned)))[0])
        rough = transition.cross_faded(*aligned)
        yield from stage(keyer.key(rough), 0.6, 0.6)
        floor, solids = GroundReader(rig, len(frames)), ObstacleReader(rig, len(frames))
        yield from stage(keyer.sample(reading(depsgraph, rigging, floor, solids)), 0.6, 0.7)
        pins = transition.pins(walker, rigging.world(rough))
        fit = rigging.fit(ikcore.Problem(walker.skeleton, pins, rough, walker.skeleton.names[walker.carrier]))

        def show(driven: ikcore.Result) -> Job[Floats]:
            yield from keyer.key(driven.pose)
            return (yield from keyer.measure())

        solving = fit.settle(
            lambda problem, _: ikcore.motion.clip.clip_steps(problem, smoothness=rig.tether.smoothness), show
        )
        result = yield from stage(ikcore.steps.monotonic(solving), 0.7, 1.0)
        transaction.commit()
    Assignment.of(rig).action.name = " + ".join(clip.assignment.action.name for clip in clips)
    for clip in clips:
        protect(clip.assignment.action)
    rig.tether.baking.steps_record, pose = "", fit.modelled(result).pose
    judge = Judge(scene, rig, walker.skeleton, pose)
    findings = judge.findings(frames, pose, result.world, floor.ground(), solids.obstacles)
    first, last, goals = int(frames[0]), int(frames[-1]), goal_reports([], result, frames, walker.skeleton.size)
    store_findings(rig, first, last, findings)
    warnings = transaction.working_action.warnings
    return Report(first, last, goals, warnings, time.perf_counter() - started, findings=findings)


def _sample(transaction: Transaction, clip: Clip, depsgraph: Depsgraph) -> Job[tuple[ikcore.walking.GaitClip, Floats]]:
    """A clip played alone, and Blender's own world matrices (F, B, 4, 4) of it."""
    channels, rig = transaction.channels, transaction.channels.rig
    rigging, world = read_rigging(rig, read_skeleton(rig)), np.empty((len(clip.times), len(channels.names), 4, 4))

    def read_frame(row: int) -> None:
        world[row] = read_world(channels)
        rigging.read_frame(row, depsgraph)

    with ExitStack() as stack:
        stack.callback(restore_transform, rig, read_transform(rig))
        transaction.play(clip.assignment)
        staging.swap(stack, rig.animation_data, "use_nla", False)
        tables, placement = yield from sample_channels(transaction.scene, channels, cast(Any, clip.times), read_frame)
    pose = channels.pose(tables, placement, clip.times.astype(np.int64))
    seen = rigging.world(pose)
    return ikcore.walking.GaitClip(pose, *find_gait(rig, rigging.skeleton, seen), seen), world


def _strips(rig: Rig) -> Iterator[bpy.types.NlaStrip]:
    tracks = rig.animation_data.nla_tracks if rig.animation_data else ()
    return (strip for track in tracks for strip in track.strips if strip.action)


def _find_clip(rig: Rig, name: str) -> Clip:
    if strip := next((strip for strip in _strips(rig) if strip.name == name), None):
        elapsed = np.arange(round(strip.frame_end - strip.frame_start) + 1) / strip.scale
        length = max(strip.action_frame_end - strip.action_frame_start, 1)
        within = elapsed - length * (np.ceil(elapsed / length) - 1).clip(0)
        times = strip.action_frame_end - within if strip.use_reverse else strip.action_frame_start + within
        slot = strip.action_slot_handle if HAS_SLOTS else BEFORE_SLOTS
        return Clip(Assignment(strip.action, slot), round(strip.frame_start), times)
    action: Any = bpy.data.actions.get(name)
    if action is None:
        raise SceneError(f'There is no action or strip "{name}". Choose two actions, or select two NLA strips.')
    paths = tuple(bone.path_from_id() for bone in rig.pose.bones)
    choices = (
        [Assignment(action, slot.handle) for slot in action.slots] if HAS_SLOTS else [Assignment(action, BEFORE_SLOTS)]
    )
    counts = [sum(curve.data_path.startswith(paths) for curve in Curves(each)) for each in choices]
    if not any(counts):
        raise SceneError(f'The action "{name}" keys no bone of "{rig.name}". Retarget it first, or choose another.')
    assignment = choices[int(np.argmax(counts))]
    start, end = map(round, action.frame_range if action.use_frame_range else Curves(assignment).span() or (0, 0))
    return Clip(assignment, start, np.arange(start, end + 1.0))
