"""Set-up files: what is saved comes back, and a bad file changes nothing."""

import copy
import json
import random
from pathlib import Path

import bpy
import builders
import numpy as np
import pytest

from tether_ik.errors import SceneError
from tether_ik.jobs import setups
from tether_ik.properties.rig import TetherRig
from tether_ik.scene.io import settings

FRAMES = range(1, 5)


def curve(kind):
    data = bpy.data.curves.new(kind, "CURVE")
    data.dimensions = "3D"
    spline = data.splines.new(kind)
    points = spline.bezier_points if kind == "BEZIER" else spline.points
    points.add(3)
    for number, point in enumerate(points):
        point.co = (0.5, -0.1 * number, 0.3 + 0.1 * (number % 2), 1)[: len(point.co)]
        if kind == "BEZIER":
            point.handle_left_type = point.handle_right_type = "AUTO"
    spline.use_endpoint_u, spline.order_u = True, 3
    obj = builders.link(f"Trajectoire é {kind}", data)
    obj.location.z = 1
    return obj


@pytest.fixture
def saved(tmp_path):
    """A rig with every sort of target, and its set-up file."""
    rig = builders.biped()
    bpy.ops.tether.set_up_character()
    builders.add_goal(rig, "hand.L", curve("BEZIER"))
    builders.add_goal(rig, "forearm.L", curve("NURBS"), weight=0.25)
    mover = builders.key(builders.link("Mover"), "location", {1: (-0.6, 0, 1.4), 8: (-0.4, -0.3, 1.2)})
    builders.key(builders.add_goal(rig, "hand.R", mover), "influence", {1: 0, 3: 1})
    builders.add_goal(rig, "head", rig, subtarget="hips", enabled=False)
    rig.tether.loop, rig.tether.character.capture_rate = False, 120
    rig.pose.bones["head"].tether.leave_out = True
    bpy.context.scene.frame_set(1)
    path = tmp_path / "my set-up.json"
    assert bpy.ops.tether.save_setup(filepath=str(path)) == {"FINISHED"}
    return rig, path


def fresh_rig():
    bpy.ops.wm.read_homefile(use_empty=True)
    return builders.biped("Other")


def state(rig):
    return settings.read(rig.tether), [settings.read(bone.tether) for bone in rig.pose.bones], bpy.data.objects.keys()


def baked(rig):
    bpy.ops.tether.bake(frame_start=FRAMES[0], frame_end=FRAMES[-1])
    return builders.play(rig, FRAMES)


def test_a_set_up_bakes_the_same_in_an_empty_file(saved):
    rig, path = saved
    expected = baked(rig)
    other = fresh_rig()
    bpy.ops.tether.load_setup(filepath=str(path))
    assert other.tether.goals[-1].target == other
    assert other.tether.character.frame_rate(bpy.context.scene) == 120
    assert baked(other) == pytest.approx(expected, abs=1e-4)
    assert np.ptp(expected, axis=0).max() > 0.2


def test_loading_replaces_the_set_up_and_uses_the_targets_that_are_there(saved):
    rig, path = saved
    before = state(rig)
    bpy.data.objects["Mover"].scale.x = 2
    rig.tether.loop, rig.pose.bones["shin.L"].tether.joint = True, "EULER"
    builders.add_goal(rig, "spine", rig)
    assert setups.load(bpy.context, rig, path) == []
    assert state(rig) == before
    assert bpy.data.objects["Mover"].scale.x == 2


def test_limits_load_without_goals_and_stay_set_ups_own(saved):
    other = fresh_rig()
    bpy.ops.tether.load_setup(filepath=str(saved[1]), goals=False)
    assert (bpy.data.objects.keys(), len(other.tether.goals)) == (["Other"], 0)
    other.tether.character.limbs.remove(3)
    assert other.pose.bones["forearm.R"].tether.joint == "HINGE"
    bpy.ops.tether.set_up_character(find=False)
    assert other.pose.bones["forearm.R"].tether.joint == "BLENDER"


def test_a_setting_that_is_added_later_is_carried(tmp_path):
    TetherRig.later = bpy.props.FloatVectorProperty(size=2)
    try:
        rig = builders.leg()
        rig.tether.later = (1, 2)
        setups.save(rig, tmp_path / "a.json")
        other = builders.leg("Other")
        setups.load(bpy.context, other, tmp_path / "a.json")
        assert other.tether.later[:] == (1, 2)
    finally:
        del TetherRig.later


def test_a_target_that_cannot_be_made_again_must_be_there(tmp_path):
    rig, path = builders.biped(), tmp_path / "a.json"
    builders.add_goal(rig, "hand.L", builders.link("Cup", bpy.data.meshes.new("Cup")))
    assert "Cup" in setups.save(rig, path)[0]
    with pytest.raises(SceneError, match=r"goals\[0\].target is 'Cup', which is not in this file"):
        setups.load(bpy.context, fresh_rig(), path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_editors_save_it_gives_the_same(saved, encoding):
    rig, path = saved
    before = state(rig)
    text = json.dumps(json.loads(path.read_text("utf-8")), indent="\t", ensure_ascii=False)
    path.write_bytes(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding))
    setups.load(bpy.context, rig, path)
    assert state(rig) == before


