"""Demands: constraints on a velocity at one instant, such as a kick, a take-off, a throw or a catch."""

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
    """The base of constraints on the position and velocity of one point of the figure, at one frame.

    Attributes:
        frame: An index into the problem's frames, which may be fractional.
        bone: The bone that carries the point. None: the figure's centre of mass.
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
        """The demand's name in reports and errors."""
        return self.name or f"{type(self).__name__} of {self.bone or 'the centre of mass'}"

    @abstractmethod
    def miss(self, movement: Movement, time_scale: float) -> Linear:
        """The residual (T, r) at each sample, as lengths: a velocity error is multiplied by `time_scale`."""

    def state(self, movement: Movement, order: int) -> Linear:
        """The point's position (order 0) or velocity (order 1)."""
        if self.bone is None:
            return movement.centre_of_mass(order)
        return movement.point(movement.body.skeleton.index(self.bone), self._vector("offset"), order)

    def _vector(self, field: str) -> Floats:
        return vector(getattr(self, field), f'The {field} of "{self.label}"')


@dataclass(frozen=True, eq=False)
class Velocity(Demand):
    """A demand that the point moves at `velocity` (3,), in world units per second."""

    velocity: ArrayLike

    def miss(self, movement: Movement, time_scale: float) -> Linear:
        return self.state(movement, 1).scaled(time_scale, -time_scale * self._vector("velocity"))


@dataclass(frozen=True, eq=False)
class Throw(Demand):
    """A demand that a projectile released from the point reaches `target` (3,) after `flight` seconds.

    The residual is x + v t + g t² / 2 - target. The bone carries `mass` kilograms until the release. With no bone the
    projectile is the figure's centre of mass: a jump.
    """

    target: ArrayLike
    flight: float
    mass: float = 0.0

    def miss(self, movement: Movement, time_scale: float) -> Linear:
        if not 0 < self.flight < np.inf:
            raise PhysicsError(f'"{self.label}" must arrive after it is thrown. Give it a longer flight.')
        rest = movement.body.gravity * self.flight**2 / 2 - self._vector("target")
        return self.state(movement, 0) + self.state(movement, 1).scaled(self.flight, rest)


@dataclass(frozen=True, eq=False)
class Catch(Demand):
    """A demand that the point meets an object at `place` (3,), moving at `give` times the object's `velocity` (3,).

    The bone carries `mass` kilograms from then on.
    """

    place: ArrayLike
    velocity: ArrayLike
    mass: float = 0.0
    give: float = 0.3

    def miss(self, movement: Movement, time_scale: float) -> Linear:
        moving = self.state(movement, 1).scaled(time_scale, -time_scale * self.give * self._vector("velocity"))
        return joined([self.state(movement, 0).scaled(1, -self._vector("place")), moving])


def misses(demands: Sequence[Demand], movement: Movement, frames: Floats, setting: Setting) -> Linear:
    """Every demand's residual (T, r) as shares of the figure's size, zero except at the sample nearest its frame."""
    parts = [Linear(np.zeros((len(frames), 0)))]
    for demand in demands:
        sample = np.arange(len(frames)) == np.abs(frames - demand.frame).argmin()
        parts.append(demand.miss(movement, setting.time_scale).scaled(sample[:, None] / setting.size))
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
