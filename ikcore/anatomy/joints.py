"""Anatomical joint axes, limits and stiffness for each bone of a body."""

from dataclasses import replace
from math import inf

import numpy as np

from ..arrays import Floats, cross, dot, norm, unit
from ..figure import rotations
from ..figure.joints import Axes, Axis, Joint
from . import ranges
from .body import LEG, RIGHT, Limb
from .fingers import Digit, find_fingers
from .roles import Role, find_roles
from .shape import NONE, Shape
from .stance import Stance, across

_HINGE_TURN, _HINGE_WOBBLE = np.radians(5), np.radians(0.5)


def natural_joints(stance: Stance) -> dict[str, Joint]:
    """Anatomical joints for the bones of a body, whatever their rest pose and roll. `widened` fits them to a clip.

    A skeleton with no trunk gets only a single limb's hinge and twist joints, and the `machine_hinges`.
    """
    joints = machine_hinges(stance.shape) if stance.body.kind == "OTHER" else {}
    roles = find_roles(stance)
    has_neck = any(role.part == "neck" for role in roles.values())
    for name, role in roles.items():
        bone = stance.shape.index(name)
        if role.limb is None:
            joints[name] = _trunk_joint(stance, bone, role, has_neck)
        elif (role.limb.side and role.part != "finger") or role.part == "lower" or role.part.endswith("twist"):
            joints[name] = _limb_joint(stance, bone, role.part, role.limb)
    for limb in stance.body.limbs:
        if limb.kind != LEG and limb.side and limb.end:
            joints |= _finger_joints(stance, limb)
    if (floating := floating_bone(stance)) != stance.body.pelvis:
        joints[floating] = Joint.fixed()  # it only translates; the pelvis rotates
    return joints


def floating_bone(stance: Stance) -> str:
    """The bone that translates the body: the pelvis, or if that is connected, its nearest unconnected ancestor."""
    shape = stance.shape
    free = (bone for bone in shape.lineage(shape.index(stance.body.pelvis)) if not shape.skeleton.bones[bone].connected)
    return shape.name(next(free, NONE)) or stance.body.pelvis


def pelvis_stiffness(stance: Stance) -> Floats:
    """The stiffness of the floating bone's translation along each of its rest axes, (3,)."""
    pelvis = stance.shape.index(floating_bone(stance))
    carried = stance.carried(pelvis)[stance.pose] if stance.shape.skeleton.bones[pelvis].local_location else np.eye(3)
    upward = (stance.up @ carried) ** 2
    return ranges.PELVIS_SWAYING + upward * (ranges.PELVIS_SINKING - ranges.PELVIS_SWAYING)


def machine_hinges(shape: Shape) -> dict[str, Joint]:
    """An unlimited hinge for each bone that the clip rotates about one axis and no other."""
    hinges = {}
    for bone in shape.parents:
        turns = shape.poses.rotation[shape.FRAMES, bone]
        vectors = rotations.difference(turns[0], turns)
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


def _trunk_joint(stance: Stance, bone: int, role: Role, has_neck: bool) -> Joint:
    if role.part == "hub":
        return Joint.fixed()
    if role.part == "pelvis":
        axis = Axis(-inf, inf, ranges.PELVIS_STIFFNESS)
        return Joint((axis, axis, axis))
    along = _direction(stance, bone) if role.part in ("neck", "tail") else stance.trunk
    share = min(role.share, 1 / 3) if role.part == "tail" else role.share
    part = "head and neck" if role.part == "head" and not has_neck else role.part
    if role.part == "head" and len(stance.shape.parents) < len(stance.shape.skeleton):
        part = "head control"
    return _joint(stance, bone, _table(stance)[part].axes(share), _frame(stance.left, along))


def _limb_joint(stance: Stance, bone: int, part: str, limb: Limb) -> Joint:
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
        closing = _closing_axis(stance, limb, find_fingers(stance, limb))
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


def _closing_axis(stance: Stance, limb: Limb, fingers: dict[str, Digit]) -> Floats | None:
    """The axis about which the fingers close, from the index finger's knuckle to the last. None without three."""
    knuckles = stance.heads[[digit.phalanges[0] for name, digit in fingers.items() if name != "thumb"]]
    if len(knuckles) < 3:
        return None
    along = unit(knuckles.mean(0) - stance.heads[stance.shape.index(limb.end)])
    from_thumb = knuckles[-1] - knuckles[0]
    return across(-from_thumb if limb.side == RIGHT else from_thumb, along)


def _finger_joints(stance: Stance, limb: Limb) -> dict[str, Joint]:
    """Joints for all bones below a hand. Those that are not known to be fingers get the thumb's small cone."""
    shape, fingers = stance.shape, find_fingers(stance, limb)
    closing, spans = _closing_axis(stance, limb, fingers), dict[int, ranges.Ranges]()
    for name, digit in fingers.items():
        if closing is not None and name != "thumb":
            spans |= dict.fromkeys(digit.palm, ranges.PALM) | dict.fromkeys(digit.phalanges, ranges.FINGER)
            spans[digit.phalanges[0]] = ranges.KNUCKLE
        elif name != "thumb":
            spans |= dict.fromkeys(digit.phalanges, ranges.MITTEN)
    joints = {}
    for bone in shape.below(shape.index(limb.end)):
        frame = _frame(closing if closing is not None and bone in spans else stance.left, _direction(stance, bone))
        joints[shape.name(bone)] = _joint(stance, bone, spans.get(bone, ranges.THUMB).axes(), frame)
    return joints
