"""The add-on's exception for an unusable scene."""

from .core import ikcore


class SceneError(ikcore.TetherError):
    """Something in the Blender file is missing or unusable. The message names it and gives the remedy."""
