"""Every bone of a body by its role, for retargeting, posing and physics."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

from ..arrays import Floats, norm
from ..figure.pose import Pose
from . import names
from .body import LEFT, LEG, RIGHT, Limb
from .fingers import find_fingers
from .roles import find_roles
from .shape import NONE
from .stance import Stance

Chain = tuple[str, ...]

_MOST_FACE_BONES = 8  # among which unnamed eyes are sought


@dataclass(frozen=True)
class LimbMap:
    """The bones of one limb. Each chain runs from the trunk outwards, and may be empty.

    Attributes:
        limb: Its kind and side, and its upper, lower, end and toe bones.
        girdle: The bones between the trunk and the upper bone: a clavicle, a scapula or a hip bone.
        upper_twist, lower_twist: The twist bones of each segment, in the chain or beside it.
        toes: The toe bone and its descendants.
        fingers: Up to three bones for each of "thumb", "index", "middle", "ring" and "little" that the hand has.
        metacarpals: The bone in the palm that carries a finger, for those that have one.
    """

    limb: Limb
    girdle: Chain
    upper_twist: Chain
    lower_twist: Chain
    toes: Chain
    fingers: Mapping[str, Chain]
    metacarpals: Mapping[str, str]

    @property
    def clavicle(self) -> str:
        """The first girdle bone of a front limb, or ""."""
        return self.girdle[0] if self.girdle and self.limb.front else ""


@dataclass(frozen=True, eq=False)
class BoneMap:
    """The bones of a body. A bone that it lacks has an empty name, and each chain runs from the pelvis outwards.

    Attributes:
        pelvis, head: As in the `Body`.
        spine: From above the pelvis to the chest. Bones that lead only to the legs are not part of it.
        neck: The bones between the chest and the head.
        tail: The whole tail.
        eyes: The left and the right eye.
        limbs: In the order of `Body.limbs`.
        standing: One frame in which the body stands: the rest pose, or if that does not stand, a pose from the clip.
        up, forward, left: Unit directions (3,) of the body in that pose, in the skeleton's space.
    """

    pelvis: str
    spine: Chain
    neck: Chain
    head: str
    tail: Chain
    eyes: tuple[str, str]
    limbs: tuple[LimbMap, ...]
    standing: Pose
    up: Floats
    forward: Floats
    left: Floats

    @property
    def chest(self) -> str:
        """The last bone of the spine, or the pelvis if there is no spine."""
        return self.spine[-1] if self.spine else self.pelvis

    def limb(self, side: str, front: bool) -> LimbMap | None:
        """The first arm or foreleg (`front`), or hind leg, on the side "LEFT" or "RIGHT"."""
        return next((each for each in self.limbs if (each.limb.side, each.limb.front) == (side, front)), None)


def map_bones(stance: Stance) -> BoneMap:
    """The bone map of a body. It follows from the `Body`, so a user's corrections to that carry over."""
    shape, body, roles = stance.shape, stance.body, find_roles(stance)

    def chain(limb: Limb, part: str) -> Chain:
        bones = [name for name, role in roles.items() if (role.limb, role.part) == (limb, part)]
        start = shape.index(limb.upper)
        if part.endswith("twist"):
            bones.sort(key=lambda name: shape.distance(shape.index(name), start))
        return tuple(bones)

    limbs = []
    for limb in body.limbs:
        digits = {} if limb.kind == LEG else find_fingers(stance, limb)
        fingers = {name: tuple(map(shape.name, digit.phalanges)) for name, digit in digits.items()}
        palm = {name: shape.name(digit.palm[-1]) for name, digit in digits.items() if digit.palm and name != "thumb"}
        girdle, upper, lower, toes = (chain(limb, part) for part in ("girdle", "upper twist", "lower twist", "toe"))
        limbs.append(LimbMap(limb, girdle, upper, lower, toes, fingers, palm))
    spine, neck = (tuple(map(shape.name, bones)) for bones in _spine_and_neck(stance))
    tail = tuple(map(shape.name, shape.chain(shape.index(body.tail)))) if body.tail else ()
    axes = stance.up, stance.forward, stance.left
    return BoneMap(body.pelvis, spine, neck, body.head, tail, _eyes(stance), tuple(limbs), stance.standing(), *axes)


def _spine_and_neck(stance: Stance) -> tuple[list[int], list[int]]:
    """Splits the chain from the pelvis to the head at the bone that carries the front limbs."""
    shape, body = stance.shape, stance.body
    pelvis, head = shape.index(body.pelvis), shape.index(body.head)
    chest = next((stance.anchor(limb) for limb in reversed(body.limbs) if limb.front), NONE)
    spine = [bone for bone in stance.spine if bone in shape.lineage(chest)]
    neck = [bone for bone in shape.between(pelvis, head) if bone not in stance.spine]
    if chest == NONE:  # with no arms, only names tell where the neck starts
        first = next((n for n, bone in enumerate(neck) if names.suggests(shape.name(bone), names.NECK)), -1)
        spine, neck = neck[:first], neck[first:]
    elif len(spine) > 1 and (names.suggests(shape.name(chest), names.NECK) or (not neck and _is_neck(stance, chest))):
        neck.insert(0, spine.pop())  # Biped's clavicles hang from its neck
    return spine, neck


def _is_neck(stance: Stance, bone: int) -> bool:
    """Whether a person's bone starts above the shoulder joints."""
    shoulder = stance.joints(stance.body.limbs[-1])[0, stance.pose]
    return bool(stance.upright and stance.body.head and (stance.heads[bone] - shoulder) @ stance.up > 0)


def _eyes(stance: Stance) -> tuple[str, str]:
    """The bones below the head that are named eyes, or else its only symmetric pair that lies ahead and above."""
    shape, head = stance.shape, stance.shape.index(stance.body.head)
    if head == NONE:
        return "", ""
    offsets = {shape.name(bone): stance.heads[bone] - stance.heads[head] for bone in shape.below(head)}
    named = [name for name in offsets if names.suggests(name, names.EYE)]
    named = [name for name in named if not names.suggests(name, names.AROUND_EYE | names.HELPER)]
    sides = [[name for name in named if names.side(name) == side] for side in (LEFT, RIGHT)]
    pairs = [[min(side, key=lambda name: len(names.words(name))) for side in sides]] if all(sides) else []
    if not pairs:
        ahead = [
            name
            for name, offset in offsets.items()
            if offset @ stance.forward > abs(offset @ stance.left) > 0.1 * norm(offset)
            and offset @ stance.up > 0
            and not names.suggests(name, names.ACCESSORY - names.EYE | names.AROUND_EYE)
        ]
        ahead = [name for name in ahead if shape.name(shape.parents[shape.index(name)]) not in ahead]
        pairs = [
            [one, other]
            for one, other in combinations(ahead if len(ahead) <= _MOST_FACE_BONES else [], 2)
            if norm(stance.mirrored(offsets[one]) - offsets[other]) < 0.4 * norm(offsets[one])
            and (offsets[one] @ stance.left) * (offsets[other] @ stance.left) < 0
        ]
    if len(pairs) != 1:
        return "", ""
    right, left = sorted(pairs[0], key=lambda name: float(offsets[name] @ stance.left))
    return left, right
