"""`rig.tether.physics` and `pose_bone.tether.physics`: the settings of Make Physical and the optimisers."""

from .demands import TetherDemand
from .storage import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty, collection, stored
from .types import RigGroup

METHODS = [
    ("GAUSS_NEWTON", "Gauss-Newton", "The fastest by far, and the most exact", 0),
    ("SPLINES", "B-Splines", "BFGS on B-splines. Slow; for comparison", 1),
    ("WAVELETS", "Wavelets", "BFGS on wavelets. Slow; for comparison", 2),
    ("ADAPTIVE", "Adaptive", "BFGS on broad wavelets first, adding finer ones where needed. For comparison", 3),
]
SUPPORTS = [
    ("AUTO", "Automatic", "A pin that stands still pushes, if the figure has a floating bone", 0),
    ("PUSH", "Pushes", "Its pins push upwards and hold by friction, like a foot on the ground", 1),
    ("GRIP", "Grips", "Its pins can also pull and twist, like a hand on a bar", 2),
    ("NONE", "Nothing", "Its pins bear no weight", 3),
]


@stored
class TetherExpression(RigGroup):
    """An objective or a constraint, typed as text."""

    enabled = BoolProperty(name="Enabled", description="Use this expression in Optimise Motion", default=True)
    text = StringProperty(
        name="Expression",
        description='A comparison that must hold, such as position("hand").z <= 1.5, '
        'or a number to make small, such as integral(square(torque("forearm")))',
    )
    weight = FloatProperty(name="Weight", description="How much this expression counts", default=1, min=0, soft_max=100)


@stored
class TetherPhysics(RigGroup):
    """How this rig's motion is optimised."""

    demands = collection(TetherDemand, name="Demands", description="What must happen on certain frames")
    active_demand_index = IntProperty(name="Active Demand", description="The demand whose settings are shown", min=0)
    expressions = collection(TetherExpression, name="Expressions", description="Typed objectives and constraints")
    active_expression_index = IntProperty(name="Active Expression", description="The expression shown", min=0)

    use_frame_range = BoolProperty(name="Frame Range", description="Optimise only these frames, and join the others")
    frame_start = IntProperty(name="Start", description="The first frame to optimise", default=1)
    frame_end = IntProperty(name="End", description="The last frame to optimise", default=48)

    strength = FloatProperty(
        name="Strength",
        description="How far Make Physical goes: at 1 the motion obeys physics, and at 0 only the feet are planted",
        default=1,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    retime_flights = BoolProperty(
        name="Retime Jumps",
        description="Let Make Physical move your keys, so that a jump lasts as long as one of its height does",
    )
    show_physics = BoolProperty(
        name="Show Physics",
        description="Draw the masses, the centre of mass with its path, the supports, and in red the impossible frames",
    )

    retime = BoolProperty(name="Move Keys", description="Let Optimise Keys move keys in time", default=True)
    stretch = FloatProperty(
        name="Stretch",
        description="How many times longer or shorter the time between two keys may become at a Keep Timing of 0",
        default=5,
        min=1,
        soft_max=10,
    )
    keep_timing = FloatProperty(
        name="Keep Timing",
        description="At 0 the keys move wherever that saves effort; at 1 they stay on your frames",
        default=0.5,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    whole_frames = BoolProperty(
        name="Whole Frames", description="Put moved and added keys on whole frames", default=True
    )

    effort = FloatProperty(
        name="Least Effort",
        description="At 0 Optimise Motion stays as close to your animation as physics allows; "
        "at 1 it seeks the least effort",
        default=0.5,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    friction = FloatProperty(
        name="Friction",
        description="How hard a foot can push sideways, as a share of how hard it presses down",
        default=0.8,
        min=0.01,
        soft_max=2,
    )
    only_selected = BoolProperty(
        name="Only Selected", description="Move only the selected bones, and those that goals and demands need"
    )
    hold_ends = BoolProperty(
        name="Hold Ends", description="Keep the pose and the speed on the first and the last frame", default=True
    )
    locked_levels = IntProperty(
        name="Keep Broad",
        description="How many of the broadest levels of the motion stay as they are. At 0 all may change",
        min=0,
        soft_max=3,
    )
    method = EnumProperty(name="Method", description="How Optimise Motion searches", items=METHODS)
    iterations = IntProperty(
        name="Steps", description="The most steps in each round of Optimise Motion", default=30, min=1, soft_max=200
    )
    only_expressions = BoolProperty(
        name="Only These", description="Minimise the typed objectives alone, with no regard to effort or closeness"
    )

    show_paths = BoolProperty(
        name="Show Paths", description="Draw the paths from before (grey) and after (orange)", default=True
    )
    action = StringProperty(description="The name of the action that the record is about", options={"HIDDEN"})
    record = StringProperty(description="The figures and paths of the last optimisation, as JSON", options={"HIDDEN"})

    @property
    def active_demand(self) -> TetherDemand | None:
        """The demand that is chosen in the list, or None."""
        return self.demands[self.active_demand_index] if self.active_demand_index < len(self.demands) else None

    @property
    def active_expression(self) -> TetherExpression | None:
        """The expression that is chosen in the list, or None."""
        index = self.active_expression_index
        return self.expressions[index] if index < len(self.expressions) else None


@stored
class TetherBonePhysics(RigGroup):
    """What this bone can bear."""

    support = EnumProperty(name="Support", description="What the pins on this bone can bear", items=SUPPORTS)
    use_torque_limit = BoolProperty(name="Limit Torque", description="Limit this joint's strength in Optimise Motion")
    torque_limit = FloatProperty(
        name="Torque",
        description="The most that this joint gives about each axis, in newton metres",
        default=100,
        min=0,
    )
