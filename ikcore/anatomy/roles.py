"""The role of each bone in a body, which decides its joint."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..arrays import dot
from . import names
from .body import LEG, Limb
from .limbs import off_line
from .shape import NONE
from .stance import Stance

# How far a twist bone beside the chain may lie off its segment, as a share of that.
_ON_SEGMENT, _ON_SEGMENT_IF_NAMED = 0.05, 0.25
_AT_JOINT = 0.05  # of a segment; an unnamed leaf bone this near to a joint is a skinning helper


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
        twists = [*shape.between(start, stop), *_twists_beside(stance, limb, segment)]
        yield from ((bone, f"{part} twist") for bone in twists)
        yield start, part
    if end != NONE:
        yield end, "end"
        yield from ((bone, "finger") for bone in shape.below(end) if limb.kind != LEG)
    if toe != NONE:
        yield from ((bone, "toe") for bone in (*shape.between(end, toe), toe, *shape.below(toe)))


def _twists_beside(stance: Stance, limb: Limb, segment: int) -> Iterator[int]:
    """The twist bones that lie on a limb's upper (0) or lower (1) segment, and are not part of its chain."""
    shape = stance.shape
    upper, lower, end = (shape.index(name) for name in (limb.upper, limb.lower, limb.end))
    first, last = stance.joints(limb)[segment : segment + 2, shape.REST]
    chain = {*shape.lineage(lower), *shape.lineage(end), *(shape.below(end) if limb.end else ())}
    siblings = shape.children[shape.parents.get(upper, NONE)]  # Biped hangs a twist bone from its segment's parent
    tops = [bone for bone in siblings if names.suggests(shape.name(bone), names.TWIST)]
    tops = [bone for bone in tops if names.side(shape.name(bone)) == names.side(limb.upper) != ""]
    for bone in (bone for top in (upper, *tops) for bone in (top, *shape.below(top))):
        name, place = shape.name(bone), shape.heads[shape.REST, bone]
        is_named = names.suggests(name, names.TWIST)
        if bone in chain or (names.suggests(name, names.HELPER) and not is_named):
            continue
        along = dot(place - first, last - first) / dot(last - first, last - first)
        at_joint = _AT_JOINT if not (is_named or shape.children[bone]) else -_AT_JOINT
        # A twist bone at the wrist belongs to the forearm, but one at the elbow does not belong to the upper arm.
        within = at_joint < along < (1 + _AT_JOINT if is_named and segment else 1 - _AT_JOINT)
        if within and off_line(first, last, place) < (_ON_SEGMENT_IF_NAMED if is_named else _ON_SEGMENT):
            yield bone
