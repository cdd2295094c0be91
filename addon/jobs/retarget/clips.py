"""Reads a source's motion into arrays, which outlive the scene that they came from."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import bpy
import numpy as np

from ...core import ikcore
from ...errors import SceneError
from ...progress import Job, stage
from ...properties.types import Context, Rig
from ...scene.animation.actions import HAS_SLOTS, Assignment, Curves
from ...scene.problem.character import animated_span
from ...scene.problem.surface import read_surface
from ...scene.rig import staging
from ...scene.rig.channels import REST, Channels
from ...scene.rig.sampling import Frames
from ..bake import checked_range
from ..check import SHAPE_SAMPLES, Judge, sample_rig
from ..report import FindingReport
from ..set_up import present_stance
from ..timing import imported_rate

MADE_BY_RETARGET = "tether_retarget"  # the custom property of a retarget's action, which holds the hash of its keys
SLOW = 1.5


@dataclass(frozen=True)
class Clip:
    """A source's motion.

    Attributes:
        name: Its action's, or its take's.
        frames: (F,), the frame numbers.
        character: The source in that motion.
        capture_rate: Its frames in a real second, or 0 if only the scene tells.
        gait_rate: The same at a person's size.
        loop: Whether it repeats; None leaves that to the motion.
        findings: What Check finds in it.
        warnings: Messages for the user.
    """

    name: str
    frames: Frames
    character: ikcore.Character
    capture_rate: float
    gait_rate: float
    loop: bool | None
    findings: list[FindingReport]
    warnings: list[str]


def read_clip(context: Context, source: Rig, first: int | None = None, last: int | None = None) -> Job[Clip]:
    """The job that samples what an armature plays, by default on all of its frames. It changes nothing.

    Raises:
        TetherError: The armature or the range is unusable.
    """
    require_playable(source)
    scene, settings, span = context.scene, source.tether, animated_span(source)
    if settings.use_frame_range or span is None:
        first, last = checked_range(scene, source, first, last)
    else:
        is_keyed = Assignment.of(source).action and span[0] < span[1]
        ends = checked_range(scene, source, None, None, played=True) if is_keyed else span
        first, last = checked_range(
            scene, source, ends[0] if first is None else first, ends[1] if last is None else last
        )
    frames = np.arange(first, last + 1)
    skeleton, played = yield from stage(sample_rig(context, source, frames), 0.0, 0.9)
    stance = present_stance(source, played.pose)
    if span and (first > span[0] or last < span[1]) and stance.pose != stance.shape.REST:
        stance = yield from stage(whole_stance(context, source), 0.9, 1.0)  # a part of the clip may not stand either
    character = ikcore.Character(
        skeleton,
        played.pose,
        stance=stance,
        surface=surface_of(source),
        world=played.world,
    )
    rate = settings.character.capture_rate or imported_rate(context, source)
    judge = Judge(scene, source, skeleton, played.pose, rate, stance)
    slowness, warnings = 1.0 if rate else _slowness(character, judge.gait_rate), []
    if slowness > SLOW:
        warnings.append(f'"{source.name}" steps too slowly for the scene\'s frame rate. Give it its Capture Rate.')
    action, findings = Assignment.of(source).action, judge.findings(frames, *played, settings.loop)
    name = (action or source).name
    return Clip(name, frames, character, rate, judge.gait_rate * slowness, settings.loop or None, findings, warnings)


def require_playable(source: Rig) -> None:
    """Raises SceneError unless Blender evaluates a pose for a source. It may be linked, since it is only read."""
    if source.library is None or source.data.pose_position == "REST":
        staging.require_posable(source)


def whole_stance(context: Context, rig: Rig) -> Job[ikcore.anatomy.Stance]:
    """A rig's body, as some frames from all over its animation show it."""
    span = animated_span(rig) or (context.scene.frame_current,) * 2
    _, played = yield from sample_rig(context, rig, np.unique(np.linspace(*span, SHAPE_SAMPLES).astype(np.int64)))
    return present_stance(rig, played.pose)


def surface_of(rig: Rig) -> ikcore.anatomy.surface.BodySurface | None:
    """A rig's stored capsules and soles, if it has any."""
    return read_surface(rig) if rig.tether.character.surface.capsules else None


def actions_of(source: Rig) -> list[Assignment]:
    """The actions that an armature plays or holds in its NLA, and any other that fits its bones and nothing plays.

    Raises:
        SceneError: There is none.
    """
    own, others = set(_used_by(source)), {each for obj in bpy.data.objects if obj != source for each in _used_by(obj)}
    bones, found = {bone.path_from_id() for bone in source.pose.bones}, []
    for action in bpy.data.actions:
        if action in own or not (action in others or action.get(MADE_BY_RETARGET)):
            slots = [Assignment(action, slot.handle) for slot in action.slots] if HAS_SLOTS else [Assignment(action)]
            moved = [
                {c.data_path.rpartition(".")[0] for c in Curves(s) if c.data_path.startswith("pose.")} for s in slots
            ]
            fits = [len(paths & bones) * (len(paths & bones) > 0.8 * len(paths)) for paths in moved]
            found += [slots[int(np.argmax(fits))]] if any(fits) else []
    if not found:
        raise SceneError(f'No action moves the bones of "{source.name}". Choose an animated armature.')
    return found


@contextmanager
def playing(context: Context, rig: Rig, assignment: Assignment) -> Iterator[None]:
    """Has a rig play one action alone, over its rest pose."""
    channels, had_data = Channels(rig), rig.animation_data is not None
    with ExitStack() as stack:
        stack.callback(channels.show, channels.read(), context.view_layer)
        stack.callback(setattr, rig, "matrix_basis", rig.matrix_basis.copy())
        stack.callback(partial(Assignment.of(rig).apply, rig) if had_data else rig.animation_data_clear)
        staging.swap(stack, rig.animation_data_create(), "use_nla", False)
        assignment.apply(rig)
        channels.write(np.tile(REST, (len(channels.names), 1)))
        rig.update_tag(refresh={"TIME"})
        yield


def _used_by(obj: bpy.types.Object) -> Iterator[bpy.types.Action]:
    if data := obj.animation_data:
        strips = [strip.action for track in data.nla_tracks for strip in track.strips]
        yield from filter(None, [data.action, obj.tether.baking.source, *strips])  # type: ignore[attr-defined]


def _slowness(character: ikcore.Character, rate: float) -> float:
    """By what factor the scene's frame rate is too low for the steps, as for a capture that kept every sample."""
    feet = [character.skeleton.index(leg.toe or leg.sole) for leg in character.hind_legs]
    tracks = character.world[..., :3, 3][:, feet]
    return ikcore.motion.gait.slowness(tracks, height=character.height, frame_rate=rate) if feet else 1.0
