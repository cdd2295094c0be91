"""Six goals through each capture: Tether beside mink and Momentum."""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import ikcore
from ikcore.arrays import norm
from ikcore.figure.joints import ranges

from . import pages, peers
from .captures import Capture, capture_files, load

POSES, CLIP, SMOOTH = "Tether, one pose at a time", "Tether, whole clip, smoothing off", "Tether, whole clip, default"
PEERS = {
    "mink": ("mink", peers.with_mink),
    "Momentum": ("pymomentum-core", peers.with_momentum),
    "Momentum, sequence solver": ("pymomentum-core", partial(peers.with_momentum, sequence=True)),
}
RIVAL = {POSES: "mink", CLIP: "Momentum", SMOOTH: "Momentum"}


def pose_by_pose(capture: Capture) -> peers.Solve:
    """A `Follower`, which like the peers is set up once and sees one frame at a time."""
    problem, targets = capture.problem(slice(1)), capture.points(capture.truth)

    def solve():
        follower = ikcore.Follower(problem, relax=0, tolerance=peers.TOLERANCE / capture.skeleton.size)
        poses = [follower.follow(points).pose for points in targets]
        parts = {part: partial(np.concatenate, [getattr(p, part) for p in poses]) for part in ("location", "rotation")}
        return lambda: replace(capture.truth, **{part: joined() for part, joined in parts.items()})

    return solve


def whole_clip(capture: Capture, **options) -> peers.Solve:
    """`solve_clip`, with all of its set-up in the timed part."""
    problem = capture.problem()

    def solve():
        pose = ikcore.solve_clip(problem, **options).pose
        return lambda: pose

    return solve


def quality(capture: Capture, pose: ikcore.Pose) -> tuple[float, ...]:
    """The share of frames within 1 mm, the worst miss, how far past a limit, and the peak acceleration's ratio."""
    misses = norm(capture.points(pose) - capture.points(capture.truth)).max(1)
    past = 0.0
    for number, bone in enumerate(capture.skeleton.bones):
        angles = bone.joint.angles(pose.rotation[:, number])
        past = max(past, np.abs(angles - angles.clip(*ranges(bone.joint.turn))).max())
    ours, captured = (norm(np.diff(capture.heads(motion), 2, axis=0)).max() for motion in (pose, capture.truth))
    return (misses < 1e-3).mean(), misses.max(), np.degrees(past), ours / captured


def measure(capture: Capture, rivals: list[str], rounds: int) -> dict[str, tuple[float, ...]]:
    """Each solver's best processor time a frame, and its `quality`. They take turns, so they share any disturbance."""
    solves = {
        POSES: pose_by_pose(capture),
        CLIP: whole_clip(capture, smoothness=0, tolerance=peers.TOLERANCE / capture.skeleton.size),
        SMOOTH: whole_clip(capture),
        **{name: PEERS[name][1](capture) for name in rivals},
    }
    times, answers = defaultdict(list), {}
    for name, solve in list(solves.items()) * rounds:
        start = time.process_time()
        answers[name] = solve()
        times[name].append(time.process_time() - start)
    return {name: (min(times[name]) / len(capture.truth), *quality(capture, answers[name]())) for name in solves}


def summary(figures: dict[str, np.ndarray], frames: np.ndarray) -> str:
    """The table, from each solver's figures (captures, 5)."""
    rows = []
    for name, found in figures.items():
        seconds, within, miss, past, acceleration = found.T
        against = ""
        if RIVAL.get(name) in figures:
            theirs = figures[RIVAL[name]][:, 0]
            each = seconds / theirs
            against = (
                f"{seconds @ frames / (theirs @ frames):.2f} of {RIVAL[name]} ({each.min():.2f} to {each.max():.2f})"
            )
        rows.append(
            [
                name,
                f"{1e3 * np.average(seconds, weights=frames):.2f}",
                against,
                f"{100 * within.min():.1f}",
                f"{1e3 * miss.max():.2f}",
                f"{past.max():.2f}",
                f"{acceleration.max():.2f}",
            ]
        )
    header = [
        "Solver",
        "ms a frame",
        "Time (range over the clips)",
        "Frames within 1 mm, worst clip, %",
        "Worst miss, mm",
    ]
    return pages.table([*header, "Past limits, degrees", "Peak acceleration / capture's, worst clip"], rows)


def plot(figures: dict[str, np.ndarray], names: list[str]) -> Figure:
    """Time and accuracy, clip by clip."""
    figure = Figure((10, 4.2), layout="constrained")
    times, accuracy = figure.subplots(1, 2, sharey=True)
    for number, (name, found) in enumerate(figures.items()):
        places = np.arange(len(names)) + 0.8 * (number + 0.5) / len(figures) - 0.4
        times.barh(places, 1e3 * found[:, 0], 0.8 / len(figures), label=name)
        accuracy.barh(places, 100 * (1 - found[:, 1]), 0.8 / len(figures))
    times.set(xlabel="Processor time, ms a frame", yticks=range(len(names)), yticklabels=names)
    accuracy.set(xlabel="Frames that miss by over 1 mm, %")
    times.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def main() -> None:
    """Measures, and writes the table and the plot into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "captures", nargs="?", type=Path, help="a folder of BVH files; by default mocap and hard in TETHER_DATA"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments, versions = parser.parse_args(), {}
    for name, (package, _) in PEERS.items():
        try:
            versions[name] = metadata.version(package)
        except metadata.PackageNotFoundError:
            print(f"{name} is left out: {package} is not installed. `make bench BLENDER=5.2` has both peers.")
    ikcore.wait_for_kernels()
    captures = [load(path) for path in capture_files(arguments.captures)]
    found = [measure(capture, list(versions), arguments.rounds) for capture in captures]
    figures = {name: np.array([each[name] for each in found]) for name in found[0]}
    frames = np.array([len(capture.truth) for capture in captures])
    plot(figures, [capture.name for capture in captures]).savefig(pages.DOCS / "images" / "speed.png", dpi=90)
    setting = f"{len(captures)} captures, {frames.sum()} frames, best of {arguments.rounds} rounds. "
    setting += pages.conditions(*(f"{name} {version}" for name, version in versions.items() if "," not in name))
    pages.publish("performance.md", "benchmarks.speed", summary(figures, frames), setting)


if __name__ == "__main__":
    main()
