"""The part that each bone plays in a body."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..arrays import dot
from .body import LEG, Limb
from .limbs import off_line
from .shape import NONE
from .stance import Stance

_ON_SEGMENT = 0.05  # how far a twist bone beside the chain may lie off its segment, as a share of it


@dataclass(frozen=True)
class Role:
    """What a bone does.

    Attributes:
        part: "pelvis", "hub" (a second pelvis under it), "spine", "neck", "head" or "tail"; on a limb "girdle",
            "upper", "lower", "end", "upper twist", "lower twist", "toe" or "finger".
        limb: The limb that it belongs to.
        share: Its share of a bend that several bones make together.
    """

    part: str
    limb: Limb | None = None
    share: float = 1.0


def find_roles(stance: Stance) -> dict[str, Role]:
    """The role of each bone that has one. Bones of the face, props and the like have none."""
    shape, body = stance.shape, stance.body
    pelvis, head, tail = (shape.index(name) for name in (body.pelvis, body.head, body.tail))
    trunk = {*shape.lineage(pelvis), *stance.spine}
    hub = [bone for bone in stance.spine[:1] if shape.children[pelvis] == [bone] and _carries_all(stance, bone)]
    lines = {
        "spine": stance.spine[len(hub) :],
        "hub": hub,
        "neck": [bone for bone in shape.between(pelvis, head) if bone not in trunk],
        "tail": shape.chain(tail) if body.tail else [],
        "head": [head] if body.head else [],
        "pelvis": [pelvis] if body.pelvis else [],
    }
    roles = {shape.name(bone): Role(part, share=1 / len(line)) for part, line in lines.items() for bone in line}
    spine = {shape.name(bone) for bone in stance.spine}
    for control, steered in shape.outline.steers.items():
        if control not in roles and spine.issuperset(steered):
            roles[control] = Role("spine", share=len(steered) / len(spine))
    for limb in body.limbs:
        roles |= {shape.name(bone): Role(part, limb) for bone, part in _limb_parts(stance, limb)}
    return roles


def _carries_all(stance: Stance, bone: int) -> bool:
    """Whether a bone moves the whole body, and so only doubles the pelvis."""
    shape, limbs = stance.shape, stance.body.limbs
    return bool(stance.body.pelvis) and all(bone in shape.lineage(shape.index(limb.upper)) for limb in limbs)


def _limb_parts(stance: Stance, limb: Limb) -> Iterator[tuple[int, str]]:
    """A later part of a bone replaces an earlier one."""
    shape = stance.shape
    upper, lower, end, toe = (shape.index(name) for name in (limb.upper, limb.lower, limb.end, limb.toe))
    if limb.side:
        yield from ((bone, "girdle") for bone in shape.between(stance.anchor(limb), upper))
    for segment, (part, start, stop) in enumerate((("upper", upper, lower), ("lower", lower, end))):
        pieces = shape.between(start, stop)
        first, last = stance.joints(limb)[segment : segment + 2, shape.REST]
        for bone in (child for piece in (start, *pieces) for child in shape.children.get(piece, ())):
            place = shape.heads[shape.REST, bone]
            within = dot(place - first, last - first) >= 0 and dot(place - last, first - last) > 0
            if bone in pieces or (within and off_line(first, last, place) < _ON_SEGMENT):
                yield bone, f"{part} twist"
        yield start, part
    if end != NONE:
        yield end, "end"
        yield from ((bone, "finger") for bone in shape.below(end) if limb.kind != LEG)
    if toe != NONE:
        yield from ((bone, "toe") for bone in (*shape.between(end, toe), toe, *shape.below(toe)))
