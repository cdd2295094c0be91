"""Reads the side and the body part from a bone's name.

One vocabulary covers Mixamo and HumanIK, Unreal, Character Creator, Biped, VRM, SMPL, Daz and Rigify. Prefixes, numbers
and unknown words are ignored, so each scheme's variants are read too.
"""

import re
from functools import lru_cache

from .body import LEFT, RIGHT

ARM = frozenset({"arm", "shldr", "humerus", "elbow", "hand", "front", "claw", "wing"})
LEG = frozenset({"leg", "thigh", "femur", "shin", "calf", "knee", "hind"})
PELVIS = frozenset({"hip", "hips", "pelvis"})
TWIST = frozenset({"twist", "roll"})
HEAD = frozenset({"head"})
NECK = frozenset({"neck"})
TAIL = frozenset({"tail"})
EYE = frozenset({"eye", "eyeball"})
AROUND_EYE = frozenset({"lid", "brow", "lash", "blink", "socket", "corner", "upper", "lower"})
PALM = frozenset({"metacarpal", "carpal", "palm", "in"})
END_MARKER = frozenset({"end", "leaf", "nub", "tip", "top", "site"})
HELPER = END_MARKER | TWIST | {"ik", "pole", "target", "share", "tweak", "mch", "heel", "helper", "corrective"}
ACCESSORY = END_MARKER | frozenset(
    {"hair", "skirt", "cape", "coat", "cloth", "ear", "horn", "antenna", "fin", "feather", "mane", "breast"}
    | {"face", "facial", "jaw", "eye", "heel"}
)
FINGERS = ("thumb", "index", "middle", "ring", "little")

_FINGER_WORDS = {finger: finger for finger in FINGERS} | {"mid": "middle", "pinky": "little", "pinkie": "little"}
_SIDES = {"l": LEFT, "left": LEFT, "r": RIGHT, "right": RIGHT}
_ANATOMY = frozenset(
    {"up", "upper", "low", "lower", "fore", "arm", "shldr", "shoulder", "humerus", "radius", "elbow", "wrist", "hand"}
    | {"hip", "leg", "thigh", "femur", "shin", "calf", "tibia", "knee", "ankle", "foot", "paw", "toe", "toes", "ball"}
    | {"head", "finger", *_FINGER_WORDS}
)
_KNOWN = _ANATOMY | HELPER | EYE | AROUND_EYE | {"left", "right", "base", "bend", "metacarpal", "carpal"}
_KNOWN_WORD = re.compile("|".join(sorted(_KNOWN, key=lambda word: (-len(word), word))))
_COMPOUND = re.compile(f"([lr]??)((?:{_KNOWN_WORD.pattern})+)")
_WORD = re.compile(r"[A-Z]?[a-z]+|(?:[A-Z](?![a-z]))+")
_NUMBERED_FINGER = re.compile(r"finger([0-4])", re.IGNORECASE)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in lower case, without its namespace: "rig:LeftUpLeg" and "lupleg" each have three."""
    found: list[str] = []
    for word in map(str.lower, _WORD.findall(re.split("[:|]", name)[-1])):
        compound = _COMPOUND.fullmatch(word)
        found += [*compound[1], *_KNOWN_WORD.findall(compound[2])] if compound else [word]
    return tuple(found)


def suggests(name: str, vocabulary: frozenset[str]) -> bool:
    """Whether a name contains one of these words."""
    return not vocabulary.isdisjoint(words(name))


def side(name: str) -> str:
    """The side in a name: "LEFT", "RIGHT" or ""."""
    return next((_SIDES[word] for word in reversed(words(name)) if word in _SIDES), "")


@lru_cache(maxsize=4096)
def part(name: str) -> str:
    """The anatomical words of a name in alphabetical order, such as "leg up". Empty for a helper bone."""
    return "" if suggests(name, HELPER) else " ".join(sorted(_ANATOMY.intersection(words(name))))


def finger(name: str) -> str:
    """Which of `FINGERS` a name belongs to, or "". Biped numbers them from "Finger0", the thumb."""
    named = [_FINGER_WORDS[word] for word in words(name) if word in _FINGER_WORDS]
    numbered = _NUMBERED_FINGER.search(name)
    return named[-1] if named else FINGERS[int(numbered[1])] if numbered else ""
