"""A hand that is brought to the body lies on it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Floats, cross, dot, norm, smoothstep, unit
from ...collision.distances import between, nearest_share
from ...figure.capsules import Capsules
from ...figure.directions import plane
from ...goals import AboveGoal, Goal
from ..body import Limb
from .edit import Edit, Preference, SourceBody, holds_point, presence_on, turns_bone

PALM_WEIGHT, LEVER = 4.0, 10.0  # in arm lengths: so long that it hardly matters where the wrist comes to rest
DEEP = -0.2, -0.05  # arm lengths: a target that is further under the skin shows no direction
NEAR = 0.16, 0.3  # arm lengths: the wrist's distances from the skin between which the hand ceases to lie on it
FULL_EDIT = 0.3  # arm lengths: the move of the wrist at which the hand has turned in full
SLANT = np.radians(50)  # of the bounds against the skin; beyond 63 degrees, a hand that faces away would stay so
BEHIND = 0.35, 0.85  # the skin's normals, along the backward direction, between which the hand turns over


def lying_hand(
    body: SourceBody, limb: Limb, axes: Floats, capsules: Capsules, goals: Sequence[Goal]
) -> Iterator[Preference]:
    """Turns the palm to the trunk or the head as the wrist nears it. Behind the back, the back of the hand lies there.

    A lever stands on the palm, and three soft bounds close in on its end. Far from the skin, they are slack.

    Args:
        body: The body in its source pose.
        limb: The arm.
        axes: (F, 3, 3), whose rows point outwards, forwards and up the trunk.
        capsules: The body's shape.
        goals: Those that are present. There is no term unless they place the wrist, and leave the hand free to turn.
    """
    own = [goal for goal in goals if goal.bone in body.below(limb.end)]
    limbs = {bone for each in body.bones.limbs for bone in body.below(each.limb.upper)}
    axial = np.array([bone not in limbs for bone in capsules.bones])
    if not (own and axial.any()) or not all(g.bone == limb.end and holds_point(g) and not turns_bone(g) for g in own):
        return
    ends, radii = capsules.placed(body.world[:, capsules.indices(body.skeleton)])
    shapes = np.concatenate([ends, radii[..., None]], -1)[:, axial]
    (shoulder, _, wrist), length = body.joints(limb), body.length(limb)
    palm, (outward, forward, up) = LEVER * body.anatomy.palms[limb.end], axes.swapaxes(0, 1)
    lever = norm(body.world[:, body.skeleton.index(limb.end), :3, :3] @ palm)
    reach = shapes[..., 3:] + NEAR[1] * length
    low, high, slack = (shapes[..., :3] - reach).min((1, 2)), (shapes[..., :3] + reach).max((1, 2)), np.zeros((2, 1, 3))

    def facing(edit: Edit) -> Floats:
        """The wrist (F, 3), and where the palm faces, as a vector whose length is the share of the pull."""
        moved, carried = edit.shift([limb.end]), edit.shift([body.bones.pelvis])
        point = (wrist + moved - carried)[:, None]
        if not (moved.any() and ((point[:, 0] > low) & (point[:, 0] < high)).all(1).any()):
            return slack
        spheres = between(shapes, nearest_share(shapes, point))
        inwards = spheres[..., :3] - point
        gaps = (norm(inwards) - spheres[..., 3]) / length
        if gaps.min() > NEAR[1]:
            return slack
        normal = unit((np.exp(20 * (gaps.min(1, keepdims=True) - gaps))[:, None] @ unit(inwards))[:, 0])
        is_low = smoothstep(dot(shoulder - point[:, 0], up), 0, FULL_EDIT * length)
        side = 1 - 2 * is_low * smoothstep(dot(normal, forward), *BEHIND)
        share = smoothstep(gaps.min(1), *DEEP) - smoothstep(gaps.min(1), *NEAR)
        share *= smoothstep(norm(moved - carried), 0, FULL_EDIT * length)
        return np.array(np.broadcast_arrays(wrist + moved, (side * share)[:, None] * normal))

    def target(cause: Floats, heading: float) -> Floats:
        place, share = cause[0], norm(cause[1])[:, None]
        normal = np.where(share > 0, unit(cause[1]), up)
        across = unit(cross(normal, up + forward / 2 + outward / 4))
        aside = np.cos(heading) * across + np.sin(heading) * cross(normal, across)
        side = np.cos(SLANT) * normal + np.sin(SLANT) * aside
        level = lever[:, None] * np.where(share > 0, (1 + np.cos(SLANT)) * share - 1, -100)
        return plane(np.where(share > 0, place, wrist) + level * side, side)

    options: dict[str, Any] = {"offset": palm, "weight": PALM_WEIGHT, "influence": presence_on([limb.end], own)}
    for heading in np.radians([0, 120, 240]):
        goal = AboveGoal(limb.end, np.eye(4), chain_length=1, **options)
        yield Preference(goal, facing, partial(target, heading=heading))
