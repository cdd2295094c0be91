"""Bake as the panel starts it, in a real window."""

import shutil


def test_a_bake_is_cancelled_undone_and_compiled(run, linux_zip, blender, pytestconfig, tmp_path, monkeypatch):
    monkeypatch.delenv("TETHER_KERNELS")
    monkeypatch.delenv("TETHER_CACHE", raising=False)
    for file in ("tests/package/bake_in_window.py", "tests/addon/builders.py", "tools/window.py"):
        shutil.copy(pytestconfig.rootpath / file, tmp_path)
    archive = shutil.copy(linux_zip, tmp_path)
    script = tmp_path / "bake_in_window.py"
    run(blender, "--factory-startup", "--enable-event-simulate", "--python", script, "--", archive)
    assert (tmp_path / "baking.png").exists()
