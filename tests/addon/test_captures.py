"""A capture comes back from `rewrite_capture` with its bones, frames, rate, units and joint positions."""

import codecs
import json
import os
import shutil
from pathlib import Path

import bpy
import builders
import numpy as np
import pytest
from capture_files import assert_survives, disturb, export_biped, measure
from mathutils import Quaternion

from tether_ik.errors import SceneError
from tether_ik.scene.io import files
from tether_ik.scene.io.formats import bvh_text, curves
from tether_ik.scene.io.formats.bvh import BvhCapture
from tether_ik.scene.io.formats.fbx import FbxCapture
from tether_ik.scene.io.formats.fbx_document import Document as FbxDocument
from tether_ik.scene.io.formats.gltf import GltfCapture
from tether_ik.scene.io.formats.gltf_document import Document, node_channels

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


@pytest.fixture
def small_bvh(tmp_path):
    path = tmp_path / "clip.bvh"
    path.write_text(BVH, encoding="utf-8")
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
    assert_survives(source, tmp_path, disturb)
    assert FbxDocument(tmp_path / "out.fbx").settings() == FbxDocument(source).settings()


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
    assert curves.frame_rate(np.float32(times).astype(float)) == pytest.approx(rate, rel=1e-5)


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


SHARED = Path(os.environ.get("TETHER_DATA", "absent"))
SHARED_CAPTURES = sorted(str(path.relative_to(SHARED)) for path in SHARED.rglob("*") if path.suffix in files.FORMATS)


def bvh_words(content):
    """Names and numbers, by a reading that shares nothing with the product's."""
    head, _, motion = content.removeprefix(codecs.BOM_UTF8).partition(b"Time:")
    words = [word if word[:1].isalpha() or word in b"{}" else float(word) for word in head.split()]
    return words, np.array(motion.split(), float).tobytes()


@pytest.mark.parametrize("name", SHARED_CAPTURES)
def test_with_nothing_to_correct_every_value_comes_out_as_it_went_in(data, tmp_path, name):
    source, output = data(name), tmp_path / Path(name).name
    if source.suffix == ".bvh":  # Blender's importer is slow, so it gets the first frames
        head, mark, motion = source.read_bytes().partition(b"Time:")
        head = head[: head.rindex(b"Frames")] + b"Frames: 3\nFrame "
        source = tmp_path / "start.bvh"
        source.write_bytes(head + mark + b"\n".join(motion.split(b"\n")[:8]))
    if source.suffix == ".glb":  # likewise, the first takes
        document, source = Document.read(source), tmp_path / "start.glb"
        if "animations" not in document.tree:
            with pytest.raises(SceneError, match="no animated skeleton"):
                files.rewrite_capture(data(name), output, measure)
            return
        del document.tree["animations"][2:]
        document.write(source)
    files.rewrite_capture(source, output, lambda take: None)
    if source.suffix == ".bvh":
        (names, values), (source_names, source_values) = (bvh_words(path.read_bytes()) for path in (output, source))
        assert (names[:-2], values) == (source_names[:-2], source_values)
    else:
        assert output.read_bytes() == source.read_bytes()


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("é", "cp1252"), ("é歩", "utf-16"), ("ボーン表マ", "shift_jis"), ("左腿亄", "gbk"), ("腿\u3000", "utf-8")],
)
def test_a_bvh_name_comes_out_byte_for_byte(tmp_path, name, encoding):
    source = tmp_path / "in.bvh"
    source.write_bytes(BVH.replace("é", name).encode(encoding))
    [take] = assert_survives(source, tmp_path, disturb)
    assert f"JOINT Cuisse gauche {name}\n" in (tmp_path / "out.bvh").read_bytes().decode(encoding)
    assert encoding in ("shift_jis", "gbk") or f"Cuisse gauche {name}" in take["parents"]


