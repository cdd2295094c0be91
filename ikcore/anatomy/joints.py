"""Anatomical joint axes, limits and stiffness for each bone of a body."""

from dataclasses import replace
from math import inf

import numpy as np

from ..arrays import Floats, cross, dot, norm, unit
from ..figure import rotations
from ..figure.joints import Axes, Axis, Joint
from . import ranges
from .body import LEG, RIGHT, Limb
from .roles import Role, find_roles
from .shape import NONE, Shape
from .stance import Stance, across

_HINGE_TURN, _HINGE_WOBBLE = np.radians(5), np.radians(0.5)


def natural_joints(stance: Stance) -> dict[str, Joint]:
    """Anatomical joints for the bones of a body, whatever their rest pose and roll. `widened` fits them to a clip.

    A skeleton with no trunk gets only a single limb's hinge and twist joints, and the `machine_hinges`.
    """
    joints = machine_hinges(stance.shape) if stance.body.kind == "OTHER" else {}
    for name, role in find_roles(stance).items():
        bone = stance.shape.index(name)
        if role.limb is None:
            joints[name] = _trunk_joint(stance, bone, role)
        elif role.limb.side or role.part == "lower" or role.part.endswith("twist"):
            joints[name] = _limb_joint(stance, bone, role.part, role.limb)
    return joints


def pelvis_stiffness(stance: Stance) -> Floats:
    """The stiffness of the pelvis's translation along each of its rest axes, (3,)."""
    pelvis = stance.shape.index(stance.body.pelvis)
    carried = stance.carried(pelvis)[stance.pose] if stance.shape.skeleton.bones[pelvis].local_location else np.eye(3)
    upward = (stance.up @ carried) ** 2
    return ranges.PELVIS_SWAYING + upward * (ranges.PELVIS_SINKING - ranges.PELVIS_SWAYING)


def machine_hinges(shape: Shape) -> dict[str, Joint]:
    """An unlimited hinge for each bone that the clip rotates about one axis and no other."""
    hinges = {}
    for bone in shape.parents:
        turns = shape.poses.rotation[shape.FRAMES, bone]
        vectors = rotations.to_vector(rotations.multiply(rotations.inverse(turns[0]), turns))
        axis = unit(vectors[norm(vectors).argmax()])
        if norm(vectors).max() > _HINGE_TURN and norm(cross(vectors, axis)).max() < _HINGE_WOBBLE:
            at_rest = norm(cross(rotations.to_vector(turns[0]), axis)) < _HINGE_WOBBLE
            hinge = Joint.hinge(axis * np.sign(axis[abs(axis).argmax()]))
            hinges[shape.name(bone)] = hinge if at_rest else replace(hinge, neutral=quaternion(turns[0]))
    return hinges


def quaternion(values: Floats) -> tuple[float, float, float, float]:
    """A quaternion (4,) as a `Joint` holds it."""
    w, x, y, z = (values if values[0] >= 0 else -values).tolist()
    return w, x, y, z


def _frame(x: Floats, y: Floats) -> Floats:
    """The rotation (3, 3) whose Y axis is `y` and whose X axis is nearest to `x`."""
    y = unit(y) if norm(y) > 0 else across(y, unit(x))
    x = across(x, y)
    return np.stack([x, y, cross(x, y)], -1)


def _joint(stance: Stance, bone: int, turn: Axes, frame: Floats, neutral: Floats | None = None) -> Joint:
    """A joint with the axes `frame` (3, 3) in the stance. Its angles are zero when those axes equal `neutral`."""
    own = stance.shape.turns(bone)[stance.pose]
    zero = stance.shape.poses.rotation[stance.pose, bone]
    if neutral is not None:
        zero = rotations.multiply(zero, rotations.from_matrix(own.T @ neutral @ frame.T @ own))
    return Joint(turn, axes=quaternion(rotations.from_matrix(own.T @ frame)), neutral=quaternion(zero))


def _table(stance: Stance) -> dict[str, ranges.Ranges]:
    return ranges.PERSON if stance.upright else ranges.ANIMAL


def _direction(stance: Stance, bone: int) -> Floats:
    """The direction (3,) to the bone's next joint, or for a leaf bone the direction from its previous joint."""
    shape = stance.shape
    ahead = [each for each in shape.chain(bone) if shape.distance(each, bone) > 0]
    behind = [each for each in shape.lineage(bone) if shape.distance(each, bone) > 0]
    if ahead:
        return unit(stance.heads[ahead[0]] - stance.heads[bone])
    return unit(stance.heads[bone] - stance.heads[behind[0]]) if behind else stance.trunk


def _trunk_joint(stance: Stance, bone: int, role: Role) -> Joint:
    if role.part == "hub":
        return Joint.fixed()
    if role.part == "pelvis":
        axis = Axis(-inf, inf, ranges.PELVIS_STIFFNESS)
        return Joint((axis, axis, axis))
    along = _direction(stance, bone) if role.part in ("neck", "tail") else stance.trunk
    share = min(role.share, 1 / 3) if role.part == "tail" else role.share
    return _joint(stance, bone, _table(stance)[role.part].axes(share), _frame(stance.left, along))


