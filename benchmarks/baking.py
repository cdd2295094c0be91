"""Bake beside Blender's own IK with Bake Action, on the acceptance scenes; and what enabling the add-on costs."""

import argparse
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np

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
    """The table. The ratio is to Blender's standard solver, since iTaSC loses a figure that travels."""
    rows = []
    for name, rounds in (("capture", 1), ("edit_over_walk", 7)):
        found = [scenes(runner, solver, name, rounds) for solver in SOLVERS]
        for scene in found[0]:
            paces, misses = ([each[scene][figure] for each in found] for figure in ("bake ms/frame", "worst miss mm"))
            cells = (
                " / ".join(np.format_float_positional(n, 3, fractional=False, trim="-") for n in part)
                for part in (paces, misses)
            )
            rows.append([f"`{scene}`", f"{100 * paces[0] / paces[1]:.3g}", *cells])
    each = "<br>Tether / standard / iTaSC"
    return pages.table(
        ["Scene", "Time, % of the standard solver's", f"ms a frame{each}", f"Worst miss, mm{each}"], rows
    )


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
