"""The points on which a body's limbs stand."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..anatomy.body import ARM, LEG, Limb
from ..figure.skeleton import Skeleton
from .contacts import Spot

_THICKEST_SOLE = 0.06  # of the figure's size: toes that rest further above the skeleton's origin don't stand on it


def limb_points(limb: Limb, tip: bool = False) -> dict[str, tuple[str, float]]:
    """The points of a limb that can be planted, from the heel forwards.

    Each is a bone, and 0 for its head or 1 for its tail. With `tip`, they include the tip of a person's toe.
    """
    if not limb.end:
        return {"Foot" if limb.kind == LEG else "Hand": (limb.lower, 1.0)}
    if limb.kind == ARM:
        return {"Hand": (limb.end, 0.0)}
    if limb.on_toes or (limb.front and not limb.toe):
        return {"Paw": (limb.toe or limb.end, 0.0)}
    points = {"Heel": (limb.end, 0.0), "Toe": (limb.toe, 0.0) if limb.toe else (limb.end, 1.0)}
    return points | {"Tip": (limb.toe, 1.0)} if tip and limb.toe else points


def spot_on(skeleton: Skeleton, limbs: Sequence[Limb], bone: str, head_tail: float) -> Spot:
    """A point along a bone. If the bone is part of a foot or a hand of one of `limbs`, that is its carrier."""
    carrier = next((bone if limb.on_toes else limb.end for limb in limbs if bone in (limb.end, limb.toe)), "")
    return Spot(bone, (0.0, head_tail * skeleton.bones[skeleton.index(bone)].length, 0.0), carrier)


def leg_joints(leg: Limb, tip: Spot) -> list[Spot]:
    """A leg's joints from the hip to the bone that is pinned. A leg with no foot ends on `tip`."""
    joints = [Spot(name) for name in (leg.upper, leg.lower, leg.end, leg.toe * leg.on_toes) if name]
    return joints if leg.end else [*joints, tip]


def soles(skeleton: Skeleton, leg: Limb, scale: float) -> list[Spot]:
    """A leg's heel and toe, each with its height over the sole in the rest pose, times the world `scale`.

    The sole is at the skeleton's origin if the figure rests on that, and else at the lowest of the points.
    """
    spots = [spot_on(skeleton, [leg], *point) for point in limb_points(leg).values()]
    hip, *points = (spot.track(skeleton, skeleton.rest[None])[0] for spot in (Spot(leg.upper), *spots))
    upward = hip - points[0]
    levels = np.array(points) @ (np.sign(upward) * (np.abs(upward) == np.abs(upward).max()))
    if not 0 <= levels.min() < _THICKEST_SOLE * skeleton.size:
        levels -= levels.min()
    return [replace(spot, clearance=float(scale * level)) for spot, level in zip(spots, levels, strict=True)]
