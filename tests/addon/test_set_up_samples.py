"""Set Up Character on other people's characters and captures, and on Rigify's."""

import bpy
import builders
import characters
import numpy as np
import pytest

from ikcore import anatomy
from tether_ik.jobs.goals import remove_goal
from tether_ik.jobs.set_up import present_stance

pytestmark = pytest.mark.one_blender

CMU = ("Hips", "Head", "LeftLeg", "LeftForeArm")
# The pelvis, the head, and the bones that start at the left knee and elbow.
SAMPLES = {
    "mocap/cmu_02_01_walk.bvh": CMU,
    "mocap/cmu_09_01_run.bvh": CMU,
    "mocap/cmu_02_04_jump.bvh": CMU,
    "mocap/cmu_05_02_dance.bvh": CMU,
    "mocap/accad_male1_b3_walk.bvh": CMU,
    "mocap/rokoko_mixamo_names_dance.bvh": CMU,
    "mocap/cmu_49_06_cartwheel_daz.bvh": ("hip", "head", "lShin", "lForeArm"),
    "hard/mass_balance.bvh": tuple(f"Character1_{name}" for name in CMU),
    "wild/cmu_05_01_character_creator.bvh": ("CC_Base_Hip", "CC_Base_Head", "CC_Base_L_Calf", "CC_Base_L_Forearm"),
    "wild/momask_generated.bvh": ("Pelvis", "Head", "Left_knee", "Left_elbow"),
    "wild/pybvh_z_up.bvh": CMU,
    "wild/ozz_locomotions.fbx": ("Pelvis", *CMU[1:]),
    "rigs/kenney_cartoon.glb": CMU,
    "rigs/CesiumMan.glb": (
        "Skeleton_torso_joint_1",
        "Skeleton_neck_joint_2",
        "leg_joint_L_2",
        "Skeleton_arm_joint_L__3_",
    ),
    "rigs/Fox.glb": ("b_Hip_01", "b_Head_05", "b_LeftLeg02_016", "b_LeftForeArm_010"),
    "rigs/quaternius_human_male.glb": ("pelvis", "head", "calf_l", "lowerarm_l"),
    "rigs/rocketbox_male_adult_08.fbx": ("Bip01 Pelvis", "Bip01 Head", "Bip01 L Calf", "Bip01 L Forearm"),
}
METARIGS = {
    "human": ("spine", "spine.006", "shin.L", "forearm.L"),
    "wolf": ("spine.004", "spine.011", "shin.L", "front_shin.L"),
    "cat": ("spine", "spine.006", "shin.L", "forearm.L"),
    "horse": ("spine.001", "head", "lower_leg.L", "forearm.L"),
}


def landmarks(rig):
    character = rig.tether.character
    return character.pelvis, character.head, *(limb.lower for limb in character.limbs if limb.side == "LEFT")


def start_again(rig, pose):
    while rig.tether.goals:
        remove_goal(rig, 0)
    for bone, basis in zip(rig.pose.bones, pose, strict=True):
        bone.matrix_basis = basis


def check_squat_and_reach(rig):
    pose = [bone.matrix_basis.copy() for bone in rig.pose.bones]
    character = rig.tether.character
    forward, hind = characters.axes(rig)[0], character.legs[:2]
    before = [np.linalg.norm(characters.bulge(rig, leg)) for leg in hind]
    characters.squat(rig)
    assert max(characters.misses(rig)) < 0.1
    for leg, bulge in zip(hind, before, strict=True):
        assert characters.bulge(rig, leg) @ forward > 0
        assert np.linalg.norm(characters.bulge(rig, leg)) > bulge
    start_again(rig, pose)
    trunk = [character.pelvis, character.head if character.legs[:] == hind else character.pelvis]
    places = characters.heads(rig, *trunk)  # a person who keeps their balance leans, and leaves the hips in place
    characters.reach(rig)
    *pins, hand = characters.misses(rig)
    assert max(pins) < 0.1
    assert hand < 1
    assert np.linalg.norm(characters.heads(rig, *trunk) - places, axis=1).max() > 0.01 * character.scene_height()


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.startswith(("mocap", "rigs")) or "creator" in name])
def test_a_sample_squats_and_reaches_after_one_click(name, data, scene):
    rig = characters.load(data(name))
    if name.endswith("Fox.glb"):  # its first action is a gallop, with no foot on the ground
        rig.animation_data_clear()
        for bone in rig.pose.bones:
            bone.matrix_basis.identity()
    scene.frame_set(2)
    before = np.array([bone.matrix for bone in rig.pose.bones])
    bpy.ops.tether.set_up_character()
    assert (landmarks(rig), rig.tether.character.doubts) == (SAMPLES[name], "")
    assert np.array([bone.matrix for bone in rig.pose.bones]) == pytest.approx(before, abs=1e-6)
    assert bool(rig.tether.goals) != bool(rig.animation_data and rig.animation_data.action)
    assert 0.5 < rig.tether.character.height < 2
    check_squat_and_reach(rig)


