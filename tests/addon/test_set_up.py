"""Set Up Character and the tools beside it, on figures built here."""

import bpy
import builders
import characters
import numpy as np
import pytest

from tether_ik.jobs.set_up import set_up
from tether_ik.progress import run
from tether_ik.scene.rig.limits import read_joint
from tether_ik.scene.rig.selection import select_bones


def bare_biped():
    return builders.armature(builders.TRUNK + builders.limbs("L", 1) + builders.limbs("R", -1))


def halved(rows, names):
    """The rows with some bones split in two, as Subdivide does."""
    for name, parent, start, end in rows:
        above = f"{parent}.001" if parent in names else parent
        if name in names:
            middle = tuple((np.array(start) + end) / 2)
            yield from [(name, above, start, middle), (f"{name}.001", name, middle, end)]
        else:
            yield name, above, start, end


def swing_knee(rig, degrees):
    shin = rig.pose.bones["shin.L"]
    shin.rotation_mode = "XYZ"
    builders.key(shin, "rotation_euler", {1: (0, 0, 0), 10: (np.radians(degrees), 0, 0)})
    bpy.context.scene.frame_set(1)
    return shin


def test_an_unanimated_figure_is_ready_to_pose():
    rig = bare_biped()
    before = builders.play(rig, [1])
    assert bpy.ops.tether.set_up_character() == {"FINISHED"}
    assert rig.tether.floating_bone == "hips"
    assert [(goal.bone, goal.kind, goal.pin) for goal in rig.tether.goals] == [
        ("foot.L", "POSE", True),
        ("foot.R", "POSE", True),
    ]
    assert rig.tether.character.metres_per_unit() == pytest.approx(1)
    assert not any(bone.lock_ik_y or bone.use_ik_limit_x or bone.ik_stiffness_x for bone in rig.pose.bones)
    bpy.ops.tether.set_up_character()
    bpy.ops.tether.pin_feet()
    assert len(rig.tether.goals) == 2
    bpy.ops.tether.solve()
    assert builders.play(rig, [1]) == pytest.approx(before, abs=1e-6)


def test_an_animated_figure_gets_no_goal_and_keeps_its_frame_and_unkeyed_pose(scene):
    rig = bare_biped()
    shin = swing_knee(rig, 60)
    scene.frame_set(4)
    shin.rotation_euler.x = -0.5
    bpy.ops.tether.set_up_character()
    assert (len(rig.tether.goals), scene.frame_current, shin.rotation_euler.x) == (0, 4, -0.5)
    assert read_joint(shin).turn[0].low == pytest.approx(-0.5, abs=1e-3)


def test_a_cancelled_set_up_changes_nothing(scene):
    rig = bare_biped()
    swing_knee(rig, 60)
    job = set_up(bpy.context, rig)
    next(job), next(job)
    job.close()
    assert (scene.frame_current, rig.tether.floating_bone, rig.tether.character.summary) == (1, "", "")


def test_the_users_limits_are_kept_unless_they_ask():
    rig = builders.biped()
    bpy.ops.tether.set_up_character()
    spine = rig.pose.bones["spine"].tether
    spine.angle_max[0] = 0.125
    assert set(run(set_up(bpy.context, rig)).kept) == {"shin.L", "shin.R", "spine"}
    assert (rig.pose.bones["shin.L"].tether.joint, spine.angle_max[0]) == ("BLENDER", 0.125)
    bpy.ops.tether.set_up_character(keep_limits=False)
    assert rig.pose.bones["shin.L"].tether.joint == "HINGE"
    assert spine.angle_max[0] > 1


def test_limbs_move_before_the_trunk():
    rig = bare_biped()
    bpy.ops.tether.set_up_character()
    head = builders.head(rig, "head")
    builders.add_goal(rig, "hand.L", builders.empty("Near", (0.45, -0.3, 1.3)))
    bpy.ops.tether.solve()
    assert max(characters.misses(rig)) < 0.1
    assert np.linalg.norm(builders.head(rig, "head") - head) < 0.08  # the hand went 0.43


@pytest.mark.parametrize("alone", [False, True])
def test_split_arms_bend_only_at_shoulder_elbow_and_wrist(alone):
    left = builders.limbs("L", 1)
    rows = [(left[3][0], None, *left[3][2:]), *left[4:]] if alone else builders.TRUNK + left + builders.limbs("R", -1)
    rig = builders.armature(list(halved(rows, {"upper_arm.L", "forearm.L", "upper_arm.R", "forearm.R"})))
    bpy.ops.tether.set_up_character()
    builders.add_goal(rig, "hand.L", builders.empty("Near", (0.35, -0.25, 1.35)))
    bpy.ops.tether.solve()
    assert characters.misses(rig)[-1] < 0.1
    points = characters.heads(rig, "upper_arm.L", "upper_arm.L.001", "forearm.L", "forearm.L.001", "hand.L")
    first, second, third, fourth = (characters.unit(step) for step in np.diff(points, axis=0))
    assert second == pytest.approx(first, abs=1e-4)
    assert fourth == pytest.approx(third, abs=1e-4)
    assert second @ third < 0.8


@pytest.mark.parametrize("scale", [(0.01,) * 3, (-1, 1, 1)])
def test_a_scaled_or_mirrored_figure_squats_with_its_knees_forward(scale):
    rig = bare_biped()
    rig.scale = scale
    bpy.context.view_layer.update()
    bpy.ops.tether.set_up_character()
    characters.squat(rig)
    assert max(characters.misses(rig)) < 0.1
    assert all(characters.bulge(rig, leg)[1] < -0.2 * scale[1] for leg in rig.tether.character.legs)
    assert rig.tether.character.metres_per_unit() * scale[1] == pytest.approx(1, abs=0.1)


