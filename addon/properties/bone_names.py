"""String properties that name a bone and follow it when it is renamed.

On a rename Blender updates its own references but not an add-on's, and in background mode it sends no notification.
So a bone gets a random ID when something first refers to it, and the property looks that ID up whenever it is read.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy

from .types import PropCollection, Rig, RigBone, RigGroup

Bones = PropCollection[RigBone] | dict[str, RigBone]

_UNNUMBERED = 0
_props: Any = bpy.props  # its stubs claim that nothing is returned
_PoseBone: Any = bpy.types.PoseBone


@dataclass(frozen=True)
class BoneName:
    """Declares a bone's name in a `stored` group, as `bone = BoneProperty("Bone", "The tooltip")`.

    Attributes:
        name: The label.
        description: The tooltip.
        armature: Gives the object that has the bone, from the group. By default it is the object that holds the group.
    """

    name: str
    description: str
    armature: Callable[[Any], Rig | None] = lambda group: group.id_data

    def properties(self, field: str) -> dict[str, object]:
        """The property `field`, and the two hidden ones that hold its value."""
        name_field, number_field = f"{field}_given", f"{field}_number"

        def read(group: RigGroup) -> str:
            return _current_name(self._bones(group), getattr(group, name_field), getattr(group, number_field))

        def write(group: RigGroup, name: str) -> None:
            setattr(group, name_field, name)
            setattr(group, number_field, _number_for(self._bones(group), name))

        return {
            field: _props.StringProperty(name=self.name, description=self.description, get=read, set=write),
            name_field: _props.StringProperty(description="The bone's name when it was chosen", options={"HIDDEN"}),
            number_field: _props.IntProperty(description="Finds the bone again after a rename", options={"HIDDEN"}),
        }

    def _bones(self, group: RigGroup) -> Bones:
        pose = getattr(self.armature(group), "pose", None)
        return pose.bones if pose else {}


def _current_name(bones: Bones, name: str, number: int) -> str:
    """The name of the bone with ID `number`, or else `name`: a bone that Rigify generated again has lost its ID."""
    if number == _UNNUMBERED or (name in bones and bones[name].tether_number == number):
        return name
    bone = _first_with(bones, number)
    return bone.name if bone else name


def _number_for(bones: Bones, name: str) -> int:
    bone = bones.get(name)
    if bone is None:
        return _UNNUMBERED
    # A duplicated bone inherits its original's number, and needs its own.
    if bone.tether_number == _UNNUMBERED or _first_with(bones, bone.tether_number) != bone:
        bone.tether_number = 1 + secrets.randbits(30)
    return bone.tether_number


def _first_with(bones: Bones, number: int) -> RigBone | None:
    return next((bone for bone in bones.values() if bone.tether_number == number), None)


def register() -> None:
    """Gives pose bones their number."""
    _PoseBone.tether_number = _props.IntProperty(
        description="Lets Tether find this bone again after a rename",
        options={"HIDDEN"},
        override={"LIBRARY_OVERRIDABLE"},
    )


def unregister() -> None:
    """Undoes `register`."""
    del _PoseBone.tether_number
