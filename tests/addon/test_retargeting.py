import json

import bpy
import builders
import characters
import commands
import control_rigs
import numpy as np
import pytest
import walking
from commands import shared_blenders  # noqa: F401

from tether_ik.cli import work
from tether_ik.cli.task import Options
from tether_ik.errors import SceneError
from tether_ik.jobs.retarget import retarget
from tether_ik.scene.animation.actions import Assignment, Curves
from tether_ik.scene.io.formats.fbx_document import Document as FbxDocument
from tether_ik.scene.io.formats.gltf_document import Document as GltfDocument

FRAMES = np.arange(1, 31)
T = bpy.ops.tether


def walker():
    source = walking.walker(1.0, frames=FRAMES)
    source.name, source.animation_data.action.name = "Source", "Walk"
    return source


def giant():
    """Twice as large, with other names."""
    rows = builders.TRUNK + builders.limbs("L", 1) + builders.limbs("R", -1)
    rows = [(f"x{n}", p and f"x{p}", *(2 * np.array(end) for end in ends)) for n, p, *ends in rows]
    return builders.activate(builders.armature(rows, "Giant"))


def direction(rig, first, second, frames=FRAMES):
    way = builders.track(rig, second, frames) - builders.track(rig, first, frames)
    return way / np.linalg.norm(way, axis=1, keepdims=True)


def test_one_click_makes_an_ordinary_action_that_bake_and_back_to_source_accept():
    source, rig = walker(), giant()
    rig.tether.retarget.source = source
    T.retarget()
    action, once = rig.animation_data.action, builders.play(rig, FRAMES)
    assert (action.name, action.frame_range[:]) == ("Walk (Giant)", (1, 30))
    assert rig.tether.character.summary
    assert rig.tether.contacts
    assert not rig.tether.goals
    travels = [np.ptp(builders.track(each, hips, FRAMES)[:, 1]) for each, hips in ((rig, "xhips"), (source, "hips"))]
    assert travels[0] == pytest.approx(2 * travels[1], rel=0.01)
    assert np.ptp(builders.track(rig, "xfoot.L", range(2, 14)), axis=0).max() < 1e-3
    assert json.loads(rig.tether.baking.check_record)["findings"] == []
    count = len(bpy.data.actions)
    T.retarget()
    assert len(bpy.data.actions) == count
    assert np.abs(builders.play(rig, FRAMES) - once).max() < 1e-4
    T.back_to_source()
    assert rig.animation_data.action is None
    T.retarget(source="Source")
    T.bake()
    assert rig.tether.baking.source.name == "Walk (Giant)"
    assert np.abs(builders.play(rig, FRAMES) - once)[..., :3, 3].max() < 0.01


def test_a_retarget_over_a_pushed_down_action_plays_alone():
    _, rig = walker(), giant()
    T.retarget(source="Source")
    data, alone = rig.animation_data, builders.play(rig, FRAMES)
    track = data.nla_tracks.new()
    track.strips.new("Earlier", -10, data.action)
    data.action = None
    bpy.context.scene.frame_set(5)
    T.retarget(source="Source")
    assert (track.mute, data.action_blend_type) == (True, "REPLACE")
    data.nla_tracks.remove(track)
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    assert np.abs(builders.play(rig, FRAMES) - alone).max() < 1e-4


def test_a_cancelled_retarget_leaves_the_strips_playing():
    source, rig = walker(), giant()
    T.retarget(source="Source")
    track = rig.animation_data.nla_tracks.new()
    track.strips.new("Earlier", 1, rig.animation_data.action)
    rig.animation_data.action = None
    before, job = builders.play(rig, FRAMES), retarget(bpy.context, rig, source)
    while not track.mute:
        next(job)
    job.close()
    assert not track.mute
    assert np.abs(builders.play(rig, FRAMES) - before).max() < 1e-6


def test_the_check_of_a_retarget_knows_the_obstacles():
    walker()
    bpy.ops.mesh.primitive_cube_add(size=0.6, location=(0, -1.5, 2.4))
    solids = bpy.data.collections.new("Solids")
    solids.objects.link(bpy.context.object)
    rig = giant()
    rig.tether.collision.obstacles = solids
    T.retarget(source="Source")
    assert "PENETRATION" in {each["kind"] for each in json.loads(rig.tether.baking.check_record)["findings"]}


