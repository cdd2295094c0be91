"""Goals follow their targets: objects, bones and curves, over their ranges and with their fades."""

import bpy
import builders
import numpy as np
import pytest
import rigging
from builders import REACHED
from mathutils import Euler, Vector

LINE = [(0, 0, 0), (1, 0, 0), (4, 0, 0)]


def xs(rig, frames):
    return builders.track(rig, "tip", frames)[:, 0]


@pytest.mark.parametrize(("timing", "halfway"), [("LENGTH", 2), ("POINT", 1)])
def test_curve_timing(timing, halfway):
    rig = rigging.probe()
    builders.add_goal(rig, "tip", rigging.curve("POLY", LINE), timing=timing)
    rigging.bake(rig, 0, 20)
    assert xs(rig, [0, 10, 20]) == pytest.approx([0, halfway, 4], abs=REACHED)


def test_keyed_progress_overrides_the_timing():
    rig = rigging.probe()
    goal = builders.add_goal(rig, "tip", rigging.curve("POLY", LINE))
    builders.key(goal, "progress", {1: 1, 5: 0.25, 9: 0.5})
    rigging.bake(rig, 1, 9)
    assert xs(rig, [1, 5, 9]) == pytest.approx([4, 1, 2], abs=REACHED)


def test_only_the_chosen_spline_is_followed():
    rig, path = rigging.probe(), rigging.curve("POLY", LINE)
    rigging.add_spline(path, "POLY", [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)], use_cyclic_u=True)
    builders.add_goal(rig, "tip", path, spline=1)
    rigging.bake(rig, 0, 8)
    corners = [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1), (0, 0.5, 1), (0, 0, 1)]
    assert np.allclose(builders.track(rig, "tip", [0, 2, 4, 6, 7, 8]), corners, atol=REACHED)


def test_several_goals_follow_their_curves_over_their_own_ranges():
    rig = builders.biped()
    left, right = np.array([(0.6, -0.1, 1.4), (0.4, -0.3, 1.3)]), np.array([(-0.5, -0.2, 1.2), (-0.4, -0.3, 1.6)])
    builders.add_goal(rig, "hand.L", rigging.curve("POLY", left, "Left"), chain_length=2)
    ranged = {"use_frame_range": True, "frame_start": 4, "frame_end": 8}
    builders.add_goal(rig, "hand.R", rigging.curve("POLY", right, "Right"), chain_length=2, **ranged)
    rig.tether.smoothness = 0
    rest = builders.head(rig, "hand.R")
    rigging.bake(rig, 1, 11)
    assert np.allclose(builders.track(rig, "hand.L", range(1, 12)), np.linspace(*left, 11), atol=REACHED)
    assert np.allclose(builders.track(rig, "hand.R", range(4, 9)), np.linspace(*right, 5), atol=REACHED)
    assert np.allclose(builders.track(rig, "hand.R", [1, 3, 9, 11]), rest, atol=REACHED)


@pytest.mark.parametrize(("axis", "column", "sign"), [("Y", 1, 1), ("-X", 0, -1), ("Z", 2, 1)])
def test_the_forward_axis_follows_the_tangent(axis, column, sign):
    rig = rigging.probe()
    builders.add_goal(rig, "tip", rigging.curve("POLY", [(0, 0, 0), (3, 0, 4)]), "POSE", forward_axis=axis)
    rigging.bake(rig, 1, 3)
    (matrix,) = builders.play(rig, [2])[0]
    assert np.allclose([sign * matrix[:3, column], matrix[:3, 3]], [(0.6, 0, 0.8), (1.5, 0, 2)], atol=1e-3)


def test_fades_ease_from_the_source_and_multiply_keyed_influence():
    rig = rigging.probe()
    goal = builders.add_goal(rig, "tip", builders.empty("Goal", (1, 0, 0)), fade_in=4, fade_out=8)
    rig.tether.smoothness = 0
    builders.key(goal, "influence", {6: 1, 8: 0.5})
    rigging.bake(rig, 0, 20)
    assert xs(rig, [0, 1, 2, 4, 10, 16, 20]) == pytest.approx([0, 5 / 32, 0.5, 1, 0.5, 0.25, 0], abs=REACHED)


