"""Reads the bones that are marked to follow through, with their lengths and thickness from the skin."""

from dataclasses import replace

import numpy as np

from ...core import Floats, ikcore
from ...errors import SceneError
from ...properties.types import Rig
from ..rig.skin import read_skin

trailing = ikcore.physics.trailing
_BARE = 0.1  # the radius of a bone with no skin, as a share of its length


class StrandReader:
    """A rig's strands, checked at once.

    Attributes:
        strands: One for each marked bone.
    """

    def __init__(self, rig: Rig, skeleton: ikcore.Skeleton) -> None:
        marked = {bone.name: own for bone in rig.pose.bones if (own := bone.tether.follow_through).enabled}
        if not marked:
            raise SceneError(f'No bone of "{rig.name}" is marked to trail. Select a tail or an ear, and mark it.')
        body = rig.tether.floating_bone or rig.tether.character.pelvis
        for bone in skeleton.lineage(skeleton.index(body)) if body in skeleton.names else ():
            if skeleton.names[bone] in marked:
                raise SceneError(f'"{skeleton.names[bone]}" carries the whole body, so it cannot trail. Unmark it.')
        self._skeleton, self._skin = skeleton, read_skin(rig)
        strands = [
            trailing.Strand(name, frequency=own.stiffness, damping=own.damping, amount=own.amount)
            for name, own in marked.items()
        ]
        found = trailing.strand_bones(skeleton, strands)
        self._bones = {replace(strand, tips=self._tips(bones)): bones for strand, bones in found.items()}
        self.strands = list(self._bones)

    def with_capsules(self, collision: ikcore.Collision | None) -> ikcore.Collision | None:
        """The collision, with a capsule on each bone of the strands that the body's own capsules leave out."""
        if collision is None:
            return None
        skeleton, old = self._skeleton, collision.capsules
        names, ends, radii = list(old.bones), list(old.ends), list(old.radii)
        for strand, bones in self._bones.items():
            if skeleton.carried_by(bones).isdisjoint(old.indices(skeleton).tolist()):
                for bone, end in zip(bones, trailing.strand_ends(skeleton, strand, bones), strict=True):
                    aside = ikcore.arrays.norm(np.cross(self._points(bone), ikcore.arrays.unit(end)))
                    names.append(skeleton.names[bone])
                    ends.append(np.array([0 * end, end]))
                    radii.append(np.full(2, np.median(aside) if len(aside) else _BARE * np.linalg.norm(end)))
        sinkage = np.pad(np.broadcast_to(collision.sinkage, old.radii.shape), ((0, len(names) - len(old)), (0, 0)))
        return replace(collision, capsules=type(old)(tuple(names), np.array(ends), np.array(radii)), sinkage=sinkage)

    def _tips(self, bones: list[int]) -> dict[str, Floats]:
        """Where the skin of each bone ends. In a skinned strand, a bone with no skin only marks the end."""
        points, tips = {bone: self._points(bone) for bone in bones}, {}
        for bone, own in points.items() if any(map(len, points.values())) else ():
            way = ikcore.arrays.unit(own.sum(0))
            tips[self._skeleton.names[bone]] = way * (own @ way).max(initial=0)
        return tips

    def _points(self, bone: int) -> Floats:
        """The vertices (N, 3) that follow a bone most, in its axes."""
        rest = self._skeleton.rest[bone]
        return np.asarray((self._skin.vertices[self._skin.bones[:, 0] == bone] - rest[:3, 3]) @ rest[:3, :3])
