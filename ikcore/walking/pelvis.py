"""Carries the body over its steps: its lean, and the height at which its knees bend as they do in the source."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Floats, Ints, affine, apply, norm, transformed
from ..figure import rotations
from ..motion.terrain import Terrain
from ..optimize.smoothing import smoothed, smoothed_above
from .route import Route
from .stepping import Stepping
from .trajectory import Plan, Trajectory, plan_view, spatial
from .walker import Walker

_GRAVITY = 9.81 / 1.8  # in heights a second squared
_MOST_BANK = np.radians(25)
_UPHILL, _DOWNHILL = 0.3, 0.05  # the share of a slope's angle by which an upright body leans forwards or back
_SQUARE = 0.4  # on a slope, the legs turn by this share of its angle, or the lower one would pull the hips down
_LEAN, _FOLLOW, _BOB = 0.25, 0.15, 0.07  # seconds over which the lean, the feet's shifts and the height are smoothed
_GLIDE = 0.25  # likewise for the height of a body on more legs, which does not dip for each of them
_STRAIGHT, _GIVE = 0.99, 0.4  # a leg may stretch by this share of what it lacks in the source to be this straight
_EXTENDED = 0.96  # and always this far, as the trailing leg does on a climb
_CLIMB = 0.1  # of the height: a swing that gains this much is a full climb
_LOWEST = 0.4  # of a leg's span: the hip is never lowered further over its foot


class Carried(NamedTuple):
    """A foot on its steps, with what `Stepping.transforms` returns."""

    stepping: Stepping
    moves: Floats
    rises: Floats


def banking(walker: Walker, route: Route) -> Floats:
    """The lean (F,) to the left that the route's turns add to the source's: tan(lean) = v ω / g."""
    source, target = (
        np.abs(np.gradient(each.points)) * np.gradient(each.headings) for each in (route.source, route.laid)
    )
    pull = smoothed(target - source, _LEAN * walker.frame_rate) * walker.frame_rate**2 / (_GRAVITY * walker.height)
    return np.clip(np.arctan(pull), -_MOST_BANK, _MOST_BANK)


def foot_offsets(walker: Walker, world: Floats, route: Route, base: float, terrain: Terrain, frames: Ints) -> Plan:
    """How far (F,) the feet go uphill and to the outside of a turn, while the pelvis stays over the route."""
    over, ways = np.median(walker.heads(world, walker.body.pelvis)[:, 2]) - base, np.exp(1j * route.target.headings)
    normals = terrain.probe(spatial(route.target.points, route.levels), frames).normals
    downhill = smoothed((plan_view(normals) / ways).real, _LEAN * walker.frame_rate)
    return -over * ways * (_SQUARE * downhill + 1j * np.sin(banking(walker, route)))


def carry_body(walker: Walker, world: Floats, route: Route, feet: Sequence[Carried], rise: Floats) -> Floats:
    """The transforms (F, 4, 4) of the body, given the source's world matrices and the ground's `rise` (F,) under it."""
    rate, target, ways = walker.frame_rate, route.target, np.exp(1j * route.target.headings)
    legs = [each for each in feet if each.stepping.foot.leg]
    if legs:
        departures = zip(*(each.stepping.departure() for each in legs), strict=True)
        shift, turn = (smoothed(np.mean(part, 0), _FOLLOW * rate) for part in departures)
        target = Trajectory(target.points + shift, target.headings + turn / 2)
        rise = np.mean([each.rises for each in legs], 0)
    bending = route.source.onto(target)
    pelvis = transformed(bending, walker.heads(world, walker.body.pelvis))
    tilt = spatial(1j * _pitch(walker, world, route, bending, legs, rise) - banking(walker, route) * ways)
    turns = rotations.vector_to_matrix(tilt)
    moves = affine(turns, pelvis - apply(turns, pelvis)) @ bending
    moves[:, 2, 3] += _height(walker, world, moves, legs, smoothed(rise, _FOLLOW * rate))
    return moves


def _pitch(walker: Walker, world: Floats, route: Route, bending: Floats, legs: Sequence[Carried], rise: Floats) -> Plan:
    """The body's lean (F,) on a slope, as an angle in the direction in which its top goes."""
    rate = walker.frame_rate
    pairs = [[each for each in legs if (leg := each.stepping.foot.leg) and leg.front == front] for front in (0, 1)]
    if all(pairs):  # a body on four legs lies along the slope
        span = plan_view(apply(bending[:, :3, :3], walker.trunk(world)))
        climb = np.subtract(*(np.mean([each.rises for each in pair], 0) for pair in pairs[::-1]))
        angles = np.arcsin((smoothed(climb, _FOLLOW * rate) / (np.abs(span) + TINY)).clip(-0.7, 0.7))
        return -angles * span / (np.abs(span) + TINY)
    speeds = np.abs(np.gradient(route.laid.points))
    slopes = np.gradient(smoothed(rise, _LEAN * rate)) * speeds / (speeds**2 + (0.1 * walker.height / rate) ** 2)
    angles = np.arctan(slopes.clip(-1, 1))
    return smoothed(angles * np.where(angles > 0, _UPHILL, _DOWNHILL), _LEAN * rate) * np.exp(
        1j * route.target.headings
    )


def _height(walker: Walker, world: Floats, moves: Floats, legs: Sequence[Carried], rise: Floats) -> Floats:
    """How far (F,) to raise the body: about as the planted legs ask, and never so far that one would lock."""
    weights, wanted, highest = np.full(len(world), 0.02), 0.02 * rise, np.full(len(world), np.inf)
    for stepping, foot_moves, _ in legs:
        foot, chain = stepping.foot, stepping.foot.joints(walker, world)
        span, length = norm(chain[-1] - chain[0]), norm(np.diff(chain, axis=0)).sum(0)
        longest = np.maximum(span + _GIVE * (_STRAIGHT * length - span).clip(0), _EXTENDED * length)
        away = transformed(foot_moves @ foot.locking, chain[-1]) - transformed(moves, chain[0])
        same, most = (
            away[:, 2] + np.sqrt(np.maximum(reach**2 - norm(away[:, :2]) ** 2, (_LOWEST * span) ** 2))
            for reach in (span, longest)
        )
        stands = (chain[0] - chain[-1])[:, 2] > _LOWEST * span  # unlike a leg that kicks, or one that lies
        # On a climb, the body starts to rise before the foot has landed.
        climb = (stepping.levels - foot.levels)[foot.after] - (stepping.levels - foot.levels)[foot.before]
        bearing = stands * np.where(foot.swinging, foot.progress**2 * (climb / (_CLIMB * walker.height)).clip(0, 1), 1)
        weights, wanted = weights + bearing, wanted + bearing * same
        highest = np.where(stands, np.minimum(highest, most), highest)
    seconds = _BOB if len(legs) <= 2 else _GLIDE
    return -smoothed_above(-highest, -wanted / weights, seconds * walker.frame_rate, weights.clip(0.1, 1))
