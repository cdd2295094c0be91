"""Contact detection: finds when heels, toes and hands are planted.

The tracks are denoised, and the slide that comes from wrong root travel is taken out. A foot is then planted where it
is on the ground and about as slow as the clip's supporting foot, or where it is off the ground but truly at rest, as
on a stair. Lengths are shares of the figure's height, and times are seconds at a person's size. Z is up.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from ..arrays import Flags, Floats, Ints, norm, runs, unit
from ..capacity import require_gait_scales
from ..errors import SolverError
from ..figure.skeleton import Skeleton
from .gait import GROUNDED, STILL, elevations, odd_frames, slip_share, velocities
from .jitter import denoised, noise_level

_SLIP = 0.12  # what a planted point may add to `STILL`, as a share of the body's speed
_SUPPORT_SPREAD = 3.0  # a point on the ground may move this many times the supporting one's lower quartile speed
_SHORTEST_CONTACT = 0.06
_FLICKER = 0.04  # a break this short is noise
_REST_TIME, _REST_RANGE = 0.25, 0.01  # a raised foot is at rest if it keeps within this range for this long
_SHORTEST_STEP = 0.14
_LONGEST_GAP = 0.35  # between the contacts of two feet, with no flight
_APEX_DROP = 0.02  # a short stop with such a fall on both sides is the top of a jump or kick
_DIP, _DIP_TIMES = 0.005, (0.3, 0.6, 1.2)  # a foot sinks at least this far between keys that are about this far apart
_DIP_MISFIT = 0.2  # of its depth: how far a dip may differ from a parabola, on average
_ROLL_RATE, _ROLL_ANGLE = (
    np.radians(50),
    np.radians(12),
)  # a foot that turns this fast (a second) or this far is not flat
_CREEP = 0.055  # a point that creeps further is planted twice, or the body would be dragged along
_STEP, _STEP_CREEP = 1.0, 0.085  # a contact as short as one step may creep further
_BELT, _MOST_STANCES = 0.1, 0.7  # shares of a treadmill's speed, and of the steps on which a foot goes its way
_CATCH_UP = 0.25  # the time between those two contacts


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

    @property
    def held(self) -> str:
        """The bone that is held for it."""
        return self.carrier or self.bone

    def track(self, skeleton: Skeleton, world: Floats) -> Floats:
        """Its world position (F, 3), given the bones' world matrices (F, B, 4, 4)."""
        return world[:, skeleton.index(self.bone), :3] @ np.array([*self.offset, 1.0])


def spot_tracks(skeleton: Skeleton, world: Floats, spots: Iterable[Spot]) -> Floats:
    """The world positions (F, P, 3) of P spots, given the bones' world matrices (F, B, 4, 4)."""
    return np.stack([spot.track(skeleton, world) for spot in spots], 1)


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
    hands: Collection[Spot] = (),
) -> list[Contact]:
    """The contacts of some spots, in order of time.

    Args:
        spots: P of them. Those with one carrier are in order: the heel, the ball of the foot, the tip of the toe.
            A tip gets a contact only where the foot stands on it alone.
        tracks: (F, P, 3), their world positions.
        pelvis: (F, 3).
        height: The standing figure's, in world units.
        frame_rate: Frames in a real second.
        sensitivity: Scales the speed under which a spot is planted. Raise it for feet that slide badly; a foot that
            is dragged on purpose may then stick too.
        ground: (3,), how far the ground moves in a frame, as `ground_velocity` gives it.
        hands: Those of the spots that are planted wherever they are slow, at any height.

    Raises:
        SolverError: The height, the frame rate or the sensitivity is not above zero, or a value is not a number.
    """
    require_gait_scales(height, frame_rate)
    if not 0 < sensitivity < np.inf:
        raise SolverError(f"The sensitivity is {sensitivity:g}. Give one above zero.")
    if not all(np.isfinite(part).all() for part in (tracks, pelvis, 0 if ground is None else ground)):
        raise SolverError("A track or the ground's velocity holds a value that is not a number. Correct it.")
    if len(tracks) < 2 or not spots:
        return []
    drift = np.arange(len(tracks))[:, None] * (np.zeros(3) if ground is None else ground)
    feet: dict[str | Spot, list[int]] = {}
    for column, spot in enumerate(spots):
        if spot not in hands:
            feet.setdefault(spot.carrier or spot, []).append(column)
    gait = _Gait(
        (tracks - drift[:, None]) / height, (pelvis - drift) / height, list(feet.values()), frame_rate, sensitivity
    )
    planted = gait.slow.copy()
    for foot in feet.values():
        planted[:, foot] = gait.planted(foot)
    if ground is not None and np.any(ground):
        _follow_treadmill(planted, tracks / height, ground / height, list(feet.values()))
    gait.bridge(planted, list(feet.values()))
    others = [[spot.carrier is None or each.carrier != spot.carrier for each in spots] for spot in spots]
    contacts = [
        Contact(spot, *part)
        for column, spot in enumerate(spots)
        for first, last in _intervals(planted[:, column], frame_rate)
        if not _is_apex(gait.tracks[:, column, 2], first, last, frame_rate) or gait.low[first:last, column].all()
        for part in gait.without_creep(column, first, last, planted[:, others[column]].any(1))
    ]
    return sorted(contacts, key=lambda contact: contact.first)


