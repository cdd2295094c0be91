"""Collision in Drag, Solve, Live, Bake and Check, measured on Blender's evaluated pose."""

import bpy
import characters
import control_rigs
import numpy as np
import pytest
from builders import activate, empty

from tether_ik.jobs import live
from tether_ik.jobs.findings import stored_findings
from tether_ik.jobs.goals import add_goal
from tether_ik.scene.problem.surface import read_surface

T = bpy.ops.tether
ARM = ("forearm.L", "hand.L")


@pytest.fixture
def rig():
    rig = characters.metarig("human")
    T.set_up_character()
    return rig


def at(rig, bone):
    bpy.context.view_layer.update()
    return np.array(rig.matrix_world @ rig.pose.bones[bone].head)


def spheres(rig, bones):
    """Centres (n, 3) and radii (n,) along the capsules of some bones."""
    bpy.context.view_layer.update()
    capsules = read_surface(rig).capsules
    ends, radii = capsules.placed(np.array([rig.matrix_world @ rig.pose.bones[name].matrix for name in capsules.bones]))
    own = np.concatenate([ends, radii[..., None]], 2)[
        [name.removeprefix("DEF-").startswith(bones) for name in capsules.bones]
    ]
    along = np.linspace(own[:, 0], own[:, 1], 20).reshape(-1, 4)
    return along[:, :3], along[:, 3]


def gap_to_trunk(rig):
    (a, thin), (b, thick) = spheres(rig, ARM), spheres(rig, ("spine",))
    return (np.linalg.norm(a[:, None] - b, axis=2) - thin[:, None] - thick).min()


def gap_to_box(rig, box):
    centres, radii = spheres(rig, ARM)
    beyond = np.abs(centres - box.matrix_world.translation[:]) - box.scale[:]
    return (np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(1).clip(None, 0) - radii).min()


def obstacle(rig, place, half=0.06):
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.mesh.primitive_cube_add(location=place)
    box, collection = bpy.context.object, bpy.data.collections.new("Set")
    box.scale = (half,) * 3
    collection.objects.link(box)
    activate(rig).tether.collision.obstacles = collection
    return box


def drag_into_chest(rig, control, wrist, chest):
    middle = at(rig, chest)
    for place in (np.add(middle, (0.1, -0.35, 0)), middle):
        T.drag(bone=control, translation=place - at(rig, wrist))


def test_a_dragged_hand_stops_on_the_chest_which_stays_where_it_is(rig):
    chest = at(rig, "spine.003")
    drag_into_chest(rig, "hand.L", "hand.L", "spine.003")
    assert -0.001 < gap_to_trunk(rig) < 0.02
    assert np.linalg.norm(at(rig, "spine.003") - chest) < 0.08
    rig.tether.collision.enabled = False
    T.set_up_character()
    assert not rig.tether.collision.enabled
    drag_into_chest(rig, "hand.L", "hand.L", "spine.003")
    assert gap_to_trunk(rig) < -0.05


def test_a_control_rig_collides():
    rig = control_rigs.rigify()
    T.pin_feet()
    drag_into_chest(rig, "hand_ik.L", "DEF-hand.L", "DEF-spine.003")
    assert -0.005 < gap_to_trunk(rig) < 0.03


def test_solve_and_live_keep_out_of_an_obstacle_and_say_why(rig):
    place = np.add(at(rig, "hand.L"), (-0.2, -0.3, 0))
    box = obstacle(rig, place)
    goal = add_goal(bpy.context, rig, "hand.L", kind="POSITION", pin=False)
    goal.target.location = place
    T.solve()
    assert -0.001 < gap_to_box(rig, box) < 0.01
    assert "in the way" in goal.verdict.reason
    live.start(rig)
    try:
        box.location.y -= 1
        assert np.allclose(at(rig, "hand.L"), place, atol=1e-3)
    finally:
        live.stop()


def test_check_reports_a_moving_obstacle_and_bake_avoids_it_on_request(rig):
    box, frames = obstacle(rig, (0, 0, 0)), range(1, 21)
    for frame, y in ((1, -0.4), (20, 0.4)):
        box.location = np.add(at(rig, "hand.L"), (0.03, y, -0.07))
        box.keyframe_insert("location", frame=frame)

    def found():
        T.check(frame_start=1, frame_end=20)
        return [each for each in stored_findings(rig).findings if each.kind == "PENETRATION"]

    T.bake(frame_start=1, frame_end=20)
    assert len(found()) == 1
    rig.tether.collision.fix_source = True
    T.bake(frame_start=1, frame_end=20)
    assert not found()
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        assert gap_to_box(rig, box) > -0.001


def test_a_preset_keeps_the_settings(rig, tmp_path):
    settings, path = rig.tether.collision, str(tmp_path / "rig.json")
    obstacle(rig, (1, 1, 1))
    settings.margin = 0.02
    T.save_setup(filepath=path)
    settings.margin, settings.obstacles, settings.enabled = 0, None, False
    T.load_setup(filepath=path)
    assert (settings.enabled, settings.obstacles.name, round(settings.margin, 4)) == (True, "Set", 0.02)


def test_a_tail_stays_out_of_the_floor(data):
    rig = characters.load(data("rigs/Fox.glb"))
    rig.animation_data_clear()
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    T.set_up_character()
    skin, hips = characters.skin(rig), rig.tether.character.pelvis
    floor, size = skin[:, 2].min(), np.ptp(skin, axis=0).max()
    rig.tether.ground.floor = empty("Floor", (0, 0, floor))
    depths = []
    for enabled in (False, True):
        rig.tether.collision.enabled, start = enabled, [bone.matrix_basis.copy() for bone in rig.pose.bones]
        T.drag(bone=hips, translation=(0, 0, 0.45 * (floor - at(rig, hips)[2])), rotation=(-0.4, 0, 0))
        depths.append((floor - characters.skin(rig)[:, 2].min()) / size)
        for bone, basis in zip(rig.pose.bones, start, strict=True):
            bone.matrix_basis = basis
    assert depths[0] > 0.05
    assert depths[1] < 0.01 / 1.8


def test_a_capture_with_no_mesh_is_not_blamed_for_its_guessed_shapes(data):
    rig = characters.load(data("mocap/cmu_02_04_jump.bvh"))
    T.set_up_character()

    def kinds():
        T.check(frame_start=2)
        return {each.kind for each in stored_findings(rig).findings}

    assert "PENETRATION" not in kinds()
    rig.tether.character.surface.capsules[0].start_radius *= 1.01
    assert "PENETRATION" in kinds()
