"""`tether bake` on single files: what it writes, reports and returns."""

import codecs
import errno
import io
import os
import pty
import subprocess
import sys
from pathlib import Path

import bpy
import builders
import commands
import numpy as np
import pytest
from commands import FRAMES, TETHER, add_script, contents, kick, kicking_leg, load, save, tether, tether_process

from tether_ik.cli import executors
from tether_ik.cli.main import main
from tether_ik.cli.subcommands import SUBCOMMANDS, Subcommand
from tether_ik.cli.task import FileOutcome
from tether_ik.jobs import setups
from tether_ik.scene.io import files
from tether_ik.scene.io.formats import bvh_text

shared_blenders = commands.shared_blenders
pytestmark = pytest.mark.usefixtures("shared_blenders")


def test_it_bakes_a_copy_and_reports(tmp_path):
    kicking_leg()
    source = save(tmp_path / "Scène 1" / "coup de pied.BLEND")
    original = source.read_bytes()
    status, report = tether("bake", source, output=tmp_path / "out")

    assert status == 0
    assert source.read_bytes() == original
    assert contents(tmp_path / "out") == [source.name]
    foot = builders.track(load(tmp_path / "out" / source.name), "foot", FRAMES)
    np.testing.assert_allclose(foot, kick(), atol=builders.REACHED)

    assert (report["format"], report["version"], report["command"]) == ("tether-report", 1, "bake")
    [file] = report["files"]
    [armature] = file["armatures"]
    [goal] = armature["goals"]
    assert set(report) == {"format", "version", "tether", "command", "seconds", "files"}
    assert set(file) == {"status", "input", "output", "error", "resumed", "seconds", "warnings", "armatures"}
    assert set(armature) >= {"name", "frame_start", "frame_end", "goals", "warnings", "seconds"}
    assert set(goal) >= {"name", "bone", "pin", "miss", "miss_angle", "frame", "met"}
    assert (file["status"], armature["name"], armature["frame_end"], goal["met"]) == ("done", "Rig", 3, True)


def test_a_miss_is_status_3_for_a_pin_or_beyond_max_miss(tmp_path, capsys):
    for name, pin in [("goal", False), ("pin", True)]:
        kicking_leg(reach=1.5, pin=pin)
        save(tmp_path / f"{name}.blend")
    status, report = tether("bake", tmp_path / "*.blend", output=tmp_path / "out")
    assert (status, [file["status"] for file in report["files"]]) == (3, ["done", "missed"])
    assert report["files"][0]["armatures"][0]["goals"][0]["miss"] == pytest.approx(0.7, abs=1e-3)
    assert "misses by 0.7 scene units" in capsys.readouterr().out

    for most, expected in [(0.8, 0), (0.6, 3)]:
        again = tether("bake", tmp_path / "goal.blend", "--resume", "--max-miss", most, output=tmp_path / "out")
        assert again[0] == expected


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "bake -o out",
        "bake a.blend",
        "melt",
        *(f"bake a.blend -o out {bad}" for bad in ("--jobs 0", "--frames 9-2")),
    ],
)
def test_wrong_usage_is_status_2(arguments):
    with pytest.raises(SystemExit) as leaving:
        main(arguments.split())
    assert leaving.value.code == 2


def test_a_forbidden_folder_is_tried_once(tmp_path, monkeypatch, capsys):
    tried = []

    def forbid(path, *_):
        tried.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", forbid)
        assert main(["bake", "a.blend", "-o", str(tmp_path)]) == 1
    assert len(tried) == 1
    assert f"Can't write to the folder {tmp_path}: Access is denied" in capsys.readouterr().err


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    kicking_leg()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert tether("bake", save(tmp_path / "歩く.blend"), output=tmp_path / "out")[0] == 0
    assert rb"\u6b69\u304f.blend" in sys.stdout.buffer.getvalue()


def test_a_subcommand_is_a_table_entry_and_need_not_write(tmp_path, monkeypatch, capsys):
    def count(task, destination):
        yield
        return FileOutcome(task.input, task.output, warnings=[f"frames from {task.options.frame_start}"])

    monkeypatch.setitem(SUBCOMMANDS, "count", Subcommand("Count.", "FILE", (".txt",), writes=False))
    monkeypatch.setattr(executors.ThisMachine, "run", staticmethod(count))
    (tmp_path / "a.txt").touch()
    assert main(["count", str(tmp_path), "--frames", "2-3"]) == 0
    assert capsys.readouterr().out.split() == f"done {tmp_path / 'a.txt'} (0.0 s) warning: frames from 2".split()
    assert contents(tmp_path) == ["a.txt"]


def test_an_input_is_never_overwritten(tmp_path, capsys):
    source = save(tmp_path / "in" / "a.blend")
    (tmp_path / "link").symlink_to(source.parent)
    for arguments in (["-o", tmp_path / "link"], ["-o", tmp_path / "out", "--report", source]):
        assert main(["bake", str(source), *map(str, arguments)]) == 2
        assert "never overwritten" in capsys.readouterr().err


def test_every_scene_is_baked_over_the_given_frames_and_followers_come_last(tmp_path):
    leader = kicking_leg()
    follower = builders.leg("A Follower")
    builders.add_goal(follower, "foot", leader, subtarget="foot")
    elsewhere = builders.leg("Elsewhere")
    builders.add_goal(elsewhere, "foot", bpy.data.objects["Ball"])
    second = bpy.data.scenes.new("Second")
    second.collection.objects.link(elsewhere)
    second.collection.objects.link(bpy.data.objects["Ball"])
    bpy.context.scene.collection.objects.unlink(elsewhere)

    status, report = tether("bake", save(tmp_path / "a.blend"), "--frames", "2-3", output=tmp_path / "out")
    baked = {each["name"]: each for each in report["files"][0]["armatures"]}
    assert status == 0
    assert set(baked) == {"Rig", "A Follower", "Elsewhere"}
    assert all((each["frame_start"], each["goals"][0]["met"]) == (2, True) for each in baked.values())
    foot = builders.track(load(tmp_path / "out" / "a.blend", "A Follower"), "foot", [2, 3])
    np.testing.assert_allclose(foot, kick()[1:], atol=2 * builders.REACHED)


