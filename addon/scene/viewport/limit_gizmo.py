"""The geometry of a bone's limit gizmo in the world, and the properties that its handles edit."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from bpy.types import bpy_struct

from ...core import Flags, Floats, ikcore
from ...properties.types import Rig, RigBone
from ..rig.armature import world_matrix
from ..rig.limits import read_joint

RADIUS = 0.085  # of the rig's size
TWIST_SHARE = 0.45  # of that radius, so that the twist's arc stays clear of the cone
LENGTH_SHARE = 1.5  # at most, of the bone's length, so that a finger gets a small gizmo


class Field(NamedTuple):
    """A number in Blender's data: a property of `owner`, or one `component` of it."""

    owner: bpy_struct
    name: str
    component: int | None = None

    def get(self) -> float:
        """Reads the value."""
        value = getattr(self.owner, self.name)
        return float(value if self.component is None else value[self.component])

    def set(self, value: float) -> None:
        """Writes the value, and tags its owner for an update."""
        if self.component is None:
            setattr(self.owner, self.name, value)
        else:
            getattr(self.owner, self.name)[self.component] = value
        cast(Rig, self.owner.id_data).update_tag()  # a script's change to an add-on's property goes unnoticed


class LimitGizmo:
    """The rotation limits of a pose bone, as arcs and a swing cone around its head.

    Attributes:
        joint: How the bone may turn.
        limited: The axes that have a range.
        head: (3,), in the world.
    """

    def __init__(self, bone: RigBone) -> None:
        rig, rotations = bone.id_data, ikcore.figure.rotations
        self._bone, self.joint = bone, read_joint(bone)
        self.limited = [number for number, axis in enumerate(self.joint.turn) if axis and axis.limited]
        self._rotation = np.array(bone.matrix_basis.to_quaternion())
        world = world_matrix(rig, bone.name)
        self.head, length = world[:3, 3], (bone.tail - bone.head).length * rig.matrix_world.median_scale
        radius = min(RADIUS * rig.dimensions.length, LENGTH_SHARE * length)
        axes = ikcore.arrays.unit(world[:3, :3].T).T  # with any mirroring left in
        self._to_world = radius * axes @ rotations.to_matrix(self._rotation).T

    @property
    def has_cone(self) -> bool:
        """Whether `rim` shows the X and Z ranges."""
        return ikcore.figure.range_shapes.has_cone(self.joint)

    def at_ends(self) -> Flags:
        """Which axes (3,) are at a limit."""
        return ikcore.figure.range_shapes.at_ends(self.joint, self._rotation)

    def ends(self, axis: int) -> Floats:
        """The least and the greatest angle of an axis."""
        return np.array(ikcore.figure.joints.ranges(self.joint.turn))[:, axis].clip(-2 * np.pi, 2 * np.pi)

    def arc(self, axis: int, angles: Floats) -> Floats:
        """The points (N, 3) on the gizmo for angles (N,) about an axis."""
        directions = ikcore.figure.range_shapes.arc(self.joint, self._rotation, axis, angles)
        return self.head + (TWIST_SHARE if axis == 1 else 1) * directions @ self._to_world.T

    def needle(self, axis: int) -> Floats:
        """The point (3,) on the gizmo for the current angle about an axis."""
        return self.arc(axis, self.joint.angles(self._rotation)[axis, None])[0]

    def rim(self, count: int) -> Floats:
        """Points (count, 3) around the rim of the swing cone."""
        return self.head + ikcore.figure.range_shapes.rim(self.joint, count) @ self._to_world.T

    def handles(self) -> Iterator[tuple[int, bool, Floats]]:
        """For each end of a range: its axis, whether it is the maximum, and its point."""
        for axis in self.limited:
            for is_max, point in zip((False, True), self.arc(axis, self.ends(axis)), strict=True):
                yield axis, is_max, point

    def field(self, axis: int, is_max: bool) -> Field:
        """Where the end of a range is stored."""
        bone, end, letter = self._bone, "max" if is_max else "min", "xyz"[axis]
        if bone.tether.joint != "BLENDER":
            return Field(bone.tether, f"angle_{end}", axis)
        if self.joint.order == ikcore.figure.joints.SWING_TWIST:
            return Field(bone, f"ik_{end}_{letter}")
        limits = [each for each in bone.constraints if each.type == "LIMIT_ROTATION" and each.owner_space == "LOCAL"]
        fields = [Field(each, f"{end}_{letter}") for each in limits if getattr(each, f"use_limit_{letter}")]
        return min(fields, key=lambda field: abs(field.get() - self.ends(axis)[int(is_max)]))
