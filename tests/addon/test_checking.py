"""Check in Blender: alone, at the end of a bake, and from the command line."""

import json

import baking
import bpy
import builders
import commands
import numpy as np
import pytest
import walking
from commands import shared_blenders  # noqa: F401

from tether_ik.cli.main import main
from tether_ik.jobs.bake import bake
from tether_ik.jobs.contacts import find_contacts
from tether_ik.jobs.findings import stored_findings
from tether_ik.progress import run
from tether_ik.scene.io.formats import bvh_text

pytestmark = pytest.mark.usefixtures("shared_blenders")


@pytest.mark.parametrize("travel", [0.9, 1.0, 1.03, 1.12])
def test_travel_that_is_a_tenth_off_is_skate(travel):
    rig = walking.walker(travel=travel, frames=np.arange(1, 50))
    bpy.ops.tether.check()
    skated = sum(finding.amount for finding in stored_findings(rig).findings)
    wrong = abs(travel - 1) * 2 * walking.STRIDE
    assert skated == pytest.approx(wrong if wrong > 0.1 else 0, rel=0.25)


def test_check_changes_nothing_and_a_click_goes_to_the_frame_and_the_bone(scene):
    rig = walking.walker(travel=1.4, frames=np.arange(1, 40))
    before = baking.state(rig)
    assert bpy.ops.tether.check() == {"FINISHED"}
    assert baking.state(rig) == before
    [finding] = stored_findings(rig).findings
    assert finding.amount == pytest.approx(0.4 * walking.STRIDE * 38 / walking.PERIOD, rel=0.05)
    assert "skates 44" in finding.message

    bpy.ops.tether.show_finding(index=0)
    assert (scene.frame_current, rig.data.bones.active.name) == (finding.frame, finding.bone)
    with pytest.raises(RuntimeError, match="no finding number 1"):
        bpy.ops.tether.show_finding(index=1)

    bpy.ops.tether.find_contacts()
    baking.bake()
    assert stored_findings(rig).findings == []
    bpy.ops.tether.back_to_source()
    assert stored_findings(rig) is None


def test_a_rig_of_no_size_is_refused():
    builders.leg().scale = (1, 0, 1)
    with pytest.raises(RuntimeError, match="scale of zero"):
        bpy.ops.tether.check(frame_start=1, frame_end=5)


def test_a_bake_that_meets_its_goal_with_a_pop_says_so(capfd):
    rig = builders.biped()
    builders.add_goal(
        rig, "hand.L", builders.moving_empty("Cup", [(0.5, -0.2, 1.3 + 0.3 * (f > 9)) for f in range(20)])
    )
    report = run(bake(bpy.context, rig, 1, 20))
    assert not report.missed
    assert [(finding.kind, finding.frame, finding.change) for finding in report.findings] == [("POP", 11, "NEW")]
    baking.bake(1, 20)
    assert "every goal is met, but" in "".join(capfd.readouterr())


def walk(data, path, edit=lambda bvh: None, name="cmu_02_01_walk", rows=slice(1, None, 4)):
    """A capture at 30 frames a second without its T-pose, as `edit` leaves it."""
    bvh = bvh_text.parse(data(f"mocap/{name}.bvh").read_bytes())
    for node in bvh.nodes:
        node.channels = {channel: values[rows].copy() for channel, values in node.channels.items()}
    bvh.frames, bvh.frame_time = len(bvh.nodes[0].channels["Xposition"]), 1 / 30
    edit(bvh)
    path.write_bytes(bvh_text.dump(bvh))
    return path


def further(bvh):
    for channel in ("Xposition", "Zposition"):
        bvh.nodes[0].channels[channel] *= 1.4


def checked(tmp_path, *arguments):
    status = main(["check", *map(str, arguments), "--report", str(tmp_path / "check.json")])
    return status, json.loads((tmp_path / "check.json").read_text())["files"]


def test_the_command_sorts_clips_and_only_strict_fails_the_run(data, tmp_path):
    good, bad = walk(data, tmp_path / "good.bvh"), walk(data, tmp_path / "bad.bvh", further)
    status, files = checked(tmp_path, good, bad)
    assert (status, [entry["status"] for entry in files]) == (0, ["done", "faulty"])
    assert {finding["kind"] for finding in files[1]["armatures"][0]["findings"]} == {"SKATE"}
    assert checked(tmp_path, bad, "--strict")[0] == 4

    status, report = commands.tether("clean", bad, "--strict", output=tmp_path / "out")
    assert status == 0
    assert report["files"][0]["armatures"][0]["findings_before"]
    assert checked(tmp_path, tmp_path / "out", "--strict")[0] == 0


def test_the_command_checks_a_blend_file(tmp_path):
    rig = builders.leg()
    builders.key(rig.pose.bones["shin"], "rotation_quaternion", {1: (1, 0, 0, 0), 9: (1, -0.2, 0, 0)})
    status, [entry] = checked(tmp_path, commands.save(tmp_path / "knee.blend"), "--strict")
    assert (status, [finding["kind"] for finding in entry["armatures"][0]["findings"]]) == (4, ["LIMIT"])


def test_a_cycle_that_is_a_degree_off_is_a_loop_unless_a_flag_denies_it(data, tmp_path):
    def close(bvh):
        for node in bvh.nodes:
            for channel, values in node.channels.items():
                gap = (values[-1] - values[0]) * (channel not in ("Xposition", "Zposition"))
                values[:] += np.linspace(0, (node.name == "RightHand") - gap, len(values))

    path = walk(data, tmp_path / "cycle.bvh", close, rows=slice(69, 205, 4))
    [take] = commands.tether("clean", path, output=tmp_path / "out")[1]["files"][0]["armatures"]
    assert take["loop"]
    assert not take["findings"]
    assert not checked(tmp_path, path, "--no-loop")[1][0]["armatures"][0]["loop"]


def test_z_up_is_found_or_given(data, tmp_path):
    path = data("wild/pybvh_z_up.bvh")
    for flags, told in (([], True), (["--up", "z"], False)):
        _, [entry] = checked(tmp_path, path, "--floor", "-20", *flags)
        assert any("Z was taken to be up" in warning for warning in entry["warnings"]) == told
        [finding] = entry["armatures"][0]["findings"]
        assert (finding["kind"], finding["amount"]) == ("HOVER", pytest.approx(20, abs=3))


def test_free_fall_shows_a_wrong_rate(data, tmp_path):
    path = walk(data, tmp_path / "jump.bvh", name="cmu_02_04_jump", rows=slice(60, 240))
    [warning] = checked(tmp_path, path)[1][0]["armatures"][0]["warnings"]
    assert int(warning.split("about ")[1].split()[0]) == pytest.approx(120, rel=0.15)
    assert not checked(tmp_path, path, "--rate", "120")[1][0]["armatures"][0]["warnings"]


def test_a_bvh_that_was_just_imported_gives_its_rate(data):
    bpy.ops.import_anim.bvh("EXEC_DEFAULT", True, filepath=str(data("mocap/cmu_09_01_run.bvh")))
    rig = bpy.context.active_object
    run(find_contacts(bpy.context, rig))
    assert rig.tether.character.capture_rate == pytest.approx(120, rel=1e-4)