def document(**sections):
    return json.dumps({"format": "tether-setup", "version": 1, **sections})


BAD_FILES = {
    "not valid JSON": '{"format": ',
    "not a Tether set-up": "[1]",
    "version 99.*Update Tether": document(version=99, novelty=1),
    "nested more than": "[" * 100_000,
    "more than 32 levels": document(options=json.loads("[" * 40 + "]" * 40)),
    "1001 goals": document(goals=[{}] * 1001),
    "unknown section 'goal'": document(goal=[]),
    "unknown setting 'pinn'.*\"pin\"": document(goals=[{"pinn": True}]),
    r"goals\[0\].weight is nan": document(goals=[{"weight": float("nan")}]),
    r"goals\[0\].kind is 'X'.*POSITION": document(goals=[{"kind": "X"}]),
    "'paw', which \"Rig\" does not have": document(goals=[{"bone": "paw"}]),
    "for another rig": document(bones={"wing": {}}),
    "has 2 values. Give 3": document(bones={"shin": {"angle_min": [0, 0]}}),
    "can't store": document(goals=[{"name": "\ud800"}]),
    "can't be keyed": document(goals=[{"keys": [{"data_path": "id_data.location"}]}]),
    "wrong points": document(objects={"a": {"curve": {"splines": [{"type": "BEZIER", "points": [{}]}]}}}),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_by_name_and_changes_nothing(message, tmp_path):
    rig = builders.leg()
    builders.add_goal(rig, "foot", builders.empty("Mark"))
    before = state(rig)
    (tmp_path / "bad.json").write_text(BAD_FILES[message])
    with pytest.raises(SceneError, match=f"bad.json: .*{message}"):
        setups.load(bpy.context, rig, tmp_path / "bad.json")
    assert state(rig) == before


def test_missing_huge_and_unwritable_files(tmp_path):
    rig = builders.leg()
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(setups.MAX_BYTES + 1)
    for name, message in (("none.json", "no file"), ("huge.json", "larger than 32 MB")):
        with pytest.raises(SceneError, match=message):
            setups.load(bpy.context, rig, tmp_path / name)
    (tmp_path / "folder").mkdir()
    with pytest.raises(SceneError, match="Can't save"):
        setups.save(rig, tmp_path / "folder")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder", "huge.json"]


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    7,
    10**30,
    0.5,
    1e300,
    float("inf"),
    "",
    "hips",
    "POLY",
    "\0",
    "x" * 300,
    [],
    {},
    [[]],
    [0, 0, 0],
]


def mutated(original, rng):
    """A copy with one value replaced or removed, found by a random walk down."""
    top = nest = copy.deepcopy(original)
    while True:
        key = rng.choice(list(nest) if isinstance(nest, dict) else range(len(nest)))
        if not (isinstance(nest[key], dict | list) and nest[key] and rng.random() < 0.9):
            break
        nest = nest[key]
    if rng.random() < 0.25:
        del nest[key]
    else:
        nest[key] = rng.choice(ODD_VALUES)
    return top


def test_fuzzed_files_load_or_are_refused_with_nothing_changed(saved):
    _, path = saved
    original, rng, rig = json.loads(path.read_bytes()), random.Random(0), fresh_rig()
    refused, rounds = 0, 150
    for _ in range(rounds):
        content = bytearray(json.dumps(mutated(original, rng)).encode())
        if rng.random() < 0.1:
            content[rng.randrange(len(content))] = rng.randrange(256)
        path.write_bytes(content)
        bpy.data.batch_remove([obj for obj in bpy.data.objects if obj != rig])
        before = state(rig)
        try:
            setups.load(bpy.context, rig, path)
        except SceneError:
            refused += 1
            assert state(rig) == before
    assert 0.2 * rounds < refused < 0.9 * rounds


def test_the_manuals_example_loads_and_solves(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "setup-files.md").read_text("utf-8")
    (tmp_path / "a.json").write_text(manual.split("```json")[1].split("```")[0])
    rig = builders.biped()
    setups.load(bpy.context, rig, tmp_path / "a.json")
    bpy.ops.tether.solve()
    assert builders.head(rig, "hand.L") == pytest.approx((0.5, -0.3, 1.2), abs=builders.REACHED)


def test_a_set_up_saved_after_a_bone_was_deleted_loads_on_that_rig(saved):
    rig, path = saved
    builders.activate(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    for name in ("hand.L", "hips"):
        rig.data.edit_bones.remove(rig.data.edit_bones[name])
    bpy.ops.object.mode_set(mode="OBJECT")
    kept = [goal.bone for goal in rig.tether.goals if goal.bone != "hand.L"]
    [warning] = setups.save(rig, path)
    assert "no longer has 'hand.L', 'hips'" in warning
    assert setups.load(bpy.context, rig, path) == []
    assert ([goal.bone for goal in rig.tether.goals], rig.tether.floating_bone) == (kept, "")


def test_a_set_up_that_would_not_load_is_not_saved(saved, monkeypatch):
    rig, path = saved
    before = path.read_bytes()
    monkeypatch.setattr(setups, "MAX_GOALS", 2)
    with pytest.raises(SceneError, match=r"would not load.*Keep within 2"):
        setups.save(rig, path)
    assert path.read_bytes() == before
