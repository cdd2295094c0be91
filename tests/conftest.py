"""What every test folder shares. Nothing here imports bpy, so tests/core runs without Blender."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

EXIT_STATUS = pytest.StashKey[int]()


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    """Every solve uses the compiled kernels, in child processes too, so that no result depends on the tests' order."""
    if os.environ.get("TETHER_KERNELS") != "off" and importlib.util.find_spec("numba"):
        os.environ["TETHER_KERNELS"] = "wait"
        ikcore = importlib.import_module("ikcore")
        assert ikcore.wait_for_kernels(), f"the kernels did not compile: see {ikcore.kernels.cache.file().parent}"


@pytest.fixture(scope="session")
def data():
    """Finds a file of other people's data: `data("mocap/cmu_02_01_walk.bvh")`. Skips the test if it is absent."""

    def find(name=""):
        folder = os.environ.get("TETHER_DATA")
        if not folder:
            pytest.skip("TETHER_DATA is not set; it names the folder of sample rigs and captures")
        path = Path(folder) / name
        if not path.exists():
            pytest.skip(f"{name} is not in TETHER_DATA ({folder})")
        return path

    return find


def pytest_sessionfinish(session, exitstatus):
    session.config.stash[EXIT_STATUS] = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Leaves without interpreter shutdown, in which the bpy module can hang for good."""
    if "bpy" in sys.modules and EXIT_STATUS in config.stash and not hasattr(config, "workerinput"):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(config.stash[EXIT_STATUS])
