"""Draws the paths from before and after an optimisation, with a dot on each frame to show the spacing."""

from typing import cast

import bpy
import gpu
from bpy.types import Region, SpaceView3D
from gpu_extras.batch import batch_for_shader

from ..properties.types import Context
from ..scene.rig.selection import active_rig

BEFORE, AFTER = (0.75, 0.75, 0.75, 0.6), (1.0, 0.55, 0.1, 1.0)


def _draw() -> None:
    context = cast(Context, bpy.context)
    rig, space = active_rig(context), cast(SpaceView3D, context.space_data)
    if rig is None or not rig.tether.physics.show_paths or not space.overlay.show_overlays:
        return
    from ..jobs.physics_report import recalled

    if report := recalled(rig):
        for paths, colour in zip(report["paths"], (BEFORE, AFTER), strict=True):
            for path in paths:
                _draw_path(path, colour, context.preferences.system.ui_scale)


def _draw_path(points: list[list[float]], colour: tuple[float, ...], scale: float) -> None:
    gpu.state.blend_set("ALPHA")
    region = cast(Region, bpy.context.region)
    line = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    line.uniform_float("viewportSize", (region.width, region.height))
    line.uniform_float("lineWidth", 1.5 * scale)
    line.uniform_float("color", colour)
    batch_for_shader(line, "LINE_STRIP", {"pos": points}).draw(line)
    dots = gpu.shader.from_builtin("POINT_UNIFORM_COLOR" if bpy.app.version >= (4, 5) else "UNIFORM_COLOR")
    dots.uniform_float("color", colour)
    gpu.state.point_size_set(4 * scale)
    batch_for_shader(dots, "POINTS", {"pos": points}).draw(dots)
    gpu.state.point_size_set(1)
    gpu.state.blend_set("NONE")


DRAW_HANDLERS = [(SpaceView3D, _draw, "POST_VIEW")]
