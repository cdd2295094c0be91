"""Bake as the panel starts it, in a real window."""

import shutil


def test_esc_cancels_a_bake_and_one_undo_takes_a_finished_one_back(run, linux_zip, blender, pytestconfig, tmp_path):
    for file in ("tests/package/bake_in_window.py", "tests/addon/builders.py", "tools/window.py"):
        shutil.copy(pytestconfig.rootpath / file, tmp_path)
    archive = shutil.copy(linux_zip, tmp_path)
    script = tmp_path / "bake_in_window.py"
    run(blender, "--factory-startup", "--enable-event-simulate", "--python", script, "--", archive)
    assert (tmp_path / "baking.png").exists()
