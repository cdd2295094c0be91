"""Runs in Blender's window for viewport_pictures.py: poses the mannequin, and takes the screenshots."""

import importlib
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

sys.path.insert(0, str(Path(__file__).parent))
import mannequin
import window

ARCHIVE, SHOTS, PANELS, *PARTS = sys.argv[sys.argv.index("--") + 1 :]
EXTENSION = "bl_ext.user_default.tether_ik"
SWEEP = [
    (-0.3, 0.25),
    (-0.2, 0.62),
    (0.25, 0.68),
    (0.45, 0.2),
    (0.3, -0.5),
    (0.05, -0.85),
    (-0.3, -0.6),
    (-0.35, -0.15),
]
STEPS = 5  # from one point of the sweep to the next


def ours(module):
    """One of the installed add-on's modules."""
    return importlib.import_module(f"{EXTENSION}.{module}")


def head(bone):
    """Where a bone of the figure starts."""
    return bpy.data.objects["Figure"].pose.bones[bone].head.copy()


def look(view, centre, distance, towards=(-0.45, -1, 0.18)):
    """Aims the view at a point."""
    camera = view.space.region_3d
    camera.view_location, camera.view_distance = centre, distance
    camera.view_rotation = Vector(towards).to_track_quat("Z", "Y")
    yield from view.redraw()


def middle(view, width, height):
    """The box of that size in the middle of the view."""
    region = view.region()
    return region.x + (region.width - width) // 2, region.y + (region.height - height) // 2, width, height


def shoot(view, name, box):
    """Saves a box of the window."""
    yield from view.screenshot(Path(SHOTS, f"{name}.png"), box)


def set_up(view):
    """The mannequin, without its goals and limits, set up by one click."""
    window.install(ARCHIVE)
    for obj in list(bpy.data.objects):
        bpy.data.objects.remove(obj)
    yield from view.maximize()
    with view.context():
        rig = mannequin.on_curve(bpy.context)
        for empty in [obj for obj in bpy.data.objects if obj.type == "EMPTY"]:
            bpy.data.objects.remove(empty)
        rig.tether.goals.clear()
        rig.tether.loop, rig.show_in_front, rig.data.display_type = False, True, "STICK"
        bpy.data.objects["Path"].hide_viewport = True
        bpy.ops.object.mode_set(mode="POSE")
        bpy.ops.pose.select_all(action="DESELECT")
        bpy.ops.wm.tool_set_by_id(name="tether.drag_tool")
    bpy.context.preferences.system.viewport_aa = "FXAA"  # many times quicker without a graphics card
    overlay = view.space.overlay
    view.space.show_gizmo_navigate = overlay.show_cursor = overlay.show_relationship_lines = overlay.show_text = False
    yield from view.show_sidebar("Tether")
    yield from view.call(bpy.ops.tether.set_up_character)
    return rig


def animation(view):
    """One drag of the hand, up, across, down into a crouch and back."""
    yield from look(view, (-0.1, 0, 1.02), 5.4)
    wrist, turn = head("hand.R"), view.space.region_3d.view_rotation
    corners = np.array([(0, 0), *SWEEP, (0, 0)])
    shares = np.arange(STEPS * (len(corners) - 1) + 1) / STEPS
    path = np.stack([np.interp(shares, range(len(corners)), part) for part in corners.T], 1)
    path[1:-1] = (path[:-2] + path[1:-1] + path[2:]) / 3
    yield from view.press(*view.at_point(wrist))
    for number, (right, up) in enumerate(path[1:]):
        yield from view.move(*view.at_point(wrist + turn @ Vector((right, up, 0))))
        yield from shoot(view, f"drag/{number:03}", middle(view, 560, 500))
    yield from view.tap("ESC")
    yield from view.release()


def drag(view, rig):
    """The limits and the balance of the pose that a far reach leaves."""
    yield from look(view, (0, 0, 1.0), 3.9)
    yield from view.click(*view.at_point(head("hand.L")))
    yield from view.press(*view.at_point(head("hand.R")))
    yield from view.glide(*view.at_point((-0.75, -0.3, 0.55)))
    yield from view.until(lambda: ours("jobs.dragging").Drag.shown.settled)
    yield from view.release()
    yield from view.click(*view.at_point(head("hand.L")))
    rig.tether.posing.show_balance = True
    ours("scene.rig.selection").select_bones(rig, ["shin.R", "thigh.L", "upper_arm.R"])
    yield from look(view, (-0.08, 0, 0.72), 3.5, (-0.7, -1, 0.45))
    yield from shoot(view, "overlays", middle(view, 700, 640))
    rig.tether.posing.show_balance = False
    with view.context():
        bpy.ops.pose.select_all(action="SELECT")
        bpy.ops.pose.transforms_clear()
        bpy.ops.pose.select_all(action="DESELECT")


def fill(view, rig):
    """Gives each list an item, and returns those that have kinds by the name of their panel."""
    ours("scene.rig.selection").select_bones(rig, ["forearm.R", "upper_arm.R"])
    settings, tether = rig.tether, bpy.ops.tether
    settings.posing.use_soft_reach = True
    with view.context():
        for add in (tether.add_contact, tether.add_coupling, tether.add_demand, tether.add_expression):
            add()
        tether.store_preferred_pose()
        tether.add_goal(bone="hand.L")
    items = {
        "goal": settings.active_goal,
        "joints": settings.joints.couplings[0],
        "physics": settings.physics.demands[0],
    }
    return {f"TETHER_PT_{panel}": item for panel, item in items.items()}


def shoot_panel(view, panel, item):
    """Once for each kind that its item can be."""
    side = view.region("UI")
    for kind in item.bl_rna.properties["kind"].enum_items.keys() if item else [""]:
        if item:
            item.kind = kind
        path = Path(PANELS, f"{panel.__name__}_{kind}.png")
        yield from view.screenshot(path, (side.x, side.y, side.width, side.height))


def every_panel(view, rig):
    """Each panel, alone and unfolded under the main one."""
    items = fill(view, rig)
    panels, waiting = [], [ours("ui.main").RigPanel]
    while waiting:
        found = waiting.pop(0).__subclasses__()
        panels, waiting = panels + [each for each in found if each.is_registered], waiting + found
    for panel in reversed(panels):
        bpy.utils.unregister_class(panel)
    for panel in panels:
        copy = type(f"{panel.__name__}_open", (panel,), {"bl_options": set(), "bl_parent_id": "TETHER_PT_main"})
        bpy.utils.register_class(copy)
        bpy.context.window_manager.tether_job = panel.job or "POSE"
        if copy.poll(bpy.context):
            yield from shoot_panel(view, panel, items.get(panel.__name__))
        bpy.utils.unregister_class(copy)


def scenario(view):
    """All the pictures."""
    rig = yield from set_up(view)
    if "animation" in PARTS:
        yield from animation(view)
    for part in [drag] * ("stills" in PARTS) + [every_panel] * bool(PANELS):
        yield from part(view, rig)


window.run(scenario)
