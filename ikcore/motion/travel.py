"""Root correction: moves the whole body where its legs could not otherwise hold their contacts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..anatomy.body import Limb
from ..arrays import TINY, Floats, affine, apply, dot, norm, runs
from ..figure.pose import Pose
from ..figure.scales import world_size
from ..figure.skeleton import Skeleton
from .contacts import Contact, Spot, spot_tracks
from .feet import leg_joints
from .ground import Ground
from .planting import Footing

_SHORTFALL = 0.012  # of the figure's size: by this much the pelvis may give way to a leg that is too short
_LEAST_SLIP = 0.03  # a smaller share of wrong travel is never the cause
_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)  # of the wrong travel, tried in turn
_HOVER = 0.005, 0.25  # of the figure's size: a body that hovers less stays, and one that is higher stands on something


@dataclass(frozen=True, eq=False)
class RootCorrection:
    """A clip whose root has been moved.

    Attributes:
        pose: The clip. Only one bone's location differs.
        travel: The factor on the horizontal travel; 1 if it is kept.
        drop: How far the body was lowered to the floor, in world units.
    """

    pose: Pose
    travel: float = 1.0
    drop: float = 0.0


def correct_root(
    skeleton: Skeleton,
    clip: Pose,
    world: Floats,
    floating: str,
    legs: Sequence[Limb],
    contacts: Sequence[Contact],
    ground: Ground,
    plant: Callable[[Floats], Sequence[Footing]] | None,
) -> RootCorrection:
    """Lowers a body that hovers over the floor, and scales its travel as little as lets its legs reach their contacts.

    Args:
        skeleton: The bones.
        clip: The source.
        world: (F, B, 4, 4), its world matrices.
        floating: The bone that carries the body.
        legs: The limbs whose reach counts.
        contacts: As for `plant`.
        ground: As for `plant`.
        plant: Gives the footings for other world matrices. If None, the travel is kept.
    """
    pelvis, size = Spot(floating).track(skeleton, world), world_size(skeleton, clip.placement)
    lowering = _lowering(skeleton, world, contacts, ground, size)
    slip = _slip_share(skeleton, world, pelvis, contacts)
    start = pelvis[max(min(contact.first for contact in contacts), 0) % len(pelvis)]
    offsets, share = lowering, 0.0
    if plant and abs(slip) > _LEAST_SLIP and not np.any(ground.velocity):
        tried = {each: lowering - each * slip * (pelvis - start) * (1, 1, 0) for each in _SHARES}
        shortfalls = {}
        for each, offsets in tried.items():
            moved = affine(None, offsets)[:, None] @ world
            shortfalls[each] = _shortfall(skeleton, moved, legs, plant(moved)) / size
            if shortfalls[each] < _SHORTFALL:
                break
        # If even the legs' own stride is out of reach, the travel takes only its part of the blame.
        enough = max(_SHORTFALL, min(shortfalls.values()) + _SHORTFALL / 2)
        share = next(each for each, shortfall in shortfalls.items() if shortfall <= enough)
        offsets = tried[share]
    pose = _shifted(skeleton, clip, world, floating, offsets) if offsets.any() else clip
    return RootCorrection(pose, 1 - share * slip, float(norm(lowering).max()))


def _rows(contact: Contact) -> slice:
    return slice(max(contact.first, 0), max(contact.last + 1, 0))


def _lowering(skeleton: Skeleton, world: Floats, contacts: Sequence[Contact], ground: Ground, size: float) -> Floats:
    """The offset (F, 3) that brings the lower half of the contacts down to the floor, if they hover."""
    if ground.surface and ground.soles:
        heights, normals = ground.surface.under(spot_tracks(skeleton, world, ground.soles))
        lowest = (heights - [sole.clearance for sole in ground.soles]).min(1)
        stances = [lowest[_rows(contact)] for contact in contacts]
        hover = np.quantile([np.median(stance) for stance in stances if len(stance)] or [0], 0.25)
        if _HOVER[0] * size < hover < _HOVER[1] * size:
            return np.tile(-hover * normals.mean((0, 1)), (len(world), 1))
    return np.zeros((len(world), 3))


def _slip_share(skeleton: Skeleton, world: Floats, pelvis: Floats, contacts: Sequence[Contact]) -> float:
    """The share of the pelvis's horizontal travel by which the contacts slide, by least squares."""
    tracks = [np.stack([contact.spot.track(skeleton, world), pelvis], 1)[_rows(contact), :, :2] for contact in contacts]
    slides, travels = np.concatenate([np.diff(track, axis=0) for track in tracks]).swapaxes(0, 1)
    return float(np.clip(dot(slides, travels).sum() / (dot(travels, travels).sum() + TINY), -1, 0.7))


def _shortfall(skeleton: Skeleton, world: Floats, legs: Sequence[Limb], footings: Sequence[Footing]) -> float:
    """By how much the legs are too short for their footings: the upper quartile of the stances' worst."""
    worst = [0.0]
    for leg in legs:
        for footing in (each for each in footings if each.foot == leg.sole):
            chain = np.stack([spot.track(skeleton, world) for spot in leg_joints(leg, footing.spots[0])])
            beyond = norm(footing.moved(chain[-1]) - chain[0]) - norm(np.diff(chain, axis=0)).sum(0)
            worst += [beyond[first : last + 1].max() for first, last in runs(footing.planted.max(1))]
    return float(np.quantile(worst, 0.75))


def _shifted(skeleton: Skeleton, clip: Pose, world: Floats, floating: str, offsets: Floats) -> Pose:
    """A clip moved by world offsets (F, 3), on the bone from `floating` upwards whose location carries the travel."""
    line = list(skeleton.lineage(skeleton.index(floating)))
    bone = line[int(norm(np.ptp(clip.location[:, line], axis=0)).argmax())]
    parent = int(skeleton.parents[bone])
    posed = {parent: np.linalg.inv(clip.placement) @ world[:, parent]} if parent >= 0 else {}
    heads = [
        (clip.placement @ skeleton.placed(bone, posed, affine(None, step[None])))[:, :3, 3] for step in np.eye(4, 3)
    ]
    pose = clip.spread(len(clip))
    pose.location[:, bone] += apply(np.linalg.inv(np.stack(heads[:3], -1) - heads[3][..., None]), offsets)
    return pose
