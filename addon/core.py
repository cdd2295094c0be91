"""The one place that imports `ikcore`: the extension zip carries it as a subpackage, pip installs it alongside."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING or not __name__.startswith("bl_ext."):
    import ikcore
else:
    from . import ikcore

__all__ = ["Flags", "Floats", "Ints", "ikcore"]

Floats: TypeAlias = ikcore.arrays.Floats
Ints: TypeAlias = ikcore.arrays.Ints
Flags: TypeAlias = ikcore.arrays.Flags
