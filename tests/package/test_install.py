"""The pip distribution, and what it says on a machine that can't run it."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tether_ik.cli.host import explain

PIP = [sys.executable, "-m", "pip"]


@pytest.fixture
def sources(pytestconfig, tmp_path):
    """A copy of what the distribution is built from, so that building litters no checkout."""
    root, copy = pytestconfig.rootpath, tmp_path / "sources"
    for folder in ("addon", "ikcore"):
        shutil.copytree(root / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(root / name, copy)
    return copy


def as_wheel(run, sources):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", "wheels", sources)
    return next(Path("wheels").iterdir())


def as_git_url(run, sources):
    author = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Import"]):
        run("git", *command, cwd=sources)
    return f"git+{sources.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_demo_and_a_retarget_run_from_an_install(run, environment, sources, package, data, monkeypatch):
    monkeypatch.setenv("TETHER_KERNELS", "wait")  # an install shares the checkout's cache
    programs = environment()
    run(*PIP, "--python", programs / "python", "install", "--no-deps", package(run, sources))
    shutil.rmtree(sources)

    assert run(programs / "tether", "--version").startswith("tether 1.")
    run(programs / "tether", "demo", "-o", "the demo")
    assert sorted(path.name for path in Path("the demo").iterdir()) == ["demo.blend", "demo.gif", "demo.png"]
    assert Image.open("the demo/demo.gif").n_frames > 100
    red, _, blue = np.moveaxis(np.asarray(Image.open("the demo/demo.png"), float), -1, 0)
    assert 0.003 < np.mean(red > blue + 100) < 0.1  # an orange shirt

    run(
        programs / "tether",
        "retarget",
        data("mocap/cmu_09_01_run.bvh"),
        "--onto",
        data("rigs/CesiumMan.glb"),
        "-o",
        "out",
    )
    assert [path.name for path in Path("out").glob("[!.]*")] == ["cmu_09_01_run.glb"]


def test_without_bpy_the_command_gives_the_remedy(environment, monkeypatch):
    import tether_ik

    python = environment(without=("bpy",)) / "python"
    Path("tether_ik").symlink_to(Path(tether_ik.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    done = subprocess.run(
        [python, "-m", "tether_ik.cli", "demo", "-o", "."], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1
    assert "pip install bpy" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_missing_library_is_named_with_its_packages():
    message = explain(ImportError("libXi.so.6: cannot open shared object file: No such file or directory", name="bpy"))
    assert "library libXi.so.6" in message
    assert "apt install" in message
    assert "libxi6" in message


def test_an_unsupported_python_is_told_the_supported_ones():
    message = explain(ModuleNotFoundError("No module named 'bpy'", name="bpy"), python=(3, 12))
    assert all(version in message for version in ("3.11", "3.12", "3.13"))
