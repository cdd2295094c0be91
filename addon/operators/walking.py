"""The operators of the Walk panel: footprints, root motion, and joining two clips."""

from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty

from ..jobs.report import Report
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig
from .base import JobOperator, announce, given_range
from .rig_operator import RigOperator

ROOT_MOTIONS = [
    ("IN_PLACE", "In Place", "Take out the travel and the turns, and keep the sway", 0),
    ("TO_ROOT", "To Root Bone", "Put the travel and the heading on the root bone, as game engines expect", 1),
    ("TO_OBJECT", "To Object", "Put the travel and the heading on the armature object", 2),
    ("FROM_ROOT", "Back to Body", "Take the travel and the heading off the root bone and the object", 3),
]


class TETHER_OT_edit_footprints(RigOperator):
    """Gives each step an empty."""

    bl_idname = "tether.edit_footprints"
    bl_label = "Edit Footprints"
    bl_description = "Put an empty on each step of the last Bake. Move or turn one, and the next Bake lands there"

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.footprints import edit_footprints

        self.report({"INFO"}, f"Move or turn any of the {edit_footprints(context, rig)} footprints, then Bake")


class TETHER_OT_clear_footprints(RigOperator):
    """Deletes the steps' empties."""

    bl_idname = "tether.clear_footprints"
    bl_label = "Clear Footprints"
    bl_description = "Delete the footprints' empties, so that the next Bake places every step by itself"

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs.footprints import clear_footprints

        clear_footprints(rig)


class TETHER_OT_root_motion(JobOperator):
    """Moves the active rig's travel."""

    bl_idname = "tether.root_motion"
    bl_label = "Root Motion"
    bl_description = "Choose what carries the travel, in a copy of the action. The original action is kept"

    mode: EnumProperty(name="Mode", description="What should carry the travel and the heading", items=ROOT_MOTIONS)
    frame_start: IntProperty(name="Start", description="The first frame to key", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to key", options={"SKIP_SAVE", "HIDDEN"})

    def job(self, context: Context, rig: Rig) -> Job[list[str]]:
        from ..jobs.root_motion import root_motion

        ends = given_range(self)
        return root_motion(context, rig, self.mode, ends.get("frame_start"), ends.get("frame_end"))

    def finish(self, context: Context, result: list[str]) -> None:
        for warning in result:
            self.report({"WARNING"}, warning)
        self.report({"INFO"}, "Root motion: " + next(item[1] for item in ROOT_MOTIONS if item[0] == self.mode))


def _clip_names(_operator: object, context: Context, _text: str) -> list[str]:
    data = getattr(active_rig(context), "animation_data", None)
    strips = [strip.name for track in (data.nla_tracks if data else ()) for strip in track.strips]
    return list(dict.fromkeys([*strips, *bpy.data.actions.keys()]))


class TETHER_OT_join_clips(JobOperator):
    """Joins two actions or strips."""

    bl_idname = "tether.join_clips"
    bl_label = "Join Clips"
    bl_description = "Key one action or strip after another, lined up and in step, with the feet planted in the blend"

    first: StringProperty(name="First", description="The NLA strip or action that plays first", search=_clip_names)
    second: StringProperty(name="Second", description="The one that is moved to follow it", search=_clip_names)
    blend: FloatProperty(
        name="Blend (s)", description="How long the blend lasts, in real seconds", default=0.3, min=0.02, max=5
    )

    def invoke(self, context: Context, event: bpy.types.Event) -> set[Any]:
        from ..jobs.joining import selected_strips

        if len(strips := selected_strips(active_rig(context))) == 2:
            self.first, self.second = strips
        return context.window_manager.invoke_props_dialog(self)

    def job(self, context: Context, rig: Rig) -> Job[Report]:
        from ..jobs.joining import join_clips, selected_strips

        strips = selected_strips(rig)
        first, second = strips if len(strips) == 2 and not (self.first or self.second) else (self.first, self.second)
        return join_clips(context, rig, first, second, self.blend)

    def finish(self, context: Context, result: Report) -> None:
        announce(self, result, f"Joined the clips on frames {result.frame_start} to {result.frame_end}")
