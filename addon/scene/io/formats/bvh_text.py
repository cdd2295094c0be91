"""The text of a BVH file, read as people save it and written plainly. Nothing here needs Blender."""

import json
import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ....errors import SceneError
from ..text import decode

MAX_JOINTS = 2000

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?"
_MOTION = re.compile(rf"\bMOTION\s+Frames\s*:\s*(\d{{1,15}})\s+Frame\s+Time\s*:\s*({_NUMBER})", re.IGNORECASE)
# In Shift-JIS and GBK, the second byte of a name's character may be that of a brace.
_STATEMENT = re.compile(
    rf"""(?:ROOT|JOINT)[ \t]+(?P<joint>(?:[^{{}}\n]|(?<=[^\0-\x7f])[{{}}]){{1,500}})\s*\{{
    | (?P<end_site>End\s+Site)[^{{}}]{{0,500}}\{{
    | OFFSET(?P<offset>(?:\s+{_NUMBER}){{3}})
    | CHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation))*)
    | (?P<close>\}})
    | (?P<stray>\S+)""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass
class BvhJoint:
    """A joint, or with no name an End Site.

    Attributes:
        name: As in the file.
        depth: How many joints enclose it.
        offset: Its rest position in its parent.
        channels: Each channel's value at every frame, such as "Zrotation" in degrees, in the file's order.
    """

    name: str | None
    depth: int
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    channels: dict[str, NDArray[np.float64]] = field(default_factory=dict)


@dataclass
class Bvh:
    """A whole file: its nodes in order, its number of frames, the seconds between them, and its encoding."""

    nodes: list[BvhJoint]
    frames: int
    frame_time: float
    encoding: str = "utf-8"

    @property
    def joints(self) -> list[BvhJoint]:
        """The nodes other than End Sites."""
        return [node for node in self.nodes if node.name is not None]


def parse(content: bytes) -> Bvh:
    """Reads a file in any encoding, line ending, spacing and letter case, or says where it is broken."""
    try:
        text = decode(content).replace("\r\n", "\n").replace("\r", "\n").rstrip("\0\x1a \t\n")
    except UnicodeDecodeError:
        raise SceneError("It is not a BVH file, or it is cut short: its text can't be read.") from None
    heading = re.match(r"\s*HIERARCHY\b", text, re.IGNORECASE)
    if not heading:
        raise SceneError("It is not a BVH file: it does not begin with HIERARCHY.")
    motion = _MOTION.search(text)
    if not motion:
        raise SceneError("It has no MOTION section with `Frames:` and `Frame Time:`, so it may be cut short.")
    nodes = _hierarchy(text, heading.end(), motion.start())
    values = _motion(text, motion.end(), sum(len(node.channels) for node in nodes))
    if len(values) < int(motion[1]):
        raise SceneError(f"It is cut short: it announces {motion[1]} frames and holds {len(values)}.")
    frame_time = _number(motion[2])
    if not 0 < frame_time < np.inf:
        raise SceneError(f"Its Frame Time is {motion[2]}. Set it to the seconds between two frames, such as 0.0333333.")
    columns = iter(values.T)
    for node in nodes:
        node.channels = {channel: next(columns) for channel in node.channels}
    return Bvh(nodes, len(values), frame_time, json.detect_encoding(content).removesuffix("-sig"))


def _number(text: str) -> float:
    return float(text.replace(",", "."))  # some exporters follow the system's decimal comma


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _hierarchy(text: str, start: int, end: int) -> list[BvhJoint]:
    nodes: list[BvhJoint] = []
    enclosing: list[BvhJoint] = []
    for statement in _STATEMENT.finditer(text, start, end):
        kind, in_joint = statement.lastgroup, bool(enclosing) and enclosing[-1].name is not None
        if (kind == "joint" and (in_joint or not enclosing)) or (kind == "end_site" and in_joint):
            nodes.append(BvhJoint(statement["joint"].strip(" \t") if kind == "joint" else None, len(enclosing)))
            enclosing.append(nodes[-1])
        elif kind == "offset" and enclosing:
            enclosing[-1].offset = tuple(map(_number, statement["offset"].split()))
        elif kind == "channels" and in_joint:
            enclosing[-1].channels = {name.capitalize(): np.empty(0) for name in statement["channels"].split()}
        elif kind == "close" and enclosing:
            enclosing.pop()
        else:
            raise SceneError(f"Line {_line(text, statement.start())}: {statement[0][:40]!r} does not belong there.")
        if len(nodes) > MAX_JOINTS:
            raise SceneError(f"It has more than the limit of {MAX_JOINTS} joints.")
    if enclosing or not nodes:
        raise SceneError("Its hierarchy is incomplete: it needs a ROOT, and a closing brace for each joint.")
    return nodes


def _motion(text: str, start: int, width: int) -> NDArray[np.float64]:
    rows = []
    for number, line in enumerate(text[start:].replace(",", ".").split("\n"), _line(text, start)):
        if not (words := line.split()):
            continue
        if len(words) != width:
            raise SceneError(f"Line {number} has {len(words)} values for the hierarchy's {width} channels.")
        try:
            rows.append(np.array(words, float))
        except ValueError as error:
            raise SceneError(f"Line {number} has something other than a number ({error}).") from None
        if not np.isfinite(rows[-1]).all():
            raise SceneError(f"Line {number} has a value that is not finite. Fill the gap in the capture.")
    if not rows:
        raise SceneError("It holds a skeleton but no frames.")
    return np.array(rows)


def dump(bvh: Bvh) -> bytes:
    """The file, with its names in the bytes that they had and every number exact."""
    lines = ["HIERARCHY"]
    for node, next_depth in zip(bvh.nodes, [*(node.depth for node in bvh.nodes[1:]), 0], strict=True):
        indent = "\t" * node.depth
        title = "End Site" if node.name is None else f"{'JOINT' if node.depth else 'ROOT'} {node.name}"
        lines += [indent + title, indent + "{", f"{indent}\tOFFSET {' '.join(map(_exact, node.offset))}"]
        if node.name is not None:
            lines.append(" ".join([f"{indent}\tCHANNELS {len(node.channels)}", *node.channels]))
        lines += ["\t" * depth + "}" for depth in range(node.depth, next_depth - 1, -1)]
    lines += ["MOTION", f"Frames: {bvh.frames}", f"Frame Time: {_exact(bvh.frame_time)}"]
    table = np.transpose([column for node in bvh.nodes for column in node.channels.values()])
    lines += [" ".join(map(_exact, row)) for row in table.tolist()]
    return "\n".join([*lines, ""]).encode(bvh.encoding, "surrogateescape")


def _exact(number: float) -> str:
    text = repr(float(number))
    return np.format_float_positional(number, trim="0") if "e" in text else text
