"""What Tether draws in the 3D view: goals, limits, frames on curves, balance, and the current drag."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, cast

import bpy
import numpy as np

from ..properties.format import is_newer
from ..properties.goal import TetherGoal
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig, selected_bones
from .canvas import DIAMOND, ROUND, Canvas, Colour

if TYPE_CHECKING:
    from ..jobs.dragging import Drag
    from ..scene.viewport.goal_status import GoalStatus
    from ..scene.viewport.limit_gizmo import LimitGizmo

MET: Colour = (0.25, 0.9, 0.35)
MISSED: Colour = (1.0, 0.2, 0.15)
NEUTRAL: Colour = (0.9, 0.9, 0.9)
RANGE: Colour = (0.3, 0.7, 1.0)
AT_LIMIT: Colour = (1.0, 0.6, 0.1)
CHAIN: Colour = (1.0, 0.9, 0.3)
STATUS_COLOURS = {True: MET, False: MISSED, None: NEUTRAL}

MAX_GIZMOS = 24  # selected bones whose limits are drawn
MAX_LABELS = 12  # frame numbers along one curve
ARC_POINTS = 48  # points of an arc or a rim


def shown_rig(context: Context) -> Rig | None:
    """The rig whose overlays this view shows, or None."""
    rig, space = active_rig(context), cast(bpy.types.SpaceView3D, context.space_data)
    if rig is None or rig.pose is None or rig.mode == "EDIT" or rig.data.pose_position != "POSE" or is_newer(rig):
        return None
    return rig if space.overlay.show_overlays and rig.visible_get(viewport=space) else None


def _draw() -> None:
    context = cast(Context, bpy.context)
    if rig := shown_rig(context):
        _draw_rig(context, rig)


def _draw_rig(context: Context, rig: Rig) -> None:
    from ..core import ikcore
    from ..jobs.bake import default_range
    from ..jobs.dragging import Drag
    from ..jobs.recording import Recording
    from ..scene.problem.adapters import adapter_for
    from ..scene.viewport import goal_status
    from ..scene.viewport.limit_gizmo import LimitGizmo

    canvas, settings, drag = Canvas(context), rig.tether.posing, Drag.shown
    adapters = {index: adapter_for(goal) for index, goal in enumerate(rig.tether.goals) if goal.enabled}
    needs_span = any(each.follows_curve or each.goal.fade_in or each.goal.fade_out for each in adapters.values())
    span = default_range(context.scene, rig) if needs_span else (0, 0)
    world = goal_status.bone_matrices(rig) if adapters or drag or settings.show_balance else np.empty((0, 4, 4))
    if settings.show_balance:
        with suppress(ikcore.TetherError):  # here and below: the panel says what is wrong
            _draw_balance(canvas, *goal_status.balance(context, rig, span, world))
    if settings.show_limits and rig.mode == "POSE":
        for name in drag.stopped() if drag else selected_bones(rig)[:MAX_GIZMOS]:  # in a drag, the joints at a limit
            with suppress(ikcore.TetherError):
                _draw_limits(canvas, LimitGizmo(rig.pose.bones[name]))
    for index, adapter in adapters.items():
        with suppress(ikcore.TetherError):
            status = goal_status.measure_goal(context, rig, index, span, world)
            if settings.show_paths and adapter.follows_curve and adapter.holds_point:
                _draw_ticks(canvas, adapter.goal, *goal_status.ticks(context, adapter.goal, span))
            if settings.show_goals and status:
                _draw_goal(canvas, status, adapter.goal.pin)
    if drag:
        _draw_drag(canvas, drag, world)
    if Recording.trail:
        canvas.line(np.array(list(Recording.trail.values())), CHAIN, 2.5)


def _draw_goal(canvas: Canvas, status: GoalStatus, pin: bool) -> None:
    colour = STATUS_COLOURS[status.met]
    if not status.met:
        canvas.line(np.array([status.point, status.target]), colour, 2)
        canvas.markers(status.target[None], colour, 2.5)
    canvas.markers(status.point[None], colour, *((8, DIAMOND) if pin else (5.5, ROUND)))


def _draw_ticks(canvas: Canvas, goal: TetherGoal, frames: np.ndarray, points: np.ndarray) -> None:
    missed = np.isin(frames, goal.verdict.missed_frames)
    canvas.segments(np.stack([points[:-1], points[1:]], 1)[missed[:-1] & missed[1:]], MISSED, 4)
    canvas.markers(points[~missed], NEUTRAL, 1.5)
    canvas.markers(points[missed], MISSED, 2)
    every = 10 * (1 + np.ptp(frames) // (10 * MAX_LABELS)) if len(frames) else 1
    for row in np.flatnonzero(frames % every == 0):
        colour = MISSED if missed[row] else NEUTRAL
        canvas.markers(points[row, None], colour, 3)
        canvas.text(points[row], str(frames[row]), colour)


def _draw_limits(canvas: Canvas, gizmo: LimitGizmo) -> None:
    at_ends = gizmo.at_ends()
    for axis in gizmo.limited:
        in_cone = gizmo.has_cone and axis != 1
        if in_cone and axis == 2:
            continue
        colour = AT_LIMIT if at_ends[axis] or (in_cone and at_ends[2]) else RANGE
        low, high = gizmo.ends(axis)
        edge = gizmo.rim(ARC_POINTS + 1) if in_cone else gizmo.arc(axis, np.linspace(low, high, ARC_POINTS + 1))
        canvas.fan(gizmo.head, edge, colour, 0.16)
        canvas.line(edge, colour, 2)
        spokes = edge[:: ARC_POINTS // 4 if in_cone else ARC_POINTS]
        canvas.segments(np.stack(np.broadcast_arrays(gizmo.head, spokes), 1), colour, 1, 0.7)
        canvas.line(np.array([gizmo.head, gizmo.needle(axis)]), NEUTRAL, 1.5)


def _draw_balance(canvas: Canvas, centre: np.ndarray, corners: np.ndarray) -> None:
    colour = NEUTRAL
    if len(corners):
        outline, below = np.concatenate([corners, corners[:1]]), np.array([*centre[:2], corners[0, 2]])
        sides = np.cross(np.diff(outline, axis=0), below - corners)[:, 2]
        margin = 1e-3 * np.ptp(corners, axis=0).max() ** 2
        colour = MET if len(corners) > 2 and (sides.min() >= -margin or sides.max() <= margin) else MISSED
        canvas.fan(corners.mean(0), outline, colour, 0.2)
        canvas.line(outline, colour)
        canvas.line(np.array([centre, below]), colour, 1)
        canvas.markers(below[None], colour, 3)
    canvas.markers(centre[None], colour, 7)
    canvas.markers(centre[None], NEUTRAL, 2.5)


def _draw_drag(canvas: Canvas, drag: Drag, world: np.ndarray) -> None:
    grip = np.array(drag.grip.place(drag.rig))
    if drag.chain_length:
        canvas.line(np.array([*(world[drag.rig.pose.bones.find(name), :3, 3] for name in drag.chain), grip]), CHAIN, 3)
    canvas.line(np.array([grip, drag.point]), MISSED, 2)
    canvas.markers(grip[None], CHAIN, 5.5)


DRAW_HANDLERS = [(bpy.types.SpaceView3D, _draw, "POST_PIXEL")]
