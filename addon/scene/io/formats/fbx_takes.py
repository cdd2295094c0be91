"""Adds and drops an FBX file's takes. Each is an animation stack, and is listed again in the `Takes` section."""

from .fbx_document import Document, Element, child, element

CUSTOM_RATE = 14  # the time mode under which `CustomFrameRate` counts
SAME_RATE = 1e-3  # frames a second


def drop_takes(document: Document) -> None:
    """Removes every stack, with its layers and curves."""
    for kind in (b"AnimationStack", b"AnimationLayer", b"AnimationCurveNode", b"AnimationCurve"):
        for number in document.of_kind(kind):
            document.remove(number)
    _section(document).elems[:] = [element(b"Current", b"S", [b""])]
    _name_active(document, b"")


def add_take(document: Document, name: str, stop: int) -> int:
    """Adds a stack with one empty layer, from time zero to `stop` ticks, and returns its id."""
    label, takes = name.encode(), _section(document)
    ends = [_time(key, stop) for key in (b"LocalStop", b"ReferenceStop")]
    stack = document.add(b"AnimationStack", label, [element(b"Properties70", children=ends)])
    document.connect(document.add(b"AnimationLayer", b"BaseLayer"), stack)
    if len(document.of_kind(b"AnimationStack")) == 1:
        child(takes, b"Current").props[:] = [label]
        _name_active(document, label)
    spans = [element(kind, b"LL", [0, stop]) for kind in (b"LocalTime", b"ReferenceTime")]
    takes.elems.append(element(b"Take", b"S", [label], [element(b"FileName", b"S", [label + b".tak"]), *spans]))
    return stack


def set_timeline(document: Document, rate: float, stop: int) -> None:
    """Sets the file's frame rate, and its time span from zero to `stop` ticks."""
    from io_scene_fbx.fbx_utils import FBX_FRAMERATES

    mode = next((mode for named, mode in FBX_FRAMERATES if abs(named - rate) < SAME_RATE), CUSTOM_RATE)
    entries = [
        element(b"P", b"SSSSI", [b"TimeMode", b"enum", b"", b"", mode]),
        element(b"P", b"SSSSD", [b"CustomFrameRate", b"double", b"Number", b"", float(rate)]),
        _time(b"TimeSpanStart", 0),
        _time(b"TimeSpanStop", stop),
    ]
    settings, keys = child(document.root, b"GlobalSettings", b"Properties70"), {each.props[0] for each in entries}
    settings.elems[:] = [*(each for each in settings.elems if each.props[0] not in keys), *entries]


def _time(key: bytes, ticks: int) -> Element:
    return element(b"P", b"SSSSL", [key, b"KTime", b"Time", b"", ticks])


def _section(document: Document) -> Element:
    if all(each.id != b"Takes" for each in document.root.elems):
        document.root.elems.append(element(b"Takes", children=[element(b"Current", b"S", [b""])]))
    return child(document.root, b"Takes")


def _name_active(document: Document, label: bytes) -> None:
    for entry in child(document.root, b"Documents", b"Document", b"Properties70").elems:
        if entry.props[0] == b"ActiveAnimStackName":
            entry.props[-1] = label
