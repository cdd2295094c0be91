"""Reads each bone's joint, from its Tether limits or else from Blender's IK limits, locks and Limit constraints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from math import copysign, inf, isinf, pi, tau
from typing import Any, TypeAlias

import bpy
from mathutils import Euler, Matrix, Quaternion, Vector

from ...core import ikcore
from ...errors import SceneError
from ...properties.types import RigBone

Axes: TypeAlias = ikcore.figure.joints.Axes
Range = tuple[float, float]
UNLIMITED = (-inf, inf)
SWING_TWIST = "SWING_TWIST"
FAR = 1e6  # stored in place of infinity, for the range of a slide
FREE_BALL = ikcore.Joint()


def read_joint(bone: RigBone, floating: bool = False) -> ikcore.Joint:
    """The joint of a pose bone. The `floating` bone slides along every axis that is not locked."""
    record = bone.tether
    if floating:
        _check_can_float(bone)
    if record.leave_out:
        return ikcore.Joint.fixed()
    joint = _blender_turn(bone) if record.joint == "BLENDER" else _own_turn(bone)
    return replace(joint, slide=_slide(bone, floating)) if floating or any(record.slide) else joint


def read_ik_joint(bone: RigBone) -> ikcore.Joint:
    """The joint of a bone in one of Blender's IK chains, which ignore transform locks."""
    return read_joint(bone) if bone.tether.leave_out or bone.tether.joint != "BLENDER" else _blender_turn(bone, False)


def write_joint(bone: RigBone, joint: ikcore.Joint) -> None:
    """Stores a joint as a pose bone's Tether limits, which then replace Blender's."""
    if joint.also is not None:
        raise SceneError(f'The Tether limits of bone "{bone.name}" hold one set of ranges. Give a joint with one.')
    record, turn = bone.tether, joint.turn
    slant = Quaternion(joint.axes).normalized()
    if joint.order != SWING_TWIST:
        record.joint, record.euler_order = "EULER", joint.order
    else:
        record.joint = "HINGE" if turn[0] and turn[1:] == (None, None) else SWING_TWIST
    record.hinge_axis = (slant @ Vector((1, 0, 0)))[:]
    record.slant, record.neutral = slant.to_euler()[:], Quaternion(joint.neutral).normalized().to_euler()[:]
    record.lock = [axis is None for axis in turn]
    record.use_limit, record.angle_min, record.angle_max, record.stiffness = _fields(turn, pi)
    record.slide = [axis is not None for axis in joint.slide]
    record.use_slide_limit, record.slide_min, record.slide_max, record.slide_stiffness = _fields(joint.slide, FAR)


def limit_warnings(bone: RigBone, floating: bool = False) -> Iterator[str]:
    """A warning for each of a pose bone's Limit constraints that `read_joint` ignores."""
    if bone.tether.leave_out:
        return
    slides = floating or any(bone.tether.slide)
    for limit in _active(bone, "LIMIT_ROTATION") + (_active(bone, "LIMIT_LOCATION") if slides else []):
        culprit = f'Constraint "{limit.name}" of bone "{bone.name}"'
        if limit.owner_space != "LOCAL":
            yield f"{culprit} is not in Local Space, so the solve ignores it. Set its Owner to Local Space."
        elif limit.type == "LIMIT_ROTATION" and bone.tether.joint != "BLENDER":
            yield f"{culprit} is superseded by the bone's Tether limits, but still clamps the result. Disable it."


def _fields(axes: Axes, reach: float) -> Iterator[tuple[Any, ...]]:
    """The stored fields of three axes: use limit, minimum, maximum and stiffness. Infinity becomes `reach`."""
    rows = []
    for axis in (each or ikcore.Axis() for each in axes):
        far = reach if axis.limited else min(reach, pi)
        low, high = (copysign(far, end) if isinf(end) else end for end in (axis.low, axis.high))
        rows.append((axis.limited, low, high, axis.stiffness))
    return zip(*rows, strict=True)


def _own_turn(bone: RigBone) -> ikcore.Joint:
    record = bone.tether
    spans = zip(record.use_limit, record.angle_min, record.angle_max, strict=True)
    ranges = [(low, high) if limited else UNLIMITED for limited, low, high in spans]
    if record.joint == "HINGE":
        turn, slant = _axes(ranges, (False, True, True), record.stiffness), _hinge_slant(bone)
    else:
        turn, slant = _axes(ranges, record.lock, record.stiffness), Euler(record.slant).to_quaternion()
    order = record.euler_order if record.joint == "EULER" else SWING_TWIST
    neutral = Euler(record.neutral).to_quaternion()
    return ikcore.Joint(turn, order=order, axes=_parts(slant), neutral=_parts(neutral))


def _hinge_slant(bone: RigBone) -> Quaternion:
    """The joint frame whose X is the hinge axis. Its Y, the twist axis, stays nearest to the Y of `slant`."""
    across: Any = Vector(bone.tether.hinge_axis).normalized()
    if not across.length:
        raise SceneError(f'The hinge of bone "{bone.name}" has no axis. Give it a direction, such as 1, 0, 0.')
    third = across.cross(Euler(bone.tether.slant).to_matrix().col[1])
    third = (third if third.length > 1e-4 else across.orthogonal()).normalized()
    return Matrix((across, third.cross(across), third)).transposed().to_quaternion()


def _parts(turn: Quaternion) -> tuple[float, float, float, float]:
    return turn.w, turn.x, turn.y, turn.z


