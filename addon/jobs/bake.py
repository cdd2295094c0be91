"""Bake: solves a range of frames and keys the result in a copy of the rig's action."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..scene import staging
from ..scene.actions import Assignment, Curves, fingerprint, writable_copy
from ..scene.channels import Channel, Channels, Motion, Table
from ..scene.problem import ProblemReader
from ..scene.revision import Shape, discard, protect, revising
from ..scene.rotation_modes import Floats
from ..scene.source import Bake, find_bake, forget_bake, has_bake, source_assignment, without_solve
from .few_keys import KeyFitter
from .misses import goal_reports, store_misses
from .progress import Job, compute, stage
from .report import Report
from .seams import ends_on_its_start, join_warnings, loop_warnings
from .verdicts import store_verdicts

__all__ = ["back_to_source", "bake", "checked_range", "default_range", "has_bake", "keep_bake"]

LAST_FRAME = 1_048_573  # Blender's timeline, less a frame for the guard key


def default_range(scene: Any, rig: Any) -> tuple[int, int]:
    """The rig's stored range, else its source action's, else the scene's. An action of one pose has no range."""
    if rig.tether.use_frame_range:
        return rig.tether.frame_start, rig.tether.frame_end
    source = source_assignment(rig)
    manual = source.action is not None and source.action.use_frame_range
    span = source.action.frame_range if manual else Curves(source).span()
    if span is None or not 1 <= span[1] - span[0] < math.inf:
        return scene.frame_start, scene.frame_end
    return math.floor(round(span[0], 2)), math.ceil(round(span[1], 2))


def checked_range(scene: Any, rig: Any, frame_start: int | None, frame_end: int | None) -> tuple[int, int]:
    """A range whose missing ends come from `default_range`. Raises SceneError if it is unusable."""
    if frame_start is None or frame_end is None:
        first, last = default_range(scene, rig)
        frame_start, frame_end = first if frame_start is None else frame_start, last if frame_end is None else frame_end
    if frame_end < frame_start:
        raise SceneError(f"The range {frame_start} to {frame_end} has no frames. Put its end after its start.")
    if max(-frame_start, frame_end) > LAST_FRAME:
        raise SceneError(f"The range {frame_start} to {frame_end} leaves the timeline. Keep it within ±{LAST_FRAME}.")
    return frame_start, frame_end


def bake(context: Any, rig: Any, frame_start: int | None = None, frame_end: int | None = None) -> Job[Report]:
    """The job that bakes a rig's goals. An end of the range that is not given comes from `default_range`.

    Raises:
        TetherError: The rig, a goal or the range is unusable. The scene is left as it was.
    """
    staging.require_posable(rig)
    return _bake(context.scene, context.view_layer, rig, *checked_range(context.scene, rig, frame_start, frame_end))


def _bake(scene: Any, layer: Any, rig: Any, first: int, last: int) -> Job[Report]:
    started = time.perf_counter()
    frames, settings = np.arange(first, last + 1), rig.tether
    reader = ProblemReader(rig, frames, (first, last))
    with revising(scene, layer, rig, reader.watched) as revision:
        channels, depsgraph = revision.channels, layer.depsgraph
        revision.draft.require_room(first, last)
        sampling = revision.sample(frames, lambda row: reader.read_frame(row, depsgraph))
        tables, placement = yield from stage(sampling, 0.0, 0.2)
        source = channels.pose(tables, placement, frames)
        cycle = _cycle(rig, reader, source, first)
        reader.contacts.period = cycle.period
        join = (False, False) if settings.loop else revision.joins(first, last)
        fit = reader.rigging.fit(reader.problem(cycle.pose))

        def key(driven: ikcore.Result, shape: Shape | None = None) -> Job[None]:
            motions = _motions(channels, tables, source, driven)
            return revision.key(frames, tables, motions, shape, settings.loop and ends_on_its_start(driven))

        def show(driven: ikcore.Result) -> Job[Floats]:
            yield from stage(key(driven), 0.75, 0.8)
            return (yield from stage(revision.measure(frames, _bones_read(reader, fit.problem)), 0.8, 1.0))

        few = settings.use_few_keys and last > first
        settling = fit.settle(lambda problem, _start: stage(_solve(rig, reader, problem, join), 0.2, 0.75), show)
        result = yield from stage(settling, 0.0, 0.6 if few else 1.0)
        goals, world = goal_reports(reader.goals, result, frames, reader.skeleton.size), result.world
        warnings = [*reader.warnings, *result.warnings]
        warnings += loop_warnings(fit.modelled(result)) if settings.loop else []
        warnings += join_warnings(result, reader.rigging.world(source), frames, join) if any(join) else []
        if few:
            fitter = KeyFitter(revision, frames, tables, result, is_plain=not reader.rigging.watched)
            world = yield from stage(fitter.rekey(partial(key, result)), 0.6, 1.0)
            goals = fitter.judged(goal_reports(reader.goals, result.measured_on(world), frames, reader.skeleton.size))
            warnings += fitter.warnings
        revision.commit()
    store_misses(rig, reader.goals, goals)
    store_verdicts(reader.goals, fit.modelled(result), frames)
    slides = reader.contacts.slide(), reader.contacts.slide(world)
    return Report(first, last, goals, warnings + revision.draft.warnings, time.perf_counter() - started, *slides)


