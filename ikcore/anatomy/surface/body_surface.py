"""What is known of a body's outer shape."""

from dataclasses import dataclass

from ...arrays import Floats, apply
from ...figure.capsules import Capsules
from ...figure.skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Sole:
    """The outline of a foot on the ground. Its six points lie in one plane while the body stands.

    Attributes:
        leg: The upper bone of its leg, as in `Limb.upper`.
        bones: The bones that carry the heel, the ball and the toe. A paw has all three on one bone.
        points: (3, 2, 3), the left and right edge of the heel, the ball and the toe, each in its bone's frame.
    """

    leg: str
    bones: tuple[str, ...]
    points: Floats

    def placed(self, skeleton: Skeleton, world: Floats) -> Floats:
        """The points (..., 3, 2, 3), given the bones' world matrices (..., B, 4, 4)."""
        matrices = world[..., [skeleton.index(bone) for bone in self.bones], None, :3, :]
        return apply(matrices[..., :3], self.points) + matrices[..., 3]


@dataclass(frozen=True, eq=False)
class Face:
    """Where a head looks from, and which way.

    Attributes:
        bone: The head, in whose frame the vectors (3,) are given.
        eye: The point between the eyes.
        forward, up: Unit directions at right angles: the line of sight, and towards the top of the skull.
        eyes: The bones of the left and the right eye, or empty names.
    """

    bone: str
    eye: Floats
    forward: Floats
    up: Floats
    eyes: tuple[str, str] = ("", "")


@dataclass(frozen=True, eq=False)
class BodySurface:
    """A body's capsules, a sole for each leg, and its face if it has a head."""

    capsules: Capsules
    soles: tuple[Sole, ...]
    face: Face | None
