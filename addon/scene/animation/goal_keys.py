"""Keeps keyed and driven settings with their goal when goals move or go. Their data paths hold a list index."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import bpy

from ...properties.types import Rig
from .actions import HAS_SLOTS, Assignment, Curves, writable_copy

Player = bpy.types.AnimData | bpy.types.NlaStrip
GOAL_PATH = re.compile(r"tether\.goals\[(\d+)\](.*)")


def is_animated(owner: bpy.types.bpy_struct, field: str) -> bool:
    """Whether keys or a driver set a property of an object, or of something in it."""
    path, obj = owner.path_from_id(field), cast(bpy.types.Object, owner.id_data)
    if obj.animation_data is None:
        return False
    driver = obj.animation_data.drivers.find(path)
    keyed = (Curves(_assignment(player)).playing(path, 0) for player in _players(obj, playing=True))
    return bool(driver and not driver.mute) or any(keyed)


def keep_keys_with_goals(rig: Rig) -> None:
    """Updates the data path of every curve to its goal's current index, and deletes those of removed goals."""
    goals = rig.tether.goals
    places = {place: place for place, goal in enumerate(goals) if goal.key_index < 0}  # added by a script
    places |= {goal.key_index: place for place, goal in enumerate(goals) if goal.key_index >= 0}
    if rig.animation_data:
        _repoint(rig.animation_data.drivers, places)
        _repoint_actions(rig, places)
    for place, goal in enumerate(goals):
        if goal.key_index != place:
            goal.key_index = place


def _repoint_actions(rig: Rig, places: dict[int, int]) -> None:
    players: dict[Assignment, list[Player]] = {}
    for player in _players(rig):
        players.setdefault(_assignment(player), []).append(player)
    for assignment, sharing in players.items():
        if not any(_new_path(curve, places) != curve.data_path for curve in Curves(assignment)):
            continue
        if assignment.action.library or _played_by_another(assignment, rig):
            action, _ = writable_copy(assignment, rig, assignment.action.name)
            for player in sharing:
                _assign(player, replace(assignment, action=action))
        _repoint(Curves(_assignment(sharing[0])), places)


def _repoint(curves: Curves | bpy.types.AnimDataDrivers, places: dict[int, int]) -> None:
    for curve in list(curves):
        path = _new_path(curve, places)
        if path is None:
            curves.remove(curve)
        elif path != curve.data_path:
            curve.data_path = path


def _new_path(curve: bpy.types.FCurve, places: dict[int, int]) -> str | None:
    match = GOAL_PATH.fullmatch(curve.data_path)
    if match is None:
        return curve.data_path
    place = places.get(int(match[1]))
    return None if place is None else f"tether.goals[{place}]{match[2]}"


def _players(obj: bpy.types.Object, playing: bool = False) -> Iterator[Player]:
    """The animation data and NLA strips of `obj` that have an action. With `playing`, only the unmuted strips."""
    data = obj.animation_data
    if data is None:
        return
    if data.action:
        yield data
    strips = [strip for track in data.nla_tracks if not (playing and track.mute) for strip in track.strips]
    while strips:
        strip = strips.pop()
        if not (playing and strip.mute):
            strips += strip.strips
            if strip.action:
                yield strip


def _played_by_another(assignment: Assignment, rig: Rig) -> bool:
    others = (obj for obj in bpy.data.objects if obj != rig)
    return any(_assignment(player) == assignment for obj in others for player in _players(obj))


def _assignment(player: Player) -> Assignment:
    return Assignment(player.action, player.action_slot_handle if HAS_SLOTS else 0)


def _assign(player: Player, assignment: Assignment) -> None:
    player.action = assignment.action
    if HAS_SLOTS:
        player.action_slot = assignment.find_slot()
