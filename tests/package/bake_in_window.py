"""Runs in Blender's window: cancels one bake with Esc, lets another finish, undoes it, and bakes again compiled."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
import builders
import window

EXTENSION = "bl_ext.user_default.tether_ik"
LONG = 1200  # frames: enough to ask for the kernels
POINT = (0.4, -0.3, 1.2)


def start(view, last):
    with view.context():
        assert bpy.ops.tether.bake("INVOKE_DEFAULT", True, frame_start=1, frame_end=last) == {"RUNNING_MODAL"}


def scenario(view):
    window.install(sys.argv[-1])
    with view.context():
        rig = builders.biped()
        builders.add_goal(rig, "hand.L", builders.empty("Goal", POINT))
        bpy.context.scene.frame_set(7)
        bpy.ops.ed.undo_push(message="Set up")
    yield from view.move(*view.at_point((3, 0, 0)))

    start(view, 100_000)
    yield from view.screenshot("baking.png", (0, 0, view.window.width, view.window.height))
    assert view.window.modal_operators
    yield from view.tap("ESC")
    assert not view.window.modal_operators
    assert (bpy.context.scene.frame_current, rig.animation_data, len(bpy.data.actions)) == (7, None, 0)
    assert bpy.data.objects["Cube"].visible_get()

    path = list(sys.path)
    start(view, LONG)
    while view.window.modal_operators:
        yield
    assert bpy.context.scene.frame_current == 7
    np.testing.assert_allclose(builders.head(rig, "hand.L"), POINT, atol=builders.REACHED)

    yield from view.tap("Z", ctrl=True)
    assert len(bpy.data.objects["Rig"].tether.goals) == 1
    assert not bpy.data.actions
    assert bpy.data.objects["Cube"].visible_get()

    yield from bake_compiled(view)
    assert sys.path == path


def bake_compiled(view):
    """The last bake ran on numpy, and left another process compiling."""
    kernels = sys.modules[f"{EXTENSION}.ikcore.kernels"]
    assert "numba" not in sys.modules
    [(file, process)] = kernels.compiler._started.items()
    assert file.is_relative_to(bpy.utils.extension_path_user(EXTENSION))
    assert os.getpriority(os.PRIO_PROCESS, process.pid) >= 10
    with suppress(PermissionError):  # on a busy machine it would take minutes
        os.setpriority(os.PRIO_PROCESS, process.pid, os.getpriority(os.PRIO_PROCESS, 0))
    while process.poll() is None:
        yield
    assert file.exists(), file.with_name("attempt-1.log").read_text()

    yield from view.call(bpy.ops.tether.bake, frame_start=1, frame_end=20)
    assert kernels.load()
    assert sys.modules["numba"].__file__.startswith(os.environ["BLENDER_USER_RESOURCES"])
    np.testing.assert_allclose(builders.head(bpy.data.objects["Rig"], "hand.L"), POINT, atol=builders.REACHED)


window.run(scenario)
