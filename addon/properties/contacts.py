"""`rig.tether.contacts` and `rig.tether.ground`: when feet and hands are planted, and on what."""

import bpy

from .storage import BoneProperty, BoolProperty, FloatProperty, FloatVectorProperty, IntProperty, pointer, stored
from .types import Context, RigGroup


def _push_end(contact: "TetherContact", _context: Context) -> None:
    if contact.frame_end < contact.frame_start:
        contact.frame_end = contact.frame_start


def _push_start(contact: "TetherContact", _context: Context) -> None:
    if contact.frame_start > contact.frame_end:
        contact.frame_start = contact.frame_end


@stored
class TetherContact(RigGroup):
    """A point of a bone that stays where it is for some frames."""

    enabled = BoolProperty(name="Enabled", description="Hold this contact in Solve and Bake", default=True)
    bone = BoneProperty("Bone", "The bone that is planted")
    head_tail = FloatProperty(
        name="Head/Tail",
        description="The point along the bone that is planted: 0 is its head, 1 its tail",
        min=0,
        max=1,
        subtype="FACTOR",
    )
    frame_start = IntProperty(name="Start", description="The first frame on which it is planted", update=_push_end)
    frame_end = IntProperty(name="End", description="The last frame on which it is planted", update=_push_start)
    place = FloatVectorProperty(description="Where it stands, for a solve that sees only a part of the contact")


@stored
class TetherGround(RigGroup):
    """How contacts are found and held."""

    use_contacts = BoolProperty(name="Use Contacts", description="Hold the contacts in Solve and Bake", default=True)
    use_hands = BoolProperty(name="Hands", description="Find Contacts also looks for hands that stay in one place")
    correct_travel = BoolProperty(
        name="Correct Travel",
        description="Where the legs can't make the stride that the root travels, Bake shortens the travel",
        default=True,
    )
    sensitivity = FloatProperty(
        name="Sensitivity",
        description="Raise it if Find Contacts misses feet that slide badly; lower it if it plants feet that move",
        default=1,
        min=0.05,
        soft_max=3,
    )
    ease = FloatProperty(
        name="Ease (s)",
        description="How long a foot takes to settle before a contact and to let go after it, in real seconds",
        default=0.2,
        min=0,
        max=10,
        soft_max=1,
    )
    velocity = FloatVectorProperty(
        name="Treadmill",
        description="How far the ground moves in a frame under a cycle that stays in place. Find Contacts sets it",
        subtype="TRANSLATION",
        precision=4,
    )
    floor = pointer(
        bpy.types.Object,
        name="Floor",
        description="What the character stands on: the surface of a mesh, or the XY plane of any other object",
    )
    floor_collection = pointer(
        bpy.types.Collection,
        name="Floor Collection",
        description="The character stands on all the meshes of this collection, such as stairs, rocks and platforms",
    )
    show_in_timeline = BoolProperty(
        name="In Timeline", description="Draw the contacts as bars in the Timeline and Dope Sheet", default=True
    )
