"""Retarget beside Blender's usual route, Copy Rotation constraints and Bake Action, measured on the evaluated skin.

It measures with the acceptance scenes' `figures`, which lie beside TETHER_DATA, and draws the manual's sheet.
"""

import argparse
import os
import sys
import time
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

import ikcore
import tether_ik
from tools.sheets import Sheet

from . import pages

SCENES = [
    ("cmu_02_01_walk", "quaternius_human_male.glb"),
    ("rokoko_mixamo_names_dance", "rocketbox_male_adult_08.fbx"),
    ("cmu_05_02_dance", "kenney_cartoon.glb"),
]


def _seconds(work) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def by_constraints(source, person) -> float:
    """Bakes Copy Rotation constraints, and returns the seconds of the bake alone.

    What a user does by hand is given for free, from the retarget with no corrections that the rig must be playing:
    the bone map, an offset that matches the rest poses, and the source's scale.
    """
    rig, settings, frames = person.rig, person.rig.tether.retarget, source.frames
    source.rig.scale *= person.leg / source.leg
    bpy.context.scene.frame_set(frames[0])
    pairs = {pair.bone: pair.source for pair in settings.pairs if pair.source}
    wanted = {name: rig.matrix_world @ rig.pose.bones[name].matrix for name in pairs}
    bpy.ops.tether.back_to_source()
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.pose.select_all(action="DESELECT")
    for name, leader in pairs.items():
        offset = bpy.data.objects.new(name, None)
        bpy.context.scene.collection.objects.link(offset)
        offset.parent, offset.parent_type, offset.parent_bone = source.rig, "BONE", leader
        bone = source.rig.pose.bones[leader]
        tail = source.rig.matrix_world @ bone.matrix @ Matrix.Translation((0, bone.length, 0))
        offset.matrix_basis = tail.inverted() @ wanted[name]
        for kind in ["COPY_ROTATION"] + ["COPY_LOCATION"] * (name == person.bones["pelvis"]):
            rig.pose.bones[name].constraints.new(kind).target = offset
        bone = rig.pose.bones[name]
        (bone if hasattr(bone, "select") else bone.bone).select = True
    options = {"visual_keying": True, "clear_constraints": True, "channel_types": {"LOCATION", "ROTATION"}}
    return _seconds(partial(bpy.ops.nla.bake, frame_start=frames[0], frame_end=frames[-1], **options))


def measured(figures, person, frames, planted) -> list[float]:
    """The slide, the depth under the floor and the depth of the hands in the body, in mm on a person of 1.8 m."""
    slide, under, inside = figures.slide_mm(person.tracks(frames), planted, person.leg), [0.0], []
    for frame in frames[::5]:
        bpy.context.scene.frame_set(frame)
        under.append(-person.clearance_mm())
        inside.append(person.hands_inside_mm())
    return [slide, max(under), max(inside)]


def row(figures, data: Path, clip: str, character: str, sheet: Sheet) -> list[str]:
    """One whole clip by both routes. The second of two retargets is timed, so that no code is still loading."""
    bpy.ops.wm.read_homefile(use_empty=True)
    person = figures.Person.character(data / "rigs" / character)
    bpy.ops.import_anim.bvh(filepath=str(data / "mocap" / f"{clip}.bvh"), update_scene_fps=True)
    source, settings = figures.Person(bpy.context.object), person.rig.tether.retarget
    frames = source.frames = range(2, int(source.rig.animation_data.action.frame_range[1]) + 1)
    sampled = frames[:: round(bpy.context.scene.render.fps / bpy.context.scene.render.fps_base / 30)]
    planted = figures.stance(source.tracks(sampled), source.leg)
    bpy.context.view_layer.objects.active = person.rig
    person.rig.select_set(True)
    source.rig.select_set(False)

    def timed(work) -> float:
        return 1e3 * work() / len(frames)

    def retargeted() -> float:
        bpy.ops.tether.back_to_source()
        return _seconds(job)

    job = partial(bpy.ops.tether.retarget, source=source.rig.name, frame_start=frames[0], frame_end=frames[-1])
    job()
    ours = [timed(retargeted), *measured(figures, person, sampled, planted)]
    for frame in frames[len(frames) // 8 :: len(frames) // 4][:4]:
        bpy.context.scene.frame_set(frame)
        _add_beside(sheet, f"{clip} {frame}", source, person)
    settings.use_contacts = settings.use_touch = settings.use_collision = False
    plain = timed(retargeted)
    theirs = [timed(partial(by_constraints, source, person)), *measured(figures, person, sampled, planted)]
    cells = [f"{a:.{digits}f} / {b:.{digits}f}" for a, b, digits in zip(ours, theirs, (1, 2, 0, 0), strict=True)]
    return [f"`{clip}`", f"`{character}`", cells[0], f"{plain:.1f}", *cells[1:]]


def _add_beside(sheet: Sheet, label: str, source, person) -> None:
    """Renders the character, with the source's bones as sticks beside it."""
    scale, hips, width = person.leg / source.leg, person.at("pelvis"), 1800 / person.mm
    shift = hips * (1, 1, 0) - scale * source.at("pelvis") * (1, 1, 0) - 0.45 * width * np.array((0.82, 0.57, 0))
    sticks = bpy.data.curves.new("Source", "CURVE")
    sticks.dimensions, sticks.bevel_depth = "3D", 0.008 * width
    for bone in (bone for bone in source.rig.pose.bones if bone.parent):
        line = sticks.splines.new("POLY")
        line.points.add(1)
        for point, end in zip(line.points, (bone, bone.parent), strict=True):
            point.co = (*(scale * np.array(source.rig.matrix_world @ end.head) + shift), 1)
    obj = bpy.data.objects.new("Source", sticks)
    bpy.context.scene.collection.objects.link(obj)
    centre = (*(hips - 0.2 * width * np.array((0.82, 0.57, 0)))[:2], 0.52 * width)
    sheet.add(label, person.rig, [obj], centre=centre, width=1.3 * width)
    bpy.data.objects.remove(obj)


def main() -> None:
    """Measures, and writes the figures and the sheet into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("TETHER_DATA", ".")))
    data = parser.parse_args().data.resolve()
    if not (data.parent / "acceptance" / "figures.py").exists():
        raise SystemExit(f"Retargeting is not measured: there are no acceptance scenes beside {data}.")
    sys.path.append(str(data.parent / "acceptance"))
    tether_ik.register()
    ikcore.wait_for_kernels()
    figures, sheet = import_module("figures"), Sheet(columns=4)
    rows = [row(figures, data, *scene, sheet) for scene in SCENES]
    sheet.save(pages.DOCS / "images" / "retargeting.png")
    header = ["Clip", "Character", "CPU ms a frame", "Corrections off"]
    header += ["Slide, mm", "Under the floor, mm", "Hands inside, mm"]
    conditions = pages.conditions(f"Blender {metadata.version('bpy')}")
    pages.publish("retargeting.md", "benchmarks.retargeting", pages.table(header, rows), conditions)
    os._exit(0)  # the bpy module can hang in interpreter shutdown


if __name__ == "__main__":
    main()
