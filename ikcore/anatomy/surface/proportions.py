"""Capsules for a body that has no skin, from the proportions of an adult. Lengths are shares of the height."""

import numpy as np

from ...arrays import Floats, norm, unit
from ..body import LEG, Limb
from ..stance import Stance, across
from .parts import Part

_RADII = {  # at the start and at the end
    "neck": (0.032, 0.03),
    "tail": (0.025, 0.02),
    "girdle": (0.03, 0.03),
    "upper": (0.028, 0.023),
    "lower": (0.023, 0.016),
    "hand": (0.016, 0.016),
    "fingers": (0.012, 0.01),
    "thumb": (0.008, 0.007),
}
_LEG_RADII = {"upper": (0.046, 0.032), "lower": (0.032, 0.021)}
_TRUNK, _TRUNK_ASIDE, _ANIMAL_TRUNK, _SKULL = 0.056, 0.03, 0.16, 0.05
_ANKLE_HEIGHT, _BALL_HEIGHT, _HEEL, _HALF_FOOT, _TOE = 0.04, 0.012, 0.035, 0.025, 0.035


def usual_capsules(stance: Stance, part: Part) -> Floats:
    """A part's capsules (K, 2, 4) in the standing pose: each end's centre and radius."""
    height, line = stance.height, part.line
    if part.kind == "trunk" and stance.upright:
        aside = _TRUNK_ASIDE * height * stance.left
        return np.array([_capsule(line + side * aside, _TRUNK * height) for side in (1, -1)])
    if part.kind == "trunk":
        return _capsule(line, _ANIMAL_TRUNK * height)[None]
    if part.kind == "head":
        centres = line[0] + np.outer((0.25, 0.55), line[1] - line[0]) + 0.01 * height * stance.forward
        return _capsule(centres, _SKULL * height * np.array((0.85, 1)) * (1 if stance.upright else 2))[None]
    if part.limb and part.kind in ("foot", "toe") and not (part.limb.on_toes and part.kind == "foot"):
        sole, up = usual_sole(stance, part.limb)
        radii = height * np.array((0.023, 0.018) if part.kind == "foot" else (0.018, 0.012))
        heel, ball, toe = sole.mean(1)
        ends = [heel + radii[0] * unit(ball - heel), ball] if part.kind == "foot" else [ball, toe]
        if part.kind == "toe" or not part.limb.toe:
            ends[1] = toe - radii[1] * unit(toe - heel)
        return _capsule(np.array(ends) + radii[:, None] * up, radii)[None]
    table = _RADII | _LEG_RADII if part.limb and part.limb.kind == LEG else _RADII
    return _capsule(line, height * np.array(table.get(part.kind, _RADII["lower"])))[None]


def usual_sole(stance: Stance, limb: Limb) -> tuple[Floats, Floats]:
    """A foot's outline (3, 2, 3) in the standing pose, as in `Sole`, and its upward normal (3,)."""
    height, (hip, _, ankle) = stance.height, stance.joints(limb)[:, stance.pose]
    # A capture's rest pose may spread the legs, and then its feet tilt with them.
    up = across(hip - ankle, stance.forward) if stance.upright else stance.up
    ball = stance.heads[stance.shape.index(limb.toe)] if limb.toe else ankle
    ahead = across(ball - ankle + 0.02 * height * stance.forward, up)
    if limb.on_toes or not limb.end:
        heel = ball - _BALL_HEIGHT * height * (up + ahead)
        ball = heel + _BALL_HEIGHT * height * ahead
    else:
        drop = max((ankle - ball) @ up + _BALL_HEIGHT * height, 0 if limb.toe else _ANKLE_HEIGHT * height)
        reach = (ball - ankle) @ ahead if norm(ball - ankle) else 2 * _TOE * height
        heel, ball = (ankle - drop * up + along * ahead for along in (-_HEEL * height, reach))
    middles = np.array([heel, ball, ball + _TOE * height * ahead])
    widths = _HALF_FOOT * height * np.outer((0.6, 1, 0.6), (1, -1))
    return middles[:, None] + widths[..., None] * np.cross(up, ahead), up


def _capsule(ends: Floats, radii: Floats | float) -> Floats:
    return np.column_stack([ends, np.broadcast_to(radii, 2)])
