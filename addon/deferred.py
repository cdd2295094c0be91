"""`backend`, imported on first use. It is most of the code, and Blender's start should not wait for it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Deferred:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # tools that inspect every module's globals ask for these
            raise AttributeError(name)
        return getattr(import_module(".backend", __package__), name)


if TYPE_CHECKING:
    from . import backend
else:
    backend = _Deferred()

__all__ = ["backend"]
