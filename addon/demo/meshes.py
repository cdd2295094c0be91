"""Builds coloured, weighted meshes from tubes and boxes."""

from collections.abc import Sequence
from itertools import pairwise, product
from math import cos, pi, sin
from typing import Any, NamedTuple, cast

import bpy
from mathutils import Vector

from ..core import Floats
from ..properties.types import Context

Colour = tuple[float, float, float]  # linear

_BOX = (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)
_CAP = pi / 6, pi / 3, pi / 2  # the latitudes of a rounded end


class Ring(NamedTuple):
    """A cross-section of a tube: an ellipse, the colour from there on, and the bones that share its weight."""

    centre: Vector
    width: float
    depth: float
    colour: Colour
    bones: tuple[str, ...] = ()


def cross(one: Vector, other: Vector) -> Vector:
    """The cross product in space. Blender's own is typed for the plane too, where it is a number."""
    return cast(Vector, one.cross(other))


def ball(centre: Vector, radii: Floats, colour: Colour, bones: tuple[str, ...] = ()) -> list[Ring]:
    """The rings of an ellipsoid with these radii (3,)."""
    x, y, z = radii.tolist()
    angles = [pi * number / 12 for number in range(13)]
    return [Ring(centre - Vector((0, 0, z * cos(at))), x * sin(at), y * sin(at), colour, bones) for at in angles]


def material(name: str, colour: Colour) -> bpy.types.Material:
    """A plain material that looks the same in the viewport and in a render."""
    made: Any = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        made.use_nodes = True
    shader = next(node for node in made.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    made.diffuse_color = shader.inputs["Base Color"].default_value = (*colour, 1)
    return made


class Shapes:
    """Collects shapes for one mesh."""

    def __init__(self) -> None:
        self._points: list[tuple[Vector, tuple[str, ...]]] = []
        self._faces: list[tuple[list[int], Colour, bool]] = []

    def box(self, low: Sequence[float], high: Sequence[float], colour: Colour) -> None:
        """Adds a box between two corners."""
        self._faces += [([len(self._points) + corner for corner in face], colour, False) for face in _BOX]
        self._points += [(Vector(corner), ()) for corner in product(*zip(low, high, strict=True))]

    def tube(
        self, rings: list[Ring], caps: float | tuple[float, float] = 1.0, sides: int = 16, axis: Vector | None = None
    ) -> None:
        """Adds a nearly straight tube. Its ends bulge by `caps` times their radius, and are flat at 0."""
        along = axis or (rings[-1].centre - rings[0].centre).normalized()
        across = (cross(Vector((0, 1, 0)), along) if abs(along.y) < 0.9 else Vector((1, 0, 0))).normalized()
        bulges = caps if isinstance(caps, tuple) else (caps, caps)
        start, end = _cap(rings[0], -bulges[0] * along), _cap(rings[-1], bulges[1] * along)
        rings, angles = [*reversed(start), *rings, *end], [2 * pi * side / sides for side in range(sides)]
        for number, (ring, following) in enumerate(pairwise(rings)):
            first = len(self._points) + number * sides
            smooth = (following.centre - ring.centre).length > 0
            for one, other in pairwise([*range(first, first + sides), first]):
                self._faces.append(([one, other, other + sides, one + sides], ring.colour, smooth))
        self._points += [
            (ring.centre + ring.width * cos(at) * across + ring.depth * sin(at) * cross(along, across), ring.bones)
            for ring in rings
            for at in angles
        ]

    def link(self, context: Context, name: str) -> bpy.types.Object:
        """Adds the mesh to the scene."""
        mesh, colours = bpy.data.meshes.new(name), list(dict.fromkeys(colour for _, colour, _ in self._faces))
        mesh.from_pydata([point for point, _ in self._points], [], [corners for corners, *_ in self._faces])
        for colour in colours:
            mesh.materials.append(material(name, colour))
        for polygon, (_, colour, smooth) in zip(mesh.polygons, self._faces, strict=True):
            polygon.material_index, polygon.use_smooth = colours.index(colour), smooth
        obj = bpy.data.objects.new(name, mesh)
        for index, (_, bones) in enumerate(self._points):
            for bone in bones:
                (obj.vertex_groups.get(bone) or obj.vertex_groups.new(name=bone)).add([index], 1 / len(bones), "ADD")
        context.collection.objects.link(obj)
        return obj


def _cap(ring: Ring, outwards: Vector) -> list[Ring]:
    radius = min(ring.width, ring.depth)
    return [
        ring._replace(
            centre=ring.centre + radius * sin(at) * outwards, width=ring.width * cos(at), depth=ring.depth * cos(at)
        )
        for at in (_CAP if outwards.length else _CAP[-1:] if radius > 1e-6 else ())
    ]
