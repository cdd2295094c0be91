"""Pairs the bones of two bodies by their roles."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..anatomy.body import LEFT, LEG, RIGHT, Limb
from ..anatomy.bone_map import LimbMap
from ..anatomy.names import FINGERS
from ..arrays import Floats, norm
from ..errors import SkeletonError
from ..figure.bone import Bone
from ..figure.joints import LOCKED
from ..figure.skeleton import Skeleton
from .character import Character

_SAME_REST = 1e-4  # of the figure's size, and in an element of a rotation matrix


class Leader(NamedTuple):
    """The source bone whose rotation a target bone takes, blended by `share` towards that of `other`."""

    bone: str
    other: str = ""
    share: float = 0.0


class Pairing:
    """Which part of the source each part of the target follows.

    Args:
        source, target: The two characters.
        corrections: By target bone, a source bone in place of the one that was found, or "" to leave it alone.

    Attributes:
        is_copy: Whether both have the same bones and rest pose, apart from their size.
        limbs: The pairs of a source limb and a target limb.
        leaders: By target bone. Twist bones have none, since they take a share of their limb's twist.
        left_alone: The target bones that `corrections` leave alone.
        warnings: Sentences on the parts that have no counterpart.

    Raises:
        SkeletonError: The bodies can't be paired, or a correction names a bone that is not there.
    """

    def __init__(self, source: Character, target: Character, corrections: Mapping[str, str] | None = None) -> None:
        self._source, self._target = source, target
        self.is_copy = same_skeleton(source.skeleton, target.skeleton) and source.is_mirrored == target.is_mirrored
        self.warnings: list[str] = []
        if not self.is_copy:
            self._require_same_kind()
        self.limbs = list(self._paired_limbs())
        if self.is_copy:
            self.leaders = {bone.name: Leader(bone.name) for bone in target.skeleton.bones}
        else:
            self.leaders = self._trunk()
            for theirs, ours in self.limbs:
                self.leaders |= self._limb(theirs, ours)
            self._add_namesakes()
        self.leaders = {
            bone.name: self.leaders[bone.name]
            for bone in target.skeleton.bones
            if is_posable(bone) and bone.name in self.leaders
        }
        self.left_alone = {bone for bone, leader in (corrections or {}).items() if not leader}
        for bone, leader in (corrections or {}).items():
            target.skeleton.index(bone)
            if not leader:
                self.leaders.pop(bone, None)
            elif leader != self.leaders.get(bone, Leader("")).bone:
                self.leaders[bone] = Leader(source.skeleton.names[source.skeleton.index(leader)])

    @property
    def pairs(self) -> dict[str, str]:
        """The source bone of each target bone, in the target's order."""
        return {name: self.leaders[name].bone for name in self._target.skeleton.names if name in self.leaders}

    def _require_same_kind(self) -> None:
        for role, character in (("source", self._source), ("target", self._target)):
            body = character.stance.body
            if missing := ["pelvis"] * (not body.pelvis) + ["legs"] * (not body.legs):
                raise SkeletonError(
                    f"The {role} has no {' and no '.join(missing)} that Tether can find, so the two can't be paired. "
                    "Name these bones in its body, or choose another skeleton."
                )
        theirs, ours = (each.stance.body.kind == "QUADRUPED" for each in (self._source, self._target))
        if theirs != ours:
            animal, other = ("source", "target") if theirs else ("target", "source")
            raise SkeletonError(
                f"The {animal} stands on four legs or more, and the {other} has no forelegs to pair with them. "
                "Choose two bodies of one kind, or correct their limbs."
            )

    def _paired_limbs(self) -> Iterator[tuple[LimbMap, LimbMap]]:
        """Limbs pair by kind, side and place. A character in a mirror has its left limbs on the right."""
        swap = {LEFT: RIGHT, RIGHT: LEFT} if self._source.is_mirrored != self._target.is_mirrored else {}
        free = list(self._source.bones.limbs)
        for ours in self._target.bones.limbs:
            place = ours.limb.kind, ours.limb.front, swap.get(ours.limb.side, ours.limb.side)
            if theirs := next((e for e in free if (e.limb.kind, e.limb.front, e.limb.side) == place), None):
                free.remove(theirs)
                yield theirs, ours
            else:
                self._lacks("source", ours.limb)
        for theirs in free:
            self._lacks("target", theirs.limb)

    def _lacks(self, role: str, limb: Limb) -> None:
        noun = "arm" if limb.kind != LEG else "foreleg" if limb.front else "leg"
        fault = f'The {role} has no {f"{limb.side.lower()} {noun}".strip()} to pair with "{limb.upper}"'
        if limb.kind == LEG:
            raise SkeletonError(f"{fault}. Add that limb to its body, or choose another skeleton.")
        self.warnings.append(f"{fault}, so that limb is left out.")

    def _trunk(self) -> dict[str, Leader]:
        source, target = self._source, self._target
        theirs, ours = source.bones, target.bones
        # The legs may hang from a bone beside or above the pelvis. That bone turns the hips.
        spines = [[name for name in each.bones.spine if name != each.hip_bone] for each in (source, target)]
        leaders = self._chain([source.hip_bone, *spines[0]], [ours.pelvis, *spines[1]], anchored=False)
        if theirs.head and ours.head:
            first, second = ([each.chest, *each.neck, each.head] for each in (theirs, ours))
            leaders = self._chain(first, second, anchored=True) | leaders
        if theirs.tail and ours.tail:
            leaders |= self._chain(theirs.tail, ours.tail, anchored=False)
        eyes = theirs.eyes[:: 1 if source.is_mirrored == target.is_mirrored else -1]
        return leaders | {bone: Leader(eye) for bone, eye in zip(ours.eyes, eyes, strict=True) if bone and eye}

    def _chain(self, theirs: Sequence[str], ours: Sequence[str], anchored: bool) -> dict[str, Leader]:
        """Resamples a chain by arc length, end to end. Chains of one count pair bone by bone."""
        places = np.arange(len(ours), dtype=float)
        if len(theirs) != len(ours):
            along = _stations(self._target, ours, anchored), _stations(self._source, theirs, anchored)
            places = np.interp(*along, np.arange(len(theirs)))
        leaders = {}
        for bone, place in zip(ours, places.tolist(), strict=True):
            nearest = round(place)
            other = nearest + int(np.sign(place - nearest))
            leaders[bone] = Leader(theirs[nearest], theirs[other], abs(place - nearest))
        return leaders

    def _limb(self, theirs: LimbMap, ours: LimbMap) -> dict[str, Leader]:
        shape = self._source.stance.shape
        # Where twist bones split the upper segment, only the last has all of its twist.
        upper = shape.name(shape.parents[shape.index(theirs.limb.lower)])
        pairs = [(ours.clavicle, theirs.clavicle), (ours.limb.upper, upper), (ours.limb.lower, theirs.limb.lower)]
        if ours.limb.on_toes == theirs.limb.on_toes:
            pairs += [(ours.limb.end, theirs.limb.end), (ours.limb.toe, theirs.limb.toe)]
        else:
            pairs += [(ours.limb.sole, theirs.limb.sole)] * bool(ours.limb.end and theirs.limb.end)
        # A finger of one bone is a capture's marker of the hand's direction.
        curling = {name: chain for name, chain in theirs.fingers.items() if len(chain) > 1}
        for name, chain in ours.fingers.items():
            alike = [each for each in curling if (each == "thumb") == (name == "thumb")]
            if alike:
                nearest = min(alike, key=lambda each: abs(FINGERS.index(each) - FINGERS.index(name)))
                pairs += zip(chain, curling[nearest], strict=False)
        return {bone: Leader(leader) for bone, leader in pairs if bone and leader}

    def _add_namesakes(self) -> None:
        """Pairs bones with no role, such as ears and props, that have one name and hang from paired bones."""
        theirs, shape, roles = self._source.stance.shape, self._target.stance.shape, self._target.roles
        their_parents = theirs.outline.parents
        for bone in shape.below(-1):
            name, leader = shape.name(bone), self.leaders.get(shape.name(shape.parents[bone]))
            if leader and name not in roles and their_parents.get(name) == leader.bone:
                self.leaders.setdefault(name, Leader(name))


