"""`rig.tether`: an armature object's goals and bake settings, and one nested group for each feature."""

import bpy

from .baking import TetherBaking
from .character import TetherCharacter
from .collision import TetherCollision
from .contacts import TetherContact, TetherGround
from .goal import TetherGoal
from .joints import SOLVERS, TetherJoints
from .masses import TetherMasses
from .physics import TetherPhysics
from .posing import TetherPosing
from .retarget import TetherRetarget
from .storage import BoneProperty, BoolProperty, EnumProperty, FloatProperty, IntProperty, collection, nested, stored
from .travel import TetherTravel
from .types import RigGroup


@stored
class TetherRig(RigGroup):
    """Tether's goals and settings for this armature."""

    format_version = IntProperty(
        name="Format Version",
        description="The layout of this rig's Tether settings",
        default=1,  # never change: settings saved without a version have this one
        options={"HIDDEN"},
    )
    goals = collection(TetherGoal, name="Goals", description="What the bones of this rig should reach")
    active_goal_index = IntProperty(name="Active Goal", description="The goal whose settings are shown", min=0)
    floating_bone = BoneProperty(
        "Floating Bone",
        "The bone that may shift as well as turn, usually the hips. Bones above it never move. "
        "Leave empty to keep the body in place",
    )
    use_frame_range = BoolProperty(
        name="Frame Range", description="Bake these frames instead of the action's range, or else the scene's"
    )
    frame_start = IntProperty(name="Start", description="The first frame to bake", default=1)
    frame_end = IntProperty(name="End", description="The last frame to bake", default=250)
    smoothness = FloatProperty(
        name="Smoothness",
        description="Over about how many frames a bake evens out its changes. At 0 it does not smooth them",
        default=2.5,
        min=0,
        max=1000,
        soft_max=12,
    )
    loop = BoolProperty(name="Loop", description="Bake a cycle, whose last frame joins its first with no jump")
    remove_jitter = BoolProperty(
        name="Remove Jitter",
        description="Filter out frame-to-frame noise, as in motion from video, and keep contacts and sharp accents",
    )
    use_few_keys = BoolProperty(
        name="Few Keys", description="Fit a few Bezier keys that are easy to edit, instead of keying every frame"
    )
    key_tolerance = FloatProperty(
        name="Tolerance",
        description="How far Few Keys may move a goal's bone from the full bake, between the keys too",
        default=0.001,
        min=1e-6,
        soft_max=0.05,
        step=0.1,
        precision=4,
        unit="LENGTH",
    )
    contacts = collection(TetherContact, name="Contacts", description="When feet and hands are planted")
    active_contact_index = IntProperty(name="Active Contact", description="The contact that is shown", min=0)
    ground = nested(TetherGround, "Ground", "How contacts are found and held")
    travel = nested(TetherTravel, "Travel", "The path and the stride of a walk")
    baking = nested(TetherBaking)
    character = nested(TetherCharacter)
    collision = nested(TetherCollision)
    joints = nested(TetherJoints)
    solver = EnumProperty(
        name="Solver",
        description="The method that Solve and Bake use. The default suits all work; the others are for comparison",
        items=SOLVERS,
    )
    masses = nested(TetherMasses)
    physics = nested(TetherPhysics)
    posing = nested(TetherPosing)
    retarget = nested(TetherRetarget)

    @property
    def active_goal(self) -> TetherGoal | None:
        """The goal that is chosen in the list."""
        return self.goals[self.active_goal_index] if self.active_goal_index < len(self.goals) else None


def register() -> None:
    """Adds `Object.tether`."""
    bpy.types.Object.tether = nested(TetherRig)  # type: ignore[attr-defined]


def unregister() -> None:
    """Undoes `register`."""
    del bpy.types.Object.tether  # type: ignore[attr-defined]
