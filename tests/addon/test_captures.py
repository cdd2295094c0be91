"""A capture comes back from `rewrite_capture` with its bones, frames, rate, units and joint positions."""

import codecs
import json
import shutil

import bpy
import builders
import numpy as np
import pytest
from mathutils import Quaternion

from tether_ik.errors import SceneError
from tether_ik.scene.io import files
from tether_ik.scene.io.formats import bvh_text, fbx, gltf
from tether_ik.scene.io.formats.gltf_document import Document

TOLERANCE = 1e-4 / 1.8  # of the figure's size

BVH = """HIERARCHY
ROOT Hips
{
  OFFSET 1.5 90 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Cuisse gauche é
  {
    OFFSET 10 -5 0
    CHANNELS 6 Xposition Yposition Zposition Xrotation Yrotation Zrotation
    JOINT Shin
    {
      OFFSET 0 -40 2
      CHANNELS 1 Xrotation
      JOINT Foot
      {
        OFFSET 0 -40 0
        CHANNELS 3 Yrotation Xrotation Zrotation
        End Site
        {
          OFFSET 0 -5 12
        }
      }
    }
  }
}
MOTION
Frames: 3
Frame Time: 0.0083333
1.5 90 0 0 0 0 10 -5 0 0 0 0 0 0 0 0
2.5 91 3 10 20 30 10 -6 1 -30 5 8 45 3 -10 2
3.5 92 6 15 25 400 11 -6 1 -40 9 12 60 6 -20 4
"""


def measure(take):
    heads = builders.play(take.rig, range(take.frame_start, take.frame_end + 1))[..., :3, 3]
    bones = take.rig.pose.bones
    return {
        "name": take.name,
        "rate": take.frame_rate,
        "parents": {bone.name: bone.parent and bone.parent.name for bone in bones},
        "heads": heads[:, np.argsort(bones.keys())],
    }


def disturb(take):
    """Turns every third bone and shifts the first, through keys, as a bake would."""
    bones = list(take.rig.pose.bones)
    for frame in (take.frame_start + 1, take.frame_end):
        bpy.context.scene.frame_set(frame)
        bones[0].location.x += 0.5 * bones[0].length
        bones[0].keyframe_insert("location")
        for bone in bones[1::3]:
            bone.rotation_quaternion.rotate(Quaternion((1, 2, 3), 0.3))
            bone.keyframe_insert("rotation_quaternion")
    return measure(take)


def assert_survives(source, folder, edit):
    output = folder / f"out{source.suffix}"
    written = files.rewrite_capture(source, output, edit)
    read = files.rewrite_capture(output, folder / f"again{source.suffix}", measure)
    assert len(read) == len(written)
    for before, after in zip(written, read, strict=True):
        assert after["parents"] == before["parents"]
        assert after["rate"] == pytest.approx(before["rate"], rel=1e-5)
        assert after["heads"].shape == before["heads"].shape
        size = np.ptp(before["heads"][0], axis=0).max()
        assert np.linalg.norm(after["heads"] - before["heads"], axis=-1).max() < TOLERANCE * size
        assert source.suffix == ".bvh" or after["name"] == before["name"]
    return read


@pytest.fixture
def small_bvh(tmp_path):
    path = tmp_path / "clip.bvh"
    path.write_text(BVH, encoding="utf-8")
    return path


def export_biped(path, takes=1, fps=30, **options):
    """Our own animated figure, written by Blender's exporter."""
    rig = builders.biped()
    bpy.context.scene.render.fps, bpy.context.scene.frame_end = fps, 6
    for take in range(takes):
        rig.animation_data_create().action = None
        builders.key(rig.pose.bones["hips"], "location", {1: (0, 0, 0), 6 + take: (0.1, 0, 0.3 + take)})
        builders.key(rig.pose.bones["thigh.L"], "rotation_quaternion", {1: (1, 0, 0, 0), 6 + take: (0.8, 0.6, 0, 0)})
        rig.animation_data.action.name = f"Take {take}"
        rig.animation_data.nla_tracks.new().strips.new(f"Take {take}", 1, rig.animation_data.action)
    if path.suffix == ".fbx":
        bpy.ops.export_scene.fbx(
            filepath=str(path), bake_anim_use_all_actions=False, bake_anim_use_nla_strips=takes > 1, **options
        )
    else:
        bpy.ops.export_scene.gltf(filepath=str(path), **options)
    return path


