"""Each kind of bad input, through Solve, Bake and the command: the right result, or its cause and no change."""

import re
from pathlib import Path

import baking
import bpy
import builders
import commands
import numpy as np
import pytest
import rigging

from tether_ik.properties.format import FORMAT_VERSION

NAN, INF = float("nan"), float("inf")


def kicking_leg():
    """The Leg with keys of its own, and a goal for its foot."""
    rig = commands.kicking_leg()
    baking.key_turns(rig.pose.bones["thigh"], {1: (0, 0, 0), 3: (0.1, 0, 0)})
    return rig


def put(owner, **values):
    for name, value in values.items():
        setattr(owner, name, value)
    return owner


def goal(rig):
    return rig.tether.goals[0]


def still_target(rig, **values):
    goal(rig).target = put(builders.empty("Still", commands.kick()[-1]), **values)


def spoil_key(curve, value=NAN):
    curve.keyframe_points[0].co.y = value


def cross_limits(rig):
    put(rig.pose.bones["shin"].tether, joint="HINGE", use_limit=(True,) * 3, angle_min=(1, 0, 0), angle_max=(0.5, 0, 0))


def remove_bone(rig, name):
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.remove(rig.data.edit_bones[name])
    bpy.ops.object.mode_set(mode="OBJECT")


def add_bones(rig, count):
    bpy.ops.object.mode_set(mode="EDIT")
    for _ in range(count):
        rig.data.edit_bones.new("spare").tail = (0, 0, 1)
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def tweak(rig):
    baking.push_down(rig).select = True
    tracks = rig.animation_data.nla_tracks
    tracks.active = tracks[0]
    rig.animation_data.use_tweak_mode = True


def add_vanished_prop(rig):
    """Animators hide what a bone carries by scaling it to nothing."""
    bpy.ops.object.mode_set(mode="EDIT")
    put(rig.data.edit_bones.new("prop"), tail=(0, 0, 1), parent=rig.data.edit_bones["shin"])
    bpy.ops.object.mode_set(mode="OBJECT")
    rig.pose.bones["prop"].scale = (0, 0, 0)


def exclude(rig):
    collection, scene = bpy.data.collections.new("Away"), bpy.context.scene
    scene.collection.children.link(collection)
    collection.objects.link(goal(rig).target)
    scene.collection.objects.unlink(goal(rig).target)
    bpy.context.view_layer.layer_collection.children["Away"].exclude = True


def add_stub(rig):
    """Blender drops a bone with no length at all, but keeps one that is too short to have a direction."""
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    stub = put(bones.new("stub"), head=(0, 0, 0.6), tail=(0, 2e-6, 0.6), parent=bones["thigh"])
    bones["shin"].parent = stub
    bpy.ops.object.mode_set(mode="OBJECT")
    assert "stub" in rig.pose.bones


REFUSED = {
    "missing bone": (lambda rig: remove_bone(rig, "foot"), 'no bone "foot"'),
    "missing floating bone": (lambda rig: put(rig.tether, floating_bone="pelvis"), '"pelvis"'),
    "missing target": (lambda rig: bpy.data.objects.remove(goal(rig).target), "has no target"),
    "empty curve": (
        lambda rig: put(goal(rig), target=builders.link("Path", bpy.data.curves.new("", "CURVE"))),
        "empty",
    ),
    "curve of no length": (lambda rig: put(goal(rig), target=rigging.curve("POLY", [(1, 1, 1)] * 3)), "no length"),
    "NaN in a curve": (lambda rig: put(goal(rig), target=rigging.curve("POLY", [(0, 0, 0), (NAN, 0, 1)])), "number"),
    "rig of zero scale": (lambda rig: put(rig, scale=(0, 0, 0)), "scale"),
    "flat rig": (lambda rig: put(rig, scale=(1, 0, 1)), "scale"),
    "bone of zero scale": (lambda rig: put(rig.pose.bones["shin"], scale=(0, 0, 0)), '"shin".*scale'),
    "NaN in a target": (lambda rig: still_target(rig, location=(NAN, 0, 0)), '"Still".*not a number'),
    "NaN in the rig's place": (lambda rig: put(rig, location=(NAN, 0, 0)), "not a number"),
    "NaN in a key": (lambda rig: spoil_key(baking.curve(rig, "thigh", "rotation_quaternion", 1)), '"thigh".*number'),
    "NaN in a pose": (lambda rig: put(rig.pose.bones["shin"], location=(NAN, 0, 0)), '"shin".*number'),
    "NaN in an offset": (lambda rig: put(goal(rig), offset=(NAN, 0, 0)), 'offset of goal "foot"'),
    "NaN in a weight": (lambda rig: put(goal(rig), weight=NAN), 'weight.*goal "foot"'),
    "NaN in an influence": (lambda rig: put(goal(rig), influence=NAN), 'influence of goal "foot"'),
    "NaN in a limit": (lambda rig: put(rig.pose.bones["shin"], ik_max_x=NAN), '"shin"'),
    "limits the wrong way round": (cross_limits, '"shin"'),
    "Rest Position": (lambda rig: put(rig.data, pose_position="REST"), "Rest Position"),
    "a newer format": (lambda rig: put(rig.tether, format_version=FORMAT_VERSION + 1), "newer Tether.*Update"),
}
BAKE_REFUSED = {
    "backward range": (lambda rig: put(rig.tether, use_frame_range=True, frame_start=5, frame_end=4), "no frames"),
    "endless range": (lambda rig: put(rig.tether, use_frame_range=True, frame_end=2**31 - 1), "leaves the timeline"),
    "too many frames": (lambda rig: put(add_bones(rig, 20).tether, use_frame_range=True, frame_end=10**6), "too many"),
    "NaN in the smoothness": (lambda rig: put(rig.tether, smoothness=NAN), "smoothness"),
    "tweak mode": (tweak, "[Tt]weak"),
}
MET = {
    "hidden": lambda rig: put(goal(rig).target, hide_viewport=True),
    "excluded": exclude,
    "a bone of next to no length": add_stub,
    "zero scale outside the chain": add_vanished_prop,
    "a quaternion of zeros": lambda rig: put(rig.pose.bones["shin"], rotation_quaternion=(0, 0, 0, 0)),
    "a pin of no weight": lambda rig: put(goal(rig), pin=True, weight=0),
    "a huge weight": lambda rig: put(goal(rig), weight=3e38),
    "frames below zero": lambda rig: put(rig.tether, use_frame_range=True, frame_start=-3, frame_end=3),
}
STILL = {
    "all weights zero": lambda rig: put(goal(rig), weight=0),
    "no influence": lambda rig: put(goal(rig), influence=0),
    "every joint locked": lambda rig: [put(bone, lock_rotation=(True,) * 3) for bone in rig.pose.bones],
}


