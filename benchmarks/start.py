"""The processor time of a new process up to its first result: without the kernels, and with a cold and a warm cache."""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from . import pages

_ARM = """
import numpy as np, ikcore as ik
bones = [ik.Bone(f"b{{n}}", f"b{{n - 1}}" if n else None, (0, 0.2, 0), joint=ik.Joint.hinge("XZ"[n % 2], -2, 2))
         for n in range(8)]
turn = np.arange({frames}) / 20
path = np.column_stack([0.4 * np.cos(turn), 1 + 0.2 * np.sin(turn / 3), 0.4 * np.sin(turn)])
assert ik.{solver}(ik.Problem(ik.Skeleton(bones), [ik.PositionGoal("b7", path)])).met
"""
_WAIT = "import ikcore; assert ikcore.wait_for_kernels()"


def seconds(arguments: list[object], cache: Path, kernels: str = "") -> float:
    """The processor time of one run of Python, with the processes that it waits for."""
    environment, before = os.environ | {"TETHER_CACHE": str(cache), "TETHER_KERNELS": kernels}, os.times()
    subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True, env=environment)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    """Measures, and writes the table into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="?", type=Path, default=Path(os.environ.get("TETHER_DATA", "."), "mocap"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    capture = min(arguments.captures.glob("*.bvh"))
    with tempfile.TemporaryDirectory() as name:
        cache, out = Path(name, "cache"), Path(name, "out")
        clean = ["-m", "tether_ik.cli", "clean", capture, "-o", out]
        work: dict[str, list[object]] = {
            "One pose of an arm": ["-c", _ARM.format(solver="solve", frames=1)],
            f"`tether clean {capture.name}`": clean,
            "10,000 frames of an arm": ["-c", _ARM.format(solver="solve_clip", frames=10_000)],
        }

        def column(folder: Path, kernels: str = "") -> list[float]:
            return [min(seconds(each, folder, kernels) for _ in range(arguments.rounds)) for each in work.values()]

        without = column(cache, "off")
        cold = [seconds(each, cache) for each in work.values()]  # the long clip, which is last, starts the compilation
        seconds(["-c", _WAIT], cache)
        columns = without, cold, column(cache), column(cache, "wait")
        compiled = next(cache.glob("*/attempt-1.log")).read_text().split()[-2]
    header = ["Seconds to the first result", "Kernels off", "Cold cache", "Warm cache", "Warm, and told to wait"]
    rows = [[label, *map("{:.2f}".format, times)] for label, *times in zip(work, *columns, strict=True)]
    conditions = pages.conditions(f"numba {metadata.version('numba')}", f"Blender {metadata.version('bpy')}")
    text = f"Compiling takes {compiled} s, in a process of its own. {conditions}"
    pages.publish("performance.md", "benchmarks.start", pages.table(header, rows), text)


if __name__ == "__main__":
    main()
