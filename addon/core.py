"""The one place that imports `ikcore`: the extension zip carries it as a subpackage, pip installs it alongside."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING or not __name__.startswith("bl_ext."):
    import ikcore
else:
    import bpy

    from . import ikcore

    ikcore.kernels.cache.host_folder = bpy.utils.extension_path_user(__package__, path="kernels")

__all__ = ["Flags", "Floats", "Ints", "ikcore"]

Floats: TypeAlias = ikcore.arrays.Floats
Ints: TypeAlias = ikcore.arrays.Ints
Flags: TypeAlias = ikcore.arrays.Flags
