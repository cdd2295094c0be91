"""A `.gltf` or `.glb` file as its JSON and its binary chunk. Nothing here needs Blender."""

import base64
import json
import os
import re
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote, unquote, urlsplit

import numpy as np

from ....core import Floats, ikcore
from ....errors import SceneError

Json: TypeAlias = dict[str, Any]

TRANSFORM = ("translation", "rotation", "scale")
MAGIC = b"glTF"
FLOAT = 5126
TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}
_POINTER = re.compile(r"/nodes/(\d+)/(\w+)")


def node_channels(animation: Json) -> dict[tuple[int, str], Json]:
    """The channels that move nodes, by node and path. `KHR_animation_pointer` is another way to name these."""
    found = {}
    for channel in animation["channels"]:
        target = channel["target"]
        pointer = _POINTER.fullmatch(target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", ""))
        node, path = (int(pointer[1]), pointer[2]) if pointer else (target.get("node"), target["path"])
        if node is not None and path in TRANSFORM:
            found[node, path] = channel
    return found


@dataclass
class Document:
    """A glTF file.

    Attributes:
        tree: Its JSON.
        binary: A `.glb`'s binary chunk, which may be empty; None for a `.gltf`.
        folder: Where its relative URIs start.
    """

    tree: Json
    binary: bytes | None
    folder: Path

    @classmethod
    def read(cls, path: Path) -> "Document":
        """Reads either kind, whatever the file's extension says."""
        content, binary = path.read_bytes(), None
        try:
            if content.startswith(MAGIC):
                total, length = struct.unpack_from("<2I", content, 8)
                if total > len(content):
                    raise SceneError(f"It is cut short: it announces {total} bytes and holds {len(content)}.")
                content, binary = content[20 : 20 + length], content[28 + length : total]
            tree = json.loads(content)
            version = str(tree["asset"]["version"])
        except (ValueError, LookupError, TypeError, RecursionError, struct.error):
            raise SceneError("It is not a glTF file, or it is damaged.") from None
        if not version.startswith("2."):
            raise SceneError(f"It is glTF {version}. Convert it to glTF 2.0.")
        return cls(tree, binary, path.parent)

    def write(self, path: Path) -> None:
        """Writes the same kind as was read. Outside buffers and images stay where they are, and still resolve."""
        tree = self.tree | {
            kind: [self._seen_from(path.parent, item) for item in self.tree[kind]]
            for kind in ("buffers", "images")
            if kind in self.tree
        }
        text = json.dumps(tree, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")
        if self.binary is None:
            path.write_bytes(text)
            return
        chunks = _chunk(b"JSON", text, b" ") + (_chunk(b"BIN\0", self.binary, b"\0") if self.binary else b"")
        path.write_bytes(MAGIC + struct.pack("<2I", 2, 12 + len(chunks)) + chunks)

    def key_times(self, animation: Json) -> Floats:
        """The distinct times, in seconds and in order, at which an animation has a key on a node."""
        inputs = {animation["samplers"][channel["sampler"]]["input"] for channel in node_channels(animation).values()}
        buffers, times = cache(self._buffer), []
        for accessor in (self.tree["accessors"][index] for index in inputs):
            if "bufferView" not in accessor or "sparse" in accessor or accessor["componentType"] != FLOAT:
                raise SceneError("Its key times are not stored as plain floats. Export it again without compression.")
            view = self.tree["bufferViews"][accessor["bufferView"]]
            start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
            times.append(
                np.ndarray(accessor["count"], "<f4", buffers(view["buffer"]), start, view.get("byteStride", 4))
            )
        return np.unique(np.concatenate(times)).astype(float)

    def set_tracks(self, animation: Json, times: Floats, tracks: dict[tuple[int, str], Floats]) -> None:
        """Keys an animation, which may be empty, with values (T, 3 or 4) for each node and path.

        A track is stepped if the channel that it replaces was, or for a new one, if all the others are. Channels of
        one or two keys do not count beside longer ones, since exporters store constants as steps.
        """
        if not tracks:
            return
        channels, samplers = node_channels(animation), animation["samplers"]
        played = {target: samplers[channel["sampler"]] for target, channel in channels.items()}
        long = {target: each for target, each in played.items() if self.tree["accessors"][each["input"]]["count"] > 2}
        stepped = {target: each.get("interpolation") == "STEP" for target, each in (long or played).items()}
        clock = self._add_accessor(times[:, None])
        for (node, path), values in tracks.items():
            if (node, path) not in channels:
                channels[node, path] = {"target": {"node": node, "path": path}}
                animation["channels"].append(channels[node, path])
            channels[node, path]["sampler"] = len(samplers)
            kind = "STEP" if stepped.get((node, path), set(stepped.values()) == {True}) else "LINEAR"
            samplers.append({"input": clock, "output": self._add_accessor(values), "interpolation": kind})
            _make_animatable(self.tree["nodes"][node])
        used = sorted({channel["sampler"] for channel in animation["channels"]})
        animation["samplers"] = [samplers[index] for index in used]
        for channel in animation["channels"]:
            channel["sampler"] = used.index(channel["sampler"])

    def _buffer(self, index: int) -> bytes:
        uri = self.tree["buffers"][index].get("uri")
        if uri is None:
            return self.binary or b""
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return (self.folder / unquote(uri)).read_bytes()

    def _add_accessor(self, values: Floats) -> int:
        """Stores (count, 1, 3 or 4) numbers inside the file itself, and returns their accessor's index."""
        floats = values.astype("<f4")
        view = self._append("bufferViews", self._store(floats.tobytes()))
        shape = {"componentType": FLOAT, "count": len(floats), "type": TYPES[floats.shape[1]]}
        bounds = {"min": floats.min(axis=0).tolist(), "max": floats.max(axis=0).tolist()}
        return self._append("accessors", {"bufferView": view, **shape, **bounds})

    def _store(self, data: bytes) -> dict[str, int]:
        if self.binary:
            start = len(self.binary) + -len(self.binary) % 4
            self.binary = self.binary.ljust(start, b"\0") + data
            self.tree["buffers"][0]["byteLength"] = len(self.binary)
            return {"buffer": 0, "byteOffset": start, "byteLength": len(data)}
        uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
        return {"buffer": self._append("buffers", {"uri": uri, "byteLength": len(data)}), "byteLength": len(data)}

    def _append(self, kind: str, item: Json) -> int:
        self.tree.setdefault(kind, []).append(item)
        return len(self.tree[kind]) - 1

    def _seen_from(self, folder: Path, item: Json) -> Json:
        if "uri" not in item or urlsplit(item["uri"][:20]).scheme:
            return item
        target = self.folder / unquote(item["uri"])
        try:
            target = Path(os.path.relpath(target.resolve(), folder.resolve()))
        except ValueError:  # on another drive
            target = target.absolute()
        return item | {"uri": quote(os.fsencode(target.as_posix()), safe="/:")}


def _make_animatable(node: Json) -> None:
    """The specification lets only a node with translation, rotation and scale be animated, not one with a matrix."""
    if "matrix" in node:
        matrix, rotations = np.reshape(node.pop("matrix"), (4, 4)).T.astype(float), ikcore.figure.rotations
        axes = rotations.rotation_part(matrix)
        parts = matrix[:3, 3], np.roll(rotations.from_matrix(axes), -1), np.diag(axes.T @ matrix[:3, :3])
        node |= {path: values.tolist() for path, values in zip(TRANSFORM, parts, strict=True)}


def _chunk(kind: bytes, data: bytes, padding: bytes) -> bytes:
    data += padding * (-len(data) % 4)
    return struct.pack("<I", len(data)) + kind + data
