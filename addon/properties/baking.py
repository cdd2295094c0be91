"""`rig.tether.baking`: records of the last Bake and Solve, so that the next starts from the source animation."""

import bpy

from .storage import StringProperty, pointer, stored
from .types import RigGroup


@stored
class TetherBaking(RigGroup):
    """The last Bake, Solve and Check. Only Tether writes these."""

    action = pointer(bpy.types.Action, name="Bake", description="The action that the last Bake wrote")
    source = pointer(bpy.types.Action, name="Source", description="The action that it was made from")
    bake_record = StringProperty(description="What the last Bake keyed and replaced, as JSON", options={"HIDDEN"})
    check_record = StringProperty(description="What the last Check found, as JSON", options={"HIDDEN"})
    steps_record = StringProperty(description="The footprints of the last Bake, as JSON", options={"HIDDEN"})
    transform_record = StringProperty(
        description="The object's transform before the bake keyed it, as JSON", options={"HIDDEN"}
    )
    solve_record = StringProperty(description="What the last Solve wrote and replaced, as JSON", options={"HIDDEN"})
