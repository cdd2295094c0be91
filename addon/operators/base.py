"""The base class of long-running operators, with progress and Esc, and the messages that report a result."""

import time
from contextlib import ExitStack, closing
from typing import Any

import bpy

from ..jobs.report import Report
from ..progress import Job, run
from ..properties.types import Context, Rig
from ..scene.rig.selection import active_rig
from .rig_operator import RigOperator

SLICE_SECONDS = (0.05, 0.4)  # the least and most that a job runs on a timer event, before Blender handles input again
WORK_PER_PAUSE = 4  # within those, a job runs this many times as long as Blender took to redraw
MAX_NAMED = 3  # missed goals that one message names


def announce(operator: bpy.types.Operator, report: Report, done: str) -> None:
    """Shows a report's warnings, then what was `done` and which goals were missed and what Check found."""
    for warning in report.warnings:
        operator.report({"WARNING"}, warning)
    if not report.missed:
        met = "every goal is met" if all(goal.active for goal in report.goals) else "every active goal is met"
        if report.findings:
            operator.report({"WARNING"}, f"{done}: {met}, but {name_findings(report)}")
        else:
            operator.report({"INFO"}, f"{done}: {met}")
        return
    named = ", ".join(f'"{goal.name}" on frame {goal.frame}' for goal in report.missed[:MAX_NAMED])
    others = len(report.missed) - MAX_NAMED
    text = f"{done}, but missed {named}" + (f" and {others} more" if others > 0 else "")
    operator.report({"WARNING"}, text + (f". Also, {name_findings(report)}" if report.findings else ""))


def name_findings(report: Report) -> str:
    """A report's first finding, and how many more there are."""
    others = len(report.findings) - 1
    return report.findings[0].message.removesuffix(".") + (f". Check lists {others} more" if others else "")


def given_range(operator: bpy.types.Operator) -> dict[str, int]:
    """Those of an operator's `frame_start` and `frame_end` that its caller set."""
    ends = ("frame_start", "frame_end")
    return {name: getattr(operator, name) for name in ends if operator.properties.is_property_set(name)}


class JobOperator(RigOperator):
    """Base of an operator that runs a job. Subclasses define `job` and `finish`.

    From a script it runs to the end. From the interface it shows its progress in the status bar, and Esc cancels it.
    """

    def job(self, context: Context, rig: Rig) -> Job[Any]:
        """The job to run."""
        raise NotImplementedError

    def finish(self, context: Context, result: Any) -> None:
        """Reports the job's result to the user."""
        raise NotImplementedError

    def act(self, context: Context, rig: Rig) -> None:
        self.finish(context, run(self.job(context, rig)))

    def invoke(self, context: Context, event: bpy.types.Event) -> set[Any]:
        if bpy.app.background or context.window is None:
            return self.execute(context)
        with self.reporting_errors():
            return self._start(context, self.job(context, active_rig(context)))
        return {"CANCELLED"}

    def _start(self, context: Context, job: Job[Any]) -> set[Any]:
        manager, self._job, self._cleanup = context.window_manager, job, ExitStack()
        self._cleanup.callback(manager.event_timer_remove, manager.event_timer_add(0.001, window=context.window))
        self._cleanup.callback(context.workspace.status_text_set, None)
        self._cleanup.callback(context.window.cursor_modal_restore)
        self._cleanup.enter_context(closing(self._job))
        self._paused = time.perf_counter()
        context.window.cursor_modal_set("WAIT")
        manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: bpy.types.Event) -> set[Any]:
        if event.type == "ESC" and event.value == "PRESS":
            self.cancel(context)
            self.report({"INFO"}, f"{self.bl_label} cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"RUNNING_MODAL"}  # block other input: an edit or an undo would invalidate the job's data
        with self._cleanup, self.reporting_errors():
            try:
                share = self._advance()
            except StopIteration as done:
                self.finish(context, done.value)
                return {"FINISHED"}
            context.workspace.status_text_set(f"{self.bl_label}: {share:.0%}    Esc: Cancel")
            self._cleanup = self._cleanup.pop_all()
            return {"RUNNING_MODAL"}
        return {"CANCELLED"}

    def cancel(self, context: Context) -> None:
        self._cleanup.close()

    def _advance(self) -> float:
        """Runs the job for one time slice and returns its progress. Raises StopIteration once it is done."""
        now, (least, most) = time.perf_counter(), SLICE_SECONDS
        deadline = now + min(max(WORK_PER_PAUSE * (now - self._paused), least), most)
        share = next(self._job)
        while time.perf_counter() < deadline:
            share = next(self._job)
        self._paused = time.perf_counter()
        return share
