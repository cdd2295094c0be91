"""A tree of bones, and its forward kinematics.

There are three forward kinematics, which differ in what they differentiate. `Skeleton.world` is the reference: every
bone, and no derivatives. `kinematics.Kinematics` covers only what a problem moves, with Jacobians by the joint values.
`physics.dynamics.movement.Movement` adds velocities and accelerations, and the derivatives of torques.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..arrays import Floats, Ints, affine, norm
from ..capacity import unusable
from ..errors import SkeletonError, suggestions
from . import rotations
from .bone import Bone
from .constraints import Constraint, RiggedPose, blended
from .pose import Pose

MAX_BONES = 20_000
_IDENTITY, _Y = np.eye(4), np.eye(3)[1]
_SAME_PLACE = 1e-5  # of the size


class Skeleton:
    """Bones in any order, with any number of roots.

    Attributes:
        bones, names: In the order given, which every array of bones follows.
        parents: (B,), each parent's index, or -1.
    """

    def __init__(self, bones: Iterable[Bone]) -> None:
        self.bones = tuple(bones)
        self.names = tuple(bone.name for bone in self.bones)
        if not 0 < len(self.bones) <= MAX_BONES:
            raise SkeletonError(f"A skeleton has {len(self.bones)} bones. Give it from 1 to {MAX_BONES}.")
        self._indices = {name: index for index, name in enumerate(self.names)}
        for index, bone in enumerate(self.bones):
            bone.check()
            if self._indices[bone.name] != index:
                raise SkeletonError(f'Two bones are called "{bone.name}". Rename one.')
        self.parents: Ints = np.array([-1 if bone.parent is None else self.index(bone.parent) for bone in self.bones])
        self._inputs = [self._read_by(bone) for bone in range(len(self))]
        try:
            self._order = list(TopologicalSorter({b: self.inputs(b) for b in range(len(self))}).static_order())
        except CycleError as error:
            circle = ", ".join(f'"{self.names[bone]}"' for bone in error.args[1][1:])
            raise SkeletonError(f"Bones {circle} follow each other in a circle. Break one link.") from None

    def __len__(self) -> int:
        return len(self.bones)

    def index(self, name: str) -> int:
        """The index of a bone in `bones`. Raises a `SkeletonError` for an unknown name."""
        if name not in self._indices:
            raise SkeletonError(f'There is no bone "{name}". {suggestions(name, self.names)}')
        return self._indices[name]

    def inputs(self, bone: int) -> list[int]:
        """The bones on whose pose this one depends directly: its parent and its constraints' targets."""
        return self._inputs[bone]

    def _read_by(self, bone: int) -> list[int]:
        read = [int(self.parents[bone])]
        for constraint in self.bones[bone].constraints:
            if constraint.target is not None:
                target = self.index(constraint.target)
                read += [target, int(self.parents[target]) if constraint.target_space == "LOCAL" else -1]
        return [each for each in dict.fromkeys(read) if each >= 0]

    def lineage(self, bone: int) -> Iterator[int]:
        """A bone, its parent, and so on up to its root."""
        while bone >= 0:
            yield bone
            bone = int(self.parents[bone])

    def chain(self, bone: int, length: int, itself: bool) -> list[int]:
        """The kinematic chain of a bone: the nearest `length` bones that move it, or all of them for 0.

        `itself` includes the bone. Bones that move the chain through constraints are added to that number.
        """
        line = list(self.lineage(bone))
        counted = [each for each in line if self.bones[each].counted]
        if not itself and counted and self._share_head(counted[0], bone):
            del counted[0]
        beyond = counted[length:] if length else []
        unmoved = {*self.needed_for(beyond[:1]), *(() if itself else [bone])}
        return [each for each in self.needed_for([bone])[::-1] if each not in unmoved and self.bones[each].counted]

    def _share_head(self, bone: int, other: int) -> bool:
        return bone == other or bool(norm(self.rest[bone, :3, 3] - self.rest[other, :3, 3]) < _SAME_PLACE * self.size)

    def carried_by(self, bones: Iterable[int]) -> set[int]:
        """These bones and all that depend on them, through parenting or constraints."""
        carried = set(bones)
        for bone in self._order:
            if not carried.isdisjoint(self.inputs(bone)):
                carried.add(bone)
        return carried

    def needed_for(self, bones: Iterable[int]) -> list[int]:
        """These bones and all that they depend on, in topological order."""
        needed, waiting = set(), list(bones)
        while waiting:
            if (bone := waiting.pop()) not in needed:
                needed.add(bone)
                waiting += self.inputs(bone)
        return sorted(needed, key=self._places.__getitem__)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {bone: place for place, bone in enumerate(self._order)}

    @cached_property
    def rest(self) -> Floats:
        """Each bone's rest matrix (B, 4, 4) in the skeleton's space."""
        rest = np.array([bone.rest for bone in self.bones])
        for bone in self._order:
            if self.parents[bone] >= 0:
                rest[bone] = rest[self.parents[bone]] @ rest[bone]
        return rest

    @cached_property
    def size(self) -> float:
        """About the height of the figure, or the length of the chain, at rest. Tolerances scale with it."""
        heads = self.rest[:, :3, 3]
        tails = heads + self.rest[:, :3, 1] * np.array([bone.length for bone in self.bones])[:, None]
        points = np.concatenate([heads, tails])
        end = points[norm(points - points.mean(0)).argmax()]
        return float(norm(points - end).max()) or 1.0

    def rest_pose(self, frames: int = 1) -> Pose:
        """A new clip with every bone at rest, and the skeleton at the world's origin."""
        shape = (frames, len(self))
        turns, placement = np.tile(rotations.IDENTITY, (*shape, 1)), np.tile(np.eye(4), (frames, 1, 1))
        return Pose(np.zeros((*shape, 3)), turns, np.ones((*shape, 3)), placement)

    def world(self, pose: Pose) -> Floats:
        """Forward kinematics: each bone's world matrix (F, B, 4, 4). Its last column is the head's position."""
        posed = self.posed(pose, self._order)
        for bone, correction in RiggedPose.of(pose).corrections.items():
            posed[bone] = posed[bone] @ correction
        return pose.placement[:, None] @ np.stack([posed[bone] for bone in range(len(self))], 1)

    def posed(self, pose: Pose, bones: list[int]) -> dict[int, Floats]:
        """The matrices (F, 4, 4), in the skeleton's space, of `bones`, which must come from `needed_for`."""
        posed, rigged = dict[int, Floats](), RiggedPose.of(pose)
        for bone, basis in zip(bones, pose.basis(np.array(bones)).swapaxes(0, 1), strict=True):
            posed[bone] = self.constrained(bone, self.placed(bone, posed, basis), posed, rigged)
        return posed

    def placed(self, bone: int, posed: Mapping[int, Floats], basis: Floats) -> Floats:
        """A bone's matrices before its constraints, given its parent's in `posed` and its channels as matrices."""
        parent = int(self.parents[bone])
        return self.bones[bone].posed(posed.get(parent, _IDENTITY), self.rest[parent], basis)

    def constrained(self, bone: int, own: Floats, posed: Mapping[int, Floats], pose: RiggedPose) -> Floats:
        """A bone's matrices (..., F, 4, 4) after its constraints, from `own` before them and its inputs in `posed`."""
        constraints, head = self.bones[bone].constraints, own[..., :3, 3]
        for constraint in constraints:
            share = pose.influences.get(constraint, np.array([constraint.influence]))
            own = blended(own, self._applied(constraint, bone, own, posed, pose), share)
        return affine(own[..., :3, :3], head) if constraints and self.bones[bone].connected else own

    def _applied(
        self, constraint: Constraint, bone: int, own: Floats, posed: Mapping[int, Floats], pose: RiggedPose
    ) -> Floats:
        """A bone's matrices after one constraint at full influence."""
        if constraint.target is not None:
            leader = self.index(constraint.target)
            target = posed[leader] @ affine(None, _Y * constraint.along) if constraint.along else posed[leader]
            if constraint.rides_along and constraint.owner_space != "LOCAL":  # then any one space is as good
                return constraint.applied(own, target)
            target = np.linalg.inv(self._space(constraint.target_space, leader, posed, pose)) @ target
        elif constraint in pose.targets:
            target = pose.targets[constraint]
            target = target if constraint.target_space == "WORLD" else np.linalg.inv(pose.placement) @ target
        else:
            raise SkeletonError("A constraint has no target. Name a bone, or give its matrices in a RiggedPose.")
        frame = self._space(constraint.owner_space, bone, posed, pose)
        return frame @ constraint.applied(np.linalg.inv(frame) @ own, target)

    def _space(self, space: str, bone: int, posed: Mapping[int, Floats], pose: Pose) -> Floats:
        """The frame of one of a constraint's spaces, in the skeleton's."""
        if space == "LOCAL":
            return self.placed(bone, posed, _IDENTITY)
        return np.linalg.inv(pose.placement) if space == "WORLD" else _IDENTITY

    def check(self, pose: Pose) -> None:
        """Raises a `SkeletonError` unless `pose` is a finite clip of these bones."""
        shape = (len(pose), len(self))
        parts = {"location": (*shape, 3), "rotation": (*shape, 4), "scale": (*shape, 3), "placement": (len(pose), 4, 4)}
        for name, wanted in parts.items():
            values = getattr(pose, name)
            if np.shape(values) != wanted or not len(pose):
                raise SkeletonError(f"The pose's {name} has shape {np.shape(values)}. Give it {wanted}, with frames.")
            if (wrong := unusable(values)).any():
                frame, bone = np.argwhere(wrong)[0, :2]
                owner = "the skeleton" if name == "placement" else f'bone "{self.names[bone]}"'
                raise SkeletonError(
                    f"The {name} of {owner} is not a number in row {frame} of the pose, or huge. Correct it."
                )
