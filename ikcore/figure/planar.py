"""Keeps a flat figure, such as a cut-out rig, in its plane."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, unit
from ..errors import SkeletonError
from . import rotations
from .joints import LOCKED, Axes, Axis, Joint
from .skeleton import Skeleton

_ALIGNED = 1e-5  # an axis that is this near to the normal, in radians, counts as the normal
_OUTERMOST = ("YZX", "ZXY", "XYZ")  # Euler orders in which X, Y or Z turns about an axis of the parent


def in_plane(skeleton: Skeleton, bone: int, joint: Joint, normal: Floats) -> Joint:
    """Restricts a joint to the plane whose `normal` (3,) is given in the skeleton's space at rest."""
    own = unit(normal @ rotations.rotation_part(skeleton.rest[bone]))
    slide = _slides(skeleton, bone, joint.slide, own)
    if joint.turn == LOCKED:
        return replace(joint, slide=slide)
    axis = _axis_along(own @ rotations.to_matrix(joint.sides[0]))
    if axis is not None:
        x, y, z = (joint.turn[each] if each == axis else None for each in range(3))
        return replace(joint, turn=(x, y, z), slide=slide, order=_OUTERMOST[axis])
    stiffness = float(own**2 @ [(each or Axis()).stiffness for each in joint.turn])
    limits = None if joint.is_free_ball else replace(joint, slide=LOCKED)
    return replace(Joint.hinge(own, stiffness=stiffness), slide=slide, order=_OUTERMOST[0], also=limits)


def _slides(skeleton: Skeleton, bone: int, slide: Axes, normal: Floats) -> Axes:
    if slide == LOCKED:
        return slide
    record = skeleton.bones[bone]
    normal = unit(record.rest[:3, :3] @ normal @ record.slide_frame()[:3, :3])
    leaving = [axis for axis in range(3) if slide[axis] is not None and abs(normal[axis]) > 10 * _ALIGNED]
    if len(leaving) > 1:
        raise SkeletonError(
            f'Bone "{record.name}" cannot slide in the plane, since none of its axes points straight out of it. '
            "Recalculate its roll, or turn off its Local Location."
        )
    x, y, z = (None if axis in leaving else slide[axis] for axis in range(3))
    return x, y, z


def _axis_along(direction: Floats) -> int | None:
    axis = int(np.abs(direction).argmax())
    return axis if np.abs(np.delete(direction, axis)).max() < _ALIGNED else None
