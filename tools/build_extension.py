"""Builds and validates the extension's zips, one for each platform and Python, with the wheels that Blender lacks."""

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
MAX_MEGABYTES = 200

# The wheels for each Python that Blender is built with. Blender brings its own numpy, which they must accept.
# numba 0.62 is the last for Intel Macs, but has no wheel for Python 3.14 and refuses numpy 2.4.
REQUIREMENTS = {
    "3.11": ["scipy==1.15.3", "daqp==0.11.0", "numba==0.62.1", "llvmlite==0.45.1"],
    "3.13": ["scipy==1.15.2", "daqp==0.11.0", "numba==0.62.1", "llvmlite==0.45.1"],
    "3.14": ["scipy==1.16.3", "daqp==0.11.0", "numba==0.68.1", "llvmlite==0.50.0"],
}
UNAVAILABLE = {("macos-x64", "3.14"): ("numba", "llvmlite")}
WHEEL_TAGS = {
    "linux-x64": ["manylinux2014_x86_64", "manylinux_2_28_x86_64"],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_12_0_arm64"],
    "macos-x64": ["macosx_11_0_x86_64"],
}


def download_wheels(platform, python):
    """The wheels for one platform and Python, fetched once."""
    wanted = [pin for pin in REQUIREMENTS[python] if not pin.startswith(UNAVAILABLE.get((platform, python), ()))]
    folder = DOWNLOADS / "-".join([platform, python, *wanted])
    if not folder.exists():
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
            fetched = Path(scratch, "wheels")
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
            command += [f"--platform={tag}" for tag in WHEEL_TAGS[platform]]
            subprocess.run([*command, "--python-version", python, "--dest", fetched, *wanted], check=True)
            shutil.copytree(fetched, folder, dirs_exist_ok=True, copy_function=shutil.move)
    return sorted(folder.glob("*.whl"))


def stage(folder, platform, python):
    """Lays the extension out in `folder`: the add-on at the root, with ikcore and the wheels below it."""
    litter = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(ROOT / "addon", folder, ignore=litter, dirs_exist_ok=True)
    shutil.copytree(ROOT / "ikcore", folder / "ikcore", ignore=litter)
    shutil.copy(ROOT / "LICENSE", folder)
    (folder / "wheels").mkdir()
    for wheel in download_wheels(platform, python):
        shutil.copy(wheel, folder / "wheels")
    wheels = sorted(f"./wheels/{wheel.name}" for wheel in (folder / "wheels").iterdir())
    lines = [
        f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(wheels, indent=4)}"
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


def build(output, platform, python):
    """Writes the validated zip for one platform and Python into the folder `output`, and returns its path."""
    manifest = tomllib.loads(MANIFEST.read_text())
    name = f"{manifest['id']}-{manifest['version']}-{platform.replace('-', '_')}-python{python}.zip"
    with tempfile.TemporaryDirectory() as scratch:
        source, archive = Path(scratch, "source"), Path(scratch, name)
        stage(source, platform, python)
        blender_ext("build", "--source-dir", source, "--output-filepath", archive)
        blender_ext("validate", archive)
        if archive.stat().st_size >= MAX_MEGABYTES * 1e6:
            sys.exit(f"{name} is over {MAX_MEGABYTES} MB, which Blender's extension platform refuses.")
        output.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(archive, output / name))


def main():
    """Builds the zips that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist")
    parser.add_argument("--platform", action="append", choices=WHEEL_TAGS, help="default: all")
    parser.add_argument("--python", action="append", choices=REQUIREMENTS, help="default: all")
    args = parser.parse_args()
    for platform in args.platform or tomllib.loads(MANIFEST.read_text())["platforms"]:
        for python in args.python or REQUIREMENTS:
            archive = build(args.output, platform, python)
            print(f"{archive} ({archive.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
