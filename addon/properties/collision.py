"""`rig.tether.collision`: what the character's capsules stay out of."""

import bpy

from .storage import BoolProperty, FloatProperty, pointer, stored
from .types import RigGroup


@stored
class TetherCollision(RigGroup):
    """What the character's body stays out of."""

    enabled = BoolProperty(
        name="Collision",
        description="Keep the body out of itself, the Floor and the obstacles in Drag, Solve, Live and Bake. "
        "Pins win over it, and other goals stop short",
    )
    use_body = BoolProperty(name="Body", description="Keep the parts of the body out of each other", default=True)
    use_floor = BoolProperty(name="Floor", description="Keep the whole body above the Floor", default=True)
    obstacles = pointer(
        bpy.types.Collection,
        name="Obstacles",
        description="The body stays out of the meshes of this collection, which may move. "
        "Each loose part of a mesh counts as if it were wrapped tightly, with no hollows",
    )
    fix_source = BoolProperty(
        name="Fix Source Overlaps",
        description="Also correct overlaps that the pose or the animation has already, as where a moving obstacle "
        "hits the body. Otherwise they only get no deeper",
    )
    margin = FloatProperty(
        name="Margin",
        description="The gap to keep between the body's shapes and from obstacles, as a share of the character's "
        "height. Raise it if clothes still clip",
        default=0.003,
        min=0,
        max=0.1,
        soft_max=0.03,
        precision=3,
        subtype="FACTOR",
    )

    def turn_on(self) -> None:
        """Turns collision on, unless the user has turned it off."""
        if not self.is_property_set("enabled"):
            self.enabled = True
