"""Reads the evaluated meshes around a rig, for its floor and its obstacles."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from bpy.types import Collection, Depsgraph, Mesh, Object

from ...core import Floats, Ints
from ...properties.types import Rig
from ..rig.armature import world_matrix

DENSE = 100_000  # faces


class MeshReader:
    """Reads the shape of each mesh on the first frame, and its place on each.

    Attributes:
        watched: The objects that must be evaluated on each frame.
    """

    def __init__(self, watched: list[Object], frames: int) -> None:
        self.watched = watched
        self._matrices = np.empty((len(self.watched), frames, 4, 4))
        self._shapes: list[tuple[int, Floats, Ints, Floats]] | None = None

    def read_frame(self, row: int, depsgraph: Depsgraph) -> None:
        """Reads the scene, which stands at the frame of that row."""
        for number, obj in enumerate(self.watched):
            self._matrices[number, row] = world_matrix(obj.evaluated_get(depsgraph))
        if self._shapes is None:
            self._shapes = list(_read_shapes(self.watched, self._matrices[:, row], depsgraph))


def _read_shapes(
    objects: Sequence[Object], matrices: Floats, depsgraph: Depsgraph
) -> Iterator[tuple[int, Floats, Ints, Floats]]:
    """Each mesh and instance that has faces: its object's number, and its matrix in that one's space."""
    owners = {obj: number for number, obj in enumerate(objects) if has_surface(obj)}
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
    return [obj for obj in collection.all_objects if has_surface(obj) and not _belongs_to(obj, rig)]


def has_surface(obj: Object) -> bool:
    """Whether an object is a mesh, or instances a collection."""
    return obj.type == "MESH" or (obj.instance_type == "COLLECTION" and obj.instance_collection is not None)


def _belongs_to(obj: Object, rig: Rig) -> bool:
    """Whether an object is the character's skin, or something that it carries."""
    return obj.find_armature() == rig or rig in ancestors(obj)


def ancestors(obj: Object) -> list[Object]:
    """An object's parent, that one's parent, and so on."""
    return [obj.parent, *ancestors(obj.parent)] if obj.parent else []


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
