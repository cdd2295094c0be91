"""Draws the demo as Blender plays it: an animated picture, and a still one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..properties.types import Context
from .builder import VIEW
from .gif import write_gif
from .raster import Renderer, Triangles, read_triangles

WIDTH = 880
_SAMPLED = 6  # frames that decide the framing and the palette
_LEVELS = np.linspace(0, 1, 4096)
_SRGB = np.round(255 * np.where(_LEVELS < 0.0031, 12.92 * _LEVELS, 1.055 * _LEVELS ** (1 / 2.4) - 0.055)).astype(
    np.uint8
)


class Picture:
    """Draws the meshes and curves of the scene. What has no parent and no animation is taken to stand still."""

    def __init__(self, context: Context) -> None:
        self._context, scene = context, context.scene
        shown = [obj for obj in scene.objects if obj.type in {"MESH", "CURVE"}]
        self._moving = [obj for obj in shown if obj.parent or obj.animation_data]
        self._sampled = np.linspace(scene.frame_start, scene.frame_end, _SAMPLED, dtype=int).tolist()
        scenery = read_triangles([obj for obj in shown if obj not in self._moving], context.evaluated_depsgraph_get())
        bounds = np.concatenate([each.corners for each in (scenery, *map(self._read, self._sampled))])
        self._renderer = Renderer(scenery, bounds.reshape(-1, 3), VIEW, WIDTH)

    def draw(self, frame: int) -> np.ndarray:
        """One frame (H, W, 3), as bytes of sRGB."""
        linear = self._renderer.draw(self._read(frame)).clip(0, 1)
        return _SRGB[(linear * (len(_SRGB) - 1)).astype(np.uint16)]

    def save_animation(self, path: Path, frames: Sequence[int]) -> None:
        """Writes a GIF."""
        sample = np.array([self.draw(frame) for frame in self._sampled])
        write_gif(path, map(self.draw, frames), sample, self._context.scene.render.fps)

    def save_still(self, path: Path, frame: int) -> None:
        """Writes a PNG."""
        pixels = self.draw(frame)[::-1] / 255
        image: Any = bpy.data.images.new("Picture", *pixels.shape[1::-1])
        image.pixels.foreach_set(np.dstack([pixels, np.ones(pixels.shape[:2])]).astype(np.float32).ravel())
        image.save(filepath=str(path))
        bpy.data.images.remove(image)

    def _read(self, frame: int) -> Triangles:
        self._context.scene.frame_set(frame)
        return read_triangles(self._moving, self._context.evaluated_depsgraph_get())
