"""What the add-on raises when a scene can't be solved as it stands."""

from .core import ikcore


class SceneError(ikcore.TetherError):
    """Something in the Blender file is missing or unusable. The message names it and gives the remedy."""
