"""The weight stays over the planted feet, and the back stays straight while the body leans for that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from ...arrays import UP, Floats, affine, apply, cross, dot, norm, smoothstep, transposed, unit
from ...figure.effectors import CentreOfMass, Effector, effector_poses
from ...goals import AimGoal, BalanceGoal, Goal, OrientationGoal, PlaneGoal
from ...goals.balance import MassGoal
from .edit import Edit, Preference, SourceBody, holds_point, presence_on

BALANCE_WEIGHT, BACK_WEIGHT, HEIGHT_WEIGHT = 20_000.0, 400.0, 8_000.0
UPRIGHT_WEIGHT, STOOPING_WEIGHT = 500.0, 60.0  # of the trunk's tilt; the second while a hand reaches
LIFTED = 0.03, 0.25  # leg lengths: the heights over the other foot between which a foot gives up its load
UNLOADED = 0.87  # the share of its load that it gives up, which brings the weight over the other foot's inner edge
BALL = 0.13  # leg lengths before the ankles, up to which the weight may go forwards
SEATED = 0.58, 0.82  # thigh lengths: the distances of the hips behind the ankles between which the body comes to sit
SEATED_LEAN = 0.03  # of the pelvis's distance from the feet, by which a seated body leans towards them
STOOP, CROUCH = 0.15, 0.7  # a hand goes so many leg lengths below its hang by a stoop; the hips take this share of more
DEEPEST = 0.4  # leg lengths over the ankles, below which a reach does not take the hips


def balance(body: SourceBody, goals: Sequence[Goal], moved: set[int]) -> Iterator[Preference]:
    """Keeps the centre of mass where it is over the feet, as far as some foot is held.

    The target moves with the middle of the feet that bear load, so the weight goes over the standing foot when the
    other is lifted. It follows the pelvis on to either foot or the toes, and to a seat if that goes further back than
    a lean could make up for.
    There is no term if a goal on the centre of mass exists, or if a pin on the trunk or a knee bears the body.
    `moved` are the bones in the goals' chains.
    """
    bones, feet = body.bones, [body.below(leg.end or leg.lower) for leg in body.legs]
    holding = [goal for goal in goals if holds_point(goal)]
    props = [bones.pelvis, *bones.spine, *(bone for leg in body.legs if leg.end for bone in (leg.upper, leg.lower))]
    standing = presence_on(chain(*feet), holding) * (1 - presence_on(props, [goal for goal in holding if goal.pin]))
    if bones.spine:
        back = affine(transposed(body.turn(bones.pelvis)) @ body.turn(bones.chest))
        yield Preference(OrientationGoal(bones.chest, back, relative_to=bones.pelvis, weight=BACK_WEIGHT))
    if not standing.any() or any(isinstance(goal, MassGoal) for goal in goals):
        return
    if bones.spine:
        yield from _standing_tall(body, goals, standing)
    mass = _centre(body, moved)
    lagging = {leg.upper: 0.5 for leg in body.legs} | {bone: 1 for leg in body.legs for bone in body.below(leg.lower)}
    seated_share = 1 - SEATED_LEAN - np.dot(mass.shares, [lagging.get(bone, 0) for bone in mass.bones])
    centre = effector_poses(body.world, body.skeleton, [mass]).points[:, 0]
    support = _Support(body, centre, seated_share)

    def shifts(edit: Edit) -> Floats:
        return np.array(np.broadcast_arrays(edit.shift([bones.pelvis]), *map(edit.shift, feet)))

    goal = BalanceGoal(bones.pelvis, centre, centre=mass, weight=BALANCE_WEIGHT, influence=standing)
    yield Preference(goal, shifts, support.target)


class _Support:
    """Where a body's weight may be, as its feet and its hips are moved.

    Args:
        body: The body in its source pose.
        centre: (F, 3), its centre of mass.
        carried: The share of a move of the hips by which that moves, if the trunk does not lean.
    """

    def __init__(self, body: SourceBody, centre: Floats, carried: float) -> None:
        self._centre, self._carried, self._leg = centre, carried, body.length(body.legs[0])
        sockets, knees, self._ankles = np.array([body.joints(leg) for leg in body.legs]).swapaxes(0, 1)
        self._hips, self._thigh = sockets.mean(0), norm(knees[0] - sockets[0]).mean()
        self._backward = unit(cross(UP, sockets[0] - sockets[-1])) * body.handedness
        self._middle, self._away, self._seated, planted = self._state(np.zeros((1 + len(sockets), 1, 3)))
        stance = (self._ankles[0] - self._ankles[-1]) * (1 - UP)
        ahead = unit(cross(UP, stance)) * -np.sign(dot(cross(UP, stance), self._backward))[:, None]
        self._axes = np.stack([unit(stance), ahead], 1)
        at, aside = apply(self._axes, centre - self._middle), UNLOADED * norm(stance) / 2 * planted[:, 0]
        low, high = np.stack([-aside, at[:, 1]], 1), np.stack([aside, 0 * aside + BALL * self._leg], 1)
        self._room = np.minimum(low - at, 0), np.maximum(high - at, 0)

    def target(self, shifts: Floats) -> Floats:
        """The place (F, 3) of the weight, for the shifts (1 + L, F, 3) of the hips and of each foot."""
        if len(self._ankles) != 2:
            return self._centre + shifts[1:].mean(0)
        middle, away, seated, planted = self._state(shifts)
        sat = seated * (away - self._away) + self._seated * (seated - self._seated) * self._away
        swayed = apply(self._axes, self._carried * shifts[0]).clip(*self._room) * (1 - seated) * planted
        return self._centre + middle - self._middle + self._carried * sat + apply(transposed(self._axes), swayed)

    def _state(self, shifts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The loaded feet's middle, the way from it to the hips, how far the body sits, and how far all feet bear."""
        heights = (self._ankles + shifts[1:])[..., 2:]
        lifted = smoothstep((heights - heights.min(0)) / self._leg, *LIFTED)
        loads = 1 - UNLOADED * lifted
        middle = (loads * (self._ankles + (1 - lifted) * shifts[1:])).sum(0) / loads.sum(0)
        away = (self._hips + shifts[0] - middle) * (1 - UP)
        return middle, away, smoothstep(dot(away, self._backward) / self._thigh, *SEATED)[:, None], 1 - lifted.max(0)


