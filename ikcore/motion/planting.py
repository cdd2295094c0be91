"""Foot locking: turns contacts into pins.

A foot is moved rigidly, and only as far as its planted spots need. So heel and toe never pull against each other, and
the foot rolls from one to the other as it does in the source. A stance is a run of overlapping contacts of one foot.
"""

from collections.abc import Collection, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import (
    TINY,
    Flags,
    Floats,
    affine,
    apply,
    norm,
    runs,
    smoothstep,
    transformed,
    transposed,
    unit,
)
from ..figure import rotations
from ..figure.scales import world_size
from ..figure.skeleton import Skeleton
from ..goals import Goal, PoseGoal, PositionGoal
from .contacts import Contact, Spot, spot_tracks
from .ground import Ground, Surface
from .jitter import denoised, noise_level
from .loops import lap_travel
from .terrain import Terrain

_HIGHEST_HOVER = 0.05  # of the figure's size: a planted foot that is higher over the floor stands on something
_DIP = 0.01  # of the figure's size
_LEVEL = 0.005  # of the figure's size: ground that varies by less is level, and a sole that is nearer lies on it
_JITTER = np.radians(0.7)  # a foot whose rotation has more noise is steadied
_FURTHEST_PLACE = 0.1  # share of the figure's size; beyond it, a contact's place dates from before the rig was moved


class _Interval(NamedTuple):
    """The rows on which one spot, by its column in the tracks, is planted."""

    column: int
    first: int
    last: int


def plant(
    skeleton: Skeleton,
    world: Floats,
    contacts: Sequence[Contact],
    *,
    ease: float,
    ground: Ground | None = None,
    period: int = 0,
) -> list["Footing"]:
    """Locks the contacts: one `Footing` for each foot, hand or single point that has a contact in the clip.

    Args:
        skeleton: The bones.
        world: (F, B, 4, 4), their matrices in the source.
        contacts: In any order. They may overlap.
        ease: Over how many frames a pin fades in before a contact, and out after it.
        ground: By default it stands still, and has no floor.
        period: For a cycle, after how many frames it repeats: F or F - 1.
    """
    groups: dict[str | Spot, list[Contact]] = {}
    for contact in contacts:
        if contact.last >= 0 and contact.first < len(world):
            groups.setdefault(contact.spot.carrier or contact.spot, []).append(contact)
    return [Footing(skeleton, world, group, ease, ground or Ground(), period) for group in groups.values()]


