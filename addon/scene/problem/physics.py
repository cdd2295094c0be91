"""Converts a scene's gravity and units, and a rig's demands and expressions, for `ikcore.physics`."""

import math
from functools import partial
from typing import Any, cast

import numpy as np
from bpy.types import Action, Object, Scene

from ...core import Floats, ikcore
from ...errors import SceneError
from ...properties.demands import TetherDemand
from ...properties.types import Rig
from ..control_rig import shown_matrix
from ..rig.units import format_length
from .masses import read_masses

EARTH = 9.81  # gravity, in metres per second squared
MAX_FLIGHT = 10_000  # frames


def gravity(scene: Scene) -> Floats:
    """The scene's gravity (3,) in metres per second squared.

    Blender stores it in scene units and does not adapt it to the unit scale, so some files have been corrected and
    most have not. Of the two readings, the one nearer to the Earth's is taken.
    """
    stored = np.array(scene.gravity) * scene.use_gravity
    readings = [stored, stored * scene.unit_settings.scale_length]
    return min(readings, key=lambda reading: abs(math.log((np.linalg.norm(reading) or EARTH) / EARTH)))


def read_physics(scene: Scene, rig: Rig, skeleton: ikcore.Skeleton) -> ikcore.physics.Physics:
    """The physical parameters of `rig` and its scene, in scene units."""
    character, bones = rig.tether.character, {bone.name: bone.tether.physics for bone in rig.pose.bones}
    metres = character.metres_per_unit()
    return ikcore.physics.Physics(
        read_masses(rig, skeleton),
        character.frame_rate(scene),
        gravity=gravity(scene) / metres,
        friction=rig.tether.physics.friction,
        supports={name: bone.support for name, bone in bones.items() if bone.support != "AUTO"},
        torque_limits={name: bone.torque_limit / metres**2 for name, bone in bones.items() if bone.use_torque_limit},
        format_length=partial(format_length, scene),
    )


def read_expressions(rig: Rig, origin: int) -> list[ikcore.physics.Expression]:
    """The rig's enabled expressions, for a problem that begins on the frame `origin`."""
    items = [item for item in rig.tether.physics.expressions if item.enabled and item.text.strip()]
    return [ikcore.physics.Expression(item.text, weight=item.weight, origin=origin) for item in items]


def demand_objects(rig: Rig) -> list[Object]:
    """The objects that must be evaluated for the rig's demands."""
    items = [item for item in rig.tether.physics.demands if item.enabled and item.kind in ("THROW", "CATCH")]
    return list(dict.fromkeys(obj for item in items for obj in (item.target, item.prop) if obj))


def offset_of(item: TetherDemand) -> Floats:
    """A demand's point (3,) in its bone's axes."""
    bone = item.id_data.data.bones.get(item.bone)
    return np.array([0, item.head_tail * bone.length if bone else 0, 0.0])


class DemandReader:
    """The enabled demands that fall within some frames.

    Args:
        scene: Its frame is changed while targets are read.
        rig: The armature object.
        action: The action that is optimised, in which the demands' frames are taken.
        span: The first and last frame.

    Attributes:
        frames: Each demand's frame, in order of time.
        items: Those that are not of the kind KEY, in the order of `read`.
    """

    def __init__(self, scene: Scene, rig: Rig, action: Action | None, span: tuple[float, float]) -> None:
        self._scene, self._rig = scene, rig
        timed = [(item, item.frame_in(action)) for item in rig.tether.physics.demands if item.enabled]
        inside = [pair for pair in timed if span[0] - 1e-3 <= pair[1] <= span[1] + 1e-3]
        self.frames = {item: min(max(frame, span[0]), span[1]) for item, frame in sorted(inside, key=lambda p: p[1])}
        self.items = [item for item in self.frames if item.kind != "KEY"]
        for item in self.items:
            self._check(item)

    def _check(self, item: TetherDemand) -> None:
        if (item.bone or item.kind == "CATCH") and item.bone not in self._rig.pose.bones:
            raise SceneError(f'"{item.label}" has no bone "{item.bone}". Choose a bone of "{self._rig.name}".')
        if item.kind == "THROW" and item.target is None:
            raise SceneError(f'"{item.label}" has no target. Choose where the throw should arrive.')
        if item.kind == "THROW" and item.flight > MAX_FLIGHT:
            raise SceneError(f'"{item.label}" flies for {item.flight:,} frames. Give it at most {MAX_FLIGHT:,}.')
        target = item.target if item.kind == "THROW" else None
        if target and item.subtarget and item.subtarget not in getattr(target.pose, "bones", ()):
            raise SceneError(f'"{target.name}" has no bone "{item.subtarget}". Correct "{item.label}".')
        if item.kind == "CATCH" and item.prop is None:
            raise SceneError(f'"{item.label}" has nothing to catch. Choose its object.')
        if item.kind != "VELOCITY" and item.prop and (item.prop == self._rig or item.prop.library):
            raise SceneError(f'"{item.prop.name}" cannot be keyed for "{item.label}". Choose another, local object.')

    def keeps_its_time(self, item: TetherDemand) -> bool:
        """Whether a demand's key must keep its time: it is locked, a catch, or a throw at a moving target."""
        if item.kind == "THROW":
            frame = self.frames[item]
            return bool(item.lock_time or not np.allclose(self._aim(item, frame), self._aim(item, frame + item.flight)))
        return bool(item.lock_time or item.kind == "CATCH")

    def read(self, origin: int, physics: ikcore.physics.Physics) -> list[ikcore.physics.Demand]:
        """The demands, for a problem that begins on the frame `origin`."""
        return [self._demand(item, origin, physics) for item in self.items]

    def _demand(self, item: TetherDemand, origin: int, physics: ikcore.physics.Physics) -> ikcore.physics.Demand:
        frame, rate = self.frames[item], physics.frame_rate
        point: dict[str, Any] = {"bone": item.bone or None, "offset": offset_of(item), "name": item.label}
        if item.kind == "VELOCITY":
            return ikcore.physics.Velocity(frame - origin, tuple(item.velocity), **point)
        if item.kind == "THROW":
            target = self._aim(item, frame + item.flight)
            return ikcore.physics.Throw(frame - origin, target, item.flight / rate, item.mass, **point)
        before, place, seconds = self._approach(item, rate)
        velocity = (place - before) / seconds + np.asarray(physics.gravity) * seconds / 2
        return ikcore.physics.Catch(frame - origin, place, velocity, item.mass, item.give, **point)

    def _approach(self, catch: TetherDemand, rate: float) -> tuple[Floats, Floats, float]:
        """Where the object is some seconds before a catch, where it is at the catch, and those seconds."""
        frame = self.frames[catch]
        for item in self.items:  # a juggler's own throw has not been keyed yet
            if item.kind == "THROW" and item.prop == catch.prop and abs(self.frames[item] + item.flight - frame) < 0.5:
                start = self._place(self._rig, item.bone, self.frames[item])
                return start, self._aim(item, frame), item.flight / rate
        return self._place(catch.prop, "", frame - 1), self._place(catch.prop, "", frame), 1 / rate

    def _aim(self, item: TetherDemand, frame: float) -> Floats:
        return self._place(item.target, item.subtarget, frame)

    def _place(self, obj: Object | None, bone: str, frame: float) -> Floats:
        assert obj  # `_check` has refused a demand without one
        self._scene.frame_set(math.floor(frame), subframe=frame % 1)
        return (shown_matrix(cast(Rig, obj), bone) if bone else np.array(obj.matrix_world))[:3, 3]
