"""Engell-Nørregård and Erleben's experiment, for every solver and for Blender's own.

Six points of a capture are the goals. They jump ahead by 0.05, 0.7 or 1 s, and each solver has the same time to follow
from its last answer.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import ikcore
from ikcore.arrays import norm
from ikcore.solver.batch import FrameBatch
from ikcore.solver.classic import SOLVERS
from ikcore.solver.model import Model

from . import solvers_report
from .captures import Capture, capture_files, load
from .solvers_blender import BlenderRig

INTERVALS = (0.05, 0.7, 1.0)
_LONGEST_RUN = 10  # solves in a row, before a run starts again from the captured pose


def runs(capture: Capture, interval: float, solves: int) -> Iterator[np.ndarray]:
    """Frames an interval apart, in runs that are spread evenly over the clip and hold about `solves` jumps in all."""
    stride, last = interval / capture.frame_time, len(capture.truth) - 1
    jumps = min(int(last / stride), _LONGEST_RUN, solves)
    if jumps:
        offsets = np.round(stride * np.arange(jumps + 1)).astype(int)
        for first in np.unique(np.linspace(0, last - offsets[-1], round(solves / jumps)).astype(int)):
            yield first + offsets


def follow(method: str, capture: Capture, bones: list[int], frames: np.ndarray, seconds: float):
    """Like `BlenderRig.follow`, for one of Tether's solvers."""
    batch = FrameBatch.of(Model(capture.problem(frames)))
    answers, times = [batch[:1].legal(batch.model.coordinates.of_pose(capture.truth[frames])[:1])], []
    # Deadlines run on processor time here, so that other programs take nothing from a solver's share.
    with mock.patch("time.perf_counter", time.process_time):
        for row in range(1, len(frames)):
            frame, start = batch[row : row + 1], time.process_time()
            answers.append(SOLVERS[method](replace(frame, deadline=start + seconds), answers[-1], False))
            times.append(time.process_time() - start)
    pose = capture.truth[0].spread(len(frames))
    batch.model.write(pose, np.concatenate(answers), batch.frames)
    return capture.heads(pose)[1:, bones], np.array(times)


def measure(capture: Capture, seconds: float, solves: int) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each solver's name, an interval, and a row for each solve: see `solvers_report.Samples`."""
    effectors = [capture.skeleton.index(bone) for bone in capture.effectors]
    bones = sorted(capture.skeleton.needed_for(effectors))
    followers = {method: partial(follow, method, capture, bones) for method in SOLVERS}
    followers[solvers_report.BLENDER] = BlenderRig(capture, bones).follow
    is_goal, captured = np.isin(bones, effectors), capture.heads(capture.truth)[:, bones]
    for interval in INTERVALS:
        for frames in runs(capture, interval, solves):
            for name, follower in followers.items():
                heads, times = follower(frames, seconds)
                gaps = norm(heads - captured[frames[1:]])
                misses = np.sqrt((gaps[:, is_goal] ** 2).sum(1))
                yield name, interval, np.column_stack([misses, gaps[:, ~is_goal].mean(1), times])


def main() -> None:
    """Runs the experiment, prints its table, and puts the table and the plot into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "captures", nargs="?", type=Path, help="a folder of BVH files; by default mocap and hard in TETHER_DATA"
    )
    parser.add_argument("--seconds", type=float, default=0.015, help="processor time for each solve")
    parser.add_argument("--solves", type=int, default=30, help="for each capture and interval")
    arguments = parser.parse_args()
    files, rows, shares = capture_files(arguments.captures), defaultdict(list), []
    ikcore.wait_for_kernels()
    for path in files:
        print(path.name, flush=True)
        jumps = defaultdict(list)
        for name, interval, found in measure(load(path, None), arguments.seconds, arguments.solves):
            rows[name, interval].append(found)
            jumps[name].extend(found[:, 0] if interval > INTERVALS[0] else ())
        shares += [np.median(jumps["gradient"]) / np.median(jumps["transpose"])] if jumps["gradient"] else []
    samples = {key: np.concatenate(parts) for key, parts in rows.items()}
    solvers_report.publish(samples, len(files), arguments.seconds, np.array(shares))


if __name__ == "__main__":
    main()
