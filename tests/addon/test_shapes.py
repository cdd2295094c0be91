"""The capsules, soles and face that Set Up Character fits."""

import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest
from mathutils import Matrix

from ikcore.figure.capsules import nearest_spheres
from tether_ik.scene.problem.surface import read_surface
from tether_ik.scene.rig.armature import read_skeleton, world_matrix
from tether_ik.scene.rig.skin import read_skin
from tools import mannequin


def capsules_of(rig):
    bpy.context.view_layer.update()
    capsules = read_surface(rig).capsules
    return capsules.placed(np.array([world_matrix(rig, bone) for bone in capsules.bones]))


def dressed():
    rig = characters.metarig("basic_human")
    mannequin.add(bpy.context, rig)
    return rig


@pytest.mark.parametrize("name", ["quaternius_human_male.glb", "kenney_cartoon.glb", "Fox.glb"])
def test_the_shapes_lie_on_the_skin(data, name):
    rig = characters.load(data(f"rigs/{name}"))
    rig.animation_data_clear()
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    bpy.ops.tether.set_up_character()
    (ends, radii), skin, surface = capsules_of(rig), characters.skin(rig), read_surface(rig)
    mm = 1800 / np.ptp(skin, axis=0).max()
    outside = mm * nearest_spheres(skin, ends, radii)[0].min(1)
    assert 25 <= len(radii) <= 52
    assert outside.max() < 15
    assert np.median(outside) > -10
    skeleton, world = read_skeleton(rig), builders.play(rig, [1])[0]
    assert len(surface.soles) == len(rig.tether.character.legs)
    for sole in surface.soles:
        heel, ball, toe = points = sole.placed(skeleton, world)
        assert mm * np.abs(points[..., 2] - skin[:, 2].min()).max() < 2
        assert heel[:, 1].min() > ball[:, 1].mean() > toe[:, 1].max()
    forward = characters.unit(world_matrix(rig, surface.face.bone)[:3, :3] @ surface.face.forward)
    assert forward @ (0, -1, 0) > 0.99
    assert mm * np.abs(read_skin(rig).posed(skeleton, world) - skin).max() < 0.1


def test_props_and_loose_capes_do_not_distort_the_fit():
    rig = dressed()
    bpy.ops.tether.set_up_character()
    skin = characters.skin(rig)
    bpy.ops.mesh.primitive_cube_add(size=1, location=builders.head(rig, "hand.L"), scale=(0.03, 1.2, 0.03))
    sword, place = bpy.context.object, bpy.context.object.matrix_world.copy()
    sword.parent, sword.parent_type, sword.parent_bone = rig, "BONE", "hand.L"
    sword.matrix_world = place
    bpy.ops.mesh.primitive_grid_add(size=0.9, location=(0, 0.25, 1.1), rotation=(1.8, 0, 0))
    cape = bpy.context.object
    cape.vertex_groups.new(name="spine.003").add(range(len(cape.data.vertices)), 1, "REPLACE")
    cape.modifiers.new("Armature", "ARMATURE").object = builders.activate(rig)
    bpy.ops.tether.fit_shapes()
    ends, radii = capsules_of(rig)
    assert ((ends + radii[..., None]).max((0, 1)) < skin.max(0) + 0.02).all()
    assert ((ends - radii[..., None]).min((0, 1)) > skin.min(0) - 0.02).all()


def test_a_body_with_no_skin_has_shapes_that_follow_an_applied_scale():
    rig = builders.biped()
    assert not len(read_surface(rig).capsules)
    bpy.ops.tether.set_up_character()
    ends, radii = capsules_of(rig)
    joints = characters.heads(rig, "hips", "head", "shin.L", "forearm.R", "hand.L", "foot.R")
    assert (nearest_spheres(joints, ends, radii)[0].min(1) < 0).all()
    ankle_height = 0.1 - (ends[..., 2] - radii).min()
    assert ankle_height == pytest.approx(0.04 * rig.tether.character.scene_height(), abs=1e-3)
    rig.data.transform(Matrix.Scale(3, 4))
    np.testing.assert_allclose(capsules_of(rig)[1], 3 * radii, rtol=1e-4)


def test_edits_outlast_a_set_up_and_go_into_presets_but_not_a_new_fit(tmp_path):
    rig = builders.biped()
    bpy.ops.tether.set_up_character()
    surface, fitted = rig.tether.character.surface, capsules_of(rig)[1]
    surface.capsules[0].start_radius = 0.5
    rig.data.bones.active = rig.data.bones["hand.L"]
    bpy.ops.tether.add_capsule()
    bpy.ops.tether.set_up_character()
    edited = capsules_of(rig)[1]
    assert (len(edited), edited[0, 0]) == (len(fitted) + 1, pytest.approx(0.5))
    bpy.ops.tether.save_setup(filepath=str(tmp_path / "preset.json"))
    bpy.ops.tether.fit_shapes()
    np.testing.assert_allclose(capsules_of(rig)[1], fitted)
    bpy.ops.tether.remove_capsule()
    assert len(surface.capsules) == len(fitted) - 1
    other = builders.biped("Other")
    bpy.ops.tether.load_setup(filepath=str(tmp_path / "preset.json"))
    np.testing.assert_allclose(capsules_of(other)[1], edited)


def test_on_a_control_rig_the_deforming_bones_carry_the_shapes():
    rig = control_rigs.rigify()
    surface = read_surface(rig)
    carriers = {*surface.capsules.bones, *(bone for sole in surface.soles for bone in sole.bones)}
    assert all(rig.data.bones[bone].use_deform for bone in carriers)
    assert carriers >= {"DEF-spine.002", "DEF-spine.006", "DEF-shin.L", "DEF-hand.R", "DEF-f_middle.02.L", "DEF-toe.R"}
    assert len(surface.capsules) <= 52
