"""What a release has promised, as `tools/records.py` wrote it down: its names, and files that use every setting."""

import json
from pathlib import Path

import baking
import bpy
import builders
import commands
import pytest

from tether_ik.errors import SceneError
from tether_ik.jobs import setups
from tether_ik.properties.format import FORMAT_VERSION

ROOT = Path(__file__).parents[2]
RECORDS = ROOT / "tests" / "records"
VERSIONS = range(1, FORMAT_VERSION + 1)


@pytest.fixture
def records(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    import records

    return records


def recorded(version, suffix):
    return json.loads((RECORDS / f"format-{version}.{suffix}.json").read_text("utf-8"))


def holds(found, wanted):
    """Whether all that is wanted is found. A later version may add settings."""
    if isinstance(wanted, dict):
        return all(name in found and holds(found[name], value) for name, value in wanted.items())
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(holds, found, wanted))
    return found == pytest.approx(wanted)


def test_no_public_name_disappears_and_none_goes_unrecorded(records):
    promised, present = set((RECORDS / "surface.txt").read_text("utf-8").splitlines()), set(records.surface())
    assert sorted(promised - present) == [], "users rely on these"
    assert sorted(present - promised) == [], "if these are to stay for good, add them to tests/records/surface.txt"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_released_blend_opens_with_every_setting_and_goes_back_to_its_source(version, records):
    rig = builders.activate(commands.load(RECORDS / f"format-{version}.blend"))
    found = records.values(rig)
    assert [path for path, value in recorded(version, "values").items() if not holds(found.get(path), value)] == []
    assert rig.tether.is_property_set("format_version")
    assert builders.head(rig, "foot") == pytest.approx(bpy.data.objects["Ball"].location[:], abs=builders.REACHED)
    bpy.ops.tether.back_to_source()
    assert builders.head(rig, "foot") == pytest.approx((0, 0, 0), abs=1e-6)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_released_set_up_loads_whole(version, records, tmp_path):
    rig = records.build_leg()
    assert setups.load(bpy.context, rig, RECORDS / f"format-{version}.setup.json") == []
    setups.save(rig, tmp_path / "again.json")
    again, wanted = json.loads((tmp_path / "again.json").read_text("utf-8")), recorded(version, "setup")
    assert [name for name in setups.SECTIONS if not holds(again[name], wanted[name])] == []


def test_a_rig_from_a_newer_tether_is_left_alone_by_every_operator(tmp_path):
    rig = commands.kicking_leg()
    setups.save(rig, tmp_path / "setup.json")
    rig.tether.format_version = FORMAT_VERSION + 1
    rig = builders.activate(commands.load(commands.save(tmp_path / "newer.blend")))
    before = baking.state(rig)
    reading_no_rig = ["add_samples", "store_move", "store_turn"]
    assert [name for name in dir(bpy.ops.tether) if getattr(bpy.ops.tether, name).poll()] == reading_no_rig
    with pytest.raises(RuntimeError, match=r"newer Tether.*Update Tether"):
        bpy.ops.tether.add_goal(bone="shin")
    with pytest.raises(SceneError, match="newer Tether"):
        setups.load(bpy.context, rig, tmp_path / "setup.json")
    assert baking.state(rig) == before
    assert (rig.tether.format_version, len(rig.tether.goals)) == (FORMAT_VERSION + 1, 1)
