"""Root motion and joined clips, measured on Blender's evaluated pose."""

import baking
import bpy
import builders
import characters
import commands
import control_rigs
import grounds
import numpy as np
import pytest
import walking
from grounds import heads

from tether_ik.cli import work
from tether_ik.cli.arguments import build_parser
from tether_ik.cli.task import Options

T = bpy.ops.tether
FRAMES = walking.FRAMES
JOINTS = ("hips", "head", "foot.L", "hand.R")


def turning_walker():
    """A walk round a bend, whose hips sway by 3 cm."""
    rig = walking.walker(1.0)
    sway = {
        frame: (0.03 * np.sin(frame * 2 * np.pi / walking.PERIOD), y, z) for frame, (_, y, z) in hips_keys(rig).items()
    }
    builders.key(rig.pose.bones["hips"], "location", sway)
    rig.tether.travel.path = grounds.circle(2.0)
    grounds.bake(rig, 1, 73)
    T.keep_bake()
    rig.tether.travel.path = None
    return rig


def hips_keys(rig):
    curves = [baking.curve(rig, "hips", "location", index) for index in range(3)]
    return {frame: [curve.evaluate(frame) for curve in curves] for frame in FRAMES.tolist()}


def test_travel_goes_to_the_root_and_the_object_and_back_with_the_pose_unchanged():
    rig = turning_walker()
    before = heads(rig, FRAMES, *JOINTS)
    for mode in ("TO_ROOT", "TO_ROOT", "TO_OBJECT", "TO_OBJECT", "FROM_ROOT"):
        T.root_motion(mode=mode)
        assert np.abs(heads(rig, FRAMES, *JOINTS) - before).max() < 1e-4
        root = heads(rig, FRAMES, "root")[0]
        if mode == "FROM_ROOT":
            assert np.ptp(root, axis=0).max() < 1e-5
        else:
            assert np.linalg.norm(root, axis=1) == pytest.approx(2, abs=0.025)
            assert np.linalg.norm(np.diff(root, 2, axis=0), axis=1).max() < 6e-4  # the bend alone gives 4.3e-4
            assert (np.linalg.norm(rig.location) > 1) == (mode == "TO_OBJECT")
        assert rig.animation_data.action.frame_range[:] == (1, 73)


def test_in_place_keeps_the_sway_and_back_to_source_restores_the_object():
    rig = turning_walker()
    before = builders.play(rig, FRAMES)
    T.root_motion(mode="IN_PLACE")
    left, right = heads(rig, FRAMES, "thigh.L", "thigh.R")
    assert 0.05 < np.ptp(left[:, 0]) < 0.08
    assert np.ptp(left[:, 1]) < 0.02
    assert np.ptp(left - right, axis=0).max() < 0.02
    T.back_to_source()
    T.root_motion(mode="TO_OBJECT")
    T.root_motion(mode="TO_OBJECT")
    T.back_to_source()
    assert np.array_equal(builders.play(rig, FRAMES), before)


@pytest.mark.parametrize("mode", ["TO_ROOT", "TO_OBJECT"])
@pytest.mark.parametrize("suffix", [".fbx", ".glb"])
def test_root_motion_survives_export(tmp_path, mode, suffix):
    rig, path = turning_walker(), str(tmp_path / f"walk{suffix}")
    T.root_motion(mode=mode)
    names = [*JOINTS, "root"][: 4 + (mode == "TO_ROOT")]
    before = heads(rig, FRAMES, *names)
    bpy.context.scene.frame_end = 73
    bpy.data.batch_remove([action for action in bpy.data.actions if action != rig.animation_data.action])
    if suffix == ".fbx":
        bpy.ops.export_scene.fbx(
            filepath=path, bake_anim_use_all_actions=False, bake_anim_use_nla_strips=False, bake_anim_simplify_factor=0
        )
    else:
        bpy.ops.export_scene.gltf(filepath=path)
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = characters.load(tmp_path / f"walk{suffix}")
    first = round(rig.animation_data.action.frame_range[0])
    assert np.abs(heads(rig, FRAMES - 1 + first, *names) - before).max() < 1e-4


