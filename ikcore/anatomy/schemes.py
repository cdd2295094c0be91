"""Finds limbs by the names of their bones, where those follow a common naming scheme."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from . import names
from .body import ARM, LEFT, LEG, RIGHT
from .limbs import Pair, Reading, off_line
from .shape import NONE, Shape

# The `names.part` of each bone of a limb, most specific first. The order settles the words that schemes use
# differently: Mixamo's "Shoulder" is a clavicle because an "Arm" follows it, while SMPL's is the upper arm.
_UPPER = {
    LEG: ("thigh", "leg up", "leg upper", "femur", "leg", "hip"),
    ARM: ("arm upper", "arm up", "shldr", "humerus", "arm", "shoulder"),
}
_LOWER = {
    LEG: ("shin", "calf", "leg lower", "leg low", "tibia", "knee", "leg"),
    ARM: ("arm fore", "arm lower", "arm low", "radius", "elbow"),
}
ENDS = {LEG: ("foot", "ankle", "paw"), ARM: ("hand", "wrist", "foot fore", "paw")}
_AFTER_JOINT = {"knee": "ankle", "elbow": "wrist"}  # where joints are named, "foot" and "hand" lie beyond these
_TOES = ("toe", "toes", "ball", "foot")

_MOST_UNEQUAL = 3.0  # the ratio of a limb's two segments
_STRAIGHT = 0.1  # how far a bone within a segment may lie off it, as a share of its length


def named_limbs(shape: Shape) -> tuple[list[Pair], list[Reading]]:
    """The limbs whose names, hierarchy and proportions agree: the (left, right) pairs, and those left over."""
    limbs = list(_readings(shape))
    lefts, rights = ([limb for limb in limbs if _side(shape, limb) == side] for side in (LEFT, RIGHT))
    pairs = []
    for left, right in sorted(product(lefts, rights), key=lambda two: _difference(shape, *two)):
        if left.kind == right.kind and left in limbs and right in limbs:
            limbs = [limb for limb in limbs if limb not in (left, right)]
            anchor = shape.meeting(left.bones[0], right.bones[0])
            pairs.append((_from_anchor(shape, left, anchor), _from_anchor(shape, right, anchor)))
    return pairs, limbs


def named_toe(shape: Shape, ankle: int) -> int:
    """The first bone below an ankle that is named as the ball of the foot, or `NONE`."""
    toes = (bone for bone in shape.below(ankle) if names.part(shape.name(bone)) in _TOES)
    return next((toe for toe in toes if shape.distance(toe, ankle) > 0), NONE)


def _readings(shape: Shape) -> Iterator[Reading]:
    """One reading for each knee or elbow. An exported control rig has several chains there; the plainest name wins."""
    found: list[Reading] = []
    lowers = [(bone, kind) for bone in shape.below(NONE) for kind in _LOWER if _part(shape, bone) in _LOWER[kind]]
    for lower, kind in sorted(lowers, key=lambda each: len(names.words(shape.name(each[0])))):
        limb = _read(shape, lower, kind)
        if limb and not any(_doubles(shape, limb, other) for other in found):
            found.append(limb)
            yield limb


def _read(shape: Shape, lower: int, kind: str) -> Reading | None:
    part, side = _part(shape, lower), names.side(shape.name(lower))

    def first(parts: tuple[str, ...], bones: list[int]) -> int:
        on_side = [bone for bone in bones if names.side(shape.name(bone)) == side]
        return next((bone for wanted in parts for bone in on_side if _part(shape, bone) == wanted != part), NONE)

    upper = first(_UPPER[kind], shape.between(NONE, lower))
    end = first((_AFTER_JOINT.get(part, ENDS[kind][0]), *ENDS[kind]), shape.below(lower))
    if not side or NONE in (upper, end) or not (_is_straight(shape, upper, lower) and _is_straight(shape, lower, end)):
        return None
    short, long = sorted((shape.distance(upper, lower), shape.distance(lower, end)))
    if not long < _MOST_UNEQUAL * short:
        return None
    chain = [upper, *shape.between(upper, end), *shape.chain(end)]
    return Reading(chain, (0, chain.index(lower), chain.index(end)), 0.0, short + long, kind)


def _part(shape: Shape, bone: int) -> str:
    return names.part(shape.name(bone))


def _side(shape: Shape, limb: Reading) -> str:
    return names.side(shape.name(limb.bones[1]))


def _is_straight(shape: Shape, start: int, end: int) -> bool:
    heads = shape.heads[shape.REST]
    return bool((off_line(heads[start], heads[end], heads[shape.between(start, end)]) < _STRAIGHT).all())


def _doubles(shape: Shape, limb: Reading, other: Reading) -> bool:
    """Whether two readings share a bone, or lie in one place on one side."""
    gap = sum(map(shape.distance, limb.bones, other.bones))
    coincide = gap < 0.01 * limb.length and (limb.kind, _side(shape, limb)) == (other.kind, _side(shape, other))
    return coincide or not set(limb.bones).isdisjoint(other.bones)


def _difference(shape: Shape, left: Reading, right: Reading) -> tuple[int, bool, float]:
    """Ranks candidate pairs: by the words that differ, then by the numbers, then by the distance."""
    one, other = (shape.name(limb.bones[0]) for limb in (left, right))
    words = len(set(names.words(one)) ^ set(names.words(other)))
    return words, re.findall(r"\d+", one) != re.findall(r"\d+", other), shape.distance(left.bones[0], right.bones[0])


def _from_anchor(shape: Shape, limb: Reading, anchor: int) -> Reading:
    """The reading with its girdle bones at the start of its chain."""
    girdle = shape.between(anchor, limb.chain[0])
    upper, lower, end = (place + len(girdle) for place in limb.places)
    return replace(limb, chain=girdle + limb.chain, places=(upper, lower, end))
