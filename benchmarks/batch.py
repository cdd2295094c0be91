"""How much quicker two jobs bake a folder of files than one."""

import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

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
    """Measures on copies of the demo, and writes the figures into the docs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tether("demo", "-o", folder)
        halves = [folder / "shots" / half for half in "ab"]
        for half in halves:
            half.mkdir(parents=True)
            for number in range(FILES // 2):
                shutil.copy(folder / "demo.blend", half / f"{number}.blend")
        one, two = (tether("bake", folder / "shots", "-o", folder / f"baked{jobs}", "--jobs", jobs) for jobs in (1, 2))
        with ThreadPoolExecutor() as pool:  # two cores are seldom worth twice one
            apart = max(pool.map(lambda half: tether("bake", half, "-o", folder / half.name), halves))
    text = (
        f"{FILES} copies of the demo take {one:.1f} s with one job and {two:.1f} s with two: {one / two:.2f} times the "
        f"rate. Two separate commands on half the files each, which is the most that this machine gives, reach "
        f"{one / apart:.2f} times."
    )
    pages.publish("performance.md", "benchmarks.batch", text, pages.conditions(f"Blender {metadata.version('bpy')}"))


if __name__ == "__main__":
    main()