@pytest.mark.parametrize("name", [name for name in SAMPLES if "cmu_0" not in name or "walk" in name])
def test_a_sample_is_found_without_its_names_and_its_animation_is_legal(name, data):
    rig = characters.load(data(name))
    numbers = np.random.default_rng(0).permutation(len(rig.data.bones))
    renamed = {old: f"j{number}" for old, number in zip(rig.data.bones.keys(), numbers, strict=True)}
    for old, new in renamed.items():
        rig.data.bones[old].name = new
    bpy.ops.tether.set_up_character()
    assert landmarks(rig) == tuple(renamed[bone] for bone in SAMPLES[name])
    if rig.animation_data and rig.animation_data.action:
        records = [bone.tether.angle_min[:] + bone.tether.angle_max[:] for bone in rig.pose.bones]
        bpy.ops.tether.limits_from_animation(widen=True)
        assert records == [bone.tether.angle_min[:] + bone.tether.angle_max[:] for bone in rig.pose.bones]


def test_a_character_creator_capture_has_every_role(data):
    rig = characters.load(data("wild/cmu_05_01_character_creator.bvh"))
    bones = anatomy.map_bones(present_stance(rig))
    arm = bones.limb("RIGHT", front=True)
    found = [*bones.spine, *bones.neck, *bones.eyes, arm.clavicle, *arm.upper_twist, *arm.lower_twist]
    found += [chain[0] for chain in arm.fingers.values()]
    assert " ".join(found).replace("CC_Base_", "") == (
        "Waist Spine01 Spine02 NeckTwist01 NeckTwist02 L_Eye R_Eye R_Clavicle R_UpperarmTwist01 R_UpperarmTwist02 "
        "R_ForearmTwist01 R_ForearmTwist02 R_Thumb1 R_Index1 R_Mid1 R_Ring1 R_Pinky1"
    )
    assert (bones.up[2], bones.forward[1]) == pytest.approx((1, -1), abs=0.05)


@pytest.mark.parametrize("kind", METARIGS)
def test_a_metarig_squats_and_reaches(kind):
    rig = characters.metarig(kind)
    bpy.ops.tether.set_up_character()
    assert landmarks(rig) == METARIGS[kind]
    check_squat_and_reach(rig)


def test_a_robot_is_no_creature(data):
    rig = characters.load(data("rigs/ozz_robot_arm.fbx"))
    bpy.ops.tether.set_up_character()
    assert (len(rig.tether.character.limbs), rig.tether.floating_bone, len(rig.tether.goals)) == (0, "", 0)
    assert {bone.tether.joint for bone in rig.pose.bones} == {"BLENDER", "HINGE"}


def test_a_robots_own_limits_stay(data):
    rig = characters.load(data("blends/morse_kuka_lwr.blend"))
    bpy.ops.tether.set_up_character()
    assert {bone.tether.joint for bone in rig.pose.bones} == {"BLENDER"}


def test_a_generated_rig_is_limited_on_its_forward_controls():
    characters.metarig("basic_human")
    bpy.ops.pose.rigify_generate()
    rig = bpy.context.active_object
    builders.key(rig.pose.bones["hand_ik.L"], "rotation_quaternion", {1: (1, 0, 0, 0), 3: (0.6, 0, 0, 0.8)})
    bpy.context.scene.frame_set(1)
    bpy.ops.tether.set_up_character()
    left, right = (
        np.ptp([r.angle_min, r.angle_max], axis=0).sum() for r in (rig.pose.bones[f"hand_fk.{s}"].tether for s in "LR")
    )
    assert left > right + 0.3  # widened to hold the turn of 106 degrees that the IK control gives the wrist
    assert landmarks(rig) == ("torso", "head", "shin_fk.L", "forearm_fk.L")
    limited = {bone.name for bone in rig.pose.bones if bone.tether.joint != "BLENDER"}
    assert {"hips", "chest", "spine_fk", "shoulder.R", "hand_fk.R", "neck"} <= limited
    assert not [name for name in limited if name.startswith(("MCH", "ORG", "DEF")) or "ik" in name or "tweak" in name]


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="the file was saved by Blender 5.0")
def test_an_ik_control_rig_floats_by_its_hip_control(data):
    rig = characters.load(data("blends/mesh2motion_rig_human.blend"))
    bpy.ops.tether.set_up_character()
    assert landmarks(rig) == ("CTRL_Hips", "DRV_head", "DRV_shin_L", "DRV_forearm_L")
    assert rig.pose.bones["DRV_foot_L"].tether.joint == "SWING_TWIST"
    assert all(bone.tether.joint == "BLENDER" for bone in rig.pose.bones if bone.bone.use_deform)
