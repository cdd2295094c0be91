"""The goal interface: a residual of effector poses, with its Jacobian. Pink and mink call this a task.

A goal knows no skeleton. `goal_jacobian` carries its derivatives on to the joints.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import Enum
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, at_frames, norm
from ..capacity import unusable
from ..errors import GoalError
from ..figure import rotations
from ..figure.directions import basis_along
from ..figure.effectors import Effector, EffectorJacobian, EffectorPose
from ..optimize.term import Priority

Item = TypeVar("Item")

_TARGET_FREE = ("reads", "weights", "_own_presence", "_bases")  # cached properties that outlast a change of target


class Row(Enum):
    """The type of one row of a residual, which sets its unit and whether it is an equality or an inequality."""

    LENGTH = "a length in the world that should be zero"
    AT_MOST = "a length in the world that should be zero or less"
    ANGLE = "an angle in radians that should be zero"


class Residual(NamedTuple):
    """A goal's residual r of R rows on F frames, and its Jacobians with respect to the poses of its E effectors.

    A Jacobian that is the same on every frame may leave out the first axis. None stands for zero.

    Attributes:
        residual: (F, R).
        by_point: (F, R, 3 E), dr/dp, for the effectors' positions p.
        by_turn: (F, R, 3 E), dr/dw, for small rotations w of the effectors about the axes in which the poses are given.
    """

    residual: Floats
    by_point: Floats | None = None
    by_turn: Floats | None = None


@dataclass(frozen=True, eq=False)
class Goal(ABC):
    """Base class of goals: a residual between an effector, which is a point on a bone, and a target.

    A subclass defines `rows` and `measure`, and sets `turns` if it uses the effector's rotation.

    Attributes:
        bone: The effector's bone.
        target: A point (3,) or a matrix (4, 4), or one for each frame: (F, 3) or (F, 4, 4).
        offset: The effector, from the bone's head in the bone's axes.
        pin: A pin is exact, and outranks every weighted goal.
        weight: The factor on the squared residual, among goals of one priority: twice the weight, half the miss.
            At 0 the goal is inactive, unless it is a pin. One number, or one for each frame.
        influence: From 0 to 1, or one for each frame. At 0 the goal is inactive. At w, the residual is held at
            (1 - w) times its value without the goal, which blends the target.
        chain_length: How many bones may move for this goal, counted up from the first that moves the effector.
            0: all, up to the floating bone or the root.
        relative_to: A bone in whose frame the target is given (its head, and its rotation without stretch). The
            goal is then a relation between two bones.
        name: For reports and errors. By default the bone's.
    """

    bone: str
    target: ArrayLike
    _: KW_ONLY
    offset: ArrayLike = (0.0, 0.0, 0.0)
    pin: bool = False
    weight: ArrayLike = 1.0
    influence: ArrayLike = 1.0
    chain_length: int = 0
    relative_to: str | None = None
    name: str = ""

    turns: ClassVar[bool] = False
    """Whether the goal reads its bone's rotation."""

    @property
    @abstractmethod
    def rows(self) -> tuple[Row, ...]:
        """The type of each row of the residual. A class attribute will do."""

    @abstractmethod
    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The residual and its Jacobians.

        Args:
            poses: The poses of `effectors` on F frames, in the world or in the frame of `relative_to`.
            frames: (F,), the index of each of those frames into per-frame data such as `target_points`.
        """

    @property
    def label(self) -> str:
        """The goal's name in reports and errors."""
        return self.name or self.bone

    @property
    def priority(self) -> Priority:
        """The priority level."""
        return Priority.PIN if self.pin else Priority.WEIGHTED

    @property
    def effectors(self) -> tuple[Effector, ...]:
        """The effectors whose poses `measure` takes."""
        x, y, z = self._numbers("offset", (3,))[0].tolist()
        return (Effector(self.bone, (x, y, z), self.turns),)

    @property
    def driven(self) -> tuple[Effector, ...]:
        """The effectors whose chains may move for this goal."""
        return self.effectors

    @property
    def spared(self) -> tuple[Effector, ...]:
        """The effectors whose chains do not move for this goal."""
        return ()

    @property
    def parts(self) -> Sequence["Goal"]:
        """The sub-goals of a composite goal. Its chain is the union of theirs."""
        return ()

    @cached_property
    def reads(self) -> tuple[Effector, ...]:
        """Every effector whose world pose is needed: `effectors`, then the bone `relative_to` if there is one."""
        return self.effectors + (() if self.relative_to is None else (Effector(self.relative_to, turns=True),))

    @cached_property
    def target_points(self) -> Floats:
        """The target's positions (F, 3), with F = 1 for a static target."""
        target = self._numbers("target", (3,), (4, 4))
        return target if target.ndim == 2 else np.ascontiguousarray(target[:, :3, 3])

    @cached_property
    def target_rotations(self) -> Floats:
        """The target's rotations (F, 3, 3), without scale or mirroring. For a point, the identity."""
        target = self._numbers("target", (3,), (4, 4))
        if target.ndim == 2:
            return np.eye(3)[None]
        if not np.linalg.det(target[:, :3, :3]).all():
            raise GoalError(f'The target of goal "{self.label}" has a scale of zero, so no axes. Give it some scale.')
        return rotations.rotation_part(target)

    @cached_property
    def weights(self) -> Floats:
        """The weight (F,), with F = 1 for one that does not change."""
        return self._numbers("weight", ())

    @cached_property
    def presence(self) -> Floats:
        """The effective influence (F,): `influence`, or zero for a weighted goal of weight 0."""
        return self._own_presence

    @cached_property
    def _own_presence(self) -> Floats:
        influence = self._numbers("influence", ())
        if ((influence < 0) | (influence > 1)).any():
            raise GoalError(f'The influence of goal "{self.label}" must lie from 0 to 1.')
        if (self.weights < 0).any() or self.chain_length < 0:
            raise GoalError(f'The weight and the chain length of goal "{self.label}" must be 0 or more.')
        if len({1, len(influence), len(self.weights)}) > 2:
            raise GoalError(f'The influence and the weight of goal "{self.label}" must have the same frames.')
        return influence * (self.pin | (self.weights > 0))

    @property
    def frame_counts(self) -> set[int]:
        """The lengths of the goal's per-frame arrays. Each must be 1 or the problem's frame count."""
        return {len(self.target_points), len(self.presence)}

    def with_target(self, target: ArrayLike) -> "Goal":
        """A copy with another target, which must have the same number of frames."""
        goal = replace(self, target=target)
        goal.__dict__.update({name: self.__dict__[name] for name in _TARGET_FREE if name in self.__dict__})
        if len(goal.target_points) != len(self.target_points):
            raise GoalError(f'The new target of goal "{self.label}" must have {len(self.target_points)} frames.')
        return goal

    def seen(self, poses: EffectorPose) -> EffectorPose:
        """Converts the world poses of `reads` to the poses that `measure` takes."""
        return poses if self.relative_to is None else poses.seen_from_last()

    def measure_in_world(self, poses: EffectorPose, frames: Ints) -> Residual:
        """`measure` as a function of the world poses of `reads`, with Jacobians with respect to those."""
        measure = self.measure(self.seen(poses), frames)
        if self.relative_to is None:
            return measure
        identity = np.eye(6 * len(self.reads)).reshape(2, 1, len(self.reads), 3, -1)
        jacobian = goal_jacobian(self, measure, poses, EffectorJacobian(*identity))
        return Residual(measure.residual, *np.split(jacobian, 2, -1))

    def miss(self, poses: EffectorPose, frames: Ints, residual_offset: Floats | float) -> tuple[Floats, Floats]:
        """The position error (F,) and angle error (F,) of the residual less its offset; zero where inactive."""
        return self._error_norms(self.measure(poses, frames).residual - residual_offset, self.rows, frames)

    def _error_norms(self, residual: Floats, rows: Sequence[Row], frames: Ints) -> tuple[Floats, Floats]:
        one_sided, angular = (np.array([row is kind for row in rows]) for kind in (Row.AT_MOST, Row.ANGLE))
        residual = np.where(one_sided, residual.clip(0), residual) * (at_frames(self.presence, frames) > 0)[:, None]
        return norm(residual[:, ~angular]), norm(residual[:, angular])

    def basis(self, field: str) -> Floats:
        """A rotation (3, 3) whose last column is the axis that a field names."""
        if field not in self._bases:
            axis = getattr(self, field)
            basis = basis_along(axis if isinstance(axis, str) else self._numbers(field, (3,))[0])
            if basis is None:
                raise GoalError(f'The {field} of goal "{self.label}" must be "X", "-Y" or the like, or a direction.')
            self._bases[field] = basis
        return self._bases[field]

    @cached_property
    def _bases(self) -> dict[str, Floats]:
        return {}

    def _numbers(self, field: str, *shapes: tuple[int, ...]) -> Floats:
        """A field as a finite array (F, *shape), for one of `shapes`. Raises GoalError otherwise."""

        def wanted() -> str:
            return f'The {field} of goal "{self.label}" must be numbers of shape {" or ".join(map(str, shapes))}'

        try:
            values = np.asarray(getattr(self, field), float)
        except (TypeError, ValueError):
            raise GoalError(f"{wanted()}.") from None
        if values.shape in shapes:
            values = values[None]
        if values.shape[1:] not in shapes or not values.size or not values.ndim:
            raise GoalError(f"{wanted()}, once or for each frame; it has shape {values.shape}.")
        if np.count_nonzero(wrong := ~np.isfinite(values) if field == "weight" else unusable(values)):
            row = np.argwhere(wrong)[0, 0]
            raise GoalError(f'The {field} of goal "{self.label}" is not a number in row {row}, or huge. Correct it.')
        return values


