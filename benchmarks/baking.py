"""Bake beside Blender's own IK with Bake Action, on the acceptance scenes; and what enabling the add-on costs."""

import argparse
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from . import pages

SOLVERS = ("tether", "standard", "itasc")
_ENABLE = """
import os, time
import bpy, numpy
start = time.perf_counter()
import tether_ik
tether_ik.register()
print(time.perf_counter() - start, flush=True)
os._exit(0)
"""


def _printed(*arguments: object) -> str:
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=3600, check=False
    ).stdout


def scenes(runner: Path, solver: str, name: str, rounds: int) -> dict[str, dict[str, float]]:
    """The figures of each scene whose name starts so, from the quickest of some runs, each in a new Blender."""
    found: dict[str, dict[str, float]] = {}
    for _ in range(rounds):
        for scene, text in re.findall(
            r"^(?:ok  |FAIL) (.*?): (.*)$", _printed(runner, name, "--solver", solver), re.MULTILINE
        ):
            figures = {label: float(value) for label, value in re.findall(r"(?:^|; )(.+?) ([-+.\de]+)(?= >|;|$)", text)}
            found[scene] = min(found.get(scene, figures), figures, key=lambda each: each["bake ms/frame"])
    return found


def compared(runner: Path) -> str:
    """The table. Blender is represented by whichever of its two solvers is quicker in each scene."""
    rows = []
    for name, rounds in (("capture", 1), ("edit_over_walk", 7)):
        ours, *theirs = (scenes(runner, solver, name, rounds) for solver in SOLVERS)
        for scene, tether in ours.items():
            solver, blender = min(
                zip(SOLVERS[1:], (each[scene] for each in theirs), strict=True),
                key=lambda pair: pair[1]["bake ms/frame"],
            )
            pace, their_pace = tether["bake ms/frame"], blender["bake ms/frame"]
            misses = f"{tether['worst miss mm']:.2g} / {blender['worst miss mm']:.3g}"
            rows.append(
                [f"`{scene}`", f"{pace:.3g}", f"{their_pace:.3g} ({solver})", f"{100 * pace / their_pace:.3g}", misses]
            )
    header = [
        "Scene",
        "Tether, ms a frame",
        "Blender, ms a frame",
        "Tether / Blender, %",
        "Worst miss, Tether / Blender, mm",
    ]
    return pages.table(header, rows)


def main() -> None:
    """Measures, and writes the figures into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    beside_data = Path(os.environ.get("TETHER_DATA", ".")).resolve().parent / "acceptance" / "run.py"
    parser.add_argument("--runner", type=Path, default=beside_data, help="the script that runs the acceptance scenes")
    runner, conditions = parser.parse_args().runner, pages.conditions(f"Blender {metadata.version('bpy')}")
    seconds = min(float(_printed("-c", _ENABLE).split()[-1]) for _ in range(7))
    pages.publish(
        "performance.md", "benchmarks.baking start", f"Enabling the add-on takes {seconds:.3f} s. {conditions}"
    )
    if not runner.exists():
        raise SystemExit(f"Baking is not measured: there is no {runner}. Name the scenes' script with --runner.")
    pages.publish("performance.md", "benchmarks.baking", compared(runner), conditions)


if __name__ == "__main__":
    main()
