"""A binary FBX file as its tree of elements, through the parser and encoder that Blender ships."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from ....errors import SceneError
from ..text import storable

SIGNATURE = b"Kaydara FBX Binary"
OLDEST_VERSION = 7100
SCENE_ROOT = 0  # the id to which the top nodes are connected
TICKS_V7, TICKS_V8 = 46_186_158_000, 141_120_000  # in a second

_SCALARS = {"B": "bool", "C": "char", "Z": "int8", "Y": "int16", "I": "int32", "L": "int64", "F": "float32"}
_SCALARS |= {"D": "float64", "R": "bytes", "S": "string"}
_ARRAYS = {"b": "bool", "c": "byte", "i": "int32", "l": "int64", "f": "float32", "d": "float64"}
_ADDERS = {ord(code): f"add_{kind}" for code, kind in _SCALARS.items()}
_ADDERS |= {ord(code): f"add_{kind}_array" for code, kind in _ARRAYS.items()}


class Element(Protocol):
    """The parser's record: a name, values with a type code each, and child elements."""

    id: bytes
    props: list[Any]
    props_type: bytearray
    elems: list["Element"]


def element(
    kind: bytes, types: bytes = b"", values: Sequence[object] = (), children: Sequence[Element] = ()
) -> Element:
    """A new element, with one type code in `types` for each value."""
    from io_scene_fbx.parse_fbx import FBXElem

    return FBXElem(kind, list(values), bytearray(types), list(children))


def child(parent: Element, *path: bytes) -> Element:
    """The first element along a path of names; an empty one if there is none."""
    for kind in path:
        parent = next((each for each in parent.elems if each.id == kind), None) or element(kind)
    return parent


def name_of(item: Element) -> str:
    """An object's name, without its class."""
    return storable(item.props[1].partition(b"\0\1")[0].decode(errors="surrogateescape"))


