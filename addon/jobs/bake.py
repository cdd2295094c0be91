"""Bake: solves a range of frames and keys the result in a copy of the rig's action."""

import math
import time
from dataclasses import replace
from typing import cast

import numpy as np
from bpy.types import Depsgraph, Scene, ViewLayer

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.types import Context, Rig
from ..scene.animation.actions import Assignment, Curves, fingerprint, writable_copy
from ..scene.animation.nla import strips_span
from ..scene.animation.placement import restore_transform
from ..scene.animation.source import Bake, bake_purpose, find_bake, forget_bake, source_assignment, without_solve
from ..scene.animation.thrown import taken_back
from ..scene.animation.transaction import discard, open_transaction, protect
from ..scene.problem.collision import collides
from ..scene.problem.reader import ProblemReader
from ..scene.problem.travel import has_travel
from ..scene.rig import staging
from ..scene.rig.channels import Channels
from ..scene.rig.numbers import require_numeric_settings
from .bake_work import BakeWork
from .findings import store_findings
from .footprints import is_planned, store_steps
from .kept_walk import building_on_walk, keep_walk
from .misses import store_diagnoses, store_misses
from .report import Report
from .walking import WalkWork, read_cycle

COLLIDING_GOAL = 10  # a frame with a goal and collision costs at least as much as this many plain ones
LAST_FRAME = 1_048_573  # one before the end of Blender's timeline, since a bake also keys the next frame
NEW_MOTIONS = ("retarget", "join")  # the purposes of the jobs whose frames owe nothing to what the rig played before


def default_range(scene: Scene, rig: Rig, played: bool = False) -> tuple[int, int]:
    """The frames to bake by default: the rig's stored range, else its source action's, else the scene's.

    An action that holds a single pose counts as having no range. `played` is as in `source_span`.
    """
    if rig.tether.use_frame_range:
        return rig.tether.frame_start, rig.tether.frame_end
    return source_span(rig, played) or (scene.frame_start, scene.frame_end)


def source_span(rig: Rig, played: bool = False) -> tuple[int, int] | None:
    """The frames of the rig's source action, if it has more than one.

    A retarget or a join is itself the source of what follows. So is a walk, for a job that works on what is `played`.
    """
    is_source = bake_purpose(rig) in NEW_MOTIONS or (played and is_planned(rig))
    source = Assignment.of(rig) if is_source else source_assignment(rig)
    manual = source.action is not None and source.action.use_frame_range
    span = source.action.frame_range if manual else Curves(source).span()
    if span is None or not 1 <= span[1] - span[0] < math.inf:
        return None
    return math.floor(round(span[0], 2)), math.ceil(round(span[1], 2))


def checked_range(
    scene: Scene, rig: Rig, frame_start: int | None, frame_end: int | None, played: bool = False
) -> tuple[int, int]:
    """The frame range, with missing ends taken from `default_range`.

    Raises:
        TetherError: The range is empty, too long or outside Blender's timeline, or a setting is NaN.
    """
    require_numeric_settings(rig)
    if frame_start is None or frame_end is None:
        first, last = default_range(scene, rig, played)
        frame_start, frame_end = first if frame_start is None else frame_start, last if frame_end is None else frame_end
    if frame_end < frame_start:
        raise SceneError(f"The range {frame_start} to {frame_end} has no frames. Put its end after its start.")
    if max(-frame_start, frame_end) > LAST_FRAME:
        raise SceneError(f"The range {frame_start} to {frame_end} leaves the timeline. Keep it within ±{LAST_FRAME}.")
    ikcore.capacity.require_clip_fits(frame_end - frame_start + 1, len(rig.pose.bones), len(rig.tether.goals))
    return frame_start, frame_end


def bake(context: Context, rig: Rig, frame_start: int | None = None, frame_end: int | None = None) -> Job[Report]:
    """Returns a job that bakes the rig's goals. Missing ends of the range come from `default_range`.

    With no end given or stored, a cycle that has a path is baked until it reaches the end of that.

    Raises:
        TetherError: The rig, a goal or the range is unusable. The scene is left unchanged.
    """
    staging.require_posable(rig)
    first, last = checked_range(context.scene, rig, frame_start, frame_end)
    job = _bake(
        context.scene, context.view_layer, rig, first, last, frame_end is None and not rig.tether.use_frame_range
    )
    walk = find_bake(Channels(rig)) if is_planned(rig) else None
    return _on_walk(rig, job) if walk and (walk.edited or walk.purpose != "bake") else job