def spoilt(spoil):
    rig = kicking_leg()
    spoil(rig)
    bpy.context.view_layer.objects.active = rig
    bpy.context.scene.frame_set(1)
    return rig


@pytest.mark.parametrize(
    ("operator", "case"), [*(("solve", case) for case in REFUSED), *(("bake", case) for case in REFUSED | BAKE_REFUSED)]
)
def test_the_cause_is_named_and_nothing_changes(operator, case):
    spoil, cause = (REFUSED | BAKE_REFUSED)[case]
    rig = spoilt(spoil)
    before = repr(baking.state(rig))  # as text, in which NaN equals itself
    with pytest.raises(RuntimeError, match=cause) as refusal:
        getattr(bpy.ops.tether, operator)()
    assert "Traceback" not in str(refusal.value)
    assert repr(baking.state(rig)) == before


@pytest.mark.parametrize("operator", ["solve", "bake"])
@pytest.mark.parametrize("case", MET)
def test_an_oddity_does_not_stop_the_goal(operator, case):
    rig = spoilt(MET[case])
    getattr(bpy.ops.tether, operator)()
    assert builders.head(rig, "foot") == pytest.approx(commands.kick()[0], abs=builders.REACHED)


@pytest.mark.parametrize("operator", ["solve", "bake"])
@pytest.mark.parametrize("case", STILL)
def test_with_nothing_to_do_nothing_moves(operator, case):
    rig = spoilt(STILL[case])
    before = baking.pose(rig)
    getattr(bpy.ops.tether, operator)()
    assert baking.pose(rig) == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize("operator", ["solve", "bake"])
@pytest.mark.parametrize("distance", [1e6, 1e20, INF])
def test_a_target_however_far_is_missed_with_a_finite_pose(operator, distance):
    rig = spoilt(lambda rig: still_target(rig, location=(0, -distance, 0)))
    getattr(bpy.ops.tether, operator)()
    assert goal(rig).missed
    assert np.isfinite(baking.pose(rig)).all()


def test_a_limit_rotation_the_wrong_way_round_holds_its_minimum_as_in_blender():
    rig = kicking_leg()
    shin = rig.pose.bones["shin"]
    put(shin.constraints.new("LIMIT_ROTATION"), owner_space="LOCAL", use_limit_x=True, min_x=1, max_x=0.5)
    bpy.ops.tether.solve()
    assert shin.rotation_quaternion.angle == pytest.approx(1, abs=1e-4)
    assert goal(rig).missed


def test_the_command_fails_each_bad_file_with_its_cause_and_bakes_the_odd_ones(tmp_path):
    refused = REFUSED | BAKE_REFUSED
    for case, spoil in (MET | {case: spoil for case, (spoil, _) in refused.items()}).items():
        spoilt(spoil)
        commands.save(tmp_path / "in" / f"{case}.blend")
    spoilt(lambda rig: bpy.ops.object.mode_set(mode="EDIT"))
    commands.save(tmp_path / "in" / "saved in Edit Mode.blend")
    status, report = commands.tether("bake", tmp_path / "in", "--max-miss", builders.REACHED, output=tmp_path / "out")
    assert status == 1
    entries = {Path(entry["input"]).stem: entry for entry in report["files"]}
    for case, (_, cause) in refused.items():
        assert re.search(cause, entries[case]["error"] or ""), case
        assert "--verbose" not in entries[case]["error"], case
    baked = [*MET, "saved in Edit Mode"]
    assert {case: entries[case]["error"] or entries[case]["status"] for case in baked} == dict.fromkeys(baked, "done")
    assert commands.contents(tmp_path / "out") == sorted(f"{case}.blend" for case in baked)
