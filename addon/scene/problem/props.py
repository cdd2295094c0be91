"""Keys the objects that a figure throws and catches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object, Scene

from ...core import Floats, ikcore
from ...properties.demands import TetherDemand
from ...properties.types import Rig
from ..animation import splicing
from ..animation.actions import Assignment, Curves, writable_copy
from ..animation.keys import Keyframes
from ..animation.transaction import protect
from ..control_rig import shown_matrix
from .physics import offset_of

_COPY_FLAG = "tether_prop"  # a custom property of an action that is already a copy


@dataclass(frozen=True, eq=False)
class Track:
    """An object's `location` (F, 3) on some frames (F,)."""

    prop: Object
    frames: Floats
    locations: Floats


@dataclass(frozen=True, eq=False)
class Event:
    """A demand, its frame in the result, and how it came out."""

    item: TetherDemand
    frame: float
    outcome: ikcore.physics.DemandMiss


def tracks(
    scene: Scene, rig: Rig, events: Sequence[Event], span: tuple[float, float], physics: ikcore.physics.Physics
) -> Iterator[Track]:
    """Where the objects of throws and catches go while the scene plays the optimised rig. Changes the frame."""
    handled = [event for event in events if event.item.kind != "VELOCITY" and event.item.prop and event.item.bone]
    for event in handled:
        item, others = event.item, [other for other in handled if other.item.prop == event.item.prop]
        if item.kind == "CATCH":
            end = min((other.frame for other in others if other.frame > event.frame), default=span[1])
            frames = _frames(event.frame, end)
        else:
            earlier = any(other.frame < event.frame for other in others)
            in_hand = _frames(event.frame if earlier else span[0], event.frame)
            frames = np.union1d(in_hand, _frames(event.frame, event.frame + item.flight))
        assert item.prop
        yield Track(item.prop, frames, np.array([_location(scene, rig, event, frame, physics) for frame in frames]))


def _frames(first: float, last: float) -> Floats:
    whole = np.arange(math.ceil(first + 0.02), math.floor(last - 0.02) + 1)
    return np.unique([first, *whole, last])


def _location(scene: Scene, rig: Rig, event: Event, frame: float, physics: ikcore.physics.Physics) -> Floats:
    scene.frame_set(math.floor(frame), subframe=frame % 1)
    item, seconds = event.item, (frame - event.frame) / physics.frame_rate
    place = (shown_matrix(rig, item.bone) @ np.append(offset_of(item), 1))[:3]
    if item.kind == "THROW" and seconds > 0:
        place = event.outcome.place + event.outcome.velocity * seconds + np.asarray(physics.gravity) * seconds**2 / 2
    prop = item.prop
    assert prop
    parent = np.array(prop.matrix_world @ prop.matrix_basis.inverted_safe()) if prop.parent else np.eye(4)
    return (np.linalg.pinv(parent) @ np.append(place, 1))[:3] - np.array(prop.delta_location)


def key(track: Track) -> None:
    """Keys a track, in a copy of the object's action. Its keys on other frames stay."""
    prop, assignment = track.prop, Assignment.of(track.prop)
    if assignment.action is None or not assignment.action.get(_COPY_FLAG) or assignment.action.users > 1:
        protect(assignment.action)
        action, slot = writable_copy(assignment, prop, f"{prop.name} Thrown")
        action[_COPY_FLAG], assignment = True, replace(assignment, action=action, slot=slot)
        assignment.apply(prop)
    curves = Curves(assignment)
    for axis, values in enumerate(track.locations.T):
        curve = curves.playing("location", axis) or curves.new("location", axis, "Object Transforms")
        old = Keyframes.read(curve)
        before = old.frames < track.frames[0] - splicing.SAME_FRAME
        after = old.frames > track.frames[-1] + splicing.SAME_FRAME
        Keyframes.join(old[before], Keyframes.linear(track.frames, values), old[after]).write(curve)
    assignment.action.update_tag()
