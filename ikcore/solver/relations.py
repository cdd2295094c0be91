"""Measures a problem's relations on a solved pose, since limits or other relations may keep one from holding."""

from collections.abc import Iterator

import numpy as np

from ..arrays import TINY, Flags, Floats, norm
from ..figure.coordinates import Coordinates
from ..figure.couplings import Relation
from ..figure.pose import Pose
from .problem import Problem

_TOLERANCE = np.radians(0.05)


def relation_warnings(problem: Problem, pose: Pose) -> Iterator[str]:
    """A sentence for each relation that a goal reaches and that `pose` breaks."""
    for relation in problem.relations:
        reached = _reached(problem, relation)
        if reached.any() and (gap := _violation(problem, relation, pose)[reached].max()) > _TOLERANCE:
            bones = " and ".join(f'"{bone}"' for bone in relation.bones)
            yield (
                f"The relation of {bones} cannot hold: it is off by {np.degrees(gap):.3g} degrees. "
                "Change its value, or the limits and other couplings of its bones."
            )


def _reached(problem: Problem, relation: Relation) -> Flags:
    """(F,), the frames on which an active goal may move the relation's bones."""
    bone, reached = problem.skeleton.index(relation.bones[0]), np.zeros(problem.frames, bool)
    for goal in problem.goals:
        if bone in problem.chain(goal):
            reached |= goal.presence > 0
    return reached


def _violation(problem: Problem, relation: Relation, pose: Pose) -> Floats:
    """(F,), how far the angles are from keeping the relation, in radians, to first order."""
    joints = {bone: problem.joint(bone) for bone in map(problem.skeleton.index, relation.bones)}
    coordinates = Coordinates(problem.skeleton, problem.source_pose, joints, by_angles=relation.bones)
    values = coordinates.values(coordinates.of_pose(pose), np.arange(len(pose)))
    slots = [relation.bones.index(bone) for bone, _ in relation.angles]
    axes = ["XYZ".index(axis) for _, axis in relation.angles]
    value, derivative = relation.evaluate(values[:, slots, axes], coordinates.start[:, slots, axes])
    excess = np.abs(value - np.clip(value, relation.low, relation.high))
    return np.minimum(excess / (norm(np.asarray(derivative)) + TINY), np.pi)
