"""Plays the tutorials of docs/tutorials in Blender's window by mouse and keys, and undoes and redoes each step.

    blender --factory-startup --enable-event-simulate --python tools/tutorials.py -- ZIP [--short] [--pictures FOLDER]

It ends with status 1 if a step fails. `--short` undoes only each job's main step.
The pictures are framed for a window of 1280 by 800 pixels.
"""

import argparse
import importlib
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

sys.path.insert(0, str(Path(__file__).parent))
import window

EXTENSION = "bl_ext.user_default.tether_ik"
TABS = {"POSE": (45, 45), "RETARGET": (125, 45), "CLEAN": (205, 45), "WALK": (65, 66), "PHYSICAL": (185, 66)}
PICTURE = (680, 440)  # it ends at the sidebar's upper right corner
PIXEL = 0.015  # metres: about two of them


def ours(module):
    """One of the installed add-on's modules."""
    return importlib.import_module(f"{EXTENSION}.{module}")


def hero():
    """Looked up afresh, since an undo may replace it."""
    return bpy.data.objects["Hero"]


def head(bone, rig="Hero"):
    """Where a bone starts."""
    bpy.context.view_layer.update()
    return bpy.data.objects[rig].matrix_world @ bpy.data.objects[rig].pose.bones[bone].head


def track(bone, frames, rig="Hero"):
    """Where a bone starts (F, 3) on some frames."""
    scene, places = bpy.context.scene, []
    now = scene.frame_current
    for frame in frames:
        scene.frame_set(frame)
        places.append(head(bone, rig))
    scene.frame_set(now)
    return np.array(places)


def state():
    """What an undo or a redo must bring back: each object's place, keys, pose and Tether's lists."""
    bpy.context.view_layer.update()
    actions, found = ours("scene.animation.actions"), {}
    for obj in bpy.context.scene.objects:
        keys = actions.fingerprint(actions.Curves(actions.Assignment.of(obj)).motion())
        lists = len(obj.tether.goals), len(obj.tether.contacts), len(obj.tether.character.limbs)
        is_posed = obj.pose and not ours("jobs.live").preview_of(obj)  # live mode solves again from the new keys
        bones = [bone.matrix for bone in obj.pose.bones] if is_posed else []
        found[obj.name] = (keys, lists, obj.hide_viewport), np.array([obj.matrix_world, *bones])
    return found


def assert_state(wanted, when):
    """Fails unless the scene is in a `state`."""
    found = state()
    assert found.keys() == wanted.keys(), when
    for name, (facts, matrices) in wanted.items():
        assert found[name][0] == facts, f"{when}: {name}"
        np.testing.assert_allclose(found[name][1], matrices, atol=1e-4, err_msg=f"{when}: {name}")


