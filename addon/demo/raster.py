"""A small z-buffer renderer with one sun and its shadows.

Blender's quick engines need a graphics driver, which a server may lack, and Cycles takes minutes for an animation.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import scipy
from bpy.types import Depsgraph, Object
from mathutils import Vector

from ..core import Floats, Ints, ikcore

SAMPLES = 2  # along each side of a pixel
SUN = Vector((-0.45, -0.55, 1)).normalized()  # the way to it
_SKY, _GROUND, _SUNLIGHT = np.array([[0.56, 0.6, 0.68], [0.4, 0.36, 0.33], [0.66, 0.6, 0.5]])
_BIAS = 0.035  # metres by which a caster must be nearer to the sun


class Triangles(NamedTuple):
    """T triangles: their corners (T, 3, 3) in the world, the normals there (T, 3, 3), and their colours (T, 3)."""

    corners: Floats
    normals: Floats
    colours: Floats


def read_triangles(objects: Sequence[Object], depsgraph: Depsgraph) -> Triangles:
    """The evaluated surfaces of some objects, which are not scaled."""
    parts = []
    for obj in (each.evaluated_get(depsgraph) for each in objects):
        mesh, matrix = cast(Any, obj.to_mesh()), np.array(obj.matrix_world)
        faces = mesh.loop_triangles
        corners = _read(mesh.vertices, "co", 3, np.float32)[_read(faces, "vertices", 3, np.int32)]
        normals = _read(mesh.corner_normals, "vector", 3, np.float32)[_read(faces, "loops", 3, np.int32)]
        colours = np.array([each.diffuse_color[:3] for each in mesh.materials])
        shades = _read(faces, "material_index", 1, np.int32)[:, 0]
        parts.append((corners @ matrix[:3, :3].T + matrix[:3, 3], normals @ matrix[:3, :3].T, colours[shades]))
        obj.to_mesh_clear()
    return Triangles(*map(np.concatenate, zip(*parts, strict=True)))


def _read(items: Any, name: str, width: int, kind: type) -> np.ndarray:
    values: np.ndarray = np.empty((len(items), width), kind)
    items.foreach_get(name, values.ravel())
    return values


class View:
    """An orthographic camera that frames some `points` (N, 3) from a `direction`, in a picture `width` pixels wide."""

    def __init__(self, points: Floats, direction: Vector, width: int, margin: float = 0.08) -> None:
        self._axes = np.array(direction.to_track_quat("Z", "Y").to_matrix()) * (1, -1, -1)  # right, down, away
        seen = points @ self._axes
        self._low, extent = seen.min(0) - margin, np.ptp(seen, axis=0) + 2 * margin
        self._scale = np.array([width / extent[0], width / extent[0], 1])
        self.width, self.height = width, int(extent[1] * self._scale[1]) // SAMPLES * SAMPLES

    def project(self, points: Floats) -> Floats:
        """World points (..., 3) as a column, a row and a depth in metres."""
        return ((points.reshape(-1, 3) @ self._axes - self._low) * self._scale).reshape(points.shape)

    def nearest(self, triangles: Triangles) -> tuple[Ints, Ints, Floats, Floats]:
        """The N pixels that triangles cover, each with its nearest triangle, barycentric weights (N, 3) and depth."""
        x, y, z = np.ascontiguousarray(self.project(triangles.corners).T)
        areas = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
        left, right, top, bottom = (
            np.ceil(bound).clip(0, size).astype(int)
            for values, size in ((x, self.width), (y, self.height))
            for bound in (values.min(0), values.max(0))
        )
        which, rows = ikcore.arrays.ranges(
            top, np.where((areas < -1e-9) & (right > left), bottom, top)
        )  # front faces only
        # Along a row, each corner's weight is linear in the column. The row's span is where all are positive.
        x, y = x[:, which], y[:, which] - rows
        after, before = [1, 2, 0], [2, 0, 1]
        slopes, starts = np.array([y[after] - y[before], x[after] * y[before] - x[before] * y[after]]) / areas[which]
        zeros = np.ceil(-starts / np.where(slopes == 0, 1, slopes))
        first = np.where(slopes > 0, zeros, 0).max(0).clip(0, self.width).astype(int)
        span, columns = ikcore.arrays.ranges(
            first, np.where(slopes < 0, zeros, self.width).min(0).clip(first, self.width).astype(int)
        )
        which, pixels = which[span], rows[span] * self.width + columns
        weights = (starts.take(span, 1) + slopes.take(span, 1) * columns).T
        depths = np.einsum("nc,cn->n", weights, z.take(which, 1))
        order = np.argsort(pixels + depths / (depths.max() + 1))
        order = order[np.r_[True, np.diff(pixels[order]) > 0]]
        return pixels[order], which[order], weights[order], depths[order]

    def depths(self, triangles: Triangles) -> Floats:
        """The depth of each pixel (H W,)."""
        pixels, *_, depths = self.nearest(triangles)
        buffer = np.full(self.width * self.height, np.inf)
        buffer[pixels] = depths
        return buffer


class Renderer:
    """Draws moving things in front of still `scenery`, on which both cast shadows.

    Args:
        scenery: What stands still.
        bounds: (N, 3), the points that must be in view.
        direction: From the scene to the viewer.
        width: Of the picture, in pixels.
    """

    def __init__(self, scenery: Triangles, bounds: Floats, direction: Vector, width: int) -> None:
        self._view, self._sun = View(bounds, direction, SAMPLES * width), View(bounds, SUN, width)
        self._shape = self._view.height // SAMPLES, width
        pixels, which, weights, depths = self._view.nearest(scenery)
        self._depths = np.full(self._view.width * self._view.height, np.inf)
        self._depths[pixels] = depths
        ambient, direct = _lit(scenery, which, weights)
        self._ambient, self._direct = 1 + self._summed(pixels, ambient - 1), self._summed(pixels, direct)
        # The scenery's shadows are looked up once for each pixel, at any one of its samples.
        self._receivers, first = np.unique(self._pixel_of(pixels), return_index=True)
        points = self._sun.project(np.einsum("nc,ncx->nx", weights[first], scenery.corners[which[first]]))
        self._texels, self._from_sun = points[:, 1::-1].round().astype(int) @ (self._sun.width, 1), points[:, 2]
        self._shadows = self._sun.depths(scenery)

    def draw(self, moving: Triangles) -> Floats:
        """The picture (H, W, 3) in linear colours, on white."""
        sunny = np.ones(self._shape, np.float32)
        casters = np.minimum(self._shadows, self._sun.depths(moving))
        sunny.ravel()[self._receivers] = casters[self._texels] > self._from_sun - _BIAS
        picture = self._ambient + self._direct * scipy.ndimage.uniform_filter(sunny, 3).reshape(-1, 1)
        pixels, which, weights, depths = self._view.nearest(moving)
        shown = depths < self._depths[pixels]
        ambient, direct = _lit(moving, which[shown], weights[shown])
        picture += self._summed(pixels[shown], ambient + direct - picture[self._pixel_of(pixels[shown])])
        return picture.reshape(*self._shape, 3)

    def _pixel_of(self, samples: Ints) -> Ints:
        rows, columns = np.divmod(samples, self._view.width)
        return rows // SAMPLES * self._shape[1] + columns // SAMPLES

    def _summed(self, samples: Ints, colours: Floats) -> Floats:
        """What some samples add to each pixel (H W, 3)."""
        pixels, count = self._pixel_of(samples), self._shape[0] * self._shape[1]
        return np.stack([np.bincount(pixels, each / SAMPLES**2, count) for each in colours.T], 1, dtype=np.float32)


def _lit(triangles: Triangles, which: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """The light (N, 3) from the sky and from the sun that points on some triangles reflect."""
    normals = ikcore.arrays.unit(np.einsum("nc,ncx->nx", weights, triangles.normals[which]))
    colours, ambient = triangles.colours[which], _GROUND + (_SKY - _GROUND) * (normals[:, 2:] + 1) / 2
    return colours * ambient, colours * _SUNLIGHT * (normals @ np.array(SUN)).clip(0)[:, None]
