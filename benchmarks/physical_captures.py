"""Measures how far Make Physical moves real captures, on Blender's evaluated pose.

python -m benchmarks.physical_captures [FOLDER]
"""

import argparse
import os
import sys
from pathlib import Path

import bpy
import numpy as np

import ikcore
import tether_ik
from ikcore.arrays import norm
from tether_ik.jobs.make_physical import make_physical
from tether_ik.progress import run

from . import captures, pages

MOST_FRAMES = 1000


def measure(path: Path) -> float:
    """The furthest that a joint moves, in metres."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_anim.bvh(filepath=str(path), update_scene_fps=True)
    rig = bpy.context.object
    frames = range(1, min(round(rig.animation_data.action.frame_range[1]), MOST_FRAMES) + 1)
    before = _joints(rig, frames)
    run(make_physical(bpy.context, rig, frames[0], frames[-1]))
    return float(norm(_joints(rig, frames) - before).max() * rig.tether.character.metres_per_unit())


def _joints(rig: bpy.types.Object, frames: range) -> np.ndarray:
    rows = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        rows.append([(rig.matrix_world @ bone.head)[:] for bone in rig.pose.bones])
    return np.array(rows)


def main() -> None:
    """Measures, and writes the figures into the docs."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="of BVH files; by default mocap and hard in TETHER_DATA")
    files = captures.capture_files(parser.parse_args().folder)
    ikcore.wait_for_kernels()
    tether_ik.register()
    moves = {path.stem: 100 * measure(path) for path in files}
    worst = max(moves, key=lambda name: moves[name])
    pages.publish(
        "make-physical.md",
        "benchmarks.physical_captures",
        f"Over {len(moves)} captures, the joint that moves most goes {np.median(list(moves.values())):.1f} cm at the "
        f"median, and {moves[worst]:.1f} cm at worst, in `{worst}`.",
    )


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # the bpy module can hang in the interpreter's shutdown
