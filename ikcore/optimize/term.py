"""The one protocol for all that a solver minimises or enforces."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Protocol, TypeVar

from .rows import Rows

State_contra = TypeVar("State_contra", contravariant=True)


class Priority(IntEnum):
    """Strict priority levels. Lower levels are solved first, then held."""

    LIMIT = 0
    ROOT = 1
    PIN = 2
    COLLISION = 3
    WEIGHTED = 4
    POLE = 5
    COST = 6
    """Posture, smoothness and effort, which are summed and take what freedom the other levels leave."""


class Term(Protocol[State_contra]):
    """A residual with its Jacobian: a goal, a limit, the posture cost, a smoothness or a law of motion.

    The state is what the solver has computed from its unknowns for all of its terms, such as the links' poses.
    """

    @property
    def priority(self) -> Priority:
        """The level at which it counts."""

    @property
    def span(self) -> int:
        """How many consecutive frames one residual reads. It sets the width of the band."""

    def rows(self, state: State_contra, jacobian: bool) -> Iterable[Rows]:
        """The residual blocks, with their Jacobians if those are asked for."""
