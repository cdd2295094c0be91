"""A walk over ground, along a path and at another stride, measured on Blender's evaluated pose."""

import baking
import bpy
import builders
import characters
import control_rigs
import grounds
import numpy as np
import pytest
import walking
from grounds import bake, faults, heads

from tether_ik.errors import SceneError
from tether_ik.jobs.footprints import baked_steps

FRAMES = walking.FRAMES
CYCLE = np.arange(1, walking.PERIOD + 2)


def soles(rig, frames):
    """Each foot's heel and toe (2, 2, F, 3), relative to their height at rest."""
    ends = [(side, end) for side in "LR" for end in (0, 1)]
    rest = [
        (rig.data.bones[f"foot.{s}"].tail_local if e else rig.data.bones[f"foot.{s}"].head_local).z for s, e in ends
    ]
    tracks = np.array([walking.points(rig, f"foot.{side}", end, frames) for side, end in ends])
    return (tracks - np.outer(rest, (0, 0, 1))[:, None]).reshape(2, 2, -1, 3)


@pytest.mark.parametrize(
    "rise", [grounds.stairs, lambda m: grounds.stairs(m, -0.17), lambda m: 0.27 * m, lambda m: -0.27 * m]
)
def test_each_step_stands_on_the_ground_and_no_swing_goes_through_it(rise):
    rig = walking.walker(1.0)
    rig.tether.ground.floor = grounds.profile(rise)
    assert faults(bake(rig)) == []
    feet = soles(rig, FRAMES)
    over = feet[..., 2] - rise(-feet[..., 1])
    assert over.min() > -0.01
    for step in baked_steps(rig):  # neither end of the foot hangs over an edge
        assert np.abs(over["LR".index(step.bone[-1]), :, step.first - 1 : step.last]).max() < 0.03
    assert walking.slide(rig) == 0  # Bake found the contacts for itself, and stored none


def test_a_bridge_overhead_is_no_ground_and_a_collection_is_all_of_its_meshes():
    rig, scenery = walking.walker(1.0), bpy.data.collections.new("Scenery")
    for mesh in (
        grounds.profile(lambda m: 0.1 * m, metres=(-1, 1.005)),
        grounds.profile(lambda m: 2.0, metres=(0, 0.5)),
    ):
        scenery.objects.link(mesh)
    rig.tether.ground.floor_collection = scenery
    assert faults(bake(rig)) == []
    assert baked_steps(rig)[-1].matrix[2, 3] == pytest.approx(0.1, abs=0.002)  # level beyond the edge


def test_ground_that_cannot_be_walked_is_reported_with_its_frames():
    rig = walking.walker(1.0)
    rig.tether.ground.floor = grounds.profile(lambda m: 1.5 * (m > 1))
    at_wall = FRAMES[(heads(rig, FRAMES, "hips")[0, :, 1] < -1).argmax()]
    assert any(
        f"frame {frame}: a step is too high" in text
        for text in bake(rig).warnings
        for frame in at_wall + np.arange(-2, 3)
    )


@pytest.mark.parametrize("parented", [False, True])
def test_a_platform_carries_the_feet_and_the_body(parented):
    rig, platform = walking.walker(1.0), grounds.profile(lambda m: 0)
    before = soles(rig, FRAMES)
    builders.key(platform, "location", {1: (0, 0, 0), 73: (0.8, 0.3, 0.5)})
    builders.key(platform, "rotation_euler", {1: (0, 0, 0), 73: (0, 0, 0.5)})
    rig.tether.ground.floor, rig.parent = platform, platform if parented else None
    bpy.ops.tether.find_contacts()
    assert faults(bake(rig)) == []
    after = soles(rig, FRAMES)
    for row, frame in enumerate(FRAMES.tolist()):
        bpy.context.scene.frame_set(frame)
        back = np.array(platform.matrix_world.inverted())
        after[:, :, row] = after[:, :, row] @ back[:3, :3].T + back[:3, 3]
    assert np.abs(after - before)[..., :2].max() < 0.02
    still = np.linalg.norm(np.diff(before, axis=2), axis=-1) < 1e-5
    assert np.linalg.norm(np.diff(after, axis=2), axis=-1)[still].max() < 1e-4