def test_a_flipped_knee_bends_backwards_and_survives_an_update():
    rig = builders.armature(builders.LEG)
    bpy.ops.tether.set_up_character()
    builders.add_goal(rig, "foot", builders.empty("Up", (0, 0, 0.4)))
    bpy.ops.tether.solve()
    assert builders.head(rig, "shin")[1] < -0.3
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    bpy.ops.tether.flip_limb(index=0)
    bpy.ops.tether.set_up_character(find=False)
    bpy.ops.tether.solve()
    assert builders.head(rig, "shin")[1] > 0.3


def test_corrected_findings_move_the_limits_and_wrong_ones_are_refused():
    rig = bare_biped()
    bpy.ops.tether.set_up_character()
    character = rig.tether.character
    character.active_limb_index, character.head = 3, ""
    bpy.ops.tether.remove_limb()
    bpy.ops.tether.set_up_character(find=False)
    assert [rig.pose.bones[name].tether.joint for name in ("forearm.L", "forearm.R", "head")] == [
        "HINGE",
        "BLENDER",
        "BLENDER",
    ]
    bpy.ops.tether.add_limb()
    limb = character.limbs[3]
    limb.kind, limb.side, limb.front, limb.upper, limb.lower = "ARM", "RIGHT", True, "upper_arm.R", "shin.R"
    with pytest.raises(RuntimeError, match=r'"shin.R" does not hang from "upper_arm.R"'):
        bpy.ops.tether.set_up_character(find=False)
    limb.lower = "forearm.R"
    bpy.ops.tether.set_up_character(find=False)
    assert rig.pose.bones["forearm.R"].tether.joint == "HINGE"


def test_legs_without_feet_are_pinned_by_their_ends():
    rows = builders.TRUNK + builders.limbs("L", 1) + builders.limbs("R", -1)
    rig = builders.armature([row for row in rows if not row[0].startswith(("foot", "hand"))])
    bpy.ops.tether.set_up_character()
    builders.add_goal(rig, "hips", builders.empty("Low", (0, 0, 0.7)))
    bpy.ops.tether.solve()
    assert rig.pose.bones["shin.L"].tail[:] == pytest.approx((0.1, 0, 0.1), abs=1e-4)
    assert builders.head(rig, "shin.L")[1] < -0.2


def test_limits_from_animation_fit_or_widen():
    rig = bare_biped()
    with pytest.raises(RuntimeError, match="no animation"):
        bpy.ops.tether.limits_from_animation()
    bpy.ops.tether.set_up_character()
    shin, spine = swing_knee(rig, -40), read_joint(rig.pose.bones["spine"])
    most = read_joint(shin).turn[0].high
    bpy.ops.tether.limits_from_animation(widen=True, margin=0)
    assert (read_joint(shin).turn[0].low, read_joint(shin).turn[0].high) == pytest.approx(
        (np.radians(-40), most), abs=1e-3
    )
    bpy.ops.tether.limits_from_animation(margin=0.1)
    assert read_joint(shin).turn[0].high == pytest.approx(0.1, abs=1e-3)
    assert read_joint(rig.pose.bones["spine"]) == spine


def test_mirrored_limits_give_mirrored_poses():
    rig = bare_biped()
    arm = rig.pose.bones["upper_arm.L"]
    arm.lock_ik_y = arm.use_ik_limit_x = arm.use_ik_limit_z = True
    arm.ik_min_x, arm.ik_max_x, arm.ik_min_z, arm.ik_max_z = -0.2, 0.6, -0.5, 0.1
    builders.hinge(rig.pose.bones["shin.L"], 0, 90)
    select_bones(rig, ["upper_arm.R"])
    bpy.ops.tether.mirror_limits(only_selected=True)
    assert rig.pose.bones["shin.R"].tether.joint == "BLENDER"
    for side, x in (("L", 1), ("R", -1)):
        builders.add_goal(rig, f"forearm.{side}", builders.empty(side, (0.2 * x, -1, 0.5)), chain_length=1)
    bpy.ops.tether.solve()
    assert builders.head(rig, "forearm.R") == pytest.approx(builders.head(rig, "forearm.L") * (-1, 1, 1), abs=1e-3)
    assert builders.head(rig, "forearm.R")[0] < -0.4


def test_what_has_no_legs_cannot_be_pinned_and_gets_no_floating_bone():
    rig = builders.armature([(f"b{n}", f"b{n - 1}", (0, n, 0), (0, n + 1, 0)) for n in range(6)])
    bpy.ops.tether.set_up_character()
    assert (rig.tether.floating_bone, {bone.tether.joint for bone in rig.pose.bones}) == ("", {"BLENDER"})
    with pytest.raises(RuntimeError, match="no legs"):
        bpy.ops.tether.pin_feet()


def test_a_linked_rig_is_set_up_on_its_override_and_stays_so(tmp_path):
    bare_biped()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Rig"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    override = linked.objects[0].override_hierarchy_create(
        bpy.context.scene, bpy.context.view_layer, do_fully_editable=True
    )
    builders.activate(override)
    bpy.ops.tether.set_up_character()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    rig = builders.activate(next(obj for obj in bpy.data.objects if obj.override_library))
    assert [limb.lower for limb in rig.tether.character.limbs] == ["shin.L", "shin.R", "forearm.L", "forearm.R"]
    assert run(set_up(bpy.context, rig)).kept == []
    characters.squat(rig)
    assert max(characters.misses(rig)) < 0.1
    assert builders.head(rig, "shin.L")[1] < -0.2
