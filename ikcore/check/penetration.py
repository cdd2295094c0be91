"""Parts of the body that are inside each other, the floor or an obstacle."""

from collections.abc import Iterator

import numpy as np

from ..collision import Pairs
from ..collision.pairs import BODY, FLOOR
from ..motion.gait import sample_stride
from .finding import Fault, Kind, peaks
from .subject import Subject

# As shares of the height. On a person they are 15 mm, and 10 mm for the floor.
_TOLERANCE, _FLOOR_TOLERANCE = 0.0083, 0.0055


def _penetrations(subject: Subject) -> Iterator[Fault]:
    """The depth of each run of overlapping frames, under the bone that is deepest. Of two bones, the thinner is named.

    The feet are left to the measures of the soles, which know the floor better than capsules do.
    """
    if subject.collision is None:
        return
    pairs, skeleton = Pairs(subject.collision, subject.skeleton), subject.skeleton
    feet = skeleton.carried_by(skeleton.index(limb.sole) for limb in subject.body.legs)
    pairs.keep((pairs.kind != FLOOR) | ~np.isin(pairs.bones[pairs.first[:, 0] // 2], list(feet)))
    if not len(pairs):
        return
    stride = sample_stride(subject.frame_rate)
    rows = np.arange(0, len(subject.world), stride)
    matrices = subject.world[rows[:, None], pairs.bones]
    depths = pairs.depths(pairs.scene(matrices, rows), pairs.clearances(matrices).clip(None, 0))
    depths *= depths > subject.height * np.where(pairs.kind == FLOOR, _FLOOR_TOLERANCE, _TOLERANCE)
    one, radii = pairs.first[:, 0] // 2, subject.collision.capsules.radii.sum(1)
    other = np.where(pairs.kind == BODY, pairs.other, one)
    named = pairs.bones[np.where(radii[other] < radii[one], other, one)]
    deepest = depths.max(1).repeat(stride)[: len(subject.world)]
    for fault in peaks("", deepest, deepest > 0):
        yield fault._replace(bone=skeleton.names[named[depths[fault.frame // stride].argmax()]])


PENETRATION = Kind(
    "PENETRATION",
    "Penetration",
    "goes {} into the body, the floor or an obstacle",
    "Turn on Fix Source Overlaps and Bake, or move the pin that holds it there.",
    _penetrations,
)