def goal_jacobian(
    goal: Goal,
    residual: Residual,
    poses: EffectorPose,
    motion: EffectorJacobian,
    reads: slice = slice(None),
    out: Floats | None = None,
) -> Floats:
    """The chain rule from a goal's residual to C variables: J = by_point @ velocities + by_turn @ spins.

    For a goal with `relative_to`, the effectors' Jacobian is first expressed in that bone's frame.

    Args:
        goal: The goal.
        residual: What its `measure` returned.
        poses: The world poses of some effectors.
        motion: Their Jacobian with respect to the variables.
        reads: Which of those effectors are `goal.reads`. By default all.
        out: (F, R, C), filled with zeros, to receive the result.

    Returns:
        The Jacobian (F, R, C).
    """
    if goal.relative_to is not None:
        motion, reads = motion.of(reads).seen_from_last(poses.of(reads)), slice(None)
    (_, by_point, by_turn), (velocities, spins), count = residual, motion, len(motion.velocities)
    if out is None:
        out = np.zeros((count, len(goal.rows), velocities.shape[-1]))
    if by_point is not None:
        np.matmul(by_point, velocities[:, reads].reshape(count, by_point.shape[-1], -1), out)
    if by_turn is not None:
        out += by_turn @ spins[:, reads].reshape(count, by_turn.shape[-1], -1)
    return out


def distinct(items: Sequence[Item]) -> tuple[list[Item], Ints]:
    """The unique objects among `items`, by identity, and each item's index into them."""
    objects = {id(item): item for item in items}
    indices = {key: index for index, key in enumerate(objects)}
    return list(objects.values()), np.array([indices[id(item)] for item in items])
