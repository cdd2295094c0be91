import bpy
import builders
import numpy as np
import pytest

from tether_ik.scene.problem.masses import read_masses
from tether_ik.scene.rig.armature import read_skeleton


def weighed(rig):
    skeleton = read_skeleton(rig)
    masses = read_masses(rig, skeleton)
    return dict(zip(skeleton.names, masses.mass / masses.total, strict=True)), masses, skeleton


def cube(rig, location, size):
    bpy.ops.mesh.primitive_cube_add(size=size)
    obj = bpy.context.object
    for vertex in obj.data.vertices:
        vertex.co = np.array(vertex.co) + location
    obj.modifiers.new("Skin", "ARMATURE").object = rig
    return obj


def test_a_biped_without_skin_has_human_proportions():
    shares, masses, skeleton = weighed(builders.biped())
    assert 0.35 < shares["hips"] + shares["spine"] < 0.6
    assert 0.08 < shares["thigh.L"] < 0.17
    assert 0.04 < shares["head"] < 0.12
    assert masses.centre_of_mass(skeleton.rest)[2] / 1.75 == pytest.approx(0.58, abs=0.05)


def test_a_bones_own_mass_replaces_its_share():
    rig = builders.biped()
    mass = rig.pose.bones["hand.L"].tether.mass
    mass.use_own, mass.own = True, 20
    _, masses, skeleton = weighed(rig)
    assert masses.mass[skeleton.index("hand.L")] == 20
    assert masses.centre_of_mass(skeleton.rest)[0] > 0.15


def test_a_mirrored_skin_weighs_both_sides_and_a_hat_is_no_body():
    rig = builders.armature([(f"leg.{side}", None, (x, 0, 1), (x, 0, 0)) for side, x in (("L", 1), ("R", -1))])
    skin = cube(rig, (1, 0, 0.8), 0.4)
    skin.vertex_groups.new(name="leg.L").add(range(8), 1, "REPLACE")
    skin.modifiers.new("Mirror", "MIRROR")
    shares, masses, skeleton = weighed(rig)
    assert shares["leg.R"] == pytest.approx(0.5, abs=0.03)
    assert masses.centre_of_mass(skeleton.rest)[2] == pytest.approx(0.8, abs=0.01)

    biped = builders.biped("Biped")
    cube(biped, (0, 0, 1.8), 0.2).vertex_groups.new(name="head").add(range(8), 1, "REPLACE")
    assert weighed(biped)[0]["head"] < 0.2


@pytest.mark.parametrize(
    ("name", "share"),  # CesiumMan's head is a third of his volume, which no bone tells
    [("CesiumMan.glb", 0.2), ("quaternius_human_male.glb", 0.08), ("rocketbox_male_adult_08.fbx", 0.08)],
)
def test_skin_and_bones_agree_on_an_imported_character(data, name, share):
    importer = bpy.ops.import_scene.gltf if name.endswith("glb") else bpy.ops.import_scene.fbx
    importer(filepath=str(data(f"rigs/{name}")))
    rig = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    _, by_skin, skeleton = weighed(rig)
    rig.tether.masses.source = "BONES"
    _, by_bones, _ = weighed(rig)
    gap = np.linalg.norm(by_skin.centre_of_mass(skeleton.rest) - by_bones.centre_of_mass(skeleton.rest))
    assert 0 < gap < share * skeleton.size


def test_a_long_tail_and_a_root_on_the_floor_take_no_extra_mass():
    rig = builders.biped()
    before = weighed(rig)[0]
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    bones = rig.data.edit_bones
    bones["hand.L"].length = 1.5
    floor = bones.new("Bip")
    floor.tail, bones["hips"].parent = (0, 0, 0.95), floor
    bpy.ops.object.mode_set(mode="OBJECT")
    shares, masses, skeleton = weighed(rig)
    assert shares["Bip"] == 0
    assert shares["hand.L"] == pytest.approx(before["hand.L"], rel=0.05)
    assert shares["thigh.L"] == pytest.approx(0.1416, rel=0.02)
    assert masses.centre_of_mass(skeleton.rest)[0] == pytest.approx(0, abs=2e-3)