class Reader:
    """Someone who follows the tutorials in a `window.View`."""

    def __init__(self, view, short=False, pictures=None):
        self.view, self.short, self.pictures = view, short, pictures

    def step(self, name, actions, main=False):
        """Does one step, undoes it and redoes it."""
        print(name, flush=True)
        before = state()
        yield from actions
        if self.short and not main:
            return
        after = state()
        for wanted, shift in ((before, False), (after, True)):
            yield from self.key("Z", ctrl=True, shift=shift)
            yield from self.settle()
            assert_state(wanted, f"{'redoing' if shift else 'undoing'} {name}")

    def settle(self):
        """Waits for live mode to finish."""
        yield
        yield from self.view.until(lambda: not bpy.app.timers.is_registered(ours("jobs.live")._on_timer))

    def key(self, key, **modifiers):
        """Taps a key over an empty part of the view."""
        region = self.view.region()
        yield from self.view.move(region.x + 250, region.y + 150)
        yield from self.view.tap(key, **modifiers)

    def transform(self, key, text):
        """Such as G, and then "Z0.4"."""
        yield from self.key(key)
        yield from self.view.type(text)
        yield from self.settle()

    def pie(self, key):
        """Chooses from the pie menu while its key is down, since a slow tap would close it."""
        region = self.view.region()
        yield from self.view.move(region.x + 250, region.y + 200)
        yield from self.view.event("Q", "PRESS", shift=True)
        yield from self.view.tap(key)
        yield from self.view.event("Q", "RELEASE")

    def choose(self, field, name):
        """Chooses an object in a field of the panel."""
        yield from self.view.push(field)
        yield from self.view.type(name)

    def go_to(self, frame):
        """Steps to a frame with the arrow keys."""
        steps = frame - bpy.context.scene.frame_current
        yield from self.view.taps(["RIGHT_ARROW" if steps > 0 else "LEFT_ARROW"] * abs(steps))
        assert bpy.context.scene.frame_current == frame

    def drag(self, bone, shift):
        """Drags a joint of Hero, in the plane of the view."""
        start = head(bone)
        yield from self.view.press(*self.view.at_point(start))
        yield from self.view.glide(*self.view.at_point(start + Vector(shift)), steps=2)
        yield from self.view.release()

    def select(self, point):
        """Clicks on whatever is at a point."""
        yield from self.view.click(*self.view.at_point(point))

    def tab(self, job):
        """Chooses a job."""
        yield from self.view.click(*self.view.in_sidebar(*TABS[job]))
        assert bpy.context.window_manager.tether_job == job

    def look(self, centre, distance, towards=(0.7, -1, 0.25)):
        """Aims the view, so that `centre` is in the middle of what a picture shows of the scene."""
        camera, turn = self.view.space.region_3d, Vector(towards).to_track_quat("Z", "Y")
        camera.view_rotation, camera.view_distance = turn, distance
        camera.view_location = Vector(centre) + turn @ Vector((-0.005, -0.085, 0)) * distance
        yield from self.view.redraw()

    def picture(self, name, frame=None):
        """Saves the panel and the scene beside it."""
        if self.pictures:
            scene, side, (width, height) = bpy.context.scene, self.view.region("UI"), PICTURE
            now = scene.frame_current
            if frame:
                scene.frame_set(frame)
            box = side.x + side.width - width, side.y + side.height - height, width, height
            yield from self.view.screenshot(self.pictures / f"tutorial-{name}.png", box)
            if frame:
                scene.frame_set(now)

    def start(self):
        """A new file without its cube, and the sample figures."""
        bpy.ops.wm.read_homefile(load_ui=False, use_empty=True)
        yield
        space = self.view.space
        space.show_gizmo = space.overlay.show_cursor = space.overlay.show_relationship_lines = False
        space.overlay.show_floor = bool(self.pictures)  # it is dear without a graphics card
        yield from self.view.show_sidebar("Tether")
        yield from self.step("Add Sample Figures", self.view.push("add_samples"))


def pose(reader):
    """Sets Hero up, drags, keys, and moves a target in live mode."""
    view = reader.view
    yield from reader.start()
    yield from reader.look((0, -0.2, 0.65), 4)
    yield from reader.step("Set Up Character", view.push("set_up_character"))
    yield from reader.step("Drag", view.push("start_dragging"))
    feet, wrist = [head("toe.L"), head("toe.R")], head("hand.R")
    yield from reader.step("drag a wrist", reader.drag("hand.R", (-0.1, -0.15, -0.4)), main=True)
    assert head("hand.R").z < wrist.z - 0.3
    np.testing.assert_allclose([head("toe.L"), head("toe.R")], feet, atol=1e-3)
    yield from reader.picture("pose")
    if not reader.short:
        for pins in (3, 2):
            yield from reader.step("click a wrist", reader.select(head("hand.L")))
            assert len(hero().tether.goals) == pins
    yield from reader.step("Key Pose", view.push("key_pose"))
    assert hero().animation_data.action

    yield from reader.step("Look At, from the pie menu", reader.pie("NUMPAD_9"))
    yield from view.push("tether.live")
    yield from reader.key("TAB", ctrl=True)
    yield from reader.select(hero().tether.goals[2].target.location)
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    with view.context():
        bpy.ops.ed.undo_push(message="Auto Keying")
    for move in ("X0.6", "Z0.3"):
        keys = state()["Hero"][0]
        yield from reader.step("move the empty", reader.transform("G", move), main=True)
        assert state()["Hero"][0] != keys
    assert not any(goal.missed for goal in hero().tether.goals)
    yield from reader.picture("live")


def clean(reader):
    """Plants Actor's feet."""
    view = reader.view
    yield from reader.start()
    yield from reader.look((-1.5, -1.3, 0.7), 6.5, (1, -0.8, 0.35))
    yield from reader.select(head("chest", "Actor"))
    yield from reader.tab("CLEAN")
    sliding = track("toe.L", range(1, 80), "Actor")
    yield from reader.step("Clean", view.push("tether.clean"), main=True)
    planted = track("toe.L", range(1, 80), "Actor")
    stands = [(np.linalg.norm(np.diff(toe, axis=0), axis=1) < 0.001).sum() for toe in (sliding, planted)]
    assert stands[1] > stands[0] + 15, stands
    yield from reader.picture("clean", 42)
    if not reader.short:
        yield from reader.step("Back to Source", view.push("back_to_source"))
        np.testing.assert_allclose(track("toe.L", range(1, 80), "Actor"), sliding, atol=1e-5)


