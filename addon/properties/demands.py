"""`rig.tether.physics.demands`: what must happen on one frame."""

import bpy

from .storage import (
    BoneProperty,
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    pointer,
    stored,
)
from .types import Icon, RigGroup

KINDS: list[tuple[str, str, str, Icon, int]] = [
    ("VELOCITY", "Velocity", "A bone, or the centre of mass, moves at a given velocity", "FORCE_WIND", 0),
    ("THROW", "Throw", "What a bone lets go of, or the jumping figure, lands on a target", "SPHERECURVE", 1),
    ("CATCH", "Catch", "A bone meets a moving object and carries it on", "VIEW_PAN", 2),
    (
        "KEY",
        "Keep Key",
        "Keep the time or the handles of this key in Optimise Keys, or its pose in Optimise Motion",
        "KEYFRAME_HLT",
        3,
    ),
]


def _get_frame(demand: "TetherDemand") -> float:
    data = demand.id_data.animation_data
    return demand.frame_in(data.action if data else None)


def _set_frame(demand: "TetherDemand", frame: float) -> None:
    demand.given_frame, demand.given_in = frame, None


@stored
class TetherDemand(RigGroup):
    """Something that must happen on one frame."""

    enabled = BoolProperty(name="Enabled", description="Use this demand", default=True)
    kind = EnumProperty(name="Kind", description="What must happen", items=KINDS)
    frame = FloatProperty(
        name="Frame",
        description="When it happens. For Optimise Keys this is the frame of a key, and moves with it",
        step=100,
        precision=1,
        get=_get_frame,
        set=_set_frame,
    )
    lock_time = BoolProperty(name="Lock Time", description="Optimise Keys leaves this key on its frame")
    lock_handles = BoolProperty(name="Lock Handles", description="Optimise Keys keeps the speeds at this key")
    hold_pose = BoolProperty(
        name="Hold Pose",
        description="Optimise Motion keeps the pose on this frame. The body may still shift as a whole",
    )
    bone = BoneProperty("Bone", "The bone that it is about. Leave empty for the centre of mass")
    head_tail = FloatProperty(
        name="Head/Tail", description="The point along the bone: 0 its head, 1 its tail", min=0, max=1, subtype="FACTOR"
    )
    velocity = FloatVectorProperty(name="Velocity", description="In the world's axes", subtype="VELOCITY")
    target = pointer(bpy.types.Object, name="Target", description="Where the throw arrives")
    subtarget = BoneProperty(
        "Target Bone", "The bone of the target at which the throw arrives", lambda self: self.target
    )
    flight = IntProperty(name="Flight", description="How many frames the throw takes to arrive", default=24, min=1)
    prop = pointer(
        bpy.types.Object,
        name="Object",
        description="What is thrown or caught. It is keyed in the hand and along its flight",
    )
    mass = FloatProperty(name="Mass", description="Of what is thrown or caught", default=0.5, min=0, unit="MASS")
    give = FloatProperty(
        name="Give",
        description="The share of the object's speed at which the hand moves with it as it catches",
        default=0.3,
        min=0,
        max=1,
        subtype="FACTOR",
    )

    given_frame = FloatProperty(description="The frame before Optimise Keys moved it", options={"HIDDEN"})
    moved_frame = FloatProperty(description="The frame to which Optimise Keys moved it", options={"HIDDEN"})
    given_in = pointer(bpy.types.Action, description="The action in which it had not moved")

    def frame_in(self, action: bpy.types.Action | None) -> float:
        """The demand's frame in `action`: the given one, or the one to which Optimise Keys moved its key."""
        return float(self.given_frame if self.given_in in (None, action) else self.moved_frame)

    def follow_key(self, source: bpy.types.Action | None, frame: float) -> None:
        """Records that this demand's key in the action `source` has moved to `frame`."""
        self.given_frame, self.given_in, self.moved_frame = self.frame_in(source), source, frame

    @property
    def label(self) -> str:
        """What lists and messages call this demand."""
        return str(self.name or f"{self.kind.title()} at {self.frame:g}")
