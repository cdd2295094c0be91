"""Disjunction of goals."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import TINY, Floats, Ints, at_frames
from ..errors import GoalError
from ..figure.effectors import Effector, EffectorPose
from .base import Goal, Residual, Row


@dataclass(frozen=True, eq=False)
class AnyOfGoal(Goal):
    """Met when one of its members is (Zhao and Badler, section 8). Make it as `AnyOfGoal([a, b], pin=True)`.

    The members may be of any kinds and on any bones. The pin and the weight are the group's, not theirs. A member
    can be chosen only on frames where it is active, and the group has the influence of the strongest.

    Attributes:
        members: The goals to choose from.
        chosen: (F,), the member to meet on each frame. A solve fills this in. Without it the nearest is met.
    """

    bone: str = field(init=False, default="")
    target: ArrayLike = field(init=False, default=(0.0, 0.0, 0.0))
    members: Sequence[Goal]
    chosen: Ints | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if not self.members or self.relative_to is not None:
            raise GoalError(f'The any-of group "{self.name}" needs members, and only they can be relative to a bone.')
        object.__setattr__(self, "bone", self.members[0].bone)

    @property
    def parts(self) -> Sequence[Goal]:
        """The members."""
        return self.members

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """Enough rows of each type to hold the residual of any one member."""
        counts = [Counter(member.rows) for member in self.members]
        return tuple(row for row in Row for _ in range(max(count[row] for count in counts)))

    @property
    def effectors(self) -> tuple[Effector, ...]:
        """The effectors of all members."""
        return tuple(effector for member in self.members for effector in member.reads)

    @cached_property
    def presence(self) -> Floats:
        """See `Goal`."""
        shares = np.array(np.broadcast_arrays(*(member.presence for member in self.members)))
        return self._own_presence * shares.max(0)

    @property
    def frame_counts(self) -> set[int]:
        """See `Goal`."""
        counts = {count for member in self.members for count in member.frame_counts}
        return counts | {len(self._own_presence), 1 if self.chosen is None else len(self.chosen)}

    def with_target(self, target: ArrayLike) -> Goal:
        """Raises GoalError, since each member has its own target."""
        raise GoalError(f'The any-of group "{self.label}" has no target of its own. Give None for it.')

    def measure(self, poses: EffectorPose, frames: Ints) -> Residual:
        """The chosen member's rows; the rest are zero."""
        chosen = self._choice(poses, frames)
        residual = np.zeros((len(chosen), len(self.rows)))
        jacobians = np.zeros((2, *residual.shape, 3 * len(self.reads)))
        for number, (member, reads) in enumerate(self._members_and_reads()):
            rows, slots = np.flatnonzero(chosen == number), self._slots[number]
            if len(rows):
                own = EffectorPose(*(part[rows] for part in poses.of(reads)))
                measure = member.measure_in_world(own, frames[rows])
                residual[rows[:, None], slots] = measure.residual
                for block, derivative in zip(jacobians, measure[1:], strict=True):
                    if derivative is not None:
                        block[rows[:, None], slots, 3 * reads.start : 3 * reads.stop] = derivative
        return Residual(
            residual, jacobians[0], jacobians[1] if any(effector.turns for effector in self.reads) else None
        )

    def miss(self, poses: EffectorPose, frames: Ints, residual_offset: Floats | float) -> tuple[Floats, Floats]:
        """The miss of the member that is nearest to being met or, while the group fades, of the chosen one."""
        residual_offset = np.broadcast_to(residual_offset, (len(frames), len(self.rows)))
        misses = self.member_misses(poses, frames, residual_offset)
        counted = np.where(residual_offset.any(1), self._choice(poses, frames), self._nearest(misses, frames))
        distance, angle = misses[counted, :, np.arange(len(frames))].T * (at_frames(self.presence, frames) > 0)
        return distance, angle

    def member_misses(self, poses: EffectorPose, frames: Ints, residual_offset: Floats | None = None) -> Floats:
        """Each member's distance and angle (M, 2, F)."""
        return np.array(
            [
                member.miss(
                    member.seen(poses.of(reads)), frames, 0.0 if residual_offset is None else residual_offset[:, slots]
                )
                for (member, reads), slots in zip(self._members_and_reads(), self._slots, strict=True)
            ]
        )

    def barred(self, frames: Ints) -> Floats:
        """A selection cost (M, F): infinite where a member is inactive while another is active, else zero."""
        absent = np.array([np.broadcast_to(at_frames(m.presence, frames) == 0, len(frames)) for m in self.members])
        return np.where(absent & ~absent.all(0), np.inf, 0)

    def _choice(self, poses: EffectorPose, frames: Ints) -> Ints:
        if self.chosen is None:
            return self._nearest(self.member_misses(poses, frames), frames)
        return np.broadcast_to(at_frames(self.chosen, frames), len(frames))

    def _nearest(self, misses: Floats, frames: Ints) -> Ints:
        distances, angles = misses.swapaxes(0, 1)
        # A goal does not know the figure's size, so a radian counts as much as the largest distance.
        nearest: Ints = (distances + angles * (distances.max(0) + TINY) + self.barred(frames)).argmin(0)
        return nearest

    def _members_and_reads(self) -> Iterator[tuple[Goal, slice]]:
        first = 0
        for member in self.members:
            yield member, slice(first, first := first + len(member.reads))

    @cached_property
    def _slots(self) -> list[Ints]:
        """For each member, the indices of its rows among the group's."""
        return [
            np.array([self.rows.index(row) + member.rows[:place].count(row) for place, row in enumerate(member.rows)])
            for member in self.members
        ]