def retarget(reader):
    """Puts Actor's walk on Hero, in the file that `clean` leaves."""
    yield from reader.look((-0.7, -1.3, 0.8), 6.5)
    yield from reader.select(head("chest"))
    yield from reader.tab("RETARGET")
    yield from reader.step("Retarget", reader.view.push("tether.retarget"), main=True)
    assert hero().animation_data.action.name.endswith("(Hero)")
    assert track("hips", [80])[0, 1] < -1.5
    yield from reader.picture("retarget", 42)


def walk(reader):
    """Sends Hero round a circle on a slope, in the file that `retarget` leaves."""
    view = reader.view
    yield from reader.step("add a circle", view.call(bpy.ops.curve.primitive_bezier_circle_add))
    path = bpy.context.object.name
    yield from reader.step("add a plane", view.call(bpy.ops.mesh.primitive_plane_add))
    yield from reader.step("enlarge it", reader.transform("S", "2"))
    yield from reader.step("tilt it", reader.transform("R", "Y-10"))
    yield from reader.select(head("chest"))
    yield from reader.tab("WALK")
    yield from reader.step("Path", reader.choose("path", "Circle"))
    yield from reader.step("Floor", reader.choose("floor", "Plane"))
    assert (hero().tether.travel.path.name, hero().tether.ground.floor.name) == (path, "Plane")
    yield from reader.step("Walk", view.push("tether.bake"), main=True)
    hips, toe = track("hips", range(1, 80, 4)), track("toe.L", range(1, 80, 4))
    np.testing.assert_allclose(np.hypot(*hips.T[:2]), 1, atol=0.1)
    assert 0 < (toe[:, 2] - np.tan(np.radians(10)) * toe[:, 0]).min() < 0.04
    yield from reader.look((0, 0.4, 0.5), 6.5, (0.5, 1, 0.5))
    yield from reader.picture("walk", 53)


def make_physical(reader):
    """Blocks a jump, and gives it weight."""
    view = reader.view
    yield from reader.start()
    yield from reader.look((0, 0, 0.9), 5, (0.25, -1, 0))
    yield from reader.tab("POSE")
    yield from view.push("set_up_character")
    yield from view.push("start_dragging")
    for frame in (1, 14, 26, 40):
        yield from reader.go_to(frame)
        yield from reader.step("Key Pose", view.push("key_pose"))
    for frame in (31, 9):
        yield from reader.go_to(frame)
        yield from reader.step("crouch", reader.drag("hips", (0, 0, -0.22)))
        yield from reader.step("Key Pose", view.push("key_pose"))
    yield from reader.go_to(20)
    yield from reader.step("lift the hips", reader.transform("G", "Z0.3"))
    yield from reader.step("Key Pose", view.push("key_pose"))
    yield from reader.tab("PHYSICAL")
    before = np.diff(track("hips", range(16, 25))[:, 2], 2) * 24**2
    yield from reader.step("Make Physical", view.push("tether.make_physical"), main=True)
    after = np.diff(track("hips", range(16, 25))[:, 2], 2) * 24**2
    assert np.abs(after + 9.81).max() < 1 < np.abs(before + 9.81).max()
    if not reader.short:
        yield from reader.step("Show Physics", view.push("show_physics"))
        yield from reader.step("Trace", view.push("tether.check"))
        yield from reader.key("TAB", ctrl=True)
    yield from reader.look((0, 0, 0.9), 5)
    yield from reader.picture("make-physical", 17)


def scenario(view):
    """Installs the zip, and follows the five tutorials."""
    parser = argparse.ArgumentParser()
    parser.add_argument("archive")
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--pictures", type=Path)
    args = parser.parse_args(sys.argv[sys.argv.index("--") + 1 :])
    window.install(args.archive)
    bpy.context.preferences.system.viewport_aa = "FXAA" if args.pictures else "OFF"
    reader = Reader(view, args.short, args.pictures)
    for tutorial in (pose, clean, retarget, walk, make_physical):
        yield from tutorial(reader)


if __name__ == "__main__":
    window.run(scenario, step_seconds=0.02)
