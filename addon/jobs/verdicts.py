"""Keeps, for the panel and the overlay, why each goal was missed and on which frames."""

from collections.abc import Sequence
from typing import Any

from ..core import ikcore
from ..scene.rig.sampling import Frames

MOST_EXPLAINED = 6  # each reason costs a few solves


def store_verdicts(goals: Sequence[Any], result: ikcore.Result, frames: Frames, explain: bool = True) -> None:
    """Notes the frames (F,) on which the stored `goals`, the first of the result's, are missed; if asked, also why."""
    left = MOST_EXPLAINED * explain
    for number, (goal, miss) in enumerate(zip(goals, result.misses, strict=False)):
        goal.verdict.note_frames(frames.tolist(), frames[~miss.met].tolist())
        reason = ""
        if left and not miss.met.all():
            badness = (miss.distance + result.problem.skeleton.size * miss.angle) * ~miss.met
            reason, left = ikcore.why_missed(result, number, int(badness.argmax())), left - 1
        goal.verdict.reason = reason
