"""The zips, installed offline in a clean profile: one for this bpy module, and one for the Blender executable."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tools.build_extension import REQUIREMENTS, download_wheels
from tools.environment import RELEASES

BUNDLED = ("scipy", "daqp", "numba", "llvmlite")


@pytest.fixture
def script(pytestconfig):
    """`use_extension.py` and what it imports, copied to the working folder."""
    shutil.copy(pytestconfig.rootpath / "tests/addon/builders.py", ".")
    return shutil.copy(Path(__file__).with_name("use_extension.py"), ".")


def default_sigint():
    """A shell starts a background job, such as a test run, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def assert_it_baked_with_its_own_wheels():
    findings = json.loads(Path("findings.json").read_text())
    profile = os.environ["BLENDER_USER_RESOURCES"]
    np.testing.assert_allclose(findings["foot"], [(0, 0, 0.3), (0, -0.2, 0.3)], atol=1e-4)
    assert findings["policy_warnings"] == {}
    assert findings["loaded_early"] == []
    assert findings["compiled"] == {"norm": 5.0, "signatures": 1}
    assert {name for name, file in findings["files"].items() if file.startswith(profile)} == set(BUNDLED)


def test_the_manifest_and_the_package_agree(pytestconfig):
    manifest, pyproject = (
        tomllib.loads((pytestconfig.rootpath / name).read_text())
        for name in ("blender_manifest.toml", "pyproject.toml")
    )
    assert manifest["version"] == pyproject["project"]["version"]
    assert manifest["license"] == [f"SPDX:{pyproject['project']['license']}"]


def test_the_zip_has_unmodified_wheels_for_one_python_and_no_numpy(module_zip):
    python = sysconfig.get_python_version()
    with zipfile.ZipFile(module_zip) as archive:
        assert {"__init__.py", "ikcore/__init__.py", "LICENSE"} <= set(archive.namelist())
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
        wheels = {Path(name).name: archive.read(name.removeprefix("./")) for name in manifest["wheels"]}
    assert module_zip.name.endswith(f"-linux_x64-python{python}.zip")
    assert manifest["platforms"] == ["linux-x64"]
    assert manifest["copyright"]
    assert wheels == {wheel.name: wheel.read_bytes() for wheel in download_wheels("linux-x64", python)}
    assert sorted(name.split("-")[0] for name in wheels) == sorted(BUNDLED)
    assert {name.split("-")[2] for name in wheels} == {f"cp{python.replace('.', '')}"}


def test_the_environments_pin_what_the_zips_bundle():
    for python, pins in RELEASES.values():
        assert {pin for pin in pins if pin.startswith(BUNDLED)} <= set(REQUIREMENTS[python])


def test_the_zip_bakes_on_the_bpy_module(run, module_zip, environment, script):
    python = environment(without=BUNDLED) / "python"
    run(python, script, env=os.environ | {"TETHER_ZIP": str(module_zip)})
    assert_it_baked_with_its_own_wheels()


def test_the_zip_bakes_in_blender_and_from_its_command_line(run, linux_zip, blender, script):
    archive = shutil.copy(linux_zip, ".")
    run(blender, "--offline-mode", "--command", "extension", "install-file", "-r", "user_default", "-e", archive)
    run(blender, "--background", "--offline-mode", "--python-exit-code", 1, "--python", script)
    assert_it_baked_with_its_own_wheels()

    shutil.copy("leg.blend", "other leg.blend")
    run(blender, "--command", "tether", "bake", "*leg.blend", "-o", "out", "--jobs", 2, "--report", "report.json")
    files = json.loads(Path("report.json").read_text())["files"]
    assert [file["armatures"][0]["goals"][0]["met"] for file in files] == [True, True]
    assert all(Path(file["output"]).exists() for file in files)

    # Blender has its own handler for Ctrl-C. The second file's script sends one to the command, its parent, and hangs.
    command = [blender, "--command", "tether", "bake", "leg.blend", "ctrl_c.blend", "--run-scripts", "-o", "stopped"]
    done = subprocess.run([*command, "--report", "report.json"], timeout=200, check=False, preexec_fn=default_sigint)
    assert done.returncode == 130
    assert [file["status"] for file in json.loads(Path("report.json").read_text())["files"]] == ["done", "failed"]