@pytest.mark.parametrize("travel", [0.0, 1.0])
def test_a_cycle_goes_once_round_a_closed_curve_with_no_seam(travel):
    rig = walking.walker(1.0, frames=CYCLE)
    if not travel:
        bpy.ops.tether.root_motion(mode="IN_PLACE")
        bpy.ops.tether.keep_bake()
    source = walking.acceleration(builders.play(rig, CYCLE)).max()
    rig.tether.travel.path, rig.tether.loop = grounds.circle(1.0), True
    report = bake(rig)
    assert faults(report) == []
    assert report.frame_end == 1 + 9 * walking.PERIOD
    world = builders.play(rig, np.arange(1, report.frame_end + 1))
    assert np.abs(world[-1] - world[0]).max() < 2e-3
    assert walking.acceleration(world).max() < 1.3 * source
    hips, head = world[:, [rig.pose.bones.find(name) for name in ("hips", "head")], :2, 3]
    assert np.linalg.norm(hips, axis=1) == pytest.approx(1, abs=0.01)
    assert (np.linalg.norm(head, axis=1) < np.linalg.norm(hips, axis=1) - 0.01).all()  # it leans into the turn

    rig.tether.travel.path.scale = (0.5,) * 3  # nothing of the longer walk is left
    last = bake(rig).frame_end
    assert rig.animation_data.action.frame_range[1] == last < report.frame_end


def test_the_stride_is_keyed_or_fitted_to_the_curve():
    rig = walking.walker(1.0)
    builders.key(rig.tether.travel, "stride", {24: 0.7, 48: 1.3})
    assert faults(bake(rig)) == []
    speeds = -np.diff(heads(rig, FRAMES, "hips")[0, :, 1]) * walking.PERIOD / walking.STRIDE
    assert speeds[[5, -5]] == pytest.approx([0.7, 1.3], abs=0.02)
    rig.tether.travel.path, rig.tether.travel.fit = grounds.curve([(1, 1, 2), (3.3, 1, 2.3)]), True
    assert faults(bake(rig, 1, 73)) == []
    hips = heads(rig, [1, 73], "hips")[0]
    assert hips[:, :2] == pytest.approx(np.array([(1, 1), (3.3, 1)]), abs=0.06)
    assert baked_steps(rig)[-1].matrix[2, 3] == pytest.approx(2.3, abs=0.05)  # with no floor, the curve has the height


def test_the_next_bake_lands_on_a_moved_footprint():
    rig = walking.walker(1.0)
    bpy.ops.tether.find_contacts()
    bake(rig)
    before = soles(rig, FRAMES)
    bpy.ops.tether.edit_footprints()
    footprint = min(
        (each for each in rig.tether.travel.footprints if each.bone == "foot.L"), key=lambda f: abs(f.frame - 32)
    )
    empty, row = footprint.empty, footprint.frame - 1
    empty.location.x += 0.12
    empty.rotation_euler.z += 0.4
    for _ in range(2):
        assert faults(bake(rig)) == []
        heel, toe = soles(rig, FRAMES)[0, :, row]
        assert np.arctan2((toe - heel)[0], -(toe - heel)[1]) == pytest.approx(0.4, abs=0.01)
        assert np.cross(toe - heel, np.array(empty.location) - heel)[2] == pytest.approx(0, abs=1e-3)
    bpy.ops.tether.clear_footprints()
    bake(rig)
    assert np.abs(soles(rig, FRAMES) - before).max() < 1e-4
    assert not bpy.data.collections


