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

SOLVERS = ("tether", "standard")
_ENABLE = """
import os, time
import bpy, numpy
start = time.process_time()
import tether_ik
tether_ik.register()
print(time.process_time() - start, flush=True)
os._exit(0)
"""
_IN_PROCESSOR_TIME = """
import pathlib, runpy, sys, time
time.perf_counter = time.process_time
del sys.argv[0]
sys.path.insert(0, str(pathlib.Path(sys.argv[0]).parent))
runpy.run_path(sys.argv[0], run_name="__main__")
"""
_WARM_UP = "straight_leg"  # a small bake, which the runner puts first


def _printed(*arguments: object, kernels: str = "") -> str:
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"TETHER_KERNELS": kernels}
    return subprocess.run(command, capture_output=True, text=True, timeout=3600, check=False, env=environment).stdout


def scenes(runner: Path, solver: str, name: str, rounds: int, first: bool) -> dict[str, dict[str, float]]:
    """The figures of each scene whose name starts so, from the quickest of some runs, each in a new Blender.

    Unless it is to be the `first`, another bake has loaded the code and the kernels before.
    """
    found: dict[str, dict[str, float]] = {}
    names, kernels = ([name], "") if first else ([_WARM_UP, name], "wait")
    for _ in range(rounds):
        printed = _printed("-c", _IN_PROCESSOR_TIME, runner, *names, "--solver", solver, kernels=kernels)
        for scene, text in re.findall(rf"^(?:ok  |FAIL) ({name}.*?): (.*)$", printed, re.MULTILINE):
            figures = {label: float(value) for label, value in re.findall(r"(?:^|; )(.+?) ([-+.\de]+)(?= >|;|$)", text)}
            found[scene] = min(found.get(scene, figures), figures, key=lambda each: each["bake ms/frame"])
    return found


def compared(runner: Path, solvers: tuple[str, ...]) -> str:
    """The table. The ratio is to Blender's standard solver, since iTaSC loses a figure that travels."""
    rows = []
    for name, rounds, first in (("capture", 1, False), ("edit_over_walk", 3, False), ("edit_over_walk", 3, True)):
        found = [scenes(runner, solver, name, rounds, first) for solver in solvers]
        for scene in found[0]:
            paces, misses = ([each[scene][figure] for each in found] for figure in ("bake ms/frame", "worst miss mm"))
            cells = (
                " / ".join(np.format_float_positional(n, 3, fractional=False, trim="-") for n in part)
                for part in (paces, misses)
            )
            label = f"`{scene}`" + ", as Blender's first bake" * first
            rows.append([label, f"{100 * paces[0] / paces[1]:.1f}", *cells])
    each = "<br>" + " / ".join(("Tether", "standard", "iTaSC")[: len(solvers)])
    return pages.table(
        ["Scene", "Time, % of the standard solver's", f"ms a frame{each}", f"Worst miss, mm{each}"], rows
    )


def main() -> None:
    """Measures, and writes the figures into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    beside_data = Path(os.environ.get("TETHER_DATA", ".")).resolve().parent / "acceptance" / "run.py"
    parser.add_argument("--runner", type=Path, default=beside_data, help="the script that runs the acceptance scenes")
    parser.add_argument("--itasc", action="store_true", help="measure Blender's other solver too")
    arguments = parser.parse_args()
    solvers = (*SOLVERS, "itasc") if arguments.itasc else SOLVERS
    runner, conditions = arguments.runner, pages.conditions(f"Blender {metadata.version('bpy')}")
    seconds = min(float(_printed("-c", _ENABLE).split()[-1]) for _ in range(7))
    pages.publish(
        "performance.md", "benchmarks.baking start", f"Enabling the add-on takes {seconds:.3f} s. {conditions}"
    )
    if not runner.exists():
        raise SystemExit(f"Baking is not measured: there is no {runner}. Name the scenes' script with --runner.")
    pages.publish("performance.md", "benchmarks.baking", compared(runner, solvers), conditions)


if __name__ == "__main__":
    main()
