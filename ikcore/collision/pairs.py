"""The pairs of shapes that may collide, with a broad phase and a narrow phase over many frames at once."""

from typing import NamedTuple

import numpy as np

from ..arrays import Flags, Floats, Ints, at_frames, norm
from ..figure.scales import world_scale
from ..figure.skeleton import Skeleton
from .distances import Contact, between, capsule_contacts, heights, hull_contacts, nearest_share
from .obstacle import BOX_PLANES, PLANES
from .settings import Collision

BODY, FLOOR, OBSTACLE = range(3)
_TOUCH = 0.005  # of the figure's size: at rest, capsules this near to each other touch
_AT_ONCE = 2**18  # pairs times frames, which bounds the memory


class Scene(NamedTuple):
    """The shapes on n frames. Capsule c has the spheres 2 c and 2 c + 1.

    Attributes:
        spheres: (n, S, 4), their world centres and radii.
        floor: (n, S, 4), the floor's tangent plane under each.
        pullbacks: (n, H, 4, 4), of the obstacles.
    """

    spheres: Floats
    floor: Floats
    pullbacks: Floats


class Pairs:
    """P pairs, each of a capsule or one of its ends, and another capsule, the floor or an obstacle.

    The ends count on their own against flat things, so that a capsule that lies on one is held at both.

    Attributes:
        bones: (C,), each capsule's.
        kind: (P,), `BODY`, `FLOOR` or `OBSTACLE`, in that order.
        first: (P, 2), the spheres at the ends of the first shape.
        other: (P,), the other capsule, or the obstacle.
        clearance: (P,), the least distance that is no overlap, in the skeleton's units.
        planes: (H, K, 4), of the obstacles.
    """

    def __init__(self, collision: Collision, skeleton: Skeleton) -> None:
        self.collision, self.bones = collision, collision.capsules.indices(skeleton)
        spheres = np.arange(2 * len(self.bones))
        whole, ends = spheres.reshape(-1, 2), spheres.repeat(2).reshape(-1, 2)
        one, other = np.nonzero(np.triu(self._apart(skeleton)) & collision.self_collision)
        squeeze = np.broadcast_to(collision.squeeze, len(self.bones))
        gaps = collision.margin - squeeze[one] - squeeze[other]
        groups: list[tuple[int, Ints, Ints, Floats | float]] = [(BODY, whole[one], other, gaps)]
        if collision.floor is not None:
            groups.append((FLOOR, ends, 0 * spheres, -np.ravel(collision.sinkage)))
        shapes = np.concatenate([whole, ends])
        groups += [(OBSTACLE, shapes, n + 0 * shapes[:, 0], collision.margin) for n in range(len(collision.obstacles))]
        self.kind = np.concatenate([np.full(len(first), kind) for kind, first, _, _ in groups])
        self.first, self.other = (np.concatenate([group[n] for group in groups]) for n in (1, 2))
        self.clearance = np.concatenate([np.broadcast_to(gap, len(first)) for _, first, _, gap in groups])
        self.planes = np.array([obstacle.planes for obstacle in collision.obstacles]).reshape(-1, PLANES, 4)

    def __len__(self) -> int:
        return len(self.kind)

    def keep(self, pairs: Flags) -> None:
        """Drops all but some of the pairs (P,)."""
        self.kind, self.first, self.other = self.kind[pairs], self.first[pairs], self.other[pairs]
        self.clearance = self.clearance[pairs]

    def scene(self, matrices: Floats, frames: Ints) -> Scene:
        """The shapes on the problem's frames (n,), given the world matrices (n, C, 4, 4) of the capsules' bones."""
        collision = self.collision
        spheres = self._spheres(matrices).reshape(len(frames), -1, 4)
        pullbacks = np.empty((len(frames), len(self.planes), 4, 4))
        for number, obstacle in enumerate(collision.obstacles):
            pullbacks[:, number] = at_frames(obstacle.pullbacks, frames)
        return Scene(spheres, collision.floor_planes(spheres[..., :3], frames), pullbacks)

    def clearances(self, matrices: Floats) -> Floats:
        """`clearance` (n, P) in the world, for the matrices of `scene`."""
        return self.clearance * world_scale(matrices)[:, self.first[:, 0] // 2]

    def depths(self, scene: Scene, clearances: Floats, near: float = 0.0) -> Floats:
        """How much nearer (n, P) each pair is than its clearance (n, P). It is `-near` where they are further apart."""
        depths, step = np.full(clearances.shape, -near), _AT_ONCE // (len(self) + 1) + 1
        for start in range(0, len(depths), step):
            some = slice(start, start + step)
            part = Scene._make(each[some] for each in scene)
            frames, pairs = np.nonzero(self._lower_bounds(part) < clearances[some] + near)
            found = clearances[some][frames, pairs] - self.contacts(part, frames, pairs).distance
            depths[some][frames, pairs] = np.maximum(found, -near)
        return depths

    def contacts(self, scene: Scene, frames: Ints, pairs: Ints) -> Contact:
        """The narrow phase, for some pairs (N,), each on a frame (N,) of the scene."""
        found = Contact(np.empty(len(pairs)), np.empty((len(pairs), 3)), np.empty((len(pairs), 2)))
        for kind in np.unique(self.kind[pairs]):
            rows = np.flatnonzero(self.kind[pairs] == kind)
            for some in np.array_split(rows, (kind == OBSTACLE) * len(rows) * PLANES // _AT_ONCE + 1):
                for whole, part in zip(found, self._contacts(scene, kind, frames[some], pairs[some]), strict=True):
                    whole[some] = part
        return found

    def _contacts(self, scene: Scene, kind: int, frames: Ints, pairs: Ints) -> Contact:
        first, other = scene.spheres[frames[:, None], self.first[pairs]], self.other[pairs]
        if kind == BODY:
            return capsule_contacts(first, scene.spheres[frames[:, None], 2 * other[:, None] + (0, 1)])
        if kind == OBSTACLE:
            return hull_contacts(first, self.planes[other] @ scene.pullbacks[frames, other])
        planes = scene.floor[frames, self.first[pairs, 0]]
        return Contact(heights(planes, first[:, 0]), planes[:, :3], np.zeros((len(pairs), 2)))

    def _lower_bounds(self, scene: Scene) -> Floats:
        """The broad phase: bounds (n, P) on the distances, from bounding spheres and the obstacles' boxes."""
        spheres, bounds = scene.spheres, np.empty((len(scene.spheres), len(self)))
        starts, ends = spheres[:, ::2], spheres[:, 1::2]
        middles = (starts + ends)[..., :3] / 2
        reach = norm((ends - starts)[..., :3]) / 2 + np.maximum(starts[..., 3], ends[..., 3])
        body, floor, obstacle = map(slice, *np.searchsorted(self.kind, [range(3), range(1, 4)]))
        one, other = self.first[body, 0] // 2, self.other[body]
        bounds[:, body] = norm(middles.take(one, 1) - middles.take(other, 1)) - reach[:, one] - reach[:, other]
        bounds[:, floor] = heights(scene.floor, spheres)[:, self.first[floor, 0]]
        if len(self.planes):
            boxes = heights((self.planes[:, :BOX_PLANES] @ scene.pullbacks)[:, :, None], spheres[:, None, :, None])
            bounds[:, obstacle] = boxes[:, self.other[obstacle, None], self.first[obstacle]].min(2).max(2)
        return bounds

    def _spheres(self, matrices: Floats) -> Floats:
        ends, radii = self.collision.capsules.placed(matrices)
        return np.concatenate([ends, radii[..., None]], -1)

    def _apart(self, skeleton: Skeleton) -> Flags:
        """Which capsules (C, C) share no crease, and are on bones that neither touch at rest nor are neighbours."""
        capsules, count = self._spheres(skeleton.rest[self.bones]), len(self.bones)
        one, other = np.triu_indices(count)
        touch = (
            capsule_contacts(capsules[one], capsules[other]).distance < _TOUCH * skeleton.size + self.collision.margin
        )
        carriers, carrier_of = np.unique(self.bones, return_inverse=True)
        together, places = np.eye(len(carriers), dtype=bool), {bone: n for n, bone in enumerate(carriers.tolist())}
        together[carrier_of[one[touch]], carrier_of[other[touch]]] = True
        for bone, place in places.items():
            above = (places[each] for each in skeleton.lineage(bone) if each != bone and each in places)
            together[place, next(above, place)] = True
        rigid = set(map(skeleton.index, self.collision.rigid))
        roots = np.array([next((up for up in skeleton.lineage(bone) if up not in rigid), -1) for bone in places])
        together |= roots[:, None] == roots
        joints = skeleton.rest[[*map(skeleton.index, self.collision.creases)], None, :3, 3]
        nearest = between(capsules, nearest_share(capsules, joints))
        folds = norm(joints - nearest[..., :3]) < 2 * nearest[..., 3]
        apart: Flags = ~((together | together.T)[np.ix_(carrier_of, carrier_of)] | (folds.T @ folds))
        return apart
