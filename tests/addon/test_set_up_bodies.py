"""Set Up Character on skeletons that are easy to misread."""

import bpy
import builders
import characters
import numpy as np
import pytest
from mathutils import Vector

from tether_ik.jobs.dragging import Drag
from tether_ik.jobs.set_up import set_up
from tether_ik.progress import run
from tether_ik.scene.rig.limits import read_joint
from tether_ik.scene.viewport.screen import Grip

BIPED = builders.TRUNK + builders.limbs("L", 1) + builders.limbs("R", -1)


def game_rig(with_ik=False):
    """Its feet are children of the root. As exported, it has lost the IK constraints that kept the legs on them."""
    rows = [(name, "root" if name.startswith("foot") or not parent else parent, *ends) for name, parent, *ends in BIPED]
    rig = builders.armature([("root", None, (0, 0, 0), (0, 0.3, 0)), *rows])
    for side in "LR" if with_ik else ():
        constraint = rig.pose.bones[f"shin.{side}"].constraints.new("IK")
        constraint.target, constraint.subtarget, constraint.chain_count = rig, f"foot.{side}", 2
    bpy.context.view_layer.update()
    return rig


def ankle_gap(rig):
    bpy.context.view_layer.update()
    bones = rig.pose.bones
    return max((bones[f"shin.{side}"].tail - bones[f"foot.{side}"].head).length for side in "LR")


@pytest.mark.parametrize("with_ik", [False, True])
def test_loose_feet_stay_on_their_legs_in_a_solve(with_ik):
    rig = game_rig(with_ik)
    flat = np.array(rig.pose.bones["foot.L"].matrix)
    assert run(set_up(bpy.context, rig)).warnings == []
    assert (rig.tether.floating_bone, [goal.bone for goal in rig.tether.goals]) == ("hips", ["foot.L", "foot.R"])
    characters.squat(rig)
    assert max(characters.misses(rig)) < 0.2
    assert ankle_gap(rig) < 2e-4
    assert np.array(rig.pose.bones["foot.L"].matrix) == pytest.approx(flat, abs=1e-3)
    assert builders.head(rig, "shin.L")[1] < -0.2


def test_a_solve_puts_the_legs_back_on_loose_feet_that_they_have_left():
    rig = game_rig()
    bpy.ops.tether.set_up_character()
    rig.pose.bones["hips"].location.y = -0.2
    assert ankle_gap(rig) > 0.19
    bpy.ops.tether.solve()
    assert ankle_gap(rig) < 1e-4
    assert max(characters.misses(rig)) < 0.1


@pytest.mark.parametrize("bone", ["foot.L", "shin.L", "hips"])
def test_loose_feet_stay_on_their_legs_in_a_drag(bone):
    rig = game_rig()
    bpy.ops.tether.set_up_character()
    rig.tether.goals[0].enabled = False
    before = builders.head(rig, "foot.L")
    drag = Drag(bpy.context, rig, Grip(bone, 0.0))
    for share in (0.3, 0.6, 1):
        drag.move(drag.origin + share * Vector((0.05, -0.2, -0.1 if bone == "hips" else 0.15)))
        assert ankle_gap(rig) < 1e-4
    drag.finish(bpy.context)
    assert ankle_gap(rig) < 1e-4
    assert builders.head(rig, bone) == pytest.approx(drag.point[:], abs=1e-3)
    assert np.linalg.norm(builders.head(rig, "foot.L") - before) > 0.1


def test_loose_feet_stay_on_their_legs_in_a_bake(scene):
    rig = game_rig()
    bpy.ops.tether.set_up_character()
    rig.tether.goals[0].enabled = False
    builders.key(rig.pose.bones["root"], "location", {1: (0, 0, 0), 8: (0.1, 0, 0)})
    target = builders.empty("Hips", builders.head(rig, "hips"))
    builders.key(target, "location", {1: target.location[:], 8: (0, -0.1, 0.75)})
    builders.add_goal(rig, "hips", target)
    bpy.ops.tether.bake(frame_start=1, frame_end=8)
    for frame in range(1, 9):
        scene.frame_set(frame)
        assert ankle_gap(rig) < 1e-4
        assert max(characters.misses(rig)[1:]) < 0.1
    assert builders.head(rig, "foot.L")[2] < 0  # nothing holds this foot, so it sinks with the hips


def test_the_limits_of_a_loose_foot_count_from_its_shin():
    rig = game_rig()
    bpy.ops.tether.set_up_character()
    builders.key(
        rig.pose.bones["shin.L"], "rotation_quaternion", {1: (1, 0, 0, 0), 5: (np.cos(0.2), np.sin(0.2), 0, 0)}
    )
    bpy.ops.tether.limits_from_animation(margin=0)
    bend = read_joint(rig.pose.bones["foot.L"]).turn[0]
    assert bend.high - bend.low == pytest.approx(0.4, abs=0.01)


