"""Runs in Blender's window: cancels one bake with Esc, lets another finish, and undoes it."""

import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
import builders
import window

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

    start(view, 200)
    while view.window.modal_operators:
        yield
    assert bpy.context.scene.frame_current == 7
    np.testing.assert_allclose(builders.head(rig, "hand.L"), POINT, atol=builders.REACHED)

    yield from view.tap("Z", ctrl=True)
    assert len(bpy.data.objects["Rig"].tether.goals) == 1
    assert not bpy.data.actions
    assert bpy.data.objects["Cube"].visible_get()


window.run(scenario)
