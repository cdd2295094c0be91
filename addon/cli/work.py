"""The subcommands' work on one file, inside a worker process. Each returns its fields of `FileOutcome`."""

from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import cast

import bpy
from bpy.types import Object, Scene

from ..core import ikcore
from ..errors import SceneError
from ..jobs import setups
from ..jobs.bake import bake, checked_range
from ..jobs.check import check
from ..jobs.report import Report
from ..progress import run
from ..properties.types import Context, Rig
from ..scene.animation.actions import Assignment
from ..scene.animation.transaction import protect
from ..scene.io import files
from ..scene.io.atomic import draft_of
from ..scene.io.formats.take import Take, main_character
from ..scene.problem.character import animated_span
from ..scene.problem.travel import has_travel
from ..scene.rig.staging import require_known_format
from .takes import prepared, with_root_motion
from .task import Json, Options

DRIVERS_NAMED = 5

context = cast(Context, bpy.context)


def bake_file(source: Path, output: Path, options: Options) -> Json:
    """Bakes every armature that has goals, in whichever scene, and saves a copy."""
    warnings: list[str] = []
    scenes = _open(source, options, warnings)
    armatures = []
    for rig in _targets_first(
        [rig for rig in scenes if has_travel(rig) or any(goal.enabled for goal in rig.tether.goals)]
    ):
        with _inside(scenes[rig], rig):
            try:
                report = run(bake(context, rig, options.frame_start, options.frame_end))
            except ikcore.TetherError as error:
                raise SceneError(f"{rig.name}: {error}") from error
        armatures.append({"name": rig.name, **asdict(report)})
    if not armatures:
        raise SceneError("No armature in it has goals. Add them in the Tether panel, or pass --setup.")
    warnings += _driver_warnings(options)
    files.save_blend(output)
    return {"warnings": warnings, "armatures": armatures}


def clean_file(source: Path, output: Path, options: Options) -> Json:
    """Cleans every take of a capture, into a copy in the same format."""
    from ..jobs.clean import clean

    warnings: list[str] = []

    def clean_take(take: Take) -> Json:
        with prepared(context, take, source, options, warnings) as frames:
            take.rig.tether.remove_jitter |= options.remove_jitter
            if not options.setup:  # planting feet moves little, and collision would double the time
                take.rig.tether.collision.enabled = False
            job = clean(context, take.rig, frames[0], frames[-1], take.frame_rate, find_contacts=options.find_contacts)
            return _take_entry(take, with_root_motion(context, take.rig, run(job), options))

    armatures = files.rewrite_capture(source, output, clean_take)
    return {"warnings": list(dict.fromkeys(warnings)), "armatures": armatures}


def check_file(source: Path, _output: Path, options: Options) -> Json:
    """Checks every take of a capture, or every animated armature of a `.blend`. It writes nothing."""
    warnings: list[str] = []
    armatures = []
    if source.suffix.lower() == ".blend":
        scenes = _open(source, options, warnings)
        for rig in filter(animated_span, scenes):
            rig.tether.loop = rig.tether.loop if options.loop is None else options.loop
            with _inside(scenes[rig], rig):
                frames = checked_range(context.scene, rig, options.frame_start, options.frame_end, played=True)
                armatures.append({"name": rig.name, **asdict(run(check(context, rig, *frames)))})
        warnings += _driver_warnings(options)
        if options.up or options.rate or options.floor is not None:
            warnings.append("--up, --rate and --floor were ignored, since a .blend file has its own settings.")
    else:
        for take in files.FORMATS[source.suffix.lower()](source).takes(context):
            take.show(context)
            with prepared(context, take, source, options, warnings) as span:
                armatures.append(_take_entry(take, run(check(context, take.rig, span[0], span[-1]))))
    if not armatures:
        raise SceneError("It holds no animated skeleton.")
    return {"warnings": list(dict.fromkeys(warnings)), "armatures": armatures}


def retarget_file(source: Path, output: Path, options: Options) -> Json:
    """Puts every take of a capture, or of all of `options.clips`, on a copy of the character."""
    from .retargeting import apply_options, rate_warnings, read_clips, retarget_onto

    warnings: list[str] = []
    character, armatures = Path(options.onto or ""), []
    clips = read_clips(context, [*map(Path, options.clips)] or [source], options, warnings)
    if character.suffix.lower() == ".blend":
        scenes = _open(character, replace(options, setup=None), warnings)
        rig = main_character(scenes)
        with _inside(scenes[rig], rig):
            apply_options(context, rig, options, warnings)
            for clip in clips:
                armatures.append(retarget_onto(context, rig, clip, options))
                protect(Assignment.of(rig).action)
            Take(clip.name, rig, int(clip.frames[0]), int(clip.frames[-1]), clip.capture_rate).play(context.scene)
        warnings += rate_warnings(clips) + _driver_warnings(options)
        files.save_blend(output)
    else:
        with files.new_takes(character, output) as (rig, add_take):
            apply_options(context, rig, options, warnings)
            for clip in clips:
                armatures.append(retarget_onto(context, rig, clip, options))
                add_take(Take(clip.name, rig, int(clip.frames[0]), int(clip.frames[-1]), clip.capture_rate))
    return {"warnings": list(dict.fromkeys(warnings)), "armatures": armatures}


