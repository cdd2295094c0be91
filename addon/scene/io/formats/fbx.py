"""Binary FBX, through Blender's importer and exporter with the file's own units, axes and takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from ....errors import SceneError
from ...animation.actions import HAS_SLOTS, Assignment
from .take import Edit, Take, armatures, import_file, show

SIGNATURE = b"Kaydara FBX Binary"


@dataclass(frozen=True)
class Header:
    """What the importer reads and then forgets."""

    centimetres_per_unit: float
    up: str
    forward: str
    takes: list[str]


def rewrite(context: Any, source: Path, output: Path, edit: Edit) -> None:
    """Copies an FBX file, with each take of each armature as `edit` leaves it."""
    with source.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise SceneError("It is not a binary FBX file. Blender can't read ASCII FBX: export it again as binary.")
    import_file("io_scene_fbx", "import_scene.fbx", filepath=str(source), anim_offset=0)
    header, imported = read_header(source), list(bpy.data.objects)
    render = context.scene.render
    played = [(rig, action) for rig in armatures() for action in _actions(rig)]
    results = []
    for rig, action in played:
        Assignment(action, action.slots[0].handle if HAS_SLOTS else 0).apply(rig)
        first, last = (round(frame) for frame in action.frame_range)
        take = Take(_take_name(rig, action, header), rig, first, last, render.fps / render.fps_base)
        show(context, take)
        edit(take)
        results.append((take, rig.animation_data.action))
    if results:
        for obj in bpy.data.objects:
            obj.select_set(obj in imported)
        _export(context, output, header, results)


def read_header(source: Path) -> Header:
    """A binary file's units, axes and take names."""
    from io_scene_fbx import parse_fbx
    from io_scene_fbx.fbx_utils import RIGHT_HAND_AXES

    def children(element: Any, kind: bytes) -> list[Any]:
        return [child for child in element.elems if child.id == kind]

    root, _version = parse_fbx.parse(str(source))
    [properties] = children(children(root, b"GlobalSettings")[0], b"Properties70")
    settings = {entry.props[0].decode(): entry.props[-1] for entry in properties.elems}
    axes = tuple((settings.get(f"{name}Axis"), settings.get(f"{name}AxisSign", 1)) for name in ("Up", "Front", "Coord"))
    up, forward = {value: key for key, value in RIGHT_HAND_AXES.items()}.get(axes, ("Z", "Y"))
    stacks = children(children(root, b"Objects")[0], b"AnimationStack")
    takes = [stack.props[1].partition(b"\0")[0].decode(errors="replace") for stack in stacks]
    return Header(settings.get("UnitScaleFactor", 1.0), up, forward, takes)


def _actions(rig: Any) -> list[Any]:
    """The rig's takes in the file's order. The importer assigns the first, and names each OBJECT|TAKE|LAYER."""
    first = rig.animation_data and rig.animation_data.action
    own = [action for action in bpy.data.actions if action == first or action.name.startswith(f"{rig.name}|")]
    return sorted(own, key=lambda action: action.session_uid)


def _take_name(rig: Any, action: Any, header: Header) -> str:
    if len(header.takes) == 1:
        return header.takes[0]
    rest = action.name.removeprefix(f"{rig.name}|")
    return max((name for name in header.takes if f"{rest}|".startswith(f"{name}|")), key=len, default=rest)


def _export(context: Any, output: Path, header: Header, results: list[tuple[Take, Any]]) -> None:
    scene, takes = context.scene, [take for take, _ in results]
    first, last = min(take.frame_start for take in takes), max(take.frame_end for take in takes)
    as_strips = len({take.name for take in takes}) > 1 or first < 0  # a scene can't start before frame 0
    if as_strips:
        for take, action in results:
            _add_strip(take, action)
    else:
        scene.name, scene.frame_start, scene.frame_end = takes[0].name, first, last
    scene.unit_settings.scale_length = 1 / header.centimetres_per_unit  # with the options below, undoes the import's
    packed = any(image.packed_file for image in bpy.data.images)
    exporter: Any = bpy.ops.export_scene
    exporter.fbx(
        filepath=str(output),
        use_selection=True,
        axis_up=header.up,
        axis_forward=header.forward,
        apply_scale_options="FBX_SCALE_CUSTOM",
        global_scale=header.centimetres_per_unit,
        use_mesh_modifiers=False,
        add_leaf_bones=False,
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=as_strips,
        bake_anim_simplify_factor=0,
        path_mode="COPY" if packed else "RELATIVE",
        embed_textures=packed,
    )


def _add_strip(take: Take, action: Any) -> None:
    """The exporter writes each NLA strip as a take of the strip's name."""
    animation = take.rig.animation_data
    animation.action = None
    strip = animation.nla_tracks.new().strips.new(take.name, take.frame_start, action)
    strip.name = take.name
    strip.action_frame_start, strip.action_frame_end = take.frame_start, take.frame_end
