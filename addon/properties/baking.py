"""`rig.tether.baking`: what Tether remembers so that its own results never become their source."""

import bpy
from bpy.props import PointerProperty, StringProperty

from .rig import TetherRig
from .storage import attach, stored


@stored
class TetherBaking(bpy.types.PropertyGroup):
    """The last Bake and Solve. Only Tether writes these."""

    action: PointerProperty(name="Bake", description="The action that the last Bake wrote", type=bpy.types.Action)
    source: PointerProperty(name="Source", description="The action that it was made from", type=bpy.types.Action)
    bake_record: StringProperty(description="What the last Bake keyed and replaced, as JSON", options={"HIDDEN"})
    solve_record: StringProperty(description="What the last Solve wrote and replaced, as JSON", options={"HIDDEN"})


def register() -> None:
    """Adds `rig.tether.baking`."""
    attach(TetherRig, "baking", TetherBaking)


def unregister() -> None:
    """Undoes `register`."""
    delattr(TetherRig, "baking")