class Document:
    """An FBX file. Its objects form a graph, in which a connection leads from a source to a destination.

    Attributes:
        objects: The objects by id, in the file's order.
        ticks: How many of its time units make a second.
    """

    def __init__(self, path: Path) -> None:
        """Reads a file, or raises SceneError with the reason why it can't."""
        self._path, self._edited = path, False
        self.root, self.version = _parse(path)
        self.objects = {item.props[0]: item for item in child(self.root, b"Objects").elems}
        self._connections = list(child(self.root, b"Connections").elems)
        self._into: dict[int, list[Element]] = defaultdict(list)
        self._from: dict[int, list[Element]] = defaultdict(list)
        for connection in self._connections:
            self._index(connection)
        self._templates = {
            kind.props[0]: child(kind, b"PropertyTemplate", b"Properties70")
            for kind in child(self.root, b"Definitions").elems
        }
        self._removed: set[int] = set()
        taken = frozenset(self.objects)
        self._free_ids = (number for number in itertools.count(1_000_000) if number not in taken)
        timecode = child(self.root, b"FBXHeaderExtension", b"OtherFlags", b"TCDefinition").props
        self.ticks = TICKS_V7 if (timecode == [127] if timecode else self.version < 8000) else TICKS_V8

    def of_kind(self, kind: bytes) -> list[int]:
        """The ids of all objects of a kind, such as b"AnimationStack"."""
        return [number for number, item in self.objects.items() if item.id == kind]

    def sources(self, destination: int, kind: bytes, port: bytes | None = None) -> list[int]:
        """The objects of a kind that are connected to an object, or with `port` to that property of it."""
        links = (link.props for link in self._into[destination] if link.props[3:4] == ([port] if port else []))
        return [link[1] for link in links if link[1] in self.objects and self.objects[link[1]].id == kind]

    def destinations(self, source: int) -> list[int]:
        """The objects to which an object is connected."""
        return [link.props[2] for link in self._from[source]]

    def property_tables(self, number: int) -> tuple[Element, Element]:
        """An object's own properties, and the defaults for its kind."""
        item = self.objects[number]
        return child(item, b"Properties70"), self._templates.get(item.id) or element(b"Properties70")

    def properties(self, number: int) -> dict[bytes, list[Any]]:
        """The values of each of an object's properties, defaults included."""
        own, defaults = self.property_tables(number)
        return {entry.props[0]: entry.props[4:] for entry in defaults.elems + own.elems if len(entry.props) > 4}

    def settings(self) -> dict[bytes, Any]:
        """The file's axes, unit and frame rate."""
        return {entry.props[0]: entry.props[-1] for entry in child(self.root, b"GlobalSettings", b"Properties70").elems}

    def add(self, kind: bytes, name: bytes, children: Sequence[Element] = ()) -> int:
        """Adds an animation object, such as a curve, a layer or a stack, and returns its id."""
        number, label = next(self._free_ids), name + b"\0\1" + kind.replace(b"Animation", b"Anim")
        self.objects[number], self._edited = element(kind, b"LSS", [number, label, b""], children), True
        return number

    def replace_children(self, number: int, children: Sequence[Element]) -> None:
        """Gives an object new content. Its id and connections stay."""
        self.objects[number].elems[:], self._edited = children, True

    def connect(self, source: int, destination: int, port: bytes | None = None) -> None:
        """Connects an object to another, or with `port` to that property of it."""
        values = [b"OP", source, destination, port] if port else [b"OO", source, destination]
        self._connections.append(element(b"C", b"SLLS"[: len(values)], values))
        self._index(self._connections[-1])

    def disconnect(self, source: int, destination: int, port: bytes | None = None) -> None:
        """Undoes `connect`. An object that is left with no destination is removed, and so on down its sources."""
        for link in [each for each in self._from[source] if each.props[2:] == [destination, *filter(None, [port])]]:
            self._from[source].remove(link)
            self._into[destination].remove(link)
            self._removed.add(id(link))
        self._edited = True
        if not self._from[source]:
            self.objects.pop(source, None)
            for link in list(self._into[source]):
                self.disconnect(*link.props[1:])

    def remove(self, number: int) -> None:
        """Removes an object, with whatever is left with no destination."""
        for link in [*self._into[number], *self._from[number]]:
            self.disconnect(*link.props[1:])
        self.objects.pop(number, None)
        self._edited = True

    def write(self, path: Path) -> None:
        """Writes the file in its own version. If nothing was edited, the copy is exact."""
        from io_scene_fbx import encode_bin

        def encoded(item: Element) -> object:
            record = encode_bin.FBXElem(item.id)
            for code, value in zip(item.props_type, item.props, strict=True):
                getattr(record, _ADDERS[code])(value)
            record.elems += map(encoded, item.elems)
            return record

        if not self._edited:
            path.write_bytes(self._path.read_bytes())
            return
        listed = child(self.root, b"Objects").elems
        growth = Counter(item.id for item in self.objects.values())
        growth.subtract({item.props[0]: item.id for item in listed}.values())
        self._count(growth)
        listed[:] = self.objects.values()
        child(self.root, b"Connections").elems[:] = [c for c in self._connections if id(c) not in self._removed]
        encode_bin.write(str(path), encoded(self.root), self.version)

    def _index(self, connection: Element) -> None:
        if connection.props_type[1:3] == b"LL":
            self._from[connection.props[1]].append(connection)
            self._into[connection.props[2]].append(connection)

    def _count(self, growth: Counter[bytes]) -> None:
        """Keeps the counts of objects true, since Autodesk's reader relies on them."""
        definitions = child(self.root, b"Definitions")
        kinds = {kind.props[0]: kind for kind in definitions.elems if kind.id == b"ObjectType"}
        for kind, more in growth.items():
            if more and kind not in kinds:
                kinds[kind] = element(b"ObjectType", b"S", [kind], [element(b"Count", b"I", [0])])
                definitions.elems.append(kinds[kind])
            for owner in (kinds[kind], definitions) if more else ():
                count = child(owner, b"Count").props
                count[:] = [value + more for value in count]


def _parse(path: Path) -> tuple[Element, int]:
    from io_scene_fbx import parse_fbx

    with path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise SceneError("It is not a binary FBX file. Blender can't read ASCII FBX: export it again as binary.")
    try:
        root, version = parse_fbx.parse(str(path))
    except Exception as error:  # the parser has no error of its own
        raise SceneError(f"It is damaged or cut short ({error}). Export it again.") from error
    if version < OLDEST_VERSION:
        raise SceneError(f"It is FBX {version / 1000:.1f}. Export it again as FBX 2011 (7.1) or later.")
    return root, version
