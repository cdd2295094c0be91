"""The jobs that pair two rigs' bones, and that retarget one clip or all of a source's."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ...progress import Job, stage
from ...properties.types import Context, Rig
from ...scene.animation import nla
from ...scene.animation.actions import Assignment
from ...scene.animation.source import find_bake, source_assignment
from ...scene.animation.transaction import protect
from ...scene.problem.character import add_named
from ...scene.rig import staging
from ...scene.rig.armature import read_skeleton
from ...scene.rig.channels import Channels
from ..report import Report
from ..set_up import present_stance, set_up
from .clips import Clip, actions_of, playing, read_clip, require_playable, whole_stance
from .keying import PURPOSE, key_clip, posable_skeleton


def retarget(
    context: Context,
    rig: Rig,
    source: Rig,
    frame_start: int | None = None,
    frame_end: int | None = None,
    all_actions: bool = False,
) -> Job[list[Report]]:
    """The job that puts a source's motion on a rig. It sets new rigs up, and gives a report for each action.

    Args:
        context: Gives the scene.
        rig: The target.
        source: Another armature.
        frame_start: The first frame. By default that of the source's animation.
        frame_end: The last.
        all_actions: Retarget each of the source's actions, and not what it plays now.

    Raises:
        TetherError: A rig or the range is unusable, or the bodies can't be paired. Nothing has changed.
    """
    staging.require_posable(rig)
    nla.require_bakeable(rig)
    require_playable(source)
    return _retarget(context, rig, source, (frame_start, frame_end), actions_of(source) if all_actions else [])


def retarget_clips(context: Context, rig: Rig, clips: Sequence[Clip], source_name: str) -> Job[list[Report]]:
    """The job that keys clips of one source on a rig, which then plays the last. See `retarget`."""
    staging.require_posable(rig)
    stance = yield from stage(_stance_for(context, rig, clips[0].character), 0.0, 0.0)
    pairing, corrections, warnings = _pairing(rig, stance, clips[0].character, source_name)
    if not rig.tether.character.is_set_up:
        findings = yield from stage(set_up(context, rig, poses=stance.shape.clip), 0.0, 0.1)
        warnings += findings.warnings
    reports = []
    for number, clip in enumerate(clips):
        share = [0.1 + 0.9 * done / len(clips) for done in (number, number + 1)]
        reports.append((yield from stage(key_clip(context, rig, stance, clip, corrections), *share)))
        if len(clips) > 1:
            protect(Assignment.of(rig).action)
    _store_pairs(rig, pairing, stance)
    warnings += _release_feet(rig)
    return [replace(report, warnings=warnings + report.warnings) for report in reports]


def pair_bones(context: Context, rig: Rig, source: Rig) -> Job[list[str]]:
    """The job that lists the pairing with a source in the rig's settings, and returns warnings. Corrections stay."""
    staging.require_posable(rig)
    require_playable(source)
    theirs = yield from stage(whole_stance(context, source), 0.0, 0.5)
    character = ikcore.Character(theirs.shape.skeleton, theirs.shape.clip, stance=theirs)
    stance = yield from stage(_stance_for(context, rig, character), 0.5, 1.0)
    pairing, _, warnings = _pairing(rig, stance, character, source.name)
    _store_pairs(rig, pairing, stance)
    rig.tether.retarget.source = source
    return warnings + pairing.warnings


def _retarget(
    context: Context, rig: Rig, source: Rig, ends: tuple[int | None, int | None], actions: list[Assignment]
) -> Job[list[Report]]:
    clips = [] if actions else [(yield from stage(read_clip(context, source, *ends), 0.0, 0.2))]
    for number, assignment in enumerate(actions):
        with playing(context, source, assignment):
            share = [0.2 * done / len(actions) for done in (number, number + 1)]
            clips.append((yield from stage(read_clip(context, source, *ends), *share)))
    reports = yield from stage(retarget_clips(context, rig, clips, source.name), 0.2, 0.98)
    rig.tether.retarget.source = source
    if not source.tether.character.is_set_up and source.library is None:
        is_whole = ends == (None, None) and not actions
        yield from stage(set_up(context, source, poses=clips[0].character.pose if is_whole else None), 0.98, 1.0)
    return reports


def _stance_for(context: Context, rig: Rig, source: ikcore.Character) -> Job[ikcore.anatomy.Stance]:
    """The target's body: in its rest pose if that stands, so that the result does not depend on what it played.

    Else it stands as in its own animation. A copy of the source's skeleton stands as the source does.
    """
    skeleton, bake = read_skeleton(rig, joints=False), find_bake(Channels(rig))
    if ikcore.retarget.pairing.same_skeleton(source.skeleton, skeleton):
        return present_stance(rig, ikcore.retarget.rough.copied_channels(source, ikcore.Character(skeleton)))
    own = source_assignment(rig) if bake and bake.purpose == PURPOSE else Assignment.of(rig)
    if own.action:
        with ExitStack() as stack:
            if own != Assignment.of(rig):
                stack.enter_context(playing(context, rig, own))
            stance = yield from whole_stance(context, rig)
        if stance.pose != stance.shape.REST:
            return stance
    return present_stance(rig, skeleton.rest_pose())


def _pairing(
    rig: Rig, stance: ikcore.anatomy.Stance, source: ikcore.Character, source_name: str
) -> tuple[ikcore.retarget.Pairing, dict[str, str], list[str]]:
    """The pairing that Tether finds, the user's corrections that apply to this source, and warnings."""
    skeleton = posable_skeleton(rig)
    pose = replace(skeleton.rest_pose(), placement=np.array([rig.matrix_world]))
    try:
        pairing = ikcore.retarget.Pairing(source, ikcore.Character(skeleton, pose, stance=stance))
    except ikcore.SkeletonError as error:
        raise SceneError(f'Can\'t retarget "{source_name}" onto "{rig.name}". {error}') from error
    chosen = {pair.bone: pair.source for pair in rig.tether.retarget.pairs if pair.is_corrected}
    chosen = {bone: leader for bone, leader in chosen.items() if bone in skeleton.names}
    absent = {bone: leader for bone, leader in chosen.items() if leader and leader not in source.skeleton.names}
    warnings = [
        f'"{bone}" is paired with "{leader}", which "{source_name}" lacks, so Tether chose for it.'
        for bone, leader in absent.items()
    ]
    return pairing, {bone: leader for bone, leader in chosen.items() if bone not in absent}, warnings


def _store_pairs(rig: Rig, pairing: ikcore.retarget.Pairing, stance: ikcore.anatomy.Stance) -> None:
    """Lists the paired bones, and then the other bones that the user could pair."""
    stored, found = rig.tether.retarget.pairs, pairing.pairs
    listed = {pair.bone for pair in stored}
    for bone in dict.fromkeys([*found, *stance.shape.outline.parents]):
        if bone not in listed:
            add_named(stored, bone).bone = bone
    for pair in stored:
        leader = found.get(pair.bone, "")
        pair.source, pair.found = pair.source if pair.is_corrected else leader, leader


def _release_feet(rig: Rig) -> list[str]:
    """Turns off pins that hold the feet where they stood, as Set Up Character's do. Live or Bake would obey them."""
    feet = {bone for leg in rig.tether.character.legs for bone in (leg.end or leg.lower, leg.toe)}
    pins = [goal for goal in rig.tether.goals if goal.enabled and goal.pin and goal.bone in feet]
    still = [pin for pin in pins if pin.target and not (pin.target.parent or Assignment.of(pin.target).action)]
    for pin in still:
        pin.enabled = False
    return ["The pins on the feet were turned off, since they would hold this motion in place."] * bool(still)
