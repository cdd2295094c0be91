"""Optimise Keys and Optimise Motion. Like Bake, each writes a copy of the rig's action."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Scene, ViewLayer
from numpy.typing import NDArray

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.types import Context, Rig
from ..scene.animation.actions import Assignment, Curves
from ..scene.animation.key_poses import KeyPoses, with_proxy_channels
from ..scene.problem.physics import DemandReader, read_expressions
from ..scene.rig import staging
from ..scene.rig.selection import selected_bones
from .bake import LAST_FRAME, default_range
from .physics_report import PhysicsReport, recalled
from .physics_work import working

_MARGIN = 2  # frames read on either side of a window, for the speed at its ends
_PIN_METRES, _PIN_SHARE = 0.0009, 5e-4  # the pin tolerance between keys: at most, and per figure size


def optimize_keys(
    context: Context, rig: Rig, frame_start: int | None = None, frame_end: int | None = None
) -> Job[PhysicsReport]:
    """The job that chooses handles and times for a rig's keys: those in the given range, else the stored one, else all.

    Raises:
        TetherError: The rig, its keys or a demand is unusable. The scene is left as it was.
    """
    first, last = checked_range(rig, frame_start, frame_end, (-LAST_FRAME, LAST_FRAME), context.scene)
    return _optimize_keys(context.scene, context.view_layer, rig, first, last)


def optimize_motion(
    context: Context,
    rig: Rig,
    frame_start: int | None = None,
    frame_end: int | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Job[PhysicsReport]:
    """The job that optimises a rig's whole motion over the given range, else the stored one, else Bake's.

    Once `should_stop` returns True it stops and keeps what it has, and the next run goes on from there.

    Raises:
        TetherError: The rig, a demand or an expression is unusable. The scene is left as it was.
    """
    first, last = checked_range(rig, frame_start, frame_end, None, context.scene)
    return _optimize_motion(context.scene, context.view_layer, rig, first, last, should_stop)


def checked_range(
    rig: Rig, start: int | None, end: int | None, default: tuple[int, int] | None, scene: Scene
) -> tuple[int, int]:
    """The given frames, else the stored ones, else `default`, else those that are played. Raises if there are none."""
    staging.require_posable(rig)
    settings = rig.tether.physics
    own = settings.frame_start, settings.frame_end
    stored = own if settings.use_frame_range else default or _played_range(scene, rig)
    first, last = stored[0] if start is None else start, stored[1] if end is None else end
    if not -LAST_FRAME <= first < last <= LAST_FRAME:
        raise SceneError(f"The frames {first} to {last} cannot be optimised. Put the end after the start.")
    return first, last


def _played_range(scene: Scene, rig: Rig) -> tuple[int, int]:
    """Bake's range, or that of the last optimisation if it spans the action, which it may have made longer."""
    report, span = recalled(rig), Curves(Assignment.of(rig)).span()
    if report and span and not rig.tether.use_frame_range:
        last = report["frame_start"], report["frame_end"]
        if np.abs(np.subtract(span, last)).max() <= 1:  # guard keys lie a frame outside
            return last
    return default_range(scene, rig, played=True)


def _optimize_keys(scene: Scene, layer: ViewLayer, rig: Rig, first: int, last: int) -> Job[PhysicsReport]:
    settings = rig.tether.physics
    with working(scene, layer, rig, f"keys {first} {last}") as work:
        poses = KeyPoses(work.transaction, first, last)
        origin = math.floor(poses.frames[0])
        ikcore.physics.require_keys_fit(poses.frames)
        frames = np.arange(origin, math.ceil(poses.frames[-1]) + 1)
        fit = yield from work.read(frames, (poses.frames[0], poses.frames[-1]))
        keys = poses.read(work.tables[0], origin, *_locks(poses, work.demands))
        keys = with_proxy_channels(keys, fit.problem, work.source, work.physics.masses)
        size = ikcore.figure.scales.world_size(fit.problem.skeleton, work.source.placement)
        tolerance = min(_PIN_METRES / rig.tether.character.metres_per_unit(), _PIN_SHARE * size)
        steps = ikcore.physics.optimize_keys_steps(
            fit.problem,
            work.physics,
            keys,
            work.demands.read(origin, work.physics),
            stretch=settings.stretch if settings.retime else 1,
            keep_timing=settings.keep_timing,
            whole_frames=settings.whole_frames,
            tolerance=tolerance,
        )
        found = yield from stage(steps, 0.05, 0.95)
        poses.write(found, work.tables[0], origin)
        world = yield from stage(work.measure(frames), 0.95, 0.97)
        result = fit.observe(ikcore.Result(fit.problem, work.source), world)
        moved = found.frames[~found.extra] + origin
        retime = partial(np.interp, xp=poses.frames, fp=moved)
        return (yield from work.finish(found, result, (moved[0], moved[-1]), retime, tolerance / 0.9))


def _locks(poses: KeyPoses, demands: DemandReader) -> NDArray[np.bool_]:
    """Which keys (2, M) keep their time, and which their handles."""
    locked, held = locks = np.zeros((2, len(poses.frames)), bool)
    locked[-1] = not poses.open_ended
    for item, frame in demands.frames.items():
        key = np.abs(poses.frames - frame).argmin()
        if abs(poses.frames[key] - frame) > 1e-3:
            raise SceneError(f'"{item.label}" is not on a key. Move it to one, such as frame {poses.frames[key]:g}.')
        locked[key] |= demands.keeps_its_time(item)
        held[key] |= item.kind == "KEY" and item.lock_handles
    return locks


def _optimize_motion(
    scene: Scene, layer: ViewLayer, rig: Rig, first: int, last: int, should_stop: Callable[[], bool]
) -> Job[PhysicsReport]:
    settings = rig.tether.physics
    with working(scene, layer, rig, f"motion {first} {last}") as work:
        transaction, bones = work.transaction, selected_bones(rig) if settings.only_selected else None
        ikcore.physics.require_motion_fits(work.figure(), work.physics, last - first, bones)
        transaction.working_action.require_room(first, last)
        before, after = (_MARGIN * joins for joins in transaction.joins(first, last))
        frames = np.arange(first - before, last + after + 1)
        fit = yield from work.read(frames, (first, last))
        if before and ikcore.motion.has_lone_first_pose(work.source[before - 1 :]):
            frames, before = frames[before:], 0
        elif not before and ikcore.motion.has_lone_first_pose(work.source):
            frames, first = frames[1:], first + 1
        if len(frames) < len(work.source):  # the leap from the T-pose that starts a capture is no motion
            fit = yield from work.read(frames, (first, last))
        window = slice(before, before + last - first + 1)
        steps = ikcore.physics.optimize_motion_steps(
            fit.problem,
            work.physics,
            work.demands.read(first - before, work.physics),
            expressions := read_expressions(rig, first - before),
            effort=None if settings.only_expressions and expressions else settings.effort,
            window=(window.start, window.stop - 1),
            hold_ends=settings.hold_ends,
            hold_poses=[
                at - frames[0] for item, at in work.demands.frames.items() if item.kind == "KEY" and item.hold_pose
            ],
            bones=bones,
            method=settings.method,
            locked_levels=settings.locked_levels,
            iterations=settings.iterations,
            progress=lambda share: should_stop(),
        )

        found = yield from stage(steps, 0.05, 0.9)
        if should_stop():
            transaction.purpose = "stopped"
            found = replace(found, warnings=("Stopped early. Edit the result if you like, and run again to go on.",))
        result = yield from stage(work.settle(fit, found.result, window), 0.9, 0.97)
        return (yield from work.finish(found, result, (first, last)))
