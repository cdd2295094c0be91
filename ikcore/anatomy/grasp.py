"""Closes a hand's fingers round a solid, as GraspIt's autograsp does.

All joints of a finger curl together. When a bone's skin touches, the joints up to it stop, and those beyond it go on.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import radians

import numpy as np

from ..arrays import Floats, cross, norm, unit
from ..figure import rotations
from ..figure.joints import Joint
from .stance import across
from .turning import allows, free_turn

Distance = Callable[[Floats], Floats]
"""The signed distances (N,) of points (N, 3) from a solid, negative inside."""

_RATES = np.array([1.0, 0.8, 0.6])  # how fast each joint curls, from the knuckle outwards
_MOST_CURL = np.radians([85, 95, 70])
_RELAXED = np.radians([25, 30, 15])  # the curl of a finger that has nothing to touch
_STEP, _HALVINGS = radians(5), 5
_SWINGS = np.radians([20, 40])  # by which a thumb may move aside before it curls
_HEADINGS = 6


@dataclass(frozen=True, eq=False)
class Finger:
    """A finger of up to three bones in its open pose, in the solid's space.

    Attributes:
        joints: Each bone's limits.
        start: (L, 4), each bone's rotation from its rest pose.
        frames: (L, 4, 4), each bone's rigid matrix.
        points: (N, 3), on its skin.
        weights: (N, L), how much each bone moves each point. The hand holds the rest.
        anchors: (N, L, 3), where each bone takes hold of each point. Inside a face, that is the mean of its corners
            by their weights, so that the face stays flat.
    """

    joints: Sequence[Joint]
    start: Floats
    frames: Floats
    points: Floats
    weights: Floats
    anchors: Floats

    @property
    def tip(self) -> Floats:
        """The point (3,) of the skin that is farthest from the knuckle."""
        return self.points[norm(self.points - self.frames[0, :3, 3]).argmax()]

    def moved(self, turns: Floats) -> Floats:
        """The skin's points (N, 3) once each bone has made a further rotation (L, 4) in its own axes."""
        points, carried = self.points.copy(), np.eye(4)
        bones = zip(self.frames, rotations.to_matrix(turns), self.weights.T, self.anchors.swapaxes(0, 1), strict=True)
        for frame, turn, weights, anchors in bones:
            local = np.eye(4)
            local[:3, :3] = turn
            carried = carried @ frame @ local @ np.linalg.inv(frame)
            points += weights[:, None] * (anchors @ carried[:3, :3].T + carried[:3, 3] - anchors)
        return points


@dataclass(frozen=True, eq=False)
class Curl:
    """A closed finger.

    Attributes:
        rotations: (L, 4), each bone's rotation from its rest pose.
        gaps: (L,), the least distance of each bone's skin from the solid.
        contact: (3,), the point of the last bone's skin that is nearest to the solid.
    """

    rotations: Floats
    gaps: Floats
    contact: Floats


def close_finger(finger: Finger, palm: Floats, distance: Distance, gap: float) -> Curl:
    """Curls a finger towards the direction `palm` (3,) until it is `gap` from the solid, or relaxes it if it misses."""
    closing = _Closing(finger, cross(finger.tip - finger.frames[0, :3, 3], palm), rotations.IDENTITY, distance, gap)
    curl = closing.result(closing.closed())
    if curl.gaps.min() > 2 * gap:
        return closing.result(np.minimum(_RELAXED[: len(finger.joints)], closing.high))
    return curl


def close_thumb(thumb: Finger, middle: Floats, fingertips: Floats, distance: Distance, gap: float) -> Curl:
    """Curls a thumb from several sides, and keeps the one that best opposes the fingers.

    Args:
        thumb: The thumb.
        middle: (3,), a point in the solid, between the thumb and the fingers.
        fingertips: (3,), the mean of the fingers' contacts.
        distance: The solid.
        gap: How far from it the skin stops.
    """
    base, best = thumb.frames[0, :3, 3], []
    length = float(norm(thumb.tip - base))
    for swing in _swings(thumb):
        along = thumb.frames[0, :3, :3] @ rotations.to_matrix(swing) @ thumb.frames[0, :3, :3].T @ (thumb.tip - base)
        closing = _Closing(thumb, cross(along, middle - base), swing, distance, gap)
        curl = closing.result(closing.closed())
        opposition = unit(curl.contact - middle) @ unit(fingertips - middle)
        misfit = 30 * max(-curl.gaps.min(), 0) + 4 * curl.gaps[-2:].min() + curl.gaps[-1]
        effort = norm(rotations.to_vector(swing))
        best.append((misfit / length + 0.2 * (curl.gaps[-2:].min() > 2 * gap) + 0.1 * opposition + 0.05 * effort, curl))
    return min(best, key=lambda tried: tried[0])[1]


