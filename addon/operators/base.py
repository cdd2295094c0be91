"""What the operators over jobs share: their messages, and for long jobs progress and Esc."""

from __future__ import annotations

import time
from contextlib import ExitStack, closing
from typing import Any

import bpy

from ..deferred import backend
from ..jobs.report import Report
from ..progress import Job, run
from ..scene.rig.selection import active_rig
from .rig_operator import RigOperator

SLICE_SECONDS = 0.05  # how long a job works between two looks at the keyboard
MOST_NAMED = 3  # missed goals that one message names


def announce(operator: bpy.types.Operator, report: Report, done: str) -> None:
    """Shows a report's warnings, then what was `done` and which goals were missed."""
    for warning in report.warnings:
        operator.report({"WARNING"}, warning)
    if not report.missed:
        operator.report({"INFO"}, f"{done}: every goal is met")
        return
    named = ", ".join(f'"{goal.name}" on frame {goal.frame}' for goal in report.missed[:MOST_NAMED])
    others = len(report.missed) - MOST_NAMED
    operator.report({"WARNING"}, f"{done}, but missed {named}" + (f" and {others} more" if others > 0 else ""))


def given_range(operator: Any) -> dict[str, int]:
    """Those of an operator's `frame_start` and `frame_end` that its caller set."""
    ends = ("frame_start", "frame_end")
    return {name: getattr(operator, name) for name in ends if operator.properties.is_property_set(name)}


class JobOperator(RigOperator):
    """Base of an operator that runs a job. Subclasses define `job` and `finish`.

    From a script it runs to the end. From the interface it shows its progress in the status bar, and Esc cancels it.
    """

    def job(self, context: Any, rig: Any) -> Job[Any]:
        """The job to run."""
        raise NotImplementedError

    def finish(self, context: Any, result: Any) -> None:
        """Is given what the job returned."""
        raise NotImplementedError

    def act(self, context: Any, rig: Any) -> None:
        self.finish(context, run(self.job(context, rig)))

    def invoke(self, context: Any, event: Any) -> set[Any]:
        if bpy.app.background or context.window is None:
            return self.execute(context)
        try:
            self._job = self.job(context, active_rig(context))
        except backend.ikcore.TetherError as error:
            return self._refuse(error)
        manager = context.window_manager
        self._cleanup = ExitStack()
        self._cleanup.callback(manager.event_timer_remove, manager.event_timer_add(0.001, window=context.window))
        self._cleanup.callback(context.workspace.status_text_set, None)
        self._cleanup.callback(context.window.cursor_modal_restore)
        self._cleanup.enter_context(closing(self._job))
        context.window.cursor_modal_set("WAIT")
        manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[Any]:
        if event.type == "ESC" and event.value == "PRESS":
            self.cancel(context)
            self.report({"INFO"}, f"{self.bl_label} cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"RUNNING_MODAL"}  # swallowed: an edit or an undo would pull the scene from under the job
        with self._cleanup:
            try:
                share = self._advance()
            except StopIteration as done:
                self.finish(context, done.value)
                return {"FINISHED"}
            except backend.ikcore.TetherError as error:
                return self._refuse(error)
            context.workspace.status_text_set(f"{self.bl_label}: {share:.0%}    Esc: Cancel")
            self._cleanup = self._cleanup.pop_all()
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        self._cleanup.close()

    def _refuse(self, error: backend.ikcore.TetherError) -> set[Any]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}

    def _advance(self) -> float:
        deadline = time.perf_counter() + SLICE_SECONDS
        share = next(self._job)
        while time.perf_counter() < deadline:
            share = next(self._job)
        return share
