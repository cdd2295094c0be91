"""`rig.tether.travel`: where a walk goes, and the footprints that the user has moved."""

import bpy

from .storage import (
    BoneProperty,
    BoolProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    collection,
    pointer,
    stored,
)
from .types import RigGroup


def _is_curve(_travel: "TetherTravel", obj: bpy.types.Object) -> bool:
    return obj.type == "CURVE"


@stored
class TetherFootprint(RigGroup):
    """An empty that stands for one step of the walk."""

    bone = BoneProperty("Foot", "The foot that takes the step")
    frame = IntProperty(name="Frame", description="A frame on which the foot stands there")
    empty = pointer(bpy.types.Object, name="Empty", description="Move or turn it, and the next Bake lands there")
    baked = FloatVectorProperty(name="Baked", description="Its X, Y and heading after the last Bake", size=3)
    placed = BoolProperty(name="Placed", description="The step has been moved by hand, and stays there")


@stored
class TetherTravel(RigGroup):
    """Where the walk goes. Bake applies these settings to the source."""

    path = pointer(
        bpy.types.Object,
        name="Path",
        description="A curve to walk along, from its first point. A cycle repeats for as long as it needs",
        poll=_is_curve,
    )
    stride = FloatProperty(
        name="Stride",
        description="A factor on the length of the steps, and so on the speed. It can be keyed",
        default=1,
        min=0.3,
        max=1.6,
        soft_min=0.7,
        soft_max=1.3,
        options={"ANIMATABLE"},
    )
    fit = BoolProperty(name="End on Path", description="Scale the stride so that the walk ends on the curve's end")
    fit_stairs = BoolProperty(
        name="Fit Stairs", description="Shorten the stride on stairs, to one tread a step", default=True
    )
    show_footprints = BoolProperty(name="Footprints", description="Draw the steps of the last Bake", default=True)
    footprints = collection(
        TetherFootprint, name="Footprints", description="The steps that can be moved", options={"HIDDEN"}
    )
