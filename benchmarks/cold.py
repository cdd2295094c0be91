"""Cold solves: a seven-hinge arm starts upright and must find the place and turn of its tip in a random legal pose."""

import argparse
import time

import numpy as np

import ikcore

from . import pages

ACCURACY = 1e-5
"""In metres and in radians."""

_LINKS = (0.31, 0.2, 0.2, 0.2, 0.19, 0.078)  # the proportions and ranges of a KUKA LWR
_RANGES = np.radians([170, 120, 170, 120, 170, 120, 170])


def arm() -> ikcore.Skeleton:
    """Hinges that alternately twist and bend."""
    return ikcore.Skeleton(
        ikcore.Bone(
            f"link{n}", f"link{n - 1}" if n else None, (0, link, 0), joint=ikcore.Joint.hinge("YZ"[n % 2], -end, end)
        )
        for n, (link, end) in enumerate(zip((0, *_LINKS), _RANGES, strict=True))
    )


def solved(skeleton: ikcore.Skeleton, targets: np.ndarray) -> np.ndarray:
    """Which targets (n, 4, 4) one call meets."""
    problem = ikcore.Problem(skeleton, [ikcore.PoseGoal(skeleton.names[-1], targets)])
    miss = ikcore.solve(problem, tolerance=ACCURACY / 8).misses[0]  # a row's share of a length or an angle
    return (miss.distance <= ACCURACY) & (miss.angle <= ACCURACY)


def main() -> None:
    """Measures, and writes the table into the docs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--poses", type=int, default=10_000)
    count, skeleton, random = parser.parse_args().poses, arm(), np.random.default_rng(0)
    ikcore.wait_for_kernels()
    poses = skeleton.rest_pose(count)
    for number, (bone, end) in enumerate(zip(skeleton.bones, _RANGES, strict=True)):
        poses.rotation[:, number] = bone.joint.rotation(
            random.uniform(-end, end, (count, 1)) * np.eye(3)[1 + number % 2]
        )
    targets, rows = skeleton.world(poses)[:, -1], []
    for name, calls in (("As one batch", 1), ("One call for each", count)):
        start = time.process_time()
        met = np.concatenate([solved(skeleton, part) for part in np.split(targets, calls)])
        rows.append(
            [
                name,
                f"{met.sum()} of {count}",
                f"{100 * met.mean():.2f}",
                f"{1e3 * (time.process_time() - start) / count:.2f}",
            ]
        )
    pages.publish(
        "performance.md", "benchmarks.cold", pages.table(["", "Solved", "%", "ms a pose"], rows), pages.conditions()
    )


if __name__ == "__main__":
    main()
