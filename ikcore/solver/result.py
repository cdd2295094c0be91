"""The result of a solve: a pose within the limits, and each goal's error."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Flags, Floats, norm
from ..figure.effectors import effector_poses
from ..figure.pose import Pose
from ..figure.scales import world_scale
from ..goals.base import Goal
from .log import SolveLog
from .problem import Problem
from .relations import relation_warnings

MET_DISTANCE = 5e-5
"""A goal is met within this share of the figure's size: a tenth of a millimetre on a person."""
MET_ANGLE = np.radians(0.05)
"""The largest angular error, in radians, at which a goal is met."""
_SINGLE_PRECISION = 4 * float(np.finfo(np.float32).eps)  # Blender cannot place a far-away figure more exactly


@dataclass(frozen=True, eq=False)
class Miss:
    """One goal's error on each frame, measured from its blended target. Where the goal is inactive it is met.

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
    """The best pose within the limits that a solver found.

    Attributes:
        problem: The problem that was solved.
        pose: The answer, with a row for each frame.
        notes: What the solver has to say besides the misses.
    """

    problem: Problem
    pose: Pose
    notes: tuple[str, ...] = ()
    _offsets: Mapping[Goal, Floats] = field(default_factory=dict, repr=False)  # the residual offsets of fading goals
    _log: SolveLog = field(default_factory=SolveLog, repr=False)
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
    def iterations(self) -> int:
        """The number of steps that the solver took, summed over the frames."""
        return self._log.iterations

    @property
    def stop_reason(self) -> str:
        """Why the solver stopped: "met", or else "time limit", "QP failure", "iteration limit" or "converged".

        "converged" is a local minimum that misses a goal. Of several frames' reasons, the first in this list is given.
        """
        return "met" if self.met else self._log.stop_reason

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
        """The notes, and sentences that name the relations and the pins that do not hold."""
        return self.warnings_in("{:.3g} units".format)

    def warnings_in(self, format_length: Callable[[float], str]) -> tuple[str, ...]:
        """`warnings`, with each length written by `format_length`."""
        notes = (*self.notes, *relation_warnings(self.problem, self.pose))
        if self._log.qp_failures and not self.met:
            notes += ("The solver could not compute some of its steps. Look for goals or couplings that contradict.",)
        missed = [miss for miss in self.misses if miss.pin and not miss.met.all()]
        if not missed:
            return notes
        listed = ", ".join(f'"{miss.goal}" by {_amount(miss, format_length)}' for miss in missed)
        if all(miss.met.all() for miss in replace(self, _measured_world=None).misses if miss.pin):
            return (*notes, f"The pins hold in the solved pose, but not as it is played: missed {listed}.")
        cause = "Pins conflict or are out of reach" if len(missed) > 1 else "A pin is out of reach"
        return (*notes, f"{cause}: missed {listed}. Move a pin, widen a limit or lengthen a chain.")

    def measured_on(self, world: Floats) -> "Result":
        """This result with its misses measured on other world matrices (F, B, 4, 4), such as Blender's own."""
        return replace(self, _measured_world=world)

    def _miss(self, goal: Goal) -> Miss:
        skeleton = self.problem.skeleton
        poses = effector_poses(self.world, skeleton, goal.reads)
        distance, angle = goal.miss(goal.seen(poses), np.arange(len(self.world)), self._offsets.get(goal, 0.0))
        scale = world_scale(self.world[:, skeleton.index(goal.reads[0].bone)])
        near = MET_DISTANCE * skeleton.size * scale + _SINGLE_PRECISION * norm(poses.points[:, 0])
        return Miss(goal.label, goal.pin, distance, angle, (distance <= near) & (angle <= MET_ANGLE))


def _amount(miss: Miss, format_length: Callable[[float], str]) -> str:
    distance, angle = format_length(miss.distance.max()), f"{np.degrees(miss.angle.max()):.3g} degrees"
    return distance if miss.angle.max() <= MET_ANGLE else f"{distance} and {angle}"
