"""Add Goal, Add Pin, Follow Curve and Remove Goal, with no window."""

import bpy
import builders
import numpy as np
import pytest
import rigging

from tether_ik.scene.rig.selection import active_rig, select_bones


@pytest.mark.parametrize("mode", ["OBJECT", "POSE"])
@pytest.mark.parametrize("scale", [(1, 1, 1), (-0.01, 0.02, 0.01)])
def test_goals_for_the_selected_bones_move_nothing(mode, scale):
    rig = builders.biped()
    rig.location, rig.rotation_euler, rig.scale = (0.1, 0.2, 0.3), (1, 0.4, 0), scale
    rig.pose.bones["spine"].rotation_quaternion = (0.9, 0.3, 0.1, 0.3)
    rig.tether.floating_bone = "hips"
    bpy.ops.object.mode_set(mode=mode)
    select_bones(rig, ["foot.L", "foot.R"])
    bpy.ops.tether.add_pin()
    select_bones(rig, ["hand.L"])
    bpy.ops.tether.add_goal()
    assert [(goal.bone, goal.kind, goal.pin) for goal in rig.tether.goals] == [
        ("foot.L", "POSE", True),
        ("foot.R", "POSE", True),
        ("hand.L", "POSITION", False),
    ]
    assert (bpy.context.active_object, rig.mode) == (rig, mode)
    before = rigging.pose(rig)
    assert rig.tether.goals[2].target.location[:] == pytest.approx(builders.head(rig, "hand.L"), abs=1e-6)
    bpy.ops.tether.solve()
    assert np.allclose(rigging.pose(rig), before, atol=1e-5 * abs(scale[0]))
    assert not any(goal.missed for goal in rig.tether.goals)


def test_options_do_not_linger_and_names_stay_apart():
    rig = builders.leg()
    bpy.ops.tether.add_goal(bone="foot", target=builders.empty("Mark").name, kind="ORIENTATION", pin=True)
    bpy.ops.tether.add_goal(bone="foot")
    first, second = rig.tether.goals
    assert (first.name, first.kind, first.pin, first.target.name) == ("foot", "ORIENTATION", True, "Mark")
    assert (second.name, second.kind, second.pin, second.target.name) == ("foot 2", "POSITION", False, "foot Goal")


def test_follow_curve_fades_and_add_goal_does_not():
    rig, path = builders.biped(), rigging.curve("POLY", [(0, 0, 1), (1, 0, 1)])
    path.select_set(True)
    select_bones(rig, ["hand.L"])
    bpy.ops.tether.follow_curve()
    bpy.ops.tether.add_goal(bone="hand.R", target="Path")
    assert [(goal.target, goal.fade_in, goal.fade_out) for goal in rig.tether.goals] == [(path, 10, 10), (path, 0, 0)]


def test_the_rig_stays_at_hand_while_its_target_is_active():
    rig = builders.leg()
    bpy.ops.tether.add_goal(bone="foot")
    builders.activate(rig.tether.goals[0].target)
    assert active_rig(bpy.context) == rig
    builders.activate(builders.empty("Stranger"))
    assert not bpy.ops.tether.add_goal.poll()


@pytest.mark.parametrize(
    ("operator", "options", "message"),
    [
        ("add_goal", {"bone": "fot"}, 'no bone "fot".*"foot"'),
        ("add_goal", {"bone": "foot", "target": "Marc"}, 'no object "Marc".*"Mark"'),
        ("add_goal", {}, "No bone .* is selected"),
        ("add_pin", {}, "No bone .* is selected"),
        ("follow_curve", {"bone": "foot"}, "Select one curve"),
        ("follow_curve", {"bone": "foot", "curve": "Mark"}, '"Mark" is not a curve'),
        ("remove_goal", {}, "no goal number 0"),
        ("move_goal", {"index": 4}, "no goal number 4"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(operator, options, message):
    rig = builders.leg()
    builders.empty("Mark")
    select_bones(rig, [])
    with pytest.raises(RuntimeError, match=message):
        getattr(bpy.ops.tether, operator)(**options)
    assert (len(rig.tether.goals), len(bpy.data.objects)) == (0, 2)


def test_each_operator_is_one_undo_step():
    builders.biped()
    bpy.ops.ed.undo_push()
    select_bones(bpy.data.objects["Rig"], ["foot.L", "foot.R"])
    bpy.ops.ed.undo_push()
    counts = []
    bpy.ops.tether.add_pin("EXEC_DEFAULT", True)
    bpy.ops.tether.remove_goal("EXEC_DEFAULT", True)
    for step in (bpy.ops.ed.undo, bpy.ops.ed.undo, bpy.ops.ed.redo):
        step()
        counts.append((len(bpy.data.objects["Rig"].tether.goals), len(bpy.data.objects)))
    assert counts == [(2, 3), (0, 1), (2, 3)]
