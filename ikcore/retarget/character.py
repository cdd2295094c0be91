"""A source or a target of a retarget."""

from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np

from ..anatomy.body import Limb
from ..anatomy.bone_map import BoneMap, map_bones
from ..anatomy.detection import find_body
from ..anatomy.joints import floating_bone
from ..anatomy.roles import Role, find_roles
from ..anatomy.shape import NONE, Shape
from ..anatomy.stance import Stance
from ..anatomy.surface import BodySurface, fit_surface
from ..anatomy.surface.parts import Part, find_parts, part_of_bones
from ..arrays import Floats, Ints, norm
from ..figure import rotations
from ..figure.pose import Pose
from ..figure.scales import world_scale
from ..figure.skeleton import Skeleton
from .axes import anatomical_axes


class Character:
    """A skeleton with its body, in the world. Z is up.

    Args:
        skeleton: The bones.
        pose: A source's clip. For a target, one frame that places it and poses the bones that are not paired; by
            default its rest pose at the origin.
        stance: Its body. By default that is found in the skeleton and the pose.
        surface: Its capsules and soles, as `anatomy.surface.fit_surface` fits them to a skin. By default they follow
            from its proportions.
        floating: A target's bone that takes the travel. By default the pelvis, or the nearest bone above that may move.
        floor: The height of the ground under it. By default a source's is where its feet stand, and a target's is
            where its soles are at rest.
        world: (F, B, 4, 4), the bones' world matrices, if something other than `pose` has the last word on them.

    Raises:
        SkeletonError: The pose does not fit the skeleton.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        pose: Pose | None = None,
        *,
        stance: Stance | None = None,
        surface: BodySurface | None = None,
        floating: str | None = None,
        floor: float | None = None,
        world: Floats | None = None,
    ) -> None:
        self.skeleton, self.pose = skeleton, skeleton.rest_pose() if pose is None else pose
        skeleton.check(self.pose)
        self._surface = surface
        self.floor, self._stance, self._floating, self._world = floor, stance, floating, world

    def __getitem__(self, frames: slice) -> "Character":
        """The character on some of its frames."""
        return self.replaced(self.pose[frames], self.world[frames])

    def replaced(
        self, pose: Pose, world: Floats | None = None, *, skeleton: Skeleton | None = None, stance: Stance | None = None
    ) -> "Character":
        """The same character in another pose, with its bones under other parents, or with a body that it lacked."""
        other = copy(self)
        other.pose, other._world, other.skeleton = pose, world, skeleton or self.skeleton
        vars(other).pop("world", None)
        other.stance = other._stance = stance or self.stance
        return other

    @property
    def is_described(self) -> bool:
        """Whether its body was given."""
        return self._stance is not None

    @cached_property
    def floating(self) -> str:
        """The bone that carries the travel."""
        return self._floating or floating_bone(self.stance)

    @cached_property
    def stance(self) -> Stance:
        """The body in a standing pose."""
        if self._stance:
            return self._stance
        shape = Shape(self.skeleton, self.pose)
        return Stance(shape, find_body(shape))

    @cached_property
    def world(self) -> Floats:
        """The bones' world matrices (F, B, 4, 4)."""
        return self.skeleton.world(self.pose) if self._world is None else self._world

    @cached_property
    def bones(self) -> BoneMap:
        """The bones by role."""
        return map_bones(self.stance)

    @cached_property
    def roles(self) -> dict[str, Role]:
        """The role of each bone that has one."""
        return find_roles(self.stance)

    @cached_property
    def surface(self) -> BodySurface:
        """The capsules and soles."""
        return self._surface or fit_surface(self.stance)

    @cached_property
    def parts(self) -> list[Part]:
        """The rigid pieces of the body."""
        return find_parts(self.stance, self.bones, ())

    def spheres(self, chosen: Callable[[Part], bool]) -> tuple[Floats, Floats]:
        """The ends (C, 2, 3) and radii (C, 2) in the standing pose of the capsules of some parts."""
        owners, ends, radii = self._standing_capsules
        kept = np.isin(owners, [index for index, part in enumerate(self.parts) if chosen(part)])
        return ends[kept], radii[kept]

    @property
    def capsule_kinds(self) -> list[str]:
        """The kind of part that each capsule belongs to, or "" for none."""
        return ["" if part == NONE else self.parts[part].kind for part in self._standing_capsules[0].tolist()]

    @cached_property
    def _standing_capsules(self) -> tuple[Ints, Floats, Floats]:
        bones = self.surface.capsules.indices(self.skeleton)
        return part_of_bones(self.stance, self.parts)[bones], *self.surface.capsules.placed(self.standing[bones])

    @property
    def standing(self) -> Floats:
        """The bones' matrices (B, 4, 4) in the standing pose, in the skeleton's space."""
        standing: Floats = self.stance.shape.world[self.stance.pose]
        return standing

    @cached_property
    def axes(self) -> Floats:
        """Each bone's anatomical axes (B, 3, 3) in its own. A mirrored placement reverses directions, not axes."""
        return anatomical_axes(self.stance, self.bones) * ([1, -1, -1] if self.is_mirrored else 1)

    @property
    def is_mirrored(self) -> bool:
        """Whether the placement has a negative scale."""
        return bool(rotations.even_scale(self.pose.placement[0, :3, :3]) < 0)

    @property
    def scale(self) -> float:
        """The world's units in one of the skeleton's."""
        return float(world_scale(self.pose.placement[0]))

    @property
    def height(self) -> float:
        """About how tall it stands, in world units."""
        return self.stance.height * self.scale

    @property
    def hind_legs(self) -> list[Limb]:
        """The legs that hang from the pelvis."""
        legs = self.stance.body.legs
        return [leg for leg in legs if not leg.front] or legs

    @property
    def hip_bone(self) -> str:
        """The bone from which the hind legs hang."""
        anchor = self.stance.anchor(self.hind_legs[0])
        return self.bones.pelvis if anchor == NONE else self.stance.shape.name(anchor)

    def length(self, limb: Limb) -> float:
        """From the hip or shoulder, along the bones, to the one that bears the weight, in world units."""
        joints = [*self.stance.joints(limb)[:, self.stance.pose], self.stance.heads[self.skeleton.index(limb.sole)]]
        return self.scale * float(norm(np.diff(joints[: 3 + bool(limb.end)], axis=0)).sum())

    def hips(self, world: Floats) -> Floats:
        """The middle (F, 3) of the hip joints, given the bones' matrices (F, B, 4, 4)."""
        middle: Floats = world[..., :3, 3][:, [self.skeleton.index(leg.upper) for leg in self.hind_legs]].mean(1)
        return middle
