"""What Tether draws in the 3D view: goals, limits, frames on curves, balance, and the drag in hand."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from typing import Any

import bpy
import numpy as np

from ..deferred import backend
from ..properties.format import is_newer
from ..scene.rig.selection import active_rig, selected_bones
from .canvas import DIAMOND, ROUND, Canvas, Colour

MET: Colour = (0.25, 0.9, 0.35)
MISSED: Colour = (1.0, 0.2, 0.15)
NEUTRAL: Colour = (0.9, 0.9, 0.9)
RANGE: Colour = (0.3, 0.7, 1.0)
AT_LIMIT: Colour = (1.0, 0.6, 0.1)
CHAIN: Colour = (1.0, 0.9, 0.3)
VERDICTS = {True: MET, False: MISSED, None: NEUTRAL}

MOST_DIALS = 24
MOST_LABELS = 12
SMOOTH = 48  # points of an arc or a rim

_drawing = ExitStack()


def shown_rig(context: Any) -> Any:
    """The rig whose overlays this view shows, or None."""
    rig, space = active_rig(context), context.space_data
    posed = rig is not None and rig.pose is not None and rig.mode != "EDIT" and rig.data.pose_position == "POSE"
    return (
        rig if posed and not is_newer(rig) and space.overlay.show_overlays and rig.visible_get(viewport=space) else None
    )


def _draw() -> None:
    context: Any = bpy.context
    rig = shown_rig(context)
    if rig is None:
        return
    canvas, settings = Canvas(context), rig.tether.posing
    goals = {index: goal for index, goal in enumerate(rig.tether.goals) if goal.enabled}
    needs_span = any(goal.follows_curve or goal.fade_in or goal.fade_out for goal in goals.values())
    span = backend.default_range(context.scene, rig) if needs_span else (0, 0)
    world = (
        backend.goal_status.bone_matrices(rig)
        if goals or backend.Drag.shown or settings.show_balance
        else np.empty((0, 4, 4))
    )
    if settings.show_balance:
        with suppress(backend.ikcore.TetherError):  # here and below: the panel says what is wrong
            _draw_balance(canvas, *backend.goal_status.balance(context, rig, span, world))
    if settings.show_limits and rig.mode == "POSE":
        _draw_limits(canvas, rig)
    for index, goal in goals.items():
        with suppress(backend.ikcore.TetherError):
            standing = backend.goal_status.standing(context, rig, index, span, world)
            if settings.show_paths and goal.follows_curve and goal.kind in ("POSITION", "POSE"):
                _draw_ticks(canvas, goal, *backend.goal_status.ticks(context, goal, span))
            if settings.show_goals and standing:
                _draw_goal(canvas, standing, goal.pin)
    if backend.Drag.shown:
        _draw_drag(canvas, backend.Drag.shown, world)
    if backend.Recording.trail:
        canvas.line(np.array(list(backend.Recording.trail.values())), CHAIN, 2.5)


def _draw_goal(canvas: Canvas, standing: backend.goal_status.GoalStatus, pin: bool) -> None:
    colour = VERDICTS[standing.met]
    if not standing.met:
        canvas.line(np.array([standing.point, standing.mark]), colour, 2)
        canvas.markers(standing.mark[None], colour, 2.5)
    canvas.markers(standing.point[None], colour, *((8, DIAMOND) if pin else (5.5, ROUND)))


def _draw_ticks(canvas: Canvas, goal: Any, frames: np.ndarray, points: np.ndarray) -> None:
    missed = np.isin(frames, goal.verdict.missed_frames)
    canvas.segments(np.stack([points[:-1], points[1:]], 1)[missed[:-1] & missed[1:]], MISSED, 4)
    canvas.markers(points[~missed], NEUTRAL, 1.5)
    canvas.markers(points[missed], MISSED, 2)
    every = 10 * (1 + np.ptp(frames) // (10 * MOST_LABELS)) if len(frames) else 1
    for row in np.flatnonzero(frames % every == 0):
        colour = MISSED if missed[row] else NEUTRAL
        canvas.markers(points[row, None], colour, 3)
        canvas.text(points[row], str(frames[row]), colour)


def _draw_limits(canvas: Canvas, rig: Any) -> None:
    """While dragging, the joints that have run out of room; else the selected ones."""
    drag = backend.Drag.shown
    for name in drag.stopped() if drag else selected_bones(rig)[:MOST_DIALS]:
        with suppress(backend.ikcore.TetherError):
            _draw_dial(canvas, backend.LimitGizmo(rig.pose.bones[name]))


def _draw_dial(canvas: Canvas, dial: backend.LimitGizmo) -> None:
    at_ends = dial.at_ends()
    for axis in dial.limited:
        in_cone = dial.has_cone and axis != 1
        if in_cone and axis == 2:
            continue
        colour = AT_LIMIT if at_ends[axis] or (in_cone and at_ends[2]) else RANGE
        low, high = dial.ends(axis)
        edge = dial.rim(SMOOTH + 1) if in_cone else dial.arc(axis, np.linspace(low, high, SMOOTH + 1))
        canvas.fan(dial.head, edge, colour, 0.16)
        canvas.line(edge, colour, 2)
        spokes = edge[:: SMOOTH // 4 if in_cone else SMOOTH]
        canvas.segments(np.stack(np.broadcast_arrays(dial.head, spokes), 1), colour, 1, 0.7)
        canvas.line(np.array([dial.head, dial.needle(axis)]), NEUTRAL, 1.5)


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


def _draw_drag(canvas: Canvas, drag: backend.Drag, world: np.ndarray) -> None:
    grip = np.array(drag.grip.place(drag.rig))
    if drag.chain_length:
        canvas.line(np.array([*(world[drag.rig.pose.bones.find(name), :3, 3] for name in drag.chain), grip]), CHAIN, 3)
    canvas.line(np.array([grip, drag.point]), MISSED, 2)
    canvas.markers(grip[None], CHAIN, 5.5)


def register() -> None:
    """Starts drawing."""
    view: Any = bpy.types.SpaceView3D
    _drawing.callback(view.draw_handler_remove, view.draw_handler_add(_draw, (), "WINDOW", "POST_PIXEL"), "WINDOW")


def unregister() -> None:
    """Undoes `register`."""
    _drawing.close()
