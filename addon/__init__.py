"""Tether IK: constrained whole-body inverse kinematics for Blender.

Importing this package loads no `bpy`, so that the `tether` command can explain a missing one.
"""


def register() -> None:
    """Adds Tether's properties, operators, panels and command to Blender."""
    from . import registration

    registration.register()


def unregister() -> None:
    """Removes all that `register` added. The settings stay in the file."""
    from . import registration

    registration.unregister()
