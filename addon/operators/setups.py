"""Presets: a rig's set-up, to and from a file."""

from typing import Any, cast

import bpy
from bpy.props import BoolProperty, StringProperty

from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig
from .rig_operator import RigOperator

SUFFIX = ".json"


class FileOperator(RigOperator):
    """Base of an operator that asks for a set-up file."""

    filepath: StringProperty(name="File", description="The set-up file", subtype="FILE_PATH")
    filter_glob: StringProperty(description="The files that the browser shows", default="*.json", options={"HIDDEN"})

    def invoke(self, context: Context, event: bpy.types.Event) -> Any:
        self.filepath = self.filepath or bpy.path.clean_name(cast(Rig, active_rig(context)).name) + SUFFIX
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def path(self) -> str:
        """The chosen file, with "//" resolved."""
        from ..errors import SceneError

        if not bpy.path.basename(self.filepath):
            raise SceneError("No set-up file is chosen. Give it a name.")
        return bpy.path.abspath(self.filepath)

    def report_done(self, done: str, warnings: list[str]) -> None:
        """Shows what was done, and then any warnings."""
        self.report({"INFO"}, f"{done} {bpy.path.basename(self.filepath)}")
        for warning in warnings:
            self.report({"WARNING"}, warning)


class TETHER_OT_save_setup(FileOperator):
    """Save this rig's goals, limits and options as a preset, for other rigs or for the command line."""

    bl_idname = "tether.save_setup"
    bl_label = "Save Preset"
    bl_options = {"REGISTER"}

    check_existing: BoolProperty(description="Warn before replacing a file", default=True, options={"HIDDEN"})

    def check(self, context: Context) -> bool:
        before = self.filepath
        if bpy.path.basename(before):
            self.filepath = bpy.path.ensure_ext(before, SUFFIX)
        return bool(self.filepath != before)

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs import setups

        self.report_done("Saved", setups.save(rig, self.path()))


class TETHER_OT_load_setup(FileOperator):
    """Replace this rig's goals, limits and options by those of a preset."""

    bl_idname = "tether.load_setup"
    bl_label = "Load Preset"

    goals: BoolProperty(name="Goals", description="Load the goals too. When off, the rig keeps its own", default=True)

    def act(self, context: Context, rig: Rig) -> None:
        from ..jobs import setups

        self.report_done("Loaded", setups.load(context, rig, self.path(), self.goals))
