"""The input of a solve: a skeleton, its source motion, and goals."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

from numpy.typing import ArrayLike

from ..capacity import require_clip_fits
from ..collision import Collision
from ..errors import GoalError, SkeletonError
from ..figure.couplings import Group, Relation
from ..figure.directions import basis_along
from ..figure.effectors import Effector
from ..figure.joints import FREE, LOCKED, Joint
from ..figure.planar import in_plane
from ..figure.pose import Pose
from ..figure.skeleton import Skeleton
from ..goals.base import Goal

MAX_GOALS = 1_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Goals for a skeleton over one or more frames.

    Attributes:
        skeleton: The bones and their limits.
        goals: Any number, of any kinds.
        source: The pose to stay close to: one for all frames, or one for each. By default the rest pose.
        floating: The bone that may also translate. Bones above it never move.
        groups, relations: Couplings between joints. If one of their bones may move, all may.
        comfort: The reference pose of the posture cost, in place of the source. Every goal outranks it.
        planar: "X", "Y", "Z" or a direction in the skeleton's space. Bones turn only about it and slide only across
            it, which keeps a flat figure in its plane.
        collision: The body's shape, and what it must stay out of. By default nothing collides.
        preferences: Goals of the lowest priority, which are never reported as missed. Each adds its weight, times its
            influence, times its squared residual to the posture cost. One counts only where the goals move what it
            reads, and frees no further bone unless it has a `chain_length`.
    """

    skeleton: Skeleton
    goals: Sequence[Goal]
    source: Pose | None = None
    floating: str | None = None
    _: KW_ONLY
    groups: Sequence[Group] = ()
    relations: Sequence[Relation] = ()
    comfort: Pose | None = None
    planar: str | ArrayLike | None = None
    collision: Collision | None = None
    preferences: Sequence[Goal] = ()

    def __post_init__(self) -> None:
        if len(self.goals) > MAX_GOALS:
            raise GoalError(f"There are {len(self.goals)} goals. Give at most {MAX_GOALS}.")
        for pose in (self.source, self.comfort):
            if pose is not None:
                self.skeleton.check(pose)
        if self.planar is not None and basis_along(self.planar) is None:
            raise SkeletonError(f'A plane cannot face {self.planar}. Give "X", "Y", "Z" or a direction.')
        for goal in (*self.goals, *self.preferences):
            self._check_goal(goal)
        for coupling in self._couplings:
            for name in coupling.bones:
                self.skeleton.index(name)
        if self.floating is not None:
            bone = self.skeleton.index(self.floating)
            replace(self.skeleton.bones[bone], joint=self.joint(bone)).check()
        if self.collision:
            self.collision.check(self.skeleton, self.frames)
        require_clip_fits(self.frames, len(self.skeleton), len(self.goals))
        if any(pose is not None and len(pose) not in (1, self.frames) for pose in (self.source, self.comfort)):
            raise SkeletonError(f"The source and the comfort pose must each have 1 or {self.frames} frames.")

    def _check_goal(self, goal: Goal) -> None:
        try:
            for effector in goal.reads:
                for bone in effector.bones:
                    self.skeleton.index(bone)
        except SkeletonError as error:
            raise GoalError(f'Goal "{goal.label}": {error}') from None
        if odd := goal.frame_counts - {1, self.frames}:
            raise GoalError(f'Goal "{goal.label}" has {min(odd)} frames. Give it 1, or {self.frames} like the rest.')

    @cached_property
    def frames(self) -> int:
        """How many frames there are."""
        goals = (*self.goals, *self.preferences)
        shapes = self.collision.frame_counts if self.collision else ()
        return max([len(self.source_pose), *shapes, *(count for goal in goals for count in goal.frame_counts)])

    @cached_property
    def source_pose(self) -> Pose:
        """The source, or the rest pose in its absence."""
        return self.skeleton.rest_pose() if self.source is None else self.source

    def with_targets(self, targets: Sequence[ArrayLike | None]) -> "Problem":
        """This problem with other targets, of as many frames, for its goals; None keeps a goal's own."""
        if len(targets) != len(self.goals):
            raise GoalError(f"There are {len(targets)} targets for {len(self.goals)} goals. Give one for each.")
        goals = [goal if to is None else goal.with_target(to) for goal, to in zip(self.goals, targets, strict=True)]
        problem = copy(self)  # all else has been checked
        object.__setattr__(problem, "goals", goals)
        return problem

    def joint(self, bone: int) -> Joint:
        """How a bone may move, once the floating bone and the plane are taken into account."""
        joint = self.skeleton.bones[bone].joint
        if bone in self._above_floating:
            return Joint.fixed()
        if self.skeleton.names[bone] == self.floating and joint.slide == LOCKED:
            joint = replace(joint, slide=(FREE, FREE, FREE))
        basis = None if self.planar is None else basis_along(self.planar)
        return joint if basis is None else in_plane(self.skeleton, bone, joint, basis[:, 2])

    def chain(self, goal: Goal) -> set[int]:
        """The bones that may move for a goal."""
        if not goal.chain_length and goal in self.preferences:
            return set()
        if goal.parts:
            return set().union(*map(self.chain, goal.parts))
        bones = {bone for effector in goal.driven for bone in self._chain(effector, goal.chain_length)}
        bones -= {bone for effector in goal.spared for bone in self._chain(effector, 0)}
        if goal.relative_to is not None:
            # Bones that carry both ends alike cannot matter. With no chain length, both ends move.
            other_end = set(self.skeleton.lineage(self.skeleton.index(goal.relative_to)))
            shared = other_end.intersection(*(self.skeleton.lineage(self.skeleton.index(e.bone)) for e in goal.driven))
            bones = (bones if goal.chain_length or goal.spared else bones | other_end) - shared
        return self.with_coupled(bone for bone in bones if self._can_move(bone))

    def free(self, goals: Iterable[Goal]) -> set[int]:
        """The bones that may move for some goals: those of their chains, and those that give way in a collision."""
        moved, skeleton, collision = set().union(*map(self.chain, goals)), self.skeleton, self.collision
        if collision is None:
            return moved
        yielding = set(skeleton.needed_for(collision.capsules.indices(skeleton).tolist()))
        if not collision.fix_source:
            yielding &= skeleton.carried_by(moved)
        held = (self.movers(goal) for goal in self.goals if goal.presence.any())
        yielding = yielding.difference(map(skeleton.index, collision.rigid), *held)
        return moved | self.with_coupled(filter(self._can_move, yielding))

    def movers(self, goal: Goal) -> set[int]:
        """The bones whose motion changes a goal's residual, whether or not they are in its chain."""
        points = [part for effector in goal.reads for part in effector.parts]
        bones = [(self.skeleton.index(point.bone), self._moves_itself(point)) for point in points]
        firsts = [first for bone, itself in bones for first in ([bone] if itself else self.skeleton.inputs(bone))]
        return set(self.skeleton.needed_for(firsts))

    def with_coupled(self, bones: Iterable[int]) -> set[int]:
        """These bones, and all that groups and relations couple to them."""
        coupled = set(bones)
        couplings = [set(map(self.skeleton.index, coupling.bones)) for coupling in self._couplings]
        while joining := [coupling for coupling in couplings if coupling & coupled and not coupling <= coupled]:
            coupled.update(*joining)
        return coupled

    def _chain(self, effector: Effector, length: int) -> Iterable[int]:
        return self.skeleton.chain(self.skeleton.index(effector.bone), length, self._moves_itself(effector))

    def _moves_itself(self, effector: Effector) -> bool:
        """Turning a bone does not move its own head."""
        return effector.turns or any(effector.offset) or self.joint(self.skeleton.index(effector.bone)).slide != LOCKED

    def _can_move(self, bone: int) -> bool:
        joint = self.joint(bone)
        return joint.turn != LOCKED or joint.slide != LOCKED

    @property
    def _couplings(self) -> list[Group | Relation]:
        return [*self.groups, *self.relations]

    @cached_property
    def _above_floating(self) -> set[int]:
        if self.floating is None:
            return set()
        bone = self.skeleton.index(self.floating)
        return set(self.skeleton.needed_for([bone])) - {bone}
