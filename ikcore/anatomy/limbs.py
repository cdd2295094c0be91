"""Finds limbs by their proportions: two long, straight segments of about one length, with a mirror image."""

from dataclasses import dataclass
from itertools import combinations, pairwise, product
from math import inf, log

import numpy as np

from ..arrays import TINY, Floats, cross, norm, unit
from . import names
from .shape import NONE, Shape

_MOST_JOINTS = 12  # of a chain, among which the shoulder, elbow and wrist are sought
_STRAIGHT = 0.025  # how far a twist bone may lie off its segment, as a share of it: a kink of about 6 degrees
_UNEVEN_TWINS = 0.15  # by what share the two sides of a pair may differ in length
_OUTWARDS = 0.1  # the least share of its length by which a girdle bone leads sideways
_FAR_FROM_REST = np.radians(60)  # a girdle that the clip holds this far from rest has no useful rest direction
_MOST_SIBLINGS = 16  # of one bone's child chains, the longest of which are searched for pairs

# The terms of a reading's `doubt`. Those for lengths are per length of the whole chain.
_UNEQUAL_SEGMENTS = 1.5  # per logarithm of their ratio, beyond the usual
_USUAL_RATIO = 1.15
_ON_MIDLINE = 1.5  # for shoulders or hips that lie together
_GIRDLE = 1.5  # for a first bone that leads outwards to the shoulder or hip
_SKIPPED = 5.0  # for any other bones before it
_LEFT_OVER = 3.0  # for the hand or foot
_SPLIT = 0.1  # for each twist bone, times the number of them in its segment
_UNEVEN_SPLIT = 0.25  # per logarithm of a twist bone's ratio to the bone before
_END_MARKER = 0.4  # for a wrist that is a leaf in line with a twist bone: more often they are a hand and its tip
_NO_END = 1.2  # for a limb that stops at its last bone's tail


@dataclass(frozen=True)
class Reading:
    """One way to read a chain of bones as a limb.

    Attributes:
        chain: Its bones, from the body outwards.
        places: Where in the chain the shoulder, elbow and wrist are. The wrist may be the last bone's tail.
        doubt: A cost that is 0 for ideal proportions, and up to about 2 for a real limb.
        length: From the shoulder to the wrist.
        kind: "ARM" or "LEG" if the limb was found by its names, else empty.
    """

    chain: list[int]
    places: tuple[int, int, int]
    doubt: float
    length: float
    kind: str = ""

    @property
    def bones(self) -> list[int]:
        """The upper, lower and end bones."""
        return [(*self.chain, NONE)[place] for place in self.places]

    def tip(self, shape: Shape) -> Floats:
        """The last joint of the chain in each of the shape's poses, (P, 3)."""
        return shape.tails(self.chain[-1]) if self.bones[2] == NONE else shape.heads[:, self.chain[-1]]


Pair = tuple[Reading, Reading]


def find_pairs(shape: Shape) -> list[Pair]:
    """Every two sibling chains that match and could be limbs. Their descendants are not searched."""
    pairs, waiting = [], [NONE]
    while waiting:
        children = shape.children[waiting.pop()]
        starts = sorted(filter(shape.children.get, children), key=shape.reach.__getitem__)[-_MOST_SIBLINGS:]
        taken: set[int] = set()
        for chain, twin in _likeliest_twins(shape, starts):
            if taken.isdisjoint((chain[0], twin[0])) and (pair := _read_pair(shape, chain, twin)):
                pairs.append(pair)
                taken |= {chain[0], twin[0]}
        waiting += [child for child in children if child not in taken]
    return pairs


def read_limb(shape: Shape, chain: list[int], twin: list[int] | None = None) -> Reading | None:
    """The likeliest shoulder, elbow and wrist of a chain, if it has two straight segments."""
    points = _points(shape, chain)
    lengths = norm(np.diff(points[shape.REST], axis=0))
    joined = lengths[:-1] / (lengths[:-1].sum() + TINY)  # the last bone's length is an importer's guess
    count = min(len(chain) + 1, _MOST_JOINTS)
    before = _start_costs(shape, chain, twin, joined)
    splits = {ends: _split_cost(shape, chain, points, *ends) for ends in combinations(range(count), 2)}
    best = None
    for shoulder, elbow, wrist in combinations(range(count), 3):
        upper, lower = float(lengths[shoulder:elbow].sum()), float(lengths[elbow:wrist].sum())
        if min(upper, lower) <= 1e-6 * lengths.sum():
            continue
        doubt = before[shoulder] + splits[shoulder, elbow] + splits[elbow, wrist] + _NO_END * (wrist == len(chain))
        doubt += _UNEQUAL_SEGMENTS * max(abs(log(upper / lower)) - log(_USUAL_RATIO), 0)
        doubt += _LEFT_OVER * joined[wrist:].sum() + _END_MARKER * (elbow + 1 < wrist == len(chain) - 1)
        if doubt < (best.doubt if best else inf):
            best = Reading(chain, (shoulder, elbow, wrist), float(doubt), upper + lower)
    return best


def off_line(start: Floats, end: Floats, points: Floats) -> Floats:
    """How far points lie from the line through `start` and `end`, as a share of the distance between those."""
    return norm(cross(end - start, points - start)) / (norm(end - start) ** 2 + TINY)


