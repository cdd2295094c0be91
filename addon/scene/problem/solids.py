"""The vertices of an object to keep out of, frame by frame: moved, stretched or deformed."""

from typing import cast

import numpy as np
from bpy.types import Depsgraph, Mesh, Object

from ...errors import SceneError
from .curves import runs_of_one_shape, stretch_parts

SOLID_TYPES = ("MESH", "CURVE", "SURFACE", "FONT", "META")


def read_vertices(obj: Object, depsgraph: Depsgraph, asker: str, last: np.ndarray | None = None) -> np.ndarray:
    """An object's evaluated vertices (V, 3) in its own space: the array `last` itself, if nothing has changed."""
    evaluated = obj.evaluated_get(depsgraph)
    try:
        mesh = cast(Mesh, evaluated.data) if obj.type == "MESH" and obj.mode != "EDIT" else evaluated.to_mesh()
        if mesh is None or not mesh.vertices:
            raise SceneError(f'{asker}: "{obj.name}" has no vertices to keep out of. Choose another target.')
        vertices = np.empty((len(mesh.vertices), 3), np.float32)
        mesh.vertices.foreach_get("co", vertices.ravel())
    finally:
        evaluated.to_mesh_clear()
    return last if last is not None and np.array_equal(last, vertices) else vertices


def stretched(vertices: list[np.ndarray], placements: np.ndarray) -> list[np.ndarray]:
    """Each frame's vertices with the stretch of its placement (F, 4, 4) applied. Equal frames share one array."""
    stretches = stretch_parts(placements)
    runs = runs_of_one_shape([(each,) for each in vertices], stretches)
    return [each for run in runs for each in [vertices[run.start] @ stretches[run.start].T] * (run.stop - run.start)]
