import re
import subprocess
import sys
from pathlib import Path

ENABLE = """
import os, sys, bpy, tether_ik
tether_ik.register()
heavy = ("ikcore", "scipy", "daqp", "numba", "tether_ik.core")
print("loaded:", [name for name in heavy if name in sys.modules], flush=True)
os._exit(0)
"""


def test_enabling_loads_none_of_the_mathematics():
    run = subprocess.run([sys.executable, "-c", ENABLE], capture_output=True, text=True, timeout=120, check=True)
    assert "loaded: []" in run.stdout


def test_only_the_adapters_test_the_kind_of_a_goal():
    addon = Path(__file__).parents[2] / "addon"
    compared = re.compile(r"\b(goal|stored|other)\.kind (==|!=|in|not in) ")
    assert [path.name for path in addon.rglob("*.py") if compared.search(path.read_text("utf-8"))] == []


def test_the_panel_offers_every_solver_and_kind_of_goal_that_it_names():
    import ikcore
    from tether_ik.properties.joints import SOLVERS
    from tether_ik.properties.kinds import KIND_ITEMS
    from tether_ik.scene.problem.adapters import ADAPTERS

    assert [name for name, *_ in SOLVERS] == list(ikcore.SOLVERS)
    assert [kind for kind, *_ in KIND_ITEMS] == list(ADAPTERS)
    assert all(issubclass(adapter.core, ikcore.Goal) for adapter in ADAPTERS.values())
