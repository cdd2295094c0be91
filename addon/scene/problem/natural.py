"""Adds a character's natural terms to its problems, as its switches and its pins ask."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

import numpy as np

from ...core import Floats, ikcore
from ...properties.goal import TetherGoal
from ...properties.types import Rig
from ..control_rig.outline import read_outline
from ..rig.armature import read_skeleton
from ..rig.limits import read_joint
from .character import read_body
from .surface import read_surface

natural = ikcore.anatomy.natural


class NaturalReader:
    """Reads a rig's switches at once, and its anatomy when that is first needed.

    Args:
        rig: The armature object.
        skeleton: Its bones as the solver sees them.
        extra: The names of goals that the user places without storing them, such as a drag's.
    """

    def __init__(self, rig: Rig, skeleton: ikcore.Skeleton, extra: Collection[str]) -> None:
        self._rig, self._skeleton, posing = rig, skeleton, rig.tether.posing
        self._habits = natural.PostureOptions(
            *(getattr(posing, f"use_{habit}") for habit in natural.PostureOptions._fields)
        )
        goals = [goal for goal in rig.tether.goals if goal.enabled]
        self._edits = {*extra, *(goal.label for goal in goals)} if any(self._habits) else set()
        self._heels = {(goal.label, goal.bone) for goal in goals if goal.heel_lift and goal.can_lift_heel}

    def posture(self, problem: ikcore.Problem) -> natural.NaturalPosture:
        """The natural terms of a problem on the solver's skeleton. Looking at something is no edit of the body."""
        goals = list(enumerate(problem.goals))
        edits = [n for n, goal in goals if goal.label in self._edits and not isinstance(goal, ikcore.AimGoal)]
        heels = [n for n, goal in goals if (goal.label, goal.bone) in self._heels]
        return natural.NaturalPosture(problem, self.anatomy if edits or heels else None, self._habits, edits, heels)

    @cached_property
    def anatomy(self) -> natural.Anatomy | None:
        """None for a rig with no body, or one that has lost a bone of it. Its goals are solved without these terms."""
        rig, outline = self._rig, read_outline(self._rig)
        if rig.tether.character.limbs:
            with suppress(ikcore.TetherError):
                skeleton = read_skeleton(rig, joints=False) if outline else self._skeleton
                stance = ikcore.anatomy.Stance(ikcore.anatomy.Shape(skeleton, None, outline), read_body(rig))
                return natural.Anatomy.of(stance, _tips(rig))
        return None


def as_solved(stored: TetherGoal, goal: ikcore.Goal, skeleton: ikcore.Skeleton, world: Floats) -> ikcore.Goal:
    """What is held exactly of a stored goal: with Heel Lift, the ball of the foot. `world` is (B, 4, 4)."""
    if not (stored.heel_lift and stored.can_lift_heel and natural.is_flat_pin(goal)):
        return goal
    rig = stored.id_data
    toe = next(leg.toe for leg in rig.tether.character.legs if leg.end == stored.bone)
    joint = read_joint(rig.pose.bones[toe]) if toe else None
    return natural.hinged_at_ball(goal, skeleton, world, toe, None if toe else _tips(rig).get(stored.bone), joint)


def _tips(rig: Rig) -> dict[str, Floats]:
    """The front of the sole of each foot that has no toe, in the foot's frame."""
    feet = {leg.upper: leg.end for leg in rig.tether.character.legs if leg.end and not leg.toe}
    tips, bones = {}, rig.data.bones
    for sole in read_surface(rig).soles if feet else ():
        if foot := feet.get(sole.leg):
            to_foot = np.array(bones[foot].matrix_local.inverted() @ bones[sole.bones[2]].matrix_local)
            tips[foot] = to_foot[:3] @ (*sole.points[2].mean(0), 1)
    return tips
