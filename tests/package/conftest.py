"""The project as its users get it: built, and installed far from the checkout."""

import functools
import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

if importlib.util.find_spec("bpy") is None:
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="session")
def run():
    """Runs a program, fails the test with its output if it fails, and returns that output."""

    def run(*command, **options):
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run([*map(str, command)], timeout=500, check=False, **merged, **options)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


@pytest.fixture(autouse=True)
def clean_profile(tmp_path, monkeypatch):
    """An empty Blender profile, and a working folder outside the checkout."""
    (tmp_path / "profile").mkdir()
    monkeypatch.setenv("BLENDER_USER_RESOURCES", str(tmp_path / "profile"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("TETHER_KERNELS", "off")  # each installed extension would compile its own
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def environment(tmp_path):
    """Makes a new environment that borrows this one's packages, but for Tether and those `without`. Returns its bin."""

    def make(without=()):
        folder = tmp_path / "environment"
        venv.create(folder, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if entry.suffix != ".pth" and not entry.name.startswith(("tether", "ikcore", "__", *without)):
                (packages / entry.name).symlink_to(entry)
        return folder / "bin"

    return make


@pytest.fixture(scope="session")
def zip_for(run, tmp_path_factory, pytestconfig):
    """Builds the Linux extension for a Python such as "3.11", once in a test run."""
    if sysconfig.get_platform() != "linux-x86_64":
        pytest.skip("only the zips for Linux on x86-64 are tested")

    @functools.cache
    def build(python):
        folder, tool = tmp_path_factory.mktemp("dist"), pytestconfig.rootpath / "tools/build_extension.py"
        run(sys.executable, tool, "--platform", "linux-x64", "--python", python, "-o", folder)
        [archive] = folder.iterdir()
        return archive

    return build


@pytest.fixture(scope="session")
def module_zip(zip_for):
    """The extension for the bpy module that runs the tests."""
    return zip_for(sysconfig.get_python_version())


@pytest.fixture(scope="session")
def linux_zip(run, zip_for, blender):
    """The extension for the Blender executable."""
    ask = "import sysconfig; print('PYTHON', sysconfig.get_python_version())"
    answer = run(blender, "--background", "--factory-startup", "--python-expr", ask)
    return zip_for(re.search(r"PYTHON (\d+\.\d+)", answer)[1])


@pytest.fixture(scope="session")
def blender():
    """A Blender executable."""
    if not os.environ.get("TETHER_BLENDER"):
        pytest.skip("TETHER_BLENDER is not set; it names a Blender executable")
    return os.environ["TETHER_BLENDER"]
