"""Every script in the manual runs by itself, on a figure like the one that the reader is taken to have."""

import re
from pathlib import Path

import baking
import builders
import pytest
import rigging

from tether_ik.jobs import live

ROOT = Path(__file__).parents[2]
SCRIPTS = {
    f"{page.name}-{number}": code
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL), 1)
    if "bpy" in code
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rigging.curve("BEZIER", [(0.6, -0.2, 1.4), (0.4, -0.4, 1.2), (0.5, -0.2, 1.0)], "Path")
    rig = baking.waving_biped()
    builders.add_goal(rig, "hand.R", builders.empty("Cup", (-0.45, -0.25, 1.35)), chain_length=2)
    try:
        exec(compile(SCRIPTS[name], name, "exec"), {})  # noqa: S102
    finally:
        live.stop()
