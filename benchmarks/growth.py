"""How time and memory grow with the frames, with the bones of a chain, and with bones that no goal needs."""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ikcore

from . import pages
from .captures import capture_files, load

FRAMES = (1_000, 10_000, 100_000)
BONES = (10, 30, 100, 300)
IDLE_BONES = (0, 700)
JOINTS = {
    "free": lambda _bones: ikcore.Joint(),
    "swing limits far off": lambda _bones: ikcore.Joint.ball(*[(-0.5, 0.5)] * 3),
    "swing limits binding": lambda bones: ikcore.Joint.ball(*[(-3.5 / bones, 3.5 / bones)] * 3),
}
"""From a chain's length to its joint. With the last, the chain can bend by 3.5 radians in all: just enough."""


def long_clip(path: Path, frames: int) -> tuple[float, float, float]:
    """The seconds, the growth of peak memory in MB and the worst miss of a capture played to and fro."""
    ikcore.wait_for_kernels()
    problem = load(path).problem()
    order = np.resize(np.r_[: problem.frames - 1, problem.frames - 1 : 0 : -1], frames)
    problem = replace(problem, goals=[replace(goal, target=goal.target[order]) for goal in problem.goals])
    before, start = _peak_megabytes(), time.process_time()
    result = ikcore.solve_clip(problem)
    return time.process_time() - start, _peak_megabytes() - before, _worst_miss(result)


def long_chain(bones: int, joint: ikcore.Joint, idle: int = 0) -> tuple[float, float]:
    """The seconds and the worst miss of 100 frames in which the tip of a chain, 1 m long, goes round."""
    chain = [
        ikcore.Bone(f"b{n}", f"b{n - 1}" if n else None, (0, bool(n) / bones, 0), 1 / bones, joint)
        for n in range(bones)
    ]
    others = [ikcore.Bone(f"idle{n}", f"b{n % bones}", (0.01, 0, 0), joint=joint) for n in range(idle)]
    phase = np.linspace(0, 2 * np.pi, 100)
    path = np.stack([0.3 * np.cos(phase), 0.8 + 0 * phase, 0.3 * np.sin(phase)], 1)
    problem = ikcore.Problem(
        ikcore.Skeleton(chain + others), [ikcore.PositionGoal(chain[-1].name, path, offset=(0, 1 / bones, 0))]
    )
    times = []
    for _ in range(3):
        start = time.process_time()
        result = ikcore.solve_clip(problem)
        times.append(time.process_time() - start)
    return min(times), _worst_miss(result)


def _worst_miss(result: ikcore.Result) -> float:
    return max(miss.distance.max() for miss in result.misses)


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def plot(clips: np.ndarray, chains: dict[str, np.ndarray]) -> Figure:
    """The times, beside straight proportion."""
    figure = Figure((9, 3.2), layout="constrained")
    panels = ("Frames", FRAMES, {"six goals on a capture": clips}), ("Bones in the chain", BONES, chains)
    for panel, (label, sizes, curves) in zip(figure.subplots(1, 2), panels, strict=True):
        for name, figures in curves.items():
            panel.loglog(sizes, figures[:, 0], "o-", label=name)
        panel.loglog(sizes, figures[1, 0] * np.divide(sizes, sizes[1]), "--", color="grey", label="in proportion")
        panel.set(xlabel=label, ylabel="Seconds")
        panel.legend()
    return figure


def main() -> None:
    """Measures, and writes the table and the plot into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="?", type=Path, help="a folder of BVH files, of which the first is used")
    path = capture_files(parser.parse_args().captures)[0]
    ikcore.wait_for_kernels()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:  # each has its own peak
        clips = np.array(list(pool.map(long_clip, [path] * len(FRAMES), FRAMES)))
    chains = {kind: np.array([long_chain(bones, joint(bones)) for bones in BONES]) for kind, joint in JOINTS.items()}
    idle = np.array([long_chain(BONES[1], JOINTS["swing limits far off"](BONES[1]), count) for count in IDLE_BONES])
    changes = {
        f"{FRAMES[1]:,} to {FRAMES[2]:,} frames": clips[1:, ::2],
        **{f"{BONES[1]} to {BONES[3]} bones in a chain, {kind}": found[1::2] for kind, found in chains.items()},
        f"{IDLE_BONES[0]} to {IDLE_BONES[1]} bones that no goal needs": idle,
    }
    rows = [
        [
            name,
            f"{small[0]:.3g} to {large[0]:.3g}",
            f"{large[0] / small[0]:.1f}",
            f"{1e3 * max(small[1], large[1]):.2f}",
        ]
        for name, (small, large) in changes.items()
    ]
    plot(clips, chains).savefig(pages.DOCS / "images" / "growth.png", dpi=90)
    memory = f"At {FRAMES[-1]:,} frames of `{path.stem}` peak memory grows by {clips[-1, 1]:.0f} MB with the answer."
    table = pages.table(["Change", "Seconds", "Times as long", "Worst miss, mm"], rows)
    pages.publish("performance.md", "benchmarks.growth", table, f"{memory} {pages.conditions()}")


if __name__ == "__main__":
    main()
