"""Run inside Blender: enables the installed extension, bakes a leg, saves it, and writes down what was used."""

import json
import os
import sys
from pathlib import Path

import bpy

if "TETHER_ZIP" in os.environ:
    bpy.ops.extensions.package_install_files(filepath=os.environ["TETHER_ZIP"], repo="user_default")
bpy.ops.preferences.addon_enable(module="bl_ext.user_default.tether_ik")
loaded_early = [name for name in ("scipy.linalg", "scipy.sparse", "scipy.optimize", "numba") if name in sys.modules]

sys.path.append(str(Path.cwd()))
import builders  # noqa: E402

sys.path.pop()
bpy.ops.wm.read_homefile(use_empty=True)
bpy.context.scene.frame_end = 2
rig = builders.leg()
builders.add_goal(rig, "foot", builders.moving_empty("Ball", [(0, 0, 0.3), (0, -0.2, 0.3)]))
bpy.ops.wm.save_as_mainfile(filepath=str(Path.cwd() / "leg.blend"), copy=True)
script = bpy.data.texts.new("ctrl_c.py")
script.write("import os, signal, time; os.kill(os.getppid(), signal.SIGINT); time.sleep(600)")
script.use_module = True
bpy.ops.wm.save_as_mainfile(filepath=str(Path.cwd() / "ctrl_c.blend"), copy=True)
bpy.ops.tether.bake()

import numba  # noqa: E402
import numpy as np  # noqa: E402


@numba.njit
def norm(vector):
    return np.sqrt(vector @ vector)  # the product calls the BLAS of the bundled scipy


compiled = {"norm": norm(np.array([3.0, 4.0])), "signatures": len(norm.nopython_signatures)}

addon_utils = sys.modules["addon_utils"]
addon_utils._is_first_reset()
findings = {
    "foot": builders.track(rig, "foot", [1, 2]).tolist(),
    "policy_warnings": addon_utils._extensions_warnings_get(),
    "loaded_early": loaded_early,
    "compiled": compiled,
    "files": {name: __import__(name).__file__ for name in ("numpy", "scipy", "daqp", "numba", "llvmlite")},
}
Path("findings.json").write_text(json.dumps(findings))
os._exit(0)  # the bpy module can hang in interpreter shutdown
