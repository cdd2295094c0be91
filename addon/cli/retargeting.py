"""`tether retarget` inside a worker process: reads clips, and writes the character with them as its takes."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import count
from math import isclose
from pathlib import Path

from ..core import ikcore
from ..errors import SceneError
from ..jobs import setups
from ..jobs.retarget import Clip, read_clip, retarget_clips
from ..progress import run
from ..properties.types import Context, Rig
from ..scene.animation.actions import Assignment
from ..scene.io import files
from ..scene.io.text import storable
from .takes import add_floor, prepared, with_root_motion
from .task import Json, Options

SAME_RATE = 0.002  # 29.97 passes for 30


def read_clips(context: Context, paths: list[Path], options: Options, warnings: list[str]) -> list[Clip]:
    """Every take of some captures, each under a name of its own."""
    clips: dict[str, Clip] = {}
    for path in paths:
        about: list[str] = []
        try:
            found = list(_takes(context, path, replace(options, setup=None, floor=None), about))
            if not found:
                raise SceneError("It holds no animated skeleton.")
        except ikcore.TetherError as error:
            raise SceneError(f"{path.name}: {error}" if options.clips else str(error)) from error
        warnings += [f"{path.name}: {text}" if options.clips else text for text in about]
        for clip in found:
            stem = storable(path.stem)  # exporters give every lone take one name, such as "Take 001"
            stem = stem if len(found) == 1 else f"{stem} {clip.name}" if options.clips else clip.name
            names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
            name = next(name for name in names if name not in clips)
            clips[name] = replace(clip, name=name)
    return list(clips.values())


def retarget_onto(context: Context, rig: Rig, clip: Clip, options: Options) -> Json:
    """Keys a clip on the character, and returns its entry in the report."""
    with ExitStack() as stack:
        if options.floor is not None:
            add_floor(context, stack, rig, options.floor)
        [report] = run(retarget_clips(context, rig, [clip], clip.name))
    report = with_root_motion(context, rig, report, options)
    report = replace(report, action=Assignment.of(rig).action.name)  # root motion makes another
    entry = {"name": rig.name, "take": clip.name, "frame_rate": clip.capture_rate, "loop": rig.tether.loop}
    return (
        entry
        | {"pairs": {pair.bone: pair.source for pair in rig.tether.retarget.pairs if pair.source}}
        | asdict(report)
    )


def apply_options(context: Context, rig: Rig, options: Options, warnings: list[str]) -> None:
    """Gives the character the set-up file's settings, and then those of the flags that were passed."""
    if options.setup:
        warnings += setups.load(context, rig, options.setup, goals=False)
    settings = rig.tether.retarget
    settings.scale_travel &= options.scale_travel
    settings.use_contacts &= options.find_contacts
    settings.use_touch &= options.touch
    settings.use_collision &= options.collision


def rate_warnings(clips: list[Clip]) -> list[str]:
    """Names the clips that play at a wrong speed in a `.blend`, whose scene gets the last one's rate."""
    rate = clips[-1].capture_rate
    return [
        f'"{clip.name}" has {clip.capture_rate:.4g} frames a second and the scene {rate:.4g}. '
        "Change the scene's rate to play or export it."
        for clip in clips
        if not isclose(clip.capture_rate, rate, rel_tol=SAME_RATE)
    ]


def _takes(context: Context, path: Path, options: Options, warnings: list[str]) -> Iterator[Clip]:
    for take in files.FORMATS[path.suffix.lower()](path).takes(context):
        take.show(context)
        with prepared(context, take, path, options, warnings) as frames:
            clip = run(read_clip(context, take.rig, frames[0], frames[-1]))
        yield replace(clip, name=take.name, loop=options.loop)
