"""Builds and validates the extension's zips, one for each platform, with the wheels that Blender lacks."""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MANIFEST = ROOT / "blender_manifest.toml"
DOWNLOADS = ROOT / "build" / "wheels"

# Blender has Python 3.11 up to 5.0 and 3.13 from 5.1. It brings its own numpy.
REQUIREMENTS = {"3.11": ["scipy==1.15.3", "daqp==0.11.0"], "3.13": ["scipy==1.15.2", "daqp==0.11.0"]}
WHEEL_TAGS = {
    "linux-x64": ["manylinux2014_x86_64", "manylinux_2_28_x86_64"],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_12_0_arm64"],
    "macos-x64": ["macosx_11_0_x86_64"],
}


def download_wheels(platform, python):
    """The wheels for one platform and Python, fetched once."""
    folder = DOWNLOADS / "-".join([platform, python, *REQUIREMENTS[python]])
    if not folder.exists():
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
            fetched = Path(scratch, "wheels")
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
            command += [f"--platform={tag}" for tag in WHEEL_TAGS[platform]]
            subprocess.run([*command, "--python-version", python, "--dest", fetched, *REQUIREMENTS[python]], check=True)
            shutil.copytree(fetched, folder, dirs_exist_ok=True, copy_function=shutil.move)
    return sorted(folder.glob("*.whl"))


def bundled_name(wheel):
    """A wheel's name in the zip.

    Blender 4.2.0 ignores the Python tag: of one package's wheels it unpacks the highest version, then the last name.
    A build number puts the wheel for 3.13 before the one for 3.11, so that 4.2.0 still takes its own.
    """
    return wheel.name.replace("-cp313-", "-0-cp313-", 1)


def stage(folder, platforms):
    """Lays the extension out in `folder`: the add-on at the root, with ikcore and the wheels below it."""
    litter = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(ROOT / "addon", folder, ignore=litter, dirs_exist_ok=True)
    shutil.copytree(ROOT / "ikcore", folder / "ikcore", ignore=litter)
    shutil.copy(ROOT / "LICENSE", folder)
    (folder / "wheels").mkdir()
    for platform in platforms:
        for python in REQUIREMENTS:
            for wheel in download_wheels(platform, python):
                shutil.copy(wheel, folder / "wheels" / bundled_name(wheel))
    wheels = sorted(f"./wheels/{wheel.name}" for wheel in (folder / "wheels").iterdir())
    lines = [
        f"platforms = {json.dumps(platforms)}\nwheels = {json.dumps(wheels, indent=4)}"
        if line.startswith("platforms =")
        else line
        for line in MANIFEST.read_text().splitlines()
        if not line.startswith("#")
    ]
    (folder / MANIFEST.name).write_text("\n".join(lines) + "\n")


def blender_ext(*arguments):
    """Runs Blender's own packaging tool, which comes with the bpy module and needs only plain Python."""
    spec = importlib.util.find_spec("bpy")
    if spec is None:
        sys.exit("Blender's packaging tool comes with the bpy module: run `make extension`, which installs it.")
    tool = next(Path(spec.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    subprocess.run([sys.executable, tool, *arguments], check=True)


def build(output, platforms):
    """Writes one validated zip a platform into the folder `output`, and returns their paths."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as built:
        stage(Path(source), platforms)
        blender_ext("build", "--source-dir", source, "--output-dir", built, "--split-platforms")
        archives = sorted(Path(built).glob("*.zip"))
        for archive in archives:
            blender_ext("validate", archive)
        return [Path(shutil.move(archive, output / archive.name)) for archive in archives]


def main():
    """Builds the zips that the command line asks for."""
    platforms = tomllib.loads(MANIFEST.read_text())["platforms"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist")
    parser.add_argument("--platform", action="append", choices=platforms, help="default: all")
    args = parser.parse_args()
    for archive in build(args.output, args.platform or platforms):
        print(f"{archive} ({archive.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
