"""Moves capsules from deforming bones on to the controls that those follow, which spares solving their constraints."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...core import Floats, ikcore

TOLERANCE = 0.003  # of the figure's size


def on_controls(
    collision: ikcore.Collision, skeleton: ikcore.Skeleton, posed: Mapping[int, Floats]
) -> ikcore.Collision:
    """Gives each capsule to a control that lies along its bone at rest, and carries it alike in the source.

    Args:
        collision: With capsules on any bones.
        skeleton: The proxy, in which only controls have joints.
        posed: The source's matrices (F, 4, 4) of the capsules' bones, and of all that these depend on.
    """
    capsules, near, fixed = collision.capsules, TOLERANCE * skeleton.size, ikcore.Joint.fixed()
    bones, ends = list(capsules.bones), capsules.ends.copy()
    for number, bone in enumerate(capsules.indices(skeleton).tolist()):
        own = np.vstack([ends[number].T, np.ones(2)])
        for control in (each for each in skeleton.needed_for([bone]) if skeleton.bones[each].joint != fixed):
            offset = np.linalg.solve(skeleton.rest[control], skeleton.rest[bone])
            is_along = np.abs(offset[:3, 3]).max() < near and offset[1, 1] > 1 - TOLERANCE
            if is_along and np.abs((posed[control] @ offset - posed[bone]) @ own).max() < near:
                bones[number], ends[number] = skeleton.names[control], (offset @ own)[:3].T
    return replace(collision, capsules=replace(capsules, bones=tuple(bones), ends=ends))
