"""Joints outside their limits."""

from collections.abc import Iterator

import numpy as np

from ..arrays import norm, unit
from ..figure import rotations
from ..figure.coordinates import legal_rotations
from ..motion.gait import sample_stride
from .finding import Fault, Kind, peaks
from .subject import Subject

_TOLERANCE = np.radians(1)


def _broken_limits(subject: Subject) -> Iterator[Fault]:
    """The angle between each limited joint's rotation and the nearest one within its ranges."""
    stride = sample_stride(subject.frame_rate)
    skeleton, pose = subject.skeleton, subject.pose[::stride]
    joints = {index: bone.joint for index, bone in enumerate(skeleton.bones)}
    excess = np.zeros((len(pose), len(skeleton)))
    for ranges in (joints, {index: joint.also for index, joint in joints.items() if joint.also}):
        bones, legal = legal_rotations(skeleton, pose, ranges)
        if bones:
            beyond = rotations.difference(legal, unit(pose.rotation[:, bones]))
            excess[:, bones] = np.maximum(excess[:, bones], norm(beyond))
    excess = excess.repeat(stride, 0)[: len(subject.pose)]
    for bone in np.flatnonzero(excess.max(0) > _TOLERANCE):
        yield from peaks(skeleton.names[bone], excess[:, bone], excess[:, bone] > _TOLERANCE)


LIMIT = Kind(
    "LIMIT",
    "Broken limit",
    "is {} past its limit",
    "Widen the limit, or Bake with a goal that moves the bone.",
    _broken_limits,
    angular=True,
)
