"""What the natural terms are built from: a body in its source pose, and how far the goals take it from there."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from ...arrays import UP, Floats, apply, cross, norm, transposed, unit
from ...figure import rotations
from ...figure.effectors import CentreOfMass, EffectorPose, effector_poses
from ...figure.masses import Masses
from ...figure.scales import GOAL_LEVER, world_scale
from ...figure.skeleton import Skeleton
from ...goals import Goal, OrientationGoal, PoseGoal, PositionGoal
from ...goals.balance import MassGoal
from ..body import LEFT, LEG, Limb
from ..bone_map import BoneMap, LimbMap, map_bones
from ..roles import find_roles
from ..stance import Stance

_HEAVY = {"pelvis", "hub", "spine", "neck", "head", "tail", "upper", "lower", "end"}


@dataclass(frozen=True, eq=False)
class Anatomy:
    """What the natural terms need to know of a body.

    Attributes:
        bones: Its bones by role.
        centre: Its centre of mass.
        fingers: All bones below its hands.
        tips: For a foot bone with no toe, the front of its sole (3,) in its own frame.
        palms: For each hand, a vector (3,) in its own frame that points out of the palm, as long as the arm.
    """

    bones: BoneMap
    centre: CentreOfMass
    fingers: frozenset[str]
    tips: Mapping[str, Floats]
    palms: Mapping[str, Floats]

    @classmethod
    def of(cls, stance: Stance, tips: Mapping[str, Floats] | None = None) -> "Anatomy":
        """The anatomy of a body. Masses are estimated from its main bones, since a skin takes too long for a drag."""
        skeleton, roles = stance.shape.skeleton, find_roles(stance)
        main = [name for name, role in roles.items() if role.part in _HEAVY and name in stance.shape.outline.parents]
        centre = CentreOfMass.of(skeleton, Masses.from_bones(skeleton, bones=main))
        fingers = frozenset(name for name, role in roles.items() if role.part == "finger")
        bones = map_bones(stance)
        palms = {arm.limb.end: _palm(stance, arm) for arm in bones.limbs if arm.limb.kind != LEG and arm.limb.end}
        return cls(bones, centre, fingers, tips or {}, palms)


def _palm(stance: Stance, arm: LimbMap) -> Floats:
    """See `Anatomy.palms`. A hand without a row of knuckles is taken to stand with its thumb in front."""
    shape, joints = stance.shape, stance.joints(arm.limb)[:, stance.pose]
    knuckles = stance.heads[[shape.index(chain[0]) for name, chain in arm.fingers.items() if name != "thumb"]]
    along, aside = joints[2] - joints[1], stance.forward
    if len(knuckles) > 1:
        along, aside = knuckles.mean(0) - joints[2], knuckles[0] - knuckles[-1]
    normal = unit(cross(along, aside)) * (1 if arm.limb.side == LEFT else -1) * norm(np.diff(joints, axis=0)).sum()
    return np.linalg.solve(shape.world[stance.pose, shape.index(arm.limb.end), :3, :3], normal)


class Edit(NamedTuple):
    """How far the goals are from the source pose, on F frames or on one.

    Attributes:
        distance: (F,), the largest distance of a goal, in the world. A turn alone counts by its arc.
        shifts: For each bone with a position or pose goal, the vector (F, 3) from its source to that target.
        yaw: (F,), the angle about the vertical by which a goal turns the trunk.
    """

    distance: Floats
    shifts: Mapping[str, Floats]
    yaw: Floats

    def shift(self, bones: Iterable[str]) -> Floats:
        """The shift of the first of these bones that has one, or zero."""
        return next((self.shifts[bone] for bone in bones if bone in self.shifts), np.zeros((1, 3)))


class Preference(NamedTuple):
    """A goal that the source pose meets, and how its target moves with the edit, if it does.

    Attributes:
        goal: The goal.
        cause: What the target depends on. While that stays the same, the target is not computed again.
        target: The target, given the cause.
    """

    goal: Goal
    cause: Callable[[Edit], Floats] | None = None
    target: Callable[[Floats], Floats] = np.asarray


class SourceBody:
    """A body with the world matrices (F, B, 4, 4) of its source pose. World Z is up.

    Attributes:
        handedness: -1 if the body is mirrored, else 1.
    """

    def __init__(self, skeleton: Skeleton, world: Floats, anatomy: Anatomy) -> None:
        self.skeleton, self.world, self.anatomy, self.bones = skeleton, world, anatomy, anatomy.bones
        self.legs = [each.limb for each in self.bones.limbs if each.limb.kind == LEG]
        self.arms = [each for each in self.bones.limbs if each.limb.kind != LEG and each.limb.side and each.limb.end]
        self.handedness = np.sign(np.linalg.det(world[0, skeleton.index(self.bones.limbs[0].limb.upper), :3, :3]))
        self._lever = GOAL_LEVER * skeleton.size * float(world_scale(world[0, 0]))
        self._turns: dict[str, Floats] = {}
        self._measured: dict[Goal, tuple[Floats, Floats | None]] = {}
        self._poses: dict[object, EffectorPose] = {}

    def head(self, bone: str) -> Floats:
        """A bone's head (F, 3)."""
        return self.world[:, self.skeleton.index(bone), :3, 3]

    def turn(self, bone: str) -> Floats:
        """A bone's rotation (F, 3, 3), as goals measure it."""
        if bone not in self._turns:
            self._turns[bone] = rotations.rotation_part(self.world[:, self.skeleton.index(bone)])
        return self._turns[bone]

    def seen_from(self, bone: str, vectors: Floats) -> Floats:
        """World vectors (F, 3) in a bone's axes."""
        return apply(transposed(self.turn(bone)), vectors)

    def joints(self, limb: Limb) -> tuple[Floats, Floats, Floats]:
        """A limb's hip, knee and ankle (F, 3). With no foot, the ankle is the lower bone's tail."""
        lower = self.skeleton.index(limb.lower)
        tail = self.world[:, lower, :3] @ (0, self.skeleton.bones[lower].length, 0, 1)
        return self.head(limb.upper), self.head(limb.lower), self.head(limb.end) if limb.end else tail

    def length(self, limb: Limb) -> float:
        """A limb's length in the world."""
        return float(norm(np.diff(self.joints(limb), axis=0)).sum(0).mean())

    def below(self, bone: str) -> list[str]:
        """A bone and all that it carries, the bone first."""
        carried = self.skeleton.carried_by([self.skeleton.index(bone)])
        return list(dict.fromkeys([bone, *(self.skeleton.names[each] for each in sorted(carried))]))

    @cached_property
    def trunk(self) -> Floats:
        """The direction (F, 3) from the hips to the shoulders, or up for a body that lacks either."""
        if not (self.legs and self.arms):
            return UP[None]
        ends = (self.legs, [arm.limb for arm in self.arms])
        hips, shoulders = (np.mean([self.head(limb.upper) for limb in limbs], 0) for limbs in ends)
        return unit(shoulders - hips)

    def edit(self, goals: Iterable[Goal]) -> Edit:
        """Measures goals on the source pose. Influence scales both the distance and the shifts."""
        self._measured = {goal: self._measured.get(goal) or self._measure(goal) for goal in goals}
        distance = reduce(np.maximum, (distance for distance, _ in self._measured.values()), np.zeros(1))
        shifts = {goal.bone: shift for goal, (_, shift) in self._measured.items() if shift is not None}
        trunk = self.bones.pelvis, *self.bones.spine
        turning = (
            goal for goal in self._measured if goal.bone in trunk and isinstance(goal, OrientationGoal | PoseGoal)
        )
        yaws = [self._yaw(goal) for goal in turning if goal.relative_to is None and goal.free_axis is None]
        return Edit(distance, shifts, yaws[-1] if yaws else np.zeros(1))

    def _yaw(self, goal: Goal) -> Floats:
        turn = goal.target_rotations @ transposed(self.turn(goal.bone))
        return np.arctan2(turn[:, 1, 0] - turn[:, 0, 1], turn[:, 0, 0] + turn[:, 1, 1]) * goal.presence

    def _measure(self, goal: Goal) -> tuple[Floats, Floats | None]:
        if goal.reads not in self._poses:
            self._poses[goal.reads] = effector_poses(self.world, self.skeleton, goal.reads)
        poses = self._poses[goal.reads]
        if holds_point(goal):
            shift = (goal.target_points - poses.points[:, 0]) * goal.presence[:, None]
            return norm(shift), shift
        frames = max(len(self.world), *goal.frame_counts)
        poses = EffectorPose(*(np.broadcast_to(part, (frames, *part.shape[1:])) for part in poses))
        gap, angle = goal.miss(goal.seen(poses), np.arange(frames), 0)
        return (gap + self._lever * angle) * goal.presence, None


def holds_point(goal: Goal) -> bool:
    """Whether a goal holds a point of its bone at a place in the world."""
    return isinstance(goal, PositionGoal | PoseGoal) and goal.relative_to is None


def turns_bone(goal: Goal) -> bool:
    """Whether a goal's own bone turns for it. It doesn't for a goal on its head alone."""
    return goal.turns or any(goal.effectors[0].offset)


def presence_on(bones: Iterable[str], goals: Iterable[Goal]) -> Floats:
    """The largest influence (F,) of the goals that read any of these bones. Those on the centre of mass don't count."""
    names, presence = set(bones), np.zeros(1)
    for goal in goals:
        if not isinstance(goal, MassGoal) and any(effector.bone in names for effector in goal.reads):
            presence = np.maximum(presence, goal.presence)
    return presence