def is_posable(bone: Bone) -> bool:
    """Whether a bone may be turned: it is not locked, and is no mechanism bone of a control rig."""
    return bone.counted and bone.joint.turn != LOCKED


def same_skeleton(first: Skeleton, second: Skeleton) -> bool:
    """Whether two skeletons have the same bones in the same rest pose, apart from their size and their order."""
    if set(first.names) != set(second.names):
        return False
    rests = first.rest, second.rest[[second.index(name) for name in first.names]]
    scaled = [rest[:, :3] / [1, 1, 1, each.size] for rest, each in zip(rests, (first, second), strict=True)]
    return bool(np.abs(scaled[0] - scaled[1]).max() < _SAME_REST)


def _stations(character: Character, chain: Sequence[str], anchored: bool) -> Floats:
    """Where the middle of each bone lies along a chain, from 0 to 1. If `anchored`, the chain starts at bone 1."""
    heads = character.stance.heads[[character.skeleton.index(name) for name in chain]]
    lengths = np.append(norm(np.diff(heads, axis=0)), 0.0) + 1e-9 * character.skeleton.size
    if anchored:
        lengths[0] *= 1e-9
    elif len(chain) > 1:
        lengths[-1] = lengths[:-1].mean()
    middles = np.cumsum(lengths) - lengths / 2
    stations: Floats = (middles - middles[0]) / (np.ptp(middles) or 1.0)
    return stations
