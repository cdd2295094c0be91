"""Finds what supports a body on each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy

from ...anatomy.body import LEG, Body
from ...anatomy.surface import Sole
from ...arrays import Flags, Floats, norm
from ...figure.scales import world_scale
from ...motion import feet, gait
from ...motion.centroidal import SupportCone, propped
from ...motion.contacts import Contact, Spot, find_contacts
from ...motion.ground import Ground
from ...motion.planting import plant
from ..dynamics.setting import PhysicsError, Setting
from ..dynamics.supports import bears
from .flights import find_flights
from .legs import Leg, laps

PERSON_SECONDS = 0.428
"""sqrt(height / g) for a person, to whose size the times in this package refer."""

# Lengths are shares of the figure's height.
_TOUCHING, _PRESSING = 0.012, 0.003
_TREAD = 0.02  # a corner of a sole bears if it is this near to the level of the lowest
_MARGIN = 0.005  # about the soles
_SLIDE_SECONDS = 0.15  # a foot that touches the ground for so long without being planted slides on it
_LONGEST_SLIP = 0.15  # a longer slide is left as it was keyed
_HOVER, _HOVER_SECONDS = 0.05, 1.0
_PLANT_SECONDS = 0.1
_LONGEST_FALL = 1.5  # seconds, at the start or the end of a clip


class Stances:
    """The supports of a motion of F frames. `make_physical` describes the arguments.

    Attributes:
        legs: Each with the frames on which it bears.
        standing: (F,), whether any does.
        flights: Those that begin and end within the frames. In a loop, the last may land in the next lap.
        travel: (3,), how far a loop goes in one period.
        unseen: (F,), where something that is not in the problem must hold the body.
        kept: (F,), where the laws of motion are not applied: there, in hopeless flights, and where more than the
            feet bear.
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
    ) -> None:
        skeleton, physics, world = setting.skeleton, setting.physics, setting.skeleton.world(setting.source)
        gravity = -setting.gravity[2] / height / physics.frame_rate**2
        self._height, self._friction, self.rate = height, physics.friction, 1 / (PERSON_SECONDS * gravity**0.5)
        by_leg = {sole.leg: sole for sole in soles}
        limbs = [limb for limb in body.limbs if limb.kind == LEG and limb.upper in by_leg]
        if not limbs:
            raise PhysicsError("The figure has no legs, so nothing can support it. Name its legs, or pin it instead.")
        scale = float(world_scale(setting.source.placement).max())
        spots = [feet.soles(skeleton, limb, scale) for limb in limbs]
        ground = replace(ground, soles=[spot for leg in spots for spot in leg])
        outlines = np.stack([by_leg[limb.upper].placed(skeleton, world).reshape(-1, 6, 3) for limb in limbs], 1)
        levels = outlines[..., 2].min(2)
        heights = gait.elevations(levels / height, self.rate)
        if floor := ground.surface:
            heights = floor.under(outlines.reshape(len(world), -1, 3))[0].reshape(*levels.shape, 6).min(2) / height
        rows, own = laps(len(world), period), slice(period, period + len(world))
        self.travel = _travel(physics.masses.centre_of_mass(world), period)
        onward = np.outer((np.arange(len(rows)) - period - rows) / (period or 1), self.travel)[:, None]
        if is_found := not contacts:
            spots_and_pelvis = (*ground.soles, Spot(body.pelvis))
            tracks = np.stack([spot.track(skeleton, world) for spot in spots_and_pelvis], 1)[rows] + onward
            contacts, ground = self._found(tracks[:, :-1], tracks[:, -1], ground)
            column = {spot: number for number, leg in enumerate(spots) for spot in leg}
            contacts = [part for each in contacts for part in self._down(each, heights[rows], column[each.spot])]
        else:
            contacts = [_shifted(contact, lap) for contact in contacts for lap in {0, period, 2 * period}]
        sliding = self._sliding(heights[rows], contacts)
        if is_found:
            tracks -= np.outer(np.arange(len(rows)), np.asarray(ground.velocity, float))[:, None]
            toes = [(leg[-1], tracks[:, ground.soles.index(leg[-1])]) for leg in spots]
            contacts = [*contacts, *self._caught(sliding, toes)]
        contacts, sliding = [_shifted(contact, -period) for contact in contacts], sliding[own]
        ease, level = _PLANT_SECONDS * self.rate, replace(ground, floor=None)  # each leg meets the floor by its sole
        by_foot = {each.foot: each for each in plant(skeleton, world, contacts, ease=ease, ground=level, period=period)}
        self.legs = [
            Leg(skeleton, world, limb, by_leg[limb.upper], by_foot.get(limb.sole), floor, slides, self.rate, period)
            for limb, slides in zip(limbs, sliding.T, strict=True)
        ]
        self.standing: Flags = np.any([leg.bearing for leg in self.legs], 0)

        centre = physics.masses.centre_of_mass(world) / height
        self.kept = propped(skeleton, body, world, (levels - heights * height).min(1), height)
        for goal in setting.problem.goals:
            self.kept |= bears(goal, setting) & (goal.presence == 1)
        self.unseen = self.cone(centre).leaning(centre, self.standing, self.rate) & ~self.kept
        for first, last in gait.runs(~(self.standing | self.kept)):
            if not period and (first == 0 or last == len(world) - 1) and last - first > _LONGEST_FALL * self.rate:
                self.unseen[first : last + 1] = True
        self.kept |= self.unseen
        if not self.standing.any():
            raise PhysicsError("No foot ever stands, so nothing can support the figure. Check its floor and contacts.")
        arcs = np.column_stack([centre[:, 2], world[:, self.legs[0].hip, 2, 3] / height])
        flights = find_flights((self.standing | self.kept)[rows], arcs[rows] + onward[..., 2] / height, gravity)
        self.flights = [
            replace(each, take_off=each.take_off - period, landing=each.landing - period)
            for each in flights
            if not period or period <= each.take_off < 2 * period
        ]
        for flight in self.flights:
            self.kept[rows[period + flight.take_off : period + flight.landing + 1]] |= flight.hopeless
        for leg in self.legs:
            leg.rise_on_toes([flight for flight in self.flights if not flight.hopeless])

    def footprints(self) -> tuple[Floats, Flags]:
        """The corners (F, P, 3) of all soles in world units, and which (F, P) bear."""
        corners = np.stack([leg.outline().reshape(-1, 6, 3) for leg in self.legs], 1)
        low = corners[..., 2] < corners[..., 2].min(2, keepdims=True) + _TREAD * self._height
        bearing = low & np.column_stack([leg.bearing for leg in self.legs])[..., None]
        return corners.reshape(len(corners), -1, 3), bearing.reshape(len(corners), -1)

    def cone(self, centre: Floats, rows: slice | Sequence[int] = slice(None)) -> SupportCone:
        """The wrench cone on some frames, given the centre of mass on those in heights."""
        corners, bearing = self.footprints()
        return SupportCone(corners[rows] / self._height, bearing[rows], centre, self._friction, _MARGIN)

    def _found(self, tracks: Floats, pelvis: Floats, ground: Ground) -> tuple[list[Contact], Ground]:
        """The contacts of the soles with these tracks, and the ground with its velocity under a cycle in place."""
        velocity = np.asarray(ground.velocity, float)
        if not velocity.any():
            velocity = gait.ground_velocity(tracks, pelvis, height=self._height, frame_rate=self.rate)
        contacts = find_contacts(
            ground.soles, tracks, pelvis, height=self._height, frame_rate=self.rate, ground=velocity
        )
        return contacts, replace(ground, velocity=velocity)

    def _down(self, contact: Contact, heights: Floats, leg: int) -> Iterator[Contact]:
        """A contact without the ends on which its foot is plainly up, given the feet's heights (F, L).

        Nothing is left of a pause at the top of a blocked jump.
        """
        heights = heights[contact.first : contact.last + 1]
        if len(heights) > _HOVER_SECONDS * self.rate or heights.min() < _HOVER:
            down = contact.first + np.flatnonzero(heights[:, leg] < max(heights[:, leg].min(), 0) + gait.GROUNDED)
            on_floor = heights[:, leg].min() < _TOUCHING
            yield replace(contact, first=int(down[0]), last=int(down[-1])) if on_floor and len(down) > 1 else contact

    def _caught(self, sliding: Flags, toes: list[tuple[Spot, Floats]]) -> Iterator[Contact]:
        """Contacts for the slides (F, L) that are too short to be meant, given each toe's track over the ground."""
        for (toe, track), slides in zip(toes, sliding.T, strict=True):
            for first, last in gait.runs(slides):
                if norm(np.ptp(track[first : last + 1, :2], axis=0)) < _LONGEST_SLIP * self._height:
                    yield Contact(toe, first, last)

    def _sliding(self, heights: Floats, contacts: Sequence[Contact]) -> Flags:
        """Where (F, L) feet at these heights (F, L) bear, though none has a contact."""
        planted = np.zeros(len(heights), bool)
        for contact in contacts:
            planted[max(contact.first, 0) : contact.last + 1] = True
        touching = (heights < _TOUCHING) & ~planted[:, None]
        down = touching.max(1)
        sliding: Flags = scipy.ndimage.grey_opening(down, (int(_SLIDE_SECONDS * self.rate) + 1,))
        for first, last in gait.runs(~planted):
            sliding[first : last + 1] |= down[first : last + 1].all()
        # A toe that pushes off is on the ground, but often too fast for a contact.
        sliding |= scipy.ndimage.binary_propagation(planted, mask=planted | (heights.min(1) < _PRESSING))
        return np.logical_and(touching, sliding[:, None])


def _shifted(contact: Contact, frames: int) -> Contact:
    return replace(contact, first=contact.first + frames, last=contact.last + frames)


def _travel(path: Floats, period: int) -> Floats:
    beyond = (path[1] - path[0] + path[-1] - path[-2]) / 2 * (period == len(path))
    return path[-1] + beyond - path[0]
