"""Reports how far each goal is missed, on which frames and why, and stores that for the panel and the overlay."""

from collections.abc import Sequence

from ..core import ikcore
from ..properties.goal import TetherGoal
from ..properties.types import Rig
from ..scene.rig.sampling import Frames
from .report import GoalReport

MAX_EXPLAINED = 6  # goals; each explanation costs a few solves


def goal_reports(goals: Sequence[TetherGoal], result: ikcore.Result, frames: Frames, size: float) -> list[GoalReport]:
    """The largest miss of each of the rig's `goals`, then of the problem's further goals, such as contacts.

    The worst frame is the one with the largest `distance + size * angle`, where `size` is the figure's.
    """
    reports, labelled = [], list[TetherGoal | ikcore.Goal]([*goals, *result.problem.goals[len(goals) :]])
    for goal, solved, miss in zip(labelled, result.problem.goals, result.misses, strict=True):
        worst = int(frames[(miss.distance + size * miss.angle).argmax()])
        distance, angle = float(miss.distance.max()), float(miss.angle.max())
        met, active = bool(miss.met.all()), bool(solved.presence.any())
        reports.append(GoalReport(goal.label, goal.bone, goal.pin, distance, angle, worst, met, active))
    return reports


def store_misses(rig: Rig, goals: Sequence[TetherGoal] = (), reports: Sequence[GoalReport] = ()) -> None:
    """Stores each report on its goal, and flags the inactive goals and the rig's others as not measured."""
    for goal in rig.tether.goals:
        goal.measured = goal.missed = False
    for goal, report in zip(goals, reports, strict=False):
        goal.miss, goal.miss_angle, goal.miss_frame = report.miss, report.miss_angle, report.frame
        goal.measured, goal.missed = report.active, not report.met


def store_diagnoses(goals: Sequence[TetherGoal], result: ikcore.Result, frames: Frames, explain: bool = True) -> None:
    """Stores the frames on which each goal is missed and, with `explain`, the reason on its worst frame.

    `goals` are the rig's settings for the first goals of the result's problem, and `frames` is (F,).
    """
    left = MAX_EXPLAINED * explain
    for number, (goal, miss) in enumerate(zip(goals, result.misses, strict=False)):
        goal.verdict.note_frames(frames.tolist(), frames[~miss.met].tolist())
        reason = ""
        if left and not miss.met.all():
            error = (miss.distance + result.problem.skeleton.size * miss.angle) * ~miss.met
            reason, left = ikcore.why_missed(result, number, int(error.argmax())), left - 1
        goal.verdict.reason = reason
