"""Joints outside their limits."""

from collections.abc import Iterator

import numpy as np

from ..arrays import norm, unit
from ..figure import rotations
from ..figure.coordinates import Coordinates
from .finding import Fault, Kind, peaks
from .subject import Subject

_TOLERANCE = np.radians(1)
_SAMPLE_RATE = 28  # a second: a faster capture is thinned to no less, since this is the costliest measure


def _broken_limits(subject: Subject) -> Iterator[Fault]:
    """The angle between each limited joint's rotation and the nearest one within its ranges."""
    stride = max(int(subject.frame_rate / _SAMPLE_RATE), 1)
    skeleton, pose = subject.skeleton, subject.pose[::stride]
    joints = {index: bone.joint for index, bone in enumerate(skeleton.bones)}
    excess = np.zeros((len(pose), len(skeleton)))
    for ranges in (joints, {index: joint.also for index, joint in joints.items() if joint.also}):
        limited = {index: joint for index, joint in ranges.items() if any(axis and axis.limited for axis in joint.turn)}
        if limited:
            bones, coordinates = list(limited), Coordinates(skeleton, pose, limited)
            _, legal = coordinates.channels(np.zeros((len(pose), len(coordinates))), np.arange(len(pose)))
            beyond = rotations.to_vector(rotations.multiply(rotations.inverse(legal), unit(pose.rotation[:, bones])))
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
