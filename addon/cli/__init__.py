"""The `tether` command, on the bpy module and as `blender --command tether`.

The command itself never opens a file. It hands each one to a Blender in a process of its own (`worker`), so that a
crash or a hang costs that file alone, and only `worker` and `work` import bpy.
"""

from typing import Any

_handles: list[Any] = []


def _run(arguments: list[str]) -> int:
    from .main import main  # late, since Blender's start should not wait for it

    return main(arguments)


def register() -> None:
    """Adds `blender --command tether`."""
    import bpy

    utils: Any = bpy.utils  # the stubs omit the handle that is returned
    _handles.append(utils.register_cli_command("tether", _run))


def unregister() -> None:
    """Removes the command."""
    import bpy

    while _handles:
        bpy.utils.unregister_cli_command(_handles.pop())
