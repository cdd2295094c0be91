"""A body's trajectory over the ground, without its sway. Points of the plan view are complex numbers, x + iy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..anatomy.body import LEFT, RIGHT
from ..arrays import Floats, Ints, affine
from ..figure import rotations
from ..motion.loops import LOOP_TURN, lap_travel
from ..optimize.smoothing import smoothed
from .walker import Walker

Plan = NDArray[np.complexfloating[Any, Any]]

_SWAY, _FLICKER = 0.33, 0.05  # seconds; the first width leaves 5% of the sway of a stride that takes a second
_CLIMBING = 0.05  # a cycle that climbs less, in heights, is level


class Trajectory(NamedTuple):
    """A place (F,) and a heading (F,) on each frame. Headings are radians from +X, with no jumps of a whole turn."""

    points: Plan
    headings: Floats

    def at(self, rows: Floats) -> "Trajectory":
        """The trajectory at fractional rows."""
        own = np.arange(len(self.points))
        return Trajectory(np.interp(rows, own, self.points), np.interp(rows, own, self.headings))

    def matrices(self, levels: Floats | float = 0.0) -> Floats:
        """Rigid transforms (F, 4, 4) whose X axes point along the headings."""
        return affine(about_z(self.headings), spatial(self.points, levels))

    def onto(self, other: "Trajectory") -> Floats:
        """The rigid transforms (F, 4, 4) that take this trajectory onto another."""
        turns = other.headings - self.headings
        return Trajectory(other.points - np.exp(1j * turns) * self.points, turns).matrices()


def plan_view(points: Floats) -> Plan:
    """Points (..., 3) as complex numbers (...)."""
    return points[..., 0] + 1j * points[..., 1]


def spatial(points: Plan, levels: Floats | float = 0.0) -> Floats:
    """Complex points (...) as points (..., 3) at some Z."""
    return np.stack(np.broadcast_arrays(points.real, points.imag, levels), -1)


def about_z(angles: Floats) -> Floats:
    """Rotation matrices (..., 3, 3) about the Z axis."""
    return rotations.vector_to_matrix(np.multiply.outer(angles, (0.0, 0.0, 1.0)))


def facing(walker: Walker, world: Floats) -> Floats:
    """The direction (F,) in which the hips and shoulders face, given world matrices (F, B, 4, 4)."""
    sides = [[walker.heads(world, limb.upper) for limb in walker.body.limbs if limb.side == s] for s in (LEFT, RIGHT)]
    left = np.mean(sides[0], 0) - np.mean(sides[1], 0) if all(sides) else world[:, walker.carrier, :3, 0]
    return np.unwrap(np.angle(smoothed(plan_view(left), _FLICKER * walker.frame_rate))) - np.pi / 2


def trajectory_of(walker: Walker, world: Floats) -> Trajectory:
    """The smooth trajectory of the pelvis, and the way that the body faces."""
    width = _SWAY * walker.frame_rate
    pelvis = plan_view(walker.heads(world, walker.body.pelvis))
    return Trajectory(smoothed(pelvis, width), smoothed(facing(walker, world), width))


def repeated(walker: Walker, world: Floats, period: int, rows: Ints) -> Floats:
    """The world matrices (n, B, 4, 4) of any `rows` (n,) of a cycle, each lap going on where the last one ended.

    `world` (F, B, 4, 4) is the cycle, and `period` is F - 1 if its last frame repeats its first, or else F.
    """
    pelvis, headings = walker.heads(world, walker.body.pelvis), facing(walker, world[[0, -1]])
    end = pelvis[period] if period < len(world) else pelvis[0] + lap_travel(pelvis, period)
    turn = rotations.wrapped(np.diff(headings))[0]
    turn *= (abs(turn) > LOOP_TURN) * period / (len(world) - 1)
    shift = end - about_z(turn) @ pelvis[0]
    shift[2] *= abs(shift[2]) > _CLIMBING * walker.height
    laps, which = np.unique(rows // period, return_inverse=True)
    moves = np.array([np.linalg.matrix_power(affine(about_z(turn), shift), lap) for lap in laps])
    result: Floats = moves[which, None] @ world[rows % period]
    return result