def _centre(body: SourceBody, moved: set[int]) -> CentreOfMass:
    """The centre of mass, with the arms, the tail and each leg that no goal moves lumped at their roots.

    So none of them swings as a counterweight, and the trunk does not sway for a gesture, which the feet can bear.
    """
    whole, shares = body.anatomy.centre, defaultdict[Effector, float](float)
    roots = [leg.upper for leg in body.legs if body.skeleton.index(leg.upper) not in moved]
    roots += [*(arm.limb.upper for arm in body.arms), *body.bones.tail[:1]]
    idle = {bone: root for root in roots for bone in body.below(root)}
    for centre, share in zip(whole.centres, whole.shares, strict=True):
        shares[Effector(idle[centre.bone]) if centre.bone in idle else centre] += share
    return replace(whole, centres=tuple(shares), shares=tuple(shares.values()))


def _standing_tall(body: SourceBody, goals: Sequence[Goal], standing: Floats) -> Iterator[Preference]:
    """While only the limbs are placed, the trunk keeps its tilt and the hips their height. A low reach crouches."""
    bones, length = body.bones, body.length(body.legs[0])
    placed = [goal for goal in goals if not isinstance(goal, AimGoal) and goal.relative_to is None]
    influence = standing * (1 - presence_on([bones.pelvis, *bones.spine, *bones.neck, bones.head], placed))
    if not influence.any():
        return
    options: dict[str, Any] = {"free_axis": body.seen_from(bones.chest, UP).mean(0) + 1e-6, "influence": influence}
    reaching = presence_on(chain(*(body.below(arm.limb.upper) for arm in body.arms)), placed)
    weight = UPRIGHT_WEIGHT + reaching * (STOOPING_WEIGHT - UPRIGHT_WEIGHT)
    yield Preference(OrientationGoal(bones.chest, affine(body.turn(bones.chest)), weight=weight, **options))
    pelvis, feet = body.head(bones.pelvis), [body.below(leg.end or leg.lower) for leg in body.legs]
    hips, ankles = (np.array([body.joints(leg)[joint] @ UP for leg in body.legs]) for joint in (0, 2))
    room = (hips.mean(0) - ankles.min(0) - DEEPEST * length).clip(0)
    hands = [
        (body.below(arm.limb.end), (body.head(arm.limb.end) - body.head(arm.limb.upper)) @ UP + body.length(arm.limb))
        for arm in body.arms
    ]

    def rise(edit: Edit) -> Floats:
        ground = reduce(np.minimum, (ankle + edit.shift(foot) @ UP for ankle, foot in zip(ankles, feet, strict=True)))
        ground = ground - ankles.min(0)
        lowest = reduce(np.minimum, (edit.shift(hand) @ UP + hang.clip(0) for hand, hang in hands), ground)
        return ground - np.minimum(CROUCH * np.maximum(ground - lowest - STOOP * length, 0), room)

    def target(rise: Floats) -> Floats:
        return affine(None, pelvis + rise[:, None] * UP)

    yield Preference(
        PlaneGoal(bones.pelvis, target(np.zeros(1)), weight=HEIGHT_WEIGHT, influence=influence), rise, target
    )
