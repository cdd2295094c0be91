"""glTF. Blender imports the skeleton one animation at a time, and the channels that change are put into the file.

Meshes, materials, extensions and all other channels stay as they are, which Blender's exporter could not promise.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Matrix
from numpy.typing import NDArray

from ...animation.actions import Assignment, Curves
from .gltf_document import Document
from .take import Y_UP_TO_Z_UP, Edit, Take, armatures, edited_channels, import_file

USUAL_RATES = (30, 24, 25, 60, 50, 120)
LEAST_RATE, GREATEST_RATE = 10, 1000
ON_FRAME = 0.02  # of a frame; key times are single-precision seconds
UNCHANGED = 1e-6


def rewrite(context: Any, source: Path, output: Path, edit: Edit) -> None:
    """Copies a glTF file, with each animation of each skeleton as `edit` leaves it."""
    document = Document.read(source)
    for number, animation in enumerate(document.tree.get("animations", [])):
        if not (rigs := _import(document, animation)):
            continue
        start, frames, rate = _put_keys_on_frames(context)
        for rig, nodes in rigs.items():
            take = Take(animation.get("name") or f"Animation {number + 1}", rig, 1, frames, rate)
            before, after = edited_channels(context, take, edit)
            tracks = {
                (node, path): values
                for index, (bone, node) in enumerate(zip(rig.pose.bones, nodes, strict=True))
                for path, values in _changed_tracks(bone.bone, before[:, index], after[:, index]).items()
            }
            _replace_channels(document, animation, start + np.arange(frames) / rate, tracks)
    document.write(output)


def _import(document: Document, animation: dict[str, Any]) -> dict[Any, list[int]]:
    """Imports one animation with no meshes. Returns the armatures that it moves, each with the node of every bone."""
    tree = document.tree
    shape = ("children", "matrix", "translation", "rotation", "scale")
    nodes = [{key: node[key] for key in shape if key in node} for node in tree.get("nodes", [])]
    channels = [each for each in animation["channels"] if each["target"]["path"] in shape]
    if not channels:
        return {}
    needed = ("asset", "accessors", "bufferViews", "buffers", "skins")
    skeleton: dict[str, Any] = {key: value for key, value in tree.items() if key in needed}
    skeleton |= {
        "nodes": [node | {"name": f"tether-node-{number}"} for number, node in enumerate(nodes)],
        "animations": [{"channels": channels, "samplers": animation["samplers"]}],
    }
    if not skeleton.get("skins"):  # a capture with no character: its moving nodes are the skeleton
        skeleton["skins"] = [{"joints": sorted({each["target"]["node"] for each in channels})}]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "take.glb")
        replace(document, tree=skeleton).write(path)
        import_file("io_scene_gltf2", "import_scene.gltf", filepath=str(path), bone_heuristic="BLENDER")
    moved = [rig for rig in armatures() if list(Curves(Assignment.of(rig)))]
    return {rig: _restore_names(rig, tree["nodes"]) for rig in moved}


def _restore_names(rig: Any, nodes: list[dict[str, Any]]) -> list[int]:
    numbers = [int(bone.name.removeprefix("tether-node-")) for bone in rig.pose.bones]
    for bone, number in zip(list(rig.pose.bones), numbers, strict=True):
        bone.name = nodes[number].get("name") or f"Node {number}"
    own = rig.name.removeprefix("tether-node-")
    rig.name = (nodes[int(own)].get("name") if own.isdigit() else None) or "Armature"
    return numbers


def frame_rate(times: NDArray[np.float64]) -> float:
    """The rate at which keys at these rising times, in seconds, were sampled; glTF does not record it."""
    elapsed = times - times[0]
    gaps = np.diff(elapsed)
    gaps = gaps[gaps > 0.5 / GREATEST_RATE]
    if not len(gaps):
        return USUAL_RATES[0]
    shortest = np.median(gaps[gaps < 1.5 * gaps.min()])
    own_rate = np.round(gaps / shortest).sum() / elapsed[-1]
    for rate in (own_rate, *USUAL_RATES):
        if rate >= LEAST_RATE and np.abs(elapsed * rate - np.round(elapsed * rate)).max() < ON_FRAME:
            return float(rate)
    return float(np.ceil(elapsed[-1] * max(USUAL_RATES[0], 1 / np.median(gaps))) / elapsed[-1])


def _put_keys_on_frames(context: Any) -> tuple[float, int, float]:
    """Retimes the scene so that the file's samples fall on frames 1, 2, 3. Returns the start, frame count and rate."""
    render = context.scene.render
    curves = [curve for obj in context.scene.objects for curve in Curves(Assignment.of(obj))]
    times = np.unique(np.concatenate([_points(curve, "co")[:, 0] for curve in curves])) / render.fps
    start, rate = float(times[0]), frame_rate(times)
    for curve in curves:
        for field in ("co", "handle_left", "handle_right"):
            points = _points(curve, field)
            frames = 1 + (points[:, 0] / render.fps - start) * rate
            points[:, 0] = np.where(np.abs(frames - np.round(frames)) < ON_FRAME, np.round(frames), frames)
            curve.keyframe_points.foreach_set(field, points.astype(np.float32).ravel())
        curve.update()
    return start, round((times[-1] - start) * rate) + 1, rate


