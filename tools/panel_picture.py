"""Makes docs/images/panel.png: the mannequin, baked, beside the Goals panel at the sidebar's default width.

    blender --factory-startup --enable-event-simulate --python tools/panel_picture.py -- dist/ZIP_FOR_THIS_PLATFORM

The window must be about 1000 pixels high.
"""

import importlib
import sys
from pathlib import Path

import bpy
from mathutils import Vector

sys.path.insert(0, str(Path(__file__).parent))
import mannequin
import window

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "panel.png"
EXTENSION = "bl_ext.user_default.tether_ik"
WIDTH = 900  # of the picture, which ends at the sidebar's right edge
FRAME = 62


def scenario(view):
    """Bakes the mannequin and shows its hand's goal."""
    window.install(sys.argv[-1])
    importlib.import_module(f"{EXTENSION}.ui.goal").TETHER_PT_goals.bl_options = set()  # unfolded
    importlib.import_module(EXTENSION).register()
    for obj in list(bpy.data.objects):
        bpy.data.objects.remove(obj)
    yield from view.maximize()
    with view.context():
        mannequin.on_curve(bpy.context)
        bpy.ops.tether.bake()
    bpy.context.scene.frame_set(FRAME)
    yield from view.show_sidebar("Tether")
    view.space.show_gizmo = False
    camera = view.space.region_3d
    camera.view_distance = 4.6
    camera.view_location += camera.view_rotation @ Vector((-0.85, 0, 0))
    sidebar = view.region("UI")
    yield from view.screenshot(PICTURE, (sidebar.x + sidebar.width - WIDTH, sidebar.y, WIDTH, sidebar.height))


window.run(scenario)
