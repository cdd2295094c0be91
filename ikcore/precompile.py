"""The program that compiles the kernels into the cache. `kernels/compiler.py` starts it.

Its arguments are the name under which `ikcore` was imported, and the log to keep touching.
"""

import importlib
import importlib.util
import os
import sys
import threading
import time
from pathlib import Path
from types import ModuleType

_BEAT_SECONDS = 2


def _beat(log: str) -> None:
    try:
        while True:
            os.utime(log)
            time.sleep(_BEAT_SECONDS)
    finally:
        os._exit(1)  # the cache was deleted, as when the add-on is uninstalled


def _import_as(name: str) -> ModuleType:
    """Imports this folder as `name`, which compiled code records. The packages above it, Blender's, stay empty."""
    for depth in range(1, name.count(".") + 1):
        above = name.rsplit(".", depth)[0]
        sys.modules[above] = ModuleType(above)
    spec = importlib.util.spec_from_file_location(name, Path(__file__).with_name("__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def _call_every_entry_point(ik: ModuleType) -> None:
    """Solves an arm whose target leaves its reach. numba takes the argument types from these calls."""
    elbow = ik.Bone("elbow", "shoulder", (0, 1, 0), joint=ik.Joint.hinge("X", 0, 2.5))
    arm = ik.Skeleton([ik.Bone("shoulder"), elbow, ik.Bone("wrist", "elbow", (0, 1, 0))])
    path = [(0.5, 1 + frame / 20, 0.3) for frame in range(30)]
    for smoothness in (0, 2):
        ik.solve_clip(ik.Problem(arm, [ik.PositionGoal("wrist", path)]), smoothness=smoothness)
    problem = ik.Problem(arm, [ik.PositionGoal("wrist", path[0])])
    follower = ik.Follower(problem, ik.solve(problem).pose)
    for target in path:
        follower.follow([target])


def main(name: str, log: str) -> None:
    """Compiles and stores the kernels."""
    threading.Thread(target=_beat, args=[log], daemon=True).start()
    ik = _import_as(name)
    ik.kernels.use_uncompiled()
    if ik.kernels.cache.file().parent != Path(log).parent:
        sys.exit("The kernels have changed since they were asked for.")
    _call_every_entry_point(ik)
    ik.kernels.cache.write(importlib.import_module(f"{name}.kernels.jit").dump())
    print(f"Compiled in {time.process_time():.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
