"""Runs in Blender's window: the posing tools' keys and gestures that the tutorials leave out."""

import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler

sys.path.insert(0, str(Path(__file__).parent))
import builders
import window

EXTENSION = "bl_ext.user_default.tether_ik"
PIXEL = 0.012  # metres: about two of them
REACH = np.array((0.45, 0, 0.7))


def rig():
    return bpy.data.objects["Rig"]  # undo replaces it


def head(bone):
    return builders.head(rig(), bone)


def pose():
    bpy.context.view_layer.update()
    return np.array([bone.matrix for bone in rig().pose.bones])


def is_at(bone, point, within=PIXEL):
    return np.abs(head(bone) - point).max() < within


def feet_hold():
    return all(is_at(f"foot.{side}", (x, 0, 0.1), builders.REACHED) for side, x in (("L", 0.1), ("R", -0.1)))


def our_handlers():
    lists = (getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers))
    return [each for found in lists if isinstance(found, list) for each in found if EXTENSION in each.__module__]


def live_handlers():
    """From Blender 5.0, library overrides have handlers too, for as long as the add-on is enabled."""
    return [each for each in our_handlers() if not each.__module__.endswith(".overrides")]


def pull(view, bone, point):
    yield from view.press(*view.at_point(head(bone)))
    yield from view.glide(*view.at_point(point))


def set_up(view):
    window.install(sys.argv[-1])
    for obj in list(bpy.data.objects):
        bpy.data.objects.remove(obj)
    with view.context():
        builders.biped()
        bpy.ops.tether.start_dragging()
    bpy.context.preferences.system.viewport_aa, view.space.overlay.show_ortho_grid = "OFF", False  # quicker to draw
    camera = view.space.region_3d
    camera.view_perspective, camera.view_rotation = "ORTHO", Euler((np.pi / 2, 0, 0)).to_quaternion()
    camera.view_location, camera.view_distance = (0, 0, 1), 4.5
    yield from view.show_sidebar("Tether")
    yield from view.call(bpy.ops.tether.set_up_character)
    rig().tether.posing.show_balance = True
    assert [goal.bone for goal in rig().tether.goals if goal.pin] == ["foot.L", "foot.R"]


def drag_and_cancel(view):
    start, wrist = pose(), head("hand.L")
    yield from pull(view, "hand.L", REACH)
    yield from view.until(lambda: is_at("hand.L", REACH) and feet_hold())
    yield from view.glide(*view.at_point(wrist))
    assert (pose() == start).all()
    yield from view.glide(*view.at_point(REACH))
    yield from view.tap("ESC")
    yield from view.release()
    assert (pose() == start).all()


def locks_precision_and_chain(view):
    wrist, hips = head("hand.L"), head("hips")
    yield from pull(view, "hand.L", wrist - (0.2, 0, 0.2))
    yield from view.tap("X")
    yield from view.until(lambda: is_at("hand.L", wrist - (0.2, 0, 0)))
    yield from view.glide(*view.at_point(wrist - (0.7, 0, 0.2)), steps=1, shift=True)
    yield from view.until(lambda: is_at("hand.L", wrist - (0.25, 0, 0)))
    assert not is_at("hips", hips, 1e-6)
    for _ in range(2):
        yield from view.event("WHEELDOWNMOUSE", "PRESS")
    yield from view.until(lambda: is_at("hand.L", wrist - (0.25, 0, 0)))
    assert is_at("hips", hips, 1e-6)
    yield from view.tap("RIGHTMOUSE")
    yield from view.release()
    assert is_at("hand.L", wrist, 1e-6)


def click_to_pin(view):
    for pins in (["foot.L", "foot.R", "hand.R"], ["foot.L", "foot.R"]):
        yield from view.click(*view.at_point(head("hand.R")))
        assert [goal.bone for goal in rig().tether.goals if goal.pin] == pins


def drag_a_limit(view):
    yield from view.click(*view.at_point((0.1, 0, 0.85)))
    thigh = rig().pose.bones["thigh.L"]
    assert rig().data.bones.active.name == "thigh.L"
    gizmo = sys.modules[f"{EXTENSION}.scene.viewport.limit_gizmo"].LimitGizmo(thigh)
    end = gizmo.ends(2)[1]
    handle, wanted = gizmo.arc(2, np.array([end, end + 0.4]))
    for tool, change in (("drag_tool", 0), ("limit_tool", 0.4)):
        with view.context():
            bpy.ops.wm.tool_set_by_id(name=f"tether.{tool}")
        yield from view.redraw()
        yield from view.press(*view.at_point(handle))
        yield from view.glide(*view.at_point(wanted))
        assert abs(thigh.tether.angle_max[2] - end - change) < 0.1
        if not change:
            yield from view.tap("ESC")
        yield from view.release()
    assert abs(thigh.tether.angle_max[2] - end - 0.4) < 0.1
    with view.context():
        bpy.ops.wm.tool_set_by_id(name="tether.drag_tool")


