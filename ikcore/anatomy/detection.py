"""Finds a body in a skeleton: by names where they follow a common scheme, and by shape where they do not."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, dot, norm, unit
from . import names
from .body import ARM, LEFT, LEG, RIGHT, Body, Limb
from .doubts import body_warnings, limb_warnings
from .limbs import Pair, Reading, find_pairs, off_line, read_limb
from .loose_ends import find_loose_ends
from .many_legs import find_many_legs
from .schemes import named_limbs, named_toe
from .shape import NONE, Shape, angle_between
from .stance import Stance
from .trunk import find_head, find_pelvis, find_tail

# The least length of a limb, as a share of the skeleton's span. One pair alone might be a gripper's fingers.
_SHORTEST_LIMB, _SHORTEST_ONLY_PAIR = 0.05, 0.2
_MOST_DOUBT, _MOST_DOUBT_ALONE = 3.0, 1.3
# The drop from ankle to toe, as a share of the shin, above which an animal or an upright figure walks on its toes.
_RAISED_HEEL, _RAISED_HEEL_UPRIGHT = 0.4, 0.5
_STEEP_FOOT = np.radians(33)  # and the most that an upright figure's foot may then lean from the vertical
_PLUMB = np.radians(25)  # how far the chains of a skirt may hang from the vertical, on average


def find_body(shape: Shape) -> Body:
    """The pelvis, head, tail and limbs of a skeleton, at any size and in any orientation.

    Returns:
        A body whose `warnings` say what is doubtful. A lone arm or leg gives a body of one limb, and anything else
        an empty one.
    """
    loose = find_loose_ends(shape)
    while True:
        body = _find_body(shape.reparented(loose))
        ends = {shape.index(bone): shape.index(above) for limb in body.limbs for bone, above in limb.links}
        if loose.items() <= ends.items():
            return body
        loose = dict(loose.items() & ends.items())  # the others were no feet or hands


def _find_body(shape: Shape) -> Body:
    by_shape = [pair for pair in find_pairs(shape) if _could_be_limbs(shape, pair[0])]
    by_shape = [pair for pair in by_shape if _anchor(shape, pair) != NONE] or by_shape  # roots are mostly IK controls
    by_name, singles = named_limbs(shape)
    if not any(pair[0].kind == LEG for pair in by_name):  # a body needs two legs, so shape may find a named one's twin
        paired = [limb.bones[:2] for pair in by_shape for limb in pair]
        singles = [limb for limb in singles if limb.kind != LEG or limb.bones[:2] not in paired]
    named = {bone for limb in (*singles, *(limb for pair in by_name for limb in pair)) for bone in limb.bones}
    pairs = by_name + [pair for pair in by_shape if named.isdisjoint(pair[0].chain + pair[1].chain)]
    pairs.sort(key=lambda pair: (not pair[0].kind, -_merit(shape, pair)))
    hind, front = _main_pairs(shape, pairs)
    if hind is None and front is None:
        return _lone_limb(shape)
    body, used = _with_limbs(shape, hind, front, pairs)
    stance = Stance(shape, body)
    body = replace(body, head=shape.name(find_head(stance)), tail=shape.name(find_tail(stance)))
    stance = Stance(shape, body)
    carried = [limb for limb in singles if shape.index(body.pelvis) in shape.lineage(limb.bones[0])]
    unpaired = [_limb(shape, limb, limb.kind, limb.kind == ARM) for limb in carried]
    limbs = [*_with_sides(stance), *(replace(limb, side=names.side(limb.lower)) for limb in unpaired)]
    stance = Stance(shape, replace(body, limbs=tuple(_with_heel(stance, limb) for limb in limbs)))
    return replace(stance.body, warnings=(*limb_warnings(stance, used, by_shape), *body_warnings(stance)))


def _says(shape: Shape, limb: Reading, vocabulary: frozenset[str]) -> bool:
    return any(names.suggests(shape.name(bone), vocabulary) for bone in limb.bones[:2])


def _could_be_limbs(shape: Shape, limb: Reading) -> bool:
    is_accessory = _says(shape, limb, names.ACCESSORY) and not _says(shape, limb, names.ARM | names.LEG)
    return limb.length > _SHORTEST_LIMB * shape.span() and limb.doubt < _MOST_DOUBT and not is_accessory


def _merit(shape: Shape, pair: Pair) -> float:
    """A score that is high for long pairs of good proportions, and low for ears, skirts and the like."""
    return (2 if _says(shape, pair[0], names.ARM | names.LEG) else 1) * pair[0].length / (2 + pair[0].doubt)


def _sockets(shape: Shape, pair: Pair) -> Floats:
    """A pair's hips or shoulders, (2, 3)."""
    return shape.heads[shape.MEAN, [limb.bones[0] for limb in pair]]


def _anchor(shape: Shape, pair: Pair) -> int:
    return shape.parents[pair[0].chain[0]]