class Footing:
    """The target trajectory of one foot, on which its contacts do not slide. Made by `plant`.

    Attributes:
        spots: The P spots that have contacts.
        foot: The bone that is held: their carrier, or else the one spot's own.
        planted: (F, P), whether each spot is planted on each frame.
        points: (F, P, 3), the spots' target positions.
        influence: (F,), the pin's, which is 1 while any spot is planted.
        climbs: Whether the floor under the trajectory is an uneven mesh.
    """

    def __init__(
        self, skeleton: Skeleton, world: Floats, contacts: list[Contact], ease: float, ground: Ground, period: int
    ) -> None:
        self._skeleton, self._ease, self._ground = skeleton, ease, ground
        self.spots = list(dict.fromkeys(contact.spot for contact in contacts))
        self.planted = np.zeros((len(world), len(self.spots)), bool)
        for contact in contacts:
            self.planted[max(contact.first, 0) : contact.last + 1, self.spots.index(contact.spot)] = True
        self.foot = self.spots[0].held
        held = skeleton.index(self.foot)
        if self.spots[0].carrier and not period and _jitters(world[:, held], self.planted.max(1)):
            world = _steadied(world, held, skeleton.carried_by([held]))
        self._held, self._size = world[:, held], world_size(skeleton, world[0, held])
        self._drift = np.arange(len(world))[:, None, None] * np.asarray(ground.velocity, float)
        tracks = spot_tracks(skeleton, world, self.spots)

        on_ground, planted, own = repeated(tracks - self._drift, self.planted, period, world[..., :3, 3] - self._drift)
        anchors = _anchors(on_ground, planted, ease, {} if period else self._places(contacts, on_ground), self._size)
        turns = _aligning_rotations(on_ground, anchors, planted, ease)
        rows, lead = np.arange(len(planted)), planted.argmax(1)
        # The foot turns about its first spot, whose target follows from that of the spot that is planted.
        arms = apply(turns, on_ground[rows, lead] - on_ground[:, 0])
        shift, influence = eased(anchors[rows, lead] - arms - on_ground[:, 0], planted.max(1), ease)
        self.influence = influence[own]
        self._move = affine(turns[own], tracks[:, 0] + shift[own] - apply(turns[own], tracks[:, 0]))
        self.climbs = False
        if surface := ground.surface:
            self._settle(world, surface, period)
        self.points = np.stack([self.moved(track) for track in tracks.swapaxes(0, 1)], 1)

    def goal(self, skip: int = 0, swings: bool = False) -> Goal:
        """The pin on this trajectory. It has no influence on the first `skip` frames, unless they are planted.

        With `swings`, it also holds the foot between its contacts.
        """
        spot, influence = self.spots[0], np.maximum(self.influence, swings)
        influence[:skip] = self.planted[:skip].any(1)
        name = f"{self.foot} contacts"
        if spot.carrier:
            return PoseGoal(spot.carrier, self._move @ self._held, pin=True, influence=influence, name=name)
        return PositionGoal(spot.bone, self.points[:, 0], offset=spot.offset, pin=True, influence=influence, name=name)

    def slide(self, world: Floats) -> float:
        """The largest distance of a planted spot from where it landed, for the world matrices (F, B, 4, 4)."""
        tracks = spot_tracks(self._skeleton, world, self.spots) - self._drift
        intervals = (tracks[first : last + 1, column] for column, first, last in _intervals(self.planted))
        return max(float(norm(track - track[0]).max()) for track in intervals)

    def moved(self, track: Floats) -> Floats:
        """Where a point of the foot goes (F, 3), given its track in the source."""
        return transformed(self._move, track)

    def _places(self, contacts: list[Contact], tracks: Floats) -> dict[_Interval, Floats]:
        """The stored positions of the contacts that extend beyond the clip."""
        places = {}
        for contact in contacts:
            if contact.place is not None and (contact.first < 0 or contact.last >= len(tracks)):
                interval = _Interval(
                    self.spots.index(contact.spot), max(contact.first, 0), min(contact.last, len(tracks) - 1)
                )
                place = np.array(contact.place) - contact.first * np.asarray(self._ground.velocity)
                if norm(place - tracks[interval.first, interval.column]) < _FURTHEST_PLACE * self._size:
                    places[interval] = place
        return places

    def _settle(self, world: Floats, surface: Surface, period: int) -> None:
        """Puts each stance as a whole on the floor, and raises the frames between as far as each needs."""
        soles = [sole for sole in self._ground.soles if sole.held == self.foot]
        if not soles:
            return
        points = np.stack([self.moved(sole.track(self._skeleton, world)) for sole in soles], 1)
        (heights, normals), near = surface.under(points), _LEVEL * self._size
        self.climbs = isinstance(surface, Terrain) and bool(np.ptp(points[..., 2] - heights) > near)
        heights, planted = (heights - [sole.clearance for sole in soles]).min(1), self.planted.max(1)
        stances = [np.arange(first, last + 1) for first, last in runs(planted)]
        if period and len(stances) > 1 and planted[0] and planted[-1]:
            stances[0] = np.append(stances[0], stances.pop())
        lift = np.zeros((len(world), 1))
        for rows in stances:
            lift[rows] = -heights[rows].min() * (heights[rows].min() < _HIGHEST_HOVER * self._size)
        if self.climbs and np.abs(lift).max() < near and heights.min() > -near:
            return  # a walk was fitted by the outline of its soles, which is truer than these two points
        lifted, _ = eased(lift, planted, self._ease)
        self._move[:, :3, 3] += unit(normals.mean(1)) * np.maximum(-heights[:, None], lifted)


def _jitters(foot: Floats, planted: Flags) -> bool:
    """Whether a foot (F, 4, 4) has noise in its rotation, and shakes with it while it is `planted` (F,)."""
    direction = unit(foot[:, :3, 1])
    shaking = norm(np.diff(direction, 2, axis=0))[planted[1:-1]]
    return bool(noise_level(direction) > _JITTER and len(shaking) and np.median(shaking) > 2 * _JITTER)


def _steadied(world: Floats, foot: int, carried: Collection[int]) -> Floats:
    """World matrices (F, B, 4, 4) in which a foot, with the bones that it carries, does not jitter."""
    turns, shaking = rotations.rotation_part(world[:, foot]), world[:, foot]
    smooth = rotations.rotation_part(denoised(turns.reshape(-1, 9)).reshape(-1, 3, 3))
    steady = affine(smooth @ transposed(turns) @ shaking[:, :3, :3], denoised(shaking[:, :3, 3]))
    world, bones = world.copy(), list(carried)
    world[:, bones] = (steady @ np.linalg.inv(shaking))[:, None] @ world[:, bones]
    return world