@pytest.mark.parametrize(
    "name",
    [
        "mocap/cmu_09_01_run.bvh",
        "mocap/accad_male1_b3_walk.bvh",
        "rigs/CesiumMan.glb",
        "rigs/Fox.glb",
        "rigs/rocketbox_male_adult_08.fbx",
    ],
)
def test_other_peoples_files_survive_an_edit(data, tmp_path, name):
    assert_survives(data(name), tmp_path, disturb)


def test_a_bvh_with_mixed_channels_survives_an_edit(small_bvh, tmp_path):
    [take] = assert_survives(small_bvh, tmp_path, disturb)
    assert take["parents"] == {"Hips": None, "Cuisse gauche é": "Hips", "Shin": "Cuisse gauche é", "Foot": "Shin"}
    assert take["rate"] == 1 / 0.0083333


def test_a_bvh_stands_on_z_in_its_own_units(small_bvh, tmp_path):
    [foot] = files.rewrite_capture(small_bvh, tmp_path / "out.bvh", lambda take: builders.head(take.rig, "Foot"))
    np.testing.assert_allclose(foot, (11.5, -2, 5), atol=1e-4)


def test_an_untouched_bvh_keeps_every_word_and_number(small_bvh, tmp_path):
    def words(text):
        return [float(word) if word[-1].isdigit() else word for word in text.split()]

    files.rewrite_capture(small_bvh, tmp_path / "out.bvh", measure)
    assert words((tmp_path / "out.bvh").read_text(encoding="utf-8")) == words(BVH)


def test_a_bvh_joint_gains_the_channels_that_an_edit_needs(small_bvh, tmp_path):
    def twist_shin(take):
        builders.key(take.rig.pose.bones["Shin"], "rotation_quaternion", {2: (0.8, 0, 0, 0.6)})
        return measure(take)

    assert_survives(small_bvh, tmp_path, twist_shin)
    joints = bvh_text.parse((tmp_path / "out.bvh").read_bytes()).joints
    assert [len(joint.channels) for joint in joints] == [6, 6, 3, 3]


