"""The weight stays over the planted feet, and the back stays straight while the body leans for that."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ...arrays import Floats, affine, cross, dot, norm, transposed, unit
from ...figure.effectors import effector_poses
from ...goals import BalanceGoal, Goal, OrientationGoal
from ...goals.balance import MassGoal
from .edit import UP, Edit, Preference, SourceBody, holds_point, presence_on, smoothstep

BALANCE_WEIGHT, BACK_WEIGHT = 20_000.0, 400.0
LIFTED = 0.03, 0.25  # leg lengths: the heights over the other foot between which a foot gives up its load
UNLOADED = 0.87  # the share of its load that it gives up, which brings the weight over the other foot's inner edge
SEATED = 0.58, 0.82  # thigh lengths: the distances of the hips behind the ankles between which the body comes to sit
SEATED_SHARE = 0.72  # of the pelvis's distance from the feet, by which the weight of a seated body is off them


def balance(body: SourceBody, goals: Sequence[Goal]) -> Iterator[Preference]:
    """Keeps the centre of mass where it is over the feet, as far as some foot is held.

    The target moves with the middle of the feet that bear load, so the weight goes over the standing foot when the
    other is lifted. It lets the weight go to a seat if the pelvis goes further back than a lean could make up for.
    There is no term if a goal on the centre of mass exists, or if a pin on the trunk or a knee bears the body.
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
    ankles, sockets = np.array([body.joints(leg)[2] for leg in body.legs]), [body.head(leg.upper) for leg in body.legs]
    hips, leg_length = np.mean(sockets, 0), body.length(body.legs[0])
    thigh = norm(body.head(body.legs[0].lower) - sockets[0]).mean()
    backward = unit(cross(UP, sockets[0] - sockets[-1])) * body.handedness

    def support(ankles: Floats, hips: Floats) -> Floats:
        if len(ankles) != 2:
            return ankles.mean(0)
        lifted = smoothstep((ankles[..., 2:] - ankles[..., 2:].min(0)) / leg_length, *LIFTED)
        loads = 1 - UNLOADED * lifted
        middle = (loads * ankles).sum(0) / loads.sum(0)
        away = (hips - middle) * (1 - UP)
        seated = smoothstep(dot(away, backward) / thigh, *SEATED)
        return middle + SEATED_SHARE * seated[:, None] * away

    centre = effector_poses(body.world, body.skeleton, [body.anatomy.centre]).points[:, 0]
    over_support = centre - support(ankles, hips)

    def shifts(edit: Edit) -> Floats:
        return np.array(np.broadcast_arrays(edit.shift([bones.pelvis]), *map(edit.shift, feet)))

    def target(shifts: Floats) -> Floats:
        return over_support + support(ankles + shifts[1:], hips + shifts[0])

    goal = BalanceGoal(bones.pelvis, centre, centre=body.anatomy.centre, weight=BALANCE_WEIGHT, influence=standing)
    yield Preference(goal, shifts, target)
