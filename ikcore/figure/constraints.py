"""Bone constraints. Each reproduces Blender's constraint of the same name.

The arithmetic branches only on real parts, so that `linkage` can differentiate it by complex steps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

import numpy as np

from ..arrays import Floats, Ints, affine, apply, at_frames, norm, transposed, unit
from ..errors import SkeletonError, suggestions
from . import analytic
from .pose import Pose

SPACES = ("WORLD", "POSE", "LOCAL")
Switches = tuple[bool, bool, bool]


@dataclass(frozen=True, eq=False)
class Constraint(ABC):
    """Changes a bone's matrix after its parent and its own channels have placed it.

    Attributes:
        target: The bone that is followed. None for an outside target, whose matrices the `RiggedPose` gives.
        influence: From 0 to 1. A `RiggedPose` may give one for each frame instead.
        along: Blender's Head/Tail, as a distance along the target's Y axis.
        owner_space, target_space: One of `SPACES`. "POSE" is the skeleton's, and "LOCAL" that of a bone's channels.
        mix: How the copy combines with the bone's own transform: one of `mixes`.
    """

    target: str | None
    _: KW_ONLY
    influence: float = 1.0
    along: float = 0.0
    owner_space: str = "WORLD"
    target_space: str = "WORLD"
    mix: str = "REPLACE"

    mixes: ClassVar[tuple[str, ...]] = ("REPLACE",)

    @abstractmethod
    def applied(self, own: Floats, target: Floats) -> Floats:
        """The bone's matrices (..., 4, 4) at full influence, from its own and the target's, each in its space."""

    @property
    def rides_along(self) -> bool:
        """Whether it is equivariant: moving the bone and its target together moves the result with them."""
        same_space = self.target is not None and self.owner_space == self.target_space
        return same_space and (self.owner_space == "LOCAL" or self.is_whole)

    @property
    def is_whole(self) -> bool:
        """Whether it replaces the bone's value by the target's on all axes, with none inverted."""
        return self.mix == "REPLACE"

    def check(self, bone: str) -> None:
        """Raises a `SkeletonError` that names `bone` if a setting is invalid."""
        culprit = f'A {type(self).__name__} constraint of bone "{bone}"'
        for value, known in ((self.owner_space, SPACES), (self.target_space, SPACES), (self.mix, self.mixes)):
            if value not in known:
                raise SkeletonError(f'{culprit} has the unknown setting "{value}". {suggestions(value, known)}')
        if not 0 <= self.influence <= 1:
            raise SkeletonError(f"{culprit} has an influence of {self.influence}. Keep it from 0 to 1.")


@dataclass(frozen=True, eq=False)
class CopyTransforms(Constraint):
    """Takes the target's location, rotation and scale."""

    mixes = ("REPLACE", "BEFORE_FULL", "AFTER_FULL", "BEFORE", "AFTER", "BEFORE_SPLIT", "AFTER_SPLIT")

    def applied(self, own: Floats, target: Floats) -> Floats:
        if self.mix == "REPLACE":
            return target
        outer, inner = (target, own) if self.mix.startswith("BEFORE") else (own, target)
        if self.mix.endswith("FULL"):
            return outer @ inner
        (outer_turn, outer_size), (inner_turn, inner_size) = analytic.split(outer), analytic.split(inner)
        head = outer[..., :3, 3] + inner[..., :3, 3] if "SPLIT" in self.mix else apply(outer[..., :3, :], inner[..., 3])
        return affine(outer_turn @ inner_turn * (outer_size * inner_size)[..., None, :], head)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ByAxis(Constraint):
    axes: Switches = (True, True, True)
    inverted: Switches = (False, False, False)

    @property
    def is_whole(self) -> bool:
        return self.mix == "REPLACE" and all(self.axes) and not any(self.inverted)


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyLocation(_ByAxis):
    """Takes the target's location along some `axes`, of which some may be `inverted`."""

    mixes = ("REPLACE", "ADD")

    def applied(self, own: Floats, target: Floats) -> Floats:
        head = own[..., :3, 3]
        copied = target[..., :3, 3] * np.where(self.inverted, -1, 1) + head * (self.mix == "ADD")
        return affine(own[..., :3, :3], np.where(self.axes, copied, head))


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyRotation(_ByAxis):
    """Takes the target's rotation, or some of its Euler angles in `order`, of which some may be `inverted`."""

    order: str = "XYZ"

    mixes = ("REPLACE", "ADD", "BEFORE", "AFTER")

    def applied(self, own: Floats, target: Floats) -> Floats:
        (own_turn, size), turn = analytic.split(own), analytic.upright(target)
        if not all(self.axes) or any(self.inverted) or self.mix == "ADD":
            kept = analytic.to_euler(own_turn, self.order)
            angles = analytic.to_euler(turn, self.order, near=kept.real) * np.where(self.inverted, -1, 1)
            angles = np.where(self.axes, angles, kept * (self.mix == "REPLACE")) + kept * (self.mix == "ADD")
            turn = analytic.from_euler(angles, self.order)
        if self.mix in ("BEFORE", "AFTER"):
            turn = turn @ own_turn if self.mix == "BEFORE" else own_turn @ turn
        return affine(turn * size[..., None, :], own[..., :3, 3])