SAVED_AS = {
    "CRLF": BVH.replace("\n", "\r\n").encode(),
    "CR": BVH.replace("\n", "\r").encode(),
    "byte-order mark": codecs.BOM_UTF8 + BVH.encode(),
    "UTF-16": BVH.encode("utf-16"),
    "Windows-1252": BVH.encode("cp1252"),
    "tabs": BVH.replace("  ", "\t").replace(" 0", "\t0").encode(),
    "blank lines": ("\n" + BVH.replace("\n", " \n\n")).encode(),
    "no last newline": BVH.rstrip().encode(),
    "end-of-file mark": BVH.encode() + b"\x1a",
    "braces on the line": BVH.replace("Hips\n{", "Hips {").replace("Site\n        {", "Site {").encode(),
    "decimal commas": BVH.replace(".", ",").encode(),
    "other case": BVH.replace("rotation", "ROTATION").replace("JOINT", "Joint").replace("Site", "site").encode(),
    "too low a frame count": BVH.replace("Frames: 3", "Frames: 2").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_bvh_reads_the_same_however_it_was_saved(form):
    assert bvh_text.dump(bvh_text.parse(SAVED_AS[form])) == bvh_text.dump(bvh_text.parse(BVH.encode()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a BVH"),
        (BVH[:200], "no MOTION"),
        (BVH[:-20], "Line 31 has 9 values"),
        (BVH.replace("Frames: 3", "Frames: 900"), "announces 900 frames and holds 3"),
        (BVH.replace("2.5 91", "nan 91"), "Line 30 .* not finite"),
        (BVH.replace("2.5 91", "two 91"), "Line 30 .* other than a number"),
        (BVH.replace("0.0083333", "0"), "Frame Time is 0"),
        (BVH.replace("}\nMOTION", "MOTION"), "closing brace"),
        (BVH.replace("OFFSET 0 -40 2", "OFFSET 0 -40"), "Line 12"),
        ("HIERARCHY\n" + "JOINT a {\n" * 100_000 + BVH[BVH.index("MOTION") :], "limit of 2000 joints"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_broken_bvh_is_refused_with_its_cause(text, cause):
    with pytest.raises(SceneError, match=cause):
        bvh_text.parse(text.encode())


@pytest.mark.parametrize("suffix", [".glb", ".fbx"])
def test_every_take_survives(tmp_path, suffix):
    takes = assert_survives(export_biped(tmp_path / f"in{suffix}", takes=2, fps=50), tmp_path, disturb)
    assert [(take["name"], len(take["heads"])) for take in takes] == [("Take 0", 6), ("Take 1", 7)]
    assert takes[0]["rate"] == pytest.approx(50)


@pytest.mark.parametrize(
    "options", [{}, {"apply_scale_options": "FBX_SCALE_UNITS", "axis_up": "Z", "axis_forward": "Y"}], ids=["cm", "m"]
)
def test_an_fbx_keeps_its_units_and_axes(tmp_path, options):
    source = export_biped(tmp_path / "in.fbx", **options)
    assert_survives(source, tmp_path, measure)
    assert fbx.read_header(tmp_path / "out.fbx") == fbx.read_header(source)


def test_an_untouched_gltf_is_the_same_document(tmp_path):
    source = export_biped(tmp_path / "in.glb")
    files.rewrite_capture(source, tmp_path / "out.glb", measure)
    assert Document.read(tmp_path / "out.glb") == Document.read(source)


def test_a_gltf_still_finds_its_buffer_from_another_folder(tmp_path):
    (tmp_path / "prise n° 1").mkdir()
    source = export_biped(tmp_path / "prise n° 1" / "in é.gltf", export_format="GLTF_SEPARATE")
    source.write_bytes(codecs.BOM_UTF8 + source.read_bytes().replace(b"\n", b"\r\n"))
    assert_survives(source, tmp_path, disturb)


def test_a_gltf_needs_no_skin(tmp_path):
    source = export_biped(tmp_path / "in.gltf", export_format="GLTF_SEPARATE")
    source.write_text(
        json.dumps({key: value for key, value in json.loads(source.read_text()).items() if key != "skins"})
    )
    [take] = assert_survives(source, tmp_path, disturb)
    assert take["parents"]["shin.L"] == "thigh.L"


@pytest.mark.parametrize(
    ("times", "rate"),
    [(np.arange(1, 50) / 24, 24), (np.arange(9000) / 119.88, 119.88), ([0, 1, 2.5], 30), ([0, 0.04, 0.2, 0.24], 25)],
)
def test_a_gltfs_rate_is_found_from_its_keys(times, rate):
    assert gltf.frame_rate(np.float32(times).astype(float)) == pytest.approx(rate, rel=1e-5)


@pytest.mark.parametrize("suffix", [".bvh", ".glb", ".fbx"])
def test_the_files_name_does_not_matter(small_bvh, tmp_path, suffix):
    source = small_bvh if suffix == ".bvh" else export_biped(tmp_path / f"in{suffix}")
    renamed = shutil.copy(source, tmp_path / f"Marche à pied 歩く{suffix.upper()}")
    [plain], [awkward] = (files.rewrite_capture(each, tmp_path / f"out{suffix}", measure) for each in (source, renamed))
    np.testing.assert_array_equal(awkward["heads"], plain["heads"])


@pytest.mark.parametrize(("suffix", "cause"), [(".glb", "cut short"), (".fbx", "damaged")])
def test_half_a_file_is_refused(tmp_path, suffix, cause):
    source = export_biped(tmp_path / f"in{suffix}")
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(SceneError, match=cause):
        files.rewrite_capture(source, tmp_path / f"out{suffix}", measure)


def test_a_file_with_no_motion_is_refused(tmp_path):
    with pytest.raises(SceneError, match="no animated skeleton"):
        files.rewrite_capture(export_biped(tmp_path / "in.glb", takes=0), tmp_path / "out.glb", measure)
    assert not (tmp_path / "out.glb").exists()
