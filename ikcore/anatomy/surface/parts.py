"""Divides a body into the parts that get capsules, and says to which of them each bone's skin belongs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...arrays import Floats, Ints, norm, unit
from ...figure.capsules import nearest_spheres
from ..body import LEG, Limb
from ..bone_map import BoneMap, LimbMap
from ..shape import NONE
from ..stance import Stance

AXIAL = ("trunk", "neck", "tail")
_MOST_LINKS = {"trunk": 5, "neck": 2, "tail": 4}  # a chain of more bones has several in each part
# As shares of the body's height:
_ON_MIDLINE = 0.01
_APPENDAGE = 0.12  # a bone with no role that starts this far from its part moves a cape, a wing or a prop
_HEAD_LENGTH, _HAND_LENGTH, _TOE_LENGTH = 0.11, 0.1, 0.035


@dataclass(frozen=True, eq=False)
class Part:
    """A piece of the body that is taken as rigid.

    Attributes:
        kind: One of `AXIAL`, "head", "girdle", "upper", "lower", "hand", "fingers", "thumb", "foot" or "toe".
        bone: The bone that carries it.
        members: The bones whose skin it has. Twist bones count with their segment, and the four fingers' bones
            form rows across the hand, which follow the middle finger.
        line: (2, 3), its axis from joint to joint in the standing pose.
        limb: The limb that it belongs to.
    """

    kind: str
    bone: int
    members: tuple[int, ...]
    line: Floats
    limb: Limb | None = None


def find_parts(stance: Stance, bones: BoneMap, deforming: Collection[str]) -> list[Part]:
    """The parts of a body. On a control rig they are carried by the `deforming` bones that lie where they do."""
    parts = [*_axial_parts(stance, bones), *(part for limb in bones.limbs for part in _limb_parts(stance, limb))]
    shape = stance.shape
    if len(shape.parents) == len(shape.skeleton) or not deforming or not parts:
        return parts
    return _on_deforming(stance, parts, np.array([shape.index(name) for name in deforming]))


def part_of_bones(stance: Stance, parts: list[Part]) -> Ints:
    """For each bone (B,), the index of the part that has its skin, or `NONE`."""
    skeleton = stance.shape.skeleton
    named = {bone: index for index, part in enumerate(parts) for bone in part.members}
    gaps, owners = _gaps(stance.heads, parts), np.full(len(skeleton), NONE)
    for bone in range(len(skeleton)):
        owner = next((named[each] for each in skeleton.lineage(bone) if each in named), int(gaps[bone].argmin()))
        if bone in named or parts[owner].kind == "head" or gaps[bone, owner] < _APPENDAGE * stance.height:
            owners[bone] = owner
    return owners


def _axial_parts(stance: Stance, bones: BoneMap) -> Iterator[Part]:
    shape, heads = stance.shape, stance.heads
    trunk = [shape.index(name) for name in (bones.pelvis, *bones.spine) if name]
    neck, tail = ([shape.index(name) for name in chain] for chain in (bones.neck, bones.tail))
    head = shape.index(bones.head)
    above = [*neck, *([head] if bones.head else [])]
    for kind, chain, after in (("trunk", trunk, above[:1]), ("neck", neck, above[len(neck) :]), ("tail", tail, [])):
        if chain:
            joints = [*heads[chain], heads[after[0]] if after else _tip(stance, chain)]
            cuts = np.unique(np.linspace(0, len(chain), _MOST_LINKS[kind] + 1).round().astype(int))
            for start, stop in pairwise(cuts):
                members = tuple(chain[start:stop])
                yield Part(kind, members[(len(members) - 1) // 2], members, np.array([joints[start], joints[stop]]))
    if bones.head:
        reach = _HEAD_LENGTH * stance.height * (stance.up if stance.upright else 2 * stance.forward)
        yield Part("head", head, (head,), np.array([heads[head], heads[head] + reach]))


def _limb_parts(stance: Stance, bones: LimbMap) -> Iterator[Part]:
    shape, limb, heads = stance.shape, bones.limb, stance.heads
    top, middle, wrist = stance.joints(limb)[:, stance.pose]

    def part(kind: str, names: Collection[str], start: Floats, stop: Floats) -> Part:
        members = tuple(map(shape.index, names))
        return Part(kind, members[0], members, np.array([start, stop]), limb)

    if bones.clavicle:
        yield part("girdle", bones.girdle, heads[shape.index(bones.clavicle)], top)
    yield part("upper", (limb.upper, *bones.upper_twist), top, middle)
    yield part("lower", (limb.lower, *bones.lower_twist), middle, wrist)
    if limb.end and limb.kind == LEG:
        toe = _TOE_LENGTH * stance.height * stance.forward
        ball = heads[shape.index(limb.toe)] if limb.toe else wrist + 2 * toe
        yield part("foot", [limb.end], wrist, ball)
        if limb.toe:
            yield part("toe", [limb.toe], ball, ball + toe)
    elif limb.end:
        order = ("middle", "index", "ring", "little")
        fingers = sorted((bones.fingers[name] for name in order if name in bones.fingers), key=len, reverse=True)
        reach = wrist + _HAND_LENGTH * stance.height * unit(wrist - middle)
        yield part("hand", [limb.end], wrist, heads[shape.index(fingers[0][0])] if fingers else reach)
        for kind, chains in (("fingers", fingers), ("thumb", [bones.fingers.get("thumb", ())])):
            leader = [shape.index(name) for name in chains[0]] if chains else []
            joints = [*heads[leader], _tip(stance, [shape.index(limb.end), *leader])]
            cuts = sorted({0, len(leader), *((1, 2) if kind == "fingers" else (1,))})
            for start, stop in pairwise(cut for cut in cuts if cut <= len(leader)):
                yield part(kind, [name for chain in chains for name in chain[start:stop]], joints[start], joints[stop])


def _tip(stance: Stance, chain: list[int]) -> Floats:
    """Where a chain ends: its last link is taken to be like the one before, since importers guess the tails."""
    if len(chain) < 2:
        return stance.shape.tails(chain[0])[stance.pose]
    before, last = stance.heads[chain[-2:]]
    return last + 0.8 * (last - before)


def _on_deforming(stance: Stance, parts: list[Part], deforming: Ints) -> list[Part]:
    """Moves the parts from the controls to the deforming bones, each of which joins the part that is nearest.

    The controls of a spine do not lie where its bones do, so there the bones on the midline make the parts.
    """
    lines = np.array([(stance.heads[bone], stance.shape.tails(bone)[stance.pose]) for bone in deforming])
    inner = 0.7 * lines[:, 0] + 0.3 * lines[:, 1]
    kinds = np.array([part.kind for part in parts])[_gaps(inner, parts).argmin(1)]
    is_central = (np.abs((lines - parts[0].line[0]) @ stance.left) < _ON_MIDLINE * stance.height).all(1)
    axial = [part for part in parts if part.kind in AXIAL]
    spine = np.flatnonzero(is_central & np.isin(kinds, AXIAL))
    if axial and len(spine):
        spine = spine[_gaps(inner[spine], axial).min(1) < _APPENDAGE / 3 * stance.height]
    parts = [Part(kinds[row], deforming[row], (), lines[row]) for row in spine] + [
        part for part in parts if part.kind not in AXIAL
    ]
    controls = [(index, bone) for index, part in enumerate(parts) if part.kind == "fingers" for bone in part.members]
    gaps = _gaps(inner, parts)
    for index, bone in controls:  # a row of fingers is wider than its line
        gaps[norm(lines[:, 0] - stance.heads[bone]) < 1e-3 * stance.height, index] = 0
    moved = []
    for index, part in enumerate(parts):
        rows = np.flatnonzero((gaps.argmin(1) == index) & (gaps[:, index] < _APPENDAGE * stance.height))
        if len(rows):
            carrier = rows[(2 * norm(lines[rows, 0] - part.line[0]) + norm(lines[rows, 1] - part.line[1])).argmin()]
            moved.append(replace(part, bone=int(deforming[carrier]), members=tuple(deforming[rows].tolist())))
    return moved


def _gaps(points: Floats, parts: list[Part]) -> Floats:
    """The distances (N, P) from points to the parts' axes."""
    return nearest_spheres(points, np.array([part.line for part in parts]), np.zeros((len(parts), 2)))[0]