def test_corrected_pairs_are_obeyed_and_kept_in_a_preset(tmp_path):
    walker()
    rig = giant()
    T.pair_bones(source="Source")
    pairs = {pair.bone: pair for pair in rig.tether.retarget.pairs}
    assert pairs["xshin.L"].source == "shin.L"
    pairs["xshin.L"].source = ""
    rig.tether.retarget.use_contacts = rig.tether.retarget.use_collision = False
    T.save_setup(filepath=str(tmp_path / "pairs.json"))
    other = giant()
    T.load_setup(filepath=str(tmp_path / "pairs.json"))
    T.retarget(source="Source")
    keyed = {curve.data_path.split('"')[1] for curve in Curves(Assignment.of(other))}
    assert "xshin.R" in keyed
    assert "xshin.L" not in keyed


def test_all_actions_go_at_once_and_the_source_is_left_as_it_was():
    source = walker()
    walk = Assignment.of(source)
    source.animation_data.action = None
    builders.key(source.pose.bones["head"], "rotation_quaternion", {1: (1, 0, 0, 0), 8: (0.9, 0.3, 0, 0)})
    source.animation_data.action.name, source.animation_data.action.use_fake_user = "Nod", True
    walk.apply(source)
    before = builders.play(source, FRAMES)
    giant()
    for _ in range(2):
        T.retarget(source="Source", all_actions=True)
    made = {a.name: a.frame_range[:] for a in bpy.data.actions if "Giant" in a.name and a.use_fake_user}
    assert made["Nod (Giant)"] == (1, 8)
    assert made["Walk (Giant)"] == (1, 30)
    assert not any(".0" in name for name in made)
    assert Assignment.of(source) == walk
    assert (builders.play(source, FRAMES) == before).all()


def test_a_body_that_cannot_be_paired_is_refused_and_left_alone():
    walker()
    rig = builders.activate(builders.leg("Leg"))
    with pytest.raises(RuntimeError, match=r'"Source" onto "Leg"\. The target has no pelvis'):
        T.retarget(source="Source")
    with pytest.raises(RuntimeError, match='"Nobody" is not another armature'):
        T.retarget(source="Nobody")
    assert rig.animation_data is None
    assert not rig.tether.character.summary


def test_a_capture_whose_rest_pose_does_not_stand_comes_back_on_its_own_skeleton(data):
    source = characters.load(data("mocap/accad_male1_b3_walk.bvh"))
    rig = builders.activate(builders.link("Copy", source.data.copy()))
    settings = rig.tether.retarget
    settings.use_contacts = settings.use_touch = settings.use_collision = False
    T.retarget(source=source.name)
    assert np.abs(builders.play(rig, FRAMES) - builders.play(source, FRAMES))[..., :3, 3].max() < 0.01  # centimetres


def test_a_linked_rig_is_a_target(tmp_path):
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {giant()})
    bpy.ops.wm.read_homefile(use_empty=True)
    source = walker()
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Giant"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    scene, layer = bpy.context.scene, bpy.context.view_layer
    builders.activate(linked.objects[0].override_hierarchy_create(scene, layer, do_fully_editable=True))
    T.retarget(source="Source")
    expected = direction(source, "thigh.L", "shin.L")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    rig = bpy.data.objects["Giant", None]
    assert np.abs(direction(rig, "xthigh.L", "xshin.L") - expected).max() < 0.1
    assert rig.tether.retarget.pairs


@pytest.mark.parametrize("fk", [0, 1])
def test_rigify_gets_keys_on_its_controls_only(fk):
    rig = control_rigs.rigify(fk=fk)
    source = walker()
    builders.key(
        source.pose.bones["upper_arm.L"], "rotation_quaternion", {1: (0.9, -0.4, 0, 0), 30: (0.9, -0.3, 0, -0.3)}
    )
    builders.activate(rig)
    T.retarget(source="Source", frame_start=1, frame_end=16)
    keyed = {curve.data_path.split('"')[1] for curve in Curves(Assignment.of(rig))}
    assert all(rig.pose.bones[name].custom_shape for name in keyed)
    assert ("thigh_fk.L" if fk else "foot_ik.L") in keyed
    for ends in (("thigh.L", "shin.L"), ("shin.R", "foot.R"), ("upper_arm.L", "forearm.L"), ("forearm.L", "hand.L")):
        ours, theirs = (
            direction(rig, *(f"DEF-{end}" for end in ends), FRAMES[:16:3]),
            direction(source, *ends, FRAMES[:16:3]),
        )
        assert np.degrees(np.arccos((ours * theirs).sum(1).clip(-1, 1))).max() < 8
    assert np.ptp(builders.track(rig, "DEF-foot.L", range(2, 14, 2)), axis=0).max() < 1e-3