@dataclass(frozen=True, eq=False, kw_only=True)
class DampedTrack(Constraint):
    """Points an `axis` of the bone at the target, by the shortest turn."""

    axis: tuple[float, float, float] = (0.0, 1.0, 0.0)

    def applied(self, own: Floats, target: Floats) -> Floats:
        linear, head = own[..., :3, :3], own[..., :3, 3]
        towards = target[..., :3, 3] - head
        pointing = unit(linear @ np.array(self.axis))
        towards = np.where(norm(towards.real)[..., None] > 0, unit(towards), pointing)
        return affine(analytic.shortest_turn(pointing, towards) @ linear, head)


@dataclass(frozen=True, eq=False, kw_only=True)
class Carry(Constraint):
    """Child Of, or one target of Armature: the result is `target @ inverse(rest) @ own`, with `rest` (4, 4)."""

    rest: Floats
    owner_space: str = "POSE"
    target_space: str = "POSE"

    @property
    def is_whole(self) -> bool:
        return False  # it adds the target's motion to the bone's own

    def applied(self, own: Floats, target: Floats) -> Floats:
        carried: Floats = target @ np.linalg.inv(self.rest) @ own
        return carried


@dataclass(frozen=True, eq=False)
class RiggedPose(Pose):
    """A pose, with the inputs that its skeleton's constraints need on each frame.

    Attributes:
        influences: (F,), for constraints whose influence is animated.
        targets: World matrices (F, 4, 4), for constraints whose target is outside the skeleton.
        corrections: (F, 4, 4) by bone: a local offset that goals see and children do not inherit. It holds the measured
            difference between the skeleton and the real rig.
    """

    influences: Mapping[Constraint, Floats] = field(default_factory=dict)
    targets: Mapping[Constraint, Floats] = field(default_factory=dict)
    corrections: Mapping[int, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, pose: Pose) -> "RiggedPose":
        """Converts any pose to a `RiggedPose`."""
        return pose if isinstance(pose, cls) else cls(pose.location, pose.rotation, pose.scale, pose.placement)

    def __getitem__(self, frames: int | slice | Ints) -> "RiggedPose":
        rows = np.array([frames]) if isinstance(frames, int | np.integer) else frames
        return self._mapped(lambda part: part[rows])

    def at_frames(self, frames: Ints | slice) -> "RiggedPose":
        return self if len(self.placement) == 1 else self._mapped(lambda part: at_frames(part, frames))

    def spread(self, frames: int) -> "RiggedPose":
        return self._mapped(lambda part: np.repeat(np.asarray(part, float), frames // len(self), 0))

    def _mapped(self, change: Callable[[Floats], Floats]) -> "RiggedPose":
        return RiggedPose(
            change(self.location),
            change(self.rotation),
            change(self.scale),
            change(self.placement),
            {constraint: change(part) for constraint, part in self.influences.items()},
            {constraint: change(part) for constraint, part in self.targets.items()},
            {bone: change(part) for bone, part in self.corrections.items()},
        )


def blended(start: Floats, end: Floats, share: Floats) -> Floats:
    """Interpolates matrices (..., F, 4, 4) by `share` (F,): slerp for rotation, linear for stretch and translation."""
    if (share == 1).all():
        return end
    if not share.any():
        return start
    both = np.array((start, end) if start.shape == end.shape else np.broadcast_arrays(start, end))
    first, last = turns = analytic.polar(both)
    early_stretch, late_stretch = transposed(turns) @ both[..., :3, :3]
    turn = first @ analytic.part_of_turn(transposed(first) @ last, share)
    late = share[:, None, None]
    blend: Floats = start + late * (end - start)
    blend[..., :3, :3] = turn @ (early_stretch + late * (late_stretch - early_stretch))
    return blend
