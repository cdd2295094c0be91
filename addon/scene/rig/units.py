"""Lengths as users read them."""

import bpy


def format_length(scene: bpy.types.Scene, length: float) -> str:
    """A length in Blender units as text in the scene's unit system, such as "3.2 cm", or "0.032 units" without one."""
    units = scene.unit_settings
    if units.system == "NONE":
        return f"{length:.3g} units"
    return bpy.utils.units.to_string(units.system, "LENGTH", round(length * units.scale_length, 5), precision=2)