def test_relative_paths_resolve_from_the_output_folder(tmp_path):
    builders.empty("Prop")
    library = save(tmp_path / "assets" / "props.blend")
    texture = tmp_path / "assets" / "skin.png"
    bpy.data.images.new("Skin", 2, 2).save(filepath=str(texture))
    kicking_leg()
    bpy.data.images.load(str(texture)).use_fake_user = True
    with bpy.data.libraries.load(str(library), link=True) as (_, linked):
        linked.objects = ["Prop"]
    bpy.context.scene.collection.objects.link(linked.objects[0])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.file.make_paths_relative()
    bpy.ops.wm.save_mainfile()

    assert tether("bake", tmp_path / "shot.blend", output=tmp_path / "out" / "deep")[0] == 0
    load(tmp_path / "out" / "deep" / "shot.blend")
    paths = [bpy.data.libraries[0].filepath, bpy.data.images["skin.png"].filepath]
    assert all(path.startswith("//") for path in paths)
    assert [Path(bpy.path.abspath(path)).resolve() for path in paths] == [library, texture]


def test_scripts_run_only_on_request_and_a_dead_driver_is_named(tmp_path):
    kicking_leg()
    for axis, expression in [(0, "sway(frame)"), (2, "0.3 + 0 * frame")]:
        bpy.data.objects["Ball"].driver_add("location", axis).driver.expression = expression
    add_script(
        f"import bpy; open({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "bpy.app.driver_namespace['sway'] = lambda frame: 0.05 * frame"
    )
    source = save(tmp_path / "a.blend")

    [warning] = tether("bake", source, output=tmp_path / "off")[1]["files"][0]["warnings"]
    assert not (tmp_path / "ran").exists()
    assert "Ball: location[0]." in warning
    assert "--run-scripts" in warning

    assert tether("bake", source, "--run-scripts", output=tmp_path / "on")[1]["files"][0]["warnings"] == []
    assert builders.track(load(tmp_path / "on" / "a.blend"), "foot", [3])[0, 0] == pytest.approx(0.15, abs=1e-4)


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(tmp_path):
    arguments = ["bake", "a.blend", "b.blend", "-o", "out"]
    assert "1/2" not in tether_process(*arguments, cwd=tmp_path).stderr
    screen, terminal = pty.openpty()
    subprocess.run([*TETHER, *arguments], cwd=tmp_path, stderr=terminal, check=False)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert b"] 1/2" in shown.read(4096)


def test_one_setup_serves_many_files(tmp_path):
    setups.save(kicking_leg(), tmp_path / "kick.json")
    for reach in (0.2, 0.4):
        kicking_leg(reach).tether.goals.clear()
        builders.armature([("lid", None, (0, 0, 0), (0, 0, 1))], "Chest")
        save(tmp_path / "in" / f"{reach}.blend")
    status, report = tether("bake", tmp_path / "in", "--setup", tmp_path / "kick.json", output=tmp_path / "out")
    assert status == 0
    assert "not applied to Chest" in report["files"][0]["warnings"][0]
    for reach in (0.2, 0.4):
        foot = builders.track(load(tmp_path / "out" / f"{reach}.blend"), "foot", FRAMES)
        np.testing.assert_allclose(foot, kick(reach), atol=builders.REACHED)


def test_clean_plants_a_sliding_walk_in_the_files_own_format(data, tmp_path):
    walk = bvh_text.parse(data("mocap/cmu_02_01_walk.bvh").read_bytes())
    for joint in walk.joints:
        joint.channels = {name: values[1::4] for name, values in joint.channels.items()}
    travel = walk.joints[0].channels["Zposition"]
    travel *= 1.08
    walk.frames, walk.frame_time = len(travel), 4 * walk.frame_time
    source = tmp_path / "Marche à pied.BVH"
    source.write_bytes(codecs.BOM_UTF8 + bvh_text.dump(walk).replace(b"\n", b"\r\n"))

    status, report = tether("clean", source, output=tmp_path / "out")
    [take] = report["files"][0]["armatures"]
    assert status == 0
    assert take["frame_rate"] == pytest.approx(30, rel=1e-4)
    assert take["slide_after"] < 0.05 * take["slide_before"]
    cleaned = (tmp_path / "out" / source.name).read_bytes()
    assert cleaned != bvh_text.dump(walk)
    assert cleaned.partition(b"Time")[0] == bvh_text.dump(walk).partition(b"Time")[0]

    assert tether("clean", source, "--no-contacts", output=tmp_path / "plain")[0] == 0
    assert (tmp_path / "plain" / source.name).read_bytes() == bvh_text.dump(walk)


def test_clean_keeps_a_cycle_closed(data, tmp_path):
    def seam(take):
        first, last = builders.play(take.rig, [take.frame_start, take.frame_end])
        return take.name, np.abs(first - last)[:, :3, 3].max()

    status, report = tether("clean", data("rigs/Fox.glb"), output=tmp_path / "out")
    walk = next(take for take in report["files"][0]["armatures"] if take["take"] == "Walk")
    assert status == 0
    assert walk["slide_after"] < 0.05 * walk["slide_before"]
    seams = dict(files.rewrite_capture(tmp_path / "out" / "Fox.glb", tmp_path / "again.glb", seam))
    assert seams["Walk"] < 0.02  # the fox is over 100 units long