def _points(curve: Any, field: str) -> NDArray[np.float64]:
    points = np.empty(2 * len(curve.keyframe_points), np.float32)
    curve.keyframe_points.foreach_get(field, points)
    return points.reshape(-1, 2).astype(float)


def _changed_tracks(bone: Any, before: NDArray[np.float64], after: NDArray[np.float64]) -> dict[str, Any]:
    """The node's translation and rotation at every frame, each only if the bone's basis changed in it."""
    # With the importer's "BLENDER" heuristic a bone has its node's own axes; only the armature's space is Z up.
    parent = np.array(bone.parent.matrix_local if bone.parent else Matrix(Y_UP_TO_Z_UP.tolist()).to_4x4())
    local = np.linalg.inv(parent) @ np.array(bone.matrix_local) @ after
    changed = np.abs(after - before) > UNCHANGED
    tracks = {}
    if changed[:, :3, 3].any():
        tracks["translation"] = local[:, :3, 3]
    if changed[:, :3, :3].any():
        turns = np.array([Matrix(matrix).decompose()[1] for matrix in local])
        flips = np.cumsum(np.sum(turns[1:] * turns[:-1], axis=1) < 0)
        turns[1:] *= (-1.0) ** flips[:, None]
        tracks["rotation"] = np.roll(turns, -1, axis=1)  # glTF has w last
    return tracks


def _replace_channels(
    document: Document, animation: dict[str, Any], times: NDArray[np.float64], tracks: dict[tuple[int, str], Any]
) -> None:
    if not tracks:
        return
    clock = document.add_accessor(times[:, None])
    channels = {(each["target"].get("node"), each["target"]["path"]): each for each in animation["channels"]}
    for (node, path), values in tracks.items():
        if (node, path) not in channels:
            channels[node, path] = {"target": {"node": node, "path": path}}
            animation["channels"].append(channels[node, path])
        channels[node, path]["sampler"] = len(animation["samplers"])
        animation["samplers"].append({"input": clock, "output": document.add_accessor(values)})
        _make_animatable(document.tree["nodes"][node])
    used = sorted({channel["sampler"] for channel in animation["channels"]})
    animation["samplers"] = [animation["samplers"][index] for index in used]
    for channel in animation["channels"]:
        channel["sampler"] = used.index(channel["sampler"])


def _make_animatable(node: dict[str, Any]) -> None:
    """The specification lets only a node with translation, rotation and scale be animated, not one with a matrix."""
    if "matrix" in node:
        place, turn, scale = Matrix(np.reshape(node.pop("matrix"), (4, 4)).T.tolist()).decompose()
        node |= {"translation": list(place[:]), "rotation": [turn.x, turn.y, turn.z, turn.w], "scale": list(scale[:])}
