"""The one place that imports `ikcore`: the extension zip carries it as a subpackage, pip installs it alongside."""

from typing import TYPE_CHECKING

if TYPE_CHECKING or not __name__.startswith("bl_ext."):
    import ikcore
else:
    from . import ikcore

__all__ = ["ikcore"]
