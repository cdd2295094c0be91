"""One item of `rig.tether.goals`."""

import bpy

from .kinds import KIND_ITEMS
from .posing import TetherVerdict
from .storage import (
    BoneProperty,
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    StringProperty,
    collection,
    nested,
    pointer,
    stored,
)
from .types import Context, RigGroup

TIMINGS = [
    ("LENGTH", "Even Speed", "Cover the same distance in every frame", 0),
    ("POINT", "By Point", "Take the same time from each of the curve's points to the next", 1),
    ("PROGRESS", "Progress", "Stand where the Progress slider says; key it to set the timing yourself", 2),
]
AXES = [
    ("X", "X", "The bone's X axis", 0),
    ("Y", "Y", "The bone's Y axis, from head to tail", 1),
    ("Z", "Z", "The bone's Z axis", 2),
    ("-X", "-X", "Against the bone's X axis", 3),
    ("-Y", "-Y", "Against the bone's Y axis, from tail to head", 4),
    ("-Z", "-Z", "Against the bone's Z axis", 5),
]
AIM_AXES = [*AXES, ("FACE", "Face", "The line of sight, from between the eyes", 6)]
FREE_AXES = [("NONE", "None", "Match the target's rotation in full", 6), *AXES[:3]]


def _group_names(goal: "TetherGoal", _context: Context, _text: str) -> list[str]:
    return sorted({other.any_of for other in goal.id_data.tether.goals} - {""})


def _look_up_subtarget(goal: "TetherGoal", _context: Context) -> None:
    goal.subtarget = goal.subtarget  # the name now means a bone of another object


@stored
class TetherFinger(RigGroup):
    """One bone of a hand that holds something."""

    bone = BoneProperty("Bone", "The finger's bone")
    rotation = FloatVectorProperty(
        name="Rotation", description="Its rotation in the hand's axes", size=4, default=(1, 0, 0, 0)
    )


