"""What the operators that act on a rig at once have in common."""

from typing import Any

import bpy

from ..deferred import backend
from ..properties.format import is_newer, newer_message, stamp_format
from ..scene.rig.selection import active_rig


class RigOperator(bpy.types.Operator):
    """Runs `act` on the active rig as one undo step, and shows a `TetherError` as a message."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        rig = active_rig(context)
        if rig is None:
            cls.poll_message_set("Select an armature")
        elif is_newer(rig):
            cls.poll_message_set(newer_message(rig))
        elif rig.mode == "EDIT":
            cls.poll_message_set("Leave Edit Mode")
        elif rig.library or (rig.override_library and rig.override_library.is_system_override):
            cls.poll_message_set("This rig is linked. Make an editable library override of it")
        else:
            return True
        return False

    def execute(self, context: Any) -> Any:
        rig = active_rig(context)
        try:
            with backend.live.paused():
                self.act(context, rig)
        except backend.ikcore.TetherError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        stamp_format(rig)
        return {"FINISHED"}

    def act(self, context: Any, rig: Any) -> None:
        """Does the work. It must check its input before it changes anything."""
        raise NotImplementedError
