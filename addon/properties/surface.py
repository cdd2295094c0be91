"""`rig.tether.character.surface`: the capsules, soles and face that stand for the character's skin."""

from .storage import (
    BoneProperty,
    BoolProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    StringProperty,
    collection,
    nested,
    stored,
)
from .types import PropArray, RigGroup


def _point(name: str, description: str) -> PropArray[float]:
    return FloatVectorProperty(name=name, description=f"{description}, in the bone's axes", subtype="XYZ", precision=3)


def _radius(name: str, description: str) -> float:
    return FloatProperty(name=name, description=description, min=0, step=0.1, precision=3)


@stored
class TetherCapsule(RigGroup):
    """A rounded, tapered rod that stands for a piece of the body."""

    bone = BoneProperty("Bone", "The bone that carries this capsule")
    start = _point("Start", "The centre of one end")
    end = _point("End", "The centre of the other end")
    start_radius = _radius("Start Radius", "How thick the capsule is at its start, in the armature's units")
    end_radius = _radius("End Radius", "How thick the capsule is at its end, in the armature's units")


@stored
class TetherSoleEdge(RigGroup):
    """A line across the sole of a foot."""

    bone = BoneProperty("Bone", "The bone that carries this part of the sole")
    left = _point("Left", "The sole's left edge")
    right = _point("Right", "The sole's right edge")


@stored
class TetherSole(RigGroup):
    """The outline of a foot on the ground."""

    bone = BoneProperty("Leg", "The upper bone of the leg that stands on this sole")
    heel = nested(TetherSoleEdge, "Heel")
    ball = nested(TetherSoleEdge, "Ball")
    toe = nested(TetherSoleEdge, "Toe")

    @property
    def edges(self) -> tuple[TetherSoleEdge, ...]:
        """The heel, the ball and the toe."""
        return self.heel, self.ball, self.toe


@stored
class TetherFace(RigGroup):
    """Where the head looks from, and which way."""

    bone = BoneProperty("Bone", "The head")
    eye = _point("Eyes", "The point between the eyes")
    forward = _point("Forward", "The direction in which the face looks")
    up = _point("Up", "The direction of the top of the skull")
    left_eye = BoneProperty("Left", "The bone of the left eye, which Look At turns")
    right_eye = BoneProperty("Right", "The bone of the right eye, which Look At turns")


@stored
class TetherSurface(RigGroup):
    """The simple shapes that stand for the character's skin."""

    capsules = collection(TetherCapsule, name="Capsules", description="The shapes that collide")
    active_capsule_index = IntProperty(name="Active Capsule", description="The capsule that is shown", min=0)
    soles = collection(TetherSole, name="Soles", description="The outline of each foot on the ground")
    active_sole_index = IntProperty(name="Active Sole", description="The sole that is shown", min=0)
    face = nested(TetherFace, "Face")
    show = BoolProperty(name="Body Shapes", description="Draw the capsules, the soles and the line of sight")
    fitted_size = FloatProperty(
        description="The length of the first limb's upper bone at the fit, so that the shapes follow an applied scale",
        min=0,
    )
    digest = StringProperty(description="A hash of the shapes that were fitted, to tell whether they were edited since")
