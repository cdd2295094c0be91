"""`pose_bone.tether.follow_through`: whether a bone and those under it trail, and how."""

from .storage import BoolProperty, FloatProperty, stored
from .types import RigGroup


@stored
class TetherFollowThrough(RigGroup):
    """How this bone and those under it trail the body."""

    enabled = BoolProperty(
        name="Trail",
        description="Let this bone and all under it trail and settle, as a tail, an ear or a ponytail does",
    )
    stiffness = FloatProperty(
        name="Stiffness",
        description="How many times a second it swings. About 1 is a floppy tail, and 6 a firm ear",
        default=2,
        min=0.1,
        max=100,
        soft_min=0.5,
        soft_max=10,
    )
    damping = FloatProperty(
        name="Damping",
        description="How soon it settles. Near 0 it swings for long, and at 1 it returns without swinging past",
        default=0.4,
        min=0.02,
        max=1,
        subtype="FACTOR",
    )
    amount = FloatProperty(
        name="Amount",
        description="How much of the swing is added to your animation. Above 1 it is exaggerated",
        default=1,
        min=0,
        max=3,
        soft_max=1,
        subtype="FACTOR",
    )
