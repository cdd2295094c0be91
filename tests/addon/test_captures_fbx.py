"""An FBX is patched in place. Blender's own importer, or arithmetic, says what it should play."""

import shutil
from array import array

import bpy
import builders
import numpy as np
import pytest
from capture_files import disturb, export_biped
from mathutils import Quaternion

from tether_ik.errors import SceneError
from tether_ik.scene.io import files
from tether_ik.scene.io.formats import fbx_curve
from tether_ik.scene.io.formats.fbx_document import TICKS_V7, Document, child, element, name_of
from tether_ik.scene.io.formats.fbx_nodes import Node, read_nodes
from tether_ik.scene.io.formats.fbx_skeleton import find_skeletons
from tether_ik.scene.io.formats.fbx_stack import AXES, ROTATION, SCALING, TRANSLATION, Stack

FRAME = TICKS_V7 // 30


class Sample(Document):
    """Our biped's FBX, to be changed into what other programs write."""

    def __init__(self, path):
        super().__init__(path)
        self.path = path
        self.models = {name_of(self.objects[number]): number for number in self.of_kind(b"Model")}

    def set(self, number, name, kind, *values):
        item = self.objects[self.models.get(number, number)]
        table = [entry for entry in child(item, b"Properties70").elems if entry.props[0] != name]
        types = b"SSSS" + (b"I" if kind in (b"enum", b"bool") else b"D") * len(values)
        table.append(element(b"P", types, [name, kind, b"Vector" * (kind == b"Vector3D"), b"", *values]))
        others = [each for each in item.elems if each.id != b"Properties70"]
        self.replace_children(item.props[0], [*others, element(b"Properties70", children=table)])

    def key(self, bone, name, frames, values, stack=0, stepped=False):
        times, values = np.round(np.multiply(frames, FRAME)).astype(np.int64), np.array(values, float)
        take = Stack(self, self.of_kind(b"AnimationStack")[stack])
        take.set_values(self.models[bone], name, times, values, range(3), stepped)

    def layer(self, bone, name, values, **settings):
        """Adds a layer that holds one constant."""
        layer = self.add(b"AnimationLayer", b"Layer")
        holder = self.add(b"AnimationCurveNode", b"T")
        for axis, value in zip(AXES, values, strict=True):
            self.set(holder, axis, b"Number", float(value))
        for key, value in settings.items():
            self.set(layer, key.encode(), b"Number" if key == "Weight" else b"enum", value)
        self.connect(layer, self.of_kind(b"AnimationStack")[0])
        self.connect(holder, layer)
        self.connect(holder, self.models[bone], name)

    def rewritten(self, edit):
        self.write(self.path)
        self.output = self.path.with_name("out.fbx")
        return files.rewrite_capture(self.path, self.output, edit)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    bpy.ops.wm.read_homefile(use_empty=True)
    return export_biped(tmp_path_factory.mktemp("fbx") / "in.fbx", add_leaf_bones=False)


@pytest.fixture
def sample(exported, tmp_path):
    shutil.copy(exported, tmp_path)
    return Sample(tmp_path / exported.name)


@pytest.fixture
def two_takes(tmp_path):
    return Sample(export_biped(tmp_path / "in.fbx", takes=2, add_leaf_bones=False))


def played(rig, frames):
    return dict(zip(rig.pose.bones.keys(), builders.play(rig, frames).swapaxes(0, 1), strict=True))


def world(take):
    return played(take.rig, range(take.frame_start, take.frame_end + 1))


def disturbed(take):
    disturb(take)
    return world(take)


