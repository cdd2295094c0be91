"""`rig.tether.retarget`: whose motion this rig takes, how their bones pair, and what is kept."""

import bpy

from .storage import BoneProperty, BoolProperty, IntProperty, StringProperty, collection, pointer, stored
from .types import RigGroup


def _is_other_armature(settings: "TetherRetarget", obj: bpy.types.Object) -> bool:
    return obj.type == "ARMATURE" and obj != settings.id_data


@stored
class TetherPair(RigGroup):
    """A bone of this rig, and the bone of the source that it follows."""

    bone = BoneProperty("Bone", "The bone of this rig")
    source = StringProperty(name="Follows", description="The source's bone. Clear it to leave this bone alone")
    found = StringProperty(name="Found", description="The source's bone that Tether chose")

    @property
    def is_corrected(self) -> bool:
        """Whether the user has chosen another bone than Tether did."""
        return self.source != self.found


@stored
class TetherRetarget(RigGroup):
    """How another armature's motion is put on this rig."""

    source = pointer(
        bpy.types.Object,
        name="Source",
        description="The armature whose motion this rig takes",
        poll=_is_other_armature,
        options={"SKIP_SAVE"},  # a preset serves every clip of one skeleton, so it names none
    )
    pairs = collection(TetherPair, name="Bones", description="Which bone of the source each bone follows")
    active_pair_index = IntProperty(name="Active Pair", description="The pair that is chosen in the list", min=0)
    scale_travel = BoolProperty(
        name="Scale Travel",
        description="Travel in proportion to the legs. When off, this rig passes over the same marks as the source",
        default=True,
    )
    use_contacts = BoolProperty(
        name="Contacts", description="Plant the feet where the source does, with the soles on the floor", default=True
    )
    use_touch = BoolProperty(
        name="Touch",
        description="Hands that clap, rest on the body or hold one prop in the source do so on this rig",
        default=True,
    )
    use_collision = BoolProperty(
        name="Collision", description="Keep the limbs out of the body and out of the floor", default=True
    )
