"""Fits a body's capsules, soles and face."""

from collections.abc import Collection

import numpy as np

from ...arrays import Floats, apply, cross, unit
from ...figure.capsules import Capsules
from ...figure.skin import Skin
from ..body import LEG, Limb
from ..bone_map import BoneMap, map_bones
from ..stance import Stance, across
from .body_surface import BodySurface, Face, Sole
from .capsule_fit import fit_capsules
from .parts import Part, find_parts, part_of_bones
from .proportions import usual_capsules, usual_sole
from .samples import skin_of_parts

_FEWEST_POINTS = 12  # on a part that counts as having skin
_TREAD = 0.012  # of the height; skin this near to a foot's lowest point belongs to its sole
_ASKEW = np.radians(5)  # eyes that are turned less than this from the body look straight ahead


def fit_surface(stance: Stance, skin: Skin | None = None, deforming: Collection[str] = ()) -> BodySurface:
    """Fits capsules, soles and the face to a body's skin, or takes them from its proportions.

    Args:
        stance: The body.
        skin: Its meshes. They are ignored if they cover under half of the trunk's and limbs' parts, as a hat does.
        deforming: The bones that deform. On a control rig, they carry the capsules and the soles.
    """
    bones, shape = map_bones(stance), stance.shape
    parts = find_parts(stance, bones, deforming)
    skins = _skins(stance, parts, skin)
    if skins:
        fits = fit_capsules([points / stance.height for points in skins.values()])
        fitted = {part: capsules * stance.height for part, capsules in zip(skins, fits, strict=True)}
    else:
        fitted = {part: usual_capsules(stance, part) for part in parts}
    carriers = [part.bone for part, capsules in fitted.items() for _ in capsules]
    spheres = np.concatenate([np.zeros((0, 2, 4)), *fitted.values()])
    capsules = Capsules(tuple(map(shape.name, carriers)), _local(stance, carriers, spheres[..., :3]), spheres[..., 3])
    soles = (_sole(stance, limb, parts, skins) for limb in stance.body.limbs if limb.kind == LEG)
    return BodySurface(capsules, tuple(filter(None, soles)), _face(stance, bones, fitted))


def _skins(stance: Stance, parts: list[Part], skin: Skin | None) -> dict[Part, Floats]:
    """Points on the parts that have skin, in the standing pose; nothing if the meshes are not a body."""
    if skin is None or not len(skin.triangles) or not parts:
        return {}
    vertices = skin.posed(stance.shape.skeleton, stance.shape.world[stance.pose])
    points = skin_of_parts(skin, vertices, parts, part_of_bones(stance, parts), stance.height)
    skins = {part: each for part, each in zip(parts, points, strict=True) if len(each) >= _FEWEST_POINTS}
    covered = [part in skins for part in parts if part.kind in ("trunk", "upper", "lower")]
    return skins if 2 * sum(covered) > len(covered) else {}


def _local(stance: Stance, bones: list[int], points: Floats) -> Floats:
    """Points (N, M, 3) of the standing pose, in the frames of N bones."""
    inverses = np.linalg.inv(stance.shape.world[stance.pose, bones])[:, None]
    return apply(inverses[..., :3, :3], points) + inverses[..., :3, 3]


def _sole(stance: Stance, limb: Limb, parts: list[Part], skins: dict[Part, Floats]) -> Sole | None:
    own = {part.kind: part for part in parts if part.limb == limb}
    foot = own.get("foot") or own.get("lower")
    if foot is None:
        return None
    toe = own.get("toe", foot)
    outline = usual_sole(stance, limb)[0]
    if points := [skins[part] for part in (foot, toe) if part in skins]:
        ball = toe.line[0] if toe is not foot and not limb.on_toes else None
        outline = _outline(stance, np.concatenate(points), unit(outline[2].sum(0) - outline[0].sum(0)), ball)
    carriers = [toe.bone if limb.on_toes else foot.bone] * 2 + [toe.bone]
    return Sole(limb.upper, tuple(map(stance.shape.name, carriers)), _local(stance, carriers, outline))


def _outline(stance: Stance, skin: Floats, ahead: Floats, ball: Floats | None) -> Floats:
    """The edges (3, 2, 3) of the lowest skin at its back, at the `ball` and at its front, level with its lowest."""
    ahead = across(ahead, stance.up)
    axes = np.array([ahead, cross(stance.up, ahead), stance.up])
    along, aside, heights = axes @ skin.T
    is_low = heights < heights.min() + _TREAD * stance.height
    along, aside = along[is_low], aside[is_low]
    back, length = along.min(), np.ptp(along)
    middle = 0.7 if ball is None else np.clip((ball @ ahead - back) / (length or 1), 0.4, 0.9)
    outline = []
    for station in back + length * np.array([0, middle, 1]):
        gaps = np.abs(along - station)
        band = aside[gaps <= gaps.min() + 0.08 * length]
        outline.append([(station, edge, heights.min()) for edge in (band.max(), band.min())])
    return np.array(outline) @ axes


def _face(stance: Stance, bones: BoneMap, fitted: dict[Part, Floats]) -> Face | None:
    if not bones.head:
        return None
    head, forward = stance.shape.index(bones.head), stance.forward
    eye = stance.heads[head]
    if all(bones.eyes):
        left, right = stance.heads[[stance.shape.index(name) for name in bones.eyes]]
        eye, facing = (left + right) / 2, across(cross(left - right, stance.up), stance.up)
        forward = facing if 0 < facing @ forward < np.cos(_ASKEW) else forward
    elif skull := [capsules.reshape(-1, 4) for part, capsules in fitted.items() if part.kind == "head"]:
        axes = np.array([forward, stance.up])
        centres, radii = (skull[0][:, :3] - eye) @ axes.T, skull[0][:, 3:]
        low, high = (centres - radii).min(0), (centres + radii).max(0)
        eye = eye + (low + (high - low) * ((0.85, 0.52) if stance.upright else (0.6, 0.6))) @ axes
    turn = stance.shape.turns(head)[stance.pose]
    return Face(bones.head, _local(stance, [head], eye[None, None])[0, 0], forward @ turn, stance.up @ turn, bones.eyes)
