"""The `tether` command, on the bpy module and as `blender --command tether`.

The command hands each file to a Blender in a separate process (`worker`), so that a crash or a hang fails only that
file. Only `worker` and `work` import bpy at the top.
"""

from typing import Any

_handles: list[object] = []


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
