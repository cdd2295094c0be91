"""Cleans a capture in one go: set up, find contacts, bake."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..core import ikcore
from ..errors import SceneError
from ..progress import Job, stage
from ..properties.types import Context, Rig
from ..scene.animation.source import has_bake
from ..scene.problem.character import animated_span, resized
from ..scene.rig import staging
from . import contacts
from .bake import bake, checked_range, source_span
from .check import check, sample_rig
from .contact_rows import contact_row, store_contacts
from .report import Report
from .set_up import set_up
from .timing import imported_rate

USUAL_RATE = 30
SURVEYED = 30  # frames on which a loop is judged


def clean_rig(context: Context, rig: Rig, frame_start: int | None = None, frame_end: int | None = None) -> Job[Report]:
    """The job of the Clean button. The range defaults to Bake's, and the rate to that of a BVH that was just imported.

    Raises:
        TetherError: The rig has no motion, or it or the range is unusable. Its action and contacts are as they were.
    """
    staging.require_posable(rig)
    if animated_span(rig) is None:
        raise SceneError(f'"{rig.name}" has no motion to clean. Import a capture, or retarget one onto it.')
    first, last = checked_range(context.scene, rig, frame_start, frame_end)
    with _restored_on_failure(rig):
        if not (rig.tether.is_property_set("loop") or has_bake(rig)) and (
            yield from _is_cycle(context, rig, first, last)
        ):
            rig.tether.loop = True
        return (yield from clean(context, rig, first, last, imported_rate(context, rig)))


def clean(
    context: Context, rig: Rig, frame_start: int, frame_end: int, frame_rate: float, find_contacts: bool = True
) -> Job[Report]:
    """The job that plants a capture's feet. A rig that has been set up keeps its findings, limits and capture rate.

    Args:
        context: Gives the scene.
        rig: The armature object.
        frame_start: The first frame.
        frame_end: The last.
        frame_rate: How many of its frames make a real second, or 0 if that is not known.
        find_contacts: Otherwise only the rig's goals are baked. With nothing to hold, the motion is only checked.
    """
    started, settings, warnings = time.perf_counter(), rig.tether, []
    settings.character.capture_rate = settings.character.capture_rate or frame_rate
    speed = settings.character.frame_rate(context.scene) / USUAL_RATE
    if speed > 1 and not settings.is_property_set("smoothness"):  # it counts frames; its default suits the usual rates
        settings.smoothness *= speed
    settings.ground.use_contacts = find_contacts
    if find_contacts:
        findings = yield from stage(set_up(context, rig, find=not settings.character.limbs), 0.0, 0.15)
        warnings += findings.warnings
        resized(settings.contacts, 0)  # those of another take
        if settings.character.legs:
            found = yield from stage(contacts.find_contacts(context, rig, frame_start, frame_end), 0.15, 0.3)
            warnings += found.warnings or [contacts.SLOW_WARNING] * found.slow
        if not settings.contacts:
            warnings.append("No contacts were found." if settings.character.legs else "No legs were found.")
    has_goals = (find_contacts and settings.contacts) or any(goal.enabled for goal in settings.goals)
    if has_goals or settings.remove_jitter:
        report = yield from stage(bake(context, rig, frame_start, frame_end), 0.3, 1.0)
    else:
        report = yield from stage(check(context, rig, frame_start, frame_end), 0.3, 1.0)
        report = replace(report, warnings=[], findings_before=report.findings)
    return replace(report, warnings=warnings + report.warnings, seconds=time.perf_counter() - started)


def _is_cycle(context: Context, rig: Rig, first: int, last: int) -> Job[bool]:
    """Whether these frames are all of a cycle, whose seam would open if its two ends were planted apart."""
    if (first, last) != source_span(rig):
        return False
    frames = np.arange(first, last + 1)
    surveyed = np.unique([*frames[:2], *frames[:: len(frames) // SURVEYED + 1], *frames[-2:]])
    _, played = yield from stage(sample_rig(context, rig, surveyed), 0.0, 0.0)
    return bool(ikcore.motion.is_cycle(played.pose))


@contextmanager
def _restored_on_failure(rig: Rig) -> Iterator[None]:
    """Puts back the contacts and the settings that `clean` changes before it bakes, if it fails or is cancelled."""
    settings, ground = rig.tether, rig.tether.ground
    rows, velocity = [contact_row(contact) for contact in settings.contacts], ground.velocity[:]
    used, rate = ground.use_contacts, settings.character.capture_rate
    unset = [name for name in ("smoothness", "loop") if not settings.is_property_set(name)]
    try:
        yield
    except BaseException:
        store_contacts(rig, rows, -math.inf, math.inf)
        ground.use_contacts, ground.velocity, settings.character.capture_rate = used, velocity, rate
        for name in unset:
            settings.property_unset(name)
        raise
