"""Grasp, measured on the evaluated skin against the exact shape of a rod."""

import bpy
import builders
import characters
import control_rigs
import numpy as np
import pytest

HAND, RADIUS = "Bip01 R Hand", 0.022


def rod(rig, place):
    bpy.ops.mesh.primitive_cylinder_add(vertices=64, radius=RADIUS, depth=0.3, location=place)
    made = bpy.context.object
    builders.activate(rig)
    return made


def gaps(points, prop):
    local = (points - prop.matrix_world.translation[:]) @ np.array(prop.matrix_world.to_3x3())
    return np.maximum(np.hypot(*local.T[:2]) - RADIUS, np.abs(local[:, 2]) - 0.15)


@pytest.fixture
def man(data):
    rig = characters.load(data("rigs/rocketbox_male_adult_08.fbx"))
    rig.animation_data_clear()
    bpy.ops.tether.set_up_character()
    return rig


def assert_holds(rig, prop):
    [mesh] = [obj for obj in bpy.data.objects if obj.find_armature() == rig]
    owners = [mesh.vertex_groups[max(v.groups, key=lambda g: g.weight).group].name for v in mesh.data.vertices]
    corners = np.array([triangle.vertices[:] for triangle in mesh.data.loop_triangles])
    shares = np.array([(a, b, 8 - a - b) for a in range(9) for b in range(9 - a)]) / 8  # a face may touch, not a vertex
    distances = gaps((shares @ characters.skin(rig)[corners]).reshape(-1, 3), prop)
    owners = np.array(owners)[corners][:, shares.argmax(1)].ravel()
    assert distances.min() > -0.0005
    for finger in range(5):
        assert distances[np.char.startswith(owners, f"Bip01 R Finger{finger}")].min() < 0.003


def test_the_hand_goes_to_a_rod_and_each_finger_touches_it(man):
    prop, foot = rod(man, (-0.2, -0.4, 1.15)), builders.head(man, "Bip01 L Foot")
    bpy.ops.tether.grasp(bone=HAND, target=prop.name)
    assert_holds(man, prop)
    np.testing.assert_allclose(builders.head(man, "Bip01 L Foot"), foot, atol=builders.REACHED)
    once = characters.skin(man)
    bpy.ops.tether.grasp(bone="Bip01 R Finger1", target=prop.name)
    np.testing.assert_allclose(characters.skin(man), once, atol=1e-3)


def test_the_hand_stays_on_a_moving_rod_for_its_frames_only(man, scene):
    prop, before = rod(man, (-0.2, -0.4, 1.15)), characters.skin(man)
    builders.key(prop, "location", {15: (-0.2, -0.4, 1.15), 25: (-0.1, -0.35, 1.3)})
    builders.key(prop, "rotation_euler", {15: (0, 0, 0), 25: (0.2, 0.3, 0)})
    scene.frame_end, scene.render.fps, man.tether.smoothness = 30, 24, 0
    scene.frame_set(1)
    bpy.ops.tether.grasp(bone=HAND, target=prop.name, frame_start=15, frame_end=25)
    for frame in (15, 20, 25):
        scene.frame_set(frame)
        assert_holds(man, prop)
    scene.frame_set(1)
    np.testing.assert_allclose(characters.skin(man), before, atol=0.002)


def test_a_control_rig_with_no_skin_closes_its_deforming_fingers():
    rig = control_rigs.rigify()
    prop = rod(rig, (0.3, -0.35, 1.25))
    bpy.ops.tether.grasp(bone="hand_ik.L", target=prop.name)
    tips = [rig.pose.bones[f"DEF-f_{name}.03.L"].center for name in ("index", "middle", "ring", "pinky")]
    assert gaps(np.array(tips), prop) == pytest.approx(0.012, abs=0.008)


def test_bad_input_is_refused_and_changes_nothing():
    rig = characters.metarig("human")
    prop, before = rod(rig, (0.3, -0.35, 1.25)), control_rigs.channels(rig)
    for bone, target, message in (
        ("foot.L", prop.name, 'Choose "hand.L" or "hand.R"'),
        ("hand.L", builders.empty("Point").name, "has no faces"),
        ("hand.L", "Cylindre", "There is no object"),
    ):
        with pytest.raises(RuntimeError, match=message):
            bpy.ops.tether.grasp(bone=bone, target=target)
    assert not control_rigs.changed(rig, before)
