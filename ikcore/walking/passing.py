"""Takes a swinging foot round the other legs. Lengths in the constants are shares of the figure's height.

Both feet are pinned, so no later solve could part them. The plan therefore estimates the legs, and moves each swing
sideways until its capsules overlap no more than they do in the source.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from ..arrays import TINY, Floats, Ints, apply, norm, transformed, unit
from ..collision.distances import capsule_contacts
from ..figure.analytic import shortest_turn
from ..optimize.smoothing import FIRM, smoothed_above
from .pelvis import Carried
from .trajectory import Plan, spatial
from .walker import Walker

_SHIFTS = np.linspace(0, 0.05, 9)  # that are tried
_SLACK = 0.002  # added to the radii and allowed as overlap, since the legs are only estimated
_EASE, _SAME_MOMENT = 0.06, 0.15  # seconds: of a sidestep's smoothing; within which the source's overlap counts
_ACCELERATION = (
    6.0  # heights a second squared: a foot that has just left the ground, or is about to land, keeps its way
)
_LEAST_WIDENING = 0.015
_ROUNDS = 6


def sidestep(walker: Walker, world: Floats, body: Floats, feet: Sequence[Carried], lefts: Plan) -> bool:
    """Sets `Stepping.aside` and `wider` for the swings that would hit another leg, and returns whether there are any.

    Args:
        walker: The figure. Without capsules, nothing is done.
        world: (F, B, 4, 4), the source.
        body: (F, 4, 4), the transforms of the body.
        feet: On their steps.
        lefts: (F,), unit vectors across the route.
    """
    legs = [_Leg(walker, world, body, each) for each in feet if each.stepping.foot.leg] if walker.capsules else []
    legs, rate = [leg for leg in legs if leg.shares.size], walker.frame_rate
    for leg in legs if len(legs) > 1 else ():
        foot, others = leg.stepping.foot, [other for other in legs if other is not leg]
        obstacles = np.concatenate([other.capsules for other in others], 1)
        allowed = _depths(leg.source, np.concatenate([other.source for other in others], 1))
        allowed = scipy.ndimage.maximum_filter1d(allowed, 2 * int(_SAME_MOMENT * rate) + 1, 0) + _SLACK * walker.height
        rows = np.flatnonzero(foot.free & (_depths(leg.capsules, obstacles) > allowed).any((1, 2)))
        if not rows.size:
            continue
        options, widenings, costs = [], [], []
        room = _ACCELERATION / 2 * (scipy.ndimage.distance_transform_cdt(foot.free) / rate) ** 2
        for way in (lefts, -lefts):
            excess = np.array(
                [
                    (_depths(leg.shifted(shift * way, rows), obstacles[rows]) - allowed[rows]).clip(0).max((1, 2))
                    for shift in _SHIFTS * walker.height
                ]
            )
            needed = np.zeros(len(world))
            needed[rows] = np.minimum(_SHIFTS[excess.argmin(0)], room[rows]) * walker.height
            shifts = smoothed_above(needed, 0 * needed, _EASE * rate, np.where(foot.free, 1, FIRM))
            options.append(shifts * foot.free * way)
            # What the swing has no time for is left to the nearer stance.
            lacking, widening = _SHIFTS[excess.argmin(0)] - room[rows], np.zeros(len(world))
            widening[rows] = lacking * (lacking > _LEAST_WIDENING) * walker.height
            widenings.append(widening * way)
            costs.append(
                np.bincount(foot.before[rows], (needed + widening)[rows] + 10 * excess.min(0), len(foot.spans))
            )
        leg.stepping.aside, widening = (
            np.where((costs[0] <= costs[1])[foot.before], *each) for each in (options, widenings)
        )
        rows = np.argsort(np.abs(widening))  # the widest is written last
        leg.stepping.wider[np.where(foot.progress < 0.5, foot.before, foot.after)[rows]] = widening[rows]
        leg.capsules = leg.shifted(leg.stepping.aside + foot.between(leg.stepping.wider), np.arange(len(world)))
    return any(leg.stepping.aside.any() for leg in legs)


class _Leg:
    """The C capsules of a leg from its knee down, each as two spheres (x, y, z, radius).

    Attributes:
        source, capsules: (F, C, 2, 4), in the source and on the route.
        shares: (C, 2), how much of a shift of the foot each sphere takes.
    """

    def __init__(self, walker: Walker, world: Floats, body: Floats, carried: Carried) -> None:
        skeleton, capsules, foot = walker.skeleton, walker.capsules, carried.stepping.foot
        assert capsules is not None
        assert foot.leg is not None
        self.stepping, moves, bones = carried.stepping, carried.moves @ foot.locking, capsules.indices(skeleton)
        own = np.isin(bones, list(skeleton.carried_by(map(skeleton.index, (foot.leg.lower, foot.leg.sole)))))
        ends, radii = (each[:, own] for each in capsules.placed(world[:, bones]))
        chain = foot.joints(walker, world)
        bent = _bent(chain, body, moves)
        # Each capsule rides on the last link of the chain that carries its bone, and the foot on its own transforms.
        names = [name for name in (foot.leg.lower, foot.leg.end, foot.leg.toe * foot.leg.on_toes) if name]
        links = np.zeros(own.sum(), int)
        for link, name in enumerate(names, 1):
            links[np.isin(bones[own], list(skeleton.carried_by([skeleton.index(name)])))] = link
        placed = transformed(moves, ends)
        for link in range(1, len(chain) - 1):
            was = apply(body[:, :3, :3], chain[link + 1] - chain[link])
            turns = shortest_turn(unit(was), unit(bent[link + 1] - bent[link])) @ body[:, :3, :3]
            offsets = ends[:, links == link] - chain[link][:, None, None]
            placed[:, links == link] = apply(turns[:, None, None], offsets) + bent[link][:, None, None]
        self.source, self.capsules = (
            np.concatenate([each, radii[..., None] + _SLACK * walker.height], -1) for each in (ends, placed)
        )
        span = norm(chain[-1] - chain[0])[:, None, None]
        self.shares = np.median(norm(ends - chain[0][:, None, None]) / (span + TINY), 0).clip(0, 1)

    def shifted(self, shifts: Plan, rows: Ints) -> Floats:
        """The capsules on some rows, once the foot has moved by `shifts` (F,)."""
        capsules = self.capsules[rows]
        capsules[..., :3] += self.shares[..., None] * spatial(shifts[rows])[:, None, None]
        return capsules


def _bent(chain: Floats, body: Floats, foot: Floats) -> Floats:
    """A leg's joints (J, F, 3) between the transforms (F, 4, 4) of its body and its foot, by FABRIK."""
    lengths, shares = norm(np.diff(chain, axis=0))[..., None], np.linspace(0, 1, len(chain))[:, None, None]
    bent: Floats = np.array([transformed(body, joint) for joint in chain])
    bent += shares * (transformed(foot, chain[-1]) - bent[-1])
    for _ in range(_ROUNDS):
        for joint in range(1, len(chain) - 1):
            bent[joint] = bent[joint - 1] + lengths[joint - 1] * unit(bent[joint] - bent[joint - 1])
        for joint in range(len(chain) - 2, 0, -1):
            bent[joint] = bent[joint + 1] + lengths[joint] * unit(bent[joint] - bent[joint + 1])
    return bent


def _depths(first: Floats, second: Floats) -> Floats:
    """How deep (F, C, D) each of some capsules (F, C, 2, 4) is in each of others (F, D, 2, 4), or 0."""
    one, other = np.broadcast_arrays(first[:, :, None], second[:, None])
    depths = np.zeros(one.shape[:3])
    reaches = sum(norm(np.diff(each[..., :3], axis=-2))[..., 0] / 2 + each[..., 3].max(-1) for each in (one, other))
    near = norm((one - other)[..., :3].mean(-2)) < reaches
    depths[near] = -capsule_contacts(one[near], other[near]).distance.clip(max=0)
    return depths
