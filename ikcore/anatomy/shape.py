"""A skeleton as a tree of joints. Only heads are trusted, since importers guess the tails."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import dist

import numpy as np

from ..arrays import Floats, norm, unit
from ..errors import SkeletonError
from ..figure import rotations
from ..figure.bone import Bone
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton

NONE = -1
"""In place of a bone: no bone, and so the parent of every root."""

_MOST_FRAMES = 120  # of a clip, enough to show how its joints bend
_STEADY = 0.1  # by what share a location channel may vary and still be a bone's offset


@dataclass(frozen=True)
class Outline:
    """The hierarchy of a control rig's FK controls, without its mechanism bones.

    Attributes:
        parents: Each control's parent control, or None.
        steers: The bones that a control rotates through constraints, as a chest control rotates the spine.
    """

    parents: Mapping[str, str | None]
    steers: Mapping[str, Sequence[str]] = field(default_factory=dict)


class Shape:
    """A skeleton's joints at rest and in a clip, in the skeleton's own space.

    Attributes:
        skeleton, clip, outline: As given. The clip defaults to the rest pose, and the outline to every bone.
        parents, children: The tree, by bone index.
        poses: The rest pose, the clip's mean pose, and then frames spread over the clip.
        world: (P, B, 4, 4), the bones in those poses.
        heads: (P, B, 3).
        reach: For each bone, the longest path from its parent's head down through its descendants.
        count: For each bone, the number of its descendants.
        fork: For each bone, the longest side branch of two bones or more among its descendants.
    """

    REST, MEAN, FRAMES = 0, 1, slice(2, None)

    def __init__(self, skeleton: Skeleton, clip: Pose | None = None, outline: Outline | None = None) -> None:
        self.skeleton, self.clip = skeleton, skeleton.rest_pose() if clip is None else clip
        skeleton.check(self.clip)
        self.outline = outline or Outline({bone.name: bone.parent for bone in skeleton.bones})
        self.parents = {self.index(name): self.index(parent or "") for name, parent in self.outline.parents.items()}
        self.children: dict[int, list[int]] = {bone: [] for bone in (NONE, *self.parents)}
        for bone, parent in self.parents.items():
            self.children.setdefault(parent, []).append(bone)
        if len(self.below(NONE)) != len(self.parents):
            raise SkeletonError("The outline is no tree. List every parent in it, and let no bone carry itself.")
        self.poses = _sampled_poses(skeleton, self.clip)
        self.world = skeleton.world(self.poses)
        self.heads = self.world[..., :3, 3]
        self._rest_heads = self.heads[self.REST].tolist()
        self.reach: dict[int, float] = {}
        self.count: dict[int, int] = {}
        self.fork: dict[int, float] = {}
        for bone in reversed(self.below(NONE)):
            children = self.children[bone]
            self.count[bone] = sum(1 + self.count[child] for child in children)
            longest = max((self.reach[child] for child in children), default=0.0)
            self.reach[bone] = longest + self.distance(bone, self.parents[bone])
            branches = sorted([0.0, 0.0, *(self.reach[child] for child in children if self.children[child])])
            self.fork[bone] = max([branches[-2], *(self.fork[child] for child in children)])

    def reparented(self, parents: Mapping[int, int]) -> "Shape":
        """The same joints in the same poses, with some bones under other parents."""
        if not parents:
            return self
        skeleton, clip = self.skeleton, self.clip.spread(len(self.clip))
        bones, tree = list(skeleton.bones), dict(self.outline.parents)
        posed = skeleton.posed(self.clip, skeleton.needed_for([*parents, *parents.values()]))
        for bone, parent in parents.items():
            offset = np.linalg.inv(skeleton.rest[parent]) @ skeleton.rest[bone]
            bones[bone] = Bone(self.name(bone), self.name(parent), offset, bones[bone].length, bones[bone].joint)
            basis = np.linalg.pinv(posed[parent] @ offset) @ posed[bone]
            clip.location[:, bone] = basis[:, :3, 3]
            clip.rotation[:, bone] = rotations.from_matrix(rotations.rotation_part(basis))
            tree[self.name(bone)] = self.name(parent)
        return Shape(Skeleton(bones), clip, replace(self.outline, parents=tree))

    def index(self, name: str) -> int:
        """The bone of that name, or `NONE` for an empty name."""
        return self.skeleton.index(name) if name else NONE

    def name(self, bone: int) -> str:
        """The inverse of `index`."""
        return "" if bone == NONE else self.skeleton.names[bone]

    def distance(self, bone: int, other: int) -> float:
        """Between two heads at rest; zero if one is missing."""
        return 0.0 if NONE in (bone, other) else dist(self._rest_heads[bone], self._rest_heads[other])

    def tails(self, bone: int) -> Floats:
        """Where a bone's tail is in each pose, (P, 3)."""
        return self.heads[:, bone] + self.world[:, bone, :3, 1] * self.skeleton.bones[bone].length

    def turns(self, bone: int) -> Floats:
        """A bone's rotation in each pose, (P, 3, 3)."""
        return rotations.rotation_part(self.world[:, bone])

    def lineage(self, bone: int) -> Iterator[int]:
        """A bone, its parent, and so on up to its root."""
        while bone != NONE:
            yield bone
            bone = self.parents.get(bone, NONE)

    def between(self, top: int, bone: int) -> list[int]:
        """The ancestors of `bone` that are not `top` or above it, from the highest down."""
        above = set(self.lineage(top))
        return [each for each in self.lineage(bone) if each not in above][:0:-1]

    def meeting(self, bone: int, other: int) -> int:
        """The lowest bone that is, or is above, both."""
        above = set(self.lineage(bone))
        return next((each for each in self.lineage(other) if each in above), NONE)

    def below(self, bone: int) -> list[int]:
        """A bone's descendants, each after its parent."""
        found = list(self.children.get(bone, ()))
        for each in found:
            found += self.children[each]
        return found

    def chain(self, bone: int) -> list[int]:
        """A bone and the longest line of its descendants."""
        chain = [bone]
        while children := self.children.get(chain[-1]):
            chain.append(max(children, key=self.reach.__getitem__))
        return chain

    def span(self) -> float:
        """The longest path between two joints."""
        return max((self.reach[root] + self.fork[root] for root in self.children[NONE]), default=0.0)


