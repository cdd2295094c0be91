"""The spacetime problem: the terms of a trajectory optimisation, on the B-splines of a window."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ...arrays import Floats, norm
from ...optimize.rows import Rows, cost
from ...optimize.term import Term
from ...solver.result import Result
from ..dynamics import demands as demanding
from ..dynamics.movement import Movement
from ..dynamics.setting import Setting
from . import terms as built_in
from .collocation import Collocation, Iterate, Window


class Spacetime(Collocation):
    """A trajectory optimisation problem, transcribed by direct collocation.

    Args:
        setting: The problem.
        initial: The IK solution of the problem. It is the first guess, and gives the residual offsets of goals that
            conflict or have partial influence.
        window: Which frames to optimise.
        bones: Which bones may move.
        effort: From 0, stay close, to 1, least effort. None: the terms are the only objective.
        demands: Velocities, throws and catches.
        terms: Further objectives and constraints.
        extra_frames: Frames that the terms read.
        angle_bones: Bones whose angles the terms read.
        held: Frames whose poses stay.

    Attributes:
        terms: All of them, with the given ones last.
        penalty_scale: The factor on the penalty weight that lets constraints hold against typed objectives, which
            have units.
    """

    def __init__(
        self,
        setting: Setting,
        initial: Result,
        window: Window,
        bones: Iterable[int],
        effort: float | None = 0.5,
        demands: Sequence[demanding.Demand] = (),
        terms: Sequence[Term[Iterate]] = (),
        extra_frames: Iterable[float] = (),
        angle_bones: Iterable[int] = (),
        held: Sequence[float] = (),
    ) -> None:
        bones = sorted(bones)
        super().__init__(setting, initial, window, bones, demands, [*extra_frames, *held], angle_bones)
        first = Iterate(self, self.movement(self.start), 0.0)
        self.penalty_scale: float = (
            max(1.0, abs(cost(rows for term in terms for rows in term.rows(first, False)))) ** 0.5
        )
        cap = built_in.MAX_GOAL_PENALTY * self.penalty_scale
        self.terms: list[Term[Iterate]] = [
            built_in.Effort(effort),
            *([] if effort is None else [built_in.SpeedLimit()]),
            *([] if effort in (None, 1) else [built_in.Nearness(self, 1 - effort)]),
            built_in.EquationsOfMotion(self),
            built_in.JointLimits(self, bones),
            built_in.Flight(),
            built_in.Demands(demands),
            *([built_in.HeldPoses(self, held)] if len(held) else []),
            built_in.Goals(cap, self, initial),
            built_in.GroundClearance(cap),
            built_in.UnitQuaternions(cap),
            *terms,
        ]

    def rows(self, unknowns: Floats, with_jacobian: bool, penalty_weight: float) -> list[Rows]:
        """All residual blocks of the cost, with the constraints as penalties of this weight."""
        return list(self.lazy_rows(unknowns, with_jacobian, penalty_weight))

    def lazy_rows(self, unknowns: Floats, with_jacobian: bool, penalty_weight: float) -> Iterator[Rows]:
        """As `rows`, computing each block when it is asked for, so that a caller can pause between them."""
        state = Iterate(self, self.movement(unknowns, with_jacobian), penalty_weight)
        return (rows for term in self.terms for rows in term.rows(state, with_jacobian) if rows.values.size)

    def free_force(self, movement: Movement) -> float:
        """The peak residual force on the floating base, in body weights. A torque is divided by its lever."""
        setting, body = self.setting, self.body
        pushes = (movement.torques().value * setting.levers(body))[self.grounded][:, body.unactuated]
        state = Iterate(self, movement, 1.0)
        flying = built_in.Flight().imbalance(state, 1.0).values if len(self.flying) else np.zeros((0, 6))
        largest = max(norm(pushes).max(initial=0) / (setting.weight * setting.size), norm(flying).max(initial=0))
        return float(largest * setting.size / setting.slide_lever)
