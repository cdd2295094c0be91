"""When the kernels are loaded, and how their cache is filled. A stand-in takes the compiling process's place."""

import os
import subprocess
import sys
import time
import zlib

import numpy as np
import pytest

import ikcore as ik
from ikcore import kernels, options
from ikcore.kernels import cache, compiler
from ikcore.solver.model import Model

pytestmark = pytest.mark.skipif(os.environ.get("TETHER_KERNELS") == "off", reason="the kernels are turned off")
pytest.importorskip("numba")

ARM = ik.Skeleton([ik.Bone("shoulder"), ik.Bone("elbow", "shoulder", (0, 1, 0)), ik.Bone("wrist", "elbow", (0, 1, 0))])
LONG = 5000  # frames: enough to pay for loading


def reach(frames=1):
    return ik.Problem(ARM, [ik.PositionGoal("wrist", np.tile((0.5, 1.2, 0.3), (frames, 1)))])


def is_compiled(frames, **options):
    with kernels.job(frames, **options):
        return Model(reach()).compiled is not None


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


@pytest.fixture
def fresh(monkeypatch, tmp_path):
    """A process that has solved nothing yet, with an empty cache. Returns the commands that it starts."""
    started, popen = [], subprocess.Popen

    def stand_in(command, **options):
        started.append(command)
        return popen([sys.executable, "-S", "-c", "raise SystemExit(1)"], **options)

    monkeypatch.setenv("TETHER_KERNELS", "")
    monkeypatch.setenv("TETHER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(kernels, "_state", kernels._State())
    monkeypatch.setattr(compiler, "_started", {})
    monkeypatch.setattr(subprocess, "Popen", stand_in)
    monkeypatch.setattr("ikcore.kernels.jit.restore", lambda code: None)  # this process has them already
    return started


def fill():
    cache.file().parent.mkdir(parents=True, exist_ok=True)
    cache.write(b"code" * 100)


def test_small_jobs_use_numpy_until_loading_would_have_paid(fresh):
    fill()
    paths = [is_compiled(100) for _ in range(30)]
    assert paths == sorted(paths)
    assert (paths[0], paths[-1], fresh) == (False, True, [])


def test_one_long_job_loads_at_once_unless_it_is_hurried(fresh):
    fill()
    assert not is_compiled(LONG, hurried=True)
    kernels.catch_up()
    assert is_compiled(1, hurried=True)


def test_a_follower_changes_over_between_calls_but_never_against_a_deadline(fresh, monkeypatch):
    fill()
    monkeypatch.setattr(kernels, "_LOAD_SECONDS", 0.005)
    follower = ik.Follower(reach())
    assert all(follower.follow([None], seconds=5).met for _ in range(10))
    assert not follower._batch.model.compiled
    assert follower.follow([(0.5, 1.21, 0.3)]).met
    assert follower._batch.model.compiled


def test_a_job_keeps_its_path_when_the_compilation_ends_in_the_middle(fresh):
    with kernels.job(LONG):
        assert ik.solve(reach()).met
        fill()
        kernels.catch_up()
        assert not is_compiled(LONG)
    assert is_compiled(1)
    assert len(fresh) == 1


def test_one_process_compiles_for_all_and_failures_are_not_retried_for_ever(fresh):
    counts = []
    for _ in range(5):
        for _worker in range(3):
            compiler._started.clear()
            assert not is_compiled(LONG)
        counts.append(len(fresh))
        for log in cache.file().parent.iterdir():
            age(log, 100)
    assert counts == [1, 2, 3, 3, 3]
    assert not ik.wait_for_kernels()  # asked outright, it tries once more
    assert not ik.wait_for_kernels()
    assert len(fresh) == 4


@pytest.mark.parametrize("damage", [lambda data: data[:-5], lambda data: b"", lambda data: data[:-1] + b"?"])
def test_a_damaged_cache_is_compiled_again(fresh, damage):
    fill()
    cache.file().write_bytes(damage(cache.file().read_bytes()))
    assert not is_compiled(LONG)
    assert (len(fresh), cache.file().exists()) == (1, False)


def test_an_unwritable_cache_leaves_numpy_to_serve(fresh):
    cache.root().write_text("a file where the folder should be")
    assert not is_compiled(LONG)
    assert not ik.wait_for_kernels()
    assert ik.solve(reach()).met
    assert not fresh


def test_without_numba_nothing_is_started(fresh, monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    monkeypatch.setattr(cache, "digest", cache.digest.__wrapped__)
    assert not is_compiled(LONG)
    assert not ik.wait_for_kernels()
    assert not fresh


def test_only_our_own_long_unused_folders_are_cleared_out(fresh):
    for name, file, days in (("a" * 16, "attempt-1.log", 40), ("b" * 16, "attempt-1.log", 2), ("c" * 16, "x", 40)):
        (cache.root() / name).mkdir(parents=True)
        (cache.root() / name / file).touch()
        age(cache.root() / name, days * 86400)
    fill()
    assert {folder.name for folder in cache.root().iterdir()} == {"b" * 16, "c" * 16, cache.digest()}
    assert zlib.decompress(cache.file().read_bytes()) == cache.read()


@pytest.mark.parametrize(
    ("holder", "name", "value", "matters"),
    [
        (options.Lm, "DAMPING", 0.123, True),
        (options, "LONGEST_TURN", 0.123, True),
        (cache, "__name__", "bl_ext.user_default.tether_ik.ikcore.kernels.cache", True),
        (np, "__version__", "0", True),
        (options.Admm, "ROUNDS", 123, False),
    ],
)
def test_the_digest_covers_what_compiling_freezes(monkeypatch, holder, name, value, matters):
    before = cache.digest()
    monkeypatch.setattr(holder, name, value)
    assert (cache.digest.__wrapped__() != before) == matters


def test_no_argument_makes_this_process_compile():
    model, pose = Model(reach()), ARM.rest_pose(1)
    solvers, tree, joints = model.compiled._solvers, model.compiled._arrays[0], model.compiled._joints
    parameters, outputs = (
        np.full((1, len(model.coordinates)), 0.1),
        (np.zeros(1, np.int64), pose.location, pose.rotation),
    )
    parameters.flags.writeable = False
    solvers.write_pose(tree, joints, parameters, *outputs)
    assert pose.rotation[0, 0, 0] < 1
    with pytest.raises(TypeError, match="No matching definition"):
        solvers.write_pose(tree, joints, parameters.astype(np.float32), *outputs)