def _limb_joint(stance: Stance, bone: int, part: str, limb: Limb) -> Joint:
    if part == "finger":
        return _finger(stance, bone, limb)
    spans = _table(stance).get(f"{'front' if limb.front else 'hind'} {part}", ranges.FIXED)
    if part == "lower":
        return _hinge(stance, limb, spans)
    if spans == ranges.FIXED:
        return Joint.fixed()
    mirrored = limb.side == RIGHT
    above, below = unit(np.diff(stance.joints(limb)[:, stance.pose], axis=0))
    hinge = stance.hinge(limb)[0]
    along = below if part in ("lower twist", "end", "toe") else above
    if part.endswith("twist"):
        return _joint(stance, bone, spans.axes(mirrored=mirrored), _frame(hinge, along))
    if limb.kind == LEG:
        sideways = hinge * np.copysign(1, dot(hinge, stance.left))  # the same hip axes if the knee bends backwards
        straight = _frame(stance.left, -stance.up) if part == "upper" and stance.upright else None
        return _joint(stance, bone, spans.axes(mirrored=mirrored), _frame(sideways, along), straight)
    return _arm_joint(stance, bone, part, limb, _frame(hinge, along))


def _arm_joint(stance: Stance, bone: int, part: str, limb: Limb, frame: Floats) -> Joint:
    mirrored = limb.side == RIGHT
    outwards = -stance.left if mirrored else stance.left
    if part == "girdle":
        collar = _frame(cross(outwards, stance.forward), outwards)
        return _joint(stance, bone, ranges.PERSON["front girdle"].axes(mirrored=mirrored), collar)
    if part == "end":
        closing = _closing_axis(stance, limb)
        if closing is None:
            return _joint(stance, bone, ranges.WRIST.axes(), frame)
        return _joint(stance, bone, ranges.PERSON["front end"].axes(), _frame(closing, frame[:, 1]))
    if not stance.upright:
        return _joint(stance, bone, ranges.WING.axes(), frame)
    lowered = _frame(cross(outwards - stance.up, stance.forward), outwards - stance.up)
    return _joint(stance, bone, ranges.PERSON["front upper"].axes(mirrored=mirrored), frame, lowered)


def _hinge(stance: Stance, limb: Limb, spans: ranges.Ranges) -> Joint:
    """The hinge of a knee or elbow. Its angle is zero in the stance, so the limits are offset by that bend."""
    axis, bend = stance.hinge(limb)
    if limb.flipped:
        axis, bend = -axis, -bend
    _, elbow, wrist = stance.joints(limb)[:, stance.pose]
    fold = spans.axes()[0]
    assert fold is not None
    turn = replace(fold, low=fold.low - bend, high=min(fold.high - bend, np.pi))
    return _joint(stance, stance.shape.index(limb.lower), (turn, None, None), _frame(axis, wrist - elbow))


def _digits(stance: Stance, limb: Limb) -> list[list[int]]:
    """A hand's fingers, each from the wrist to its tip, with the thumb first: its second joint is nearest."""
    shape, wrist = stance.shape, stance.shape.index(limb.end)
    tips = [bone for bone in shape.below(wrist) if not shape.children[bone]] if wrist != NONE else []
    digits = [[*shape.between(wrist, tip), tip] for tip in tips if shape.parents[tip] != wrist]
    return sorted(digits, key=lambda digit: shape.distance(digit[-1], wrist) + shape.distance(digit[-2], wrist))


def _closing_axis(stance: Stance, limb: Limb) -> Floats | None:
    """The axis about which the fingers close, if there are enough to tell. It runs along the knuckles."""
    digits = _digits(stance, limb)
    if len(digits) < 4:
        return None
    thumb, *knuckles = (stance.heads[digit[-2]] for digit in digits)
    along = unit(np.mean(knuckles, 0) - stance.heads[stance.shape.index(limb.end)])
    row = np.array(knuckles) - np.mean(knuckles, 0)
    line = np.linalg.svd(row - np.outer(row @ along, along))[2][0]
    from_thumb = line * np.copysign(1, dot(line, np.mean(knuckles, 0) - thumb))
    return across(-from_thumb if limb.side == RIGHT else from_thumb, along)


def _finger(stance: Stance, bone: int, limb: Limb) -> Joint:
    shape, closing, along = stance.shape, _closing_axis(stance, limb), _direction(stance, bone)
    digit = next((digit for digit in _digits(stance, limb)[1:] if bone in digit), None)
    if closing is None or digit is None:
        return _joint(stance, bone, ranges.THUMB.axes(), _frame(stance.left, along))
    in_palm = shape.distance(digit[0], shape.index(limb.end)) < 0.7 * shape.distance(digit[0], digit[1])
    spans = (ranges.PALM, ranges.KNUCKLE, ranges.FINGER)[min(digit.index(bone) + (not in_palm), 2)]
    return _joint(stance, bone, spans.axes(), _frame(closing, along))