def make_demo(source: Path, output: Path, options: Options) -> Json:
    """Builds and bakes the demo, and saves it with a GIF and a PNG of the same name. It reads no file."""
    from ..demo import builder
    from ..demo.picture import Picture

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    rig, report = builder.build(context)
    with draft_of(output) as draft:
        files.save_blend(draft)
    picture = Picture(context)
    with draft_of(output.with_suffix(".gif")) as draft:
        picture.save_animation(draft, range(1, builder.FRAMES + 1))
    with draft_of(output.with_suffix(".png")) as draft:
        picture.save_still(draft, builder.FRAMES)
    return {"armatures": [{"name": rig.name, **asdict(report)}]}


FUNCTIONS = {"bake": bake_file, "clean": clean_file, "check": check_file, "retarget": retarget_file, "demo": make_demo}


def _take_entry(take: Take, report: Report) -> Json:
    entry = {"name": take.rig.name, "take": take.name, "frame_rate": take.frame_rate, "loop": take.rig.tether.loop}
    return entry | asdict(report)


def _open(source: Path, options: Options, warnings: list[str]) -> dict[Rig, Scene]:
    """Opens a `.blend`, applies the set-up, and returns the armatures with their scenes. Adds to `warnings`."""
    files.open_blend(source, run_scripts=options.run_scripts)
    warnings += [f"The linked file {path} is missing." for path in files.missing_libraries()]
    if (saved_by := files.newer_blender()) and options.command != "check":
        warnings.append(
            f"{source.name} was saved by Blender {saved_by}, so the copy lacks whatever this older one does not know. "
            "Run the command with that version."
        )
    scenes = _armature_scenes()
    for rig in scenes:  # also one that seems to have no goals, since a newer format may keep them elsewhere
        require_known_format(rig)
    if options.setup:
        warnings += _apply_setup_where_it_fits(scenes, Path(options.setup))
    return scenes


def _armature_scenes() -> dict[Rig, Scene]:
    """Each armature that the file may change, with a scene that holds it: the open one where possible."""
    scenes = [*bpy.data.scenes, context.scene]
    return {
        cast(Rig, obj): scene for scene in scenes for obj in scene.objects if obj.type == "ARMATURE" and not obj.library
    }


def _inside(scene: Scene, rig: Rig) -> AbstractContextManager[object]:
    """A context whose scene is `scene`, on a view layer that shows the rig if one does."""
    layers = [context.view_layer] * (scene == context.scene) + list(scene.view_layers)
    layer = next((layer for layer in layers if rig in layer.objects.values()), layers[0])
    return context.temp_override(scene=scene, view_layer=layer)


def _targets_first(rigs: list[Rig]) -> list[Rig]:
    """Orders rigs so that one whose goal follows another's bone sees that bone as baked."""

    def with_parents(obj: Object | None) -> list[Object]:
        return [obj, *with_parents(obj.parent)] if obj else []

    needs = {
        rig: [
            other for goal in rig.tether.goals for other in rigs if other != rig and other in with_parents(goal.target)
        ]
        for rig in rigs
    }
    with suppress(CycleError):  # rigs that follow each other have no right order
        return list(TopologicalSorter(needs).static_order())
    return rigs


def _apply_setup_where_it_fits(scenes: dict[Rig, Scene], path: Path) -> list[str]:
    """Applies a set-up to each armature that it fits, and returns warnings. Fitting none is an error."""
    warnings, refusals = [], []
    for rig, scene in scenes.items():
        try:
            with _inside(scene, rig):
                warnings += setups.load(context, rig, path)
        except ikcore.TetherError as error:
            refusals.append(f"The set-up was not applied to {rig.name}: {error}")
    if len(refusals) == len(scenes):
        raise SceneError(" ".join(refusals) or "It holds no armature.")
    return warnings + refusals


def _driver_warnings(options: Options) -> list[str]:
    if not (dead := files.dead_drivers()):
        return []
    names = "; ".join(dead[:DRIVERS_NAMED]) + f"; and {len(dead) - DRIVERS_NAMED} more" * (len(dead) > DRIVERS_NAMED)
    remedy = "" if options.run_scripts else " The file's scripts are off; if you trust it, pass --run-scripts."
    return [f"These drivers did not run, so the properties that they drive did not move: {names}.{remedy}"]
