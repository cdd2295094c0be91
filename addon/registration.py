"""Finds and registers the add-on's classes, so that a new feature only adds files.

Every module of `PACKAGES` is imported, and so is `cli`. A module's Blender classes are registered, then its
`DRAW_HANDLERS` (each an editor's space type, a function and a drawing stage), and then its `register()` is called if it
has one; `unregister()` likewise, in reverse. A module comes after those from which it imports a Blender class.
"""

import importlib
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from types import ModuleType

import bpy

PACKAGES = ("properties", "operators", "ui")

_registered = ExitStack()


def register() -> None:
    """Registers everything, or nothing if a step fails."""
    unregister()
    with ExitStack() as undo:
        for module in _in_dependency_order():
            for cls in _blender_classes(module):
                if cls.__module__ == module.__name__ and not _is_shared_base(cls):
                    bpy.utils.register_class(cls)
                    undo.callback(bpy.utils.unregister_class, cls)
            for space, draw, stage in getattr(module, "DRAW_HANDLERS", ()):
                undo.callback(space.draw_handler_remove, space.draw_handler_add(draw, (), "WINDOW", stage), "WINDOW")
            if hasattr(module, "register"):
                module.register()
            if hasattr(module, "unregister"):
                undo.callback(module.unregister)
        _registered.push(undo.pop_all())


def unregister() -> None:
    """Undoes `register`; does nothing if that was not called."""
    _registered.close()


def _modules() -> Iterator[ModuleType]:
    for name in PACKAGES:
        package = importlib.import_module(f"{__package__}.{name}")
        yield package
        for found in pkgutil.iter_modules(package.__path__):
            if not found.name.startswith("_"):
                yield importlib.import_module(f"{package.__name__}.{found.name}")
    yield importlib.import_module(f"{__package__}.cli")  # its commands load only when they run


def _in_dependency_order() -> list[ModuleType]:
    ordered: list[ModuleType] = []

    def visit(module: ModuleType) -> None:
        if module not in ordered:
            for cls in _blender_classes(module):
                if cls.__module__ != module.__name__:
                    visit(sys.modules[cls.__module__])
            ordered.append(module)

    for module in _modules():
        visit(module)
    return ordered


def _blender_classes(module: ModuleType) -> list[type]:
    """Our Blender classes that `module` defines or imports."""
    return [
        cls
        for cls in vars(module).values()
        if isinstance(cls, type)
        and issubclass(cls, bpy.types.bpy_struct)
        and not issubclass(cls, bpy.types.WorkSpaceTool)  # its module registers it
        and cls.__module__.startswith(f"{__package__}.")
    ]


def _is_shared_base(cls: type) -> bool:
    return not (issubclass(cls, bpy.types.PropertyGroup) or "_UL_" in cls.__name__ or "bl_label" in vars(cls))
