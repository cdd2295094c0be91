"""The base class of the operators that act on the active rig."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ..properties.format import is_newer, newer_message, stamp_format
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig


class RigOperator(bpy.types.Operator):
    """Runs `act` on the active rig as one undo step, and shows a `TetherError` as a message."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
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

    def execute(self, context: Context) -> set[Any]:
        from ..jobs import live
        from ..scene.rig.numbers import require_numbers

        rig = active_rig(context)
        with self.reporting_errors():
            require_numbers(self.properties, self.bl_label)
            with live.paused():
                self.act(context, rig)
            stamp_format(rig)
            return {"FINISHED"}
        return {"CANCELLED"}

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Catches a `TetherError` raised in the block, and shows it as an error message."""
        from ..core import ikcore

        try:
            yield
        except ikcore.TetherError as error:
            self.report({"ERROR"}, str(error))

    def act(self, context: Context, rig: Rig) -> None:
        """Does the work. It must check its input before it changes anything."""
        raise NotImplementedError
