"""Draws lines, faces, markers and text at points of the world, over the finished 3D view."""

from typing import Any

import blf
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from numpy.typing import NDArray

from ..properties.types import Context

Floats = NDArray[np.floating[Any]]
Colour = tuple[float, float, float]

SHADOW: Colour = (0.05, 0.05, 0.05)
ROUND, DIAMOND = 20, 4  # the corners of a marker
FONT_SIZE = 10


class Canvas:
    """For a draw handler of type POST_PIXEL. Widths and radii are pixels at an interface scale of 1."""

    def __init__(self, context: Context) -> None:
        from ..scene.viewport.screen import Screen

        self._screen = Screen(context)

    def line(self, points: Floats, colour: Colour, width: float = 1.5, alpha: float = 1.0) -> None:
        """A polyline through points (N, 3)."""
        self.segments(np.stack([points[:-1], points[1:]], 1), colour, width, alpha)

    def segments(self, ends: Floats, colour: Colour, width: float = 1.5, alpha: float = 1.0) -> None:
        """Line segments between pairs of points (N, 2, 3)."""
        shader, region = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR"), self._screen.region
        shader.uniform_float("viewportSize", (region.width, region.height))
        shader.uniform_float("lineWidth", width * self._screen.scale)
        self._draw(shader, "LINES", self._screen.pixels(ends.reshape(-1, 3)).reshape(-1, 2, 2), (*colour, alpha))

    def fan(self, centre: Floats, edge: Floats, colour: Colour, alpha: float) -> None:
        """A triangle fan from a point (3,) to a polyline (N, 3)."""
        self._fans(self._screen.pixels(centre[None]), self._screen.pixels(edge)[None], (*colour, alpha))

    def markers(self, points: Floats, colour: Colour, radius: float, corners: int = ROUND) -> None:
        """Dots at points (N, 3), each with a dark edge so that it shows on any background."""
        centres, around = self._screen.pixels(points), np.linspace(0, 2 * np.pi, corners + 1)
        outline = self._screen.scale * np.stack([np.cos(around), np.sin(around)], 1)
        self._fans(centres, centres[:, None] + (radius + 1.5) * outline, (*SHADOW, 0.8))
        self._fans(centres, centres[:, None] + radius * outline, (*colour, 1))

    def text(self, point: Floats, text: str, colour: Colour) -> None:
        """A label beside a point (3,)."""
        x, y = self._screen.pixels(point[None])[0] + 6 * self._screen.scale
        if np.isfinite(x + y):
            blf.size(0, FONT_SIZE * self._screen.scale)
            blf.color(0, *colour, 1)
            blf.position(0, round(x), round(y), 0)
            blf.draw(0, text)

    def _fans(self, centres: Floats, edges: Floats, colour: tuple[float, ...]) -> None:
        triangles = np.stack(np.broadcast_arrays(centres[:, None], edges[:, :-1], edges[:, 1:]), 2).reshape(-1, 3, 2)
        self._draw(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", triangles, colour)

    def _draw(self, shader: gpu.types.GPUShader, kind: str, shapes: Floats, colour: tuple[float, ...]) -> None:
        pixels = shapes[np.isfinite(shapes).all((1, 2))].reshape(-1, 2)
        if len(pixels):
            shader.uniform_float("color", colour)
            gpu.state.blend_set("ALPHA")
            positions: Any = np.pad(pixels, ((0, 0), (0, 1))).astype(np.float32)
            batch_for_shader(shader, kind, {"pos": positions}).draw(shader)
            gpu.state.blend_set("NONE")
