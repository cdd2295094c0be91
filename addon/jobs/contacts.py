"""Find Contacts: lists when a rig's heels, toes and hands are planted in its source."""

from dataclasses import dataclass

import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.contacts import TetherContact
from ..properties.types import Context, Rig
from ..scene.animation.transaction import open_transaction
from ..scene.control_rig import read_rigging
from ..scene.problem.character import add_named, read_body
from ..scene.problem.contacts import ease_frames
from ..scene.problem.ground import GroundReader
from ..scene.rig import staging
from ..scene.rig.armature import find_bone, read_skeleton
from ..scene.rig.sampling import reading
from .bake import checked_range
from .contact_rows import store_contacts
from .gait import contact_points, find_gait, rate_of
from .set_up import set_up
from .timing import free_fall_warnings, imported_rate

NEW_FRAMES = 10
SLOW = 1.5
SLOW_WARNING = "The feet move slowly. If this is a capture, set its Rate and try again."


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
    if not character.is_set_up:
        yield from stage(set_up(context, rig), 0.0, 0.4)
    if not (character.legs or (character.limbs and ground.use_hands)):
        raise SceneError(f'"{rig.name}" has no legs that Tether can find. Name them under Character, or add contacts.')
    rigging, layer = read_rigging(rig, read_skeleton(rig)), context.view_layer
    skeleton, frames = rigging.skeleton, np.arange(first, last + 1)
    points, floor = contact_points(rig, skeleton), GroundReader(rig, len(frames))
    with open_transaction(context.scene, layer, rig, rigging.watched + floor.watched) as transaction:
        sampling = transaction.sample(frames, reading(layer.depsgraph, rigging, floor))
        tables, placement = yield from stage(sampling, 0.4, 1.0)
        world = floor.without_ride(rigging.world(transaction.channels.pose(tables, placement, frames)))

    if not character.capture_rate and (rate := imported_rate(context, rig)):
        character.capture_rate = rate
    (contacts, velocity), slowness = find_gait(rig, skeleton, world), rate_of(rig, skeleton, world)[1]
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
