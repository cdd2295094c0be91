"""The posing tools and the tutorials by mouse and keys, in a real window."""

import shutil


def test_an_animator_drags_pins_edits_limits_records_and_bakes(run, linux_zip, blender, pytestconfig, tmp_path):
    for file in ("tests/package/posing_in_window.py", "tests/addon/builders.py", "tools/window.py"):
        shutil.copy(pytestconfig.rootpath / file, tmp_path)
    archive, script = shutil.copy(linux_zip, tmp_path), tmp_path / "posing_in_window.py"
    output = run(blender, "--factory-startup", "--enable-event-simulate", "--python", script, "--", archive)
    assert "Traceback" not in output


def test_the_five_tutorials_work_by_mouse_and_each_job_is_undone_and_redone(
    run, linux_zip, blender, pytestconfig, tmp_path
):
    for file in ("tools/tutorials.py", "tools/window.py"):
        shutil.copy(pytestconfig.rootpath / file, tmp_path)
    archive, script = shutil.copy(linux_zip, tmp_path), tmp_path / "tutorials.py"
    small = "--window-geometry", 0, 0, 1000, 640
    output = run(
        blender, "--factory-startup", "--enable-event-simulate", *small, "--python", script, "--", archive, "--short"
    )
    assert "Traceback" not in output
    assert "Make Physical" in output
