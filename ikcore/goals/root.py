"""Root goal: re-roots the figure at any bone."""

from dataclasses import dataclass, field

from ..optimize.term import Priority
from .pose import PoseGoal


@dataclass(frozen=True, eq=False)
class RootGoal(PoseGoal):
    """Holds a bone at the target with priority over the pins, as if the hierarchy started there (Bawa, section 5.1.1).

    The problem needs a floating bone, so that the true root can move about this one.
    """

    pin: bool = field(default=True, init=False)

    @property
    def priority(self) -> Priority:
        """See `Goal`."""
        return Priority.ROOT
