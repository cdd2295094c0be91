"""Contact detection: finds when heels, toes and hands are planted.

A planted point is one that hardly moves, so no floor height is needed and the ground may be uneven. Lengths are
shares of the figure's height, and times are seconds at a person's size. Z is up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import TINY, Flags, Floats, norm
from ..errors import SolverError
from ..figure import rotations
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton

_STILL = 0.14  # heights a second: 0.25 m/s for a person
_SLIP = 0.12  # what a planted point may add to that, as a share of the body's speed
_ROLL = 0.07  # heights a second at which a heel leaves its planted toe
_BLUR = 1 / 30  # speeds are taken over this time, which hides a fast capture's noise
_SHORTEST = 0.06
_FLICKER = 0.04  # a break this short is noise
_HOVER_TIME, _HOVER_DROP = 0.25, 0.02  # a short stop with a fall on both sides is the top of a jump or kick
_CREEP = 0.055  # a point that creeps further is planted twice, or the body would be dragged along
_STEP, _STEP_CREEP = 1.0, 0.085  # a contact as short as one step may creep further
_CATCH_UP = 0.25  # the time between those two contacts
_STRIDE, _SLOWEST_STEP = 0.3, 1.4  # feet that go this far reach at least this speed
_LONE_TURN = np.radians(25)


@dataclass(frozen=True)
class Spot:
    """A point of the body that can be planted.

    Attributes:
        bone: The bone on which it lies.
        offset: From the bone's head, in its axes.
        carrier: The foot or hand that is held for it, and that keeps its own roll. Spots with one carrier are
            planted together. If empty, the point alone is held.
        clearance: How far it is above the sole, in world units.
    """

    bone: str
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    carrier: str = ""
    clearance: float = 0.0

    def track(self, skeleton: Skeleton, world: Floats) -> Floats:
        """Its world position (F, 3), given the bones' world matrices (F, B, 4, 4)."""
        return world[:, skeleton.index(self.bone), :3] @ np.array([*self.offset, 1.0])


@dataclass(frozen=True)
class Contact:
    """A spot that is planted for some frames.

    Attributes:
        spot: What is planted.
        first, last: Rows of the clip. They may lie beyond its ends.
        place: Where it stands on its first frame. That counts only if the clip shows just a part of the contact.
    """

    spot: Spot
    first: int
    last: int
    place: tuple[float, float, float] | None = None


def find_contacts(
    spots: Sequence[Spot],
    tracks: Floats,
    pelvis: Floats,
    *,
    height: float,
    frame_rate: float,
    sensitivity: float = 1.0,
    ground: Floats | None = None,
) -> list[Contact]:
    """The contacts of some spots, in order of time.

    Args:
        spots: P of them. Of those with one carrier, the last is the toe.
        tracks: (F, P, 3), where they are.
        pelvis: (F, 3).
        height: The standing figure's, in world units.
        frame_rate: Frames in a real second.
        sensitivity: Scales the speed under which a spot is planted. Raise it for feet that slide badly; a foot that
            is dragged on purpose may then stick too.
        ground: (3,), how far the ground moves in a frame, as `ground_velocity` gives it.
    """
    if not all(0 < value < np.inf for value in (height, frame_rate, sensitivity)):
        raise SolverError("To find contacts, give a height, a frame rate and a sensitivity that are above zero.")
    if len(tracks) < 2:
        return []
    drift = np.arange(len(tracks))[:, None] * (np.zeros(3) if ground is None else ground)
    tracks, pelvis = (tracks - drift[:, None]) / height, (pelvis - drift) / height
    pace = _speed(pelvis, frame_rate)
    still = _speed(tracks, frame_rate) < sensitivity * (_STILL + _SLIP * pace.clip(max=4 * np.median(pace)).mean())
    toes = {spot.carrier: column for column, spot in enumerate(spots) if spot.carrier}
    contacts = []
    for column, spot in enumerate(spots):
        toe, track = toes.get(spot.carrier, column), tracks[:, column]
        rolls = still[:, toe] & (_speed(track - tracks[:, toe], frame_rate) > sensitivity * _ROLL)
        for first, last in _stops(still[:, column] & ~rolls, frame_rate):
            if not _hovers(track[:, 2], first, last, frame_rate):
                contacts += [Contact(spot, *part) for part in _without_creep(track, first, last, frame_rate)]
    return sorted(contacts, key=lambda contact: contact.first)


