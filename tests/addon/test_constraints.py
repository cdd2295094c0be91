"""Small rigs with constraints and drivers: what is modelled, what is corrected, and what is named."""

import bpy
import builders
import numpy as np
import pytest
from control_rigs import changed, channels, constrain, gap

from tether_ik.core import ikcore
from tether_ik.jobs.bake import bake
from tether_ik.jobs.solve import solve
from tether_ik.progress import run
from tether_ik.scene.control_rig import read_rigging
from tether_ik.scene.rig.armature import read_skeleton
from tether_ik.scene.rig.channels import Channels
from tether_ik.scene.rig.sampling import read_world

BONES = [
    ("root", None, (0, 0, 0), (0, 0.1, 0.3)),
    ("lead", "root", (0.5, 0, 0.3), (0.7, 0.2, 0.4)),
    ("arm", "root", (0, 0.1, 0.3), (0.1, 0.1, 0.7)),
    ("owner", "arm", (0.1, 0.1, 0.7), (0, 0.3, 1.0)),
    ("tip", "owner", (0, 0.3, 1.0), (0, 0.3, 1.1)),
]
LOCAL = {"owner_space": "LOCAL", "target_space": "LOCAL"}
MODELLED = [
    *(("COPY_TRANSFORMS", {"mix_mode": mix, **LOCAL}) for mix in ikcore.figure.constraints.CopyTransforms.mixes),
    ("COPY_TRANSFORMS", {}),
    ("COPY_TRANSFORMS", {"head_tail": 0.5, "owner_space": "POSE"}),
    ("COPY_LOCATION", {"head_tail": 1, "use_y": False}),
    ("COPY_LOCATION", {"invert_x": True, "use_offset": True, **LOCAL}),
    ("COPY_ROTATION", {}),
    ("COPY_ROTATION", {"use_x": False, "invert_z": True}),
    *(
        ("COPY_ROTATION", {"mix_mode": mix, "use_y": False, "euler_order": "ZXY", **LOCAL})
        for mix in ikcore.figure.constraints.CopyRotation.mixes
    ),
    ("DAMPED_TRACK", {"track_axis": "TRACK_NEGATIVE_X", "head_tail": 0.3}),
]


def scramble(rig, random):
    for bone in rig.pose.bones:
        bone.rotation_quaternion = ikcore.figure.rotations.from_vector(random.normal(0, 0.3, 3))
        bone.location, bone.scale = random.normal(0, 0.1, 3), [random.uniform(0.8, 1.2)] * 3
    rig.rotation_euler, rig.location, rig.scale = random.normal(0, 0.5, 3), (1, 2, 3), (2, 2, 2)
    bpy.context.view_layer.update()


def model_error(rig):
    """How far the solver's skeleton is from Blender's pose, after controls have moved on from what was read."""
    table, layer, frames = Channels(rig), bpy.context.view_layer, np.array([1])
    rigging = read_rigging(rig, read_skeleton(rig))
    rigging.read_frame(0, layer.depsgraph)
    source = table.pose(table.read()[None], np.array([rig.matrix_world]), frames)
    fit = rigging.fit(ikcore.Problem(rigging.skeleton, [ikcore.PoseGoal("tip", np.eye(4))], source))
    assert not fit.problem.source.corrections
    moved = fit.problem.source.spread(1)
    for name in ("root", "lead", "arm"):
        turn = rig.pose.bones[name].rotation_quaternion = (0.96, 0.0, 0.28, 0.0)
        moved.rotation[0, rigging.skeleton.index(name)] = turn
    layer.update()
    tip = rigging.skeleton.index("tip")
    return np.abs(fit.problem.skeleton.world(moved)[0, tip] - read_world(table)[tip]).max()


@pytest.mark.parametrize(("kind", "values"), MODELLED)
def test_a_modelled_constraint_does_what_blender_does(kind, values):
    rig, random = builders.armature(BONES), np.random.default_rng(3)
    constraint = constrain(rig, "owner", kind, "lead", **values)
    for constraint.influence in (1, 0.4):
        scramble(rig, random)
        assert model_error(rig) < 2e-5