def mean_rotation(quaternions: Floats) -> Floats:
    """The means (..., 4) of quaternions (F, ..., 4), whatever their signs."""
    turns = unit(quaternions)
    mean: Floats = np.linalg.eigh(np.einsum("f...i,f...j->...ij", turns, turns))[1][..., -1]
    return mean * np.where(mean[..., :1] < 0, -1, 1)


def angle_between(a: Floats, b: Floats) -> Floats:
    """Radians between directions, along the last axis."""
    return 2 * np.arctan2(norm(unit(a) - unit(b)), norm(unit(a) + unit(b)))


def _rest_locations(skeleton: Skeleton, clip: Pose) -> Floats:
    """Location channels (B, 3) that complete the rest pose. Some BVH files keep their offsets in those channels."""
    usual = np.median(clip.location, 0)
    is_steady = np.median(norm(clip.location - usual), 0) < _STEADY * norm(usual)
    has_no_offset = norm(np.array([bone.rest[:3, 3] for bone in skeleton.bones])) < 0.01 * norm(usual)
    return usual * (is_steady & has_no_offset & (skeleton.parents >= 0))[:, None]


def _sampled_poses(skeleton: Skeleton, clip: Pose) -> Pose:
    frames = clip[np.unique(np.linspace(0, len(clip) - 1, _MOST_FRAMES).round().astype(int))]
    poses = skeleton.rest_pose(2 + len(frames))
    location = np.concatenate([_rest_locations(skeleton, frames)[None], frames.location.mean(0)[None], frames.location])
    rotation = np.concatenate([poses.rotation[:1], mean_rotation(frames.rotation)[None], unit(frames.rotation)])
    return replace(poses, location=location, rotation=rotation)
