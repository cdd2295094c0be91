"""Turns a result, measured on Blender's evaluated pose, into what the panel and the report show."""

from collections.abc import Sequence
from typing import Any

from ..core import ikcore
from ..scene.rig.sampling import Frames
from .report import GoalReport


def goal_reports(goals: Sequence[Any], result: ikcore.Result, frames: Frames, size: float) -> list[GoalReport]:
    """The worst miss of each stored goal, and then of those that follow them in the problem, such as contacts.

    `size` is the figure's, and weighs angle against distance in choosing the frame.
    """
    reports = []
    for goal, miss in zip([*goals, *result.problem.goals[len(goals) :]], result.misses, strict=True):
        worst = int(frames[(miss.distance + size * miss.angle).argmax()])
        distance, angle = float(miss.distance.max()), float(miss.angle.max())
        reports.append(GoalReport(goal.label, goal.bone, goal.pin, distance, angle, worst, bool(miss.met.all())))
    return reports


def store_misses(rig: Any, goals: Sequence[Any] = (), reports: Sequence[GoalReport] = ()) -> None:
    """Puts the misses on their goals, and marks the rig's other goals as not measured."""
    for goal in rig.tether.goals:
        goal.measured = goal.missed = False
    for goal, report in zip(goals, reports, strict=False):
        goal.miss, goal.miss_angle, goal.miss_frame = report.miss, report.miss_angle, report.frame
        goal.measured, goal.missed = True, not report.met
