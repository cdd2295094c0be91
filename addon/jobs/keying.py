"""Keys a rig's current pose in its active action, as Blender's Insert Keyframe does."""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object, PreferencesEdit, ToolSettings

from ..errors import SceneError
from ..properties.types import Context, Rig
from ..scene.animation.actions import Assignment, Curves
from ..scene.animation.source import forget_solve, without_solve
from ..scene.rig import staging
from ..scene.rig.channels import COLUMNS, REST, Channel, Channels, Table
from ..scene.rig.selection import visible_bones


def key_pose(context: Context, rig: Rig) -> int:
    """Keys the current frame, and returns how many bones got keys.

    It keys the rotation of each visible, unlocked bone, the floating bone's location, and every other location or
    rotation that is animated or differs from the rest pose.
    """
    staging.require_posable(rig)
    if not _can_key(rig):
        raise SceneError(f'The action of "{rig.name}" is linked from another file. Make it local, or make a new one.')
    channels, curves = Channels(rig), Curves(Assignment.of(rig))
    table, turning = channels.read(), {bone.name for bone in visible_bones(rig) if not all(bone.lock_rotation)}
    chosen = _differing(channels, table, np.tile(REST, (len(table), 1))) | _solved(context, channels)
    for bone, name in enumerate(channels.names):
        wanted = {Channel(bone, "location"): name == rig.tether.floating_bone, channels.rotation(bone): name in turning}
        for channel, always in wanted.items():
            if always or _is_keyed(curves, channels.path(channel)):
                chosen.add(channel)
    _insert(context, channels, chosen, set())
    return len({channel.bone for channel in chosen})


def auto_key(context: Context, rig: Rig, before: Table | None = None, free: Iterable[int] = ()) -> bool:
    """If Auto Keying is on, keys the channels that the last Solve changed, or that differ from `before`.

    Bones that were `free` to move are keyed too if they already have keys, so that one held at a limit stays there.
    Returns whether anything was keyed.
    """
    tools, preferences = context.scene.tool_settings, context.preferences.edit
    if not tools.use_keyframe_insert_auto or not _can_key(rig):
        return False
    channels = Channels(rig)
    moved = _solved(context, channels) | (set() if before is None else _differing(channels, channels.read(), before))
    curves = Curves(Assignment.of(rig))
    keyed = {each for each in (*moved, *map(channels.rotation, free)) if _is_keyed(curves, channels.path(each))}
    if chosen := keyed if preferences.use_keyframe_insert_available else keyed | moved:
        _insert(context, channels, chosen, _auto_options(tools, preferences))
    return bool(chosen)


def auto_key_object(context: Context, obj: Object, fields: Iterable[str]) -> None:
    """If Auto Keying is on, keys these properties of an object."""
    tools = context.scene.tool_settings
    if tools.use_keyframe_insert_auto and _can_key(obj):
        for field in fields:
            obj.keyframe_insert(field, options=_auto_options(tools, context.preferences.edit))


def _auto_options(tools: ToolSettings, preferences: PreferencesEdit) -> set[str]:
    switches = {
        "INSERTKEY_REPLACE": tools.auto_keying_mode == "REPLACE_KEYS",
        "INSERTKEY_AVAILABLE": preferences.use_keyframe_insert_available,
        "INSERTKEY_CYCLE_AWARE": tools.use_keyframe_cycle_aware,
    }
    return {option for option, wanted in switches.items() if wanted}


def _is_keyed(curves: Curves, path: str) -> bool:
    return any(curves.playing(path, index) for index in range(4))


def _can_key(obj: Object) -> bool:
    action = Assignment.of(obj).action
    return action is None or action.library is None


def _solved(context: Context, channels: Channels) -> set[Channel]:
    shown = channels.read()
    return _differing(channels, shown, without_solve(channels, shown, context.scene.frame_current_final))


def _differing(channels: Channels, table: Table, other: Table) -> set[Channel]:
    differs = (table != other)[:, : COLUMNS["scale"].start]
    bones = np.flatnonzero(differs.any(1)).tolist()
    both = (channel for bone in bones for channel in (Channel(bone, "location"), channels.rotation(bone)))
    return {channel for channel in both if differs[channel.cells].any()}


def _insert(context: Context, channels: Channels, chosen: set[Channel], options: set[str]) -> None:
    """Inserts keys and makes the pose the source. Blender then replays the action, so unkeyed edits are restored."""
    rig = channels.rig
    shown, kind = channels.read(), context.scene.tool_settings.keyframe_type
    for channel in sorted(chosen):
        rig.keyframe_insert(channels.path(channel), group=channels.names[channel.bone], options=options, keytype=kind)
    forget_solve(rig)
    channels.show(shown, context.view_layer)
