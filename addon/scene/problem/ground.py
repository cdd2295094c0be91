"""A rig's Floor as a `Ground`: the evaluated surface of meshes, or the XY plane of any other object."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from bpy.types import Collection, Depsgraph, Mesh, Object

from ...core import Floats, Ints, ikcore
from ...errors import SceneError
from ...properties.types import Rig
from ..rig.armature import world_matrix

DENSE = 100_000  # faces


class GroundReader:
    """Reads a rig's Floor. The shape of a mesh is read on the first frame, and its place on each.

    Attributes:
        watched: The objects that must be evaluated on each frame. There are none without a Floor.
        velocity: (3,), how far the treadmill moves in a frame.
    """

    def __init__(self, rig: Rig, frames: int) -> None:
        settings = rig.tether.ground
        self.velocity, self._height = np.array(settings.velocity), rig.tether.character.scene_height()
        self._floor = settings.floor_collection or settings.floor
        self.watched = meshes_of(settings.floor_collection, rig) if settings.floor_collection else []
        if settings.floor_collection and not self.watched:
            raise SceneError(f'The Floor "{settings.floor_collection.name}" holds no mesh. Add one, or clear it.')
        if settings.floor and (not self.watched or _has_surface(settings.floor)):
            self.watched = list(dict.fromkeys([*self.watched, settings.floor]))
        self._ridden = next((self.watched.index(obj) for obj in _ancestors(rig) if obj in self.watched), None)
        self._matrices = np.empty((len(self.watched), frames, 4, 4))
        self._shapes: list[tuple[int, Floats, Ints, Floats]] | None = None

    def read_frame(self, row: int, depsgraph: Depsgraph) -> None:
        """Reads the scene, which stands at the frame of that row."""
        for number, obj in enumerate(self.watched):
            self._matrices[number, row] = world_matrix(obj.evaluated_get(depsgraph))
        if self._shapes is None:
            self._shapes = list(read_shapes(self.watched, self._matrices[:, row], depsgraph))

    def ground(self, soles: Sequence[ikcore.motion.Spot] = ()) -> ikcore.motion.Ground:
        """The ground, once every frame has been read."""
        floor = self._terrain if self._shapes else self._matrices[0] if self.watched else None
        return ikcore.motion.Ground(self.velocity, floor, soles)

    @property
    def is_ridden(self) -> bool:
        """Whether the rig is parented to a mesh of its floor."""
        return self._ridden is not None and bool(self._shapes)

    def without_ride(self, world: Floats) -> Floats:
        """World matrices (F, B, 4, 4) without the motion that they have from a floor to which the rig is parented."""
        if not self.is_ridden:
            return world
        matrices = self._matrices[self._ridden]
        return (matrices[0] @ np.linalg.pinv(matrices))[:, None] @ world

    @cached_property
    def _terrain(self) -> ikcore.motion.Terrain:
        meshes = [
            ikcore.motion.Mesh(vertices, triangles, self._matrices[owner] @ offset)
            for owner, vertices, triangles, offset in self._shapes or ()
        ]
        try:
            return ikcore.motion.Terrain(meshes, ikcore.motion.terrain.REACH * self._height)
        except ikcore.SolverError as error:
            raise SceneError(f'The Floor "{cast(Object, self._floor).name}" is not usable. {error}') from error


def read_shapes(
    objects: Sequence[Object], matrices: Floats, depsgraph: Depsgraph
) -> Iterator[tuple[int, Floats, Ints, Floats]]:
    """Each mesh and instance that has faces: its object's number, and its matrix in that one's space."""
    owners = {obj: number for number, obj in enumerate(objects) if _has_surface(obj)}
    for obj, number in owners.items():
        if obj.type == "MESH" and (shape := _read_triangles(obj.evaluated_get(depsgraph))):
            yield number, *shape, np.eye(4)
    instances: Any = depsgraph.object_instances if owners else ()
    for instance in instances:
        owner = owners.get(instance.parent.original) if instance.is_instance else None
        if owner is not None and instance.object.type == "MESH" and (shape := _read_triangles(instance.object)):
            yield owner, *shape, np.linalg.pinv(matrices[owner]) @ np.array(instance.matrix_world)


def meshes_of(collection: Collection, rig: Rig) -> list[Object]:
    """The objects of a collection that have a surface, and are no part of the character."""
    return [obj for obj in collection.all_objects if _has_surface(obj) and not _belongs_to(obj, rig)]


def _has_surface(obj: Object) -> bool:
    return obj.type == "MESH" or (obj.instance_type == "COLLECTION" and obj.instance_collection is not None)


def _belongs_to(obj: Object, rig: Rig) -> bool:
    """Whether an object is the character's skin, or something that it carries."""
    return obj.find_armature() == rig or rig in _ancestors(obj)


def _ancestors(obj: Object) -> list[Object]:
    return [obj.parent, *_ancestors(obj.parent)] if obj.parent else []


def _read_triangles(evaluated: Object) -> tuple[Floats, Ints] | None:
    """An evaluated mesh's vertices (V, 3) in its own space and its triangles (T, 3), or None if it has no faces."""
    try:
        mesh = cast(Mesh, evaluated.to_mesh() if evaluated.mode == "EDIT" else evaluated.data)
        if not mesh.polygons:
            return None
        vertices, corners = np.empty((len(mesh.vertices), 3), np.float32), np.empty(len(mesh.loops), np.int32)
        attributes: Any = mesh.attributes  # far quicker to read than `vertices` and `loops`
        attributes["position"].data.foreach_get("vector", vertices.ravel())
        attributes[".corner_vert"].data.foreach_get("value", corners)
        return vertices, corners.take(_triangulated(mesh))
    finally:
        evaluated.to_mesh_clear()


def _triangulated(mesh: Mesh) -> Ints:
    """The corners (T, 3) of a mesh's triangles. Blender's are slow to read, so small faces are split here."""
    if len(mesh.polygons) > DENSE:
        starts = np.empty(len(mesh.polygons), np.int32)
        mesh.polygons.foreach_get("loop_start", starts)
        sizes = np.diff(starts, append=len(mesh.loops))
        if sizes.max() <= 4:
            return np.concatenate([starts[:, None] + np.arange(3), starts[sizes == 4, None] + [0, 2, 3]])
    triangles = np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.loop_triangles.foreach_get("loops", triangles.ravel())
    return triangles
