"""Pole goal: turns a knee or an elbow towards a point."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import TINY, Floats, Ints, at_frames, cross, dot
from ..figure.effectors import Effector, EffectorPose
from ..optimize.term import Priority
from .base import Goal, Residual, Row

STRAIGHT = 5e-3  # of the limb's length: nearer than this to the limb's axis, a knee's direction is ill-defined


@dataclass(frozen=True, eq=False)
class PoleGoal(Goal):
    """A limb swivels about the line between its ends until the effector, the knee or elbow, faces the target.

    Unless it is a pin, its priority is below every other goal's. Its residual is zero for a straight limb,
    unless `offset` puts the effector a little in front of the knee: the limb then faces the target before it bends.

    Attributes:
        start: The bone at whose head the limb starts. With no chain length, no bone above it moves for the pole.
        end, end_offset: The point at which it ends.
    """

    _: KW_ONLY
    start: str
    end: str
    end_offset: ArrayLike = (0.0, 0.0, 0.0)

    rows = (Row.ANGLE,)

    @property
    def priority(self) -> Priority:
        """See `Goal`."""
        return Priority.PIN if self.pin else Priority.POLE

    @property
    def effectors(self) -> tuple[Effector, ...]:
        """The knee, the start and the end."""
        x, y, z = self._numbers("end_offset", (3,))[0].tolist()
        return (*super().effectors, Effector(self.start), Effector(self.end, (x, y, z)))

    @property
    def driven(self) -> tuple[Effector, ...]:
        """The head of the knee's bone, so that the knee itself does not bend for the pole."""
        return (Effector(self.bone),)

    @property
    def spared(self) -> tuple[Effector, ...]:
        """The start of the limb, unless there is a chain length."""
        return () if self.chain_length else self.effectors[1:2]

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The swivel angle from the target to the knee, faded to zero as either nears the limb's axis."""
        knee, start, end = poses.points.swapaxes(0, 1)
        length = np.sqrt(_dot(end - start, end - start)) + TINY
        axis = (end - start) / length
        arms = np.array(np.broadcast_arrays(knee - start, at_frames(self.target_points, frames) - start)) / length
        along = _dot(arms, axis)
        out = arms - along * axis
        squares = _dot(out, out)
        angle = np.arctan2(_dot(cross(out[1], out[0]), axis), _dot(out[1], out[0]))
        fade = np.minimum(squares / STRAIGHT**2, 1).prod(0)
        # The fade's derivative is left out, or the solver would meet a pole by straightening the limb.
        by_arms = fade * cross(axis, out) / (squares * length + TINY) * np.array([1, -1])[:, None, None]
        by_end = -(along * by_arms + _dot(by_arms, out) * axis).sum(0)
        by_point = np.concatenate([by_arms[0], -by_arms.sum(0) - by_end, by_end], 1)
        return Residual(angle * fade, by_point[:, None])


def _dot(a: Floats, b: Floats) -> Floats:
    return dot(a, b)[..., None]
