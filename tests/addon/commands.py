"""Makes small files for the `tether` command, runs it, and reads what it wrote."""

import json
import subprocess
import sys

import bpy
import builders
import pytest

from tether_ik.cli import executors, process
from tether_ik.cli.main import main
from tether_ik.scene.animation.actions import Assignment, Curves

TETHER = [sys.executable, "-m", "tether_ik.cli"]
FRAMES = range(1, 4)


@pytest.fixture(scope="module")
def shared_blenders():
    """Lets the commands that a module runs in its own process reuse idle Blenders, which saves starting them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(executors.ThisMachine, "close", lambda self: None)
        yield
    process.close_idle()


def kicking_leg(reach=0.3, pin=False):
    """A fresh scene: the Leg, whose foot is to follow an empty over FRAMES."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = FRAMES[-1]
    rig = builders.leg()
    builders.add_goal(rig, "foot", builders.moving_empty("Ball", kick(reach)), pin=pin)
    return rig


def kick(reach=0.3):
    return [(0, -reach * frame / FRAMES[-1], 0.3) for frame in FRAMES]


def add_script(code):
    """A script that Blender runs on opening the file, if it is allowed to."""
    text = bpy.data.texts.new("script.py")
    text.write(code)
    text.use_module = True


def save(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, **options)
    return path


def load(path, rig="Rig"):
    bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
    return bpy.data.objects[rig]


def keys(path):
    """Every key of the rig in a file."""
    curves = Curves(Assignment.of(load(path)))
    return {(each.data_path, each.array_index): [key.co[:] for key in each.keyframe_points] for each in curves}


def tether(command, *arguments, output):
    """Runs the command in this process. Returns its exit status and its report."""
    report = output.with_name(f"{output.name}.json")
    status = main([command, *map(str, arguments), "-o", str(output), "--report", str(report)])
    return status, json.loads(report.read_text()) if report.exists() else None


def tether_process(*arguments, within=(), **options):
    """Runs the command as a shell would, behind the programs `within`."""
    command = [*within, *TETHER, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def contents(folder):
    """The files in a folder, hidden ones included, but for the receipts."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in files if ".tether" not in path.parts)