def test_an_edit_of_a_bvh_leaves_the_other_samples_every_digit(tmp_path):
    def turn_hips(take):
        bpy.context.scene.frame_set(3)
        take.rig.pose.bones["Hips"].rotation_quaternion.rotate(Quaternion((0, 1, 0), 0.01))
        take.rig.pose.bones["Hips"].keyframe_insert("rotation_quaternion")

    (tmp_path / "in.bvh").write_text(BVH.replace(" 10 20 30 ", " 10.123456789 2e-9 30 "), encoding="utf-8")
    files.rewrite_capture(tmp_path / "in.bvh", tmp_path / "out.bvh", turn_hips)
    hips = bvh_text.parse((tmp_path / "out.bvh").read_bytes()).joints[0].channels
    assert (hips["Zrotation"][1], hips["Xrotation"][1]) == (10.123456789, 2e-9)
    assert 0 < abs(hips["Yrotation"][2] - 400) < 1


@pytest.mark.parametrize("stepped", [True, False])
def test_a_gltf_keeps_its_interpolation_and_key_times(tmp_path, stepped):
    source = export_biped(tmp_path / "in.glb")  # its constant channels are steps in any case
    document = Document.read(source)
    [animation] = document.tree["animations"]
    for sampler in animation["samplers"] * stepped:
        sampler["interpolation"] = "STEP"
    document.write(source)
    assert_survives(source, tmp_path, disturb)
    written = Document.read(tmp_path / "out.glb")
    [result] = written.tree["animations"]
    added = [each for each in result["samplers"] if each["output"] >= len(document.tree["accessors"])]
    assert {each["interpolation"] for each in added} == {"STEP" if stepped else "LINEAR"}
    np.testing.assert_array_equal(written.key_times(result), document.key_times(animation))


def test_a_gltf_node_may_be_mirrored_or_given_by_a_matrix(tmp_path):
    def turn_legs(take):
        for name in ("thigh.R", "shin.L"):
            builders.key(take.rig.pose.bones[name], "rotation_quaternion", {2: (0.8, 0.36, 0, 0.48)})
        return measure(take)

    source = export_biped(tmp_path / "in.glb")
    document = Document.read(source)
    [animation], nodes = document.tree["animations"], document.tree["nodes"]
    mirrored, fixed = ([node["name"] for node in nodes].index(name) for name in ("thigh.R", "shin.L"))
    animation["channels"] = [each for each in animation["channels"] if each["target"]["node"] not in (mirrored, fixed)]
    nodes[mirrored]["scale"] = [-1, 1, 1]
    matrix = [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 0, 0.4, 0, 1]
    nodes[fixed] = {"name": "shin.L", "children": nodes[fixed]["children"], "matrix": matrix}
    document.write(source)
    assert_survives(source, tmp_path, turn_legs)
    assert "matrix" not in Document.read(tmp_path / "out.glb").tree["nodes"][fixed]


def test_a_gltf_may_name_its_channels_by_pointers(tmp_path):
    source = export_biped(tmp_path / "in.glb")
    [plain] = assert_survives(source, tmp_path, disturb)
    document = Document.read(source)
    [animation] = document.tree["animations"]
    pointers = [f"/nodes/{node}/{path}" for node, path in node_channels(animation)]
    animation["channels"].append({"sampler": 0})
    for channel, pointer in zip(animation["channels"], [*pointers, "/materials/0/emissiveFactor"], strict=True):
        channel["target"] = {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}}
    document.write(source)
    [pointed] = assert_survives(source, tmp_path, disturb)
    np.testing.assert_array_equal(pointed["heads"], plain["heads"])
    [result] = Document.read(tmp_path / "out.glb").tree["animations"]
    assert [each["target"] for each in result["channels"]] == [each["target"] for each in animation["channels"]]


@pytest.mark.parametrize(("suffix", "kind"), [(".bvh", BvhCapture), (".glb", GltfCapture), (".fbx", FbxCapture)])
def test_a_file_that_reads_back_wrong_replaces_nothing(small_bvh, tmp_path, monkeypatch, suffix, kind):
    source = small_bvh if suffix == ".bvh" else export_biped(tmp_path / f"in{suffix}")
    (tmp_path / "out").mkdir()
    output = tmp_path / "out" / source.name
    output.write_bytes(b"earlier")
    monkeypatch.setattr(kind, "store", lambda *_: None)
    with pytest.raises(SceneError, match=r"read back wrong: the take .* off by .* on frame \d"):
        files.rewrite_capture(source, output, disturb)
    assert [path.read_bytes() for path in output.parent.iterdir()] == [b"earlier"]
