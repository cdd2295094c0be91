"""`rig.tether.joints`: joint couplings, the plane of a flat rig and the preferred pose."""

from .goal import AXES
from .storage import (
    BoneProperty,
    BoolProperty,
    BoolVectorProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    collection,
    stored,
)
from .types import Icon, RigGroup

COUPLINGS: list[tuple[str, str, str, Icon, int]] = [
    ("GROUP", "Group", "Bones that bend as one, like a spine or a finger, each by its share", "GROUP_BONE", 0),
    ("RELATION", "Relation", "Holds a sum of joint angles, each times a factor", "DRIVER_TRANSFORM", 1),
    ("POLYGON", "Directions", "A polygon of directions within which a bone must point", "MESH_CONE", 2),
    ("SHOULDER", "Shoulder", "A clavicle that swings with its arm", "CON_ARMATURE", 3),
]
COMPARISONS = [
    ("EQUAL", "Equal To", "The sum is exactly the value", 0),
    ("AT_MOST", "At Most", "The sum is no more than the value", 1),
    ("AT_LEAST", "At Least", "The sum is no less than the value", 2),
]
PLANES = [
    ("NONE", "Off", "Bones move in all three dimensions", 0),
    ("Y", "Front (XZ)", "Bones turn only about the armature's Y axis", 1),
    ("X", "Side (YZ)", "Bones turn only about the armature's X axis", 2),
    ("Z", "Top (XY)", "Bones turn only about the armature's Z axis", 3),
]
SOLVERS = [
    ("sqp", "Default", "Fast and exact, and the only one that smooths, loops and joins a bake", 0),
    ("hessian", "Second Order", "Bawa's method: starts from the exact curvature and updates it as it goes", 1),
    ("bfgs", "BFGS", "Zhao and Badler's method: learns the curvature and slides along limits", 2),
    ("gradient", "Projected Gradient", "Steps downhill as far as pays. Steady, but slow to become exact", 3),
    ("transpose", "Jacobian Transpose", "Small fixed steps downhill. The slowest, and may stop short of a goal", 4),
    ("pinv", "Pseudo-Inverse", "Quick for goals within reach, but struggles with straight limbs", 5),
    ("dls", "Damped Least Squares", "The pseudo-inverse, kept calm near straight limbs", 6),
]


@stored
class TetherMember(RigGroup):
    """One bone of a group, or one angle of a relation."""

    bone = BoneProperty("Bone", "The bone")
    axis = EnumProperty(name="Axis", description="The axis about which the angle is measured", items=AXES[:3])
    factor = FloatProperty(
        name="Factor",
        description="In a group, this bone's share of the bend. In a relation, what its angle is multiplied by",
        default=1,
    )


@stored
class TetherCorner(RigGroup):
    """One corner of a polygon of directions."""

    x = FloatProperty(name="X", description="The swing from rest about the bone's X axis", subtype="ANGLE", precision=0)
    z = FloatProperty(name="Z", description="The swing from rest about the bone's Z axis", subtype="ANGLE", precision=0)


@stored
class TetherCoupling(RigGroup):
    """A constraint between joints, with the priority of a joint limit."""

    enabled = BoolProperty(name="Enabled", description="Use this coupling in Solve and Bake", default=True)
    kind = EnumProperty(name="Kind", description="How the joints are coupled", items=COUPLINGS)
    members = collection(TetherMember, name="Members", description="The bones of a group or a relation")
    axes = BoolVectorProperty(
        name="Axes",
        description="The axes on which the bones bend as one. The others stay free",
        default=(True, True, True),
        subtype="XYZ",
    )
    comparison = EnumProperty(name="Sum Is", description="What is asked of the sum", items=COMPARISONS)
    value = FloatProperty(name="Value", description="What the sum is compared with", subtype="ANGLE")
    from_source = BoolProperty(
        name="Changes Only",
        description="Measure the angles from the animation instead of from rest, which leaves the animation alone",
    )
    bone = BoneProperty("Bone", "The upper arm, or whichever bone swings")
    corners = collection(TetherCorner, name="Corners", description="The polygon's corners, in order")
    clavicle = BoneProperty("Clavicle", "The bone that follows the arm")
    share = FloatProperty(
        name="Share",
        description="How far the clavicle swings for each degree of the arm's own swing",
        default=0.3,
        min=0,
        max=1,
        subtype="FACTOR",
    )


@stored
class TetherPreferred(RigGroup):
    """One bone of the preferred pose."""

    bone = BoneProperty("Bone", "The bone")
    rotation = FloatVectorProperty(
        name="Rotation", description="Its preferred rotation", size=4, default=(1, 0, 0, 0), subtype="QUATERNION"
    )


@stored
class TetherJoints(RigGroup):
    """How this armature's joints work together."""

    couplings = collection(TetherCoupling, name="Couplings", description="Constraints between joints")
    active_coupling_index = IntProperty(
        name="Active Coupling", description="The coupling whose settings are shown", min=0
    )
    planar = EnumProperty(name="Planar", description="Keep a flat rig, such as a cut-out, in its plane", items=PLANES)
    use_preferred_pose = BoolProperty(
        name="Comfort", description="Spend the freedom that the goals leave on nearing the preferred pose"
    )
    preferred_pose = collection(TetherPreferred, name="Preferred Pose", description="The stored pose")

    @property
    def active(self) -> TetherCoupling | None:
        """The coupling that is chosen in the list."""
        return self.couplings[self.active_coupling_index] if self.active_coupling_index < len(self.couplings) else None