def move_an_empty_live(view):
    yield from view.call(bpy.ops.tether.add_goal, bone="hand.L")
    yield from view.call(bpy.ops.tether.live)
    bpy.context.preferences.edit.use_keyframe_insert_available = False  # on by default in Blender 5.2
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = True
    empty = rig().tether.goals[-1].target
    yield from view.call(bpy.ops.object.mode_set, mode="OBJECT")
    builders.activate(empty)
    yield from view.move(*view.at_point(empty.location))
    yield from view.tap("G")
    yield from view.glide(*view.at_point(REACH))
    assert view.window.modal_operators
    assert is_at("hand.L", REACH, 0.1)
    assert rig().animation_data is None
    yield from view.tap("LEFTMOUSE")
    yield from view.until(lambda: rig().animation_data)
    assert is_at("hand.L", empty.location, builders.REACHED)
    assert feet_hold()
    bpy.context.scene.tool_settings.use_keyframe_insert_auto = False
    yield from view.call(bpy.ops.tether.remove_goal)
    builders.activate(rig())
    yield from view.call(bpy.ops.object.mode_set, mode="POSE")


def record_and_draw(view):
    scene, start = bpy.context.scene, pose()
    lowered = np.add(head("hand.R"), (-0.2, 0, -0.3))  # clear of the thigh
    with view.context():
        bpy.ops.tether.record_path("INVOKE_DEFAULT", True)
    yield from view.press(*view.at_point(head("hand.R")))
    assert view.window.screen.is_animation_playing
    yield from view.move(*view.at_point(lowered))
    yield from view.tap("ESC")
    yield from view.release()
    assert not view.window.screen.is_animation_playing
    np.testing.assert_allclose(pose(), start, atol=1e-3)

    with view.context():
        bpy.ops.screen.animation_play()
    yield from pull(view, "hand.R", lowered)
    last = scene.frame_current + 2
    yield from view.until(lambda: scene.frame_current >= last)
    yield from view.release()
    yield from view.call(bpy.ops.screen.animation_cancel)
    scene.frame_set(last)
    assert is_at("hand.R", lowered, 0.03)
    assert rig().tether.goals[-1].target.data.splines[0].type == "BEZIER"
    yield from view.call(bpy.ops.tether.remove_goal)
    np.testing.assert_allclose(pose(), start, atol=1e-3)

    scene.frame_set(1)
    rig().data.bones.active, corners = rig().data.bones["hand.R"], [(-0.75, 0, 0.7), (-0.55, 0, 0.5), (-0.45, 0, 0.75)]
    with view.context():
        bpy.ops.tether.record_path("INVOKE_DEFAULT", True)
    yield from view.press(*view.at_point(corners[0]))
    for corner in corners[1:]:
        yield from view.glide(*view.at_point(corner), steps=3)
    yield from view.release()
    assert is_at("hand.R", (corners[0][0], head("hand.R")[1], corners[0][2]))


def follow_curve_and_bake(view):
    curve = rig().tether.goals[-1].target
    yield from view.call(bpy.ops.tether.remove_goal)
    yield from view.call(bpy.ops.tether.follow_curve, bone="hand.R", curve=curve.name)
    goal = rig().tether.goals[-1]
    goal.fade_in = goal.fade_out = 0
    yield from view.call(bpy.ops.tether.bake, frame_start=1, frame_end=20)
    yield from view.until(lambda: not live_handlers())
    for frame, knot in ((1, 0), (20, -1)):
        bpy.context.scene.frame_set(frame)
        assert is_at("hand.R", curve.matrix_world @ curve.data.splines[0].bezier_points[knot].co, builders.REACHED)
        assert feet_hold()


def disable_while_live(view):
    yield from view.call(bpy.ops.tether.live)
    assert live_handlers()
    bpy.ops.preferences.addon_disable(module=EXTENSION)
    yield from view.redraw()
    yield from view.click(*view.at_point(head("hand.L")))
    assert not our_handlers()


def scenario(view):
    for part in (
        set_up,
        drag_and_cancel,
        locks_precision_and_chain,
        click_to_pin,
        drag_a_limit,
        move_an_empty_live,
        record_and_draw,
        follow_curve_and_bake,
        disable_while_live,
    ):
        print(part.__name__, flush=True)
        yield from part(view)


window.run(scenario)
