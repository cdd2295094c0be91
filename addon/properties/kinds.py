"""The kinds of goal: one row each, from which the menu, the panel and the solver's goals are all made."""

from enum import Flag, auto
from typing import NamedTuple


class Has(Flag):
    """What a kind of goal involves."""

    POINT = auto()  # a point on the bone that the user chooses
    ROTATION = auto()  # the bone takes the target's rotation
    AXES = auto()  # the target's axes matter
    SHAPE = auto()  # the target's curve or mesh matters, and a curve is no trajectory
    DISTANCE = auto()  # it may be missed by a distance
    ANGLE = auto()  # or by an angle
    NO_TARGET = auto()  # it works without a target too


class GoalKind(NamedTuple):
    """One kind of goal.

    Attributes:
        number: What a .blend file stores. Never change or reuse one.
        label: The name in the panel.
        description: The tooltip.
        icon: The icon in the goal list.
        core_class: The name of the `ikcore` goal, which is given the target as matrices.
        has: What it involves.
    """

    number: int
    label: str
    description: str
    icon: str
    core_class: str
    has: Has

    @property
    def places(self) -> bool:
        """Whether the goal is about a point of the bone."""
        return Has.POINT in self.has

    @property
    def turns(self) -> bool:
        """Whether the bone takes the target's rotation."""
        return Has.ROTATION in self.has

    @property
    def by_distance(self) -> bool:
        """Whether a miss has a distance."""
        return Has.DISTANCE in self.has

    @property
    def by_angle(self) -> bool:
        """Whether a miss has an angle."""
        return Has.ANGLE in self.has


_PLACES, _TURNS = Has.POINT | Has.DISTANCE, Has.ROTATION | Has.AXES | Has.ANGLE

# fmt: off
KINDS = {
    "POSITION": GoalKind(0, "Position", "Bring the bone to the target, or along it if it is a curve",
                         "CON_LOCLIKE", "PositionGoal", _PLACES),
    "ORIENTATION": GoalKind(1, "Orientation", "Turn the bone as the target is turned",
                            "CON_ROTLIKE", "OrientationGoal", _TURNS),
    "POSE": GoalKind(2, "Pose", "Match both the target's position and its orientation",
                     "CON_TRANSLIKE", "PoseGoal", _PLACES | _TURNS),
    "AIM": GoalKind(3, "Aim", "Point one of the bone's axes at the target",
                    "CON_TRACKTO", "AimGoal", Has.POINT | Has.ANGLE),
    "LINE": GoalKind(4, "Line", "Keep the bone anywhere on the target's Z axis",
                     "EMPTY_SINGLE_ARROW", "LineGoal", _PLACES | Has.AXES),
    "PLANE": GoalKind(5, "Plane", "Keep the bone anywhere in the target's XY plane",
                      "MESH_PLANE", "PlaneGoal", _PLACES | Has.AXES),
    "ABOVE": GoalKind(6, "Above", "Keep the bone on the +Z side of the target, as over a floor",
                      "CON_FLOOR", "AboveGoal", _PLACES | Has.AXES),
    "ON_CURVE": GoalKind(7, "On Curve", "Keep the bone anywhere on a curve, free to slide along it",
                         "CON_CLAMPTO", "OnCurveGoal", _PLACES | Has.AXES | Has.SHAPE),
    "KEEP_OUT": GoalKind(8, "Keep Out", "Keep the bone outside a mesh, whose hollows count as filled",
                         "MOD_PHYSICS", "KeepOutGoal", _PLACES | Has.AXES | Has.SHAPE),
    "BALANCE": GoalKind(9, "Balance", "Keep the body's weight over the target or, with none, over the pinned parts",
                        "OUTLINER_OB_ARMATURE", "BalanceGoal", Has.DISTANCE | Has.NO_TARGET),
    "POLE": GoalKind(10, "Pole", "Turn the knee or elbow at this bone's head towards the target, as far as all else "
                     "allows", "CON_KINEMATIC", "PoleGoal", Has.ANGLE),
    "ROOT": GoalKind(11, "Root", "Hold the bone before even the pins, and let the whole body move about it",
                     "PIVOT_ACTIVE", "RootGoal", _TURNS | Has.DISTANCE | Has.NO_TARGET),
}
# fmt: on

KIND_ITEMS = [(key, kind.label, kind.description, kind.icon, kind.number) for key, kind in KINDS.items()]
