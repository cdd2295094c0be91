"""Finds a creature's landmarks from the shape of its skeleton."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, dot, norm, unit
from . import hints
from .body import ARM, LEFT, LEG, RIGHT, Body, Limb
from .limbs import Pair, Reading, find_pairs, off_line, read_limb
from .shape import NONE, Shape, angle_between
from .stance import Stance

# The least length of a limb, as a share of the skeleton's span. One pair alone might be a gripper's fingers.
_SHORTEST_LIMB, _SHORTEST_ONLY_PAIR = 0.05, 0.2
_MOST_DOUBT, _MOST_DOUBT_ALONE = 3.0, 1.3
_RAISED_HEEL = 0.4  # the drop from ankle to toe, as a share of the shin, above which a creature walks on its toes


def find_body(shape: Shape) -> Body:
    """The pelvis, head, tail and limbs of a skeleton, at any size and in any orientation.

    Names count only as hints. A lone arm or leg gives a body of one limb, and anything else an empty one.
    """
    pairs = [pair for pair in find_pairs(shape) if _could_be_limbs(shape, pair[0])]
    pairs = [pair for pair in pairs if _anchor(shape, pair) != NONE] or pairs  # loose pairs are mostly IK controls
    pairs.sort(key=lambda pair: -_merit(shape, pair))
    hind, front = _main_pairs(shape, pairs)
    if hind is None and front is None:
        return _lone_limb(shape)
    body = Body(_pelvis(shape, hind, front), limbs=(*_limbs(shape, hind, False), *_limbs(shape, front, True)))
    body = _with_legs(shape, body, [pair for pair in pairs if pair not in (hind, front)])
    stance = Stance(shape, body)
    body = replace(body, head=shape.name(_head(stance)), tail=shape.name(_tail(stance)))
    return _with_sides(Stance(shape, body))


def _says(shape: Shape, limb: Reading, vocabulary: frozenset[str]) -> bool:
    return any(hints.suggests(shape.name(bone), vocabulary) for bone in limb.bones[:2])


def _could_be_limbs(shape: Shape, limb: Reading) -> bool:
    is_trimming = _says(shape, limb, hints.TRIMMING) and not _says(shape, limb, hints.ARM | hints.LEG)
    return limb.length > _SHORTEST_LIMB * shape.span() and limb.doubt < _MOST_DOUBT and not is_trimming


def _merit(shape: Shape, pair: Pair) -> float:
    """Long pairs of good proportions are the limbs, and others are ears, skirts or wings."""
    return (2 if _says(shape, pair[0], hints.ARM | hints.LEG) else 1) * pair[0].length / (2 + pair[0].doubt)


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
    """The hind and the front limbs, out of pairs in order of merit."""
    if not pairs:
        return None, None
    best = pairs[0]
    rivals = [pair for pair in pairs[1:] if _merit(shape, pair) > 0.15 * _merit(shape, best)]
    rivals = [pair for pair in rivals if _in_line(shape, best, pair)]
    second = max(rivals, key=lambda pair: _merit(shape, pair) * min(_apart(shape, best, pair), 0.4), default=None)
    if second:
        return (best, second) if _is_hind(shape, best, second) else (second, best)
    anchor = _anchor(shape, best)
    alike = [bone for bone in shape.children[anchor] if shape.reach[bone] > 0.6 * shape.reach[best[0].chain[0]]]
    lopsided = shape.reach[best[1].chain[0]] > 1.5 * shape.reach[best[0].chain[0]]
    if best[0].length < _SHORTEST_ONLY_PAIR * shape.span() or len(alike) > 3 or lopsided:
        return None, None
    tops_a_spine = len(list(shape.lineage(anchor))) > 2 and len(shape.children[anchor]) > 2
    are_arms = _says(shape, best[0], hints.ARM) or (tops_a_spine and not _says(shape, best[0], hints.LEG))
    return (None, best) if are_arms else (best, None)


def _is_hind(shape: Shape, pair: Pair, other: Pair) -> bool:
    """Hierarchies start at the hips, and hind limbs are the longer."""
    meeting = shape.meeting(_anchor(shape, pair), _anchor(shape, other))

    def frontness(two: Pair) -> Floats:
        named = _says(shape, two[0], hints.ARM) - _says(shape, two[0], hints.LEG) / 2
        depth = norm(_sockets(shape, two).mean(0) - shape.heads[shape.MEAN, meeting]) if meeting != NONE else 0
        return np.array([named, depth, -two[0].length])

    return bool(np.sign(frontness(other) - frontness(pair)) @ [4, 2, 1] >= 0)


def _pelvis(shape: Shape, hind: Pair | None, front: Pair | None) -> str:
    """Of the bones that carry every limb and are free to shift, the lowest that is about nearest to the hips."""
    if hind is None:
        return ""
    hips = _sockets(shape, hind).mean(0)
    carriers = list(shape.lineage(shape.meeting(_anchor(shape, hind), _anchor(shape, front or hind))))
    free = [bone for bone in carriers if not shape.skeleton.bones[bone].connected]
    if not free:
        return ""
    distances = norm(shape.heads[shape.MEAN, free] - hips)
    return shape.name(free[int(np.argmax(distances < distances.min() + 0.02 * hind[0].length))])


def _limbs(shape: Shape, pair: Pair | None, front: bool) -> list[Limb]:
    return [_limb(shape, reading, ARM if front else LEG, front) for reading in pair or ()]


def _limb(shape: Shape, reading: Reading, kind: str, front: bool) -> Limb:
    upper, lower, end = reading.bones
    limb = Limb(kind, "", shape.name(upper), shape.name(lower), shape.name(end), front=front)
    return _as_leg(shape, limb) if kind == LEG else limb


def _as_leg(shape: Shape, limb: Limb) -> Limb:
    """The limb with its toe, and with whether it stands on that."""
    hip, knee, ankle = (shape.index(name) for name in (limb.upper, limb.lower, limb.end))
    toes = [bone for bone in shape.children[ankle] if shape.distance(bone, ankle) > 0] if limb.end else []
    if not toes:
        return replace(limb, kind=LEG)
    toe = max(toes, key=lambda bone: (not hints.suggests(shape.name(bone), hints.TRIMMING), shape.reach[bone]))
    heads = shape.heads[shape.MEAN]
    drop = dot(heads[toe] - heads[ankle], unit(heads[toe] - heads[hip]))
    return replace(limb, kind=LEG, toe=shape.name(toe), on_toes=bool(drop > _RAISED_HEEL * shape.distance(knee, ankle)))


def _with_legs(shape: Shape, body: Body, spare: list[Pair]) -> Body:
    """On a level trunk, every limb that reaches down as far as the hind legs do is a leg."""
    stance = Stance(shape, body)
    if stance.upright:
        return body

    def depth(limb: Limb) -> float:
        hip = shape.index(body.limbs[0].upper)
        lowest = (stance.heads[shape.below(shape.index(limb.upper))] @ stance.up).min()
        return float(stance.heads[hip] @ stance.up - lowest)

    def stands(limb: Limb) -> bool:
        return depth(limb) > 0.7 * depth(body.limbs[0])

    limbs = list(body.limbs)
    if all(map(stands, limbs)):
        limbs = [_as_leg(shape, limb) for limb in limbs]
        limbs += [limb for pair in spare if all(map(stands, two := _limbs(shape, pair, False))) for limb in two]
    return replace(body, limbs=tuple(limbs))


def _with_sides(stance: Stance) -> Body:
    limbs: list[Limb] = []
    for two in zip(stance.body.limbs[::2], stance.body.limbs[1::2], strict=True):
        right, left = sorted(two, key=lambda limb: float(stance.joints(limb)[0, stance.pose] @ stance.left))
        limbs += [replace(left, side=LEFT), replace(right, side=RIGHT)]
    return replace(stance.body, limbs=tuple(limbs))


def _branches(stance: Stance) -> list[int]:
    """The bones that hang from the trunk and lead to no limb."""
    shape = stance.shape
    limbs = {bone for limb in stance.body.limbs for bone in shape.lineage(shape.index(limb.upper))}
    trunk = [bone for bone in (shape.index(stance.body.pelvis), *stance.spine) if bone != NONE]
    return [child for bone in trunk for child in shape.children.get(bone, ()) if child not in limbs]


def _is_central(stance: Stance, bone: int) -> bool:
    sockets = np.array([stance.joints(limb)[0, stance.pose] for limb in stance.body.limbs[-2:]])
    return bool(abs(dot(stance.heads[bone] - sockets.mean(0), stance.left)) < 0.3 * norm(sockets[0] - sockets[1]))


def _head(stance: Stance) -> int:
    """Above the shoulders, the bone that is called a head, bears a face or comes last."""
    shape = stance.shape
    line = _neck_and_head(stance)
    named = [bone for bone in line if hints.suggests(shape.name(bone), hints.HEAD)]
    if named or not line:
        return named[0] if named else NONE
    faces = [bone for bone in line if _bears_a_face(stance, bone)]
    toe = shape.index(stance.body.limbs[0].toe)
    marks_ends = stance.upright and toe != NONE and len(shape.below(toe)) == 1  # as some exporters do, with a bone
    last = line.index(faces[0]) if faces else len(line) - 1 - (marks_ends and len(line) > 1)
    plain = [bone for bone in line[: last + 1] if not hints.suggests(shape.name(bone), hints.TRIMMING)] or line
    return next(bone for bone in line if shape.distance(bone, plain[-1]) == 0)


def _bears_a_face(stance: Stance, bone: int) -> bool:
    """Whether a bone has many children, or two side by side as eyes are."""
    children = stance.heads[stance.shape.children[bone]]
    if len(children) == 2:
        return bool(abs(dot(unit(children[0] - children[1]), stance.left)) > 0.8)
    return len(children) > 2


def _neck_and_head(stance: Stance) -> list[int]:
    """The central branch that leads furthest beyond the shoulders, followed to where it has the most bones."""
    shape, ahead = stance.shape, unit(stance.trunk + stance.up)
    shoulder = stance.joints(stance.body.limbs[-1])[0, stance.pose]

    def lead(bone: int) -> float:
        ends = [shape.tails(bone)[stance.pose]] if not shape.children[bone] else stance.heads[shape.below(bone)]
        return float(((ends - shoulder) @ ahead).max())

    def weight(bone: int) -> tuple[bool, int, float]:
        return hints.suggests(shape.name(bone), hints.HEAD | hints.NECK), len(shape.below(bone)), lead(bone)

    starts = [bone for bone in _branches(stance) if _is_central(stance, bone) and lead(bone) > 0]
    line = [max(starts, key=lambda bone: (weight(bone)[0], lead(bone)))] if starts else []
    while line and (onward := [bone for bone in shape.children[line[-1]] if _is_central(stance, bone)]):
        line.append(max(onward, key=weight))
    return line


def _tail(stance: Stance) -> int:
    """The longest central branch that leads backwards from the hips."""
    shape, limb = stance.shape, stance.body.limbs[0]
    hip = stance.joints(limb)[0, stance.pose]

    def trails(bone: int) -> bool:
        chain = shape.chain(bone)
        tip = stance.heads[chain[-1]] - hip
        behind = bool(dot(tip, stance.forward) < 0 and dot(tip, stance.trunk) < 0.5 * norm(tip) and len(chain) > 1)
        return hints.suggests(shape.name(bone), hints.TAIL) or (behind and _is_central(stance, chain[-1]))

    return max(filter(trails, [] if limb.front else _branches(stance)), key=shape.reach.__getitem__, default=NONE)


def _lone_limb(shape: Shape) -> Body:
    """A chain is a limb if its names say so, or if it has a bent elbow between straight runs of twist bones."""
    root = max(shape.children[NONE], key=shape.reach.__getitem__, default=NONE)
    reading = read_limb(shape, shape.chain(root)) if root != NONE else None
    if reading is None or reading.doubt > _MOST_DOUBT_ALONE:
        return Body()
    upper, lower, end = reading.bones
    is_arm, is_leg = (
        all(hints.suggests(shape.name(bone), words) for bone in (upper, lower)) for words in (hints.ARM, hints.LEG)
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
