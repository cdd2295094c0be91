"""The stated limits: what lies beyond one is refused at once, and what lies just inside fits into memory."""

import os
import subprocess
import sys

import pytest

from ikcore import capacity

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
import numpy as np
import ikcore as ik

def chain(bones):
    return ik.Skeleton(ik.Bone(f"b{i}", f"b{i - 1}" if i else None, (0, 1 / bones, 0)) for i in range(bones))

def reach(bones, frames=1, goals=1, point=(0, 1, 1e-3), **options):
    target = np.broadcast_to(point, (frames, 3))
    return ik.Problem(chain(bones), [ik.PositionGoal(f"b{bones - 1}", target, **options)] * goals)

for case in CASES:
    try:
        print(eval(case).met, flush=True)
    except ik.TetherError as error:
        print(error, flush=True)
"""
BEYOND = {
    "chain(20_001)": "from 1 to 20000",
    "reach(3, goals=1001)": "at most 1000",
    "reach(99, frames=100_001)": "at most 100,000 frames",
    "ik.solve(reach(20_000))": "limit is 2,000",
    "ik.solve(reach(667))": "limit is 2,000",
    "ik.solve(reach(3, goals=1000))": "limit is 2,000",
    "ik.solve_clip(reach(100, frames=50_000), smoothness=1000)": "Lower the smoothness",
}
INSIDE = [
    "ik.solve(reach(20_000, point=(0, 0.9997, 2e-4), chain_length=20))",
    "ik.solve(reach(660))",
]


def answers_under_a_cap(cases):
    pytest.importorskip("resource")
    code = f"CASES = {list(cases)!r}\n{CAPPED}"
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # each reserves address space
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, env=os.environ | threads
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_what_lies_beyond_a_limit_is_refused_under_a_cap_on_memory_and_time():
    for answer, wanted in zip(answers_under_a_cap(BEYOND), BEYOND.values(), strict=True):
        assert wanted in answer


def test_the_largest_skeleton_and_the_longest_chain_are_solved_under_that_cap():
    assert answers_under_a_cap(INSIDE) == ["True"] * len(INSIDE)


def test_wide_problems_take_fewer_frames_at_once():
    assert capacity.frames_at_once(150, 600) == 600
    assert 1 <= capacity.frames_at_once(capacity.MAX_WIDTH, 600) < 30
    capacity.require_part_fits("hand", capacity.MAX_WIDTH, capacity.frames_at_once(capacity.MAX_WIDTH, 600))
