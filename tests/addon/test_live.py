"""Live mode follows the scene, and nothing that happens to the scene upsets it."""

import bpy
import builders
import numpy as np
import pytest
import rigging

from tether_ik.jobs import live

FIRST, SECOND = (0, -0.2, 0.4), (0.2, -0.3, 0.5)


def handlers():
    lists = (getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers))
    return [each for found in lists if isinstance(found, list) for each in found if each.__module__ == live.__name__]


@pytest.fixture
def rig(capfd):
    """A live leg. Blender only prints what a handler raises."""
    rig = builders.leg()
    builders.add_goal(rig, "foot", builders.empty("Goal", FIRST))
    assert not handlers()
    bpy.ops.tether.live()
    yield rig
    live.stop()
    assert "Traceback" not in capfd.readouterr().err


def move_goal(place):
    bpy.data.objects["Goal"].location = place
    bpy.context.view_layer.update()


def assert_foot(place, bone="foot"):
    np.testing.assert_allclose(builders.head(bpy.data.objects["Rig"], bone), place, atol=builders.REACHED)


def test_the_rig_follows_its_empty_until_live_mode_is_off(rig):
    assert_foot(FIRST)
    move_goal(SECOND)
    assert_foot(SECOND)
    bpy.ops.tether.live(enable=False)
    move_goal(FIRST)
    assert_foot(SECOND)
    assert not handlers()
    rig.tether.goals[0].influence = 0
    rigging.solve(rig)
    assert_foot((0, 0, 0.1))  # the preview never became the source


def test_one_change_is_one_solve_and_other_changes_cost_none(rig):
    preview, other = live.preview_of(rig), builders.empty("Other")
    before = preview.solves
    for x in range(3):
        other.location.x = x
        rig.select_set(bool(x % 2))
        bpy.context.view_layer.update()
    assert preview.solves == before
    move_goal(SECOND)
    live.on_idle()
    bpy.context.view_layer.update()
    assert preview.solves == before + 1


def test_settings_curves_and_scrubbing_all_show(rig, scene):
    curve, goal = rigging.curve("POLY", [FIRST, SECOND]), rig.tether.goals[0]
    goal.target = curve
    for frame, share in ((250, 1), (1, 0), (84, 1 / 3), (1, 0)):
        scene.frame_set(frame)
        assert_foot(np.add(FIRST, share * np.subtract(SECOND, FIRST)))
    curve.data.splines[0].points[0].co.z = 0.6
    assert_foot((0, -0.2, 0.6))
    builders.activate(curve)
    bpy.ops.object.mode_set(mode="EDIT")
    curve.data.splines[0].points[0].co.z = 0.3
    assert_foot((0, -0.2, 0.3))
    assert not bpy.data.actions


def test_the_reason_and_the_keys_come_once_the_user_lets_go(rig, scene):
    scene.tool_settings.use_keyframe_insert_auto = True
    bpy.context.preferences.edit.use_keyframe_insert_available = False
    for place in (SECOND, FIRST):  # a cancelled move
        move_goal(place)
    live.on_idle()
    scene.frame_set(5)
    live.on_idle()
    assert rig.animation_data is None
    bpy.data.objects["Goal"].location = (0, -2, 1.1)
    live.on_idle()
    assert rig.tether.goals[0].verdict.reason == "Out of reach."
    live.stop()
    rig.pose.bones["thigh"].rotation_quaternion = (1, 0, 0, 0)
    scene.frame_set(5)
    assert_foot((0, -1, 1.1))


def test_a_bake_is_not_disturbed_and_ends_live_mode(rig):
    builders.key(bpy.data.objects["Goal"], "location", {1: FIRST, 5: SECOND})
    rigging.bake(rig, 1, 5)
    assert live.preview_of(rig) is None
    np.testing.assert_allclose(builders.track(rig, "foot", (1, 5)), [FIRST, SECOND], atol=builders.REACHED)
    bpy.ops.tether.back_to_source()
    assert_foot((0, 0, 0.1))


