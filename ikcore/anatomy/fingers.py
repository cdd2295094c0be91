"""Identifies the fingers of a hand, by their names or else by their places."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..arrays import unit
from . import names
from .body import Limb
from .shape import NONE
from .stance import Stance

_PHALANGES = 3  # a thumb's metacarpal counts as one, as in every common scheme
_IN_PALM = 0.7  # a bone is a metacarpal if the way to it from the wrist is shorter than this share of its own length
_LONGEST = 1.5  # of the forearm; a longer chain is a prop


class Digit(NamedTuple):
    """A finger's bone indices, from the wrist outwards: those in the palm, and those that curl."""

    palm: list[int]
    phalanges: list[int]


def find_fingers(stance: Stance, limb: Limb) -> dict[str, Digit]:
    """The fingers of an arm by their `names.FINGERS`, from the thumb to the little finger."""
    shape, wrist = stance.shape, stance.shape.index(limb.end)
    tips = [bone for bone in shape.below(wrist) if not shape.children[bone]] if wrist != NONE else []
    chains = [[*shape.between(wrist, tip), tip] for tip in tips]
    named, placed = _by_name(stance, chains), _by_place(stance, limb, chains)
    # Names that number the fingers from 1, or that name only some of them, tell less than the places do.
    is_clear = "thumb" in named if len(named) > 1 else len(named) >= len(placed)
    found = named if is_clear else placed
    shared = _shared(found.values())
    return {name: _digit(stance, wrist, name, found[name], shared) for name in names.FINGERS if name in found}


def _shared(chains: Iterable[list[int]]) -> set[int]:
    """The bones that are part of more than one chain."""
    return {bone for bone, count in Counter(bone for chain in chains for bone in chain).items() if count > 1}


def _by_name(stance: Stance, chains: list[list[int]]) -> dict[str, list[int]]:
    """The longest chain of each name."""
    found = {}
    for chain in sorted(chains, key=len):
        if fingers := [finger for bone in chain if (finger := names.finger(stance.shape.name(bone)))]:
            found[fingers[-1]] = chain
    return found


def _by_place(stance: Stance, limb: Limb, chains: list[list[int]]) -> dict[str, list[int]]:
    """The thumb is the chain that ends nearest to the wrist, and the others follow across the knuckles."""
    shape, heads, wrist = stance.shape, stance.heads, stance.shape.index(limb.end)
    longest = _LONGEST * shape.distance(shape.index(limb.lower), wrist)
    chains = [chain for chain in chains if len(chain) > 1 and shape.distance(chain[-1], wrist) < longest]
    chains = list({chain[-2]: chain for chain in chains}.values())  # leaves of one bone are one finger
    chains = sorted(chains, key=len)[-len(names.FINGERS) :]
    if len(chains) < 2:
        return dict(zip(["index"], chains, strict=False))
    thumb = min(chains, key=lambda chain: shape.distance(chain[-1], wrist) + shape.distance(chain[-2], wrist))
    others = [chain for chain in chains if chain is not thumb]
    knuckles = heads[[_digit(stance, wrist, "", chain, _shared(chains)).phalanges[0] for chain in others]]
    along, row = unit(knuckles.mean(0) - heads[wrist]), knuckles - knuckles.mean(0)
    line = np.linalg.svd(row - np.outer(row @ along, along))[2][0]
    order = np.argsort(row @ line * np.copysign(1, (knuckles.mean(0) - heads[thumb].mean(0)) @ line))
    return dict(zip(names.FINGERS, [thumb, *(others[index] for index in order)], strict=False))


def _digit(stance: Stance, wrist: int, finger: str, chain: list[int], shared: set[int]) -> Digit:
    shape = stance.shape
    chain = [bone for bone in chain if not names.suggests(shape.name(bone), names.END_MARKER)] or chain

    def is_in_palm(bone: int, following: int) -> bool:
        name, length = shape.name(bone), shape.distance(bone, following)
        if bone in shared or length <= 1e-3 * shape.distance(wrist, chain[-1]):
            return True
        is_near = bone == chain[0] and shape.distance(wrist, bone) < _IN_PALM * length
        return finger != "thumb" and (is_near or names.suggests(name, names.PALM))

    first = 0
    while first + 1 < len(chain) and is_in_palm(chain[first], chain[first + 1]):
        first += 1
    return Digit(chain[:first], chain[first : first + _PHALANGES])