def imported(path):
    """The first take's rig from Blender's importer, whose connected bones would ignore their location."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)
    rig = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    builders.activate(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig.data.edit_bones:
        bone.use_connect = False
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def assert_blender_plays(path, expected, pivots=None, atol=2e-5):
    rig = imported(path)
    first, last = map(round, rig.animation_data.action.frame_range)
    seen = played(rig, range(first, last + 1))
    for name, matrices in expected.items():
        scale = np.linalg.norm(matrices[0, :3, 0])
        np.testing.assert_allclose(seen[name][..., :3], matrices[..., :3], atol=1e-4 * scale, err_msg=name)
        pivot = (*(pivots or {}).get(name, (0, 0, 0)), 1)
        np.testing.assert_allclose(seen[name] @ pivot, matrices[..., 3], atol=atol, err_msg=name)


def turn(*names):
    def edit(take):
        bones, turned = [take.rig.pose.bones[name] for name in names], {}
        for frame in range(take.frame_start, take.frame_end + 1):
            bpy.context.scene.frame_set(frame)
            turned[frame] = [bone.rotation_quaternion @ Quaternion((1, 0, 0), 0.1) for bone in bones]
        for number, bone in enumerate(bones):
            builders.key(bone, "rotation_quaternion", {frame: each[number] for frame, each in turned.items()})
        return world(take)

    return edit


def keys(path, bone, stack=0):
    document = Sample(path)
    return Stack(document, document.of_kind(b"AnimationStack")[stack]).curves([document.models[bone]])


def test_only_the_curves_that_changed_are_touched(sample):
    sample.set("hips", b"FootLock", b"Number", 0.5)
    sample.objects[sample.of_kind(b"AnimationStack")[0]].props[1] = b"\x8f\xe3" * 50 + b"\0\1AnimStack"
    sample.rewritten(turn("thigh.L"))
    before, after = Document(sample.path), Document(sample.output)
    assert list(after.objects) == list(before.objects)
    changed = [number for number, item in before.objects.items() if after.objects[number] != item]
    holder = before.sources(sample.models["thigh.L"], b"AnimationCurveNode", ROTATION)
    assert changed == before.sources(*holder, b"AnimationCurve", AXES[0])
    differing = {old.id for old, new in zip(before.root.elems, after.root.elems, strict=True) if old != new}
    assert differing == {b"Objects"}


def test_a_clip_with_no_mesh_keeps_its_rest_pose_and_plays_in_blender_as_solved(data, tmp_path):
    source, output = data("wild/ozz_locomotions.fbx"), tmp_path / "out.fbx"
    jog, *_ = files.rewrite_capture(source, output, turn("LeftUpLeg", "LeftFoot"))
    assert_blender_plays(output, {"LeftFoot": jog["LeftFoot"]})  # the file has cubic keys on every other frame
    before, after = Document(source), Document(output)
    assert all(after.objects[n] == item for n, item in before.objects.items() if item.id != b"AnimationCurve")


def test_pivots_rotation_orders_and_pre_and_post_rotation(sample):
    rng, pivots = np.random.default_rng(0), {}
    for order, name in enumerate(("hips", "spine", "thigh.L", "shin.L", "foot.L", "thigh.R", "shin.R", "foot.R")):
        sample.set(name, b"RotationActive", b"bool", 1)
        sample.set(name, b"RotationOrder", b"enum", order % 6)
        for key in (b"PreRotation", b"PostRotation"):
            sample.set(name, key, b"Vector3D", *rng.uniform(-90, 90, 3).tolist())
        points = rng.uniform(-0.1, 0.1, (4, 3))
        for key, point in zip(
            (b"RotationPivot", b"ScalingOffset", b"ScalingPivot", b"RotationOffset"), points, strict=True
        ):
            sample.set(name, key, b"Vector3D", *point.tolist())
        pivots[name] = points[0] - points[1]
    solved = sample.rewritten(disturbed)[0]
    assert_blender_plays(sample.output, solved, pivots)


def test_a_mistake_in_the_transform_is_caught_on_reading_back(sample, monkeypatch):
    def misread(self, *arguments, build=Node.__init__):
        build(self, *arguments)
        self._post = self._post.T

    sample.set("thigh.L", b"RotationActive", b"bool", 1)
    sample.set("thigh.L", b"PostRotation", b"Vector3D", 0.0, 0.0, 20.0)
    monkeypatch.setattr(Node, "__init__", misread)
    with pytest.raises(SceneError, match="read back wrong"):
        sample.rewritten(disturb)


@pytest.mark.parametrize(("mode", "stretch"), [(0, 2), (1, 1), (2, 1)], ids=["RrSs", "RSrs", "Rrs"])
def test_inherit_modes(sample, mode, stretch):
    def lengths(pose):
        heads = np.array([pose[name][0, :3, 3] for name in ("thigh.R", "shin.R", "foot.R")])
        return np.linalg.norm(np.diff(heads, axis=0), axis=1)

    sample.key("shin.R", ROTATION, [0], [(90, 0, 0)])
    plain = lengths(sample.rewritten(world)[0])
    sample.key("thigh.R", SCALING, [0], [(1, 2, 1)])
    sample.set("shin.R", b"InheritType", b"enum", mode)
    assert lengths(sample.rewritten(turn("thigh.R", "shin.R"))[0]) == pytest.approx(plain * (2, stretch), rel=1e-4)


def test_a_mirrored_limb(sample):
    sample.key("thigh.L", SCALING, [0], [(-1, 1, 1)])
    sample.set("thigh.L", SCALING, SCALING, -1.0, 1.0, 1.0)
    sample.key("shin.L", ROTATION, [0], [(30, 20, 40)])
    sample.rewritten(turn("thigh.L", "shin.L"))
    assert keys(sample.output, "thigh.L")[6].values == [-1]
    assert keys(sample.output, "foot.L")[1].values == pytest.approx(keys(sample.path, "foot.L")[1].values, abs=0)
    assert np.abs(keys(sample.output, "shin.L")[3].values - 30).min() > 5


@pytest.mark.parametrize(
    ("settings", "angle"),
    [
        ({}, 50),
        ({"Weight": 50.0}, 35),
        ({"BlendMode": 1}, 30),
        ({"BlendMode": 2, "Weight": 50.0}, 25),
        ({"Mute": 1}, 20),
    ],
)
def test_layers_are_blended_and_a_changed_property_goes_into_the_base_layer(sample, settings, angle):
    sample.key("shin.R", ROTATION, [0], [(20, 0, 0)])
    sample.layer("shin.R", ROTATION, (30, 0, 0), **settings)
    solved = sample.rewritten(turn("shin.R"))[0]
    assert keys(sample.output, "shin.R")[3].values == pytest.approx(angle + np.degrees(0.1), abs=1e-3)
    assert_blender_plays(sample.output, solved)


def test_a_bone_that_a_take_does_not_key_is_at_rest_and_can_gain_curves(two_takes):
    sample = two_takes
    thigh = sample.models["thigh.L"]
    sample.set("thigh.L", ROTATION, ROTATION, 170.0, 0.0, 0.0)
    holder = sample.sources(thigh, b"AnimationCurveNode", ROTATION)[1]
    sample.disconnect(holder, sample.destinations(holder)[0])
    sample.disconnect(holder, thigh, ROTATION)
    sample.rewritten(turn("thigh.L"))
    assert keys(sample.output, "thigh.L", stack=1)[3].values == pytest.approx(170 + np.degrees(0.1), abs=1e-3)
    written = Document(sample.output)
    counts = {kind.props[0]: child(kind, b"Count").props for kind in child(written.root, b"Definitions").elems}
    assert all(counts[kind] == [len(written.of_kind(kind))] for kind in (b"AnimationCurve", b"AnimationCurveNode"))


@pytest.mark.parametrize(
    ("frames", "rate"),
    [(np.arange(25) / 4, 120), ([0, 1, 2, 2.37, 3, 3.015, 4, 5, 6], 30)],
    ids=["dense", "between frames"],
)
def test_keys_keep_their_times(sample, frames, rate):
    angles = 20 * np.sin(np.multiply(frames, 3))
    sample.key("shin.L", ROTATION, frames, np.outer(angles, (1, 0, 0)))
    assert sample.rewritten(lambda take: turn("shin.L")(take) and take.frame_rate)[0] == pytest.approx(rate)
    before, after = (keys(path, "shin.L")[3] for path in (sample.path, sample.output))
    np.testing.assert_array_equal(after.times, before.times)
    assert after.values == pytest.approx(angles + np.degrees(0.1), abs=1e-3)


def test_an_ntsc_clip_is_not_retimed(tmp_path):
    bpy.context.scene.render.fps_base = 1.001
    source = export_biped(tmp_path / "in.fbx")
    [rate] = files.rewrite_capture(source, tmp_path / "out.fbx", lambda take: disturb(take)["rate"])
    assert rate == pytest.approx(30 / 1.001)
    np.testing.assert_array_equal(keys(tmp_path / "out.fbx", "hips")[0].times, keys(source, "hips")[0].times)


def test_two_characters_are_each_edited_in_each_take(two_takes):
    sample = two_takes
    for side in "LR":  # each leg becomes a skeleton of its own
        base, thigh = sample.add(b"Model", f"Leg {side}".encode()), sample.models[f"thigh.{side}"]
        sample.objects[base].props[2] = b"Null"
        sample.connect(base, 0)
        sample.connect(thigh, base)
        sample.disconnect(thigh, sample.models["hips"])
    seen = sample.rewritten(lambda take: disturb(take) and (take.rig.name, take.name))
    assert seen == [(rig, take) for rig in ("Rig", "Leg L", "Leg R") for take in ("Take 0", "Take 1")]


def test_hips_on_a_root_bones_tail_keep_their_travel(sample):
    sample.set("spine", TRANSLATION, TRANSLATION, 0.0, 0.1, 0.0)
    sample.key("spine", TRANSLATION, [0, 5], [(0, 0.1, 0), (2, 0.1, 0)])
    pose = sample.rewritten(turn("spine"))[0]
    assert np.ptp((np.linalg.inv(pose["hips"]) @ pose["spine"])[:, 0, 3]) == pytest.approx(2, abs=1e-5)
    assert np.ptp(keys(sample.output, "spine")[0].values) == 2


def test_the_files_other_nodes_are_there_for_goals_to_follow(sample):
    sample.models["Cup"] = cup = sample.add(b"Model", b"Cup")
    sample.connect(cup, 0)
    sample.key("Cup", TRANSLATION, [0, 5], [(10, 100, 0), (10, 100, 50)])

    def last_place(take):
        bpy.context.scene.frame_set(5)
        return bpy.data.objects["Cup"].matrix_world.translation[:]

    assert sample.rewritten(last_place)[0] == pytest.approx((0.1, -0.5, 1), abs=1e-6)


@pytest.mark.parametrize(
    ("flags", "slopes", "expected"),
    [
        (fbx_curve.LINEAR, (0, 0), [0, 0.25, 2.5, 4]),
        (fbx_curve.CONSTANT, (0, 0), [0, 0, 1, 4]),
        (fbx_curve.CONSTANT | fbx_curve.CONSTANT_NEXT, (0, 0), [0, 1, 4, 4]),
        (fbx_curve.CUBIC | fbx_curve.STORED_SLOPE, (0, 2), [0, 0.0625, 2.25, 4]),
        (fbx_curve.CUBIC | 0x100, (0, 0), [0, 0.203125, 2.375, 4]),
    ],
)
def test_interpolation(flags, slopes, expected):
    content = fbx_curve.curve_elements(np.array([0, 4, 8]), np.array([0.0, 1, 4]), stepped=False)
    content[4].props[0], content[5].props[0] = array("i", [flags]), array("f", [*slopes, 0, 0])
    curve = fbx_curve.Curve(element(b"AnimationCurve", children=content))
    assert curve.at(np.array([-1, 1, 6, 9]), ticks=4) == pytest.approx(expected)


def test_weighted_tangents():
    content = fbx_curve.curve_elements(np.array([0, 64]), np.array([0.0, 1]), stepped=False)
    content[4].props[0] = array("i", [fbx_curve.CUBIC | fbx_curve.STORED_SLOPE | sum(fbx_curve.WEIGHTED)])
    content[5].props[0] = np.array([0, 0, 5000 << 16 | 5000, 0], np.int32).view(np.float32)
    curve = fbx_curve.Curve(element(b"AnimationCurve", children=content))
    assert curve.at(np.array([19]), ticks=64) == pytest.approx([10 / 64])  # the Bezier curve's point at a quarter


def test_a_curve_that_cycles_beyond_its_keys_is_refused(sample):
    sample.key("shin.L", ROTATION, [1, 2], [(0, 0, 0), (30, 0, 0)])
    [holder] = sample.sources(sample.models["shin.L"], b"AnimationCurveNode", ROTATION)
    [curve] = sample.sources(holder, b"AnimationCurve", AXES[0])
    sample.objects[curve].elems.append(element(b"Post-Extrapolation", children=[element(b"Type", b"C", [b"R"])]))
    with pytest.raises(SceneError, match="cycle beyond their keys"):
        sample.rewritten(world)


def test_characters_with_no_node_above_them_are_separate_skeletons(sample):
    for name, bones in (("Second", 15), ("Sword", 1)):
        parent = 0
        for _ in range(bones):
            bone = sample.add(b"Model", name.encode())
            sample.objects[bone].props[2] = b"LimbNode"
            sample.connect(bone, parent)
            parent = bone
    sample.connect(sample.models["hips"], 0)
    sample.disconnect(sample.models["hips"], sample.models["Rig"])
    found = [{bone.name for bone in skeleton.bones} for skeleton in find_skeletons(read_nodes(sample))]
    assert found == [{"Second", "Sword"}, sample.models.keys() - {"Rig"}]
