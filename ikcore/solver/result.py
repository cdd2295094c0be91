"""What a solve answers: a legal pose, and how far it is from each goal."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, norm
from ..figure import rotations
from ..figure.effectors import effector_poses
from ..figure.pose import Pose
from ..goals.base import Goal
from .problem import Problem

MET_DISTANCE = 5e-5
"""A goal is met within this share of the figure's size: a tenth of a millimetre on a person."""
MET_ANGLE = np.radians(0.05)
_SINGLE_PRECISION = 4 * float(np.finfo(np.float32).eps)  # Blender cannot place a far-away figure more exactly


@dataclass(frozen=True, eq=False)
class Miss:
    """How far one goal is from its mark at each frame. Where the goal is absent it is met.

    Attributes:
        goal: The goal's name.
        pin: Whether it is a pin.
        distance: (F,), in world units.
        angle: (F,), in radians.
        met: (F,), whether both are negligible.
    """

    goal: str
    pin: bool
    distance: Floats
    angle: Floats
    met: Flags


@dataclass(frozen=True, eq=False)
class Result:
    """The best legal pose for a problem.

    Attributes:
        problem: What was asked.
        pose: The answer, with a row for each frame.
        notes: What the solver has to say besides the misses.
    """

    problem: Problem
    pose: Pose
    notes: tuple[str, ...] = ()
    _shifts: Mapping[Goal, Floats] = field(default_factory=dict, repr=False)  # the residuals at fading goals' marks
    _measured_world: Floats | None = field(default=None, repr=False)

    @cached_property
    def world(self) -> Floats:
        """Each bone's world matrix (F, B, 4, 4), on which the misses are measured."""
        return self.problem.skeleton.world(self.pose) if self._measured_world is None else self._measured_world

    @cached_property
    def misses(self) -> tuple[Miss, ...]:
        """One for each goal, in the problem's order."""
        return tuple(map(self._miss, self.problem.goals))

    @property
    def met(self) -> bool:
        """Whether every goal is met at every frame."""
        return all(miss.met.all() for miss in self.misses)

    @property
    def turned(self) -> Flags:
        """(B,), which bones' rotations differ from the source."""
        turned: Flags = (self.pose.rotation != self.problem.source_pose.rotation).any((0, 2))
        return turned

    @property
    def slid(self) -> Flags:
        """(B, 3), which location channels differ from the source."""
        slid: Flags = (self.pose.location != self.problem.source_pose.location).any(0)
        return slid

    @property
    def warnings(self) -> tuple[str, ...]:
        """The notes, and a sentence that names the pins that do not hold."""
        missed = [miss for miss in self.misses if miss.pin and not miss.met.all()]
        if not missed:
            return self.notes
        listed = ", ".join(f'"{miss.goal}" by {_amount(miss)}' for miss in missed)
        cause = "Pins conflict or are out of reach" if len(missed) > 1 else "A pin is out of reach"
        return (*self.notes, f"{cause}: missed {listed}. Move a pin, widen a limit or lengthen a chain.")

    def measured_on(self, world: Floats) -> "Result":
        """This result with its misses measured on other world matrices (F, B, 4, 4), such as Blender's own."""
        return replace(self, _measured_world=world)

    def _miss(self, goal: Goal) -> Miss:
        skeleton = self.problem.skeleton
        site = effector_poses(self.world, skeleton, goal.reads)
        distance, angle = goal.miss(goal.seen(site), np.arange(len(self.world)), self._shifts.get(goal, 0.0))
        scale = np.abs(rotations.even_scale(self.world[:, skeleton.index(goal.reads[0].bone), :3, :3]))
        near = MET_DISTANCE * skeleton.size * scale + _SINGLE_PRECISION * norm(site.points[:, 0])
        return Miss(goal.label, goal.pin, distance, angle, (distance <= near) & (angle <= MET_ANGLE))


def _amount(miss: Miss) -> str:
    distance, angle = f"{miss.distance.max():.4g}", f"{np.degrees(miss.angle.max()):.3g} degrees"
    return distance if miss.angle.max() <= MET_ANGLE else f"{distance} and {angle}"