def ground_velocity(toes: Floats, pelvis: Floats, *, height: float, frame_rate: float) -> Floats:
    """How far (3,) the ground moves in a frame under a cycle that stays in place; zero for any other clip.

    `toes` (F, P, 3) are the feet's tracks, and the rest is as for `find_contacts`.
    """
    if len(toes) < 3 or not toes.size:
        return np.zeros(3)
    steps, levels = np.diff(toes, axis=0), np.maximum(toes[1:, :, 2], toes[:-1, :, 2])
    low = steps[levels <= np.quantile(levels, 0.3, axis=0)][:, :2]
    guess = np.median(low, axis=0)
    agreeing = norm(low - 1.2 * guess) < 0.7 * norm(guess)  # a cycle keyed by hand keeps no even speed
    travel = norm(np.median(np.diff(pelvis[:, :2], axis=0), axis=0))
    if norm(guess) < max(_STILL * height / frame_rate, 3 * float(travel)) or agreeing.mean() < 0.5:
        return np.zeros(3)
    return np.append(np.median(low[agreeing], axis=0), 0.0)


def slowness(tracks: Floats, *, height: float, frame_rate: float) -> float:
    """At least how many times too slowly feet with these tracks (F, P, 3) seem to step; 1 if they are believable."""
    if len(tracks) < 3 or norm(np.ptp(tracks[1:], axis=0)).max() < _STRIDE * height:
        return 1.0
    fastest = np.quantile(_speed(tracks[1:], frame_rate).max(1), 0.98)
    return float(np.clip(_SLOWEST_STEP * height / (fastest + TINY), 1, 10))


def has_lone_first_pose(clip: Pose) -> bool:
    """Whether the first frame is no part of the motion, like the T-pose that many captures start with."""
    turns = clip.rotation[:9]
    steps = norm(rotations.to_vector(rotations.multiply(rotations.inverse(turns[:-1]), turns[1:])))
    return len(steps) > 1 and bool(steps[0].max() > _LONE_TURN and steps[0].sum() > 4 * np.median(steps[1:].sum(1)))


def runs(flags: Flags) -> list[tuple[int, int]]:
    """The first and last row of each stretch that is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True))


def _speed(tracks: Floats, frame_rate: float) -> Floats:
    """The speed (F - 1, ...) on each step from one frame to the next."""
    steps, reach = np.arange(len(tracks) - 1), int(_BLUR * frame_rate / 2)
    before, after = (steps - reach).clip(0), (steps + 1 + reach).clip(max=len(steps))
    before[1:] = before[1:].clip(1)  # a lone first pose spoils one step only
    return (norm(tracks[after] - tracks[before]).T * frame_rate / (after - before)).T


def _stops(still: Flags, frame_rate: float) -> list[tuple[int, int]]:
    """The frames between which a point rests, given on which steps it is still."""
    still = still.copy()
    for first, last in runs(~still):
        if first > 0 and last < len(still) - 1 and last + 1 - first <= max(_FLICKER * frame_rate, 1):
            still[first : last + 1] = True
    return [(first, last + 1) for first, last in runs(still) if last + 1 - first >= _SHORTEST * frame_rate]


def _hovers(level: Floats, first: int, last: int, frame_rate: float) -> bool:
    reach, lowest = int(_HOVER_TIME * frame_rate), level[first : last + 1].min()
    sides = level[max(first - reach, 0) : first + 1], level[last : last + reach + 1]
    return last - first < reach and all(side.min() < lowest - _HOVER_DROP for side in sides)


def _without_creep(track: Floats, first: int, last: int, frame_rate: float) -> Iterator[tuple[int, int]]:
    """A contact, cut where it slides most until no part creeps far."""
    gap, margin = max(round(_CATCH_UP * frame_rate), 2), (last - first) // 4
    starts = np.arange(first + margin, last - margin - gap + 1)
    allowed = _CREEP if last - first > _STEP * frame_rate else _STEP_CREEP
    if not len(starts) or norm(np.ptp(track[first : last + 1], axis=0)) <= allowed:
        yield first, last
        return
    cut = int(starts[norm(track[starts + gap] - track[starts]).argmax()])
    yield from _without_creep(track, first, cut, frame_rate)
    yield from _without_creep(track, cut + gap, last, frame_rate)