def test_an_fbx_character_keeps_all_but_its_takes(data, tmp_path):
    character, output = data("rigs/rocketbox_male_adult_08.fbx"), tmp_path / "run.fbx"
    options = Options("retarget", 2, 20, onto=str(character))
    [entry] = work.retarget_file(data("mocap/cmu_09_01_run.bvh"), output, options)["armatures"]
    assert (entry["take"], entry["pairs"]["Bip01 L Calf"]) == ("cmu_09_01_run", "LeftLeg")
    before, after = (
        repr([item for item in FbxDocument(path).objects.values() if not item.id.startswith(b"Animation")])
        for path in (character, output)
    )
    assert before == after
    bpy.ops.wm.read_homefile(use_empty=True)
    rig = characters.load(output)
    assert (bpy.context.scene.render.fps, np.ptp(rig.animation_data.action.frame_range)) == (
        120,
        pytest.approx(18, abs=0.01),
    )
    assert np.ptp(builders.track(rig, "Bip01 Pelvis", [1, 19]), axis=0).max() > 0.3


def test_a_gltf_character_keeps_its_material_variants_and_one_in_meshopt_is_refused(data, tmp_path):
    document, character = GltfDocument.read(data("rigs/CesiumMan.glb")), tmp_path / "hero.glb"
    tree, name = document.tree, "KHR_materials_variants"
    tree |= {"extensionsUsed": [name], "extensions": {name: {"variants": [{"name": "Red"}]}}}
    tree["meshes"][0]["primitives"][0]["extensions"] = {name: {"mappings": [{"material": 0, "variants": [0]}]}}
    document.write(character)
    arguments = data("mocap/cmu_09_01_run.bvh"), tmp_path / "run.glb", Options("retarget", 2, 6, onto=str(character))
    work.retarget_file(*arguments)
    written = GltfDocument.read(tmp_path / "run.glb").tree
    assert (written["meshes"], written["extensions"]) == (tree["meshes"], tree["extensions"])

    tree["extensionsRequired"] = ["EXT_meshopt_compression"]
    tree["buffers"].append(tree["buffers"][0])  # the fallback buffer, which has no data
    for view in tree["bufferViews"]:
        view["buffer"] = 1
    document.write(character)
    with pytest.raises(SceneError, match="compressed with meshopt"):
        work.retarget_file(*arguments)


@pytest.mark.skipif(bpy.app.version < (4, 5), reason="the file is too new for this Blender")
def test_a_blend_with_every_clip_warns_of_other_rates_and_of_a_newer_blender(data, tmp_path):
    character = data("blends/mesh2motion_rig_human.blend")
    clips = [str(data(name)) for name in ("wild/pybvh_z_up.bvh", "mocap/cmu_09_01_run.bvh")]
    options = Options("retarget", 2, 6, onto=str(character), clips=clips, root_motion="in-place")
    outcome = work.retarget_file(character, tmp_path / "all.blend", options)
    assert outcome["armatures"][-1]["action"] == bpy.data.objects["Armature"].animation_data.action.name
    text = "\n".join(outcome["warnings"])
    assert "pybvh_z_up.bvh: Z was taken to be up" in text
    assert '"pybvh_z_up" has 30 frames a second and the scene 120' in text
    assert ("saved by Blender 5.0" in text) == (bpy.app.version < (5, 0))


@pytest.mark.usefixtures("shared_blenders")
def test_the_command_writes_a_file_for_each_clip_or_one_with_every_take(tmp_path):
    walker()
    bpy.context.scene.frame_end = 30
    for name in ("a", "b"):
        bpy.ops.export_anim.bvh(filepath=str(tmp_path / f"{name}.bvh"), frame_end=12, root_transform_only=True)
    bpy.ops.wm.read_homefile(use_empty=True)
    giant()
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "giant.glb"))
    commands.save(tmp_path / "giant.blend")
    clips = str(tmp_path / "*.bvh")

    status, report = commands.tether("retarget", clips, "--onto", tmp_path / "giant.blend", output=tmp_path / "each")
    assert status == 0
    assert [entry["output"][-7:] for entry in report["files"]] == ["a.blend", "b.blend"]
    assert commands.load(tmp_path / "each/b.blend", "Giant").animation_data.action.name == "b (Giant)"

    arguments = "retarget", clips, "--onto", tmp_path / "giant.glb", "--one-file", "--resume"
    assert commands.tether(*arguments, output=tmp_path / "one")[0] == 0
    before, after = (GltfDocument.read(tmp_path / name).tree for name in ("giant.glb", "one/giant.glb"))
    assert [take["name"] for take in after["animations"]] == ["a", "b"]
    assert after["nodes"] == before["nodes"]
    assert commands.tether(*arguments, output=tmp_path / "one")[1]["files"][0]["resumed"]
    (tmp_path / "c.bvh").write_text("no capture")
    status, report = commands.tether(*arguments, output=tmp_path / "one")
    assert status == 1
    assert report["files"][0]["error"].startswith("c.bvh: ")
