"""`tether.clean`, `tether.find_contacts`, and the operators that edit the list of contacts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bpy.props import IntProperty, StringProperty

from ..jobs.report import Report
from ..progress import Job
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_bone, active_rig
from ..scene.rig.units import format_length
from .base import JobOperator, announce, given_range
from .rig_operator import RigOperator

if TYPE_CHECKING:
    from ..jobs.contacts import Found


class TETHER_OT_clean(JobOperator):
    """Cleans the active rig's motion."""

    bl_idname = "tether.clean"
    bl_label = "Clean"
    bl_description = (
        "Find afresh when the feet are planted, and stop them from sliding, in a copy of the action. "
        "The original action is kept"
    )

    frame_start: IntProperty(name="Start", description="The first frame to clean", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to clean", options={"SKIP_SAVE", "HIDDEN"})

    def job(self, context: Context, rig: Rig) -> Job[Report]:
        from ..jobs.clean import clean_rig

        return clean_rig(context, rig, **given_range(self))

    def finish(self, context: Context, result: Report) -> None:
        frames = f"frames {result.frame_start} to {result.frame_end}"
        if active_rig(context).tether.contacts:
            before, after = (format_length(context.scene, slide) for slide in (result.slide_before, result.slide_after))
            announce(self, result, f"Cleaned {frames} (worst slide {before}, now {after})")
        else:
            self.report({"WARNING"}, " ".join([f"Nothing was planted on {frames}.", *result.warnings]))


class TETHER_OT_find_contacts(JobOperator):
    """Lists the active rig's contacts."""

    bl_idname = "tether.find_contacts"
    bl_label = "Find Contacts"
    bl_description = "List the frames on which heels and toes are planted. The next Bake stops them from sliding"

    frame_start: IntProperty(name="Start", description="The first frame to search", options={"SKIP_SAVE", "HIDDEN"})
    frame_end: IntProperty(name="End", description="The last frame to search", options={"SKIP_SAVE", "HIDDEN"})

    def job(self, context: Context, rig: Rig) -> Job[Found]:
        from ..jobs.contacts import find_contacts

        return find_contacts(context, rig, **given_range(self))

    def finish(self, context: Context, result: Found) -> None:
        from ..jobs.contacts import SLOW_WARNING

        for warning in result.warnings:
            self.report({"WARNING"}, warning)
        if result.slow and not result.warnings:
            self.report({"WARNING"}, SLOW_WARNING)
        if not result.count:
            self.report({"WARNING"}, "Found no contacts. Check the Rate, or raise the Sensitivity")
            return
        on = " on a treadmill" * result.in_place
        self.report({"INFO"}, f"Found {result.count} contact{'s' * (result.count > 1)}{on}. Bake to plant them")


class TETHER_OT_add_contact(RigOperator):
    """Adds a contact by hand."""

    bl_idname = "tether.add_contact"
    bl_label = "Add Contact"
    bl_description = "Plant the active bone for ten frames from this one"

    bone: StringProperty(name="Bone", description="The bone to plant; by default the active one", options={"SKIP_SAVE"})

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError
        from ..jobs.contacts import add_contact

        bone = self.bone or getattr(active_bone(rig), "name", "")
        if not bone:
            raise SceneError("No bone is active. Click the bone to plant in Pose Mode.")
        add_contact(context, rig, bone)


class TETHER_OT_remove_contact(RigOperator):
    """Removes the active contact."""

    bl_idname = "tether.remove_contact"
    bl_label = "Remove Contact"
    bl_description = "Remove the chosen contact from the list"

    def act(self, context: Context, rig: Rig) -> None:
        from ..errors import SceneError

        settings, contacts = rig.tether, rig.tether.contacts
        if settings.active_contact_index >= len(contacts):
            raise SceneError("No contact is chosen. Click one in the list.")
        try:
            contacts.remove(settings.active_contact_index)
        except TypeError as error:
            raise SceneError("This contact comes from the linked file. Untick it instead.") from error
        settings.active_contact_index = max(min(settings.active_contact_index, len(contacts) - 1), 0)


class TETHER_OT_clear_contacts(RigOperator):
    """Empties the list."""

    bl_idname = "tether.clear_contacts"
    bl_label = "Clear Contacts"
    bl_description = "Remove all contacts from the list"

    def act(self, context: Context, rig: Rig) -> None:
        from ..scene.problem.character import resized

        resized(rig.tether.contacts, 0)