def repeated(tracks: Floats, planted: Flags, period: int, heads: Floats) -> tuple[Floats, Flags, slice]:
    """A cycle repeated three times, so that a contact can cross the seam, and the rows of the middle repeat.

    If no frame repeats the first, the travel of one cycle is extrapolated from all bones' `heads` (F, B, 3).
    """
    if period < 2:
        return tracks, planted, slice(None)
    planted = planted.copy()
    if period < len(tracks):
        again, planted[0] = tracks[period], planted[0] | planted[period]
    else:
        again = tracks[0] + np.median(lap_travel(heads, period), 0)
    laps = [tracks[:period] + lap * (again - tracks[0]) for lap in (-1, 0, 1)]
    return np.concatenate(laps), np.tile(planted[:period], (3, 1)), slice(period, period + len(tracks))


def _intervals(planted: Flags) -> list[_Interval]:
    intervals = [_Interval(column, *run) for column, flags in enumerate(planted.T) for run in runs(flags)]
    return sorted(intervals, key=lambda interval: interval.first)


def _anchors(tracks: Floats, planted: Flags, ease: float, places: dict[_Interval, Floats], size: float) -> Floats:
    """Each spot's fixed position (F, P, 3) while it is planted. The spots of one stance keep their distances."""
    anchors = tracks.copy()
    stances: list[list[_Interval]] = []
    latest = None
    for interval in _intervals(planted):
        place = tracks[interval.first, interval.column]
        if latest is not None and latest.column != interval.column and interval.first < latest.last + max(ease, 2):
            place = anchors[latest.first, latest.column] + _span(tracks, latest, interval)
            stances[-1].append(interval)
        else:
            stances.append([interval])
        anchors[interval.first : interval.last + 1, interval.column] = place
        latest = interval if latest is None or interval.last > latest.last else latest
    for stance in stances:
        cells = [(slice(first, last + 1), column) for column, first, last in stance]
        away = np.concatenate([tracks[cell] - anchors[cell] for cell in cells])
        shift = (away.min(0) + away.max(0)) / 2  # moves the foot least
        # A stance that dips under the level on which the clip starts or ends is held on that level.
        for (rows, column), end in product(cells, (0, -1)):
            depths = tracks[end, column, 2] - tracks[rows, column, 2]
            if planted[end, column] and depths.min() < _DIP * size / 2 and depths.max() > _DIP * size:
                shift[2] = tracks[end, column, 2] - anchors[rows.start, column, 2]
        for given, place in places.items():
            if any(
                interval.column == given.column and interval.first <= given.first <= interval.last
                for interval in stance
            ):
                shift = place - anchors[given.first, given.column]
        for cell in cells:
            anchors[cell] += shift
    return anchors


def _span(tracks: Floats, earlier: _Interval, later: _Interval) -> Floats:
    """The vector from one spot to the next of its stance: its mean while both are planted, else across the gap."""
    if later.first > earlier.last:
        return np.subtract(tracks[later.first, later.column], tracks[earlier.last, earlier.column])
    both = tracks[later.first : min(earlier.last, later.last) + 1]
    spans = both[:, later.column] - both[:, earlier.column]
    return unit(spans.mean(0)) * float(norm(spans).mean())


def _aligning_rotations(tracks: Floats, anchors: Floats, planted: Flags, ease: float) -> Floats:
    """The smallest rotations (F, 3, 3) that align a foot with its anchors while two spots are planted."""
    rows, first, last = np.arange(len(planted)), planted.argmax(1), -1 - planted[:, ::-1].argmax(1)
    now, wanted = (unit(points[rows, last] - points[rows, first]) for points in (tracks, anchors))
    vectors, weight = eased(rotations.shortest_arc(now, wanted), planted.sum(1) > 1, ease)
    return rotations.vector_to_matrix(vectors * weight[:, None])


def eased(values: Floats, known: Flags, ease: float) -> tuple[Floats, Floats]:
    """Values (F, k) extrapolated from the known rows with continuous velocity, and a weight (F,) that fades out."""
    sides = _extrapolated(values, known, ease), [part[::-1] for part in _extrapolated(values[::-1], known[::-1], ease)]
    (leaving, left), (arriving, right) = sides
    share = (left * (1 - right) / (left * (1 - right) + right * (1 - left) + TINY))[:, None]
    weight = 1 - (1 - left) * (1 - right)
    between = (share * leaving + (1 - share) * arriving) * (weight[:, None] > 0)
    return np.where(known[:, None], values, between), weight


def _extrapolated(values: Floats, known: Flags, ease: float) -> tuple[Floats, Floats]:
    rows = np.arange(len(known))
    last = np.maximum.accumulate(np.where(known, rows, -1))
    since, before = rows - last, (last - 1).clip(0)
    speed = (values[last] - values[before]) * known[before, None]
    coast = ease / 3 + TINY
    left = (1 - since / (ease + 1)).clip(0) * (last >= 0)
    return values[last] - speed * coast * np.expm1(-since / coast)[:, None], smoothstep(left)
