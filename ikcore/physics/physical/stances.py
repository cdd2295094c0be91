"""Finds what supports a body on each frame."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from ...anatomy.body import Body, Limb
from ...anatomy.surface import Sole
from ...arrays import Flags, Floats, runs
from ...check import Subject, measure_dynamics
from ...figure.scales import world_scale
from ...motion import feet, gait
from ...motion.centroidal import PERSON_SECONDS, SupportCone, propped
from ...motion.contacts import Contact, Spot
from ...motion.ground import Ground
from ...motion.loops import lap_travel, laps
from ...motion.planting import plant
from ..dynamics.setting import PhysicsError, Setting
from ..dynamics.supports import bears
from .flights import Flight, find_flights
from .footfalls import covered, find_footfalls, sliding
from .legs import Leg

# Lengths are shares of the figure's height, and times are seconds at a person's size.
_TREAD = 0.02  # a corner of a sole bears if it is this near to the level of the lowest
_MARGIN = 0.005  # about the soles
_CLEAR, _OFF = 0.08, 0.015  # feet that get this high are surely in the air, and a path this far off is no free fall
_FALLING = 0.5  # of gravity: a body that falls with less is carried
_PLANT_SECONDS = 0.1
_RUN_UP_SECONDS = 0.8  # in which a body prepares for a flight, or recovers from it
_HANG_SECONDS, _MOSTLY = 0.5, 0.8  # a body hangs if a hand seems to hold on for this share of so long a flight
_LONGEST_FALL = 1.5  # at the start or the end of a clip


class Stances:
    """The supports of a motion of F frames. `make_physical` describes the arguments.

    Attributes:
        rate: Frames in a second, at a person's size.
        travel: (3,), how far a loop goes in one period.
        legs: Each with the frames on which it bears.
        standing: (F,), whether any does.
        flights: Those that begin and end within the frames. In a loop, the last may land in the next lap.
        trusted: (F,), where a recorded motion may be as it was performed: away from its impossible flights.
        unseen: (F,), where something that is not in the problem must hold the body.
        kept: (F,), where the laws of motion are not applied: there, in hopeless flights, where more than the
            feet bear, and where a trusted motion's feet bear without a contact.
    """

    def __init__(
        self,
        setting: Setting,
        body: Body,
        soles: Sequence[Sole],
        ground: Ground,
        contacts: Sequence[Contact],
        height: float,
        period: int,
        recorded: bool,
    ) -> None:
        skeleton, physics, world = setting.skeleton, setting.physics, setting.skeleton.world(setting.source)
        self._gravity = -setting.gravity[2] / height / physics.frame_rate**2
        self.rate = 1 / (PERSON_SECONDS * self._gravity**0.5)
        self._setting, self._world, self._height, self._period = setting, world, height, period
        by_leg = {sole.leg: sole for sole in soles}
        legs = [(limb, by_leg[limb.upper]) for limb in body.legs if limb.upper in by_leg]
        if not legs:
            raise PhysicsError("The figure has no legs, so nothing can support it. Name its legs, or pin it instead.")
        self._centre, self._rows = physics.masses.centre_of_mass(world) / height, laps(len(world), period)
        self.travel = height * lap_travel(self._centre, period)
        subject = Subject(skeleton, setting.source, world, body, height, self.rate, ground, False, None, physics.masses)
        self._dynamics = measure_dynamics(subject)

        outlines = np.stack([sole.placed(skeleton, world).reshape(-1, 6, 3) for _, sole in legs], 1)
        levels = outlines[..., 2].min(2)
        heights = gait.elevations(levels / height, self.rate)
        if floor := ground.surface:
            heights = floor.under(outlines.reshape(len(world), -1, 3))[0].reshape(*levels.shape, 6).min(2) / height
        self.trusted = np.full(len(world), recorded)
        self.legs = self._planted(legs, Spot(body.pelvis), np.array([heights, levels / height]), ground, contacts)
        self.standing: Flags = np.any([leg.bearing for leg in self.legs], 0)
        if not self.standing.any():
            raise PhysicsError("No foot ever stands, so nothing can support the figure. Check its floor and contacts.")

        self.kept = propped(skeleton, body, world, (levels - heights * height).min(1), height)
        for goal in setting.problem.goals:
            self.kept |= bears(goal, setting) & (goal.presence == 1)
        self._margins: Floats = np.full(len(world), _MARGIN)
        self.unseen = self._unseen()
        if recorded:  # a performer did not fall, so weight beside the feet is an error in the recording
            self._margins += self.cone(self._centre).outside(self._centre).clip(0) * self.standing
        self.kept |= self.unseen | self._skimming(heights)
        self.flights = self._flights()
        for flight in self.flights:
            self.kept[self._rows[period + flight.take_off : period + flight.landing + 1]] |= flight.hopeless
        for leg in self.legs:
            leg.rise_on_toes([each for each in self.flights if not (each.hopeless or self.trusted[each.take_off])])

    def cone(self, centre: Floats, rows: slice | list[int] = slice(None)) -> SupportCone:
        """The wrench cone on some frames, given the centre of mass on those in heights."""
        corners = np.stack([leg.outline().reshape(-1, 6, 3) for leg in self.legs], 1) / self._height
        low = corners[..., 2] < corners[..., 2].min(2, keepdims=True) + _TREAD
        bearing = (low & np.column_stack([leg.bearing for leg in self.legs])[..., None]).reshape(len(corners), -1)
        corners = corners.reshape(len(corners), -1, 3)
        return SupportCone(corners[rows], bearing[rows], centre, self._setting.physics.friction, self._margins[rows])

    def _planted(
        self, legs: list[tuple[Limb, Sole]], pelvis: Spot, soles: Floats, ground: Ground, given: Sequence[Contact]
    ) -> list[Leg]:
        """The legs, on the `given` contacts or else on those that are found. See `find_footfalls` for `soles`."""
        skeleton, world, period, rows, rate = self._setting.skeleton, self._world, self._period, self._rows, self.rate
        belt, own = np.asarray(ground.velocity, float) / self._height, slice(period, period + len(world))
        if given:
            contacts = [_shifted(contact, lap) for contact in given for lap in {0, period, 2 * period}]
            bearing = sliding(soles[:, rows], contacts, rate)
            self._distrust((bearing.max(1) | covered(contacts, len(rows)))[own], soles[0])
        else:
            scale = float(world_scale(self._setting.source.placement).max())
            spots = [feet.soles(skeleton, limb, scale) for limb, _ in legs]
            tracks = np.stack([spot.track(skeleton, world) for leg in (*spots, [pelvis]) for spot in leg], 1)
            tracks, hips = np.split(self._in_laps(tracks / self._height), [-1], 1)
            belt = belt if belt.any() else gait.ground_velocity(tracks, hips[:, 0], height=1.0, frame_rate=rate)
            contacts, bearing = find_footfalls(spots, tracks, hips[:, 0], soles[:, rows], belt, rate)
            self._distrust(bearing.max(1)[own], soles[0])
            contacts = [each for each in contacts if not self.trusted[rows[each.first : each.last + 1]].all()]
        contacts, level = [_shifted(each, -period) for each in contacts], Ground(belt * self._height)
        footings = plant(skeleton, world, contacts, ease=_PLANT_SECONDS * rate, ground=level, period=period)
        by_foot = {footing.foot: footing for footing in footings}
        return [
            Leg(skeleton, world, limb, sole, by_foot.get(limb.sole), ground.surface, down, self.trusted, rate, period)
            for (limb, sole), down in zip(legs, bearing[own].T, strict=True)
        ]

    def _distrust(self, standing: Flags, heights: Floats) -> None:
        """Takes the trust from the flights that break the laws. Bad balance alone is no evidence of that."""
        if not (dynamics := self._dynamics):
            return
        reach, flights = round(_RUN_UP_SECONDS * self.rate), list(runs(~standing))
        spans = [slice(max(first - 1, 0), last + 2) for first, last in flights]
        clear = [heights[frames].min(1).max() > _CLEAR for frames in spans]
        misses = [_off_parabola(self._centre[frames], self._gravity) for frames in compress(spans, clear)]
        # If most flights are free falls, the rest are more likely to have a misjudged take-off than to be keyed.
        is_keyed = bool(misses) and np.median(misses) > _OFF
        for (first, last), frames, is_clear in zip(flights, spans, clear, strict=True):
            floats = is_keyed and is_clear and _off_parabola(self._centre[frames], self._gravity) > _OFF
            if (dynamics.impossible & (floats | ~dynamics.tipping))[frames].any():
                self.trusted[max(first - reach, 0) : last + reach + 1] = False

    def _skimming(self, heights: Floats) -> Flags:
        """Where (F,) a trusted body does not fall between two stances, and a foot is low enough to be carrying it."""
        skimming = np.zeros(len(heights), bool)
        for first, last in runs(~self.standing):
            frames = slice(max(first - 1, 0), last + 2)
            levels = self._centre[frames, 2]
            if len(levels) > 2 and self.trusted[frames].all() and heights[frames].min(1).max() < _CLEAR:
                fall = -2 * np.polyfit(np.arange(len(levels)), levels, 2)[0]
                skimming[first : last + 1] = fall < _FALLING * self._gravity
        return skimming

    def _unseen(self) -> Flags:
        unseen = self.cone(self._centre).leaning(self._centre, self.standing, self.rate) & ~self.kept
        for first, last in runs(~(self.standing | self.kept)):
            seconds, frames = (last - first) / self.rate, slice(first, last + 1)
            falls = not self._period and (first == 0 or last == len(unseen) - 1) and seconds > _LONGEST_FALL
            hangs = self._dynamics and self._dynamics.held[frames].mean() > _MOSTLY and seconds > _HANG_SECONDS
            unseen[frames] = bool(falls or hangs)
        return unseen

    def _flights(self) -> list[Flight]:
        points = np.stack([self._centre, self._world[:, self.legs[0].hip, :3, 3] / self._height], 1)
        flights = find_flights((self.standing | self.kept)[self._rows], self._in_laps(points)[..., 2], self._gravity)
        return [
            replace(each, take_off=each.take_off - self._period, landing=each.landing - self._period)
            for each in flights
            if not self._period or self._period <= each.take_off < 2 * self._period
        ]

    def _in_laps(self, tracks: Floats) -> Floats:
        """Tracks (F, P, 3) in heights, with the laps of a loop that come before and after."""
        numbers = (np.arange(len(self._rows)) - self._period - self._rows) / (self._period or 1)
        return tracks[self._rows] + np.outer(numbers, self.travel / self._height)[:, None]


def _shifted(contact: Contact, frames: int) -> Contact:
    return replace(contact, first=contact.first + frames, last=contact.last + frames)


def _off_parabola(path: Floats, gravity: float) -> float:
    """The largest difference in height between a path (n, 3) and the nearest free fall."""
    frames = np.arange(len(path))
    coasting = path[:, 2] + gravity * frames**2 / 2
    return float(np.abs(coasting - np.polyval(np.polyfit(frames, coasting, 1), frames)).max())
