"""The physical parameters of a problem, and the characteristic scales that make every cost dimensionless."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Flags, Floats, norm, unit
from ...errors import SkeletonError, TetherError, suggestions
from ...figure.masses import Masses
from ...figure.scales import FORCE_LEVER, world_size
from ...solver.problem import Problem
from .body import EARTH, Body, descendants

SUPPORTS = ("PUSH", "GRIP", "NONE")

_LIGHT = 0.01  # a limb below this share of the mass, such as a hand, is not worth optimising


class PhysicsError(TetherError):
    """A setting, a key or a demand of an optimisation is not usable."""


@dataclass(frozen=True, eq=False)
class Physics:
    """The physical parameters of a motion: masses, time, gravity, contacts and torque limits.

    Attributes:
        masses: Of the bones, in kilograms.
        frame_rate: Frames per second.
        gravity: (3,), in world units per second squared.
        friction: The Coulomb friction coefficient of the contacts.
        supports: What the pins on a bone can bear: "PUSH" like a foot on the ground, "GRIP" like a hand on a bar, or
            "NONE". By default a floating figure pushes on every pin that stands still.
        torque_limits: The most that a bone's joint can give about each axis, in kg unit²/s².
        format_length: Writes a length in world units as text with its unit, for warnings.
        first_frame: The number by which warnings call the problem's first frame.

    Raises:
        PhysicsError: A value is out of range, or a kind of support is unknown.
    """

    masses: Masses
    frame_rate: float = 24.0
    _: KW_ONLY
    gravity: ArrayLike = EARTH
    friction: float = 0.8
    supports: Mapping[str, str] = field(default_factory=dict)
    torque_limits: Mapping[str, float] = field(default_factory=dict)
    format_length: Callable[[float], str] = "{:.3g} units".format
    first_frame: int = 0

    def __post_init__(self) -> None:
        vector(self.gravity, "Gravity")
        for name, value in {"frame rate": self.frame_rate, "friction": self.friction}.items():
            if not 0 < value < np.inf:
                raise PhysicsError(f"The {name} is {value}. Give a positive number.")
        for bone, kind in self.supports.items():
            if kind not in SUPPORTS:
                raise PhysicsError(f'Bone "{bone}" cannot support as "{kind}". {suggestions(kind, SUPPORTS)}')
        for bone, limit in self.torque_limits.items():
            if not 0 <= limit < np.inf:
                raise PhysicsError(f'The torque limit of bone "{bone}" is {limit}. Give 0 or more.')


class Setting:
    """A problem with its physics.

    Attributes:
        size, weight: The figure's size in world units, and its weight.
        time_scale: sqrt(size / g), in seconds.
    """

    def __init__(self, problem: Problem, physics: Physics) -> None:
        self.problem, self.physics, self.skeleton = problem, physics, problem.skeleton
        physics.masses.check(self.skeleton)
        for bone in (*physics.supports, *physics.torque_limits):
            self.skeleton.index(bone)
        self.source = problem.source_pose.spread(problem.frames)
        flat = np.flatnonzero(~self.source.scale.all((0, 2)))
        if len(flat) or not np.linalg.det(self.source.placement).all():
            owner = f'Bone "{self.skeleton.names[flat[0]]}"' if len(flat) else "The rig"
            raise SkeletonError(f"{owner} is scaled to zero, which leaves it no dynamics. Give it some scale.")
        self.floating = None if problem.floating is None else self.skeleton.index(problem.floating)
        self.gravity = vector(physics.gravity, "Gravity")
        self.up = -unit(self.gravity) if self.gravity.any() else np.array([0.0, 0.0, 1.0])
        self.size = world_size(self.skeleton, self.source.placement)
        self.slide_lever = FORCE_LEVER * self.size
        acceleration = max(float(norm(self.gravity)), self.size / 10)
        self.weight, self.time_scale = physics.masses.total * acceleration, (self.size / acceleration) ** 0.5

    def heavy(self, share: float = _LIGHT) -> Flags:
        """Which bones (B,) carry at least this share of the mass. By default, enough to matter."""
        masses = self.physics.masses
        return descendants(self.skeleton) @ masses.mass >= share * masses.total

    def lineages(self, names: Iterable[str]) -> set[int]:
        """The indices of these bones and of their ancestors."""
        return {bone for name in names for bone in self.skeleton.lineage(self.skeleton.index(name))}

    def levers(self, body: Body) -> Floats:
        """The lever arms (J,) that convert each drive's force to a torque; 1 for a torque."""
        return np.where(body.drives[:, 1] < 3, self.slide_lever, 1.0)

    def per_torque(self, body: Body) -> Floats:
        """The factors (J,) that make each drive's force or torque dimensionless."""
        return self.levers(body) / (self.weight * self.size)

    def per_channel(self, body: Body) -> Floats:
        """The factors (K,) that convert a change of each free channel to about radians."""
        bones, places = body.free.T
        turning = np.where(body.modes[bones] == "QUATERNION", 2.0, 1.0)
        return np.where(places < 3, 1 / (FORCE_LEVER * self.skeleton.size), turning)


def vector(value: ArrayLike, what: str) -> Floats:
    """`value` as three finite numbers. Otherwise raises PhysicsError, naming `what`."""
    try:
        numbers = np.asarray(value, float)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.shape != (3,) or not np.isfinite(numbers).all():
        raise PhysicsError(f"{what} is {value!r}. Give three finite numbers.")
    return numbers