@pytest.mark.parametrize("parent", [None, "arm"])
def test_a_parent_switch_is_modelled_at_its_setting(parent):
    rig = builders.armature([(name, parent if name == "owner" else above, *ends) for name, above, *ends in BONES])
    targets = constrain(rig, "owner", "ARMATURE").targets
    for name, weight in (("root", 0), ("lead", 1)):
        target = targets.new()
        target.target, target.subtarget, target.weight = rig, name, weight
    scramble(rig, np.random.default_rng(4))
    assert model_error(rig) < 2e-5


@pytest.mark.parametrize("target", ["lead", None], ids=["bone", "object"])
def test_child_of_is_modelled(target):
    rig = builders.armature(BONES)
    constraint = constrain(rig, "owner", "CHILD_OF", target or builders.empty("Prop", (1, 0, 1)))
    for constraint.influence in (1, 0.4):
        scramble(rig, np.random.default_rng(7))
        assert model_error(rig) < 5e-5


def test_a_connected_bone_keeps_its_head():
    rig = builders.armature(BONES)
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones["owner"].use_connect = True
    bpy.ops.object.mode_set(mode="OBJECT")
    constrain(rig, "owner", "COPY_TRANSFORMS", "lead")
    scramble(rig, np.random.default_rng(5))
    assert model_error(rig) < 2e-5


def test_a_copy_of_another_object_is_modelled():
    rig, prop = builders.armature(BONES), builders.empty("Prop", (1, 1, 1))
    prop.rotation_euler = (0.3, 0.2, 0.1)
    constrain(rig, "owner", "COPY_ROTATION", prop, influence=0.7)
    scramble(rig, np.random.default_rng(6))
    assert model_error(rig) < 2e-5


def test_a_plain_rig_is_solved_as_it_is():
    rig = builders.leg()
    constrain(rig, "shin", "LIMIT_ROTATION", owner_space="LOCAL")
    skeleton = read_skeleton(rig)
    rigging, problem = read_rigging(rig, skeleton), ikcore.Problem(skeleton, [])
    assert rigging.skeleton is skeleton
    assert rigging.fit(problem).problem is problem
    assert not rigging.watched


def with_transformation(rig):
    values = {"map_from": "ROTATION", "map_to": "ROTATION", "from_min_x_rot": -2, "from_max_x_rot": 2}
    constrain(rig, "forearm.L", "TRANSFORM", "spine", to_min_x_rot=-0.6, to_max_x_rot=0.6, **values, **LOCAL)


def with_driver(rig):
    rig.pose.bones["forearm.L"].rotation_mode = "XYZ"
    driver = rig.pose.bones["forearm.L"].driver_add("rotation_euler", 0).driver
    variable = driver.variables.new()
    variable.type, driver.expression = "TRANSFORMS", "0.4 * var"
    source = variable.targets[0]
    source.id, source.bone_target, source.transform_type, source.transform_space = rig, "spine", "ROT_X", "LOCAL_SPACE"


@pytest.mark.parametrize("complicate", [with_transformation, with_driver])
def test_what_is_not_modelled_is_corrected(complicate):
    rig, place = builders.biped(), (0.4, -0.55, 1.2)
    complicate(rig)
    builders.add_goal(rig, "hand.L", builders.moving_empty("Cup", [place, (0.4, -0.5, 1.25)]))
    bpy.context.scene.frame_set(1)
    report = solve(bpy.context, rig)
    assert abs(rig.pose.bones["spine"].rotation_quaternion.x) > 0.01
    assert gap(rig, "hand.L", place) < builders.REACHED
    assert report.goals[0].met
    assert not report.warnings
    assert run(bake(bpy.context, rig, 1, 2)).goals[0].met
    assert np.allclose(builders.track(rig, "hand.L", [1, 2]), [place, (0.4, -0.5, 1.25)], atol=builders.REACHED)


