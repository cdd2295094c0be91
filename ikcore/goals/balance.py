"""Keep the centre of mass over a point."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Ints, apply, at_frames
from ..errors import GoalError
from ..figure import rotations
from ..figure.effectors import CentreOfMass, Effector, EffectorPose
from .base import Goal, Residual, Row

_MIN_MASS_SHARE = 0.01  # no bone joins the chain only to move a part with less than this share of the mass


@dataclass(frozen=True, eq=False)
class MassGoal(Goal):
    """A goal on the centre of mass. Its `bone` matters only with a chain length: just that bone's chain then moves.

    Attributes:
        centre: The figure's, from `CentreOfMass.of(skeleton, masses)`.
        up: The direction against gravity.
    """

    _: KW_ONLY
    centre: CentreOfMass
    up: str | ArrayLike = "Z"

    def __post_init__(self) -> None:
        if self.relative_to is not None:
            raise GoalError(f'Goal "{self.label}" works against gravity, so it cannot be relative to a bone.')

    @property
    def effectors(self) -> tuple[Effector, ...]:
        """The centre of mass."""
        return (self.centre,)

    @cached_property
    def driven(self) -> tuple[Effector, ...]:
        """The body parts whose share of the mass is not negligible."""
        if self.chain_length:
            return (Effector(self.bone, turns=True),)
        least = min(_MIN_MASS_SHARE, max(self.centre.shares) / 4)
        return tuple(part for part, share in zip(self.centre.parts, self.centre.shares, strict=True) if share >= least)


@dataclass(frozen=True, eq=False)
class BalanceGoal(MassGoal):
    """The centre of mass is straight above or below the target.

    Attributes:
        carrier: A bone in whose frame the target is given, such as a foot. It takes the place of `relative_to`.
    """

    _: KW_ONLY
    carrier: str | None = None

    rows = (Row.LENGTH,) * 2

    @property
    def effectors(self) -> tuple[Effector, ...]:
        """The centre of mass, and the carrier if there is one."""
        return super().effectors + (() if self.carrier is None else (Effector(self.carrier, turns=True),))

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The horizontal part of the vector from the target to the centre of mass."""
        horizontal, target = self.basis("up")[:, :2].T, at_frames(self.target_points, frames)
        if self.carrier is None:
            return Residual((poses.points[:, 0] - target) @ horizontal.T, horizontal)
        lever = apply(poses.rotations[:, 1], target)
        by_turn = np.concatenate([np.zeros((len(lever), 2, 3)), horizontal @ rotations.skew(lever)], 2)
        return Residual(
            (poses.points[:, 0] - poses.points[:, 1] - lever) @ horizontal.T,
            np.hstack([horizontal, -horizontal]),
            by_turn,
        )
