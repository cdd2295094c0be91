"""The paths of the objects that a figure throws and catches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Scene

from ...core import Floats, ikcore
from ...properties.demands import TetherDemand
from ...properties.types import Rig
from ..animation.thrown import Track
from ..control_rig import shown_matrix
from .physics import offset_of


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
