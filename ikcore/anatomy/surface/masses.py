"""Masses for a body that has no skin, from the roles of its bones."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, norm, transposed, unit
from ...errors import SkeletonError
from ...figure.masses import Masses
from ..body import LEG
from ..bone_map import map_bones
from ..stance import Stance
from .parts import Part, find_parts
from .proportions import usual_capsules

# De Leva's (1996) shares of an adult's mass, both sides together, by segment and by whether that is a leg's.
_SHARES = {
    ("trunk", False): 0.4346,
    ("head", False): 0.0694,
    ("upper", False): 0.0542,
    ("lower", False): 0.0324,
    ("end", False): 0.0122,
    ("upper", True): 0.2832,
    ("lower", True): 0.0866,
    ("end", True): 0.0274,
}
_SEGMENTS = {"girdle": "trunk", "neck": "head"} | dict.fromkeys(("hand", "fingers", "thumb", "foot", "toe"), "end")
_BELOW_HIPS = 0.03  # of the height: where a person's trunk starts
_LONGEST_LOWER = 1.2  # of the upper segment, for a lower one that ends at its bone's tail


def masses_by_role(stance: Stance, total: float = 70.0) -> Masses:
    """Estimates masses from the joints of a body's trunk, head, tail and limbs. Other bones get none.

    Each part is a solid of the usual girth. A person's segments then get de Leva's shares of the mass, and an animal's
    parts have one density.

    Args:
        stance: The body.
        total: Its mass, in kilograms.

    Raises:
        SkeletonError: The body has no pelvis, or the mass is not positive.
    """
    parts = _trimmed(stance, find_parts(stance, map_bones(stance), ())) if stance.body.pelvis else []
    if not parts:
        raise SkeletonError("These bones form no body, so their roles give no masses. Estimate them from the bones.")
    solids = np.array([sum(map(_moments, usual_capsules(stance, part))) for part in parts])
    if stance.upright:
        solids *= _densities(parts, solids[:, 3, 3])[:, None, None]
    moments = np.zeros((len(stance.shape.skeleton), 4, 4))
    np.add.at(moments, [part.bone for part in parts], solids)
    to_bone = np.linalg.pinv(stance.shape.world[stance.pose])
    return Masses.of_moments(to_bone @ moments @ transposed(to_bone)).with_total(total)


def _trimmed(stance: Stance, parts: list[Part]) -> list[Part]:
    """Starts the trunk at the hips, since a pelvis bone may start on the floor, and shortens guessed tails."""
    hips = [stance.joints(limb)[0, stance.pose] for limb in stance.body.limbs if not limb.front]
    trimmed: list[Part] = []
    for part in parts:
        start, end = part.line
        if hips and part.kind == "trunk" and not trimmed:
            start = np.mean(hips, 0) - _BELOW_HIPS * stance.height * stance.trunk
        elif part.kind == "lower" and part.limb and not part.limb.end:
            upper = norm(start - stance.joints(part.limb)[0, stance.pose])
            end = start + unit(end - start) * min(float(norm(end - start)), float(_LONGEST_LOWER * upper))
        trimmed.append(replace(part, line=np.array([start, end])))
    return trimmed


def _moments(capsule: Floats) -> Floats:
    """The pseudo-inertia matrix (4, 4) of a tapered capsule (2, 4) of unit density, as a row of cylinders."""
    along, count = capsule[1, :3] - capsule[0, :3], 8
    slices = capsule[0] + np.outer((np.arange(count) + 0.5) / count, capsule[1] - capsule[0])
    thickness = (norm(along) + capsule[:, 3].mean() / 2) / count  # a joint between two parts is shared
    volumes, centres = np.pi * slices[:, 3] ** 2 * thickness, np.column_stack([slices[:, :3], np.ones(count)])
    moments: Floats = (centres.T * volumes) @ centres
    moments[:3, :3] += volumes @ slices[:, 3] ** 2 / 4 * (np.eye(3) - np.outer(unit(along), unit(along)) / 2)
    return moments


def _densities(parts: list[Part], volumes: Floats) -> Floats:
    """The density (P,) at which each segment has its share of the mass. A tail gets the mean."""
    keys = [(_SEGMENTS.get(part.kind, part.kind), bool(part.limb and part.limb.kind == LEG)) for part in parts]
    sums = np.array([volumes[[other == key for other in keys]].sum() for key in keys])
    return np.array([_SHARES.get(key, own / volumes.sum()) for key, own in zip(keys, sums, strict=True)]) / sums
