"""What must be true of a velocity at one moment: a kick, a take-off, a throw, a catch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats
from .jets import Linear, joined
from .movement import Movement
from .setting import PhysicsError, Setting, vector


@dataclass(frozen=True, eq=False)
class Demand(ABC):
    """Something about a point of the figure at one frame.

    Attributes:
        frame: A row of the problem, which may be fractional.
        bone: Whose point it is. None: the figure's centre of mass.
        offset: The point, from the bone's head in the bone's axes.
        name: For reports and errors.
    """

    frame: float
    _: KW_ONLY
    bone: str | None = None
    offset: ArrayLike = (0.0, 0.0, 0.0)
    name: str = ""

    @property
    def label(self) -> str:
        """What reports call this demand."""
        return self.name or f"{type(self).__name__} of {self.bone or 'the centre of mass'}"

    @abstractmethod
    def miss(self, movement: Movement, beat: float) -> Linear:
        """Lengths (T, r) that would be zero if the demand were made at each moment. A velocity counts for `beat` s."""

    def state(self, movement: Movement, order: int) -> Linear:
        """The point's place (order 0) or velocity (order 1)."""
        if self.bone is None:
            return movement.centre_of_mass(order)
        return movement.point(movement.body.skeleton.index(self.bone), self._vector("offset"), order)

    def _vector(self, field: str) -> Floats:
        return vector(getattr(self, field), f'The {field} of "{self.label}"')


@dataclass(frozen=True, eq=False)
class Velocity(Demand):
    """The point moves at `velocity` (3,), in world units per second."""

    velocity: ArrayLike

    def miss(self, movement: Movement, beat: float) -> Linear:
        return self.state(movement, 1).scaled(beat, -beat * self._vector("velocity"))


@dataclass(frozen=True, eq=False)
class Throw(Demand):
    """What leaves the point here falls onto `target` (3,) after `flight` seconds. It is carried until then.

    With no bone the figure throws itself: it jumps.
    """

    target: ArrayLike
    flight: float
    mass: float = 0.0

    def miss(self, movement: Movement, beat: float) -> Linear:
        if not 0 < self.flight < np.inf:
            raise PhysicsError(f'"{self.label}" must arrive after it is thrown. Give it a longer flight.')
        rest = movement.body.gravity * self.flight**2 / 2 - self._vector("target")
        return self.state(movement, 0) + self.state(movement, 1).scaled(self.flight, rest)


@dataclass(frozen=True, eq=False)
class Catch(Demand):
    """The point meets something at `place` (3,), gives way at the share `give` of its `velocity`, and carries it on."""

    place: ArrayLike
    velocity: ArrayLike
    mass: float = 0.0
    give: float = 0.3

    def miss(self, movement: Movement, beat: float) -> Linear:
        moving = self.state(movement, 1).scaled(beat, -beat * self.give * self._vector("velocity"))
        return joined([self.state(movement, 0).scaled(1, -self._vector("place")), moving])


def misses(demands: Sequence[Demand], movement: Movement, frames: Floats, setting: Setting) -> Linear:
    """Every demand's rows (T, r) as shares of the figure's size, zero except at the moment nearest its frame."""
    parts = [Linear(np.zeros((len(frames), 0)))]
    for demand in demands:
        moment = np.arange(len(frames)) == np.abs(frames - demand.frame).argmin()
        parts.append(demand.miss(movement, setting.beat).scaled(moment[:, None] / setting.size))
    return joined(parts)


def carried(demands: Sequence[Demand], frames: Floats, setting: Setting) -> Floats | float:
    """The moments of mass (T, B, 4, 4) of what is held before each throw and after each catch."""
    held = sorted((d for d in demands if isinstance(d, Throw | Catch) and d.bone), key=lambda demand: demand.frame)
    if not any(demand.mass for demand in held):
        return 0.0
    moments = np.zeros((len(frames), len(setting.skeleton), 4, 4))
    for demand in held:
        if not 0 <= demand.mass < np.inf:
            raise PhysicsError(f'The mass of "{demand.label}" is {demand.mass}. Give 0 or more kilograms.')
        others = np.array([other.frame for other in held if other.bone == demand.bone], float)
        if isinstance(demand, Throw):
            during = (others[others < demand.frame].max(initial=-np.inf) < frames) & (frames <= demand.frame)
        else:
            during = (demand.frame <= frames) & (frames <= others[others > demand.frame].min(initial=np.inf))
        point = np.append(demand.offset, 1)
        moments[during, setting.skeleton.index(demand.bone or "")] = demand.mass * np.outer(point, point)
    return moments
