"""Every test here runs in real Blender (the bpy module), with the add-on registered, in an empty scene."""

import os
import tempfile

import pytest

if "BLENDER_USER_RESOURCES" not in os.environ:  # Blender must never touch the developer's own profile.
    PROFILE = tempfile.TemporaryDirectory(prefix="tether-profile-")
    os.environ["BLENDER_USER_RESOURCES"] = PROFILE.name

try:
    import bpy
except ModuleNotFoundError:
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="session", autouse=True)
def addon():
    """The registered add-on."""
    import tether_ik

    tether_ik.register()
    yield tether_ik
    tether_ik.unregister()


@pytest.fixture(autouse=True)
def scene(addon):
    """A fresh, empty scene at frame 1."""
    bpy.ops.wm.read_homefile(use_empty=True)  # read_factory_settings would delete an extension's wheels
    return bpy.context.scene
