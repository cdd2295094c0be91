"""The two hosts of the command: a Python with the bpy module, and Blender's executable."""

import importlib.metadata
import re
import sys
import tomllib
from functools import cache
from pathlib import Path

ADDON = __name__.rsplit(".", 2)[0]
SUPPORTED_PYTHONS = "Python 3.11 (Blender 4.2 to 5.0) and 3.13 (Blender 5.1 and later)"
DEBIAN_LIBRARIES = (
    "libgl1 libx11-6 libxext6 libxfixes3 libxi6 libxrender1 libxkbcommon0 libsm6 libice6 libxxf86vm1 libgomp1"
)


@cache
def version() -> str:
    """Tether's version: an extension's manifest has it, and so has a checkout's; pip records its own."""
    for folder in Path(__file__).resolve().parents[1:3]:
        if (manifest := folder / "blender_manifest.toml").exists():
            return str(tomllib.loads(manifest.read_text(encoding="utf-8"))["version"])
    return importlib.metadata.version("tether-ik")


def executable() -> str:
    """The Blender that this code runs in, or "" on plain Python and on the bpy module."""
    return str(sys.modules["bpy"].app.binary_path) if "bpy" in sys.modules else ""


def worker_command() -> list[str]:
    """Starts a worker on the same Blender as this process."""
    if blender := executable():
        return [blender, "--addons", ADDON, "--command", "tether", "worker"]
    return [sys.executable, "-P", "-m", "tether_ik.cli", "worker"]


def explain(error: ImportError, python: tuple[int, int] = sys.version_info[:2]) -> str:
    """Why bpy did not load, and the remedy."""
    if library := re.search(r"(\S+\.so[.\d]*): cannot open shared object", str(error)):
        return (
            f"Blender needs the system library {library[1]}. On Debian or Ubuntu, this installs all that it needs:\n"
            f"    sudo apt install {DEBIAN_LIBRARIES}"
        )
    if error.name != "bpy" or not isinstance(error, ModuleNotFoundError):
        return f"Blender's bpy module did not load ({error}). Reinstall it with `pip install --force-reinstall bpy`."
    if python not in {(3, 11), (3, 13)}:
        return (
            f"Blender's bpy module exists only for {SUPPORTED_PYTHONS}, and this is Python {python[0]}.{python[1]}. "
            "Install Tether on one of those, or use `blender --command tether`."
        )
    return "Blender's bpy module is not installed. Run `pip install bpy`, or use `blender --command tether`."


def require_blender() -> None:
    """Loads bpy, or ends the process with the remedy."""
    try:
        importlib.import_module("bpy")
    except ImportError as error:
        sys.exit(explain(error))


def start_blender() -> None:
    """Loads Blender and the add-on, unless the command was called from a Blender that has it."""
    require_blender()
    if not hasattr(sys.modules["bpy"].types.Object, "tether"):
        importlib.import_module(ADDON).register()
