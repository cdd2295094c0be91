"""A rig's gait in a sampled motion: its contacts and its real frame rate."""

from typing import NamedTuple, cast

import bpy
import numpy as np

from ..core import Floats, ikcore
from ..errors import SceneError
from ..properties.types import Context, Rig
from ..scene.problem.character import read_body
from ..scene.problem.collision import collides
from ..scene.problem.contacts import limb_points, spot_of
from ..scene.problem.surface import read_surface
from .timing import gait_rate, imported_rate


class Gait(NamedTuple):
    """The contacts of a motion, and how far its ground moves in a frame (3,)."""

    contacts: list[ikcore.motion.Contact]
    velocity: Floats


def contact_points(rig: Rig, skeleton: ikcore.Skeleton) -> dict[ikcore.motion.Spot, tuple[str, float]]:
    """The spots that are searched for contacts, each with its bone and its place along that."""
    limbs = [limb for limb in rig.tether.character.limbs if limb.kind == "LEG" or rig.tether.ground.use_hands]
    points = [(limb, point) for limb in limbs for point in limb_points(limb, True).values()]
    return {spot_of(rig, skeleton, *point, limb.label): point for limb, point in points}


def rate_of(rig: Rig, skeleton: ikcore.Skeleton, world: Floats) -> tuple[float, float]:
    """The frame rate at which a person would move so, and by what factor the scene's was taken to be too low."""
    context, character = cast(Context, bpy.context), rig.tether.character
    height, known = character.scene_height(), character.capture_rate or imported_rate(context, rig)
    rate = gait_rate(known or character.frame_rate(context.scene), height * character.metres_per_unit())
    tracks = np.stack([spot.track(skeleton, world) for spot in contact_points(rig, skeleton)], 1)
    slowness = 1.0 if known else ikcore.motion.gait.slowness(tracks, height=height, frame_rate=rate)
    return rate * slowness, slowness


def find_gait(rig: Rig, skeleton: ikcore.Skeleton, world: Floats) -> Gait:
    """The gait of a rig that has been set up, given its world matrices (F, B, 4, 4)."""
    motion, character, spots = ikcore.motion, rig.tether.character, list(contact_points(rig, skeleton))
    height, rate = character.scene_height(), rate_of(rig, skeleton, world)[0]
    hips = spot_of(rig, skeleton, character.pelvis or character.limbs[0].upper, 0, "The pelvis")
    pelvis, tracks = hips.track(skeleton, world), np.stack([spot.track(skeleton, world) for spot in spots], 1)
    ends = [
        (spot_of(rig, skeleton, *[*limb_points(limb).values()][-1], limb.label), limb.kind) for limb in character.limbs
    ]
    toes = [spots.index(spot) for spot, kind in ends if kind == "LEG"]
    velocity = motion.ground_velocity(tracks[:, toes], pelvis, height=height, frame_rate=rate)
    contacts = motion.find_contacts(
        spots,
        tracks,
        pelvis,
        height=height,
        frame_rate=rate,
        sensitivity=rig.tether.ground.sensitivity,
        ground=velocity,
        hands=[spot for spot, kind in ends if kind == "ARM"],
    )
    return Gait(contacts, velocity)


def can_walk(rig: Rig) -> bool:
    """Whether the rig's stored body has a pelvis and legs."""
    return bool(rig.tether.character.pelvis and rig.tether.character.legs)


def require_walker(rig: Rig, asker: str) -> None:
    """Raises a SceneError, whose message begins with `asker`, unless the rig `can_walk`."""
    if not can_walk(rig):
        raise SceneError(f'{asker} needs the pelvis and the legs of "{rig.name}". Run Set Up Character, or name them.')


def read_walker(rig: Rig, skeleton: ikcore.Skeleton, world: Floats) -> ikcore.walking.Walker:
    """A rig that `can_walk` as a `Walker`, whose frame rate suits the world matrices (F, B, 4, 4)."""
    surface = read_surface(rig)
    return ikcore.walking.Walker(
        skeleton,
        read_body(rig),
        height=rig.tether.character.scene_height(),
        frame_rate=rate_of(rig, skeleton, world)[0],
        floating=rig.tether.floating_bone,
        soles=surface.soles,
        capsules=surface.capsules if collides(rig) and rig.tether.collision.use_body else None,
    )
