"""`rig.tether.posing`: natural posing, soft reach and the overlays. `goal.verdict`: why a goal was missed."""

import json
from collections.abc import Iterable

from .storage import BoolProperty, FloatProperty, StringProperty, stored
from .types import RigGroup

NATURAL = ("use_balance", "use_hanging_arms", "use_level_head", "use_reaching_arms")


@stored
class TetherPosing(RigGroup):
    """How this rig's body follows an edit, and its viewport overlays."""

    use_balance = BoolProperty(
        name="Keep Balance",
        description="Keep the weight over the planted feet, so that a squat leans and a reach is countered",
    )
    use_hanging_arms = BoolProperty(
        name="Free Arms Hang",
        description="Let an arm with no goal hang as the body bends. One that is still in its T-pose comes down",
    )
    use_level_head = BoolProperty(name="Level Head", description="Keep the head level while the body tilts")
    use_reaching_arms = BoolProperty(
        name="Natural Reach",
        description="On an arm with a goal, the collar bone follows, the elbow falls outwards and down, "
        "and the wrist stays near straight",
    )
    use_soft_reach = BoolProperty(
        name="Soft Reach",
        description="Slow a limb into full extension, so that a knee or elbow does not snap straight. "
        "Goals near the end of their reach are then missed a little. Pins stay exact",
    )
    soft_reach = FloatProperty(
        name="Softness",
        description="How far short of full reach a limb starts to slow, as a share of its length",
        default=0.02,
        min=0,
        max=0.25,
        precision=3,
        subtype="FACTOR",
    )
    show_goals = BoolProperty(
        name="Goals and Pins",
        description="Mark goals green if met, or red with a line to where they should be",
        default=True,
    )
    show_limits = BoolProperty(
        name="Limits",
        description="Draw the ranges of the selected bones, and mark dragged joints that are at a limit",
        default=True,
    )
    show_paths = BoolProperty(
        name="Frames on Curves",
        description="Mark each frame along a goal's curve, in red where Bake or live mode missed it",
        default=True,
    )
    show_balance = BoolProperty(
        name="Balance", description="Draw the centre of mass, and the area on which the pinned parts stand"
    )

    def turn_natural_on(self) -> None:
        """Turns on each of the `NATURAL` switches that the user has not set."""
        for switch in NATURAL:
            if not self.is_property_set(switch):
                setattr(self, switch, True)

    @property
    def softness(self) -> float:
        """The effective softness: 0 while Soft Reach is off."""
        return self.soft_reach if self.use_soft_reach else 0.0


@stored
class TetherVerdict(RigGroup):
    """The diagnosis of a missed goal: the reason, and the frames."""

    reason = StringProperty(name="Reason", description="Why the goal was missed on its worst frame")
    frame_record = StringProperty(description="The frames on which it was missed, as JSON", default="[]")

    @property
    def missed_frames(self) -> list[int]:
        """The frames on which the goal was missed when they were last solved."""
        return json.loads(self.frame_record)

    def note_frames(self, solved: Iterable[int], missed: Iterable[int]) -> None:
        """Records which of the frames `solved` were `missed`. Other frames keep their record."""
        self.frame_record = json.dumps(sorted(set(self.missed_frames).difference(solved).union(missed)))
