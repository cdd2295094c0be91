"""Readies one take of a capture for a subcommand: its range, rate, up axis, floor and loop."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

from ..core import Floats, ikcore
from ..errors import SceneError
from ..jobs import setups
from ..jobs.check import Played, sample_played
from ..jobs.report import Report
from ..jobs.root_motion import root_motion
from ..jobs.set_up import present_stance
from ..progress import run
from ..properties.types import Context, Rig
from ..scene.io.formats.take import Y_UP_TO_Z_UP, Take
from ..scene.rig import staging
from .task import Options

SURVEYED = 30  # frames on which the up axis and the loop are judged


@contextmanager
def prepared(context: Context, take: Take, source: Path, options: Options, warnings: list[str]) -> Iterator[range]:
    """Gives the frames to work on, with the options applied to the rig and the figure upright. Adds to `warnings`."""
    rig, suffix = take.rig, source.suffix.lower()
    if options.setup:
        warnings += setups.load(context, rig, options.setup)
    frames, character = _frames(take, options), rig.tether.character
    # A BVH states its true rate. Other formats may hold a scene's, so there a set-up's counts first.
    character.capture_rate = options.rate or (suffix != ".bvh" and character.capture_rate) or take.frame_rate
    surveyed = np.unique([*frames[:2], *frames[:: len(frames) // SURVEYED + 1], *frames[-2:]])
    with staging.restoring_frame(context.scene):
        survey = run(sample_played(context.scene, context.view_layer, rig, surveyed))
    if options.loop is not None:
        rig.tether.loop = options.loop
    elif not options.setup:
        rig.tether.loop = len(frames) > take.frame_end - take.frame_start and ikcore.motion.is_cycle(survey.pose)
    if options.up and suffix == ".fbx":
        warnings.append("--up was ignored, since an FBX file states its own axes.")
    if options.up and suffix != ".fbx":
        up = Y_UP_TO_Z_UP @ np.eye(3)["xyz".index(options.up[-1])] * (-1 if "-" in options.up else 1)
    elif (up := _evident_up(rig, survey))[2] != 1:
        axis = int(np.abs(along := Y_UP_TO_Z_UP.T @ up).argmax())
        warnings.append(f"{'-' * bool(along[axis] < 0)}{'XYZ'[axis]} was taken to be up. Pass --up if that is wrong.")
    with ExitStack() as stack:
        if up[2] != 1:
            _stand_up(context, stack, rig, up)
        if options.floor is not None:
            add_floor(context, stack, rig, options.floor)
        context.view_layer.update()
        yield frames


def with_root_motion(context: Context, rig: Rig, report: Report, options: Options) -> Report:
    """Applies --root-motion to the frames of a job's report, and adds its warnings to that."""
    if not options.root_motion:
        return report
    mode = options.root_motion.upper().replace("-", "_")
    warnings = run(root_motion(context, rig, mode, report.frame_start, report.frame_end, bones_only=True))
    return replace(report, warnings=report.warnings + warnings)


def add_floor(context: Context, stack: ExitStack, rig: Rig, height: float) -> None:
    """Gives a rig a level Floor until `stack` closes."""
    floor = _empty(context, stack)
    floor.location.z = height
    staging.swap(stack, rig.tether.ground, "floor", floor)


def _frames(take: Take, options: Options) -> range:
    first = take.frame_start if options.frame_start is None else max(options.frame_start, take.frame_start)
    last = take.frame_end if options.frame_end is None else min(options.frame_end, take.frame_end)
    if last < first:
        raise SceneError(
            f'--frames lies outside "{take.name}", which spans frames {take.frame_start}-{take.frame_end}.'
        )
    return range(first, last + 1)


def _evident_up(rig: Rig, survey: Played) -> Floats:
    stance = present_stance(rig, survey.pose)
    skeleton, body, heads = stance.shape.skeleton, stance.body, survey.world[..., :3, 3]
    feet = [skeleton.index(limb.toe or limb.sole) for limb in body.limbs if limb.kind == "LEG"]
    if not (feet and body.pelvis):
        return np.array([0.0, 0.0, 1.0])
    height = stance.height * float(ikcore.figure.scales.world_scale(survey.pose.placement[0]))
    return ikcore.motion.gait.up_axis(heads[:, feet], heads[:, skeleton.index(body.pelvis)], height=height)


def _stand_up(context: Context, stack: ExitStack, rig: Rig, up: Floats) -> None:
    """Turns the world axis `up` to +Z by a parent, so that no channel of the file changes."""
    top: bpy.types.Object = rig
    while top.parent:
        top = top.parent
    turntable = _empty(context, stack)
    turntable.rotation_euler = Vector(up.tolist()).rotation_difference(Vector((0, 0, 1))).to_euler()
    staging.swap(stack, top, "parent", turntable)


def _empty(context: Context, stack: ExitStack) -> bpy.types.Object:
    empty = bpy.data.objects.new("Tether", None)
    stack.callback(bpy.data.objects.remove, empty)
    context.scene.collection.objects.link(empty)
    return empty
