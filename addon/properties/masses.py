"""`rig.tether.masses` and `pose_bone.tether.mass`: how heavy the figure and its bones are."""

from .storage import BoolProperty, EnumProperty, FloatProperty, stored
from .types import RigGroup

SOURCES = [
    ("AUTO", "Skin", "Share the mass out by the volume of the skinned meshes, or as for Bones if there are none", 0),
    (
        "BONES",
        "Bones",
        "Share the mass out by each bone's role in the body, or by its size if the rig is no creature",
        1,
    ),
]


@stored
class TetherMasses(RigGroup):
    """How heavy this figure is."""

    total = FloatProperty(
        name="Mass",
        description="The mass that is shared out among the bones. A bone with a mass of its own replaces its share",
        default=70,
        min=1e-6,
        soft_max=1000,
        unit="MASS",
    )
    source = EnumProperty(name="Estimate From", description="How the mass is shared out among the bones", items=SOURCES)


@stored
class TetherBoneMass(RigGroup):
    """How heavy this bone is."""

    use_own = BoolProperty(name="Own Mass", description="Give this bone a mass instead of its estimated share")
    own = FloatProperty(
        name="Mass", description="The mass of this bone and all that it holds", default=1, min=0, unit="MASS"
    )
