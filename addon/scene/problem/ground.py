"""A rig's Floor as a `Ground`: the evaluated surface of meshes, or the XY plane of any other object."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
from bpy.types import Object

from ...core import Floats, ikcore
from ...errors import SceneError
from ...properties.types import Rig
from .meshes import MeshReader, ancestors, has_surface, meshes_of


class GroundReader(MeshReader):
    """Reads a rig's Floor.

    Attributes:
        watched: The objects that must be evaluated on each frame. There are none without a Floor.
        velocity: (3,), how far the treadmill moves in a frame.
    """

    def __init__(self, rig: Rig, frames: int) -> None:
        settings = rig.tether.ground
        self.velocity, self._height = np.array(settings.velocity), rig.tether.character.scene_height()
        self._floor = settings.floor_collection or settings.floor
        watched = meshes_of(settings.floor_collection, rig) if settings.floor_collection else []
        if settings.floor_collection and not watched:
            raise SceneError(f'The Floor "{settings.floor_collection.name}" holds no mesh. Add one, or clear it.')
        if settings.floor and (not watched or has_surface(settings.floor)):
            watched = list(dict.fromkeys([*watched, settings.floor]))
        super().__init__(watched, frames)
        self._ridden = next((self.watched.index(obj) for obj in ancestors(rig) if obj in self.watched), None)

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