@pytest.mark.parametrize("job", [solve, lambda context, rig: run(bake(context, rig, 1, 2))])
def test_a_miss_that_remains_names_the_bone_and_the_constraint(job):
    rig, place = builders.biped(), (0.5, -0.2, 1.1)
    constrain(rig, "hand.L", "LIMIT_LOCATION", name="Shelf", use_min_z=True, min_z=1.3)
    builders.add_goal(rig, "hand.L", builders.empty("Cup", place))
    report = job(bpy.context, rig)
    assert not report.goals[0].met
    assert report.goals[0].miss == pytest.approx(gap(rig, "hand.L", place), abs=1e-5)
    assert report.goals[0].miss == pytest.approx(0.2, abs=1e-3)
    assert any('constraint "Shelf" of bone "hand.L"' in warning for warning in report.warnings)


def test_an_ik_chain_that_reaches_for_another_object_is_named():
    rig = builders.biped()
    constrain(rig, "forearm.L", "IK", builders.empty("Rail", (0.6, -0.2, 1.4)), name="Grip", chain_count=2)
    builders.add_goal(rig, "hand.L", builders.empty("Cup", (0.5, -0.2, 1.3)))
    report = solve(bpy.context, rig)
    assert not report.goals[0].met
    assert any('constraint "Grip" of bone "forearm.L"' in warning for warning in report.warnings)


def test_an_animated_influence_is_followed():
    rig = builders.armature(BONES)
    constraint = constrain(rig, "owner", "COPY_ROTATION", "lead")
    for frame, constraint.influence in ((1, 0), (6, 1)):
        constraint.keyframe_insert("influence", frame=frame)
    builders.add_goal(rig, "tip", builders.empty("Cup", (0.3, 0.3, 0.8)))
    run(bake(bpy.context, rig, 1, 6))
    assert np.allclose(builders.track(rig, "tip", range(1, 7)), (0.3, 0.3, 0.8), atol=builders.REACHED)


def ik_biped(pole):
    """The biped, whose left arm reaches for a control of its own and whose hand turns with that."""
    extra = [("grip", None, (0.72, 0, 1.45), (0.82, 0, 1.45)), ("elbow", None, (0.46, 0.5, 1.45), (0.46, 0.6, 1.45))]
    rig = builders.armature(builders.TRUNK + builders.limbs("L", 1) + extra)
    solver = constrain(rig, "forearm.L", "IK", "grip", chain_count=2)
    if pole:
        solver.pole_target, solver.pole_subtarget, solver.pole_angle = rig, "elbow", np.pi
    constrain(rig, "hand.L", "COPY_ROTATION", "grip")
    bpy.context.view_layer.update()
    return rig


@pytest.mark.parametrize("pole", [False, True])
def test_a_hand_made_ik_arm_is_posed_by_its_controls(pole):
    rig = ik_biped(pole)
    cup, before = builders.empty("Cup", (0.3, -0.6, 1.2)), channels(rig)
    cup.rotation_euler = (0.3, 0.2, 3.0)
    builders.add_goal(rig, "hand.L", cup, "POSE")
    assert solve(bpy.context, rig).goals[0].met
    assert gap(rig, "hand.L", cup.location) < 2 * builders.REACHED
    assert np.allclose(rig.pose.bones["hand.L"].matrix, cup.matrix_world, atol=1e-3)
    assert {"grip", "spine"} <= changed(rig, before)
    assert "hand.L" not in changed(rig, before)


def test_a_hinge_with_a_widget_is_no_tweak():
    rig = builders.armature(BONES)
    constrain(rig, "lead", "DAMPED_TRACK", "tip")
    turntable = rig.pose.bones["root"]
    turntable.custom_shape, turntable.lock_rotation = builders.empty("Widget"), (True, False, True)
    before = channels(rig)
    builders.add_goal(rig, "tip", builders.empty("Cup", (0.3, 0.3, 0.8)))
    assert solve(bpy.context, rig).goals[0].met
    assert "root" in changed(rig, before)


def test_a_bone_that_follows_another_cannot_float():
    rig = builders.armature(BONES)
    constrain(rig, "owner", "COPY_TRANSFORMS", "lead", name="Follow")
    rig.tether.floating_bone = "owner"
    builders.add_goal(rig, "tip", builders.empty("Cup"))
    with pytest.raises(ikcore.TetherError, match='"owner" can\'t float: its constraint "Follow"'):
        solve(bpy.context, rig)