def _on_walk(rig: Rig, job: Job[Report]) -> Job[Report]:
    """A bake whose source is a walk, because that has been edited or another job has built on it."""
    with building_on_walk(rig):
        report = yield from job
    if has_travel(rig):
        report.warnings.append(
            "The source had been sent walking already, so its path and stride are applied a second time. "
            "To keep its steps, undo this and press Keep before you bake."
        )
    return report


def _bake(scene: Scene, layer: ViewLayer, rig: Rig, first: int, last: int, open_ended: bool) -> Job[Report]:
    started, cycle = time.perf_counter(), None
    span = (source_span(rig) or strips_span(rig)) if rig.tether.travel.path else None
    if span and (open_ended or first < span[0] or last > span[1]):
        reading = read_cycle(scene, layer, rig, checked_range(scene, rig, *span), first if open_ended else None)
        if (cycle := (yield from stage(reading, 0, 0))) and cycle.last is not None:
            first, last = checked_range(scene, rig, first, cycle.last)
    frames = np.arange(first, last + 1)
    reader, walking = ProblemReader(rig, frames, (first, last)), WalkWork(rig, frames, cycle)
    own = source_span(rig) or (first, last)
    replaces_walk = is_planned(rig) and first <= own[0] and own[1] <= last  # the earlier one may have been longer
    with (
        open_transaction(scene, layer, rig, reader.watched + walking.reader.watched) as transaction,
        ikcore.kernels.job(
            len(frames) * (1 + COLLIDING_GOAL * (len(reader.goals) + bool(rig.tether.contacts)) * collides(rig))
        ),
    ):
        transaction.working_action.require_room(first, last)
        if replaces_walk:
            transaction.working_action.forget_earlier()
        work = BakeWork(transaction, reader, walking, frames, cast(Depsgraph, layer.depsgraph))
        yield from work.run()
        transaction.commit()
    store_steps(rig, work.steps, first, walking.contact_rows(), walking.can_loop)
    store_misses(rig, reader.goals, work.goals)
    store_diagnoses(reader.goals, work.model_result, frames)
    store_findings(rig, first, last, work.findings)
    seconds = time.perf_counter() - started
    return Report(first, last, work.goals, work.warnings, seconds, *work.slides, work.findings, work.findings_before)


def back_to_source(context: Context, rig: Rig) -> None:
    """Restores the action and pose from before the bake. The bake is deleted, unless the user has edited it."""
    channels = Channels(rig)
    baked = _require_bake(channels)
    unsolved = without_solve(channels, channels.read(), context.scene.frame_current_final)
    with taken_back(baked.assignment.action, baked.source.action):
        _with_goal_keys(baked, rig).apply(rig)
    channels.write(baked.without_keys(unsolved))
    restore_transform(rig, rig.tether.baking.transform_record)
    forget_bake(rig)
    rig.tether.baking.solve_record = rig.tether.baking.steps_record = ""
    store_misses(rig)
    if baked.edited:
        protect(baked.assignment.action)
    else:
        discard(baked.assignment.action)
    rig.update_tag(refresh={"TIME"})
    context.view_layer.update()


def keep_bake(rig: Rig) -> None:
    """Makes the bake the source of the next one. The old source stays in the file."""
    _require_bake(Channels(rig))
    if is_planned(rig):
        keep_walk(rig)
    rig.tether.baking.steps_record = ""
    forget_bake(rig)


def _require_bake(channels: Channels) -> Bake:
    baked = find_bake(channels)
    if baked is None:
        raise SceneError(f'The active action of "{channels.rig.name}" is not a bake. Bake first.')
    return baked


def _with_goal_keys(baked: Bake, rig: Rig) -> Assignment:
    """The bake's source action. If goal settings were keyed after the bake, a copy of it with those keys."""
    source, curves = baked.source, Curves(baked.assignment)
    if fingerprint(curves.settings()) == fingerprint(Curves(source).settings()):
        return source
    action, slot = writable_copy(source, rig, (source.action or rig).name)
    blending = source if source.action else baked.assignment  # keys mean what they did only under the same blending
    source = replace(blending, action=action, slot=slot)
    Curves(source).adopt_settings(curves)
    return source