@stored
class TetherGoal(RigGroup):
    """A goal: a point of a bone, and the target that it should reach."""

    enabled = BoolProperty(name="Enabled", description="Use this goal in Solve and Bake", default=True)
    kind = EnumProperty(name="Kind", description="What the goal asks of the bone", items=KIND_ITEMS)
    bone = BoneProperty("Bone", "The bone that should reach the target")
    head_tail = FloatProperty(
        name="Head/Tail",
        description="The point along the bone that should reach the target: 0 is its head, 1 its tail",
        min=0,
        max=1,
        subtype="FACTOR",
    )
    offset = FloatVectorProperty(
        name="Offset", description="Shifts that point, along the bone's own axes", subtype="TRANSLATION"
    )
    target = pointer(
        bpy.types.Object,
        name="Target",
        description="The object to reach, or the curve to travel along",
        update=_look_up_subtarget,
    )
    subtarget = BoneProperty("Target Bone", "The bone of the target armature to reach", lambda goal: goal.target)

    pin = BoolProperty(name="Pin", description="Hold this goal exactly, before every goal that is not a pin")
    weight = FloatProperty(
        name="Weight",
        description="How much this goal counts when not all goals can be met",
        default=1,
        min=0,
        soft_max=10,
    )
    influence = FloatProperty(
        name="Influence",
        description="How far the bone goes from its own animation to the target. At 0 the goal is off. Can be keyed",
        default=1,
        min=0,
        max=1,
        subtype="FACTOR",
        options={"ANIMATABLE"},
    )
    chain_length = IntProperty(
        name="Chain",
        description="How many bones may turn for this goal. 0 means all, up to the floating bone or the root",
        min=0,
        soft_max=20,
    )

    any_of = StringProperty(
        name="Any Of",
        description="Goals with the same name here form a group, of which only one needs to be met",
        search=_group_names,
    )
    bears_weight = BoolProperty(
        name="Bears Weight",
        description="Let a Balance goal stand on this pin. Turn it off for a hand that only holds something",
        default=True,
    )
    heel_lift = BoolProperty(
        name="Heel Lift",
        description="Let the heel rise on to the ball of the foot when the leg needs it. When off, the foot stays flat",
    )

    aim_axis = EnumProperty(name="Axis", description="The axis that points at the target", items=AIM_AXES, default="Y")
    free_axis = EnumProperty(
        name="Free Axis",
        description="Match only this axis and let the bone spin about it, as for a cup that must stay level",
        items=FREE_AXES,
        default="NONE",
    )
    margin = FloatProperty(
        name="Margin",
        description="How far to stay outside the mesh or, for Balance, inside the edge of the support",
        min=0,
        unit="LENGTH",
    )
    shift_frames = IntProperty(
        name="Shift",
        description="Over how many frames the weight leaves a foot before it lifts, and returns after it lands",
        default=8,
        min=0,
        soft_max=50,
    )
    fingers = collection(TetherFinger, name="Fingers", description="The grip that a Pose goal of Grasp holds")
    limb_start = BoneProperty("From", "The thigh or upper arm. If empty, the nearest bone above that can swing")
    limb_end = BoneProperty("To", "The foot or hand. If empty, the bone's child")

    use_frame_range = BoolProperty(name="Frame Range", description="Use this goal on some frames only")
    frame_start = IntProperty(name="Start", description="The goal's first frame", default=1)
    frame_end = IntProperty(name="End", description="The goal's last frame", default=250)
    fade_in = IntProperty(name="Fade In", description="How many frames the goal takes to gain full influence", min=0)
    fade_out = IntProperty(name="Fade Out", description="How many frames the goal takes to let go at its end", min=0)

    spline = IntProperty(name="Spline", description="Which of the curve's splines to follow, counted from 0", min=0)
    timing = EnumProperty(name="Timing", description="How the bone is paced along the curve", items=TIMINGS)
    progress = FloatProperty(
        name="Progress",
        description="The place on the curve, from 0 at its start to 1 at its end; a closed curve goes on for more "
        "laps. Once keyed, it sets the timing",
        soft_min=0,
        soft_max=1,
        subtype="FACTOR",
        options={"ANIMATABLE"},
    )
    follow_tangent = BoolProperty(
        name="Follow Tangent",
        description="Turn the bone with the curve's direction and tilt. When off, it is turned as the curve object is",
        default=True,
    )
    forward_axis = EnumProperty(
        name="Forward", description="The bone's axis that points along the curve", items=AXES, default="Y"
    )

    measured = BoolProperty(name="Measured", description="A Solve or Bake has measured this goal's miss")
    missed = BoolProperty(name="Missed", description="The last Solve or Bake could not meet this goal")
    miss = FloatProperty(name="Miss", description="The worst distance from the target", unit="LENGTH", precision=4)
    miss_angle = FloatProperty(name="Miss Angle", description="The worst angle from the target", subtype="ANGLE")
    miss_frame = IntProperty(name="Miss Frame", description="The frame of the worst miss")

    key_index = IntProperty(
        description="The place in the list to which this goal's keys point", default=-1, options={"HIDDEN"}
    )
    verdict = nested(TetherVerdict)

    @property
    def held(self) -> tuple[int, int] | None:
        """The first and last frame between its fades, or None if it has no frame range."""
        return (self.frame_start + self.fade_in, self.frame_end - self.fade_out) if self.use_frame_range else None

    @property
    def can_lift_heel(self) -> bool:
        """Whether this pins the whole pose of a foot that stands on its heel."""
        is_foot = any(leg.end == self.bone and not leg.on_toes for leg in self.id_data.tether.character.legs)
        return is_foot and self.pin and self.kind == "POSE" and self.free_axis == "NONE" and not self.any_of

    @property
    def label(self) -> str:
        """What the panel and messages call this goal."""
        return self.name or self.bone or "Goal"
