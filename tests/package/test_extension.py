"""The zip, installed offline in a clean profile. Run on a bpy from each side of 5.1, this covers both its Pythons."""

import json
import os
import shutil
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def script(pytestconfig):
    """`use_extension.py` and what it imports, copied to the working folder."""
    shutil.copy(pytestconfig.rootpath / "tests/addon/builders.py", ".")
    return shutil.copy(Path(__file__).with_name("use_extension.py"), ".")


def assert_it_baked_with_its_own_wheels():
    findings = json.loads(Path("findings.json").read_text())
    profile = os.environ["BLENDER_USER_RESOURCES"]
    np.testing.assert_allclose(findings["foot"], [(0, 0, 0.3), (0, -0.2, 0.3)], atol=1e-4)
    assert findings["policy_warnings"] == {}
    assert findings["loaded_early"] == []
    assert [findings[name].startswith(profile) for name in ("scipy", "daqp", "numpy")] == [True, True, False]


def test_the_manifest_and_the_package_agree(pytestconfig):
    manifest, pyproject = (
        tomllib.loads((pytestconfig.rootpath / name).read_text())
        for name in ("blender_manifest.toml", "pyproject.toml")
    )
    assert manifest["version"] == pyproject["project"]["version"]
    assert manifest["license"] == [f"SPDX:{pyproject['project']['license']}"]


def test_the_zip_has_wheels_for_both_pythons_and_no_numpy(linux_zip):
    with zipfile.ZipFile(linux_zip) as archive:
        wheels = [Path(name).name.split("-") for name in archive.namelist() if name.endswith(".whl")]
        assert {"__init__.py", "ikcore/__init__.py", "LICENSE"} <= set(archive.namelist())
    found = sorted((parts[0], parts[-3]) for parts in wheels)
    assert found == [("daqp", "cp311"), ("daqp", "cp313"), ("scipy", "cp311"), ("scipy", "cp313")]


def test_the_zip_bakes_on_the_bpy_module(run, linux_zip, environment, script):
    python = environment(without=("scipy", "daqp")) / "python"
    run(python, script, env=os.environ | {"TETHER_ZIP": str(linux_zip)})
    assert_it_baked_with_its_own_wheels()


def test_the_zip_bakes_in_blender_and_from_its_command_line(run, linux_zip, blender, script):
    archive = shutil.copy(linux_zip, ".")
    run(blender, "--offline-mode", "--command", "extension", "install-file", "-r", "user_default", "-e", archive)
    run(blender, "--background", "--offline-mode", "--python-exit-code", 1, "--python", script)
    assert_it_baked_with_its_own_wheels()

    shutil.copy("leg.blend", "other leg.blend")
    run(blender, "--command", "tether", "bake", "*.blend", "-o", "out", "--jobs", 2, "--report", "report.json")
    files = json.loads(Path("report.json").read_text())["files"]
    assert [file["armatures"][0]["goals"][0]["met"] for file in files] == [True, True]
    assert all(Path(file["output"]).exists() for file in files)
