"""Find Contacts: lists when a rig's heels, toes and hands are planted in its source."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.contacts import TetherContact
from ..properties.types import Context, Rig
from ..scene.animation.transaction import revising
from ..scene.control_rig import read_rigging
from ..scene.problem.character import add_named, resized
from ..scene.problem.contacts import ease_frames, limb_points, spot_of
from ..scene.rig import staging
from ..scene.rig.armature import read_skeleton
from .bake import checked_range
from .set_up import set_up

NEW_FRAMES = 10
SLOW = 1.5
PERSON = 1.8  # metres. A smaller creature moves faster for its size, by the root of the ratio.


@dataclass(frozen=True)
class Found:
    """What Find Contacts found.

    Attributes:
        count: How many contacts.
        in_place: Whether the clip stays in place while the ground moves under it.
        slow: Whether the rig has no capture rate, and steps too slowly for the scene's.
    """

    count: int
    in_place: bool
    slow: bool


def find_contacts(
    context: Context, rig: Rig, frame_start: int | None = None, frame_end: int | None = None
) -> Job[Found]:
    """The job that replaces the contacts within a range, which defaults to Bake's. It sets a new rig up first.

    Raises:
        TetherError: The rig has no legs, or it or the range is unusable. The contacts are left as they were.
    """
    staging.require_posable(rig)
    return _find(context, rig, *checked_range(context.scene, rig, frame_start, frame_end))


def add_contact(context: Context, rig: Rig, bone: str) -> TetherContact:
    """Plants a bone's head for some frames from the current one, and returns the new item."""
    spot_of(rig, bone, 0)
    contact, first = add_named(rig.tether.contacts, "Contact"), context.scene.frame_current
    contact.bone, contact.frame_start, contact.frame_end = bone, first, first + NEW_FRAMES - 1
    contact.place = (rig.matrix_world @ rig.pose.bones[bone].head)[:]
    rig.tether.active_contact_index = len(rig.tether.contacts) - 1
    return contact


def _find(context: Context, rig: Rig, first: int, last: int) -> Job[Found]:
    character, ground = rig.tether.character, rig.tether.ground
    if not character.summary and not character.limbs:
        yield from stage(set_up(context, rig), 0.0, 0.4)
    limbs = [limb for limb in character.limbs if limb.kind == "LEG" or ground.use_hands]
    if not limbs:
        raise SceneError(f'"{rig.name}" has no legs that Tether can find. Name them under Character, or add contacts.')
    points = {spot_of(rig, *point, limb.label): point for limb in limbs for point in limb_points(limb).values()}
    rigging, layer = read_rigging(rig, read_skeleton(rig)), context.view_layer
    skeleton, frames = rigging.skeleton, np.arange(first, last + 1)
    with revising(context.scene, layer, rig, rigging.watched) as transaction:
        depsgraph = layer.depsgraph
        sampling = transaction.sample(frames, lambda row: rigging.read_frame(row, depsgraph))
        tables, placement = yield from stage(sampling, 0.4, 1.0)
        world = rigging.world(transaction.channels.pose(tables, placement, frames))

    contacts, velocity, slowness = _detect(context.scene, rig, skeleton, world, list(points))
    footings = ikcore.motion.plant(
        skeleton, world, contacts, ease=ease_frames(rig), ground=ikcore.motion.Ground(velocity)
    )
    places = {spot: each.points[:, column] for each in footings for column, spot in enumerate(each.spots)}
    found = [(*points[c.spot], first + c.first, first + c.last, places[c.spot][c.first], True) for c in contacts]
    _store(rig, found, first, last)
    ground.velocity = velocity
    return Found(len(contacts), bool(velocity.any()), slowness > SLOW)


def _detect(
    scene: bpy.types.Scene,
    rig: Rig,
    skeleton: ikcore.Skeleton,
    world: ikcore.arrays.Floats,
    spots: list[ikcore.motion.Spot],
) -> tuple[list[ikcore.motion.Contact], ikcore.arrays.Floats, float]:
    """The contacts, the ground's velocity, and by what factor the frame rate was taken to be too low."""
    character = rig.tether.character
    height = character.scene_height()
    rate = character.frame_rate(scene) * (height * character.metres_per_unit() / PERSON) ** 0.5
    pelvis = spot_of(rig, character.pelvis or character.limbs[0].upper, 0, "The pelvis").track(skeleton, world)
    tracks = np.stack([spot.track(skeleton, world) for spot in spots], 1)
    slowness = 1.0 if character.capture_rate else ikcore.motion.slowness(tracks, height=height, frame_rate=rate)
    rate *= slowness
    toes = [spots.index(spot_of(rig, *list(limb_points(leg).values())[-1])) for leg in character.legs]
    velocity = ikcore.motion.ground_velocity(tracks[:, toes], pelvis, height=height, frame_rate=rate)
    sensitivity = rig.tether.ground.sensitivity
    contacts = ikcore.motion.find_contacts(
        spots, tracks, pelvis, height=height, frame_rate=rate, sensitivity=sensitivity, ground=velocity
    )
    return contacts, velocity, slowness


def _store(rig: Rig, found: list[tuple[Any, ...]], first: int, last: int) -> None:
    """Writes rows of contacts in place of those that touch the range."""
    kept = [
        (old.bone, old.head_tail, old.frame_start, old.frame_end, old.place[:], old.enabled)
        for old in rig.tether.contacts
        if old.frame_end < first or old.frame_start > last
    ]
    rows = sorted(kept + found, key=lambda row: row[2])
    for contact, row in zip(resized(rig.tether.contacts, len(rows)), rows, strict=True):
        contact.bone, contact.head_tail, contact.frame_start, contact.frame_end, contact.place, contact.enabled = row
    rig.tether.active_contact_index = 0
