"""Show Physics: the masses, the centre of mass with its path, the supports and the impossible frames."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, cast

import bpy
import gpu
import numpy as np

from ..jobs.findings import stored_findings
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig
from .canvas import Canvas, Floats
from .overlay import CHAIN, MET, MISSED, NEUTRAL, RANGE, shown_rig
from .timeline import HEADROOM, draw_bars

if TYPE_CHECKING:
    from ..jobs.physics_trace import Trace

LIGHT = 0.004  # of the whole mass: lighter bones are not drawn
MASS_RADIUS = 16  # pixels, of a dot that would stand for the whole mass
MOST_FRAMES = 250  # of the path, to each side of the current frame
BAND = 8  # pixels


def _draw_view() -> None:
    context = cast(Context, bpy.context)
    if (rig := shown_rig(context)) and rig.tether.physics.show_physics:
        from ..core import ikcore

        with suppress(ikcore.TetherError):  # the jobs say what is wrong
            draw_physics(Canvas(context), rig, context.scene.frame_current_final)


def draw_physics(canvas: Canvas, rig: Rig, frame: float) -> None:
    """Draws the masses of the pose that is shown, and what Check last traced if that still holds."""
    from ..jobs.physics_trace import trace_of
    from ..scene.viewport import goal_status

    world, masses, trace = goal_status.bone_matrices(rig), goal_status.weighed(rig)[2], trace_of(rig)
    centre, shares = masses.centre_of_mass(world), masses.mass / masses.total
    for bone in np.flatnonzero(shares > LIGHT):
        place = world[bone, :3] @ np.append(masses.centre[bone], 1)
        canvas.markers(place[None], RANGE, MASS_RADIUS * shares[bone] ** 0.5)
    colour, note = CHAIN, ""
    if trace is None or trace.is_stale(frame, centre):
        note = ": press Trace for its path"
    else:
        _draw_path(canvas, trace, round(frame) - trace.first)
        if (row := trace.row(frame)) is not None:
            _draw_supports(canvas, trace.dynamics.supports[row, trace.dynamics.touching[row]], centre)
            if trace.dynamics.impossible[row]:
                colour, note = MISSED, ": would topple" if trace.dynamics.tipping[row] else ": defies gravity or slips"
    canvas.markers(centre[None], colour, 7)
    canvas.markers(centre[None], NEUTRAL, 2.5)
    canvas.text(centre, f"   {masses.total:.3g} kg{note}", colour)


def _draw_path(canvas: Canvas, trace: Trace, row: int) -> None:
    """A dot on each frame, to show the spacing: yellow in the air, green on the ground, and red if impossible."""
    rows = slice(max(row - MOST_FRAMES, 0), max(row + MOST_FRAMES, 0))
    path, impossible = trace.dynamics.centre[rows], trace.dynamics.impossible[rows]
    standing = trace.dynamics.touching[rows].any(1)
    canvas.line(path, NEUTRAL, 1, 0.7)
    canvas.markers(path[standing & ~impossible], MET, 1.8)
    canvas.markers(path[~standing & ~impossible], CHAIN, 1.8)
    canvas.markers(path[impossible], MISSED, 3)


def _draw_supports(canvas: Canvas, points: Floats, centre: Floats) -> None:
    """The polygon of the heels and toes (N, 3) on the ground, and a plumb line down to it."""
    if not len(points):
        return
    middle = points.mean(0)
    ring = points[np.argsort(np.arctan2(*(points - middle)[:, :2].T))]
    outline = np.concatenate([ring, ring[:1]])
    canvas.fan(middle, outline, MET, 0.25)
    canvas.line(outline, MET, 2)
    canvas.markers(points, MET, 3)
    canvas.line(np.array([centre, (*centre[:2], points[:, 2].min())]), NEUTRAL, 1)


def _draw_timeline() -> None:
    context = cast(Context, bpy.context)
    rig = active_rig(context)
    if rig and rig.tether.physics.show_physics and (checked := stored_findings(rig)):
        scale = context.preferences.system.ui_scale
        top, found = context.region.height - (HEADROOM + 4) * scale, checked.findings
        gpu.state.blend_set("ALPHA")
        draw_bars(
            context.region,
            [each for each in found if each.kind == "IMPOSSIBLE"],
            top - BAND * scale,
            top,
            (*MISSED, 0.8),
        )
        gpu.state.blend_set("NONE")


DRAW_HANDLERS = [
    (bpy.types.SpaceView3D, _draw_view, "POST_PIXEL"),
    (bpy.types.SpaceDopeSheetEditor, _draw_timeline, "POST_PIXEL"),
]
