"""Ranges of motion and stiffness of the joints of people and animals.

Every range is for the left side, in axes whose Y runs along the part and whose X is the axis of its main bend. On the
trunk, hips and ankles X points left: a positive turn bows the trunk, swings a leg back and points the toes.
"""

from math import radians
from typing import NamedTuple

from ..figure.joints import Axes, Axis

Span = tuple[float, float] | None


class Ranges(NamedTuple):
    """Degrees about X, Y and Z, with None for a locked axis, and the joint's stiffness."""

    bend: Span
    twist: Span
    side: Span
    stiffness: float

    def axes(self, share: float = 1.0, mirrored: bool = False) -> Axes:
        """The axes of one bone that has `share` of these ranges, on the left or else mirrored to the right."""
        other = -share if mirrored else share
        return self._axis(self.bend, share), self._axis(self.twist, other), self._axis(self.side, other)

    def _axis(self, span: Span, factor: float) -> Axis | None:
        if span is None:
            return None
        low, high = sorted(radians(end * factor) for end in span)
        return Axis(low, high, self.stiffness)


FIXED = Ranges(None, None, None, 0)
PELVIS_STIFFNESS = 0.9
PELVIS_SINKING, PELVIS_SWAYING = 0.8, 0.95  # stiffness; swaying far from the feet would topple the figure

# The spine's, the neck's and the tail's ranges are for all their bones together.
PERSON = {
    "spine": Ranges((-30, 75), (-45, 45), (-35, 35), 0.92),
    "neck": Ranges((-35, 40), (-40, 40), (-30, 30), 0.6),
    "head": Ranges((-30, 25), (-40, 40), (-20, 20), 0.5),
    "head and neck": Ranges((-55, 55), (-80, 80), (-40, 40), 0.5),  # where no neck bone turns without the arms
    "head control": Ranges((-70, 80), (-120, 120), (-60, 60), 0.5),  # which need not turn with its neck
    "tail": Ranges((-180, 180), (-45, 45), (-180, 180), 0.2),
    "hind girdle": FIXED,
    "hind upper": Ranges((-130, 30), (-40, 45), (-55, 25), 0),  # from standing straight
    "hind lower": Ranges((0, 155), None, None, 0),  # from straight
    "hind end": Ranges((-65, 60), (-35, 35), (-35, 35), 0.2),
    "hind toe": Ranges((-65, 35), None, None, 0.3),
    "hind upper twist": Ranges(None, (-10, 10), None, 0.6),
    "hind lower twist": Ranges(None, (-10, 10), None, 0.6),
    "front girdle": Ranges((-20, 25), None, (-10, 35), 0.8),  # X brings it forwards and Z lifts it
    "front upper": Ranges((-55, 135), (-100, 80), (-55, 140), 0.1),  # the same, from halfway down to the side
    "front lower": Ranges((0, 150), None, None, 0),
    "front end": Ranges((-70, 70), (-90, 90), (-35, 35), 0.3),
    "front upper twist": Ranges(None, (-20, 20), None, 0.6),
    "front lower twist": Ranges(None, (-45, 45), None, 0.3),
}
ANIMAL = PERSON | {
    "spine": Ranges((-30, 45), (-25, 25), (-45, 45), 0.92),
    "neck": Ranges((-50, 75), (-35, 35), (-65, 65), 0.4),
    "head": Ranges((-40, 40), (-30, 30), (-35, 35), 0.3),
    "head and neck": Ranges((-60, 75), (-45, 45), (-75, 75), 0.3),
    "hind upper": Ranges((-80, 65), (-20, 20), (-35, 20), 0.1),
    "hind end": Ranges((-70, 50), (-15, 15), (-15, 15), 0.1),
    "hind toe": Ranges((-90, 70), (-15, 15), (-25, 25), 0.2),
    "front girdle": Ranges((-25, 25), None, (-10, 10), 0.6),
    "front upper": Ranges((-100, 80), (-20, 20), (-35, 20), 0.1),
    "front end": Ranges((-80, 110), (-25, 25), (-25, 25), 0.3),
    "front toe": Ranges((-80, 70), (-15, 15), (-25, 25), 0.2),
    "front lower twist": PERSON["hind lower twist"],
}

WRIST = Ranges((-65, 65), (-90, 90), (-65, 65), 0.3)  # of a hand that does not show where its palm is
WING = Ranges((-90, 90), (-60, 60), (-90, 90), 0.1)  # or any arm on a level trunk
PALM = Ranges((-5, 15), None, (-5, 5), 0.8)  # X closes the hand
KNUCKLE = Ranges((-30, 90), None, (-25, 25), 0)
FINGER = Ranges((-20, 95), None, None, 0)
THUMB = Ranges((-45, 45), (-20, 20), (-45, 45), 0)  # also any bone of a hand that is no finger
MITTEN = Ranges((-90, 90), (-20, 20), (-90, 90), 0)  # a finger of a hand that does not show where its palm is
