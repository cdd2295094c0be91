"""The base class of modal operators that follow the mouse: confirming, cancelling, key hints and clean-up."""

from contextlib import ExitStack
from typing import Any

from bpy.types import Event

from ..properties.format import stamp_format
from ..properties.types import Context
from ..scene.rig.selection import active_rig
from .rig_operator import RigOperator

Hint = tuple[tuple[str, ...], str]  # the icons of some keys, and what they do

CANCEL: Hint = (("EVENT_ESC",), "Cancel")
PRECISE: Hint = (("EVENT_SHIFT",), "Precision")
TICK_SECONDS = 0.03  # between timer events


class GestureOperator(RigOperator):
    """Runs until `respond` gives a status. Esc, the right button, an error or a closing window call `abort`."""

    bl_options = {"UNDO", "BLOCKING"}

    def begin(self, context: Context, hints: list[Hint]) -> set[Any]:
        """Starts the modal loop, and returns the status for `invoke`."""
        from ..scene.viewport.screen import Screen

        manager, self.cleanup, self.screen = context.window_manager, ExitStack(), Screen(context)
        self.cleanup.callback(manager.event_timer_remove, manager.event_timer_add(TICK_SECONDS, window=context.window))
        self.cleanup.callback(context.workspace.status_text_set, None)
        self.cleanup.callback(context.area.header_text_set, None)
        self.cleanup.callback(context.area.tag_redraw)
        show_hints(context, hints)
        manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def respond(self, context: Context, event: Event) -> set[Any] | None:
        """Handles an event, and gives the operator's status if that ends it."""
        raise NotImplementedError

    def abort(self, context: Context) -> None:
        """Restores the scene to its state before the gesture."""
        raise NotImplementedError

    def modal(self, context: Context, event: Event) -> set[Any]:
        if event.type in ("ESC", "RIGHTMOUSE") and event.value == "PRESS":
            self.cancel(context)
            return {"CANCELLED"}
        status: set[Any] | None = {"CANCELLED"}
        with ExitStack() as on_failure, self.reporting_errors():
            on_failure.callback(self.cancel, context)
            status = self.respond(context, event)
            on_failure.pop_all()
            if status:
                stamp_format(active_rig(context))
                self.cleanup.close()
        return status or {"PASS_THROUGH" if event.type.startswith("TIMER") else "RUNNING_MODAL"}  # timers run playback

    def cancel(self, context: Context) -> None:
        with self.cleanup:
            self.abort(context)


def show_hints(context: Context, hints: list[Hint]) -> None:
    """Lists keys in the status bar."""

    def draw(header: Any, _context: Context) -> None:
        for icons, text in hints:
            row = header.layout.row(align=True)
            for icon in icons:
                row.label(icon=icon)
            row.separator(factor=2 if "EVENT_ESC" in icons else 0.6)  # that icon is wider than its cell
            row.label(text=text)

    context.workspace.status_text_set(draw)


def is_release(event: Event) -> bool:
    """Whether an event confirms a gesture."""
    return (event.type, event.value) in (("LEFTMOUSE", "RELEASE"), ("RET", "PRESS"), ("NUMPAD_ENTER", "PRESS"))
