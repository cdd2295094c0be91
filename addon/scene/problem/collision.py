"""A rig's collision settings, capsules and obstacles, as an `ikcore.Collision`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
from bpy.types import Object

from ...core import Floats, ikcore
from ...errors import SceneError
from ...properties.types import Rig
from .meshes import MeshReader, meshes_of
from .surface import read_surface

MOST_PARTS = 16  # a mesh with more loose parts is wrapped as a whole
SOLE_SLACK = 0.001  # of the figure's size: how far a sole may roll into the floor


def collides(rig: Rig) -> bool:
    """Whether collision is on for a rig that has capsules."""
    capsules = rig.tether.character.surface.capsules
    return rig.tether.collision.enabled and any(capsule.bone in rig.pose.bones for capsule in capsules)


def obstacles_of(rig: Rig) -> list[Object]:
    """The objects that a rig stays out of. Its own skin and props are none of them."""
    collection = rig.tether.collision.obstacles
    return meshes_of(collection, rig) if collection and collides(rig) else []


class ObstacleReader(MeshReader):
    """Reads a rig's obstacles."""

    def __init__(self, rig: Rig, frames: int) -> None:
        super().__init__(obstacles_of(rig), frames)
        self._name = rig.name

    @cached_property
    def obstacles(self) -> list[ikcore.Obstacle]:
        """One for each loose part of each mesh, once every frame has been read."""
        found, most = [], ikcore.collision.settings.MAX_OBSTACLES
        for owner, vertices, triangles, offset in self._shapes or ():
            parts = ikcore.collision.obstacle.loose_parts(vertices, triangles)
            parts = parts if len(parts) <= MOST_PARTS else [np.concatenate(parts)]
            found += [ikcore.Obstacle(each, self._matrices[owner] @ offset, self.watched[owner].name) for each in parts]
            if len(found) > most:
                raise SceneError(f'The Obstacles of "{self._name}" have over {most} parts. Keep only those near to it.')
        return found


def read_collision(rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.Collision | None:
    """A rig's collision with no floor and no obstacles yet, or None if it is off."""
    if not collides(rig):
        return None
    settings, character, surface = rig.tether.collision, rig.tether.character, read_surface(rig)
    # A row of fingers shares one capsule. So they keep their pose, and the hand gives way at the wrist.
    hands = {skeleton.index(limb.end) for limb in character.limbs if limb.kind == "ARM" and limb.end in skeleton.names}
    hips = [limb.upper for limb in character.legs if limb.upper in skeleton.names]
    trunk = skeleton.lineage(skeleton.index(character.head)) if character.head in skeleton.names else ()
    return ikcore.Collision(
        surface.capsules,
        self_collision=settings.use_body,
        fix_source=settings.fix_source,
        margin=settings.margin * character.proportion * character.rest_size(),
        sinkage=_sinkage(surface, skeleton),
        rigid=[skeleton.names[bone] for bone in skeleton.carried_by(hands) - hands],
        creases=[*hips, *(skeleton.names[bone] for bone in trunk)],
    )


def in_scene(
    rig: Rig, collision: ikcore.Collision | None, ground: ikcore.motion.Ground, obstacles: Sequence[ikcore.Obstacle]
) -> ikcore.Collision | None:
    """The result of `read_collision`, with a floor and obstacles."""
    floor = cast("Floats | ikcore.motion.Terrain | None", ground.floor if rig.tether.collision.use_floor else None)
    return collision and replace(collision, floor=floor, obstacles=obstacles)


def _sinkage(surface: ikcore.anatomy.surface.BodySurface, skeleton: ikcore.Skeleton) -> Floats:
    """How far (C, 2) the ends of the feet's capsules stand out below their soles."""
    capsules = surface.capsules
    ends, radii = capsules.placed(skeleton.rest[capsules.indices(skeleton)])
    sinkage = np.zeros(radii.shape)
    for sole in surface.soles:
        points = sole.placed(skeleton, skeleton.rest).reshape(-1, 3)
        own, centre = np.isin(capsules.bones, sole.bones), points.mean(0)
        heights = (ends[own] - centre) @ np.linalg.svd(points - centre)[2][-1]
        sinkage[own] = (radii[own] - np.abs(heights)).clip(0) + SOLE_SLACK * skeleton.size
    return sinkage
