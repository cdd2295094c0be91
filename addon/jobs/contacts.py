"""Find Contacts: lists when a rig's heels, toes and hands are planted in its source."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..core import Floats, ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.contacts import TetherContact
from ..properties.types import Context, Rig
from ..scene.animation.transaction import open_transaction
from ..scene.control_rig import read_rigging
from ..scene.problem.character import add_named, read_body, resized
from ..scene.problem.contacts import ease_frames, limb_points, spot_of
from ..scene.rig import staging
from ..scene.rig.armature import find_bone, read_skeleton
from .bake import checked_range
from .set_up import set_up
from .timing import free_fall_warnings, gait_rate, imported_rate

NEW_FRAMES = 10
SLOW = 1.5


@dataclass(frozen=True)
class Found:
    """What Find Contacts found.

    Attributes:
        count: How many contacts.
        in_place: Whether the clip stays in place while the ground moves under it.
        slow: Whether the rig has no capture rate, and steps too slowly for the scene's.
        warnings: Messages for the user.
    """

    count: int
    in_place: bool
    slow: bool
    warnings: list[str]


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
    find_bone(rig, bone, "A contact")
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
    rigging, layer = read_rigging(rig, read_skeleton(rig)), context.view_layer
    skeleton, frames = rigging.skeleton, np.arange(first, last + 1)
    points = {
        spot_of(rig, skeleton, *point, limb.label): point
        for limb in limbs
        for point in limb_points(limb, True).values()
    }
    with open_transaction(context.scene, layer, rig, rigging.watched) as transaction:
        depsgraph = layer.depsgraph
        sampling = transaction.sample(frames, lambda row: rigging.read_frame(row, depsgraph))
        tables, placement = yield from stage(sampling, 0.4, 1.0)
        world = rigging.world(transaction.channels.pose(tables, placement, frames))

    if not character.capture_rate and (rate := imported_rate(context, rig)):
        character.capture_rate = rate
    contacts, velocity, slowness = _detect(context.scene, rig, skeleton, world, list(points))
    footings = ikcore.motion.plant(
        skeleton, world, contacts, ease=ease_frames(rig), ground=ikcore.motion.Ground(velocity)
    )
    places = {spot: each.points[:, column] for each in footings for column, spot in enumerate(each.spots)}
    found = [(*points[c.spot], first + c.first, first + c.last, places[c.spot][c.first], True) for c in contacts]
    joints = world[..., :3, 3][:, ikcore.check.judged_bones(skeleton, read_body(rig))]
    warnings = free_fall_warnings(
        joints, character.scene_height(), character.metres_per_unit(), character.frame_rate(context.scene)
    )
    store_contacts(rig, found, first, last)
    ground.velocity = velocity
    return Found(len(contacts), bool(velocity.any()), slowness > SLOW, warnings)


def _detect(
    scene: bpy.types.Scene, rig: Rig, skeleton: ikcore.Skeleton, world: Floats, spots: list[ikcore.motion.Spot]
) -> tuple[list[ikcore.motion.Contact], Floats, float]:
    """The contacts, the ground's velocity, and by what factor the frame rate was taken to be too low."""
    motion, character = ikcore.motion, rig.tether.character
    height = character.scene_height()
    rate = gait_rate(character.frame_rate(scene), height * character.metres_per_unit())
    pelvis = spot_of(rig, skeleton, character.pelvis or character.limbs[0].upper, 0, "The pelvis").track(
        skeleton, world
    )
    tracks = np.stack([spot.track(skeleton, world) for spot in spots], 1)
    slowness = 1.0 if character.capture_rate else motion.gait.slowness(tracks, height=height, frame_rate=rate)
    ends = [
        (spot_of(rig, skeleton, *[*limb_points(limb).values()][-1], limb.label), limb.kind) for limb in character.limbs
    ]
    toes = [spots.index(spot) for spot, kind in ends if kind == "LEG"]
    velocity = motion.ground_velocity(tracks[:, toes], pelvis, height=height, frame_rate=rate * slowness)
    contacts = motion.find_contacts(
        spots,
        tracks,
        pelvis,
        height=height,
        frame_rate=rate * slowness,
        sensitivity=rig.tether.ground.sensitivity,
        ground=velocity,
        hands=[spot for spot, kind in ends if kind == "ARM"],
    )
    return contacts, velocity, slowness


def store_contacts(rig: Rig, found: list[tuple[Any, ...]], first: float, last: float) -> None:
    """Writes rows of (bone, head_tail, start, end, place, enabled) in place of those that touch the range."""
    kept = [
        (old.bone, old.head_tail, old.frame_start, old.frame_end, old.place[:], old.enabled)
        for old in rig.tether.contacts
        if old.frame_end < first or old.frame_start > last
    ]
    rows = sorted(kept + found, key=lambda row: row[2])
    for contact, row in zip(resized(rig.tether.contacts, len(rows)), rows, strict=True):
        contact.bone, contact.head_tail, contact.frame_start, contact.frame_end, contact.place, contact.enabled = row
    rig.tether.active_contact_index = 0
