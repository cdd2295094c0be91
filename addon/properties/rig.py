"""`rig.tether`: an armature object's goals and bake settings.

A feature with settings of its own imports `TetherRig` and calls `attach(TetherRig, ...)` in its `register()`.
"""

import bpy
from bpy.props import BoolProperty, CollectionProperty, FloatProperty, IntProperty

from .bone_names import BoneName
from .goal import TetherGoal
from .storage import attach, stored


@stored
class TetherRig(bpy.types.PropertyGroup):
    """Tether's goals and settings for this armature."""

    goals: CollectionProperty(name="Goals", description="What the bones of this rig should reach", type=TetherGoal)
    active_goal_index: IntProperty(name="Active Goal", description="The goal whose settings are shown", min=0)
    floating_bone: BoneName(
        "Floating Bone",
        "The bone that may shift as well as turn, usually the hips. Bones above it never move. "
        "Leave empty to keep the body in place",
    )
    use_frame_range: BoolProperty(
        name="Frame Range", description="Bake these frames instead of the action's range, or else the scene's"
    )
    frame_start: IntProperty(name="Start", description="The first frame to bake", default=1)
    frame_end: IntProperty(name="End", description="The last frame to bake", default=250)
    smoothness: FloatProperty(
        name="Smoothness",
        description="Over about how many frames a bake evens out its changes. At 0 it does not smooth them",
        default=2.5,
        min=0,
        max=1000,
        soft_max=12,
    )
    loop: BoolProperty(name="Loop", description="Bake a cycle, whose last frame joins its first with no jump")

    @property
    def active_goal(self) -> TetherGoal | None:
        """The goal that is chosen in the list."""
        return self.goals[self.active_goal_index] if self.active_goal_index < len(self.goals) else None


def register() -> None:
    """Adds `Object.tether`."""
    attach(bpy.types.Object, "tether", TetherRig)


def unregister() -> None:
    """Undoes `register`."""
    del bpy.types.Object.tether  # type: ignore[attr-defined]