@pytest.mark.parametrize("make", [lambda: walking.walker(1.0, frames=CYCLE), control_rigs.walker])
def test_a_look_starts_from_where_the_path_has_taken_the_body(make):
    rig = make()
    rig.tether.collision.enabled = False  # which is slow on a control rig
    rig.tether.travel.path, head = grounds.curve([(5, 0, 0), (5, 0.7, 0)]), rig.tether.character.head
    bake(rig)
    before = builders.play(rig, [12])[0, rig.pose.bones.find(head)]
    bpy.ops.tether.look_at(target=builders.empty("Point", before[:3, 3] + (-30, 30, 0)).name)
    assert faults(bake(rig)) == []
    after = builders.play(rig, [12])[0, rig.pose.bones.find(head)]
    assert after[:3, :3] @ before[:3, :3].T @ (0, 1, 0) == pytest.approx((-0.707, 0.707, 0), abs=0.08)
    assert np.linalg.norm(after[:3, 3] - before[:3, 3]) < 0.05


def test_a_motion_that_goes_nowhere_or_has_no_legs_is_refused_and_left_alone():
    rig = baking.waving_biped()
    rig.tether.travel.path = grounds.circle(1.0)
    with pytest.raises(SceneError, match="Set Up Character"):
        bake(rig)
    bpy.ops.tether.set_up_character()
    before = baking.state(rig)
    with pytest.raises(RuntimeError, match="goes nowhere"):
        bpy.ops.tether.bake()
    assert baking.state(rig) == before


def test_the_fox_walks_its_cycle_up_a_slope(data):
    rig = characters.load(data("rigs/Fox.glb"))
    baking.Assignment(next(each for each in bpy.data.actions if "Walk" in each.name)).apply(rig)
    if hasattr(rig.animation_data, "action_slot"):
        rig.animation_data.action_slot = rig.animation_data.action.slots[0]
    bpy.ops.tether.set_up_character()
    rig.tether.travel.path = grounds.curve([(0, 0, 0), (0, -250, 0)])
    rig.tether.ground.floor = grounds.profile(lambda m: 0.2 * m, metres=(-2, 4))
    rig.tether.ground.floor.scale = (100,) * 3
    report = bake(rig)
    assert not report.warnings + report.missed
    assert {(each.kind, each.change) for each in report.findings} <= {("PENETRATION", "REMAINS")}  # knees in its belly
    assert len({step.bone for step in baked_steps(rig)}) == 4


def test_a_swinging_foot_goes_round_one_that_was_placed_in_its_way():
    rig = walking.walker(1.0)
    bpy.ops.tether.find_contacts()
    bake(rig)
    bpy.ops.tether.edit_footprints()
    footprint = min(
        (each for each in rig.tether.travel.footprints if each.bone == "foot.L"), key=lambda f: abs(f.frame - 32)
    )
    footprint.empty.location.x = -0.05
    before, frame = heads(rig, FRAMES, "foot.R")[0], footprint.frame
    assert faults(bake(rig)) == []
    aside = (before - heads(rig, FRAMES, "foot.R")[0])[:, 0]
    assert 0.02 < aside.max() < 0.1
    assert abs(aside.argmax() + 1 - frame) < 4


def test_a_control_rig_climbs_round_a_bend_by_its_controls():
    rig = control_rigs.walker()
    rig.tether.travel.path = grounds.curve([(0.3 * (m / 2) ** 2, -m, 0) for m in np.linspace(0, 1.4, 30)])
    rig.tether.ground.floor = grounds.profile(lambda m: 0.2 * m)
    before = baking.curves(rig)
    report = bake(rig)
    assert faults(report) == []
    assert not any(
        bone.startswith(("DEF", "MCH", "ORG")) for bone, _ in baking.changed_channels(before, baking.curves(rig))
    )
    assert heads(rig, [report.frame_end], "DEF-spine")[0, 0, :2] == pytest.approx((0.147, -1.4), abs=0.12)