def _cycle(rig: Any, reader: ProblemReader, source: ikcore.Pose, first: int) -> ikcore.motion.Cycle:
    """The source with its seam closed if Loop is on; else as it is, with a period of 0."""
    if not rig.tether.loop:
        return ikcore.motion.Cycle(source, 0)
    if ikcore.motion.has_lone_first_pose(source):
        reader.warnings.append(f"Frame {first} is a pose of its own, which spoils the loop. Start a frame later.")
    return ikcore.motion.close_loop(reader.skeleton, source, rig.tether.floating_bone or None)


def _solve(rig: Any, reader: ProblemReader, problem: ikcore.Problem, join: tuple[bool, bool]) -> Job[ikcore.Result]:
    source, settings = problem.source_pose, rig.tether
    solver = partial(
        ikcore.solve_clip, smoothness=settings.smoothness, loop=settings.loop, join=join, method=reader.method
    )
    softness = settings.posing.softness
    result = yield from compute(lambda progress: ikcore.solve_softly(solver, problem, softness, progress))
    if ikcore.motion.has_lone_first_pose(source) and not any(goal.presence[0] for goal in problem.goals):
        # The body prepares for what is coming, but a T-pose before a capture is no part of the motion.
        result.pose.location[0], result.pose.rotation[0] = source.location[0], source.rotation[0]
    return replace(result)


def _motions(channels: Channels, tables: Table, source: ikcore.Pose, solved: ikcore.Result) -> dict[Channel, Motion]:
    """What differs from the source as it was sampled, before a loop was closed."""
    motions = channels.motions(tables, replace(solved, problem=replace(solved.problem, source=source)))
    scaled = (solved.pose.scale != source.scale).any(0)
    for bone in np.flatnonzero(scaled.any(1)).tolist():
        motions[Channel(bone, "scale")] = Motion(solved.pose.scale[:, bone], scaled[bone])
    return motions


def _bones_read(reader: ProblemReader, problem: ikcore.Problem) -> set[int]:
    names = [each.bone for goal in problem.goals for each in goal.reads]
    names += [spot.bone for footing in reader.contacts.footings for spot in footing.spots]
    return set(problem.skeleton.needed_for(map(problem.skeleton.index, names)))


def back_to_source(context: Any, rig: Any) -> None:
    """Gives the rig the action and pose that it had before its bake. An edited bake stays in the file."""
    channels = Channels(rig)
    baked = _require_bake(channels)
    unsolved = without_solve(channels, channels.read(), context.scene.frame_current_final)
    _with_goal_keys(baked, rig).apply(rig)
    channels.write(baked.without_keys(unsolved))
    forget_bake(rig)
    rig.tether.baking.solve_record = ""
    store_misses(rig)
    if baked.edited:
        protect(baked.assignment.action)
    else:
        discard(baked.assignment.action)
    rig.update_tag(refresh={"TIME"})
    context.view_layer.update()


def keep_bake(rig: Any) -> None:
    """Makes the bake the source of the next one. The old source stays in the file."""
    _require_bake(Channels(rig))
    forget_bake(rig)


def _require_bake(channels: Channels) -> Bake:
    baked = find_bake(channels)
    if baked is None:
        raise SceneError(f'The active action of "{channels.rig.name}" is not a bake. Bake first.')
    return baked


def _with_goal_keys(baked: Bake, rig: Any) -> Assignment:
    """The bake's source; a copy of it, if it lacks goal settings that were keyed since."""
    source, curves = baked.source, Curves(baked.assignment)
    if fingerprint(curves.settings()) == fingerprint(Curves(source).settings()):
        return source
    action, slot = writable_copy(source, rig, (source.action or rig).name)
    source = replace(source, action=action, slot=slot)
    Curves(source).adopt_settings(curves)
    return source