class _Gait:
    """The evidence for contacts. Flags are for the F - 1 steps between frames.

    Attributes:
        tracks: (F, P, 3), in heights, without noise and without the slide of wrong root travel.
        slow: (F - 1, P), whether a spot moves as slowly as a planted one of a good capture.
        low: (F - 1, P), whether it is on the ground.
    """

    def __init__(self, tracks: Floats, pelvis: Floats, feet: list[list[int]], rate: float, sensitivity: float) -> None:
        self._rate, self._noise = rate, noise_level(tracks)
        self._soles = soles = [column for foot in feet for column in foot[:2]] or list(range(tracks.shape[1]))
        self._raw, tracks, pelvis = tracks, denoised(tracks).copy(), denoised(pelvis)
        for column in (column for foot in feet for column in foot):
            tracks[:, column] = _without_dips(tracks[:, column], pelvis, rate)
        heights = np.zeros(tracks.shape[:2])
        heights[:, soles] = elevations(tracks[:, soles, 2], rate)
        for foot in feet:
            heights[:, foot[2:]] = heights[:, foot[:2]].min(1, keepdims=True)
        self._heights = np.maximum(heights[:-1], heights[1:])
        share = slip_share(velocities(tracks[:, soles], rate), velocities(pelvis, rate), self._heights[:, soles])
        self.tracks = tracks - share * pelvis[:, None] * (1, 1, 0)
        self._level = pelvis[:, 2]
        self._speeds = norm(velocities(self.tracks, rate))
        self.low = self._heights < GROUNDED + self._noise

        pace = (1 - share) * norm(velocities(pelvis, rate))
        usual = STILL + _SLIP * pace.clip(max=4 * np.median(pace)).mean()
        self.slow = self._speeds < sensitivity * usual
        self._support = np.where(self.low, self._speeds, np.inf)[:, soles].min(1)
        supported = np.isfinite(self._support)
        self._slip = float(np.quantile(self._support[supported], 0.25)) if supported.any() else 0.0
        self._tolerance = sensitivity * max(usual, _SUPPORT_SPREAD * self._slip) + self._noise[soles].mean() * rate / 5
        self._dragged = self._tolerance + 1.3 * np.median(pace)  # a foot that the body only drags along is no faster

    def planted(self, foot: list[int]) -> Flags:
        """On which steps (F - 1, n) each of the n spots of one foot is planted."""
        speeds, others = self._speeds[:, foot], [column for column in self._soles if column not in foot]
        alone = ~(self.slow | (self.low & (self._speeds < self._tolerance)))[:, others].any(1)
        supports = speeds < 2 * self._support[:, None] + self._tolerance / 2
        planted = self.low[:, foot] & supports & (speeds < self._tolerance)
        for place, column in enumerate(foot):
            for first, last in _intervals(self.slow[:, column], self._rate):
                steps = slice(first, last)
                down, levels = self.low[steps, foot].max(1), self.tracks[first : last + 1, column, 2]
                if down.any():  # on stairs, a foot is the lowest for only a part of its stance
                    near = np.abs(levels - np.median(levels[1:][down])) < GROUNDED
                    planted[steps, place] |= down | (near[:-1] & near[1:])
                elif (alone[steps].mean() > 0.5 and np.ptp(levels) < GROUNDED) or self._rests(column, first, last):
                    planted[steps, place] = True
        if len(foot) > 1:
            for steps, moving in self._rolls(foot[:2], planted[:, 0] & planted[:, 1]):
                planted[steps, moving] = False
        for place, column in enumerate(foot[:2]):
            self._close_breaks(column, planted[:, place])
        if len(foot) > 2:
            on_tip = self._on_tip(foot[:3], planted[:, 2])
            planted[on_tip], planted[:, 2:] = False, False
            # The toe bends, so a frame shared with the heel and the ball could not hold all three.
            planted[:, 2] = scipy.ndimage.minimum_filter1d(on_tip, 3)
        return planted

    def bridge(self, planted: Flags, feet: list[list[int]]) -> None:
        """Closes the short gaps in `planted` (F - 1, P) on which no foot is planted, yet the body is not in the air.

        Eased keys leave such gaps at each step of a walk. The foot before the gap and the one after it share it.
        """
        reach = int(_LONGEST_GAP * self._rate)
        for first, last in runs(~planted[:, [column for foot in feet for column in foot]].max(1)):
            sides = [step for step in (first - 1, last + 1) if 0 <= step < len(planted)]
            if not sides or last - first >= reach * len(sides) / 2:
                continue
            half = max(reach // 2, 1)
            beside = np.r_[max(first - half, 0) : first, last + 2 : min(last + 2 + half, len(self._level))]
            rises = self._level[first : last + 2].max() > self._level[beside].mean() + _DIP + self._noise.max()
            heights, speeds = (each[first : last + 1, self._soles].min(1) for each in (self._heights, self._speeds))
            if rises or heights.max() > 3 * GROUNDED or speeds.max() > self._dragged:
                continue
            for side, steps in zip(sides, np.array_split(np.arange(first, last + 1), len(sides)), strict=True):
                foot = next(foot[:2] for foot in feet if planted[side, foot].any())
                planted[steps, foot[self._cost(steps, foot).argmin()]] = True

    def without_creep(self, column: int, first: int, last: int, relieved: Flags) -> Iterator[tuple[int, int]]:
        """A contact's frames, cut where the spot slides most until no part creeps far.

        One step is cut only where another foot has `relieved` (F - 1,) it, or the body would skate there.
        """
        track, rate = self.tracks[:, column, :2], self._rate
        gap, margin = max(round(_CATCH_UP * rate), 2), (last - first) // 4
        starts = np.arange(first + margin, last - margin - gap + 1)
        allowed = _CREEP if last - first > _STEP * rate else _STEP_CREEP + self._slip * (last - first) / rate
        if not len(starts) or norm(np.ptp(track[first : last + 1], axis=0)) <= allowed + 2 * self._noise[column]:
            yield first, last
            return
        cut = int(starts[norm(track[starts + gap] - track[starts]).argmax()])
        if last - first <= _STEP * rate and relieved[cut : cut + gap].mean() < 0.5:
            yield first, last
            return
        yield from self.without_creep(column, first, cut, relieved)
        yield from self.without_creep(column, cut + gap, last, relieved)

    def _close_breaks(self, column: int, planted: Flags) -> None:
        """Closes the breaks in `planted` (F - 1,) that are too short for a step, and in which a spot gets nowhere."""
        for first, last in runs(~planted):
            if first > 0 and last + 1 < len(planted) and last + 1 - first <= _SHORTEST_STEP * self._rate:
                track = self.tracks[first : last + 2, column]
                planted[first : last + 1] = (
                    norm(track[-1] - track[0]) < GROUNDED and self.low[first : last + 1, column].all()
                )

    def _rests(self, column: int, first: int, last: int) -> bool:
        """Whether a slow spot keeps its place, apart from its landing and its lift."""
        margin = (last - first) // 6
        extent = norm(np.ptp(self.tracks[first + margin : last + 1 - margin, column], axis=0))
        return bool(last - first >= _REST_TIME * self._rate and extent < _REST_RANGE + 2 * self._noise[column])

    def _rolls(self, pair: list[int], both: Flags) -> Iterator[tuple[slice, int]]:
        """The steps on which a foot turns while a `pair` of its spots seems planted, and which of the two moves.

        That covers a heel that lifts, a toe that comes down and a pivot on either, however slow.
        """
        direction = unit(self.tracks[:, pair[1]] - self.tracks[:, pair[0]])
        rates = norm(velocities(direction, self._rate))
        noise = noise_level(unit(self._raw[:, pair[1]] - self._raw[:, pair[0]]))
        turning = rates > _ROLL_RATE + noise * self._rate / 2
        for first, last in runs(both & ~turning):
            if norm(direction[first : last + 2] - direction[first]).max() > _ROLL_ANGLE + 3 * noise:
                steady = norm(velocities(direction[first : last + 2], self._rate, _REST_TIME))
                turning[first : last + 1] = steady > steady.mean() / 2
        for first, last in runs(both & turning):
            steps = slice(first, last + 1)
            yield steps, int(self._cost(steps, pair).argmax())

    def _cost(self, steps: slice | Ints, columns: list[int]) -> Floats:
        """How unlike a planted spot each of some spots is over some steps: how fast, and how high."""
        cost: Floats = (self._speeds[steps] + self._heights[steps] / _REST_TIME)[:, columns].sum(0)
        return cost

    def _on_tip(self, foot: list[int], planted: Flags) -> Flags:
        """Of the steps on which a toe's tip is `planted`, those on which heel and ball have risen over it."""
        on_tip = np.zeros_like(planted)
        for first, last in _intervals(planted, self._rate):
            heel, ball, tip = self.tracks[first:last, foot, 2].T
            # A toe bends up as it lands, so its slope counts from the usual one instead of the least.
            flat = np.quantile((self.tracks[:-1, foot[1], 2] - self.tracks[:-1, foot[2], 2])[planted], 0.1)
            risen = np.min([heel - heel.min(), ball - ball.min(), ball - tip - max(flat, (ball - tip).min())], 0)
            for start, end in runs(risen > _DIP / 2 + self._noise[foot[1]]):
                lasts = end + 1 - start >= _REST_TIME * self._rate and np.median(risen[start : end + 1]) > 2 * _DIP
                on_tip[first + start : first + end + 1] = lasts
        return on_tip


def _follow_treadmill(planted: Flags, tracks: Floats, belt: Floats, feet: list[list[int]]) -> None:
    """Finds the stances of a cycle in place that keeps no even speed, as many that are keyed by hand do.

    A foot stands while it is low and goes the belt's way. If `planted` (F - 1, P) has most of those steps already, it
    is left alone, since it knows their ends better.
    """
    shares, levels = np.diff(tracks, axis=0) @ belt / (belt @ belt), tracks[..., 2] - tracks[..., 2].min(0)
    levels, standing = (levels[1:] + levels[:-1]) / 2, np.zeros_like(planted)
    for foot in feet:
        own = levels[:, foot[:2]]
        standing[:, foot[:2]] = (own < np.minimum(2 * GROUNDED, own.min(1, keepdims=True) + _DIP)) & (
            shares[:, foot[:2]] > _BELT
        )
    known, wanted = (np.array([flags[:, foot].any(1) for foot in feet]) for flags in (planted, standing))
    if (known & wanted).sum() < _MOST_STANCES * wanted.sum():
        for foot in feet:
            planted[:, foot] = standing[:, foot]


def _without_dips(track: Floats, pelvis: Floats, frame_rate: float) -> Floats:
    """A foot's track (F, 3), with a straight line wherever it sinks between two keys of a stance.

    Interpolated FK keys swing a foot under the floor while the pelvis rises or falls. Such a dip ends where it began,
    and its depth is about proportional to s (1 - s), where s is the share of its way that the pelvis has gone.
    """
    track = track.copy()
    for duration in _DIP_TIMES:
        depth = scipy.ndimage.grey_closing(track[:, 2], (odd_frames(duration, frame_rate),)) - track[:, 2]
        for first, last in runs(depth > _DIP / 10):
            rows = slice(max(first - 1, 0), last + 2)
            dip, level, deepest = track[rows], pelvis[rows, 2], depth[rows].max()
            if _DIP < deepest < abs(level[-1] - level[0]) / 1.5 and norm(dip[-1, :2] - dip[0, :2]) < _CREEP:
                share = (level - level[0]) / (level[-1] - level[0])
                if np.abs(depth[rows] / deepest - 4 * share * (1 - share)).mean() < _DIP_MISFIT:
                    track[rows, :2] = np.linspace(dip[0, :2], dip[-1, :2], len(dip))
                    track[rows, 2] += depth[rows]
    return track


def _intervals(planted: Flags, frame_rate: float) -> list[tuple[int, int]]:
    """The first and last frame of each contact, given on which steps a point is planted. Flicker is ignored."""
    planted = planted.copy()
    for first, last in runs(~planted):
        if first > 0 and last < len(planted) - 1 and last + 1 - first <= max(_FLICKER * frame_rate, 1):
            planted[first : last + 1] = True
    return [(first, last + 1) for first, last in runs(planted) if last + 1 - first >= _SHORTEST_CONTACT * frame_rate]


def _is_apex(level: Floats, first: int, last: int, frame_rate: float) -> bool:
    reach, lowest = int(_REST_TIME * frame_rate), level[first : last + 1].min()
    sides = level[max(first - reach, 0) : first + 1], level[last : last + reach + 1]
    return last - first < reach and all(side.min() < lowest - _APEX_DROP for side in sides)
