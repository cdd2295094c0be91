"""Finds the legs of a creature that has three pairs or more, such as a crab or a spider."""

from itertools import combinations

import numpy as np

from ..arrays import Floats, cross, unit
from . import names
from .limbs import Pair
from .shape import Shape

_ON_GROUND = 0.12  # how far a foot may be from the ground plane, as a share of the legs' length


def find_many_legs(shape: Shape, pairs: list[Pair]) -> list[Pair]:
    """The pairs whose tips lie in one plane below the body, from the rear forwards. Empty if fewer than three do."""
    if len(pairs) < 3:
        return []
    heads = shape.heads[shape.REST]
    sockets = np.array([heads[[limb.bones[0] for limb in pair]].mean(0) for pair in pairs])
    both_tips = np.array([[limb.tip(shape)[shape.REST] for limb in pair] for pair in pairs])
    tips, sideways = both_tips.mean(1), unit(both_tips[0, 0] - both_tips[0, 1])
    margin = _ON_GROUND * float(np.median([pair[0].length for pair in pairs]))
    best: list[int] = []
    for one, other in combinations(range(len(pairs)), 2):
        up = unit(cross(tips[other] - tips[one], sideways))
        up *= np.sign((sockets.mean(0) - tips[one]) @ up)
        heights, hips = (tips - tips[one]) @ up, (sockets - tips[one]) @ up
        standing = np.flatnonzero((np.abs(heights) < margin) & (hips > margin)).tolist()
        if heights.min() > -margin and len(standing) > len(best):
            best = standing
    if len(best) < 3:
        return []
    along = np.linalg.svd(tips[best] - tips[best].mean(0))[2][0]
    raised = np.delete(tips, best, 0) - tips[best].mean(0)
    forward = along * _facing(shape, along, sockets[best].mean(0), raised)
    return [pairs[index] for index in sorted(best, key=lambda index: float(tips[index] @ forward))]


def _facing(shape: Shape, along: Floats, centre: Floats, raised: Floats) -> float:
    """+1 if the creature faces `along`, else -1: by a named head or tail, then its claws, then Blender's -Y."""

    def named(vocabulary: frozenset[str]) -> float:
        bones = [bone for bone in shape.parents if names.suggests(shape.name(bone), vocabulary)]
        return float(np.sign(((shape.heads[shape.REST, bones] - centre) @ along).sum()))

    votes = 4 * (named(names.HEAD) - named(names.TAIL)) + 2 * np.sign((raised @ along).sum()) - along[1]
    return 1.0 if votes >= 0 else -1.0
