"""What every goal has. A goal turns points and axes into a residual and its derivative, and knows no skeleton."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import Enum, IntEnum
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, at_frames, norm
from ..errors import GoalError
from ..figure import rotations
from ..figure.directions import basis_along
from ..figure.effectors import Effector, EffectorJacobian, EffectorPose

Item = TypeVar("Item")


class Priority(IntEnum):
    """A lower number comes strictly first."""

    LIMIT = 0
    ROOT = 1
    PIN = 2
    WEIGHTED = 3
    POLE = 4


class Row(Enum):
    """What one entry of a residual measures."""

    LENGTH = "a length in the world that should be zero"
    AT_MOST = "a length in the world that should be zero or less"
    ANGLE = "an angle in radians that should be zero"


class Residual(NamedTuple):
    """A goal's R rows. The derivatives broadcast over the frames, and None stands for zero.

    Attributes:
        residual: (F, R).
        by_point: (F, R, 3 E), by the E effectors' points.
        by_turn: (F, R, 3 E), by small turns of the effectors about the world's axes.
    """

    residual: Floats
    by_point: Floats | None = None
    by_turn: Floats | None = None


@dataclass(frozen=True, eq=False)
class Goal(ABC):
    """Ties a point of a bone to a target.

    Attributes:
        bone: The effector's bone.
        target: A point (3,) or a matrix (4, 4), or one for each frame: (F, 3) or (F, 4, 4).
        offset: The effector, from the bone's head in the bone's axes.
        pin: A pin is exact, and outranks every weighted goal.
        weight: Settles conflicts among goals of one rank: twice the weight, half the miss. At 0 a goal that is no
            pin is absent.
        influence: From 0 to 1, or one for each frame. At 0 the goal is absent; between, its mark lies that share
            of the way to the target from where the effector would otherwise be.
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
    weight: float = 1.0
    influence: ArrayLike = 1.0
    chain_length: int = 0
    relative_to: str | None = None
    name: str = ""

    turns: ClassVar[bool] = False
    """Whether the goal reads its bone's rotation."""

    @property
    @abstractmethod
    def rows(self) -> tuple[Row, ...]:
        """What each entry of the residual measures."""

    @abstractmethod
    def measure(self, site: EffectorPose, frames: Ints) -> Residual:
        """The residual at the site of `effectors`, whose rows stand for these frames."""

    @property
    def label(self) -> str:
        """What reports call this goal."""
        return self.name or self.bone

    @property
    def priority(self) -> Priority:
        """Whom this goal yields to."""
        return Priority.PIN if self.pin else Priority.WEIGHTED

    @property
    def effectors(self) -> tuple[Effector, ...]:
        """The points that the goal reads."""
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
        """The goals that this one is made of, if any. Their chains are then its chain."""
        return ()

    @cached_property
    def reads(self) -> tuple[Effector, ...]:
        """The effectors, and last the bone that the target is relative to."""
        return self.effectors + (() if self.relative_to is None else (Effector(self.relative_to, turns=True),))

    @cached_property
    def target_points(self) -> Floats:
        """(F, 3), with F = 1 for a target that stands still."""
        target = self._numbers("target", (3,), (4, 4))
        return target if target.ndim == 2 else np.ascontiguousarray(target[:, :3, 3])

    @cached_property
    def target_rotations(self) -> Floats:
        """(F, 3, 3), without stretch or mirroring. A point has the world's axes."""
        target = self._numbers("target", (3,), (4, 4))
        if target.ndim == 2:
            return np.eye(3)[None]
        if not np.linalg.det(target[:, :3, :3]).all():
            raise GoalError(f'The target of goal "{self.label}" has a scale of zero, so no axes. Give it some scale.')
        return rotations.rotation_part(target)

    @cached_property
    def presence(self) -> Floats:
        """The influence (F,), which is zero throughout for a weighted goal without weight."""
        return self._own_presence

    @cached_property
    def _own_presence(self) -> Floats:
        influence = self._numbers("influence", ())
        if ((influence < 0) | (influence > 1)).any():
            raise GoalError(f'The influence of goal "{self.label}" must lie from 0 to 1.')
        if not np.all(np.isfinite(self.weight)) or np.any(np.less(self.weight, 0)) or self.chain_length < 0:
            raise GoalError(f'The weight and the chain length of goal "{self.label}" must be 0 or more.')
        return influence * (self.pin or self.weight > 0)

    @property
    def frame_counts(self) -> set[int]:
        """The lengths of all that the goal has for each frame."""
        return {len(self.target_points), len(self.presence)}

    def with_target(self, target: ArrayLike) -> "Goal":
        """This goal with another target of as many frames."""
        goal = replace(self, target=target)
        if len(goal.target_points) != len(self.target_points):
            raise GoalError(f'The new target of goal "{self.label}" must have {len(self.target_points)} frames.')
        return goal

    def seen(self, site: EffectorPose) -> EffectorPose:
        """The site that `measure` takes, from that of `reads` in the world."""
        return site if self.relative_to is None else site.seen_from_last()

    def measure_in_world(self, site: EffectorPose, frames: Ints) -> Residual:
        """Like `measure`, at the site of `reads` in the world and with derivatives by that."""
        measure = self.measure(self.seen(site), frames)
        if self.relative_to is None:
            return measure
        each_way = np.eye(6 * len(self.reads)).reshape(2, 1, len(self.reads), 3, -1)
        moves = (
            part.reshape(len(part), -1, each_way.shape[-1]) for part in EffectorJacobian(*each_way).seen_from_last(site)
        )
        by_site = sum(by @ move for by, move in zip(measure[1:], moves, strict=True) if by is not None)
        return Residual(measure.residual, *np.split(np.asarray(by_site), 2, -1))

    def miss(self, site: EffectorPose, frames: Ints, shift: Floats | float) -> tuple[Floats, Floats]:
        """The distance (F,) and the angle (F,) from the marks, at which the residual is `shift`; zero where absent."""
        return self._sizes(self.measure(site, frames).residual - shift, self.rows, frames)

    def _sizes(self, residual: Floats, rows: Sequence[Row], frames: Ints) -> tuple[Floats, Floats]:
        one_sided, angular = (np.array([row is kind for row in rows]) for kind in (Row.AT_MOST, Row.ANGLE))
        residual = np.where(one_sided, residual.clip(0), residual) * (at_frames(self.presence, frames) > 0)[:, None]
        return norm(residual[:, ~angular]), norm(residual[:, angular])

    def _basis(self, field: str) -> Floats:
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
        """A field as finite numbers, with a leading axis of frames before one of these shapes."""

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
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise GoalError(f'The {field} of goal "{self.label}" is not a number in row {row}. Correct it.')
        return values


def distinct(items: Sequence[Item]) -> tuple[list[Item], Ints]:
    """The different objects among `items`, and each item's place among them: what repeats is prepared once."""
    objects = {id(item): item for item in items}
    places = {key: place for place, key in enumerate(objects)}
    return list(objects.values()), np.array([places[id(item)] for item in items])
