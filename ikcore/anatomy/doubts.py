"""Warnings about a body that may have been misread. Each names the bones to check."""

from collections.abc import Iterator

from ..arrays import norm
from . import names
from .body import ARM, LEG, Limb
from .limbs import Pair, Reading
from .shape import Shape
from .stance import Stance
from .trunk import NEAR_HIPS

_DOUBTFUL = 2.2  # the `Reading.doubt` above which a limb's proportions are unusual
_SURE = 1.0  # and below which its shape is a reason to question its names
_LARGE = 0.7  # of the main limbs' length: a chain that long may be a limb


def limb_warnings(stance: Stance, used: list[Pair], by_shape: list[Pair]) -> Iterator[str]:
    """Compares the limbs that were chosen with all that the skeleton's shape alone suggests."""
    shape = stance.shape
    limbs = [limb for pair in used for limb in pair]
    for pair in used:
        if not pair[0].kind and pair[0].doubt > _DOUBTFUL:
            yield f"{_listed(shape, pair[0])} were taken for a limb, but have unusual proportions."
    for pair in by_shape:
        same = [limb for limb in limbs if not set(limb.chain).isdisjoint(pair[0].bones)]
        if same and same[0].kind and pair[0].doubt < _SURE and not _agree(shape, same[0], pair[0]):
            named, shaped = _listed(shape, same[0]), _listed(shape, pair[0])
            yield f"The names make {named} a limb, but the shape suggests {shaped}. The names were used."
        elif not same and pair[0].doubt < _SURE and pair[0].length > _LARGE * min(limb.length for limb in limbs):
            yield f"{_listed(shape, pair[0])} look like another limb, and were left out."


def body_warnings(stance: Stance) -> Iterator[str]:
    """Checks a body against itself and against the names of its bones."""
    shape, body = stance.shape, stance.body
    if not stance.stands:
        yield "Neither the rest pose nor the animation stands, so up, forward and the limits are guesses."
    elif stance.facing_is_guessed:
        yield "No toes, bent knees or names show which way the body faces, so left and right are guesses."
    if swapped := [limb for limb in body.limbs if limb.side and names.side(limb.upper) not in ("", limb.side)]:
        side = swapped[0].side.lower()
        yield f'"{swapped[0].upper}" is on the {side} of the body, against its name. It was taken as {side}.'
    for limb in body.limbs:
        if not limb.end and limb.kind == LEG and (feet := _unused_feet(stance, limb)):
            yield f'The leg of "{limb.upper}" was given no foot, although there is a bone "{feet[0]}".'
    hind = [limb for limb in body.limbs if not limb.front]
    if hind and not body.pelvis:
        yield "No bone carries both the legs and the trunk, so there is no pelvis."
    elif hind and body.kind == "BIPED":
        hip, knee, ankle = stance.joints(hind[0])[:, stance.pose]
        reach = NEAR_HIPS * (norm(knee - hip) + norm(ankle - knee))
        if norm(stance.heads[shape.index(body.pelvis)] - hip) > 1.5 * reach:
            yield f'The pelvis "{body.pelvis}" is far from the hips, but no nearer bone carries the legs and the trunk.'
    used = {bone for limb in body.limbs for bone in shape.below(shape.index(limb.upper))}
    spare = [shape.name(bone) for bone in shape.parents if bone not in used]
    for kind, is_front, parts in (
        (LEG, False, {"shin", "calf", "knee"}),
        (ARM, True, {"arm fore", "arm lower", "elbow"}),
    ):
        if not any(limb.front == is_front for limb in body.limbs):
            named = [name for name in spare if names.part(name) in parts]
            if named or _has_long_branches(stance):
                yield f"No {kind.lower()}s were found" + (f', although there is a bone "{named[0]}".' if named else ".")


def _unused_feet(stance: Stance, leg: Limb) -> list[str]:
    """The bones that are named a foot on a leg's side, and belong to no limb."""
    used = {name for limb in stance.body.limbs for name in (limb.lower, limb.end, limb.toe)}
    feet = (name for name in stance.shape.outline.parents if names.part(name) == "foot" and name not in used)
    return [name for name in feet if names.side(name) == leg.side]


def _has_long_branches(stance: Stance) -> bool:
    """Whether a bone outside the limbs has two child chains that are long enough to be the missing pair."""
    shape, limb = stance.shape, stance.body.limbs[0]
    inside = {bone for each in stance.body.limbs for bone in shape.lineage(shape.index(each.upper))}
    least = _LARGE * shape.reach[shape.index(limb.lower)]
    long = [bone for bone in shape.parents if bone not in inside and shape.reach[bone] > least / 2]
    parents = [shape.parents[bone] for bone in long if len(shape.chain(bone)) > 2]
    return len(parents) > len(set(parents))


def _agree(shape: Shape, limb: Reading, other: Reading) -> bool:
    """Whether two readings have their joints at the same places."""
    gaps = map(shape.distance, limb.bones, other.bones)
    return max(gaps) < 0.1 * limb.length


def _listed(shape: Shape, limb: Reading) -> str:
    return ", ".join(f'"{name}"' for name in map(shape.name, limb.bones) if name)