def test_nothing_is_written_while_rendering_and_live_mode_resumes(rig, scene, tmp_path):
    builders.key(bpy.data.objects["Goal"], "location", {1: FIRST, 10: SECOND})
    scene.camera, render = builders.link("Camera", bpy.data.cameras.new("Camera")), scene.render
    render.engine, render.use_motion_blur, render.resolution_x, render.resolution_y = "CYCLES", True, 4, 4
    scene.cycles.samples, scene.cycles.use_denoising, scene.frame_end = 1, False, 10
    scene.frame_set(1)
    seen, cancels = [], []

    def note(*_):
        seen.append([bone.rotation_quaternion[:] for bone in rig.pose.bones])

    watched = [(bpy.app.handlers.render_post, note), (bpy.app.handlers.render_cancel, lambda *_: cancels.append(1))]
    for found, handler in watched:
        found.append(handler)
    note()
    render.filepath = str(tmp_path / "frame")
    bpy.ops.render.render(animation=True)
    assert len(seen) == 11
    render.filepath = str(tmp_path / "frame0001.png" / "frame")  # a frame that can't be saved cancels the render
    with pytest.raises(RuntimeError):
        bpy.ops.render.render(animation=True)
    for found, handler in watched:
        found.remove(handler)
    assert cancels
    assert all(pose == seen[0] for pose in seen)
    scene.frame_set(10)
    assert_foot(SECOND)


def test_a_solve_is_one_undo_step():
    builders.add_goal(builders.leg(), "foot", builders.empty("Goal", FIRST))
    bpy.ops.ed.undo_push(message="Set up")
    bpy.ops.tether.solve("EXEC_DEFAULT", True)
    for step, place in ((bpy.ops.ed.undo, (0, 0, 0.1)), (bpy.ops.ed.redo, FIRST)):
        step()
        assert_foot(place)
    move_goal(SECOND)
    rigging.solve(bpy.data.objects["Rig"])
    assert_foot(SECOND)


def test_undo_a_deleted_target_and_a_reload_leave_no_stale_reference(rig, tmp_path):
    bpy.ops.ed.undo_push(message="First")
    move_goal(SECOND)
    bpy.ops.ed.undo_push(message="Second")
    for step, place in ((bpy.ops.ed.undo, FIRST), (bpy.ops.ed.redo, SECOND)):
        step()
        assert_foot(place)
    move_goal(FIRST)
    assert_foot(FIRST)
    bpy.data.objects.remove(bpy.data.objects["Goal"])
    bpy.context.view_layer.update()
    assert "has no target" in live.preview_of(bpy.data.objects["Rig"]).fault
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "leg.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "leg.blend"))
    rig = bpy.data.objects["Rig"]
    assert (handlers(), live.preview_of(rig)) == ([], None)
    rig.tether.goals[0].target = builders.empty("Goal", SECOND)
    rigging.solve(rig)
    assert_foot(SECOND)


def test_renaming_and_editing_bones_is_followed(rig):
    move_goal(SECOND)
    rig.data.bones["foot"].name = "paw"
    move_goal(FIRST)
    assert_foot(FIRST, "paw")
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("extra").tail = (0, 1, 0)
    move_goal(SECOND)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert_foot(SECOND, "paw")


def test_deleting_the_target_by_hand_or_the_rig_raises_nothing(rig):
    move_goal(SECOND)
    builders.activate(bpy.data.objects["Goal"])
    bpy.ops.object.delete()
    assert live.preview_of(rig).fault
    bpy.data.objects.remove(rig)
    bpy.context.scene.frame_set(2)
    live.on_idle()


def test_disabling_the_addon_leaves_no_handler(rig, addon):
    move_goal(SECOND)
    addon.unregister()
    try:
        assert not handlers()
        move_goal(FIRST)
        assert_foot(SECOND)
    finally:
        addon.register()