def test_the_effector_is_a_point_of_the_bone():
    rig, target = builders.leg(), builders.empty("Goal", (0.1, -0.3, 0.3))
    builders.add_goal(rig, "foot", target, head_tail=0.5, offset=(0.02, 0.01, -0.05))
    rigging.solve(rig)
    assert (rig.pose.bones["foot"].matrix @ Vector((0.02, 0.11, -0.05)) - target.location).length < REACHED


def test_an_orientation_ignores_the_target_s_place_and_stretch():
    rig, target = rigging.probe(), builders.empty("Goal", (5, 5, 5))
    target.rotation_euler, target.scale = (0.3, 1, 2), (1, 3, 0.2)
    builders.add_goal(rig, "tip", target, "ORIENTATION")
    rigging.solve(rig)
    assert np.allclose(rigging.pose(rig)[0], Euler((0.3, 1, 2)).to_matrix().to_4x4(), atol=1e-3)


def test_a_bone_of_another_rig_is_followed():
    other, rig = builders.leg("Other"), rigging.probe()
    builders.key(other.pose.bones["thigh"], "rotation_quaternion", {1: (1, 0, 0, 0), 5: (0.8, 0.6, 0, 0)})
    builders.add_goal(rig, "tip", other, subtarget="foot")
    rigging.bake(rig, 1, 5)
    frames = range(1, 6)
    assert np.allclose(builders.track(rig, "tip", frames), builders.track(other, "foot", frames), atol=REACHED)


@pytest.mark.parametrize("hiding", ["eye", "disabled", "excluded", "disabled collection"])
def test_hidden_targets_are_followed(scene, hiding):
    rig, target = rigging.probe(), rigging.curve("POLY", LINE)
    builders.key(target, "location", {1: (0, 0, 0), 3: (10, 0, 0)})
    builders.add_goal(rig, "tip", target)
    collection = bpy.data.collections.new("Targets")
    scene.collection.children.link(collection)
    collection.objects.link(target)
    scene.collection.objects.unlink(target)
    target.hide_set(hiding == "eye")
    target.hide_viewport, collection.hide_viewport = hiding == "disabled", hiding == "disabled collection"
    bpy.context.view_layer.layer_collection.children["Targets"].exclude = hiding == "excluded"
    rigging.bake(rig, 1, 3)
    assert xs(rig, [1, 2, 3]) == pytest.approx([0, 7, 14], abs=REACHED)
    assert not target.visible_get()


def by_parent(rig, target):
    rigging.parent_to_bone(target, rig, "hand.R")


def by_grandparent(rig, target):
    target.parent = rigging.parent_to_bone(builders.empty("Prop"), rig, "hand.R")


def by_child_of(rig, target):
    constraint = target.constraints.new("CHILD_OF")
    constraint.target, constraint.subtarget = rig, "hand.R"


@pytest.mark.parametrize("carry", [by_parent, by_grandparent, by_child_of])
def test_a_target_carried_by_the_rig_is_met_without_drift(carry):
    rig, target = builders.biped(), builders.empty("Grip", (-0.72, -0.1, 1.45))
    carry(rig, target)
    builders.add_goal(rig, "hand.L", target)
    builders.add_goal(rig, "hand.R", builders.empty("Goal", (0, -0.35, 1.3)))
    rigging.solve(rig)
    first = rigging.pose(rig)
    assert builders.head(rig, "hand.L") == pytest.approx(target.matrix_world.translation[:], abs=REACHED)
    assert builders.head(rig, "hand.R") == pytest.approx((0, -0.35, 1.3), abs=REACHED)
    for _ in range(3):
        rigging.solve(rig)
    assert np.allclose(rigging.pose(rig), first, atol=1e-4)


def test_a_goal_parented_to_the_shin_does_not_drift():
    rig = builders.leg()
    target = rigging.parent_to_bone(builders.empty("Goal", (0, -0.12, 0.26)), rig, "shin")
    builders.add_goal(rig, "foot", target, head_tail=1)
    rigging.solve(rig)
    first = rigging.pose(rig)
    for _ in range(20):
        rigging.solve(rig)
    assert np.allclose(rigging.pose(rig), first, atol=1e-5)
    assert (rig.pose.bones["foot"].tail - target.matrix_world.translation).length < REACHED


def test_a_bone_of_the_same_rig_is_met():
    rig = builders.biped()
    builders.add_goal(rig, "hand.L", rig, subtarget="hand.R")
    rigging.solve(rig)
    assert builders.head(rig, "hand.L") == pytest.approx(builders.head(rig, "hand.R"), abs=REACHED)


