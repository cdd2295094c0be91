"""Whole files in and out: a `.blend`, and captures that come back with the skeleton, units and rate that they had.

Each of these replaces the open Blender file, so they suit the command line and scripts, not the panel.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import bpy
import numpy as np

from ...errors import SceneError
from ...properties.types import Context, Rig
from .atomic import draft_of
from .formats.bvh import BvhCapture
from .formats.fbx import FbxCapture
from .formats.gltf import GltfCapture
from .formats.take import Capture, CharacterFile, Take
from .read_back import require_same
from .riders import carry_riders

T = TypeVar("T")

FORMATS: dict[str, Callable[[Path], Capture]] = {
    ".bvh": BvhCapture,
    ".fbx": FbxCapture,
    ".glb": GltfCapture,
    ".gltf": GltfCapture,
}
CHARACTERS: dict[str, Callable[[Path], CharacterFile]] = {".fbx": FbxCapture, ".glb": GltfCapture, ".gltf": GltfCapture}
UNCOMPRESSED_START = b"BLENDER"
COMPRESSED_END = bytes.fromhex("b1ea928f")  # of Zstandard's seekable format


def rewrite_capture(source: Path, output: Path, edit: Callable[[Take], T]) -> list[T]:
    """Copies a BVH, FBX or glTF file, letting `edit` change each take's pose channels on the way.

    Bones that ride along with an edited one follow it. The copy takes its name only after it has been read back.

    Returns:
        What `edit` returned for each take.

    Raises:
        SceneError: The file is damaged, no skeleton moves in it, or the copy does not play what `edit` left.
    """
    if source.suffix.lower() not in FORMATS:
        raise SceneError(f"{source.name} is not a capture. Its name must end in one of {', '.join(FORMATS)}.")
    context, capture = cast(Context, bpy.context), FORMATS[source.suffix.lower()](source)
    results, solved = [], []
    for take in capture.takes(context):
        before = take.sample(context.scene)
        take.show(context)
        results.append(edit(take))
        after = carry_riders(before, take.sample(context.scene))
        capture.store(before, after)
        solved.append((take.name, replace(after, names=before.names, rest=before.rest)))
    if not results:
        raise SceneError("It holds no animated skeleton.")
    with draft_of(output) as draft:
        capture.write(draft)
        require_same(context, capture.read_back(draft), solved)
    return results


@contextmanager
def new_takes(source: Path, output: Path) -> Iterator[tuple[Rig, Callable[[Take], None]]]:
    """Copies an FBX or glTF character, with new takes in place of its own. The copy is read back before it is kept.

    Yields:
        The character's armature, and a function that adds what it plays now as a take.

    Raises:
        SceneError: The file is damaged or holds no skeleton, or the copy does not play what was added.
    """
    context, solved = cast(Context, bpy.context), []
    try:
        capture = CHARACTERS[source.suffix.lower()](source)
        rig = capture.character(context)
    except SceneError as error:
        raise SceneError(f"The character {source.name}: {error}") from error
    still = Take("", rig, 0, 0, 1).sample(context.scene)

    def add_take(take: Take) -> None:
        motion = take.sample(context.scene)
        capture.add_take(take)
        capture.store(replace(still, basis=np.broadcast_to(still.basis, motion.basis.shape)), motion)
        solved.append((take.name, motion))

    yield rig, add_take
    with draft_of(output) as draft:
        capture.write(draft)
        require_same(context, capture.read_back(draft), solved)


def open_blend(path: Path, *, run_scripts: bool = False) -> None:
    """Opens a `.blend`. Its scripts and Python drivers run only on request."""
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=run_scripts)
    except RuntimeError as error:
        reason = " ".join(line.removeprefix("Error: ") for line in str(error).splitlines())
        raise SceneError(f"Blender can't open it. {reason}") from error
    if bpy.context.mode == "EDIT_ARMATURE":  # nobody is there to leave it
        bpy.ops.object.mode_set(mode="OBJECT")


def save_blend(path: Path) -> None:
    """Saves a copy of the open file, whose relative paths lead to the same textures and libraries."""
    with suppress(RuntimeError):  # the reason that Blender gives is often that of an earlier, harmless error
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, relative_remap=True)
        if _is_whole(path):
            return
    free = shutil.disk_usage(path.parent).free / 1e6
    raise SceneError(
        f"Blender could not write to {path.parent}. The disk, which has {free:,.1f} MB free, may be full, "
        "or a quota or file-size limit may apply. Make room, or choose another folder."
    )


def _is_whole(path: Path) -> bool:
    """Blender reports success when the disk fills during a compressed save, but the file then lacks its index."""
    with path.open("rb") as file:
        if file.read(len(UNCOMPRESSED_START)) == UNCOMPRESSED_START:
            return True
        file.seek(max(0, path.stat().st_size - len(COMPRESSED_END)))
        return file.read() == COMPRESSED_END


def dead_drivers() -> list[str]:
    """Names the Python drivers that failed when the scene was last evaluated."""
    owners: Any = bpy.data.user_map()
    return sorted(
        f"{owner.name}: {curve.data_path}[{curve.array_index}]"
        for owner in owners
        if getattr(owner, "animation_data", None)
        for curve in owner.animation_data.drivers
        if curve.driver.type == "SCRIPTED" and not (curve.driver.is_simple_expression or curve.driver.is_valid)
    )


def newer_blender() -> str:
    """The version that saved the open file, such as "5.0", if that is later than this Blender; else empty."""
    saved_by = tuple(bpy.data.version)[:2]
    return ".".join(map(str, saved_by)) if saved_by > bpy.app.version[:2] else ""


def missing_libraries() -> list[str]:
    """The paths of linked files that Blender did not find."""
    return [library.filepath for library in bpy.data.libraries if library.is_missing]