@pytest.mark.parametrize(("command", "suffix"), [("clean", ".glb"), ("retarget", ".fbx"), ("retarget", ".blend")])
def test_the_commands_move_the_travel(tmp_path, command, suffix):
    rig, source = walking.walker(1.0), tmp_path / "walk.glb"
    T.root_motion(mode="TO_ROOT")
    T.root_motion(mode="FROM_ROOT")
    bpy.context.scene.frame_end = 73
    bpy.data.batch_remove([action for action in bpy.data.actions if action != rig.animation_data.action])
    bpy.ops.export_scene.gltf(filepath=str(source))
    rig.animation_data_clear()
    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "hero.fbx"), add_leaf_bones=False)
    commands.save(tmp_path / "hero.blend")
    for mode, moving in (("to-root", [1, 1]), ("in-place", [0, 0])):
        flags = build_parser().parse_args(["clean", "walk", "-o", "out", "--root-motion", mode])
        options = Options(command, onto=str(tmp_path / f"hero{suffix}"), root_motion=flags.root_motion)
        work.FUNCTIONS[command](source, tmp_path / f"{mode}{suffix}", options)
        bpy.ops.wm.read_homefile(use_empty=True)
        rig = characters.load(tmp_path / f"{mode}{suffix}")
        travel = np.linalg.norm(np.diff(heads(rig, [3, 51], "root", "hips"), axis=1), axis=-1).ravel()
        assert travel == pytest.approx(2 * walking.STRIDE * np.array(moving), abs=0.03)


def test_a_control_rig_keeps_its_pose_while_its_root_takes_the_travel():
    rig, frames = control_rigs.walker(), np.arange(1, walking.PERIOD + 2)
    deforming = [bone.name for bone in rig.data.bones if bone.use_deform]
    before, curves = heads(rig, frames, *deforming), baking.curves(rig)
    T.root_motion(mode="TO_ROOT")
    assert np.abs(heads(rig, frames, *deforming) - before).max() < 1e-4
    assert not any("tweak" in bone for bone, _ in baking.changed_channels(curves, baking.curves(rig)))
    assert np.ptp(heads(rig, frames, "root")[0, :, 1]) == pytest.approx(walking.STRIDE, abs=0.01)


@pytest.mark.parametrize("as_strips", [False, True])
def test_a_clip_that_starts_elsewhere_and_on_the_other_foot_is_joined_in_step(as_strips):
    rig = walking.walker(1.0)
    first, source = rig.animation_data.action, builders.play(rig, FRAMES)
    rig.tether.travel.path, rig.tether.travel.stride = grounds.curve([(5, 5, 0), (9, 8, 0)]), 1.2
    grounds.bake(rig, 1, 73)
    T.keep_bake()
    second, rig.tether.travel.path = rig.animation_data.action, None
    second.use_frame_range, second.frame_start, second.frame_end = True, 14, 73
    if as_strips:
        rig.animation_data.action, track = None, rig.animation_data.nla_tracks.new()
        for start, action in ((1, first), (100, second)):
            track.strips.new(action.name, start, action).select = True
    T.join_clips(**{} if as_strips else {"first": first.name, "second": second.name})
    last = round(max(curve.range()[1] for curve in baking.Curves(baking.Assignment.of(rig)))) - as_strips
    frames = np.arange(1, last + 1)
    world, (hips, *feet) = builders.play(rig, frames), heads(rig, frames, "hips", "foot.L", "foot.R")
    assert 90 < last < 133
    assert np.abs(world[:20] - source[:20]).max() < 2e-3
    assert np.abs(hips[:, 0]).max() < 0.02
    assert -np.diff(hips[-2:, 1]) == pytest.approx(1.2 * walking.STRIDE / walking.PERIOD, abs=1e-3)
    assert np.linalg.norm(np.diff(feet, axis=1), axis=-1).min(0).max() < 1e-3  # one foot is always at rest
    assert walking.acceleration(world).max() < 1.4 * walking.acceleration(source).max()


def test_joining_names_a_clip_that_is_missing():
    rig = walking.walker(1.0)
    with pytest.raises(RuntimeError, match='no action or strip "Run"'):
        T.join_clips(first=rig.animation_data.action.name, second="Run")
