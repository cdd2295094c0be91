"""Cleans a capture in one go: set up, find contacts, bake."""

import time
from dataclasses import replace

from ..progress import Job, stage
from ..properties.types import Context, Rig
from . import contacts
from .bake import bake
from .check import check
from .report import Report
from .set_up import set_up

USUAL_RATE = 30


def clean(
    context: Context, rig: Rig, frame_start: int, frame_end: int, frame_rate: float, find_contacts: bool = True
) -> Job[Report]:
    """The job that plants a capture's feet. A rig that has been set up keeps its findings, limits and capture rate.

    Args:
        context: Gives the scene.
        rig: The armature object.
        frame_start: The first frame.
        frame_end: The last.
        frame_rate: How many of its frames make a real second.
        find_contacts: Otherwise only the rig's goals are baked. With nothing to hold, the motion is only checked.
    """
    started, settings, warnings = time.perf_counter(), rig.tether, []
    settings.character.capture_rate = settings.character.capture_rate or frame_rate
    if not settings.is_property_set("smoothness"):  # it counts frames, and its default suits the usual rates
        settings.smoothness *= max(settings.character.capture_rate / USUAL_RATE, 1)
    settings.ground.use_contacts = find_contacts
    if find_contacts:
        findings = yield from stage(set_up(context, rig, find=not settings.character.limbs), 0.0, 0.15)
        warnings += findings.warnings
        settings.contacts.clear()  # those of another take
        if settings.character.legs:
            found = yield from stage(contacts.find_contacts(context, rig, frame_start, frame_end), 0.15, 0.3)
            warnings += found.warnings
        if not settings.contacts:
            warnings.append("No contacts were found." if settings.character.legs else "No legs were found.")
    has_goals = (find_contacts and settings.contacts) or any(goal.enabled for goal in settings.goals)
    if has_goals or settings.remove_jitter:
        report = yield from stage(bake(context, rig, frame_start, frame_end), 0.3, 1.0)
    else:
        report = yield from stage(check(context, rig, frame_start, frame_end), 0.3, 1.0)
        report = replace(report, warnings=[], findings_before=report.findings)
    return replace(report, warnings=warnings + report.warnings, seconds=time.perf_counter() - started)
