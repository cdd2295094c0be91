"""Static types for Blender's data with Tether's settings on it. At run time each is an alias of Blender's own class.

Annotate with these. Where Blender's stubs give a plain `Object` that is known to be an armature, `cast` it to `Rig`.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self, TypeVar

import bpy

__all__ = ["Context", "Icon", "PropArray", "PropCollection", "Rig", "RigBone", "RigGroup"]

T = TypeVar("T")

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems as Icon

    from .limits import TetherBone
    from .rig import TetherRig

    class PropCollection(bpy.types.bpy_prop_collection_idprop[T]):
        """A collection of property groups or pose bones, indexed by position or by name."""

    class PropArray(list[T]):
        """A vector property: it reads as a sequence, and any iterable can be assigned to it."""

        def __get__(self, instance: object, owner: object) -> Self: ...
        def __set__(self, instance: object, value: Iterable[T]) -> None: ...

    class RigGroup(bpy.types.PropertyGroup):
        """A property group that is stored on a rig or on one of its pose bones."""

        id_data: "Rig"

    class RigBone(bpy.types.PoseBone):
        """A pose bone of a `Rig`."""

        tether: TetherBone
        tether_number: int
        id_data: "Rig"
        parent: "RigBone | None"
        children: "list[RigBone]"
        children_recursive: "list[RigBone]"
        parent_recursive: "list[RigBone]"

    class _RigPose(bpy.types.Pose):
        bones: PropCollection[RigBone]

    class Rig(bpy.types.Object):
        """An armature object."""

        tether: TetherRig
        data: bpy.types.Armature
        pose: _RigPose

    class _ViewLayer(bpy.types.ViewLayer):
        depsgraph: bpy.types.Depsgraph

    class Context(bpy.types.Context):
        """The context of an operator or a panel, in which these members are set, except in background mode."""

        scene: bpy.types.Scene
        view_layer: _ViewLayer
        collection: bpy.types.Collection
        window_manager: bpy.types.WindowManager
        window: bpy.types.Window
        workspace: bpy.types.WorkSpace
        screen: bpy.types.Screen
        area: bpy.types.Area
        region: bpy.types.Region
        region_data: bpy.types.RegionView3D
        preferences: bpy.types.Preferences

else:
    Icon = str
    PropCollection = PropArray = list  # subscriptable, for annotations
    Context, Rig, RigBone, RigGroup = bpy.types.Context, bpy.types.Object, bpy.types.PoseBone, bpy.types.PropertyGroup
