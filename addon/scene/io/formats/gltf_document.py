"""A `.gltf` or `.glb` file as its JSON and its binary chunk. Nothing here needs Blender."""

import base64
import json
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import numpy as np
from numpy.typing import NDArray

from ....errors import SceneError

MAGIC = b"glTF"
FLOAT = 5126
TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}


@dataclass
class Document:
    """A glTF file.

    Attributes:
        tree: Its JSON.
        binary: A `.glb`'s binary chunk, which may be empty; None for a `.gltf`.
        folder: Where its relative URIs start.
    """

    tree: dict[str, Any]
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
        text = json.dumps(tree, separators=(",", ":")).encode()
        if self.binary is None:
            path.write_bytes(text)
            return
        chunks = _chunk(b"JSON", text, b" ") + (_chunk(b"BIN\0", self.binary, b"\0") if self.binary else b"")
        path.write_bytes(MAGIC + struct.pack("<2I", 2, 12 + len(chunks)) + chunks)

    def add_accessor(self, values: NDArray[np.float64]) -> int:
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

    def _append(self, kind: str, item: dict[str, Any]) -> int:
        self.tree.setdefault(kind, []).append(item)
        return len(self.tree[kind]) - 1

    def _seen_from(self, folder: Path, item: dict[str, Any]) -> dict[str, Any]:
        if "uri" not in item or urlsplit(item["uri"][:20]).scheme:
            return item
        target = self.folder / unquote(item["uri"])
        try:
            target = Path(os.path.relpath(target.resolve(), folder.resolve()))
        except ValueError:  # on another drive
            target = target.absolute()
        return item | {"uri": quote(os.fsencode(target.as_posix()), safe="/:")}


def _chunk(kind: bytes, data: bytes, padding: bytes) -> bytes:
    data += padding * (-len(data) % 4)
    return struct.pack("<I", len(data)) + kind + data
