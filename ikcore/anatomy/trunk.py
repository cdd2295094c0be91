"""Finds the pelvis, head and tail of a skeleton whose limbs are known."""

import numpy as np

from ..arrays import dot, norm, unit
from . import names
from .limbs import Pair
from .shape import NONE, Shape
from .stance import Stance

NEAR_HIPS = 0.5
"""How far the pelvis may be from the hip joints, as a share of the leg's length."""


def find_pelvis(shape: Shape, pairs: list[Pair]) -> int:
    """The common ancestor of all limbs that is nearest to the hips of the first pair, or `NONE`.

    Among those that are near, an unconnected bone is preferred because it can translate, and then one named a pelvis.
    """
    carriers = list(shape.lineage(pairs[0][0].bones[0]))
    for limb in (limb for pair in pairs for limb in pair):
        carriers = carriers[carriers.index(top) :] if (top := shape.meeting(carriers[0], limb.bones[0])) != NONE else []
        if not carriers:
            return NONE
    heads, leg = shape.heads[shape.MEAN], pairs[0][0].length
    distance = {bone: norm(heads[bone] - heads[[limb.bones[0] for limb in pairs[0]]].mean(0)) for bone in carriers}
    near = [bone for bone in carriers if distance[bone] < min(distance.values()) + NEAR_HIPS * leg]
    near = [bone for bone in near if not shape.skeleton.bones[bone].connected] or near
    near = [bone for bone in near if names.suggests(shape.name(bone), names.PELVIS)] or near
    return next(bone for bone in near if distance[bone] < min(map(distance.__getitem__, near)) + 0.02 * leg)


def find_head(stance: Stance) -> int:
    """The bone beyond the shoulders that is named a head, or else that bears the face or ends the neck."""
    shape = stance.shape
    beyond = [bone for branch in _branches(stance) for bone in (branch, *shape.below(branch))]
    named = [bone for bone in beyond if _is_named_head(shape.name(bone))]
    if named:
        return min(named, key=lambda bone: len(names.words(shape.name(bone))))
    if not (line := _neck_and_head(stance)):
        return NONE
    faces = [bone for bone in line if _bears_a_face(stance, bone)]
    last = line.index(faces[0]) if faces else len(line) - 1 - (len(line) > 1 and _has_end_markers(stance))
    plain = [bone for bone in line[: last + 1] if not names.suggests(shape.name(bone), names.ACCESSORY)] or line
    return next(bone for bone in line if shape.distance(bone, plain[-1]) <= 0.005 * shape.span())


def find_tail(stance: Stance) -> int:
    """The first bone of the branch that is named a tail, or else of the longest central one that leads backwards."""
    shape, limb = stance.shape, stance.body.limbs[0]
    hip = stance.joints(limb)[0, stance.pose]

    def is_named(bone: int) -> bool:
        return names.suggests(shape.name(bone), names.TAIL)

    def trails(bone: int) -> bool:
        chain = shape.chain(bone)
        tip = stance.heads[chain[-1]] - hip
        behind = bool(dot(tip, stance.forward) < 0 and dot(tip, stance.trunk) < 0.5 * norm(tip) and len(chain) > 1)
        return behind and _is_central(stance, chain[-1]) and not names.suggests(shape.name(bone), names.ACCESSORY)

    tails = [bone for bone in _branches(stance) if not limb.front and (is_named(bone) or trails(bone))]
    return max(tails, key=lambda bone: (is_named(bone), shape.reach[bone]), default=NONE)


def _is_named_head(name: str) -> bool:
    return names.part(name) == "head" and not names.side(name) and not names.suggests(name, names.ACCESSORY)


def _branches(stance: Stance) -> list[int]:
    """The children of the pelvis and the spine that lead to no limb."""
    shape = stance.shape
    limbs = {bone for limb in stance.body.limbs for bone in shape.lineage(shape.index(limb.upper))}
    trunk = [bone for bone in (shape.index(stance.body.pelvis), *stance.spine) if bone != NONE]
    return [child for bone in trunk for child in shape.children.get(bone, ()) if child not in limbs]


def _is_central(stance: Stance, bone: int) -> bool:
    """Whether a bone lies near the sagittal plane."""
    sockets = np.array([stance.joints(limb)[0, stance.pose] for limb in stance.body.limbs[-2:]])
    return bool(abs(dot(stance.heads[bone] - sockets.mean(0), stance.left)) < 0.3 * norm(sockets[0] - sockets[1]))


def _has_end_markers(stance: Stance) -> bool:
    """Whether a person's chains end in a leaf bone that only marks the tip, as some exporters write."""
    toe = stance.shape.index(stance.body.limbs[0].toe)
    return stance.upright and toe != NONE and stance.shape.count[toe] == 1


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
        ends = stance.heads[[bone, *shape.below(bone)]]
        if len(shape.children[shape.parents[bone]]) < 4 and not shape.children[bone]:  # else its tail is a guess
            ends = np.array([*ends, shape.tails(bone)[stance.pose]])
        return float(((ends - shoulder) @ ahead).max())

    def weight(bone: int) -> tuple[bool, int, float]:
        offset = shape.distance(bone, shape.parents[bone])
        return names.suggests(shape.name(bone), names.HEAD | names.NECK), shape.count[bone], offset

    starts = [bone for bone in _branches(stance) if _is_central(stance, bone) and lead(bone) > 0]
    line = [max(starts, key=lambda bone: (weight(bone)[0], bool(shape.children[bone]), lead(bone)))] if starts else []
    while line and (onward := [bone for bone in shape.children[line[-1]] if _is_central(stance, bone)]):
        line.append(max(onward, key=weight))
    return line