def _in_line(shape: Shape, pair: Pair, other: Pair) -> bool:
    """Whether two pairs follow each other along a trunk, and do not stand side by side as fingers do."""
    sockets, others = _sockets(shape, pair), _sockets(shape, other)
    along = unit(others.mean(0) - sockets.mean(0))
    square = all(abs(dot(along, unit(two[0] - two[1]))) < 0.5 for two in (sockets, others))
    return square and _apart(shape, pair, other) > 0.1


def _apart(shape: Shape, pair: Pair, other: Pair) -> float:
    """The length of trunk between two pairs, in lengths of the first."""
    return float(norm(_sockets(shape, other).mean(0) - _sockets(shape, pair).mean(0))) / pair[0].length


def _main_pairs(shape: Shape, pairs: list[Pair]) -> tuple[Pair | None, Pair | None]:
    """The hind and the front limbs, out of pairs that are sorted best first."""
    if not pairs:
        return None, None
    best, anchor = pairs[0], _anchor(shape, pairs[0])

    def is_rival(pair: Pair) -> bool:
        is_large = _merit(shape, pair) > 0.15 * _merit(shape, best) or bool(pair[0].kind)
        return {pair[0].kind, best[0].kind} == {ARM, LEG} or (is_large and _in_line(shape, best, pair))

    def rank(pair: Pair) -> tuple[bool, int, float]:
        shared = len(list(shape.lineage(shape.meeting(anchor, _anchor(shape, pair))))) if pair[0].kind else 0
        return bool(pair[0].kind), shared, _merit(shape, pair) * min(_apart(shape, best, pair), 0.4)

    if second := max(filter(is_rival, pairs[1:]), key=rank, default=None):
        return (best, second) if _is_hind(shape, best, second) else (second, best)
    if best[0].kind:
        return (None, best) if best[0].kind == ARM else (best, None)
    alike = [bone for bone in shape.children[anchor] if shape.reach[bone] > 0.6 * shape.reach[best[0].chain[0]]]
    lopsided = shape.reach[best[1].chain[0]] > 1.5 * shape.reach[best[0].chain[0]]
    if best[0].length < _SHORTEST_ONLY_PAIR * shape.span() or len(alike) > 3 or lopsided:
        return None, None
    tops_a_spine = len(list(shape.lineage(anchor))) > 2 and len(shape.children[anchor]) > 2
    are_arms = _says(shape, best[0], names.ARM) or (tops_a_spine and not _says(shape, best[0], names.LEG))
    return (None, best) if are_arms else (best, None)


def _is_hind(shape: Shape, pair: Pair, other: Pair) -> bool:
    """Whether `pair` is the hind one: by its names, then by being nearer to the root, then by being longer."""
    meeting = shape.meeting(_anchor(shape, pair), _anchor(shape, other))

    def frontness(two: Pair) -> Floats:
        named = _says(shape, two[0], names.ARM) - _says(shape, two[0], names.LEG) / 2
        depth = norm(_sockets(shape, two).mean(0) - shape.heads[shape.MEAN, meeting]) if meeting != NONE else 0
        return np.array([named, depth, -two[0].length])

    return bool(np.sign(frontness(other) - frontness(pair)) @ [4, 2, 1] >= 0)


def _with_limbs(shape: Shape, hind: Pair | None, front: Pair | None, pairs: list[Pair]) -> tuple[Body, list[Pair]]:
    """The body with its pelvis and limbs, and the pairs that it uses. Limbs that reach the ground are legs."""

    def build(hind_legs: list[Pair], forelegs: list[Pair], arms: list[Pair]) -> tuple[Body, list[Pair]]:
        groups = (hind_legs, LEG, False), (forelegs, LEG, True), (arms, ARM, True)
        limbs = [_limb(shape, limb, kind, is_front) for group, kind, is_front in groups for p in group for limb in p]
        used = hind_legs + forelegs + arms
        return Body(shape.name(find_pelvis(shape, used)) if hind_legs else "", limbs=tuple(limbs)), used

    hind_legs, arms = [hind] if hind else [], [front] if front else []
    stance = Stance(shape, build(hind_legs, [], arms)[0])
    if hind is None:
        return stance.body, arms
    pelvis, least = shape.index(stance.body.pelvis), 0.3 * _merit(shape, hind)
    spare = [pair for pair in pairs if pair not in (hind, front) and pelvis in shape.lineage(_anchor(shape, pair))]
    large = [hind, *arms, *(pair for pair in spare if _merit(shape, pair) > least)]
    if (legs := find_many_legs(shape, large)) and not _is_dressed_person(stance, legs):
        return build(legs[:-1], legs[-1:], [pair for pair in large if pair not in legs])

    def depth(limb: Reading) -> float:
        lowest = (stance.heads[shape.below(limb.bones[0])] @ stance.up).min()
        return float(stance.heads[hind[0].bones[0]] @ stance.up - lowest)

    def stands(pair: Pair) -> bool:
        return stance.is_level and all(depth(limb) > 0.7 * depth(hind[0]) for limb in pair)

    # With no standing rest pose to go by, a figure with named arms and no tail is a person who crawls or bends.
    crawls = stance.pose != shape.REST and bool(front and front[0].kind == ARM) and find_tail(stance) == NONE
    others = arms + [pair for pair in spare if pair[0].kind or (pair in large and stands(pair))]
    legs = [pair for pair in others if stands(pair) and not crawls]
    return build(hind_legs + legs[1:], legs[:1], [pair for pair in others if pair not in legs])


