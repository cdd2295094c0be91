"""glTF. Blender imports the skeleton one animation at a time, and the channels that change are put into the file.

Meshes, materials, extensions and all other channels stay as they are, which Blender's exporter could not promise.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from ....core import Floats
from ....errors import SceneError
from ....properties.types import Context, Rig
from ...animation.actions import Assignment, Curves
from ...animation.keys import POINTS, read_property
from .curves import ON_FRAME, continuous_quaternions, frame_rate
from .gltf_document import TRANSFORM, Document, Json, node_channels
from .take import Y_UP_TO_Z_UP, Motion, Take, import_armatures, main_character, require_take_fits

NODE_PREFIX = "tether-node-"
DRACO = "KHR_draco_mesh_compression"


class GltfCapture:
    """A `.gltf` or `.glb` file as a `Capture`. Each animation is a take."""

    def __init__(self, path: Path) -> None:
        self.document = Document.read(path)
        self._clocks: dict[int, tuple[Floats, float]] = {}  # each animation's frame times and rate
        self._animation = 0
        self._nodes: list[int] = []  # of each pose bone

    def takes(self, context: Context) -> Iterator[Take]:
        """See `Capture`."""
        for number, animation in enumerate(self.document.tree.get("animations", [])):
            if not (rigs := _import(self.document, animation)):
                continue
            name = animation.get("name") or f"Animation {number + 1}"
            if number not in self._clocks:
                self._clocks[number] = _frame_times(name, self.document.key_times(animation))
            times, rate = self._clocks[number]
            _put_keys_on_frames(context, times[0], rate)
            for rig, nodes in rigs.items():
                self._animation, self._nodes = number, nodes
                yield Take(name, rig, 1, len(times), rate)

    def character(self, context: Context) -> Rig:
        """See `CharacterFile`."""
        tree = self.document.tree
        tree["animations"] = []
        # Only the shape of the skin is needed, so no texture has to be found or decoded.
        meshes = [{"primitives": [*map(_geometry, mesh["primitives"])]} for mesh in tree.get("meshes", [])]
        rig = main_character(_import_nodes(self.document, ("mesh", "skin"), {"meshes": meshes}))
        self._nodes = _restore_names(rig, tree["nodes"])
        return rig

    def add_take(self, take: Take) -> None:
        """See `CharacterFile`."""
        animations = self.document.tree["animations"]
        self._animation = len(animations)
        animations.append({"name": take.name, "channels": [], "samplers": []})
        times = np.arange(take.frame_end - take.frame_start + 1) / take.frame_rate
        self._clocks[self._animation] = times, take.frame_rate

    def store(self, before: Motion, after: Motion) -> None:
        """See `Capture`."""
        moved, turned = after.changes(before)
        # With the importer's "BLENDER" heuristic a bone has its node's own axes; only the armature's space is Z up.
        frames = np.concatenate([before.rest, np.eye(4)[None]])
        frames[-1, :3, :3] = Y_UP_TO_Z_UP
        tracks: dict[tuple[int, str], Floats] = {}
        for bone in np.flatnonzero(after.changed_bones(before)):
            local = np.linalg.inv(frames[before.parents[bone]]) @ frames[bone] @ after.basis[:, bone]
            if moved[:, bone].any():
                tracks[self._nodes[bone], "translation"] = local[:, :3, 3]
            if turned[:, bone].any():
                node = self.document.tree["nodes"][self._nodes[bone]]
                tracks[self._nodes[bone], "rotation"] = _rotation_track(local, node)
        animation = self.document.tree["animations"][self._animation]
        self.document.set_tracks(animation, self._clocks[self._animation][0], tracks)

    def write(self, path: Path) -> None:
        """See `Capture`."""
        self.document.write(path)

    def read_back(self, path: Path) -> Self:
        """See `Capture`."""
        written = type(self)(path)
        written._clocks = self._clocks
        return written


def _geometry(primitive: Json) -> Json:
    """A primitive without its materials, which extensions can name too."""
    kept: Json = {key: primitive[key] for key in ("attributes", "indices", "mode") if key in primitive}
    draco = primitive.get("extensions", {}).get(DRACO)
    return kept | {"extensions": {DRACO: draco}} if draco else kept


def _import(document: Document, animation: Json) -> dict[Rig, list[int]]:
    """Imports one animation with no meshes. Returns the armatures that it moves, each with the node of every bone."""
    tree = document.tree
    channels = [
        {"sampler": channel["sampler"], "target": {"node": node, "path": path}}
        for (node, path), channel in node_channels(animation).items()
    ]
    if not channels:
        return {}
    more: Json = {"animations": [{"channels": channels, "samplers": animation["samplers"]}]}
    if not tree.get("skins"):  # a capture with no character: its moving nodes are the skeleton
        more["skins"] = [{"joints": sorted({node for node, _ in node_channels(animation)})}]
    rigs = _import_nodes(document, (), more)
    return {rig: _restore_names(rig, tree["nodes"]) for rig in rigs if list(Curves(Assignment.of(rig)))}


def _import_nodes(document: Document, fields: tuple[str, ...], more: Json) -> list[Rig]:
    """Imports the nodes under numbered names, with their transforms, some other `fields`, and `more` of the tree."""
    tree, kept = document.tree, ("children", "matrix", *TRANSFORM, *fields)
    nodes = [{key: node[key] for key in kept if key in node} for node in tree.get("nodes", [])]
    needed = ("asset", "accessors", "bufferViews", "buffers", "skins")
    skeleton: Json = {key: value for key, value in tree.items() if key in needed}
    skeleton["nodes"] = [node | {"name": f"{NODE_PREFIX}{number}"} for number, node in enumerate(nodes)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "take.glb")
        replace(document, tree=skeleton | more).write(path)
        try:
            return import_armatures("io_scene_gltf2", "import_scene.gltf", filepath=str(path), bone_heuristic="BLENDER")
        except SceneError as error:
            if any(name.endswith("_meshopt_compression") for name in tree.get("extensionsRequired", [])):
                raise SceneError("It is compressed with meshopt. Export it again without compression.") from error
            raise


def _restore_names(rig: Rig, nodes: list[Json]) -> list[int]:
    numbers = [int(bone.name.removeprefix(NODE_PREFIX)) for bone in rig.pose.bones]
    for bone, number in zip(list(rig.pose.bones), numbers, strict=True):
        bone.name = nodes[number].get("name") or f"Node {number}"
    own = rig.name.removeprefix(NODE_PREFIX)
    rig.name = (nodes[int(own)].get("name") if own.isdigit() else None) or "Armature"
    return numbers


def _frame_times(name: str, keys: Floats) -> tuple[Floats, float]:
    """The time of each frame and the frame rate. A frame that has a key gets exactly the key's time."""
    rate = frame_rate(keys)
    frames = (keys - keys[0]) * rate
    require_take_fits(name, round(frames[-1]) + 1, 1)
    times = keys[0] + np.arange(round(frames[-1]) + 1) / rate
    on_frame = np.abs(frames - np.round(frames)) < ON_FRAME
    times[np.round(frames[on_frame]).astype(int)] = keys[on_frame]
    return times, rate


def _put_keys_on_frames(context: Context, start: float, rate: float) -> None:
    """Retimes the scene so that the file's samples, from `start` seconds on, fall on frames 1, 2, 3."""
    for obj in context.scene.objects:
        for curve in Curves(Assignment.of(obj)):
            for name in POINTS:
                points = read_property(curve, name)
                frames = 1 + (points[:, 0].astype(float) / context.scene.render.fps - start) * rate
                points[:, 0] = np.where(np.abs(frames - np.round(frames)) < ON_FRAME, np.round(frames), frames)
                curve.keyframe_points.foreach_set(name, points.ravel())
            curve.update()


def _rotation_track(local: Floats, node: Json) -> Floats:
    unmirrored = local[:, :3, :3] * np.copysign(1, node.get("scale", 1))
    return np.roll(continuous_quaternions(unmirrored), -1, axis=1)  # glTF has w last
