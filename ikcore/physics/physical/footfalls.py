"""Finds when each foot bears. Blocked keys leave feet that dip, slip and pause in the air, unlike a capture's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy

from ...arrays import Flags, Floats, norm, runs
from ...motion import gait
from ...motion.centroidal import PERSON_SECONDS
from ...motion.contacts import Contact, Spot, find_contacts

# Lengths are shares of the figure's height, and times are seconds at a person's size.
_TOUCHING, _PRESSING = 0.012, 0.003
_SLIDE_SECONDS = 0.15  # a foot that touches the ground for so long without being planted slides on it
_LONGEST_SLIP = 0.15  # a longer slide is left as it was keyed
_HOVER, _HOVER_SECONDS = 0.05, 1.0


def find_footfalls(
    legs: list[list[Spot]], tracks: Floats, pelvis: Floats, soles: Floats, belt: Floats, rate: float
) -> tuple[list[Contact], Flags]:
    """The contacts of L legs, and the frames (F, L) on which each bears, planted or not.

    Args:
        legs: The heel and the toe of each.
        tracks: (F, P, 3), of all those.
        pelvis: (F, 3).
        soles: (2, F, L), the height of each over the ground, and in the world.
        belt: (3,), how far the ground moves in a frame.
        rate: Frames in a second.
    """
    spots, leg_of = [spot for leg in legs for spot in leg], {spot: n for n, leg in enumerate(legs) for spot in leg}
    found = find_contacts(spots, tracks, pelvis, height=1.0, frame_rate=rate, ground=belt)
    contacts = [part for each in found for part in _down(each, soles[0], leg_of[each.spot], rate)]
    bearing, tracks = sliding(soles, contacts, rate), tracks - np.outer(np.arange(len(tracks)), belt)[:, None]
    for (*_, toe), slides in zip(legs, bearing.T, strict=True):
        for first, last in runs(slides):
            if norm(np.ptp(tracks[first : last + 1, spots.index(toe), :2], axis=0)) < _LONGEST_SLIP:
                contacts.append(Contact(toe, first, last))
    for contact in contacts:
        bearing[contact.first : contact.last + 1, leg_of[contact.spot]] = True
    for (*_, toe), bears, levels in zip(legs, bearing.T, soles[1].T, strict=True):
        for first, last in runs(~bears):  # a foot that neither rises nor gets anywhere takes no step
            rows, inside = slice(first - 1, last + 2), first > 0 and last + 1 < len(bears)
            if inside and _stays(tracks[rows, spots.index(toe)], levels[rows]):
                contacts.append(Contact(toe, first, last))
                bears[rows] = True
    return contacts, bearing


def sliding(soles: Floats, contacts: Sequence[Contact], rate: float) -> Flags:
    """Where (F, L) feet bear, though none has a contact. See `find_footfalls` for `soles`."""
    heights, levels = soles
    planted, ground = covered(contacts, len(heights)), np.full(len(heights), np.inf)
    for first, last in runs(~planted):  # an inferred ground follows a very long flight up, as if it were a hill
        if first > 0 and last + 1 < len(heights):
            ground[first : last + 1] = levels[[first - 1, last + 1]].min(1).max()
    standing = max(float(np.quantile(heights[planted].min(1), 0.75)), 0) if planted.any() else 0.0
    heights = np.maximum(heights - standing, levels - ground[:, None])
    touching = (heights < _TOUCHING) & ~planted[:, None]
    down = touching.max(1)
    slides: Flags = scipy.ndimage.grey_opening(down, (int(_SLIDE_SECONDS * rate) + 1,))
    for first, last in runs(~planted):
        slides[first : last + 1] |= down[first : last + 1].all()
    # A toe that pushes off is on the ground, but often too fast for a contact.
    slides |= scipy.ndimage.binary_propagation(planted, mask=planted | (heights.min(1) < _PRESSING))
    bearing: Flags = touching & slides[:, None]
    for first, last in runs(~(planted | slides)):  # feet that skim the ground for so long do not fly
        rise, rows = ((last + 2 - first) / rate / PERSON_SECONDS) ** 2 / 8, np.arange(first, last + 1)
        bearing[rows, heights[rows].argmin(1)] = heights[rows].min(1).max() < min(_HOVER, rise / 2)
    return bearing


def covered(contacts: Sequence[Contact], count: int) -> Flags:
    """Which of `count` frames have a contact."""
    planted = np.zeros(count, bool)
    for contact in contacts:
        planted[max(contact.first, 0) : max(contact.last + 1, 0)] = True
    return planted


def _stays(track: Floats, levels: Floats) -> bool:
    rise = levels.max() - levels[[0, -1]].max()
    return bool(rise < _PRESSING and norm(np.ptp(track[:, :2], axis=0)) < gait.GROUNDED)


def _down(contact: Contact, heights: Floats, leg: int, rate: float) -> Iterator[Contact]:
    """A contact without the ends on which its foot is plainly up. Nothing is left of a pause at the top of a jump."""
    heights = heights[contact.first : contact.last + 1]
    if len(heights) > _HOVER_SECONDS * rate or heights.min() < _HOVER:
        down = contact.first + np.flatnonzero(
            heights[:, leg] < max(float(np.quantile(heights[:, leg], 0.75)), 0) + gait.GROUNDED
        )
        yield replace(contact, first=int(down[0]), last=int(down[-1])) if len(down) > 1 else contact