def copy_location(rig, target, bone="shin.L"):
    constraint = target.constraints.new("COPY_LOCATION")
    constraint.target, constraint.subtarget = rig, bone


def drive(rig, target):
    variable = target.driver_add("location", 0).driver.variables.new()
    variable.type = "TRANSFORMS"
    variable.targets[0].id, variable.targets[0].bone_target = rig, "shin.L"


def hook(rig, target):
    modifier = target.modifiers.new("Hook", "HOOK")
    modifier.object = rigging.parent_to_bone(builders.empty("Handle"), rig, "thigh.L")


def pin_to_skin(rig, target):
    skin = builders.link("Skin", bpy.data.meshes.new("Skin"))
    skin.data.from_pydata([(0, 0, 0)], [], [])
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    target.parent, target.parent_type = skin, "VERTEX"


@pytest.mark.parametrize(
    ("tie", "message"),
    [
        (copy_location, 'constraint "Copy Location" of "Path"'),
        (drive, 'a driver of "Path"'),
        (hook, 'modifier "Hook" of "Path"'),
        (pin_to_skin, 'modifier "Armature" of "Skin"'),
        (lambda rig, target: rigging.parent_to_bone(target, rig, "foot.L"), 'moves with bone "foot.L" itself'),
    ],
)
def test_other_ties_to_the_rig_are_refused_by_name(tie, message):
    rig, target = builders.biped(), rigging.curve("POLY", LINE)
    tie(rig, target)
    builders.add_goal(rig, "foot.L", target)
    with pytest.raises(RuntimeError, match=f'Goal "foot.L".*{message}'):
        rigging.solve(rig)


def test_a_tie_to_a_bone_that_stays_put_is_fine():
    rig, target = builders.biped(), builders.empty("Goal")
    copy_location(rig, target, "head")
    builders.add_goal(rig, "hand.L", target, chain_length=2)
    rig.pose.bones["spine"].tether.leave_out = rig.pose.bones["hips"].tether.leave_out = True
    rigging.solve(rig)
    assert builders.head(rig, "hand.L") == pytest.approx((0, 0, 1.5), abs=REACHED)


def aim_at(goal, target, **settings):
    for name, value in {"target": target, **settings}.items():
        setattr(goal, name, value)


BAD_GOALS = {
    "has no target": lambda goal: bpy.data.objects.remove(goal.target),
    "was deleted or is in no scene": lambda goal: bpy.context.scene.collection.objects.unlink(goal.target),
    'no bone "toe"': lambda goal: setattr(goal, "bone", "toe"),
    "no bone is chosen": lambda goal: setattr(goal, "bone", ""),
    '"Other" has no bone "wing"': lambda goal: aim_at(goal, builders.leg("Other"), subtarget="wing"),
    "not a number on frame 1": lambda goal: setattr(goal.target, "location", (np.nan, 0, 0)),
    "scaled to nothing": lambda goal: setattr(goal.target, "scale", (0, 0, 0)),
    "is empty": lambda goal: goal.target.data.splines.clear(),
    "has no spline 2": lambda goal: setattr(goal, "spline", 2),
    'curve "Dot".*no length': lambda goal: aim_at(goal, rigging.curve("NURBS", [(1, 1, 1)] * 4, "Dot")),
    "at least two points": lambda goal: aim_at(goal, rigging.curve("POLY", [(1, 1, 1)], "Dot")),
    "ends before it starts": lambda goal: aim_at(goal, goal.target, use_frame_range=True, frame_end=-3),
}


@pytest.mark.parametrize("message", BAD_GOALS)
def test_a_bad_goal_is_named_and_can_be_turned_off(message):
    rig = builders.leg()
    builders.add_goal(rig, "shin", builders.empty("Knee", (0, -0.3, 0.7)))
    goal = builders.add_goal(rig, "foot", rigging.curve("POLY", LINE))
    BAD_GOALS[message](goal)
    before = rigging.pose(rig)
    with pytest.raises(RuntimeError, match=f'Goal "foot".*{message}'):
        rigging.solve(rig)
    assert np.array_equal(rigging.pose(rig), before)
    goal.enabled = False
    rigging.solve(rig)
    assert builders.head(rig, "shin") == pytest.approx((0, -0.3, 0.7), abs=REACHED)


def test_a_rig_with_no_goal_says_so():
    with pytest.raises(RuntimeError, match="no goal"):
        rigging.solve(builders.leg())