def _swings(thumb: Finger) -> Iterator[Floats]:
    """No rotation (4,), and those all round by which the first bone can move aside."""
    yield rotations.IDENTITY
    along = unit((thumb.tip - thumb.frames[0, :3, 3]) @ thumb.frames[0, :3, :3])
    side = across(np.ones(3), along)
    for heading in np.linspace(0, 2 * np.pi, _HEADINGS, endpoint=False):
        axis = np.cos(heading) * side + np.sin(heading) * cross(along, side)
        swings = rotations.from_vector(_SWINGS[:, None] * axis)
        yield from swings[allows(thumb.joints[0], rotations.multiply(thumb.start[0], swings))]


class _Closing:
    """A finger that curls about one `axis` (3,), as far as each joint can, after a `swing` (4,) of its first bone."""

    def __init__(self, finger: Finger, axis: Floats, swing: Floats, distance: Distance, gap: float) -> None:
        self.finger, self.distance, self.gap, count = finger, distance, gap, len(finger.joints)
        self.swings = np.array([swing, *[rotations.IDENTITY] * (count - 1)])
        unswung = finger.frames[0, :3, :3] @ rotations.to_matrix(swing).T @ (axis @ finger.frames[0, :3, :3])
        self.axes = np.array(list(map(_free_part, finger.joints, unswung @ finger.frames[:, :3, :3])))
        starts = rotations.multiply(finger.start, self.swings)
        self.low, high = (np.array(list(map(free_turn, finger.joints, starts, side * self.axes))) for side in (-1, 1))
        self.high, self.bone_of = np.minimum(high, _MOST_CURL[:count]), finger.weights.argmax(1)

    def closed(self) -> Floats:
        """The angles (L,) at which the finger rests on the solid."""
        count = len(self.axes)
        openings = [-self.low.clip(0, np.pi / 4) * share for share in (0, 0.25, 0.5, 1)]
        angles = max(openings, key=lambda opening: min(self._distances(opening).min(), self.gap))
        first = 0
        while first < count:
            floor = np.minimum(self._distances(angles) - 0.3 * self.gap, self.gap)
            rates, step, halvings = _RATES[:count] * (np.arange(count) >= first), _STEP, 0
            touching = count
            while (
                halvings <= _HALVINGS and (trial := np.minimum(angles + step * rates, self.high)).sum() > angles.sum()
            ):
                blocked = self._distances(trial) < floor
                if blocked.any():
                    touching = int(self.bone_of[blocked].max())
                else:
                    angles = trial
                if touching < count:
                    step, halvings = step / 2, halvings + 1
            first = max(touching, first) + 1
        return angles

    def result(self, angles: Floats) -> Curl:
        """The finger at these angles (L,)."""
        points, distances = self.finger.moved(self._turns(angles)), self._distances(angles)
        bones = np.unique(self.bone_of)
        gaps, last = np.array([distances[self.bone_of == bone].min() for bone in bones]), self.bone_of == bones[-1]
        contact = points[last][distances[last].argmin()]
        return Curl(rotations.multiply(self.finger.start, self._turns(angles)), gaps, contact)

    def _turns(self, angles: Floats) -> Floats:
        return rotations.multiply(self.swings, rotations.from_vector(angles[:, None] * self.axes))

    def _distances(self, angles: Floats) -> Floats:
        return self.distance(self.finger.moved(self._turns(angles)))


def _free_part(joint: Joint, axis: Floats) -> Floats:
    """The unit axis (3,) nearest to `axis` about which a joint can turn, both in the bone's axes."""
    to_joint = rotations.to_matrix(joint.sides[1])
    free = [each is not None for each in joint.turn]
    return unit((to_joint @ axis * free) @ to_joint)