def _blender_turn(bone: RigBone, transform_locks: bool = True) -> ikcore.Joint:
    ik_locks = (bone.lock_ik_x, bone.lock_ik_y, bone.lock_ik_z)
    locks = [ik or (own and transform_locks) for ik, own in zip(ik_locks, bone.lock_rotation[:], strict=True)]
    stiffness = (bone.ik_stiffness_x, bone.ik_stiffness_y, bone.ik_stiffness_z)
    ranges = _ranges_by_order(bone)
    if not (ranges or any(locks) or any(stiffness)):
        return FREE_BALL
    # Locks apply in the first joint's order: swing and twist for IK locks, the bone's Euler order for transform locks.
    if any(ik_locks):
        leading = SWING_TWIST
    elif any(locks):
        leading = euler_order(bone, SWING_TWIST)
    else:
        leading = next(iter(ranges), SWING_TWIST)
    joints = [ikcore.Joint(_axes(ranges.pop(leading, [UNLIMITED] * 3), locks, stiffness), order=leading)]
    joints += [ikcore.Joint(_axes(spans), order=order) for order, spans in ranges.items()]
    return reduce(lambda rest, joint: replace(joint, also=rest), reversed(joints))


def _ranges_by_order(bone: RigBone) -> dict[str, list[Range]]:
    """The bone's angle ranges, for each order (swing and twist, or Euler) in which it has some."""
    ranges = {}
    if bone.use_ik_limit_x or bone.use_ik_limit_y or bone.use_ik_limit_z:
        ranges[SWING_TWIST] = [_ik_range(bone, axis) for axis in "xyz"]
    for limit in _local(bone, "LIMIT_ROTATION"):
        order = euler_order(bone, "XYZ") if limit.euler_order == "AUTO" else limit.euler_order
        earlier = ranges.get(order, [UNLIMITED] * 3)
        ranges[order] = [_clamped(earlier[index], _rotation_range(limit, axis)) for index, axis in enumerate("xyz")]
    return {order: spans for order, spans in ranges.items() if spans != [UNLIMITED] * 3}


def _ik_range(bone: RigBone, axis: str) -> Range:
    if not getattr(bone, f"use_ik_limit_{axis}"):
        return UNLIMITED
    return getattr(bone, f"ik_min_{axis}"), getattr(bone, f"ik_max_{axis}")


def _rotation_range(limit: bpy.types.LimitRotationConstraint, axis: str) -> Range:
    if not getattr(limit, f"use_limit_{axis}"):
        return UNLIMITED
    low, high = getattr(limit, f"min_{axis}"), getattr(limit, f"max_{axis}")
    if limit.use_legacy_behavior:  # the legacy constraint wraps angles to ±180°
        low, high = max(low, -pi), min(high, pi)
    return UNLIMITED if high - low >= tau else (low, max(low, high))


def _slide(bone: RigBone, floating: bool) -> Axes:
    record = bone.tether
    _check_unconnected(bone, "slide")
    ranges = [
        (record.slide_min[index], record.slide_max[index])
        if record.use_slide_limit[index]
        else reduce(_clamped, (_location_range(limit, axis) for limit in _local(bone, "LIMIT_LOCATION")), UNLIMITED)
        for index, axis in enumerate("xyz")
    ]
    locks = [not record.slide[axis] and (bone.lock_location[axis] or not floating) for axis in range(3)]
    return _axes(ranges, locks, record.slide_stiffness)


def _location_range(limit: bpy.types.LimitLocationConstraint, axis: str) -> Range:
    low = getattr(limit, f"min_{axis}") if getattr(limit, f"use_min_{axis}") else -inf
    high = getattr(limit, f"max_{axis}") if getattr(limit, f"use_max_{axis}") else inf
    return min(low, high), high


def _check_can_float(bone: RigBone) -> None:
    _check_unconnected(bone, "float")
    if bone.tether.leave_out:
        raise SceneError(f'Bone "{bone.name}" can\'t float: it is left out. Untick Leave Out, or float another bone.')
    if all(bone.lock_location) and not any(bone.tether.slide):
        raise SceneError(f'Bone "{bone.name}" can\'t float: its location is locked. Unlock it, or float another bone.')


def _check_unconnected(bone: RigBone, motion: str) -> None:
    if bone.bone.use_connect and bone.parent:
        raise SceneError(
            f'Bone "{bone.name}" can\'t {motion}: it is connected to its parent. '
            "In Edit Mode, untick Connected under Bone > Relations."
        )


def _axes(ranges: list[Range], locks: Sequence[bool] = (False,) * 3, stiffness: Sequence[float] = (0.0,) * 3) -> Axes:
    x, y, z = (None if locks[index] else ikcore.Axis(*ranges[index], stiffness[index]) for index in range(3))
    return x, y, z


def _clamped(span: Range, later: Range) -> Range:
    """What is left of a range once a later constraint has clamped it."""
    low, high = (min(max(end, later[0]), later[1]) for end in span)
    return low, high


def euler_order(bone: RigBone, otherwise: str) -> str:
    """A pose bone's Euler order, or `otherwise` if its rotation mode is not Euler."""
    return otherwise if bone.rotation_mode in ("QUATERNION", "AXIS_ANGLE") else bone.rotation_mode


def _active(bone: RigBone, kind: str) -> list[Any]:
    return [each for each in bone.constraints if each.type == kind and each.enabled and each.influence > 0]


def _local(bone: RigBone, kind: str) -> list[Any]:
    return [limit for limit in _active(bone, kind) if limit.owner_space == "LOCAL"]
