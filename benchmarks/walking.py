"""The processor time of a capture's bake: with contacts alone, and along a path over a small mesh and a large one."""

import argparse
import os
import sys
import time
from importlib import metadata
from pathlib import Path

import bpy
import numpy as np

import ikcore
import tether_ik

from . import captures, pages

REPEATS = 3
SIDES = 30, 1000  # faces along each edge of the ground


def bake_seconds(frames: dict[str, int]) -> float:
    """The least time of some bakes."""
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        bpy.ops.tether.bake(**frames)
        times.append(time.process_time() - started)
    return min(times)


def hills(size: float, side: int) -> bpy.types.Object:
    """Rolling ground `size` wide, with `side` faces along each edge."""
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=side, y_subdivisions=side, size=size)
    ground = bpy.context.object
    points = np.empty((len(ground.data.vertices), 3), np.float32)
    ground.data.vertices.foreach_get("co", points.ravel())
    points[:, 2] = size / 100 * np.sin(20 * points[:, :2] / size).sum(1)
    ground.data.vertices.foreach_set("co", points.ravel())
    return ground


def measure(path: Path) -> list[str]:
    """One capture's row of the table."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    rig = bpy.context.object
    frames = {"frame_start": 2, "frame_end": int(rig.animation_data.action.frame_range[1])}
    bpy.ops.tether.find_contacts(**frames)
    alone, height = bake_seconds(frames), rig.tether.character.scene_height()
    bpy.ops.curve.primitive_bezier_circle_add(radius=1.5 * height)
    rig.tether.travel.path = bpy.context.object
    row = [f"`{path.stem}`", str(frames["frame_end"] - 1), f"{alone:.2f} s"]
    for side in SIDES:
        rig.tether.ground.floor = hills(6 * height, side)
        bpy.context.view_layer.objects.active = rig
        seconds = bake_seconds(frames)
        row.append(f"{seconds:.2f} s, {seconds / alone:.1f} times")
    return row


def main() -> None:
    """Measures the captures that have "walk" or "run" in their names, and writes the table into the docs."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.walking", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of BVH files; by default mocap in TETHER_DATA")
    tether_ik.register()
    ikcore.wait_for_kernels()
    rows = [
        measure(path)
        for path in captures.capture_files(parser.parse_args().folder)
        if "walk" in path.stem or "run" in path.stem
    ]
    header = ["Capture", "Frames", "Contacts alone", *(f"Path over {side**2:,} faces" for side in SIDES)]
    conditions = pages.conditions(f"Blender {metadata.version('bpy')}")
    pages.publish("walking.md", "benchmarks.walking", pages.table(header, rows), conditions)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang in the interpreter's shutdown
