"""Bone names end up in data paths, JSON and expressions. Whatever they hold, every feature treats them as text."""

import baking
import bpy
import builders
import numpy as np
import pytest

FRAMES = range(1, 13)


def odd(name):
    return f'"骨\\{name[:6]}"].é\'{{0}}%s\\{name[6:]}'


def figure(named):
    """A swaying biped whose bones have the names `named` gives."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = FRAMES[-1]
    rig = builders.biped()
    builders.key(rig.pose.bones["hips"], "location", {1: (0, 0, 0), 12: (0.01, -0.02, 0)})
    baking.key_turns(rig.pose.bones["spine"], {1: (0, 0, 0), 6: (0.2, 0, 0), 12: (0, 0.1, 0)})
    baking.key_turns(rig.pose.bones["upper_arm.L"], {1: (0, 0, 0), 12: (0.3, 0, 0)})
    for bone in rig.data.bones[:]:
        bone.name = named(bone.name)
    bpy.context.scene.frame_set(1)
    return rig


def reach(rig, named, **settings):
    return builders.add_goal(rig, named("hand.L"), builders.empty(named("Cup"), (0.45, -0.25, 1.35)), **settings)


def bake_twice_and_go_back(rig, named, folder):
    builders.key(reach(rig, named), "influence", {1: 0, 8: 1})
    baking.bake(3, 9)
    bpy.ops.tether.back_to_source()
    bpy.ops.tether.solve()
    baking.bake(3, 9)
    baking.bake(2, 10)


def bake_over_strips(rig, named, folder):
    baking.push_down(rig)
    reach(rig, named)
    baking.bake(1, 12)


def bake_a_loop_with_few_keys(rig, named, folder):
    reach(rig, named)
    rig.tether.loop = rig.tether.use_few_keys = True
    baking.bake(1, 12)


def plant_feet(rig, named, folder):
    bpy.ops.tether.set_up_character()
    bpy.ops.tether.find_contacts()
    baking.bake(1, 12)


def drag_and_key(rig, named, folder):
    bpy.ops.tether.drag(bone=named("hand.L"), translation=(-0.2, -0.1, 0))
    bpy.ops.tether.key_pose()


def follow_a_driven_bone(rig, named, folder):
    bones = rig.pose.bones
    driver = bones[named("forearm.R")].driver_add("location", 0).driver
    source = driver.variables.new().targets[0]
    source.id, source.data_path, driver.type = rig, bones[named("hips")].path_from_id("location") + "[0]", "SUM"
    builders.add_goal(rig, named("hand.L"), rig, subtarget=named("forearm.R"), chain_length=2)
    baking.bake(1, 12)


def save_and_load_a_set_up(rig, named, folder):
    bpy.ops.tether.limits_from_animation(margin=1)
    builders.key(reach(rig, named), "influence", {1: 0, 8: 1})
    bpy.ops.tether.save_setup(filepath=str(folder / "setup.json"))
    figure(named)
    bpy.ops.tether.load_setup(filepath=str(folder / "setup.json"))
    baking.bake(1, 12)


def optimize_keys(rig, named, folder):
    bpy.ops.tether.optimize_keys()


@pytest.mark.parametrize(
    "feature",
    [
        bake_twice_and_go_back,
        bake_over_strips,
        bake_a_loop_with_few_keys,
        plant_feet,
        drag_and_key,
        follow_a_driven_bone,
        save_and_load_a_set_up,
        optimize_keys,
    ],
)
def test_odd_names_give_the_motion_of_plain_ones(feature, tmp_path):
    source = builders.play(figure(str), FRAMES)
    motions = []
    for named in (str, odd):
        feature(figure(named), named, tmp_path)
        motions.append(builders.play(bpy.data.objects["Rig"], FRAMES))
    assert np.abs(motions[0] - source).max() > 1e-3
    assert motions[1] == pytest.approx(motions[0], abs=baking.SAME)
