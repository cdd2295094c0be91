"""How much quicker two jobs bake a folder of files than one."""

import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import bpy

import tether_ik
from tools import mannequin

from . import pages

FILES = 120


def tether(*arguments: object) -> float:
    """The wall time of one run of the command, in seconds."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "tether_ik.cli", *map(str, arguments)], capture_output=True, timeout=3600, check=True
    )
    return time.perf_counter() - start


def main() -> None:
    """Measures on copies of one scene, and writes the figures into the docs."""
    tether_ik.register()
    bpy.ops.wm.read_homefile(use_empty=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mannequin.on_curve(bpy.context)
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
        halves = [folder / "shots" / half for half in "ab"]
        for half in halves:
            half.mkdir(parents=True)
            for number in range(FILES // 2):
                shutil.copy(folder / "shot.blend", half / f"{number}.blend")
        one, two = (tether("bake", folder / "shots", "-o", folder / f"baked{jobs}", "--jobs", jobs) for jobs in (1, 2))
        with ThreadPoolExecutor() as pool:  # two cores are seldom worth twice one
            apart = max(pool.map(lambda half: tether("bake", half, "-o", folder / half.name), halves))
    text = (
        f"{FILES} copies of a 96-frame scene take {one:.1f} s with one job and {two:.1f} s with two: "
        f"{one / two:.2f} times the rate. Two separate commands on half the files each, which is the most that this "
        f"machine gives, reach {one / apart:.2f} times."
    )
    pages.publish("performance.md", "benchmarks.batch", text, pages.conditions(f"Blender {metadata.version('bpy')}"))


if __name__ == "__main__":
    main()
