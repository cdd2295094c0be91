"""`pose_bone.tether`: a bone's joint type and limits, which extend and override Blender's IK limits."""

from math import pi

import bpy

from .character import TetherBoneSetUp
from .follow_through import TetherFollowThrough
from .masses import TetherBoneMass
from .physics import TetherBonePhysics
from .storage import BoolProperty, BoolVectorProperty, EnumProperty, FloatVectorProperty, nested, stored
from .types import PropArray, RigGroup

MAX_STIFFNESS = 0.99
JOINTS = [
    ("BLENDER", "Blender's Limits", "Use the bone's IK settings, transform locks and local Limit constraints", 0),
    ("SWING_TWIST", "Ball", "Swing about X and Z inside a cone, and twist about Y, as a shoulder or hip does", 1),
    ("EULER", "Euler", "Turn about three axes, one after another, each inside its own range", 2),
    ("HINGE", "Hinge", "Turn about one axis, which may be slanted, as a knee or elbow does", 3),
]
EULER_ORDERS = [
    (order, order, f"Turn about {order[0]} first, then {order[1]}, then {order[2]}", number)
    for number, order in enumerate(("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX"))
]


def _angles(name: str, description: str, default: float) -> PropArray[float]:
    return FloatVectorProperty(
        name=name, description=description, default=(default,) * 3, soft_min=-pi, soft_max=pi, subtype="EULER"
    )


def _stiffness() -> PropArray[float]:
    description = "A stiffer axis leaves more of the work to others"
    return FloatVectorProperty(name="Stiffness", description=description, min=0, max=MAX_STIFFNESS, subtype="XYZ")


def _switches(name: str, description: str) -> PropArray[bool]:
    return BoolVectorProperty(name=name, description=description, subtype="XYZ")


@stored
class TetherBone(RigGroup):
    """How Tether may move this bone."""

    leave_out = BoolProperty(name="Leave Out", description="Never move this bone: it keeps its own animation")
    joint = EnumProperty(name="Joint", description="How the bone may turn, and where its limits are set", items=JOINTS)
    euler_order = EnumProperty(name="Order", description="The order in which the angles apply", items=EULER_ORDERS)
    slant = _angles("Slant", "Turns the axes of the limits away from the bone's own", 0)
    neutral = _angles("Neutral", "The rotation from the rest pose at which all the joint's angles count as zero", 0)
    hinge_axis = FloatVectorProperty(
        name="Axis",
        description="The direction about which the hinge turns, in the bone's own axes",
        default=(1, 0, 0),
        soft_min=-1,
        soft_max=1,
        subtype="XYZ",
    )

    # One value per axis. A hinge uses the first.
    lock = _switches("Lock", "Do not turn about this axis: it keeps its animated angle")
    use_limit = _switches("Limit", "Keep the angle between the minimum and the maximum")
    angle_min = _angles("Min", "The least angle from the rest pose. It may be above zero", -pi)
    angle_max = _angles("Max", "The greatest angle from the rest pose. It may be below zero", pi)
    stiffness = _stiffness()

    slide = _switches("Slide", "Let the bone shift along this axis. It must not be connected to its parent")
    use_slide_limit = _switches("Limit", "Keep the bone's location between the minimum and the maximum")
    slide_min = FloatVectorProperty(name="Min", description="The least location", subtype="TRANSLATION")
    slide_max = FloatVectorProperty(name="Max", description="The greatest location", subtype="TRANSLATION")
    slide_stiffness = _stiffness()

    set_up = nested(TetherBoneSetUp)
    mass = nested(TetherBoneMass)
    physics = nested(TetherBonePhysics)
    follow_through = nested(TetherFollowThrough)


def register() -> None:
    """Adds `PoseBone.tether`."""
    bpy.types.PoseBone.tether = nested(TetherBone)  # type: ignore[attr-defined]


def unregister() -> None:
    """Undoes `register`."""
    del bpy.types.PoseBone.tether  # type: ignore[attr-defined]
