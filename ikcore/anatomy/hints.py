"""What bone names suggest. A hint only tips a choice that the skeleton's shape leaves open."""

import re

from .body import LEFT, RIGHT

ARM = frozenset({"arm", "upperarm", "uparm", "shldr", "humerus", "forearm", "lowerarm", "elbow", "hand", "front"})
LEG = frozenset({"leg", "thigh", "upleg", "upperleg", "femur", "shin", "calf", "knee", "lowerleg", "hind"})
TWIST = frozenset({"twist", "roll", "foretwist"})
HEAD = frozenset({"head"})
NECK = frozenset({"neck"})
TAIL = frozenset({"tail"})
TRIMMING = frozenset(
    {"hair", "skirt", "cape", "coat", "cloth", "ear", "horn", "antenna", "fin", "feather", "mane", "breast"}
    | {"face", "jaw", "eye", "heel", "end", "leaf", "nub", "tip", "top"}
)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z](?![a-z])(?:[A-Z](?![a-z]))*")
_SIDES = {"l": LEFT, "left": LEFT, "r": RIGHT, "right": RIGHT}


def words(name: str) -> list[str]:
    """The words of a name, in lower case: "mixamorig:LeftUpLeg" has "mixamorig", "left", "up" and "leg"."""
    return [word.lower() for word in _WORD.findall(name)]


def suggests(name: str, vocabulary: frozenset[str]) -> bool:
    """Whether a name holds one of these words."""
    return not vocabulary.isdisjoint(words(name))


def side(name: str) -> str:
    """The side that a name speaks of, or nothing."""
    return next((_SIDES[word] for word in reversed(words(name)) if word in _SIDES), "")
