"""`tether.add_samples`."""

from typing import Any

import bpy
from mathutils import Vector

from ..properties.types import Context


class TETHER_OT_add_samples(bpy.types.Operator):
    """Add two figures to try the jobs on: Hero stands still, and Actor walks."""

    bl_idname = "tether.add_samples"
    bl_label = "Add Sample Figures"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Go to Object Mode")
        return context.mode == "OBJECT"

    def execute(self, context: Context) -> set[Any]:
        from ..demo.samples import add_samples

        add_samples(context)
        if view := getattr(context.space_data, "region_3d", None):  # in a new file they would be specks
            view.view_location, view.view_distance = (0, -0.5, 0.8), 6.5
            view.view_rotation = Vector((0.6, -1, 0.25)).to_track_quat("Z", "Y")
        return {"FINISHED"}
