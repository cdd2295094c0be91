"""The part of a model that no target affects: its parameters, its links and its effectors."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Ints
from ..figure.coordinates import Coordinates
from ..figure.effectors import Effector, EffectorSet
from ..figure.kinematics import Kinematics
from ..figure.linkage import Linkage
from ..figure.pose import Pose
from ..figure.scales import world_size
from .problem import Problem

if TYPE_CHECKING:
    from ..kernels.layout import Tree


class KinematicTree:
    """Some bones of a problem that may move, and the frames on them that its terms read.

    Attributes:
        coordinates, kinematics, effectors, size: As in `Model`.
        packed: Its flat arrays, once a compiled model has made them.
    """

    def __init__(
        self,
        problem: Problem,
        source: Pose,
        free: set[int],
        effectors: Sequence[Effector],
        carriers: Sequence[str],
        by_angles: Iterable[str],
    ) -> None:
        skeleton, names = problem.skeleton, {problem.skeleton.names[bone] for bone in free}
        self.coordinates = Coordinates(
            skeleton,
            source,
            {bone: problem.joint(bone) for bone in sorted(free)},
            [group for group in problem.groups if names.intersection(group.bones)],
            [relation for relation in problem.relations if names.intersection(relation.bones)],
            by_angles,
        )
        bones = [*(bone for effector in effectors for bone in effector.bones), *carriers]
        self.kinematics = Kinematics(
            Linkage(skeleton, self.coordinates, [*map(skeleton.index, bones)]), self.coordinates
        )
        self.effectors = EffectorSet(skeleton, self.kinematics, effectors)
        first = self.kinematics.forward(self.coordinates.start[:1], np.zeros(1, int))
        self.size = world_size(skeleton, self.effectors.matrices(first))
        self.packed: Tree | None = None


_last: dict[Hashable, KinematicTree] = {}


def kinematic_tree(
    problem: Problem,
    frames: Ints,
    free: set[int],
    effectors: Sequence[Effector],
    carriers: Sequence[str],
    by_angles: Iterable[str],
) -> KinematicTree:
    """The tree at some frames. Building it costs more than solving one pose, so that of the last pose is kept."""
    source = problem.source_pose.at_frames(frames)
    if len(source) > 1 or type(source) is not Pose or problem.groups or problem.relations:
        return KinematicTree(problem, source, free, effectors, carriers, by_angles)
    source = source.spread(1)  # a copy, which the caller cannot change
    channels = np.concatenate([source.location, source.rotation, source.scale, source.placement], None).tobytes()
    joints = frozenset((bone, problem.joint(bone)) for bone in free)
    key = problem.skeleton, channels, joints, tuple(effectors), tuple(carriers), tuple(by_angles)
    if (tree := _last.get(key)) is None:
        tree = KinematicTree(problem, source, free, effectors, carriers, by_angles)
        _last.clear()
        _last[key] = tree
    return tree
