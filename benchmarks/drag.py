"""Tether's time for one mouse move of a drag, reading and writing the rig included.

Both feet and the right hand are pinned, and a floor, collision, Heel Lift and the natural terms are on.
The left hand is dragged round an ellipse at a brisk two seconds a lap, and then round one that is mostly out of
reach. Blender's own evaluation of the rig, which any change of pose costs, is timed apart.
"""

import argparse
import os
import sys
import time

import bpy
import numpy as np
from mathutils import Vector

import ikcore
import tether_ik

from . import pages

MOVES_A_LAP = 120
HEADER = (
    "Rig",
    "Mouse",
    "Median ms",
    "95% ms",
    "Blender's evaluation, ms",
    "95% / Blender's",
    "Hand's miss, 95% mm",
    "Pins' miss, 95% mm",
)
SWEEPS = {"within reach": 1.0, "out of reach": 6.0}


def character():
    """Rigify's human metarig without the bones of its face and breasts: 66 bones, fingers included."""
    rig = _metarig()
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    for bone in [*bones["face"].children_recursive, bones["breast.L"], bones["breast.R"]]:
        bones.remove(bone)
    bpy.ops.object.mode_set(mode="OBJECT")
    return _pinned(rig, "hand.R"), "hand.L"


def rigify():
    """Rigify's generated human, with its limbs in IK mode."""
    _metarig()
    bpy.ops.pose.rigify_generate()
    return _pinned(bpy.context.active_object, "hand_ik.R"), "hand_ik.L"


def measure(rig, bone, sweep, laps):
    """For each move: Tether's and Blender's milliseconds, and the grip's and the worst pin's miss in millimetres."""
    from tether_ik.jobs.dragging import Drag
    from tether_ik.operators.drag import MOVE_SECONDS
    from tether_ik.scene.viewport.screen import Grip

    drag, rows = Drag(bpy.context, rig, Grip(bone)), []
    held = [leg.toe for leg in rig.tether.character.legs] + [pin.bone for pin in rig.tether.goals if not pin.heel_lift]
    places = {Grip(name): Grip(name).place(rig) for name in held}  # a heel may rise, so a foot is measured at its ball
    for angle in 2 * np.pi * np.arange(1, laps * MOVES_A_LAP) / MOVES_A_LAP + 1e-3:
        away = 1 - np.cos(angle)
        point = drag.origin + sweep * Vector((-0.17 * away, -0.2 * away, 0.2 * np.sin(angle)))
        started = time.process_time()
        drag.move(point, MOVE_SECONDS)
        moved = time.process_time()
        bpy.context.view_layer.update()
        times = moved - started, time.process_time() - moved
        slip = max((grip.place(rig) - place).length for grip, place in places.items())
        rows.append((*times, (drag.grip.place(rig) - point).length, slip))
    drag.cancel()
    return 1000 * np.array(rows).T


def main(arguments=None):
    """Puts the table into docs/performance.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--laps", type=int, default=5)
    laps, rows = parser.parse_args(arguments).laps, []
    tether_ik.register()
    ikcore.wait_for_kernels()
    for build in (character, rigify):
        rig, bone = build()
        for name, sweep in SWEEPS.items():
            tether, blender, *misses = measure(rig, bone, sweep, laps)
            (median, slow), usual = np.percentile(tether, (50, 95)), np.median(blender)
            figures = (median, slow, usual, slow / usual, *np.percentile(misses, 95, 1))
            rows.append(
                [f"{build.__name__.title()}, {len(rig.pose.bones)} bones", name, *map("{:.2f}".format, figures)]
            )
    tether_ik.unregister()
    conditions = pages.conditions(f"Blender {bpy.app.version_string}")
    pages.publish("performance.md", "benchmarks.drag", pages.table(HEADER, rows), conditions)


def _metarig():
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.preferences.addon_enable(module="rigify")
    bpy.ops.object.armature_human_metarig_add()
    return bpy.context.active_object


def _pinned(rig, hand):
    bpy.ops.tether.set_up_character(heel_lift=True)
    rig.tether.ground.floor = bpy.data.objects.new("Floor", None)
    bpy.context.scene.collection.objects.link(rig.tether.ground.floor)
    bpy.ops.tether.pin_feet()
    bpy.ops.tether.add_goal(bone=hand, pin=True)
    return rig


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang in the interpreter's shutdown