def _is_dressed_person(stance: Stance, legs: list[Pair]) -> bool:
    """Whether supposed legs hang straight down from an upright trunk, as the chains of a long skirt do."""
    rises = [stance.heads[limb.bones[0]] - limb.tip(stance.shape)[stance.pose] for pair in legs for limb in pair]
    return not stance.is_level and bool(angle_between(np.mean(rises, 0), stance.up) < _PLUMB)


def _limb(shape: Shape, reading: Reading, kind: str, front: bool) -> Limb:
    upper, lower, end = reading.bones
    toe = _toe(shape, end) if kind == LEG and end != NONE else NONE
    raised = toe != NONE and bool(_heel_drop(shape, reading.bones, toe)[shape.REST] > _RAISED_HEEL)
    return Limb(kind, "", shape.name(upper), shape.name(lower), shape.name(end), shape.name(toe), front, raised)


def _toe(shape: Shape, ankle: int) -> int:
    """The bone that is named a toe, or else the ankle's child that reaches furthest."""
    if (named := named_toe(shape, ankle)) != NONE:
        return named
    toes = [bone for bone in shape.children[ankle] if shape.distance(bone, ankle) > 0]
    helpers = names.ACCESSORY | names.HELPER
    return max(toes, key=lambda bone: (not names.suggests(shape.name(bone), helpers), shape.reach[bone]), default=NONE)


def _heel_drop(shape: Shape, bones: list[int], toe: int) -> Floats:
    """How far the toe lies beyond the ankle along the leg, as a share of the shin, in each of the shape's poses."""
    hip, knee, ankle = bones
    heads = shape.heads.swapaxes(0, 1)
    return dot(heads[toe] - heads[ankle], unit(heads[toe] - heads[hip])) / shape.distance(knee, ankle)


def _with_heel(stance: Stance, limb: Limb) -> Limb:
    """The limb with `on_toes` judged in the standing pose. A person on tiptoe or with high ankles walks on heels."""
    if not limb.toe:
        return limb
    shape = stance.shape
    hip, knee, ankle, toe = map(shape.index, (limb.upper, limb.lower, limb.end, limb.toe))
    drops = _heel_drop(shape, [hip, knee, ankle], toe)
    if not stance.upright:
        return replace(limb, on_toes=bool(drops[stance.pose] > _RAISED_HEEL or stance.has_many_legs))
    drop = drops[shape.REST] if stance.pose == shape.REST else np.quantile(drops[shape.FRAMES], 0.1)
    is_steep = angle_between(stance.heads[ankle] - stance.heads[toe], stance.up) < _STEEP_FOOT
    return replace(limb, on_toes=bool(drop > _RAISED_HEEL_UPRIGHT and is_steep))


def _with_sides(stance: Stance) -> list[Limb]:
    limbs: list[Limb] = []
    for two in zip(stance.body.limbs[::2], stance.body.limbs[1::2], strict=True):
        right, left = sorted(two, key=lambda limb: float(stance.joints(limb)[0, stance.pose] @ stance.left))
        limbs += [replace(left, side=LEFT), replace(right, side=RIGHT)]
    return limbs


def _lone_limb(shape: Shape) -> Body:
    """A chain is a limb if its names say so, or if it has a bent elbow between straight runs of twist bones."""
    root = max(shape.children[NONE], key=shape.reach.__getitem__, default=NONE)
    reading = read_limb(shape, shape.chain(root)) if root != NONE else None
    if reading is None or reading.doubt > _MOST_DOUBT_ALONE:
        return Body()
    upper, lower, end = reading.bones
    is_arm, is_leg = (
        all(names.suggests(shape.name(bone), words) for bone in (upper, lower)) for words in (names.ARM, names.LEG)
    )
    shoulder, elbow, wrist = shape.heads[shape.REST, reading.bones]
    is_split = min(np.diff(reading.places)) > 1 and end != NONE
    is_bent = is_split and angle_between(elbow - shoulder, wrist - elbow) > np.radians(2)
    if is_bent:  # a gently curved tail is not straight between its bends
        first, middle, _ = reading.places
        is_bent = off_line(shoulder, elbow, shape.heads[shape.REST, reading.chain[first:middle]]).max() < 1e-3
    if not (is_arm or is_leg or is_bent):
        return Body()
    return Body(limbs=(_limb(shape, reading, LEG if is_leg else ARM, not is_leg),))
