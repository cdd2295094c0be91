"""Runs the benchmarks one after the other, each in a process of its own, and rewrites their figures in the docs."""

import argparse
import os
import subprocess
import sys

TAKE_CAPTURES = ("speed", "growth", "solvers", "cleaning", "walking", "physical_captures")
BENCHMARKS = (
    *TAKE_CAPTURES,
    "cold",
    "start",
    "baking",
    "batch",
    "drag",
    "physics",
    "physics_convergence",
    "retargeting",
    "retargeting_sweep",
)


def main() -> None:
    """Exits with status 1 if any benchmark could not run."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("captures", nargs="?", help="a folder of BVH files; by default mocap and hard in TETHER_DATA")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    arguments, failed = parser.parse_args(), []
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name in arguments.only:
        print(f"== {name} ==", flush=True)
        folder = [arguments.captures] if arguments.captures and name in TAKE_CAPTURES else []
        if subprocess.run(
            [sys.executable, "-m", f"benchmarks.{name}", *folder], env=one_thread, timeout=7200, check=False
        ).returncode:
            failed.append(name)
    if failed:
        raise SystemExit(f"These did not run to the end: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
