"""Posing with the mouse and keys, in a real window."""

import shutil


def test_an_animator_sets_up_drags_undoes_goes_live_records_and_bakes(run, linux_zip, blender, pytestconfig, tmp_path):
    for file in ("tests/package/posing_in_window.py", "tests/addon/builders.py", "tools/window.py"):
        shutil.copy(pytestconfig.rootpath / file, tmp_path)
    archive, script = shutil.copy(linux_zip, tmp_path), tmp_path / "posing_in_window.py"
    output = run(blender, "--factory-startup", "--enable-event-simulate", "--python", script, "--", archive)
    assert "Traceback" not in output
