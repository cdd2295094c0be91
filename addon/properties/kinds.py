"""The kinds of goal: one row each, from which the menu, the panel and the solver's goals are all made."""

from typing import NamedTuple

from ..core import ikcore


class GoalKind(NamedTuple):
    """One kind of goal.

    Attributes:
        number: What a .blend file stores. Never change or reuse one.
        label: The name in the panel.
        description: The tooltip.
        icon: The icon in the goal list.
        core_class: The `ikcore` goal, which is given the target as matrices.
        places: Whether the goal says where a point of the bone is.
        turns: Whether it says how the bone is turned.
    """

    number: int
    label: str
    description: str
    icon: str
    core_class: type[ikcore.Goal]
    places: bool = True
    turns: bool = False


KINDS = {
    "POSITION": GoalKind(
        0, "Position", "Bring the bone to the target, or along it if it is a curve", "CON_LOCLIKE", ikcore.PositionGoal
    ),
    "ORIENTATION": GoalKind(
        1, "Orientation", "Turn the bone as the target is turned", "CON_ROTLIKE", ikcore.OrientationGoal, False, True
    ),
    "POSE": GoalKind(
        2, "Pose", "Match both the target's position and its orientation", "CON_TRANSLIKE", ikcore.PoseGoal, turns=True
    ),
}

KIND_ITEMS = [(key, kind.label, kind.description, kind.icon, kind.number) for key, kind in KINDS.items()]