def test_a_person_with_high_ankles_on_tiptoe_stands_on_heels():
    rows = [row for row in BIPED if not row[0].startswith(("shin", "foot"))]
    for side, x in (("L", 0.1), ("R", -0.1)):
        points = [(x, -0.02, 0.52), (x, 0, 0.135), (x, -0.14, 0.02), (x, -0.2, 0.02)]
        names = [f"{name}.{side}" for name in ("thigh", "shin", "foot", "toe")]
        rows += zip(names[1:], names, points, points[1:], strict=False)
    rig = builders.armature(rows)
    for side in "LR":
        builders.key(
            rig.pose.bones[f"foot.{side}"], "rotation_quaternion", {1: (0.95, 0.3, 0, 0), 4: (0.95, 0.3, 0, 0)}
        )
    bpy.ops.tether.set_up_character()
    assert [(leg.toe, leg.on_toes) for leg in rig.tether.character.legs] == [("toe.L", False), ("toe.R", False)]


def test_a_crab_is_pinned_on_six_legs_and_crouches():
    rows = [("body", None, (0, 0, 0.15), (0, -0.1, 0.15))]
    profile = [
        (0.1, 0.4, 0.15),
        (0.17, 0.6, 0.15),
        (0.3, 1, 0.24),
        (0.42, 1.3, 0.16),
        (0.47, 1.4, 0.07),
        (0.48, 1.45, 0),
    ]
    chains = {f"a{n}": [(x, y * fan, z) for x, fan, z in profile] for n, y in enumerate((-0.08, 0.06, 0.2))}
    chains["b"] = [(0.08, -0.1, 0.17), (0.22, -0.2, 0.22), (0.2, -0.36, 0.3), (0.08, -0.46, 0.33)]
    for side in (1, -1):
        for chain, left in chains.items():
            names, points = [f"{chain}_{n}_{side}" for n in range(len(left))], np.multiply(left, (side, 1, 1))
            rows += zip(names, ["body", *names], points, points[1:], strict=False)
    rig = builders.armature(rows)
    findings = run(set_up(bpy.context, rig))
    assert (findings.summary, findings.warnings, len(findings.pinned)) == ("Creature: 6 legs, 2 arms", [], 6)
    builders.add_goal(rig, "body", builders.empty("Low", (0, 0, 0.12)))
    bpy.ops.tether.solve()
    assert max(characters.misses(rig)) < 1


def test_a_pelvis_that_is_connected_to_a_floor_root_floats_by_that():
    rig = builders.armature([("root", None, (0, 0, 0), BIPED[0][2]), ("hips", "root", *BIPED[0][2:]), *BIPED[1:]])
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones["hips"].use_connect = True
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.tether.set_up_character()
    assert (rig.tether.character.pelvis, rig.tether.floating_bone) == ("hips", "root")
    characters.squat(rig)
    assert max(characters.misses(rig)) < 0.1


def test_doubts_stay_in_the_panel_until_the_body_is_confirmed():
    rig = builders.armature([(name, parent, *np.multiply(ends, (-1, 1, 1))) for name, parent, *ends in BIPED])
    rig.data.bones["thigh.L"].name, rig.data.bones["thigh.R"].name = "leg_1", "leg_2"
    [warning] = run(set_up(bpy.context, rig)).warnings
    assert "against its name" in warning
    assert "against its name" in rig.tether.character.doubts
    bpy.ops.tether.set_up_character(find=False)
    assert not rig.tether.character.doubts


def test_a_bvh_with_its_offsets_in_position_channels_squats(tmp_path):
    heads, columns = {name: np.array(head) for name, _, head, _ in BIPED} | {None: 0}, []

    def joint(name, parent):
        x, y, z = heads[name] - heads[parent]
        columns.extend((x, z, -y, 0, 0, 0))
        children = "".join(joint(child, name) for child, above, *_ in BIPED if above == name)
        channels = "CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation"
        children = children or "End Site\n{\nOFFSET 0 0 0.1\n}\n"
        return f"{'JOINT' if parent else 'ROOT'} {name}\n{{\nOFFSET 0 0 0\n{channels}\n{children}}}\n"

    text = f"HIERARCHY\n{joint('hips', None)}MOTION\nFrames: 2\nFrame Time: 0.04\n"
    (tmp_path / "zero.bvh").write_text(text + (" ".join(map(str, columns)) + "\n") * 2)
    rig = characters.load(tmp_path / "zero.bvh")
    bpy.ops.tether.set_up_character()
    assert [limb.lower for limb in rig.tether.character.limbs] == ["shin.L", "shin.R", "forearm.L", "forearm.R"]
    characters.squat(rig)
    assert max(characters.misses(rig)) < 0.1
    plain = builders.armature(BIPED)
    bpy.ops.tether.set_up_character()
    assert rig.tether.character.height == pytest.approx(plain.tether.character.height, abs=1e-3)