def _likeliest_twins(shape: Shape, starts: list[int]) -> list[tuple[list[int], list[int]]]:
    """Every two of some sibling chains, sorted by how well they mirror each other.

    The mirror plane is the one that fits the most siblings. Lengths alone would pair a crab's legs on one side.
    """
    twins = [_twin_chains(shape, *two) for two in combinations(starts, 2)]
    costs = np.array([_unevenness(shape, *two, 3) for two in twins])
    if len(starts) > 3:
        joints = [[[each[0], each[1], each[-1]] for each in two] for two in twins]
        one, other = shape.heads[shape.REST][np.array(joints)].swapaxes(0, 1)  # each (twins, 3 joints, 3)
        normals, middles = unit((one - other).sum(1)), (one + other).mean(1) / 2
        depths = np.einsum("ptjx,px->ptj", one - middles[:, None, None], normals)
        errors = norm(one - 2 * depths[..., None] * normals[:, None, None] - other).sum(-1)
        errors /= np.array([shape.reach[chain[0]] for chain, _ in twins]) + TINY
        fits = (1 - errors / _UNEVEN_TWINS).clip(0).sum(1) + 0.01 * np.abs(normals[:, 0])
        costs += errors[fits.argmax()].clip(None, 1)
    return [twins[index] for index in np.argsort(costs, kind="stable")]


def _twin_chains(shape: Shape, start: int, other: int) -> tuple[list[int], list[int]]:
    """The longest matching chains below two bones. A prop or a stray helper on one side leads neither astray."""

    def match(two: tuple[int, int]) -> float:
        offsets = [shape.distance(bone, shape.parents[bone]) for bone in two]
        return min(shape.reach[bone] for bone in two) - 2 * abs(offsets[0] - offsets[1])

    chain, twin = [start], [other]
    while onward := max(product(shape.children[chain[-1]], shape.children[twin[-1]]), key=match, default=None):
        chain.append(onward[0])
        twin.append(onward[1])
    return chain, twin


def _read_pair(shape: Shape, chain: list[int], twin: list[int]) -> Pair | None:
    chain, twin = sorted((chain, twin), key=lambda each: shape.reach[each[0]])  # the longer one may hold a prop
    forks_differ = abs(shape.fork[chain[0]] - shape.fork[twin[0]]) > 0.2 * shape.reach[twin[0]]
    if forks_differ or _unevenness(shape, chain, twin, 2) > 2 * _UNEVEN_TWINS:
        return None
    limb = read_limb(shape, chain, twin)
    if limb is None or _bears_limbs(shape, limb):
        return None
    other = Reading(twin, limb.places, limb.doubt, limb.length)
    apart = norm(np.subtract(*shape.heads[shape.MEAN, [limb.bones[1], other.bones[1]]])) > 0.02 * limb.length
    return (limb, other) if apart and _unevenness(shape, chain, twin, limb.places[2] + 1) < _UNEVEN_TWINS else None


def _bears_limbs(shape: Shape, limb: Reading) -> bool:
    """Whether the chain forks into twins before its wrist, as each half of a spine that pivots midway does."""
    return any(
        shape.reach[other] > (1 - _UNEVEN_TWINS) * shape.reach[onward] and len(shape.chain(other)) > 2
        for bone, onward in pairwise(limb.chain[: limb.places[2]])
        for other in shape.children[bone]
        if other != onward
    )


def _unevenness(shape: Shape, chain: list[int], twin: list[int], joints: int) -> float:
    """By what share the lengths that lead to the first joints of two chains differ."""
    twins = zip(chain[:joints], twin, strict=False)
    lengths = np.array([[shape.distance(bone, shape.parents[bone]) for bone in two] for two in twins])
    return float(np.ptp(lengths, axis=1).sum() / (lengths.mean(1).sum() + TINY))


def _points(shape: Shape, chain: list[int]) -> Floats:
    return np.concatenate([shape.heads[:, chain], shape.tails(chain[-1])[:, None]], 1)


def _start_costs(shape: Shape, chain: list[int], twin: list[int] | None, joined: Floats) -> Floats:
    """The doubt that the limb starts at each bone. `joined` holds the shares of the chain between the bones."""
    skipping, starting = joined * _SKIPPED, np.zeros(len(chain))
    if twin:
        shared, first = min(len(chain), len(twin)), int(np.argmax(joined > 0.02))
        is_folded = shape.poses.rotation[shape.MEAN, chain[0], 0] < np.cos(_FAR_FROM_REST / 2)
        heads = shape.heads[shape.MEAN if is_folded else shape.REST]
        apart = norm(heads[chain[:shared]] - heads[twin[:shared]])
        starting[:shared] = _ON_MIDLINE * (apart < 0.08 * shape.reach[chain[0]])
        widening = apart[first + 1] - apart[first] if first + 1 < shared else 0
        if widening > 0.3 * apart[first] and widening > 2 * _OUTWARDS * shape.distance(*chain[first : first + 2]):
            skipping[first] = joined[first] * _GIRDLE
    return starting + np.concatenate([[0], np.cumsum(skipping)])


def _split_cost(shape: Shape, chain: list[int], points: Floats, start: int, end: int) -> float:
    """The doubt that the joints between two places are twist bones, which neither the rest pose nor the clip bends."""
    if end == start + 1:
        return 0.0
    if any(len(shape.children[bone]) > 3 for bone in chain[start + 1 : end]):  # a hand
        return inf
    bends = off_line(points[:, start, None], points[:, end, None], points[:, start + 1 : end]).max(1)
    if max(bends[shape.REST], np.median(bends[shape.FRAMES])) > _STRAIGHT:
        return inf
    pieces = norm(np.diff(points[shape.REST, start : end + 1], axis=0)) + TINY
    return sum(
        _SPLIT * (end - start - 1) + _UNEVEN_SPLIT * min(abs(log(piece / previous)), 3)
        for bone, (previous, piece) in zip(chain[start + 1 : end], pairwise(pieces), strict=True)
        if not names.suggests(shape.name(bone), names.TWIST)
    )
