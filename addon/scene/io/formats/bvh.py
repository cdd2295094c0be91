"""BVH. Blender imports it, but the result is written into the file's own hierarchy and channels.

Blender's exporter would rebuild the hierarchy, give every joint the same channels and round the frame time.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Euler, Matrix
from numpy.typing import NDArray

from . import bvh_text
from .bvh_text import Bvh, BvhJoint
from .take import Y_UP_TO_Z_UP, Edit, Take, armatures, edited_channels, import_file, require_take_fits

POSITIONS = ("Xposition", "Yposition", "Zposition")
ROTATIONS = ("Zrotation", "Xrotation", "Yrotation")
UNCHANGED = 1e-6


def rewrite(context: Any, source: Path, output: Path, edit: Edit) -> None:
    """Copies a BVH file, with its one take as `edit` leaves it."""
    bvh = bvh_text.parse(source.read_bytes())
    require_take_fits(source.stem, bvh.frames, len(bvh.joints))  # before the slow import
    rig, bones = _import(bvh)
    rig.name = source.stem.encode(errors="replace").decode()
    before, after = edited_channels(context, Take(source.stem, rig, 1, bvh.frames, 1 / bvh.frame_time), edit)
    for joint, bone in zip(bvh.joints, bones, strict=True):
        index = rig.pose.bones.find(bone)
        rest = Y_UP_TO_Z_UP.T @ np.array(rig.data.bones[bone].matrix_local)[:3, :3]
        _update(joint, rest, before[:, index], after[:, index])
    output.write_bytes(bvh_text.dump(bvh))


def _import(bvh: Bvh) -> tuple[Any, list[str]]:
    """The armature, and each joint's bone.

    The importer needs whole triples of channels and plain names, so it is shown such a copy.
    """
    nodes = [replace(node, channels=dict(node.channels)) for node in bvh.nodes]
    plain = replace(bvh, nodes=nodes)
    for number, joint in enumerate(plain.joints):
        joint.name = f"tether-joint-{number}"
        _complete(joint, ROTATIONS, bvh.frames)
        if any(channel in joint.channels for channel in POSITIONS):
            _complete(joint, POSITIONS, bvh.frames)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "take.bvh")
        path.write_bytes(bvh_text.dump(plain))
        import_file(
            "io_anim_bvh", "import_anim.bvh", filepath=str(path), rotate_mode="QUATERNION", update_scene_fps=True
        )
    [rig] = armatures()
    bones = [rig.data.bones[joint.name] for joint in plain.joints]
    for bone, joint in zip(bones, bvh.joints, strict=True):
        bone.name = joint.name
    return rig, [bone.name for bone in bones]


def _complete(joint: BvhJoint, triple: tuple[str, ...], frames: int) -> None:
    """Adds the channels of a triple that the joint lacks, at their rest values."""
    rest = dict(zip(POSITIONS, joint.offset, strict=True))
    added = {name: np.full(frames, rest.get(name, 0.0)) for name in triple if name not in joint.channels}
    joint.channels = added | joint.channels if triple == POSITIONS else joint.channels | added


def _update(
    joint: BvhJoint, rest: NDArray[np.float64], before: NDArray[np.float64], after: NDArray[np.float64]
) -> None:
    """Rewrites the samples of a joint whose bone, with the axes `rest` (3, 3), went from one basis to another."""
    changed = np.abs(after - before) > UNCHANGED
    if changed[:, :3, 3].any():
        _complete(joint, POSITIONS, len(after))
        for name, shift in zip(POSITIONS, rest @ (after - before)[:, :3, 3].T, strict=True):
            joint.channels[name] = joint.channels[name] + shift
    if changed[:, :3, :3].any():
        _complete(joint, ROTATIONS, len(after))
        order = "".join(name[0] for name in reversed(joint.channels) if name in ROTATIONS)
        angles = np.radians([joint.channels[f"{axis}rotation"] for axis in "XYZ"]).T
        turns = rest @ after[:, :3, :3] @ rest.T
        for frame in np.flatnonzero(changed[:, :3, :3].any(axis=(1, 2))):
            nearest_to = Euler(angles[frame], order)
            angles[frame] = Matrix(turns[frame]).to_euler(order, nearest_to)
        joint.channels |= {f"{axis}rotation": np.degrees(angle) for axis, angle in zip("XYZ", angles.T, strict=True)}
